//! Stopping, stepping and resuming waves, over breakpoints where need be.

use super::Engine;
use crate::code::SourceLine;
use crate::dbgapi::{DisplacedStepId, Exceptions, ResumeMode, Status, WaveId};
use crate::model::stop::Stop;
use crate::{BreakpointId, Error, Result, StepSize};

/// dbgapi reports a stop with the next events, so a wave that has not stopped after this many
/// requests never will.
const STOP_ROUNDS: usize = 16;

/// Where a wave is going.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Goal {
    /// On, until something stops it.
    #[default]
    Run,
    Instruction,
    /// To the start of a line of the user's other than this one.
    Line(Option<SourceLine>),
}

/// A wave that is stopped.
pub(super) struct Held {
    /// If the pc is still here, a breakpoint at it has been dealt with and must not fire again.
    pub(super) reported_at: Option<u64>,
    /// What to tell the runtime when it resumes.
    pub(super) exceptions: Exceptions,
    /// The step that a requested stop interrupted.
    pub(super) goal: Goal,
    /// The breakpoints that it has stopped for.
    pub(super) hit: Vec<BreakpointId>,
}

impl Default for Held {
    fn default() -> Self {
        Self {
            reported_at: None,
            exceptions: Exceptions::NONE,
            goal: Goal::Run,
            hit: Vec::new(),
        }
    }
}

/// A wave that is executing one instruction.
pub(super) struct Step {
    pub(super) goal: Goal,
    pub(super) from: u64,
    pub(super) displaced: Option<DisplacedStepId>,
}

pub(super) enum Tracked {
    Held(Held),
    Stepping(Step),
}

impl Engine {
    /// Suspends every queue until the batch ends, and lists the waves.
    pub(crate) fn suspend_all(&mut self) -> Result<Vec<WaveId>> {
        self.vital(|engine| Ok(engine.process.waves()?))
    }

    /// Stops every wave that is not held, and returns those.
    pub(crate) fn halt_all(&mut self) -> Result<Vec<WaveId>> {
        let waves = self.suspend_all()?;
        self.halt(waves)
    }

    /// Stops those of `waves` that are not held and have not exited, and returns them.
    pub(crate) fn halt(&mut self, mut waves: Vec<WaveId>) -> Result<Vec<WaveId>> {
        self.vital(|engine| {
            engine.serve_events()?;
            engine.halting.extend(&waves);
            engine.start_deferred()?;
            for _ in 0..STOP_ROUNDS {
                let mut asked = Vec::new();
                for wave in waves.drain(..) {
                    if !matches!(engine.waves.get(&wave), Some(Tracked::Held(_))) {
                        match engine.process.stop(wave) {
                            Err(error) if error.wave_exited() => continue,
                            // It has faulted, and been abandoned.
                            Err(error) if error.status() == Status::WAVE_STOPPED => continue,
                            Err(error) if error.status() == Status::WAVE_OUTSTANDING_STOP => {}
                            stopped => stopped?,
                        }
                        asked.push(wave);
                    }
                }
                if asked.is_empty() {
                    engine.halting.clear();
                    return Ok(std::mem::take(&mut engine.requested));
                }
                engine.serve_events()?;
                waves = asked;
            }
            Err(Error::failed(format!(
                "dbgapi accepted the stop of {:?} but never reported it",
                waves[0]
            )))
        })
    }

    /// Stops and reads `waves`, or else every wave, and holds them. Held ones are left out.
    pub(crate) fn stop(&mut self, waves: Option<Vec<WaveId>>) -> Result<Vec<(WaveId, Stop)>> {
        let halted = match waves {
            Some(waves) => self.halt(waves)?,
            None => self.halt_all()?,
        };
        let show = self.show.clone();
        let read = |engine: &mut Self| {
            halted
                .into_iter()
                .map(|wave| Ok((wave, engine.capture_requested(wave, &show)?)))
                .collect()
        };
        self.vital(read)
    }

    /// Lets held waves run, in a batch of their own.
    pub(crate) fn release(&mut self, waves: Vec<WaveId>) -> Result<()> {
        if waves.is_empty() {
            return Ok(());
        }
        self.as_client(|engine| {
            waves
                .into_iter()
                .try_for_each(|wave| engine.resume(wave, Goal::Run))
        })
    }

    /// Stops every wave and resumes it, as a debugger does that is interrupted and continued.
    pub(crate) fn disturb(&mut self) -> Result<()> {
        self.as_client(|engine| {
            let halted = engine.halt_all()?;
            engine.carry_all_on(&halted)
        })
    }

    /// Lets waves that were halted only to be read go on as they were going.
    pub(super) fn carry_all_on(&mut self, waves: &[WaveId]) -> Result<()> {
        self.vital(|engine| waves.iter().try_for_each(|&wave| engine.carry_on(wave)))
    }

    /// Sends a held wave towards `goal`. A wave that has faulted gives its exception to the runtime.
    pub(crate) fn resume(&mut self, wave: WaveId, goal: Goal) -> Result<()> {
        if let Some(Tracked::Held(held)) = self.waves.get_mut(&wave) {
            held.goal = goal;
        }
        self.vital(|engine| engine.carry_on(wave))
    }

