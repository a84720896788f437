//! Buffers as descriptors, which is how KFD hands one to the render node, or back to itself.
//!
//! A dma-buf is the reading end of a pipe. The model keeps the other end, which tells it when the last
//! copy has been closed.

use std::fs::File;
use std::os::fd::{AsRawFd, IntoRawFd, OwnedFd, RawFd};
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

use kfd_sys as kfd;

use super::AddressSpace;
use super::buffer::Buffer;
use crate::config::Config;
use crate::errno::Errno;

#[derive(Debug)]
pub(super) struct Export {
    buffer: Arc<Buffer>,
    writer: File,
    /// The pipe's device and inode numbers.
    identity: (u64, u64),
}

impl Export {
    fn is_open(&self) -> bool {
        let mut writer = libc::pollfd {
            fd: self.writer.as_raw_fd(),
            events: 0,
            revents: 0,
        };
        // SAFETY: there is one entry, as the call is told.
        unsafe { libc::poll(&raw mut writer, 1, 0) };
        writer.revents & libc::POLLERR == 0
    }
}

impl AddressSpace {
    pub(super) fn drop_closed_exports(&mut self) {
        self.exports.retain(Export::is_open);
    }

    /// Gives a new descriptor, which closes on `exec`, for the buffer of `handle`.
    pub(crate) fn export(&mut self, handle: u64) -> Result<RawFd, Errno> {
        self.drop_closed_exports();
        let allocation = self.allocations.get(&handle).ok_or(Errno(libc::EINVAL))?;
        if allocation.buffer.pages.is_none() {
            return Err(Errno(libc::EPERM));
        }
        let (reader, writer) = std::io::pipe().map_err(|_| Errno(libc::EMFILE))?;
        let writer = File::from(OwnedFd::from(writer));
        let metadata = writer.metadata().map_err(|_| Errno(libc::ENOMEM))?;
        self.exports.push(Export {
            buffer: Arc::clone(&allocation.buffer),
            writer,
            identity: (metadata.dev(), metadata.ino()),
        });
        Ok(reader.into_raw_fd())
    }

    /// The buffer that `fd` stands for. Another process's is unknown here.
    pub(super) fn exported(&self, fd: RawFd) -> Result<Arc<Buffer>, Errno> {
        // SAFETY: the structure is plain integers, and `fstat` fills it.
        let file = unsafe {
            let mut file: libc::stat = std::mem::zeroed();
            (libc::fstat(fd, &raw mut file) == 0).then_some(file)
        };
        let file = file.ok_or(Errno(libc::EBADF))?;
        let mut exports = self.exports.iter();
        let export = exports.find(|export| export.identity == (file.st_dev, file.st_ino));
        Ok(Arc::clone(&export.ok_or(Errno(libc::EINVAL))?.buffer))
    }

    pub(crate) fn describe_dma_buf(
        &self,
        args: &mut kfd::kfd_ioctl_get_dmabuf_info_args,
    ) -> Result<(), Errno> {
        const REPORTED: u32 = kfd::KFD_IOC_ALLOC_MEM_FLAGS_VRAM
            | kfd::KFD_IOC_ALLOC_MEM_FLAGS_GTT
            | kfd::KFD_IOC_ALLOC_MEM_FLAGS_PUBLIC;
        let buffer = self.exported(args.dmabuf_fd.cast_signed())?;
        (args.size, args.metadata_size) = (buffer.len, 0);
        (args.gpu_id, args.flags) = (Config::gpu_id(buffer.owner), buffer.flags & REPORTED);
        Ok(())
    }

    pub(crate) fn import_dma_buf(
        &mut self,
        args: &mut kfd::kfd_ioctl_import_dmabuf_args,
    ) -> Result<(), Errno> {
        let buffer = self.exported(args.dmabuf_fd.cast_signed())?;
        args.handle = self.add_handle(buffer, args.gpu_id, args.va_addr, true)?;
        Ok(())
    }
}
