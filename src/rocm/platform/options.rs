//! What a user may choose about the platform.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{GpuSpec, Platform, ProgramPlatform};
use crate::Result;
use crate::rocm::install::{Prefix, Stack, library};

pub(super) const GPU_VARIABLE: &str = "WAVEPROBE_GPU";
pub(super) const ROCM_VARIABLE: &str = "WAVEPROBE_ROCM";
pub(crate) const DBGAPI_VARIABLE: &str = "WAVEPROBE_DBGAPI";
pub(super) const DEVICE_VARIABLE: &str = "WAVEPROBE_DEVICE";

/// Which GPU and which ROCm a process is prepared for.
///
/// The default takes hardware where there is some, and the software GPU elsewhere. It follows the
/// variables `WAVEPROBE_GPU`, `WAVEPROBE_ROCM`, `WAVEPROBE_DBGAPI` and `WAVEPROBE_DEVICE`. A bad
/// value is reported when the options are used.
#[derive(Debug, Clone)]
#[non_exhaustive]
#[must_use]
pub struct Options {
    gpu: String,
    device: String,
    pub(super) rocm: Option<PathBuf>,
    pub(super) dbgapi: Option<PathBuf>,
    pub(super) gpus_needed: usize,
    pub(super) cus_wanted: Option<usize>,
    pub(super) setup: bool,
    pub(super) env: Vec<(OsString, OsString)>,
    pub(super) deadline: Duration,
}

impl Default for Options {
    fn default() -> Self {
        let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
        let text = |name| variable(name).map(|value| value.to_string_lossy().into_owned());
        // Below `soft` and `exec`, the two paths may only tell of a default that nobody asked for.
        let outer = ProgramPlatform::inherited();
        let (rocm, dbgapi) = outer.as_ref().map(Platform::defaults).unwrap_or_default();
        let path = |name, default: Option<&Path>| {
            let value = variable(name).map(PathBuf::from);
            value.filter(|value| Some(&**value) != default)
        };
        Self {
            gpu: text(GPU_VARIABLE).unwrap_or_else(|| "auto".into()),
            device: text(DEVICE_VARIABLE).unwrap_or_else(|| "0".into()),
            rocm: path(ROCM_VARIABLE, rocm),
            dbgapi: path(DBGAPI_VARIABLE, dbgapi),
            gpus_needed: 1,
            cus_wanted: None,
            setup: false,
            env: Vec::new(),
            deadline: Duration::from_secs(300),
        }
    }
}

impl Options {
    /// Chooses the GPU: `auto`, `hw` or `soft[:ARCH][,count=N][,cus=N][,seed=N][,gws=replay|keep]`.
    pub fn gpu(mut self, spec: impl Into<String>) -> Self {
        self.gpu = spec.into();
        self
    }

    /// Uses the ROCm under this prefix, or an installed one of a version such as `7.2`.
    pub fn rocm(mut self, prefix: impl Into<PathBuf>) -> Self {
        self.rocm = Some(prefix.into());
        self
    }

    /// Uses this build of amd-dbgapi: a file, or an installed version such as `0.70`.
    pub fn dbgapi(mut self, library: impl Into<PathBuf>) -> Self {
        self.dbgapi = Some(library.into());
        self
    }

    /// Uses the GPU with this index.
    pub fn device(mut self, index: usize) -> Self {
        self.device = index.to_string();
        self
    }

    /// Says how many GPUs the job needs. A software GPU without a `count` gets that many; where
    /// there are fewer, the job is [`Unsupported`](crate::ErrorKind::Unsupported).
    pub fn gpus_needed(mut self, count: usize) -> Self {
        self.gpus_needed = count.max(1);
        self
    }

    /// Gives a software GPU without a `cus` this many compute units, or as many as it can have.
    pub(crate) fn cus_wanted(mut self, count: usize) -> Self {
        self.cus_wanted = Some(count);
        self
    }

    /// Installs ROCm's libraries into the private prefix first, if they are needed.
    pub fn setup(mut self, setup: bool) -> Self {
        self.setup = setup;
        self
    }

    /// Sets a variable in the prepared process.
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// Limits how long [`isolated`](Self::isolated) may run. The default is five minutes.
    pub fn deadline(mut self, deadline: Duration) -> Self {
        self.deadline = deadline;
        self
    }

    /// The prefix or the version that was asked for.
    pub(crate) fn named_rocm(&self) -> Option<&Path> {
        self.rocm.as_deref()
    }

    /// Whether no ROCm was asked for, by its name or by a set-up.
    pub(super) fn leaves_rocm_open(&self) -> bool {
        self.rocm.is_none() && !self.setup
    }

    /// The version that was asked for. A folder of the same name wins.
    pub(super) fn rocm_version(&self) -> Option<Vec<u32>> {
        let name = self.named_rocm().filter(|name| !name.is_dir())?;
        library::parse_version(name.to_str()?)
    }

    /// The stack of our own that was asked for, by its version or its prefix.
    pub(crate) fn stack(&self) -> Option<Stack> {
        if let Some(version) = self.rocm_version() {
            return Stack::of_version(&version);
        }
        let root = self.named_rocm()?.canonicalize().ok()?;
        let is_it = |prefix: &Prefix| prefix.root().canonicalize().is_ok_and(|own| own == root);
        Some(Prefix::all().ok()?.into_iter().find(is_it)?.stack())
    }

    /// The GPU that was asked for.
    pub(crate) fn gpu_spec(&self) -> Result<GpuSpec> {
        self.gpu.parse()
    }

    pub(super) fn device_index(&self) -> Result<usize> {
        let bad = |_| format!("{DEVICE_VARIABLE} is `{}`, not a GPU's index", self.device);
        self.device
            .parse()
            .map_err(bad)
            .map_err(crate::Error::input)
    }
}
