//! How `exec` and the probes in its program talk: through files in a folder that `exec` owns.
//!
//! Each attachment has a log of its stops, a report that is replaced as it learns more, and a pipe
//! for requests. So whatever way a process ends, `exec` finds what had been seen until then.
#![allow(unsafe_code)]

use std::ffi::CString;
use std::fs::{self, File};
use std::io::{self, BufReader, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::{Deserialize, Serialize};

use crate::model::outcome::Outcome;
use crate::model::stops::{Stops, each_line};
use crate::observe::request::ASK;
use crate::{Error, ErrorKind, Result, output};

const FOLDER_VARIABLE: &str = "WAVEPROBE_MAILBOX";
/// Where `exec` was started, and so where the user's relative paths do.
const DIRECTORY_VARIABLE: &str = "WAVEPROBE_DIRECTORY";
const NOT_LOADED: &str = "not-loaded";
const ENDED: &str = "ended";
const RISKY_SHUTDOWN: &str = "shutdown";

/// What one attachment has to say. `O` is an [`Outcome`] without its stops, or a reference to one.
#[derive(Debug, Serialize, Deserialize)]
pub struct Report<O = Outcome> {
    pub pid: u32,
    pub outcome: Option<O>,
    stops: u64,
    /// Whether the verdict is a hang or a fault, which stands however the program ends.
    pub is_final: bool,
    error: Option<(ErrorKind, String)>,
}

impl Report {
    pub fn error(&self) -> Option<Error> {
        let (kind, message) = self.error.clone()?;
        Some(Error::new(kind, message))
    }
}

pub struct Mailbox(PathBuf);

/// One attachment's files, which share a stem.
pub struct Slot(PathBuf);

impl Mailbox {
    /// Has `command` report to `folder`, which is empty.
    pub fn offer(folder: &Path, command: &mut Command) -> io::Result<Self> {
        let folder = std::path::absolute(folder)?;
        command.env(FOLDER_VARIABLE, &folder);
        command.env(
            DIRECTORY_VARIABLE,
            std::env::current_dir().unwrap_or_default(),
        );
        Ok(Self(folder))
    }

    /// `None` without `exec`, on another host, and after `exec` has ended.
    pub fn of_parent() -> Option<Self> {
        let folder = PathBuf::from(std::env::var_os(FOLDER_VARIABLE)?);
        folder.is_dir().then_some(Self(folder))
    }

    pub fn directory() -> PathBuf {
        let given = std::env::var_os(DIRECTORY_VARIABLE).map(PathBuf::from);
        given.unwrap_or_else(|| std::env::current_dir().unwrap_or_default())
    }

    pub fn slot(&self) -> Slot {
        let now = crate::dbgapi::journal::now_ns();
        Slot(self.0.join(format!("{now:020}-{}", std::process::id())))
    }

    /// Gives `open` a short path to the script's socket, since a socket's may have only 107 bytes.
    fn socket<T>(&self, open: impl FnOnce(String) -> io::Result<T>) -> io::Result<T> {
        let folder = File::open(&self.0)?;
        open(format!("/proc/self/fd/{}/script", folder.as_raw_fd()))
    }

    /// Offers a script to the first probe that attaches. Accepting does not block.
    pub fn offer_script(&self) -> io::Result<UnixListener> {
        let listener = self.socket(UnixListener::bind)?;
        listener.set_nonblocking(true).map(|()| listener)
    }

    /// The way to the script, if one is on offer still.
    pub fn script(&self) -> Option<UnixStream> {
        self.socket(UnixStream::connect).ok()
    }

    pub fn note_not_loaded(&self) {
        // There is nobody else to tell.
        let _ = File::create(self.0.join(NOT_LOADED));
    }

    /// Says whether this process is shutting down a runtime whose cooperative queue holds scratch.
    pub fn note_risky_shutdown(&self, is_under_way: bool) {
        let path = self
            .0
            .join(format!("{}.{RISKY_SHUTDOWN}", std::process::id()));
        // Without the note, a crash is only left unexplained.
        let _ = match is_under_way {
            true => File::create(path).map(drop),
            false => fs::remove_file(path),
        };
    }

    /// Whether some process has ended in the middle of such a shutdown.
    pub fn has_risky_shutdown(&self) -> bool {
        !self.files(RISKY_SHUTDOWN).is_empty()
    }

    /// Says why the probe is about to end this process.
    pub fn note_ended(&self, why: &str) {
        // It has been printed at least.
        let _ = fs::write(self.0.join(ENDED), why);
    }

    /// Why the probe has ended a process, if it has for a failure of its own.
    pub fn why_ended(&self) -> Option<String> {
        fs::read_to_string(self.0.join(ENDED)).ok()
    }

    /// Whether some process has used a GPU without the probe.
    pub fn was_bypassed(&self) -> bool {
        self.0.join(NOT_LOADED).exists()
    }

    /// Oldest first.
    fn files(&self, extension: &str) -> Vec<PathBuf> {
        let paths = fs::read_dir(&self.0)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path());
        let mut paths: Vec<_> = paths
            .filter(|path| path.extension().is_some_and(|own| own == extension))
            .collect();
        paths.sort();
        paths
    }

    /// Asks every probe that is attached for a dump, and returns whether there was one.
    pub fn ask_for_dumps(&self) -> bool {
        // Opening fails if nobody listens any more.
        let open = |path| {
            File::options()
                .write(true)
                .custom_flags(libc::O_NONBLOCK)
                .open(path)
        };
        let asked = self
            .files("ask")
            .into_iter()
            .map(|path| open(path).and_then(|mut fifo| fifo.write_all(&[ASK])));
        asked.flatten().count() > 0
    }

    /// Every report, oldest first. Their stops are added to `stops`.
    pub fn collect(&self, stops: &mut Stops) -> Result<Vec<Report>> {
        let read = |path: PathBuf| {
            let report: Report = serde_json::from_reader(BufReader::new(File::open(&path)?))?;
            let expected = stops.count() + report.stops;
            if let Ok(log) = File::open(path.with_extension("stops")) {
                each_line(log, |line| stops.push_json(line))?;
            }
            stops.skip(expected.saturating_sub(stops.count()));
            Ok(report)
        };
        let reports: io::Result<_> = self.files("report").into_iter().map(read).collect();
        reports
            .map_err(|error| Error::environment(format!("cannot read the probe's report: {error}")))
    }
}

