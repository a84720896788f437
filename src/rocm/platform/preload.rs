//! The embedded libraries: the preloaded one, which holds the driver tap and the software GPU, and
//! the audit library, which gives ROCm to a program that finds none.
//!
//! Each is written to the cache under a name that contains its hash, so different builds of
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

struct Embedded {
    bytes: &'static [u8],
    name: &'static str,
    /// In the cache.
    folder: &'static str,
}

pub(crate) static LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/preload.so"));
static PRELOAD: Embedded = Embedded {
    bytes: LIBRARY,
    name: env!("WAVEPROBE_PRELOAD_NAME"),
    folder: "preload",
};
static LOADER: Embedded = Embedded {
    bytes: include_bytes!(concat!(env!("OUT_DIR"), "/loader.so")),
    name: env!("WAVEPROBE_LOADER_NAME"),
    folder: "loader",
};
const STEM: &str = "libwaveprobe-";

/// With an auditor, glibc lays out static thread-local storage before it has seen the program's
/// libraries. Its usual 512 spare bytes are then too few for jemalloc.
const MORE_STORAGE: &str = "glibc.rtld.optional_static_tls=4096";

/// Other builds' copies are removed when they are past both of these limits.
const KEPT_COPIES: usize = 16;
const KEPT_FOR: Duration = Duration::from_secs(3600);

/// The preloaded library's file, which is written if it is not there.
pub(crate) fn library() -> Result<PathBuf> {
    PRELOAD.file()
}

/// How a list of libraries names `library`. Its path outlives a script that sets `LD_LIBRARY_PATH`,
/// but the lists split on spaces, and `LD_LIBRARY_PATH` does not.
pub(crate) fn listed(library: &Path) -> &OsStr {
    let mut bytes = library.as_os_str().as_bytes().iter();
    match bytes.any(|byte| b" \"\\$".contains(byte)) {
        true => library.file_name().unwrap_or_default(),
        false => library.as_os_str(),
    }
}

/// Makes `command` preload the library, and returns its file.
pub(super) fn apply(command: &mut Command) -> Result<PathBuf> {
    let library = library()?;
    replace_ours(command, "LD_PRELOAD", b": ", Some(listed(&library)));
    if listed(&library) != library {
        extend_library_path(command, library.parent().map(Path::to_owned).as_slice());
    }
    Ok(library)
}

/// Gives `command` the audit library, or takes away one that it would inherit.
pub(super) fn audit(command: &mut Command, wanted: bool) -> Result<()> {
    let library = wanted.then(|| LOADER.file()).transpose()?;
    let library = library.as_deref().map(Path::as_os_str);
    replace_ours(command, "LD_AUDIT", b":", library);
    let mut tunables = variable_of(command, "GLIBC_TUNABLES");
    if wanted && !tunables.to_string_lossy().contains("optional_static_tls") {
        tunables.push(if tunables.is_empty() { "" } else { ":" });
        tunables.push(MORE_STORAGE);
        command.env("GLIBC_TUNABLES", tunables);
    }
    Ok(())
}

/// Keeps the user's own entries in a list. Ours goes last, since sanitizers insist on being first.
fn replace_ours(command: &mut Command, variable: &str, separators: &[u8], ours: Option<&OsStr>) {
    let inherited = variable_of(command, variable);
    let is_theirs = |entry: &&[u8]| {
        let name = Path::new(OsStr::from_bytes(entry)).file_name();
        name.is_some_and(|name| !name.as_bytes().starts_with(STEM.as_bytes()))
    };
    let entries = inherited.as_bytes().split(|byte| separators.contains(byte));
    let entries = Vec::from_iter(entries.filter(is_theirs).chain(ours.map(OsStr::as_bytes)));
    match entries.as_slice() {
        [] => command.env_remove(variable),
        _ => command.env(variable, OsStr::from_bytes(&entries.join(&b':'))),
    };
}

impl Embedded {
    fn file(&self) -> Result<PathBuf> {
        if self.bytes.is_empty() {
            let reason = "waveprobe was built for analysis only, so it cannot start a GPU job";
            return Err(Error::environment(reason));
        }
        let directory = cache_dir()?.join(self.folder);
        self.extract(&directory).map_err(|error| {
            Error::environment(format!(
                "cannot write to {}: {error}; WAVEPROBE_CACHE names another cache",
                directory.display()
            ))
        })?;
        Ok(directory.join(self.name))
    }

    fn extract(&self, directory: &Path) -> io::Result<()> {
        let path = directory.join(self.name);
        if fs::metadata(&path).is_ok_and(|file| file.len() == self.bytes.len() as u64) {
            return Ok(());
        }
        fs::create_dir_all(directory)?;
        prune(directory)?;
        let mut file = tempfile::Builder::new()
            .permissions(fs::Permissions::from_mode(0o755))
            .tempfile_in(directory)?;
        file.write_all(self.bytes)?;
        file.persist(path)?;
        Ok(())
    }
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
