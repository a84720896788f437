//! A GPU's page table, and the accesses that go through it.

use std::ptr;
use std::sync::atomic::{AtomicU16, AtomicU32, AtomicU64};

use rangemap::RangeMap;
use softgpu_isa::{Access, Device, Span};

use super::host::{host_can_read, host_maps};
use super::{PAGE, to_usize};
use crate::chip::GPUVM_LIMIT;
use crate::clock::Clock;

pub(super) type PageTable = RangeMap<u64, Entry>;

/// How a range of GPU addresses is translated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Entry {
    /// The host's address less the GPU's.
    pub(super) shift: u64,
    pub(super) writable: bool,
    pub(super) backing: Backing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Backing {
    /// A buffer in the memory file.
    Pages,
    /// A buffer made of the program's own memory.
    UserPointer,
    /// The program's own memory, as shared virtual memory.
    Shared,
}

/// An access that the page tables refuse.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct PageFault {
    pub(crate) address: u64,
    pub(crate) access: Access,
}

/// One GPU's page tables and clock.
#[derive(Clone, Copy, Debug)]
pub(crate) struct View<'a> {
    pub(super) table: &'a PageTable,
    pub(crate) clock: Clock,
}

macro_rules! atomic_at {
    ($name:ident, $atomic:ty) => {
        /// The aligned, writable word at `address`.
        pub(crate) fn $name(&self, address: u64) -> Result<&'a $atomic, PageFault> {
            let (len, access) = (size_of::<$atomic>(), Access::Write);
            if !to_usize(address).is_multiple_of(len) {
                return Err(PageFault { address, access });
            }
            let host = self.host(address, len, access)?;
            // SAFETY: host and GPU addresses agree within a page, so the word is aligned. It stays
            // mapped while the address space is borrowed.
            Ok(unsafe { <$atomic>::from_ptr(host.cast()) })
        }
    };
}

impl<'a> View<'a> {
    atomic_at!(u16_at, AtomicU16);
    atomic_at!(u32_at, AtomicU32);
    atomic_at!(u64_at, AtomicU64);

    fn find(&self, address: u64) -> Option<(Span, Backing)> {
        let (range, entry) = self.table.get_key_value(&address)?;
        let host = to_usize(range.start.wrapping_add(entry.shift));
        let span = Span {
            start: range.start,
            len: range.end - range.start,
            host: ptr::with_exposed_provenance_mut(host),
            writable: entry.writable,
        };
        Some((span, entry.backing))
    }

    /// Where `len` bytes of one mapping are on the host.
    pub(crate) fn host(
        &self,
        address: u64,
        len: usize,
        access: Access,
    ) -> Result<*mut u8, PageFault> {
        let reads = matches!(access, Access::Read | Access::Execute);
        let span = self.find(address).map(|(span, _)| span).filter(|span| {
            (reads || span.writable) && len as u64 <= span.len - (address - span.start)
        });
        let span = span.ok_or(PageFault { address, access })?;
        Ok(span.host.wrapping_add(to_usize(address - span.start)))
    }

    /// Whether a wave could read `address` now. The kernel tries it, so nothing can go wrong.
    pub(crate) fn can_read(&self, address: u64) -> bool {
        let host = self.host(address & !3, 4, Access::Read);
        host.is_ok_and(|host| host_can_read(host.addr()))
    }

    /// Copies `N` bytes out.
    pub(crate) fn read<const N: usize>(&self, address: u64) -> Result<[u8; N], PageFault> {
        let host = self.host(address, N, Access::Read)?;
        // SAFETY: `host` has checked the range, and bytes need no alignment.
        Ok(unsafe { host.cast::<[u8; N]>().read() })
    }
}

// SAFETY: a buffer is freed only after it is unmapped, which changes the epoch, and a GPU flushes its
// TLB on a new epoch before it runs a wave. The program's own memory is checked anew for each
// dispatch, and the preloaded library passes on the signal if it goes away after that.
unsafe impl Device for View<'_> {
    fn translate(&self, address: u64) -> Option<Span> {
        let (whole, backing) = self.find(address)?;
        if backing == Backing::Pages {
            return Some(whole);
        }
        // As on hardware, pages that the host has unmapped fault, although they are registered.
        let around = |size: u64| {
            let block = address & !(size - 1);
            let start = block.max(whole.start);
            Span {
                start,
                len: (block + size).min(whole.start + whole.len) - start,
                host: whole.host.wrapping_add(to_usize(start - whole.start)),
                ..whole
            }
        };
        let mut spans = [GPUVM_LIMIT + 1, 64 * PAGE, PAGE].into_iter().map(around);
        spans.find(|span| host_maps(span.host.addr(), span.len))
    }

    fn realtime(&self) -> u64 {
        self.clock.realtime()
    }

    fn shader_clock(&self) -> u64 {
        self.clock.shader()
    }
}
