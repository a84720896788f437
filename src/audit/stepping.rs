//! When a step of a barrier instruction ends.

use std::time::Duration;

use super::{Finding, PATIENCE, step_to, stop_within, uses_gws};
use crate::Probe;
use crate::Result;
use crate::agent::{Breakpoint, StepSize};
use crate::launch::check_cooperative;
use crate::launch::{Launch, Module};

/// A step that has not ended by then is taken to wait for the barrier.
const WATCHED: Duration = Duration::from_millis(500);

pub(super) fn step_in_barrier(probe: &mut Probe, module: &Module) -> Result<Finding> {
    check_cooperative(module.gpu())?;
    probe.set(Breakpoint::at("entry")?)?;
    let launch = module.launch("barriers");
    let wait = module.gpu().architecture()?.generation.barrier_mnemonic();
    let mut trials = vec![(wait, launch.clone().block(2 * module.gpu().wave_size()))];
    if uses_gws(module)? {
        trials.push(("ds_gws_barrier", launch.grid(2)));
    }
    let (mut sentences, mut agrees) = (Vec::new(), true);
    for (instruction, launch) in trials {
        let early = ends_early(probe, &launch, instruction)?;
        let when = if early {
            "while the barrier was shut"
        } else {
            "when the barrier opened"
        };
        sentences.push(format!("a step of {instruction} was reported {when}"));
        agrees &= !early;
    }
    Ok((sentences.join("; "), Some(agrees)))
}

/// Steps one of two waves over `instruction`, while the other is held before it.
fn ends_early(probe: &mut Probe, launch: &Launch, instruction: &str) -> Result<bool> {
    let running = launch.start()?;
    let mut waves = probe.wait_for(2, PATIENCE)?;
    step_to(probe, waves.remove(0), instruction)?.start_step(StepSize::Instruction)?;
    let early = stop_within(probe, WATCHED)?;
    let is_early = early.is_some();
    probe.resume(waves.into_iter().chain(early))?;
    if !is_early {
        drop(probe.wait_for(1, PATIENCE)?);
    }
    running.wait(PATIENCE).map(|()| is_early)
}
