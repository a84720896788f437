//! The formats of 8 bits and fewer, against tables of their values.

use softgpu_isa::Arch;

use crate::case::Case;
use crate::float::with_byte;
use crate::format::Format::{F32, Integer};
use crate::lanewise::{Lane, Shape};

/// `fp8`, `bf8`, `fp6`, `bf6` or `fp4`. gfx942 has its own formats, and later chips the Open Compute Project's.
#[derive(Clone, Copy)]
pub struct Byte {
    bits: i32,
    pub mantissa_bits: i32,
    is_ocp: bool,
}

impl Byte {
    pub fn of(arch: Arch, name: &str) -> Self {
        Self {
            bits: name[2..].parse().unwrap(),
            mantissa_bits: match name {
                "fp4" => 1,
                "fp6" | "fp8" => 3,
                _ => 2,
            },
            is_ocp: arch != Arch::Gfx942,
        }
    }

    /// The magnitude of `code`, if every code were a number.
    fn magnitude(self, code: i32) -> f64 {
        let steps = 1 << self.mantissa_bits;
        let bias = (1 << (self.bits - 2 - self.mantissa_bits)) - i32::from(self.is_ocp);
        match (code / steps, f64::from(code % steps) / f64::from(steps)) {
            (0, fraction) => fraction * 2f64.powi(1 - bias),
            (exponent, fraction) => (1.0 + fraction) * 2f64.powi(exponent - bias),
        }
    }

    /// The code after that of the greatest number, which is what an overflow gives.
    fn limit(self) -> i32 {
        match (self.is_ocp, self.mantissa_bits) {
            _ if self.bits < 8 => 1 << (self.bits - 1),
            (false, _) => 0x80,
            (true, 3) => 0x7f,
            (true, _) => 0x7c,
        }
    }

    pub fn value(self, byte: u8) -> f64 {
        let minus = 1 << (self.bits - 1);
        let (code, sign) = (
            i32::from(byte % minus),
            if byte & minus == 0 { 1.0 } else { -1.0 },
        );
        match code {
            0 if byte == 0x80 && !self.is_ocp => f64::NAN,
            _ if code < self.limit() => sign * self.magnitude(code),
            0x7c => sign * f64::INFINITY,
            _ => f64::NAN,
        }
    }

    /// `is_up` says whether to round up, given the code below and the fraction of the gap above it.
    pub fn round(self, value: f64, is_up: impl Fn(i32, f64) -> bool) -> u8 {
        let above = (1..=self.limit()).find(|&code| self.magnitude(code) > value.abs());
        let code = match above {
            _ if value.is_nan() && self.limit() == 0x7c => 0x7e,
            None => self.limit(),
            Some(above) => {
                let (low, high) = (self.magnitude(above - 1), self.magnitude(above));
                above - 1 + i32::from(is_up(above - 1, (value.abs() - low) / (high - low)))
            }
        };
        // The narrowest have no code for an overflow.
        let code = code - i32::from(self.bits < 8 && code == self.limit());
        code as u8
            | u8::from(value.is_sign_negative() && (self.is_ocp || code != 0)) << (self.bits - 1)
    }
}

pub fn add_cases(cases: &mut Vec<Case>) {
    for (arch, name) in [Arch::Gfx942, Arch::Gfx950, Arch::Gfx1201]
        .into_iter()
        .flat_map(|arch| [(arch, "fp8"), (arch, "bf8")])
    {
        let format = Byte::of(arch, name);
        let widen = move |bits: u64| F32.nearest(format.value(bits as u8));
        let nearest = move |bits| {
            let is_up = |below, gap| gap > 0.5 || gap == 0.5 && below % 2 == 1;
            u64::from(format.round(F32.value(bits), is_up))
        };
        let randomly = move |l: Lane| {
            let dropped = 23 - format.mantissa_bits;
            let noise = f64::from(l.b as u32 >> (32 - dropped)) / f64::from(1 << dropped);
            with_byte(
                l.old,
                2,
                format.round(F32.value(l.a), |_, gap| gap + noise >= 1.0),
            )
        };
        let widening = Shape {
            output: F32,
            ..Shape::of(Integer)
        };
        let narrowing = Shape {
            output: Integer,
            ..Shape::of(F32)
        };
        let own = [
            widening.case(format!("v_cvt_f32_{name} v0, v2"), move |l| widen(l.a)),
            widening.case(
                format!("v_cvt_f32_{name}_sdwa v0, v2 src0_sel:BYTE_2"),
                move |l| widen(l.a >> 16),
            ),
            widening.case(
                format!("v_cvt_f32_{name}_sdwa v0, v2 clamp src0_sel:BYTE_1"),
                move |l| match F32.value(widen(l.a >> 8)) {
                    value if value > 0.0 => F32.nearest(value.min(1.0)),
                    _ => 0,
                },
            ),
            widening.case(
                format!("v_cvt_pk_f32_{name}_sdwa v[0:1], v2 src0_sel:WORD_1"),
                move |l| widen(l.a >> 16) | widen(l.a >> 24) << 32,
            ),
            narrowing.case(
                format!("v_cvt_pk_{name}_f32 v0, v2, v4 op_sel:[0,0,1]"),
                move |l| l.old & 0xffff | nearest(l.a) << 16 | nearest(l.b) << 24,
            ),
            narrowing.case(
                format!("v_cvt_sr_{name}_f32 v0, v2, v4 op_sel:[0,0,0,1]"),
                randomly,
            ),
        ];
        let dot = |other: &str| {
            let other_format = Byte::of(arch, other);
            let shape = Shape {
                inputs: [Integer, Integer, F32],
                ..widening
            };
            shape.case(
                format!("v_dot4_f32_{name}_{other} v0, v2, v4, v6"),
                move |l| {
                    let products = [0, 8, 16, 24].map(|at| {
                        format.value((l.a >> at) as u8) * other_format.value((l.b >> at) as u8)
                    });
                    F32.nearest(products.iter().sum::<f64>() + F32.value(l.c))
                },
            )
        };
        let newest = [
            widening.case(format!("v_cvt_f32_{name} v0, v2 byte_sel:1"), move |l| {
                widen(l.a >> 8)
            }),
            widening.case(format!("v_cvt_f32_{name} v0, v2 byte_sel:2"), move |l| {
                widen(l.a >> 16)
            }),
            widening.case(format!("v_cvt_pk_f32_{name} v[0:1], v2.h"), move |l| {
                widen(l.a >> 16) | widen(l.a >> 24) << 32
            }),
            narrowing.case(
                format!("v_cvt_sr_{name}_f32 v0, v2, v4 byte_sel:2"),
                randomly,
            ),
            dot("fp8"),
            dot("bf8"),
        ];
        let newest = newest.into_iter().filter(|_| arch == Arch::Gfx1201);
        cases.extend(own.into_iter().chain(newest).map(|case| case.only_on(arch)));
    }
}
