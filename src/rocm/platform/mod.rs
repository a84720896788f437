//! Choosing a ROCm and a GPU, and starting a process on them, which then knows its [`Platform`].

mod alias;
pub(crate) mod installation;
mod isolate;
mod options;
mod preload;
mod prepare;
mod program;

pub(crate) use super::install::cache_dir;
pub(crate) use crate::agent::platform::{
    GpuSpec, Installation, Platform, ProgramPlatform, SoftGpu,
};
use crate::agent::platform::{
    PLATFORM_VARIABLE, SOFT_GPU_VARIABLE, extend_library_path, hardware, variable_of,
};
pub use isolate::isolated;
pub(crate) use options::DBGAPI_VARIABLE;
pub use options::Options;
pub(crate) use preload::{LIBRARY, library, listed};
