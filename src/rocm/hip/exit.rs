//! Keeps ROCm's exit handlers from crashing or hanging a process that has launched kernels.

use std::path::Path;
use std::ptr;

use super::{HipError, Result};
use crate::rocm::exit::at_exit;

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

/// If `busy()` holds when the process exits, ends it there with the status that it asked for.
///
/// HIP's destructors would wait for ever for a cooperative kernel that is hung or stopped; the
/// driver ends it with the process. Call this after loading HIP, as handlers run newest first: those
/// that are registered earlier are skipped along with HIP's.
pub(crate) fn skip_teardown_while(busy: fn() -> bool) {
    at_exit(move |status| {
        if busy() {
            // SAFETY: a null stream means all streams, and `_exit` has no preconditions.
            unsafe {
                libc::fflush(ptr::null_mut());
                libc::_exit(status)
            }
        }
    });
}
