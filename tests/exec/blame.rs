//! A failure is blamed on whoever failed: the program, dbgapi, or ROCm's host code.

use std::path::{Path, PathBuf};

use serde_json::Value as Json;

use crate::common::{self, Finished};
use crate::support::{SMALL, Scratch, exec, line, process, source};

#[test]
fn a_program_that_fails_is_not_said_to_have_a_wrong_result() {
    let scratch = Scratch::new();
    let options = format!("{SMALL} --json result");
    let finished = common::finish(&mut scratch.exec(&options, &process(), "fill exits_7"));
    let finished = finished.exits(7);
    for text in [
        finished.stderr,
        scratch.run("show result").succeeds().stdout,
    ] {
        assert!(
            text.contains("failed: the program exited with status 7"),
            "{text}"
        );
        assert!(!text.contains("wrong-result"), "{text}");
    }
}

/// Runs `fill`, which checks its result, with both its waves held at a line and then stepped over
/// the breakpoint. `fault` is as `fatal_dbgapi.c` takes it.
fn with_fatal(dbgapi: &Path, fault: &str) -> (Finished, Json) {
    let options = format!(
        "{SMALL} --json - --hold 5ms --break {} --dbgapi {}",
        line("process.hip", "calls"),
        dbgapi.display()
    );
    let scratch = Scratch::new();
    let mut command = scratch.exec(&options, &process(), "fill");
    let finished = common::finish(command.env("FATAL_AT", fault));
    assert!(finished.stderr.contains("FATAL"), "{fault}: {finished:?}");
    assert_eq!(finished.status.code(), Some(1), "{fault}: {finished:?}");
    let result = finished.json();
    (finished, result)
}

/// The queues are suspended; a breakpoint is being planted; a wave has trapped; it is being put
/// back; a displaced step begins, is under way, and ends.
const MOMENTS: [&str; 7] = [
    "process_wave_list 1",
    "write_memory 1",
    "wave_get_info 1",
    "write_register 1",
    "displaced_stepping_start 1",
    "wave_resume 1",
    "displaced_stepping_complete 1",
];

#[test]
fn after_one_fatal_call_the_program_finishes_with_the_right_result() {
    let dbgapi = common::wrapped_dbgapi(source("fatal_dbgapi.c"), &[("BUILD", 1)]);
    for how in common::scale(&["before"][..], &["before", "after"]) {
        for moment in MOMENTS {
            let (_, result) = with_fatal(&dbgapi, &format!("{moment} {how}"));
            assert_eq!(result["program"]["exit_code"], 0, "{moment} {how}");
        }
    }
}

#[test]
fn a_program_is_ended_with_the_reason_once_dbgapi_is_dead() {
    let dbgapi = common::wrapped_dbgapi(source("fatal_dbgapi.c"), &[("BUILD", 2)]);
    // The first is within the attach.
    for moment in ["process_code_object_list 1"].iter().chain(&MOMENTS) {
        let (finished, result) = with_fatal(&dbgapi, &format!("{moment} dead"));
        assert_eq!(result["verdict"]["kind"], "probe-failed", "{moment}");
        assert!(!finished.stderr.contains("has detached"), "{finished:?}");
        finished.says(&format!("amd_dbgapi_{}", moment.trim_end_matches(" 1")));
    }
    // Here the program has reached its end, and keeps its own status.
    let (_, result) = with_fatal(&dbgapi, "process_detach 1 dead");
    assert_eq!(result["verdict"]["kind"], "completed");
}

fn defects() -> PathBuf {
    let options = ["-O0", "--offload-arch=gfx90a", "--offload-arch=gfx942"];
    common::build_hip(source("defects.hip"), &options)
}

#[test]
fn a_barrier_counter_that_hip_overwrote_is_named() {
    let options = "--gpu soft:gfx942,cus=4 --hang-after 1s --json -";
    let finished = exec(options, &defects(), "meets").exits(124);
    assert_eq!(finished.json()["verdict"]["kind"], "runtime-defect");
    finished.says("over its grid barrier's counter");
}

#[test]
fn a_crash_in_the_runtimes_shutdown_is_named_and_no_other_is() {
    let options = "--gpu soft:gfx90a,cus=4,count=2 --json -";
    let finished = exec(options, &defects(), "meets_on_two");
    assert_eq!(finished.json()["verdict"]["kind"], "runtime-defect");
    finished.says("scratch memory twice");
    let own = exec(options, &defects(), "meets_on_two aborts_at_exit");
    assert_eq!(own.json()["verdict"]["kind"], "unknown");
    own.says("was ended by signal 6");
}
