//! RDNA's matrix instructions, WMMA and its sparse form, and where their elements lie.
//!
//! A lane holds part of one row of A, or of one column of B, C or D: the one whose number is the
//! lane's, modulo 16. One bit of the other index may choose the second 16 lanes, and another the second
//! 32. The bits that are left count the lane's items.

use super::matrix::{Element, byte_pairs};
use super::{Meanings, Op};
use crate::operand::Ty;

/// M and N.
pub(crate) const SIZE: usize = 16;

#[derive(Clone, Copy)]
pub(crate) struct Wmma {
    /// K.
    pub(crate) depth: usize,
    /// The types of A and B.
    pub(crate) inputs: [Element; 2],
    /// The type of C and D.
    pub(crate) result: Ty,
    /// A holds two of every four elements, the third source says which, and C is D.
    pub(crate) sparse: bool,
    /// Each 16 lanes hold all of A and B, and a result of 16 bits takes a whole register.
    pub(crate) repeats_inputs: bool,
}

/// The bit of an index that chooses the second 16 lanes, and the one for the second 32, or zeros.
#[derive(Clone, Copy)]
pub(crate) struct Spread([usize; 2]);

impl Spread {
    /// The first lane, and the item, of element `index`.
    pub(crate) fn place(self, index: usize) -> (usize, usize) {
        let [row, half] = self.0;
        let lane = 16 * usize::from(index & row != 0) + 32 * usize::from(index & half != 0);
        let without = |index: usize, bit: usize| match bit {
            0 => index,
            _ => index & (bit - 1) | index >> 1 & !(bit - 1),
        };
        (lane, without(without(index, row.max(half)), row.min(half)))
    }

    /// The items that a lane holds, of `count` elements.
    fn items(self, count: usize) -> usize {
        count >> (self.0[0] | self.0[1]).count_ones()
    }
}

impl Wmma {
    /// How k is spread in A (input 0) or B (input 1), in a wave of `lanes`.
    pub(crate) fn input_spread(&self, input: usize, lanes: usize) -> Spread {
        let (bits, depth) = (self.inputs[input].bits(), self.depth);
        let is_short = bits * depth == 64 << usize::from(self.sparse && input == 0);
        let [row, half] = match bits {
            _ if self.repeats_inputs => [0, 0],
            16 => [depth / 4, depth / 2],
            // A lane's share would be less than a register.
            _ if is_short => [depth / 2, 0],
            _ => [depth / 2, depth / 4],
        };
        Spread([row, if lanes == 64 { half } else { 0 }])
    }

    /// How the rows of C and D are spread.
    pub(crate) fn result_spread(&self, lanes: usize) -> Spread {
        let [row, half] = if self.repeats_inputs { [1, 2] } else { [8, 4] };
        Spread([row, if lanes == 64 { half } else { 0 }])
    }

    /// The elements of an input that each lane holds.
    pub(crate) fn items(&self, input: usize, lanes: usize) -> usize {
        let dense = self.input_spread(input, lanes).items(self.depth);
        dense >> usize::from(self.sparse && input == 0)
    }

    pub(crate) fn input_registers(&self, input: usize, lanes: usize) -> usize {
        self.items(input, lanes) * self.inputs[input].bits() / 32
    }

    /// Whether two results share a register.
    pub(crate) fn packs_results(&self) -> bool {
        self.result.is_half() && !self.repeats_inputs
    }

    pub(crate) fn result_registers(&self, lanes: usize) -> usize {
        (SIZE * SIZE / lanes) >> usize::from(self.packs_results())
    }
}

pub(super) fn add_rows(meanings: &mut Meanings) {
    use Element::{Bf16, F16, I4, I8};
    let alike = [
        ("f32", Ty::F32, F16, "f16", 16),
        ("f32", Ty::F32, Bf16, "bf16", 16),
        ("f16", Ty::F16, F16, "f16", 16),
        ("bf16", Ty::Bf16, Bf16, "bf16", 16),
        ("i32", Ty::I32, I8, "iu8", 16),
        ("i32", Ty::I32, I4, "iu4", 16),
        ("i32", Ty::I32, I4, "iu4", 32),
    ];
    let alike =
        alike.map(|(sum, ty, input, name, depth)| (sum, ty, [input; 2], name.into(), depth));
    let bytes = byte_pairs(meanings).map(|(inputs, name)| ("f32", Ty::F32, inputs, name, 16));
    for (sum, result, inputs, types, depth) in alike.into_iter().chain(bytes) {
        for (kind, sparse, depth) in [("wmma", false, depth), ("swmmac", true, 2 * depth)] {
            let row = Wmma {
                depth,
                inputs,
                result,
                sparse,
                repeats_inputs: meanings.facts.matrix.repeats_inputs,
            };
            let name = format!("v_{kind}_{sum}_16x16x{depth}_{types}");
            meanings.add(&[&name], Op::Wmma(row));
        }
    }
}
