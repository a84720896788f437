//! Which ROCm and which GPU this process runs on.
//!
//! The library path and the preloaded library take effect only when a process starts. So the
//! options are resolved once, by whoever starts the process, and the process reads the answer from
//! its environment as its [`Platform`]. Nothing is chosen twice.

pub mod disassembler;
pub mod hardware;
mod installation;
pub mod library;
pub mod loaded;
pub mod lower;
pub mod own;
pub mod places;
mod spec;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{env, fmt};

use serde::{Deserialize, Serialize};

use crate::model::environment::{Dbgapi, Environment, Gpu, GpuKind, Rocm};
use crate::tap::Tap;
use crate::{Error, Result};
pub use hardware::driver_index;
pub use installation::{Installation, extend_library_path, variable_of};
pub use spec::{GpuSpec, SoftGpu};

/// Holds the [`Platform`], as JSON.
pub const PLATFORM_VARIABLE: &str = "WAVEPROBE_PLATFORM";

/// Tells the preloaded library to start a software GPU.
pub const SOFT_GPU_VARIABLE: &str = "WAVEPROBE_SOFT_GPU";

/// What a user's program was started on. It may bring the machine's only ROCm with it.
pub type ProgramPlatform = Platform<Option<Installation>>;

/// What a prepared process runs on.
#[derive(Debug, Serialize, Deserialize)]
pub struct Platform<I = Installation> {
    pub installation: I,
    /// The parts of the installation that hold whatever a program would find by itself.
    pub named_rocm: Option<PathBuf>,
    pub named_dbgapi: Option<PathBuf>,
    #[serde(with = "spec::as_text")]
    pub software: Option<SoftGpu>,
    pub device: usize,
    pub preload: PathBuf,
}

impl Platform {
    /// The platform of this process, which `Options` must have started.
    pub fn current() -> Result<&'static Self> {
        static CURRENT: OnceLock<Result<Platform, String>> = OnceLock::new();
        let current = CURRENT.get_or_init(Self::read).as_ref();
        current.map_err(|message| Error::environment(message.as_str()))
    }

    fn read() -> Result<Self, String> {
        let text = env::var(PLATFORM_VARIABLE).map_err(|_| {
            "this process was not prepared for a GPU; run this code inside \
             `waveprobe::isolated(|| ...)`"
        })?;
        if ProgramPlatform::inherited().is_some_and(|it| it.installation.is_none()) {
            return Err("ROCm is not installed; run `waveprobe setup`".into());
        }
        let platform: Self = serde_json::from_str(&text)
            .map_err(|error| format!("{PLATFORM_VARIABLE} is not this waveprobe's: {error}"))?;
        verify(&platform.preload)?;
        Ok(platform)
    }

    pub fn installation(&self) -> &Installation {
        &self.installation
    }

    /// Labels a result, given what the libraries said of themselves.
    pub fn environment(&self, arch: &str, count: usize, dbgapi: &str) -> Environment {
        Environment {
            gpu: self.gpu(arch, count),
            dbgapi: Dbgapi {
                version: dbgapi.to_owned(),
                path: self.installation.dbgapi.clone(),
            },
            rocm: Rocm {
                path: self.installation.root.clone(),
                ..loaded::rocm(None)
            },
        }
    }
}

impl ProgramPlatform {
    /// The platform that this process, or an ancestor, was started on.
    pub fn inherited() -> Option<Self> {
        serde_json::from_str(&env::var(PLATFORM_VARIABLE).ok()?).ok()
    }

    /// The platform that has been chosen for `command`.
    pub fn of(command: &std::process::Command) -> Result<Self> {
        let text = variable_of(command, PLATFORM_VARIABLE);
        serde_json::from_slice(text.as_encoded_bytes()).map_err(Error::failed)
    }

    /// The installation's prefix and its dbgapi, each unless it was named.
    pub fn defaults(&self) -> (Option<&Path>, Option<&Path>) {
        let unless =
            |named: &Option<PathBuf>| self.installation.as_ref().filter(|_| named.is_none());
        (
            unless(&self.named_rocm).map(|it| &*it.root),
            unless(&self.named_dbgapi).map(|it| &*it.dbgapi),
        )
    }

    /// Labels the result of a program that no probe saw, and so names no library as loaded.
    pub fn unobserved(&self) -> Environment {
        let arch = self.software().map(|gpu| gpu.arch());
        Environment {
            gpu: self.gpu(arch.as_deref().unwrap_or("unknown"), 0),
            dbgapi: Dbgapi {
                version: "not loaded".into(),
                path: PathBuf::new(),
            },
            rocm: Rocm::default(),
        }
    }
}

impl<I> Platform<I> {
    /// The preloaded library.
    pub fn library(&self) -> &Path {
        &self.preload
    }

    pub fn is_software(&self) -> bool {
        self.software.is_some()
    }

    /// The software GPU's settings, or `None` on hardware.
    pub fn software(&self) -> Option<&SoftGpu> {
        self.software.as_ref()
    }

    /// The index of the GPU to use, as HIP counts them.
    pub fn device(&self) -> usize {
        self.device
    }

    fn gpu(&self, arch: &str, count: usize) -> Gpu {
        Gpu {
            kind: if self.is_software() {
                GpuKind::Software
            } else {
                GpuKind::Hardware
            },
            arch: arch.to_owned(),
            count,
            spec: self.software().map(|gpu| format!("soft:{gpu}")),
        }
    }
}

/// Checks that the dynamic loader took the library: it only warns when it cannot.
fn verify(library: &Path) -> Result<(), String> {
    if Tap::find().is_some() {
        return Ok(());
    }
    Err(format!(
        "{} was not preloaded; check that nothing resets LD_PRELOAD or LD_LIBRARY_PATH, and that \
         its file system allows execution (WAVEPROBE_CACHE names another cache)",
        library.display()
    ))
}

/// Tells the user what is going on, on standard error.
pub fn notice(message: impl fmt::Display) {
    // Losing a notice is no reason to stop.
    let _ = writeln!(io::stderr(), "waveprobe: {message}");
}
