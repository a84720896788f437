//! What follows from an instruction set. Every match here is exhaustive, so a new generation does
//! not compile until it has each fact.

use Generation::*;

use crate::model::dispatch::Mechanism;

/// A family of architectures that share their instruction encodings, oldest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Generation {
    Gfx9,
    /// gfx940 to gfx950.
    Gfx94,
    Gfx10,
    Gfx11,
    Gfx12,
    /// gfx1250 and its relatives.
    Gfx125,
}

impl Generation {
    /// How the device library's `grid.sync()` waits: `AVOID_GWS` in its `cg.cl`.
    pub fn grid_sync(self) -> Mechanism {
        match self {
            Gfx9 | Gfx10 => Mechanism::Gws,
            Gfx94 | Gfx11 | Gfx12 | Gfx125 => Mechanism::Atomic,
        }
    }

    /// Whether a wave may have 32 lanes.
    pub fn has_wave32(self) -> bool {
        match self {
            Gfx9 | Gfx94 => false,
            Gfx10 | Gfx11 | Gfx12 | Gfx125 => true,
        }
    }

    /// Whether a wave signals a workgroup barrier with one instruction, and waits with another.
    pub fn splits_barrier(self) -> bool {
        match self {
            Gfx9 | Gfx94 | Gfx10 | Gfx11 => false,
            Gfx12 | Gfx125 => true,
        }
    }

    /// The instruction at which a wave waits for the rest of its workgroup.
    pub fn barrier_mnemonic(self) -> &'static str {
        if self.splits_barrier() {
            "s_barrier_wait"
        } else {
            "s_barrier"
        }
    }

    /// The encoding of `s_trap 1`, which is a debugger's breakpoint.
    pub fn breakpoint(self) -> u32 {
        match self {
            Gfx9 | Gfx94 | Gfx10 => 0xbf92_0001,
            Gfx11 | Gfx12 | Gfx125 => 0xbf90_0001,
        }
    }

    /// The bytes of an instruction of the longest ALU encoding, with its literal.
    pub fn longest_alu_instruction(self) -> usize {
        match self {
            Gfx9 | Gfx94 => 8,
            Gfx10 | Gfx11 | Gfx12 | Gfx125 => 12,
        }
    }

    /// The register, by dbgapi's name, and the bit in it that record an illegal instruction.
    pub fn illegal_instruction_flag(self) -> (&'static str, u32) {
        match self {
            Gfx9 | Gfx94 | Gfx10 | Gfx11 => ("trapsts", 11),
            Gfx12 | Gfx125 => ("excp_flag_priv", 6),
        }
    }
}
