//! Where ROCm may be on a machine: waveprobe's own stacks, and the layouts that others install.

use std::cmp::Reverse;
use std::path::{self, Path, PathBuf};
use std::str::FromStr;
use std::{env, fmt, fs};

use super::library::{self, HIP, HSA};
use crate::model::environment::Dbgapi;
use crate::{Error, Result};

/// Prefixes that the dynamic loader searches by itself.
pub const SYSTEM_PREFIXES: [&str; 2] = ["/usr/local", "/usr"];
/// The longest comes first, since it ends inside another.
const LIBRARY_FOLDERS: [&str; 3] = ["lib/x86_64-linux-gnu", "lib", "lib64"];
/// AMD's wheel of the runtime, and PyTorch's, which has a runtime inside.
const WHEELS: [&str; 2] = ["_rocm_sdk_core", "torch"];
/// Where AMD's packages, and our set-up, note ROCm's version.
pub const VERSION_FILE: &str = ".info/version";

/// A ROCm that `waveprobe setup` installs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Default)]
pub enum Stack {
    #[default]
    Rocm6,
    Rocm7,
}

impl Stack {
    /// The default comes first.
    pub const ALL: [Self; 2] = [Self::Rocm6, Self::Rocm7];

    /// Its folder in the cache. A change of its layout needs a new name.
    pub fn folder(self) -> &'static str {
        match self {
            Self::Rocm6 => "rocm-6.3.3",
            Self::Rocm7 => "rocm-7.2",
        }
    }

    pub fn version(self) -> [u32; 2] {
        match self {
            Self::Rocm6 => [6, 3],
            Self::Rocm7 => [7, 2],
        }
    }

    /// The stack that a version such as `7`, `7.2` or `7.2.4` belongs to.
    pub fn of_version(version: &[u32]) -> Option<Self> {
        let fits = |stack: &Self| stack.version().iter().zip(version).all(|(a, b)| a == b);
        Self::ALL.into_iter().find(fits)
    }
}

impl fmt::Display for Stack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [major, minor] = self.version();
        write!(f, "{major}.{minor}")
    }
}

impl FromStr for Stack {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let stack = Self::ALL.into_iter().find(|it| it.to_string() == text);
        stack.ok_or_else(|| {
            let names = Self::ALL.map(|stack| stack.to_string());
            format!("the stacks are {}", names.join(" and "))
        })
    }
}

fn variable(name: &str) -> Option<PathBuf> {
    let value = env::var_os(name).filter(|value| !value.is_empty());
    value.map(PathBuf::from)
}

/// The folder for everything that waveprobe keeps between runs. It may not exist yet.
pub fn cache_dir() -> Result<PathBuf> {
    let base = || {
        let xdg = variable("XDG_CACHE_HOME").filter(|folder| folder.is_absolute());
        xdg.or_else(|| Some(env::home_dir()?.join(".cache")))
    };
    let folder = variable("WAVEPROBE_CACHE")
        .or_else(|| Some(base()?.join("waveprobe")))
        .and_then(|folder| path::absolute(folder).ok())
        .ok_or_else(|| Error::environment("there is no home folder; set WAVEPROBE_CACHE"))?;
    if !library::is_searchable(&folder) {
        return Err(Error::environment(format!(
            "the cache {} cannot stand in LD_LIBRARY_PATH, as it contains `:` or `;`; \
             set WAVEPROBE_CACHE to another folder",
            folder.display()
        )));
    }
    Ok(folder)
}

/// The prefixes of waveprobe's stacks, installed or not.
pub fn private_roots() -> Vec<PathBuf> {
    let roots = cache_dir().map(|cache| Stack::ALL.map(|stack| cache.join(stack.folder())));
    roots.into_iter().flatten().collect()
}

/// The prefix that `ROCM_PATH` names.
pub fn rocm_path() -> Option<PathBuf> {
    variable("ROCM_PATH")
}

