//! The clients' work on the built-in kernel, whose right answers are known.

use std::sync::Arc;
use std::time::Duration;

use super::resident::Grids;
use crate::agent::experiment::cycle::{self, Seen};
pub(crate) use crate::agent::experiment::cycle::{Client, Cycle};
use crate::measure::Interrupt;
use crate::{Error, Probe, Result};

#[derive(Clone)]
pub(in crate::measure) struct Work {
    grids: Arc<Grids>,
    work: cycle::Work,
}

impl Work {
    /// The grids must be running.
    pub(in crate::measure) fn new(
        probe: &Probe,
        grids: &Arc<Grids>,
        interrupt: Interrupt,
    ) -> Result<Self> {
        Ok(Self {
            work: cycle::Work::new(probe.link(), &grids.register, interrupt)?,
            grids: Arc::clone(grids),
        })
    }

    /// The same work, with a pause while the waves are stopped.
    pub(super) fn delayed(self, delay: Duration) -> Self {
        let work = self.work.delayed(delay);
        Self { work, ..self }
    }

    /// Runs a cycle. Unless it is `journalled`, the bare client's calls go straight to dbgapi.
    pub(in crate::measure) fn cycle(
        &self,
        probe: &Probe,
        client: Client,
        journalled: bool,
    ) -> Result<Cycle> {
        let grids = Arc::clone(&self.grids);
        // Every wave is stopped then, so a watcher's answer marks its first instructions afterwards.
        self.work
            .cycle(probe.link(), client, journalled, move || grids.ask())
    }

    /// Checks that the client read every lane of every wave rightly, and waits for the waves to
    /// run again. Returns the watchers' first readings of the clock, for each GPU.
    pub(in crate::measure) fn verify(
        &self,
        client: Client,
        cycle: &Cycle,
    ) -> Result<Vec<Vec<u64>>> {
        let wrong = |what| {
            Err(Error::failed(format!(
                "the {} client read {what}",
                client.name()
            )))
        };
        let expected = self.grids.shape.all_waves();
        if cycle.seen.len() != expected {
            return wrong(format!(
                "{} waves, and {expected} are resident",
                cycle.seen.len()
            ));
        }
        for Seen {
            workgroup,
            wave,
            pc,
            lanes,
        } in &cycle.seen
        {
            let first = self.grids.value_of(*workgroup, *wave);
            if lanes.iter().zip(first..).any(|(&read, held)| read != held) {
                return wrong(format!(
                    "{lanes:?} from {} of workgroup {workgroup}, wave {wave} at {pc:#x}, which counts up from {first}",
                    self.grids.register
                ));
            }
        }
        self.grids.answers()
    }
}
