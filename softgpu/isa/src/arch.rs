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
    },
    /// CDNA 3 (MI300).
    Gfx942 => Facts {
        name: "gfx942",
        sets: &[Set::Common, Set::Gfx942],
        flat_flag: FlatFlag::HasScratchVgpr,
        returns_flag: "sc0",
        has_xcc_id: true,
    },
}

impl Arch {
    /// LLVM's processor name.
    pub const fn name(self) -> &'static str {
        self.facts().name
    }
}
