//! gfx942's 8-bit formats, against tables of their values.

use crate::case::Case;
use crate::float::with_byte;
use crate::format::Format::{F32, Integer};
use crate::lanewise::{Lane, Shape};

/// The magnitudes of an 8-bit format, in order, and then the one that would come next.
fn byte_magnitudes(mantissa_bits: i32) -> Vec<f64> {
    let (steps, bias) = (1 << mantissa_bits, 1 << (6 - mantissa_bits));
    let magnitude = |code: i32| match (code / steps, f64::from(code % steps) / f64::from(steps)) {
        (0, fraction) => fraction * 2f64.powi(1 - bias),
        (exponent, fraction) => (1.0 + fraction) * 2f64.powi(exponent - bias),
    };
    (0..=128).map(magnitude).collect()
}

/// `is_up` says whether to round up, given the code below and the fraction of the gap above it.
fn to_byte(magnitudes: &[f64], value: f64, is_up: impl Fn(usize, f64) -> bool) -> u8 {
    const NAN: u8 = 0x80;
    let Some(above) = magnitudes
        .iter()
        .position(|&magnitude| magnitude > value.abs())
    else {
        return NAN;
    };
    let (low, high) = (magnitudes[above - 1], magnitudes[above]);
    match above - 1 + usize::from(is_up(above - 1, (value.abs() - low) / (high - low))) {
        0 => 0,
        128 => NAN,
        code => code as u8 | u8::from(value < 0.0) << 7,
    }
}

pub fn add_cases(cases: &mut Vec<Case>) {
    for (name, mantissa_bits) in [("fp8", 3), ("bf8", 2)] {
        let magnitudes: &[f64] = byte_magnitudes(mantissa_bits).leak();
        let widen = |bits: u64| match bits as u8 {
            0x80 => F32.nearest(f64::NAN),
            byte => F32.nearest(magnitudes[usize::from(byte % 128)]) | u64::from(byte >> 7) << 31,
        };
        let nearest = |bits| {
            let is_up = |below, gap| gap > 0.5 || gap == 0.5 && below % 2 == 1;
            u64::from(to_byte(magnitudes, F32.value(bits), is_up))
        };
        let randomly = move |l: Lane| {
            let noise =
                f64::from(l.b as u32 >> (9 + mantissa_bits)) / f64::from(1 << (23 - mantissa_bits));
            with_byte(
                l.old,
                2,
                to_byte(magnitudes, F32.value(l.a), |_, gap| gap + noise >= 1.0),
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
        cases.extend([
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
        ]);
    }
}
