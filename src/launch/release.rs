//! Frees memory and unloads code only while no kernel is in flight.
//!
//! HIP waits for the device before it frees, so a plain `Drop` would hang behind a deadlocked
//! kernel or a stopped wave. Whatever is dropped meanwhile is kept, which also keeps it valid for
//! the kernel, and goes at the next drop or launch that finds every GPU idle.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

type Release = Box<dyn FnOnce() + Send>;

/// Locked while releasing, so that no launch begins then.
static DEFERRED: Mutex<Vec<Release>> = Mutex::new(Vec::new());
/// Lowered without the lock, on the runtime's thread, which a release may be waiting for.
static IN_FLIGHT: AtomicUsize = AtomicUsize::new(0);

/// Runs `release` now or, if a kernel is in flight, later. It must not drop a buffer or a module.
pub(super) fn when_idle(release: impl FnOnce() + Send + 'static) {
    let mut deferred = lock();
    deferred.push(Box::new(release));
    catch_up(&mut deferred);
}

/// Stands for a kernel from before its launch until its end.
pub(super) struct InFlight(());

impl InFlight {
    pub(super) fn begin() -> Self {
        let mut deferred = lock();
        catch_up(&mut deferred);
        IN_FLIGHT.fetch_add(1, Ordering::SeqCst);
        Self(())
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        IN_FLIGHT.fetch_sub(1, Ordering::SeqCst);
    }
}

pub(super) fn any_in_flight() -> bool {
    IN_FLIGHT.load(Ordering::SeqCst) > 0
}

fn lock() -> MutexGuard<'static, Vec<Release>> {
    DEFERRED.lock().unwrap_or_else(PoisonError::into_inner)
}

fn catch_up(deferred: &mut Vec<Release>) {
    if !any_in_flight() {
        deferred.drain(..).for_each(|release| release());
    }
}
