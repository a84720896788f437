//! Where a result came from.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// The GPU and the libraries behind a result. It displays as a label of one line.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Environment {
    /// The GPUs.
    pub gpu: Gpu,
    /// The build of amd-dbgapi.
    pub dbgapi: Dbgapi,
    /// The ROCm installation.
    pub rocm: Rocm,
}

/// The GPUs behind a result.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gpu {
    /// Silicon, or waveprobe's model of it.
    pub kind: GpuKind,
    /// The architecture, such as `gfx90a`.
    pub arch: String,
    /// How many GPUs the process saw.
    pub count: usize,
    /// For a software GPU, the value of `--gpu` that gives the same one, seed and all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spec: Option<String>,
}

/// Silicon, or waveprobe's model of it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum GpuKind {
    /// An AMD GPU.
    Hardware,
    /// The software GPU. Device times describe only the model.
    Software,
    /// The process showed no sure sign of either.
    Unknown,
}

/// A build of amd-dbgapi.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dbgapi {
    /// Its version, such as `0.77.2`.
    pub version: String,
    /// Its file.
    pub path: PathBuf,
}

/// The ROCm that a process loaded.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rocm {
    /// Its prefix.
    pub path: PathBuf,
    /// Its version, such as `7.2.4`, as far as its files tell it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// The file of the HSA runtime.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hsa: Option<PathBuf>,
    /// The file of HIP, if the process loaded it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hip: Option<PathBuf>,
    /// The file of comgr, through which dbgapi disassembles.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comgr: Option<PathBuf>,
}

impl fmt::Display for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let gpu = &self.gpu;
        match gpu.kind {
            GpuKind::Hardware => write!(f, "hardware GPU {}", gpu.arch)?,
            GpuKind::Software => write!(f, "software GPU {}", gpu.arch)?,
            GpuKind::Unknown => write!(f, "GPU {}, hardware or software", gpu.arch)?,
        }
        if let Some((_, settings)) = gpu.spec.as_deref().and_then(|spec| spec.split_once(',')) {
            write!(f, " ({settings})")?;
        }
        // The others may be of another kind.
        if gpu.count > 1 {
            write!(f, ", one of {}", gpu.count)?;
        }
        write!(f, ", dbgapi {}", self.dbgapi.version)
    }
}
