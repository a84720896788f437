//! Opening the software GPU's devices and topology files.

use std::ffi::{c_char, c_int};

use super::{as_system_call, device_path, errno, next, set_errno};
use crate::soft;

type Open = unsafe extern "C" fn(*const c_char, c_int, ...) -> c_int;
type Fopen = unsafe extern "C" fn(*const c_char, *const c_char) -> *mut libc::FILE;

/// What `open` returns for `path`, if the software GPU stands in for it.
///
/// # Safety
///
/// `path` is null or a C string.
unsafe fn substitute(path: *const c_char) -> Option<c_int> {
    let before = errno();
    // SAFETY: the caller's promise.
    let opened = soft::open(unsafe { device_path(path) }?);
    set_errno(before);
    opened.map(|result| as_system_call(|| result))
}

macro_rules! open {
    ($name:ident, $symbol:literal) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(path: *const c_char, flags: c_int, mode: libc::mode_t) -> c_int {
            // SAFETY: the caller keeps the contract of `open`, which has this type.
            unsafe { substitute(path).unwrap_or_else(|| next!($symbol, Open)(path, flags, mode)) }
        }
    };
}

macro_rules! fopen {
    ($name:ident, $symbol:literal) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(path: *const c_char, mode: *const c_char) -> *mut libc::FILE {
            // SAFETY: the caller keeps the contract of `fopen`, which has this type.
            unsafe {
                match substitute(path) {
                    None => next!($symbol, Fopen)(path, mode),
                    Some(..0) => std::ptr::null_mut(),
                    Some(fd) => libc::fdopen(fd, mode),
                }
            }
        }
    };
}

open!(open, c"open");
open!(open64, c"open64");
fopen!(fopen, c"fopen");
fopen!(fopen64, c"fopen64");
