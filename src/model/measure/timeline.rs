//! One trial, with everything on the host's clock.

use serde::{Deserialize, Serialize};

use super::Params;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Timeline {
    pub(crate) title: String,
    pub(crate) params: Params,
    /// How far the workgroups' tracks may be shifted against the others.
    pub(crate) clock_error_ns: u64,
    pub(crate) tracks: Vec<Track>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Track {
    pub(crate) kind: TrackKind,
    pub(crate) name: String,
    /// In order, and never overlapping.
    pub(crate) spans: Vec<Span>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum TrackKind {
    Probe,
    Dbgapi,
    Driver,
    Workgroup,
}

/// A stretch of time since the timeline's start.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Span {
    pub(crate) activity: Activity,
    pub(crate) start_ns: u64,
    pub(crate) end_ns: u64,
    /// The consecutive calls that it stands for, on the tracks of dbgapi and the driver.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) calls: Option<u32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Activity {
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
    pub(crate) fn label(self) -> &'static str {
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
