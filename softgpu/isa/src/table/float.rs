//! Vector floating-point instructions and conversions.
//!
//! A kernel here rounds to nearest, keeps denormals, follows MODE.IEEE = 1 and raises nothing.
//! Lowering uses the precise function in any other mode.

use super::float_kernels::{self as fast, double, flush, narrow, single, widen};
use super::float_ops as ops;
use super::vector::flag::{
    ACCUMULATES, BFLOAT, CARRY_OUT, FLUSHES, INTEGER_EXCEPTIONS, KEEPS_HALF, LITERAL_ADDEND,
    LITERAL_FACTOR, READS_VCC, SILENT,
};
use super::vector::{Entry, FloatFn, Form, Vector};
use super::{ALL, GFX90A, GFX942, GFX950, VOP1, VOP2};
use crate::kernel::{Kernel, kernel};
use crate::lane::truncate;
use crate::operand::Ty::{self, F16, F16x2, F32, F64, I16, I32, U16, U32};
use crate::softfloat::{Format, Fpu};

const fn op(types: &[Ty], function: FloatFn) -> Vector {
    Vector::new(types).real(function)
}

const SAME: FloatFn = |_, a, _, _| a;
const ADD: FloatFn = |fpu, a, b, _| fpu.add(a, b);
const SUB: FloatFn = |fpu, a, b, _| fpu.sub(a, b);
const SUBREV: FloatFn = |fpu, a, b, _| fpu.sub(b, a);
const MUL: FloatFn = |fpu, a, b, _| fpu.mul(a, b);
const MIN: FloatFn = |fpu, a, b, _| ops::min(fpu, a, b);
const MAX: FloatFn = |fpu, a, b, _| ops::max(fpu, a, b);
const LDEXP: FloatFn = |fpu, a, power, _| fpu.scale(a, power as i32);
const TRUNC: FloatFn = |_, a, _, _| a.trunc();
const CEIL: FloatFn = |_, a, _, _| a.ceil();
const FLOOR: FloatFn = |_, a, _, _| a.floor();
const ROUND: FloatFn = |_, a, _, _| a.round_ties_even();
const EXP: FloatFn = |_, a, _, _| {
    if a.is_finite() {
        a.clamp(-999.0, 999.0)
    } else {
        a
    }
    .exp2()
};
const LOG: FloatFn = |fpu, a, _, _| ops::pole(fpu, a).log2();
const RCP: FloatFn = |fpu, a, _, _| 1.0 / ops::pole(fpu, a);
const RSQ: FloatFn = |fpu, a, _, _| 1.0 / ops::pole(fpu, a).sqrt();
const SQRT: FloatFn = |_, a, _, _| a.sqrt();
const MANTISSA: FloatFn = |_, a, _, _| ops::frexp(a).0;
const EXPONENT: FloatFn = |_, a, _, _| ops::frexp(a).1;

const F16_1: &[Ty] = &[F16; 2];
const F16_2: &[Ty] = &[F16; 3];
const F16_3: &[Ty] = &[F16; 4];
const F32_1: &[Ty] = &[F32; 2];
const F32_2: &[Ty] = &[F32; 3];
const F32_3: &[Ty] = &[F32; 4];
const F64_1: &[Ty] = &[F64; 2];
const F64_2: &[Ty] = &[F64; 3];
const F64_3: &[Ty] = &[F64; 4];

// Operations that several rows share.
const SUBTRACT: Kernel = kernel!(|a: f32, b: f32| -> f32 { a - b });
const ADD_F32: Vector =
    op(F32_2, ADD).fast(kernel!(|a: f32, b: f32| -> f32 { a + b }).or_negating(1, SUBTRACT));
const MUL_F32: Vector = op(F32_2, MUL).fast(kernel!(|a: f32, b: f32| -> f32 { a * b }));
const RCP_F32: Vector = op(F32_1, RCP)
    .with(FLUSHES)
    .fast(kernel!(|a: f32| -> f32 { flush(1.0 / flush(a)) }));
