//! The instruction words and register bits that differ between the generations. The words are
//! `llvm-mc`'s, and the bits are those of AMD's instruction set manuals.

use super::prelude::*;
use crate::arch::Generation;

/// Some bits of a register, by dbgapi's name for it.
#[derive(Clone, Copy)]
pub(super) struct Bits(pub(super) &'static str, pub(super) u64);

impl Bits {
    /// Those that are set.
    #[track_caller]
    pub(super) fn of(self, rig: &Rig, wave: WaveId) -> Outcome<u64> {
        Ok(rig.scalar(wave, self.0)? & self.1)
    }

    /// Gives them `value`, counted from the lowest of them.
    #[track_caller]
    pub(super) fn set(self, rig: &Rig, wave: WaveId, value: u64) -> Outcome {
        let others = rig.scalar(wave, self.0)? & !self.1;
        rig.set(
            wave,
            self.0,
            others | value << self.1.trailing_zeros() & self.1,
        )
    }
}

/// Bits of STATUS in every generation that has them.
pub(super) const EXECZ: u64 = 1 << 9;
pub(super) const VCCZ: u64 = 1 << 10;
/// Where the trap handler keeps a stopped wave's own HALT.
pub(super) const SAVED_HALT: Bits = Bits("ttmp6", 1 << 29);

pub(super) const S_NOP: u32 = 0xbf80_0000;

#[derive(Clone, Copy)]
pub(super) struct Chip {
    pub(super) generation: Generation,
    /// Each of these five has zero for its operands.
    pub(super) branch: u32,
    pub(super) branch_if_execz: u32,
    pub(super) trap: u32,
    pub(super) end: u32,
    call: u32,
    /// The opcode of `s_getpc_b64`, which those of `s_setpc_b64` and `s_swappc_b64` follow.
    get_pc: u32,
    pub(super) halt: Bits,
    /// The seven arithmetic exceptions: those that trap, and those that have happened.
    pub(super) enabled: Bits,
    pub(super) raised: Bits,
    /// Likewise for the address watches.
    pub(super) watch_enabled: Bits,
    pub(super) watch_raised: Bits,
    /// The registers that control a wave, each with the bits that have no field, and those of
    /// which the manual and dbgapi's own type for the register say different things.
    pub(super) controls: &'static [(&'static str, u64, u64)],
}

const GFX9: Chip = Chip {
    generation: Generation::Gfx9,
    branch: 0xbf82_0000,
    branch_if_execz: 0xbf88_0000,
    trap: 0xbf92_0000,
    end: 0xbf81_0000,
    call: 0xba80_0000,
    get_pc: 28,
    halt: Bits("status", 1 << 13),
    enabled: Bits("mode", 0x7f << 12),
    raised: Bits("trapsts", 0x7f),
    watch_enabled: Bits("mode", 1 << 19),
    watch_raised: Bits("trapsts", 0x7080),
    controls: &[("mode", 0x60_0000, 0), ("trapsts", 0xfc0_8200, 0)],
};

const GFX94: Chip = Chip {
    generation: Generation::Gfx94,
    controls: &[("mode", 0x40_0000, 0), ("trapsts", 0x800_8200, 0)],
    ..GFX9
};

const GFX10: Chip = Chip {
    generation: Generation::Gfx10,
    call: 0xbb00_0000,
    get_pc: 31,
    controls: &[
        ("mode", 0x60_0000, 0xf710_0000),
        ("trapsts", 0xe00_0200, 0x1c0_8000),
    ],
    ..GFX9
};

const GFX11: Chip = Chip {
    generation: Generation::Gfx11,
    branch: 0xbfa0_0000,
    branch_if_execz: 0xbfa5_0000,
    trap: 0xbf90_0000,
    end: 0xbfb0_0000,
    call: 0xba00_0000,
    get_pc: 71,
    controls: &[("mode", 0xf740_0000, 0), ("trapsts", 0xefe0_0200, 0)],
    ..GFX9
};

const GFX12: Chip = Chip {
    generation: Generation::Gfx12,
    halt: Bits("state_priv", 1 << 14),
    enabled: Bits("trap_ctrl", 0x7f),
    raised: Bits("excp_flag_user", 0x7f),
    watch_enabled: Bits("trap_ctrl", 1 << 7),
    watch_raised: Bits("excp_flag_priv", 0xf),
    controls: &[
        ("mode", 0xf67f_ff00, 0),
        ("trap_ctrl", 0xffff_fc00, 0),
        ("excp_flag_priv", 0x3fff_e000, 0),
        ("excp_flag_user", 0x3fff_ff80, 0),
    ],
    ..GFX11
};

const fn sop1(opcode: u32, destination: u32, source: u32) -> u32 {
    0xbe80_0000 | destination << 16 | opcode << 8 | source
}

impl Chip {
    /// That of the case's GPU.
    pub(super) fn of(context: &Context) -> Outcome<Self> {
        Self::among(context, .., "")
    }

    /// Ends the case as unsupported unless the GPU is of a generation that has `feature`.
    pub(super) fn among(
        context: &Context,
        generations: impl std::ops::RangeBounds<Generation>,
        feature: &str,
    ) -> Outcome<Self> {
        let architecture = set_up(context.gpu()?.architecture())?;
        let (name, generation) = (architecture.name, architecture.generation);
        let known = [GFX9, GFX94, GFX10, GFX11, GFX12];
        match known.into_iter().find(|it| it.generation == generation) {
            Some(chip) if generations.contains(&generation) => Ok(chip),
            Some(_) => Err(Halt::Unsupported(format!("{name} has no {feature}"))),
            None => Err(Halt::Unsupported(format!(
                "the suite does not know the encodings of {name}"
            ))),
        }
    }

    /// From gfx12 on, STATUS and TRAPSTS are split into several registers.
    pub(super) fn is_split(self) -> bool {
        self.generation >= Generation::Gfx12
    }

    pub(super) fn get_pc(self, result: u32) -> u32 {
        sop1(self.get_pc, result, 0)
    }

    pub(super) fn set_pc(self, target: u32) -> u32 {
        sop1(self.get_pc + 1, 0, target)
    }

    pub(super) fn swap_pc(self, link: u32, target: u32) -> u32 {
        sop1(self.get_pc + 2, link, target)
    }

    pub(super) fn call(self, link: u32, words: u32) -> u32 {
        self.call | link << 16 | words
    }
}
