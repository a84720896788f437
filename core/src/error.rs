//! The one error type that leaves the crate.
//!
//! Each layer keeps a specific enum of its own and converts it with [`Error::new`], choosing the
//! [`ErrorKind`] that decides the exit code.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A result whose error is waveprobe's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

type Cause = Box<dyn std::error::Error + Send + Sync>;

/// Whose fault an [`Error`] is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A kernel, a check or a call into ROCm failed.
    Failed,
    /// Wrong usage or bad input.
    Input,
    /// This machine or its ROCm installation cannot do it.
    Environment,
    /// The GPU lacks what was asked for.
    Unsupported,
    /// An awaited event did not come before its deadline.
    Timeout,
}

impl ErrorKind {
    /// What the command line exits with.
    #[doc(hidden)]
    pub fn exit_code(self) -> u8 {
        match self {
            // 124 is for a hang that was diagnosed, which is a verdict and not an error.
            Self::Failed | Self::Timeout => 1,
            Self::Input => 2,
            Self::Environment => 3,
            Self::Unsupported => 77,
        }
    }
}

/// A failure, with a message that names its cause.
pub struct Error {
    kind: ErrorKind,
    cause: Cause,
}

impl Error {
    /// Wraps a layer's own error, or a message.
    #[doc(hidden)]
    pub fn new(kind: ErrorKind, cause: impl Into<Cause>) -> Self {
        Self {
            kind,
            cause: cause.into(),
        }
    }

    #[doc(hidden)]
    pub fn failed(cause: impl Into<Cause>) -> Self {
        Self::new(ErrorKind::Failed, cause)
    }

    #[doc(hidden)]
    pub fn input(cause: impl Into<Cause>) -> Self {
        Self::new(ErrorKind::Input, cause)
    }

    #[doc(hidden)]
    pub fn environment(cause: impl Into<Cause>) -> Self {
        Self::new(ErrorKind::Environment, cause)
    }

    #[doc(hidden)]
    pub fn unsupported(cause: impl Into<Cause>) -> Self {
        Self::new(ErrorKind::Unsupported, cause)
    }

    /// Whose fault this is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The layer's own error, if it is a `T`.
    pub fn downcast_ref<T: std::error::Error + 'static>(&self) -> Option<&T> {
        self.cause.downcast_ref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cause.fmt(f)
    }
}

// A test or a `main` that returns this error prints it with `Debug`, so keep it readable.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.kind, self.cause)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.cause.source()
    }
}
