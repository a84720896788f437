//! How many workgroups of a kernel a GPU holds at once.

use crate::arch::{Architecture, ComputeUnit, Limit, Needs};
use crate::model::dispatch::Dispatch;
use crate::model::survey::Footprint;

/// The most workgroups that are resident at once on an idle GPU.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Capacity {
    pub(super) per_unit: u64,
    /// Compute units, or pairs of them.
    pub(super) units: u64,
    /// What runs out first, and the verb that goes with it.
    pub(super) bound: &'static str,
}

impl Capacity {
    pub(super) fn total(self) -> u64 {
        self.per_unit * self.units
    }

    /// `None` for an architecture whose resources we do not know.
    pub(super) fn of(dispatch: &Dispatch, footprint: &Footprint) -> Option<Self> {
        let unit = ComputeUnit {
            waves_per_simd: footprint.waves_per_simd,
            ..*Architecture::named(&footprint.arch)?.unit?
        };
        let items: u64 = dispatch.block.iter().map(|&n| u64::from(n)).product();
        let occupancy = unit.occupancy(Needs {
            resources: footprint.resources,
            waves: items.div_ceil(footprint.lanes.max(1)),
            lds_bytes: dispatch.lds_bytes,
        });
        let bound = match occupancy.limit {
            Limit::WaveSlots => "wave slots allow",
            Limit::Vgprs | Limit::Sgprs => "registers allow",
            Limit::Lds => "LDS allows",
            Limit::Barriers => "workgroup barriers allow",
        };
        let (per_unit, units) = (occupancy.workgroups, footprint.simds / occupancy.simds);
        (per_unit > 0 && units > 0).then_some(Self {
            per_unit,
            units,
            bound,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn capacity(arch: &str, block: u32, lds_bytes: u64, resources: u32) -> Option<(u64, &str)> {
        let wave32 = Architecture::named(arch).is_some_and(|row| row.generation.has_wave32());
        let dispatch = Dispatch {
            id: 1,
            gpu: 0,
            kernel: "k".into(),
            grid: [1; 3],
            block: [block, 1, 1],
            work_items: [block, 1, 1],
            lds_bytes,
            dynamic_lds_bytes: 0,
            sync: None,
            duration_ns: None,
        };
        let footprint = Footprint {
            arch: arch.into(),
            simds: 52 * 4,
            waves_per_simd: if wave32 { 16 } else { 8 },
            lanes: if wave32 { 32 } else { 64 },
            resources,
            scratch_bytes: 0,
        };
        Capacity::of(&dispatch, &footprint).map(|capacity| (capacity.total(), capacity.bound))
    }

    #[test]
    fn the_scarcest_resource_is_named() {
        assert_eq!(
            capacity("gfx90a", 256, 0, 0),
            Some((416, "wave slots allow"))
        );
        // 72 VGPRs, and 112 SGPRs, each leave 7 waves on a SIMD.
        assert_eq!(
            capacity("gfx90a", 256, 0, 8),
            Some((364, "registers allow"))
        );
        assert_eq!(
            capacity("gfx942", 256, 0, 12 << 6),
            Some((364, "registers allow"))
        );
        assert_eq!(
            capacity("gfx942", 64, 20 << 10, 0),
            Some((3 * 52, "LDS allows"))
        );
        // 104 VGPRs are allocated as 120, of 1,536: 12 waves on each of 4 SIMDs, 8 to a workgroup.
        let wgp = 1 << 29 | 12;
        assert_eq!(
            capacity("gfx1100", 256, 0, wgp),
            Some((6 * 52, "registers allow"))
        );
        assert_eq!(capacity("gfx1037", 256, 0, 0), None);
    }
}
