//! The libraries that this process has really loaded.

use std::fs;
use std::path::{Path, PathBuf};

use crate::model::doctor::Loaded;
use crate::rocm::install::library::{self, COMGR, DBGAPI, Elf, HIP, HIPRTC, HSA};
use crate::rocm::platform::Installation;

/// Short names, and how the files' names begin.
const OF_INTEREST: [(&str, &str); 7] = [
    ("dbgapi", DBGAPI),
    ("hsa", HSA),
    ("hip", HIP),
    ("hiprtc", HIPRTC),
    ("comgr", COMGR),
    ("drm", "libdrm_amdgpu.so"),
    ("stdc++", "libstdc++.so"),
];

/// Lists them from the process's mappings. Two copies of one library both appear.
pub(super) fn loaded(installation: &Installation, dbgapi_version: Option<&str>) -> Vec<Loaded> {
    let maps = fs::read("/proc/self/maps").unwrap_or_default();
    let maps = String::from_utf8_lossy(&maps);
    let mapped = maps
        .lines()
        .filter_map(|line| Some(PathBuf::from(&line[line.find('/')?..])));
    // hiprtc runs in a child process, which loads it by this path.
    let mut files: Vec<PathBuf> = mapped.chain(installation.hiprtc.canonicalize()).collect();
    files.sort();
    files.dedup();

    let mut libraries = Vec::new();
    for (name, stem) in OF_INTEREST {
        let is_chosen = |path: &Path| stem == DBGAPI && path == installation.dbgapi;
        let is_named = |path: &Path| {
            path.file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .starts_with(stem)
        };
        for path in files
            .iter()
            .filter(|path| is_chosen(path) || is_named(path))
        {
            let reported = dbgapi_version.filter(|_| is_chosen(path));
            libraries.push(Loaded {
                name: name.into(),
                path: path.clone(),
                version: reported
                    .or(library::version_in_name(path))
                    .map(str::to_owned),
                build_id: Elf::read(path).ok().and_then(|elf| elf.build_id()),
            });
        }
    }
    libraries
}
