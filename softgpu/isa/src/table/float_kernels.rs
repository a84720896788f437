//! The lane kernels for floating point that need more than a line.
//!
//! Each gives what its row's precise function does in the default mode, without branches. The
//! kernel of a row that always flushes does so itself.

use crate::kernel::{Kernel, kernel};
use crate::lane::{Shortcut, truncate};

#[inline(always)]
pub(crate) fn flush(a: f32) -> f32 {
    let bits = a.to_bits();
    f32::from_bits(if bits & 0x7f80_0000 == 0 {
        bits & 1 << 31
    } else {
        bits
    })
}

#[inline(always)]
pub(super) fn quiet(a: f32) -> f32 {
    f32::from_bits(a.to_bits() | u32::from(a.is_nan()) << 22)
}

pub(crate) const FLUSH: Kernel = kernel!(|a: f32| -> f32 { flush(a) });

pub(crate) const CLAMP: Kernel = kernel!(|a: f32| -> f32 {
    let positive = if a > 0.0 { a } else { 0.0 };
    if positive < 1.0 { positive } else { 1.0 }
});

pub(super) const MAD: Kernel =
    kernel!(|a: f32, b: f32, c: f32| -> f32 { flush(flush(flush(a) * flush(b)) + flush(c)) });

pub(super) const MEDIAN: Kernel = kernel!(|a: f32, b: f32, c: f32| -> f32 {
    use single::{max, min};
    let has_nan = a.is_nan() | b.is_nan() | c.is_nan();
    let (lower, upper) = (min(a, b), max(a, b));
    let capped = min(if has_nan { lower } else { upper }, c);
    if has_nan { capped } else { max(lower, capped) }
});

pub(super) const TO_UNSIGNED: Kernel = kernel!(|a: f32| -> u32 {
    const HALF: f32 = 2_147_483_648.0;
    let rest = truncate(if a >= HALF { a - HALF } else { a }).max(0) as u32;
    rest | u32::from(a >= HALF) << 31
});

/// The value of the half-precision number in the low bits of `half`.
#[inline(always)]
pub(crate) fn widen(half: u32) -> f32 {
    let magnitude = half & 0x7fff;
    let denormal = (magnitude as i32 as f32 / 16_777_216.0).to_bits();
    let rebias = if magnitude >= 0x7c00 { 224 } else { 112 };
    let normal = (magnitude << 13) + (rebias << 23);
    let quiet = u32::from(magnitude > 0x7c00) << 22;
    f32::from_bits(
        (half & 0x8000) << 16 | quiet | if magnitude < 0x400 { denormal } else { normal },
    )
}

