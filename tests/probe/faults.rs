//! Waves that fault.

use serde_json::json;

use crate::support::{kernel, line_of, run, stops};

#[test]
fn a_fault_has_its_reason_line_and_workgroup() {
    let cases = [
        (
            "stray --grid 2 --arg ptr:0x1000",
            "memory-violation",
            "// stores",
            1,
        ),
        ("trap --grid 1", "assert-trap", "// traps", 0),
        ("illegal --grid 1", "illegal-instruction", "// is no", 0),
    ];
    for (launch, reason, text, workgroup) in cases {
        let finished = run(
            &kernel("faults.hip"),
            &format!("-O0 --block 64 --kernel {launch}"),
            &[],
        );
        let result = finished.exits(1).says(reason).json();
        assert_eq!(
            stops(&result, "reason", reason)[0]["source"],
            line_of("faults.hip", text)
        );
        assert_eq!(result["verdict"]["kind"], "fault");
        assert_eq!(result["verdict"]["workgroups"], json!([[workgroup, 0, 0]]));
    }
}

#[test]
fn a_debug_trap_is_a_stop_and_no_fault() {
    let options = "--kernel debug_trap --grid 1 --block 2 --arg u32[3]";
    let result = run(&kernel("faults.hip"), options, &[]).succeeds().json();
    assert_eq!(stops(&result, "reason", "debug-trap").len(), 1);
    assert_eq!(result["buffers"], json!([[1, 1, 0]]));
}
