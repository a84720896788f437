//! One trial, with everything on the host's clock.

use serde::{Deserialize, Serialize};

use super::Params;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Timeline {
    pub title: String,
    pub params: Params,
    /// How far the workgroups' tracks may be shifted against the others.
    pub clock_error_ns: u64,
    pub tracks: Vec<Track>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Track {
    pub kind: TrackKind,
    pub name: String,
    /// In order, and never overlapping.
    pub spans: Vec<Span>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TrackKind {
    Probe,
    Dbgapi,
    Driver,
    Workgroup,
}

/// A stretch of time since the timeline's start.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Span {
    pub activity: Activity,
    pub start_ns: u64,
    pub end_ns: u64,
    /// The consecutive calls that it stands for, on the tracks of dbgapi and the driver.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub calls: Option<u32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Activity {
    Running,
    InBarrier,
    Stopped,
    Hold,
    Cycle,
    List,
    Stop,
    Events,
    Read,
    Resume,
    SuspendIoctl,
    Suspended,
    ResumeIoctl,
    OtherIoctl,
}

impl Activity {
    pub fn label(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::InBarrier => "in the barrier",
            Self::Stopped => "stopped",
            Self::Hold => "hold",
            Self::Cycle => "cycle",
            Self::List => "list waves",
            Self::Stop => "stop waves",
            Self::Events => "fetch events",
            Self::Read => "read waves",
            Self::Resume => "resume waves",
            Self::SuspendIoctl => "suspend ioctl",
            Self::Suspended => "queue suspended",
            Self::ResumeIoctl => "resume ioctl",
            Self::OtherIoctl => "other ioctl",
        }
    }
}
