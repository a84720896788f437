//! The libraries of one ROCm, and leading a new process to them.

use std::env;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::Command;

use serde::{Deserialize, Serialize};

/// One ROCm, and the build of amd-dbgapi that goes with it. All paths are absolute.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Installation {
    pub root: PathBuf,
    pub hsa: PathBuf,
    pub hip: PathBuf,
    pub hiprtc: PathBuf,
    pub dbgapi: PathBuf,
    pub library_path: Vec<PathBuf>,
}

impl Installation {
    /// Puts these libraries first on the command's library path.
    ///
    /// They must come first: the private prefix needs a newer libstdc++ than the machine may have.
    pub fn apply(&self, command: &mut Command) {
        extend_library_path(command, &self.library_path);
    }
}

/// The value that `name` will have in the command's process; empty if none.
pub fn variable_of(command: &Command, name: &str) -> OsString {
    match command.get_envs().find(|(key, _)| *key == name) {
        Some((_, value)) => value.unwrap_or_default().to_owned(),
        None => env::var_os(name).unwrap_or_default(),
    }
}

/// Moves `folders` to the front of the command's library path.
pub fn extend_library_path(command: &mut Command, folders: &[PathBuf]) {
    let inherited = variable_of(command, "LD_LIBRARY_PATH");
    let rest: Vec<PathBuf> = env::split_paths(&inherited)
        .filter(|folder| !inherited.is_empty() && !folders.contains(folder))
        .collect();
    let all = folders.iter().chain(&rest);
    let all: Vec<&[u8]> = all.map(|folder| folder.as_os_str().as_bytes()).collect();
    command.env(
        "LD_LIBRARY_PATH",
        std::ffi::OsStr::from_bytes(&all.join(&b':')),
    );
}
