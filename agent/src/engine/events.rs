//! Serving dbgapi's events: deciding, for each wave that stops, whether to report and hold it.

use super::control::{Goal, Held, Tracked};
use super::patches::Patch;
use super::{Engine, Notice};
use crate::Result;
use crate::dbgapi::{EventKind, Exceptions, RuntimeState, StopReasons, WaveId};
use crate::model::stop::{Reason, Stop};

/// dbgapi simulates a branch without resuming the queue, so a step by line through a loop of
/// nothing but branches would never let its batch end.
const MOST_SIMULATED_STEPS: u32 = 20_000;

/// A wave that has stopped this often in a row is taken to be the only one that stops.
const LONE_HITS: u32 = 8;
/// When a whole grid faults, only this many waves have their variables read unasked.
const MOST_FAULTS_READ: usize = 64;

/// The stop reasons that end a wave, most specific first, and what the runtime is told of each.
const FAULTS: [(StopReasons, Reason, Exceptions); 14] = {
    use {Exceptions as E, Reason as R, StopReasons as S};
    [
        (
            S::MEMORY_VIOLATION,
            R::MemoryViolation,
            E::WAVE_MEMORY_VIOLATION,
        ),
        (S::ADDRESS_ERROR, R::AddressError, E::WAVE_ADDRESS_ERROR),
        (
            S::ILLEGAL_INSTRUCTION,
            R::IllegalInstruction,
            E::WAVE_ILLEGAL_INSTRUCTION,
        ),
        (S::ASSERT_TRAP, R::AssertTrap, E::WAVE_TRAP),
        (S::TRAP, R::Trap, E::WAVE_TRAP),
        (S::FP_INPUT_DENORMAL, R::MathError, E::WAVE_MATH_ERROR),
        (S::FP_DIVIDE_BY_0, R::MathError, E::WAVE_MATH_ERROR),
        (S::FP_OVERFLOW, R::MathError, E::WAVE_MATH_ERROR),
        (S::FP_UNDERFLOW, R::MathError, E::WAVE_MATH_ERROR),
        (S::FP_INEXACT, R::MathError, E::WAVE_MATH_ERROR),
        (S::FP_INVALID_OPERATION, R::MathError, E::WAVE_MATH_ERROR),
        (S::INT_DIVIDE_BY_0, R::MathError, E::WAVE_MATH_ERROR),
        (S::ECC_ERROR, R::EccError, E::WAVE_ABORT),
        (S::FATAL_HALT, R::FatalHalt, E::WAVE_ABORT),
    ]
};

/// The fault among `reasons`, and the exceptions to raise for it.
pub(super) fn fault(reasons: StopReasons) -> Option<(Reason, Exceptions)> {
    let benign = StopReasons::BREAKPOINT
        | StopReasons::WATCHPOINT
        | StopReasons::SINGLE_STEP
        | StopReasons::DEBUG_TRAP;
    if reasons | benign == benign {
        return None;
    }
    let rows = FAULTS.iter().filter(|row| reasons.intersects(row.0));
    let known = rows
        .map(|row| (row.1, row.2))
        .reduce(|first, next| (first.0, first.1 | next.1));
    Some(known.unwrap_or((Reason::FatalHalt, Exceptions::WAVE_ABORT)))
}

/// The names of the arithmetic exceptions among `reasons`.
pub(super) fn arithmetic_exceptions(reasons: StopReasons) -> Vec<String> {
    let names = [
        (StopReasons::FP_INVALID_OPERATION, "float-invalid-operation"),
        (StopReasons::FP_INPUT_DENORMAL, "float-input-denormal"),
        (StopReasons::FP_DIVIDE_BY_0, "float-divide-by-zero"),
        (StopReasons::FP_OVERFLOW, "float-overflow"),
        (StopReasons::FP_UNDERFLOW, "float-underflow"),
        (StopReasons::FP_INEXACT, "float-inexact"),
        (StopReasons::INT_DIVIDE_BY_0, "integer-divide-by-zero"),
    ];
    let raised = names.into_iter().filter(|row| reasons.intersects(row.0));
    raised.map(|row| row.1.to_owned()).collect()
}

impl Engine {
    /// Serves every pending event.
    pub(super) fn serve_events(&mut self) -> Result<()> {
        self.vital(|engine| {
            // dbgapi marks the notifier for the events that our own calls raise. So go round until
            // a pass finds nothing, or the thread would wake again for no reason.
            loop {
                while rustix::io::read(&engine.notifier, &mut [0; 4096])
                    .is_ok_and(|count| count > 0)
                {}
                if !engine.serve_pending()? {
                    return engine.remove_retired();
                }
                engine.start_deferred()?;
            }
        })
    }

