//! The probe inside a user's program, on the program's own ROCm: which dbgapi goes with the runtime
//! that is loaded, and what a result may then say of where it came from.
//!
//! All of it is read from the process, so it holds with or without `exec`.

mod bind;
mod comgr;
mod stub;

use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use super::library::{self, DBGAPI, HSA};
use super::{ProgramPlatform, SOFT_GPU_VARIABLE, hardware, loaded, places};
use crate::dbgapi::{Library, Version};
use crate::model::environment::{Dbgapi, Environment, Gpu, GpuKind};
use crate::{Error, Result};

/// A build of dbgapi that is loaded, and bound to the program's comgr.
pub struct Choice {
    /// The name by which the dynamic loader knows it.
    pub handle: PathBuf,
    /// What the user may have expected, and did not get.
    pub warnings: Vec<String>,
    file: PathBuf,
    runtime: PathBuf,
}

/// How well a build suits the process, best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    Whole,
    /// It knows some of the GPUs.
    Partial,
    /// It is older than the runtime, and does not check.
    Unchecked,
}

/// What a build must know.
struct Needs {
    r_version: Option<i32>,
    chips: Vec<String>,
}

impl Choice {
    /// Loads the `named` build, or else the one beside the `runtime`, or else an installed one that
    /// knows the runtime and the GPUs.
    pub fn make(runtime: &Path, named: Option<&Path>) -> Result<Self> {
        let platform = ProgramPlatform::inherited();
        let named = named.or(platform.as_ref().and_then(|it| it.named_dbgapi.as_deref()));
        let (file, handle, mut warnings) = match named {
            Some(file) => (file.to_owned(), bind::load(file, runtime)?, Vec::new()),
            None => search(runtime)?,
        };
        let named_rocm = platform.and_then(|platform| platform.named_rocm);
        warnings.extend(passed_over(named_rocm, runtime));
        Ok(Self {
            handle,
            warnings,
            file,
            runtime: real(runtime),
        })
    }

    /// Labels a result, given what dbgapi said of itself and of the GPUs.
    pub fn environment(&self, arch: &str, count: usize, version: &str) -> Environment {
        let kind = gpu_kind();
        let spec = env::var(SOFT_GPU_VARIABLE).ok();
        let spec = spec.filter(|_| kind == GpuKind::Software);
        Environment {
            gpu: Gpu {
                kind,
                arch: arch.into(),
                count,
                spec: spec.map(|spec| format!("soft:{spec}")),
            },
            dbgapi: Dbgapi {
                version: version.into(),
                path: self.file.clone(),
            },
            rocm: loaded::rocm(Some(self.runtime.clone())),
        }
    }
}

fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

/// What the runtime has open in the driver's place.
fn gpu_kind() -> GpuKind {
    let kind = |descriptor: PathBuf| {
        let name = fs::read_link(&descriptor).ok()?;
        if name.to_str()?.starts_with("/memfd:softgpu") {
            return Some(GpuKind::Software);
        }
        let is_device = || fs::metadata(descriptor).is_ok_and(|it| it.file_type().is_char_device());
        (name == Path::new("/dev/kfd") && is_device()).then_some(GpuKind::Hardware)
    };
    let descriptors = fs::read_dir("/proc/self/fd").into_iter().flatten();
    let kinds = Vec::from_iter(descriptors.flatten().filter_map(|entry| kind(entry.path())));
    match kinds.split_first() {
        Some((first, others)) if others.iter().all(|other| other == first) => *first,
        _ => GpuKind::Unknown,
    }
}

/// A remark on the ROCm that the user has pointed to, if the program did not load it.
fn passed_over(named: Option<PathBuf>, runtime: &Path) -> Option<String> {
    let (root, how) = match named {
        Some(root) => (root, "--rocm"),
        None => (places::rocm_path()?, "ROCM_PATH"),
    };
    (real(&places::find_under(&root, HSA)?) != real(runtime)).then(|| {
        format!(
            "the ROCm in {}, which {how} names, is passed over: the program loaded {}",
            root.display(),
            runtime.display()
        )
    })
}

