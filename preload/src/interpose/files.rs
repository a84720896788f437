//! Opening the software GPU's devices and topology files.

use std::ffi::{CStr, c_char, c_int};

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

/// The runtime reads its mappings as a C++ stream. `open` is left alone, since a panic's backtrace
/// uses that, with the driver's lock held.
///
/// # Safety
///
/// `path` is null or a C string.
unsafe fn maps(path: *const c_char) -> Option<c_int> {
    // SAFETY: the caller's promise.
    let is_maps = !path.is_null() && unsafe { CStr::from_ptr(path) } == c"/proc/self/maps";
    let before = errno();
    let opened = is_maps.then(soft::open_maps)?;
    set_errno(before);
    opened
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
                match substitute(path).or_else(|| maps(path)) {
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
