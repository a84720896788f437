//! Memory that kernels can reach.
//!
//! A GPU may write host memory at any time, so the host touches it only with atomics, and always
//! with whole aligned words: a 64-bit value that a kernel stores at once is read at once.

use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering};

use hip_sys as sys;

use super::{Device, Result, Stream};

const WORD: usize = size_of::<AtomicU64>();

/// Device memory, or coherent host memory. It leaks unless it is [freed](Self::free).
pub(crate) struct Allocation {
    device: Device,
    start: *mut c_void,
    size: usize,
    on_host: bool,
}

// SAFETY: HIP's allocations belong to no thread, and the host's accesses are atomic.
unsafe impl Send for Allocation {}
// SAFETY: as for `Send`.
unsafe impl Sync for Allocation {}

impl Device {
    /// Allocates `size` bytes with unspecified contents. Every GPU can reach host memory.
    pub(crate) fn allocate(self, size: usize, on_host: bool) -> Result<Allocation> {
        // HIP gives a null pointer for 0 bytes.
        let padded = size
            .max(1)
            .checked_next_multiple_of(WORD)
            .unwrap_or(usize::MAX);
        let flags =
            sys::hipHostMallocCoherent | sys::hipHostMallocMapped | sys::hipHostMallocPortable;
        let mut start = ptr::null_mut();
        // SAFETY: `start` is a valid place for the answer.
        self.selected(|| unsafe {
            if on_host {
                call!(self.hip, hipHostMalloc(&mut start, padded, flags))
            } else {
                call!(self.hip, hipMalloc(&mut start, padded))
            }
        })?;
        Ok(Allocation {
            device: self,
            start,
            size,
            on_host,
        })
    }
}

impl Allocation {
    /// The address that kernels use.
    pub(crate) fn address(&self) -> u64 {
        self.start as u64
    }

    pub(crate) fn is_on_host(&self) -> bool {
        self.on_host
    }

    fn words(&self) -> &[AtomicU64] {
        assert!(self.on_host, "device memory needs a stream");
        // SAFETY: this is live host memory, aligned by HIP and padded to whole words.
        unsafe { std::slice::from_raw_parts(self.start.cast(), self.size.div_ceil(WORD)) }
    }

    /// Reads host memory, with no queue involved.
    pub(crate) fn load(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.size + WORD);
        for word in self.words() {
            bytes.extend_from_slice(&word.load(Ordering::Acquire).to_ne_bytes());
        }
        bytes.truncate(self.size);
        bytes
    }

    /// Writes host memory, with no queue involved. Bytes around the range are left as they are.
    pub(crate) fn store(&self, mut offset: usize, mut bytes: &[u8]) {
        self.assert_holds(offset, bytes.len());
        let words = self.words();
        while !bytes.is_empty() {
            let (word, skip) = (&words[offset / WORD], offset % WORD);
            let (part, rest) = bytes.split_at(bytes.len().min(WORD - skip));
            if let Ok(whole) = part.try_into() {
                word.store(u64::from_ne_bytes(whole), Ordering::Release);
            } else {
                let _ = word.fetch_update(Ordering::Release, Ordering::Relaxed, |old| {
                    let mut merged = old.to_ne_bytes();
                    merged[skip..skip + part.len()].copy_from_slice(part);
                    Some(u64::from_ne_bytes(merged))
                });
            }
            (offset, bytes) = (offset + part.len(), rest);
        }
    }

    /// Fills `bytes` from the device, after the earlier work of `stream`.
    pub(crate) fn download(&self, stream: &Stream, offset: usize, bytes: &mut [u8]) -> Result<()> {
        self.assert_holds(offset, bytes.len());
        let source = self.start.wrapping_byte_add(offset);
        // SAFETY: the range was just checked.
        unsafe { stream.copy(bytes.as_mut_ptr().cast(), source, bytes.len()) }
    }

    /// Copies `bytes` from the host, after the earlier work of `stream`.
    pub(crate) fn upload(&self, stream: &Stream, offset: usize, bytes: &[u8]) -> Result<()> {
        self.assert_holds(offset, bytes.len());
        let destination = self.start.wrapping_byte_add(offset);
        // SAFETY: the range was just checked.
        unsafe { stream.copy(destination, bytes.as_ptr().cast(), bytes.len()) }
    }

    fn assert_holds(&self, offset: usize, length: usize) {
        assert!(offset <= self.size && length <= self.size - offset);
    }

    /// Frees the memory, after waiting for every kernel on its GPU.
    pub(crate) fn free(self) -> Result<()> {
        let hip = self.device.hip;
        // SAFETY: the pointer came from the matching call, and `self` is consumed.
        unsafe {
            if self.on_host {
                call!(hip, hipHostFree(self.start))
            } else {
                call!(hip, hipFree(self.start))
            }
        }
    }
}

/// Addresses that are sure to fault, because they are reserved and no device is given them.
pub(crate) struct Unmapped(usize);

impl Unmapped {
    const SIZE: usize = 1 << 16;

    /// Reserves addresses above `address` if there is room, and otherwise anywhere.
    pub(crate) fn above(address: u64) -> std::io::Result<Self> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        let places = (20..46).map(|bit| (address + (1 << bit)) & !0xffff);
        for (place, exactly) in places
            .map(|p| (p, libc::MAP_FIXED_NOREPLACE))
            .chain([(0, 0)])
        {
            let place = place as *mut c_void;
            // SAFETY: without `MAP_FIXED`, no existing mapping is touched.
            let start =
                unsafe { libc::mmap(place, Self::SIZE, libc::PROT_NONE, flags | exactly, -1, 0) };
            if start != libc::MAP_FAILED {
                return Ok(Self(start as usize));
            }
        }
        Err(std::io::Error::last_os_error())
    }

    pub(crate) fn address(&self) -> u64 {
        self.0 as u64
    }
}

impl Drop for Unmapped {
    fn drop(&mut self) {
        // SAFETY: this is our own mapping, and nothing can refer into it.
        unsafe { libc::munmap(self.0 as *mut c_void, Self::SIZE) };
    }
}
