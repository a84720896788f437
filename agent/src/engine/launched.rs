//! What it takes to launch a dispatch again.

use super::Engine;
use crate::Result;
use crate::dbgapi::{Accessor, AddressSpaceId, DispatchId};
use crate::model::hex::Hex;
use crate::model::launched::Launched;

impl Engine {
    /// All but the allocations, which are the runtime's to tell. `None` if the dispatch has ended.
    pub(crate) fn launched(&self, dispatch: u64) -> Result<Option<Launched>> {
        Ok(self.read_launch(DispatchId::from_number(dispatch)))
    }

    fn read_launch(&self, id: DispatchId) -> Option<Launched> {
        let (process, (_, kernel)) = (&self.process, self.kernel_of(id)?);
        let address = process.dispatch_argument_address(id).ok()?;
        let read = |offset: u32, size: u32| {
            let (at, mut bytes) = (address.wrapping_add(offset.into()), vec![0; size as usize]);
            let read =
                || process.read_memory(Accessor::HOST, AddressSpaceId::GLOBAL, at, &mut bytes);
            (size == 0 || { read }().ok()? == u64::from(size)).then_some(bytes)
        };
        let size = kernel.explicit_args().map(|it| it.offset + it.size).max();
        // Only a cooperative launch has this record.
        let record = kernel.hidden_arg("multigrid_sync_arg");
        let record = record.and_then(|it| read(it.offset, it.size));
        let entry = process.dispatch_entry_address(id).ok()?;
        Some(Launched {
            dispatch: Some(id.number()),
            symbol: kernel.symbol.clone(),
            bias: Some(Hex(entry.wrapping_sub(kernel.entry))),
            arguments: read(0, size.unwrap_or(0))?,
            allocations: Vec::new(),
            cooperative: record.map(|bytes| bytes.iter().any(|&byte| byte != 0)),
        })
    }
}
