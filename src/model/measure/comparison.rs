//! What changed between two measurements.

use serde::Serialize;

use super::metric::Unit;
use super::{Experiment, Params};
use crate::model::environment::Environment;

/// The JSON of `compare`, for two results of `measure`.
#[derive(Debug, Serialize)]
pub(crate) struct Comparison {
    pub(crate) experiment: Experiment,
    pub(crate) before: Environment,
    pub(crate) after: Environment,
    /// The smallest change that counts, as a fraction.
    pub(crate) threshold: f64,
    pub(crate) changes: Vec<Change>,
    /// Differences between the two runs, other than their figures.
    pub(crate) warnings: Vec<String>,
}

impl Comparison {
    pub(crate) fn count(&self, verdict: Verdict) -> usize {
        let changes = self.changes.iter();
        changes.filter(|change| change.verdict == verdict).count()
    }
}

#[derive(Debug, Serialize)]
pub(crate) struct Change {
    pub(crate) metric: String,
    pub(crate) params: Params,
    pub(crate) unit: Unit,
    /// The medians.
    pub(crate) before: f64,
    pub(crate) after: f64,
    /// As a fraction of `before`; `None` if that is zero.
    pub(crate) change: Option<f64>,
    /// Of a change beyond the threshold, in the direction that the medians moved.
    pub(crate) p_value: f64,
    pub(crate) verdict: Verdict,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Verdict {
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
