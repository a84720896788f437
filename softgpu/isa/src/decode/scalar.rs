//! The encodings of the scalar ALU, program control and scalar memory.

use super::memory::data_registers;
use super::{Words, bit, bits, byte, signed};
use crate::arch::{Generation, Target};
use crate::operand::Operand;
use crate::table::Space;
use crate::table::memory::Smem;
use crate::table::scalar::Scalar;

#[derive(Clone, Copy)]
pub(crate) struct ScalarFields {
    pub(crate) dst: u8,
    pub(crate) src: [Operand; 2],
    /// The immediate of SOPK and SOPP; the last source field of SOP1 and SOPC.
    pub(crate) immediate: u16,
}

#[derive(Clone, Copy)]
pub(crate) struct SmemFields {
    /// A register, or the immediate of a hint.
    pub(crate) data: u8,
    pub(crate) base: u8,
    pub(crate) scalar_offset: Operand,
    pub(crate) offset: Option<i32>,
    /// GLC: an atomic returns the old value.
    pub(crate) returns: bool,
}

pub(super) fn decode(
    target: Target,
    space: Space,
    row: &Scalar,
    word: u32,
    literal: Option<u32>,
) -> Option<ScalarFields> {
    let dst = bits(word, 22, 16);
    let source = |index: usize, low| target.source(byte(word, low).into(), row.src[index], literal);
    let register = |index: usize| target.scalar(dst, row.src[index].registers());
    let (src, immediate) = match space {
        Space::Sop2 | Space::Sopc => ([source(0, 0)?, source(1, 8)?], byte(word, 8).into()),
        Space::Sop1 => ([source(0, 0)?, register(1)?], byte(word, 0).into()),
        _ => {
            let first = literal.map(Operand::Literal).or_else(|| register(0))?;
            ([first, Operand::Literal(word & 0xffff)], word as u16)
        }
    };
    Some(ScalarFields {
        dst: target.scalar_index(dst, row.dst.registers())?,
        src,
        immediate,
    })
}

pub(super) fn decode_smem(
    target: Target,
    row: Smem,
    [first, second, ..]: Words,
) -> Option<SmemFields> {
    let (data_registers, base_registers) = match row {
        Smem::Access { transfer, base } => (data_registers(transfer), base.registers()),
        Smem::Probe(base) | Smem::Prefetch(base) => (0, base.registers()),
        Smem::Discard => (0, 2),
        Smem::ShaderClock | Smem::RealTime => (2, 0),
        Smem::Fence => (0, 0),
    };
    let register = |code| target.scalar(code, 1);
    let (last, offset) = (bits(second, 31, 25), Some(signed(second, 21)));
    let (scalar_offset, offset) = match (target.generation(), bit(first, 14), bit(first, 17)) {
        (Generation::Gfx9, true, has_immediate) => {
            (register(last)?, offset.filter(|_| has_immediate))
        }
        (Generation::Gfx9, false, false) => (register(bits(second, 6, 0))?, None),
        (Generation::Gfx9, false, true) => (Operand::Absent, offset),
        (Generation::Gfx12, ..) => (register(last)?, Some(signed(second, 24))),
        _ => (register(last)?, offset),
    };
    let data = bits(first, 12, 6);
    Some(SmemFields {
        data: match data_registers {
            0 => data as u8,
            count => target.scalar_index(data, count)?,
        },
        base: target.scalar_index(2 * bits(first, 5, 0), base_registers)?,
        scalar_offset,
        offset,
        returns: target.generation() == Generation::Gfx9 && bit(first, 16),
    })
}
