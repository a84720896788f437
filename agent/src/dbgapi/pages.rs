//! Serving dbgapi's small reads from whole pages.
//!
//! dbgapi asks for each register by itself, which would be a system call each. While nothing can
//! change the memory, one read of a page serves them all. No page is touched that was not asked for.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::ffi::{c_int, c_void};
use std::io;

use super::import::Diverted;
use crate::own_memory;

const PAGE: usize = 4096;

/// The page that was read last, with its address.
type Page = (Option<u64>, Box<[u8; PAGE]>);

thread_local!(static LAST: RefCell<Option<Page>> = const { RefCell::new(None) });

/// Runs `reads`, which may read only what stays as it is meanwhile: the saved state of waves whose
/// queues are suspended.
pub fn by_pages<T>(reads: impl FnOnce() -> T) -> T {
    struct Scope;

    impl Drop for Scope {
        fn drop(&mut self) {
            LAST.set(None);
        }
    }

    LAST.set(Some((None, Box::new([0; PAGE]))));
    let _scope = Scope;
    reads()
}

/// Runs `job`, in which dbgapi's own reads of the process come here too. It makes those with `pread`,
/// and asks its client only if that fails. The library must stay loaded meanwhile.
pub fn serving<T>(job: impl FnOnce() -> T) -> T {
    unsafe extern "C" fn pread(file: c_int, to: *mut c_void, count: usize, at: i64) -> isize {
        let is_paging = LAST.try_with(|last| last.borrow().is_some()) == Ok(true);
        if is_paging && count > 0 {
            // SAFETY: `pread`'s caller gives room for `count` bytes.
            let bytes = unsafe { std::slice::from_raw_parts_mut(to.cast(), count) };
            if let Ok(read) = read_some(at.cast_unsigned(), bytes) {
                return read.cast_signed();
            }
        }
        // SAFETY: the caller's own arguments.
        unsafe { libc::pread(file, to, count, at) }
    }

    // SAFETY: it has `pread`'s signature, and the engine that calls this keeps the library loaded.
    let _diverted = unsafe { Diverted::to("pread", pread as *const ()) };
    job()
}

/// [`own_memory::read_some`].
pub(super) fn read_some(address: u64, bytes: &mut [u8]) -> io::Result<usize> {
    let offset = usize::try_from(address % PAGE as u64).unwrap_or(0);
    let start = address - offset as u64;
    let from_page = |last: &mut Option<Page>| {
        let (known, page) = last.as_mut().filter(|_| offset + bytes.len() <= PAGE)?;
        if known.take() != Some(start) {
            own_memory::read(start, &mut page[..]).ok()?;
        }
        *known = Some(start);
        bytes.copy_from_slice(&page[offset..][..bytes.len()]);
        Some(bytes.len())
    };
    // As a thread ends, dbgapi may outlive its variables.
    let served = LAST.try_with(|last| { from_page }(&mut last.borrow_mut()));
    served
        .ok()
        .flatten()
        .map_or_else(|| own_memory::read_some(address, bytes), Ok)
}

/// [`own_memory::write_some`].
pub(super) fn write_some(address: u64, bytes: &[u8]) -> io::Result<usize> {
    let _ = LAST.try_with(|last| last.borrow_mut().as_mut().map(|page| page.0 = None));
    own_memory::write_some(address, bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_agree_with_memory_across_pages_and_after_a_write() {
        let memory = Vec::from_iter((0..3 * PAGE).map(|at| u8::try_from(at % 251).unwrap()));
        let (base, mut expected) = (memory.as_ptr() as u64, memory.clone());
        by_pages(|| {
            for at in (0..2 * PAGE).step_by(100) {
                let mut bytes = [0; 256];
                assert_eq!(read_some(base + at as u64, &mut bytes).unwrap(), 256);
                assert_eq!(bytes, expected[at..at + 256]);
                write_some(base + at as u64 + 100, &[255]).unwrap();
                expected[at + 100] = 255;
            }
            assert!(read_some(8, &mut [0; 4]).is_err());
        });
    }
}
