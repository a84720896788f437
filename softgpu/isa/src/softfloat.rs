//! Floating point in any format and rounding mode, with exception flags.
//!
//! Values travel as `f64`, which holds every narrower value exactly. A NaN keeps its payload, and
//! its quiet bit, at the top of the mantissa.

use crate::trapsts;

/// A binary interchange format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Format {
    exponent_bits: u32,
    pub(crate) mantissa_bits: u32,
}

/// A rounding mode, in MODE's order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rounding {
    Nearest,
    Up,
    Down,
    TowardZero,
}

const QUIET: u64 = 1 << 51;

/// The NaN that an invalid operation gives.
pub(crate) const DEFAULT_NAN: f64 = f64::from_bits(0xfff8 << 48);

pub(crate) fn is_signalling(value: f64) -> bool {
    value.is_nan() && value.to_bits() & QUIET == 0
}

/// 2 to the power of `exponent`, which must give a normal number.
#[inline]
pub(crate) const fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

impl Format {
    pub(crate) const F16: Self = Self {
        exponent_bits: 5,
        mantissa_bits: 10,
    };
    pub(crate) const BF16: Self = Self {
        exponent_bits: 8,
        mantissa_bits: 7,
    };
    pub(crate) const F32: Self = Self {
        exponent_bits: 8,
        mantissa_bits: 23,
    };
    pub(crate) const F64: Self = Self {
        exponent_bits: 11,
        mantissa_bits: 52,
    };

    pub(crate) const fn bias(self) -> i32 {
        (1 << (self.exponent_bits - 1)) - 1
    }

    pub(crate) const fn sign_bit(self) -> u64 {
        1 << (self.exponent_bits + self.mantissa_bits)
    }

    const fn infinity(self) -> u64 {
        self.sign_bit() - (1 << self.mantissa_bits)
    }

    pub(crate) fn min_normal(self) -> f64 {
        power_of_two(1 - self.bias())
    }

    pub(crate) fn is_denormal(self, value: f64) -> bool {
        value != 0.0 && value.abs() < self.min_normal()
    }

    /// `value`, or a zero of its sign if it is denormal.
    pub(crate) fn flush(self, value: f64) -> f64 {
        if self.is_denormal(value) {
            0f64.copysign(value)
        } else {
            value
        }
    }

    /// The exponent field that `value` has in this format.
    pub(crate) fn exponent_field(self, value: f64) -> i32 {
        let unbiased = (value.to_bits() >> 52 & 0x7ff) as i32 - 1023;
        (unbiased + self.bias()).clamp(0, 2 * self.bias() + 1)
    }

    /// The value of the low bits of `bits`.
    #[inline]
    pub(crate) fn widen(self, bits: u64) -> f64 {
        if self == Self::F64 {
            return f64::from_bits(bits);
        }
        let sign = u64::from(bits & self.sign_bit() != 0) << 63;
        let magnitude = bits & (self.sign_bit() - 1);
        let aligned = magnitude << (52 - self.mantissa_bits);
        f64::from_bits(
            sign | if magnitude >= self.infinity() {
                aligned | 0x7ff << 52
            } else if magnitude >> self.mantissa_bits == 0 {
                let unit = power_of_two(1 - self.bias() - self.mantissa_bits as i32);
                (f64::from(magnitude as u32) * unit).to_bits()
            } else {
                aligned + (((1023 - self.bias()) as u64) << 52)
            },
        )
    }

    /// The bits of the nearest value to `value`.
    pub(crate) fn nearest(self, value: f64) -> u64 {
        Fpu::new(self, Rounding::Nearest).narrow(value)
    }
}

/// `significand * 2^exponent`, never zero. Bits lost in aligning are ORed into the lowest.
#[derive(Clone, Copy)]
struct Exact {
    negative: bool,
    significand: u128,
    exponent: i32,
}

impl Exact {
    /// `value` must be finite, and not zero.
    #[inline]
    fn of(value: f64) -> Self {
        let field = (value.to_bits() >> 52 & 0x7ff) as i32;
        let mantissa = value.to_bits() & ((1 << 52) - 1);
        Self {
            negative: value < 0.0,
            significand: (mantissa | u64::from(field != 0) << 52).into(),
            exponent: field.max(1) - 1075,
        }
    }

    /// Moves the top bit to bit 125, which leaves room for a carry.
    #[inline]
    fn normalised(self) -> Self {
        let shift = self.significand.leading_zeros() - 2;
        Self {
            significand: self.significand << shift,
            exponent: self.exponent - shift as i32,
            ..self
        }
    }

    /// `None` if the two cancel.
    fn plus(self, other: Self) -> Option<Self> {
        let (a, b) = (self.normalised(), other.normalised());
        let a_is_larger = (a.exponent, a.significand) >= (b.exponent, b.significand);
        let (large, small) = if a_is_larger { (a, b) } else { (b, a) };
        let aligned = shift_sticky(small.significand, large.exponent - small.exponent);
        let significand = if large.negative == small.negative {
            large.significand + aligned
        } else {
            large.significand - aligned
        };
        (significand != 0).then_some(Self {
            significand,
            ..large
        })
    }
}

/// Shifts right, or left for a negative count, and ORs what is lost into the lowest bit.
#[inline]
fn shift_sticky(value: u128, right: i32) -> u128 {
    match right {
        ..=0 => value << -right,
        1..128 => value >> right | u128::from(value << (128 - right) != 0),
        _ => u128::from(value != 0),
    }
}

