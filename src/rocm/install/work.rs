//! One installer's turn: its lock, its scratch folder, its progress and the clients that it runs.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fmt};

use indicatif::{ProgressBar, ProgressStyle};

use super::notice;
use crate::agent::child::Folder;
use crate::{Error, Result};

const SCRATCH_PREFIX: &str = "setup-";
/// How much of a failed client's output is shown.
const TAIL_LINES: usize = 15;

/// The right to change the prefix. Dropping it removes the scratch folder.
pub(super) struct Work {
    scratch: Folder,
    _lock: File,
}

impl Work {
    /// Waits for any other installer, and clears away what interrupted ones left.
    pub(super) fn begin(cache: &Path) -> Result<Self> {
        Self::try_begin(cache).map_err(|error| {
            Error::environment(format!(
                "cannot write to {}: {error}; WAVEPROBE_CACHE names another cache",
                cache.display()
            ))
        })
    }

    fn try_begin(cache: &Path) -> io::Result<Self> {
        // A folder of its own, since the cache may be one that holds a user's files too.
        let parent = cache.join("waveprobe-setup");
        fs::create_dir_all(&parent)?;
        let lock = File::create(parent.join("lock"))?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => {
                notice("waiting for another `waveprobe setup`");
                lock.lock()?;
            }
            Err(TryLockError::Error(error)) => return Err(error),
        }
        for entry in fs::read_dir(&parent)?.flatten() {
            if entry
                .file_name()
                .to_string_lossy()
                .starts_with(SCRATCH_PREFIX)
            {
                // A crash of the machine leaves one. If it stays, the next turn tries again.
                let _ = fs::remove_dir_all(entry.path());
            }
        }
        let scratch = Folder::new_in(&parent, SCRATCH_PREFIX)?;
        Ok(Self {
            scratch,
            _lock: lock,
        })
    }

    /// A path in the scratch folder, which is on the prefix's file system.
    pub(super) fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.scratch.path().join(name)
    }

    /// Runs `action`, showing that it is under way and how long it took.
    pub(super) fn step<T>(&self, what: &str, action: impl FnOnce() -> Result<T>) -> Result<T> {
        let start = Instant::now();
        let spinner = ProgressBar::new_spinner().with_message(what.to_owned());
        if spinner.is_hidden() {
            notice(format_args!("installing {what}"));
        } else if let Ok(style) =
            ProgressStyle::with_template("{spinner} installing {msg} {elapsed}")
        {
            spinner.set_style(style);
            spinner.enable_steady_tick(Duration::from_millis(100));
        }
        let result = action();
        spinner.finish_and_clear();
        if result.is_ok() {
            notice(format_args!(
                "installed {what} in {:.1} s",
                start.elapsed().as_secs_f64()
            ));
        }
        result
    }
}

/// Runs a client quietly. If it fails, the error ends with its last words.
pub(super) fn run(command: &mut Command) -> Result<()> {
    let program = Path::new(command.get_program()).display().to_string();
    let running = format!("run {program}");
    let folder = Folder::new().doing(&running)?;
    let status = folder.finish(command, false).doing(&running)?;
    if status.success() {
        return Ok(());
    }
    let tail = folder.last_lines(TAIL_LINES).join("\n  ");
    Err(Error::environment(format!(
        "{program} failed ({status}):\n  {tail}"
    )))
}

/// Moves a finished part to its place.
pub(super) fn publish(staged: &Path, destination: &Path) -> Result<()> {
    let parent = destination.parent().map_or(Ok(()), fs::create_dir_all);
    let moved = parent.and_then(|()| fs::rename(staged, destination));
    moved.doing(format_args!("create {}", destination.display()))
}

/// The program `name` on `PATH`.
pub(crate) fn on_path(name: impl AsRef<Path>) -> Option<PathBuf> {
    let runnable = |file: fs::Metadata| file.is_file() && file.permissions().mode() & 0o111 != 0;
    env::split_paths(&env::var_os("PATH")?)
        .map(|folder| folder.join(&name))
        .find(|path| fs::metadata(path).is_ok_and(runnable))
}

/// Says what an I/O error interrupted.
pub(super) trait Doing<T> {
    fn doing(self, what: impl fmt::Display) -> Result<T>;
}

impl<T> Doing<T> for io::Result<T> {
    fn doing(self, what: impl fmt::Display) -> Result<T> {
        self.map_err(|error| Error::environment(format!("cannot {what}: {error}")))
    }
}
