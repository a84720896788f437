//! Finds ROCm's libraries, without loading any.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, path};

use serde::{Deserialize, Serialize};

use super::prepare::Choice;
use super::{Options, alias};
use crate::model::environment::Dbgapi;
use crate::rocm::install::library::{self, DBGAPI, Elf, HIP, HIPRTC, HSA};
use crate::rocm::install::{Prefix, Request, notice};
use crate::{Error, Result};

const STANDARD_PREFIX: &str = "/opt/rocm";
/// Prefixes that the dynamic loader searches by itself.
const SYSTEM_PREFIXES: [&str; 2] = ["/usr/local", "/usr"];
const LIBRARY_FOLDERS: [&str; 3] = ["lib", "lib64", "lib/x86_64-linux-gnu"];

/// One ROCm, and the build of amd-dbgapi that goes with it. All paths are absolute.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Installation {
    pub(crate) root: PathBuf,
    pub(crate) hsa: PathBuf,
    pub(crate) hip: PathBuf,
    pub(crate) hiprtc: PathBuf,
    pub(crate) dbgapi: PathBuf,
    library_path: Vec<PathBuf>,
}

impl Installation {
    /// The installation that `options` lead to. It needs no GPU and no prepared process.
    pub(crate) fn find(options: &Options) -> Result<Self> {
        options.gpu_spec()?;
        Self::search(
            options,
            matches!(options.choose_gpu(), Ok(Choice::Software(_))),
        )
    }

    pub(super) fn search(options: &Options, software: bool) -> Result<Self> {
        let dbgapi = options.dbgapi.as_deref();
        let dbgapi = dbgapi
            .map(|name| chosen_dbgapi(name, options))
            .transpose()?;
        if let Some(root) = &options.rocm {
            let bad = |reason| Error::input(format!("{} is no ROCm: {reason}", root.display()));
            return Self::under(root, dbgapi.as_deref()).map_err(bad)?.checked();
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
            match Self::under(root, dbgapi.as_deref()) {
                Ok(installation) => {
                    note_fallback(&set_up, root);
                    return installation.checked();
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
    fn under(root: &Path, dbgapi: Option<&Path>) -> Result<Self, String> {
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
        Ok(Self {
            root,
            hsa,
            hip,
            hiprtc,
            dbgapi,
            library_path,
        })
    }

    /// Makes sure that the dynamic loader can be led to everything.
    fn checked(mut self) -> Result<Self> {
        if let Some(folder) = self
            .library_path
            .iter()
            .find(|f| !library::is_searchable(f))
        {
            return Err(Error::input(format!(
                "{} cannot stand in LD_LIBRARY_PATH, as it contains `:` or `;`",
                folder.display()
            )));
        }
        if let Some(aliases) = alias::for_dbgapi(&self)? {
            self.library_path.insert(0, aliases);
        }
        Ok(self)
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

    /// Puts these libraries first on the command's library path.
    ///
    /// They must come first: the private prefix needs a newer libstdc++ than the machine may have.
    pub(crate) fn apply(&self, command: &mut Command) {
        extend_library_path(command, &self.library_path);
    }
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
    let builds = Installation::dbgapi_installed();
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

/// The value that `name` will have in the command's process; empty if none.
pub(super) fn variable_of(command: &Command, name: &str) -> OsString {
    match command.get_envs().find(|(key, _)| *key == name) {
        Some((_, value)) => value.unwrap_or_default().to_owned(),
        None => env::var_os(name).unwrap_or_default(),
    }
}

/// Moves `folders` to the front of the command's library path.
pub(super) fn extend_library_path(command: &mut Command, folders: &[PathBuf]) {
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
