//! Surviving host memory that goes away under a wave.
//!
//! A program can unmap, protect or truncate pages that it has registered with the GPU. The kernel
//! tells a real driver, but nothing tells a library, so the first sign is the signal that an access
//! raises. Whoever handles that signal calls [`abandon_access`].
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ops::ControlFlow;
use std::ptr;

use sjlj2::{JumpPoint, catch_long_jump};

thread_local! {
    /// The way out of [`guarded`], while this thread is in it.
    static WAY_OUT: Cell<*mut ()> = const { Cell::new(ptr::null_mut()) };
}

/// Runs `action`, or gives the host address at which it was abandoned.
///
/// # Safety
///
/// Whatever is on its stack then is not dropped, so nothing there may need to be.
#[inline(always)]
pub(crate) unsafe fn guarded<T>(action: impl FnOnce() -> T) -> Result<T, usize> {
    struct Close<'a>(&'a Cell<*mut ()>);
    impl Drop for Close<'_> {
        fn drop(&mut self) {
            self.0.set(ptr::null_mut());
        }
    }
    WAY_OUT.with(|way_out| {
        let _close = Close(way_out);
        let flow = catch_long_jump(|point| {
            way_out.set(point.as_raw());
            std::sync::atomic::compiler_fence(std::sync::atomic::Ordering::SeqCst);
            action()
        });
        match flow {
            ControlFlow::Continue(result) => Ok(result),
            ControlFlow::Break(address) => Err(address),
        }
    })
}

/// If this thread is running a wave, calls `leaving` and turns the access to the host's `address`
/// into an [`Exit::MemoryFault`](crate::Exit::MemoryFault). It returns only if it is not.
///
/// # Safety
///
/// Call it only from the handler of a `SIGSEGV` or `SIGBUS` that this thread's own access raised,
/// with nothing on the handler's stack that must be dropped. The handler does not return, so
/// `leaving` must restore the signal mask.
pub unsafe fn abandon_access(address: usize, leaving: impl FnOnce()) {
    let way_out = WAY_OUT.get();
    if !way_out.is_null() {
        leaving();
        // SAFETY: `guarded` is still running, and the frames between need no dropping.
        unsafe { JumpPoint::from_raw(way_out).long_jump(address) }
    }
}
