//! The encodings of LDS, flat, global, scratch and buffer instructions.

use super::{Words, bit, bits, byte, signed, vector_register};
use crate::arch::Generation::{Gfx9, Gfx10, Gfx11, Gfx12};
use crate::arch::{FlatFlag, Target};
use crate::operand::{Operand, Ty};
use crate::sreg;
use crate::table::{Op, Space};
use crate::transfer::Transfer;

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
    /// Each lane has four bytes from `base`.
    ByLane {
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

/// The registers in an operand that holds both what goes to memory and what comes back.
pub(crate) fn data_registers(transfer: Transfer) -> usize {
    transfer.registers() * transfer.operands().max(1)
}

pub(super) fn decode_ds(target: Target, [first, second, ..]: Words) -> DsFields {
    let (in_agprs, gds) = match target.generation() {
        Gfx9 => (bit(first, 25), bit(first, 16)),
        Gfx10 | Gfx11 => (false, bit(first, 17)),
        Gfx12 => (false, false),
    };
    let register = |low| vector_register(byte(second, low), in_agprs);
    DsFields {
        address: byte(second, 0),
        data: [register(8), register(16)],
        dst: register(24),
        offset: first as u16,
        gds,
    }
}

pub(super) fn decode_flat(
    target: Target,
    space: Space,
    op: Op,
    [first, second, third, _]: Words,
) -> Option<MemoryFields> {
    /// No scalar address. In gfx10's scratch instructions it says that there is no vector one either.
    const OFF: u32 = 0x7f;
    let generation = target.generation();
    let (code, [vector, data, dst]) = match generation {
        Gfx12 => (
            bits(first, 6, 0),
            [byte(third, 0), byte(second, 23), byte(second, 0)],
        ),
        _ => (
            bits(second, 22, 16),
            [0, 8, 24].map(|low| byte(second, low)),
        ),
    };
    let scalar = |count| match code {
        OFF => Some(None),
        _ => target
            .scalar_index(code, count)
            .map(|index| (usize::from(index) != sreg::NULL).then_some(index)),
    };
    let flag = (generation < Gfx11).then_some(target.facts().flat_flag);
    let addressing = match space {
        Space::Flat => Addressing::Flat { pair: vector },
        Space::Global if matches!(op, Op::ByLane(_)) => Addressing::ByLane { base: scalar(2)? },
        Space::Global => Addressing::Global {
            vector,
            base: scalar(2)?,
        },
        _ => {
            let scalar = scalar(1)?;
            let has_vector = match generation {
                Gfx9 if flag == Some(FlatFlag::HasScratchVgpr) => bit(first, 13),
                Gfx9 => scalar.is_none(),
                Gfx10 => scalar.is_none() && code != OFF,
                Gfx11 => bit(second, 23),
                Gfx12 => bit(second, 17),
            };
            Addressing::Scratch {
                vector: has_vector.then_some(vector),
                scalar,
            }
        }
    };
    let (offset, returns) = match (generation, space) {
        (Gfx9, Space::Flat) => (bits(first, 11, 0) as i32, bit(first, 16)),
        (Gfx9, _) => (signed(first, 13), bit(first, 16)),
        (Gfx10, Space::Flat) => (bits(first, 10, 0) as i32, bit(first, 16)),
        (Gfx10, _) => (signed(first, 12), bit(first, 16)),
        (Gfx11, Space::Flat) => (bits(first, 11, 0) as i32, bit(first, 14)),
        (Gfx11, _) => (signed(first, 13), bit(first, 14)),
        (Gfx12, _) => (third as i32 >> 8, bit(second, 20)),
    };
    let register = |index| vector_register(index, generation == Gfx9 && bit(second, 23));
    Some(MemoryFields {
        addressing,
        offset,
        data: register(data),
        dst: register(dst),
        returns,
        to_lds: matches!(op, Op::LoadToLds(_))
            || flag == Some(FlatFlag::LoadsToLds) && bit(first, 13),
    })
}

pub(super) fn decode_buffer(
    target: Target,
    [first, second, third, _]: Words,
) -> Option<MemoryFields> {
    let generation = target.generation();
    let (has_vector, has_index) = match generation {
        Gfx9 | Gfx10 => (bit(first, 12), bit(first, 13)),
        Gfx11 => (bit(second, 22), bit(second, 23)),
        Gfx12 => (bit(second, 30), bit(second, 31)),
    };
    let (address, data, descriptor, scalar) = match generation {
        Gfx12 => (
            byte(third, 0),
            byte(second, 0),
            bits(second, 17, 9),
            bits(first, 6, 0),
        ),
        _ => (
            byte(second, 0),
            byte(second, 8),
            4 * bits(second, 20, 16),
            bits(second, 31, 24),
        ),
    };
    let (offset, returns) = match generation {
        Gfx12 => (third as i32 >> 8, bit(second, 20)),
        _ => (bits(first, 11, 0) as i32, bit(first, 14)),
    };
    let vector = if has_vector {
        Some(address.checked_add(has_index.into())?)
    } else {
        None
    };
    let descriptor = target.scalar_index(descriptor, 4)?;
    let data = vector_register(data, generation == Gfx9 && bit(second, 23));
    (usize::from(descriptor) != sreg::NULL).then_some(MemoryFields {
        addressing: Addressing::Buffer {
            descriptor,
            index: has_index.then_some(address),
            vector,
            scalar: target.source(scalar, Ty::U32, None)?,
        },
        offset,
        data,
        dst: data,
        returns,
        to_lds: generation < Gfx11 && bit(first, 16),
    })
}
