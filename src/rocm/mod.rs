//! Finding, installing and loading ROCm's libraries, and safe wrappers over them.

pub mod dbgapi;
pub(crate) mod exit;
pub(crate) mod hip;
pub(crate) mod hiprtc;
pub(crate) mod hsa;
pub(crate) mod install;
pub(crate) mod own_memory;
pub(crate) mod platform;
pub(crate) mod tap;

/// Why a library did not load, in the dynamic loader's own words.
fn loader_reason(error: &libloading::Error) -> String {
    std::error::Error::source(error)
        .unwrap_or(error)
        .to_string()
}
