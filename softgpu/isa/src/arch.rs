//! The instruction sets that the interpreter knows.

/// A GPU architecture.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arch {
    /// CDNA 2 (MI200).
    Gfx90a,
    /// CDNA 3 (MI300).
    Gfx942,
}

impl Arch {
    /// Every architecture.
    pub const ALL: [Self; 2] = [Self::Gfx90a, Self::Gfx942];

    /// LLVM's processor name.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Gfx90a => "gfx90a",
            Self::Gfx942 => "gfx942",
        }
    }
}
