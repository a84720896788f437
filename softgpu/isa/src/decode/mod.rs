//! Splits instruction words into a row of the table and its operands.

pub(crate) mod matrix;
mod print;
pub(crate) mod vector;

use crate::arch::{Arch, FlatFlag};
use crate::operand::{LITERAL, Operand, Ty};
use crate::table::memory::Smem;
use crate::table::scalar::{Action, Scalar};
use crate::table::{Op, Row, Space, Table};
use crate::transfer::Transfer;
use matrix::MatrixFields;
use vector::VectorFields;

/// One decoded instruction. It displays in LLVM's syntax.
#[derive(Clone, Copy)]
pub struct Instruction {
    pub(crate) row: &'static Row,
    arch: Arch,
    space: Space,
    pub(crate) fields: Fields,
}

#[derive(Clone, Copy)]
pub(crate) enum Fields {
    Scalar(ScalarFields),
    Smem(SmemFields),
    Vector(VectorFields),
    Matrix(MatrixFields),
    Ds(DsFields),
    Memory(MemoryFields),
    /// The row's operands do not matter.
    Ignored,
}

#[derive(Clone, Copy)]
pub(crate) struct ScalarFields {
    pub(crate) dst: u8,
    pub(crate) src: [Operand; 2],
    /// The immediate of SOPK and SOPP; the second source field of SOPC.
    pub(crate) immediate: u16,
}

#[derive(Clone, Copy)]
pub(crate) struct SmemFields {
    pub(crate) data: u8,
    pub(crate) base: u8,
    pub(crate) scalar_offset: Operand,
    pub(crate) offset: Option<i32>,
    /// GLC: an atomic returns the old value.
    pub(crate) returns: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct DsFields {
    pub(crate) address: u8,
    pub(crate) data: [Operand; 2],
    pub(crate) dst: Operand,
    pub(crate) offset: u16,
    pub(crate) gds: bool,
}

impl DsFields {
    /// A GWS instruction's data is in the address field, but can be an AGPR.
    pub(crate) fn gws_data(&self) -> Operand {
        vector_register(self.address, matches!(self.dst, Operand::Agpr(_)))
    }
}

/// How a vector memory instruction forms its addresses. A `u8` is a register.
#[derive(Clone, Copy)]
pub(crate) enum Addressing {
    Flat {
        pair: u8,
    },
    /// `vector` is a pair if there is no `base`, and otherwise a 32-bit offset.
    Global {
        vector: u8,
        base: Option<u8>,
    },
    Scratch {
        vector: Option<u8>,
        scalar: Option<u8>,
    },
    Buffer {
        descriptor: u8,
        index: Option<u8>,
        vector: Option<u8>,
        scalar: Operand,
    },
}

#[derive(Clone, Copy)]
pub(crate) struct MemoryFields {
    pub(crate) addressing: Addressing,
    pub(crate) offset: i32,
    pub(crate) data: Operand,
    pub(crate) dst: Operand,
    /// GLC: an atomic returns the old value.
    pub(crate) returns: bool,
    /// A load's result goes to LDS.
    pub(crate) to_lds: bool,
}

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

/// The opcode space and opcode of an instruction's first word.
fn classify(word: u32) -> Option<(Space, u32)> {
    Some(match word >> 23 {
        0x000..=0x0ff => (Space::Vop3, vector::short_opcode(word)),
        0x100..=0x15f => (Space::Sop2, bits(word, 29, 23)),
        0x160..=0x17c => (Space::Sopk, bits(word, 27, 23)),
        0x17d => (Space::Sop1, bits(word, 15, 8)),
        0x17e => (Space::Sopc, bits(word, 22, 16)),
        0x17f => (Space::Sopp, bits(word, 22, 16)),
        0x1a7 => (Space::Vop3p, bits(word, 22, 16)),
        _ => match word >> 26 {
            0x30 => (Space::Smem, bits(word, 25, 18)),
            0x34 => (Space::Vop3, bits(word, 25, 16)),
            0x36 => (Space::Ds, bits(word, 24, 17)),
            0x37 => {
                let spaces = [Space::Flat, Space::Scratch, Space::Global];
                (
                    *spaces.get(bits(word, 15, 14) as usize)?,
                    bits(word, 24, 18),
                )
            }
            0x38 => (Space::Mubuf, bits(word, 24, 18)),
            0x3a => (Space::Mtbuf, bits(word, 18, 15)),
            0x3c => (Space::Mimg, bits(word, 24, 18)),
            _ => return None,
        },
    })
}

fn look_up(arch: Arch, word: u32) -> Option<(Space, &'static Row)> {
    let (space, opcode) = classify(word)?;
    Some((space, Table::of(arch).get(space, opcode)?))
}

impl Instruction {
    /// The length, 1 or 2 words, of the instruction that starts with `first`.
    pub fn word_count(arch: Arch, first: u32) -> usize {
        let Some((space, row)) = look_up(arch, first) else {
            return 1;
        };
        let is_literal = |ty, low| ty != Ty::Void && u32::from(byte(first, low)) == LITERAL;
        let long = match (space, row.op) {
            (Space::Sop2 | Space::Sopc, Op::Scalar(scalar)) => {
                is_literal(scalar.src[0], 0) || is_literal(scalar.src[1], 8)
            }
            (Space::Sop1, Op::Scalar(scalar)) => is_literal(scalar.src[0], 0),
            (_, Op::Scalar(scalar)) => matches!(scalar.action, Action::SetRegisterToLiteral),
            (_, Op::Vector(vector)) if !bit(first, 31) => vector::short_is_extended(&vector, first),
            _ => first >> 30 == 3,
        };
        1 + usize::from(long)
    }

