//! The encodings of matrix instructions.

use super::vector::{VectorFields, packed_modifiers};
use super::{Words, bit, bits, byte, vector_register};
use crate::arch::Target;
use crate::operand::{Operand, Ty};
use crate::table::matrix::Matrix;
use crate::table::wmma::Wmma;

#[derive(Clone, Copy)]
pub(crate) struct MatrixFields {
    pub(crate) dst: Operand,
    /// A, B, and then C or a sparse A's indices.
    pub(crate) src: [Operand; 3],
    /// Groups of 2 to this power blocks all take A from their block number `abid`.
    pub(crate) cbsz: u8,
    pub(crate) abid: u8,
    /// How B's lanes are permuted. For doubles, it has a bit to negate each of A, B and C.
    pub(crate) blgp: u8,
    /// The scales of A and B, each with the number of its byte.
    pub(crate) scales: [(Operand, u8); 2],
}

pub(super) fn decode(target: Target, row: &Matrix, words: Words) -> Option<MatrixFields> {
    // The scales come first, in a packed instruction of their own.
    let [first, second] = [0, 1].map(|at| words[at + 2 * usize::from(row.is_scaled)]);
    let selects = packed_modifiers(words[0], words[1]);
    let scale = |index: u32| {
        let ty = if row.is_scaled { Ty::U32 } else { Ty::Void };
        let byte = selects.op_sel >> index & 1 | (selects.op_sel_hi >> index & 1) << 1;
        Some((
            target.source(bits(words[1], 9 * index + 8, 9 * index), ty, None)?,
            byte,
        ))
    };
    let results_in_agprs = bit(first, 15);
    let source =
        |low: u32, in_agprs| match target.source(bits(second, low + 8, low), row.result(), None)? {
            Operand::Vgpr(index) => Some(vector_register(index, in_agprs)),
            Operand::Scalar(_) => None,
            constant => (low == 18 && !row.sparse).then_some(constant),
        };
    Some(MatrixFields {
        dst: vector_register(byte(first, 0), results_in_agprs),
        src: [
            source(0, bit(second, 27))?,
            source(9, bit(second, 28))?,
            source(18, results_in_agprs && !row.sparse)?,
        ],
        cbsz: bits(first, 10, 8) as u8,
        abid: if row.chooses_types {
            0
        } else {
            bits(first, 14, 11) as u8
        },
        scales: [scale(0)?, scale(1)?],
        blgp: if row.sparse { 0 } else { byte(second, 29) },
    })
}

pub(super) fn decode_wmma(
    target: Target,
    row: &Wmma,
    [first, second, ..]: Words,
) -> Option<VectorFields> {
    let source = |low: u32| match target.source(bits(second, low + 8, low), row.result, None)? {
        register @ Operand::Vgpr(_) => Some(register),
        constant @ (Operand::Integer(_) | Operand::Float(_)) if low == 18 && !row.sparse => {
            Some(constant)
        }
        _ => None,
    };
    Some(VectorFields {
        dst: Operand::Vgpr(byte(first, 0)),
        src: [source(0)?, source(9)?, source(18)?],
        ..packed_modifiers(first, second)
    })
}