    /// Leaves a faulted wave halted for good, and the runtime unaware of its fault.
    pub(crate) fn abandon(&mut self, wave: WaveId) {
        self.waves.remove(&wave);
    }

    /// Starts a step of a held wave.
    pub(crate) fn step(&mut self, wave: WaveId, size: StepSize) -> Result<()> {
        let goal = match size {
            StepSize::Instruction => Goal::Instruction,
            StepSize::Line => self.next_line(wave)?,
        };
        self.resume(wave, goal)
    }

    /// The goal of stepping a held wave to its next line.
    fn next_line(&self, wave: WaveId) -> Result<Goal> {
        let pc = self.process.wave_pc(wave)?;
        match self.objects.locate(pc) {
            Some((code, at)) if code.has_lines() => Ok(Goal::Line(code.user_source_at(at))),
            _ => Err(Error::input(
                "cannot step by line: the code has no line table; compile with -g",
            )),
        }
    }

    pub(super) fn starts_line_after(&self, pc: u64, from: Option<&SourceLine>) -> bool {
        self.objects.locate(pc).is_some_and(|(code, at)| {
            code.is_statement_start(at)
                && code
                    .user_source_at(at)
                    .is_some_and(|line| Some(&line) != from)
        })
    }

    /// Whether the next event is most likely the end of a lone step, which is not worth gathering.
    pub(crate) fn is_stepping_alone(&self) -> bool {
        let mut stepping = self
            .waves
            .values()
            .filter(|tracked| matches!(tracked, Tracked::Stepping(_)));
        stepping.next().is_some() && stepping.next().is_none()
    }

    /// Lets a held wave go on to the goal that it has.
    pub(super) fn carry_on(&mut self, wave: WaveId) -> Result<()> {
        match self.waves.remove(&wave) {
            Some(Tracked::Held(held)) => self.go(wave, held),
            // It is gone with its queue or runtime, or running already.
            other => {
                self.waves.extend(other.map(|tracked| (wave, tracked)));
                Ok(())
            }
        }
    }

    /// Resumes a stopped wave that is not in `self.waves`.
    pub(super) fn go(&mut self, wave: WaveId, held: Held) -> Result<()> {
        if self.halting.contains(&wave) {
            self.requested.push(wave);
            self.waves.insert(wave, Tracked::Held(held));
            return Ok(());
        }
        let Held {
            reported_at,
            exceptions,
            goal,
            ..
        } = held;
        if exceptions != Exceptions::NONE || (goal == Goal::Run && reported_at.is_none()) {
            return self.let_run(wave, ResumeMode::NORMAL, exceptions);
        }
        let pc = match self.process.wave_pc(wave) {
            Err(error) if error.wave_exited() => return Ok(()),
            pc => pc?,
        };
        let patch = self
            .patches
            .inserted(pc)
            .filter(|_| goal != Goal::Run || reported_at == Some(pc));
        let displaced = match patch {
            None if goal == Goal::Run => return self.let_run(wave, ResumeMode::NORMAL, exceptions),
            None => None,
            Some(patch) if goal == Goal::Run && patch.replaces_nop() => {
                self.set_pc(wave, pc + patch.original.len() as u64)?;
                return self.let_run(wave, ResumeMode::NORMAL, exceptions);
            }
            Some(patch) => match self.process.start_displaced_step(wave, &patch.original) {
                Err(error)
                    if error.status() == Status::DISPLACED_STEPPING_BUFFER_NOT_AVAILABLE
                        && self.is_displacing() =>
                {
                    self.deferred.push_back((wave, goal));
                    return Ok(());
                }
                displaced => Some(displaced?),
            },
        };
        self.waves.insert(
            wave,
            Tracked::Stepping(Step {
                goal,
                from: pc,
                displaced,
            }),
        );
        self.let_run(wave, ResumeMode::SINGLE_STEP, exceptions)
    }

    fn let_run(&mut self, wave: WaveId, mode: ResumeMode, exceptions: Exceptions) -> Result<()> {
        match self.process.resume(wave, mode, exceptions) {
            // Its queue was destroyed while it was stopped.
            Err(error) if error.wave_exited() => {
                self.waves.remove(&wave);
                Ok(())
            }
            resumed => Ok(resumed?),
        }
    }

    pub(super) fn set_pc(&self, wave: WaveId, pc: u64) -> Result<()> {
        let register = self
            .process
            .architecture_pc_register(self.process.wave_architecture(wave)?)?;
        Ok(self
            .process
            .write_register(wave, register, 0, &pc.to_le_bytes())?)
    }

    fn is_displacing(&self) -> bool {
        self.waves.values().any(|tracked| {
            matches!(
                tracked,
                Tracked::Stepping(Step {
                    displaced: Some(_),
                    ..
                })
            )
        })
    }

    /// Tries again the steps that found no buffer.
    pub(super) fn start_deferred(&mut self) -> Result<()> {
        for (wave, goal) in std::mem::take(&mut self.deferred) {
            let reported_at = self.process.wave_pc(wave).ok();
            self.go(
                wave,
                Held {
                    reported_at,
                    goal,
                    ..Held::default()
                },
            )?;
        }
        Ok(())
    }
}
