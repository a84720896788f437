//! Vector integer and data-movement instructions.

use super::vector::flag::{ACCUMULATES, BITWISE, CARRY_OUT, FROM_AGPR, KEEPS_HALF, TO_AGPR};
use super::vector::{Entry, Form, IntegerFn, Relative, Vector};
use crate::kernel::{Kernel, Role, kernel};
use crate::lane::Pair;
use crate::operand::Ty::{self, F16, F32, I16, I16x2, I32, I64, Mask, U16, U32, U64, U128, Void};
use crate::wide;

// Kernels that lowering also uses for modifiers.
pub(crate) const MOVE: Kernel = kernel!(|a: u32| -> u32 { a });
pub(crate) const AND: Kernel = kernel!(|a: u32, b: u32| -> u32 { a & b });
pub(crate) const XOR: Kernel = kernel!(|a: u32, b: u32| -> u32 { a ^ b });
pub(crate) const SHIFT_LEFT: Kernel =
    kernel!(uniform 0, |by: u32, a: u32| -> u32 { a << (by % 32) });
pub(crate) const SHIFT_RIGHT: Kernel =
    kernel!(uniform 0, |by: u32, a: u32| -> u32 { a >> (by % 32) });
pub(crate) const SHIFT_ADD: Kernel =
    kernel!(|a: u32, by: u32, c: u32| -> u32 { (a << (by % 32)).wrapping_add(c) });
pub(crate) const ALIGN: Kernel =
    kernel!(uniform 2, |high: u32, low: u32, by: u32| -> u32 { wide::align(high, low, by) })
        .or_if_same(&ROTATE);
/// `rotate_right` would be compiled to shuffles, which are slower.
const ROTATE: Kernel =
    kernel!(uniform 2, |a: u32, _b: (), by: u32| -> u32 { wide::align(a, a, by) });
pub(crate) const PACK_HALVES: Kernel = kernel!(|a: u32, b: u32| -> u32 { a & 0xffff | b << 16 });
pub(crate) const INSERT: Kernel =
    kernel!(|mask: u32, new: u32, old: u32| -> u32 { mask & new | !mask & old });
pub(crate) const FIELD: Kernel = kernel!(|a: u32, offset: u32, width: u32| -> u32 {
    a >> (offset % 32) & !(u32::MAX << (width % 32))
});
pub(crate) const SIGNED_FIELD: Kernel = kernel!(|a: i32, offset: u32, width: u32| -> i32 {
    let spare = width.wrapping_neg() % 32;
    if spare == 0 {
        0
    } else {
        a >> (offset % 32) << spare >> spare
    }
});

const fn op(types: &[Ty]) -> Vector {
    Vector::new(types)
}

#[inline(always)]
fn u24(a: u32) -> u32 {
    a & 0xff_ffff
}

#[inline(always)]
fn i24(a: i32) -> i32 {
    a << 8 >> 8
}

fn mad_u24(a: i128, b: i128, c: i128) -> i128 {
    i128::from(u24(a as u32)) * i128::from(u24(b as u32)) + c
}

fn mad_i24(a: i128, b: i128, c: i128) -> i128 {
    i128::from(i24(a as i32)) * i128::from(i24(b as i32)) + c
}

#[inline(always)]
fn add_with_carry(a: u32, b: u32, carry: bool) -> (u32, bool) {
    let sum = a.wrapping_add(b).wrapping_add(carry.into());
    (sum, wide::carry(a, b, sum) != 0)
}

#[inline(always)]
fn subtract_with_borrow(a: u32, b: u32, borrow: bool) -> (u32, bool) {
    let (difference, carry) = add_with_carry(a, !b, !borrow);
    (difference, !carry)
}

#[inline(always)]
fn median<T: Ord + Copy>(a: T, b: T, c: T) -> T {
    a.min(b).max(a.max(b).min(c))
}

/// `count`, or -1 if the search ran through all 32 bits.
#[inline(always)]
fn found(count: u32) -> u32 {
    if count == 32 { u32::MAX } else { count }
}

