//! Dumps on a fault and on SIGQUIT.

use std::os::unix::process::ExitStatusExt;

use serde_json::json;

use crate::common::{self, DEADLINE};
use crate::support::*;

#[test]
fn a_fault_is_dumped_and_then_takes_its_course() {
    let overruns = line("../../softgpu/programs/tutorial.hip", "overruns");
    let marked = |mark| line("process.hip", mark);
    let cases = [
        (tutorial(), "fault", "memory-violation", overruns, 3),
        (
            process(),
            "fails_assert",
            "assert-trap",
            marked("asserts"),
            1,
        ),
        (
            process(),
            "runs_illegal",
            "illegal-instruction",
            marked("is no instruction"),
            0,
        ),
    ];
    for (program, case, reason, source, workgroup) in cases {
        let scratch = Scratch::new();
        let alone = common::finish(
            scratch
                .command(&format!("soft {SMALL} --"))
                .arg(&program)
                .arg(case),
        );
        assert_eq!(alone.status.signal(), Some(libc::SIGABRT));
        let options = format!("{SMALL} --precise-memory --json result --save-code-objects code");
        let probed = common::finish(&mut scratch.exec(&options, &program, case));
        assert_eq!(
            (probed.status.signal(), &probed.stdout),
            (alone.status.signal(), &alone.stdout)
        );
        // The verdict, the instructions, and the wave's registers.
        probed
            .says(&format!("fault: {reason} at {source} "))
            .says("   => 0x")
            .says(" v0");

        let result = scratch.json("result");
        assert_eq!(result["verdict"]["workgroups"], json!([[workgroup, 0, 0]]));
        assert_eq!(
            (&result["stops"][0]["reason"], &result["program"]["signal"]),
            (&json!(reason), &json!(6))
        );
        let saved = scratch.names("code");
        let sites = saved
            .iter()
            .map(|name| scratch.run(&format!("sites code/{name}")).succeeds().stdout);
        let kernel = result["stops"][0]["kernel"].as_str().unwrap();
        assert!(
            sites.into_iter().any(|listing| listing.contains(kernel)),
            "{saved:?}"
        );
    }
}

#[test]
fn the_program_goes_on_after_sigquit_in_the_middle_of_a_barrier() {
    let gpus = ["gfx90a", "gfx90a,gws=keep", "gfx942"];
    for gpu in &gpus[..crate::common::scale(1, gpus.len())] {
        let scratch = Scratch::new();
        let options = format!("--gpu soft:{gpu},cus=4 --json result --capture dump-%n");
        let (running, pid) = start_waiting(&mut scratch.exec(&options, &hangs(), "gated"));
        // It may come to `exec`, or straight to the program.
        for (count, pid) in (1..).zip([running.id(), pid]) {
            signal("QUIT", pid);
            await_text(&running, "capture saved", count);
        }
        scratch.open_gate();
        let finished = running.finish(DEADLINE).succeeds();
        assert_eq!(finished.stdout, "started\nok gated\n");

        let result = scratch.json("result");
        assert_eq!(result["verdict"]["kind"], "completed");
        assert_eq!(result["dump"]["verdict"]["kind"], "spinning");
        assert_eq!(result["dump"]["verdict"]["workgroups"], json!([[4, 0, 0]]));
        assert_eq!(list(&result["stops"]).len(), 2 * 12);
        assert_eq!(scratch.names(""), ["dump-1", "dump-2", "gate", "result"]);
    }
}

#[test]
fn with_no_waves_the_host_is_blocked() {
    let scratch = Scratch::new();
    let options = format!("{SMALL} --expect host-blocked --json -");
    let (running, _) = start_waiting(&mut scratch.exec(&options, &hangs(), "whole wait_at_gate"));
    signal("QUIT", running.id());
    let result = running.finish(DEADLINE).succeeds().json();
    assert_eq!(result["verdict"]["kind"], "host-blocked");
}

#[test]
fn a_dump_of_a_kernel_at_work_claims_no_hang() {
    let scratch = Scratch::new();
    let mut command = scratch.exec(&format!("{SMALL} --json result"), &hangs(), "slow_kernels");
    let (running, _) = start_waiting(&mut command);
    signal("QUIT", running.id());
    await_text(&running, "unknown: the GPU is making progress", 1);
    scratch.open_gate();
    running.finish(DEADLINE).succeeds();
}

#[test]
fn sigquit_can_be_left_alone() {
    let scratch = Scratch::new();
    let options = format!("{SMALL} --no-sigquit");
    let (running, _) = start_waiting(&mut scratch.exec(&options, &process(), "fill wait_at_gate"));
    signal("QUIT", running.id());
    assert_eq!(
        running.finish(DEADLINE).status.signal(),
        Some(libc::SIGQUIT)
    );
}