const MAD_F16: Vector = op(F16_3, ops::mad).with(FLUSHES);
const MAD_F32: Vector = op(F32_3, ops::mad).with(FLUSHES).fast(fast::MAD);
const ADD_F16: Vector = op(F16_2, ADD).fast(kernel!(|a: u32, b: u32| -> u32 {
    narrow(widen(a) + widen(b))
}));
const MUL_F16: Vector = op(F16_2, MUL).fast(kernel!(|a: u32, b: u32| -> u32 {
    narrow(widen(a) * widen(b))
}));
const FMA_F16: Vector = op(F16_3, Fpu::fma).fast(fast::FMA_HALF);
pub(crate) const FMA_F32: Vector = op(F32_3, Fpu::fma).fast(single::FMA);
const FMA_F64: Vector = op(F64_3, Fpu::fma).fast(double::FMA);
const DOT2: Vector = op(&[F32, F16x2, F16x2, F32], |_, a, b, c| {
    ops::dot2(Format::F16, a, b, c)
});
const DOT2_BF16: Vector = DOT2
    .real(|_, a, b, c| ops::dot2(Format::BF16, a, b, c))
    .with(BFLOAT);
pub(crate) const HALF_TO_SINGLE: Vector =
    op(&[F32, F16], SAME).fast(kernel!(|a: u32| -> f32 { widen(a) }));
pub(crate) const SINGLE_TO_HALF: Vector =
    op(&[F16, F32], SAME).fast(kernel!(|a: f32| -> u32 { narrow(a) }));

/// Applies the mode to a source, and raises what reading it raises.
pub(crate) const fn canonicalise(ty: Ty) -> Vector {
    op(&[ty, ty], SAME)
}

