//! The vector ALU's encodings.

use super::{Decoder, LITERAL, LITERAL_64, Op, Operand, VCC, Vector, bits, field};
use crate::arch::Generation::*;

impl Decoder {
    /// A select, a shift or a bitwise operation, by its VOP2 opcode, or else arithmetic.
    fn vop2_kind(&self, opcode: u32) -> Op {
        let plain = self.pick(
            matches!(opcode, 0 | 0x10..=0x15),
            matches!(opcode, 1 | 0x16 | 0x18 | 0x1a..=0x1d),
            matches!(opcode, 1 | 0x18..=0x1d),
        );
        if plain { Op::Plain } else { Op::Arithmetic }
    }

    /// From gfx10 on, `v_cmpx` writes only `exec`.
    fn compare(&self, opcode: u32, dst: u8) -> Op {
        if opcode & self.pick(0, 0x10, 0x80) == 0 {
            Op::Compare { dst }
        } else {
            Op::Plain
        }
    }

    /// VOP1, VOP2 and VOPC.
    pub(super) fn short_vector(&mut self) -> Op {
        let [word, extension, ..] = self.words;
        let (opcode, source, dst) = (bits(word, 25, 6), bits(word, 0, 9), field(word, 17, 8));
        // The multiply-adds of doubles have a 64-bit literal, which a source may share.
        if self.generation == Gfx125 && matches!(opcode, 0x23 | 0x24) {
            self.take_literal(2);
        } else if self.is_extension(source) {
            self.length = 2;
        } else {
            self.operand(source);
        }
        match (self.generation, opcode) {
            (_, 0x3e) => {
                let named = source == 249 && bits(extension, 15, 1) == 1;
                return self.compare(
                    bits(word, 17, 8),
                    if named { field(extension, 8, 7) } else { VCC },
                );
            }
            (_, 0x3f) => {
                let src = field(word, 0, 8);
                return match (self.generation, bits(word, 9, 8)) {
                    (_, 1) if source >= 256 => Op::Copy {
                        dst: Vector::Vgpr(dst),
                        src: Vector::Vgpr(src),
                    },
                    (Gfx9 | Gfx94, 0x52) => Op::Copy {
                        dst: Vector::Agpr(dst),
                        src: Vector::Agpr(src),
                    },
                    (_, 2) => Op::Clobber {
                        dst: dst & 0x7f,
                        arithmetic: false,
                    }, // v_readfirstlane_b32
                    (_, 0 | 1) | (Gfx94, 0x38) | (Gfx125, 0x1d) => Op::Plain,
                    _ => Op::Arithmetic,
                };
            }
            // The multiply-adds whose constant is always a literal.
            (Gfx9 | Gfx94, 0x17 | 0x18 | 0x24 | 0x25)
            | (Gfx10, 0x20 | 0x21)
            | (Gfx10 | Gfx11 | Gfx12 | Gfx125, 0x2c | 0x2d | 0x37 | 0x38) => {
                _ = self.take_literal(1)
            }

            _ => {}
        }
        self.vop2_kind(opcode)
    }

    /// VOP3 and VOP3P.
    pub(super) fn long_vector(&mut self) -> Op {
        let [word, sources, ..] = self.words;
        let (opcode, dst) = (bits(word, 16, 10), field(word, 0, 8));
        // A matrix instruction with scales is a prefix and the instruction proper.
        if matches!(
            (self.generation, word >> 16),
            (Gfx94, 0xd3ac) | (Gfx125, 0xcc35 | 0xcc3a)
        ) && self.words[2] >> 24 == word >> 24
        {
            self.length = 4;
            return Op::Arithmetic;
        }
        let mut operands = [Operand::Other; 3];
        if self.generation >= Gfx11 && self.is_extension(bits(sources, 0, 9)) {
            self.length = 3;
        } else {
            for (operand, low) in operands.iter_mut().zip([0, 9, 18]) {
                // These encodings take no 64-bit literal, and on gfx9 none at all.
                let code = bits(sources, low, 9);
                if code != LITERAL_64 && (code != LITERAL || self.generation >= Gfx10) {
                    *operand = self.operand(code);
                }
            }
        }
        let ([src, lane, _], vgpr) = (operands, field(sources, 0, 8));
        let from_register = bits(sources, 8, 1) == 1;
        let read_lane = self.pick(0x289, 0x360, 0x360);
        let gfx9 = self.generation < Gfx10;
        match opcode {
            _ if word >> 26 == 0x33 => Op::Arithmetic,
            0..=0xff => self.compare(opcode, dst & 0x7f),
            0x100..=0x13f => self.vop2_kind(opcode - 0x100),
            0x3d8 if gfx9 => Op::Copy {
                dst: Vector::Vgpr(dst),
                src: Vector::Agpr(vgpr),
            },
            0x3d9 if gfx9 && from_register => Op::Copy {
                dst: Vector::Agpr(dst),
                src: Vector::Vgpr(vgpr),
            },
            _ if opcode == read_lane => Op::ReadLane {
                dst: dst & 0x7f,
                vgpr,
                lane,
            },
            _ if opcode == read_lane + 1 => Op::WriteLane {
                vgpr: dst,
                src,
                lane,
            },
            _ => Op::Arithmetic,
        }
    }

    /// VOPD: two operations in one instruction.
    pub(super) fn dual(&mut self) -> Op {
        const MOVE_OR_SELECT: [u32; 2] = [8, 9];
        let [first, second, ..] = self.words;
        let opcodes = [bits(first, 22, 4), bits(first, 17, 5)];
        if opcodes.iter().any(|opcode| matches!(opcode, 1 | 2))
            || bits(first, 0, 9) == LITERAL
            || bits(second, 0, 9) == LITERAL
        {
            self.take_literal(1);
        }
        if opcodes.iter().all(|opcode| MOVE_OR_SELECT.contains(opcode)) {
            Op::Plain
        } else {
            Op::Arithmetic
        }
    }
}
