//! Just enough of each instruction set: lengths, control flow, barriers, the kind of each memory
//! access, and the moves that save and restore a call frame.
//!
//! Encodings are those of AMD's ISA manuals; the tests compare them with `llvm-objdump`.

mod memory;
mod scalar;
mod vector;

use crate::arch::Generation::{self, *};

/// Scalar operand numbers.
pub(super) const VCC: u8 = 106;
pub(super) const EXEC: u8 = 126;

const LITERAL: u32 = 255;
const LITERAL_64: u32 = 254;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Instruction {
    pub address: u64,
    pub length: u8,
    pub op: Op,
    /// The low half of a literal constant that follows the instruction.
    pub literal: Option<u32>,
    /// What a flat or global access adds to its address; 0 for any other instruction.
    pub offset: i32,
}

impl Instruction {
    pub fn end(&self) -> u64 {
        self.address + u64::from(self.length)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operand {
    Register(u8),
    Constant(i64),
    Other,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Vector {
    Vgpr(u8),
    Agpr(u8),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Alu {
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
pub struct Slot {
    pub base: Operand,
    pub offset: i32,
    /// A buffer instruction's base counts the bytes of all lanes together.
    pub scaled: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Op {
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
pub fn decode(generation: Generation, code: &[u8], address: u64) -> Option<Instruction> {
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
        offset: 0,
    };
    let op = decoder.any()?;
    let length = decoder.length * 4;
    (usize::from(length) <= code.len()).then_some(Instruction {
        address,
        length,
        op,
        literal: decoder.literal,
        offset: decoder.offset,
    })
}

struct Decoder {
    generation: Generation,
    words: [u32; 4],
    address: u64,
    /// In words.
    length: u8,
    literal: Option<u32>,
    offset: i32,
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
}
