//! The ioctls that allocate, share and map memory, and the render node's calls that do.

use std::os::fd::RawFd;

use kfd_sys as kfd;

use super::user::Call;
use super::{Driver, Process};
use crate::errno::Errno;
use crate::memory::{AddressSpace, GemHandle, PAGE, pages_at};

/// `kfd_ioctl_svm_args` without the attributes that follow it.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct SvmArguments {
    start: u64,
    size: u64,
    operation: u32,
    count: u32,
}

const _: () = assert!(size_of::<SvmArguments>() == size_of::<kfd::kfd_ioctl_svm_args>());

// SAFETY: it is made of integers.
unsafe impl super::user::Plain for SvmArguments {}

impl Process {
    pub(super) fn available_memory(
        &mut self,
        args: &mut kfd::kfd_ioctl_get_available_memory_args,
    ) -> Result<(), Errno> {
        args.available = self.memory.available(self.gpu_index(args.gpu_id)?);
        Ok(())
    }

    pub(super) fn allocate(
        &mut self,
        args: &mut kfd::kfd_ioctl_alloc_memory_of_gpu_args,
    ) -> Result<(), Errno> {
        self.memory.allocate(self.gpu_index(args.gpu_id)?, args)
    }

    pub(super) fn free(
        &mut self,
        args: &kfd::kfd_ioctl_free_memory_of_gpu_args,
    ) -> Result<(), Errno> {
        self.memory.free(args.handle)
    }

    pub(super) fn map(
        &mut self,
        call: Call,
        args: &mut kfd::kfd_ioctl_map_memory_to_gpu_args,
    ) -> Result<(), Errno> {
        self.on_each_gpu(call, args, AddressSpace::map)
    }

    /// Unmapping has an argument of the same layout as mapping.
    pub(super) fn unmap(
        &mut self,
        call: Call,
        args: &mut kfd::kfd_ioctl_map_memory_to_gpu_args,
    ) -> Result<(), Errno> {
        self.on_each_gpu(call, args, AddressSpace::unmap)
    }

    fn on_each_gpu(
        &mut self,
        call: Call,
        args: &mut kfd::kfd_ioctl_map_memory_to_gpu_args,
        action: fn(&mut AddressSpace, u64, u32) -> Result<(), Errno>,
    ) -> Result<(), Errno> {
        if args.n_devices == 0 || args.n_success > args.n_devices {
            return Err(Errno(libc::EINVAL));
        }
        let ids: Vec<u32> = call.read_array(args.device_ids_array_ptr, args.n_devices)?;
        for &id in &ids[args.n_success as usize..] {
            let gpu = self.gpu_index(id)?;
            action(&mut self.memory, args.handle, gpu)?;
            args.n_success += 1;
        }
        Ok(())
    }

    pub(super) fn export_dma_buf(
        &mut self,
        args: &mut kfd::kfd_ioctl_export_dmabuf_args,
    ) -> Result<(), Errno> {
        args.dmabuf_fd = self.memory.export(args.handle)?.cast_unsigned();
        Ok(())
    }

    pub(super) fn describe_dma_buf(
        &self,
        args: &mut kfd::kfd_ioctl_get_dmabuf_info_args,
    ) -> Result<(), Errno> {
        self.memory.describe_dma_buf(args)
    }

    pub(super) fn import_dma_buf(
        &mut self,
        args: &mut kfd::kfd_ioctl_import_dmabuf_args,
    ) -> Result<(), Errno> {
        self.gpu_index(args.gpu_id)?;
        self.memory.import_dma_buf(args)
    }

    pub(super) fn svm(&mut self, call: Call, args: &SvmArguments) -> Result<(), Errno> {
        self.forget_unmapped();
        let range = pages_at(args.start, args.size)?;
        let stride = size_of::<kfd::kfd_ioctl_svm_attribute>();
        let list = call.tail(size_of::<SvmArguments>(), stride * args.count as usize)?;
        let mut attributes = call.read_array(list, args.count)?;
        match args.operation {
            kfd::KFD_IOCTL_SVM_OP_SET_ATTR => self.memory.share(range, &attributes, &self.config),
            kfd::KFD_IOCTL_SVM_OP_GET_ATTR => {
                self.memory
                    .describe_shared(range, &mut attributes, &self.config)?;
                call.write_array(list, &attributes, stride)
            }
            _ => Err(Errno(libc::EINVAL)),
        }
    }

    /// Catches up with [`Driver::host_unmaps`].
    pub(super) fn forget_unmapped(&mut self) {
        for range in self.unmapped.try_iter() {
            self.memory.unshare(range);
        }
    }
}

/// Each method fails as the ioctl of amdgpu that it stands for does.
impl Driver {
    /// Tells the driver that the host is about to unmap memory, as Linux's notifiers would.
    ///
    /// It takes no lock and allocates nothing, since an allocator may be the caller. If the driver is
    /// far behind, the notice is lost: the range then faults only while the host leaves it unmapped.
    pub fn host_unmaps(&self, start: u64, len: u64) {
        let len = len.checked_next_multiple_of(PAGE);
        if let Some(Ok(range)) = len.map(|len| pages_at(start, len)) {
            let _ = self.unmapped.try_send(range);
        }
    }

    /// Imports a dma-buf to the render node of GPU number `gpu`, and gives its size too.
    pub fn open_gem(&self, gpu: u32, dma_buf: RawFd) -> Result<(GemHandle, u64), Errno> {
        if gpu >= self.config.count {
            return Err(Errno(libc::ENODEV));
        }
        self.with_memory(|memory| memory.open_gem(gpu, dma_buf))
    }

    /// Undoes one import.
    pub fn close_gem(&self, handle: GemHandle) -> Result<(), Errno> {
        self.with_memory(|memory| memory.close_gem(handle))
    }

    /// The offset at which the host maps the buffer from the render node.
    pub fn gem_offset(&self, handle: GemHandle) -> Result<u64, Errno> {
        self.with_memory(|memory| memory.gem_offset(handle))
    }

    /// Lets the GPU read and write `len` bytes, from `offset` in the buffer, at `address`.
    pub fn map_gem(
        &self,
        handle: GemHandle,
        offset: u64,
        len: u64,
        address: u64,
    ) -> Result<(), Errno> {
        self.with_memory(|memory| memory.map_gem(handle, offset, len, address))
    }

    /// Removes the mapping that starts at `address`.
    pub fn unmap_gem(&self, handle: GemHandle, address: u64) -> Result<(), Errno> {
        self.with_memory(|memory| memory.unmap_gem(handle, address))
    }

    /// The text of `/proc/self/maps`, with the real driver's names for this one's mappings.
    pub fn name_mappings(&self, maps: &str) -> String {
        self.with_memory(|memory| memory.name_mappings(maps, self.identity().1))
    }

    fn with_memory<T>(&self, action: impl FnOnce(&mut AddressSpace) -> T) -> T {
        self.config
            .contain(|| action(&mut self.shared.lock().memory))
    }
}