#[rustfmt::skip]
pub(super) static ROWS: &[Entry] = &[
    (ALL, VOP2 + 1, "v_add_f32", ADD_F32),
    (ALL, VOP2 + 2, "v_sub_f32", op(F32_2, SUB).fast(SUBTRACT)),
    (ALL, VOP2 + 3, "v_subrev_f32", op(F32_2, SUBREV).fast(kernel!(|a: f32, b: f32| -> f32 { b - a }))),
    (ALL, VOP2 + 4, "v_fmac_f64", FMA_F64.with(ACCUMULATES)),
    (ALL, VOP2 + 5, "v_mul_f32", MUL_F32),
    (ALL, VOP2 + 10, "v_min_f32", op(F32_2, MIN).fast(kernel!(|a: f32, b: f32| -> f32 { single::min(a, b) }))),
    (ALL, VOP2 + 11, "v_max_f32", op(F32_2, MAX).fast(kernel!(|a: f32, b: f32| -> f32 { single::max(a, b) }))),
    (GFX90A, VOP2 + 22, "v_mac_f32", MAD_F32.with(ACCUMULATES)),
    (GFX90A, VOP2 + 23, "v_madmk_f32", MAD_F32.with(LITERAL_FACTOR)),
    (GFX90A, VOP2 + 24, "v_madak_f32", MAD_F32.with(LITERAL_ADDEND)),
    (GFX942, VOP2 + 23, "v_fmamk_f32", FMA_F32.with(LITERAL_FACTOR)),
    (GFX942, VOP2 + 24, "v_fmaak_f32", FMA_F32.with(LITERAL_ADDEND)),
    (GFX950, VOP2 + 22, "v_dot2c_f32_bf16", DOT2_BF16.with(ACCUMULATES)),
    (ALL, VOP2 + 31, "v_add_f16", ADD_F16),
    (ALL, VOP2 + 32, "v_sub_f16", op(F16_2, SUB).fast(kernel!(|a: u32, b: u32| -> u32 { narrow(widen(a) - widen(b)) }))),
    (ALL, VOP2 + 33, "v_subrev_f16", op(F16_2, SUBREV)),
    (ALL, VOP2 + 34, "v_mul_f16", MUL_F16),
    (ALL, VOP2 + 35, "v_mac_f16", MAD_F16.with(ACCUMULATES)),
    (ALL, VOP2 + 36, "v_madmk_f16", MAD_F16.with(LITERAL_FACTOR)),
    (ALL, VOP2 + 37, "v_madak_f16", MAD_F16.with(LITERAL_ADDEND)),
    (ALL, VOP2 + 45, "v_max_f16", op(F16_2, MAX)),
    (ALL, VOP2 + 46, "v_min_f16", op(F16_2, MIN)),
    (ALL, VOP2 + 51, "v_ldexp_f16", op(&[F16, F16, I16], LDEXP)),
    (ALL, VOP2 + 55, "v_dot2c_f32_f16", DOT2.with(ACCUMULATES)),
    (ALL, VOP2 + 59, "v_fmac_f32", FMA_F32.with(ACCUMULATES)),
    (ALL, VOP2 + 60, "v_pk_fmac_f16", FMA_F16.with(ACCUMULATES).form(Form::Packed)),

    (ALL, VOP1 + 3, "v_cvt_i32_f64", op(&[I32, F64], SAME).fast(kernel!(|a: f64| -> i32 { a as i32 }))),
    (ALL, VOP1 + 4, "v_cvt_f64_i32", op(&[F64, I32], SAME).fast(kernel!(|a: i32| -> f64 { a.into() }))),
    (ALL, VOP1 + 5, "v_cvt_f32_i32", op(&[F32, I32], SAME).fast(kernel!(|a: i32| -> f32 { a as f32 }))),
    (ALL, VOP1 + 6, "v_cvt_f32_u32", op(&[F32, U32], SAME).fast(kernel!(|a: u32| -> f32 { a as f32 }))),
    (ALL, VOP1 + 7, "v_cvt_u32_f32", op(&[U32, F32], SAME).fast(fast::TO_UNSIGNED)),
    (ALL, VOP1 + 8, "v_cvt_i32_f32", op(&[I32, F32], SAME).fast(kernel!(|a: f32| -> i32 { truncate(a) }))),
    (ALL, VOP1 + 10, "v_cvt_f16_f32", SINGLE_TO_HALF),
    (ALL, VOP1 + 11, "v_cvt_f32_f16", HALF_TO_SINGLE),
    (ALL, VOP1 + 12, "v_cvt_rpi_i32_f32", op(&[I32, F32], |_, a, _, _| (a + 0.5).floor())),
    (ALL, VOP1 + 13, "v_cvt_flr_i32_f32", op(&[I32, F32], FLOOR)),
    (ALL, VOP1 + 14, "v_cvt_off_f32_i4", op(&[F32, U32], |_, a, _, _| f64::from((a as u32 as i32) << 28 >> 28) / 16.0)),
    (ALL, VOP1 + 15, "v_cvt_f32_f64", op(&[F32, F64], SAME).fast(kernel!(|a: f64| -> f32 { a as f32 }))),
    (ALL, VOP1 + 16, "v_cvt_f64_f32", op(&[F64, F32], SAME).fast(kernel!(|a: f32| -> f64 { a.into() }))),
    (ALL, VOP1 + 17, "v_cvt_f32_ubyte0", op(&[F32, U32], |_, a, _, _| (a as u32 & 0xff).into()).fast(kernel!(|a: i32| -> f32 { (a & 0xff) as f32 }))),
    (ALL, VOP1 + 18, "v_cvt_f32_ubyte1", op(&[F32, U32], |_, a, _, _| (a as u32 >> 8 & 0xff).into())),
    (ALL, VOP1 + 19, "v_cvt_f32_ubyte2", op(&[F32, U32], |_, a, _, _| (a as u32 >> 16 & 0xff).into())),
    (ALL, VOP1 + 20, "v_cvt_f32_ubyte3", op(&[F32, U32], |_, a, _, _| (a as u32 >> 24).into())),
    (ALL, VOP1 + 21, "v_cvt_u32_f64", op(&[U32, F64], SAME).fast(kernel!(|a: f64| -> u32 { a as u32 }))),
    (ALL, VOP1 + 22, "v_cvt_f64_u32", op(&[F64, U32], SAME).fast(kernel!(|a: u32| -> f64 { a.into() }))),
    (ALL, VOP1 + 23, "v_trunc_f64", op(F64_1, TRUNC).fast(kernel!(|a: f64| -> f64 { a.trunc() }))),
    (ALL, VOP1 + 24, "v_ceil_f64", op(F64_1, CEIL)),
    (ALL, VOP1 + 25, "v_rndne_f64", op(F64_1, ROUND).fast(kernel!(|a: f64| -> f64 { a.round_ties_even() }))),
    (ALL, VOP1 + 26, "v_floor_f64", op(F64_1, FLOOR).fast(kernel!(|a: f64| -> f64 { a.floor() }))),
    (ALL, VOP1 + 27, "v_fract_f32", op(F32_1, ops::fract).fast(single::FRACT)),
    (ALL, VOP1 + 28, "v_trunc_f32", op(F32_1, TRUNC).fast(kernel!(|a: f32| -> f32 { a.trunc() }))),
    (ALL, VOP1 + 29, "v_ceil_f32", op(F32_1, CEIL).fast(kernel!(|a: f32| -> f32 { a.ceil() }))),
    (ALL, VOP1 + 30, "v_rndne_f32", op(F32_1, ROUND).fast(kernel!(|a: f32| -> f32 { a.round_ties_even() }))),
    (ALL, VOP1 + 31, "v_floor_f32", op(F32_1, FLOOR).fast(kernel!(|a: f32| -> f32 { a.floor() }))),
    (ALL, VOP1 + 32, "v_exp_f32", op(F32_1, EXP).with(FLUSHES).fast(kernel!(|a: f32| -> f32 { flush(f64::from(a).exp2() as f32) }))),
    (ALL, VOP1 + 33, "v_log_f32", op(F32_1, LOG).with(FLUSHES).fast(kernel!(|a: f32| -> f32 { f64::from(flush(a)).log2() as f32 }))),
    (ALL, VOP1 + 34, "v_rcp_f32", RCP_F32),
    (ALL, VOP1 + 35, "v_rcp_iflag_f32", RCP_F32.with(INTEGER_EXCEPTIONS)),
    (ALL, VOP1 + 36, "v_rsq_f32", op(F32_1, RSQ).with(FLUSHES).fast(kernel!(|a: f32| -> f32 { (1.0 / f64::from(flush(a)).sqrt()) as f32 }))),
    (ALL, VOP1 + 37, "v_rcp_f64", op(F64_1, RCP).fast(kernel!(|a: f64| -> f64 { 1.0 / a }))),
    (ALL, VOP1 + 38, "v_rsq_f64", op(F64_1, RSQ).fast(kernel!(|a: f64| -> f64 { 1.0 / a.sqrt() }))),
    (ALL, VOP1 + 39, "v_sqrt_f32", op(F32_1, SQRT).with(FLUSHES).fast(kernel!(|a: f32| -> f32 { flush(a).sqrt() }))),
    (ALL, VOP1 + 40, "v_sqrt_f64", op(F64_1, SQRT)),
    (ALL, VOP1 + 41, "v_sin_f32", op(F32_1, ops::sin)),
    (ALL, VOP1 + 42, "v_cos_f32", op(F32_1, ops::cos)),
    (ALL, VOP1 + 48, "v_frexp_exp_i32_f64", op(&[I32, F64], EXPONENT).fast(double::EXPONENT)),
    (ALL, VOP1 + 49, "v_frexp_mant_f64", op(F64_1, MANTISSA).fast(double::MANTISSA)),
    (ALL, VOP1 + 50, "v_fract_f64", op(F64_1, ops::fract).fast(double::FRACT)),
    (ALL, VOP1 + 51, "v_frexp_exp_i32_f32", op(&[I32, F32], EXPONENT).fast(single::EXPONENT)),
    (ALL, VOP1 + 52, "v_frexp_mant_f32", op(F32_1, MANTISSA).fast(single::MANTISSA)),
    (ALL, VOP1 + 57, "v_cvt_f16_u16", op(&[F16, U16], SAME)),
    (ALL, VOP1 + 58, "v_cvt_f16_i16", op(&[F16, I16], SAME)),
    (ALL, VOP1 + 59, "v_cvt_u16_f16", op(&[U16, F16], SAME)),
    (ALL, VOP1 + 60, "v_cvt_i16_f16", op(&[I16, F16], SAME)),
    (ALL, VOP1 + 61, "v_rcp_f16", op(F16_1, RCP)),
    (ALL, VOP1 + 62, "v_sqrt_f16", op(F16_1, SQRT)),
    (ALL, VOP1 + 63, "v_rsq_f16", op(F16_1, RSQ)),
    (ALL, VOP1 + 64, "v_log_f16", op(F16_1, LOG)),
    (ALL, VOP1 + 65, "v_exp_f16", op(F16_1, EXP)),
    (ALL, VOP1 + 66, "v_frexp_mant_f16", op(F16_1, MANTISSA)),
    (ALL, VOP1 + 67, "v_frexp_exp_i16_f16", op(&[I16, F16], EXPONENT)),
    (ALL, VOP1 + 68, "v_floor_f16", op(F16_1, FLOOR)),
    (ALL, VOP1 + 69, "v_ceil_f16", op(F16_1, CEIL)),
    (ALL, VOP1 + 70, "v_trunc_f16", op(F16_1, TRUNC)),
    (ALL, VOP1 + 71, "v_rndne_f16", op(F16_1, ROUND)),
    (ALL, VOP1 + 72, "v_fract_f16", op(F16_1, ops::fract)),
    (ALL, VOP1 + 73, "v_sin_f16", op(F16_1, ops::sin)),
    (ALL, VOP1 + 74, "v_cos_f16", op(F16_1, ops::cos)),
    (ALL, VOP1 + 77, "v_cvt_norm_i16_f16", op(&[U16, F16], |_, a, _, _| ops::signed_norm(a).into())),
    (ALL, VOP1 + 78, "v_cvt_norm_u16_f16", op(&[U16, F16], |_, a, _, _| ops::unsigned_norm(a).into())),
    (GFX950, VOP1 + 91, "v_cvt_f32_bf16", Vector::new(&[F32, F16]).with(BFLOAT).fast(kernel!(|a: u32| -> u32 { a << 16 }))),

    (GFX90A, 448, "v_mad_legacy_f32", op(F32_3, ops::legacy_mad).with(FLUSHES)),
    (GFX90A, 449, "v_mad_f32", MAD_F32),
    (ALL, 459, "v_fma_f32", FMA_F32),
    (ALL, 460, "v_fma_f64", FMA_F64),
    (ALL, 464, "v_min3_f32", op(F32_3, ops::min3).fast(kernel!(|a: f32, b: f32, c: f32| -> f32 { single::min(single::min(a, b), c) }))),
    (ALL, 467, "v_max3_f32", op(F32_3, ops::max3).fast(kernel!(|a: f32, b: f32, c: f32| -> f32 { single::max(single::max(a, b), c) }))),
    (ALL, 470, "v_med3_f32", op(F32_3, ops::median).fast(fast::MEDIAN)),
    (ALL, 477, "v_cvt_pk_u8_f32", op(&[U32, F32, U32, U32], ops::insert_byte)),
    (ALL, 478, "v_div_fixup_f32", op(F32_3, ops::div_fixup).fast(single::DIV_FIXUP)),
    (ALL, 479, "v_div_fixup_f64", op(F64_3, ops::div_fixup).fast(double::DIV_FIXUP)),
    (ALL, 480, "v_div_scale_f32", op(F32_3, ops::div_scale).fast(single::DIV_SCALE).with(CARRY_OUT | SILENT)),
    (ALL, 481, "v_div_scale_f64", op(F64_3, ops::div_scale).fast(double::DIV_SCALE).with(CARRY_OUT | SILENT)),
    (ALL, 482, "v_div_fmas_f32", FMA_F32.real(ops::div_fmas).with(READS_VCC)),
    (ALL, 483, "v_div_fmas_f64", FMA_F64.real(ops::div_fmas).with(READS_VCC)),
    (ALL, 490, "v_mad_legacy_f16", MAD_F16),
    (ALL, 494, "v_fma_legacy_f16", FMA_F16),
    (ALL, 495, "v_div_fixup_legacy_f16", op(F16_3, ops::div_fixup)),
    (ALL, 496, "v_cvt_pkaccum_u8_f32", op(&[U32, F32, U32, U32], ops::insert_byte).with(ACCUMULATES)),
    (ALL, 500, "v_min3_f16", op(F16_3, ops::min3).with(KEEPS_HALF)),
    (ALL, 503, "v_max3_f16", op(F16_3, ops::max3).with(KEEPS_HALF)),
    (ALL, 506, "v_med3_f16", op(F16_3, ops::median).with(KEEPS_HALF)),
    (ALL, 515, "v_mad_f16", MAD_F16.with(KEEPS_HALF)),
    (ALL, 518, "v_fma_f16", FMA_F16.with(KEEPS_HALF)),
    (ALL, 519, "v_div_fixup_f16", op(F16_3, ops::div_fixup).with(KEEPS_HALF)),
    (GFX950, 615, "v_cvt_pk_f16_f32", op(&[U32, F32, F32], |fpu, a, b, _| ops::nearest_pair(fpu, Format::F16, a, b)).fast(kernel!(|a: f32, b: f32| -> u32 { narrow(a) | narrow(b) << 16 }))),
    (GFX950, 616, "v_cvt_pk_bf16_f32", op(&[U32, F32, F32], |fpu, a, b, _| ops::nearest_pair(fpu, Format::BF16, a, b)).fast(kernel!(|a: f32, b: f32| -> u32 { fast::to_bfloat(a) | fast::to_bfloat(b) << 16 }))),
    (ALL, 640, "v_add_f64", op(F64_2, ADD).fast(kernel!(|a: f64, b: f64| -> f64 { a + b }))),
    (ALL, 641, "v_mul_f64", op(F64_2, MUL).fast(kernel!(|a: f64, b: f64| -> f64 { a * b }))),
    (ALL, 642, "v_min_f64", op(F64_2, MIN).fast(kernel!(|a: f64, b: f64| -> f64 { double::min(a, b) }))),
    (ALL, 643, "v_max_f64", op(F64_2, MAX).fast(kernel!(|a: f64, b: f64| -> f64 { double::max(a, b) }))),
    (ALL, 644, "v_ldexp_f64", op(&[F64, F64, I32], LDEXP)),
    (ALL, 648, "v_ldexp_f32", op(&[F32, F32, I32], LDEXP).fast(kernel!(|a: f32, power: i32| -> f32 { (f64::from(a) * crate::softfloat::power_of_two(power.clamp(-400, 400))) as f32 }))),
    (ALL, 658, "v_trig_preop_f64", op(&[F64, F64, U32], ops::trig_preop)),
    (ALL, 660, "v_cvt_pknorm_i16_f32", op(&[U32, F32, F32], |_, a, b, _| ops::halves(a, b, ops::signed_norm))),
    (ALL, 661, "v_cvt_pknorm_u16_f32", op(&[U32, F32, F32], |_, a, b, _| ops::halves(a, b, ops::unsigned_norm))),
    (ALL, 662, "v_cvt_pkrtz_f16_f32", op(&[U32, F32, F32], |fpu, a, b, _| ops::halves(a, b, |x| ops::truncated_half(fpu, x)))),
    (ALL, 665, "v_cvt_pknorm_i16_f16", op(&[U32, F16, F16], |_, a, b, _| ops::halves(a, b, ops::signed_norm))),
    (ALL, 666, "v_cvt_pknorm_u16_f16", op(&[U32, F16, F16], |_, a, b, _| ops::halves(a, b, ops::unsigned_norm))),
    (ALL, 673, "v_mul_legacy_f32", op(F32_2, ops::legacy_mul)),
    (GFX950, 680, "v_minimum3_f32", op(F32_3, ops::minimum3)),
    (GFX950, 681, "v_maximum3_f32", op(F32_3, ops::maximum3)),
];

