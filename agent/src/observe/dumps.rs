//! When the observer dumps the waves, and what it concludes.

use std::sync::Arc;
use std::time::Duration;

use super::watchdog::{Patience, Watchdog};
use super::{Observer, snapshot, threads};
use crate::diagnose::progress::Finding;
use crate::diagnose::{Diagnosis, Proof, Watch};
use crate::engine::{Depth, Reading};
use crate::model::dump::Trigger;
use crate::model::outcome::{Verdict, VerdictKind};
use crate::model::stop::Stop;
use crate::model::survey::Survey;
use crate::{Event, StoppedWave};
use crate::{Reason, Result};

/// How long the waves are watched after a requested dump, to tell whether they are stalled.
const INQUIRY: Patience = Patience {
    time: Duration::from_secs(1),
    with_holds: true,
    with_none: true,
};

/// The waves at one moment, before any verdict.
pub(super) struct Taken {
    trigger: Trigger,
    survey: Survey,
    /// Whether each wave was held, in the order of reading.
    order: Vec<bool>,
    /// Whether anybody wants a dump made of it.
    is_wanted: bool,
    /// What is known of the waves' progress, unless they are taken to be stalled.
    watch: Option<Watch>,
}

impl Taken {
    pub(super) fn watched(self, watch: Watch) -> Self {
        let watch = Some(watch);
        Self { watch, ..self }
    }
}

/// A requested dump, while the waves are watched for its verdict.
pub(super) struct Inquiry {
    taken: Taken,
    pub(super) watchdog: Watchdog,
    /// The watchdog's age at the dump.
    began: Duration,
}

fn unknown(summary: &str) -> Verdict {
    Verdict::new(VerdictKind::Unknown, summary, Vec::new())
}

/// The verdict on work that a signal has cut short.
pub(super) fn interrupted() -> Verdict {
    let signal = crate::end::interrupted_by().unwrap_or_default();
    unknown(&format!("the run was ended by signal {signal}"))
}