    /// Decodes the instruction at the start of `words`; `None` if there is none.
    pub fn decode(arch: Arch, words: &[u32]) -> Option<Self> {
        let first = *words.first()?;
        let (space, row) = look_up(arch, first)?;
        let second = match Self::word_count(arch, first) {
            1 => None,
            _ => Some(*words.get(1)?),
        };
        let fields = match row.op {
            Op::Scalar(scalar) => Fields::Scalar(decode_scalar(space, scalar, first, second)?),
            Op::Smem(smem) => Fields::Smem(decode_smem(smem, first, second?)?),
            Op::Vector(row) => Fields::Vector(vector::decode(space, &row, first, second)?),
            Op::Matrix(row) => Fields::Matrix(matrix::decode(&row, first, second?)?),
            Op::Ds(_) => Fields::Ds(decode_ds(first, second?)),
            Op::Memory(_) if space == Space::Mubuf => {
                Fields::Memory(decode_buffer(first, second?)?)
            }
            Op::Memory(_) => Fields::Memory(decode_flat(arch, space, first, second?)?),
            Op::LoadToLds(_) => {
                let fields = decode_flat(arch, space, first, second?)?;
                Fields::Memory(MemoryFields {
                    to_lds: true,
                    ..fields
                })
            }
            Op::Fence | Op::Missing => Fields::Ignored,
        };
        Some(Self {
            row,
            arch,
            space,
            fields,
        })
    }

    /// LLVM's name for the opcode, without a suffix for the encoding.
    pub fn mnemonic(&self) -> &'static str {
        &self.row.name
    }

    /// Whether the interpreter executes this opcode.
    pub fn is_implemented(&self) -> bool {
        !matches!(self.row.op, Op::Missing)
    }
}

fn decode_scalar(
    space: Space,
    row: &Scalar,
    word: u32,
    literal: Option<u32>,
) -> Option<ScalarFields> {
    let dst = bits(word, 22, 16);
    Operand::scalar(dst, row.dst.registers())?;
    let source =
        |index: usize, low| Operand::source(byte(word, low).into(), row.src[index], literal);
    let register = |index: usize| Operand::scalar(dst, row.src[index].registers());
    let constant = Operand::Literal(word & 0xffff);
    let src = match space {
        Space::Sop2 | Space::Sopc => [source(0, 0)?, source(1, 8)?],
        Space::Sop1 => [source(0, 0)?, register(1)?],
        _ => [
            literal.map(Operand::Literal).or_else(|| register(0))?,
            constant,
        ],
    };
    let immediate = if space == Space::Sopc {
        byte(word, 8).into()
    } else {
        word as u16
    };
    Some(ScalarFields {
        dst: dst as u8,
        src,
        immediate,
    })
}

