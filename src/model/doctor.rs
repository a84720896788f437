//! What `waveprobe doctor` finds on a machine.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::environment::{Dbgapi, Environment};

/// The JSON of `doctor`.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Findings {
    /// `None` if the examination did not come as far as a GPU.
    pub(crate) environment: Option<Environment>,
    pub(crate) checks: Vec<Check>,
    pub(crate) gpus: Vec<GpuFacts>,
    pub(crate) libraries: Vec<Loaded>,
    pub(crate) r_version: Option<i32>,
    pub(crate) dbgapi_installed: Vec<Dbgapi>,
    pub(crate) compiler: Option<Compiler>,
    pub(crate) cache: Option<PathBuf>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Check {
    pub(crate) name: String,
    pub(crate) status: Status,
    pub(crate) detail: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Status {
    Pass,
    Fail,
    /// A limit of the GPU, which nothing can mend.
    Unsupported,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct GpuFacts {
    pub(crate) index: usize,
    pub(crate) name: String,
    pub(crate) target: String,
    pub(crate) compute_units: u32,
    pub(crate) wave_size: u32,
    pub(crate) cooperative: bool,
}

/// A library in the process.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Loaded {
    pub(crate) name: String,
    pub(crate) path: PathBuf,
    pub(crate) version: Option<String>,
    /// `None` if the linker left none, as in conda-forge's builds.
    pub(crate) build_id: Option<String>,
}

/// Where the compiler is. `setup` reports it too.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Compiler {
    pub(crate) hipcc: PathBuf,
    pub(crate) bin: PathBuf,
}
