//! The process's software GPU, if the environment asks for one. Nothing is made until a program
//! opens a GPU's device or topology, so shells and compilers on the way pay nothing.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::io::{self, Seek, Write};
use std::os::fd::{FromRawFd, IntoRawFd, OwnedFd};

use softgpu::{Config, Driver, Topology};

use crate::per_process::PerProcess;

const VARIABLE: &str = "WAVEPROBE_SOFT_GPU";

/// The status for wrong usage.
const USAGE: c_int = 2;

static CONFIG: PerProcess<Option<Config>> = PerProcess::new();
static TOPOLOGY: PerProcess<Topology> = PerProcess::new();
static DRIVER: PerProcess<Driver> = PerProcess::new();

/// The GPUs that were asked for. A malformed request ends the process.
pub(crate) fn config() -> Option<&'static Config> {
    let config = CONFIG.get_or_make(|| {
        let text = std::env::var_os(VARIABLE).filter(|text| !text.is_empty())?;
        let config = text.to_string_lossy().parse().unwrap_or_else(|error| {
            let _ = writeln!(io::stderr(), "waveprobe: {VARIABLE}: {error}");
            // SAFETY: `_exit` has no precondition.
            unsafe { libc::_exit(USAGE) }
        });
        Some(config)
    });
    config.as_ref()
}

/// The topology, if `path` is in it and the software GPU is on.
pub(crate) fn topology_of(path: &str) -> Option<&'static Topology> {
    let config = Topology::covers(path).then(config)??;
    Some(TOPOLOGY.get_or_make(|| Topology::new(config)))
}

fn driver(config: &Config) -> &'static Driver {
    DRIVER.get_or_make(|| {
        crate::interpose::catch_faults();
        Driver::new(config.clone())
            .unwrap_or_else(|error| config.fail(format_args!("cannot start: {error}")))
    })
}

/// The driver whose descriptor `file` describes, and whether it is this process's or a parent's.
pub(crate) fn driver_of(file: &libc::stat) -> Option<(&'static Driver, bool)> {
    DRIVER
        .latest()
        .filter(|(driver, _)| driver.identity() == (file.st_dev, file.st_ino))
}

/// This process's driver, if it has started one.
pub(crate) fn running() -> Option<&'static Driver> {
    let (driver, is_own) = DRIVER.latest()?;
    is_own.then_some(driver)
}

/// Opens `path` if the software GPU stands in for it. The descriptor always closes on `exec`.
pub(crate) fn open(path: &str) -> Option<Result<c_int, c_int>> {
    let render_minor = path
        .strip_prefix("/dev/dri/renderD")
        .and_then(|it| it.parse().ok());
    let opened = if path == "/dev/kfd" {
        driver(config()?).open()
    } else if let Some(minor) = render_minor {
        let config = config()?;
        match config.index_of_render_node(minor) {
            Some(index) => driver(config).open_render_node(index),
            None => return Some(Err(libc::ENOENT)),
        }
    } else {
        match topology_of(path)?.file(path) {
            Some(contents) => file_holding(contents),
            None => return Some(Err(libc::ENOENT)),
        }
    };
    let errno = |error: io::Error| error.raw_os_error().unwrap_or(libc::EIO);
    Some(opened.map(IntoRawFd::into_raw_fd).map_err(errno))
}

/// `/proc/self/maps`, if this process has started a software GPU.
pub(crate) fn open_maps() -> Option<c_int> {
    let driver = running()?;
    let maps = std::fs::read("/proc/self/maps").ok()?;
    let file = file_holding(&driver.name_mappings(str::from_utf8(&maps).ok()?));
    file.ok().map(IntoRawFd::into_raw_fd)
}

fn file_holding(contents: &str) -> io::Result<OwnedFd> {
    // SAFETY: the name is a C string.
    let fd = unsafe { libc::memfd_create(c"topology".as_ptr(), libc::MFD_CLOEXEC) };
    if fd < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is new, and nothing else owns it.
    let mut file = unsafe { std::fs::File::from_raw_fd(fd) };
    file.write_all(contents.as_bytes())?;
    file.rewind()?;
    Ok(file.into())
}
