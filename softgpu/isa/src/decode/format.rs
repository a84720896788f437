//! Which format an instruction has in each generation: its opcode, and its length.

use super::vector::extends;
use super::{bit, bits, byte};
use crate::arch::Generation::{self, Gfx9, Gfx10, Gfx11, Gfx12};
use crate::operand::{LITERAL, Ty};
use crate::table::scalar::Action;
use crate::table::vector::flag::{LITERAL_ADDEND, LITERAL_FACTOR};
use crate::table::{Op, Space};

/// The top half of the first word of gfx950's `v_mfma_ld_scale_b32`.
const SCALES: u32 = 0xd3ac;

/// The opcode space and the opcode. The second word matters only to gfx10's MTBUF, and the third
/// to a matrix instruction with scales.
pub(super) fn classify(
    generation: Generation,
    [word, second, third]: [u32; 3],
) -> Option<(Space, u32)> {
    let at = |space, high, low| Some((space, bits(word, high, low)));
    match word >> 23 {
        0x000..=0x0f7 => at(Space::Vop2, 30, 25),
        0x0f8..=0x0fb => at(Space::Vopc, 24, 17),
        0x0fc..=0x0ff => at(Space::Vop1, 16, 9),
        0x100..=0x15f => at(Space::Sop2, 29, 23),
        0x160..=0x17c => at(Space::Sopk, 27, 23),
        0x17d => at(Space::Sop1, 15, 8),
        0x17e => at(Space::Sopc, 22, 16),
        0x17f => at(Space::Sopp, 22, 16),
        _ if generation == Gfx9 => match word >> 26 {
            0x30 => at(Space::Smem, 25, 18),
            0x34 if word >> 16 == SCALES && third >> 23 == 0x1a7 => {
                Some((Space::Scaled, bits(third, 22, 16)))
            }
            0x34 if word >> 23 == 0x1a7 => at(Space::Vop3p, 22, 16),
            0x34 => at(Space::Vop3, 25, 16),
            0x36 => at(Space::Ds, 24, 17),
            0x37 => at(segment(bits(word, 15, 14))?, 24, 18),
            0x38 => at(Space::Mubuf, 24, 18),
            0x3a => at(Space::Mtbuf, 18, 15),
            0x3c => at(Space::Mimg, 24, 18),
            _ => None,
        },
        _ => match (word >> 26, generation) {
            (0x31, Gfx12) => at(Space::Mubuf, 21, 14),
            (0x32, Gfx10) => at(Space::Interp, 17, 16),
            (0x32, _) => at(Space::Vopd, 21, 17),
            (0x33, _) => match bits(word, 25, 24) {
                0 => at(Space::Vop3p, 22, 16),
                1 if generation != Gfx10 => at(Space::Interp, 22, 16),
                2 => at(Space::LdsDirect, 21, 20),
                _ => None,
            },
            (0x34, Gfx12) => at(Space::Mimg, 21, 14),
            (0x35, _) => at(Space::Vop3, 25, 16),
            (0x36, _) => at(Space::Ds, 25, 18),
            (0x37, Gfx10) => at(segment(bits(word, 15, 14))?, 24, 18),
            (0x37, Gfx11) => at(segment(bits(word, 17, 16))?, 24, 18),
            (0x38, Gfx10 | Gfx11) => at(Space::Mubuf, 25, 18),
            (0x39, Gfx12) => at(Space::Sample, 21, 14),
            (0x3a, Gfx10) => Some((Space::Mtbuf, bits(word, 18, 16) | bits(second, 21, 21) << 3)),
            (0x3a, Gfx11) => at(Space::Mtbuf, 18, 15),
            (0x3b, Gfx12) => at(segment(bits(word, 25, 24))?, 21, 14),
            (0x3c, Gfx10) if bit(word, 0) => at(Space::Sample, 24, 18),
            (0x3c, Gfx10) => at(Space::Mimg, 24, 18),
            (0x3c, Gfx11) => at(Space::Mimg, 25, 18),
            (0x3d, Gfx12) => at(Space::Smem, 18, 13),
            (0x3d, _) => at(Space::Smem, 25, 18),
            (0x3e, _) => Some((Space::Export, 0)),
            _ => None,
        },
    }
}

fn segment(code: u32) -> Option<Space> {
    let spaces = [Space::Flat, Space::Scratch, Space::Global];
    spaces.get(code as usize).copied()
}

/// The words of an instruction. An image instruction's further addresses are not counted.
pub(super) fn length(
    generation: Generation,
    space: Space,
    op: Op,
    [first, second]: [u32; 2],
) -> usize {
    let types = match op {
        Op::Scalar(row) => [row.src[0], row.src[1], Ty::Void],
        Op::Vector(row) => row.src,
        _ => [Ty::Void; 3],
    };
    let has_constant = match op {
        Op::Scalar(row) => matches!(row.action, Action::SetRegisterToLiteral),
        Op::Vector(row) => row.has(LITERAL_FACTOR | LITERAL_ADDEND),
        _ => false,
    };
    let is_literal = |index: usize, code: u32| types[index] != Ty::Void && code == LITERAL;
    let scalar = |index: usize| is_literal(index, byte(first, 8 * index as u32).into());
    let long = |index: usize| bits(second, 9 * index as u32 + 8, 9 * index as u32);
    let (fixed, has_more) = match space {
        Space::Sop2 | Space::Sopc => (1, scalar(0) || scalar(1)),
        Space::Sop1 => (1, scalar(0)),
        Space::Sopk | Space::Sopp | Space::LdsDirect => (1, false),
        Space::Vop1 | Space::Vop2 | Space::Vopc => {
            let code = bits(first, 8, 0);
            (1, code == LITERAL || extends(generation, code))
        }
        Space::Vop3 | Space::Vop3p if generation != Gfx9 => {
            let is_dpp = generation != Gfx10 && extends(generation, long(0));
            (
                2,
                is_dpp || (0..3).any(|index| is_literal(index, long(index))),
            )
        }
        Space::Vop3p | Space::Scaled if first >> 16 == SCALES => (4, false),
        Space::Vopd => {
            // These two opcodes have a constant.
            let first_has = matches!(bits(first, 25, 22), 1 | 2);
            (
                2,
                first_has || bits(first, 8, 0) == LITERAL || long(0) == LITERAL,
            )
        }
        Space::Interp => (1, generation != Gfx10),
        Space::Flat
        | Space::Scratch
        | Space::Global
        | Space::Mubuf
        | Space::Mimg
        | Space::Sample => (2, generation == Gfx12),
        _ => (2, false),
    };
    fixed + usize::from(has_more || has_constant)
}