/// Element `index` of a register of `bits`-wide elements.
fn element(packed: i128, index: u32, bits: u32, signed: bool) -> i64 {
    let top = (packed as u32) << (32 - bits * (index + 1));
    if signed {
        (top as i32 >> (32 - bits)).into()
    } else {
        (top >> (32 - bits)).into()
    }
}

fn dot(a: i128, b: i128, bits: u32, signed: bool) -> i128 {
    let product = |i| element(a, i, bits, signed) * element(b, i, bits, signed);
    (0..32 / bits).map(product).sum::<i64>().into()
}

/// A dot product whose sources are signed as the bits of `SIGNS` say, plus `c`.
fn mixed_dot<const BITS: u32, const SIGNS: u8>(a: i128, b: i128, c: i128) -> i128 {
    let product = |i| element(a, i, BITS, SIGNS & 1 != 0) * element(b, i, BITS, SIGNS & 2 != 0);
    i128::from((0..32 / BITS).map(product).sum::<i64>()) + c
}

const fn mixed_dots<const BITS: u32>() -> [IntegerFn; 4] {
    [
        mixed_dot::<BITS, 0>,
        mixed_dot::<BITS, 1>,
        mixed_dot::<BITS, 2>,
        mixed_dot::<BITS, 3>,
    ]
}

static MIXED_DOTS: [[IntegerFn; 4]; 2] = [mixed_dots::<8>(), mixed_dots::<4>()];

/// The sum of absolute differences. If `masked`, elements that are zero in `b` do not count.
fn differences(a: i128, b: i128, bits: u32, masked: bool) -> i128 {
    let pairs = (0..32 / bits).map(|i| (element(a, i, bits, false), element(b, i, bits, false)));
    pairs
        .filter(|&(_, b)| !masked || b != 0)
        .map(|(a, b)| (a - b).abs())
        .sum::<i64>()
        .into()
}

/// Four 16-bit sums of differences, with `a` moving on one byte for each.
fn sliding_differences(a: i128, b: i128, sums: i128, masked: bool) -> i128 {
    let sum = |i: u32| (differences(a >> (8 * i), b, 8, masked) + (sums >> (16 * i))) & 0xffff;
    (0..4).map(|i| sum(i) << (16 * i)).sum()
}

/// Two values, each shifted right and saturated to the byte whose least value is `least`.
fn shift_to_bytes(values: [i128; 2], by: i128, least: i128) -> i128 {
    let [low, high] = values.map(|value| (value >> (by % 32)).clamp(least, least + 255) & 0xff);
    low | high << 8
}

fn average_bytes(a: i128, b: i128, round_up: i128) -> i128 {
    let byte = |x: i128, i: u32| x >> (8 * i) & 0xff;
    (0..4)
        .map(|i| (byte(a, i) + byte(b, i) + (byte(round_up, i) & 1)) >> 1 << (8 * i))
        .sum()
}

#[inline(always)]
fn permute_bytes(high: u32, low: u32, selectors: u32) -> u32 {
    let byte = |shift: u32| {
        let selector = selectors >> shift & 0xff;
        let data = if selector & 4 == 0 { low } else { high } >> (selector % 4 * 8) & 0xff;
        let sign = if selector & 2 == 0 { low } else { high } >> (selector % 2 * 16 + 15) & 1;
        let fill = if selector < 12 {
            sign
        } else {
            u32::from(selector > 12)
        };
        (if selector < 8 { data } else { fill * 0xff }) << shift
    };
    byte(0) | byte(8) | byte(16) | byte(24)
}

const U32_1: &[Ty] = &[U32; 2];
const U32_2: &[Ty] = &[U32; 3];
const U32_3: &[Ty] = &[U32; 4];
const I32_2: &[Ty] = &[I32; 3];
const I32_3: &[Ty] = &[I32; 4];
const U16_2: &[Ty] = &[U16; 3];
const U16_3: &[Ty] = &[U16; 4];
const I16_2: &[Ty] = &[I16; 3];
const I16_3: &[Ty] = &[I16; 4];
const CARRY_IN: &[Ty] = &[U32, U32, U32, Mask];

