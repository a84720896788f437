//! Finds ROCm's libraries, without loading any.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, path};

use super::prepare::Choice;
use super::{Installation, Options, alias};
use crate::model::environment::Dbgapi;
use crate::rocm::install::library::{self, DBGAPI, Elf, HIP, HIPRTC, HSA};
use crate::rocm::install::{Prefix, Request, notice};
use crate::{Error, Result};

const STANDARD_PREFIX: &str = "/opt/rocm";
/// Prefixes that the dynamic loader searches by itself.
const SYSTEM_PREFIXES: [&str; 2] = ["/usr/local", "/usr"];
const LIBRARY_FOLDERS: [&str; 3] = ["lib", "lib64", "lib/x86_64-linux-gnu"];

/// The installation that `options` lead to. It needs no GPU and no prepared process.
pub(crate) fn find(options: &Options) -> Result<Installation> {
    options.gpu_spec()?;
    search(
        options,
        matches!(options.choose_gpu(), Ok(Choice::Software(_))),
    )
}

pub(super) fn search(options: &Options, software: bool) -> Result<Installation> {
    let dbgapi = options.dbgapi.as_deref();
    let dbgapi = dbgapi
        .map(|name| chosen_dbgapi(name, options))
        .transpose()?;
    if let Some(root) = &options.rocm {
        let bad = |reason| Error::input(format!("{} is no ROCm: {reason}", root.display()));
        return checked(under(root, dbgapi.as_deref()).map_err(bad)?);
    }

    let private = Prefix::locate()?;
    let mut roots = public_roots();
    // The software GPU is tested with the private prefix.
    roots.insert(
        if software { 0 } else { roots.len() },
        private.root().into(),
    );

    let (mut passed_over, mut set_up) = (String::new(), Ok(()));
    for root in &roots {
        if options.setup && root == private.root() {
            set_up = private.install(&Request::default());
        }
        match under(root, dbgapi.as_deref()) {
            Ok(installation) => {
                note_fallback(&set_up, root);
                return checked(installation);
            }
            Err(reason) => passed_over += &format!("\n  {}: {reason}", root.display()),
        }
    }
    set_up?;
    Err(Error::environment(format!(
        "ROCm is not installed; run `waveprobe setup`, add `--setup`, or name it with \
             `--rocm DIR`. Looked in:{passed_over}"
    )))
}

/// The libraries under `root`, or what it lacks.
fn under(root: &Path, dbgapi: Option<&Path>) -> Result<Installation, String> {
    let root = path::absolute(root).map_err(|error| error.to_string())?;
    if !root.is_dir() {
        return Err("no such folder".into());
    }
    let folders = LIBRARY_FOLDERS.map(|folder| root.join(folder));
    let find = |name: &str| {
        let found = folders
            .iter()
            .find_map(|folder| library::find(folder, name));
        found.ok_or_else(|| format!("it has no {name}"))
    };
    let (hsa, hip, hiprtc) = (find(HSA)?, find(HIP)?, find(HIPRTC)?);
    let dbgapi = match dbgapi {
        Some(chosen) => chosen.to_owned(),
        None => find(DBGAPI)?
            .canonicalize()
            .map_err(|error| error.to_string())?,
    };
    let system = SYSTEM_PREFIXES
        .iter()
        .any(|prefix| root == Path::new(prefix));
    let mut library_path: Vec<PathBuf> = [&hsa, &hip, &hiprtc]
        .into_iter()
        .filter(|_| !system)
        .filter_map(|library| library.parent().map(Path::to_owned))
        .collect();
    library_path.dedup();
    Ok(Installation {
        root,
        hsa,
        hip,
        hiprtc,
        dbgapi,
        library_path,
    })
}

/// Makes sure that the dynamic loader can be led to everything.
fn checked(mut installation: Installation) -> Result<Installation> {
    if let Some(folder) = installation
        .library_path
        .iter()
        .find(|f| !library::is_searchable(f))
    {
        return Err(Error::input(format!(
            "{} cannot stand in LD_LIBRARY_PATH, as it contains `:` or `;`",
            folder.display()
        )));
    }
    if let Some(aliases) = alias::for_dbgapi(&installation)? {
        installation.library_path.insert(0, aliases);
    }
    Ok(installation)
}

/// Every build of amd-dbgapi that `--dbgapi` finds by its version, newest first.
pub(crate) fn dbgapi_installed() -> Vec<Dbgapi> {
    let private = Prefix::locate().map(|prefix| prefix.dbgapi_builds());
    let mut builds = private.unwrap_or_default();
    for root in public_roots() {
        for folder in LIBRARY_FOLDERS {
            let build = library::dbgapi_in(&root.join(folder));
            builds.extend(build.filter(|build| !builds.contains(build)));
        }
    }
    library::sort_newest_first(&mut builds);
    builds
}

/// Where ROCm may have been installed by others, in the order of search.
fn public_roots() -> Vec<PathBuf> {
    let named = env::var_os("ROCM_PATH").filter(|root| !root.is_empty());
    let usual = [STANDARD_PREFIX].into_iter().chain(SYSTEM_PREFIXES);
    let roots = named.into_iter().chain(usual.map(OsString::from));
    roots.map(PathBuf::from).collect()
}

/// A set-up that fails names the packages to install instead, so `--setup` must then accept those.
fn note_fallback(set_up: &Result<()>, found: &Path) {
    if let Err(error) = set_up {
        notice(format_args!(
            "set-up failed, so {} is used: {error}",
            found.display()
        ));
    }
}

/// Resolves the value of `--dbgapi`, a file or a version.
fn chosen_dbgapi(name: &Path, options: &Options) -> Result<PathBuf> {
    let Some(version) = name.to_str().and_then(library::parse_version) else {
        let bad =
            |reason| Error::input(format!("cannot use {} as dbgapi: {reason}", name.display()));
        let path = name
            .canonicalize()
            .map_err(|error| bad(error.to_string()))?;
        let elf = Elf::read(&path).map_err(bad)?;
        // A wrapper may define only the functions that it changes.
        let wraps = elf.needed().iter().any(|name| name.starts_with(DBGAPI));
        if !wraps && !elf.exports("amd_dbgapi_initialize") {
            return Err(bad("it does not define amd_dbgapi_initialize".into()));
        }
        return Ok(path);
    };
    let set_up = if options.setup {
        Prefix::locate()?.install(&Request::default())
    } else {
        Ok(())
    };
    let builds = dbgapi_installed();
    let matches = |build: &&Dbgapi| {
        library::parse_version(&build.version).is_some_and(|have| have.starts_with(&version))
    };
    if let Some(build) = builds.iter().find(matches) {
        note_fallback(&set_up, &build.path);
        return Ok(build.path.clone());
    }
    set_up?;
    let versions: Vec<&str> = builds.iter().map(|build| build.version.as_str()).collect();
    let known = match versions.as_slice() {
        [] => "`waveprobe setup` installs two versions".to_owned(),
        _ => format!("there are {}", versions.join(", ")),
    };
    Err(Error::input(format!(
        "dbgapi {} is not installed; {known}",
        name.display()
    )))
}
