//! Keeps ROCm's exit handlers from crashing a process that has launched kernels.

use std::path::Path;

use super::{HipError, Result};

/// Takes a reference on ROCr that is never returned, so that HIP's exit does not shut it down.
///
/// ROCr 6.3 frees its scratch cache before its cooperative queue, which then frees its own scratch
/// again. Any cooperative kernel that uses the stack, as all do at -O0, can end in an abort.
pub(crate) fn keep_runtime_alive(hsa: &Path) -> Result<()> {
    // SAFETY: the path names the ROCr that HIP has loaded and started already.
    let api =
        unsafe { hsa_runtime_sys::Hsa::new(hsa) }.map_err(|error| HipError::load(hsa, &error))?;
    if let Ok(init) = &Box::leak(Box::new(api)).hsa_init {
        // SAFETY: on a started runtime this only raises a count.
        unsafe { init() };
    }
    Ok(())
}
