//! Child processes that leave nothing behind, however their parent ends.
//!
//! A child gets a [`Folder`] for its request, its reply and its temporary files, and finds it with
//! [`Job::of`]. A process that is killed cannot clean up, so it leaves that to a [`Keeper`].
#![allow(unsafe_code)]

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::os::unix::process::{CommandExt, parent_id};
use std::path::{Path, PathBuf};
use std::process::{self, Child, Command, ExitStatus, Stdio};
use std::time::Duration;
use std::{env, thread};

use rustix::process::{self as sys, Pid, Signal};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::TempDir;

use crate::output::no_temporary;

/// Holds the role, the parent's process id and the folder, with a space after the first two.
const JOB_VARIABLE: &str = "WAVEPROBE_JOB";
const REQUEST: &str = "request";
const REPLY: &str = "reply";
/// The files that take the output of [`Folder::run`].
pub const STDOUT: &str = "stdout";
pub const STDERR: &str = "stderr";

const POLL: Duration = Duration::from_millis(2);
/// How much of the end of a child's output [`Folder::last_lines`] looks at.
const TAIL_BYTES: u64 = 64 << 10;

/// A process that is dying can still make a file, hence the second attempt.
const REMOVE: &str = r#"command -p rm -rf -- "$1"; command -p sleep 1; command -p rm -rf -- "$1""#;
const KILL_GROUP: &str = "kill -s KILL 0";

/// A shell that runs a script once this process has died, which closes the pipe that it waits on.
/// It leads a process group, so whoever kills this process's group misses it.
struct Keeper(Child);

impl Keeper {
    fn start(script: &str, argument: &Path) -> io::Result<Self> {
        let script = format!("trap '' HUP INT QUIT TERM TTIN TTOU; read -r line; {script}");
        let shell = Command::new("/bin/sh")
            .args(["-c", &script, "waveprobe-keeper"])
            .arg(argument)
            .env_clear()
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn();
        let explain = |error| io::Error::other(format!("cannot run /bin/sh: {error}"));
        shell.map(Self).map_err(explain)
    }
}

impl Drop for Keeper {
    /// Kills the shell and its group. Until the shell is reaped, no other group can have its id.
    fn drop(&mut self) {
        let _ = sys::kill_process_group(Pid::from_child(&self.0), Signal::KILL);
        let _ = self.0.wait();
    }
}

/// A temporary folder that outlives neither this value nor this process.
pub struct Folder {
    path: TempDir,
    _keeper: Keeper,
}

impl Folder {
    /// A folder in `TMPDIR`.
    pub fn new() -> io::Result<Self> {
        let parent = env::temp_dir();
        let made = tempfile::Builder::new()
            .prefix("waveprobe-")
            .tempdir_in(&parent);
        Self::keep(made.map_err(|error| no_temporary("TMPDIR", &parent, &error))?)
    }

    pub fn new_in(parent: &Path, prefix: &str) -> io::Result<Self> {
        Self::keep(tempfile::Builder::new().prefix(prefix).tempdir_in(parent)?)
    }

    fn keep(path: TempDir) -> io::Result<Self> {
        let _keeper = Keeper::start(REMOVE, path.path())?;
        Ok(Self { path, _keeper })
    }

    pub fn path(&self) -> &Path {
        self.path.path()
    }

    /// Leaves `request` for the process of `command`, which finds it under `role`.
    pub fn ask(
        &self,
        command: &mut Command,
        role: &str,
        request: &impl Serialize,
    ) -> io::Result<()> {
        let mut job = OsString::from(format!("{role} {} ", process::id()));
        job.push(self.path());
        command.env(JOB_VARIABLE, job);
        fs::write(self.path().join(REQUEST), serde_json::to_vec(request)?)
    }

