//! The result of running a kernel or a program under the probe.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::barrier::Barrier;
use super::dispatch::Dispatch;
use super::dump::Dump;
use super::elements::Elements;
use super::environment::Environment;
use super::stops::Stops;
use super::wait::{Queued, Waiters};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum VerdictKind {
    Completed,
    WrongResult,
    Fault,
    ExitedBeforeBarrier,
    NotCoResident,
    MissingGrid,
    HeldByProbe,
    Spinning,
    HostBlocked,
    RuntimeDefect,
    ProbeFailed,
    Unknown,
}

impl VerdictKind {
    /// Whether it is given only to work that does not end. `Unknown` may be.
    pub fn is_hang(self) -> bool {
        !matches!(
            self,
            Self::Completed | Self::WrongResult | Self::Fault | Self::ProbeFailed
        )
    }
}

impl fmt::Display for VerdictKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Verdict {
    pub kind: VerdictKind,
    pub summary: String,
    /// Of a fault, where it is certain.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<super::fault::Cause>,
    /// The workgroups to blame.
    pub workgroups: Vec<[u32; 3]>,
    #[serde(default)]
    pub evidence: Vec<Evidence>,
    #[serde(default)]
    pub waits: Vec<Waiters>,
    #[serde(default)]
    pub queued: Vec<Queued>,
}

impl Verdict {
    pub fn new(kind: VerdictKind, summary: impl Into<String>, workgroups: Vec<[u32; 3]>) -> Self {
        Self {
            kind,
            summary: summary.into(),
            cause: None,
            workgroups,
            evidence: Vec::new(),
            waits: Vec::new(),
            queued: Vec::new(),
        }
    }
}

/// One line of a diagnosis.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Evidence {
    /// How many workgroups `text` describes, of the dispatch that the last line without a count named.
    pub workgroups: Option<u64>,
    pub text: String,
    /// What they wait for, which follows `text` on its line.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
}

impl Evidence {
    pub fn remark(text: String) -> Self {
        Self {
            workgroups: None,
            text,
            detail: None,
        }
    }
}

/// The user's program, under `exec`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Program {
    pub command: Vec<String>,
    /// Both are `None` while it runs.
    pub exit_code: Option<i32>,
    pub signal: Option<i32>,
}

impl Program {
    /// The verdict on a program in which the probe found nothing wrong.
    pub fn verdict(&self) -> Verdict {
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
pub struct Driver {
    pub suspends: u64,
    pub resumes: u64,
    pub suspend_ns: u64,
    pub resume_ns: u64,
    pub ioctls: u64,
}

/// The JSON of `run` and `exec`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Outcome {
    pub environment: Environment,
    pub stops: Stops,
    pub dispatches: Vec<Dispatch>,
    pub barrier: Barrier,
    pub buffers: Vec<Elements>,
    pub driver: Option<Driver>,
    pub warnings: Vec<String>,
    pub verdict: Verdict,
    /// The last dump. The barrier view is of the same moment.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dump: Option<Dump>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub program: Option<Program>,
}

impl Outcome {
    /// The word that stands for the verdict in text. The JSON calls any status of a program but 0 a
    /// wrong result, but the probe knows only that the program said it had failed.
    pub fn headline(&self) -> String {
        match (self.verdict.kind, &self.program) {
            (VerdictKind::WrongResult, Some(_)) => "failed".into(),
            (kind, _) => kind.to_string(),
        }
    }
}
