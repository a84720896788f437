//! Finds the program's comgr. HIP 7 loads it only after the runtime has loaded the probe, so the
//! probe must load the very file that HIP is going to ask for.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::path::{Path, PathBuf};
use std::{env, fs};

use waveprobe_abi::link_map::{LinkMap, path_of};
use waveprobe_abi::loader::FALLBACK_VARIABLE;

use super::{bind, real, stub};
use crate::platform::library::{self, COMGR, HIP};
use crate::platform::{loaded, places};

/// Loads the program's comgr, or else one for `dbgapi`, which knows it by `names`. Returns its file.
pub(super) fn load(runtime: &Path, dbgapi: &Path, names: &[String]) -> Option<PathBuf> {
    if let Some(comgr) = loaded::find(COMGR) {
        return Some(comgr);
    }
    let (hip, linked_to) = (loaded::find(HIP), real(runtime));
    let beside = |file: &Path| library::find(file.parent()?, COMGR);
    let installed = places::private_roots()
        .into_iter()
        .chain(places::public_roots());
    let searching = hip.as_deref().filter(|hip| !is_supplied(hip));
    let mut candidates = (searching.map(wanted_by).into_iter().flatten())
        .chain(hip.as_deref().and_then(beside))
        .chain([runtime, &linked_to, dbgapi].into_iter().filter_map(beside))
        .chain(names.iter().map(PathBuf::from))
        .chain(installed.filter_map(|root| places::find_under(&root, COMGR)));
    candidates.find(|candidate| open(candidate))?;
    loaded::find(COMGR)
}

/// Whether `hip` is of a ROCm that the audit library hands out, and then hands out whole.
fn is_supplied(hip: &Path) -> bool {
    let folders = env::var_os(FALLBACK_VARIABLE).unwrap_or_default();
    env::split_paths(&folders).any(|folder| Some(&*real(&folder)) == hip.parent())
}

/// Opens a file, or a bare name. Debian's comgr has no run path to the LLVM beside it.
fn open(comgr: &Path) -> bool {
    let with_neighbours = || {
        let stub = stub::with_run_path(comgr, comgr.parent().filter(|_| comgr.is_absolute())?);
        bind::open_from_memory("waveprobe-alias", &stub).ok()
    };
    bind::open(comgr).is_ok() || with_neighbours().is_some()
}

/// What `hip` would open: the file on its own search path, or else the name, for the system's.
fn wanted_by(hip: &Path) -> Vec<PathBuf> {
    let handle = loaded::handle(hip).map(|library| library.into_raw());
    // SAFETY: the handle is never closed.
    let folders = handle.map(|handle| unsafe { LinkMap::new(handle) }.search_path().0);
    let found = |name: PathBuf| {
        let mut files = folders.iter().flatten().map(|folder| folder.join(&name));
        files.find(|file| file.is_file()).unwrap_or(name)
    };
    let names = names_in(&fs::read(hip).unwrap_or_default());
    names.into_iter().map(found).collect()
}

/// The names for comgr that a library holds as C strings, with the most exact first.
fn names_in(mut file: &[u8]) -> Vec<PathBuf> {
    let stem = COMGR.trim_end_matches(".so");
    let mut names = Vec::new();
    loop {
        let (start, needle) = (file.as_ptr(), stem.as_ptr());
        // SAFETY: both are slices of those lengths.
        let found = unsafe { libc::memmem(start.cast(), file.len(), needle.cast(), stem.len()) };
        if found.is_null() {
            break;
        }
        file = &file[found.addr() - start.addr()..];
        let name = CStr::from_bytes_until_nul(file).ok().map(path_of);
        names.extend(
            name.filter(|it| library::is_called(it, COMGR))
                .map(Path::to_owned),
        );
        file = &file[stem.len()..];
    }
    names.sort_by_key(|name| std::cmp::Reverse(name.as_os_str().len()));
    names
}
