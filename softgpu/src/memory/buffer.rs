//! Buffers: memory as such, wherever it is mapped.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use kfd_sys as kfd;

use super::to_usize;
use super::view::{Backing, Entry};
use crate::errno::Errno;

/// A range of the memory file, and the GPUs' mapping of it. Dropping it releases the pages.
#[derive(Debug)]
pub(super) struct Pages {
    /// Where the range starts in the file.
    pub(super) offset: u64,
    pub(super) host: usize,
    len: usize,
}

impl Pages {
    pub(super) fn map(file: &File, offset: u64, len: u64) -> Result<Self, Errno> {
        let len = to_usize(len);
        let protection = libc::PROT_READ | libc::PROT_WRITE;
        let (fd, start) = (file.as_raw_fd(), offset.cast_signed());
        // SAFETY: the kernel picks the address, so no other mapping is replaced.
        let host = unsafe {
            libc::mmap(
                ptr::null_mut(),
                len,
                protection,
                libc::MAP_SHARED,
                fd,
                start,
            )
        };
        if host == libc::MAP_FAILED {
            return Err(Errno(libc::ENOMEM));
        }
        // SAFETY: the range is the mapping just made. A forked child gets GPUs of its own.
        unsafe { libc::madvise(host, len, libc::MADV_DONTFORK) };
        // SAFETY: as above. A real GPU's view of memory is in no core file.
        unsafe { libc::madvise(host, len, libc::MADV_DONTDUMP) };
        let host = host.expose_provenance();
        Ok(Self { offset, host, len })
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        let host = ptr::with_exposed_provenance_mut(self.host);
        // SAFETY: the mapping is ours, and `AddressSpace::epoch` retires every span into it.
        unsafe {
            libc::madvise(host, self.len, libc::MADV_REMOVE);
            libc::munmap(host, self.len);
        }
    }
}

/// It lasts while a handle or a dma-buf has it. Whichever maps it keeps it until it is unmapped.
#[derive(Debug)]
pub(super) struct Buffer {
    pub(super) id: u32,
    pub(super) len: u64,
    pub(super) host: usize,
    pub(super) flags: u32,
    /// The GPU that it was allocated on.
    pub(super) owner: u32,
    /// `None` for a user pointer.
    pub(super) pages: Option<Pages>,
    /// The count of the owner's VRAM in use, if this is part of it.
    pub(super) charged_to: Option<Arc<AtomicU64>>,
}

impl Buffer {
    pub(super) fn is_private_vram(&self) -> bool {
        self.charged_to.is_some() && self.flags & kfd::KFD_IOC_ALLOC_MEM_FLAGS_PUBLIC == 0
    }

    /// The translation that puts the buffer's byte `offset` at `address`.
    pub(super) fn entry(&self, address: u64, offset: u64, writable: bool) -> Entry {
        Entry {
            shift: (self.host as u64 + offset).wrapping_sub(address),
            writable,
            backing: match self.pages {
                Some(_) => Backing::Pages,
                None => Backing::UserPointer,
            },
        }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if let Some(used) = &self.charged_to {
            used.fetch_sub(self.len, Relaxed);
        }
    }
}
