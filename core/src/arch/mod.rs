//! What the probe knows of each GPU architecture. `table.rs` has the rows.
//!
//! Nothing else reads meaning into an architecture's name. A name that has no row gives `None`, and
//! the caller then says that it does not know.

mod generation;
mod table;
mod unit;

pub use generation::Generation;
pub use table::ALL;
pub use unit::{ComputeUnit, Limit, Needs, Occupancy};

/// One chip, or one of LLVM's generic targets, whose code runs on several chips.
///
/// No fact has a default. This row compiles:
///
/// ```
/// use waveprobe_core::arch::*;
/// use {CooperativeDebugging::Allowed, Dispatcher::Xccs, Preloading::InPlace};
/// Architecture::new("gfx9999", 0xf0, None, Generation::Gfx12, None, Xccs, InPlace, Allowed);
/// ```
///
/// Without one of its facts, it does not:
///
/// ```compile_fail,E0061
/// use waveprobe_core::arch::*;
/// use {CooperativeDebugging::Allowed, Dispatcher::Xccs, Preloading::InPlace};
/// Architecture::new("gfx9999", 0xf0, None, Generation::Gfx12, None, Xccs, Allowed);
/// ```
///
/// Nor can it borrow the rest from another row:
///
/// ```compile_fail,E0639
/// use waveprobe_core::arch::*;
/// Architecture { name: "gfx9999", machine: 0xf0, ..ALL[0] };
/// ```
#[derive(Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Architecture {
    /// As `--offload-arch` takes it, without features.
    pub name: &'static str,
    /// `EF_AMDGPU_MACH`, the low byte of a code object's ELF flags.
    pub machine: u8,
    /// The generic target whose code runs on this chip.
    pub generic: Option<&'static str>,
    pub generation: Generation,
    /// `None` for a generic target whose chips differ in it.
    pub unit: Option<&'static ComputeUnit>,
    pub dispatcher: Dispatcher,
    pub preloading: Preloading,
    pub cooperative_debugging: CooperativeDebugging,
}

/// How workgroups get to compute units.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dispatcher {
    /// They start in order, wherever there is room.
    InOrder,
    /// In order, but after a context save a full grid may not fit again, because the shader engines
    /// are harvested unevenly.
    Uneven,
    /// They are dealt out to several XCCs, each of which starts its own at its own pace.
    Xccs,
}

/// Where a kernel starts whose descriptor asks for its arguments to be preloaded into SGPRs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Preloading {
    /// The architecture does not preload.
    Absent,
    /// Firmware that preloads skips a header, which is there for firmware that does not.
    AfterHeader,
    /// All firmware preloads, so there is no header.
    InPlace,
}

/// Whether the driver lets a process have both a cooperative queue and a debugger. Where it does
/// not, whichever comes second gets `EBUSY`: see `kfd_dbg_has_gws_support` in Linux's `kfd_debug.h`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CooperativeDebugging {
    Allowed,
    /// Only with recent MEC2 firmware.
    NewFirmware,
    /// Not under Linux 6.12, which refuses all of gfx11.
    NewDriver,
    Refused,
}

impl Architecture {
    #[allow(clippy::too_many_arguments, reason = "one for each column")]
    pub const fn new(
        name: &'static str,
        machine: u8,
        generic: Option<&'static str>,
        generation: Generation,
        unit: Option<&'static ComputeUnit>,
        dispatcher: Dispatcher,
        preloading: Preloading,
        cooperative_debugging: CooperativeDebugging,
    ) -> Self {
        Self {
            name,
            machine,
            generic,
            generation,
            unit,
            dispatcher,
            preloading,
            cooperative_debugging,
        }
    }

    /// By its name, with or without features: `gfx90a`, `gfx90a:xnack-`.
    pub fn named(target: &str) -> Option<&'static Self> {
        let name = target.split(':').next()?;
        ALL.iter().find(|row| row.name == name)
    }

    /// By `EF_AMDGPU_MACH`.
    pub fn of_machine(machine: u32) -> Option<&'static Self> {
        ALL.iter().find(|row| u32::from(row.machine) == machine)
    }

    /// Whether this is a generic target whose code runs on `chip`.
    pub fn covers(&self, chip: &Self) -> bool {
        chip.generic == Some(self.name)
    }

    pub fn is_generic(&self) -> bool {
        ALL.iter().any(|chip| self.covers(chip))
    }
}

impl Preloading {
    /// The bytes between a preloading kernel's symbol and the first instruction that every wave runs.
    pub fn header_bytes(self) -> u64 {
        match self {
            Self::AfterHeader => 256,
            Self::Absent | Self::InPlace => 0,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_or_a_number_finds_one_row() {
        for row in ALL {
            assert_eq!(Architecture::named(row.name), Some(row));
            assert_eq!(Architecture::of_machine(row.machine.into()), Some(row));
        }
        assert_eq!(Architecture::named("gfx942:xnack-").unwrap().machine, 0x4c);
    }

    #[test]
    fn a_name_that_only_resembles_one_finds_none() {
        for name in [
            "gfx943",
            "gfx94",
            "gfx1037",
            "gfx1100x",
            "gfx13-generic",
            "",
        ] {
            assert_eq!(Architecture::named(name), None, "{name}");
        }
    }

    #[test]
    fn a_generic_target_claims_only_what_all_its_chips_share() {
        for generic in ALL.iter().filter(|row| row.name.ends_with("-generic")) {
            let chips: Vec<_> = ALL.iter().filter(|chip| generic.covers(chip)).collect();
            let first = chips[0].unit;
            let shared = first.filter(|_| chips.iter().all(|chip| chip.unit == first));
            assert_eq!(generic.unit, shared, "{}", generic.name);
            let code = |row: &Architecture| (row.generation, row.preloading, row.dispatcher);
            assert!(chips.iter().all(|chip| code(chip) == code(generic)));
        }
        let named = ALL.iter().filter_map(|row| row.generic);
        assert!(named.map(Architecture::named).all(|row| row.is_some()));
    }
}
