//! What the probe has seen, and the result that is made of it.

use std::collections::HashSet;

use crate::diagnose::barrier::View;
use crate::model::barrier::Barrier;
use crate::model::dispatch::Dispatch;
use crate::model::dump::Dump;
use crate::model::environment::Environment;
use crate::model::outcome::{Outcome, Verdict};
use crate::model::stop::Stop;
use crate::model::stops::Stops;

/// A program may launch kernels for ever, so a result lists only so many.
const MOST_DISPATCHES: usize = 1 << 16;

#[derive(Default)]
pub struct Observation {
    /// Each wave's in order.
    pub stops: Stops,
    pub dispatches: Vec<Dispatch>,
    known: HashSet<u64>,
    pub view: Option<View>,
    pub dump: Option<Dump>,
    pub warnings: Vec<String>,
    /// Why the work will never end, if it has not.
    pub failure: Option<Verdict>,
}

impl Observation {
    pub(super) fn record(&mut self, stop: Stop) {
        if let Err(error) = self.stops.push(stop) {
            self.stops.skip(1);
            let folder = std::env::temp_dir();
            self.warn_of([format!(
                "stops were lost: cannot write in {}: {error}",
                folder.display()
            )]);
        }
    }

    /// Returns whether it is new.
    pub(super) fn add_dispatch(&mut self, dispatch: &Dispatch) -> bool {
        if self.dispatches.len() == MOST_DISPATCHES {
            self.warn_of([format!(
                "only the first {MOST_DISPATCHES} dispatches are listed"
            )]);
            return false;
        }
        let is_new = self.known.insert(dispatch.id);
        self.dispatches.extend(is_new.then(|| dispatch.clone()));
        is_new
    }

    /// Adds the warnings that have not been given yet.
    pub fn warn_of(&mut self, warnings: impl IntoIterator<Item = String>) {
        for warning in warnings {
            if !self.warnings.contains(&warning) {
                self.warnings.push(warning);
            }
        }
    }

    /// The result so far, which takes the stops with it.
    pub fn outcome(&mut self, environment: Environment, verdict: Verdict) -> Outcome {
        let view = self.view.clone().unwrap_or_default();
        let dumped = self.dump.iter().flat_map(|dump| &dump.dispatches);
        Outcome {
            environment,
            stops: std::mem::take(&mut self.stops),
            dispatches: self.dispatches.clone(),
            barrier: Barrier {
                mechanism: dumped
                    .chain(&self.dispatches)
                    .find_map(|dispatch| dispatch.sync),
                workgroups: view.workgroups,
                workgroups_omitted: view.omitted,
                ..Barrier::default()
            },
            buffers: Vec::new(),
            driver: None,
            warnings: self.warnings.clone(),
            verdict,
            dump: self.dump.clone(),
            program: None,
        }
    }
}
