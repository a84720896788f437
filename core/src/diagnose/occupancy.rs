//! How many workgroups of a kernel a GPU holds at once.
//!
//! The sizes and granules are those of AMD's ISA manuals and LLVM's AMDGPU guide.

use crate::model::dispatch::Dispatch;
use crate::model::survey::Footprint;

const GFX9_SCALAR_REGISTERS: u64 = 800;
/// The bit of `COMPUTE_PGM_RSRC1` that spreads a workgroup over two compute units, from gfx10 on.
const WGP_MODE: u32 = 29;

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
        let field = |low: u32, bits: u32| u64::from(footprint.resources >> low & ((1 << bits) - 1));
        let arch = footprint.arch.strip_prefix("gfx")?;
        // Vector registers: those of a SIMD, the descriptor's unit, and the unit of allocation.
        // From gfx10 on they are given for waves of 32, and a wave of 64 takes two for one.
        let (file, encoding, granule): (u64, u64, u64) = match arch {
            "900" | "906" | "908" => (256, 4, 4),
            "90a" | "940" | "941" | "942" | "950" => (512, 8, 8),
            "1010" | "1011" | "1012" => (1024, 8, 8),
            "1100" | "1101" | "1151" | "1200" | "1201" => (1536, 8, 24),
            "1102" | "1103" | "1150" => (1024, 8, 16),
            _ if arch.starts_with("103") => (1024, 8, 16),
            _ => return None,
        };
        let is_gfx9 = arch.len() == 3;
        let (simds, lds_bytes, barriers) = match arch {
            "950" => (4, 160 << 10, 16),
            _ if is_gfx9 => (4, 64 << 10, 16),
            _ if field(WGP_MODE, 1) == 1 => (4, 128 << 10, 32),
            _ => (2, 64 << 10, 16),
        };
        let mut by_registers = file / ((field(0, 6) + 1) * encoding).next_multiple_of(granule);
        if is_gfx9 {
            by_registers = by_registers.min(GFX9_SCALAR_REGISTERS / ((field(7, 3) + 1) * 16));
        }
        let items: u64 = dispatch.block.iter().map(|&n| u64::from(n)).product();
        let waves = items.div_ceil(footprint.lanes.max(1)).max(1);
        let lds_granule = if arch == "950" { 1280 } else { 512 };
        let lds = dispatch.lds_bytes.next_multiple_of(lds_granule);
        let bounds = [
            Some((footprint.waves_per_simd * simds / waves, "wave slots allow")),
            Some((by_registers * simds / waves, "registers allow")),
            u64::checked_div(lds_bytes, lds).map(|count| (count, "LDS allows")),
            (waves > 1).then_some((barriers, "workgroup barriers allow")),
        ];
        let (per_unit, bound) = bounds.into_iter().flatten().min_by_key(|bound| bound.0)?;
        let units = footprint.simds / simds;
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
        let wave32 = arch.len() > 6;
        let dispatch = Dispatch {
            id: 1,
            gpu: 0,
            kernel: "k".into(),
            grid: [1; 3],
            block: [block, 1, 1],
            work_items: [block, 1, 1],
            lds_bytes,
            sync: None,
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
        let wgp = 1 << WGP_MODE | 12;
        assert_eq!(
            capacity("gfx1100", 256, 0, wgp),
            Some((6 * 52, "registers allow"))
        );
        assert_eq!(capacity("gfx1250", 256, 0, 0), None);
    }
}
