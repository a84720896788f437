//! The instruction sets that the interpreter knows, and every fact in which they differ.
//!
//! Other code reads a row's fields, and never asks which architecture it has.

/// Opcodes that an architecture has or lacks together.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Set {
    Common,
    /// Those that gfx942 dropped or renamed.
    Gfx90a,
    /// Those that gfx942 brought.
    Gfx942,
    /// Those of them that gfx950 dropped, or gave other 8-bit formats.
    OnlyGfx942,
    /// Those that gfx950 brought.
    Gfx950,
}

/// The meaning of bit 13 in a flat, global or scratch instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum FlatFlag {
    LoadsToLds,
    HasScratchVgpr,
}

pub(crate) struct Facts {
    name: &'static str,
    pub(crate) sets: &'static [Set],
    pub(crate) flat_flag: FlatFlag,
    /// LLVM's word for the bit that makes a vector atomic return the old value.
    pub(crate) returns_flag: &'static str,
    pub(crate) has_xcc_id: bool,
    /// The most bytes that a lane loads straight into LDS, and the bits of M0 that say where.
    pub(crate) lds_loads: (usize, u32),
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
}

/// Declares each architecture together with its row, so that none can lack one.
macro_rules! architectures {
    ($($(#[$doc:meta])* $variant:ident => $facts:expr,)*) => {
        /// A GPU architecture.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Arch {
            $($(#[$doc])* $variant,)*
        }

        impl Arch {
            /// Every architecture.
            pub const ALL: [Self; [$(Self::$variant),*].len()] = [$(Self::$variant),*];

            pub(crate) const fn facts(self) -> &'static Facts {
                match self {
                    $(Self::$variant => &$facts,)*
                }
            }
        }
    };
}

architectures! {
    /// CDNA 2 (MI200).
    Gfx90a => Facts {
        name: "gfx90a",
        sets: &[Set::Common, Set::Gfx90a],
        flat_flag: FlatFlag::LoadsToLds,
        returns_flag: "glc",
        has_xcc_id: false,
        lds_loads: (4, 0xffff),
        matrix: MatrixFacts {
            names_blocks: false,
            flushes_halves: true,
            permutes_one_block: true,
            negates_doubles: false,
        },
    },
    /// CDNA 3 (MI300).
    Gfx942 => Facts {
        name: "gfx942",
        sets: &[Set::Common, Set::Gfx942, Set::OnlyGfx942],
        flat_flag: FlatFlag::HasScratchVgpr,
        returns_flag: "sc0",
        has_xcc_id: true,
        lds_loads: (4, 0xffff),
        matrix: MatrixFacts {
            names_blocks: true,
            flushes_halves: false,
            permutes_one_block: false,
            negates_doubles: true,
        },
    },
    /// CDNA 4 (MI350).
    Gfx950 => Facts {
        name: "gfx950",
        sets: &[Set::Common, Set::Gfx942, Set::Gfx950],
        flat_flag: FlatFlag::HasScratchVgpr,
        returns_flag: "sc0",
        has_xcc_id: true,
        lds_loads: (16, 0x3_ffff),
        matrix: MatrixFacts {
            names_blocks: true,
            flushes_halves: false,
            permutes_one_block: false,
            negates_doubles: true,
        },
    },
}

impl Arch {
    /// LLVM's processor name.
    pub const fn name(self) -> &'static str {
        self.facts().name
    }
}
