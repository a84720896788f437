//! Whether the last attachment failed to undo its work.
//!
//! Only dbgapi can resume a wave that it has stopped. If it fails while detaching, waves may stay
//! halted and queues suspended, and the runtime's shutdown waits for a debugger that never answers.
//! A process in that state must be ended. The state is global because the attachment is.

use std::fmt::Display;
use std::sync::{Mutex, MutexGuard, PoisonError};

static REASON: Mutex<Option<String>> = Mutex::new(None);

fn lock() -> MutexGuard<'static, Option<String>> {
    REASON.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Keeps the first reason.
pub(crate) fn note(reason: &impl Display) {
    lock().get_or_insert_with(|| reason.to_string());
}

/// For a new attachment, which proves that the last one has let go of the driver.
pub(crate) fn clear() {
    *lock() = None;
}

/// Why the process cannot go on, if it cannot.
pub fn reason() -> Option<String> {
    lock().clone()
}
