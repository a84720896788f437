//! The resources of compute units, which bound how many workgroups are resident.
//!
//! Compute unit `n` belongs to XCC `n % xccs`, as in a queue's CU mask. A suspended queue
//! keeps its resources.

use crate::chip::Shape;

const SIMDS: usize = 4;
const WAVES_PER_SIMD: i32 = 8;
const VECTOR_REGISTERS_PER_SIMD: i32 = 512;
const SCALAR_REGISTERS_PER_SIMD: i32 = 800;
const MAX_SCALAR_REGISTERS: u32 = 112;

/// Each workgroup of more than one wave takes one.
const BARRIERS_PER_CU: i32 = 16;

/// The registers of one wave and the LDS of one workgroup, rounded up as they are allocated.
#[derive(Clone, Copy, Debug)]
pub(super) struct Needs {
    pub(super) vector_registers: u32,
    pub(super) scalar_registers: u32,
    pub(super) lds_bytes: u32,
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
        let scalar = self.scalar_registers / needs.scalar_registers.cast_signed();
        self.waves.min(vector).min(scalar).max(0)
    }
}

/// What one compute unit has free.
#[derive(Clone, Copy, Debug)]
struct Unit {
    simds: [Simd; SIMDS],
    lds_bytes: i32,
    barriers: i32,
}

impl Unit {
    fn empty(lds_bytes: u32) -> Self {
        Self {
            simds: [Simd {
                waves: WAVES_PER_SIMD,
                vector_registers: VECTOR_REGISTERS_PER_SIMD,
                scalar_registers: SCALAR_REGISTERS_PER_SIMD,
            }; SIMDS],
            lds_bytes: lds_bytes.cast_signed(),
            barriers: BARRIERS_PER_CU,
        }
    }

    fn fits(&self, needs: Needs, waves: u32) -> bool {
        self.lds_bytes >= needs.lds_bytes.cast_signed()
            && (waves == 1 || self.barriers > 0)
            && self.simds.iter().map(|simd| simd.room(needs)).sum::<i32>() >= waves.cast_signed()
    }
}

/// Every compute unit of one GPU.
#[derive(Debug)]
pub(super) struct ComputeUnits {
    shape: Shape,
    empty: Unit,
    units: Vec<Unit>,
    releases: u64,
}

impl ComputeUnits {
    pub(super) fn new(shape: Shape, lds_bytes: u32) -> Self {
        let empty = Unit::empty(lds_bytes);
        Self {
            shape,
            empty,
            units: vec![empty; shape.cus as usize],
            releases: 0,
        }
    }

    /// Changes whenever something is released, so a failed placement need not be tried before.
    pub(super) fn releases(&self) -> u64 {
        self.releases
    }

    /// Whether an empty compute unit holds a workgroup of `waves`.
    pub(super) fn can_ever_fit(&self, needs: Needs, waves: u32) -> bool {
        needs.scalar_registers <= MAX_SCALAR_REGISTERS && self.empty.fits(needs, waves)
    }

    pub(super) fn fits(&self, cu: u32, needs: Needs, waves: u32) -> bool {
        self.units[cu as usize].fits(needs, waves)
    }

    /// The SIMDs of `cu` for wave after wave: each time the one with the most room.
    pub(super) fn simds_for(&self, cu: u32, needs: Needs) -> impl Iterator<Item = u32> + use<> {
        let mut rooms = self.units[cu as usize].simds.map(|simd| simd.room(needs));
        std::iter::from_fn(move || {
            let (simd, room) = (0..).zip(&mut rooms).min_by_key(|(_, room)| -**room)?;
            *room -= 1;
            Some(simd)
        })
    }

    /// Accounts for the LDS and the barrier of a workgroup that started with `waves`.
    pub(super) fn change_group(&mut self, change: Change, cu: u32, needs: Needs, waves: usize) {
        let unit = &mut self.units[cu as usize];
        unit.lds_bytes += change as i32 * needs.lds_bytes.cast_signed();
        unit.barriers += change as i32 * i32::from(waves > 1);
        self.releases += u64::from(change == Change::Release);
    }

    /// Accounts for the slot and the registers of a wave.
    pub(super) fn change_wave(&mut self, change: Change, cu: u32, simd: u32, needs: Needs) {
        let simd = &mut self.units[cu as usize].simds[simd as usize];
        simd.waves += change as i32;
        simd.vector_registers += change as i32 * needs.vector_registers.cast_signed();
        simd.scalar_registers += change as i32 * needs.scalar_registers.cast_signed();
        self.releases += u64::from(change == Change::Release);
    }

    /// HW_ID for a wave that is about to take a slot on `simd` of `cu`.
    pub(super) fn hardware_id(&self, cu: u32, simd: u32) -> u32 {
        let slot = WAVES_PER_SIMD - self.units[cu as usize].simds[simd as usize].waves;
        let (within_xcc, engines) = (cu / self.shape.xccs, self.shape.engines_per_xcc);
        slot.cast_unsigned()
            | simd << 4
            | (within_xcc / engines) << 8
            | (within_xcc % engines) << 13
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resident(vector_registers: u32, scalar_registers: u32, lds_bytes: u32, waves: u32) -> u32 {
        let needs = Needs {
            vector_registers,
            scalar_registers,
            lds_bytes,
        };
        let mut units = ComputeUnits::new(Shape::new(1, 1), 64 << 10);
        let mut groups = 0;
        while units.fits(0, needs, waves) {
            units.change_group(Change::Take, 0, needs, waves as usize);
            for simd in units.simds_for(0, needs).take(waves as usize) {
                units.change_wave(Change::Take, 0, simd, needs);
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
}
