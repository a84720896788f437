//! Vector comparisons. Each condition is one of a few kernels, with its sources exchanged or its
//! result negated.

use super::float_kernels::{double, single};
use super::vector::{Form, Vector, flag};
use super::{Meanings, Op};
use crate::kernel::{Kernel, kernel};
use crate::lane::Pair;
use crate::operand::Ty::{self, F16, F32, F64, I16, I32, I64, U16, U32, U64, Void};
use crate::wide;

const NEVER: Kernel = kernel!(|_a: ()| -> bool { false });

/// Never, less, equal, less or equal, less or greater, and ordered.
macro_rules! float_kernels {
    ($ty:ty) => {
        [
            NEVER,
            kernel!(|a: $ty, b: $ty| -> bool { a < b }),
            kernel!(|a: $ty, b: $ty| -> bool { a == b }),
            kernel!(|a: $ty, b: $ty| -> bool { a <= b }),
            kernel!(|a: $ty, b: $ty| -> bool { (a < b) | (a > b) }),
            kernel!(|a: $ty, b: $ty| -> bool { !(a.is_nan() | b.is_nan()) }),
        ]
    };
}

const SINGLE: [Kernel; 6] = float_kernels!(f32);

/// The name of the type, the type, and its kernels. Halves are widened before they are compared.
static FLOATS: [(&str, Ty, [Kernel; 6]); 3] = [
    ("f16", F16, SINGLE),
    ("f32", F32, SINGLE),
    ("f64", F64, float_kernels!(f64)),
];

/// The kernel and `swap` of the first eight conditions. The others negate them, in reverse order.
const FLOAT_TESTS: [(usize, bool); 8] = [
    (0, false),
    (1, false),
    (2, false),
    (3, false),
    (1, true),
    (4, false),
    (3, true),
    (5, false),
];

const FLOAT_NAMES: [&str; 16] = [
    "f", "lt", "eq", "le", "gt", "lg", "ge", "o", "u", "nge", "nlg", "ngt", "nle", "neq", "nlt",
    "tru",
];

const EQUAL_16: Kernel = kernel!(|a: u16, b: u16| -> bool { a == b });
const EQUAL_32: Kernel = kernel!(|a: u32, b: u32| -> bool { a == b });
const EQUAL_64: Kernel =
    kernel!(|a: Pair, b: Pair| -> bool { (a.low ^ b.low) | (a.high ^ b.high) == 0 });

/// The name of the type, the type, and its kernels: never, less, and equal.
#[rustfmt::skip]
static INTEGERS: [(&str, Ty, [Kernel; 3]); 6] = [
    ("i16", I16, [NEVER, kernel!(|a: i16, b: i16| -> bool { a < b }), EQUAL_16]),
    ("u16", U16, [NEVER, kernel!(|a: u16, b: u16| -> bool { a < b }), EQUAL_16]),
    ("i32", I32, [NEVER, kernel!(|a: i32, b: i32| -> bool { a < b }), EQUAL_32]),
    ("u32", U32, [NEVER, kernel!(|a: u32, b: u32| -> bool { a < b }), EQUAL_32]),
    ("i64", I64, [NEVER, kernel!(|a: Pair, b: Pair| -> bool { wide::signed_less(a, b) }), EQUAL_64]),
    ("u64", U64, [NEVER, kernel!(|a: Pair, b: Pair| -> bool { wide::less(a, b) }), EQUAL_64]),
];

/// Name, kernel, `swap` and `invert`.
const INTEGER_TESTS: [(&str, usize, bool, bool); 8] = [
    ("f", 0, false, false),
    ("lt", 1, false, false),
    ("eq", 2, false, false),
    ("le", 1, true, true),
    ("gt", 1, true, false),
    ("ne", 2, false, true),
    ("ge", 1, false, true),
    ("t", 0, false, true),
];

/// Whether `classes` has the bit for the half `a`: the two NaNs, then from -∞ up to +∞.
const HALF_CLASS: Kernel = kernel!(|a: u32, classes: u32| -> bool {
    let size = a & 0x7fff;
    let rank = u32::from(size > 0) + u32::from(size >= 0x400) + u32::from(size == 0x7c00);
    let number = if a & 0x8000 != 0 { 5 - rank } else { 6 + rank };
    classes >> if size > 0x7c00 { a >> 9 & 1 } else { number } & 1 != 0
});

static CLASSES: [(&str, Vector); 3] = [
    ("f32", Vector::new(&[Void, F32, U32]).fast(single::CLASS)),
    ("f64", Vector::new(&[Void, F64, U32]).fast(double::CLASS)),
    ("f16", Vector::new(&[Void, F16, F16]).fast(HALF_CLASS)),
];

pub(super) fn add_rows(meanings: &mut Meanings) {
    for (writes_exec, prefix) in [(false, "v_cmp_"), (true, "v_cmpx_")] {
        let mut add = |[test, suffix]: [&str; 2], vector: Vector, swap, invert| {
            let vector = vector.form(Form::Compare {
                swap,
                invert,
                writes_exec,
            });
            meanings.add(&[prefix, test, "_", suffix], Op::Vector(vector));
        };

        for &(suffix, vector) in &CLASSES {
            add(["class", suffix], vector.with(flag::BITWISE), false, false);
        }
        for &(suffix, ty, ref kernels) in &FLOATS {
            for (index, name) in FLOAT_NAMES.into_iter().enumerate() {
                let (kernel, swap) = FLOAT_TESTS[index.min(15 - index)];
                let vector = Vector::new(&[Void, ty, ty]).fast(kernels[kernel]);
                add([name, suffix], vector, swap, index >= 8);
            }
        }
        for &(suffix, ty, ref kernels) in &INTEGERS {
            for (name, kernel, swap, invert) in INTEGER_TESTS {
                let vector = Vector::new(&[Void, ty, ty]).fast(kernels[kernel]);
                add([name, suffix], vector, swap, invert);
            }
        }
    }
}