// Operations that several rows share.
const CHOOSE: Kernel = kernel!(|a: u32, b: u32, second: bool| -> u32 {
    a ^ (a ^ b) & u32::from(second).wrapping_neg()
});
const OR: Kernel = kernel!(|a: u32, b: u32| -> u32 { a | b });
const NOT: Kernel = kernel!(|a: u32| -> u32 { !a });
const MOV: Vector = op(U32_1).fast(MOVE);
const ADD: Kernel = kernel!(|a: u32, b: u32| -> u32 { a.wrapping_add(b) });
const SUB: Kernel = kernel!(|a: u32, b: u32| -> u32 { a.wrapping_sub(b) });
const ADD_16: Kernel = kernel!(|a: u16, b: u16| -> u16 { a.wrapping_add(b) });
const SUB_16: Kernel = kernel!(|a: u16, b: u16| -> u16 { a.wrapping_sub(b) });
const MAD_16: Kernel =
    kernel!(|a: u16, b: u16, c: u16| -> u16 { a.wrapping_mul(b).wrapping_add(c) });
const ADD_U16: Vector = op(U16_2).fast(ADD_16).exact(|a, b, _| a + b);
const SUB_U16: Vector = op(U16_2).fast(SUB_16).exact(|a, b, _| a - b);
const ADD_I16: Vector = op(I16_2).fast(ADD_16).exact(|a, b, _| a + b);
const SUB_I16: Vector = op(I16_2).fast(SUB_16).exact(|a, b, _| a - b);
const MAD_U16: Vector = op(U16_3).fast(MAD_16).exact(|a, b, c| a * b + c);
const MAD_I16: Vector = op(I16_3).fast(MAD_16).exact(|a, b, c| a * b + c);
const MUL_U16: Vector = op(U16_2).fast(kernel!(|a: u16, b: u16| -> u16 { a.wrapping_mul(b) }));
const SHL_16: Vector = op(U16_2).fast(kernel!(|by: u32, a: u32| -> u16 {
    (a << (by % 16)) as u16
}));
const SHR_U16: Vector = op(U16_2).fast(kernel!(|by: u32, a: u16| -> u32 {
    u32::from(a) >> (by % 16)
}));
const SHR_I16: Vector = op(I16_2).fast(kernel!(|by: u32, a: i16| -> i16 {
    (i32::from(a) >> (by % 16)) as i16
}));
const MAX_U16: Vector = op(U16_2).fast(kernel!(|a: u16, b: u16| -> u16 { a.max(b) }));
const MAX_I16: Vector = op(I16_2).fast(kernel!(|a: i16, b: i16| -> i16 { a.max(b) }));
const MIN_U16: Vector = op(U16_2).fast(kernel!(|a: u16, b: u16| -> u16 { a.min(b) }));
const MIN_I16: Vector = op(I16_2).fast(kernel!(|a: i16, b: i16| -> i16 { a.min(b) }));
const DOT2_I16: Vector = op(&[I32, I16x2, I16x2, I32]).exact(|a, b, c| dot(a, b, 16, true) + c);
const DOT4_I8: Vector = op(I32_3).exact(|a, b, c| dot(a, b, 8, true) + c);
const DOT8_I4: Vector = op(I32_3).exact(|a, b, c| dot(a, b, 4, true) + c);

/// The count of set bits in `a`, for the lanes below this one. Lowering supplies their mask.
const COUNT_BELOW: Vector = op(U32_2).fast(kernel!(|a: u32, b: u32, below: u32| -> u32 {
    (a & below).count_ones().wrapping_add(b)
}));

