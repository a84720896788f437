//! The process's GPU address space.
//!
//! VRAM and GTT are ranges of one sparse memory file, which the runtime maps through its "device"
//! descriptors. The GPUs use a mapping of their own, so nothing that the host does to its mapping
//! can crash them. User pointers are used in place, and checked when a wave first reaches them.
//!
//! The host writes this memory at any time, so it is only copied, or reached through atomics.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::fs::File;
use std::os::fd::{AsRawFd, FromRawFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, AtomicU32, AtomicU64};
use std::{io, ptr};

use kfd_sys as kfd;
use softgpu_isa::{Access, Device, Span};

use crate::chip::{GPUVM_LIMIT, VRAM_BYTES};
use crate::clock::Clock;
use crate::driver::Errno;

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

/// An access that the page tables refuse.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct PageFault {
    pub(crate) address: u64,
    pub(crate) access: Access,
}

/// A range of the memory file, and the GPUs' mapping of it. Dropping it releases the pages.
#[derive(Debug)]
struct Pages {
    host: usize,
    len: usize,
}

impl Pages {
    fn map(file: &File, offset: u64, len: u64) -> Result<Self, Errno> {
        let len = to_usize(len);
        let protection = libc::PROT_READ | libc::PROT_WRITE;
        let (fd, offset) = (file.as_raw_fd(), offset.cast_signed());
        // SAFETY: the kernel picks the address, so no other mapping is replaced.
        let host = unsafe {
            libc::mmap(
                ptr::null_mut(),
                len,
                protection,
                libc::MAP_SHARED,
                fd,
                offset,
            )
        };
        if host == libc::MAP_FAILED {
            return Err(Errno(libc::ENOMEM));
        }
        // SAFETY: the range is the mapping just made. A forked child gets GPUs of its own.
        unsafe { libc::madvise(host, len, libc::MADV_DONTFORK) };
        let host = host.expose_provenance();
        Ok(Self { host, len })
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

#[derive(Debug)]
struct Allocation {
    address: u64,
    len: u64,
    host: usize,
    flags: u32,
    owner: u32,
    /// Bit `n` is set while GPU `n` maps it.
    gpus: u32,
    /// `None` for a user pointer.
    pages: Option<Pages>,
}

impl Allocation {
    fn span(&self) -> Span {
        Span {
            start: self.address,
            len: self.len,
            host: ptr::with_exposed_provenance_mut(self.host),
            writable: self.flags & kfd::KFD_IOC_ALLOC_MEM_FLAGS_WRITABLE != 0,
        }
    }

    fn is_vram(&self) -> bool {
        self.flags & kfd::KFD_IOC_ALLOC_MEM_FLAGS_VRAM != 0
    }
}

/// Every allocation of the process.
#[derive(Debug)]
pub(crate) struct AddressSpace {
    file: Arc<File>,
    /// The end of the file. Offsets are never reused.
    end: u64,
    allocations: BTreeMap<u64, Allocation>,
    /// For each GPU, the handles of what it maps, by address.
    tables: Vec<BTreeMap<u64, u64>>,
    vram_used: Vec<u64>,
    next_handle: u64,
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
            tables: vec![BTreeMap::new(); gpus as usize],
            vram_used: vec![0; gpus as usize],
            next_handle: 1,
            epoch: 0,
        })
    }

    /// The file offset of a GPU's doorbells.
    pub(crate) fn doorbell_page(gpu: u32) -> u64 {
        u64::from(gpu + 1) * DOORBELL_BYTES
    }

    /// Changes whenever a translation is withdrawn. Whoever keeps a [`Span`] must then drop it.
    pub(crate) fn epoch(&self) -> u64 {
        self.epoch
    }

    pub(crate) fn available(&self, gpu: u32) -> u64 {
        VRAM_BYTES - self.vram_used[gpu as usize]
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

        let (host, pages) = if args.flags & kfd::KFD_IOC_ALLOC_MEM_FLAGS_USERPTR != 0 {
            (user_pages(args.mmap_offset, len, args.flags)?, None)
        } else {
            let end = self.end + len;
            self.file.set_len(end).map_err(|_| Errno(libc::ENOMEM))?;
            let pages = Pages::map(&self.file, self.end, len)?;
            args.mmap_offset = std::mem::replace(&mut self.end, end);
            (pages.host, Some(pages))
        };
        if is_vram {
            self.vram_used[gpu as usize] += len;
        }
        args.handle = u64::from(args.gpu_id) << 32 | self.next_handle;
        self.next_handle += 1;
        let allocation = Allocation {
            address: args.va_addr,
            len,
            host,
            flags: args.flags,
            owner: gpu,
            gpus: 0,
            pages,
        };
        self.allocations.insert(args.handle, allocation);
        Ok(())
    }

    pub(crate) fn free(&mut self, handle: u64) -> Result<(), Errno> {
        let allocation = self.allocations.get(&handle).ok_or(Errno(libc::EINVAL))?;
        if allocation.gpus != 0 {
            return Err(Errno(libc::EBUSY));
        }
        if allocation.is_vram() {
            self.vram_used[allocation.owner as usize] -= allocation.len;
        }
        self.allocations.remove(&handle);
        Ok(())
    }

    pub(crate) fn map(&mut self, handle: u64, gpu: u32) -> Result<(), Errno> {
        let allocation = self.allocations.get(&handle).ok_or(Errno(libc::ENOMEM))?;
        if allocation.gpus & 1 << gpu != 0 {
            return Ok(());
        }
        let (start, len) = (allocation.address, allocation.len);
        if start == 0 || !start.is_multiple_of(PAGE) || start > GPUVM_LIMIT + 1 - len {
            return Err(Errno(libc::EINVAL));
        }
        let table = &mut self.tables[gpu as usize];
        let before = table.range(..start + len).next_back();
        if before.is_some_and(|(address, other)| address + self.allocations[other].len > start) {
            return Err(Errno(libc::EINVAL));
        }
        if allocation.is_vram() && allocation.flags & kfd::KFD_IOC_ALLOC_MEM_FLAGS_PUBLIC == 0 {
            open_to_debugger(start, len);
        }
        table.insert(start, handle);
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
        self.tables[gpu as usize].remove(&allocation.address);
        self.epoch += 1;
        Ok(())
    }

    /// An allocation's memory as 64-bit words, whether or not a GPU maps it.
    pub(crate) fn words(&self, handle: u64) -> Option<&[AtomicU64]> {
        let allocation = self.allocations.get(&handle)?;
        let host = ptr::with_exposed_provenance(allocation.host);
        // SAFETY: the range is page-aligned, and stays mapped while `self` is borrowed.
        Some(unsafe { std::slice::from_raw_parts(host, to_usize(allocation.len / 8)) })
    }

    /// The address space as one GPU sees it.
    pub(crate) fn view(&self, gpu: u32, clock: Clock) -> View<'_> {
        View {
            space: self,
            table: &self.tables[gpu as usize],
            clock,
        }
    }
}

