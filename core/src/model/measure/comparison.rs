//! What changed between two measurements.

use serde::Serialize;

use super::metric::Unit;
use super::{Experiment, Params};
use crate::model::environment::Environment;

/// The JSON of `compare`, for two results of `measure`.
#[derive(Debug, Serialize)]
pub struct Comparison {
    pub experiment: Experiment,
    pub before: Environment,
    pub after: Environment,
    /// The smallest change that counts, as a fraction.
    pub threshold: f64,
    pub changes: Vec<Change>,
    /// Differences between the two runs, other than their figures.
    pub warnings: Vec<String>,
}

impl Comparison {
    pub fn count(&self, verdict: Verdict) -> usize {
        let changes = self.changes.iter();
        changes.filter(|change| change.verdict == verdict).count()
    }
}

#[derive(Debug, Serialize)]
pub struct Change {
    pub metric: String,
    pub params: Params,
    pub unit: Unit,
    /// The medians.
    pub before: f64,
    pub after: f64,
    /// As a fraction of `before`; `None` if that is zero.
    pub change: Option<f64>,
    /// Of a change beyond the threshold, in the direction that the medians moved.
    pub p_value: f64,
    pub verdict: Verdict,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Worse,
    Better,
    /// No change beyond the threshold was shown.
    Same,
    TooFewSamples,
}

impl std::fmt::Display for Verdict {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}
