//! The 8-bit floating-point formats, and the conversions to and from them.

use super::vector::flag::{BYTE_RESULT, KEEPS_HALF, SILENT, WHOLE_RESULT};
use super::vector::{Entry, Vector};
use super::{GFX950, ONLY_GFX942, VOP1};
use crate::operand::Ty::{F32, U16, U32, U64};
use crate::softfloat::{DEFAULT_NAN, Format, Fpu, power_of_two};

macro_rules! conversions {
    ($($set:expr, $name:literal, $number:literal, $format:expr;)*) => {&[$(
        ($set, VOP1 + 84 + $number, concat!("v_cvt_f32_", $name), Vector::new(&[F32, U32]).with(WHOLE_RESULT | SILENT).real(|_, a, _, _| $format.widen(a as u32 as u8))),
        ($set, VOP1 + 86 + $number, concat!("v_cvt_pk_f32_", $name), Vector::new(&[U64, U32]).with(WHOLE_RESULT).exact(|a, _, _| $format.widen_pair(a))),
        ($set, 674 + $number, concat!("v_cvt_pk_", $name, "_f32"), Vector::new(&[U16, F32, F32]).with(KEEPS_HALF).real(|fpu, a, b, _| $format.narrow_pair(fpu, a, b))),
        ($set, 676 + $number, concat!("v_cvt_sr_", $name, "_f32"), Vector::new(&[U32, F32, U32]).with(BYTE_RESULT).real(|fpu, a, noise, _| $format.narrow_randomly(fpu, a, noise))),
    )*]};
}

pub(super) static ROWS: &[Entry] = conversions! {
    ONLY_GFX942, "fp8", 0, Byte::FP8;
    ONLY_GFX942, "bf8", 1, Byte::BF8;
    GFX950, "fp8", 0, Byte::OCP_FP8;
    GFX950, "bf8", 1, Byte::OCP_BF8;
};

/// What a format's codes mean besides numbers.
#[derive(Clone, Copy)]
enum Specials {
    /// The code of -0 is the only NaN.
    NanForMinusZero,
    /// The greatest magnitude is NaN.
    NanOnTop,
    /// The greatest exponent has infinity and the NaNs, as in IEEE 754.
    Ieee,
}

#[derive(Clone, Copy)]
pub(super) struct Byte {
    mantissa_bits: i32,
    bias: i32,
    specials: Specials,
}

impl Byte {
    pub(super) const FP8: Self = Self::new(3, 8, Specials::NanForMinusZero);
    pub(super) const BF8: Self = Self::new(2, 16, Specials::NanForMinusZero);
    /// The Open Compute Project's formats.
    pub(super) const OCP_FP8: Self = Self::new(3, 7, Specials::NanOnTop);
    pub(super) const OCP_BF8: Self = Self::new(2, 15, Specials::Ieee);

    const fn new(mantissa_bits: i32, bias: i32, specials: Specials) -> Self {
        Self {
            mantissa_bits,
            bias,
            specials,
        }
    }

    const fn widen(self, byte: u8) -> f64 {
        let magnitude = (byte & 0x7f) as i32;
        let sign = if byte & 0x80 == 0 { 1.0 } else { -1.0 };
        match (self.specials, magnitude) {
            (Specials::NanForMinusZero, 0) if sign < 0.0 => return DEFAULT_NAN,
            (Specials::NanOnTop, 0x7f) | (Specials::Ieee, 0x7d..) => return DEFAULT_NAN,
            (Specials::Ieee, 0x7c) => return sign * f64::INFINITY,
            _ => {}
        }
        let field = match magnitude >> self.mantissa_bits {
            0 => 1,
            field => field,
        };
        let significand = magnitude - ((field - 1) << self.mantissa_bits);
        let unit = power_of_two(field - self.bias - self.mantissa_bits);
        sign * significand as f64 * unit
    }

    /// The value of every code.
    pub(super) const fn values(self) -> [f32; 256] {
        let (mut values, mut code) = ([0.0; 256], 0);
        while code < values.len() {
            values[code] = self.widen(code as u8) as f32;
            code += 1;
        }
        values
    }

    /// The bits of two single-precision values.
    fn widen_pair(self, bytes: i128) -> i128 {
        let single = |byte: i128| i128::from(Format::F32.nearest(self.widen(byte as u8)));
        single(bytes) | single(bytes >> 8) << 32
    }

    /// `round` gets the magnitude in units of the last place.
    fn narrow(self, a: f64, saturate: bool, round: impl Fn(f64) -> f64) -> u8 {
        let sign = u8::from(a.is_sign_negative()) << 7;
        let (greatest, nan, too_great) = match self.specials {
            Specials::NanForMinusZero if a.is_infinite() => return 0x80,
            Specials::NanForMinusZero => (0x7f, 0x80, 0x80),
            Specials::NanOnTop => (0x7e, 0x7f, 0x7f),
            Specials::Ieee => (0x7b, 0x7e, 0x7c),
        };
        if a.is_nan() {
            return sign | nan;
        }
        // Anything beyond this overflows alike.
        let size = a.abs().min(power_of_two(20));
        let field = (Format::F64.exponent_field(size) - 1023 + self.bias).max(1);
        let units = size / power_of_two(field - self.bias - self.mantissa_bits);
        match ((field - 1) << self.mantissa_bits) + round(units) as i32 {
            0 if matches!(self.specials, Specials::NanForMinusZero) => 0,
            magnitude if magnitude > greatest && !saturate => sign | too_great,
            magnitude => sign | magnitude.min(greatest) as u8,
        }
    }

    fn narrow_pair(self, fpu: &Fpu, a: f64, b: f64) -> f64 {
        let nearest = |value| self.narrow(value, fpu.saturate, f64::round_ties_even);
        u16::from_le_bytes([a, b].map(nearest)).into()
    }

    /// Adds the top bits of `noise` to the bits that are dropped, and truncates.
    fn narrow_randomly(self, fpu: &Fpu, a: f64, noise: f64) -> f64 {
        let dropped = 23 - self.mantissa_bits;
        let fraction = f64::from(noise as u32 >> (32 - dropped)) * power_of_two(-dropped);
        self.narrow(a, fpu.saturate, |units| (units + fraction).floor())
            .into()
    }
}
