//! The embedded library that holds the driver tap and the software GPU.
//!
//! It is written to the cache under a name that contains its hash, so different builds of
//! waveprobe share a cache, and a file that exists is complete.

use std::cmp::Reverse;
use std::ffi::OsStr;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{fs, io};

use super::cache_dir;
use super::{extend_library_path, variable_of};
use crate::{Error, Result};

pub(crate) static LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/preload.so"));
/// The library's file name.
const NAME: &str = env!("WAVEPROBE_PRELOAD_NAME");
const STEM: &str = "libwaveprobe-";

/// Other builds' copies are removed when they are past both of these limits.
const KEPT_COPIES: usize = 16;
const KEPT_FOR: Duration = Duration::from_secs(3600);

/// The library's file, which is written if it is not there.
pub(crate) fn library() -> Result<PathBuf> {
    if LIBRARY.is_empty() {
        let reason = "waveprobe was built for analysis only, so it cannot start a GPU job";
        return Err(Error::environment(reason));
    }
    let directory = cache_dir()?.join("preload");
    extract(&directory).map_err(|error| {
        Error::environment(format!(
            "cannot write to {}: {error}; WAVEPROBE_CACHE names another cache",
            directory.display()
        ))
    })?;
    Ok(directory.join(NAME))
}

/// Makes `command` preload the library, and returns its file.
pub(super) fn apply(command: &mut Command) -> Result<PathBuf> {
    let library = library()?;
    // LD_PRELOAD splits on spaces and LD_LIBRARY_PATH does not, so the name stays bare. Ours goes
    // last, since sanitizers insist on being first.
    let inherited = variable_of(command, "LD_PRELOAD");
    let mut names: Vec<&[u8]> = (inherited.as_bytes().split(|byte| b": ".contains(byte)))
        .filter(|name| !name.is_empty() && !name.starts_with(STEM.as_bytes()))
        .collect();
    names.push(NAME.as_bytes());
    command.env("LD_PRELOAD", OsStr::from_bytes(&names.join(&b':')));
    extend_library_path(command, library.parent().map(Path::to_owned).as_slice());
    Ok(library)
}

fn extract(directory: &Path) -> io::Result<()> {
    let path = directory.join(NAME);
    if fs::metadata(&path).is_ok_and(|file| file.len() == LIBRARY.len() as u64) {
        return Ok(());
    }
    fs::create_dir_all(directory)?;
    prune(directory)?;
    let mut file = tempfile::Builder::new()
        .permissions(fs::Permissions::from_mode(0o755))
        .tempfile_in(directory)?;
    file.write_all(LIBRARY)?;
    file.persist(path)?;
    Ok(())
}

fn prune(directory: &Path) -> io::Result<()> {
    let mut copies: Vec<_> = fs::read_dir(directory)?
        .flatten()
        .filter_map(|entry| Some((entry.metadata().ok()?.modified().ok()?, entry.path())))
        .collect();
    copies.sort_by_key(|(written, _)| Reverse(*written));
    for (written, path) in copies.into_iter().skip(KEPT_COPIES) {
        if written.elapsed().is_ok_and(|age| age > KEPT_FOR) {
            // Another process may have been quicker.
            let _ = fs::remove_file(path);
        }
    }
    Ok(())
}
