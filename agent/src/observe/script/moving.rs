//! The commands that resume, step and choose waves.

use std::cmp::Ordering;

use waveprobe_core::script::{Stride, WaveName};

use super::Director;
use super::waiting::{Awaited, Waited};
use crate::dbgapi::WaveCreation;
use crate::model::stop::Stop;
use crate::{Error, Reason, Result, StepSize, StoppedWave};

/// Where a move has left the wave.
enum Moved {
    /// Where it was sent.
    There(StoppedWave),
    /// At a breakpoint, watchpoint or fault on the way, or wherever Ctrl-C found it.
    Short(StoppedWave),
    Ended,
}

/// The wave, if the move has brought it there. Any other result ends the calling function.
macro_rules! arrived {
    ($moved:expr) => {
        match $moved? {
            Moved::There(wave) => wave,
            other => return Ok(other),
        }
    };
}

/// How many frames there are from the kernel's to the innermost that is the user's.
fn user_depth(stop: &Stop) -> usize {
    let is_own = |frame: &crate::model::stop::Frame| frame.source.as_deref() == stop.source();
    stop.frames.len() - stop.frames.iter().position(is_own).unwrap_or(0)
}

/// The line of the `depth`th frame from the kernel's.
fn line_at(stop: &Stop, depth: usize) -> Option<&str> {
    let frame = stop.frames.get(stop.frames.len().checked_sub(depth)?)?;
    frame.source.as_deref()
}

impl Director<'_, '_> {
    /// The lane stays if the wave does and it is still active. Else it is the first that met the
    /// breakpoint's condition.
    pub(super) fn make_current(&mut self, wave: StoppedWave) {
        let script = &mut *self.script;
        let stays = script.current == Some(wave.id()) && wave.exec() >> script.lane & 1 == 1;
        let lanes = wave.matched.map_or(wave.exec(), |mask| mask.0);
        if !stays {
            script.lane = lanes.trailing_zeros() as usize % 64;
        }
        // A library's frames, such as those of `threadIdx.x`, have none of the user's variables.
        script.frame = wave.frames.len() - user_depth(&wave);
        script.current = Some(wave.id());
        script.stopped.insert(wave.id(), wave);
    }

    /// Takes the current wave, to send it somewhere.
    fn take_current(&mut self) -> Result<StoppedWave> {
        let wave = self.wave()?;
        let id = wave.id();
        self.refuse_if_faulted(|wave| wave.id() == id)?;
        let wave = self.script.stopped.remove(&id);
        wave.ok_or_else(|| Error::failed("the current wave is lost"))
    }

    fn refuse_if_faulted(&self, is_meant: impl Fn(&StoppedWave) -> bool) -> Result<()> {
        let mut waves = self.script.stopped.values();
        match waves.find(|wave| wave.reason.is_fault() && is_meant(wave)) {
            Some(wave) => Err(Error::failed(format!(
                "{} has faulted ({}), and cannot go on",
                super::inspect::name(wave),
                wave.reason
            ))),
            None => Ok(()),
        }
    }

    pub(super) fn resume(&mut self, name: Option<WaveName>) -> Result<()> {
        let waves = match name {
            Some(name) => {
                self.refuse_if_faulted(|wave| name.fits(wave))?;
                let waves = (self.script).take(|wave| name.fits(wave) && !wave.reason.is_fault());
                if waves.is_empty() {
                    return Err(Error::input(format!("wave {name} is not stopped")));
                }
                waves
            }
            None if self.script.locked.is_some() => vec![self.take_current()?],
            None => {
                self.refuse_if_faulted(|_| true)?;
                Vec::from_iter(std::mem::take(&mut self.script.stopped).into_values())
            }
        };
        self.observer.probe.resume(waves)
    }

    pub(super) fn go_on(&mut self) -> Result<()> {
        if self.script.locked.is_some() {
            let wave = self.take_current()?;
            let moved = self.send(wave, StoppedWave::resume)?;
            return self.conclude(moved).map(drop);
        }
        self.resume(None)?;
        self.script.current = None;
        if self.await_stops(|this| !this.script.queued.is_empty())? == Waited::Cancelled {
            self.announce_all();
            return Ok(());
        }
        let next = self.script.queued.pop_front();
        self.give(next.into_iter().collect())?;
        self.announce()
    }

