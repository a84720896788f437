//! Finds ROCm's libraries, without loading any.

use std::path::{self, Path, PathBuf};
use std::sync::Once;

use super::prepare::Choice;
use super::{Installation, Options, alias};
use crate::agent::platform::places::{self, SYSTEM_PREFIXES};
use crate::dbgapi::Version;
use crate::model::environment::Dbgapi;
use crate::rocm::install::library::{self, DBGAPI, Elf, HIP, HIPRTC, HSA};
use crate::rocm::install::{Prefix, Request, notice};
use crate::{Error, Result};

/// The installation that `options` lead to. It needs no GPU and no prepared process.
pub(crate) fn find(options: &Options) -> Result<Installation> {
    options.gpu_spec()?;
    search(
        options,
        matches!(options.choose_gpu(), Ok(Choice::Software(_))),
    )
}

/// [`choose`], and tells the user of a ROCm that they may have expected instead.
pub(super) fn search(options: &Options, software: bool) -> Result<Installation> {
    let (installation, passed_over) = choose(options, software)?;
    static SAID: Once = Once::new();
    SAID.call_once(|| passed_over.iter().for_each(notice));
    Ok(installation)
}

/// The first ROCm that is whole, and a remark on each of the user's own that was passed over.
pub(super) fn choose(options: &Options, software: bool) -> Result<(Installation, Vec<String>)> {
    let dbgapi = chosen_dbgapi(options)?;
    let version = options.rocm_version();
    if let (Some(root), None) = (&options.rocm, &version) {
        let bad = |reason| Error::input(format!("{} is no ROCm: {reason}", root.display()));
        let dbgapi = dbgapi.or_else(|| borrowed_dbgapi(root, options));
        let installation = under(root, dbgapi.as_deref()).map_err(bad)?;
        return Ok((checked(installation)?, Vec::new()));
    }

    let private = Prefix::of(options.stack().unwrap_or_default())?;
    let roots = roots(software);
    let (mut refused, mut set_up) = (Vec::new(), Ok(()));
    for (index, root) in roots.iter().enumerate() {
        if root == private.root() && version.is_some() == options.stack().is_some() {
            set_up = install_if_asked(options);
        }
        if version.as_ref().is_some_and(|it| !has_version(root, it)) {
            continue;
        }
        match under(root, dbgapi.as_deref()) {
            Ok(installation) => {
                note_fallback(&set_up, root);
                let later = if version.is_some() {
                    &[]
                } else {
                    &roots[index..]
                };
                return Ok((checked(installation)?, remarks(root, &refused, later)));
            }
            Err(reason) => refused.push((root.as_path(), reason)),
        }
    }
    set_up?;
    let line = |(root, reason): &(&Path, String)| format!("\n  {}: {reason}", root.display());
    let looked_in: String = refused.iter().map(line).collect();
    Err(match options.rocm.as_deref() {
        Some(name) => no_such_version(name, options, &looked_in),
        None => Error::environment(format!(
            "ROCm is not installed; run `waveprobe setup`, add `--setup`, or name it with \
             `--rocm DIR`. Looked in:{looked_in}"
        )),
    })
}

/// Where ROCm is looked for. The software GPU is tested with our own stacks, so they are its first.
pub(super) fn roots(software: bool) -> Vec<PathBuf> {
    let mut kinds = [places::public_roots(), places::private_roots()];
    kinds.rotate_left(software.into());
    kinds.concat()
}

fn install_if_asked(options: &Options) -> Result<()> {
    match options.setup {
        true => Prefix::of(options.stack().unwrap_or_default())?.install(&Request::default()),
        false => Ok(()),
    }
}

/// An installed dbgapi for a ROCm that has none, as a conda environment does not.
fn borrowed_dbgapi(root: &Path, options: &Options) -> Option<PathBuf> {
    let release = library::parse_version(&places::version_under(root)?)?;
    if places::find_under(root, DBGAPI).is_some() {
        return None;
    }
    // The runtime says its r_version only once it runs.
    let r_version = if release[0] < 7 { 10 } else { 11 };
    if let Err(error) = install_if_asked(options) {
        notice(error);
    }
    let knows = |build: &Dbgapi| {
        let newest = Version::parse(&build.version).and_then(Version::newest_runtime);
        newest.is_none_or(|newest| newest >= r_version)
    };
    Some(places::dbgapi_installed().into_iter().find(knows)?.path)
}

fn has_version(root: &Path, wanted: &[u32]) -> bool {
    let version = places::version_under(root).and_then(|it| library::parse_version(&it));
    version.is_some_and(|version| version.starts_with(wanted))
}

fn no_such_version(name: &Path, options: &Options, looked_in: &str) -> Error {
    let roots = roots(true);
    let mut versions = Vec::from_iter(roots.iter().filter_map(|it| places::version_under(it)));
    versions.dedup();
    let mut message = format!("ROCm {} is not installed", name.display());
    if !versions.is_empty() {
        message += &format!("; there is {}", versions.join(", "));
    }
    match options.stack() {
        Some(stack) => Error::environment(format!(
            "{message}; run `waveprobe setup --stack {stack}`, or add `--setup`{looked_in}"
        )),
        None => Error::input(format!("{message}; name its prefix instead{looked_in}")),
    }
}

/// Names each runtime that was `refused`, and the user's first among the `later` if ours is `used`.
fn remarks(used: &Path, refused: &[(&Path, String)], later: &[PathBuf]) -> Vec<String> {
    let ours = places::private_roots();
    let has_runtime = |root: &Path| places::find_under(root, HSA).is_some();
    let is_theirs = |root: &&PathBuf| !ours.contains(root) && has_runtime(root);
    let preferred = later.iter().find(is_theirs);
    let preferred = preferred.filter(|_| ours.iter().any(|root| root == used));
    let why = "waveprobe's own comes first for the software GPU; `--rocm` chooses another";
    let refused = refused.iter().map(|(root, reason)| (*root, &**reason));
    let all = (refused.filter(|(root, _)| has_runtime(root)))
        .chain(preferred.map(|root| (root.as_path(), why)));
    let remark = |(root, reason): (&Path, &str)| {
        let (root, used) = (root.display(), used.display());
        format!("the ROCm in {root} is passed over for {used}: {reason}")
    };
    all.map(remark).collect()
}

/// The libraries under `root`, or what it lacks.
fn under(root: &Path, dbgapi: Option<&Path>) -> Result<Installation, String> {
    let root = path::absolute(root).map_err(|error| error.to_string())?;
    if !root.is_dir() {
        return Err("no such folder".into());
    }
    let find = |name| places::find_under(&root, name).ok_or_else(|| format!("it has no {name}"));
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
    let mut builds = places::dbgapi_installed();
    library::sort_newest_first(&mut builds);
    builds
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
pub(super) fn chosen_dbgapi(options: &Options) -> Result<Option<PathBuf>> {
    let name = options.dbgapi.as_deref();
    name.map(|name| find_dbgapi(name, options)).transpose()
}

fn find_dbgapi(name: &Path, options: &Options) -> Result<PathBuf> {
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
    let set_up = install_if_asked(options);
    // Two stacks may each have a build of that version.
    let stack = options.stack().map(Prefix::of).transpose()?;
    let own = stack.as_ref().map(Prefix::root).or(options.named_rocm());
    let own = own.map(places::dbgapi_under).unwrap_or_default();
    let builds = places::dbgapi_installed();
    let matches = |build: &&Dbgapi| {
        library::parse_version(&build.version).is_some_and(|have| have.starts_with(&version))
    };
    if let Some(build) = own.iter().chain(&builds).find(matches) {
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