/// Where others may have installed ROCm, in the order of search.
pub fn public_roots() -> Vec<PathBuf> {
    let mut roots = Vec::from_iter(rocm_path());
    roots.push("/opt/rocm".into());
    roots.extend(versioned(Path::new("/opt"), "rocm-"));
    roots.extend(SYSTEM_PREFIXES.map(PathBuf::from));
    for environment in ["VIRTUAL_ENV", "CONDA_PREFIX"]
        .map(variable)
        .iter()
        .flatten()
    {
        roots.push(environment.clone());
        for python in versioned(&environment.join("lib"), "python") {
            let wheels = WHEELS.map(|wheel| python.join("site-packages").join(wheel));
            roots.extend(wheels.into_iter().filter(|wheel| wheel.is_dir()));
        }
    }
    roots
}

/// The entries of `folder` that are called `stem` and a version, newest first.
fn versioned(folder: &Path, stem: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut found: Vec<_> = entries
        .filter_map(|entry| Some((Reverse(version_after(stem, &entry.path())?), entry.path())))
        .collect();
    found.sort();
    found.into_iter().map(|(_, path)| path).collect()
}

fn version_after(stem: &str, path: &Path) -> Option<Vec<u32>> {
    library::parse_version(path.file_name()?.to_str()?.strip_prefix(stem)?)
}

/// The folders under `root` that may hold libraries. ROCm 7 may keep them in `core` or `core-X.Y`.
pub fn library_folders(root: &Path) -> Vec<PathBuf> {
    let prefixes = [root.to_owned(), root.join("core")];
    let prefixes = prefixes.into_iter().chain(versioned(root, "core-"));
    let folders = prefixes.flat_map(|prefix| LIBRARY_FOLDERS.map(|folder| prefix.join(folder)));
    folders.filter(|folder| folder.is_dir()).collect()
}

/// The library `name` under `root`.
pub fn find_under(root: &Path, name: &str) -> Option<PathBuf> {
    let folders = library_folders(root);
    folders
        .iter()
        .find_map(|folder| library::find(folder, name))
}

/// The prefix that a library belongs to. Outside any known layout, that is its folder.
pub fn root_of(library: &Path) -> &Path {
    let folder = library.parent().unwrap_or(library);
    let layout = LIBRARY_FOLDERS.iter().find(|name| folder.ends_with(name));
    let depth = layout.map_or(0, |name| name.split('/').count());
    folder.ancestors().nth(depth).unwrap_or(folder)
}

/// The version of the ROCm whose runtime is `hsa`, as far as its files tell it.
///
/// HIP's own version has ROCm's first two numbers, and a build number after them.
pub fn version_of(hsa: &Path, hip: Option<&Path>) -> Option<String> {
    let hsa = hsa.canonicalize().ok()?;
    let root = root_of(&hsa);
    let leading = |text: &str| library::parse_version(text.trim().split('-').next()?);
    let noted = || leading(&fs::read_to_string(root.join(VERSION_FILE)).ok()?);
    let by_conda = || {
        let packages = fs::read_dir(root.join("conda-meta")).ok()?.flatten();
        let mut names = packages.filter_map(|entry| entry.file_name().into_string().ok());
        names.find_map(|name| leading(name.strip_prefix("rocr-runtime-")?))
    };
    let by_folder = || version_after("rocm-", root).or_else(|| version_after("core-", root));
    // AMD's packages end a library's name with ROCm's version: 60303 is 6.3.3.
    let by_name = || {
        let packed = *leading(library::version_in_name(&hsa)?)?.get(2)?;
        (packed >= 10_000).then(|| vec![packed / 10_000, packed / 100 % 100, packed % 100])
    };
    let by_hip = || {
        let beside = || library::find(hsa.parent()?, HIP);
        let hip = hip.map(Path::to_owned).or_else(beside)?;
        let numbers = leading(library::version_in_name(&hip.canonicalize().ok()?)?)?;
        Some(numbers.get(..2)?.to_vec())
    };
    let numbers = (noted().or_else(by_conda).or_else(by_name))
        .or_else(by_folder)
        .or_else(by_hip)?;
    let numbers: Vec<String> = numbers.iter().map(u32::to_string).collect();
    Some(numbers.join("."))
}

