//! The 8-bit floating-point formats, and the conversions to and from them.

use super::vector::flag::{BYTE_RESULT, BYTE_SOURCE, KEEPS_HALF, SILENT, WHOLE_RESULT};
use super::vector::{Entry, Vector};
use crate::operand::Ty::{F32, U16, U32, U64};
use crate::softfloat::{DEFAULT_NAN, Format, Fpu, power_of_two};

macro_rules! conversions {
    ($($name:literal, $format:expr, [$($other_name:literal, $other:expr),*];)*) => {&[$(
        (concat!("v_cvt_f32_", $name), Vector::new(&[F32, U32]).with(WHOLE_RESULT | BYTE_SOURCE | SILENT).real(|_, a, _, _| $format.widen(a as u32 as u8))),
        (concat!("v_cvt_pk_f32_", $name), Vector::new(&[U64, U16]).with(WHOLE_RESULT).exact(|a, _, _| $format.widen_pair(a))),
        (concat!("v_cvt_pk_", $name, "_f32"), Vector::new(&[U16, F32, F32]).with(KEEPS_HALF).real(|fpu, a, b, _| $format.narrow_pair(fpu, a, b))),
        (concat!("v_cvt_sr_", $name, "_f32"), Vector::new(&[U32, F32, U32]).with(BYTE_RESULT).real(|fpu, a, noise, _| $format.narrow_randomly(fpu, a, noise))),
        $((concat!("v_dot4_f32_", $name, "_", $other_name), Vector::new(&[F32, U32, U32, F32]).real(|_, a, b, c| $format.dot4(a, $other, b) + c)),)*
    )*]};
}

/// The rows for the Open Compute Project's formats if `open`, and otherwise for gfx942's.
pub(super) fn rows(open: bool) -> &'static [Entry] {
    static OPEN: &[Entry] = conversions! {
        "fp8", Byte::OCP_FP8, ["fp8", Byte::OCP_FP8, "bf8", Byte::OCP_BF8];
        "bf8", Byte::OCP_BF8, ["fp8", Byte::OCP_FP8, "bf8", Byte::OCP_BF8];
    };
    static OWN: &[Entry] = conversions! {
        "fp8", Byte::FP8, [];
        "bf8", Byte::BF8, [];
    };
    if open { OPEN } else { OWN }
}

/// The value of every code of `bf8` and of `fp8`, with their names.
pub(super) fn formats(open: bool) -> [(&'static str, &'static [f32; 256]); 2] {
    static VALUES: [[[f32; 256]; 2]; 2] = [
        [Byte::BF8.values(), Byte::FP8.values()],
        [Byte::OCP_BF8.values(), Byte::OCP_FP8.values()],
    ];
    let [bf8, fp8] = &VALUES[usize::from(open)];
    [("bf8", bf8), ("fp8", fp8)]
}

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
struct Byte {
    mantissa_bits: i32,
    bias: i32,
    specials: Specials,
}

impl Byte {
    const FP8: Self = Self::new(3, 8, Specials::NanForMinusZero);
    const BF8: Self = Self::new(2, 16, Specials::NanForMinusZero);
    /// The Open Compute Project's formats.
    const OCP_FP8: Self = Self::new(3, 7, Specials::NanOnTop);
    const OCP_BF8: Self = Self::new(2, 15, Specials::Ieee);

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
    const fn values(self) -> [f32; 256] {
        let (mut values, mut code) = ([0.0; 256], 0);
        while code < values.len() {
            values[code] = self.widen(code as u8) as f32;
            code += 1;
        }
        values
    }

    /// The sources are the bits of four values each.
    fn dot4(self, a: f64, other: Self, b: f64) -> f64 {
        let [a, b] = [a, b].map(|packed| (packed as u32).to_le_bytes());
        let product = |(a, b)| self.widen(a) * other.widen(b);
        a.into_iter().zip(b).map(product).sum()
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
