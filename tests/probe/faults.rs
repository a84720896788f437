//! Waves that fault.

use serde_json::json;
use waveprobe::{Probe, Result, Show, StepSize};

use crate::common::options;
use crate::support::{DEADLINE, compile, kernel, line_of, run, snapshot_until, stops};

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
        assert_eq!(doubts_the_line(&result), reason == "memory-violation");
    }
}

fn doubts_the_line(result: &serde_json::Value) -> bool {
    result["warnings"].to_string().contains("--precise-memory")
}

#[test]
fn precise_memory_leaves_no_doubt_of_the_line() {
    let options = "-O0 --block 64 --kernel stray --grid 2 --arg ptr:0x1000 --precise-memory";
    let result = run(&kernel("faults.hip"), options, &[]).exits(1).json();
    assert!(!stops(&result, "reason", "memory-violation").is_empty());
    assert!(!doubts_the_line(&result), "{}", result["warnings"]);
}

#[test]
fn a_debug_trap_is_a_stop_and_no_fault() {
    let options = "--kernel debug_trap --grid 1 --block 2 --arg u32[3]";
    let result = run(&kernel("faults.hip"), options, &[]).succeeds().json();
    assert_eq!(stops(&result, "reason", "debug-trap").len(), 1);
    assert_eq!(result["buffers"], json!([[1, 1, 0]]));
}

#[test]
fn the_probe_outlives_an_abandoned_wave_and_a_line_that_never_ends() -> Result<()> {
    options().isolated(|| {
        let (mut probe, module) = (Probe::attach()?, compile("faults.hip", 2)?);
        module.launch("trap").start()?;
        probe.wait_for(1, DEADLINE)?.remove(0).abandon();
        module.launch("forever").start()?;
        snapshot_until(&probe, &Show::default(), |stops| stops.len() == 1)?;

        let wave = probe.stop_all()?.remove(0);
        let wave = probe.step(wave, StepSize::Line, DEADLINE)?.unwrap();
        assert_eq!(wave.source().unwrap(), line_of("faults.hip", "// stays"));
        std::mem::forget((probe, wave));
        Ok(())
    })
}
