//! The process's GPU address space.
//!
//! VRAM and GTT are ranges of one sparse memory file, which the runtime maps through its "device"
//! descriptors. The GPUs use a mapping of their own, so nothing that the host does to its mapping
//! can crash them. The program's own memory is used in place, and checked when a wave first reaches it.
//!
//! Memory enters a page table in three ways: by KFD's handles (here), by the render node's (`gem`), and
//! as shared virtual memory (`shared`).
//!
//! The host writes this memory at any time, so it is only copied, or reached through atomics.
#![allow(unsafe_code)]

mod buffer;
mod dma_buf;
mod gem;
mod host;
mod maps;
mod shared;
mod view;

use std::collections::BTreeMap;
use std::fs::File;
use std::ops::Range;
use std::os::fd::FromRawFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::{io, ptr};

use kfd_sys as kfd;
use rangemap::RangeMap;

use crate::chip::{GPUVM_LIMIT, VRAM_BYTES};
use crate::clock::Clock;
use crate::errno::Errno;
use buffer::{Buffer, Pages};
use view::{Backing, Entry, PageTable};

pub use gem::GemHandle;
pub(crate) use view::{PageFault, View};

pub(crate) const PAGE: u64 = 4096;

/// One GPU's doorbells: 1,024 of eight bytes.
pub(crate) const DOORBELL_BYTES: u64 = 8192;

/// Creates a memory file.
pub(crate) fn memory_file() -> io::Result<File> {
    // SAFETY: the name is a C string.
    let fd = unsafe { libc::memfd_create(c"softgpu".as_ptr(), libc::MFD_CLOEXEC) };
    if fd < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is new, and nothing else owns it.
    Ok(unsafe { File::from_raw_fd(fd) })
}

/// Widens a size. Only 64-bit hosts run ROCm.
#[allow(clippy::cast_possible_truncation)]
pub(crate) const fn to_usize(value: u64) -> usize {
    const { assert!(usize::BITS == u64::BITS) };
    value as usize
}

/// The `len` bytes from `start`, if they are whole pages that a GPU can address.
pub(crate) fn pages_at(start: u64, len: u64) -> Result<Range<u64>, Errno> {
    let is_whole = start != 0 && len != 0 && (start | len).is_multiple_of(PAGE);
    let end = start.checked_add(len);
    let end = end.filter(|&end| is_whole && end <= GPUVM_LIMIT + 1);
    Ok(start..end.ok_or(Errno(libc::EINVAL))?)
}

/// What a handle of KFD's names: a buffer, and the one address at which any GPU maps it.
#[derive(Debug)]
struct Allocation {
    buffer: Arc<Buffer>,
    address: u64,
    writable: bool,
    /// Bit `n` is set while GPU `n` maps it.
    gpus: u32,
}

/// Every allocation of the process.
#[derive(Debug)]
pub(crate) struct AddressSpace {
    file: Arc<File>,
    /// The end of the file. Offsets are never reused.
    end: u64,
    allocations: BTreeMap<u64, Allocation>,
    exports: Vec<dma_buf::Export>,
    imports: BTreeMap<GemHandle, gem::Import>,
    shared: RangeMap<u64, shared::Attributes>,
    /// One for each GPU.
    tables: Vec<PageTable>,
    vram_used: Vec<Arc<AtomicU64>>,
    last_id: u32,
    epoch: u64,
}

impl AddressSpace {
    /// Takes an empty `file`, whose start becomes the doorbell pages.
    pub(crate) fn new(file: Arc<File>, gpus: u32) -> io::Result<Self> {
        let end = Self::doorbell_page(gpus);
        file.set_len(end)?;
        Ok(Self {
            file,
            end,
            allocations: BTreeMap::new(),
            exports: Vec::new(),
            imports: BTreeMap::new(),
            shared: RangeMap::new(),
            tables: vec![PageTable::new(); gpus as usize],
            vram_used: (0..gpus).map(|_| Arc::default()).collect(),
            last_id: 0,
            epoch: 0,
        })
    }

    /// The file offset of a GPU's doorbells.
    pub(crate) fn doorbell_page(gpu: u32) -> u64 {
        u64::from(gpu + 1) * DOORBELL_BYTES
    }

    /// Changes whenever a translation is withdrawn. Whoever keeps one must then drop it.
    pub(crate) fn epoch(&self) -> u64 {
        self.epoch
    }

    pub(crate) fn available(&mut self, gpu: u32) -> u64 {
        self.drop_closed_exports();
        VRAM_BYTES - self.vram_used[gpu as usize].load(Relaxed)
    }

