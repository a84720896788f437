//! The whole suite, on the installed builds and each software GPU.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use serde_json::Value;

use crate::common::{Chip, scale};
use crate::support::{cases, check, headers, run, source, with_status};

/// Each was confirmed in dbgapi's source; docs/check.md says where.
const IN_BOTH: &str = "\
    arguments/null-count attach/detach-pending-event attach/detach-while-stepping driver/busy \
    driver/stop-as-queue-vanishes errors/failed-list errors/null-dependency errors/stale-queue \
    faults/exception-kept memory/convert-null registers/offset-overflow \
    registers/partial-masked-write step/cancel-event step/displaced-twice \
    attach/detach-fetched-event registers/status-read-only registers/status-write \
    step/call-through-link step/join step/trap-temporary";
pub const IN_0_77: &str = "\
    freeze/core-state-size freeze/core-state-unfrozen freeze/displaced-step freeze/twice";
/// These show only on the generations from gfx11 or gfx12 on.
const ON_RDNA: &str = "registers/halt-write registers/released-last step/halted";
const IN_0_70: &str = "\
    architecture/no-dwarf-number attach/late-lds attach/many-queues attach/runtime-too-new \
    driver/eintr driver/resume-vanished-queue faults/detach registers/controls";

pub fn defects(own: &'static str) -> Vec<&'static str> {
    let names: BTreeSet<_> = IN_BOTH.split(' ').chain(own.split(' ')).collect();
    names.into_iter().collect()
}

/// Each function of the header, with the errors in its `\retval` lines.
fn documented() -> BTreeMap<String, BTreeSet<String>> {
    let header = fs::read_to_string(headers().join("amd-dbgapi/amd-dbgapi.h")).unwrap();
    let function = |piece: &str| {
        let (comment, code) = piece.split_once("*/")?;
        let code = code.split(['(', ';', '#']).next()?;
        let mut words = code.split(|c: char| c.is_whitespace() || c == '*');
        words.find(|word| *word == "AMD_DBGAPI")?;
        let name = words.find(|word| word.starts_with("amd_dbgapi_"))?;
        let errors = comment.split("\\retval").skip(1).filter_map(|rest| {
            let status = rest
                .split_once("AMD_DBGAPI_STATUS_")?
                .1
                .split_whitespace()
                .next()?;
            Some(status.strip_prefix("ERROR_").unwrap_or(status).to_owned())
        });
        let errors = errors.filter(|status| status != "SUCCESS" && status != "FATAL");
        Some((name.to_owned(), errors.collect()))
    };
    header.split("/**").filter_map(function).collect()
}

#[test]
fn without_the_list_0_77_fails_exactly_its_defects_and_every_function_is_called() {
    let gpu = scale("--gpu soft:gfx90a", "");
    let mut command = check(&format!("--no-known --coverage {gpu}"));
    let finished = run(command.env_remove("WAVEPROBE_GPU")).exits(1);
    let result = finished.json();
    assert_eq!(result["environment"]["dbgapi"]["version"], "0.77.2");
    let on_rdna = scale(Vec::new(), ON_RDNA.split(' ').collect());
    let mut expected = [defects(IN_0_77), on_rdna].concat();
    expected.sort_unstable();
    assert_eq!(
        with_status(&result, "fail"),
        expected,
        "{}",
        finished.stderr
    );
    for case in cases(&result) {
        let excusable = case["status"] == "fail" && case["known"]["source"].is_string();
        let is_absent = case["status"] == "unsupported" && scale(true, false);
        assert!(case["status"] == "pass" || excusable || is_absent, "{case}");
    }
    assert_eq!(unsupported_on_cdna(&result), [""; 0]);

    let row = |row: &Value| {
        assert!(row["calls"].as_u64().unwrap() > 0, "{row}");
        let errors = serde_json::from_value(row["documented"].clone()).unwrap();
        (row["function"].as_str().unwrap().to_owned(), errors)
    };
    let covered: BTreeMap<_, _> = result["coverage"]
        .as_array()
        .unwrap()
        .iter()
        .map(row)
        .collect();
    assert_eq!(covered, documented());
    finished.says("coverage: 67 of 67 functions called");
}

#[test]
fn the_default_run_has_a_chip_of_each_generation() {
    let rdna = "registers/released barrier/split waves/both-sizes";
    let mut command = check(&format!("step/jumps {rdna} {ON_RDNA}"));
    let result = run(command.env_remove("WAVEPROBE_GPU")).succeeds().json();
    assert_eq!(with_status(&result, "xfail").join(" "), ON_RDNA);
    assert_eq!(with_status(&result, "unsupported"), [""; 0]);

    // With no `--gpu`, a case that launches runs on each generation, and on two under a seeded schedule too.
    let step = cases(&result).iter().find(|it| it["name"] == "step/jumps");
    let variants = step.unwrap()["variants"].as_array().unwrap().iter();
    let chips = variants.map(|it| it["gpu"].as_str().unwrap().split(',').next().unwrap());
    let expected = ["1030", "1100", "1201", "90a", "90a", "942", "942"];
    assert_eq!(
        Vec::from_iter(chips),
        expected.map(|it| format!("soft:gfx{it}"))
    );
}

/// The filters for a second run of the suite: in the short form, the `defects` and a few more.
fn selection(defects: &[&str]) -> String {
    let few = "scenario/grid-sync barrier/step-across barrier/watchpoint process/dispatch";
    scale(format!("{few} {}", defects.join(" ")), String::new())
}

#[test]
fn gfx942_is_green() {
    let mut known = defects(IN_0_77);
    known.retain(|name| scale(name.starts_with("step/"), true));
    let result = run(&mut check(&format!(
        "--gpu soft:gfx942 {}",
        selection(&known)
    )))
    .succeeds()
    .json();
    assert_eq!(with_status(&result, "xfail"), known);
    let others = with_status(&result, "pass").len() + with_status(&result, "unsupported").len();
    assert_eq!(others + known.len(), cases(&result).len());
    assert_eq!(unsupported_on_cdna(&result), [""; 0]);
}

/// The cases that are unsupported, though they are not about what only RDNA has.
fn unsupported_on_cdna(result: &Value) -> Vec<&str> {
    let own = [
        "-wave64",
        "both-sizes",
        "subvector",
        "release",
        "barrier/split",
    ];
    let mut names = with_status(result, "unsupported");
    names.retain(|name| !own.iter().any(|part| name.contains(part)));
    names
}

/// The default run has only a part of the suite on these, or nothing.
#[test]
fn each_newer_chip_is_green() {
    let few = "registers/read registers/released memory/read step/jumps waves/both-sizes";
    let all = [
        "gfx1101", "gfx1151", "gfx950", "gfx1030", "gfx1100", "gfx1201",
    ];
    for &arch in scale(&all[..2], &all) {
        let options = format!("{} {}", Chip::named(arch).with_units(16), scale(few, ""));
        let result = run(&mut check(&options)).succeeds().json();
        let passed = with_status(&result, "pass");
        for name in few
            .split(' ')
            .take(if arch == "gfx950" { 1 } else { usize::MAX })
        {
            let is_absent = arch == "gfx1030" && name == "registers/released";
            assert_eq!(passed.contains(&name), !is_absent, "{name} on {arch}");
        }
        assert_eq!(with_status(&result, "xpass"), [""; 0], "{arch}");
    }
}

#[test]
fn version_0_70_is_green_and_says_that_its_runtime_is_too_new() {
    let finished = run(&mut check(&format!(
        "--dbgapi 0.70 {}",
        selection(&defects(IN_0_70))
    )))
    .succeeds();
    let result = finished
        .says("0.70.1 runs on a newer runtime than it supports")
        .json();
    assert_eq!(with_status(&result, "xfail"), defects(IN_0_70));
    assert_eq!(with_status(&result, "xpass"), [""; 0]);
    let unsupported = unsupported_on_cdna(&result);
    assert!(
        unsupported
            .iter()
            .all(|name| name.starts_with("freeze/") || name.contains("core")),
        "{unsupported:?}"
    );
}

#[test]
fn the_manual_lists_every_defect() {
    let manual = fs::read_to_string(source("docs/check.md")).unwrap();
    for name in defects(IN_0_70)
        .into_iter()
        .chain(defects(IN_0_77))
        .chain(ON_RDNA.split(' '))
    {
        assert!(
            manual.contains(&format!("`waveprobe check {name} --no-known")),
            "{name}"
        );
    }
}

#[test]
fn a_run_in_which_nothing_ran_exits_77() {
    for (args, why) in [
        (
            "barrier/dump --gpu soft:gfx1100",
            "does not debug cooperative launches",
        ),
        ("--gpu soft:gfx942 --dbgapi 0.70", "does not know gfx942"),
        ("barrier/each-gpu --gpu soft,count=1", "needs 2 GPUs"),
    ] {
        let result = run(&mut check(args))
            .exits(77)
            .says(why)
            .says("nothing ran")
            .json();
        assert_eq!(
            with_status(&result, "unsupported").len(),
            cases(&result).len()
        );
    }
    run(&mut check("no-such-case"))
        .exits(77)
        .says("no case matches `no-such-case`");
}