/// The version of the ROCm under `root`.
pub fn version_under(root: &Path) -> Option<String> {
    version_of(&find_under(root, HSA)?, None)
}

/// The builds of amd-dbgapi under `root`, newest first. Our 6.3 stack keeps each in `dbgapi/SUITE`.
pub fn dbgapi_under(root: &Path) -> Vec<Dbgapi> {
    let suites = fs::read_dir(root.join("dbgapi")).into_iter().flatten();
    let prefixes = suites.flatten().map(|suite| suite.path().join("usr"));
    let prefixes = prefixes.chain([root.to_owned()]);
    let folders = prefixes.flat_map(|prefix| library_folders(&prefix));
    let mut builds = distinct(folders.filter_map(|folder| library::dbgapi_in(&folder)));
    library::sort_newest_first(&mut builds);
    builds
}

/// Every build of amd-dbgapi that is installed, with those of our default stack first.
pub fn dbgapi_installed() -> Vec<Dbgapi> {
    let roots = private_roots().into_iter().chain(public_roots());
    distinct(roots.flat_map(|root| dbgapi_under(&root)))
}

fn distinct(builds: impl Iterator<Item = Dbgapi>) -> Vec<Dbgapi> {
    let mut kept = Vec::new();
    for build in builds {
        if !kept.contains(&build) {
            kept.push(build);
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_layout_gives_its_runtime_and_its_version() {
        const RUNTIME: &str = "lib/libhsa-runtime64.so.1";
        let layouts: [(&[&str], Option<&str>); 8] = [
            (&["lib/libhsa-runtime64.so.1.14.60303"], Some("6.3.3")),
            (&[RUNTIME, VERSION_FILE], Some("7.0.2")),
            (&["core-7.10/lib/libhsa-runtime64.so.1"], Some("7.10")),
            (&["core/lib/libhsa-runtime64.so.1"], None),
            (
                &[RUNTIME, "conda-meta/rocr-runtime-6.2.4-h1_0.json"],
                Some("6.2.4"),
            ),
            (
                &[
                    "lib/x86_64-linux-gnu/libhsa-runtime64.so.1.18.0",
                    "lib/x86_64-linux-gnu/libamdhip64.so.7.2.53211",
                ],
                Some("7.2"),
            ),
            (&["lib/libhsa-runtime64.so", "lib/libamdhip64.so"], None),
            (&["lib64/libhsa-runtime64-0a1b2c3d.so.1"], None),
        ];
        for (files, version) in layouts {
            let root = tempfile::tempdir().unwrap();
            for file in files.iter().map(|file| root.path().join(file)) {
                fs::create_dir_all(file.parent().unwrap()).unwrap();
                fs::write(file, "7.0.2-56\n").unwrap();
            }
            let runtime = root.path().join(files[0]);
            assert_eq!(find_under(root.path(), HSA), Some(runtime));
            assert_eq!(version_under(root.path()).as_deref(), version, "{files:?}");
        }
    }

    #[test]
    fn versioned_folders_are_in_the_order_of_their_numbers() {
        let opt = tempfile::tempdir().unwrap();
        for name in ["rocm-7.2.0", "rocm-7.10.0", "rocm-6.4.3", "rocm-notes"] {
            fs::create_dir(opt.path().join(name)).unwrap();
        }
        let newest_first = ["rocm-7.10.0", "rocm-7.2.0", "rocm-6.4.3"];
        assert_eq!(
            versioned(opt.path(), "rocm-"),
            newest_first.map(|name| opt.path().join(name))
        );
    }
}
