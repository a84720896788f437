//! Waiting for waves to stop, and finding out when none can.

use std::time::{Duration, Instant};

use crossbeam_channel::{Select, TryRecvError};

use super::Director;
use super::wire::Order;
use crate::dbgapi::WaveId;
use crate::model::outcome::VerdictKind;
use crate::model::stop::Stop;
use crate::observe::watchdog::Watchdog;
use crate::{Error, Event, Place, Reason, Result, Show, StoppedWave};

/// How soon, and at the longest how seldom, a wave that is awaited is looked for in a barrier.
const LOOK_EVERY: (Duration, Duration) = (Duration::from_millis(20), Duration::from_secs(1));

/// A wave that has been sent on its way.
pub(super) struct Awaited {
    id: WaveId,
    from: Stop,
}

impl Awaited {
    pub(super) fn of(wave: &StoppedWave) -> Self {
        Self {
            id: wave.id(),
            from: Stop::clone(wave),
        }
    }
}

/// How a wait has ended, if not in an error.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Waited {
    Met,
    TimeUp,
    /// By Ctrl-C. Every wave has been stopped.
    Cancelled,
}

impl Director<'_, '_> {
    pub(super) fn has_ended(&self) -> bool {
        (self.done).is_some_and(|done| done.try_recv() == Err(TryRecvError::Disconnected))
    }

    /// Sleeps until there is an event, an order or a chore, or until `until` or `the_end` of the
    /// work. Then takes the events.
    pub(super) fn turn(&mut self, until: Option<Instant>, the_end: bool) -> Result<()> {
        let observer = &mut *self.observer;
        let mut chores = Vec::new();
        if self.done.is_some() && observer.seen.failure.is_none() {
            if observer.on_chores()? {
                return Ok(());
            }
            chores.extend(observer.chores().into_iter().flatten());
        }
        if !observer.probe.has_event() {
            let mut select = Select::new();
            select.recv(observer.probe.notices());
            select.recv(&self.script.wire.incoming);
            if let Some(done) = self.done.filter(|_| the_end) {
                select.recv(done);
            }
            match chores.into_iter().chain(until).min() {
                Some(deadline) => drop(select.ready_deadline(deadline)),
                None => drop(select.ready()),
            }
        }
        self.take_events()
    }

    pub(super) fn take_events(&mut self) -> Result<()> {
        let mut arrived = Vec::new();
        for event in self.observer.probe.take_events()? {
            match event {
                Event::Held(wave) => arrived.push(wave),
                Event::Exited(id) => self.exited.push(id),
                other => self.observer.on_event(other)?,
            }
        }
        arrived.sort_by_key(|wave| wave.order());
        for wave in &arrived {
            self.observer.started.note(wave);
            if wave.reason.is_fault() {
                self.observer.record(Stop::clone(wave));
            }
        }
        self.script.queued.extend(arrived);
        Ok(())
    }

    /// Waits until `is_met`, or until `until`. It is an error if that can never be.
    fn wait_until(
        &mut self,
        until: Option<Instant>,
        is_met: &dyn Fn(&Self) -> bool,
    ) -> Result<Waited> {
        loop {
            // Read first: the last stops may come between this and the events.
            let has_ended = self.has_ended();
            if has_ended {
                self.take_events()?;
            }
            if is_met(self) {
                return Ok(Waited::Met);
            }
            self.check_can_move(has_ended)?;
            match self.script.wire.incoming.try_recv() {
                Ok(Order::Cancel) => return self.halt().map(|()| Waited::Cancelled),
                Err(TryRecvError::Empty) => {}
                _ => return Err(Error::failed("the script has gone")),
            }
            if until.is_some_and(|until| until <= Instant::now()) {
                return Ok(Waited::TimeUp);
            }
            self.turn(until, true)?;
        }
    }

    fn check_can_move(&mut self, has_ended: bool) -> Result<()> {
        let seen = &mut *self.observer.seen;
        let why = if let Some(verdict) = seen.failure.clone() {
            // That ends with the script.
            if verdict.kind == VerdictKind::HeldByProbe {
                (seen.failure, seen.dump, seen.view) = (None, None, None);
            }
            self.tell("verdict", &verdict);
            format!("{}: {}", verdict.kind, verdict.summary)
        } else if has_ended {
            let subject = match self.observer.plan.is_own_launch {
                true => "the kernel has ended",
                false => "the program has ended",
            };
            self.tell("ended", true);
            let unsettled = self.observer.probe.unsettled()?;
            [vec![subject.to_owned()], unsettled].concat().join("; ")
        } else {
            return Ok(());
        };
        Err(Error::failed(format!("no stop can come: {why}")))
    }

    /// Runs `wait` with a watchdog, to which the script's own waves count as a cause of a hang.
    fn watching<T>(&mut self, wait: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.observer.watchdog = self.observer.plan.patience_of_script().map(Watchdog::new);
        let waited = wait(self);
        self.observer.watchdog = None;
        waited
    }

    pub(super) fn await_stops(&mut self, is_met: impl Fn(&Self) -> bool) -> Result<Waited> {
        self.watching(|this| this.wait_until(None, &is_met))
    }

