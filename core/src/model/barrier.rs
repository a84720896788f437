//! The barrier view: where every workgroup of a grid is at one moment.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::dispatch::Mechanism;
use super::hex::Hex;
use super::stop::Place;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum WorkgroupState {
    /// The probe holds at least one of its waves.
    Held,
    Running,
    /// One of its waves waits for the other workgroups.
    GridBarrier,
    /// All its waves stand at an `s_barrier`.
    WorkgroupBarrier,
    Exited,
    NotStarted,
    Unknown,
}

impl fmt::Display for WorkgroupState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct WaveView {
    pub wave: u32,
    pub held: bool,
    pub place: Place,
    pub pc: Hex,
    pub source: Option<Arc<str>>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct WorkgroupView {
    pub gpu: usize,
    pub id: [u32; 3],
    pub state: WorkgroupState,
    pub waves: Vec<WaveView>,
}

/// A result's `barrier`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Barrier {
    /// `None` for a kernel with no grid sync.
    pub mechanism: Option<Mechanism>,
    /// First arrival to last release, in a launch with no breakpoint.
    pub undisturbed_ns: Option<u64>,
    /// The same in a launch that stops and holds, but does not look into the barrier.
    pub completion_ns: Option<u64>,
    /// Empty unless a view was taken.
    pub workgroups: Vec<WorkgroupView>,
    /// Workgroups with no waves that are left out of `workgroups`, because the grid is huge.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub workgroups_omitted: u64,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}
