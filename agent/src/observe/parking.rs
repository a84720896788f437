//! `--hold-workgroup`: keeping one workgroup stopped until the others wait for it.
//!
//! The queue runs all the while. dbgapi does not say when a wave blocks, so the others are
//! sampled, less and less often, until they can go no further.

use std::time::{Duration, Instant};

use crate::Result;
use crate::diagnose::barrier::{Started, View};
use crate::{Agent, Show, StoppedWave};

const SAMPLE_EVERY: (Duration, Duration) = (Duration::from_millis(1), Duration::from_millis(200));
/// How long a view with unseen workgroups must stay the same: they may be about to start.
const STEADY: Duration = Duration::from_millis(250);
/// How long to wait for a change in any workgroup's state, before taking the view as it is.
const PATIENCE: Duration = Duration::from_secs(10);

/// How to tell that the other workgroups have come as far as they can.
#[derive(Clone, Copy)]
pub(crate) enum Sight<'a> {
    /// By stopping them. This many GPUs take part.
    Look { gpus: usize },
    /// By asking the kernel's own record, which leaves the barrier's timing alone.
    Blind(&'a dyn Fn() -> bool),
}

enum Stage {
    Waiting,
    Settling {
        next: Instant,
        every: Duration,
        view: View,
        since: Instant,
    },
    Holding {
        until: Instant,
    },
}

pub(super) struct Parking<'a> {
    workgroup: (usize, [u32; 3]),
    hold: Duration,
    sight: Sight<'a>,
    waves: Vec<StoppedWave>,
    stage: Stage,
    warning: Option<String>,
}

impl<'a> Parking<'a> {
    pub(super) fn new(workgroup: (usize, [u32; 3]), hold: Duration, sight: Sight<'a>) -> Self {
        Self {
            workgroup,
            hold,
            sight,
            waves: Vec::new(),
            stage: Stage::Waiting,
            warning: None,
        }
    }

    /// Keeps a wave of the held workgroup, and returns any other.
    pub(super) fn offer(&mut self, wave: StoppedWave) -> Option<StoppedWave> {
        let same_dispatch = self
            .waves
            .first()
            .is_none_or(|first| first.dispatch == wave.dispatch);
        if wave.workgroup.map(|id| (wave.gpu, id)) != Some(self.workgroup) || !same_dispatch {
            return Some(wave);
        }
        self.waves.push(wave);
        if let Stage::Waiting = self.stage {
            let (now, every) = (Instant::now(), SAMPLE_EVERY.0);
            self.stage = Stage::Settling {
                next: now + every,
                every,
                view: View::default(),
                since: now,
            };
        }
        None
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        match self.stage {
            Stage::Waiting => None,
            Stage::Settling { next: at, .. } | Stage::Holding { until: at } => Some(at),
        }
    }

    /// Does what is due at the deadline, and returns whether it is time to release the workgroup.
    pub(super) fn advance(&mut self, probe: &Agent, started: &Started) -> Result<bool> {
        let Stage::Settling {
            next,
            every,
            view,
            since,
        } = &mut self.stage
        else {
            return Ok(matches!(self.stage, Stage::Holding { .. }));
        };
        let settled = match self.sight {
            Sight::Blind(arrived) => arrived(),
            Sight::Look { gpus } => {
                let sample = probe.sample(&Show::default())?;
                let latest = View::of(&sample, started);
                if !latest.states().eq(view.states()) {
                    *since = Instant::now();
                }
                *view = latest;
                *every = (*every * 2).min(SAMPLE_EVERY.1);
                // Held waves that we have not been handed yet may be due for release.
                let all_ours = sample.held.len() == self.waves.len();
                let all_seen = view.is_complete() && sample.dispatches.len() >= gpus;
                all_ours && view.is_blocked() && (all_seen || since.elapsed() >= STEADY)
            }
        };
        *next = Instant::now() + *every;
        if !settled && since.elapsed() < PATIENCE {
            return Ok(false);
        }
        if !settled {
            self.warning = Some(format!(
                "some workgroups were still running after {PATIENCE:?} of waiting for them to block"
            ));
        }
        self.stage = Stage::Holding {
            until: Instant::now() + self.hold,
        };
        Ok(false)
    }

    /// Whether the others may be stopped and read.
    pub(super) fn looks(&self) -> bool {
        matches!(self.sight, Sight::Look { .. })
    }

    /// Lets the workgroup go. Returns a warning, if the others never came to rest.
    pub(super) fn release(self, probe: &Agent) -> Result<Option<String>> {
        probe.hold_workgroup(None)?;
        probe.resume(self.waves)?;
        Ok(self.warning)
    }
}
