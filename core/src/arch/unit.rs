//! The resources of a compute unit, and how much of a kernel they hold at once.

use serde::{Deserialize, Serialize};

/// The bit of `COMPUTE_PGM_RSRC1` that spreads a workgroup over a pair of compute units.
const WGP_MODE: u32 = 29;
/// SGPRs are allocated in blocks of this many.
const SGPR_GRANULE: u64 = 16;

/// Where waves may have 32 lanes, VGPRs are counted for such waves; a wave of 64 takes two for one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ComputeUnit {
    pub simds: u64,
    /// Whether two of them form a workgroup processor.
    pub pairs: bool,
    pub waves_per_simd: u64,
    /// For each SIMD, with the accumulation registers where the two share a file.
    pub vgprs: u64,
    /// VGPRs are allocated in blocks of this many.
    pub vgpr_granule: u64,
    /// A kernel descriptor counts them in blocks of this many.
    pub vgpr_unit: u64,
    /// For each SIMD; `None` where every wave slot has its own.
    pub sgprs: Option<u64>,
    pub lds_bytes: u64,
    pub lds_granule: u64,
    /// How many workgroups of several waves it can hold.
    pub barriers: u64,
}

/// What one workgroup of a kernel takes.
#[derive(Debug, Clone, Copy)]
pub struct Needs {
    /// `COMPUTE_PGM_RSRC1`, from the kernel descriptor.
    pub resources: u32,
    pub waves: u64,
    pub lds_bytes: u64,
}

/// The resource that runs out first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Limit {
    WaveSlots,
    Vgprs,
    Sgprs,
    Lds,
    Barriers,
}

/// How much of a kernel is resident at once on one compute unit, or on a pair that it runs on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Occupancy {
    /// Those of the unit or the pair.
    pub simds: u64,
    pub workgroups: u64,
    /// On the fullest SIMD, as the compiler counts: registers are not rounded to whole workgroups.
    pub waves_per_simd: u64,
    pub limit: Limit,
}

impl ComputeUnit {
    pub fn occupancy(&self, needs: Needs) -> Occupancy {
        let field = |low: u32, bits: u32| u64::from(needs.resources >> low & ((1 << bits) - 1));
        let units = 1 + u64::from(self.pairs) * field(WGP_MODE, 1);
        let (simds, waves) = (self.simds * units, needs.waves.max(1));
        let vgprs = ((field(0, 6) + 1) * self.vgpr_unit).next_multiple_of(self.vgpr_granule);
        let sgprs = (field(7, 3) + 1) * SGPR_GRANULE;
        let lds = needs.lds_bytes.next_multiple_of(self.lds_granule);

        // Each resource allows so many workgroups, and so many waves on a SIMD.
        let by_workgroups = |count: u64| (count, (count * waves).div_ceil(simds));
        let by_waves = |count: u64| (count * simds / waves, count);
        let slots = by_workgroups(self.waves_per_simd * simds / waves);
        // The first wins a tie: where LDS allows few waves, the compiler claims the registers to match.
        let others = [
            (
                Limit::Lds,
                (self.lds_bytes * units).checked_div(lds).map(by_workgroups),
            ),
            (
                Limit::Barriers,
                (waves > 1).then(|| by_workgroups(self.barriers * units)),
            ),
            (Limit::Vgprs, Some(by_waves(self.vgprs / vgprs))),
            (Limit::Sgprs, self.sgprs.map(|all| by_waves(all / sgprs))),
        ];
        let mut least = Occupancy {
            simds,
            workgroups: slots.0,
            waves_per_simd: slots.1,
            limit: Limit::WaveSlots,
        };
        for (limit, allowed) in others {
            let Some((workgroups, waves_per_simd)) = allowed else {
                continue;
            };
            if workgroups < least.workgroups {
                (least.workgroups, least.limit) = (workgroups, limit);
            }
            least.waves_per_simd = least.waves_per_simd.min(waves_per_simd);
        }
        least
    }
}
