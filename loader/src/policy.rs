//! Which libraries a process is given.
//!
//! A process has one ROCm, its home: the first that it finds, or else the first of ours that has
//! the HIP it asks for. Nothing comes from a second one.

use std::path::{Path, PathBuf};
use std::{env, fs, slice};

use waveprobe_abi::link_map::LinkMap;
use waveprobe_abi::loader::{
    COMGR, DBGAPI, FALLBACK_VARIABLE, FORCED_VARIABLE, HIP, HIPRTC, HSA, is_called,
};

use crate::search::{Found, first_in, search};

/// The libraries that settle a home. Only the names of the first two tell ROCm 6 from 7.
const RUNTIME: [&str; 3] = [HIP, HIPRTC, HSA];
const STDCXX: &str = "libstdc++.so.6";
/// They name `dlopen` whether or not the program uses it.
const PLUMBING: [&str; 4] = ["libc.so", "libdl.so", "ld-linux", "libwaveprobe"];

pub(crate) struct Policy {
    fallback: Vec<PathBuf>,
    is_forced: bool,
    home: Option<Home>,
    /// Whether the program can load more code, and so a ROCm, later on.
    uses_dlopen: bool,
    /// The answer that waits for the end of the search that is under way.
    late: Option<PathBuf>,
}

struct Home {
    folder: PathBuf,
    /// We chose it, so the loader knows no way there.
    is_supplied: bool,
    /// Until then it is only expected.
    is_loaded: bool,
}

fn is_runtime(name: &Path) -> bool {
    RUNTIME.iter().any(|library| is_called(name, library))
}

impl Policy {
    pub(crate) fn from_environment() -> Self {
        let folders = env::var_os(FALLBACK_VARIABLE).unwrap_or_default();
        let folders = env::split_paths(&folders).filter(|folder| folder.is_absolute());
        Self {
            fallback: folders.collect(),
            is_forced: env::var_os(FORCED_VARIABLE).is_some(),
            home: None,
            uses_dlopen: false,
            late: None,
        }
    }

    /// Learns from a file that has been mapped, before any of its dependencies is looked for.
    pub(crate) fn note(&mut self, file: LinkMap) {
        if self.home.as_ref().is_some_and(|home| home.is_loaded) {
            return;
        }
        if let Some(folder) = file.path().parent().filter(|_| is_runtime(file.path())) {
            let expected = self.home.take().filter(|home| home.folder == folder);
            self.home = Some(Home {
                folder: folder.into(),
                is_supplied: expected.is_some_and(|home| home.is_supplied),
                is_loaded: true,
            });
        } else if self.home.is_none() {
            let needed = file.needed();
            let first = |library: &&str| needed.iter().find(|name| is_called(name, library));
            if let Some(name) = RUNTIME.iter().find_map(first) {
                self.settle(name, file);
            }
            let name = file
                .path()
                .file_name()
                .unwrap_or_default()
                .to_string_lossy();
            self.uses_dlopen = self.uses_dlopen
                || !PLUMBING.iter().any(|stem| name.starts_with(stem))
                    && file
                        .strings()
                        .split(|&byte| byte == 0)
                        .any(|it| it == b"dlopen");
        }
    }

    /// Chooses the home, by where the part of the runtime called `name` is to come from.
    fn settle(&mut self, name: &Path, asker: LinkMap) {
        let own = search(name, asker).map(|found| (found.path().to_owned(), false));
        let ours = first_in(&self.fallback, name).map(|file| (file, true));
        let chosen = if self.is_forced {
            ours.or(own)
        } else {
            own.or(ours)
        };
        self.home = chosen.and_then(|(file, is_supplied)| {
            Some(Home {
                folder: file.parent()?.into(),
                is_supplied,
                is_loaded: false,
            })
        });
    }

    /// The file to load for `name`, or `None` to leave the search to the loader.
    pub(crate) fn answer(&mut self, name: &Path, asker: LinkMap) -> Option<PathBuf> {
        self.late = None;
        if name.file_name() != Some(name.as_os_str()) {
            return None;
        }
        if self.home.is_none() && is_runtime(name) {
            self.settle(name, asker);
        }
        if name == Path::new(STDCXX) {
            return self.newer_stdcxx(asker);
        }
        let folders = match &self.home {
            Some(home) if !is_called(name, DBGAPI) => slice::from_ref(&home.folder),
            Some(home) => &[slice::from_ref(&home.folder), &self.fallback].concat(),
            None => &self.fallback,
        };
        // dbgapi calls only functions that every comgr has.
        let for_dbgapi = is_called(name, COMGR) && is_called(asker.path(), DBGAPI);
        let any_comgr = || first_in(folders, Path::new(COMGR)).filter(|_| for_dbgapi);
        let file = first_in(folders, name).or_else(any_comgr)?;
        let stays_whole = self.home.as_ref().is_some_and(|home| {
            let is_part = is_runtime(name) || is_called(name, COMGR);
            home.is_supplied && (is_part || asker.path().parent() == Some(&home.folder))
        });
        let file = (stays_whole || search(name, asker).is_none()).then_some(file)?;
        // After an early answer, the loader knows a file only by its own soname, and it aborts when
        // it then checks the asker's symbol versions against another.
        if is_called(name, COMGR) && !real_name(&file)?.starts_with(name.to_str()?) {
            self.late = Some(file);
            return None;
        }
        Some(file)
    }

    /// The file to load in the place of one in a system folder.
    pub(crate) fn answer_late(&mut self) -> Option<PathBuf> {
        self.late.take()
    }

    /// Our stacks need a newer libstdc++ than some machines have, and a process gets only one. So a
    /// program that is on one of them, or may yet come to be, gets ours if that is the newer.
    fn newer_stdcxx(&self, asker: LinkMap) -> Option<PathBuf> {
        let name = Path::new(STDCXX);
        let found = search(name, asker);
        let ours = match (&self.home, &found) {
            (Some(home), _) if self.fallback.contains(&home.folder) => {
                first_in(slice::from_ref(&home.folder), name)
            }
            (Some(home), None) => first_in(slice::from_ref(&home.folder), name),
            (None, Some(Found::System(_)) | None) if self.uses_dlopen => {
                let files = self.fallback.iter().map(|folder| folder.join(name));
                files.max_by_key(|file| revision(file))
            }
            _ => None,
        }?;
        let theirs = found.map_or(Some(0), |found| revision(found.path()))?;
        (revision(&ours)? > theirs).then_some(ours)
    }
}

/// The last number of `libstdc++.so.6.0.N`, which grows with each release of GCC.
fn revision(file: &Path) -> Option<u32> {
    let name = real_name(file)?;
    name.strip_prefix(STDCXX)?.strip_prefix(".0.")?.parse().ok()
}

fn real_name(file: &Path) -> Option<String> {
    let real = fs::canonicalize(file).ok()?;
    Some(real.file_name()?.to_str()?.into())
}
