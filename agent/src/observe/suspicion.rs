//! `--hang-after` and `--timeout`: ending a program on proof or at an age, and giving notice of a
//! dispatch that only looks stuck.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::watchdog::{Patience, Watchdog};
use super::{Observer, snapshot};
use crate::Result;
use crate::diagnose::progress::Finding;
use crate::diagnose::{Diagnosis, Proof};
use crate::model::dump::Trigger;
use crate::model::outcome::Verdict;
use crate::model::survey::Survey;
use crate::plan::Plan;
use crate::report::dump;

/// How long before `--timeout` the waves are watched, at most.
const LAST_WATCH: Duration = Duration::from_secs(1);

/// On a machine that is too busy for this many looks in that time, the end is put off.
const FEWEST_LOOKS: u32 = 4;

#[derive(Default)]
pub(super) struct Suspicions {
    /// For each dispatch that was looked into, how long it must be still before that is done again.
    thresholds: HashMap<u64, Duration>,
    /// Whether the last stall was put down to a wave that was about to leave its loop.
    was_excused: bool,
}

pub(super) struct Timeout {
    after: Duration,
    end: Instant,
    watch: Duration,
    watchdog: Option<Watchdog>,
    looks: u32,
}

impl Timeout {
    pub(super) fn of(plan: &Plan) -> Option<Self> {
        let after = plan.timeout.filter(|time| !time.is_zero())?;
        let age = (!plan.is_own_launch).then(snapshot::process_age).flatten();
        let left = after.saturating_sub(age.unwrap_or_default());
        Some(Self {
            after,
            end: Instant::now().checked_add(left)?,
            watch: LAST_WATCH.min(left / 2),
            watchdog: None,
            looks: 0,
        })
    }

    pub(super) fn due(&self) -> Instant {
        match &self.watchdog {
            Some(watchdog) if self.looks + 1 < FEWEST_LOOKS => watchdog.due(),
            Some(watchdog) => watchdog.due().min(self.end),
            None => self.end - self.watch,
        }
    }
}

impl Observer<'_> {
    pub(super) fn on_watchdog(&mut self) -> Result<()> {
        let Some(watchdog) = &mut self.watchdog else {
            return Ok(());
        };
        match watchdog.look(self.probe)? {
            Finding::Stalled => self.on_stall(),
            // The proof may be about to come.
            Finding::Undecided if !watchdog.is_baffled() => Ok(()),
            _ => self.give_notices(None),
        }
    }

    /// Every wave has come back to a state. What is left to check is what its registers do not show.
    fn on_stall(&mut self) -> Result<()> {
        let survey = snapshot::glance(self.probe)?;
        let Some(watchdog) = &mut self.watchdog else {
            return Ok(());
        };
        let proof = Proof::of(&survey);
        let was_excused = std::mem::replace(
            &mut self.suspicions.was_excused,
            proof == Proof::AboutToLeave,
        );
        if proof == Proof::Lacking || (proof == Proof::AboutToLeave && !was_excused) {
            watchdog.reset();
            return self.give_notices(Some(survey));
        }
        self.close_inquiry(None)?;
        let taken = self.take(Trigger::Hang, Some(survey))?;
        self.seen.failure = Some(self.conclude(taken, None)?);
        Ok(())
    }

    fn give_notices(&mut self, survey: Option<Survey>) -> Result<()> {
        let (Some(watchdog), Some(Patience { time, .. })) = (&self.watchdog, self.plan.patience())
        else {
            return Ok(());
        };
        let thresholds = &mut self.suspicions.thresholds;
        let still = watchdog.still_for();
        thresholds.retain(|dispatch, _| still.contains_key(dispatch));
        let is_due = |(id, still): &(u64, Duration)| still >= thresholds.get(id).unwrap_or(&time);
        let due: Vec<_> = still.into_iter().filter(is_due).collect();
        if due.is_empty() || watchdog.met_holds() {
            return Ok(());
        }
        let watch = watchdog.watch(time);
        let survey = survey.map_or_else(|| snapshot::glance(self.probe), Ok)?;
        let diagnosis = Diagnosis::of(&survey, &self.started, &snapshot::cu_masks()).given(watch);
        for (dispatch, still) in due {
            let Some(verdict) = diagnosis.notice(dispatch) else {
                // Some wave is at work. Reading all of them is dear, so it is done ever more rarely.
                thresholds.insert(dispatch, still.saturating_mul(2));
                continue;
            };
            thresholds.insert(dispatch, Duration::MAX);
            let warning = format!(
                "no hang is proven, but a dispatch looked stuck: {}",
                verdict.summary
            );
            if self.seen.warnings.contains(&warning) {
                continue;
            }
            if let Some(scribe) = &mut self.scribe {
                let unblamed = Verdict {
                    workgroups: Vec::new(),
                    ..verdict
                };
                scribe.print(format_args!(
                    "{}notice: this has looked stuck for {}, which proves no hang, so it runs on. \
                     SIGQUIT takes a dump, and --timeout ends a program\n\n",
                    dump::Diagnosis(&unblamed, &unblamed.kind),
                    humantime::format_duration(time)
                ));
            }
            self.seen.warnings.push(warning);
        }
        Ok(())
    }

    pub(super) fn on_timeout(&mut self) -> Result<()> {
        let Some(timeout) = &mut self.timeout else {
            return Ok(());
        };
        let patience = Patience {
            time: timeout.watch,
            with_holds: true,
            with_none: true,
        };
        let watchdog = timeout
            .watchdog
            .get_or_insert_with(|| Watchdog::new(patience));
        watchdog.look(self.probe)?;
        timeout.looks += 1;
        if Instant::now() < timeout.end || timeout.looks < FEWEST_LOOKS {
            return Ok(());
        }
        let watch = watchdog.watch(timeout.watch.min(watchdog.age()) / 2);
        let note = format!(
            "ended by --timeout {}",
            humantime::format_duration(timeout.after)
        );
        self.close_inquiry(Some("the program was ended by --timeout soon after"))?;
        self.seen.warn_of([note]);
        let taken = self.take(Trigger::Timeout, None)?;
        self.seen.failure = Some(self.conclude(taken.watched(watch), None)?);
        Ok(())
    }
}
