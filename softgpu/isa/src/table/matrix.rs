//! Matrix instructions. Each multiplies the A and B of several blocks, and adds each block's C.

use super::float8::Byte;
use super::{ALL, GFX90A, GFX942, GFX950, ONLY_GFX942, Op, Space, Table};
use crate::LANES;
use crate::arch::Set;
use crate::operand::Ty;
use Element::{Bf16, F16, F32, F64, I8, Xf32};

/// The type of A or B.
#[derive(Clone, Copy)]
pub(crate) enum Element {
    I8,
    /// An 8-bit float, with the value of each code.
    Float8(&'static [f32; 256]),
    F16,
    Bf16,
    /// Single precision, of which only ten bits of mantissa count.
    Xf32,
    F32,
    F64,
}

impl Element {
    pub(crate) const fn bits(self) -> usize {
        match self {
            I8 | Self::Float8(_) => 8,
            F16 | Bf16 => 16,
            Xf32 | F32 => 32,
            F64 => 64,
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Matrix {
    /// M and N, which are equal.
    pub(crate) size: usize,
    /// K.
    depth: usize,
    pub(crate) blocks: usize,
    /// The types of A and B.
    pub(crate) inputs: [Element; 2],
    /// A holds two of every four elements, the third source says which, and C is D.
    pub(crate) sparse: bool,
}

impl Matrix {
    /// The elements of A (input 0) or B (input 1) that each lane holds.
    pub(crate) const fn items(&self, input: usize) -> usize {
        let dense = self.size * self.depth * self.blocks / LANES;
        if self.sparse && input == 0 {
            dense / 2
        } else {
            dense
        }
    }

    pub(crate) const fn input_registers(&self, input: usize) -> usize {
        self.items(input) * self.inputs[input].bits() / 32
    }

    /// The type of C and D.
    pub(crate) const fn result(&self) -> Ty {
        match self.inputs[0] {
            I8 => Ty::I32,
            F64 => Ty::F64,
            _ => Ty::F32,
        }
    }

    pub(crate) const fn result_registers(&self) -> usize {
        self.size * self.size * self.blocks / LANES * self.result().registers()
    }
}

/// The opcode, M, K and the number of blocks.
type Shape = (u16, usize, usize, usize);

/// The set, the type of the inputs, LLVM's word for it, and its shapes.
#[rustfmt::skip]
static DENSE: &[(Set, Element, &str, &[Shape])] = &[
    (ALL, F32, "f32", &[(64, 32, 1, 2), (65, 16, 1, 4), (66, 4, 1, 16), (68, 32, 2, 1), (69, 16, 4, 1)]),
    (ALL, F16, "f16", &[(72, 32, 4, 2), (73, 16, 4, 4), (74, 4, 4, 16), (76, 32, 8, 1), (77, 16, 16, 1)]),
    (ALL, I8, "i8", &[(80, 32, 4, 2), (81, 16, 4, 4), (82, 4, 4, 16)]),
    (ALL, F64, "f64", &[(110, 16, 4, 1), (111, 4, 4, 4)]),
    (GFX90A, I8, "i8", &[(84, 32, 8, 1), (85, 16, 16, 1)]),
    (GFX90A, Bf16, "bf16_1k", &[(99, 32, 4, 2), (100, 16, 4, 4), (101, 4, 4, 16), (102, 32, 8, 1), (103, 16, 16, 1)]),
    (GFX90A, Bf16, "bf16", &[(104, 32, 2, 2), (105, 16, 2, 4), (107, 4, 2, 16), (108, 32, 4, 1), (109, 16, 8, 1)]),
    (ONLY_GFX942, Xf32, "xf32", &[(62, 16, 8, 1), (63, 32, 4, 1)]),
    (GFX942, I8, "i8", &[(86, 32, 16, 1), (87, 16, 32, 1)]),
    (GFX942, Bf16, "bf16", &[(93, 32, 4, 2), (94, 16, 4, 4), (95, 4, 4, 16), (96, 32, 8, 1), (97, 16, 16, 1)]),
    (GFX950, Bf16, "bf16", &[(53, 16, 32, 1), (55, 32, 16, 1)]),
    (GFX950, I8, "i8", &[(54, 16, 64, 1), (56, 32, 32, 1)]),
    (GFX950, F16, "f16", &[(84, 16, 32, 1), (85, 32, 16, 1)]),
];

static SPARSE: &[(Set, Element, &str, &[Shape])] = &[
    (GFX942, F16, "f16", &[(98, 16, 32, 1), (100, 32, 16, 1)]),
    (GFX942, Bf16, "bf16", &[(102, 16, 32, 1), (104, 32, 16, 1)]),
    (GFX942, I8, "i8", &[(106, 16, 64, 1), (108, 32, 32, 1)]),
];

/// The shapes of 8-bit floats, and whether each is sparse. Each has four opcodes, one for each pair
/// of formats.
const BYTE_SHAPES: [(Shape, bool); 4] = [
    ((112, 16, 32, 1), false),
    ((116, 32, 16, 1), false),
    ((120, 16, 64, 1), true),
    ((124, 32, 32, 1), true),
];

/// Each set's `bf8` and `fp8`.
static BYTES: &[(Set, [[f32; 256]; 2])] = &[
    (ONLY_GFX942, [Byte::BF8.values(), Byte::FP8.values()]),
    (GFX950, [Byte::OCP_BF8.values(), Byte::OCP_FP8.values()]),
];

pub(super) fn add_rows(table: &mut Table) {
    for (rows, sparse) in [(DENSE, false), (SPARSE, true)] {
        for &(set, element, name, shapes) in rows {
            for &shape in shapes {
                add(table, set, shape, ([element; 2], name), sparse);
            }
        }
    }
    for (set, formats) in BYTES {
        for ((first, size, depth, blocks), sparse) in BYTE_SHAPES {
            let names = ["bf8_bf8", "bf8_fp8", "fp8_bf8", "fp8_fp8"];
            for (pair, name) in names.into_iter().enumerate() {
                let inputs = [pair / 2, pair % 2].map(|format| Element::Float8(&formats[format]));
                let shape = (first + pair as u16, size, depth, blocks);
                add(table, *set, shape, (inputs, name), sparse);
            }
        }
    }
}

fn add(
    table: &mut Table,
    set: Set,
    (opcode, size, depth, blocks): Shape,
    (inputs, types): ([Element; 2], &str),
    sparse: bool,
) {
    let matrix = Matrix {
        size,
        depth,
        blocks,
        inputs,
        sparse,
    };
    let result = match matrix.result() {
        Ty::I32 => "i32",
        Ty::F64 => "f64",
        _ => "f32",
    };
    let joint = match (table.arch.facts().matrix.names_blocks, blocks) {
        (false, _) => String::new(),
        (true, 1) => "_".into(),
        (true, _) => format!("_{blocks}b_"),
    };
    let kind = if sparse { "smfmac" } else { "mfma" };
    let name = format!("v_{kind}_{result}_{size}x{size}x{depth}{joint}{types}");
    table.add(set, Space::Vop3p, opcode, &[&name], Op::Matrix(matrix));
}
