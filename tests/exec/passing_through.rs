//! The program's output, status, signals and children are as without the probe.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;

use crate::common::{self, DEADLINE};
use crate::support::*;

#[test]
fn the_tutorial_gives_the_same_output() {
    let doubles = line("../../softgpu/programs/tutorial.hip", "doubles");
    for deferred in ["0", "1"] {
        let scratch = Scratch::new();
        let run = |command: &mut std::process::Command| {
            common::finish(command.env("HIP_ENABLE_DEFERRED_LOADING", deferred)).succeeds()
        };
        let alone = run(scratch.command(&format!("soft {SMALL} --")).arg(tutorial()));
        assert_eq!(alone.stdout.lines().count(), 11);
        let options =
            format!("{SMALL} --break {doubles} --break shuffle --output text --json result");
        let probed = run(&mut scratch.exec(&options, &tutorial(), ""));
        assert_eq!((probed.stdout, probed.stderr), (alone.stdout, alone.stderr));
        // 4 workgroups of 4 waves, at each of the two.
        assert_eq!(list(&scratch.json("result")["stops"]).len(), 2 * 16);
        let text = std::fs::read_to_string(scratch.path("text")).unwrap();
        assert!(text.contains(&format!("{doubles}: 16 stops")), "{text}");
    }
}

#[test]
fn the_status_passes_through() {
    let result = exec("--json -", &process(), "fill exits_7").exits(7).json();
    assert_eq!(result["verdict"]["kind"], "wrong-result");
    assert_eq!(result["program"]["exit_code"], 7);
    exec("--expect wrong-result", &process(), "fill exits_7").succeeds();
}

#[test]
fn stops_outlive_a_program_that_is_killed() {
    let scratch = Scratch::new();
    // Holding makes the probe record a stop before its wave goes on.
    let options = format!("{SMALL} --break inner --hold 1ms --json result");
    let finished = common::finish(&mut scratch.exec(&options, &process(), "fill is_killed"));
    assert_eq!(finished.status.signal(), Some(libc::SIGKILL));
    let result = scratch.json("result");
    assert_eq!(list(&result["stops"]).len(), 2);
    assert_eq!(result["dispatches"][0]["kernel"], "work::fill<64>");
}

#[test]
fn signals_reach_the_program() {
    let scratch = Scratch::new();
    let (running, _) = start_waiting(&mut scratch.exec(SMALL, &process(), "fill catches_usr1"));
    signal("USR1", running.id());
    assert_eq!(
        running.finish(DEADLINE).succeeds().stdout,
        "ok fill\nok catches_usr1\n"
    );

    for (name, number) in [("TERM", libc::SIGTERM), ("KILL", libc::SIGKILL)] {
        let mut command = scratch.exec(SMALL, &process(), "fill wait_at_gate");
        let (running, pid) = start_waiting(command.env("TMPDIR", scratch.path("")));
        signal(name, running.id());
        assert_eq!(running.finish(DEADLINE).status.signal(), Some(number));
        common::wait_until("the program has ended", || {
            std::fs::read_link(format!("/proc/{pid}/exe")).is_err()
        });
    }
}

#[test]
fn fork_and_exec_keep_working() {
    let finished = exec(
        "--break inner --hold 1ms --json -",
        &process(),
        "fill forks child_exits execs",
    );
    let finished = finished
        .exits(7)
        .says("ok fill\nok fill\nok forks\nok child_exits\nok fill\n");
    // The parent, the child that runs the program anew, and the parent's own second image.
    assert_eq!(
        list(&finished.says("mixes 2 processes").json()["stops"]).len(),
        3 * 2
    );
}

#[test]
fn a_program_without_a_gpu_runs_as_it_would() {
    let scratch = Scratch::new();
    let mut command = scratch.exec(SMALL, Path::new("sh"), "-c");
    let finished = common::finish(command.args(["echo \"$0\"; exit 9", "a 'b' $c"])).exits(9);
    assert_eq!(
        finished.says("the probe was not loaded").stdout,
        "a 'b' $c\n"
    );
    exec("", Path::new("/no/such/program"), "")
        .exits(2)
        .says("cannot run /no/such/program");
}

#[test]
fn a_failure_of_the_probe_leaves_the_program_to_finish() {
    let finished = exec("--break inner --if nonesuch>1", &process(), "fill").exits(2);
    assert_eq!(finished.says("nonesuch").stdout, "ok fill\n");
}

#[test]
fn the_program_outlives_a_panic_in_the_agent() {
    let query = (
        "REGISTER_SIZE",
        amd_dbgapi_sys::AMD_DBGAPI_REGISTER_INFO_SIZE,
    );
    let library = crate::common::wrapped_dbgapi(source("huge_dbgapi.c"), &[query]);
    // A site replaces an instruction that may be skipped, and a kernel's entry one that may not.
    for place in ["--sites", "--break work::fill<64> --show v0"] {
        let scratch = Scratch::new();
        let mut command = scratch.exec(&format!("{SMALL} {place}"), &process(), "fill fill");
        let finished = crate::common::finish(command.env("WAVEPROBE_DBGAPI", &library));
        let finished = finished.exits(1).says("its thread panicked");
        assert_eq!(finished.stdout, "ok fill\nok fill\n", "{place}");
    }
}
