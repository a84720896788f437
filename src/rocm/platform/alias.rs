//! A folder of links that fits a chosen dbgapi into an installation that has another.
//!
//! A program that links to dbgapi finds the chosen build there. And a build that was linked to one
//! major version of comgr finds the installation's: it only disassembles, through functions that
//! versions 2 and 3 share.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::ErrorKind;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::{Installation, cache_dir};
use crate::rocm::install::library::{self, COMGR, DBGAPI, Elf};
use crate::{Error, Result};

/// A link's name and its target.
type Alias = (String, PathBuf);

/// The folder to put first on the library path, unless the dbgapi is the installation's own.
pub(super) fn for_dbgapi(installation: &Installation) -> Result<Option<PathBuf>> {
    let soname = format!("{DBGAPI}.0");
    let own = installation.hip.with_file_name(&soname).canonicalize();
    if own.is_ok_and(|own| own == installation.dbgapi) {
        return Ok(None);
    }
    let needed = needed_by(&installation.dbgapi);
    let comgr = missing_comgr(installation, &needed);
    let aliases = comgr.into_iter().chain(to_dbgapi(&installation.dbgapi));
    folder_of(&Vec::from_iter(aliases))
}

/// The same for a user's program, whose own comgr nothing may hide.
pub(super) fn for_programs(dbgapi: &Path) -> Result<Option<PathBuf>> {
    folder_of(to_dbgapi(dbgapi).as_slice())
}

fn needed_by(library: &Path) -> Vec<String> {
    Elf::read(library).map(|it| it.needed()).unwrap_or_default()
}

fn to_dbgapi(dbgapi: &Path) -> Option<Alias> {
    let soname = format!("{DBGAPI}.0");
    // A wrapper that links to another dbgapi must find that one, and not itself.
    (!needed_by(dbgapi).contains(&soname)).then(|| (soname, dbgapi.to_owned()))
}

fn folder_of(aliases: &[Alias]) -> Result<Option<PathBuf>> {
    if aliases.is_empty() {
        return Ok(None);
    }
    let mut hasher = DefaultHasher::new();
    aliases.hash(&mut hasher);
    let folder = cache_dir()?.join(format!("alias/{:016x}", hasher.finish()));
    link(&folder, aliases).map_err(|error| {
        Error::environment(format!("cannot write {}: {error}", folder.display()))
    })?;
    Ok(Some(folder))
}

/// The installation's comgr under the name that dbgapi asks for, if the loader finds none such.
fn missing_comgr(installation: &Installation, needed: &[String]) -> Option<Alias> {
    let name = needed
        .iter()
        .find(|name| name.starts_with(COMGR) && !name.contains('/'))?;
    let folder = installation.hip.parent()?;
    if folder.join(name).exists() {
        return None;
    }
    // The build may reach its own comgr, through its run path or the user's library path.
    let problems = library::load_problems(&installation.dbgapi, |ldd| installation.apply(ldd));
    let missing = problems.iter().any(|problem| problem.starts_with(name));
    missing.then_some((name.clone(), library::find(folder, COMGR)?))
}

fn link(folder: &Path, aliases: &[Alias]) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    for (name, target) in aliases {
        match symlink(target, folder.join(name)) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
            _ => {}
        }
    }
    Ok(())
}
