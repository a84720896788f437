//! The end of a program: the probe stays to the last, and never keeps the process from ending.

use std::path::Path;
use std::process::Command;

use serde_json::json;

use crate::common::{self, DEADLINE, Running};
use crate::support::*;

fn installed_dbgapi() -> &'static str {
    common::setup()["dbgapi_installed"][0]["path"]
        .as_str()
        .unwrap()
}

#[test]
fn a_kernel_that_hangs_after_main_is_diagnosed() {
    let program = common::build_hip(source("kernel-hangs-after-main.hip"), &["-O2", "-g"]);
    let finished = exec("--hang-after 500ms --json -", &program, "");
    let verdict = &finished.exits(124).says("main returns").json()["verdict"];
    assert_eq!(verdict["kind"], "spinning");
    assert_eq!(verdict["workgroups"], json!([[0, 0, 0], [1, 0, 0]]));
    assert!(
        verdict.to_string().contains("after-main.hip:9"),
        "{verdict}"
    );
}

#[test]
fn a_deadlock_in_a_static_destructor_still_gives_a_dump() {
    let program = common::build_hip(source("host-deadlock-at-exit.hip"), &["-O2", "-g"]);
    let scratch = Scratch::new();
    let options = format!("{SMALL} --expect host-blocked");
    let running = Running::start(&mut scratch.exec(&options, &program, ""));
    await_text(&running, "main returns", 1);
    signal("QUIT", running.id());
    running.finish(DEADLINE).succeeds().says("host-blocked");
}

/// A dbgapi that the program has loaded itself keeps its place in the order of exit.
fn with_and_without_holding_back(
    library: &Path,
    command: impl Fn() -> Command,
    check: impl Fn(common::Finished),
) {
    for preloaded in [Path::new(""), library] {
        let mut command = command();
        // Only the program can find comgr, so the variable is set for it alone.
        command
            .env("PRELOADED", preloaded)
            .env("WAVEPROBE_DBGAPI", library);
        check(common::finish(&mut command));
    }
}

fn preloading(scratch: &Scratch, program: &Path, cases: &str) -> Command {
    let mut command = scratch.exec(SMALL, Path::new("sh"), "-c");
    command.arg("LD_PRELOAD=\"$LD_PRELOAD $PRELOADED\" exec \"$0\" \"$@\"");
    command.arg(program).args(cases.split_whitespace());
    command
}

#[test]
fn a_forked_child_exits_whatever_dbgapi_is_called() {
    let scratch = Scratch::new();
    let renamed = scratch.path("candidate.so");
    std::fs::copy(installed_dbgapi(), &renamed).unwrap();
    with_and_without_holding_back(
        &renamed,
        || preloading(&scratch, &process(), "fill child_exits fill"),
        |finished| {
            assert_eq!(
                finished.succeeds().stdout,
                "ok fill\nok child_exits\nok fill\n"
            )
        },
    );
}

#[test]
fn code_may_be_unloaded_by_dlclose_during_the_exit() {
    let scratch = Scratch::new();
    for (file, option) in [("plugin.so", "-shared"), ("host", "-DHOST")] {
        let mut cc = Command::new("cc");
        cc.args(["-fPIC", "-rdynamic", "-pthread", option])
            .arg(source("unloads.c"));
        common::finish(cc.arg("-o").arg(scratch.path(file))).succeeds();
    }
    with_and_without_holding_back(
        Path::new(installed_dbgapi()),
        || preloading(&scratch, Path::new("./host"), ""),
        |finished| assert_eq!(finished.succeeds().says("completed").stdout, "closed\n"),
    );
}

#[test]
fn a_dbgapi_that_never_detaches_does_not_keep_the_program_from_ending() {
    let library = common::wrapped_dbgapi(source("stuck_dbgapi.c"), &[("BUILD", 0)]);
    let scratch = Scratch::new();
    let mut command = scratch.exec(SMALL, &process(), "fill");
    let finished = common::finish(command.env("WAVEPROBE_DBGAPI", library));
    let finished = finished
        .exits(1)
        .says("amd_dbgapi_process_detach has not returned after 30s");
    assert_eq!(finished.stdout, "ok fill\n");
}
