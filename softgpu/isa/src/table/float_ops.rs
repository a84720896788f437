//! The floating-point operations that need more than a line, in any precision.
//!
//! Where the hardware approximates (reciprocals, roots, logarithms, sines), these give the nearest
//! value, which is within the error that AMD documents.

use std::f64::consts::TAU;

use super::vector::FloatFn;
use crate::softfloat::{DEFAULT_NAN, Format, Fpu, Rounding, is_signalling, power_of_two};
use crate::trapsts;

fn quieted(a: f64) -> f64 {
    f64::from_bits(a.to_bits() | u64::from(a.is_nan()) << 51)
}

/// Applies a minimum or maximum as IEEE 754's `minimumNumber`, in which a signalling NaN loses too.
pub(super) fn of_numbers(function: FloatFn, fpu: &mut Fpu, values: [f64; 3]) -> f64 {
    let [a, b, c] = values.map(quieted);
    function(fpu, a, b, c)
}

/// The smaller or the larger of two values. A quiet NaN loses, and -0 is less than +0.
fn extreme(fpu: &Fpu, a: f64, b: f64, smaller: bool) -> f64 {
    match (a, b) {
        _ if fpu.ieee && is_signalling(a) => quieted(a),
        _ if fpu.ieee && is_signalling(b) => quieted(b),
        _ if a.is_nan() => b,
        _ if b.is_nan() || a.total_cmp(&b).is_lt() == smaller => a,
        _ => b,
    }
}

pub(super) fn min(fpu: &Fpu, a: f64, b: f64) -> f64 {
    extreme(fpu, a, b, true)
}

pub(super) fn max(fpu: &Fpu, a: f64, b: f64) -> f64 {
    extreme(fpu, a, b, false)
}

pub(super) fn min3(fpu: &mut Fpu, a: f64, b: f64, c: f64) -> f64 {
    min(fpu, min(fpu, a, b), c)
}

pub(super) fn max3(fpu: &mut Fpu, a: f64, b: f64, c: f64) -> f64 {
    max(fpu, max(fpu, a, b), c)
}

/// IEEE 754's `minimum`, in which a NaN wins.
pub(super) fn minimum3(fpu: &mut Fpu, a: f64, b: f64, c: f64) -> f64 {
    let nan = [a, b, c].into_iter().find(|value| value.is_nan());
    nan.unwrap_or_else(|| min3(fpu, a, b, c))
}

pub(super) fn maximum3(fpu: &mut Fpu, a: f64, b: f64, c: f64) -> f64 {
    let nan = [a, b, c].into_iter().find(|value| value.is_nan());
    nan.unwrap_or_else(|| max3(fpu, a, b, c))
}

pub(super) fn median(fpu: &mut Fpu, a: f64, b: f64, c: f64) -> f64 {
    if a.is_nan() || b.is_nan() || c.is_nan() {
        return min3(fpu, a, b, c);
    }
    max(fpu, min(fpu, a, b), min(fpu, max(fpu, a, b), c))
}

/// Multiplies, rounds, flushes, and adds.
pub(super) fn mad(fpu: &mut Fpu, a: f64, b: f64, c: f64) -> f64 {
    let product = fpu.mul(a, b);
    fpu.add(fpu.format.flush(product), c)
}

/// Multiplication in which zero times anything is zero.
pub(super) fn legacy_mul(fpu: &mut Fpu, a: f64, b: f64, _: f64) -> f64 {
    if a == 0.0 || b == 0.0 {
        0.0
    } else {
        fpu.mul(a, b)
    }
}

pub(super) fn legacy_mad(fpu: &mut Fpu, a: f64, b: f64, c: f64) -> f64 {
    if a == 0.0 || b == 0.0 {
        fpu.add(0.0, c)
    } else {
        mad(fpu, a, b, c)
    }
}

pub(super) fn legacy_fma(fpu: &mut Fpu, a: f64, b: f64, c: f64) -> f64 {
    if a == 0.0 || b == 0.0 {
        fpu.add(0.0, c)
    } else {
        fpu.fma(a, b, c)
    }
}

pub(super) fn multiply_for_lighting(fpu: &mut Fpu, a: f64, b: f64, c: f64) -> f64 {
    let least = f64::from(f32::MIN);
    if b > least && c > 0.0 {
        legacy_mul(fpu, a, b, c)
    } else {
        least
    }
}