/// The state of one floating-point instruction.
#[derive(Clone, Copy)]
pub(crate) struct Fpu {
    /// The format of the result.
    pub(crate) format: Format,
    pub(crate) rounding: Rounding,
    /// MODE.IEEE.
    pub(crate) ieee: bool,
    /// MODE.FP16_OVFL: 16-bit and 8-bit results saturate.
    pub(crate) saturate: bool,
    /// The instruction's `clamp`, for a function whose result is not one number.
    pub(crate) clamp: bool,
    /// The lane's condition bit: VCC going in, the scalar result coming out.
    pub(crate) condition: bool,
    /// The exceptions so far, as TRAPSTS bits.
    pub(crate) raised: u32,
}

impl Fpu {
    pub(crate) fn new(format: Format, rounding: Rounding) -> Self {
        Self {
            format,
            rounding,
            ieee: true,
            saturate: false,
            clamp: false,
            condition: false,
            raised: 0,
        }
    }

    /// Rounds `value` to the format, and gives its bits. A NaN becomes quiet.
    #[inline]
    pub(crate) fn narrow(&mut self, value: f64) -> u64 {
        let format = self.format;
        let sign = if value.is_sign_negative() {
            format.sign_bit()
        } else {
            0
        };
        if value == 0.0 {
            sign
        } else if value.is_finite() {
            self.round(Exact::of(value))
        } else {
            let quiet = if value.is_nan() { QUIET } else { 0 };
            let payload = (value.to_bits() | quiet) & ((1 << 52) - 1);
            sign | format.infinity() | payload >> (52 - format.mantissa_bits)
        }
    }

    /// Rounds `value` to the format.
    pub(crate) fn rounded(&mut self, value: f64) -> f64 {
        self.format.widen(self.narrow(value))
    }

    fn round(&mut self, exact: Exact) -> u64 {
        let format = self.format;
        let top = exact.exponent + 127 - exact.significand.leading_zeros() as i32;
        let field = (top + format.bias()).clamp(1, 2 * format.bias() + 1);
        let away = match self.rounding {
            Rounding::Up => !exact.negative,
            Rounding::Down => exact.negative,
            Rounding::Nearest | Rounding::TowardZero => false,
        };
        let sign = if exact.negative { format.sign_bit() } else { 0 };
        if field <= 2 * format.bias() {
            let unit = field - format.bias() - format.mantissa_bits as i32;
            // Two more bits than the result has: the half, and whether anything is below it.
            let quarters = shift_sticky(exact.significand, unit - 2 - exact.exponent) as u64;
            let (kept, rest) = (quarters >> 2, quarters & 3);
            let up = match self.rounding {
                Rounding::Nearest => rest + (kept & 1) > 2,
                _ => away && rest != 0,
            };
            // The hidden bit, and any carry out of the mantissa, add to the exponent field.
            let bits = (((field - 1) as u64) << format.mantissa_bits) + kept + u64::from(up);
            if rest != 0 {
                let tiny = bits >> format.mantissa_bits == 0;
                self.raised |= trapsts::INEXACT | if tiny { trapsts::UNDERFLOW } else { 0 };
            }
            if bits < format.infinity() {
                return sign | bits;
            }
        }
        self.raised |= trapsts::OVERFLOW | trapsts::INEXACT;
        let saturates = self.saturate && format == Format::F16;
        let infinite = (self.rounding == Rounding::Nearest || away) && !saturates;
        sign | (format.infinity() - u64::from(!infinite))
    }

    /// `value * 2^power`, rounded once.
    pub(crate) fn scale(&mut self, value: f64, power: i32) -> f64 {
        if value == 0.0 || !value.is_finite() {
            return value;
        }
        self.round_scaled(Exact::of(value), power)
    }

    fn round_scaled(&mut self, exact: Exact, power: i32) -> f64 {
        let exponent = exact.exponent + power.clamp(-5000, 5000);
        self.format.widen(self.round(Exact { exponent, ..exact }))
    }

    /// `(a * b + c) * 2^power`, rounded once.
    pub(crate) fn fma_scaled(&mut self, a: f64, b: f64, c: f64, power: i32) -> f64 {
        if !(a.is_finite() && b.is_finite() && c.is_finite()) {
            let product = if a.is_finite() && b.is_finite() {
                0.0
            } else {
                a * b
            };
            let made = if (product + c).is_nan() {
                DEFAULT_NAN
            } else {
                product + c
            };
            return [a, b, c].into_iter().find(|x| x.is_nan()).unwrap_or(made);
        }
        let negative = a.is_sign_negative() != b.is_sign_negative();
        let cancelled = if self.rounding == Rounding::Down {
            -0.0
        } else {
            0.0
        };
        if a == 0.0 || b == 0.0 {
            let opposite_zeros = c == 0.0 && c.is_sign_negative() != negative;
            return if opposite_zeros {
                cancelled
            } else {
                self.scale(c, power)
            };
        }
        let (a, b) = (Exact::of(a), Exact::of(b));
        let product = Exact {
            negative,
            significand: a.significand * b.significand,
            exponent: a.exponent + b.exponent,
        };
        let sum = if c == 0.0 {
            Some(product)
        } else {
            product.plus(Exact::of(c))
        };
        sum.map_or(cancelled, |sum| self.round_scaled(sum, power))
    }

    pub(crate) fn fma(&mut self, a: f64, b: f64, c: f64) -> f64 {
        self.fma_scaled(a, b, c, 0)
    }

    pub(crate) fn add(&mut self, a: f64, b: f64) -> f64 {
        self.fma(a, 1.0, b)
    }

    pub(crate) fn sub(&mut self, a: f64, b: f64) -> f64 {
        self.fma(b, -1.0, a)
    }

    pub(crate) fn mul(&mut self, a: f64, b: f64) -> f64 {
        let negative = a.is_sign_negative() != b.is_sign_negative();
        self.fma(a, b, if negative { -0.0 } else { 0.0 })
    }
}