/// The nearest half-precision number. Single precision is wide enough that rounding a sum or a
/// product of halves to it first changes nothing.
#[inline(always)]
pub(crate) fn narrow(value: f32) -> u32 {
    let magnitude = value.abs().to_bits() as i32;
    // The unit in the last place of 0.5 is the smallest half.
    let denormal = (value.abs() + 0.5).to_bits() as i32 & 0x7ff;
    let normal = ((magnitude - (112 << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13).min(0x7c00);
    let number = if magnitude < 113 << 23 {
        denormal
    } else {
        normal
    };
    let nan = if value.is_nan() {
        0x7e00 | magnitude >> 13 & 0x3ff
    } else {
        0
    };
    value.to_bits() >> 16 & 0x8000 | (number | nan) as u32
}

/// The nearest bfloat16.
#[inline(always)]
pub(crate) fn to_bfloat(value: f32) -> u32 {
    let bits = value.to_bits();
    let rounded = bits.wrapping_add(0x7fff + (bits >> 16 & 1));
    (if value.is_nan() {
        bits | 1 << 22
    } else {
        rounded
    }) >> 16
}

/// The product is exact. The sum is rounded to odd, so that narrowing it is the only rounding.
pub(super) const FMA_HALF: Kernel = kernel!(|a: u32, b: u32, c: u32| -> u32 {
    let (product, c) = (widen(a) * widen(b), widen(c));
    let sum = product + c;
    let from_c = sum - product;
    let error = (product - (sum - from_c)) + (c - from_c);
    let inexact = u32::from(error.abs() > 0.0);
    let too_far = (error.to_bits() ^ sum.to_bits()) >> 31 & inexact;
    narrow(f32::from_bits((sum.to_bits() - too_far) | inexact))
});

/// The smaller (`<`, `|`) or larger (`>`, `&`) value. The bit operator orders the two zeros.
macro_rules! extreme {
    ($ty:ty, $a:expr, $b:expr, $order:tt, $zeros:tt) => {{
        let (a, b): ($ty, $ty) = ($a, $b);
        let quiet = 1 << (<$ty>::MANTISSA_DIGITS - 2);
        let (x, y) = (a.to_bits(), b.to_bits());
        let ordinary = if (a $order b) | b.is_nan() & !a.is_nan() { x } else { y };
        let bits = if a == b { x $zeros y } else { ordinary };
        let bits = if b.is_nan() & (y & quiet == 0) { y | quiet } else { bits };
        <$ty>::from_bits(if a.is_nan() & (x & quiet == 0) { x | quiet } else { bits })
    }};
}

/// The kernels that single and double precision share.
macro_rules! precision {
    ($name:ident, $ty:ident, $signed:ty, $division_scale:literal) => {
        pub(super) mod $name {
            use super::{Kernel, Shortcut, kernel};

            const MANTISSA_BITS: u32 = $ty::MANTISSA_DIGITS - 1;
            const BIAS: $signed = $ty::MAX_EXP as $signed - 1;

            #[inline(always)]
            fn exponent(value: $ty) -> $signed {
                (value.abs().to_bits() >> MANTISSA_BITS) as $signed
            }

            #[inline(always)]
            fn power_of_two(exponent: $signed) -> $ty {
                $ty::from_bits(((exponent + BIAS) << MANTISSA_BITS).cast_unsigned())
            }

            #[inline(always)]
            pub(crate) fn min(a: $ty, b: $ty) -> $ty {
                extreme!($ty, a, b, <, |)
            }

            #[inline(always)]
            pub(crate) fn max(a: $ty, b: $ty) -> $ty {
                extreme!($ty, a, b, >, &)
            }

            /// The mantissa, from 0.5 up to 1, and the exponent.
            #[inline(always)]
            fn split(a: $ty) -> ($ty, i32) {
                let lift = if a.abs() < $ty::MIN_POSITIVE { 64 } else { 0 };
                let lifted = a * power_of_two(lift);
                let fraction = lifted.to_bits() & !$ty::INFINITY.to_bits();
                let mantissa = $ty::from_bits(fraction | (0.5 as $ty).to_bits());
                let is_ordinary = (a != 0.0) & (a.abs() < $ty::INFINITY);
                let power = exponent(lifted) - BIAS + 1 - lift;
                (if is_ordinary { mantissa } else { lifted }, if is_ordinary { power as i32 } else { 0 })
            }

            /// Whether the exponent is no further from zero than a quarter of the greatest. No division
            /// of two such numbers needs scaling or fixing.
            #[inline(always)]
            fn is_moderate(a: $ty) -> bool {
                const REACH: $signed = (BIAS + 1) / 4;
                (a.abs() >= power_of_two(-REACH)) & (a.abs() <= power_of_two(REACH))
            }

            pub(crate) const FMA: Kernel = kernel!(|a: $ty, b: $ty, c: $ty| -> $ty { a.mul_add(b, c) })
                .or_negating(0, kernel!(|a: $ty, b: $ty, c: $ty| -> $ty { (-a).mul_add(b, c) }));

            pub(crate) const MANTISSA: Kernel = kernel!(|a: $ty| -> $ty { split(a).0 });
            pub(crate) const EXPONENT: Kernel = kernel!(|a: $ty| -> i32 { split(a).1 });

            pub(crate) const FRACT: Kernel = kernel!(|a: $ty| -> $ty {
                let (fraction, below_one) = (a - a.floor(), 1.0 - $ty::EPSILON / 2.0);
                if fraction > below_one { below_one } else { fraction }
            });

            pub(crate) const DIV_SCALE: Kernel = kernel!(|value: $ty, denominator: $ty, numerator: $ty| -> ($ty, bool) {
                let (below, above) = (denominator.abs(), numerator.abs());
                let huge_quotient = exponent(above) - exponent(below) >= (BIAS + 1) / 4 * 3;
                let denormal = below < $ty::MIN_POSITIVE;
                let huge = below > 1.0 / $ty::MIN_POSITIVE;
                let tiny_quotient = (above * (1.0 / $ty::MIN_POSITIVE) < below) & !denormal;
                let tiny = exponent(above) <= MANTISSA_BITS as $signed + 1;
                let condition = huge_quotient | tiny_quotient;
                let chosen = if huge_quotient | huge { denominator } else { numerator };
                let scales = condition & (value == chosen) | !condition & (denormal | huge | tiny);
                let power = if huge & !huge_quotient { -$division_scale } else { $division_scale };
                let has_zero = (below == 0.0) | (above == 0.0);
                let scaled = value * power_of_two(if scales { power } else { 0 });
                (if has_zero { -$ty::NAN } else { scaled }, condition & !has_zero)
            })
            .trying_first(kernel!(|value: $ty, denominator: $ty, numerator: $ty| -> Shortcut<($ty, bool)> {
                // `value` is one of the others, unless the code is odd.
                let is_ordinary = is_moderate(denominator) & is_moderate(numerator) & !value.is_nan();
                Shortcut { result: (value, false), is_ordinary }
            }));

            pub(crate) const DIV_FIXUP: Kernel = kernel!(|quotient: $ty, denominator: $ty, numerator: $ty| -> $ty {
                let is_ordinary = |x: $ty| (x != 0.0) & (x.abs() < $ty::INFINITY);
                let gap = exponent(numerator) - exponent(denominator);
                let size = if quotient.abs() < $ty::INFINITY { quotient } else { $ty::INFINITY };
                let size = if gap < -BIAS - MANTISSA_BITS as $signed { 0.0 } else { size };
                let direct = numerator / denominator;
                let size = if is_ordinary(numerator) & is_ordinary(denominator) { size } else { direct };
                size.copysign(direct)
            })
            .trying_first(kernel!(|quotient: $ty, denominator: $ty, numerator: $ty| -> Shortcut<$ty> {
                let sign = $ty::from_bits(denominator.to_bits() ^ numerator.to_bits());
                let is_ordinary = is_moderate(denominator) & is_moderate(numerator) & !quotient.is_nan();
                Shortcut { result: quotient.copysign(sign), is_ordinary }
            }));

            /// Whether `classes` has the bit for `a`: the two NaNs, then from -∞ up to +∞.
            pub(crate) const CLASS: Kernel = kernel!(|a: $ty, classes: u32| -> bool {
                let size = a.abs();
                let rank = u32::from(size > 0.0) + u32::from(size >= $ty::MIN_POSITIVE) + u32::from(size == $ty::INFINITY);
                let number = if a.is_sign_negative() { 5 - rank } else { 6 + rank };
                let quiet = (a.to_bits() >> (MANTISSA_BITS - 1)) & 1 != 0;
                classes >> if a.is_nan() { quiet.into() } else { number } & 1 != 0
            });
        }
    };
}

precision!(single, f32, i32, 64);
precision!(double, f64, i64, 128);
