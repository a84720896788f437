//! Finding and installing ROCm's libraries, and safe wrappers over those that launch kernels.

pub(crate) mod hip;
pub(crate) mod hsa;
pub(crate) mod install;
pub(crate) mod platform;

use crate::agent::loader_reason;
pub(crate) use crate::agent::{own_memory, tap};
