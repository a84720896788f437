//! Stepping by instruction and by line, across barriers, with the other waves running or locked.

use waveprobe::dbgapi::WaveCreation;
use waveprobe::{Breakpoint, ErrorKind, Place, Probe, Reason, Result, Show, StepSize};

use crate::common::options;
use crate::support::{DEADLINE, RING, Ring, compile, hex, kernel, line_of, run, stops};

#[test]
fn a_wave_steps_through_the_barrier_to_its_end() -> Result<()> {
    for gpu in ["soft:gfx90a,gws=replay", "soft:gfx90a,gws=keep"] {
        options().gpu(gpu).isolated(|| {
            let (mut probe, module) = (Probe::attach()?, compile("ring.hip", 3)?);
            probe.set(Breakpoint::at("before")?.when("tid == 0")?)?;
            let ring = Ring::start(&module, 2, 128)?;
            let mut wave = probe.wait_for(1, DEADLINE)?.pop();
            let mut path = Vec::new();
            while let Some(stopped) = wave {
                path.push((stopped.pc(), stopped.instruction().unwrap().to_owned()));
                wave = probe.step(stopped, StepSize::Instruction, DEADLINE)?;
                assert!(wave.iter().all(|wave| wave.reason() == Reason::Step));
            }
            // Instructions have one or two words, and only a branch goes anywhere else.
            for pair in path.windows(2) {
                let moved = pair[1].0.wrapping_sub(pair[0].0);
                assert!(
                    moved == 4 || moved == 8 || pair[0].1.contains("branch"),
                    "{pair:x?}"
                );
            }
            assert_eq!(
                path.iter()
                    .filter(|step| step.1.starts_with("ds_gws_barrier"))
                    .count(),
                1
            );
            assert_eq!(path.last().unwrap().1, "s_endpgm");
            ring.finish()
        })?;
    }
    Ok(())
}

#[test]
fn a_step_into_the_barrier_waits_for_the_held_workgroup() -> Result<()> {
    options().isolated(|| {
        let (mut probe, module) = (Probe::attach()?, compile("ring.hip", 3)?);
        probe.set(Breakpoint::at("before")?)?;
        let ring = Ring::start(&module, 2, 64)?;
        let mut waves = probe.wait_for(2, DEADLINE)?;
        let mut wave = waves.remove(0);
        while wave.place() != Place::Gws {
            wave = probe.step(wave, StepSize::Instruction, DEADLINE)?.unwrap();
        }
        let (id, pc) = (wave.id(), wave.pc());
        let blocked = probe.step(
            wave,
            StepSize::Instruction,
            std::time::Duration::from_millis(50),
        );
        assert_eq!(blocked.unwrap_err().kind(), ErrorKind::Timeout);
        // Looking at it does not cancel the step.
        assert_eq!(probe.snapshot(&Show::default())?[0].pc(), pc);

        probe.resume(waves)?;
        let stepped = probe.wait_for(1, DEADLINE)?;
        assert_eq!(
            (stepped[0].id(), stepped[0].reason(), stepped[0].pc()),
            (id, Reason::Step, pc + 8)
        );
        probe.resume(stepped)?;
        ring.finish()
    })
}

#[test]
fn lines_follow_the_source_across_an_unoptimised_sync() {
    let result = run(
        &kernel("ring.hip"),
        RING,
        &["-O0", "--break", "before", "--step-lines", "5"],
    )
    .succeeds()
    .json();
    let lines: Vec<_> = stops(&result, "reason", "step")
        .iter()
        .map(|stop| stop["source"].as_str().unwrap().to_owned())
        .collect();
    let expected = [
        "slots[tid] =",
        "sync();",
        "theirs =",
        "\"after\"",
        "out[tid] =",
    ];
    assert_eq!(lines, expected.map(|text| line_of("ring.hip", text)));
}

#[test]
fn under_lock_no_other_wave_moves_or_appears() -> Result<()> {
    options().isolated(|| {
        let (mut probe, module) = (Probe::attach()?, compile("spaces.hip", 3)?);
        let site = probe.set(Breakpoint::at("pinned")?)?;
        let out = module.gpu().buffer::<u32>(64, waveprobe::Memory::Host)?;
        // Twice as many as 16 CUs of 32 waves hold.
        let running = module
            .launch("pinned")
            .grid(1024)
            .block(64)
            .arg(&out)
            .start()?;
        let mut waves = probe.wait_for(512, DEADLINE)?;
        probe.set_wave_creation(WaveCreation::STOP)?;
        let mut wave = waves.pop();
        let others: Vec<_> = waves
            .iter()
            .map(|wave| (wave.workgroup(), wave.pc()))
            .collect();
        while let Some(stopped) = wave {
            wave = probe.step(stopped, StepSize::Instruction, DEADLINE)?;
        }
        let now = probe.snapshot(&Show::default())?;
        assert_eq!(
            now.iter()
                .map(|stop| (stop.workgroup(), stop.pc()))
                .collect::<Vec<_>>(),
            others
        );

        probe.set_wave_creation(WaveCreation::NORMAL)?;
        let fresh = probe.wait_for(1, DEADLINE)?;
        assert!(fresh[0].workgroup().unwrap()[0] >= 512);
        probe.clear(site)?;
        probe.detach()?;
        running.wait(DEADLINE)
    })
}

#[test]
fn run_lifts_a_lock_that_a_barrier_would_never_let_end() {
    let finished = run(
        &kernel("ring.hip"),
        RING,
        &["--break", "before", "--step", "500", "--lock"],
    );
    let result = finished.succeeds().says("the lock was lifted").json();
    let steps = stops(&result, "reason", "step");
    assert_eq!(hex(&steps[0]["pc"]), hex(&result["stops"][0]["pc"]) + 4);
    assert_eq!(steps.last().unwrap()["instruction"], "s_endpgm");
}

/// In normal progress a step may end just as the wave is asked to stop, and must not go on.
#[test]
fn a_naive_client_suspends_a_wave_that_is_stepping_by_line() {
    let options = "-O0 --step-lines 8 --suspend-every 1ms --client naive";
    let result = run("grid-sync", options, &[]).succeeds().json();
    assert_eq!(result["verdict"]["kind"], "completed");
    assert!(!stops(&result, "reason", "step").is_empty());
}
