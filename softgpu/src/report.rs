//! The model's messages, which stand in for the kernel's log. Each carries the schedule's seed.

use std::fmt::Display;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::config::Config;

/// The status of a process that needed something the model lacks: "the environment cannot do it".
const LACKING: i32 = 3;

impl Config {
    fn signed(&self, message: impl Display) -> String {
        let seed = self.asked.seed.map(|seed| format!(", seed={seed}"));
        let (name, seed) = (self.asked.arch(), seed.unwrap_or_default());
        format!("software GPU ({name}{seed}): {message}")
    }

    /// Writes one line to standard error.
    pub(crate) fn warn(&self, message: impl Display) {
        let line = self.signed(message) + "\n";
        // There is nowhere else to report that standard error is closed.
        let _ = std::io::stderr().write_all(line.as_bytes());
    }

    /// Runs `action`, and ends the process if it panics.
    pub(crate) fn contain<T>(&self, action: impl FnOnce() -> T) -> T {
        catch_unwind(AssertUnwindSafe(action)).unwrap_or_else(|_| self.fail("internal error"))
    }

    /// Reports what the model cannot do, and ends the process.
    #[allow(unsafe_code)]
    pub fn fail(&self, message: impl Display) -> ! {
        self.warn(&message);
        (self.on_failure)(&self.signed(&message));
        // SAFETY: `_exit` has no precondition. Exit handlers would wait for this GPU for ever.
        unsafe { libc::_exit(LACKING) }
    }
}