    /// Returns whether there was an event.
    fn serve_pending(&mut self) -> Result<bool> {
        let mut served = false;
        while let Some(event) = self.process.next_event()? {
            served = true;
            let kind = event.kind();
            match kind {
                // Acknowledging this flushes the instruction caches, so patch first.
                EventKind::CodeObjectListUpdated => self.list_objects()?,
                EventKind::Runtime(state) => {
                    self.runtime = state;
                    if state != RuntimeState::LOADED_SUCCESS {
                        self.waves.clear();
                        self.list_objects()?;
                    }
                }
                EventKind::QueueError(queue) => {
                    let reason = self.process.queue_error_reason(queue)?;
                    self.notices.push(Notice::QueueError(format!(
                        "{queue:?} is in error: {reason}"
                    )));
                }
                _ => {}
            }
            self.process.event_processed(event)?;
            if let EventKind::WaveStop(wave) | EventKind::WaveCommandTerminated(wave) = kind {
                self.on_wave_event(wave)?;
                if self.unbatched {
                    // The other waves run meanwhile, and may raise events for ever.
                    self.caches.forget_lds();
                    self.send_notices();
                }
            }
        }
        Ok(served)
    }

    /// Whether one wave keeps stopping and no other does, so that its hits are not worth gathering.
    pub(crate) fn is_hitting_alone(&self) -> bool {
        self.streak.1 >= LONE_HITS
    }

    fn on_wave_event(&mut self, wave: WaveId) -> Result<()> {
        if self.process.dumped.is_some() {
            self.waves.insert(wave, Tracked::Held(Held::default()));
            return Ok(());
        }
        let before = if self.streak.0 == wave {
            self.streak.1
        } else {
            0
        };
        self.streak = (wave, before.saturating_add(1));
        let step = match self.waves.remove(&wave) {
            Some(Tracked::Stepping(step)) => Some(step),
            _ => None,
        };
        // A cancelled step and an exit raise the same event; only the first leaves a wave to ask.
        let reasons = match self.process.wave_stop_reason(wave) {
            Err(error) if error.wave_exited() => {
                if step.is_some_and(|step| step.goal != Goal::Run) {
                    self.notices.push(Notice::Exited(wave));
                }
                return Ok(());
            }
            reasons => reasons?,
        };
        if let Some(displaced) = step.as_ref().and_then(|step| step.displaced) {
            self.process.complete_displaced_step(wave, displaced)?;
        }
        let (goal, from) = step.map_or((Goal::Run, None), |step| (step.goal, Some(step.from)));

        if reasons == StopReasons::NONE {
            self.requested.push(wave);
            self.waves.insert(
                wave,
                Tracked::Held(Held {
                    reported_at: from,
                    goal,
                    ..Held::default()
                }),
            );
            return Ok(());
        }
        let mut pc = self.process.wave_pc(wave)?;
        if let Some((reason, exceptions)) = fault(reasons) {
            let mut stop = self.capture(wave, pc, reason)?;
            if self.faults_read < MOST_FAULTS_READ {
                self.faults_read += 1;
                self.add_locals(wave, &mut stop);
            }
            return self.hold(
                wave,
                stop,
                Held {
                    exceptions,
                    ..Held::default()
                },
            );
        }
        if reasons.intersects(StopReasons::BREAKPOINT) {
            let adjust = self
                .process
                .breakpoint_pc_adjust(self.process.wave_architecture(wave)?)?;
            let address = pc.wrapping_sub(adjust);
            if self.patches.known(address).is_some() {
                if !reasons.intersects(StopReasons::WATCHPOINT) {
                    return self.on_breakpoint(wave, address);
                }
                // Hardware reports a watchpoint late. That comes first, and the wave traps again.
                self.set_pc(wave, address)?;
                pc = address;
            }
        }
        if reasons.intersects(StopReasons::WATCHPOINT) {
            let mut stop = self.capture(wave, pc, Reason::Watchpoint)?;
            let counts = self.explain_hit(wave, &mut stop)?
                && (self.pending.watch_condition.clone())
                    .map_or(Ok(true), |it| self.holds_for(wave, &mut stop, &it))?;
            if !counts {
                return match goal {
                    Goal::Run => self.go(wave, Held::default()),
                    goal => self.on_step(wave, pc, goal),
                };
            }
            return self.report(wave, stop, self.hold_at_watchpoints || goal != Goal::Run);
        }
        if reasons.intersects(StopReasons::BREAKPOINT | StopReasons::DEBUG_TRAP) {
            // A trap that the program itself holds.
            let own = reasons.intersects(StopReasons::BREAKPOINT);
            let stop = self.capture(
                wave,
                pc,
                if own {
                    Reason::Breakpoint
                } else {
                    Reason::DebugTrap
                },
            )?;
            return self.report(wave, stop, self.hold_at_traps || goal != Goal::Run);
        }
        self.on_step(wave, pc, goal)
    }

