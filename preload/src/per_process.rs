//! Statics that a forked child does not inherit. The parent's value may be locked by a thread that
//! the child does not have, so the child leaves it alone and makes its own.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

pub(crate) struct PerProcess<T> {
    /// The value and its process's id. Whatever is stored here is never freed.
    current: AtomicPtr<(u32, T)>,
    shares: PhantomData<T>,
}

impl<T: Send + Sync> PerProcess<T> {
    pub(crate) const fn new() -> Self {
        Self {
            current: AtomicPtr::new(std::ptr::null_mut()),
            shares: PhantomData,
        }
    }

    /// The newest value, and whether this process made it.
    pub(crate) fn latest(&self) -> Option<(&T, bool)> {
        // SAFETY: the pointer is null, or to a leaked box.
        let (owner, value) = unsafe { self.current.load(Acquire).as_ref() }?;
        Some((value, *owner == std::process::id()))
    }

    /// This process's value. Threads that race may each call `make`; one result is kept.
    pub(crate) fn get_or_make(&self, make: impl Fn() -> T) -> &T {
        loop {
            let before = self.current.load(Acquire);
            if let Some((value, true)) = self.latest() {
                return value;
            }
            let new = Box::into_raw(Box::new((std::process::id(), make())));
            if self
                .current
                .compare_exchange(before, new, AcqRel, Acquire)
                .is_err()
            {
                // SAFETY: the box was never published.
                drop(unsafe { Box::from_raw(new) });
            }
        }
    }
}
