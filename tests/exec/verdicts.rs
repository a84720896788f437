//! Each verdict on a real program, beside a near miss that must not get it.

use std::path::PathBuf;

use serde_json::{Value as Json, json};

use crate::common::{self, Chip};
use crate::support::{Scratch, exec, hangs, hangs_built, line, list, source, states};

const HANG: &str = "--hang-after 300ms";

/// One way to build and run `hangs.hip`, on two GPUs of four compute units.
struct Variant {
    program: PathBuf,
    gpu: String,
    debug: bool,
}

impl Variant {
    /// Expects a hang of this kind, with these workgroups to blame.
    #[track_caller]
    fn hangs(&self, options: &str, case: &str, kind: &str, blamed: &[u32]) -> Json {
        let options = format!("{} {HANG} --json - {options}", self.gpu);
        // What the program had buffered is not lost.
        let result = exec(&options, &self.program, case)
            .exits(124)
            .says("started\n")
            .json();
        let verdict = &result["verdict"];
        let ids: Vec<_> = blamed.iter().map(|x| [*x, 0, 0]).collect();
        assert_eq!(
            (&verdict["kind"], &verdict["workgroups"]),
            (&json!(kind), &json!(ids)),
            "{case}: {verdict:#}"
        );
        result
    }

    /// Expects a line of evidence: so many workgroups are `doing` something at the marked line.
    #[track_caller]
    fn finds(&self, result: &Json, count: u32, doing: &str, (kernel, mark): (&str, &str)) {
        let evidence = &result["verdict"]["evidence"];
        let is_it = |item: &Json| {
            let at = item["text"]
                .as_str()
                .unwrap()
                .strip_prefix(&format!("{doing} at "));
            item["workgroups"] == count
                && at.is_some_and(|at| match self.debug {
                    true => at == line("hangs.hip", mark),
                    false => at.starts_with(&format!("{kernel}+0x")),
                })
        };
        assert!(
            list(evidence).iter().any(is_it),
            "{count} {doing} at {mark}: {evidence:#}"
        );
    }
}

const IN_BARRIER: &str = "waiting in the grid barrier";
const SYNCS: (&str, &str) = ("solver<float>", "syncs");

fn exited_before_barrier(variant: &Variant) {
    let result = variant.hangs("", "middle_exits", "exited-before-barrier", &[2]);
    variant.finds(&result, 5, IN_BARRIER, SYNCS);
    let waits = "grid-barrier";
    assert_eq!(
        states(&result),
        [waits, waits, "exited", waits, waits, waits]
    );
    assert_eq!(result["warnings"], json!([]));
}

fn not_co_resident(variant: &Variant) {
    let result = variant.hangs("", "too_large", "not-co-resident", &[8, 9, 10]);
    variant.finds(
        &result,
        8,
        "waiting in a hand-written barrier",
        ("own_barrier", "polls"),
    );
    assert_eq!(
        states(&result),
        [&["grid-barrier"; 8][..], &["not-started"; 3]].concat()
    );
}

fn spinning(variant: &Variant) {
    let result = variant.hangs("", "one_spins", "spinning", &[4]);
    variant.finds(&result, 1, "spinning", ("solver<float>", "spins"));
    variant.finds(&result, 5, IN_BARRIER, SYNCS);
}

fn missing_grid(variant: &Variant) {
    let result = variant.hangs("", "grid_leaves", "missing-grid", &[]);
    let summary = result["verdict"]["summary"].as_str().unwrap();
    assert!(
        summary.contains("all 2 grids") && summary.contains("rank 1:"),
        "{summary}"
    );
}

fn held_by_probe(variant: &Variant) {
    let options = "--break before --if wg.x==3 --hold 1h";
    let result = variant.hangs(options, "whole", "held-by-probe", &[3]);
    variant.finds(&result, 5, IN_BARRIER, SYNCS);
}

/// Those that never started are the last ones too, but here the GPU has room.
fn the_last_exits(variant: &Variant) {
    variant.hangs("", "last_exits", "exited-before-barrier", &[5]);
}

fn own_barrier_loses_one(variant: &Variant) {
    variant.hangs("", "own_exits", "exited-before-barrier", &[1]);
}

/// The grid does not fit, but it has no barrier that would need it to.
fn oversized_but_spinning(variant: &Variant) {
    variant.hangs("", "too_large_spins", "spinning", &[0, 1, 2, 3, 4, 5, 6, 7]);
}

/// GPU 0 waits for GPU 1, which is there.
fn other_grid_is_late(variant: &Variant) {
    let result = variant.hangs("", "grid_spins", "spinning", &[1]);
    variant.finds(&result, 1, "spinning", ("across", "lags"));
}

fn different_syncs(variant: &Variant) {
    let result = variant.hangs("", "different_syncs", "exited-before-barrier", &[0]);
    variant.finds(&result, 3, IN_BARRIER, ("two_syncs", "odd"));
    variant.finds(&result, 2, IN_BARRIER, ("two_syncs", "even"));
    assert!(
        result["warnings"][0]
            .as_str()
            .unwrap()
            .contains("different syncs")
    );
}

/// Each slow part lasts more than twice as long as it takes to diagnose a hang.
fn no_hang(variant: &Variant) {
    let options = format!("{} {HANG} --break before --hold 1ms --json -", variant.gpu);
    let cases = "whole just_fits slow_kernels sleep_slowly grid_joins";
    let mut command = Scratch::new().exec(&options, &variant.program, cases);
    let command = command.current_dir("/").env("SLOW", "1000");
    let finished = common::finish(command).succeeds().says("ok grid_joins");
    assert_eq!(finished.json()["verdict"]["kind"], "completed");
}

