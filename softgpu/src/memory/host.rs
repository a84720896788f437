//! What the host's own mappings allow. The kernel is asked, so that nothing can fault.

use std::{io, ptr};

use kfd_sys as kfd;

use super::{PAGE, to_usize};
use crate::errno::Errno;

/// Checks that the host maps a user pointer's range. Access rights are checked at its two ends only,
/// since looking at a page makes the host allocate it.
pub(super) fn user_pages(address: u64, len: u64, flags: u32) -> Result<usize, Errno> {
    if !address.is_multiple_of(PAGE) {
        return Err(Errno(libc::EINVAL));
    }
    let host = to_usize(address);
    let writes = flags & kfd::KFD_IOC_ALLOC_MEM_FLAGS_WRITABLE != 0;
    let ends = || [host, host + to_usize(len - PAGE)].into_iter();
    let usable = host_maps(host, len) && (!writes || ends().all(host_can_write));
    usable.then_some(host).ok_or(Errno(libc::EFAULT))
}

pub(super) fn host_maps(host: usize, len: u64) -> bool {
    let start = ptr::with_exposed_provenance_mut(host);
    // SAFETY: an asynchronous `msync` only looks the range up.
    unsafe { libc::msync(start, to_usize(len), libc::MS_ASYNC) == 0 }
}

/// Has the kernel compare a word, on the way to waking nobody.
pub(super) fn host_can_read(host: usize) -> bool {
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
pub(super) fn open_to_debugger(address: u64, len: u64) {
    let host = ptr::with_exposed_provenance_mut(to_usize(address));
    // SAFETY: the caller reserved this range of its own address space for the allocation, and
    // widening its rights invalidates no reference. If the host does not map it, this fails.
    unsafe { libc::mprotect(host, to_usize(len), libc::PROT_READ | libc::PROT_WRITE) };
}
