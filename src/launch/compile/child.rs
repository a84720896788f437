//! Runs hiprtc in a process of its own, because it can abort.
//!
//! No helper program is installed, and forking a process that has ROCm's threads is unsound. So the
//! embedded library is preloaded into a shell, which it takes over (`preload/src/compiler`).

use std::ffi::{CString, OsString};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::process::ExitStatusExt;
use std::process::{self, Command};

use rustix::fs::{MemfdFlags, memfd_create};

use crate::agent::child::Folder;
use crate::model::compilation::{CODE, ROLE, Reply, Request, SOURCE};
use crate::rocm::platform::{Installation, LIBRARY};

/// How the shell ends if the library has not taken it over.
const NEVER_STARTED: i32 = 127;
const LINES_KEPT: usize = 100;

/// How a compilation ended.
pub(super) enum Outcome {
    Code(Vec<u8>),
    /// The compiler's messages.
    Rejected(String),
    /// The signal or status, and what the compiler printed.
    Crashed(String),
    /// The compiler could not be used at all.
    Unusable(String),
}

/// Compiles `text` in a child process, whose working directory is `folder`. With an `isa`, the
/// text is assembly.
pub(super) fn run(
    installation: &Installation,
    folder: &Folder,
    text: &[u8],
    options: Vec<OsString>,
    isa: Option<&str>,
) -> io::Result<Outcome> {
    // A copy in memory needs no cache that can be written, and has a path without spaces.
    let mut library = File::from(memfd_create("waveprobe", MemfdFlags::CLOEXEC)?);
    library.write_all(LIBRARY)?;
    let library_path = format!("/proc/{}/fd/{}", process::id(), library.as_raw_fd());
    let mut command = Command::new("/bin/sh");
    installation.apply(&mut command);
    command
        .args(["-c", &format!("exit {NEVER_STARTED}")])
        .env("LD_PRELOAD", library_path)
        .env_remove("WAVEPROBE_SOFT_GPU");

    if isa.is_some() {
        // The cache of comgr 3 aborts on the paths that `-g` gives the assembler.
        command.env("AMD_COMGR_CACHE", "0");
    }
    let options = options.into_iter().map(|it| CString::new(it.into_vec()));
    let request = Request {
        hiprtc: installation.hiprtc.clone().into(),
        options: options.collect::<Result<_, _>>()?,
        isa: isa.map(CString::new).transpose()?,
    };
    fs::write(folder.path().join(SOURCE), text)?;
    folder.ask(&mut command, ROLE, &request)?;
    // In a program that ignores SIGCHLD there is no status, but there may be a reply.
    let status = folder.finish(&mut command, false);
    Ok(match folder.reply() {
        Some(Reply::Compiled) => Outcome::Code(fs::read(folder.path().join(CODE))?),
        Some(Reply::Rejected(messages)) => Outcome::Rejected(messages.trim_end().into()),
        Some(Reply::Unusable(reason)) => Outcome::Unusable(reason),
        None => {
            let status = status?;
            let report = format!("{status}\n{}", folder.last_lines(LINES_KEPT).join("\n"));
            let report = report.trim_end().to_owned();
            match (status.code(), status.signal()) {
                (Some(0 | NEVER_STARTED), _)
                | (_, Some(libc::SIGKILL | libc::SIGTERM | libc::SIGINT | libc::SIGHUP)) => {
                    Outcome::Unusable(report)
                }
                _ => Outcome::Crashed(report),
            }
        }
    })
}
