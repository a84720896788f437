//! What the dynamic loader would find by itself.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use waveprobe_abi::link_map::LinkMap;

const CACHE: &str = "/etc/ld.so.cache";

/// The file that the loader's search for `name` ends at.
pub(crate) enum Found {
    /// By an RPATH, a RUNPATH or `LD_LIBRARY_PATH`.
    Own(PathBuf),
    /// By the loader's cache, or in a system folder.
    System(PathBuf),
}

impl Found {
    pub(crate) fn path(&self) -> &Path {
        let (Self::Own(path) | Self::System(path)) = self;
        path
    }
}

pub(crate) fn search(name: &Path, asker: LinkMap) -> Option<Found> {
    let (own, system) = asker.search_path();
    let machines = || cached(name).or_else(|| first_in(&system, name));
    (first_in(&own, name).map(Found::Own)).or_else(|| machines().map(Found::System))
}

pub(crate) fn first_in(folders: &[PathBuf], name: &Path) -> Option<PathBuf> {
    let mut files = folders.iter().map(|folder| folder.join(name));
    files.find(|file| is_loadable(file))
}

/// Every format of the cache holds its files' paths as C strings.
fn cached(name: &Path) -> Option<PathBuf> {
    let cache = fs::read(CACHE).ok()?;
    let ending = [b"/", name.as_os_str().as_bytes()].concat();
    let strings = cache.split(|&byte| byte == 0);
    let files = strings.filter(|text| text.starts_with(b"/") && text.ends_with(&ending));
    let mut files = files.map(|text| PathBuf::from(OsStr::from_bytes(text)));
    files.find(|file| is_loadable(file))
}

/// The loader passes over a library of 32 bits.
fn is_loadable(file: &Path) -> bool {
    let mut start = [0; 5];
    let read = File::open(file).and_then(|mut file| file.read_exact(&mut start));
    read.is_ok() && start == *b"\x7fELF\x02"
}