    /// Allocates, and sets the handle and the offset at which the host maps the memory.
    pub(crate) fn allocate(
        &mut self,
        gpu: u32,
        args: &mut kfd::kfd_ioctl_alloc_memory_of_gpu_args,
    ) -> Result<(), Errno> {
        const KINDS: u32 = kfd::KFD_IOC_ALLOC_MEM_FLAGS_VRAM
            | kfd::KFD_IOC_ALLOC_MEM_FLAGS_GTT
            | kfd::KFD_IOC_ALLOC_MEM_FLAGS_USERPTR
            | kfd::KFD_IOC_ALLOC_MEM_FLAGS_DOORBELL
            | kfd::KFD_IOC_ALLOC_MEM_FLAGS_MMIO_REMAP;
        if args.size == 0 || args.flags & KINDS == 0 {
            return Err(Errno(libc::EINVAL));
        }
        let is_vram = args.flags & kfd::KFD_IOC_ALLOC_MEM_FLAGS_VRAM != 0;
        let limit = if is_vram {
            self.available(gpu)
        } else {
            GPUVM_LIMIT
        };
        let len = args.size.checked_next_multiple_of(PAGE);
        let len = len.filter(|&len| len <= limit).ok_or(Errno(libc::ENOMEM))?;

        let id = self.new_id()?;
        let (host, pages) = if args.flags & kfd::KFD_IOC_ALLOC_MEM_FLAGS_USERPTR != 0 {
            (host::user_pages(args.mmap_offset, len, args.flags)?, None)
        } else {
            let end = self.end + len;
            self.file.set_len(end).map_err(|_| Errno(libc::ENOMEM))?;
            let pages = Pages::map(&self.file, self.end, len)?;
            args.mmap_offset = std::mem::replace(&mut self.end, end);
            (pages.host, Some(pages))
        };
        let charged_to = is_vram.then(|| Arc::clone(&self.vram_used[gpu as usize]));
        if let Some(used) = &charged_to {
            used.fetch_add(len, Relaxed);
        }
        let buffer = Buffer {
            id,
            len,
            host,
            flags: args.flags,
            owner: gpu,
            pages,
            charged_to,
        };
        let writable = args.flags & kfd::KFD_IOC_ALLOC_MEM_FLAGS_WRITABLE != 0;
        args.handle = self.add_handle(Arc::new(buffer), args.gpu_id, args.va_addr, writable)?;
        Ok(())
    }

    fn new_id(&mut self) -> Result<u32, Errno> {
        self.last_id = self.last_id.checked_add(1).ok_or(Errno(libc::ENOMEM))?;
        Ok(self.last_id)
    }

    fn add_handle(
        &mut self,
        buffer: Arc<Buffer>,
        gpu_id: u32,
        address: u64,
        writable: bool,
    ) -> Result<u64, Errno> {
        let handle = u64::from(gpu_id) << 32 | u64::from(self.new_id()?);
        let allocation = Allocation {
            buffer,
            address,
            writable,
            gpus: 0,
        };
        self.allocations.insert(handle, allocation);
        Ok(handle)
    }

    pub(crate) fn free(&mut self, handle: u64) -> Result<(), Errno> {
        let allocation = self.allocations.get(&handle).ok_or(Errno(libc::EINVAL))?;
        if allocation.gpus != 0 {
            return Err(Errno(libc::EBUSY));
        }
        self.allocations.remove(&handle);
        self.drop_closed_exports();
        Ok(())
    }

    pub(crate) fn map(&mut self, handle: u64, gpu: u32) -> Result<(), Errno> {
        let allocation = self.allocations.get(&handle).ok_or(Errno(libc::ENOMEM))?;
        if allocation.gpus & 1 << gpu != 0 {
            return Ok(());
        }
        let (start, buffer) = (allocation.address, Arc::clone(&allocation.buffer));
        let entry = buffer.entry(start, 0, allocation.writable);
        self.enter(gpu, pages_at(start, buffer.len)?, entry)?;
        if buffer.is_private_vram() {
            host::open_to_debugger(start, buffer.len);
        }
        self.allocations
            .entry(handle)
            .and_modify(|it| it.gpus |= 1 << gpu);
        Ok(())
    }

    pub(crate) fn unmap(&mut self, handle: u64, gpu: u32) -> Result<(), Errno> {
        let allocation = self.allocations.get_mut(&handle);
        let allocation = allocation.ok_or(Errno(libc::ENOMEM))?;
        if allocation.gpus & 1 << gpu == 0 {
            return Err(Errno(libc::EINVAL));
        }
        allocation.gpus &= !(1 << gpu);
        let range = allocation.address..allocation.address + allocation.buffer.len;
        self.withdraw(gpu, range);
        Ok(())
    }

    /// Puts a buffer's `entry` in a GPU's page table.
    fn enter(&mut self, gpu: u32, range: Range<u64>, entry: Entry) -> Result<(), Errno> {
        if has_buffer(&self.tables[gpu as usize], &range) {
            return Err(Errno(libc::EINVAL));
        }
        // The runtime has taken these addresses, so whatever the host had there is gone.
        self.unshare(range.clone());
        self.tables[gpu as usize].insert(range, entry);
        Ok(())
    }

    fn withdraw(&mut self, gpu: u32, range: Range<u64>) {
        self.tables[gpu as usize].remove(range);
        self.epoch += 1;
    }

    /// An allocation's memory as 64-bit words, whether or not a GPU maps it.
    pub(crate) fn words(&self, handle: u64) -> Option<&[AtomicU64]> {
        let buffer = &self.allocations.get(&handle)?.buffer;
        let host = ptr::with_exposed_provenance(buffer.host);
        // SAFETY: the range is page-aligned, and stays mapped while `self` is borrowed.
        Some(unsafe { std::slice::from_raw_parts(host, to_usize(buffer.len / 8)) })
    }

    /// The address space as one GPU sees it.
    pub(crate) fn view(&self, gpu: u32, clock: Clock) -> View<'_> {
        View {
            table: &self.tables[gpu as usize],
            clock,
        }
    }
}

fn has_buffer(table: &PageTable, range: &Range<u64>) -> bool {
    let mut entries = table.overlapping(range);
    entries.any(|(_, entry)| entry.backing != Backing::Shared)
}
