//! Splits instruction words into a row of the table and its operands.

mod format;
pub(crate) mod matrix;
pub(crate) mod memory;
mod print;
pub(crate) mod scalar;
pub(crate) mod vector;

use crate::arch::{Arch, Target};
use crate::operand::Operand;
use crate::table::{Op, Row, Space, Table};
use matrix::MatrixFields;
use memory::{DsFields, MemoryFields};
use scalar::{ScalarFields, SmemFields};
use vector::VectorFields;

/// One decoded instruction. It displays in LLVM's syntax.
#[derive(Clone, Copy)]
pub struct Instruction {
    pub(crate) row: &'static Row,
    target: Target,
    space: Space,
    pub(crate) fields: Fields,
}

#[derive(Clone, Copy)]
pub(crate) enum Fields {
    Scalar(ScalarFields),
    Smem(SmemFields),
    Vector(VectorFields),
    /// The row of a dual instruction's first half, and the fields of both. The second has the
    /// instruction's row.
    Dual(&'static Row, [VectorFields; 2]),
    Matrix(MatrixFields),
    Ds(DsFields),
    Memory(MemoryFields),
    /// The row's operands do not matter.
    Ignored,
}

/// An instruction's words, with zeros after them.
type Words = [u32; Instruction::MAX_WORDS];

/// Bits `high` down to `low` of `word`.
#[inline]
fn bits(word: u32, high: u32, low: u32) -> u32 {
    word << (31 - high) >> (31 - high + low)
}

#[inline]
fn byte(word: u32, low: u32) -> u8 {
    (word >> low) as u8
}

#[inline]
fn bit(word: u32, index: u32) -> bool {
    word >> index & 1 == 1
}

fn vector_register(index: u8, accumulation: bool) -> Operand {
    if accumulation {
        Operand::Agpr(index)
    } else {
        Operand::Vgpr(index)
    }
}

/// The low `count` bits of `word`, as a signed number.
fn signed(word: u32, count: u32) -> i32 {
    (word << (32 - count)) as i32 >> (32 - count)
}

fn padded(words: &[u32]) -> Words {
    std::array::from_fn(|index| words.get(index).copied().unwrap_or(0))
}

/// The space, the row and the length.
fn look_up(arch: Arch, [first, second, third, _]: Words) -> Option<(Space, &'static Row, usize)> {
    let generation = arch.facts().generation;
    let (space, opcode) = format::classify(generation, [first, second, third])?;
    let row = Table::of(arch).get(space, opcode)?;
    Some((
        space,
        row,
        format::length(generation, space, row.op, [first, second]),
    ))
}

impl Instruction {
    /// The most words that [`Self::word_count`] gives.
    pub const MAX_WORDS: usize = 4;

    /// The length of the instruction that starts with `words`. If that is more than there are, the
    /// next word may show that it is longer still.
    pub fn word_count(arch: Arch, words: &[u32]) -> usize {
        let found = look_up(arch, padded(words)).filter(|_| !words.is_empty());
        found.map_or(1, |(.., length)| length)
    }

    /// Decodes the instruction at the start of `words`; `None` if there is none.
    pub fn decode(target: Target, words: &[u32]) -> Option<Self> {
        let (space, row, length) = look_up(target.arch, padded(words))?;
        let words = padded(words.get(..length)?);
        let literal = (length > 1).then_some(words[1]);
        let fields = match row.op {
            Op::Scalar(row) => {
                Fields::Scalar(scalar::decode(target, space, row, words[0], literal)?)
            }
            Op::Smem(row) => Fields::Smem(scalar::decode_smem(target, row, words)?),
            Op::Vector(second) if space == Space::Vopd => {
                let first = Table::of(target.arch).get(space, bits(words[0], 25, 22))?;
                let Op::Vector(first_op) = first.op else {
                    return None;
                };
                Fields::Dual(
                    first,
                    vector::decode_dual(target, [&first_op, &second], words)?,
                )
            }
            Op::Vector(row) => Fields::Vector(vector::decode(target, space, &row, words)?),
            Op::Matrix(row) => Fields::Matrix(matrix::decode(target, &row, words)?),
            Op::Wmma(row) => Fields::Vector(matrix::decode_wmma(target, &row, words)?),
            Op::Ds(_) => Fields::Ds(memory::decode_ds(target, words)),
            Op::Memory(_) if space == Space::Mubuf => {
                Fields::Memory(memory::decode_buffer(target, words)?)
            }
            Op::Memory(_) | Op::ByLane(_) | Op::LoadToLds(_) => {
                Fields::Memory(memory::decode_flat(target, space, row.op, words)?)
            }
            Op::Fence | Op::Illegal | Op::Missing => Fields::Ignored,
        };
        Some(Self {
            row,
            target,
            space,
            fields,
        })
    }

    /// LLVM's name for the opcode, without a suffix for the encoding. For a dual instruction, it is that of the second half.
    pub fn mnemonic(&self) -> &'static str {
        self.row.name
    }

    /// Whether the interpreter executes this opcode.
    pub fn is_implemented(&self) -> bool {
        !matches!(self.row.op, Op::Missing)
    }
}
