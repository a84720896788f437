//! What a memory instruction moves for each lane.

use crate::Access;

/// The part of a register that a load or store of one or two bytes uses.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Part {
    Whole,
    Low,
    High,
}

/// Gives the new value from the old one and up to two operands, all zero-extended.
pub(crate) type AtomicFn = fn(u64, u64, u64) -> u64;

#[derive(Clone, Copy)]
pub(crate) struct Atomic {
    pub(crate) bytes: u8,
    pub(crate) operands: u8,
    pub(crate) apply: AtomicFn,
    /// What LDS does instead when MODE flushes single-precision denormals.
    pub(crate) flushing: AtomicFn,
}

/// What each lane moves.
#[derive(Clone, Copy)]
pub(crate) enum Transfer {
    Load { bytes: u8, signed: bool, part: Part },
    Store { bytes: u8, part: Part },
    Atomic(Atomic),
}

impl Transfer {
    pub(crate) fn access(self) -> Access {
        match self {
            Self::Load { .. } => Access::Read,
            Self::Store { .. } => Access::Write,
            Self::Atomic(_) => Access::Atomic,
        }
    }

    #[inline]
    pub(crate) fn bytes(self) -> usize {
        match self {
            Self::Load { bytes, .. } | Self::Store { bytes, .. } => bytes.into(),
            Self::Atomic(atomic) => atomic.bytes.into(),
        }
    }

    /// The registers that one value occupies.
    #[inline]
    pub(crate) fn registers(self) -> usize {
        self.bytes().div_ceil(4)
    }

    /// The values that go to memory.
    pub(crate) fn operands(self) -> usize {
        match self {
            Self::Load { .. } => 0,
            Self::Store { .. } => 1,
            Self::Atomic(atomic) => atomic.operands.into(),
        }
    }
}

pub(crate) const fn load(bytes: u8) -> Transfer {
    narrow_load(bytes, false, Part::Whole)
}

pub(crate) const fn narrow_load(bytes: u8, signed: bool, part: Part) -> Transfer {
    Transfer::Load {
        bytes,
        signed,
        part,
    }
}

pub(crate) const fn store(bytes: u8) -> Transfer {
    Transfer::Store {
        bytes,
        part: Part::Whole,
    }
}

pub(crate) const fn store_high(bytes: u8) -> Transfer {
    Transfer::Store {
        bytes,
        part: Part::High,
    }
}
