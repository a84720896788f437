//! Floating-point formats of a few bits, and rounding to them by chance.

use crate::softfloat::{DEFAULT_NAN, Format, power_of_two};

/// What a format's codes mean besides numbers.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Specials {
    /// Every code is a number, and what does not fit becomes the greatest.
    None,
    /// The code of -0 is the only NaN.
    NanForMinusZero,
    /// The greatest magnitude is NaN.
    NanOnTop,
    /// The greatest exponent has infinity and the NaNs, as in IEEE 754.
    Ieee,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Narrow {
    pub(crate) bits: u8,
    mantissa_bits: u8,
    bias: u8,
    specials: Specials,
}

impl Narrow {
    /// gfx942's formats.
    pub(crate) const OWN_FP8: Self = Self::new(8, 3, 8, Specials::NanForMinusZero);
    pub(crate) const OWN_BF8: Self = Self::new(8, 2, 16, Specials::NanForMinusZero);
    /// The Open Compute Project's.
    pub(crate) const FP8: Self = Self::new(8, 3, 7, Specials::NanOnTop);
    pub(crate) const BF8: Self = Self::new(8, 2, 15, Specials::Ieee);
    pub(crate) const FP6: Self = Self::new(6, 3, 1, Specials::None);
    pub(crate) const BF6: Self = Self::new(6, 2, 3, Specials::None);
    pub(crate) const FP4: Self = Self::new(4, 1, 1, Specials::None);
    pub(crate) const F16: Self = Self::new(16, 10, 15, Specials::Ieee);
    pub(crate) const BF16: Self = Self::new(16, 7, 127, Specials::Ieee);

    const fn new(bits: u8, mantissa_bits: u8, bias: u8, specials: Specials) -> Self {
        Self {
            bits,
            mantissa_bits,
            bias,
            specials,
        }
    }

    const fn sign_bit(self) -> u32 {
        1 << (self.bits - 1)
    }

    /// The code with the greatest exponent and no mantissa.
    const fn infinity(self) -> u32 {
        self.sign_bit() - (1 << self.mantissa_bits)
    }

    /// The last place of a number with this exponent field.
    const fn unit(self, field: u32) -> f64 {
        power_of_two(field as i32 - self.bias as i32 - self.mantissa_bits as i32)
    }

    /// The value of the low bits of `code`.
    pub(crate) const fn widen(self, code: u32) -> f64 {
        let top = self.sign_bit() - 1;
        let (magnitude, sign) = (
            code & top,
            if code & self.sign_bit() == 0 {
                1.0
            } else {
                -1.0
            },
        );
        match self.specials {
            Specials::NanForMinusZero if magnitude == 0 && sign < 0.0 => return DEFAULT_NAN,
            Specials::NanOnTop if magnitude == top => return DEFAULT_NAN,
            Specials::Ieee if magnitude > self.infinity() => return DEFAULT_NAN,
            Specials::Ieee if magnitude == self.infinity() => return sign * f64::INFINITY,
            _ => {}
        }
        let field = match magnitude >> self.mantissa_bits {
            0 => 1,
            field => field,
        };
        sign * (magnitude - ((field - 1) << self.mantissa_bits)) as f64 * self.unit(field)
    }

    /// The value of every byte's low bits.
    pub(crate) const fn values(self) -> [f32; 256] {
        let (mut values, mut code) = ([0.0; 256], 0);
        while code < values.len() {
            values[code] = self.widen(code as u32) as f32;
            code += 1;
        }
        values
    }

    pub(crate) fn nearest(self, value: f64, saturate: bool) -> u32 {
        self.narrow(value, saturate, f64::round_ties_even)
    }

    /// Adds the top bits of `noise` to the bits that a single-precision value drops, and truncates.
    pub(crate) fn randomly(self, value: f64, saturate: bool, noise: u32) -> u32 {
        let dropped = 23 - i32::from(self.mantissa_bits);
        let fraction = f64::from(noise >> (32 - dropped)) * power_of_two(-dropped);
        self.narrow(value, saturate, |units| (units + fraction).floor())
    }

    /// `round` gets the magnitude in units of the last place.
    fn narrow(self, value: f64, saturate: bool, round: impl Fn(f64) -> f64) -> u32 {
        let (minus, infinity) = (self.sign_bit(), self.infinity());
        let (sign, top) = (u32::from(value.is_sign_negative()) * minus, minus - 1);
        let (greatest, nan, too_great) = match self.specials {
            Specials::None => (top, top, top),
            Specials::NanForMinusZero if value.is_infinite() => return minus,
            Specials::NanForMinusZero => (top, minus, minus),
            Specials::NanOnTop => (top - 1, top, top),
            Specials::Ieee => (
                infinity - 1,
                infinity | 1 << (self.mantissa_bits - 1),
                infinity,
            ),
        };
        if value.is_nan() {
            return sign | nan;
        }
        // Anything beyond this overflows alike.
        let size = value.abs().min(power_of_two(130));
        let field = (Format::F64.exponent_field(size) - 1023 + i32::from(self.bias)).max(1) as u32;
        match ((field - 1) << self.mantissa_bits) + round(size / self.unit(field)) as u32 {
            0 if self.specials == Specials::NanForMinusZero => 0,
            magnitude if magnitude > greatest && !saturate => sign | too_great,
            magnitude => sign | magnitude.min(greatest),
        }
    }
}

/// The power of two that the low byte of `exponent` stands for in a block's scale.
pub(crate) fn scale(exponent: u32) -> f64 {
    match exponent as u8 {
        u8::MAX => DEFAULT_NAN,
        exponent => power_of_two(i32::from(exponent) - 127),
    }
}
