//! Keeps ROCm's exit handlers from crashing or hanging a process that has launched kernels.

use std::ffi::{c_int, c_void};
use std::path::Path;
use std::ptr;

use super::{HipError, Result};

unsafe extern "C" {
    /// glibc's `atexit` whose handler is told the status.
    fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
}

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
    extern "C" fn handler(status: c_int, busy: *mut c_void) {
        // SAFETY: the argument is the function pointer that was registered below.
        let busy = unsafe { std::mem::transmute::<*mut c_void, fn() -> bool>(busy) };
        if busy() {
            // SAFETY: a null stream means all streams, and `_exit` has no preconditions.
            unsafe {
                libc::fflush(ptr::null_mut());
                libc::_exit(status)
            }
        }
    }
    // SAFETY: the handler and its argument are code that stays loaded.
    unsafe { on_exit(handler, busy as *mut c_void) };
}
