//! Loads a dbgapi that was not built for this process.
//!
//! It must use the program's comgr, whatever that is called: two copies register LLVM's options
//! twice, which aborts. And it must do with the program's libstdc++, which may be older than its own.
#![allow(unsafe_code)]

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::{AsRawFd, FromRawFd, IntoRawFd};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};

use super::{comgr, stub};
use crate::platform::library::{self, COMGR, Elf};
use crate::platform::lower;
use crate::{Error, Result, end, loader_reason};

/// Each file that was loaded, and its handle. A program may start its runtime more than once.
static LOADED: Mutex<Vec<(PathBuf, PathBuf)>> = Mutex::new(Vec::new());

/// Loads `file` for good, and returns the name by which the dynamic loader knows it.
pub(super) fn load(file: &Path, runtime: &Path) -> Result<PathBuf> {
    let mut loaded = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, handle)) = loaded.iter().find(|(own, _)| own == file) {
        return Ok(handle.clone());
    }
    let handle = end::holding_back(|| lend_comgr(file, runtime).and_then(|()| open_dbgapi(file)))
        .map_err(|why| {
        Error::input(format!("cannot use {} as dbgapi: {why}", file.display()))
    })?;
    loaded.push((file.to_owned(), handle.clone()));
    Ok(handle)
}

/// Makes the program's comgr answer to the name that `dbgapi` asks for.
fn lend_comgr(dbgapi: &Path, runtime: &Path) -> Result<(), String> {
    let mut names = Elf::read(dbgapi).map(|it| it.needed()).unwrap_or_default();
    names.retain(|name| library::is_called(name, COMGR) && !name.contains('/'));
    if names.is_empty() {
        // It may wrap another build.
        names.extend([2, 3].map(|major| format!("{COMGR}.{major}")));
    }
    let Some(comgr) = comgr::load(runtime, dbgapi, &names) else {
        return Ok(());
    };
    let soname = Elf::read(&comgr).ok().and_then(|elf| elf.soname());
    for name in names.iter().filter(|&name| Some(name) != soname.as_ref()) {
        // By its soname it is found even if its file has been replaced since.
        let target = soname.as_deref().map_or(&*comgr, Path::new);
        open_from_memory("waveprobe-alias", &stub::alias(name, target))?;
    }
    Ok(())
}

fn open_dbgapi(file: &Path) -> Result<PathBuf, String> {
    let mut reason = match open(file) {
        Ok(()) => return Ok(file.to_owned()),
        Err(reason) => reason,
    };
    // The loader names one symbol version that it misses at a time.
    let mut copy = fs::read(file).map_err(|_| &reason)?;
    loop {
        let words = reason.split(|c: char| !(c.is_ascii_alphanumeric() || "_.".contains(c)));
        let is_missing = |version: &str| words.clone().any(|word| word == version);
        let edits = lower::edits(&copy, is_missing).unwrap_or_default();
        let before = copy.clone();
        for (offset, bytes) in edits {
            copy[offset..][..bytes.len()].copy_from_slice(&bytes);
        }
        if copy == before {
            return Err(reason);
        }
        // The name shows in the process's mappings.
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        match open_from_memory(&format!("adjusted/{name}"), &copy) {
            Ok(handle) => return Ok(handle),
            Err(next) => reason = next,
        }
    }
}

pub(super) fn open(library: &Path) -> Result<(), String> {
    // SAFETY: this runs the initialisers of one of ROCm's libraries, which have no preconditions.
    let opened = unsafe { Library::open(Some(library), RTLD_NOW | RTLD_LOCAL) };
    opened
        .map(std::mem::forget)
        .map_err(|it| loader_reason(&it))
}

/// Needs no folder that is writable and allows execution. Returns the library's handle.
pub(super) fn open_from_memory(name: &str, bytes: &[u8]) -> Result<PathBuf, String> {
    let write = || {
        let name = std::ffi::CString::new(name)?;
        // SAFETY: the name is a C string.
        let mut file = match unsafe { libc::memfd_create(name.as_ptr(), libc::MFD_CLOEXEC) } {
            ..0 => return Err(io::Error::last_os_error()),
            // SAFETY: the descriptor is new, and nothing else owns it.
            descriptor => unsafe { File::from_raw_fd(descriptor) },
        };
        file.write_all(bytes).map(|()| file)
    };
    let file = write().map_err(|error| format!("cannot make a file in memory: {error}"))?;
    let handle = PathBuf::from(format!("/proc/self/fd/{}", file.as_raw_fd()));
    open(&handle)?;
    // The loader would take another file with the same number for this one.
    let _ = file.into_raw_fd();
    Ok(handle)
}
