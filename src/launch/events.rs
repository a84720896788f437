//! Tells the debug agent when code is loaded and unloaded.
//!
//! dbgapi learns of that only from its client. Watchers run on the thread that loads or unloads,
//! which waits for them; they must not launch, or drop a buffer or a module.

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::code::CodeObject;

/// A code object as it was handed to HIP.
#[derive(Clone)]
pub(crate) struct Image {
    /// HIP's index of the GPU.
    pub(crate) gpu: usize,
    pub(crate) code: Arc<CodeObject>,
    /// Its bytes' host addresses: the `offset` and `size` of dbgapi's `memory://` URI.
    pub(crate) host_range: Range<u64>,
}

/// A change to the process's list of code objects.
#[derive(Clone, Copy)]
pub(crate) enum ModuleEvent<'a> {
    /// The code is on the GPU, and nothing has run it yet.
    Loaded(&'a Image),
    /// The code is about to go, and no wave is running it: restore what was patched.
    Unloading(&'a Image),
    /// It has gone.
    Unloaded,
    /// HIP has loaded kernels of its own, for a GPU's first launch or copy.
    RuntimeLoaded,
}

type Watcher = Arc<dyn Fn(ModuleEvent<'_>) + Send + Sync>;

static WATCHERS: Mutex<Vec<Watcher>> = Mutex::new(Vec::new());

fn watchers() -> MutexGuard<'static, Vec<Watcher>> {
    WATCHERS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Ends a [`watch_modules`] when dropped. A call that has begun on another thread still finishes.
#[must_use]
pub(crate) struct ModuleWatch(Watcher);

/// Calls `watcher` for every later event, until the result is dropped.
pub(crate) fn watch_modules(
    watcher: impl Fn(ModuleEvent<'_>) + Send + Sync + 'static,
) -> ModuleWatch {
    let watcher: Watcher = Arc::new(watcher);
    watchers().push(Arc::clone(&watcher));
    ModuleWatch(watcher)
}

impl Drop for ModuleWatch {
    fn drop(&mut self) {
        watchers().retain(|watcher| !Arc::ptr_eq(watcher, &self.0));
    }
}

pub(super) fn announce(event: ModuleEvent<'_>) {
    let current = watchers().clone();
    for watcher in current {
        watcher(event);
    }
}
