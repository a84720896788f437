//! A launched grid, and the arithmetic of its workgroups and waves.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// How a grid barrier holds workgroups.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mechanism {
    Gws,
    Atomic,
}

impl fmt::Display for Mechanism {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Gws => "GWS",
            Self::Atomic => "atomic counter",
        })
    }
}

/// A kernel launch, as dbgapi describes it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dispatch {
    /// What a stop's `dispatch` refers to.
    pub id: u64,
    pub gpu: usize,
    pub kernel: Arc<str>,
    /// In workgroups.
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// The grid in work-items. Where `block` does not divide it, the last workgroups are smaller.
    pub work_items: [u32; 3],
    pub lds_bytes: u64,
    /// How much of that the launch added to the kernel's own.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub dynamic_lds_bytes: u64,
    /// The mechanism of the kernel's grid sync, if it has one.
    pub sync: Option<Mechanism>,
    /// From its start to its end by the GPU's clock, for a launch of `run` that has ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub duration_ns: Option<u64>,
}

impl Dispatch {
    pub(crate) fn workgroup_count(&self) -> u64 {
        self.grid
            .iter()
            .map(|&n| u64::from(n))
            .fold(1, u64::saturating_mul)
    }

    /// Every workgroup, in the order of dispatch: x fastest.
    pub fn workgroups(&self) -> impl Iterator<Item = [u32; 3]> + use<> {
        let [nx, ny, nz] = self.grid;
        (0..nz).flat_map(move |z| (0..ny).flat_map(move |y| (0..nx).map(move |x| [x, y, z])))
    }

    /// A workgroup's place in the order of dispatch.
    pub fn place_of(&self, workgroup: [u32; 3]) -> u64 {
        let ([nx, ny, _], [x, y, z]) = (self.grid.map(u64::from), workgroup.map(u64::from));
        (z * ny + y).saturating_mul(nx).saturating_add(x)
    }

    /// The workgroup at that place.
    pub(crate) fn workgroup_at(&self, place: u64) -> [u32; 3] {
        let [nx, ny, _] = self.grid.map(|n| u64::from(n.max(1)));
        [place % nx, place / nx % ny, place / nx / ny].map(|n| n.try_into().unwrap_or(u32::MAX))
    }

    /// The size of one workgroup, which at the grid's edge may be less than `block`.
    pub fn block_of(&self, workgroup: [u32; 3]) -> [u32; 3] {
        std::array::from_fn(|axis| {
            let before = workgroup[axis].saturating_mul(self.block[axis]);
            self.work_items[axis]
                .saturating_sub(before)
                .min(self.block[axis])
        })
    }
}

#[allow(
    clippy::trivially_copy_pass_by_ref,
    reason = "serde passes a reference"
)]
fn is_zero(bytes: &u64) -> bool {
    *bytes == 0
}

/// The work-item of each lane of a workgroup's `wave`th wave; `None` where `exec` is clear.
pub fn work_items(block: [u32; 3], wave: u32, lanes: usize, exec: u64) -> Arc<[Option<[u16; 3]>]> {
    let [nx, ny, nz] = block.map(|n| n as usize);
    let item = |lane: usize| {
        let flat = wave as usize * lanes + lane;
        // Library code switches on every lane to save registers, also those with no work-item.
        if exec >> lane & 1 == 0 || flat >= nx * ny * nz {
            return None;
        }
        let [x, y, z] = [flat % nx, flat / nx % ny, flat / (nx * ny)].map(u16::try_from);
        Some([x.ok()?, y.ok()?, z.ok()?])
    };
    (0..lanes.min(64)).map(item).collect()
}

/// Coordinates as people write them: `1,0,0`.
pub struct Coordinates(pub [u32; 3]);

impl fmt::Display for Coordinates {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [x, y, z] = self.0;
        write!(f, "{x},{y},{z}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lanes_follow_x_then_y_then_z_with_32_lanes_too() {
        // 5 x 4 x 2 = 40 work-items: the second wave of 32 holds numbers 32 to 39.
        let items = work_items([5, 4, 2], 1, 32, 0xffff_fffd);
        assert_eq!(items.len(), 32);
        assert_eq!(
            items[..4],
            [Some([2, 2, 1]), None, Some([4, 2, 1]), Some([0, 3, 1])]
        );
        assert_eq!(items[7], Some([4, 3, 1]));
        assert!(items[8..].iter().all(Option::is_none));
    }

    #[test]
    fn workgroups_at_the_edge_are_smaller() {
        let dispatch = Dispatch {
            id: 1,
            gpu: 0,
            kernel: "k".into(),
            grid: [2, 2, 1],
            block: [64, 2, 1],
            work_items: [100, 3, 1],
            lds_bytes: 0,
            dynamic_lds_bytes: 0,
            sync: None,
            duration_ns: None,
        };
        let blocks: Vec<_> = dispatch
            .workgroups()
            .map(|id| dispatch.block_of(id))
            .collect();
        assert_eq!(blocks, [[64, 2, 1], [36, 2, 1], [64, 1, 1], [36, 1, 1]]);
    }
}