#[rustfmt::skip]
pub(super) static PACKED_ROWS: &[Entry] = &[
    (ALL, 14, "v_pk_fma_f16", FMA_F16.form(Form::Packed)),
    (ALL, 15, "v_pk_add_f16", ADD_F16.form(Form::Packed)),
    (ALL, 16, "v_pk_mul_f16", MUL_F16.form(Form::Packed)),
    (ALL, 17, "v_pk_min_f16", op(F16_2, MIN).form(Form::Packed)),
    (ALL, 18, "v_pk_max_f16", op(F16_2, MAX).form(Form::Packed)),
    (GFX950, 26, "v_dot2_f32_bf16", DOT2_BF16),
    (GFX950, 27, "v_pk_minimum3_f16", op(F16_3, ops::minimum3).form(Form::Packed)),
    (GFX950, 28, "v_pk_maximum3_f16", op(F16_3, ops::maximum3).form(Form::Packed)),
    (ALL, 32, "v_fma_mix_f32", Vector::new(F32_3).form(Form::Mixed { high: false })),
    (ALL, 33, "v_fma_mixlo_f16", Vector::new(&[F16, F32, F32, F32]).form(Form::Mixed { high: false })),
    (ALL, 34, "v_fma_mixhi_f16", Vector::new(&[F16, F32, F32, F32]).form(Form::Mixed { high: true })),
    (ALL, 35, "v_dot2_f32_f16", DOT2),
    (ALL, 48, "v_pk_fma_f32", FMA_F32.form(Form::Packed)),
    (ALL, 49, "v_pk_mul_f32", MUL_F32.form(Form::Packed)),
    (ALL, 50, "v_pk_add_f32", ADD_F32.form(Form::Packed)),
];
