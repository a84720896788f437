//! What `waveprobe doctor` finds on a machine.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::environment::{Dbgapi, Environment};

/// The JSON of `doctor`.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Findings {
    /// `None` if the examination did not come as far as a GPU.
    pub environment: Option<Environment>,
    pub checks: Vec<Check>,
    pub gpus: Vec<GpuFacts>,
    pub libraries: Vec<Loaded>,
    pub r_version: Option<i32>,
    pub dbgapi_installed: Vec<Dbgapi>,
    pub compiler: Option<Compiler>,
    pub cache: Option<PathBuf>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Check {
    pub name: String,
    pub status: Status,
    pub detail: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Pass,
    Fail,
    /// A limit of the GPU, which nothing can mend.
    Unsupported,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct GpuFacts {
    pub index: usize,
    pub name: String,
    pub target: String,
    pub compute_units: u32,
    pub wave_size: u32,
    pub cooperative: bool,
}

/// A library in the process.
#[derive(Debug, Serialize, Deserialize)]
pub struct Loaded {
    pub name: String,
    pub path: PathBuf,
    pub version: Option<String>,
    /// `None` if the linker left none, as in conda-forge's builds.
    pub build_id: Option<String>,
}

/// Where the compiler is. `setup` reports it too.
#[derive(Debug, Serialize, Deserialize)]
pub struct Compiler {
    pub hipcc: PathBuf,
    pub bin: PathBuf,
}
