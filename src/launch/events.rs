//! Tells the debug agent when code is loaded and unloaded.
//!
//! dbgapi learns of that only from its client. Watchers run on the thread that loads or unloads,
//! which waits for them; they must not launch, or drop a buffer or a module.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// A change to the process's list of code objects.
#[derive(Clone, Copy)]
pub(crate) enum ModuleEvent {
    /// Code is on a GPU, ours or HIP's own, and nothing has run it yet.
    Loaded,
    /// Code is about to go, and no wave is running it: restore what was patched. This is the host
    /// address that it was loaded from, the `offset` of dbgapi's `memory://` URI.
    Unloading(u64),
    /// It has gone.
    Unloaded,
}

type Watcher = Arc<dyn Fn(ModuleEvent) + Send + Sync>;

static WATCHERS: Mutex<Vec<Watcher>> = Mutex::new(Vec::new());

fn watchers() -> MutexGuard<'static, Vec<Watcher>> {
    WATCHERS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Ends a [`watch_modules`] when dropped. A call that has begun on another thread still finishes.
#[must_use]
pub(crate) struct ModuleWatch(Watcher);

/// Calls `watcher` for every later event, until the result is dropped.
pub(crate) fn watch_modules(watcher: impl Fn(ModuleEvent) + Send + Sync + 'static) -> ModuleWatch {
    let watcher: Watcher = Arc::new(watcher);
    watchers().push(Arc::clone(&watcher));
    ModuleWatch(watcher)
}

impl Drop for ModuleWatch {
    fn drop(&mut self) {
        watchers().retain(|watcher| !Arc::ptr_eq(watcher, &self.0));
    }
}

pub(super) fn announce(event: ModuleEvent) {
    let current = watchers().clone();
    for watcher in current {
        watcher(event);
    }
}
