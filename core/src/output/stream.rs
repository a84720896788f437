//! Text that is written as it comes: standard output, a log, a trace.
//!
//! A failure must not disturb the work, which may have waves stopped or other results to save. So
//! it is kept, and whoever decides the exit code asks for it with [`take_failure`].

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use crate::{Error, Result};

pub(super) const STDOUT: &str = "to standard output";

static FAILURE: Mutex<Option<Error>> = Mutex::new(None);

/// The first failure of any [`Stream`] of this process since the last call.
pub fn take_failure() -> Result<()> {
    let mut failure = FAILURE.lock().unwrap_or_else(PoisonError::into_inner);
    failure.take().map_or(Ok(()), Err)
}

/// An unbuffered writer that never returns an error.
pub struct Stream {
    to: Box<dyn Write + Send>,
    name: PathBuf,
}

impl Stream {
    pub fn new(to: impl Write + Send + 'static, name: &Path) -> Self {
        Self {
            to: Box::new(to),
            name: name.into(),
        }
    }

    pub fn stdout() -> Self {
        Self::new(io::stdout(), Path::new(STDOUT))
    }

    pub fn stderr() -> Self {
        Self::new(io::stderr(), Path::new("to standard error"))
    }

    pub fn put(&mut self, bytes: impl AsRef<[u8]>) {
        let written = self.to.write_all(bytes.as_ref());
        if let Err(error) = super::judge(&self.name, written.and_then(|()| self.to.flush())) {
            let mut failure = FAILURE.lock().unwrap_or_else(PoisonError::into_inner);
            failure.get_or_insert(error);
        }
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.put(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
