//! The result of running a kernel or a program under the probe.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::barrier::Barrier;
use super::dispatch::Dispatch;
use super::dump::Dump;
use super::environment::Environment;
use super::stops::Stops;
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

impl VerdictKind {
    /// Whether it is given only to work that does not end. `Unknown` may be.
    pub(crate) fn is_hang(self) -> bool {
        !matches!(self, Self::Completed | Self::WrongResult | Self::Fault)
    }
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
    #[serde(default)]
    pub(crate) evidence: Vec<Evidence>,
}

impl Verdict {
    pub(crate) fn new(
        kind: VerdictKind,
        summary: impl Into<String>,
        workgroups: Vec<[u32; 3]>,
    ) -> Self {
        Self {
            kind,
            summary: summary.into(),
            workgroups,
            evidence: Vec::new(),
        }
    }
}

/// One line of a diagnosis.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Evidence {
    /// How many workgroups `text` describes, of the dispatch that the last line without a count named.
    pub(crate) workgroups: Option<u64>,
    pub(crate) text: String,
}

impl Evidence {
    pub(crate) fn remark(text: String) -> Self {
        Self {
            workgroups: None,
            text,
        }
    }
}

/// The user's program, under `exec`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Program {
    pub(crate) command: Vec<String>,
    /// Both are `None` while it runs.
    pub(crate) exit_code: Option<i32>,
    pub(crate) signal: Option<i32>,
}

impl Program {
    /// The verdict on a program in which the probe found nothing wrong.
    pub(crate) fn verdict(&self) -> Verdict {
        let (kind, summary) = match (self.exit_code, self.signal) {
            (Some(0), _) => (VerdictKind::Completed, "ran to its end".to_owned()),
            (Some(code), _) => (
                VerdictKind::WrongResult,
                format!("exited with status {code}"),
            ),
            (None, Some(signal)) => (
                VerdictKind::Unknown,
                format!("was ended by signal {signal}"),
            ),
            (None, None) => (VerdictKind::Unknown, "had not ended".to_owned()),
        };
        Verdict::new(kind, format!("the program {summary}"), Vec::new())
    }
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
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Outcome {
    pub(crate) environment: Environment,
    pub(crate) stops: Stops,
    pub(crate) dispatches: Vec<Dispatch>,
    pub(crate) barrier: Barrier,
    pub(crate) buffers: Vec<Vec<Value>>,
    pub(crate) driver: Option<Driver>,
    pub(crate) warnings: Vec<String>,
    pub(crate) verdict: Verdict,
    /// The last dump. The barrier view is of the same moment.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) dump: Option<Dump>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) program: Option<Program>,
}