    pub(super) fn wait(&mut self, count: usize) -> Result<()> {
        let held = |this: &Self| this.script.stopped.len() + this.script.queued.len();
        let waited = self.await_stops(|this| held(this) >= count);
        let waited = waited.map_err(|error| {
            let message = format!("{} of {count} waves are stopped, and {error}", held(self));
            Error::new(error.kind(), message)
        });
        let wanted = count.saturating_sub(self.script.stopped.len());
        let there = wanted.min(self.script.queued.len());
        let waves = self.script.queued.drain(..there).collect();
        self.give(waves)?;
        waited.map(|_| self.announce_all())
    }

    pub(super) fn lock(&mut self, on: bool) -> Result<()> {
        let probe = &*self.observer.probe;
        if on {
            if self.done.is_none() {
                return Err(Error::input("the lock needs a wave; stop one first"));
            }
            probe.set_wave_creation(WaveCreation::STOP)?;
            let locked = self.script.locked.get_or_insert_default();
            locked.extend(probe.stop(None)?);
            self.take_events()
        } else if let Some(locked) = self.script.locked.take() {
            probe.set_wave_creation(WaveCreation::NORMAL)?;
            probe.resume(locked)
        } else {
            Ok(())
        }
    }

    /// Makes a wave current, and stops it first if it is running.
    pub(super) fn choose_wave(&mut self, name: Option<WaveName>) -> Result<()> {
        let Some(name) = name else {
            return self.announce();
        };
        self.take_events()?;
        if !self.script.held().any(|wave| name.fits(wave)) {
            // Only once it is stopped does dbgapi have to say which wave is which.
            let halted = self.observer.probe.stop(None)?.into_iter();
            let (found, others): (Vec<_>, _) = halted.partition(|wave| name.fits(wave));
            self.observer.probe.resume(others)?;
            self.give(found)?;
            self.take_events()?;
        }
        // Among several that fit, the one that is nearest to the current wave.
        let near = self.wave().ok().map(|wave| wave.dispatch);
        let fitting = self.script.held().filter(|wave| name.fits(wave));
        let best = fitting.min_by_key(|wave| (Some(wave.dispatch) != near, wave.order()));
        let id = best.map(StoppedWave::id);
        let id = id.ok_or_else(|| Error::input(format!("there is no wave {name}")))?;
        self.script.current = None;
        if let Some(wave) = self.script.stopped.remove(&id) {
            self.make_current(wave);
        } else {
            let waves = self.script.take(|wave| wave.id() == id);
            self.give(waves)?;
        }
        self.announce()
    }

    /// Lets `start` set the wave going, and waits for it.
    fn send(
        &mut self,
        wave: StoppedWave,
        start: impl FnOnce(StoppedWave) -> Result<()>,
    ) -> Result<Moved> {
        let (awaited, id) = (Awaited::of(&wave), wave.id());
        start(wave)?;
        Ok(match self.await_wave(&awaited)? {
            None => Moved::Ended,
            Some((wave, Waited::Met)) if wave.reason == Reason::Step => {
                match self.observer.probe.hits(vec![id])?.concat()[..] {
                    [] => Moved::There(wave),
                    _ => Moved::Short(wave.because(Reason::Breakpoint)),
                }
            }
            Some((wave, _)) => Moved::Short(wave),
        })
    }

    /// Gives the wave back to the script. Returns whether it got where it was sent.
    fn conclude(&mut self, moved: Moved) -> Result<bool> {
        let is_there = matches!(moved, Moved::There(_));
        let (Moved::There(wave) | Moved::Short(wave)) = moved else {
            self.say("the wave has ended");
            self.tell("stop", ());
            return Ok(false);
        };
        let id = wave.id();
        if wave.reason != Reason::Step {
            self.script.current = None;
        }
        self.give(vec![wave])?;
        if let Some(wave) = self.script.stopped.remove(&id) {
            self.make_current(wave);
        }
        self.announce().map(|()| is_there)
    }

    pub(super) fn step(&mut self, stride: Stride, count: u32) -> Result<()> {
        if stride != Stride::Instruction && !self.observer.probe.has_lines_at(self.wave()?.pc())? {
            return Err(Error::input(
                "cannot step by line: the code has no line table; compile with -g, or use `stepi`",
            ));
        }
        for _ in 0..count {
            let wave = self.take_current()?;
            let moved = match stride {
                Stride::Instruction => self.step_once(wave, StepSize::Instruction),
                Stride::Over if wave.source.is_some() => self.step_over(wave),
                Stride::Over | Stride::Into => self.step_into(wave),
            };
            if !self.conclude(moved?)? {
                break;
            }
        }
        Ok(())
    }

