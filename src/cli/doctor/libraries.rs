//! The libraries that this process has really loaded.

use std::path::{Path, PathBuf};

use crate::agent::platform::loaded;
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
    let mapped = loaded::files().into_iter();
    // hiprtc runs in a child process, which loads it by this path.
    let mut files: Vec<PathBuf> = mapped.chain(installation.hiprtc.canonicalize()).collect();
    files.sort();
    files.dedup();

    let mut libraries = Vec::new();
    for (name, stem) in OF_INTEREST {
        let is_chosen = |path: &Path| stem == DBGAPI && path == installation.dbgapi;
        for path in files
            .iter()
            .filter(|path| is_chosen(path) || library::is_called(path, stem))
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
