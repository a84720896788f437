//! Scripts in files: on `run`, on `exec`, and as cases of `check`.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value as Json, json};

use crate::common::{self, Finished, scale};
use crate::support::{Scratch, list, source};

pub fn example(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("examples")
        .join(name)
}

pub fn debugging() -> PathBuf {
    common::build_hip("examples/scripts/debugging.hip", &["-O0", "-g"])
}

const RING: &str = "ring.hip --grid 2 --block 128 --arg u32[256] --arg u32[256]";

fn with_ring() -> Scratch {
    let scratch = Scratch::new();
    fs::copy(example("ring.hip"), scratch.path("ring.hip")).unwrap();
    scratch
}

fn on_ring(scratch: &Scratch, options: &str, script: impl AsRef<[u8]>) -> Finished {
    fs::write(scratch.path("s.wp"), script).unwrap();
    scratch.run(&format!("run {RING} --gpu soft --script s.wp {options}"))
}

fn on_program(scenario: &str, options: &str, script: &str) -> Finished {
    let scratch = Scratch::new();
    fs::write(scratch.path("s.wp"), script).unwrap();
    let options = format!("--gpu soft --script s.wp {options}");
    common::finish(&mut scratch.exec(&options, &debugging(), scenario))
}

fn replies(finished: &Finished) -> Vec<Json> {
    let lines = finished.stdout.lines();
    lines.map(|it| serde_json::from_str(it).unwrap()).collect()
}

#[test]
fn the_examples_pass() {
    common::compiler_bin();
    let mut machines = vec!["--gpu soft:gfx90a,cus=2"];
    if scale(false, true) {
        common::compiler_bin_7();
        machines.extend([
            "--gpu soft:gfx942,seed=3",
            "--gpu soft --rocm 7.2",
            "--gpu soft:gfx1030,cus=4",
            "--gpu soft:gfx1201,cus=4",
        ]);
    }
    for machine in machines {
        let mut command = Scratch::new().command(&format!("check --json - {machine} --cases"));
        command.arg(example("scripts")).current_dir("/");
        let result = common::finish(&mut command).succeeds().json();
        assert_eq!(list(&result["cases"]).len(), 17);
        for case in list(&result["cases"]) {
            // There a kernel cannot turn its own exceptions on.
            let is_absent = machine.contains("gfx12") && case["name"] == "alu-exceptions";
            let expected = if is_absent { "unsupported" } else { "pass" };
            assert_eq!(case["status"], expected, "{case}");
        }
    }
}

#[test]
fn writes_reach_the_result_and_a_step_crosses_the_barrier() {
    let scratch = with_ring();
    let script = "break written
        wait 4
        wave 1,0,0/0
        lane 2
        set $tid = tid
        set {u32}global#&slots[1] = 7
        set slots[$tid] = 1000 + $tid
        x/2uw &slots[130]
        capture now.wpc
        next
        next
        info waves";
    // As Notepad saves "Unicode".
    let text = format!("\u{feff}{}", script.replace('\n', "\r\n"));
    let bytes = Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    let finished = on_ring(
        &scratch,
        "-O0 --launcher hsa --replies json --json r.json",
        bytes,
    );
    let replies = replies(&finished.succeeds());
    assert_eq!(replies[7]["value"], json!([1130, 131 * 131]));
    let text = replies[10]["text"].as_str().unwrap();
    assert!(text.contains("3 stopped waves resumed"), "{text}");
    assert_eq!(replies[10]["stop"]["source"], "ring.hip:12");

    let result = scratch.json("r.json");
    let out = &result["buffers"][1];
    assert_eq!([&out[2], &out[129], &out[3]], [1130, 7, 131 * 131]);
    let capture = scratch.run("show now.wpc --json -").succeeds().json();
    assert_eq!(list(&capture["dump"]["waves"]).len(), 4);
}

#[test]
fn a_failed_expect_names_its_line_and_the_script_goes_on() {
    let script = "break written if tid == 69\ncontinue\n  expect tid == 68\nprint square";
    let finished = on_ring(&with_ring(), "", script).exits(1);
    assert!(finished.stdout.contains("square = 4761"));
    finished.says("s.wp:3:10: `expect tid == 68` failed: tid = 69, in lane 5 of wave 0,0,0/1");
}

#[test]
fn a_mistake_is_found_before_anything_runs() {
    for (last, error) in [
        ("print (1 +", "s.wp:3:11: expected a name"),
        ("break nowhere", "s.wp:3:7: no "),
    ] {
        let finished = on_ring(&with_ring(), "", format!("break\ncontinue\n{last}"));
        assert_eq!(finished.exits(2).says(error).stdout, "");
    }
}

