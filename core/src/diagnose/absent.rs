//! Why a workgroup of a stalled grid has no waves: it has exited, or it has never started.
//!
//! dbgapi shows only the waves that exist. But workgroups start in order, and as soon as there is
//! room. So one before a workgroup that has started has exited, and for those after the last, what
//! decides is whether the GPU is full.

use super::occupancy::Capacity;

/// Above this many bytes for each work-item, the runtime may give scratch memory to fewer waves
/// than fit otherwise.
const LARGE_SCRATCH: u64 = 4096;

/// The CU masks that the process has put on its queues.
#[derive(Debug, Clone, Default)]
pub struct Masks {
    /// The number of compute units in each.
    pub sizes: Vec<u64>,
    /// Whether there may be others.
    pub unknown: bool,
}

/// A stalled grid's share of its GPU.
pub(super) struct Room<'a> {
    pub(super) resident: u64,
    pub(super) capacity: Option<Capacity>,
    pub(super) scratch_bytes: u64,
    /// The part of the GPU that other dispatches hold, from 0 to 1; `None` if that is unknown.
    pub(super) taken: Option<f64>,
    pub(super) masks: &'a Masks,
}

/// What has become of the workgroups after the last that is known to have started.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Fate {
    Exited,
    /// With the reason.
    NeverStarted(String),
    /// With the reason for doubt.
    Unknown(String),
}

impl Room<'_> {
    pub(super) fn fate(&self) -> Fate {
        let (Some(capacity), Some(taken)) = (self.capacity, self.taken) else {
            return Fate::Unknown("how many fit on this GPU is not known".into());
        };
        let (resident, total) = (self.resident, capacity.total());
        if resident >= total {
            return Fate::NeverStarted(format!("{} {total}", capacity.bound));
        }
        let mut sizes = self.masks.sizes.iter();
        if let Some(size) = sizes.find(|&&size| size * capacity.per_unit == resident) {
            return Fate::NeverStarted(format!("a mask of {size} CUs allows {resident}"));
        }
        let room = total as f64 * (1.0 - taken);
        if resident as f64 + 1.0 > room {
            return Fate::NeverStarted("other dispatches hold the rest of the GPU".into());
        }
        // A GPU with fewer usable units, or fewer slots in each, than we count would look like this.
        let fills_units = resident.is_multiple_of(capacity.per_unit);
        let is_even = resident.is_multiple_of(capacity.units);
        let is_crowded = 2.0 * resident as f64 > room;
        let doubt = if is_crowded && taken > 0.0 {
            "other dispatches share the GPU"
        } else if self.masks.unknown && fills_units {
            "a CU mask is set"
        } else if self.scratch_bytes > LARGE_SCRATCH && is_even {
            "scratch memory may allow fewer"
        } else if is_crowded && (fills_units || is_even) {
            "the resident ones would just fill a smaller GPU"
        } else {
            return Fate::Exited;
        };
        Fate::Unknown(format!("{} {total}, but {doubt}", capacity.bound))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fate(resident: u64, taken: f64, masks: &Masks) -> Option<bool> {
        let capacity = Capacity {
            per_unit: 8,
            units: 104,
            bound: "wave slots allow",
        };
        let room = Room {
            resident,
            capacity: Some(capacity),
            scratch_bytes: 0,
            taken: Some(taken),
            masks,
        };
        match room.fate() {
            Fate::Exited => Some(true),
            Fate::NeverStarted(_) => Some(false),
            Fate::Unknown(_) => None,
        }
    }

    #[test]
    fn only_a_gpu_with_room_proves_an_exit() {
        let none = Masks::default();
        assert_eq!(fate(8 * 104, 0.0, &none), Some(false));
        assert_eq!(fate(8 * 104 - 1, 0.0, &none), Some(true));
        assert_eq!(fate(8, 0.0, &none), Some(true));
        // What gfx90a can count on after a context save, and an occupancy overstated by one.
        assert_eq!(fate(8 * 96, 0.0, &none), None);
        assert_eq!(fate(7 * 104, 0.0, &none), None);
        assert_eq!(fate(4 * 104, 0.5, &none), Some(false));
        assert_eq!(fate(301, 0.5, &none), None);
        let masks = |sizes: &[u64], unknown| Masks {
            sizes: sizes.to_vec(),
            unknown,
        };
        assert_eq!(fate(16, 0.0, &masks(&[2], false)), Some(false));
        assert_eq!(fate(16, 0.0, &masks(&[], true)), None);
        assert_eq!(fate(15, 0.0, &masks(&[2], false)), Some(true));
    }
}
