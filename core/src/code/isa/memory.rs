//! The encodings of memory instructions.

use super::{Decoder, Op, Operand, Slot, VCC, Vector, bits, field, signed};
use crate::arch::Generation::*;

impl Decoder {
    pub(super) fn smem(&self) -> Op {
        let word = self.words[0];
        let coherent = match self.generation {
            Gfx9 | Gfx94 | Gfx10 => bits(word, 16, 1),
            Gfx11 => bits(word, 14, 1),
            Gfx12 | Gfx125 => bits(word, 21, 2),
        };
        Op::ScalarLoad {
            dst: field(word, 6, 7),
            base: field(word, 0, 6) * 2,
            coherent: coherent != 0,
        }
    }

    pub(super) fn lds(&self) -> Op {
        match (
            self.generation,
            bits(self.words[0], self.pick(17, 18, 18), 8),
        ) {
            (Gfx9 | Gfx94, 0x9d) | (Gfx10 | Gfx11, 0x1d) => Op::Gws,
            (_, 0x36..=0x3c | 0x76..=0x78) => Op::Load { coherent: true },
            (_, 0x20..=0x32 | 0x60..=0x72) => Op::Atomic,
            _ => Op::Store,
        }
    }

    /// Classifies by the opcode numbers that flat and buffer instructions share.
    fn access(
        &self,
        opcode: u32,
        coherent: bool,
        private: Option<(Option<Slot>, Vector, Vector)>,
    ) -> Op {
        let (load_dword, store_dword) = self.pick((0x14, 0x1c), (0x0c, 0x1c), (0x14, 0x1a));
        match private {
            Some((Some(slot), dst, _)) if opcode == load_dword => return Op::Reload { dst, slot },
            Some((Some(slot), _, src)) if opcode == store_dword => return Op::Spill { src, slot },
            Some(_) => return Op::Plain,
            None => {}
        }
        match (self.pick(Gfx9, Gfx10, Gfx11), opcode) {
            (Gfx9, 0x10..=0x17 | 0x20..=0x25)
            | (Gfx10, 0x08..=0x0f | 0x20..=0x25)
            | (Gfx11, 0x10..=0x17 | 0x1e..=0x23) => Op::Load { coherent },
            (Gfx9, 0x28 | 0x29 | 0x3e | 0x3f)
            | (Gfx10, 0x71 | 0x72)
            | (Gfx11, 0x2b | 0x2c | 0x4f) => Op::Plain,
            (Gfx9, 0x40..) | (Gfx10, 0x30..) | (Gfx11, 0x33..) => Op::Atomic,
            _ => Op::Store,
        }
    }

    /// On gfx9, a bit of a memory instruction chooses the accumulation registers.
    fn data_register(&self, number: u8) -> Vector {
        if self.generation < Gfx10 && bits(self.words[1], 23, 1) == 1 {
            Vector::Agpr(number)
        } else {
            Vector::Vgpr(number)
        }
    }

    /// FLAT, GLOBAL and SCRATCH before gfx12.
    pub(super) fn flat(&mut self) -> Op {
        let [word, registers, ..] = self.words;
        let coherent = word & self.pick(1 << 16 | 1 << 25, 1 << 16, 1 << 14) != 0;
        let base = field(registers, 16, 7);
        let vector_address = match self.generation {
            Gfx94 => bits(word, 13, 1) == 1,
            Gfx11 => bits(registers, 23, 1) == 1,
            _ => false,
        };
        self.offset = signed(word, 0, self.pick(13, 12, 13));
        let slot = (base < VCC && !vector_address).then_some(Slot {
            base: Operand::Register(base),
            offset: self.offset,
            scaled: false,
        });
        let scratch = bits(word, self.pick(14, 14, 16), 2) == 1;
        let (dst, src) = (
            self.data_register(field(registers, 24, 8)),
            self.data_register(field(registers, 8, 8)),
        );
        self.access(
            bits(word, 18, 7),
            coherent,
            scratch.then_some((slot, dst, src)),
        )
    }

    /// MUBUF before gfx12. Where there is no flat scratch, `s[0:3]` describes the stack.
    pub(super) fn buffer(&self) -> Op {
        let [word, registers, ..] = self.words;
        let opcode = bits(word, 18, self.pick(7, 8, 8));
        let stack = matches!(self.generation, Gfx9 | Gfx10) && bits(registers, 16, 5) == 0;
        let base = field(registers, 24, 8);
        let slot = (bits(word, 12, 2) == 0 && base < VCC).then_some(Slot {
            base: Operand::Register(base),
            offset: bits(word, 0, 12).cast_signed(),
            scaled: true,
        });
        let data = self.data_register(field(registers, 8, 8));
        self.access(
            opcode,
            bits(word, 14, 1) == 1,
            stack.then_some((slot, data, data)),
        )
    }

    /// The three-word memory instructions of gfx12.
    pub(super) fn long_memory(&mut self) -> Op {
        self.length = 3;
        let [word, registers, address, _] = self.words;
        let base = field(word, 0, 7);
        self.offset = signed(address, 8, 24);
        let slot = (base < VCC && bits(registers, 17, 1) == 0).then_some(Slot {
            base: Operand::Register(base),
            offset: self.offset,
            scaled: false,
        });
        let private = (
            slot,
            Vector::Vgpr(field(registers, 0, 8)),
            Vector::Vgpr(field(registers, 23, 8)),
        );
        self.access(
            bits(word, 14, 8),
            bits(registers, 18, 2) != 0,
            (word >> 24 == 0xed).then_some(private),
        )
    }
}
