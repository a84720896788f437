//! `--hang-after`: looking at the waves now and then, until they have made no progress for long.
//!
//! Time counts only while the GPU runs. A look that finds progress reads a few waves; all are read
//! only when those few stand still.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use crate::Agent;
use crate::Result;
use crate::diagnose::Watch;
use crate::diagnose::progress::{Finding, History};
use crate::engine::Memory;

/// How many looks a stall takes.
const LOOKS: u32 = 4;
const SHORTEST_PERIOD: Duration = Duration::from_millis(10);
/// After a stall, waves that have not come back to a state are looked at this often, so many times.
const BURST: (Duration, u32) = (Duration::from_millis(2), 400);

static COPIES: AtomicU64 = AtomicU64::new(0);

/// Notes that the program has started a copy, which may run on an engine that dbgapi does not show.
pub fn note_copy() {
    COPIES.fetch_add(1, Ordering::Relaxed);
}

/// What counts as a hang.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Patience {
    pub(crate) time: Duration,
    /// Whether waves that the probe holds can be the cause.
    pub(crate) with_holds: bool,
    /// Whether having no waves at all is a stall.
    pub(crate) with_none: bool,
}

pub(super) struct Watchdog {
    patience: Patience,
    memory: Memory,
    /// The count of copies at the last look, and when other work was last seen to start.
    copies: u64,
    busy_at: Option<Duration>,
    met_holds: bool,
    /// How long the GPU has run between looks, and how long it had when it fell quiet.
    clock: Duration,
    quiet_since: Option<Duration>,
    /// The looks since the stall was long enough.
    overtime: u32,
    looked: Instant,
    due: Instant,
}

impl Watchdog {
    pub(super) fn new(patience: Patience) -> Self {
        let now = Instant::now();
        let mut memory = Memory::default();
        memory.history = History::new(patience.time / 2);
        Self {
            patience,
            memory,
            copies: COPIES.load(Ordering::Relaxed),
            busy_at: None,
            met_holds: false,
            clock: Duration::ZERO,
            quiet_since: None,
            overtime: 0,
            looked: now,
            due: now + period(patience),
        }
    }

    /// Leaves the GPU alone for a whole stall's time first.
    pub(super) fn late(self) -> Self {
        Self {
            due: self.looked + self.patience.time,
            ..self
        }
    }

    pub(super) fn due(&self) -> Instant {
        self.due
    }

    /// Whether some wave has been at a new pc in every look, long after a stall would be certain.
    pub(super) fn is_baffled(&self) -> bool {
        self.overtime > BURST.1
    }

    /// Whether the last look found waves that the probe holds.
    pub(super) fn met_holds(&self) -> bool {
        self.met_holds
    }

    /// How long the GPU has run under watch.
    pub(super) fn age(&self) -> Duration {
        self.clock
    }

    /// For how long each dispatch has looked stuck.
    pub(super) fn still_for(&self) -> BTreeMap<u64, Duration> {
        let all = self.memory.stillness.all();
        all.map(|(dispatch, since)| (dispatch, self.clock - since))
            .collect()
    }

    /// What the last `span` of the watch has shown.
    pub(super) fn watch(&self, span: Duration) -> Watch {
        let still = self.still_for().into_iter();
        let still = still.filter(|still| still.1 >= span && !still.1.is_zero());
        Watch {
            still: still.map(|still| still.0).collect(),
            is_busy: self.busy_at.is_some_and(|at| self.clock - at < span),
        }
    }

    /// Leaves out the time since the last look, for which the GPU was suspended.
    pub(super) fn restart_clock(&mut self) {
        self.looked = Instant::now();
        self.due = self.looked + period(self.patience);
    }

    /// Takes it that there has just been progress.
    pub(super) fn reset(&mut self) {
        (self.quiet_since, self.overtime) = (None, 0);
    }

    pub(super) fn look(&mut self, probe: &Agent) -> Result<Finding> {
        let start = Instant::now();
        self.clock += start - self.looked;
        let is_overdue =
            (self.quiet_since).is_some_and(|since| self.clock - since >= self.patience.time);
        if is_overdue && self.overtime == 0 {
            self.memory.history.doubt();
        }
        let narrow = (1..=BURST.1).contains(&self.overtime);
        let (mut finding, holds_any, memory) =
            probe.look(std::mem::take(&mut self.memory), self.clock, narrow)?;
        let copies = COPIES.load(Ordering::Relaxed);
        let is_busy = std::mem::replace(&mut self.copies, copies) != copies || memory.is_busy;
        if is_busy {
            self.busy_at = Some(self.clock);
        }
        if is_busy
            || (memory.history.is_empty() && !self.patience.with_none)
            || (holds_any && !self.patience.with_holds)
        {
            finding = Finding::Progress;
        }
        (self.memory, self.met_holds) = (memory, holds_any);

        self.restart_clock();
        if finding != Finding::Undecided {
            self.reset();
            // On a full GPU a look takes a while, and the program should still have most of the time.
            self.due = self.due.max(self.looked + 2 * (self.looked - start));
            return Ok(finding);
        }
        self.quiet_since.get_or_insert(self.clock);
        if is_overdue {
            if self.memory.history.undecided().is_empty() {
                return Ok(Finding::Stalled);
            }
            self.overtime += 1;
            if !self.is_baffled() {
                self.due = self.looked + BURST.0;
            }
        }
        Ok(Finding::Undecided)
    }
}

fn period(patience: Patience) -> Duration {
    (patience.time / LOOKS).max(SHORTEST_PERIOD)
}
