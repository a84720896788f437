//! The functions of libc and libdrm that this library replaces.
//!
//! They run in every process that inherits the preload, at any time, so they keep these rules:
//!
//! - A call that concerns no GPU is forwarded untouched, with no lock and no allocation.
//! - Nothing is set up before it is needed, unless a signal handler may need it. Nothing is logged.
//! - `errno` is left as the replaced function would leave it.
//! - A panic aborts the process; it never unwinds into C.
//!
//! `open` and `ioctl` are variadic in C. On 64-bit Linux their optional argument travels where a
//! fixed one would, so they are defined with one.
#![allow(unsafe_code)]

mod directories;
mod drm;
mod exit;
mod files;
mod gem;
mod ioctl;
mod signals;
mod unmap;

pub(crate) use signals::catch_faults;

use std::ffi::{CStr, c_char, c_int};

/// The function that `$name` replaces, as a `$type`. It is looked up once.
macro_rules! next {
    ($name:literal, $type:ty) => {{
        use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
        static FOUND: AtomicPtr<std::ffi::c_void> = AtomicPtr::new(std::ptr::null_mut());
        if FOUND.load(Relaxed).is_null() {
            FOUND.store(libc::dlsym(libc::RTLD_NEXT, $name.as_ptr()), Relaxed);
        }
        std::mem::transmute::<*mut std::ffi::c_void, Option<$type>>(FOUND.load(Relaxed))
            .unwrap_or_else(|| std::process::abort())
    }};
}
use next;

fn errno() -> c_int {
    // SAFETY: the location is this thread's own.
    unsafe { *libc::__errno_location() }
}

fn set_errno(value: c_int) {
    // SAFETY: the location is this thread's own.
    unsafe { *libc::__errno_location() = value };
}

/// Runs `action`, and reports its result as a system call does.
fn as_system_call(action: impl FnOnce() -> Result<c_int, c_int>) -> c_int {
    let before = errno();
    let result = action();
    set_errno(result.err().unwrap_or(before));
    result.unwrap_or(-1)
}

/// `path` as text, if it lies where a GPU's files could.
///
/// # Safety
///
/// `path` is null or a C string.
unsafe fn device_path<'a>(path: *const c_char) -> Option<&'a str> {
    // SAFETY: the caller's promise.
    let path = (!path.is_null()).then(|| unsafe { CStr::from_ptr(path) })?;
    let bytes = path.to_bytes();
    (bytes.starts_with(b"/dev/") || bytes.starts_with(b"/sys/")).then(|| path.to_str().ok())?
}