/// Every verdict is tried in all eight variants. The near misses take turns, so that each is tried
/// at both levels, on both architectures, and with and without debug information.
fn try_variant(level: &str, debug: bool, chip: Chip) {
    let variant = Variant {
        program: match chip.arch {
            "gfx90a" | "gfx942" => hangs_built(level, debug),
            _ => chip.build(
                source("hangs.hip"),
                &[level, if debug { "-g" } else { "-g0" }],
            ),
        },
        gpu: chip.with_units(4) + ",count=2",
        debug,
    };
    let verdicts = [
        exited_before_barrier,
        not_co_resident,
        spinning,
        missing_grid,
        held_by_probe,
    ];
    let near_misses: &[fn(&Variant)] = match (level == "-O0") ^ debug ^ (chip.arch == "gfx90a") {
        true => &[
            the_last_exits,
            own_barrier_loses_one,
            oversized_but_spinning,
            other_grid_is_late,
            different_syncs,
        ],
        false => &[no_hang],
    };
    verdicts
        .iter()
        .chain(near_misses)
        .for_each(|case| case(&variant));
}

/// The short form takes only the first variant.
fn try_chip(arch: &'static str, variants: [(&str, bool); 4]) {
    for &(level, debug) in &variants[..common::scale(1, variants.len())] {
        try_variant(level, debug, Chip::named(arch));
    }
}

#[test]
fn gfx90a() {
    let variants = [("-O0", true), ("-O0", false), ("-O3", true), ("-O3", false)];
    try_chip("gfx90a", variants);
}

#[test]
fn gfx942() {
    let variants = [("-O3", false), ("-O3", true), ("-O0", false), ("-O0", true)];
    try_chip("gfx942", variants);
}

/// Clang 19 cannot compile a grid sync for RDNA without optimisation.
#[test]
fn the_newer_chips() {
    let (gfx1030, gfx1201) = (Chip::named("gfx1030"), Chip::named("gfx1201"));
    let newest = |chip| Chip {
        stack: "7.2",
        ..chip
    };
    let variants = [
        ("-O3", true, gfx1201),
        ("-O3", true, gfx1030),
        ("-O3", false, gfx1030),
        ("-O3", true, Chip::named("gfx950")),
        ("-O3", true, Chip::named("gfx1151")),
        ("-O0", true, Chip::named("gfx1151")),
        ("-O0", false, newest(gfx1030)),
        ("-O0", false, newest(gfx1201)),
    ];
    for &(level, debug, chip) in &variants[..common::scale(1, variants.len())] {
        println!("{level} {chip:?}");
        try_variant(level, debug, chip);
    }
}

#[test]
fn the_first_screen_is_the_diagnosis() {
    let finished = exec(HANG, &hangs(), "too_large").exits(124);
    assert_eq!(finished.stdout, "started\n");
    let lines: Vec<_> = finished.stderr.lines().collect();
    assert_eq!(
        lines[..3],
        [
            "own_barrier: 11 workgroups requested, 8 resident",
            &format!(
                "  8 waiting in a hand-written barrier at {}",
                line("hangs.hip", "polls")
            ),
            "  3 never started: LDS allows 8",
        ]
    );
}

#[test]
fn a_cu_mask_is_not_taken_for_an_exit() {
    let result = exec(&format!("{HANG} --json -"), &hangs(), "masked").exits(124);
    let verdict = &result
        .says("4 never started: a mask of 2 CUs allows 4")
        .json()["verdict"];
    assert_eq!(verdict["kind"], "not-co-resident");
}

#[test]
fn expect_turns_a_verdict_into_the_exit_status() {
    let expect = |verdict| format!("{HANG} --expect {verdict}");
    exec(&expect("spinning"), &hangs(), "one_spins").succeeds();
    exec(&expect("completed"), &hangs(), "one_spins").exits(1);
    exec(&expect("spinning"), &hangs(), "whole").exits(1);
}

#[test]
fn run_diagnoses_wrong_launches() {
    let run = |options: &str| {
        let words =
            format!("run grid-sync --launcher hsa --no-hold-workgroup {HANG} --json - {options}");
        Scratch::new().run(&words).exits(124).json()
    };
    // Two workgroups of 16 waves fill a compute unit.
    for arch in ["gfx90a", "gfx942"] {
        let result = run(&format!(
            "--gpu soft:{arch},cus=2 --grid 5 --block 1024 --if wave==99"
        ));
        assert_eq!(
            result["verdict"]["kind"], "not-co-resident",
            "{:#}",
            result["verdict"]
        );
        assert_eq!(result["verdict"]["workgroups"], json!([[4, 0, 0]]));
    }
    let result = run("--gpu soft:gfx90a --gws-count 3");
    assert_eq!(states(&result), ["grid-barrier"; 2]);
    assert_eq!(result["verdict"]["kind"], "unknown");
    assert!(
        result["verdict"]["summary"]
            .as_str()
            .unwrap()
            .contains("GWS initialised")
    );
}

/// This one takes the default's ten seconds, asleep.
#[test]
fn run_does_not_wait_for_ever() {
    let mut command =
        Scratch::new().command("run --gpu soft:gfx90a --grid 3 --block 64 --arg u32[1]");
    let finished = common::finish(command.current_dir("/").arg(source("leaves.hip"))).exits(124);
    assert!(
        finished
            .stdout
            .starts_with("leaves: 3 workgroups requested, 2 resident\n"),
        "{}",
        finished.stdout
    );
}