    fn step_once(&mut self, wave: StoppedWave, size: StepSize) -> Result<Moved> {
        self.send(wave, |wave| wave.start_step(size))
    }

    fn step_into(&mut self, mut wave: StoppedWave) -> Result<Moved> {
        let (line, depth) = (wave.source.clone(), user_depth(&wave));
        // The engine also ends a step at a breakpoint whose condition does not hold.
        while (&wave.source, user_depth(&wave)) == (&line, depth) {
            wave = arrived!(self.step_once(wave, StepSize::Line));
        }
        // Until the prologue is over, a function's arguments cannot be read.
        while user_depth(&wave) > depth && self.observer.probe.body_after(wave.pc())?.is_some() {
            wave = arrived!(self.step_once(wave, StepSize::Instruction));
        }
        Ok(Moved::There(wave))
    }

    fn step_over(&mut self, mut wave: StoppedWave) -> Result<Moved> {
        let from = Stop::clone(&wave);
        let depth = user_depth(&from);
        // Library code that the wave starts in has calls of its own, which a step leaves by itself.
        let is_called =
            |stop: &Stop| stop.calls.len() > from.calls.len() && user_depth(stop) > depth;
        loop {
            wave = arrived!(self.step_once(wave, StepSize::Line));
            while is_called(&wave) {
                wave = arrived!(self.leave_call(wave));
            }
            if wave.source.is_some() && line_at(&wave, depth) != from.source() {
                return Ok(Moved::There(wave));
            }
        }
    }

    /// Runs the wave at full speed until its innermost call returns.
    fn leave_call(&mut self, mut wave: StoppedWave) -> Result<Moved> {
        let (id, calls) = (wave.id(), wave.calls.len());
        let breakpoint = match self.observer.probe.break_on_return(id) {
            Ok(breakpoint) => breakpoint,
            Err(error) => {
                self.make_current(wave);
                return Err(error);
            }
        };
        let moved = loop {
            wave = match self.send(wave, StoppedWave::resume) {
                Ok(Moved::Short(wave)) => wave,
                other => break other,
            };
            let hit = self.observer.probe.hits(vec![id])?.concat();
            // A recursive call returns to the same address.
            match (hit.contains(&breakpoint), wave.calls.len() < calls) {
                (true, true) => break Ok(Moved::There(wave.because(Reason::Step))),
                (true, false) if hit.len() == 1 => {}
                _ => break Ok(Moved::Short(wave)),
            }
        };
        self.observer.probe.clear_breakpoint(breakpoint).and(moved)
    }

    pub(super) fn finish(&mut self) -> Result<()> {
        let (wave, frame) = (self.wave()?, self.script.frame);
        let depth = wave.frames.len().saturating_sub(frame + 1);
        if depth == 0 {
            let why = wave.frames_incomplete().unwrap_or("it is the kernel's");
            return Err(Error::input(format!("the frame has no caller: {why}")));
        }
        let returns = wave.returns(frame)?;
        let wave = self.take_current()?;
        let moved = self.leave_frames(wave, depth)?;
        if self.conclude(moved)?
            && let Some(returns) = returns
        {
            let value = self.wave()?.returned(&returns)?;
            self.show_returned(value);
        }
        Ok(())
    }

    /// Runs the wave until it has left the frame that the `depth`th from the kernel's has called.
    fn leave_frames(&mut self, mut wave: StoppedWave, depth: usize) -> Result<Moved> {
        // One inlined function may follow another with no instruction of their caller between.
        let left = |stop: &Stop| {
            let frame = stop.frames.get(stop.frames.len().checked_sub(depth + 1)?)?;
            Some((
                frame.function.clone(),
                line_at(stop, depth).map(str::to_owned),
            ))
        };
        let own = left(&wave);
        while left(&wave) == own {
            // If the caller still has that many, the frame that is being left is no inlined one.
            let inlined = self.observer.probe.inlined_at(wave.pc())?;
            wave = arrived!(
                match wave.frames.len().saturating_sub(inlined).cmp(&depth) {
                    // The next instruction may belong to an inlined function, and overwrite the value.
                    Ordering::Equal => return self.leave_call(wave),
                    Ordering::Greater => self.leave_call(wave),
                    Ordering::Less => self.step_once(wave, StepSize::Instruction),
                }
            );
        }
        Ok(Moved::There(wave))
    }
}
