//! Exit handlers that are told the status.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};

unsafe extern "C" {
    /// glibc's `atexit` whose handler is told the status.
    fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
}

/// Calls `handler` when the process exits, before every handler that is older. It must not panic,
/// and a shared library that registers one must stay loaded.
pub fn at_exit<F: FnOnce(c_int) + Send + 'static>(handler: F) {
    extern "C" fn relay<F: FnOnce(c_int)>(status: c_int, handler: *mut c_void) {
        // SAFETY: this is the box made below, and glibc calls once.
        let handler = unsafe { Box::from_raw(handler.cast::<F>()) };
        handler(status);
    }
    // SAFETY: `relay` takes the argument for the type that it has.
    unsafe { on_exit(relay::<F>, Box::into_raw(Box::new(handler)).cast()) };
}
