//! Carries out the probe options on a running kernel or program, and records what was seen.

mod parking;
mod plan;
mod stepper;
mod watch;

use std::collections::VecDeque;
use std::convert::Infallible;
use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;

pub(crate) use parking::Sight;
pub(crate) use plan::{Plan, duration};

use self::parking::Parking;
use self::stepper::Stepper;
use crate::Result;
use crate::agent::{Event, Probe, Show, StoppedWave};
use crate::diagnose::barrier::{Started, View};
use crate::model::dispatch::{Coordinates, Dispatch};
use crate::model::outcome::{Driver, Verdict, VerdictKind};
use crate::model::stop::Stop;
use crate::rocm::tap::Counters;

/// Waves that are due within this time of each other are resumed in one suspension.
const TOGETHER: Duration = Duration::from_millis(1);

/// What the probe saw.
#[derive(Default)]
pub(crate) struct Observation {
    /// Each wave's in order.
    pub(crate) stops: Vec<Stop>,
    pub(crate) dispatches: Vec<Dispatch>,
    pub(crate) view: Option<View>,
    pub(crate) warnings: Vec<String>,
    /// Why the work will never end, if it has not.
    pub(crate) failure: Option<Verdict>,
}

/// Follows the work on the GPUs, with a plan that has been [armed](Plan::arm).
pub(crate) struct Observer<'a> {
    probe: &'a mut Probe,
    plan: &'a Plan,
    /// What to read of the waves in the barrier.
    barrier_show: Show,
    stepper: Option<Stepper>,
    parking: Option<Parking<'a>>,
    /// Waves to resume, each with when.
    timed: VecDeque<(Instant, StoppedWave)>,
    started: Started,
    seen: Observation,
}

impl<'a> Observer<'a> {
    /// The held workgroup is the one on `gpu`.
    pub(crate) fn new(probe: &'a mut Probe, plan: &'a Plan, gpu: usize, sight: Sight<'a>) -> Self {
        Self {
            probe,
            plan,
            barrier_show: plan.show.clone().unwrap_or_default(),
            stepper: plan
                .steps()
                .map(|(size, count)| Stepper::new(size, count, plan.lock)),
            parking: plan
                .hold_workgroup
                .map(|id| Parking::new((gpu, id), plan.hold(), sight)),
            timed: VecDeque::new(),
            started: Started::default(),
            seen: Observation::default(),
        }
    }

    /// Also reads this register of the waves in the barrier.
    pub(crate) fn reading_in_barrier(mut self, register: Option<String>) -> Self {
        self.barrier_show.registers.extend(register.map(Into::into));
        self
    }

    /// Serves stops until `done` disconnects, or something makes sure that it never will.
    pub(crate) fn follow(mut self, done: &Receiver<Infallible>) -> Result<Observation> {
        while self.seen.failure.is_none() {
            // Events come first, so that all the waves of one batch are resumed in one too.
            let deadline = if self.probe.has_event() {
                None
            } else {
                self.deadline()
            };
            match self.probe.next_event(deadline, Some(done))? {
                Some(event) => self.on_event(event)?,
                None if done.try_recv().is_err_and(|error| error.is_disconnected()) => {
                    // The kernel may have ended just after the wait did.
                    while let Some(event) = self.probe.next_event(None, Some(done))? {
                        self.on_event(event)?;
                    }
                    break;
                }
                None => self.on_deadline()?,
            }
        }
        if let (Some(_), Some(id), None) =
            (&self.parking, self.plan.hold_workgroup, &self.seen.failure)
        {
            self.seen.warnings.push(format!(
                "workgroup {} never stopped, so it was not held",
                Coordinates(id)
            ));
        }
        Ok(self.seen)
    }

    fn deadline(&self) -> Option<Instant> {
        match &self.stepper {
            Some(stepper) if stepper.is_locking() => stepper.deadline(),
            _ => {
                let parking = self.parking.as_ref().and_then(Parking::deadline);
                // Waves that stopped together are due within moments of each other: wait for the last.
                let mut due = self.timed.iter().map(|entry| entry.0).peekable();
                let first = due.peek().copied();
                let together =
                    due.take_while(|due| Some(*due) <= first.map(|first| first + TOGETHER));
                together.last().or(parking)
            }
        }
    }