impl Slot {
    pub fn log(&self) -> Result<File> {
        let path = self.0.with_extension("stops");
        File::create_new(&path).map_err(|error| output::cannot_write(&path, &error))
    }

    /// The pipe that requests come down, if the file system has such.
    pub fn requests(&self) -> Option<File> {
        let path = self.0.with_extension("ask");
        let name = CString::new(path.as_os_str().as_bytes()).ok()?;
        // SAFETY: a C string.
        unsafe { libc::mkfifo(name.as_ptr(), 0o600) };
        File::options().read(true).write(true).open(path).ok()
    }

    pub fn post(
        &self,
        mut outcome: Option<&mut Outcome>,
        is_final: bool,
        error: Option<&Error>,
    ) -> Result<()> {
        let stops = outcome
            .as_mut()
            .map(|outcome| std::mem::take(&mut outcome.stops));
        let report = Report {
            pid: std::process::id(),
            outcome: outcome.as_deref(),
            stops: stops.as_ref().map_or(0, Stops::count),
            is_final,
            error: error.map(|error| (error.kind(), error.to_string())),
        };
        // A bare error must not replace what has been seen.
        let extension = if report.outcome.is_some() {
            "report"
        } else {
            "error.report"
        };
        let posted = output::write_json(&self.0.with_extension(extension), &report);
        if let Some((outcome, stops)) = outcome.zip(stops) {
            outcome.stops = stops;
        }
        posted
    }
}