    /// The child's reply, if it lived to give a whole one.
    pub fn reply<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_slice(&self.read(REPLY)).ok()
    }

    /// A file of the folder. One that is not there reads as empty.
    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path().join(name)).unwrap_or_default()
    }

    /// Runs `command` in a process group of its own, until it ends or `give_up` says so; `None` then.
    /// Whatever it has started is killed too.
    ///
    /// Its temporary files go to the folder, and its output to [`STDERR`] there, unless its
    /// standard output is kept `apart` in [`STDOUT`].
    pub fn run(
        &self,
        command: &mut Command,
        apart: bool,
        give_up: impl FnMut() -> bool,
    ) -> io::Result<Option<ExitStatus>> {
        // Appending keeps the order when the child opens /dev/stdout again.
        let log = |name| {
            File::options()
                .create(true)
                .append(true)
                .open(self.path().join(name))
        };
        command
            .env("TMPDIR", self.path())
            .stdin(Stdio::null())
            .stdout(log(if apart { STDOUT } else { STDERR })?)
            .stderr(log(STDERR)?);
        // With no `pre_exec`, there is no fork, which would disturb a process that uses a GPU.
        let group = Keeper::start(KILL_GROUP, self.path())?;
        wait(
            command.process_group(group.0.id().cast_signed()).spawn()?,
            give_up,
        )
    }

    /// [`run`](Self::run), with no deadline.
    pub fn finish(&self, command: &mut Command, apart: bool) -> io::Result<ExitStatus> {
        let status = self.run(command, apart, || false)?;
        status.ok_or_else(|| io::ErrorKind::TimedOut.into())
    }

    /// The last `count` lines of [`STDERR`] that say something.
    pub fn last_lines(&self, count: usize) -> Vec<String> {
        let tail = File::open(self.path().join(STDERR)).and_then(|file| {
            let length = file.metadata()?.len();
            let mut bytes = vec![0; usize::try_from(length.min(TAIL_BYTES)).unwrap_or(0)];
            file.read_exact_at(&mut bytes, length.saturating_sub(TAIL_BYTES))?;
            Ok(String::from_utf8_lossy(&bytes).into_owned())
        });
        // dbgapi follows a fatal error with a long backtrace of `#N address` lines.
        let says = |line: &&str| !line.trim().is_empty() && !line.starts_with("    #");
        let tail = tail.unwrap_or_default();
        let mut lines: Vec<String> = tail.lines().filter(says).map(str::to_owned).collect();
        lines.split_off(lines.len().saturating_sub(count))
    }
}

/// Starts a child that shares this process's terminal, and so its group. Linux kills it if the calling thread dies first.
pub fn spawn(command: &mut Command) -> io::Result<Child> {
    let parent = sys::getpid();
    let tie = move || {
        sys::set_parent_process_death_signal(Some(Signal::KILL))?;
        match sys::getppid() == Some(parent) {
            true => Ok(()),
            false => Err(rustix::io::Errno::SRCH.into()),
        }
    };
    // SAFETY: the closure allocates nothing, and its system calls are safe after a fork.
    unsafe { command.pre_exec(tie) }.spawn()
}

/// Waits until `child` ends, or kills it when `give_up` says so and returns `None`.
pub fn wait(mut child: Child, mut give_up: impl FnMut() -> bool) -> io::Result<Option<ExitStatus>> {
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(Some(status));
        }
        if give_up() {
            return child.kill().and_then(|()| child.wait()).map(|_| None);
        }
        thread::sleep(POLL);
    }
}

/// A child's view of its [`Folder`].
#[derive(Debug, Clone)]
pub struct Job {
    pub folder: PathBuf,
}

impl Job {
    /// The job of this process, if it was started for `role`. Its own children inherit the
    /// variable, but are not meant.
    pub fn of(role: &str) -> Option<Self> {
        let job = env::var_os(JOB_VARIABLE)?;
        let folder = job
            .as_bytes()
            .strip_prefix(format!("{role} {} ", parent_id()).as_bytes())?;
        let folder = OsStr::from_bytes(folder).into();
        Some(Self { folder })
    }

    pub fn request<T: DeserializeOwned>(&self) -> io::Result<T> {
        Ok(serde_json::from_slice(&fs::read(
            self.folder.join(REQUEST),
        )?)?)
    }

    /// A failure goes to standard error, which the parent quotes when it finds no reply.
    pub fn reply(&self, reply: &impl Serialize) {
        let json = serde_json::to_vec(reply).map_err(io::Error::from);
        if let Err(error) = json.and_then(|json| fs::write(self.folder.join(REPLY), json)) {
            let folder = self.folder.display();
            let _ = writeln!(io::stderr(), "waveprobe: cannot write in {folder}: {error}");
        }
    }
}
