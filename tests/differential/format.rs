//! Number formats: awkward values to test with, and floating point from LLVM's APFloat.

use rustc_apfloat::ieee::{BFloat, Double, Half, Single};
use rustc_apfloat::{Float, FloatConvert, Round};

use crate::random::Random;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Integer,
    F16,
    Bf16,
    F32,
    F64,
}

/// Evaluates `$body` with `$float` as the APFloat type of a format.
macro_rules! with_type {
    ($format:expr, $float:ident => $body:expr) => {
        match $format {
            Format::F16 => {
                type $float = Half;
                $body
            }
            Format::Bf16 => {
                type $float = BFloat;
                $body
            }
            Format::F32 => {
                type $float = Single;
                $body
            }
            Format::F64 => {
                type $float = Double;
                $body
            }
            Format::Integer => panic!("not a float"),
        }
    };
}

fn integer(random: &mut Random, bits: u32) -> u64 {
    let (any, mask) = (random.next(), u64::MAX >> (64 - bits));
    let small = any % 3;
    mask & match random.below(8) {
        0 => small.wrapping_sub(1),
        1 => (mask >> 1) + small,
        2 => any >> (64 - bits + random.below(bits)),
        3 => any % 70,
        4 | 5 if bits > 8 => integer(random, bits / 2) << (bits / 2) | integer(random, bits / 2),
        _ => any,
    }
}

impl Format {
    pub fn bits(self) -> u32 {
        match self {
            Self::F16 | Self::Bf16 => 16,
            Self::F32 => 32,
            Self::F64 | Self::Integer => 64,
        }
    }

    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    pub fn mantissa_bits(self) -> u32 {
        with_type!(self, F => F::PRECISION as u32 - 1)
    }

    pub fn sign(self) -> u64 {
        1 << (self.bits() - 1)
    }

    fn infinity(self) -> u64 {
        self.sign() - (1 << self.mantissa_bits())
    }

    pub fn is_nan(self, bits: u64) -> bool {
        bits & (self.sign() - 1) > self.infinity()
    }

    pub fn is_signalling(self, bits: u64) -> bool {
        self.is_nan(bits) && bits >> (self.mantissa_bits() - 1) & 1 == 0
    }

    /// The low bits of `bits`, or a zero of their sign if they are denormal.
    pub fn flush(self, bits: u64) -> u64 {
        bits & if bits & self.infinity() == 0 {
            self.sign()
        } else {
            self.mask()
        }
    }

    /// 64 bits of values that are often extreme, or close to a tie.
    pub fn awkward(self, random: &mut Random) -> u64 {
        if self == Self::Integer {
            return integer(random, 32) << 32 | integer(random, 32);
        }
        let places = self.mantissa_bits();
        let top = (self.infinity() >> places) as u32;
        let value = |_| {
            let (any, end) = (random.below(top + 1), random.below(3));
            let (near, wider) = (
                top / 2 - 3 + random.below(7),
                top / 2 - 14 + random.below(50),
            );
            let exponent =
                random.pick(&[any, any, end, top - end, near, near, near, wider.min(top)]);
            let mantissa =
                integer(random, 64).rotate_left(random.pick(&[0, places - 2, places / 2]));
            let mantissa = if random.one_in(6) {
                0
            } else {
                mantissa % (1 << places)
            };
            random.next() & self.sign() | u64::from(exponent) << places | mantissa
        };
        (0..64 / self.bits())
            .map(value)
            .fold(0, |all, one| all.unbounded_shl(self.bits()) | one)
    }

    /// The same, too small for sums to reach infinity, since which NaN results is unspecified.
    pub fn awkward_finite(self, random: &mut Random) -> u64 {
        let top_exponent_bits = (u64::MAX / self.mask()) << (self.bits() - 2);
        self.awkward(random)
            & if self == Self::Integer {
                u64::MAX
            } else {
                !top_exponent_bits
            }
    }

    pub fn value(self, bits: u64) -> f64 {
        let bits = u128::from(bits & self.mask());
        let double: Double = with_type!(self, F => F::from_bits(bits).convert(&mut false).value);
        f64::from_bits(double.to_bits() as u64)
    }

    pub fn round(self, value: f64, round: Round) -> u64 {
        let double = Double::from_bits(value.to_bits().into());
        with_type!(self, F => FloatConvert::<F>::convert_r(double, round, &mut false).value.to_bits() as u64)
    }

    pub fn nearest(self, value: f64) -> u64 {
        self.round(value, Round::NearestTiesToEven)
    }

    pub fn add(self, a: u64, b: u64, round: Round) -> u64 {
        with_type!(self, F => F::from_bits(a.into()).add_r(F::from_bits(b.into()), round).value.to_bits() as u64)
    }

    pub fn mul(self, a: u64, b: u64, round: Round) -> u64 {
        with_type!(self, F => F::from_bits(a.into()).mul_r(F::from_bits(b.into()), round).value.to_bits() as u64)
    }

    pub fn fma(self, a: u64, b: u64, c: u64, round: Round) -> u64 {
        with_type!(self, F => {
            let [a, b, c] = [a, b, c].map(|bits| F::from_bits(bits.into()));
            a.mul_add_r(b, c, round).value.to_bits() as u64
        })
    }

    pub fn scale(self, a: u64, power: i32, round: Round) -> u64 {
        with_type!(self, F => F::from_bits(a.into()).scalbn_r(power.clamp(-9999, 9999), round).to_bits() as u64)
    }

    /// The mantissa's bits, and the exponent.
    pub fn split(self, a: u64) -> (u64, i32) {
        let mut exponent = 0;
        let mantissa =
            with_type!(self, F => F::from_bits(a.into()).frexp(&mut exponent).to_bits() as u64);
        (
            mantissa,
            if self.value(a).is_finite() {
                exponent
            } else {
                0
            },
        )
    }

    /// Whether each value in 64 bits is within `ulps` of the other's. All NaNs are alike.
    pub fn agree(self, a: u64, b: u64, ulps: u64) -> bool {
        a == b
            || self != Self::Integer
                && (0..64).step_by(self.bits() as usize).all(|shift| {
                    let (a, b) = (a >> shift & self.mask(), b >> shift & self.mask());
                    if self.is_nan(a) || self.is_nan(b) {
                        self.is_nan(a) && self.is_nan(b)
                    } else {
                        a.abs_diff(b) <= ulps
                    }
                })
    }
}
