//! What a case has done besides calling dbgapi, so that a program can do the same.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::dbgapi::journal::now_ns;

#[derive(Debug, Clone)]
pub(super) enum Deed {
    StartRuntime,
    /// Of zeroed words in host memory.
    Allocate {
        address: u64,
        words: u32,
    },
    /// Of a kernel of `kernels/check.hip`, whose arguments are all addresses.
    Launch {
        kernel: String,
        grid: [u32; 3],
        block: [u32; 3],
        lds: u32,
        arguments: Vec<u64>,
    },
    Store {
        address: u64,
        word: u32,
    },
    Read {
        address: u64,
        words: Vec<u32>,
    },
    /// For the end of the oldest launch of this kernel that nothing has waited for.
    Wait {
        kernel: String,
        ended: bool,
    },
    /// Until the waves have got somewhere.
    Pause,
    /// The next debug ioctl with this operation fails.
    Inject {
        operation: &'static str,
        errno: i32,
    },
    /// Something that a program of one thread on one GPU does not repeat.
    Other(&'static str),
}

static DEEDS: Mutex<Vec<(u64, Deed)>> = Mutex::new(Vec::new());

/// Each with its time.
pub(super) fn deeds() -> MutexGuard<'static, Vec<(u64, Deed)>> {
    DEEDS.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn note(deed: Deed) {
    let mut deeds = deeds();
    // A case may poll a buffer thousands of times.
    if let (Some((_, Deed::Read { .. })), Deed::Read { .. }) = (deeds.last(), &deed) {
        deeds.pop();
    }
    deeds.push((now_ns(), deed));
}

pub(super) fn clear() {
    deeds().clear();
}