#[rustfmt::skip]
pub(super) static ROWS: &[Entry] = &[
    ("v_cndmask_b32", op(&[U32, F32, F32, Mask]).with(BITWISE).fast(CHOOSE)),
    ("v_mul_i32_i24", op(I32_2).exact(mad_i24).fast(kernel!(|a: i32, b: i32| -> i32 { i24(a).wrapping_mul(i24(b)) }))),
    ("v_mul_hi_i32_i24", op(I32_2).exact(|a, b, _| mad_i24(a, b, 0) >> 32)),
    ("v_mul_u32_u24", op(U32_2).exact(mad_u24).fast(kernel!(|a: u32, b: u32| -> u32 { u24(a).wrapping_mul(u24(b)) }))),
    ("v_mul_hi_u32_u24", op(U32_2).exact(|a, b, _| mad_u24(a, b, 0) >> 32)),
    ("v_min_i32", op(I32_2).fast(kernel!(|a: i32, b: i32| -> i32 { a.min(b) }))),
    ("v_max_i32", op(I32_2).fast(kernel!(|a: i32, b: i32| -> i32 { a.max(b) }))),
    ("v_min_u32", op(U32_2).fast(kernel!(|a: u32, b: u32| -> u32 { a.min(b) }))),
    ("v_max_u32", op(U32_2).fast(kernel!(|a: u32, b: u32| -> u32 { a.max(b) }))),
    ("v_lshrrev_b32", op(U32_2).fast(SHIFT_RIGHT)),
    ("v_ashrrev_i32", op(I32_2).fast(kernel!(|by: u32, a: i32| -> i32 { a >> (by % 32) }))),
    ("v_lshlrev_b32", op(U32_2).fast(SHIFT_LEFT)),
    ("v_and_b32", op(U32_2).fast(AND)),
    ("v_or_b32", op(U32_2).fast(OR)),
    ("v_xor_b32", op(U32_2).fast(XOR)),
    ("v_add_co_u32", op(U32_2).with(CARRY_OUT).exact(|a, b, _| a + b).fast(kernel!(|a: u32, b: u32| -> (u32, bool) { (a.wrapping_add(b), a.wrapping_add(b) < a) }).or_quietly(ADD).playing(Role::LowHalfOfSum))),
    ("v_sub_co_u32", op(U32_2).with(CARRY_OUT).exact(|a, b, _| a - b).fast(kernel!(|a: u32, b: u32| -> (u32, bool) { (a.wrapping_sub(b), a < b) }))),
    ("v_subrev_co_u32", op(U32_2).with(CARRY_OUT).exact(|a, b, _| b - a).fast(kernel!(|a: u32, b: u32| -> (u32, bool) { (b.wrapping_sub(a), b < a) }))),
    ("v_addc_co_u32", op(CARRY_IN).with(CARRY_OUT).exact(|a, b, c| a + b + c).fast(kernel!(|a: u32, b: u32, c: bool| -> (u32, bool) { add_with_carry(a, b, c) }).or_quietly(kernel!(|a: u32, b: u32, c: bool| -> u32 { add_with_carry(a, b, c).0 })).playing(Role::HighHalfOfSum))),
    ("v_subb_co_u32", op(CARRY_IN).with(CARRY_OUT).exact(|a, b, c| a - b - c).fast(kernel!(|a: u32, b: u32, c: bool| -> (u32, bool) { subtract_with_borrow(a, b, c) }))),
    ("v_subbrev_co_u32", op(CARRY_IN).with(CARRY_OUT).exact(|a, b, c| b - a - c).fast(kernel!(|a: u32, b: u32, c: bool| -> (u32, bool) { subtract_with_borrow(b, a, c) }))),
    ("v_add_u16", ADD_U16),
    ("v_sub_u16", SUB_U16),
    ("v_subrev_u16", op(U16_2).exact(|a, b, _| b - a)),
    ("v_mul_lo_u16", MUL_U16),
    ("v_lshlrev_b16", SHL_16),
    ("v_lshrrev_b16", SHR_U16),
    ("v_ashrrev_i16", SHR_I16),
    ("v_max_u16", MAX_U16),
    ("v_max_i16", MAX_I16),
    ("v_min_u16", MIN_U16),
    ("v_min_i16", MIN_I16),
    ("v_add_u32", op(U32_2).exact(|a, b, _| a + b).fast(ADD)),
    ("v_sub_u32", op(U32_2).exact(|a, b, _| a - b).fast(SUB)),
    ("v_subrev_u32", op(U32_2).exact(|a, b, _| b - a).fast(kernel!(|a: u32, b: u32| -> u32 { b.wrapping_sub(a) }))),
    ("v_dot2c_i32_i16", DOT2_I16.with(ACCUMULATES)),
    ("v_dot4c_i32_i8", DOT4_I8.with(ACCUMULATES)),
    ("v_dot8c_i32_i4", DOT8_I4.with(ACCUMULATES)),
    ("v_xnor_b32", op(U32_2).fast(kernel!(|a: u32, b: u32| -> u32 { !(a ^ b) }))),

    ("v_nop", op(&[Void]).form(Form::Nothing)),
    ("v_mov_b32", MOV),
    ("v_readfirstlane_b32", op(U32_1).form(Form::ReadFirstLane)),
    ("v_not_b32", op(U32_1).fast(NOT)),
    ("v_bfrev_b32", op(U32_1).fast(kernel!(|a: u32| -> u32 { a.reverse_bits() }))),
    ("v_ffbh_u32", op(U32_1).fast(kernel!(|a: u32| -> u32 { found(a.leading_zeros()) }))),
    ("v_ffbl_b32", op(U32_1).fast(kernel!(|a: u32| -> u32 { found(a.trailing_zeros()) }))),
    ("v_ffbh_i32", op(&[I32, I32]).exact(|a, _, _| (found((a.max(!a) as u32).leading_zeros())).into())),
    ("v_clrexcp", op(&[Void]).form(Form::ClearExceptions)),
    ("v_mov_b64", op(&[U64, U64]).fast(kernel!(|a: Pair| -> Pair { a }))),
    ("v_sat_pk_u8_i16", op(&[U16, U32]).exact(|a, _, _| (element(a, 0, 16, true).clamp(0, 255) | element(a, 1, 16, true).clamp(0, 255) << 8).into())),
    ("v_swap_b32", op(U32_1).form(Form::Swap)),
    ("v_accvgpr_mov_b32", MOV.with(FROM_AGPR | TO_AGPR)),
    ("v_prng_b32", op(U32_1).exact(|a, _, _| next_random(a as u32).into())),
    ("v_permlane16_swap_b32", op(U32_1).form(Form::SwapGroups(16))),
    ("v_permlane32_swap_b32", op(U32_1).form(Form::SwapGroups(32))),

    ("v_mad_i32_i24", op(I32_3).exact(mad_i24).fast(kernel!(|a: i32, b: i32, c: i32| -> i32 { i24(a).wrapping_mul(i24(b)).wrapping_add(c) }))),
    ("v_mad_u32_u24", op(U32_3).exact(mad_u24).fast(kernel!(|a: u32, b: u32, c: u32| -> u32 { u24(a).wrapping_mul(u24(b)).wrapping_add(c) }))),
    ("v_bfe_u32", op(U32_3).fast(FIELD)),
    ("v_bfe_i32", op(I32_3).fast(SIGNED_FIELD)),
    ("v_bfi_b32", op(U32_3).fast(INSERT)),
    ("v_lerp_u8", op(U32_3).exact(average_bytes)),
    ("v_alignbit_b32", op(U32_3).fast(ALIGN)),
    ("v_alignbyte_b32", op(U32_3).exact(|high, low, by| (high << 32 | low) >> (by % 4 * 8))),
    ("v_min3_i32", op(I32_3).fast(kernel!(|a: i32, b: i32, c: i32| -> i32 { a.min(b).min(c) }))),
    ("v_min3_u32", op(U32_3).fast(kernel!(|a: u32, b: u32, c: u32| -> u32 { a.min(b).min(c) }))),
    ("v_max3_i32", op(I32_3).fast(kernel!(|a: i32, b: i32, c: i32| -> i32 { a.max(b).max(c) }))),
    ("v_max3_u32", op(U32_3).fast(kernel!(|a: u32, b: u32, c: u32| -> u32 { a.max(b).max(c) }))),
    ("v_med3_i32", op(I32_3).fast(kernel!(|a: i32, b: i32, c: i32| -> i32 { median(a, b, c) }))),
    ("v_med3_u32", op(U32_3).exact(median)),
    ("v_sad_u8", op(U32_3).exact(|a, b, c| differences(a, b, 8, false) + c)),
    ("v_sad_hi_u8", op(U32_3).exact(|a, b, c| (differences(a, b, 8, false) << 16) + c)),
    ("v_sad_u16", op(U32_3).exact(|a, b, c| differences(a, b, 16, false) + c)),
    ("v_sad_u32", op(U32_3).exact(|a, b, c| (a - b).abs() + c)),
    ("v_msad_u8", op(U32_3).exact(|a, b, c| differences(a, b, 8, true) + c)),
    ("v_qsad_pk_u16_u8", op(&[U64, U64, U32, U64]).exact(|a, b, c| sliding_differences(a, b, c, false))),
    ("v_mqsad_pk_u16_u8", op(&[U64, U64, U32, U64]).exact(|a, b, c| sliding_differences(a, b, c, true))),
    ("v_mqsad_u32_u8", op(&[U128, U64, U32, U128]).form(Form::Sliding).exact(|a, b, c| differences(a, b, 8, true) + c)),
    ("v_mad_u64_u32", op(&[U64, U32, U32, U64]).with(CARRY_OUT).exact(|a, b, c| a * b + c).fast(kernel!(|a: u32, b: u32, c: Pair| -> (Pair, bool) { wide::multiply_add(a, b, c) }).or_quietly(kernel!(|a: u32, b: u32, c: Pair| -> Pair { wide::multiply_add(a, b, c).0 })))),
    ("v_mad_i64_i32", op(&[I64, I32, I32, I64]).with(CARRY_OUT).exact(|a, b, c| a * b + c).fast(kernel!(|a: i32, b: i32, c: Pair| -> (Pair, bool) { wide::signed_multiply_add(a, b, c) }))),
    ("v_mad_legacy_u16", MAD_U16),
    ("v_mad_legacy_i16", MAD_I16),
    ("v_perm_b32", op(U32_3).fast(kernel!(uniform 2, |a: u32, b: u32, c: u32| -> u32 { permute_bytes(a, b, c) }))),
    ("v_mad_u32_u16", op(&[U32, U16, U16, U32]).exact(|a, b, c| a * b + c)),
    ("v_mad_i32_i16", op(&[I32, I16, I16, I32]).exact(|a, b, c| a * b + c)),
    ("v_xad_u32", op(U32_3).fast(kernel!(|a: u32, b: u32, c: u32| -> u32 { (a ^ b).wrapping_add(c) }))),
    ("v_min3_i16", op(I16_3).with(KEEPS_HALF).exact(|a, b, c| a.min(b).min(c))),
    ("v_min3_u16", op(U16_3).with(KEEPS_HALF).exact(|a, b, c| a.min(b).min(c))),
    ("v_max3_i16", op(I16_3).with(KEEPS_HALF).exact(|a, b, c| a.max(b).max(c))),
    ("v_max3_u16", op(U16_3).with(KEEPS_HALF).exact(|a, b, c| a.max(b).max(c))),
    ("v_med3_i16", op(I16_3).with(KEEPS_HALF).exact(median)),
    ("v_med3_u16", op(U16_3).with(KEEPS_HALF).exact(median)),
    ("v_lshl_add_u32", op(U32_3).fast(SHIFT_ADD)),
    ("v_add_lshl_u32", op(U32_3).fast(kernel!(|a: u32, b: u32, by: u32| -> u32 { a.wrapping_add(b) << (by % 32) }))),
    ("v_add3_u32", op(U32_3).fast(kernel!(|a: u32, b: u32, c: u32| -> u32 { a.wrapping_add(b).wrapping_add(c) }))),
    ("v_lshl_or_b32", op(U32_3).fast(kernel!(|a: u32, by: u32, c: u32| -> u32 { a << (by % 32) | c }))),
    ("v_and_or_b32", op(U32_3).fast(kernel!(|a: u32, b: u32, c: u32| -> u32 { a & b | c }))),
    ("v_or3_b32", op(U32_3).fast(kernel!(|a: u32, b: u32, c: u32| -> u32 { a | b | c }))),
    ("v_mad_u16", MAD_U16.with(KEEPS_HALF)),
    ("v_mad_i16", MAD_I16.with(KEEPS_HALF)),
    // The hardware shifts by at most 4, and takes a larger count as 0.
    ("v_lshl_add_u64", op(&[U64, U64, U32, U64]).fast(kernel!(uniform 1, |a: Pair, by: u32, c: Pair| -> Pair { wide::add(wide::shift_left(a, if by % 8 > 4 { 0 } else { by % 8 }), c).0 }))),
    ("v_bitop3_b16", op(U16_3).with(KEEPS_HALF).form(Form::TruthTable)),
    ("v_bitop3_b32", op(U32_3).form(Form::TruthTable)),
    ("v_ashr_pk_i8_i32", op(&[U16, I32, I32, U32]).with(KEEPS_HALF).exact(|a, b, by| shift_to_bytes([a, b], by, -128))),
    ("v_ashr_pk_u8_i32", op(&[U16, I32, I32, U32]).with(KEEPS_HALF).exact(|a, b, by| shift_to_bytes([a, b], by, 0))),
    ("v_mul_lo_u32", op(U32_2).fast(kernel!(uniform 1, |a: u32, b: u32| -> u32 { a.wrapping_mul(b) }))),
    ("v_mul_hi_u32", op(U32_2).fast(kernel!(|a: u32, b: u32| -> u32 { ((u64::from(a) * u64::from(b)) >> 32) as u32 }))),
    ("v_mul_hi_i32", op(I32_2).fast(kernel!(|a: i32, b: i32| -> i32 { ((i64::from(a) * i64::from(b)) >> 32) as i32 }))),
    ("v_readlane_b32", op(U32_2).form(Form::ReadLane)),
    ("v_writelane_b32", op(U32_2).form(Form::WriteLane)),
    ("v_bcnt_u32_b32", op(U32_2).fast(kernel!(|a: u32, b: u32| -> u32 { a.count_ones().wrapping_add(b) }))),
    ("v_mbcnt_lo_u32_b32", COUNT_BELOW.form(Form::CountBelow { high: false })),
    ("v_mbcnt_hi_u32_b32", COUNT_BELOW.form(Form::CountBelow { high: true })),
    ("v_lshlrev_b64", op(&[U64, U32, U64]).fast(kernel!(uniform 0, |by: u32, a: Pair| -> Pair { wide::shift_left(a, by) }))),
    ("v_lshrrev_b64", op(&[U64, U32, U64]).fast(kernel!(uniform 0, |by: u32, a: Pair| -> Pair { wide::shift_right(a, by, 0) }))),
    ("v_ashrrev_i64", op(&[I64, U32, I64]).fast(kernel!(uniform 0, |by: u32, a: Pair| -> Pair { wide::shift_right(a, by, (a.high as i32 >> 31) as u32) }))),
    ("v_bfm_b32", op(U32_2).exact(|width, offset, _| ((1 << (width % 32)) - 1) << (offset % 32))),
    ("v_cvt_pk_u16_u32", op(U32_2).exact(|a, b, _| U16.saturate(a) | U16.saturate(b) << 16)),
    ("v_cvt_pk_i16_i32", op(I32_2).exact(|a, b, _| I16.saturate(a) & 0xffff | I16.saturate(b) << 16)),
    ("v_add_i32", op(I32_2).exact(|a, b, _| a + b).fast(ADD)),
    ("v_sub_i32", op(I32_2).exact(|a, b, _| a - b).fast(SUB)),
    ("v_add_i16", ADD_I16.with(KEEPS_HALF)),
    ("v_sub_i16", SUB_I16.with(KEEPS_HALF)),
    ("v_pack_b32_f16", op(&[U32, F16, F16]).with(BITWISE).fast(PACK_HALVES)),

    ("v_pipeflush", op(&[Void]).form(Form::Nothing)),
    ("v_xor3_b32", op(U32_3).fast(kernel!(|a: u32, b: u32, c: u32| -> u32 { a ^ b ^ c }))),
    ("v_minmax_i32", op(I32_3).fast(kernel!(|a: i32, b: i32, c: i32| -> i32 { a.min(b).max(c) }))),
    ("v_minmax_u32", op(U32_3).exact(|a, b, c| a.min(b).max(c))),
    ("v_maxmin_i32", op(I32_3).fast(kernel!(|a: i32, b: i32, c: i32| -> i32 { a.max(b).min(c) }))),
    ("v_maxmin_u32", op(U32_3).exact(|a, b, c| a.max(b).min(c))),
    ("v_mov_b16", op(&[U16, F16]).with(BITWISE).fast(MOVE)),
    ("v_swap_b16", op(&[U16, U16]).form(Form::Swap)),
    ("v_not_b16", op(&[U16, U16]).fast(NOT)),
    ("v_and_b16", op(U16_2).fast(AND)),
    ("v_or_b16", op(U16_2).fast(OR)),
    ("v_xor_b16", op(U16_2).fast(XOR)),
    ("v_cndmask_b16", op(&[U16, F16, F16, Mask]).with(BITWISE).fast(CHOOSE)),
    ("v_cvt_i32_i16", op(&[I32, I16]).exact(|a, _, _| a)),
    ("v_cvt_u32_u16", op(&[U32, U16]).exact(|a, _, _| a)),
    ("v_permlane16_b32", op(U32_3).form(Form::PermuteRows { crosses: false, varies: false })),
    ("v_permlanex16_b32", op(U32_3).form(Form::PermuteRows { crosses: true, varies: false })),
    ("v_permlane16_var_b32", op(U32_2).form(Form::PermuteRows { crosses: false, varies: true })),
    ("v_permlanex16_var_b32", op(U32_2).form(Form::PermuteRows { crosses: true, varies: true })),
    ("v_permlane64_b32", op(U32_1).form(Form::PermuteHalves)),
    ("v_movrels_b32", op(U32_1).form(Form::Relative(Relative::Source))),
    ("v_movreld_b32", op(U32_1).form(Form::Relative(Relative::Destination))),
    ("v_movrelsd_b32", op(U32_1).form(Form::Relative(Relative::Both))),
    ("v_movrelsd_2_b32", op(U32_1).form(Form::Relative(Relative::Apart))),
    ("v_swaprel_b32", op(U32_1).form(Form::Relative(Relative::Swap))),
    ("v_dot4_i32_iu8", op(I32_3).by_signs(&MIXED_DOTS[0])),
    ("v_dot8_i32_iu4", op(I32_3).by_signs(&MIXED_DOTS[1])),

    ("v_pk_mad_i16", MAD_I16.form(Form::Packed)),
    ("v_pk_mul_lo_u16", MUL_U16.form(Form::Packed)),
    ("v_pk_add_i16", ADD_I16.form(Form::Packed)),
    ("v_pk_sub_i16", SUB_I16.form(Form::Packed)),
    ("v_pk_lshlrev_b16", SHL_16.form(Form::Packed)),
    ("v_pk_lshrrev_b16", SHR_U16.form(Form::Packed)),
    ("v_pk_ashrrev_i16", SHR_I16.form(Form::Packed)),
    ("v_pk_max_i16", MAX_I16.form(Form::Packed)),
    ("v_pk_min_i16", MIN_I16.form(Form::Packed)),
    ("v_pk_mad_u16", MAD_U16.form(Form::Packed)),
    ("v_pk_add_u16", ADD_U16.form(Form::Packed)),
    ("v_pk_sub_u16", SUB_U16.form(Form::Packed)),
    ("v_pk_max_u16", MAX_U16.form(Form::Packed)),
    ("v_pk_min_u16", MIN_U16.form(Form::Packed)),
    ("v_dot2_i32_i16", DOT2_I16),
    ("v_dot2_u32_u16", op(&[U32, I16x2, I16x2, U32]).exact(|a, b, c| dot(a, b, 16, false) + c)),
    ("v_dot4_i32_i8", DOT4_I8),
    ("v_dot4_u32_u8", op(U32_3).exact(|a, b, c| dot(a, b, 8, false) + c)),
    ("v_dot8_i32_i4", DOT8_I4),
    ("v_dot8_u32_u4", op(U32_3).exact(|a, b, c| dot(a, b, 4, false) + c)),
    ("v_pk_mov_b32", op(&[F32; 3]).form(Form::PackedMove)),
    ("v_accvgpr_read_b32", MOV.with(FROM_AGPR)),
    ("v_accvgpr_write_b32", MOV.with(TO_AGPR)),
];

/// One step of the hardware's generator of random bits.
pub(crate) fn next_random(state: u32) -> u32 {
    (state << 1) ^ ((state >> 31) * 197)
}
