//! All that the owner of a GPU can tell us of it, in one result.

use serde::{Deserialize, Serialize};

use super::measure::{Measurement, Observation};
use super::suite::Suite;

/// How one of the audit's commands went.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Step {
    pub command: String,
    /// As the system words it: `exit status: 0`.
    pub status: String,
    /// The end of its standard error, if it failed.
    pub error: Option<String>,
}

/// The JSON of `audit`. A part is `None` if its command wrote no result.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Audit {
    pub environment: Option<super::environment::Environment>,
    pub assumptions: Vec<Observation>,
    pub steps: Vec<Step>,
    pub doctor: Option<serde_json::Value>,
    pub check: Option<Suite>,
    pub suspend: Option<Measurement>,
    pub barrier: Option<Measurement>,
}
