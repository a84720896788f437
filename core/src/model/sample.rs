//! Every wave of the process at one moment.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::dispatch::Dispatch;
use super::stop::Stop;

/// All waves, read within one suspension.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Sample {
    /// The dispatches that the waves belong to.
    pub dispatches: Vec<Arc<Dispatch>>,
    /// Waves that were stopped only to be read.
    pub running: Vec<Stop>,
    /// Waves that the probe was holding.
    pub held: Vec<Stop>,
}

impl Sample {
    /// Every wave, and whether it was held.
    pub fn waves(&self) -> impl Iterator<Item = (&Stop, bool)> {
        let running = self.running.iter().map(|stop| (stop, false));
        running.chain(self.held.iter().map(|stop| (stop, true)))
    }
}
