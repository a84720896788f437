//! Tells a wave's access to host memory that has gone from a fault of the program's own.
#![allow(unsafe_code)]

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// The thread that is in the interpreter, or zero. The driver's lock admits one at a time.
///
/// The interpreter knows this too, but from a thread-local. Reading that can allocate, which would
/// hang a program that has crashed inside `malloc`.
static INTERPRETING: AtomicU64 = AtomicU64::new(0);

fn this_thread() -> u64 {
    // SAFETY: `pthread_self` has no precondition.
    unsafe { libc::pthread_self() }
}

pub(crate) fn while_interpreting<T>(action: impl FnOnce() -> T) -> T {
    INTERPRETING.store(this_thread(), Relaxed);
    let result = action();
    INTERPRETING.store(0, Relaxed);
    result
}

/// If this thread is running a wave, calls `leaving`, and makes the access to `address` that wave's
/// page fault. It returns only if it is not.
///
/// # Safety
///
/// As for [`softgpu_isa::abandon_access`].
pub unsafe fn abandon_access(address: usize, leaving: impl FnOnce()) {
    if INTERPRETING.load(Relaxed) == this_thread() {
        // SAFETY: the caller's promise is the same.
        unsafe { softgpu_isa::abandon_access(address, leaving) }
    }
}
