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
use crate::kernel::{Kernel, kernel};
use crate::lane::truncate;
use crate::operand::Ty::{self, Bf16, F16, F16x2, F32, F64, I16, I32, U16, U32};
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
const MIN_NUMBER: FloatFn = |fpu, a, b, c| ops::of_numbers(MIN, fpu, [a, b, c]);
const MAX_NUMBER: FloatFn = |fpu, a, b, c| ops::of_numbers(MAX, fpu, [a, b, c]);
const MINIMUM: FloatFn = |fpu, a, b, _| ops::minimum3(fpu, a, b, b);
const MAXIMUM: FloatFn = |fpu, a, b, _| ops::maximum3(fpu, a, b, b);
const MIN_MAX: FloatFn = |fpu, a, b, c| ops::max(fpu, ops::min(fpu, a, b), c);
const MAX_MIN: FloatFn = |fpu, a, b, c| ops::min(fpu, ops::max(fpu, a, b), c);
const MIN3_NUMBER: FloatFn = |fpu, a, b, c| ops::of_numbers(ops::min3, fpu, [a, b, c]);
const MAX3_NUMBER: FloatFn = |fpu, a, b, c| ops::of_numbers(ops::max3, fpu, [a, b, c]);
const MEDIAN_NUMBER: FloatFn = |fpu, a, b, c| ops::of_numbers(ops::median, fpu, [a, b, c]);
const MIN_MAX_NUMBER: FloatFn = |fpu, a, b, c| ops::of_numbers(MIN_MAX, fpu, [a, b, c]);
const MAX_MIN_NUMBER: FloatFn = |fpu, a, b, c| ops::of_numbers(MAX_MIN, fpu, [a, b, c]);
const MINIMUM_MAXIMUM: FloatFn = |fpu, a, b, c| {
    let least = MINIMUM(fpu, a, b, b);
    MAXIMUM(fpu, least, c, c)
};
const MAXIMUM_MINIMUM: FloatFn = |fpu, a, b, c| {
    let most = MAXIMUM(fpu, a, b, b);
    MINIMUM(fpu, most, c, c)
};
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
    ("v_add_f32", ADD_F32),
    ("v_sub_f32", op(F32_2, SUB).fast(SUBTRACT)),
    ("v_subrev_f32", op(F32_2, SUBREV).fast(kernel!(|a: f32, b: f32| -> f32 { b - a }))),
    ("v_fmac_f64", FMA_F64.with(ACCUMULATES)),
    ("v_mul_f32", MUL_F32),
    ("v_min_f32", op(F32_2, MIN).fast(kernel!(|a: f32, b: f32| -> f32 { single::min(a, b) }))),
    ("v_max_f32", op(F32_2, MAX).fast(kernel!(|a: f32, b: f32| -> f32 { single::max(a, b) }))),
    ("v_mac_f32", MAD_F32.with(ACCUMULATES)),
    ("v_madmk_f32", MAD_F32.with(LITERAL_FACTOR)),
    ("v_madak_f32", MAD_F32.with(LITERAL_ADDEND)),
    ("v_fmamk_f32", FMA_F32.with(LITERAL_FACTOR)),
    ("v_fmaak_f32", FMA_F32.with(LITERAL_ADDEND)),
    ("v_dot2c_f32_bf16", DOT2_BF16.with(ACCUMULATES)),
    ("v_add_f16", ADD_F16),
    ("v_sub_f16", op(F16_2, SUB).fast(kernel!(|a: u32, b: u32| -> u32 { narrow(widen(a) - widen(b)) }))),
    ("v_subrev_f16", op(F16_2, SUBREV)),
    ("v_mul_f16", MUL_F16),
    ("v_mac_f16", MAD_F16.with(ACCUMULATES)),
    ("v_madmk_f16", MAD_F16.with(LITERAL_FACTOR)),
    ("v_madak_f16", MAD_F16.with(LITERAL_ADDEND)),
    ("v_max_f16", op(F16_2, MAX)),
    ("v_min_f16", op(F16_2, MIN)),
    ("v_ldexp_f16", op(&[F16, F16, I16], LDEXP)),
    ("v_dot2c_f32_f16", DOT2.with(ACCUMULATES)),
    ("v_fmac_f32", FMA_F32.with(ACCUMULATES)),
    ("v_pk_fmac_f16", FMA_F16.with(ACCUMULATES).form(Form::Packed)),

    ("v_cvt_i32_f64", op(&[I32, F64], SAME).fast(kernel!(|a: f64| -> i32 { a as i32 }))),
    ("v_cvt_f64_i32", op(&[F64, I32], SAME).fast(kernel!(|a: i32| -> f64 { a.into() }))),
    ("v_cvt_f32_i32", op(&[F32, I32], SAME).fast(kernel!(|a: i32| -> f32 { a as f32 }))),
    ("v_cvt_f32_u32", op(&[F32, U32], SAME).fast(kernel!(|a: u32| -> f32 { a as f32 }))),
    ("v_cvt_u32_f32", op(&[U32, F32], SAME).fast(fast::TO_UNSIGNED)),
    ("v_cvt_i32_f32", op(&[I32, F32], SAME).fast(kernel!(|a: f32| -> i32 { truncate(a) }))),
    ("v_cvt_f16_f32", SINGLE_TO_HALF),
    ("v_cvt_f32_f16", HALF_TO_SINGLE),
    ("v_cvt_rpi_i32_f32", op(&[I32, F32], |_, a, _, _| (a + 0.5).floor())),
    ("v_cvt_flr_i32_f32", op(&[I32, F32], FLOOR)),
    ("v_cvt_off_f32_i4", op(&[F32, U32], |_, a, _, _| f64::from((a as u32 as i32) << 28 >> 28) / 16.0)),
    ("v_cvt_f32_f64", op(&[F32, F64], SAME).fast(kernel!(|a: f64| -> f32 { a as f32 }))),
    ("v_cvt_f64_f32", op(&[F64, F32], SAME).fast(kernel!(|a: f32| -> f64 { a.into() }))),
    ("v_cvt_f32_ubyte0", op(&[F32, U32], |_, a, _, _| (a as u32 & 0xff).into()).fast(kernel!(|a: i32| -> f32 { (a & 0xff) as f32 }))),
    ("v_cvt_f32_ubyte1", op(&[F32, U32], |_, a, _, _| (a as u32 >> 8 & 0xff).into())),
    ("v_cvt_f32_ubyte2", op(&[F32, U32], |_, a, _, _| (a as u32 >> 16 & 0xff).into())),
    ("v_cvt_f32_ubyte3", op(&[F32, U32], |_, a, _, _| (a as u32 >> 24).into())),
    ("v_cvt_u32_f64", op(&[U32, F64], SAME).fast(kernel!(|a: f64| -> u32 { a as u32 }))),
    ("v_cvt_f64_u32", op(&[F64, U32], SAME).fast(kernel!(|a: u32| -> f64 { a.into() }))),
    ("v_trunc_f64", op(F64_1, TRUNC).fast(kernel!(|a: f64| -> f64 { a.trunc() }))),
    ("v_ceil_f64", op(F64_1, CEIL)),
    ("v_rndne_f64", op(F64_1, ROUND).fast(kernel!(|a: f64| -> f64 { a.round_ties_even() }))),
    ("v_floor_f64", op(F64_1, FLOOR).fast(kernel!(|a: f64| -> f64 { a.floor() }))),
    ("v_fract_f32", op(F32_1, ops::fract).fast(single::FRACT)),
    ("v_trunc_f32", op(F32_1, TRUNC).fast(kernel!(|a: f32| -> f32 { a.trunc() }))),
    ("v_ceil_f32", op(F32_1, CEIL).fast(kernel!(|a: f32| -> f32 { a.ceil() }))),
    ("v_rndne_f32", op(F32_1, ROUND).fast(kernel!(|a: f32| -> f32 { a.round_ties_even() }))),
    ("v_floor_f32", op(F32_1, FLOOR).fast(kernel!(|a: f32| -> f32 { a.floor() }))),
    ("v_exp_f32", op(F32_1, EXP).with(FLUSHES).fast(kernel!(|a: f32| -> f32 { flush(f64::from(a).exp2() as f32) }))),
    ("v_log_f32", op(F32_1, LOG).with(FLUSHES).fast(kernel!(|a: f32| -> f32 { f64::from(flush(a)).log2() as f32 }))),
    ("v_rcp_f32", RCP_F32),
    ("v_rcp_iflag_f32", RCP_F32.with(INTEGER_EXCEPTIONS)),
    ("v_rsq_f32", op(F32_1, RSQ).with(FLUSHES).fast(kernel!(|a: f32| -> f32 { (1.0 / f64::from(flush(a)).sqrt()) as f32 }))),
    ("v_rcp_f64", op(F64_1, RCP).fast(kernel!(|a: f64| -> f64 { 1.0 / a }))),
    ("v_rsq_f64", op(F64_1, RSQ).fast(kernel!(|a: f64| -> f64 { 1.0 / a.sqrt() }))),
    ("v_sqrt_f32", op(F32_1, SQRT).with(FLUSHES).fast(kernel!(|a: f32| -> f32 { flush(a).sqrt() }))),
    ("v_sqrt_f64", op(F64_1, SQRT)),
    ("v_sin_f32", op(F32_1, ops::sin)),
    ("v_cos_f32", op(F32_1, ops::cos)),
    ("v_frexp_exp_i32_f64", op(&[I32, F64], EXPONENT).fast(double::EXPONENT)),
    ("v_frexp_mant_f64", op(F64_1, MANTISSA).fast(double::MANTISSA)),
    ("v_fract_f64", op(F64_1, ops::fract).fast(double::FRACT)),
    ("v_frexp_exp_i32_f32", op(&[I32, F32], EXPONENT).fast(single::EXPONENT)),
    ("v_frexp_mant_f32", op(F32_1, MANTISSA).fast(single::MANTISSA)),
    ("v_cvt_f16_u16", op(&[F16, U16], SAME)),
    ("v_cvt_f16_i16", op(&[F16, I16], SAME)),
    ("v_cvt_u16_f16", op(&[U16, F16], SAME)),
    ("v_cvt_i16_f16", op(&[I16, F16], SAME)),
    ("v_rcp_f16", op(F16_1, RCP)),
    ("v_sqrt_f16", op(F16_1, SQRT)),
    ("v_rsq_f16", op(F16_1, RSQ)),
    ("v_log_f16", op(F16_1, LOG)),
    ("v_exp_f16", op(F16_1, EXP)),
    ("v_frexp_mant_f16", op(F16_1, MANTISSA)),
    ("v_frexp_exp_i16_f16", op(&[I16, F16], EXPONENT)),
    ("v_floor_f16", op(F16_1, FLOOR)),
    ("v_ceil_f16", op(F16_1, CEIL)),
    ("v_trunc_f16", op(F16_1, TRUNC)),
    ("v_rndne_f16", op(F16_1, ROUND)),
    ("v_fract_f16", op(F16_1, ops::fract)),
    ("v_sin_f16", op(F16_1, ops::sin)),
    ("v_cos_f16", op(F16_1, ops::cos)),
    ("v_cvt_norm_i16_f16", op(&[U16, F16], |_, a, _, _| ops::signed_norm(a).into())),
    ("v_cvt_norm_u16_f16", op(&[U16, F16], |_, a, _, _| ops::unsigned_norm(a).into())),
    ("v_cvt_f32_bf16", Vector::new(&[F32, F16]).with(BFLOAT).fast(kernel!(|a: u32| -> u32 { a << 16 }))),

    ("v_mad_legacy_f32", op(F32_3, ops::legacy_mad).with(FLUSHES)),
    ("v_mad_f32", MAD_F32),
    ("v_fma_f32", FMA_F32),
    ("v_fma_f64", FMA_F64),
    ("v_min3_f32", op(F32_3, ops::min3).fast(kernel!(|a: f32, b: f32, c: f32| -> f32 { single::min(single::min(a, b), c) }))),
    ("v_max3_f32", op(F32_3, ops::max3).fast(kernel!(|a: f32, b: f32, c: f32| -> f32 { single::max(single::max(a, b), c) }))),
    ("v_med3_f32", op(F32_3, ops::median).fast(fast::MEDIAN)),
    ("v_cvt_pk_u8_f32", op(&[U32, F32, U32, U32], ops::insert_byte)),
    ("v_div_fixup_f32", op(F32_3, ops::div_fixup).fast(single::DIV_FIXUP)),
    ("v_div_fixup_f64", op(F64_3, ops::div_fixup).fast(double::DIV_FIXUP)),
    ("v_div_scale_f32", op(F32_3, ops::div_scale).fast(single::DIV_SCALE).with(CARRY_OUT | SILENT)),
    ("v_div_scale_f64", op(F64_3, ops::div_scale).fast(double::DIV_SCALE).with(CARRY_OUT | SILENT)),
    ("v_div_fmas_f32", FMA_F32.real(ops::div_fmas).with(READS_VCC)),
    ("v_div_fmas_f64", FMA_F64.real(ops::div_fmas).with(READS_VCC)),
    ("v_mad_legacy_f16", MAD_F16),
    ("v_fma_legacy_f16", FMA_F16),
    ("v_div_fixup_legacy_f16", op(F16_3, ops::div_fixup)),
    ("v_cvt_pkaccum_u8_f32", op(&[U32, F32, U32, U32], ops::insert_byte).with(ACCUMULATES)),
    ("v_min3_f16", op(F16_3, ops::min3).with(KEEPS_HALF)),
    ("v_max3_f16", op(F16_3, ops::max3).with(KEEPS_HALF)),
    ("v_med3_f16", op(F16_3, ops::median).with(KEEPS_HALF)),
    ("v_mad_f16", MAD_F16.with(KEEPS_HALF)),
    ("v_fma_f16", FMA_F16.with(KEEPS_HALF)),
    ("v_div_fixup_f16", op(F16_3, ops::div_fixup).with(KEEPS_HALF)),
    ("v_cvt_pk_f16_f32", op(&[U32, F32, F32], |fpu, a, b, _| ops::nearest_pair(fpu, Format::F16, a, b)).fast(kernel!(|a: f32, b: f32| -> u32 { narrow(a) | narrow(b) << 16 }))),
    ("v_cvt_pk_bf16_f32", op(&[U32, F32, F32], |fpu, a, b, _| ops::nearest_pair(fpu, Format::BF16, a, b)).fast(kernel!(|a: f32, b: f32| -> u32 { fast::to_bfloat(a) | fast::to_bfloat(b) << 16 }))),
    ("v_add_f64", op(F64_2, ADD).fast(kernel!(|a: f64, b: f64| -> f64 { a + b }))),
    ("v_mul_f64", op(F64_2, MUL).fast(kernel!(|a: f64, b: f64| -> f64 { a * b }))),
    ("v_min_f64", op(F64_2, MIN).fast(kernel!(|a: f64, b: f64| -> f64 { double::min(a, b) }))),
    ("v_max_f64", op(F64_2, MAX).fast(kernel!(|a: f64, b: f64| -> f64 { double::max(a, b) }))),
    ("v_ldexp_f64", op(&[F64, F64, I32], LDEXP)),
    ("v_ldexp_f32", op(&[F32, F32, I32], LDEXP).fast(kernel!(|a: f32, power: i32| -> f32 { (f64::from(a) * crate::softfloat::power_of_two(power.clamp(-400, 400))) as f32 }))),
    ("v_trig_preop_f64", op(&[F64, F64, U32], ops::trig_preop)),
    ("v_cvt_pknorm_i16_f32", op(&[U32, F32, F32], |_, a, b, _| ops::halves(a, b, ops::signed_norm))),
    ("v_cvt_pknorm_u16_f32", op(&[U32, F32, F32], |_, a, b, _| ops::halves(a, b, ops::unsigned_norm))),
    ("v_cvt_pkrtz_f16_f32", op(&[U32, F32, F32], |fpu, a, b, _| ops::halves(a, b, |x| ops::truncated_half(fpu, x)))),
    ("v_cvt_pknorm_i16_f16", op(&[U32, F16, F16], |_, a, b, _| ops::halves(a, b, ops::signed_norm))),
    ("v_cvt_pknorm_u16_f16", op(&[U32, F16, F16], |_, a, b, _| ops::halves(a, b, ops::unsigned_norm))),
    ("v_mul_legacy_f32", op(F32_2, ops::legacy_mul)),
    ("v_minimum3_f32", op(F32_3, ops::minimum3)),
    ("v_maximum3_f32", op(F32_3, ops::maximum3)),

    ("v_fmac_f16", FMA_F16.with(ACCUMULATES)),
    ("v_fmamk_f16", FMA_F16.with(LITERAL_FACTOR)),
    ("v_fmaak_f16", FMA_F16.with(LITERAL_ADDEND)),
    ("v_fma_legacy_f32", op(F32_3, ops::legacy_fma)),
    ("v_fmac_legacy_f32", op(F32_3, ops::legacy_fma).with(ACCUMULATES)),
    ("v_mullit_f32", op(F32_3, ops::multiply_for_lighting)),
    ("v_cubeid_f32", op(F32_3, |_, x, y, z| ops::cube(x, y, z)[0])),
    ("v_cubesc_f32", op(F32_3, |_, x, y, z| ops::cube(x, y, z)[1])),
    ("v_cubetc_f32", op(F32_3, |_, x, y, z| ops::cube(x, y, z)[2])),
    ("v_cubema_f32", op(F32_3, |_, x, y, z| ops::cube(x, y, z)[3])),
    ("v_cvt_pk_i16_f32", op(&[U32, F32, F32], |_, a, b, _| ops::halves(a, b, |x| x as i16 as u16))),
    ("v_cvt_pk_u16_f32", op(&[U32, F32, F32], |_, a, b, _| ops::halves(a, b, |x| x as u16))),
    ("v_dot2_f16_f16", op(&[F16, F16x2, F16x2, F16], |_, a, b, c| ops::dot2(Format::F16, a, b, c))),
    ("v_dot2_bf16_bf16", op(&[Bf16, F16x2, F16x2, Bf16], |_, a, b, c| ops::dot2(Format::BF16, a, b, c)).with(BFLOAT)),
    ("v_min_num_f32", op(F32_2, MIN_NUMBER).fast(kernel!(|a: f32, b: f32| -> f32 { single::min(fast::quiet(a), fast::quiet(b)) }))),
    ("v_max_num_f32", op(F32_2, MAX_NUMBER).fast(kernel!(|a: f32, b: f32| -> f32 { single::max(fast::quiet(a), fast::quiet(b)) }))),
    ("v_min_num_f16", op(F16_2, MIN_NUMBER)),
    ("v_min_num_f64", op(F64_2, MIN_NUMBER)),
    ("v_pk_min_num_f16", op(F16_2, MIN_NUMBER).form(Form::Packed)),
    ("v_max_num_f16", op(F16_2, MAX_NUMBER)),
    ("v_max_num_f64", op(F64_2, MAX_NUMBER)),
    ("v_pk_max_num_f16", op(F16_2, MAX_NUMBER).form(Form::Packed)),
    ("v_minimum_f16", op(F16_2, MINIMUM)),
    ("v_minimum_f32", op(F32_2, MINIMUM)),
    ("v_minimum_f64", op(F64_2, MINIMUM)),
    ("v_pk_minimum_f16", op(F16_2, MINIMUM).form(Form::Packed)),
    ("v_maximum_f16", op(F16_2, MAXIMUM)),
    ("v_maximum_f32", op(F32_2, MAXIMUM)),
    ("v_maximum_f64", op(F64_2, MAXIMUM)),
    ("v_pk_maximum_f16", op(F16_2, MAXIMUM).form(Form::Packed)),
    ("v_minmax_f16", op(F16_3, MIN_MAX)),
    ("v_minmax_f32", op(F32_3, MIN_MAX)),
    ("v_maxmin_f16", op(F16_3, MAX_MIN)),
    ("v_maxmin_f32", op(F32_3, MAX_MIN)),
    ("v_minmax_num_f16", op(F16_3, MIN_MAX_NUMBER)),
    ("v_minmax_num_f32", op(F32_3, MIN_MAX_NUMBER)),
    ("v_maxmin_num_f16", op(F16_3, MAX_MIN_NUMBER)),
    ("v_maxmin_num_f32", op(F32_3, MAX_MIN_NUMBER)),
    ("v_min3_num_f16", op(F16_3, MIN3_NUMBER)),
    ("v_min3_num_f32", op(F32_3, MIN3_NUMBER)),
    ("v_max3_num_f16", op(F16_3, MAX3_NUMBER)),
    ("v_max3_num_f32", op(F32_3, MAX3_NUMBER)),
    ("v_med3_num_f16", op(F16_3, MEDIAN_NUMBER)),
    ("v_med3_num_f32", op(F32_3, MEDIAN_NUMBER)),
    ("v_minimummaximum_f16", op(F16_3, MINIMUM_MAXIMUM)),
    ("v_minimummaximum_f32", op(F32_3, MINIMUM_MAXIMUM)),
    ("v_maximumminimum_f16", op(F16_3, MAXIMUM_MINIMUM)),
    ("v_maximumminimum_f32", op(F32_3, MAXIMUM_MINIMUM)),
    ("v_minimum3_f16", op(F16_3, ops::minimum3)),
    ("v_maximum3_f16", op(F16_3, ops::maximum3)),

    ("v_pk_fma_f16", FMA_F16.form(Form::Packed)),
    ("v_pk_add_f16", ADD_F16.form(Form::Packed)),
    ("v_pk_mul_f16", MUL_F16.form(Form::Packed)),
    ("v_pk_min_f16", op(F16_2, MIN).form(Form::Packed)),
    ("v_pk_max_f16", op(F16_2, MAX).form(Form::Packed)),
    ("v_dot2_f32_bf16", DOT2_BF16),
    ("v_pk_minimum3_f16", op(F16_3, ops::minimum3).form(Form::Packed)),
    ("v_pk_maximum3_f16", op(F16_3, ops::maximum3).form(Form::Packed)),
    ("v_fma_mix_f32", Vector::new(F32_3).form(Form::Mixed { high: false })),
    ("v_fma_mixlo_f16", Vector::new(&[F16, F32, F32, F32]).form(Form::Mixed { high: false })),
    ("v_fma_mixhi_f16", Vector::new(&[F16, F32, F32, F32]).form(Form::Mixed { high: true })),
    ("v_dot2_f32_f16", DOT2),
    ("v_pk_fma_f32", FMA_F32.form(Form::Packed)),
    ("v_pk_mul_f32", MUL_F32.form(Form::Packed)),
    ("v_pk_add_f32", ADD_F32.form(Form::Packed)),
];