    /// The wave has run the trap that we put at `address`.
    fn on_breakpoint(&mut self, wave: WaveId, address: u64) -> Result<()> {
        let is_nop = self.patches.known(address).is_some_and(Patch::replaces_nop);
        if !is_nop {
            // Before anything can fail: detaching resumes a wave from wherever its pc is.
            self.set_pc(wave, address)?;
        }
        let breakpoints = self.patches.breakpoints_at(address, wave);
        let (mut found, mut holds, mut hit) = (None, false, Vec::new());
        // A wave also runs through a short branch that none of its lanes takes.
        let is_awaited = breakpoints.iter().any(|it| it.1.only.is_some());
        if is_awaited || (!breakpoints.is_empty() && self.process.wave_exec_mask(wave)? != 0) {
            let mut stop = self.capture(wave, address, Reason::Breakpoint)?;
            self.settle_late(wave, &stop);
            let mut label = None;
            for (id, breakpoint, given) in breakpoints {
                let condition = breakpoint.condition.as_ref();
                if condition.map_or(Ok(true), |condition| {
                    self.holds_for(wave, &mut stop, condition)
                })? {
                    label.get_or_insert(given);
                    hit.push(id);
                    holds |= breakpoint.holds || self.is_of_held_workgroup(&stop);
                }
            }
            found = label.map(|label| {
                stop.location = label.unwrap_or(stop.location.clone());
                stop
            });
        }
        let held = Held {
            reported_at: Some(address),
            hit,
            ..Held::default()
        };
        match found {
            Some(stop) if holds => {
                if is_nop {
                    self.set_pc(wave, address)?;
                }
                return self.hold(wave, stop, held);
            }
            Some(stop) => self.pass(wave, stop)?,
            None => {}
        }
        if is_nop {
            return self.go(wave, Held::default());
        }
        self.go(wave, held)
    }

    fn on_step(&mut self, wave: WaveId, pc: u64, goal: Goal) -> Result<()> {
        self.steps_in_batch += 1;
        let arrived = match &goal {
            Goal::Run => false,
            Goal::Instruction => true,
            Goal::Line(_) if self.steps_in_batch > MOST_SIMULATED_STEPS => true,
            Goal::Line(from) => {
                self.patches.inserted(pc).is_some() || self.starts_line_after(pc, from.as_ref())
            }
        };
        if !arrived {
            return self.go(
                wave,
                Held {
                    goal,
                    ..Held::default()
                },
            );
        }
        // This stop carries the values of a site that is here, so it stands for the hit too.
        let mut stop = self.capture(wave, pc, Reason::Step)?;
        let hit = self.hits_after_step(wave, &mut stop)?;
        self.hold(
            wave,
            stop,
            Held {
                reported_at: Some(pc),
                hit,
                ..Held::default()
            },
        )
    }

    fn is_of_held_workgroup(&self, stop: &Stop) -> bool {
        self.hold_workgroup
            .is_some_and(|held| Some(held) == stop.workgroup.map(|id| (stop.gpu, id)))
    }

    /// Reports a stop that is at no breakpoint of ours.
    fn report(&mut self, wave: WaveId, stop: Stop, holds: bool) -> Result<()> {
        if holds || self.is_of_held_workgroup(&stop) {
            return self.hold(wave, stop, Held::default());
        }
        self.pass(wave, stop)?;
        self.go(wave, Held::default())
    }

    fn hold(&mut self, wave: WaveId, mut stop: Stop, held: Held) -> Result<()> {
        self.waves.insert(wave, Tracked::Held(held));
        self.add_shown(wave, &mut stop, &self.show.clone())?;
        self.notices.push(Notice::Held((wave, stop)));
        Ok(())
    }

    fn pass(&mut self, wave: WaveId, mut stop: Stop) -> Result<()> {
        self.add_shown(wave, &mut stop, &self.show.clone())?;
        self.notices.push(Notice::Passed(stop));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fault_wins_over_a_step_and_raises_all_its_exceptions() {
        assert_eq!(
            fault(StopReasons::SINGLE_STEP | StopReasons::WATCHPOINT),
            None
        );
        let both =
            StopReasons::SINGLE_STEP | StopReasons::FP_OVERFLOW | StopReasons::MEMORY_VIOLATION;
        let raised = Exceptions::WAVE_MEMORY_VIOLATION | Exceptions::WAVE_MATH_ERROR;
        assert_eq!(fault(both), Some((Reason::MemoryViolation, raised)));
        assert_eq!(
            fault(StopReasons(1 << 30)),
            Some((Reason::FatalHalt, Exceptions::WAVE_ABORT))
        );
    }
}
