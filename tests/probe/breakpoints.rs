//! Breakpoints away from sites, conditions, and what a batch costs.

use serde_json::json;
use waveprobe::{Breakpoint, Probe, Result};

use crate::common::options;
use crate::support::{DEADLINE, RING, Ring, compile, hex, kernel, line_of, run, stops};

#[test]
fn a_breakpoint_on_every_instruction_of_the_path_changes_nothing() -> Result<()> {
    options().isolated(|| {
        let (mut probe, module) = (Probe::attach()?, compile("ring.hip", 3)?);
        // An offset inside an instruction is refused, so this finds them all.
        let set = |offset| probe.set(Breakpoint::at(&format!("ring+{offset}"))?.passing());
        let count = (0..4096)
            .step_by(4)
            .filter(|&offset| set(offset).is_ok())
            .count();
        assert!(count > 30, "only {count} instructions");
        Ring::start(&module, 3, 130)?.finish()?;

        let passed = probe.passed()?;
        let hits = |start: &str| {
            passed
                .iter()
                .filter(|stop| stop.instruction().unwrap().starts_with(start))
                .count()
        };
        // Nine waves; one in each workgroup does the grid step, and each meets two `s_barrier`.
        assert_eq!(
            (hits("s_endpgm"), hits("ds_gws_barrier"), hits("s_barrier")),
            (9, 3, 18)
        );
        Ok(())
    })
}

#[test]
fn a_line_stops_each_wave_once() {
    let line = line_of("ring.hip", "out[tid] =");
    for level in ["-O0", "-O3"] {
        let result = run(
            &kernel("ring.hip"),
            RING,
            &[level, "--break", &line, "--break", "ring"],
        )
        .succeeds()
        .json();
        let at_line = stops(&result, "location", &line);
        assert_eq!(
            (at_line.len(), stops(&result, "location", "ring").len()),
            (2, 2)
        );
        assert!(
            at_line
                .iter()
                .all(|stop| stop["source"] == line && stop["pc"] == at_line[0]["pc"])
        );
        assert_eq!(at_line[0]["work_items"][63], json!([63, 0, 0]));
        assert_eq!(result["buffers"][1][0], 3 * 64 + 1);
    }
}

#[test]
fn a_condition_picks_waves_by_any_active_lane() {
    let waves = |condition| {
        let options = "--grid 3 --block 100 --break before-sync --no-hold-workgroup --if";
        let result = run("grid-sync", options, &[condition]).succeeds().json();
        let wave = |stop: &serde_json::Value| {
            (
                stop["workgroup"][0].as_u64().unwrap(),
                stop["wave"].as_u64().unwrap(),
            )
        };
        let mut waves: Vec<_> = stops(&result, "reason", "breakpoint")
            .into_iter()
            .map(wave)
            .collect();
        waves.sort_unstable();
        waves
    };
    assert_eq!(waves("wg.x == 1 && tid > 170"), [(1, 1)]);
    // The second wave of each workgroup has only 36 active lanes.
    assert_eq!(
        waves("lane == 40 && wg.x != 1 || v47 == 1000299"),
        [(0, 0), (2, 0), (2, 1)]
    );
    assert_eq!(waves("item.x == 99 && wave == 0"), []);
}

#[test]
fn shown_registers_have_every_lane() {
    let options = "--kernel pinned --grid 1 --block 3 --arg u32[64] --show exec,pc,v9,v200";
    let result = run(&kernel("spaces.hip"), options, &[]).succeeds().json();
    let (stop, registers) = (&result["stops"][0], &result["stops"][0]["registers"]);
    assert_eq!(
        (hex(&registers["exec"]), &registers["pc"]),
        (0b111, &stop["pc"])
    );
    assert_eq!(registers["v9"].as_array().unwrap().len(), 64);
    assert_eq!(registers["v9"].as_array().unwrap()[..3], [0, 1, 2]);
    // dbgapi would answer with v0.
    assert_eq!(registers.get("v200"), Some(&json!(null)));
}

#[test]
fn a_cleared_breakpoint_fires_no_more() -> Result<()> {
    options().isolated(|| {
        let (mut probe, module) = (Probe::attach()?, compile("ring.hip", 3)?);
        let entry = probe.set(Breakpoint::at("ring")?)?;
        let ring = Ring::start(&module, 2, 64)?;
        let waves = probe.wait_for(2, DEADLINE)?;
        probe.clear(entry)?;
        assert!(probe.clear(entry).is_err());
        probe.resume(waves)?;
        ring.finish()?;
        Ring::start(&module, 2, 64)?.finish()
    })
}

const HOISTED: &str = "--grid 1 --block 4 --arg i32:3 --arg i32[4] --arg i32[4]=1";

#[test]
fn a_load_that_was_moved_out_of_a_loop_is_no_pass_over_its_line() {
    let line = line_of("hoisted.hip", "// repeats");
    let result = run(&kernel("hoisted.hip"), HOISTED, &["--break", &line])
        .succeeds()
        .json();
    assert_eq!(result["stops"].as_array().unwrap().len(), 3);
}

#[test]
fn a_device_array_is_watched_by_its_bytes() {
    let watch = |target| run(&kernel("hoisted.hip"), HOISTED, &["--watch", target]);
    let result = watch("table+320")
        .succeeds()
        .says("neighbours stop too")
        .json();
    assert_eq!(result["stops"].as_array().unwrap().len(), 1);
    assert_eq!(
        result["stops"][0]["source"],
        line_of("hoisted.hip", "// fortieth")
    );
    let element = watch("table[40]").succeeds().json();
    assert_eq!(element["stops"][0]["source"], result["stops"][0]["source"]);
    watch("table+512").exits(2).says("512 bytes");
}
