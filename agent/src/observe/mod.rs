//! Carries out the probe options on a running kernel or program, and records what was seen.

mod dumps;
mod observation;
mod parking;
pub mod postmortem;
pub(crate) mod request;
mod scribe;
pub mod script;
mod snapshot;
mod stepper;
mod suspicion;
mod threads;
mod watchdog;

use std::collections::VecDeque;
use std::convert::Infallible;
use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;

pub use observation::Observation;
pub(crate) use parking::Sight;
pub(crate) use request::Requests;
pub(crate) use scribe::Scribe;
pub use scribe::{Checkpoint, print_waves};
pub use snapshot::note_cu_mask;
pub(crate) use watchdog::Patience;
pub use watchdog::note_copy;

use self::dumps::{Inquiry, interrupted};
use self::parking::Parking;
use self::stepper::Stepper;
use self::suspicion::{Suspicions, Timeout};
use self::watchdog::Watchdog;
use crate::Result;
use crate::diagnose::barrier::Started;
use crate::model::dispatch::Coordinates;
use crate::model::outcome::{Verdict, VerdictKind};
use crate::model::stop::Stop;
use crate::plan::Plan;
use crate::{Agent, Event, Show, StoppedWave};

/// Waves that are due within this time of each other are resumed in one suspension.
const TOGETHER: Duration = Duration::from_millis(1);
/// The agent serves no more hits while this many wait to be recorded.
const MOST_UNREAD: usize = 256;

/// Follows the work on the GPUs, once the agent has been armed.
pub(crate) struct Observer<'a> {
    probe: &'a mut Agent,
    plan: &'a Plan,
    scribe: Option<&'a mut Scribe>,
    /// What to read of the waves in the barrier.
    barrier_show: Show,
    stepper: Option<Stepper>,
    parking: Option<Parking<'a>>,
    /// Waves to resume, each with when.
    timed: VecDeque<(Instant, StoppedWave)>,
    watchdog: Option<Watchdog>,
    suspicions: Suspicions,
    timeout: Option<Timeout>,
    inquiry: Option<Inquiry>,
    /// When `--suspend-every` is due.
    disturbance: Option<Instant>,
    started: Started,
    seen: &'a mut Observation,
}

impl<'a> Observer<'a> {
    /// The held workgroup is the one on `gpu`.
    pub(crate) fn new(
        probe: &'a mut Agent,
        plan: &'a Plan,
        gpu: usize,
        sight: Sight<'a>,
        seen: &'a mut Observation,
    ) -> Self {
        let watchdog = plan.patience().map(Watchdog::new);
        Self {
            probe,
            plan,
            scribe: None,
            barrier_show: plan.show.clone().unwrap_or_default(),
            stepper: plan
                .steps()
                .map(|(size, count)| Stepper::new(size, count, plan.lock)),
            parking: plan
                .hold_workgroup
                .map(|id| Parking::new((gpu, id), plan.hold(), sight)),
            timed: VecDeque::new(),
            watchdog: watchdog.map(|watchdog| {
                if plan.attach_only {
                    watchdog.late()
                } else {
                    watchdog
                }
            }),
            suspicions: Suspicions::default(),
            timeout: Timeout::of(plan),
            inquiry: None,
            disturbance: plan.suspend_every.map(|_| Instant::now()),
            started: Started::default(),
            seen,
        }
    }

    /// Also reads this register of the waves in the barrier.
    pub(crate) fn reading_in_barrier(mut self, register: Option<String>) -> Self {
        self.barrier_show.registers.extend(register.map(Into::into));
        self
    }

    /// Gives dumps to `scribe`.
    pub(crate) fn reporting_to(mut self, scribe: &'a mut Scribe) -> Self {
        self.scribe = Some(scribe);
        self
    }

    /// Serves stops until `done` disconnects, or something makes sure that it never will.
    ///
    /// After such a failure the waves that are held stay so, until the probe detaches.
    pub(crate) fn follow(mut self, done: &Receiver<Infallible>) -> Result<()> {
        let result = self.serve(done);
        if self.seen.failure.is_some() {
            std::mem::forget((self.timed, self.parking, self.stepper));
        } else if let (Some(_), Some(id)) = (&self.parking, self.plan.hold_workgroup) {
            self.seen.warnings.push(format!(
                "workgroup {} never stopped, so it was not held",
                Coordinates(id)
            ));
        }
        result
    }

