//! The model's messages, which stand in for the kernel's log. Each carries the schedule's seed.

use std::fmt::Display;
use std::io::Write;

use crate::config::Config;

/// The status of a process that needed something the model lacks: "the environment cannot do it".
const LACKING: i32 = 3;

impl Config {
    /// Writes one line to standard error.
    pub(crate) fn warn(&self, message: impl Display) {
        let seed = self.seed.map(|seed| format!(", seed={seed}"));
        let (name, seed) = (self.chip.name, seed.unwrap_or_default());
        let line = format!("software GPU ({name}{seed}): {message}\n");
        // There is nowhere else to report that standard error is closed.
        let _ = std::io::stderr().write_all(line.as_bytes());
    }

    /// Reports what the model cannot do, and ends the process.
    #[allow(unsafe_code)]
    pub fn fail(&self, message: impl Display) -> ! {
        self.warn(message);
        // SAFETY: `_exit` has no precondition. Exit handlers would wait for this GPU for ever.
        unsafe { libc::_exit(LACKING) }
    }
}