    fn on_event(&mut self, event: Event) -> Result<()> {
        match event {
            Event::Dispatch(dispatch) => {
                if !self
                    .seen
                    .dispatches
                    .iter()
                    .rev()
                    .any(|known| known.id == dispatch.id)
                {
                    self.seen.dispatches.push(Dispatch::clone(&dispatch));
                }
            }
            Event::Passed(stop) => self.record(stop),
            Event::Held(wave) if wave.reason.is_fault() => self.on_fault(wave)?,
            Event::Held(wave) => {
                self.record(Stop::clone(&wave));
                let waves = match &mut self.stepper {
                    Some(stepper) => stepper.offer(self.probe, wave)?,
                    None => vec![wave],
                };
                self.keep(waves);
            }
            Event::Exited(_) => self.unlock()?,
            Event::QueueError(summary) => {
                self.seen.failure = Some(Verdict {
                    kind: VerdictKind::Fault,
                    summary,
                    workgroups: Vec::new(),
                });
            }
        }
        Ok(())
    }

    fn record(&mut self, stop: Stop) {
        self.started.note(&stop);
        self.seen.stops.push(stop);
    }

    /// Holds waves for as long as the plan says.
    fn keep(&mut self, waves: Vec<StoppedWave>) {
        for wave in waves {
            let wave = match &mut self.parking {
                Some(parking) => parking.offer(wave),
                None => Some(wave),
            };
            self.timed
                .extend(wave.map(|wave| (Instant::now() + self.plan.hold(), wave)));
        }
    }

    fn unlock(&mut self) -> Result<()> {
        if let Some(stepper) = &mut self.stepper {
            let waves = stepper.unlock(self.probe)?;
            self.keep(waves);
        }
        Ok(())
    }

    fn on_deadline(&mut self) -> Result<()> {
        if let Some(stepper) = self.stepper.as_mut().filter(|stepper| stepper.is_locking()) {
            if stepper.is_stuck(self.probe)? {
                self.seen.warnings.push(
                    "the lock was lifted: the stepped wave waited in a barrier for the locked ones"
                        .into(),
                );
                self.unlock()?;
            }
        } else if !self.timed.is_empty() {
            let due = self
                .timed
                .partition_point(|entry| entry.0 <= Instant::now());
            self.probe
                .resume(self.timed.drain(..due).map(|entry| entry.1))?;
        } else if let Some(parking) = &mut self.parking
            && let Some(found) = parking.advance(self.probe, &self.started, &self.barrier_show)?
        {
            self.parking = None;
            self.seen.stops.extend(found.stops);
            self.seen.view = Some(found.view);
            self.seen.warnings.extend(found.warning);
        }
        Ok(())
    }

    /// Records the waves that have faulted, and leaves them halted: told of the fault, the
    /// runtime would end the process before the result is out.
    fn on_fault(&mut self, first: StoppedWave) -> Result<()> {
        let mut faulted = vec![first];
        self.probe.catch_up()?;
        while let Some(event) = self.probe.next_event(Some(Instant::now()), None)? {
            match event {
                Event::Held(wave) if wave.reason.is_fault() => faulted.push(wave),
                Event::Held(wave) => self.record(Stop::clone(&wave)),
                other => self.on_event(other)?,
            }
        }
        faulted.sort_by_key(|wave| wave.order());
        self.seen.failure = Some(crate::diagnose::fault(faulted.iter().map(|wave| &**wave)));
        for wave in faulted {
            self.record(Stop::clone(&wave));
            wave.abandon();
        }
        Ok(())
    }
}

impl From<Counters> for Driver {
    fn from(counters: Counters) -> Self {
        let Counters {
            suspends,
            resumes,
            suspend_ns,
            resume_ns,
            ioctls,
            ..
        } = counters;
        Self {
            suspends,
            resumes,
            suspend_ns,
            resume_ns,
            ioctls,
        }
    }
}