/// Checks that the host maps a user pointer's range. Access rights are checked at its two ends only,
/// since looking at a page makes the host allocate it.
fn user_pages(address: u64, len: u64, flags: u32) -> Result<usize, Errno> {
    if !address.is_multiple_of(PAGE) {
        return Err(Errno(libc::EINVAL));
    }
    let host = to_usize(address);
    let writes = flags & kfd::KFD_IOC_ALLOC_MEM_FLAGS_WRITABLE != 0;
    let ends = || [host, host + to_usize(len - PAGE)].into_iter();
    let usable = host_maps(host, len) && (!writes || ends().all(host_can_write));
    usable.then_some(host).ok_or(Errno(libc::EFAULT))
}

fn host_maps(host: usize, len: u64) -> bool {
    let start = ptr::with_exposed_provenance_mut(host);
    // SAFETY: an asynchronous `msync` only looks the range up.
    unsafe { libc::msync(start, to_usize(len), libc::MS_ASYNC) == 0 }
}

/// Has the kernel compare a word, on the way to waking nobody.
fn host_can_read(host: usize) -> bool {
    let operation = libc::FUTEX_CMP_REQUEUE | libc::FUTEX_PRIVATE_FLAG;
    // SAFETY: the kernel checks the address, and only reads it.
    let result = unsafe { libc::syscall(libc::SYS_futex, host, operation, 0, 0, host, 0) };
    result >= 0 || io::Error::last_os_error().raw_os_error() != Some(libc::EFAULT)
}

