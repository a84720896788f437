//! `--trace FILE`: each call into dbgapi, with the driver's ioctls and the log lines under it.
//!
//! A call's first line is written before the call is made, and nothing is buffered. So after a
//! crash, a hang or a kill, the file ends with the call that did not return.

use std::fmt::{self, Write as _};
use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::{Mutex, OnceLock, PoisonError};

use super::journal::now_ns;
use super::record::Record;
use crate::output::Stream;
use crate::{Error, Result};

static TRACE: OnceLock<Trace> = OnceLock::new();

pub(super) struct Trace {
    file: Mutex<Stream>,
    origin_ns: u64,
}

/// Writes every later call of this process to `path`. The trace takes over the tap's log.
pub fn start(path: &Path) -> Result<()> {
    let file = File::create(path)
        .map_err(|error| Error::input(format!("cannot write {}: {error}", path.display())))?;
    super::transcript::turn_on();
    let trace = Trace {
        file: Mutex::new(Stream::new(file, path)),
        origin_ns: now_ns(),
    };
    TRACE
        .set(trace)
        .map_err(|_| Error::input("this process is being traced already"))
}

/// Writes a heading, if there is a trace.
pub fn heading(text: &str) {
    current().inspect(|trace| trace.remark(text));
}

pub(super) fn current() -> Option<&'static Trace> {
    TRACE.get()
}

impl Trace {
    pub(super) fn entered(&self, call: &Record) {
        self.write(&self.line(call.start_ns, call.entry()));
    }

    pub(super) fn returned(&self, call: &Record) {
        let (mut text, end_ns) = (String::new(), now_ns());
        for ioctl in &call.ioctls {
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
        let (outcome, time) = (call.outcome().unwrap_or_default(), end_ns - call.start_ns);
        self.write(&(text + &self.line(end_ns, format_args!("  = {outcome} ({time} ns)"))));
    }

    /// Writes a line of our own between the calls.
    pub(super) fn remark(&self, text: &str) {
        self.write(&format!("# {text}\n"));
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
