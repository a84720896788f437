//! The scalar ALU's encodings, with program control.

use super::{Alu, Decoder, Op, Operand, bits, field, signed};
use crate::arch::Generation::*;

impl Decoder {
    pub(super) fn sopp(&self) -> Op {
        let [low, high, ..] = self.words[0].to_le_bytes();
        let immediate = u16::from_le_bytes([low, high]);
        match (self.generation >= Gfx11, bits(self.words[0], 16, 7)) {
            (false, 0x01 | 0x1b | 0x1e | 0x1f) | (true, 0x30..=0x32 | 0x1f) => Op::End,
            (false, 0x02) | (true, 0x20) => Op::Jump(self.target()),
            (false, 0x04..=0x09 | 0x17..=0x1a) | (true, 0x21..=0x2a) => Op::Branch(self.target()),
            (false, 0x0a) | (true, 0x3d | 0x14) => Op::Barrier,
            (false, 0x0c) | (true, 0x09 | 0x40..=0x4b) => Op::Wait,
            (false, 0x0e) | (true, 0x03) => Op::Sleep(immediate),
            _ => Op::Plain,
        }
    }

    pub(super) fn sopk(&mut self) -> Op {
        let word = self.words[0];
        let (opcode, dst) = (bits(word, 23, 5), field(word, 16, 7));
        let constant = Operand::Constant(signed(word, 0, 16).into());
        match opcode {
            0 => Op::Move {
                wide: false,
                dst,
                src: constant,
            },
            _ if opcode == self.pick(0x0e, 0x0f, 0x0f) => Op::Scalar {
                alu: Alu::Add,
                wide: false,
                dst,
                a: Operand::Register(dst),
                b: constant,
            },
            _ if opcode == self.pick(0x15, 0x16, 0x14) => Op::CallTo(self.target()),
            _ if opcode == self.pick(0x14, 0x15, 0x13) => {
                self.take_literal(1); // s_setreg_imm32_b32
                Op::Plain
            }
            0x17..=0x1a if self.generation == Gfx10 => Op::Wait,
            0x18..=0x1b if self.generation == Gfx11 => Op::Wait,
            _ => Op::Plain,
        }
    }

    pub(super) fn sop1(&mut self) -> Op {
        const LOGIC: [Alu; 5] = [Alu::And, Alu::Or, Alu::Xor, Alu::AndNot, Alu::OrNot];
        let word = self.words[0];
        let (opcode, dst) = (bits(word, 8, 8), field(word, 16, 7));
        let src = self.operand(bits(word, 0, 8));
        let save = |index: u32, wide| Op::SaveExec {
            alu: LOGIC[index as usize],
            wide,
            dst,
            src,
        };
        let (mov, not, get_pc) = self.pick((0, 4, 0x1c), (3, 7, 0x1f), (0, 0x1e, 0x47));
        match (self.pick(Gfx9, Gfx10, Gfx11), opcode) {
            _ if opcode == mov || opcode == mov + 1 => Op::Move {
                wide: opcode != mov,
                dst,
                src,
            },
            _ if opcode == not || opcode == not + 1 => Op::Scalar {
                alu: Alu::Xor,
                wide: opcode != not,
                dst,
                a: src,
                b: Operand::Constant(-1),
            },
            _ if opcode == get_pc => Op::GetPc { dst },
            _ if opcode == get_pc + 1 => Op::SetPc {
                src: field(word, 0, 7),
            },
            _ if opcode == get_pc + 2 => Op::Call {
                src: field(word, 0, 7),
            },
            (Gfx9, 0x20..=0x24) => save(opcode - 0x20, true),
            (Gfx10, 0x24..=0x28) => save(opcode - 0x24, true),
            (Gfx10, 0x3c..=0x40) => save(opcode - 0x3c, false),
            (Gfx11, 0x20..=0x25) => save((opcode - 0x20) / 2, opcode % 2 == 1),
            (Gfx11, 0x30..=0x33) => save(3 + (opcode - 0x30) / 2, opcode % 2 == 1),
            (Gfx11, 0x4e | 0x4f) => Op::BarrierSignal,
            // s_add_pc_i64
            (Gfx11, 0x4b) => match src {
                Operand::Constant(distance) => Op::Jump(
                    (self.address + u64::from(self.length) * 4).wrapping_add_signed(distance),
                ),
                _ => Op::End,
            },
            _ => Op::Plain,
        }
    }

    pub(super) fn sop2(&mut self) -> Op {
        let word = self.words[0];
        let (opcode, dst) = (bits(word, 23, 7), field(word, 16, 7));
        let (a, b) = (
            self.operand(bits(word, 0, 8)),
            self.operand(bits(word, 8, 8)),
        );
        let scalar = |alu, wide| Op::Scalar {
            alu,
            wide,
            dst,
            a,
            b,
        };
        let (and, and_not, select) =
            self.pick((0x0c, 0x12, 0x0a), (0x0e, 0x14, 0x0a), (0x16, 0x22, 0x30));
        let wide = opcode % 2 == 1;
        match opcode & !1 {
            0 | 2 => scalar(if opcode % 2 == 0 { Alu::Add } else { Alu::Sub }, false),
            pair if pair == and => scalar(Alu::And, wide),
            pair if pair == and + 2 => scalar(Alu::Or, wide),
            pair if pair == and + 4 => scalar(Alu::Xor, wide),
            pair if pair == and_not => scalar(Alu::AndNot, wide),
            pair if pair == and_not + 2 => scalar(Alu::OrNot, wide),
            _ if opcode == 0x53 && self.generation >= Gfx12 => scalar(Alu::Add, true),
            pair => {
                if matches!(opcode, 0x45 | 0x46) && self.generation >= Gfx11 {
                    self.take_literal(1); // s_fmaak_f32, s_fmamk_f32
                }
                // An add with carry only ever follows the add that matters.
                Op::Clobber {
                    dst,
                    arithmetic: pair != select && pair != 4,
                }
            }
        }
    }
}