/// Has the kernel add zero to a word, which is the one way to try a write that changes nothing.
fn host_can_write(host: usize) -> bool {
    let own = 0_u32;
    let operation = libc::FUTEX_WAKE_OP | libc::FUTEX_PRIVATE_FLAG;
    // This may wake a thread that waits on the word, which every user of a futex must expect.
    let add_zero = libc::FUTEX_OP(libc::FUTEX_OP_ADD, 0, libc::FUTEX_OP_CMP_EQ, 0x7ff);
    // SAFETY: the kernel checks both addresses, and the addition is atomic.
    unsafe {
        libc::syscall(
            libc::SYS_futex,
            &raw const own,
            operation,
            0,
            0,
            host,
            add_zero,
        ) >= 0
    }
}

/// The runtime maps scratch with no access rights, for debuggers to reach through `/proc/PID/mem`.
/// amdgpu lets such writes through, but a memory file needs the mapping to be writable.
fn open_to_debugger(address: u64, len: u64) {
    let host = ptr::with_exposed_provenance_mut(to_usize(address));
    // SAFETY: the caller reserved this range of its own address space for the allocation, and
    // widening its rights invalidates no reference. If the host does not map it, this fails.
    unsafe { libc::mprotect(host, to_usize(len), libc::PROT_READ | libc::PROT_WRITE) };
}

/// One GPU's page tables and clock.
#[derive(Clone, Copy, Debug)]
pub(crate) struct View<'a> {
    space: &'a AddressSpace,
    table: &'a BTreeMap<u64, u64>,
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

    fn find(&self, address: u64) -> Option<&'a Allocation> {
        let (&start, handle) = self.table.range(..=address).next_back()?;
        let allocation = &self.space.allocations[handle];
        (address - start < allocation.len).then_some(allocation)
    }

    /// Where `len` bytes of one allocation are on the host.
    pub(crate) fn host(
        &self,
        address: u64,
        len: usize,
        access: Access,
    ) -> Result<*mut u8, PageFault> {
        let reads = matches!(access, Access::Read | Access::Execute);
        let span = self.find(address).map(Allocation::span).filter(|span| {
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

// SAFETY: an allocation is freed only after it is unmapped, which changes the epoch, and a GPU
// flushes its TLB on a new epoch before it runs a wave. A user pointer is checked anew for each
// dispatch, and the preloaded library passes on the signal if one goes away after that.
unsafe impl Device for View<'_> {
    fn translate(&self, address: u64) -> Option<Span> {
        let allocation = self.find(address)?;
        let whole = allocation.span();
        if allocation.pages.is_some() || host_maps(allocation.host, whole.len) {
            return Some(whole);
        }
        // As on hardware, pages that the host has unmapped fault, although they are registered.
        let start = address & !(PAGE - 1);
        let host = whole.host.wrapping_add(to_usize(start - whole.start));
        let page = Span {
            start,
            len: PAGE,
            host,
            ..whole
        };
        host_maps(host.addr(), PAGE).then_some(page)
    }

    fn realtime(&self) -> u64 {
        self.clock.realtime()
    }

    fn shader_clock(&self) -> u64 {
        self.clock.shader()
    }
}
