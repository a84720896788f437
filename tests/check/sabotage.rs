//! Each small fault that is put into the real dbgapi fails the case that is meant to catch it.

use crate::support::{cases, run, sabotaged};

#[track_caller]
fn caught(fault: &str, case: &str, finding: &str) {
    // Some faults show only as an event that never comes, which costs an eighth of this.
    let result = run(&mut sabotaged(fault, &format!("{case} --timeout 32s"))).exits(1);
    let json = result.json();
    assert_eq!(cases(&json)[0]["status"], "fail", "{}", result.stderr);
    result
        .says(finding)
        .says("last dbgapi calls")
        .says("rerun: ");
}

macro_rules! sabotages {
    ($($test:ident: $fault:literal, $case:literal, $finding:literal;)*) => {$(
        #[test]
        fn $test() {
            caught($fault, $case, $finding);
        }
    )*};
}

sabotages! {
    swapped_lanes: "swapped-lanes", "registers/read", "v10 of wave 0, element 41 (2 of 64 differ)";
    swapped_lanes_in_a_barrier: "swapped-lanes", "barrier/parked-lanes", "element 41 (2 of 64";
    a_stale_register: "stale-register", "step/straight", "v10 after 2 steps";
    a_write_that_ignores_its_offset: "write-ignores-offset", "registers/write", "what the kernel saw";
    a_dropped_event: "dropped-event", "step/against-suspends", "observed: none in 4s";
    a_wrong_workgroup: "wrong-workgroup", "scenario/grid-sync", "tid at before-sync";
    a_full_exec_mask: "full-exec", "scenario/divergence", "expected: None";
    a_step_bit_that_stays: "sticky-step", "step/then-breakpoint", "observed: BREAKPOINT|SINGLE_STEP";
    a_resume_that_does_nothing: "idle-resume", "waves/stop-resume", "waves [0] run";
    a_step_that_runs_away: "runaway-step", "step/then-breakpoint", "expected: SINGLE_STEP";
    a_function_that_is_not_implemented: "no-stop", "attach/late", "observed: NOT_IMPLEMENTED";
    a_wrong_error: "wrong-error", "arguments/handles", "expected: INVALID_WAVE_ID";
    a_result_written_by_a_failed_call: "early-result", "arguments/values", "the results are unaltered";
    a_missing_wave: "missing-wave", "process/workgroups", "the length of the wave list";
    another_lanes_memory: "last-lane-memory", "memory/read", "private memory of work-item 63";
    wave_creation_that_goes_on: "creation-goes-on", "waves/creation", "while creation is stopped";
    a_suspend_for_each_call: "always-forward", "waves/many-hits", "the suspends for";
    a_watchpoint_of_the_wrong_kind: "watch-everything", "watch/kinds", "Some(LOAD) reports";
    a_branch_with_no_target: "no-information", "instructions/decode", "information on `s_branch 3`";
}

#[test]
fn the_wrapper_alone_breaks_nothing() {
    let mut command = sabotaged(
        "none",
        "registers/write arguments/values scenario/grid-sync",
    );
    run(&mut command).succeeds().says("3 cases: 3 pass");
}
