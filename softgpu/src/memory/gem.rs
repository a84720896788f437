//! The render node's handles, through which the runtime's virtual-memory API maps a buffer at any
//! address, and as often as it likes.

use std::collections::BTreeMap;
use std::os::fd::RawFd;
use std::sync::Arc;

use super::buffer::Buffer;
use super::{AddressSpace, PAGE, pages_at};
use crate::errno::Errno;

/// A buffer, as one GPU's render node names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct GemHandle {
    /// The GPU's number.
    pub gpu: u32,
    /// The handle proper, which is never 0.
    pub id: u32,
}

#[derive(Debug)]
pub(super) struct Import {
    buffer: Arc<Buffer>,
    /// How often it has been imported and not yet closed.
    references: u32,
    /// The end of each mapping, by its start.
    mappings: BTreeMap<u64, u64>,
}

impl AddressSpace {
    /// Gives a handle for a dma-buf, and its size.
    pub(crate) fn open_gem(&mut self, gpu: u32, fd: RawFd) -> Result<(GemHandle, u64), Errno> {
        let buffer = self.exported(fd)?;
        let (handle, len) = (GemHandle { gpu, id: buffer.id }, buffer.len);
        let import = self.imports.entry(handle).or_insert(Import {
            buffer,
            references: 0,
            mappings: BTreeMap::new(),
        });
        import.references += 1;
        Ok((handle, len))
    }

    /// Undoes one import. The last takes the buffer's mappings with it.
    pub(crate) fn close_gem(&mut self, handle: GemHandle) -> Result<(), Errno> {
        let import = self.import(handle)?;
        import.references -= 1;
        if import.references == 0 {
            for (start, end) in std::mem::take(&mut import.mappings) {
                self.withdraw(handle.gpu, start..end);
            }
            self.imports.remove(&handle);
            self.drop_closed_exports();
        }
        Ok(())
    }

    /// The offset at which the host maps the buffer.
    pub(crate) fn gem_offset(&mut self, handle: GemHandle) -> Result<u64, Errno> {
        let pages = self.import(handle)?.buffer.pages.as_ref();
        Ok(pages.ok_or(Errno(libc::EPERM))?.offset)
    }

    /// Maps `len` bytes, from `offset` in the buffer, at `address`.
    pub(crate) fn map_gem(
        &mut self,
        handle: GemHandle,
        offset: u64,
        len: u64,
        address: u64,
    ) -> Result<(), Errno> {
        let (range, buffer) = (pages_at(address, len)?, &self.import(handle)?.buffer);
        if !offset.is_multiple_of(PAGE) || len > buffer.len.saturating_sub(offset) {
            return Err(Errno(libc::EINVAL));
        }
        let entry = buffer.entry(address, offset, true);
        self.enter(handle.gpu, range.clone(), entry)?;
        self.import(handle)?.mappings.insert(range.start, range.end);
        Ok(())
    }

    /// Removes the buffer's mapping that starts at `address`.
    pub(crate) fn unmap_gem(&mut self, handle: GemHandle, address: u64) -> Result<(), Errno> {
        let end = self.import(handle)?.mappings.remove(&address);
        self.withdraw(handle.gpu, address..end.ok_or(Errno(libc::ENOENT))?);
        Ok(())
    }

    fn import(&mut self, handle: GemHandle) -> Result<&mut Import, Errno> {
        self.imports.get_mut(&handle).ok_or(Errno(libc::ENOENT))
    }
}
