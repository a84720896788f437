//! The instruction sets that the interpreter knows, and every fact in which they differ.
//!
//! Other code reads a row's fields, and never asks which architecture it has. Which opcodes exist,
//! and their numbers, are in the files under `opcodes/`.

use crate::{LANES, mode};

/// A way to encode instructions, descriptors and hardware registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Generation {
    Gfx9,
    Gfx10,
    Gfx11,
    Gfx12,
}

/// The meaning of bit 13 in a flat, global or scratch instruction, before gfx11.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum FlatFlag {
    LoadsToLds,
    HasScratchVgpr,
}

pub(crate) struct Facts {
    name: &'static str,
    pub(crate) opcodes: &'static str,
    pub(crate) generation: Generation,
    has_wave32: bool,
    pub(crate) flat_flag: FlatFlag,
    /// LLVM's word for the bit that makes a vector atomic return the old value.
    pub(crate) returns_flag: &'static str,
    pub(crate) has_xcc_id: bool,
    /// The most bytes that a lane loads straight into LDS, and the bits of M0 that say where.
    pub(crate) lds_loads: (usize, u32),
    /// The bits of MODE that it has, or that mean what [`mode`] says.
    pub(crate) mode_bits: u32,
    /// Whether every 16-bit result leaves the other half of its register alone.
    pub(crate) keeps_halves: bool,
    /// The lanes among which `ds_permute_b32` and `ds_bpermute_b32` move values.
    pub(crate) permuted_lanes: usize,
    /// Whether atomic addition outside LDS flushes single-precision denormals, whatever MODE says.
    pub(crate) flushes_atomics: bool,
    /// Whether 8-bit floats have the Open Compute Project's formats.
    pub(crate) has_open_floats: bool,
    pub(crate) matrix: MatrixFacts,
}

pub(crate) struct MatrixFacts {
    /// Whether LLVM's names have the number of blocks, and an underscore before the inputs' type.
    pub(crate) names_blocks: bool,
    /// Whether instructions on 16-bit floats flush denormal inputs and results.
    pub(crate) flushes_halves: bool,
    /// Whether `blgp` applies to instructions that have one block of a type below single precision.
    pub(crate) permutes_one_block: bool,
    /// Whether `blgp` negates doubles.
    pub(crate) negates_doubles: bool,
    /// Whether each 16 lanes hold all of WMMA's A and B.
    pub(crate) repeats_inputs: bool,
}

/// Declares each architecture together with its row, so that none can lack one.
macro_rules! architectures {
    ($($(#[$doc:meta])* $variant:ident => $facts:expr,)*) => {
        /// An instruction set.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Arch {
            $($(#[$doc])* $variant,)*
        }

        impl Arch {
            /// Every architecture.
            pub const ALL: [Self; [$(Self::$variant),*].len()] = [$(Self::$variant),*];

            pub(crate) fn facts(self) -> &'static Facts {
                static FACTS: [Facts; Arch::ALL.len()] = [$($facts),*];
                &FACTS[self as usize]
            }
        }
    };
}

const CDNA3: Facts = Facts {
    name: "gfx942",
    opcodes: include_str!("../opcodes/gfx942.txt"),
    generation: Generation::Gfx9,
    has_wave32: false,
    flat_flag: FlatFlag::HasScratchVgpr,
    returns_flag: "sc0",
    has_xcc_id: true,
    lds_loads: (4, 0xffff),
    mode_bits: u32::MAX,
    keeps_halves: false,
    permuted_lanes: 64,
    flushes_atomics: false,
    has_open_floats: false,
    matrix: MatrixFacts {
        names_blocks: true,
        flushes_halves: false,
        permutes_one_block: false,
        negates_doubles: true,
        repeats_inputs: false,
    },
};

const RDNA3: Facts = Facts {
    name: "gfx1100",
    opcodes: include_str!("../opcodes/gfx1100.txt"),
    generation: Generation::Gfx11,
    has_wave32: true,
    flat_flag: FlatFlag::LoadsToLds,
    returns_flag: "glc",
    has_xcc_id: false,
    lds_loads: (4, 0xffff),
    mode_bits: !(mode::GPR_IDX_EN | mode::VSKIP),
    keeps_halves: true,
    permuted_lanes: 32,
    flushes_atomics: false,
    has_open_floats: false,
    matrix: MatrixFacts {
        repeats_inputs: true,
        ..CDNA3.matrix
    },
};

architectures! {
    /// CDNA 2 (MI200).
    Gfx90a => Facts {
        name: "gfx90a",
        opcodes: include_str!("../opcodes/gfx90a.txt"),
        flat_flag: FlatFlag::LoadsToLds,
        returns_flag: "glc",
        has_xcc_id: false,
        flushes_atomics: true,
        matrix: MatrixFacts {
            names_blocks: false,
            flushes_halves: true,
            permutes_one_block: true,
            negates_doubles: false,
            repeats_inputs: false,
        },
        ..CDNA3
    },
    /// CDNA 3 (MI300).
    Gfx942 => CDNA3,
    /// CDNA 4 (MI350).
    Gfx950 => Facts {
        name: "gfx950",
        opcodes: include_str!("../opcodes/gfx950.txt"),
        lds_loads: (16, 0x3_ffff),
        has_open_floats: true,
        ..CDNA3
    },
    /// RDNA 2.
    Gfx1030 => Facts {
        name: "gfx1030",
        opcodes: include_str!("../opcodes/gfx1030.txt"),
        generation: Generation::Gfx10,
        ..RDNA3
    },
    /// RDNA 3, which gfx1101 has too.
    Gfx1100 => RDNA3,
    /// RDNA 3.5.
    Gfx1151 => Facts {
        name: "gfx1151",
        opcodes: include_str!("../opcodes/gfx1151.txt"),
        ..RDNA3
    },
    /// RDNA 4.
    Gfx1201 => Facts {
        name: "gfx1201",
        opcodes: include_str!("../opcodes/gfx1201.txt"),
        generation: Generation::Gfx12,
        returns_flag: "th:TH_ATOMIC_RETURN",
        permuted_lanes: 64,
        has_open_floats: true,
        matrix: CDNA3.matrix,
        ..RDNA3
    },
}

impl Arch {
    /// LLVM's processor name.
    pub fn name(self) -> &'static str {
        self.facts().name
    }
}

/// What an instruction's meaning depends on, besides its words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    /// The instruction set.
    pub arch: Arch,
    /// The lanes of the wave: 32 or 64.
    pub lanes: usize,
}

impl Target {
    /// Each architecture, with each wave size that it has.
    pub fn all() -> impl Iterator<Item = Self> {
        Arch::ALL.into_iter().flat_map(|arch| {
            let sizes = [LANES, LANES / 2].into_iter();
            let sizes = sizes.take(1 + usize::from(arch.facts().has_wave32));
            sizes.map(move |lanes| Self { arch, lanes })
        })
    }

    pub(crate) fn facts(self) -> &'static Facts {
        self.arch.facts()
    }

    pub(crate) fn generation(self) -> Generation {
        self.facts().generation
    }

    /// The scalar registers that hold a bit for each lane.
    pub(crate) fn mask_registers(self) -> usize {
        self.lanes / 32
    }
}