fn decode_smem(row: Smem, first: u32, second: u32) -> Option<SmemFields> {
    let (data, base) = (bits(first, 12, 6), 2 * bits(first, 5, 0));
    let (data_registers, base_registers) = match row {
        Smem::Access { transfer, buffer } => (data_registers(transfer), if buffer { 4 } else { 2 }),
        Smem::ShaderClock | Smem::RealTime => (2, 0),
        Smem::Fence => (0, 0),
    };
    Operand::scalar(data, data_registers)?;
    Operand::scalar(base, base_registers)?;
    let has_immediate = bit(first, 17);
    let scalar_offset = match (bit(first, 14), has_immediate) {
        (true, _) => Operand::scalar(bits(second, 31, 25), 1)?,
        (false, false) => Operand::scalar(bits(second, 6, 0), 1)?,
        (false, true) => Operand::Absent,
    };
    Some(SmemFields {
        data: data as u8,
        base: base as u8,
        scalar_offset,
        offset: has_immediate.then_some((second as i32) << 11 >> 11),
        returns: bit(first, 16),
    })
}

/// The registers in an operand that holds both what goes to memory and what comes back.
pub(crate) fn data_registers(transfer: Transfer) -> usize {
    transfer.registers() * transfer.operands().max(1)
}

fn decode_ds(first: u32, second: u32) -> DsFields {
    let register = |low| vector_register(byte(second, low), bit(first, 25));
    DsFields {
        address: byte(second, 0),
        data: [register(8), register(16)],
        dst: register(24),
        offset: first as u16,
        gds: bit(first, 16),
    }
}

fn decode_flat(arch: Arch, space: Space, first: u32, second: u32) -> Option<MemoryFields> {
    const OFF: u32 = 0x7f;
    let vector = byte(second, 0);
    let scalar = |count| match bits(second, 22, 16) {
        OFF => Some(None),
        index => Operand::scalar(index, count).map(|_| Some(index as u8)),
    };
    let (flag, meaning) = (bit(first, 13), arch.facts().flat_flag);
    let addressing = match space {
        Space::Flat => Addressing::Flat { pair: vector },
        Space::Global => Addressing::Global {
            vector,
            base: scalar(2)?,
        },
        _ => {
            let scalar = scalar(1)?;
            let has_vector = match meaning {
                FlatFlag::HasScratchVgpr => flag,
                FlatFlag::LoadsToLds => scalar.is_none(),
            };
            Addressing::Scratch {
                vector: has_vector.then_some(vector),
                scalar,
            }
        }
    };
    let register = |low| vector_register(byte(second, low), bit(second, 23));
    let signed = (first as i32) << 19 >> 19;
    Some(MemoryFields {
        addressing,
        offset: if space == Space::Flat {
            signed & 0xfff
        } else {
            signed
        },
        data: register(8),
        dst: register(24),
        returns: bit(first, 16),
        to_lds: flag && meaning == FlatFlag::LoadsToLds,
    })
}

fn decode_buffer(first: u32, second: u32) -> Option<MemoryFields> {
    let descriptor = 4 * bits(second, 20, 16);
    Operand::scalar(descriptor, 4)?;
    let (address, has_index) = (byte(second, 0), bit(first, 13));
    let vector = if bit(first, 12) {
        Some(address.checked_add(has_index.into())?)
    } else {
        None
    };
    let data = vector_register(byte(second, 8), bit(second, 23));
    Some(MemoryFields {
        addressing: Addressing::Buffer {
            descriptor: descriptor as u8,
            index: has_index.then_some(address),
            vector,
            scalar: Operand::source(byte(second, 24).into(), Ty::U32, None)?,
        },
        offset: bits(first, 11, 0) as i32,
        data,
        dst: data,
        returns: bit(first, 14),
        to_lds: bit(first, 16),
    })
}
