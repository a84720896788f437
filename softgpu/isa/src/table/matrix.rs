//! Matrix instructions. Each multiplies the A and B of several blocks, and adds each block's C.

use super::{Meanings, Op, float8};
use crate::LANES;
use crate::operand::Ty;
use Element::{Bf16, F16, F32, F64, I8, Xf32};

/// The type of A or B.
#[derive(Clone, Copy)]
pub(crate) enum Element {
    I4,
    I8,
    /// A float of so many bits, with the value of each byte's low bits.
    Narrow(u8, &'static [f32; 256]),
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
            Self::I4 => 4,
            I8 => 8,
            Self::Narrow(bits, _) => bits as usize,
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
    /// `cbsz` and `blgp` give the types of A and B.
    pub(crate) chooses_types: bool,
    /// Two more sources have a power of two for each lane's part of A and of B.
    pub(crate) is_scaled: bool,
}

impl Matrix {
    /// The row as an instruction with these two fields has it. `None` if they name no type.
    pub(crate) fn with_types(self, cbsz: u8, blgp: u8) -> Option<Self> {
        let inputs = match self.chooses_types {
            true => [float8::chosen(cbsz)?, float8::chosen(blgp)?],
            false => self.inputs,
        };
        Some(Self { inputs, ..self })
    }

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

/// M, K and the number of blocks.
type Shape = (usize, usize, usize);

const SIXTEEN_BITS: &[Shape] = &[
    (32, 4, 2),
    (16, 4, 4),
    (4, 4, 16),
    (32, 8, 1),
    (16, 16, 1),
    (16, 32, 1),
    (32, 16, 1),
];

/// The type of the inputs, LLVM's word for it, and its shapes on any architecture.
#[rustfmt::skip]
static DENSE: &[(Element, &str, &[Shape])] = &[
    (F32, "f32", &[(32, 1, 2), (16, 1, 4), (4, 1, 16), (32, 2, 1), (16, 4, 1)]),
    (F16, "f16", SIXTEEN_BITS),
    (I8, "i8", SIXTEEN_BITS),
    (I8, "i8", &[(16, 64, 1), (32, 32, 1)]),
    (F64, "f64", &[(16, 4, 1), (4, 4, 4)]),
    (Xf32, "xf32", &[(16, 8, 1), (32, 4, 1)]),
    (Bf16, "bf16_1k", SIXTEEN_BITS),
];

/// gfx90a's first instructions for bfloat16, whose names later passed to those with `_1k`.
const HALF_RATE: &[Shape] = &[(32, 2, 2), (16, 2, 4), (4, 2, 16), (32, 4, 1), (16, 8, 1)];

static SPARSE: &[(Element, &str, &[Shape])] = &[
    (
        F16,
        "f16",
        &[(16, 32, 1), (32, 16, 1), (16, 64, 1), (32, 32, 1)],
    ),
    (
        Bf16,
        "bf16",
        &[(16, 32, 1), (32, 16, 1), (16, 64, 1), (32, 32, 1)],
    ),
    (
        I8,
        "i8",
        &[(16, 64, 1), (32, 32, 1), (16, 128, 1), (32, 64, 1)],
    ),
];

/// The shapes of 8-bit floats, and whether each is sparse. Each has four opcodes, one for each pair
/// of formats.
const BYTE_SHAPES: [(Shape, bool); 6] = [
    ((16, 32, 1), false),
    ((32, 16, 1), false),
    ((16, 64, 1), true),
    ((32, 32, 1), true),
    ((16, 128, 1), true),
    ((32, 64, 1), true),
];

pub(super) fn add_rows(meanings: &mut Meanings) {
    let bfloat = if meanings.facts.matrix.names_blocks {
        SIXTEEN_BITS
    } else {
        HALF_RATE
    };
    for (rows, sparse) in [
        (DENSE, false),
        (&[(Bf16, "bf16", bfloat)], false),
        (SPARSE, true),
    ] {
        for &(element, name, shapes) in rows {
            for &shape in shapes {
                add(meanings, shape, ([element; 2], name), sparse);
            }
        }
    }
    for (inputs, name) in byte_pairs(meanings) {
        for (shape, sparse) in BYTE_SHAPES {
            add(meanings, shape, (inputs, &name), sparse);
        }
    }
    for (size, depth) in [(16, 128), (32, 64)] {
        for (word, is_scaled) in [("", false), ("scale_", true)] {
            let matrix = Matrix {
                size,
                depth,
                blocks: 1,
                inputs: byte_pairs(meanings)[0].0,
                sparse: false,
                chooses_types: true,
                is_scaled,
            };
            meanings.add(
                &[&format!("v_mfma_{word}f32_{size}x{size}x{depth}_f8f6f4")],
                Op::Matrix(matrix),
            );
        }
    }
}

/// Each pair of 8-bit formats, and LLVM's words for it.
pub(super) fn byte_pairs(meanings: &Meanings) -> [([Element; 2], String); 4] {
    let formats = float8::formats(meanings.facts.has_open_floats);
    std::array::from_fn(|pair| {
        let [a, b] = [pair / 2, pair % 2].map(|format| formats[format]);
        (
            [a.1, b.1].map(|values| Element::Narrow(8, values)),
            format!("{}_{}", a.0, b.0),
        )
    })
}

fn add(
    meanings: &mut Meanings,
    (size, depth, blocks): Shape,
    (inputs, types): ([Element; 2], &str),
    sparse: bool,
) {
    let matrix = Matrix {
        size,
        depth,
        blocks,
        inputs,
        sparse,
        chooses_types: false,
        is_scaled: false,
    };
    let result = match matrix.result() {
        Ty::I32 => "i32",
        Ty::F64 => "f64",
        _ => "f32",
    };
    let joint = match (meanings.facts.matrix.names_blocks, blocks) {
        (false, _) => String::new(),
        (true, 1) => "_".into(),
        (true, _) => format!("_{blocks}b_"),
    };
    let kind = if sparse { "smfmac" } else { "mfma" };
    let name = format!("v_{kind}_{result}_{size}x{size}x{depth}{joint}{types}");
    meanings.add(&[&name], Op::Matrix(matrix));
}
