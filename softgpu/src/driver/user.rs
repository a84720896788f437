//! The caller's memory. As the kernel does, the driver copies arguments in and results out, so
//! that callers built against shorter or longer structures both work.

use std::ffi::{c_ulong, c_void};
use std::mem::MaybeUninit;
use std::ptr;

use kfd_sys as kfd;

use super::Errno;
use crate::memory::to_usize;

/// A type for which every bit pattern is a value.
///
/// # Safety
///
/// Only integers, and C structures and unions of them, may have it.
pub(super) unsafe trait Plain: Copy {}

macro_rules! plain {
    ($($name:ident)*) => {$(
        // SAFETY: `kfd_ioctl.h` builds its structures from integers alone.
        unsafe impl Plain for kfd::$name {}
    )*};
}

plain! {
    __u32 kfd_dbg_device_info_entry kfd_event_data kfd_hsa_memory_exception_data
    kfd_ioctl_acquire_vm_args kfd_ioctl_alloc_memory_of_gpu_args kfd_ioctl_alloc_queue_gws_args
    kfd_ioctl_create_event_args kfd_ioctl_create_queue_args kfd_ioctl_dbg_trap_args
    kfd_ioctl_destroy_event_args kfd_ioctl_destroy_queue_args kfd_ioctl_free_memory_of_gpu_args
    kfd_ioctl_get_available_memory_args kfd_ioctl_get_clock_counters_args
    kfd_ioctl_get_process_apertures_new_args kfd_ioctl_get_tile_config_args
    kfd_ioctl_get_version_args kfd_ioctl_map_memory_to_gpu_args kfd_ioctl_reset_event_args
    kfd_ioctl_runtime_enable_args kfd_ioctl_set_cu_mask_args kfd_ioctl_set_event_args
    kfd_ioctl_set_memory_policy_args kfd_ioctl_set_scratch_backing_va_args
    kfd_ioctl_set_trap_handler_args kfd_ioctl_set_xnack_mode_args kfd_ioctl_update_queue_args
    kfd_ioctl_wait_events_args kfd_process_device_apertures kfd_queue_snapshot_entry
    kfd_runtime_info kfd_ioctl_export_dmabuf_args kfd_ioctl_get_dmabuf_info_args
    kfd_ioctl_import_dmabuf_args kfd_ioctl_svm_attribute
}

/// One ioctl in progress. Holding it is the licence to follow the pointers in its argument.
#[derive(Clone, Copy, Debug)]
pub(super) struct Call {
    pub(super) request: c_ulong,
    argument: u64,
}

impl Call {
    /// # Safety
    ///
    /// As for [`Driver::ioctl`](super::Driver::ioctl), for as long as the value lives.
    pub(super) unsafe fn new(request: c_ulong, argument: *mut c_void) -> Self {
        let argument = argument.expose_provenance() as u64;
        Self { request, argument }
    }

    /// Runs `handler` on a copy of the argument, which is copied back even if it fails.
    pub(super) fn with<A: Plain, R>(
        self,
        handler: impl FnOnce(&mut A) -> Result<R, Errno>,
    ) -> Result<R, Errno> {
        const READS_BACK: c_ulong = 2 << 30;
        let size = self.size();
        let mut argument = self.read(self.argument, size)?;
        let result = handler(&mut argument);
        if self.request & READS_BACK != 0 {
            self.write(self.argument, &argument, size)?;
        }
        result
    }

    /// The size of the argument, as the request gives it.
    fn size(self) -> usize {
        to_usize(self.request >> 16 & 0x3fff)
    }

    /// The address of `len` bytes that start `offset` bytes into the argument.
    pub(super) fn tail(self, offset: usize, len: usize) -> Result<u64, Errno> {
        let fits = offset + len <= self.size();
        fits.then(|| self.argument + offset as u64)
            .ok_or(Errno(libc::EINVAL))
    }

    /// Reads at most `size` bytes of a value. The rest is zero.
    fn read<T: Plain>(self, address: u64, size: usize) -> Result<T, Errno> {
        let (from, mut value) = (pointer(address)?, MaybeUninit::<T>::zeroed());
        // SAFETY: the caller of the ioctl vouches for `from`, and any bytes make a `Plain` value.
        unsafe {
            ptr::copy_nonoverlapping(from, value.as_mut_ptr().cast(), size.min(size_of::<T>()));
            Ok(value.assume_init())
        }
    }

    /// Writes at most `size` bytes of `value`.
    pub(super) fn write<T: Plain>(self, address: u64, value: &T, size: usize) -> Result<(), Errno> {
        let (from, to) = (ptr::from_ref(value).cast(), pointer(address)?);
        // SAFETY: the caller of the ioctl vouches for `to`.
        unsafe { ptr::copy_nonoverlapping(from, to, size.min(size_of::<T>())) };
        Ok(())
    }

    pub(super) fn read_array<T: Plain>(self, address: u64, count: u32) -> Result<Vec<T>, Errno> {
        let addresses = (address..).step_by(size_of::<T>()).take(count as usize);
        addresses.map(|at| self.read(at, size_of::<T>())).collect()
    }

    /// Writes `values` at intervals of `stride` bytes, cutting each short if need be.
    pub(super) fn write_array<T: Plain>(
        self,
        address: u64,
        values: &[T],
        stride: usize,
    ) -> Result<(), Errno> {
        let mut values = values.iter().enumerate();
        values.try_for_each(|(index, value)| {
            self.write(address + (index * stride) as u64, value, stride)
        })
    }
}

fn pointer(address: u64) -> Result<*mut u8, Errno> {
    if !(crate::memory::PAGE..1 << 63).contains(&address) {
        return Err(Errno(libc::EFAULT));
    }
    Ok(ptr::with_exposed_provenance_mut(to_usize(address)))
}

/// The size of `T`, as ioctls report sizes.
#[allow(clippy::cast_possible_truncation)]
pub(super) const fn size_u32<T: Plain>() -> u32 {
    size_of::<T>() as u32
}
