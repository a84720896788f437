//! What `waveprobe sites` finds in a file. Addresses are the code object's own, in hexadecimal.

use serde::{Deserialize, Serialize};

use super::value::ScalarType;
use crate::arch::Limit;

#[derive(Debug, Serialize, Deserialize)]
pub struct Listing {
    /// Every result has this key. No GPU takes part in a listing, so it is null.
    #[serde(default)]
    pub environment: (),
    pub file: String,
    pub code_objects: Vec<ListedObject>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ListedObject {
    /// The architecture, with a bundle's features: `gfx90a:xnack-`.
    pub target: String,
    pub kernels: Vec<ListedKernel>,
    pub sites: Vec<ListedSite>,
    /// The `s_nop`s that the source wrote, other than sites.
    #[serde(default)]
    pub inline_nops: Vec<Position>,
    /// Those of which it is not known whether the source or the compiler wrote them.
    #[serde(default)]
    pub candidate_nops: Vec<CandidateNop>,
    pub barriers: Vec<ListedBarrier>,
    /// What could not be read.
    pub warnings: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ListedKernel {
    pub name: String,
    pub symbol: String,
    pub signature: String,
    pub address: String,
    pub wavefront_size: u32,
    pub max_workgroup_size: u32,
    pub vgprs: u32,
    pub agprs: u32,
    pub sgprs: u32,
    pub lds_bytes: u32,
    pub scratch_bytes: u32,
    /// `gws`, `atomic` or `unknown`, if the kernel may sync its grid.
    pub grid_sync: Option<String>,
    pub multi_grid_sync: bool,
    /// `None` where the code does not tell the size of a compute unit.
    #[serde(default)]
    pub occupancy: Option<ListedOccupancy>,
}

/// How much of a kernel is resident at once, with its largest workgroup and no dynamic LDS.
#[derive(Debug, Serialize, Deserialize)]
pub struct ListedOccupancy {
    pub waves_per_simd: u64,
    /// The most waves that a SIMD holds of any kernel.
    pub wave_slots: u64,
    /// On `compute_units` of them, which is 2 in WGP mode and otherwise 1.
    pub workgroups: u64,
    pub compute_units: u64,
    pub limit: Limit,
}

/// An instruction's place in the code and in the source.
#[derive(Debug, Serialize, Deserialize)]
pub struct Position {
    pub address: String,
    pub function: String,
    /// Bytes from the function's start, as `--break FUNCTION+OFFSET` takes them.
    pub offset: u64,
    pub source: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ListedSite {
    pub name: String,
    #[serde(flatten)]
    pub position: Position,
    pub values: Vec<ListedValue>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ListedValue {
    pub name: String,
    #[serde(rename = "type")]
    pub ty: ScalarType,
    /// `v3` or `s[4:5]`; `None` for a constant.
    pub register: Option<String>,
    pub constant: Option<super::value::Value>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct CandidateNop {
    #[serde(flatten)]
    pub position: Position,
    pub reason: String,
}

/// A barrier as the source has it: a whole grid sync is one.
#[derive(Debug, Serialize, Deserialize)]
pub struct ListedBarrier {
    /// `workgroup`, `grid` or `multi-grid`.
    pub kind: String,
    /// `gws` or `atomic`; `None` for a workgroup's barrier.
    pub mechanism: Option<String>,
    /// In the user's code: the barrier itself, or the call that leads to it.
    #[serde(flatten)]
    pub position: Position,
    /// The `s_barrier`s that it may lead to, or its first grid step: a polling loop's `s_sleep`.
    pub waits_at: Vec<String>,
}
