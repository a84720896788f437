//! What a diagnosis knows beyond the waves' stops.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::sample::Sample;
use super::stop::Stop;
use super::wait::{Queued, Rehearsal};

/// A sample, with what its waves wait for and what its dispatches need of their GPUs.
#[derive(Debug, Default)]
pub struct Survey {
    pub sample: Sample,
    /// By [`Stop::position`].
    pub waits: HashMap<Position, Wait>,
    /// By dispatch.
    pub grids: HashMap<u64, Grid>,
    pub rehearsals: HashMap<Identity, Rehearsal>,
    /// By dispatch and place, the absent workgroups that belong to a barrier other than they seem to.
    pub cleared: HashSet<(u64, u64)>,
    pub queued: Vec<Queued>,
}

/// A wave's dispatch, workgroup and number.
pub type Identity = (Option<u64>, Option<[u32; 3]>, Option<u32>);

impl Stop {
    #[doc(hidden)]
    pub fn identity(&self) -> Identity {
        (self.dispatch, self.workgroup, self.wave)
    }
}

/// A pc, and the calls that led to it.
pub type Position = (u64, Arc<[u64]>);

impl Survey {
    pub fn rehearsal_of(&self, stop: &Stop) -> Option<&Rehearsal> {
        self.rehearsals.get(&stop.identity())
    }

    pub fn wait_of(&self, stop: &Stop) -> Option<&Wait> {
        self.waits.get(&stop.position())
    }
}

/// What a wave that makes no progress is waiting for, judged by the code around it.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Wait {
    pub kind: WaitKind,
    /// The user's line, or else `function+offset`. It is the same throughout one barrier or loop.
    pub at: Arc<str>,
}

/// In the order in which they speak for a workgroup.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum WaitKind {
    /// The device library's wait for the other GPUs.
    MultiGridSync,
    /// The device library's wait for the other workgroups.
    GridSync,
    /// A loop that no atomic operation leads to.
    Loop,
    /// A loop after an atomic operation, which may be a hand-written barrier.
    Arrival,
    /// Code that is neither a loop nor a barrier that we know.
    Other,
    WorkgroupBarrier,
}

#[derive(Debug, Clone, Default)]
pub struct Grid {
    pub footprint: Option<Footprint>,
    /// In a multi-grid launch, this grid's rank and the number of grids.
    pub rank: Option<(u32, u32)>,
    /// Whether the record that holds the grid barrier's counter lies within the kernel's arguments.
    pub record_is_overwritten: bool,
}

/// The size of a GPU, and what each wave of a kernel takes of it.
#[derive(Debug, Clone)]
pub struct Footprint {
    pub arch: String,
    pub simds: u64,
    pub waves_per_simd: u64,
    pub lanes: u64,
    /// `COMPUTE_PGM_RSRC1`, from the kernel descriptor.
    pub resources: u32,
    /// For each work-item.
    pub scratch_bytes: u64,
}

/// One wave at one moment, reduced to what tells whether it has changed.
#[derive(Debug, Clone)]
pub struct Pulse {
    pub wave: u64,
    pub position: Position,
    /// A checksum of its registers and its stack.
    pub state: u32,
}