/// The file of the build that fits best, its handle, and why any beside the runtime was not taken.
fn search(runtime: &Path) -> Result<(PathBuf, PathBuf, Vec<String>)> {
    let needs = Needs {
        r_version: loaded::r_version(runtime),
        chips: hardware::chips(),
    };
    // A folder of links may lead to the runtime, and have a dbgapi of its own.
    let places = [runtime.to_owned(), real(runtime)];
    let beside = (places.iter()).find_map(|file| library::find(file.parent()?, DBGAPI));
    let beside = beside.or_else(|| places::find_under(places::root_of(&places[1]), DBGAPI));
    let beside = beside.as_deref().map(real);
    let installed = places::dbgapi_installed().into_iter().map(|it| it.path);
    let others = installed.filter(|file| Some(file) != beside.as_ref());

    let (mut best, mut refused) = (None::<(Fit, PathBuf, PathBuf)>, Vec::new());
    for file in beside.clone().into_iter().chain(others) {
        let is_beside = Some(&file) == beside.as_ref();
        match needs.weigh(&file, runtime, is_beside) {
            Ok((Fit::Whole, handle, _)) => {
                best = Some((Fit::Whole, file, handle));
                break;
            }
            Ok((fit, handle, lack)) => {
                refused.push((file.clone(), lack));
                best = best
                    .into_iter()
                    .chain([(fit, file, handle)])
                    .min_by_key(|it| it.0);
            }
            Err(why) => refused.push((file, why)),
        }
    }
    let Some((_, file, handle)) = best else {
        return Err(none_fits(runtime, &needs, &refused));
    };
    let remark = |(other, why): &(PathBuf, String)| {
        let is_news = Some(other) == beside.as_ref() && *other != file;
        let (other, file) = (other.display(), file.display());
        is_news.then(|| format!("{other} is passed over for {file}: {why}"))
    };
    let warnings = refused.iter().filter_map(remark).collect();
    Ok((file, handle, warnings))
}

impl Needs {
    /// Loads a build, and says how it fits and what it lacks; or says why it is of no use.
    fn weigh(
        &self,
        file: &Path,
        runtime: &Path,
        is_beside: bool,
    ) -> Result<(Fit, PathBuf, String), String> {
        let too_old = |version: Version| {
            let (newest, asked) = (version.newest_runtime()?, self.r_version?);
            (newest < asked).then(|| format!("it knows runtimes up to r_version {newest}"))
        };
        // A build cannot be unloaded, so none is loaded that its name rules out.
        let by_name = library::version_in_name(file).and_then(Version::parse);
        if let Some(why) = by_name.filter(|_| !is_beside).and_then(too_old) {
            return Err(why);
        }
        let handle = bind::load(file, runtime).map_err(|error| error.to_string())?;
        let library = Library::load(&handle).map_err(|error| error.to_string())?;
        let known = library.architectures();
        let is_unknown = |chip: &&String| known.as_ref().is_some_and(|it| !it.contains(chip));
        let unknown = Vec::from_iter(self.chips.iter().filter(is_unknown).map(String::as_str));
        let lack = format!("it does not know {}", unknown.join(" or "));
        match too_old(library.version()) {
            _ if !unknown.is_empty() && unknown.len() == self.chips.len() => Err(lack),
            // Before 0.72, a build goes on with a runtime that is too new.
            Some(why) if is_beside && !library.version().at_least(72) => {
                Ok((Fit::Unchecked, handle, why))
            }
            Some(why) => Err(why),
            None if unknown.is_empty() => Ok((Fit::Whole, handle, String::new())),
            None => Ok((Fit::Partial, handle, lack)),
        }
    }
}

fn none_fits(runtime: &Path, needs: &Needs, refused: &[(PathBuf, String)]) -> Error {
    let rocm = loaded::rocm(Some(real(runtime)));
    let mut facts = Vec::from_iter(rocm.version.map(|version| format!("ROCm {version}")));
    facts.extend(needs.r_version.map(|number| format!("r_version {number}")));
    facts.extend(needs.chips.iter().cloned());
    let stack = match needs.r_version {
        Some(..=10) => places::Stack::Rocm6,
        _ => places::Stack::Rocm7,
    };
    // What is installed has just failed to fit.
    let is_absent = |stack: &places::Stack| {
        !places::cache_dir().is_ok_and(|cache| cache.join(stack.folder()).is_dir())
    };
    let stack = [stack, places::Stack::Rocm7].into_iter().find(is_absent);
    let setup = stack.map(|stack| format!(", run `waveprobe setup --stack {stack}`"));
    let line = |(file, why): &(PathBuf, String)| format!("\n  {}: {why}", file.display());
    Error::environment(format!(
        "no amd-dbgapi here serves the runtime in {} ({}). Install that ROCm's package \
         `rocm-dbgapi` (Debian: `librocm-dbgapi0`; Fedora: `rocdbgapi`){}, or name a build with \
         --dbgapi{}",
        rocm.path.display(),
        facts.join(", "),
        setup.unwrap_or_default(),
        String::from_iter(refused.iter().map(line))
    ))
}