#[test]
fn a_stop_that_cannot_come_ends_the_script_and_frees_the_waves() {
    for (script, error) in [
        (
            "break written if wave == 0\nwait 3",
            "s.wp:2:6: 2 of 3 waves are stopped, and no stop can come: held-by-probe",
        ),
        (
            "break written\nwait 4\nlock on\nnext 9",
            "s.wp:4:6: no stop can come: the wave waits in a barrier for waves that are locked",
        ),
    ] {
        let scratch = with_ring();
        let finished = on_ring(&scratch, "--hang-after 1s --json r.json", script);
        finished.exits(1).says(error);
        let result = scratch.json("r.json");
        assert_eq!(result["verdict"]["kind"], "completed");
        assert_eq!(result["buffers"][1][0], 128 * 128);
    }
    on_program("lane-info", "", "break nowhere\ncontinue")
        .exits(1)
        .says("s.wp:2:1: no stop can come: the program has ended; a breakpoint was never set");
}

#[test]
fn next_passes_over_calls_but_not_their_breakpoints() {
    let script = "tbreak give_bool
        continue
        finish
        next
        next
        expect $frames == 1
        step
        bt
        expect \"#0 give_short\"
        finish
        break give_long if id == 99
        break give_float if id == 3
        next 9
        expect id == 3 && $frames == 2 && $stops == 2";
    on_program("finish", "", script).succeeds();
}

#[test]
fn cases_get_the_suites_statuses_and_reports() {
    let scratch = with_ring();
    let wrong = format!("run {RING}\nbreak\nwait 4\nexpect $waves == 5");
    for (name, text) in [
        ("wrong.wp", &*wrong),
        ("lacking.wp", "exec sh -c 'exit 77'\ncontinue"),
        ("missing.wp", "run missing.hip"),
    ] {
        fs::write(scratch.path(name), text).unwrap();
    }
    let finished = scratch.run("check --cases . --gpu soft --json - --junit j.xml");
    let result = finished.exits(1).json();
    let brief = |case: &Json| json!([case["name"], case["status"]]);
    assert_eq!(
        Json::from_iter(list(&result["cases"]).iter().map(brief)),
        json!([
            ["lacking", "unsupported"],
            ["missing", "unresolved"],
            ["wrong", "fail"]
        ])
    );
    assert_eq!(result["cases"][2]["findings"][0]["at"], "wrong.wp:4");
    let junit = fs::read_to_string(scratch.path("j.xml")).unwrap();
    assert!(junit.contains("$waves = 4"), "{junit}");

    fs::write(scratch.path("bad.wp"), "\nrun --gird 2 ring.hip").unwrap();
    let finished = scratch.run("check --cases .").exits(2);
    finished.says("bad.wp:2:5: unexpected argument '--gird'");
    if scale(true, false) {
        return;
    }

    // It fails with the baseline too, so it is no regression.
    let source = example("scripts/scenarios.hip");
    let bad_call = format!("hipcc -DBAD_CALL '{}'\nexec ./a.out", source.display());
    fs::write(scratch.path("bad.wp"), bad_call).unwrap();
    let finished = scratch.run("check --cases . bad --gpu soft").exits(1);
    assert!(finished.stdout.contains("__syncthreads_count"));
    let finished = scratch.run("check --cases . wrong --gpu soft --baseline 0.70 --json -");
    let result = finished.json();
    assert_eq!(result["baseline"]["cases"][0]["status"], "fail");
    assert_eq!(result["comparison"]["regressions"], json!([]));
}

#[test]
fn names_mean_what_they_do_in_the_source_and_a_wide_watchpoint_says_so() {
    let scratch = Scratch::new();
    fs::copy(source("names.hip"), scratch.path("names.hip")).unwrap();
    let run = |commands: &str| {
        let script = format!("break names.hip:18\ncontinue\n{commands}");
        fs::write(scratch.path("s.wp"), script).unwrap();
        let launch = "-O0 --grid 1 --block 64 --arg i32[64] --arg i32:3";
        scratch.run(&format!("run names.hip {launch} --gpu soft --script s.wp"))
    };
    run(r#"expect d.v == 20 && d.Base::v == 10
        print d
        expect $.v == 20
        x/3dw table
        expect "7 8 9"
        watch out[0]
        expect "neighbours stop too"
        delete
        rwatch table
        continue
        expect "watchpoint at table"
        delete
        break names.hip:6
        continue
        expect count == 1 && ::count == 100"#)
    .succeeds();
    for (command, why) in [
        ("set n@entry = 5", "can only be read"),
        ("set d.bits = 9", "in 3 bits"),
        ("print w.v", "a virtual base"),
    ] {
        run(command).exits(2).says(why);
    }
}
