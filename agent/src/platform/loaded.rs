//! The libraries that this process has really loaded, read from its mappings.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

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