    pub(super) fn hold(&mut self, time: Duration) -> Result<()> {
        let is_over = |this: &Self| this.has_ended();
        if self.wait_until(Some(Instant::now() + time), &is_over)? == Waited::Cancelled {
            self.announce_all();
        }
        Ok(())
    }

    /// Stops every wave, and waits for the first if there is none yet.
    pub(super) fn interrupt(&mut self) -> Result<()> {
        self.watching(|this| {
            this.halt()?;
            while this.script.stopped.is_empty() {
                let until = Instant::now() + LOOK_EVERY.0;
                if this.wait_until(Some(until), &|_| false)? == Waited::Cancelled {
                    break;
                }
                this.halt()?;
            }
            Ok(())
        })?;
        self.announce_all();
        Ok(())
    }

    /// Waits for one wave to stop. `None` if it has ended.
    ///
    /// After an error it is stopped where it was, and current.
    pub(super) fn await_wave(
        &mut self,
        awaited: &Awaited,
    ) -> Result<Option<(StoppedWave, Waited)>> {
        let id = awaited.id;
        let is_back = |this: &Self| {
            this.exited.contains(&id) || this.script.queued.iter().any(|wave| wave.id() == id)
        };
        let waited = self.watching(|this| {
            let (mut every, mut was_at) = (LOOK_EVERY.0, None);
            loop {
                let waited = this.wait_until(Some(Instant::now() + every), &is_back)?;
                if waited != Waited::TimeUp {
                    return Ok(waited);
                }
                let sample = this.observer.probe.sample(&Show::default())?;
                let is_it = |wave: &(&Stop, bool)| wave.0.order() == awaited.from.order();
                match sample.waves().find(is_it).map(|wave| wave.0) {
                    // A wave that runs freely ends without a word.
                    None => return Ok(Waited::Met),
                    Some(stop) if was_at.replace(stop.place) == Some(stop.place) => {
                        this.unblock(stop, id)?;
                    }
                    Some(_) => {}
                }
                every = (every * 3 / 2).min(LOOK_EVERY.1);
            }
        });
        if waited.is_err() && !self.has_ended() {
            let halted = self.observer.probe.stop(Some(vec![id]))?;
            self.script.queued.extend(halted);
            self.take_events()?;
        }
        let wave = match self.script.queued.iter().position(|wave| wave.id() == id) {
            Some(index) => self.script.queued.remove(index),
            None => self.script.stopped.remove(&id),
        };
        match (waited, wave) {
            (Ok(waited), Some(wave)) => Ok(Some((wave, waited))),
            (Err(error), Some(wave)) => {
                self.make_current(wave);
                Err(error)
            }
            (Err(error), None) if !self.has_ended() => Err(error),
            (_, None) => {
                self.reply.facts.remove("ended");
                Ok(None)
            }
        }
    }

    /// If the wave that is at `stop` waits in a barrier, lets go of the waves that it waits for.
    fn unblock(&mut self, stop: &Stop, id: WaveId) -> Result<()> {
        let is_local = stop.place == Place::WorkgroupBarrier;
        if !stop.place.is_grid_step() && !stop.place.is_workgroup_barrier() {
            return Ok(());
        }
        let is_awaited = |wave: &StoppedWave| {
            let is_near = (wave.dispatch, wave.workgroup) == (stop.dispatch, stop.workgroup);
            let is_peer = is_near || (!is_local && wave.kernel == stop.kernel);
            is_peer && wave.id() != id && !wave.reason.is_fault()
        };
        if !self.script.held().any(is_awaited) {
            return Ok(());
        }
        if self.script.locked.is_some() {
            return Err(Error::failed(
                "no stop can come: the wave waits in a barrier for waves that are locked",
            ));
        }
        let waves = self.script.take(is_awaited);
        let count = crate::report::units::count(waves.len() as u64, "stopped wave");
        self.say(format_args!(
            "the wave waits in a barrier, so {count} resumed"
        ));
        self.observer.probe.resume(waves)
    }

    /// Stops the waves that are running, and gives the script every wave that is not locked.
    pub(super) fn halt(&mut self) -> Result<()> {
        let halted = self.observer.probe.stop(None)?;
        self.take_events()?;
        let queued = Vec::from(std::mem::take(&mut self.script.queued));
        self.give(queued.into_iter().chain(halted).collect())
    }

    /// Gives waves to the script. If none is current, the first of them becomes so.
    pub(super) fn give(&mut self, mut waves: Vec<StoppedWave>) -> Result<()> {
        waves.sort_by_key(|wave| wave.order());
        let ids = Vec::from_iter(waves.iter().map(StoppedWave::id));
        for wave in waves {
            if !wave.reason.is_fault() && wave.reason != Reason::Requested {
                self.observer.record(Stop::clone(&wave));
            }
            self.script.stops +=
                u64::from(!matches!(wave.reason, Reason::Requested | Reason::Step));
            if self.wave().is_err() {
                self.make_current(wave);
            } else {
                self.script.stopped.insert(wave.id(), wave);
            }
        }
        self.retire_temporary(ids)
    }
}
