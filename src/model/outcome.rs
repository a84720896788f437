//! The result of running a kernel or a program under the probe.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::barrier::Barrier;
use super::dispatch::Dispatch;
use super::environment::Environment;
use super::stop::Stop;
use super::value::Value;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum VerdictKind {
    Completed,
    WrongResult,
    Fault,
    ExitedBeforeBarrier,
    NotCoResident,
    MissingGrid,
    HeldByProbe,
    Spinning,
    HostBlocked,
    Unknown,
}

impl fmt::Display for VerdictKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Verdict {
    pub(crate) kind: VerdictKind,
    pub(crate) summary: String,
    /// The workgroups to blame.
    pub(crate) workgroups: Vec<[u32; 3]>,
}

/// What the probe cost the driver, from the tap.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Driver {
    pub(crate) suspends: u64,
    pub(crate) resumes: u64,
    pub(crate) suspend_ns: u64,
    pub(crate) resume_ns: u64,
    pub(crate) ioctls: u64,
}

/// The JSON of `run` and `exec`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Outcome {
    pub(crate) environment: Environment,
    pub(crate) stops: Vec<Stop>,
    pub(crate) dispatches: Vec<Dispatch>,
    pub(crate) barrier: Barrier,
    pub(crate) buffers: Vec<Vec<Value>>,
    pub(crate) driver: Option<Driver>,
    pub(crate) warnings: Vec<String>,
    pub(crate) verdict: Verdict,
}
