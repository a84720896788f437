//! `--trace FILE`: each call into dbgapi, with the driver's ioctls and the log lines under it.
//!
//! A call's first line is written before the call is made, and nothing is buffered. So after a
//! crash, a hang or a kill, the file ends with the call that did not return.
#![allow(unsafe_code)]

use std::fmt::{self, Write as _};
use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::{Mutex, OnceLock, PoisonError};

use super::Status;
use super::journal::{Entry, now_ns};
use crate::output::Stream;
use crate::tap::Tap;
use crate::{Error, Result};

/// More ioctls than one call makes, with those of the runtime's threads meanwhile.
const IOCTLS_KEPT: usize = 4096;

static TRACE: OnceLock<Trace> = OnceLock::new();

pub(super) struct Trace {
    file: Mutex<Stream>,
    tap: Option<Tap>,
    origin_ns: u64,
}

/// Writes every later call of this process to `path`. The trace takes over the tap's log.
pub fn start(path: &Path) -> Result<()> {
    let file = File::create(path)
        .map_err(|error| Error::input(format!("cannot write {}: {error}", path.display())))?;
    let tap = Tap::find();
    tap.inspect(|tap| tap.start_log(IOCTLS_KEPT));
    let trace = Trace {
        file: Mutex::new(Stream::new(file, path)),
        tap,
        origin_ns: now_ns(),
    };
    TRACE
        .set(trace)
        .map_err(|_| Error::input("this process is being traced already"))
}

pub(super) fn current() -> Option<&'static Trace> {
    TRACE.get()
}

impl Trace {
    /// Makes a call, between its first line and its last.
    pub(super) fn around(&self, entry: Entry, invoke: impl FnOnce() -> Status) -> Status {
        self.write(&self.line(now_ns(), entry));
        let start_ns = now_ns();
        let status = invoke();
        let end_ns = now_ns();

        // SAFETY: takes nothing, and cannot fail.
        let thread = unsafe { libc::gettid() }.unsigned_abs();
        let ioctls = self.tap.map(Tap::drain_log).unwrap_or_default().calls;
        let mut text = String::new();
        for ioctl in ioctls {
            if ioctl.thread != thread || ioctl.start_ns < start_ns {
                continue;
            }
            let mut line = format!("  ioctl {}", ioctl.name());
            if let Some(operation) = ioctl.debug_operation() {
                let _ = write!(line, " {operation}");
            }
            let _ = write!(line, " ({} ns)", ioctl.end_ns - ioctl.start_ns);
            if ioctl.errno != 0 {
                let _ = write!(line, ": {}", io::Error::from_raw_os_error(ioctl.errno));
            }
            if ioctl.injected {
                line += " [injected]";
            }
            text += &self.line(ioctl.start_ns, line);
        }
        text += &self.line(
            end_ns,
            format_args!("  = {status} ({} ns)", end_ns - start_ns),
        );
        self.write(&text);
        status
    }

    pub(super) fn message(&self, message: &str) {
        for line in message.lines() {
            self.write(&self.line(now_ns(), format_args!("  log {line}")));
        }
    }

    fn line(&self, at_ns: u64, text: impl fmt::Display) -> String {
        let micros = at_ns.saturating_sub(self.origin_ns) / 1000;
        format!(
            "{:4}.{:06} {text}\n",
            micros / 1_000_000,
            micros % 1_000_000
        )
    }

    fn write(&self, text: &str) {
        (self.file.lock().unwrap_or_else(PoisonError::into_inner)).put(text);
    }
}
