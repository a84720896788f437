//! Which ROCm and which GPU a process runs on.
//!
//! The library path and the preloaded library take effect only when a process starts. So
//! [`Options`] are resolved once, by whoever starts the process, and the process reads the answer
//! from its environment as its [`Platform`]. Nothing is chosen twice.

mod alias;
mod hardware;
mod installation;
mod isolate;
mod options;
mod preload;
mod prepare;
mod spec;

use std::env;
use std::path::PathBuf;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

pub(crate) use super::install::cache_dir;
use crate::model::environment::{Dbgapi, Environment, Gpu, GpuKind, Rocm};
use crate::{Error, Result};
pub(crate) use hardware::driver_index;
pub(crate) use installation::Installation;
pub(crate) use isolate::end_with_this_thread;
pub use isolate::isolated;
pub use options::Options;
pub(crate) use preload::library;
pub(crate) use spec::{GpuSpec, SoftGpu};

/// Holds the [`Platform`], as JSON.
const PLATFORM_VARIABLE: &str = "WAVEPROBE_PLATFORM";

/// What a prepared process runs on.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Platform {
    installation: Installation,
    software: Option<SoftGpu>,
    device: usize,
    preload: PathBuf,
}

impl Platform {
    /// The platform of this process, which [`Options`] must have started.
    pub(crate) fn current() -> Result<&'static Self> {
        static CURRENT: OnceLock<Result<Platform, String>> = OnceLock::new();
        let current = CURRENT.get_or_init(Self::read).as_ref();
        current.map_err(|message| Error::environment(message.as_str()))
    }

    fn read() -> Result<Self, String> {
        let text = env::var(PLATFORM_VARIABLE).map_err(|_| {
            "this process was not prepared for a GPU; run this code inside \
             `waveprobe::isolated(|| ...)`"
        })?;
        let platform: Self = serde_json::from_str(&text)
            .map_err(|error| format!("{PLATFORM_VARIABLE} is not this waveprobe's: {error}"))?;
        preload::verify(&platform.preload)?;
        Ok(platform)
    }

    /// The platform that [`Options::command`] has chosen for `command`.
    pub(crate) fn of(command: &std::process::Command) -> Result<Self> {
        let text = installation::variable_of(command, PLATFORM_VARIABLE);
        serde_json::from_slice(text.as_encoded_bytes()).map_err(Error::failed)
    }

    /// The preloaded library.
    pub(crate) fn library(&self) -> &std::path::Path {
        &self.preload
    }

    pub(crate) fn installation(&self) -> &Installation {
        &self.installation
    }

    pub(crate) fn is_software(&self) -> bool {
        self.software.is_some()
    }

    /// The software GPU's settings, or `None` on hardware.
    pub(crate) fn software(&self) -> Option<&SoftGpu> {
        self.software.as_ref()
    }

    /// The index of the GPU to use, as HIP counts them.
    pub(crate) fn device(&self) -> usize {
        self.device
    }

    /// Labels a result, given what the libraries said of themselves.
    pub(crate) fn environment(&self, arch: &str, count: usize, dbgapi: &str) -> Environment {
        Environment {
            gpu: Gpu {
                kind: if self.is_software() {
                    GpuKind::Software
                } else {
                    GpuKind::Hardware
                },
                arch: arch.to_owned(),
                count,
                spec: self.software().map(|gpu| format!("soft:{gpu}")),
            },
            dbgapi: Dbgapi {
                version: dbgapi.to_owned(),
                path: self.installation.dbgapi.clone(),
            },
            rocm: Rocm {
                path: self.installation.root.clone(),
            },
        }
    }
}
