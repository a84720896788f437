//! The rows that convert to and from the 8-bit floating-point formats.

use super::matrix::Element;
use super::vector::flag::{BYTE_RESULT, BYTE_SOURCE, KEEPS_HALF, SILENT, WHOLE_RESULT};
use super::vector::{Entry, Vector};
use crate::narrow::Narrow;
use crate::operand::Ty::{F32, U16, U32, U64};
use crate::softfloat::{Format, Fpu};

macro_rules! conversions {
    ($($name:literal, $format:expr, [$($other_name:literal, $other:expr),*];)*) => {&[$(
        (concat!("v_cvt_f32_", $name), Vector::new(&[F32, U32]).with(WHOLE_RESULT | BYTE_SOURCE | SILENT).real(|_, a, _, _| $format.widen(a as u32))),
        (concat!("v_cvt_pk_f32_", $name), Vector::new(&[U64, U16]).with(WHOLE_RESULT).exact(|a, _, _| $format.widen_pair(a))),
        (concat!("v_cvt_pk_", $name, "_f32"), Vector::new(&[U16, F32, F32]).with(KEEPS_HALF).real(|fpu, a, b, _| $format.narrow_pair(fpu, a, b))),
        (concat!("v_cvt_sr_", $name, "_f32"), Vector::new(&[U32, F32, U32]).with(BYTE_RESULT).real(|fpu, a, noise, _| $format.randomly(a, fpu.saturate, noise as u32).into())),
        $((concat!("v_dot4_f32_", $name, "_", $other_name), Vector::new(&[F32, U32, U32, F32]).real(|_, a, b, c| $format.dot4(a, $other, b) + c)),)*
    )*]};
}

/// The rows for the Open Compute Project's formats if `open`, and otherwise for gfx942's.
pub(super) fn rows(open: bool) -> &'static [Entry] {
    static OPEN: &[Entry] = conversions! {
        "fp8", Narrow::FP8, ["fp8", Narrow::FP8, "bf8", Narrow::BF8];
        "bf8", Narrow::BF8, ["fp8", Narrow::FP8, "bf8", Narrow::BF8];
    };
    static OWN: &[Entry] = conversions! {
        "fp8", Narrow::OWN_FP8, [];
        "bf8", Narrow::OWN_BF8, [];
    };
    if open { OPEN } else { OWN }
}

/// The value of every code of `bf8` and of `fp8`, with their names.
pub(super) fn formats(open: bool) -> [(&'static str, &'static [f32; 256]); 2] {
    static VALUES: [[[f32; 256]; 2]; 2] = [
        [Narrow::OWN_BF8.values(), Narrow::OWN_FP8.values()],
        [Narrow::BF8.values(), Narrow::FP8.values()],
    ];
    let [bf8, fp8] = &VALUES[usize::from(open)];
    [("bf8", bf8), ("fp8", fp8)]
}

/// The formats that gfx950's `f8f6f4` instructions choose by number.
pub(super) fn chosen(number: u8) -> Option<Element> {
    static VALUES: [[f32; 256]; 3] = [
        Narrow::FP6.values(),
        Narrow::BF6.values(),
        Narrow::FP4.values(),
    ];
    Some(match usize::from(number) {
        number @ 0..2 => Element::Narrow(8, formats(true)[1 - number].1),
        number => Element::Narrow(if number < 4 { 6 } else { 4 }, VALUES.get(number - 2)?),
    })
}

impl Narrow {
    /// The sources are the bits of four values each.
    fn dot4(self, a: f64, other: Self, b: f64) -> f64 {
        let product = |low: u32| self.widen(a as u32 >> low) * other.widen(b as u32 >> low);
        [0, 8, 16, 24].map(product).into_iter().sum()
    }

    /// The bits of two single-precision values.
    fn widen_pair(self, bytes: i128) -> i128 {
        let single = |byte: i128| i128::from(Format::F32.nearest(self.widen(byte as u32)));
        single(bytes) | single(bytes >> 8) << 32
    }

    fn narrow_pair(self, fpu: &Fpu, a: f64, b: f64) -> f64 {
        (self.nearest(a, fpu.saturate) | self.nearest(b, fpu.saturate) << 8).into()
    }
}