/// The face of a cube map that a direction meets, its two coordinates there, and twice the major axis.
pub(super) fn cube(x: f64, y: f64, z: f64) -> [f64; 4] {
    let (face, major) = if z.abs() >= x.abs() && z.abs() >= y.abs() {
        (4, z)
    } else if y.abs() >= x.abs() {
        (2, y)
    } else {
        (0, x)
    };
    let face = face + u8::from(major < 0.0);
    let [s, t] = [[-z, -y], [z, -y], [x, z], [x, -z], [x, -y], [-x, -y]][usize::from(face)];
    [face.into(), s, t, 2.0 * major]
}

/// Passes on the argument of a function that has a pole at zero.
pub(super) fn pole(fpu: &mut Fpu, a: f64) -> f64 {
    if a == 0.0 {
        fpu.raised |= trapsts::FLOAT_DIV0;
    }
    a
}

pub(super) fn fract(fpu: &mut Fpu, a: f64, _: f64, _: f64) -> f64 {
    let below_one = 1.0 - power_of_two(-1 - fpu.format.mantissa_bits as i32);
    let fraction = fpu.sub(a, a.floor());
    if fraction > below_one {
        below_one
    } else {
        fraction
    }
}

/// The mantissa, from 0.5 up to 1, and the exponent. Zero, infinity and NaN have exponent 0.
pub(super) fn frexp(a: f64) -> (f64, f64) {
    if a == 0.0 || !a.is_finite() {
        return (a, 0.0);
    }
    let lift = if a.is_normal() { 0 } else { 64 };
    let bits = (a * power_of_two(lift)).to_bits();
    let exponent = (bits >> 52 & 0x7ff) as i32 - 1022 - lift;
    (
        f64::from_bits(bits & !(0x7ff << 52) | 1022 << 52),
        exponent.into(),
    )
}

/// The sine of an angle in turns.
pub(super) fn sin(_: &mut Fpu, turns: f64, _: f64, _: f64) -> f64 {
    if turns == 0.0 {
        return turns;
    }
    // Folding into a quarter turn is exact, and makes the zeros exact.
    let near = turns - turns.round_ties_even();
    let folded = if near.abs() > 0.25 {
        0.5f64.copysign(near) - near
    } else {
        near
    };
    (folded * TAU).sin()
}

pub(super) fn cos(_: &mut Fpu, turns: f64, _: f64, _: f64) -> f64 {
    ((0.25 - (turns - turns.round_ties_even()).abs()) * TAU).sin()
}

/// The power of two by which a division is scaled.
fn division_scale(format: Format) -> i32 {
    if format == Format::F64 { 128 } else { 64 }
}

/// Scales `value`, which is the denominator or the numerator, so that Newton's iteration meets no
/// denormal. The condition says that the quotient is then scaled too.
pub(super) fn div_scale(fpu: &mut Fpu, value: f64, denominator: f64, numerator: f64) -> f64 {
    let format = fpu.format;
    let up = division_scale(format);
    let gap = format.exponent_field(numerator) - format.exponent_field(denominator);
    let huge_denominator = denominator.abs() > 1.0 / format.min_normal();
    let tiny_quotient = numerator.abs() / format.min_normal() < denominator.abs();
    let only = |scaled: f64, power: i32| (true, if value == scaled { power } else { 0 });
    let (condition, power) = if numerator == 0.0 || denominator == 0.0 {
        fpu.condition = false;
        return DEFAULT_NAN;
    } else if gap >= (format.bias() + 1) / 4 * 3 {
        only(denominator, up)
    } else if format.is_denormal(denominator) {
        (false, up)
    } else if huge_denominator && tiny_quotient {
        only(denominator, -up)
    } else if huge_denominator {
        (false, -up)
    } else if tiny_quotient {
        only(numerator, up)
    } else if format.exponent_field(numerator) <= format.mantissa_bits as i32 + 1 {
        (false, up)
    } else {
        (false, 0)
    };
    fpu.condition = condition;
    value * power_of_two(power)
}

/// The last step of the iteration. It undoes the scaling, whose direction the quotient `c` shows.
pub(super) fn div_fmas(fpu: &mut Fpu, a: f64, b: f64, c: f64) -> f64 {
    let scale = if fpu.condition {
        division_scale(fpu.format)
    } else {
        0
    };
    fpu.fma_scaled(a, b, c, if c.abs() >= 1.0 { scale } else { -scale })
}

