//! However the probe ends, the code is restored and the waves run on. And it can attach again.

use waveprobe::{Breakpoint, Memory, Probe, Result, Show, Space, StepSize};

use crate::common::{options, wait_until};
use crate::support::{DEADLINE, Ring, compile, snapshot_until};

/// Stops waves on an ordinary instruction, lets `end` be rid of the probe, and checks that this
/// launch and the next are right. A trap left in the code would end the process.
fn survives(end: impl FnOnce(Probe, Vec<waveprobe::StoppedWave>) -> Result<()>) -> Result<()> {
    options().isolated(|| {
        let (mut probe, module) = (Probe::attach()?, compile("ring.hip", 3)?);
        probe.set(Breakpoint::at("ring")?)?;
        probe.set(Breakpoint::at_every_site())?;
        let ring = Ring::start(&module, 8, 256)?;
        // The other waves are held unseen, or have yet to trap.
        let waves = probe.wait_for(2, DEADLINE)?;
        end(probe, waves)?;
        ring.finish()?;
        Ring::start(&module, 8, 256)?.finish()
    })
}

#[test]
fn detaching_with_waves_held_and_stepping() -> Result<()> {
    survives(|probe, mut waves| {
        waves.remove(0).start_step(StepSize::Line)?;
        probe.detach()?;
        let refused = waves[0].read_memory(Space::Local, 0, &mut [0]).unwrap_err();
        assert!(refused.to_string().contains("has detached"), "{refused}");
        Ok(())
    })
}

#[test]
fn dropping_the_probe() -> Result<()> {
    survives(|probe, waves| {
        std::mem::forget(waves);
        drop(probe);
        Ok(())
    })
}

#[test]
fn a_panic_on_the_agents_thread() -> Result<()> {
    survives(|probe, waves| {
        let error = probe
            .with_dbgapi::<()>(|_| panic!("on purpose"))
            .unwrap_err();
        assert!(error.to_string().contains("panicked"), "{error}");
        std::mem::forget((probe, waves));
        Ok(())
    })
}

#[test]
fn a_fatal_status_from_dbgapi() -> Result<()> {
    survives(|probe, _waves| {
        // Every dbgapi so far answers a queue that does not exist with FATAL.
        let stale = waveprobe::dbgapi::QueueId::from_number(u64::MAX);
        assert!(
            probe
                .with_dbgapi(move |process| Ok(process.queue_packets(stale)?))
                .is_err()
        );
        probe.detach()
    })
}

#[test]
fn dropping_a_wave_resumes_it() -> Result<()> {
    options().isolated(|| {
        let (mut probe, module) = (Probe::attach()?, compile("ring.hip", 3)?);
        probe.set(Breakpoint::at("before")?)?;
        let ring = Ring::start(&module, 4, 64)?;
        drop(probe.wait_for(4, DEADLINE)?);
        ring.finish()
    })
}

#[test]
fn exiting_while_attached() -> Result<()> {
    options().isolated(|| {
        let probe = Probe::attach()?;
        assert!(
            Probe::attach()
                .unwrap_err()
                .to_string()
                .contains("already attached")
        );
        std::mem::forget(probe);
        Ok(())
    })
}

#[test]
fn attaching_late_and_again() -> Result<()> {
    for identified in [false, true] {
        options()
            .env("HSA_ENABLE_DEBUG", if identified { "1" } else { "0" })
            .isolated(|| {
                let module = compile("spin.hip", 3)?;
                let flags = module.gpu().buffer::<u32>(2, Memory::Host)?;
                let running = module
                    .launch("spin")
                    .grid(3)
                    .block(64)
                    .arg(&flags)
                    .start()?;
                wait_until("all have started", || flags.read::<u32>().unwrap()[1] == 3);
                for _ in 0..3 {
                    let probe = Probe::attach()?;
                    let stops = snapshot_until(&probe, &Show::default(), |stops| stops.len() == 3)?;
                    let workgroups: Vec<_> = stops
                        .iter()
                        .map(|stop| stop.workgroup().map(|id| id[0]))
                        .collect();
                    assert_eq!(workgroups, [0, 1, 2].map(|x| identified.then_some(x)));
                    assert!(
                        stops
                            .iter()
                            .all(|stop| stop.frames().last().unwrap().function == "spin")
                    );
                    std::mem::forget(probe.stop_all()?);
                }
                flags.write(0, &[1_u32])?;
                running.wait(DEADLINE)
            })?;
    }
    Ok(())
}

#[test]
fn the_agents_own_thread_is_refused_rather_than_left_waiting_for_itself() -> Result<()> {
    survives(|probe, mut waves| {
        let (wave, module) = (waves.remove(0), compile("spin.hip", 3)?);
        let refused = probe.with_dbgapi(move |_| {
            drop(module);
            let loaded = compile("race.hip", 3)?;
            wave.read_register("exec").map(|_| drop(loaded))
        });
        let refused = refused.unwrap_err().to_string();
        assert!(refused.contains("inside `with_dbgapi`"), "{refused}");
        probe.detach()
    })
}