impl Observer<'_> {
    /// Reads every wave, and records the running ones as stops. What they wait for is worked out,
    /// unless an `earlier` survey has it.
    pub(super) fn take(&mut self, trigger: Trigger, earlier: Option<Survey>) -> Result<Taken> {
        let depth = self
            .scribe
            .as_mut()
            .and_then(|scribe| scribe.begin(trigger));
        let (show, location) = match trigger {
            Trigger::Barrier => (self.barrier_show.clone(), Some(Arc::<str>::from("barrier"))),
            _ => (self.plan.show.clone().unwrap_or_default(), None),
        };
        let is_aside = self.scribe.as_ref().is_some_and(|it| it.once.is_some());
        let records = !is_aside && (trigger != Trigger::Fault || self.plan.all);
        let mut order = Vec::new();
        let (scribe, seen) = (&mut self.scribe, &mut *self.seen);
        let take = |Reading {
                        mut stop,
                        held,
                        contents,
                    }| {
            if let Some((scribe, contents)) = scribe.as_mut().zip(contents) {
                scribe.wave(order.len(), &contents);
            }
            order.push(held);
            if records && !held {
                stop.location = location.clone().unwrap_or(stop.location);
                seen.record(stop);
            }
        };
        let rehearses = earlier.is_none() && matches!(trigger, Trigger::Request | Trigger::Timeout);
        let wanted = (
            depth.unwrap_or(Depth::Faults),
            rehearses || trigger == Trigger::Barrier,
        );
        let mut survey = snapshot::survey(self.probe, show, wanted, take)?;
        if let Some(earlier) = earlier {
            (survey.rehearsals, survey.cleared, survey.queued) =
                (earlier.rehearsals, earlier.cleared, earlier.queued);
        }
        for queued in &mut survey.queued {
            for pointer in &mut queued.pointers {
                *pointer = crate::runtime::allocation_at(pointer.0).unwrap_or(*pointer);
            }
        }
        for dispatch in &survey.sample.dispatches {
            self.seen.add_dispatch(dispatch);
        }
        if let Some(scribe) = self.scribe.as_mut().filter(|_| depth.is_some()) {
            let warnings = scribe.surroundings(self.probe, &survey.sample.dispatches)?;
            self.seen.warn_of(warnings);
        }
        Ok(Taken {
            trigger,
            survey,
            order,
            is_wanted: depth.is_some(),
            watch: None,
        })
    }

    /// Makes the dump and the barrier view. With no `verdict` given, the waves are stalled.
    pub(super) fn conclude(&mut self, taken: Taken, verdict: Option<Verdict>) -> Result<Verdict> {
        let Taken {
            trigger,
            survey,
            order,
            is_wanted,
            watch,
        } = taken;
        let at_rest = verdict.is_none();
        let is_busy = watch.as_ref().is_some_and(|watch| watch.is_busy);
        let mut diagnosis = Diagnosis::of(&survey, &self.started, &snapshot::cu_masks());
        if let Some(watch) = watch {
            diagnosis = diagnosis.given(watch);
        }
        let mut verdict = match verdict {
            Some(verdict) if trigger == Trigger::Fault => verdict,
            Some(verdict) => Verdict {
                evidence: diagnosis.evidence(false),
                ..verdict
            },
            None if order.is_empty() && is_busy => {
                unknown("the GPU is making progress: work starts and ends, and none has waves now")
            }
            None if order.is_empty() && matches!(trigger, Trigger::Request | Trigger::Timeout) => {
                diagnosis.complete(snapshot::host_blocked())
            }
            None if order.is_empty() => unknown("the kernel has no waves, and has not ended"),
            None => diagnosis.verdict(),
        };
        if at_rest && trigger != Trigger::Barrier && !self.plan.is_own_launch {
            verdict.evidence.extend(threads::evidence());
        }
        // Only waves that have come to rest tell whether the GPU has room for more.
        self.seen.view = Some(diagnosis.view(at_rest));
        let warnings = if at_rest {
            diagnosis.warnings()
        } else {
            Vec::new()
        };
        if is_wanted {
            let dump = snapshot::dump(self.probe, &survey, &order, trigger, verdict.clone())?;
            if let Some(scribe) = self.scribe.as_mut().filter(|_| trigger != Trigger::Barrier) {
                scribe.announce(&dump, &warnings);
            }
            self.seen.dump = Some(dump);
        }
        self.seen.warn_of(warnings);
        Ok(verdict)
    }

    /// Takes the barrier view of `--hold-workgroup`.
    pub(super) fn look_into_barrier(&mut self) -> Result<()> {
        self.close_inquiry(Some("a held workgroup was about to be released"))?;
        let taken = self.take(Trigger::Barrier, None)?;
        self.conclude(taken, None).map(drop)
    }

    /// Saves the waves as they are in a capture of their own, and leaves the result alone.
    pub(super) fn capture_now(&mut self, path: &std::path::Path) -> Result<()> {
        self.close_inquiry(Some("a script took a capture soon after"))?;
        self.scribe
            .iter_mut()
            .for_each(|it| it.once = Some(path.into()));
        let before = (self.seen.dump.take(), self.seen.view.take());
        let verdict =
            (self.seen.failure.clone()).unwrap_or_else(|| unknown("a script took this capture"));
        let taken = self.take(Trigger::Request, None);
        let verdict = taken.and_then(|taken| self.conclude(taken, Some(verdict)));
        let saved = verdict.map(|verdict| self.checkpoint(Some(verdict)));
        (self.seen.dump, self.seen.view) = before;
        self.scribe.iter_mut().fold(saved, |saved, scribe| {
            scribe.once = None;
            saved.and(scribe.check())
        })
    }

    /// The dump is of this moment; only its verdict has to wait.
    pub(super) fn on_request(&mut self) -> Result<()> {
        if self.inquiry.is_none() && self.scribe.is_some() {
            let mut watchdog = Watchdog::new(INQUIRY);
            watchdog.look(self.probe)?;
            let taken = self.take(Trigger::Request, None)?;
            watchdog.restart_clock();
            let began = watchdog.age();
            self.inquiry = Some(Inquiry {
                taken,
                watchdog,
                began,
            });
        }
        Ok(())
    }

    pub(super) fn on_inquiry(&mut self) -> Result<()> {
        let Some(Inquiry {
            watchdog,
            taken,
            began,
        }) = &mut self.inquiry
        else {
            return Ok(());
        };
        let finding = watchdog.look(self.probe)?;
        let span = watchdog.age() - *began;
        let watch = watchdog.watch(span);
        let is_over = match finding {
            Finding::Stalled => true,
            Finding::Progress => span >= INQUIRY.time || watch.still.is_empty(),
            Finding::Undecided => watchdog.is_baffled(),
        };
        if !is_over {
            return Ok(());
        }
        if finding != Finding::Stalled || Proof::of(&taken.survey) == Proof::Lacking {
            // Waves that started or ended may have left no other trace.
            let is_busy = watch.is_busy || taken.order.is_empty() && finding == Finding::Progress;
            taken.watch = Some(Watch { is_busy, ..watch });
        }
        self.close_inquiry(None)
    }

    /// Reports the requested dump, if there is one: as stalled, unless there is a reason `why_not`.
    pub(super) fn close_inquiry(&mut self, why_not: Option<&str>) -> Result<()> {
        let Some(inquiry) = self.inquiry.take() else {
            return Ok(());
        };
        let verdict = self.conclude(inquiry.taken, why_not.map(unknown))?;
        if why_not.is_none() && Some(verdict.kind) == self.plan.expect {
            // This is what the program was run for, and it would wait for ever.
            self.seen.failure = Some(verdict);
        } else {
            self.checkpoint(Some(verdict));
        }
        Ok(())
    }

    /// Records the waves that have faulted, and keeps them halted: told of the fault, the runtime
    /// would end the process before the result is out.
    pub(super) fn on_fault(&mut self, first: StoppedWave) -> Result<()> {
        let (mut faulted, mut others) = (vec![first], Vec::new());
        for event in self.probe.take_events()? {
            match event {
                Event::Held(wave) if wave.reason.is_fault() => faulted.push(wave),
                Event::Held(wave) => others.push(wave),
                Event::Passed(_) | Event::Dispatch(_) => self.on_event(event)?,
                _ => {}
            }
        }
        faulted.sort_by_key(|wave| wave.order());
        others
            .iter()
            .chain(&faulted)
            .for_each(|wave| self.record(Stop::clone(wave)));
        self.seen.failure = Some(crate::diagnose::fault(faulted.iter().map(|wave| &**wave)));
        let mut reasons = faulted.iter().map(|wave| wave.reason);
        let may_be_late =
            !self.plan.precise_memory && reasons.any(|it| it == Reason::MemoryViolation);
        // However the dump goes, they must not be dropped, which would resume them.
        std::mem::forget((faulted, others));
        let dumped = self.dump_fault();
        let cause = self.seen.failure.as_ref().and_then(|verdict| verdict.cause);
        if may_be_late && matches!(cause, None | Some(crate::model::fault::Cause::BadAddress)) {
            let caveat =
                "on hardware the access may lie before the line given; --precise-memory finds it";
            self.seen.warn_of([caveat.to_owned()]);
        }
        dumped
    }

    pub(super) fn dump_fault(&mut self) -> Result<()> {
        let first = self.seen.failure.clone();
        self.close_inquiry(Some("a wave faulted soon after"))?;
        let taken = self.take(Trigger::Fault, None)?;
        // More waves may have faulted since.
        let all = taken.survey.sample.held.iter();
        let mut all = all
            .filter(|stop| stop.reason != Reason::Requested)
            .peekable();
        let mut verdict = all
            .peek()
            .is_some()
            .then(|| crate::diagnose::fault(all))
            .or(first);
        if let Some((verdict, clue)) = verdict.as_mut().zip(self.probe.examine_fault()?) {
            crate::diagnose::cause::explain(verdict, clue, &crate::runtime::ADDRESSES);
        }
        self.seen.failure = Some(self.conclude(taken, verdict)?);
        Ok(())
    }
}