/// Replaces a quotient in the cases that the iteration does not handle.
pub(super) fn div_fixup(fpu: &mut Fpu, quotient: f64, denominator: f64, numerator: f64) -> f64 {
    let format = fpu.format;
    let is_ordinary = |x: f64| x != 0.0 && x.is_finite();
    if !is_ordinary(numerator) || !is_ordinary(denominator) {
        let result = numerator / denominator;
        if is_ordinary(numerator) {
            pole(fpu, denominator);
        } else if result.is_nan() && !numerator.is_nan() && !denominator.is_nan() {
            fpu.raised |= trapsts::INVALID;
            return DEFAULT_NAN;
        }
        return result;
    }
    let sign = numerator.signum() * denominator.signum();
    let gap = format.exponent_field(numerator) - format.exponent_field(denominator);
    if gap < -format.bias() - format.mantissa_bits as i32 {
        fpu.scale(sign, i32::MIN)
    } else if quotient.is_finite() {
        quotient.copysign(sign)
    } else {
        fpu.scale(sign, i32::MAX)
    }
}

/// The first 1,201 bits of 2/π.
const TWO_OVER_PI: [u64; 19] = [
    0xa2f9_836e_4e44_1529,
    0xfc27_57d1_f534_ddc0,
    0xdb62_9599_3c43_9041,
    0xfe51_63ab_debb_c561,
    0xb724_6e3a_424d_d2e0,
    0x0649_2eea_09d1_921c,
    0xfe1d_eb1c_b129_a73e,
    0xe882_35f5_2ebb_4484,
    0xe99c_7026_b45f_7e41,
    0x3991_d639_8353_39f4,
    0x9c84_5f8b_bdf9_283b,
    0x1ff8_97ff_de05_980f,
    0xef2f_118b_5a0a_6d1f,
    0x6d36_7ecf_27cb_09b7,
    0x4f46_3f66_9e5f_ea2d,
    0x7527_bac7_ebe5_f17b,
    0x3d07_39f7_8a52_92ea,
    0x6bfb_5fb1_1f8d_5d08,
    0x5603_3046_fc7b_0000,
];

/// The 53 bits of 2/π that segment `segment` of the range reduction of `a` needs.
pub(super) fn trig_preop(fpu: &mut Fpu, a: f64, segment: f64, _: f64) -> f64 {
    let exponent = Format::F64.exponent_field(a);
    let skip = (segment as u32 % 32) as i32 * 53 + (exponent - 1077).max(0);
    let word = |index| u128::from(TWO_OVER_PI.get(index).copied().unwrap_or(0));
    let first = skip as usize / 64;
    let bits = (word(first) << 64 | word(first + 1)) << (skip % 64) >> 75;
    let lift = if exponent >= 1968 { 128 } else { 0 };
    Fpu::new(fpu.format, Rounding::TowardZero).scale(bits as u64 as f64, lift - 53 - skip)
}

/// Two 16-bit results as the value of one register.
pub(super) fn halves(a: f64, b: f64, mut convert: impl FnMut(f64) -> u16) -> f64 {
    (u32::from(convert(a)) | u32::from(convert(b)) << 16).into()
}

/// The bits of `a` in a 16-bit format, after the instruction's clamp.
fn half(fpu: &Fpu, format: Format, rounding: Rounding, a: f64) -> u16 {
    let a = match fpu.clamp {
        false => a,
        true if a > 0.0 => a.min(1.0),
        true => 0.0,
    };
    let mut own = Fpu {
        format,
        rounding,
        ..*fpu
    };
    own.narrow(a) as u16
}

pub(super) fn truncated_half(fpu: &Fpu, a: f64) -> u16 {
    half(fpu, Format::F16, Rounding::TowardZero, a)
}

pub(super) fn nearest_pair(fpu: &Fpu, format: Format, a: f64, b: f64) -> f64 {
    halves(a, b, |value| half(fpu, format, Rounding::Nearest, value))
}

pub(super) fn signed_norm(a: f64) -> u16 {
    (a.clamp(-1.0, 1.0) * 32767.0).round_ties_even() as i16 as u16
}

pub(super) fn unsigned_norm(a: f64) -> u16 {
    (a.clamp(0.0, 1.0) * 65535.0).round_ties_even() as u16
}

/// Converts `a` to a byte, and puts it in byte `place` of `old`.
pub(super) fn insert_byte(_: &mut Fpu, a: f64, place: f64, old: f64) -> f64 {
    let mut bytes = (old as u32).to_le_bytes();
    bytes[place as usize % 4] = a.round_ties_even() as u8;
    u32::from_le_bytes(bytes).into()
}

/// The sources are the bits of two halves each.
pub(super) fn dot2(format: Format, a: f64, b: f64, c: f64) -> f64 {
    let half = |packed: f64, shift: u32| format.widen(packed as u64 >> shift);
    half(a, 0) * half(b, 0) + half(a, 16) * half(b, 16) + c
}
