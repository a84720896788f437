//! The libraries that this process has really loaded, read from its mappings.
#![allow(unsafe_code)]

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use libloading::os::unix::Library;

use super::library::{self, COMGR, HIP, HSA};
use super::places;
use crate::model::environment::Rocm;

/// The files whose code is mapped, with links resolved.
pub fn files() -> Vec<PathBuf> {
    let maps = fs::read("/proc/self/maps").unwrap_or_default();
    let file = |line: &[u8]| {
        let (fields, path) = line.split_at(line.iter().position(|&byte| byte == b'/')?);
        let is_code = fields.split(|&byte| byte == b' ').nth(1)?.contains(&b'x');
        let path = path.strip_suffix(b" (deleted)").unwrap_or(path);
        is_code.then(|| PathBuf::from(OsStr::from_bytes(path)))
    };
    let mut files: Vec<PathBuf> = maps.split(|&byte| byte == b'\n').filter_map(file).collect();
    files.dedup();
    files
}

/// The file of the library `name`, if it is loaded.
pub fn find(name: &str) -> Option<PathBuf> {
    let mut files = files().into_iter();
    files.find(|file| library::is_called(file, name))
}

/// The handle of `library`, if it is loaded.
pub fn handle(library: &Path) -> Option<Library> {
    // SAFETY: with RTLD_NOLOAD nothing is loaded.
    unsafe { Library::open(Some(library), libc::RTLD_LAZY | libc::RTLD_NOLOAD) }.ok()
}

/// The record that a `runtime` keeps for debuggers. It starts with the version of its debug ABI.
pub fn debug_record(runtime: &Path) -> Option<*const i32> {
    // SAFETY: only the symbol's address is taken.
    unsafe { Some(*handle(runtime)?.get("_amdgpu_r_debug").ok()?) }
}

/// The version of the debug ABI of a `runtime` that has started.
pub fn r_version(runtime: &Path) -> Option<i32> {
    // SAFETY: the runtime stays loaded, and sets the field once, as it starts.
    debug_record(runtime).map(|record| unsafe { record.read() })
}

/// Describes the ROCm around `runtime`, or around whichever runtime is loaded.
pub fn rocm(runtime: Option<PathBuf>) -> Rocm {
    let (hsa, hip) = (runtime.or_else(|| find(HSA)), find(HIP));
    Rocm {
        path: hsa
            .as_deref()
            .map(places::root_of)
            .unwrap_or("".as_ref())
            .into(),
        version: (hsa.as_deref()).and_then(|hsa| places::version_of(hsa, hip.as_deref())),
        hsa,
        hip,
        comgr: find(COMGR),
    }
}
