//! Just enough of each instruction set: lengths, control flow, barriers, the kind of each memory
//! access, and the moves that save and restore a call frame.
//!
//! Encodings are those of AMD's ISA manuals; the tests compare them with `llvm-objdump`.

use super::arch::Generation::{self, *};

/// Scalar operand numbers.
pub(super) const VCC: u8 = 106;
pub(super) const EXEC: u8 = 126;

const LITERAL: u32 = 255;
const LITERAL_64: u32 = 254;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Instruction {
    pub address: u64,
    pub length: u8,
    pub op: Op,
    /// The low half of a literal constant that follows the instruction.
    pub literal: Option<u32>,
}

impl Instruction {
    pub(super) fn end(&self) -> u64 {
        self.address + u64::from(self.length)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Operand {
    Register(u8),
    Constant(i64),
    Other,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Vector {
    Vgpr(u8),
    Agpr(u8),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Alu {
    Add,
    Sub,
    And,
    Or,
    Xor,
    AndNot,
    OrNot,
}

/// A dword in private memory at a scalar base plus a constant.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Slot {
    pub base: Operand,
    pub offset: i32,
    /// A buffer instruction's base counts the bytes of all lanes together.
    pub scaled: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Op {
    /// Any of the `s_waitcnt` and `s_wait_*cnt` family.
    Wait,
    Sleep(u16),
    End,
    Jump(u64),
    Branch(u64),
    GetPc {
        dst: u8,
    },
    SetPc {
        src: u8,
    },
    /// `s_swappc_b64`.
    Call {
        src: u8,
    },
    CallTo(u64),
    /// `s_barrier`, or the `s_barrier_wait` half of one.
    Barrier,
    BarrierSignal,
    Gws,
    Move {
        wide: bool,
        dst: u8,
        src: Operand,
    },
    Scalar {
        alu: Alu,
        wide: bool,
        dst: u8,
        a: Operand,
        b: Operand,
    },
    /// `dst = exec; exec = src ALU exec`.
    SaveExec {
        alu: Alu,
        wide: bool,
        dst: u8,
        src: Operand,
    },
    /// A scalar result that we do not model.
    Clobber {
        dst: u8,
        arithmetic: bool,
    },
    ScalarLoad {
        dst: u8,
        base: u8,
        coherent: bool,
    },
    /// A vector comparison that writes a lane mask.
    Compare {
        dst: u8,
    },
    ReadLane {
        dst: u8,
        vgpr: u8,
        lane: Operand,
    },
    WriteLane {
        vgpr: u8,
        src: Operand,
        lane: Operand,
    },
    Copy {
        dst: Vector,
        src: Vector,
    },
    Spill {
        src: Vector,
        slot: Slot,
    },
    Reload {
        dst: Vector,
        slot: Slot,
    },
    /// A coherent load sees other waves' stores.
    Load {
        coherent: bool,
    },
    /// A store that may reach other waves.
    Store,
    Atomic,
    /// Vector arithmetic, and whatever else may carry a loop forward.
    Arithmetic,
    /// Logic, selects, hints and cache control.
    Plain,
}

/// `count` bits from bit `low`.
fn bits(word: u32, low: u32, count: u32) -> u32 {
    (word >> low) & ((1 << count) - 1)
}

fn field(word: u32, low: u32, count: u32) -> u8 {
    bits(word, low, count).to_le_bytes()[0]
}

fn signed(word: u32, low: u32, count: u32) -> i32 {
    (word << (32 - low - count)).cast_signed() >> (32 - count)
}

/// Decodes the instruction at the start of `code`, if it is whole and its encoding is known.
pub(super) fn decode(generation: Generation, code: &[u8], address: u64) -> Option<Instruction> {
    let mut words = [0; 4];
    for (word, bytes) in words.iter_mut().zip(code.as_chunks().0) {
        *word = u32::from_le_bytes(*bytes);
    }
    let mut decoder = Decoder {
        generation,
        words,
        address,
        length: 1,
        literal: None,
    };
    let op = decoder.any()?;
    let length = decoder.length * 4;
    (usize::from(length) <= code.len()).then_some(Instruction {
        address,
        length,
        op,
        literal: decoder.literal,
    })
}

struct Decoder {
    generation: Generation,
    words: [u32; 4],
    address: u64,
    /// In words.
    length: u8,
    literal: Option<u32>,
}

impl Decoder {
    /// Chooses among gfx9's, gfx10's and later generations' values.
    fn pick<T>(&self, gfx9: T, gfx10: T, later: T) -> T {
        match self.generation {
            Gfx9 | Gfx94 => gfx9,
            Gfx10 => gfx10,
            Gfx11 | Gfx12 | Gfx125 => later,
        }
    }

    /// Takes the literal, which all of an instruction's operands share.
    fn take_literal(&mut self, words: u8) -> i64 {
        if self.literal.is_none() {
            self.literal = Some(self.words[usize::from(self.length)]);
            self.length += words;
        }
        let low = self.literal.unwrap_or_default();
        match words {
            1 => low.cast_signed().into(),
            _ => {
                i64::from(self.words[usize::from(self.length) - 1].cast_signed()) << 32
                    | i64::from(low)
            }
        }
    }

    fn operand(&mut self, code: u32) -> Operand {
        match code {
            0..=127 => Operand::Register(field(code, 0, 7)),
            128..=192 => Operand::Constant(i64::from(code) - 128),
            193..=208 => Operand::Constant(192 - i64::from(code)),
            LITERAL => Operand::Constant(self.take_literal(1)),
            LITERAL_64 if self.generation == Gfx125 => Operand::Constant(self.take_literal(2)),
            _ => Operand::Other,
        }
    }

    /// Whether a first vector source stands for a further SDWA or DPP word.
    fn is_extension(&self, code: u32) -> bool {
        code == 250
            || self.pick(
                code == 249,
                matches!(code, 233 | 234 | 249),
                matches!(code, 233 | 234),
            )
    }

    fn target(&self) -> u64 {
        (self.address + 4).wrapping_add_signed(i64::from(signed(self.words[0], 0, 16)) * 4)
    }

    fn any(&mut self) -> Option<Op> {
        let word = self.words[0];
        match word >> 23 {
            0..=0xff => return Some(self.short_vector()),
            0x17d => return Some(self.sop1()),
            0x17e => {
                self.operand(bits(word, 0, 8));
                self.operand(bits(word, 8, 8));
                return Some(Op::Plain);
            }
            0x17f => return Some(self.sopp()),
            0x160..=0x17c => return Some(self.sopk()),
            0x100..=0x15f => return Some(self.sop2()),
            _ => self.length = 2,
        }
        let mut opaque = |length: u8| {
            self.length = length;
            Op::Arithmetic
        };
        Some(match (self.generation, word >> 26) {
            (Gfx9 | Gfx94, 0x35) | (Gfx10, 0x32) => opaque(1), // Interpolation.
            (Gfx9 | Gfx94, 0x31 | 0x3a | 0x3c) | (Gfx10 | Gfx11, 0x3a) | (_, 0x3e) => opaque(2),
            (Gfx10, 0x3c) => opaque(2 + field(word, 1, 2)), // Images, with further addresses.
            (Gfx11, 0x3c) => opaque(2 + field(word, 0, 1)),
            (Gfx12 | Gfx125, 0x34 | 0x39) => opaque(3),
            (Gfx11 | Gfx12 | Gfx125, 0x33) if word >> 24 != 0xcc => {
                opaque([2, 2, 1, 3][usize::from(field(word, 24, 2))])
            }
            (Gfx9 | Gfx94, 0x30) | (Gfx10 | Gfx11 | Gfx12 | Gfx125, 0x3d) => self.smem(),
            (Gfx9 | Gfx94, 0x34) | (Gfx10 | Gfx11 | Gfx12 | Gfx125, 0x33 | 0x35) => {
                self.long_vector()
            }
            (Gfx11 | Gfx12 | Gfx125, 0x32) => self.dual(),
            (_, 0x36) => self.lds(),
            (Gfx9 | Gfx94 | Gfx10 | Gfx11, 0x37) => self.flat(),
            (Gfx9 | Gfx94 | Gfx10 | Gfx11, 0x38) => self.buffer(),
            (Gfx12 | Gfx125, 0x31 | 0x3b) => self.long_memory(),
            _ => return None,
        })
    }

    fn sopp(&self) -> Op {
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

    fn sopk(&mut self) -> Op {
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

    fn sop1(&mut self) -> Op {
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

    fn sop2(&mut self) -> Op {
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

    fn smem(&self) -> Op {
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
    fn short_vector(&mut self) -> Op {
        let [word, extension, ..] = self.words;
        let (opcode, source, dst) = (bits(word, 25, 6), bits(word, 0, 9), field(word, 17, 8));
        if self.is_extension(source) {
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
            (Gfx125, 0x23 | 0x24) => _ = self.take_literal(2),
            _ => {}
        }
        self.vop2_kind(opcode)
    }

    /// VOP3 and VOP3P.
    fn long_vector(&mut self) -> Op {
        let [word, sources, ..] = self.words;
        let (opcode, dst) = (bits(word, 16, 10), field(word, 0, 8));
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
    fn dual(&mut self) -> Op {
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

    fn lds(&self) -> Op {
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
    fn flat(&self) -> Op {
        let [word, registers, ..] = self.words;
        let coherent = word & self.pick(1 << 16 | 1 << 25, 1 << 16, 1 << 14) != 0;
        let base = field(registers, 16, 7);
        let vector_address = match self.generation {
            Gfx94 => bits(word, 13, 1) == 1,
            Gfx11 => bits(registers, 23, 1) == 1,
            _ => false,
        };
        let slot = (base < VCC && !vector_address).then(|| Slot {
            base: Operand::Register(base),
            offset: signed(word, 0, self.pick(13, 12, 13)),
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
    fn buffer(&self) -> Op {
        let [word, registers, ..] = self.words;
        let opcode = bits(word, 18, self.pick(7, 8, 8));
        let stack = matches!(self.generation, Gfx9 | Gfx10) && bits(registers, 16, 5) == 0;
        let base = field(registers, 24, 8);
        let slot = (bits(word, 12, 2) == 0 && base < VCC).then(|| Slot {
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
    fn long_memory(&mut self) -> Op {
        self.length = 3;
        let [word, registers, address, _] = self.words;
        let base = field(word, 0, 7);
        let slot = (base < VCC && bits(registers, 17, 1) == 0).then(|| Slot {
            base: Operand::Register(base),
            offset: signed(address, 8, 24),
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
