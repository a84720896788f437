//! A wave's memory, and watching it.

use std::sync::Arc;

use super::Engine;
use super::watched::Watched;
use crate::Space;
use crate::dbgapi::{Accessor, AddressSpaceId, Status, WatchKind, WatchpointId, WaveId};
use crate::{Error, Result};

impl Engine {
    pub(super) fn space(&self, wave: WaveId, space: Space) -> Result<(Accessor, AddressSpaceId)> {
        // DWARF's numbers, from LLVM's AMDGPU guide.
        let (by, dwarf) = match space {
            Space::Global => (Accessor::wave(wave), 0),
            Space::Generic { lane } => (Accessor::lane(wave, lane), 1),
            Space::Local => (Accessor::wave(wave), 3),
            Space::Private { lane } => (Accessor::lane(wave, lane), 5),
        };
        Ok((
            by,
            self.process
                .dwarf_address_space(self.process.wave_architecture(wave)?, dwarf)?,
        ))
    }

    pub(crate) fn read_memory(
        &self,
        wave: WaveId,
        space: Space,
        address: u64,
        bytes: &mut [u8],
    ) -> Result<()> {
        let (by, id) = self.space(wave, space)?;
        whole(
            self.process.read_memory(by, id, address, bytes),
            "read",
            space,
            address,
            bytes.len(),
        )
    }

    pub(crate) fn write_memory(
        &self,
        wave: WaveId,
        space: Space,
        address: u64,
        bytes: &[u8],
    ) -> Result<()> {
        let (by, id) = self.space(wave, space)?;
        whole(
            self.process.write_memory(by, id, address, bytes),
            "write",
            space,
            address,
            bytes.len(),
        )
    }

    /// Watches `size` bytes. Stops are reported with `label` as their location.
    pub(crate) fn watch(
        &mut self,
        address: u64,
        size: u64,
        kind: WatchKind,
        label: Arc<str>,
    ) -> Result<WatchpointId> {
        let id = self
            .process
            .set_watchpoint(address, size, kind)
            .map_err(|error| match error.status() {
                Status::NO_WATCHPOINT_AVAILABLE => Error::input(format!(
                    "cannot watch {label}: every watchpoint of the GPU is in use"
                )),
                Status::INVALID_ARGUMENT => Error::input(format!("cannot watch {label}: {error}")),
                _ => error.into(),
            })?;
        // Hardware watches one aligned power of two, and dbgapi may settle for part of the range.
        let (start, len) = (
            self.process.watchpoint_address(id)?,
            self.process.watchpoint_size(id)?,
        );
        if start > address || start.saturating_add(len) < address.saturating_add(size) {
            self.process.remove_watchpoint(id)?;
            return Err(Error::input(format!(
                "cannot watch {label}: one watchpoint covers only {len} bytes from {start:#x}"
            )));
        }
        self.watchpoints
            .insert(id, Watched::new(label, address, size));
        Ok(id)
    }

    pub(crate) fn unwatch(&mut self, id: WatchpointId) -> Result<()> {
        // Hits come first: dbgapi would look a later one up in the watchpoint that it has freed.
        let served = self.suspend_all().and_then(|_| self.serve_events());
        self.watchpoints.remove(&id);
        served.and(self.process.remove_watchpoint(id).map_err(Into::into))
    }

    /// The address and size of a device variable, on each GPU that has it loaded.
    pub(crate) fn find_symbol(&self, name: &str) -> Vec<(u64, u64)> {
        let find = |object: &super::objects::Object| {
            let symbol = object.code()?.symbol(name)?;
            Some((object.bias.wrapping_add(symbol.address), symbol.size))
        };
        self.objects().filter_map(find).collect()
    }
}

/// Turns a transfer that ended early into an error that says where.
fn whole(
    moved: crate::dbgapi::CallResult<u64>,
    verb: &str,
    space: Space,
    address: u64,
    wanted: usize,
) -> Result<()> {
    let moved = match moved {
        Err(error) if error.status() == Status::MEMORY_ACCESS => 0,
        moved => moved?,
    };
    if moved != wanted as u64 {
        return Err(Error::input(format!(
            "cannot {verb} {space} at {:#x}",
            address.wrapping_add(moved)
        )));
    }
    Ok(())
}
