//! What a kernel finds behind its argument pointer, as LLVM's AMDGPU guide lays it down.

use crate::code::{ArgKind, Kernel, RecordLayout};
use crate::launch::Dim;
use crate::rocm::hsa::Queue;
use crate::{Error, Result};

/// More than any kernel takes: HIP's own limit is 4 KiB.
const LARGEST_SEGMENT: u32 = 1 << 20;

/// What the hidden arguments are made from.
#[derive(Clone, Copy)]
pub(super) struct Hidden {
    pub(super) grid: Dim,
    pub(super) block: Dim,
    pub(super) lds: u32,
    pub(super) queue: Queue,
    /// The address of the [`SyncRecord`]; 0 unless the launch is cooperative.
    pub(super) sync_record: u64,
}

impl Hidden {
    /// Offsets, remainders and the services that are not offered are zero.
    fn value(&self, kind: &str) -> u64 {
        let along = |prefix: &str, Dim(extents): Dim| {
            let axis = ["x", "y", "z"]
                .iter()
                .position(|axis| kind.strip_prefix(prefix) == Some(axis))?;
            Some(extents[axis].into())
        };
        match kind {
            "grid_dims" => 3,
            "multigrid_sync_arg" => self.sync_record,
            "dynamic_lds_size" => self.lds.into(),
            "shared_base" => self.queue.apertures()[0].into(),
            "private_base" => self.queue.apertures()[1].into(),
            "queue_ptr" => self.queue.address(),
            _ => along("block_count_", self.grid)
                .or(along("group_size_", self.block))
                .unwrap_or(0),
        }
    }
}

/// The kernarg segment of `kernel`.
pub(super) fn segment(kernel: &Kernel, explicit: &[&[u8]], hidden: &Hidden) -> Result<Vec<u8>> {
    let mut segment = vec![0; kernel.kernarg_size.min(LARGEST_SEGMENT) as usize];
    let mut explicit = explicit.iter();
    for argument in &kernel.args {
        let slot = segment.get_mut(argument.offset as usize..);
        let slot = slot
            .and_then(|rest| rest.get_mut(..argument.size as usize))
            .ok_or_else(|| {
                Error::input(format!(
                    "the metadata of {} has an argument outside its segment",
                    kernel.name
                ))
            })?;
        let bytes = match &argument.kind {
            ArgKind::Hidden(kind) => &hidden.value(kind).to_le_bytes()[..],
            _ => explicit.next().copied().unwrap_or_default(),
        };
        slot.iter_mut()
            .zip(bytes)
            .for_each(|(to, from)| *to = *from);
    }
    Ok(segment)
}

/// What the device library's cooperative groups know of a launch. A lone grid has only `arrivals`.
#[derive(Clone, Copy, Default)]
pub(super) struct SyncRecord {
    /// The address of the words on which the grids meet.
    pub(super) multi_grid_counter: u64,
    pub(super) rank: u32,
    pub(super) grids: u32,
    pub(super) earlier_work_items: u64,
    pub(super) all_work_items: u64,
    /// What opens the grid barrier where that is an atomic counter.
    pub(super) arrivals: u32,
}

impl SyncRecord {
    pub(super) fn bytes(self, layout: RecordLayout) -> Vec<u8> {
        let head: [&[u8]; 5] = [
            &self.multi_grid_counter.to_le_bytes(),
            &self.rank.to_le_bytes(),
            &self.grids.to_le_bytes(),
            &self.earlier_work_items.to_le_bytes(),
            &self.all_work_items.to_le_bytes(),
        ];
        let mut bytes = head.concat();
        bytes.resize(layout.size(), 0);
        bytes[layout.workgroups..][..4].copy_from_slice(&self.arrivals.to_le_bytes());
        bytes
    }
}
