//! What is read from the HSA runtime directly. Everything else goes through HIP.

#![allow(unsafe_code)]

use std::ffi::c_int;
use std::path::Path;

use libloading::os::unix::{Library, RTLD_LAZY};

/// The version of the runtime's interface to debuggers, `r_version`, which dbgapi must know.
///
/// `None` unless the runtime at `path` is loaded.
pub(crate) fn debug_abi(path: &Path) -> Option<i32> {
    // SAFETY: with RTLD_NOLOAD nothing is loaded, so no initialiser runs.
    let library = unsafe { Library::open(Some(path), RTLD_LAZY | libc::RTLD_NOLOAD) }.ok()?;
    // SAFETY: the symbol is a `struct r_debug` of <link.h>. Its first member is the version, an
    // `int` that does not change once the library is loaded.
    unsafe { Some(library.get::<*const c_int>("_amdgpu_r_debug").ok()?.read()) }
}