    fn serve(&mut self, done: &Receiver<Infallible>) -> Result<()> {
        self.probe.set_most_unread(MOST_UNREAD)?;
        while self.seen.failure.is_none() {
            if done.try_recv().is_err_and(|error| error.is_disconnected()) {
                // A program may exit with its kernels still stopping, so take only what has come.
                for event in self.probe.take_events()? {
                    if self.seen.failure.is_none() {
                        self.on_event(event)?;
                    }
                }
                self.close_inquiry(Some("the program went on to its end"))?;
                return self.probe.set_most_unread(usize::MAX);
            }
            if self.on_chores()? {
                continue;
            }
            // Events come first, so that all the waves of one batch are resumed in one too.
            let deadline = self.deadline().filter(|_| !self.probe.has_event());
            let wake = deadline
                .into_iter()
                .chain(self.chores().into_iter().flatten())
                .min();
            match self.probe.next_event(wake, Some(done))? {
                Some(event) => self.on_event(event)?,
                None if deadline.is_some_and(|due| due <= Instant::now()) => self.on_deadline()?,
                None => {}
            }
        }
        Ok(())
    }

    /// When the inquiry, the watchdog, the disturbance and the timeout are due. No events delay them.
    fn chores(&self) -> [Option<Instant>; 4] {
        let inquiry = self.inquiry.as_ref().map(|inquiry| inquiry.watchdog.due());
        [
            inquiry,
            self.watchdog.as_ref().map(Watchdog::due),
            self.disturbance,
            self.timeout.as_ref().map(Timeout::due),
        ]
    }

    /// Does the first chore that is due, and returns whether it has ended in a failure.
    fn on_chores(&mut self) -> Result<bool> {
        let now = Instant::now();
        match self.chores().map(|due| due.is_some_and(|due| due <= now)) {
            [.., true] => self.on_timeout()?,
            [true, ..] => self.on_inquiry()?,
            [_, true, ..] => self.on_watchdog()?,
            [_, _, true, _] => {
                self.probe.disturb()?;
                // From its end, so that the GPU gets this long to run however slow the stop was.
                self.disturbance = self.plan.suspend_every.map(|every| Instant::now() + every);
            }
            _ => {}
        }
        Ok(self.seen.failure.is_some())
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
                // Often enough to name the kernels of a program that crashes, and no more.
                let count = self.seen.dispatches.len() + 1;
                if self.seen.add_dispatch(&dispatch) && (count < 16 || count.is_power_of_two()) {
                    self.checkpoint(None);
                }
            }
            Event::Passed(stop) => self.record(stop),
            Event::Held(wave) if wave.reason.is_fault() => self.on_fault(wave)?,
            Event::Held(wave) => {
                self.record(Stop::clone(&wave));
                if let Some(watchdog) = self
                    .watchdog
                    .as_mut()
                    .filter(|_| wave.reason == crate::Reason::Step)
                {
                    watchdog.reset();
                }
                let waves = match &mut self.stepper {
                    Some(stepper) => stepper.offer(self.probe, wave)?,
                    None => vec![wave],
                };
                self.keep(waves);
            }
            Event::Exited(_) => self.unlock()?,
            Event::QueueError(summary) => {
                self.seen.failure = Some(Verdict::new(VerdictKind::Fault, summary, Vec::new()));
                self.dump_fault()?;
            }
            Event::DumpRequested => self.on_request()?,
            Event::Interrupted => {
                self.close_inquiry(Some("the run was interrupted soon after"))?;
                self.seen.failure.get_or_insert_with(interrupted);
            }
        }
        Ok(())
    }

    fn record(&mut self, stop: Stop) {
        self.started.note(&stop);
        self.seen.record(stop);
    }

    /// Gives the scribe the result so far, with the verdict of a dump that has just been taken.
    pub(crate) fn checkpoint(&mut self, verdict: Option<Verdict>) {
        let dumped = verdict.is_some();
        let scribe = self.scribe.as_mut();
        let Some(scribe) = scribe.filter(|scribe| dumped || scribe.checkpoint.is_some()) else {
            return;
        };
        let unfinished =
            || Verdict::new(VerdictKind::Unknown, "the work had not ended", Vec::new());
        let mut outcome = self.seen.outcome(
            scribe.environment.clone(),
            verdict.unwrap_or_else(unfinished),
        );
        outcome.program = scribe.program.clone();
        scribe.interim(&mut outcome, dumped);
        self.seen.stops = outcome.stops;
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
            && parking.advance(self.probe, &self.started)?
        {
            if parking.looks() {
                self.look_into_barrier()?;
            }
            if let Some(parking) = self.parking.take() {
                self.seen.warnings.extend(parking.release(self.probe)?);
            }
        }
        Ok(())
    }
}
