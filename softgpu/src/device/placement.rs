//! The resources of compute units, which bound how many workgroups are resident.
//!
//! Compute unit `n` belongs to XCC `n % xccs`, as in a queue's CU mask. A suspended queue
//! keeps its resources.

use crate::chip::Chip;

/// The most SIMDs that one workgroup spreads over.
const SIMDS: usize = 4;
const SCALAR_REGISTERS_PER_SIMD: i32 = 800;
/// Each workgroup of more than one wave takes one.
const BARRIERS_PER_CU: i32 = 16;

/// The registers of one wave and the LDS of one workgroup, rounded up as they are allocated.
#[derive(Clone, Copy, Debug)]
pub(super) struct Needs {
    pub(super) vector_registers: u32,
    /// Zero where every wave slot has its own.
    pub(super) scalar_registers: u32,
    pub(super) lds_bytes: u32,
    /// The compute units of a workgroup: two in WGP mode, which give equal shares of LDS and barrier.
    pub(super) cus: u32,
}

impl Needs {
    /// What a workgroup of `waves` takes from each of its compute units: LDS, and halves of barriers.
    fn share(self, waves: usize) -> (i32, i32) {
        let cus = self.cus.cast_signed();
        (
            self.lds_bytes.cast_signed() / cus,
            i32::from(waves > 1) * 2 / cus,
        )
    }
}

/// Whether resources are being taken or given back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Change {
    Take = -1,
    Release = 1,
}

#[derive(Clone, Copy, Debug)]
struct Simd {
    waves: i32,
    vector_registers: i32,
    scalar_registers: i32,
}

impl Simd {
    fn room(self, needs: Needs) -> i32 {
        if self.waves <= 0 {
            return 0;
        }
        let vector = self.vector_registers / needs.vector_registers.cast_signed();
        let scalar = self.scalar_registers / needs.scalar_registers.max(1).cast_signed();
        self.waves.min(vector).min(scalar).max(0)
    }
}

/// What one compute unit has free, besides its SIMDs.
#[derive(Clone, Copy, Debug)]
struct Unit {
    lds_bytes: i32,
    half_barriers: i32,
}

/// Every compute unit of one GPU.
#[derive(Debug)]
pub(super) struct ComputeUnits {
    chip: &'static Chip,
    units: Vec<Unit>,
    /// Those of one compute unit after another. A wave's SIMD is an index here.
    simds: Vec<Simd>,
    releases: u64,
}

impl ComputeUnits {
    pub(super) fn new(chip: &'static Chip, cus: u32) -> Self {
        let unit = Unit {
            lds_bytes: chip.lds_bytes.cast_signed(),
            half_barriers: 2 * BARRIERS_PER_CU,
        };
        let simd = Simd {
            waves: chip.waves_per_simd.cast_signed(),
            vector_registers: chip.vector_registers.0.cast_signed(),
            scalar_registers: SCALAR_REGISTERS_PER_SIMD,
        };
        Self {
            chip,
            units: vec![unit; cus as usize],
            simds: vec![simd; (cus * chip.simds_per_cu) as usize],
            releases: 0,
        }
    }

    /// Changes whenever something is released, so a failed placement need not be tried before.
    pub(super) fn releases(&self) -> u64 {
        self.releases
    }

    /// Whether an idle GPU holds a workgroup of `waves`.
    pub(super) fn can_ever_fit(&self, needs: Needs, waves: u32) -> bool {
        Self::new(self.chip, needs.cus).fits(0, needs, waves)
    }

    /// Whether a workgroup fits on the compute units from `cu`.
    pub(super) fn fits(&self, cu: u32, needs: Needs, waves: u32) -> bool {
        let (lds_bytes, half_barriers) = needs.share(waves as usize);
        let has_room =
            |unit: &Unit| unit.lds_bytes >= lds_bytes && unit.half_barriers >= half_barriers;
        self.units[cu as usize..][..needs.cus as usize]
            .iter()
            .all(has_room)
            && self.rooms(cu, needs).iter().sum::<i32>() >= waves.cast_signed()
    }

