//! A call that dbgapi refused.

use std::fmt;

use super::Status;
use super::journal::Call;
use crate::{Error, ErrorKind};

/// A dbgapi function that did not return success.
#[derive(Debug, Clone)]
pub struct CallError {
    call: Call,
    /// What the library logged on its way out, which is the only account of a FATAL.
    logged: Option<String>,
}

impl CallError {
    pub(super) fn new(call: Call) -> Self {
        let logged = (call.status == Status::FATAL)
            .then(super::journal::last_message)
            .flatten();
        Self { call, logged }
    }

    /// What the function returned. A function that the library lacks gives
    /// [`Status::NOT_IMPLEMENTED`].
    pub fn status(&self) -> Status {
        self.call.status
    }

    /// The C function's name.
    pub fn function(&self) -> &'static str {
        self.call.function
    }

    /// Whether the wave was gone: the expected outcome of racing a wave's exit.
    pub(crate) fn wave_exited(&self) -> bool {
        self.status() == Status::INVALID_WAVE_ID
    }
}

impl fmt::Display for CallError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.call.fmt(f)?;
        self.logged
            .iter()
            .try_for_each(|line| write!(f, ": {line}"))
    }
}

impl std::error::Error for CallError {}

impl From<CallError> for Error {
    fn from(error: CallError) -> Self {
        let kind = match error.status() {
            Status::NOT_SUPPORTED | Status::NOT_IMPLEMENTED => ErrorKind::Unsupported,
            _ => ErrorKind::Failed,
        };
        Self::new(kind, error)
    }
}
