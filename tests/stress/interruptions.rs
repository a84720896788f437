//! Signals and panics at each stage of a job.

use std::fs;
use std::os::unix::process::ExitStatusExt;

use waveprobe::dbgapi::{Progress, WatchKind, WaveCreation};
use waveprobe::{Breakpoint, Probe, Result, StepSize, StoppedWave};

use crate::common::{DEADLINE, Running, command, options, wait_until};
use crate::rounds::{Rounds, compile};

type Stage = fn(&mut Probe, &Rounds) -> Result<Vec<StoppedWave>>;

fn held(probe: &mut Probe, _: &Rounds) -> Result<Vec<StoppedWave>> {
    probe.set(Breakpoint::at("now-and-then")?)?;
    probe.wait_for(1, DEADLINE)
}

const STAGES: [Stage; 7] = [
    |_, _| Ok(Vec::new()),
    |probe, _| {
        probe
            .set(Breakpoint::at("now-and-then")?.passing())
            .map(|_| Vec::new())
    },
    held,
    |probe, _| probe.stop_all(),
    |probe, kernel| {
        let mut waves = held(probe, kernel)?;
        waves.remove(0).start_step(StepSize::Line)?;
        Ok(waves)
    },
    |probe, kernel| {
        probe.watch(kernel.slots.address(), 4, WatchKind::STORE_AND_RMW)?;
        probe.wait_for(1, DEADLINE)
    },
    |probe, kernel| {
        let waves = held(probe, kernel)?;
        probe.set_wave_creation(WaveCreation::STOP).map(|()| waves)
    },
];

#[test]
fn the_kernel_outlives_a_panic_in_the_agent() -> Result<()> {
    options().isolated(|| {
        let module = compile()?;
        for stage in STAGES {
            for progress in [Progress::NORMAL, Progress::NO_FORWARD] {
                let (mut probe, kernel) = (Probe::attach()?, Rounds::start(&module)?);
                let waves = stage(&mut probe, &kernel)?;
                let panicked = probe.with_dbgapi::<()>(move |process| {
                    process.set_progress(progress)?;
                    process.waves()?;
                    std::panic::resume_unwind(Box::new("on purpose"))
                });
                assert!(panicked.unwrap_err().to_string().contains("panicked"));
                // Nothing but the agent's own end has a chance to tidy up.
                std::mem::forget((probe, waves));
                kernel.finish()?;
            }
        }
        Ok(())
    })
}

#[test]
#[allow(unsafe_code)]
fn a_signal_ends_run_and_leaves_a_whole_result() {
    // Each stage with the call that shows, in the trace, that it has begun.
    let stages = [
        ("--hold 1h", ""),
        ("--hold 1h", "process_attach"),
        ("--hold 1h", "write_memory"),
        ("--hold 1h", "read_register"),
        ("--hold 1h --break after-sync", "read_register"),
        (
            "--hold 1h --step 1000000 --lock",
            "displaced_stepping_start",
        ),
    ];
    for (number, (options, call)) in stages.into_iter().enumerate() {
        let signals = [libc::SIGINT, libc::SIGTERM];
        for &signal in crate::scale(&signals[number % 2..][..1], &signals) {
            let folder = tempfile::tempdir().unwrap();
            let [json, trace] = ["result.json", "trace"].map(|name| folder.path().join(name));
            fs::write(&json, "old").unwrap();
            let mut command = command();
            command.args(["run", "grid-sync"]).args(options.split(' '));
            let run = Running::start(command.arg("--json").arg(&json).arg("--trace").arg(&trace));
            wait_until(call, || {
                fs::read_to_string(&trace).is_ok_and(|trace| trace.contains(call))
            });
            // SAFETY: the process is our own child, and has not been waited for.
            assert_eq!(unsafe { libc::kill(run.id().cast_signed(), signal) }, 0);

            assert_eq!(
                run.finish(DEADLINE).status.signal(),
                Some(signal),
                "at {call}"
            );
            // Until the kernel is launched there is nothing to keep, and the old result stays.
            let text = fs::read_to_string(&json).unwrap();
            if text != "old" || number > 2 {
                let result: serde_json::Value = serde_json::from_str(&text).unwrap();
                let summary = format!("the run was ended by signal {signal}");
                assert_eq!(result["verdict"]["summary"], summary, "at {call}");
                assert_eq!(result["verdict"]["kind"], "unknown");
                let stops = result["stops"].as_array().unwrap();
                assert!(number <= 2 || !stops.is_empty(), "at {call}");
            }
            assert_eq!(
                fs::read_dir(&folder).unwrap().count(),
                2,
                "a draft was left"
            );
        }
    }
}