    /// The waves that fit on each SIMD of the compute units from `cu`.
    fn rooms(&self, cu: u32, needs: Needs) -> [i32; SIMDS] {
        let per_cu = self.chip.simds_per_cu as usize;
        let simds = &self.simds[cu as usize * per_cu..][..needs.cus as usize * per_cu];
        std::array::from_fn(|index| simds.get(index).map_or(0, |simd| simd.room(needs)))
    }

    /// The SIMDs for wave after wave of a workgroup on `cu`: each time the one with the most room.
    pub(super) fn simds_for(&self, cu: u32, needs: Needs) -> impl Iterator<Item = u32> + use<> {
        let (first, mut rooms) = (cu * self.chip.simds_per_cu, self.rooms(cu, needs));
        std::iter::from_fn(move || {
            let (simd, room) = (first..).zip(&mut rooms).min_by_key(|(_, room)| -**room)?;
            *room -= 1;
            Some(simd)
        })
    }

    /// Accounts for the LDS and the barrier of a workgroup that started with `waves`.
    pub(super) fn change_group(&mut self, change: Change, cu: u32, needs: Needs, waves: usize) {
        let (lds_bytes, half_barriers) = needs.share(waves);
        for unit in &mut self.units[cu as usize..][..needs.cus as usize] {
            unit.lds_bytes += change as i32 * lds_bytes;
            unit.half_barriers += change as i32 * half_barriers;
        }
        self.releases += u64::from(change == Change::Release);
    }

    /// Accounts for the slot and the registers of a wave.
    pub(super) fn change_wave(&mut self, change: Change, simd: u32, needs: Needs) {
        let simd = &mut self.simds[simd as usize];
        simd.waves += change as i32;
        simd.vector_registers += change as i32 * needs.vector_registers.cast_signed();
        simd.scalar_registers += change as i32 * needs.scalar_registers.cast_signed();
        self.releases += u64::from(change == Change::Release);
    }

    /// The slot on `simd` that the next wave takes.
    pub(super) fn next_slot(&self, simd: u32) -> u32 {
        self.chip.waves_per_simd - self.simds[simd as usize].waves.cast_unsigned()
    }
}

#[cfg(test)]
mod tests {
    use soft_spec::Architecture;

    use super::*;

    fn resident(vector_registers: u32, scalar_registers: u32, lds_bytes: u32, waves: u32) -> u32 {
        let needs = Needs {
            vector_registers,
            scalar_registers,
            lds_bytes,
            cus: 1,
        };
        resident_on(Architecture::Gfx90a, needs, waves)
    }

    fn resident_on(architecture: Architecture, needs: Needs, waves: u32) -> u32 {
        let mut units = ComputeUnits::new(Chip::of(architecture), 2);
        let mut groups = 0;
        while units.fits(0, needs, waves) {
            units.change_group(Change::Take, 0, needs, waves as usize);
            for simd in units.simds_for(0, needs).take(waves as usize) {
                units.change_wave(Change::Take, simd, needs);
            }
            groups += 1;
        }
        groups
    }

    #[test]
    fn each_resource_bounds_occupancy() {
        assert_eq!(resident(8, 16, 0, 1), 4 * 8);
        assert_eq!(resident(8, 16, 0, 3), 4 * 8 / 3);
        assert_eq!(resident(72, 16, 0, 1), 4 * (512 / 72));
        assert_eq!(resident(8, 112, 0, 2), 4 * (800 / 112) / 2);
        assert_eq!(resident(8, 16, 20 << 10, 1), 64 / 20);
        assert_eq!(resident(136, 16, 0, 16), 0);
    }

    #[test]
    fn a_workgroup_processor_pools_two_compute_units() {
        let resident = |cus, vector_registers, lds_bytes, waves| {
            let needs = Needs {
                vector_registers,
                scalar_registers: 0,
                lds_bytes,
                cus,
            };
            resident_on(Architecture::Gfx1030, needs, waves)
        };
        assert_eq!([1, 2].map(|cus| resident(cus, 16, 0, 3)), [32 / 3, 64 / 3]);
        assert_eq!(
            [1, 2].map(|cus| resident(cus, 16, 40 << 10, 1)),
            [64 / 40, 128 / 40]
        );
        assert_eq!([1, 2].map(|cus| resident(cus, 128, 0, 32)), [0, 1]);
    }
}
