//! Lets a dbgapi that was built against one major version of comgr load with another.
//!
//! dbgapi uses comgr only to disassemble, through functions that versions 2 and 3 share.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::ErrorKind;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::{Installation, cache_dir};
use crate::rocm::install::library::{self, COMGR, Elf};
use crate::{Error, Result};

/// A folder in which the installation's comgr has the name that its dbgapi asks for, if the
/// dynamic loader would otherwise find none.
pub(super) fn for_dbgapi(installation: &Installation) -> Result<Option<PathBuf>> {
    let Some((name, comgr)) = missing_comgr(installation) else {
        return Ok(None);
    };
    let mut hasher = DefaultHasher::new();
    (&name, &comgr).hash(&mut hasher);
    let folder = cache_dir()?.join(format!("alias/{:016x}", hasher.finish()));
    link(&comgr, &folder, &name).map_err(|error| {
        Error::environment(format!("cannot write {}: {error}", folder.display()))
    })?;
    Ok(Some(folder))
}

/// The name that is asked for, and the file that can stand in for it.
fn missing_comgr(installation: &Installation) -> Option<(String, PathBuf)> {
    let needed = Elf::read(&installation.dbgapi).ok()?.needed();
    let name = needed.into_iter().find(|name| name.starts_with(COMGR))?;
    let folder = installation.hip.parent()?;
    if folder.join(&name).exists() {
        return None;
    }
    // The build may reach its own comgr, through its run path or the user's library path.
    let problems = library::load_problems(&installation.dbgapi, |ldd| installation.apply(ldd));
    let missing = problems.iter().any(|problem| problem.starts_with(&name));
    missing.then_some((name, library::find(folder, COMGR)?))
}

fn link(target: &Path, folder: &Path, name: &str) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    match symlink(target, folder.join(name)) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
        other => other,
    }
}
