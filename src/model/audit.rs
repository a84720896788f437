//! All that the owner of a GPU can tell us of it, in one result.

use serde::{Deserialize, Serialize};

use super::measure::{Measurement, Observation};
use super::suite::Suite;

/// How one of the audit's commands went.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Step {
    pub(crate) command: String,
    /// As the system words it: `exit status: 0`.
    pub(crate) status: String,
    /// The end of its standard error, if it failed.
    pub(crate) error: Option<String>,
}

/// The JSON of `audit`. A part is `None` if its command wrote no result.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Audit {
    pub(crate) environment: Option<super::environment::Environment>,
    pub(crate) assumptions: Vec<Observation>,
    pub(crate) steps: Vec<Step>,
    pub(crate) doctor: Option<serde_json::Value>,
    pub(crate) check: Option<Suite>,
    pub(crate) suspend: Option<Measurement>,
    pub(crate) barrier: Option<Measurement>,
}
