//! Vector integer instructions and comparisons, against Rust's arithmetic.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use crate::case::{Case, check_all};
use crate::format::Format;
use crate::lanewise::{INTEGERS, Lane, Shape, operands};

fn signed(value: u64, bits: u32) -> i64 {
    (value as i64) << (64 - bits) >> (64 - bits)
}

/// The `bits`-wide elements of a word.
pub fn elements(word: u32, bits: u32, is_signed: bool) -> impl Iterator<Item = i64> {
    (0..32).step_by(bits as usize).map(move |shift| {
        let element = u64::from(word >> shift) % (1 << bits);
        if is_signed {
            signed(element, bits)
        } else {
            element as i64
        }
    })
}

pub fn dot(a: u32, b: u32, bits: u32, is_signed: bool) -> i64 {
    elements(a, bits, is_signed)
        .zip(elements(b, bits, is_signed))
        .map(|(a, b)| a * b)
        .sum()
}

fn sad(a: u32, b: u32, bits: u32, masked: bool) -> u32 {
    let pairs = elements(a, bits, false).zip(elements(b, bits, false));
    pairs
        .map(|(a, b)| {
            if masked && b == 0 {
                0
            } else {
                a.abs_diff(b) as u32
            }
        })
        .sum()
}

fn middle<T: Ord + Copy>(mut three: [T; 3]) -> T {
    three.sort();
    three[1]
}

fn u24(a: u32) -> i64 {
    (a % (1 << 24)).into()
}

fn i24(a: u32) -> i64 {
    signed(a.into(), 24)
}

fn join(high: u32, low: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

fn permute(a: u32, b: u32, selectors: u32) -> u32 {
    let bytes = join(a, b).to_le_bytes();
    u32::from_le_bytes(
        selectors
            .to_le_bytes()
            .map(|selector| match usize::from(selector) {
                index @ 0..8 => bytes[index],
                index @ 8..12 => (bytes[2 * (index - 8) + 1] >> 7) * 0xff,
                12 => 0,
                _ => 0xff,
            }),
    )
}

/// The place of the first of 32 bits that `is_it`, or -1.
fn first(is_it: impl Fn(u32) -> bool) -> u32 {
    (0..32).find(|&place| is_it(place)).unwrap_or(u32::MAX)
}

/// Names, the number of sources, and the function.
type Row<T, R = T> = (&'static str, usize, fn(T, T, T) -> R);

#[rustfmt::skip]
const WORDS: &[Row<u32>] = &[
    ("v_mov_b32", 1, |a, _, _| a),
    ("v_not_b32", 1, |a, _, _| !a),
    ("v_bfrev_b32", 1, |a, _, _| (0..32).map(|bit| (a >> bit & 1) << (31 - bit)).sum()),
    ("v_ffbh_u32", 1, |a, _, _| first(|place| a << place >> 31 == 1)),
    ("v_ffbh_i32", 1, |a, _, _| first(|place| a << place >> 31 != a >> 31)),
    ("v_ffbl_b32", 1, |a, _, _| first(|place| a >> place & 1 == 1)),
    ("v_sat_pk_u8_i16", 1, |a, _, _| elements(a, 16, true).zip([0, 8]).map(|(half, at)| (half.clamp(0, 255) as u32) << at).sum()),
    ("v_and_b32", 2, |a, b, _| a & b),
    ("v_or_b32", 2, |a, b, _| a | b),
    ("v_xor_b32", 2, |a, b, _| a ^ b),
    ("v_xnor_b32", 2, |a, b, _| a ^ !b),
    ("v_lshlrev_b32", 2, |a, b, _| b.wrapping_shl(a)),
    ("v_lshrrev_b32", 2, |a, b, _| b.wrapping_shr(a)),
    ("v_ashrrev_i32", 2, |a, b, _| (b as i32).wrapping_shr(a) as u32),
    ("v_min_u32", 2, |a, b, _| a.min(b)),
    ("v_max_u32", 2, |a, b, _| a.max(b)),
    ("v_min_i32", 2, |a, b, _| (a as i32).min(b as i32) as u32),
    ("v_max_i32", 2, |a, b, _| (a as i32).max(b as i32) as u32),
    ("v_mul_lo_u32", 2, |a, b, _| a.wrapping_mul(b)),
    ("v_mul_hi_u32", 2, |a, b, _| ((u64::from(a) * u64::from(b)) >> 32) as u32),
    ("v_mul_hi_i32", 2, |a, b, _| ((i64::from(a as i32) * i64::from(b as i32)) >> 32) as u32),
    ("v_mul_hi_u32_u24", 2, |a, b, _| ((u24(a) * u24(b)) >> 32) as u32),
    ("v_mul_hi_i32_i24", 2, |a, b, _| ((i24(a) * i24(b)) >> 32) as u32),
    ("v_bcnt_u32_b32", 2, |a, b, _| b.wrapping_add(a.count_ones())),
    ("v_bfm_b32", 2, |a, b, _| (1u32.wrapping_shl(a) - 1).wrapping_shl(b)),
    ("v_cvt_pk_u16_u32", 2, |a, b, _| a.min(0xffff) | b.min(0xffff) << 16),
    ("v_cvt_pk_i16_i32", 2, |a, b, _| (a as i32).clamp(-32768, 32767) as u32 & 0xffff | ((b as i32).clamp(-32768, 32767) as u32) << 16),
    ("v_pack_b32_f16", 2, |a, b, _| a & 0xffff | b << 16),
    ("v_bfe_u32", 3, |a, b, c| a.wrapping_shr(b) % 1u32.wrapping_shl(c)),
    ("v_bfe_i32", 3, |a, b, c| if c % 32 == 0 { 0 } else { signed((a as i32).wrapping_shr(b) as u64, c % 32) as u32 }),
    ("v_bfi_b32", 3, |a, b, c| a & b | !a & c),
    ("v_alignbit_b32", 3, |a, b, c| (join(a, b) >> (c % 32)) as u32),
    ("v_alignbyte_b32", 3, |a, b, c| (join(a, b) >> (c % 4 * 8)) as u32),
    ("v_perm_b32", 3, permute),
    ("v_lerp_u8", 3, |a, b, c| [0, 8, 16, 24].map(|at| ((a >> at & 255) + (b >> at & 255) + (c >> at & 1)) >> 1 << at).iter().sum()),
    ("v_min3_u32", 3, |a, b, c| a.min(b).min(c)),
    ("v_max3_u32", 3, |a, b, c| a.max(b).max(c)),
    ("v_med3_u32", 3, |a, b, c| middle([a, b, c])),
    ("v_min3_i32", 3, |a, b, c| (a as i32).min(b as i32).min(c as i32) as u32),
    ("v_max3_i32", 3, |a, b, c| (a as i32).max(b as i32).max(c as i32) as u32),
    ("v_med3_i32", 3, |a, b, c| middle([a as i32, b as i32, c as i32]) as u32),
    ("v_xad_u32", 3, |a, b, c| (a ^ b).wrapping_add(c)),
    ("v_lshl_add_u32", 3, |a, b, c| a.wrapping_shl(b).wrapping_add(c)),
    ("v_add_lshl_u32", 3, |a, b, c| a.wrapping_add(b).wrapping_shl(c)),
    ("v_add3_u32", 3, |a, b, c| a.wrapping_add(b).wrapping_add(c)),
    ("v_lshl_or_b32", 3, |a, b, c| a.wrapping_shl(b) | c),
    ("v_and_or_b32", 3, |a, b, c| a & b | c),
    ("v_or3_b32", 3, |a, b, c| a | b | c),
    ("v_xor3_b32", 3, |a, b, c| a ^ b ^ c),
    ("v_minmax_u32", 3, |a, b, c| a.min(b).max(c)),
    ("v_maxmin_u32", 3, |a, b, c| a.max(b).min(c)),
    ("v_minmax_i32", 3, |a, b, c| (a as i32).min(b as i32).max(c as i32) as u32),
    ("v_maxmin_i32", 3, |a, b, c| (a as i32).max(b as i32).min(c as i32) as u32),
    ("v_cvt_i32_i16", 1, |a, _, _| signed(a.into(), 16) as u32),
    ("v_cvt_u32_u16", 1, |a, _, _| a & 0xffff),
];

/// Exact results, which wrap or, with `clamp`, saturate. A name with `_i32` has signed operands.
#[rustfmt::skip]
const SATURATING_WORDS: &[Row<i64>] = &[
    ("v_add_u32 v_add_i32", 2, |a, b, _| a + b),
    ("v_sub_u32 v_sub_i32", 2, |a, b, _| a - b),
    ("v_subrev_u32", 2, |a, b, _| b - a),
    ("v_mul_u32_u24", 2, |a, b, _| u24(a as u32) * u24(b as u32)),
    ("v_mul_i32_i24", 2, |a, b, _| i24(a as u32) * i24(b as u32)),
    ("v_mad_u32_u24", 3, |a, b, c| u24(a as u32) * u24(b as u32) + c),
    ("v_mad_i32_i24", 3, |a, b, c| i24(a as u32) * i24(b as u32) + c),
    ("v_mad_u32_u16", 3, |a, b, c| (a & 0xffff) * (b & 0xffff) + c),
    ("v_mad_i32_i16", 3, |a, b, c| i64::from(a as i16) * i64::from(b as i16) + c),
    ("v_sad_u8", 3, |a, b, c| i64::from(sad(a as u32, b as u32, 8, false)) + c),
    ("v_msad_u8", 3, |a, b, c| i64::from(sad(a as u32, b as u32, 8, true)) + c),
    ("v_sad_hi_u8", 3, |a, b, c| i64::from(sad(a as u32, b as u32, 8, false) << 16) + c),
    ("v_sad_u16", 3, |a, b, c| i64::from(sad(a as u32, b as u32, 16, false)) + c),
    ("v_sad_u32", 3, |a, b, c| (a - b).abs() + c),
    ("v_dot2_u32_u16", 3, |a, b, c| dot(a as u32, b as u32, 16, false) + c),
    ("v_dot2_i32_i16", 3, |a, b, c| dot(a as u32, b as u32, 16, true) + c),
    ("v_dot4_u32_u8", 3, |a, b, c| dot(a as u32, b as u32, 8, false) + c),
    ("v_dot4_i32_i8", 3, |a, b, c| dot(a as u32, b as u32, 8, true) + c),
    ("v_dot8_u32_u4", 3, |a, b, c| dot(a as u32, b as u32, 4, false) + c),
    ("v_dot8_i32_i4", 3, |a, b, c| dot(a as u32, b as u32, 4, true) + c),
];

/// The same for 16 bits, where `_i16` is signed. A name that ends in `+` can saturate, and one that
/// starts with `=` leaves the other half of its register alone.
#[rustfmt::skip]
const HALVES: &[Row<i64>] = &[
    ("v_add_u16+ =v_add_i16+ v_pk_add_u16+ v_pk_add_i16+", 2, |a, b, _| a + b),
    ("v_sub_u16+ =v_sub_i16+ v_pk_sub_u16+ v_pk_sub_i16+", 2, |a, b, _| a - b),
    ("v_subrev_u16+", 2, |a, b, _| b - a),
    
    ("v_not_b16", 1, |a, _, _| !a),
    ("v_and_b16", 2, |a, b, _| a & b),
    ("v_or_b16", 2, |a, b, _| a | b),
    ("v_xor_b16", 2, |a, b, _| a ^ b),
    ("v_mul_lo_u16 v_pk_mul_lo_u16", 2, |a, b, _| a * b),
    ("v_lshlrev_b16 v_pk_lshlrev_b16", 2, |a, b, _| b << (a & 15)),
    ("v_lshrrev_b16 v_pk_lshrrev_b16 v_ashrrev_i16 v_pk_ashrrev_i16", 2, |a, b, _| b >> (a & 15)),
    ("v_min_u16 v_min_i16 v_pk_min_u16 v_pk_min_i16", 2, |a, b, _| a.min(b)),
    ("v_max_u16 v_max_i16 v_pk_max_u16 v_pk_max_i16", 2, |a, b, _| a.max(b)),
    ("v_mad_legacy_u16+ v_mad_legacy_i16+ =v_mad_u16+ =v_mad_i16+ v_pk_mad_u16+ v_pk_mad_i16+", 3, |a, b, c| a * b + c),
    ("=v_min3_u16 =v_min3_i16", 3, |a, b, c| a.min(b).min(c)),
    ("=v_max3_u16 =v_max3_i16", 3, |a, b, c| a.max(b).max(c)),
    ("=v_med3_u16 =v_med3_i16", 3, |a, b, c| middle([a, b, c])),
];

/// Applies `function` to the `bits`-wide values from bit `at` of the sources.
fn exactly(
    function: fn(i64, i64, i64) -> i64,
    name: &str,
    bits: u32,
    clamp: bool,
) -> impl Fn(Lane, u32) -> u64 + use<> {
    let is_signed = name.contains(&format!("_i{bits}"));
    let least = if is_signed { -1 << (bits - 1) } else { 0 };
    move |lane, at| {
        let read = |value: u64| {
            if is_signed {
                signed(value >> at, bits)
            } else {
                (value >> at) as i64 & ((1 << bits) - 1)
            }
        };
        let exact = function(read(lane.a), read(lane.b), read(lane.c));
        let result = if clamp {
            exact.clamp(least, least + (1 << bits) - 1)
        } else {
            exact
        };
        result as u64 % (1 << bits)
    }
}

fn narrow(cases: &mut Vec<Case>) {
    for &(name, count, function) in WORDS {
        let expect = move |lane: Lane| function(lane.a as u32, lane.b as u32, lane.c as u32).into();
        let source = format!("{name} {}", operands(count, false));
        // Each source is also taken from a scalar register, for which there may be another kernel.
        for (index, register) in [" v2", " v4", " v6"].into_iter().enumerate().take(count) {
            cases.push(
                INTEGERS.case(source.replace(register, " s8"), move |mut lane| {
                    *[&mut lane.a, &mut lane.b, &mut lane.c][index] = lane.scalar;
                    expect(lane)
                }),
            );
        }
        cases.push(INTEGERS.case(source, expect));
    }
    for (clamp, modifier) in [(false, ""), (true, " clamp")] {
        for &(names, count, function) in SATURATING_WORDS {
            for name in names.split(' ') {
                let exact = exactly(function, name, 32, clamp);
                let source = format!("{name} {}{modifier}", operands(count, false));
                cases.push(INTEGERS.case(source, move |lane| exact(lane, 0)));
            }
        }
        for &(names, count, function) in HALVES {
            for name in names
                .split(' ')
                .filter(|name| !clamp || name.ends_with('+'))
            {
                let exact = exactly(function, name, 16, clamp);
                let source = format!(
                    "{} {}{modifier}",
                    name.trim_matches(['=', '+']),
                    operands(count, false)
                );
                cases.push(INTEGERS.case(source, move |lane| {
                    exact(lane, 0)
                        | match name {
                            _ if name.starts_with("v_pk") => exact(lane, 16) << 16,
                            _ if name.starts_with('=') => lane.old & 0xffff_0000,
                            _ => 0,
                        }
                }));
            }
        }
    }
    for (name, bits) in [
        ("v_dot2c_i32_i16", 16),
        ("v_dot4c_i32_i8", 8),
        ("v_dot8c_i32_i4", 4),
    ] {
        let expect = move |l: Lane| {
            l.old
                .wrapping_add_signed(dot(l.a as u32, l.b as u32, bits, true))
        };
        cases.push(INTEGERS.case(format!("{name} v0, v2, v4"), expect));
    }
}

fn sliding(lane: Lane, masked: bool) -> u64 {
    let sum = |i: u32| u64::from(sad((lane.a >> (8 * i)) as u32, lane.b as u32, 8, masked));
    (0..4)
        .map(|i| (sum(i).wrapping_add(lane.c >> (16 * i)) & 0xffff) << (16 * i))
        .sum()
}

/// Words `first` and `first + 1` of `v_mqsad_u32_u8`, which started from `sums`.
fn wide_sliding(lane: Lane, first: u32, sums: u64) -> u64 {
    let word = |i: u32| {
        sad((lane.a >> (8 * (first + i))) as u32, lane.b as u32, 8, true)
            .wrapping_add((sums >> (32 * i)) as u32)
    };
    join(word(1), word(0))
}

fn low(value: u64) -> i128 {
    (value as u32).into()
}

type Whole<R> = (&'static str, fn(Lane) -> R);

#[rustfmt::skip]
const OTHERS: &[Whole<u64>] = &[
    ("v_nop", |l| l.old),
    ("v_pipeflush", |l| l.old),
    ("v_cndmask_b16 v0, v2, v4, s[4:5]", |l| if l.carry { l.b & 0xffff } else { l.a & 0xffff }),
    ("v_cndmask_b32 v0, v2, v4, vcc", |l| if l.carry { l.b } else { l.a }),
    ("v_cndmask_b32 v0, v2, v4, s[4:5]", |l| if l.carry { l.b } else { l.a }),
    ("v_mbcnt_lo_u32_b32 v0, v2, v4", |l| l.b.wrapping_add((0..l.number.min(32)).map(|bit| l.a >> bit & 1).sum())),
    ("v_mbcnt_hi_u32_b32 v0, v2, v4", |l| l.b.wrapping_add((32..l.number).map(|bit| l.a >> (bit - 32) & 1).sum())),
    ("v_mov_b64 v[0:1], v[2:3]", |l| l.a),
    ("v_lshlrev_b64 v[0:1], v2, v[4:5]", |l| l.b << (l.a % 64)),
    ("v_lshrrev_b64 v[0:1], v2, v[4:5]", |l| l.b >> (l.a % 64)),
    ("v_ashrrev_i64 v[0:1], v2, v[4:5]", |l| (l.b as i64 >> (l.a % 64)) as u64),
    ("v_lshlrev_b64 v[0:1], s8, v[4:5]", |l| l.b << (l.scalar % 64)),
    ("v_lshrrev_b64 v[0:1], s8, v[4:5]", |l| l.b >> (l.scalar % 64)),
    ("v_ashrrev_i64 v[0:1], s8, v[4:5]", |l| (l.b as i64 >> (l.scalar % 64)) as u64),
    ("v_and_b32 v8, 3, v4; v_lshl_add_u64 v[0:1], v[2:3], v8, v[6:7]", |l| (l.a << (l.b % 4)).wrapping_add(l.c)),
    ("v_lshl_add_u64 v[0:1], v[2:3], 0, v[6:7]", |l| l.a.wrapping_add(l.c)),
    ("v_lshl_add_u64 v[0:1], v[2:3], 4, v[6:7]", |l| (l.a << 4).wrapping_add(l.c)),
    ("v_qsad_pk_u16_u8 v[0:1], v[2:3], v4, v[6:7]", |l| sliding(l, false)),
    ("v_mqsad_pk_u16_u8 v[0:1], v[2:3], v4, v[6:7]", |l| sliding(l, true)),
    ("v_mqsad_u32_u8 v[8:11], v[2:3], v4, v[4:7]; v_lshrrev_b64 v[0:1], 0, v[8:9]", |l| wide_sliding(l, 0, l.b)),
    ("v_mqsad_u32_u8 v[8:11], v[2:3], v4, v[4:7]; v_lshrrev_b64 v[0:1], 0, v[10:11]", |l| wide_sliding(l, 2, l.c)),
    ("v_pk_mov_b32 v[0:1], v[2:3], v[4:5] op_sel:[1,0]", |l| l.a >> 32 | l.b << 32),
    ("v_pk_mov_b32 v[0:1], v[0:1], v[0:1] op_sel:[1,0]", |l| l.old.rotate_left(32)),
    ("v_swap_b32 v0, v2; v_sub_u32 v0, v0, v2", |l| l.a.wrapping_sub(l.old)),
    ("v_accvgpr_write_b32 a1, v2; v_accvgpr_mov_b32 a7, a1; v_accvgpr_read_b32 v0, a7", |l| l.a),
];

/// Exact results, whose carry is the bit above the destination.
#[rustfmt::skip]
const CARRYING: &[Whole<i128>] = &[
    ("v_add_co_u32 v0, s[2:3], v2, v4", |l| low(l.a) + low(l.b)),
    ("v_sub_co_u32 v0, s[2:3], v2, v4", |l| low(l.a) - low(l.b)),
    ("v_subrev_co_u32 v0, s[2:3], v2, v4", |l| low(l.b) - low(l.a)),
    ("v_addc_co_u32 v0, s[2:3], v2, v4, s[4:5]", |l| low(l.a) + low(l.b) + i128::from(l.carry)),
    ("v_subb_co_u32 v0, s[2:3], v2, v4, s[4:5]", |l| low(l.a) - low(l.b) - i128::from(l.carry)),
    ("v_subbrev_co_u32 v0, s[2:3], v2, v4, s[4:5]", |l| low(l.b) - low(l.a) - i128::from(l.carry)),
    ("v_addc_co_u32 v0, vcc, v2, v4, vcc; s_and_b64 s[2:3], vcc, exec", |l| low(l.a) + low(l.b) + i128::from(l.carry)),
    ("v_mad_u64_u32 v[0:1], s[2:3], v2, v4, v[6:7]", |l| low(l.a) * low(l.b) + i128::from(l.c)),
    ("v_mad_i64_i32 v[0:1], s[2:3], v2, v4, v[6:7]", |l| i128::from(l.a as i32) * i128::from(l.b as i32) + i128::from(l.c as i64)),
];

/// Each test's name for integers and for floats, and the orders in which it holds. `None` is
/// unordered.
#[rustfmt::skip]
pub const TESTS: [(&str, &str, &[Option<Ordering>]); 16] = [
    ("f", "f", &[]),
    ("lt", "lt", &[Some(Less)]),
    ("eq", "eq", &[Some(Equal)]),
    ("le", "le", &[Some(Less), Some(Equal)]),
    ("gt", "gt", &[Some(Greater)]),
    ("ne", "lg", &[Some(Less), Some(Greater)]),
    ("ge", "ge", &[Some(Greater), Some(Equal)]),
    ("t", "o", &[Some(Less), Some(Equal), Some(Greater)]),
    ("", "u", &[None]),
    ("", "nge", &[None, Some(Less)]),
    ("", "nlg", &[None, Some(Equal)]),
    ("", "ngt", &[None, Some(Less), Some(Equal)]),
    ("", "nle", &[None, Some(Greater)]),
    ("", "neq", &[None, Some(Less), Some(Greater)]),
    ("", "nlt", &[None, Some(Greater), Some(Equal)]),
    ("", "tru", &[None, Some(Less), Some(Equal), Some(Greater)]),
];

fn comparisons(cases: &mut Vec<Case>) {
    for (bits, format) in [(16, Format::F16), (32, Format::F32), (64, Format::F64)] {
        let (a, b) = if bits == 64 {
            ("v[2:3]", "v[4:5]")
        } else {
            ("v2", "v4")
        };
        let floats = Shape {
            output: Format::Integer,
            ..Shape::of(format)
        };
        for prefix in ["v_cmp", "v_cmpx"] {
            for (integer_name, float_name, orders) in TESTS {
                let source = |name, kind| format!("{prefix}_{name}_{kind}{bits} s[2:3], {a}, {b}");
                let holds = move |order| (0, orders.contains(&order));
                let real = move |l: Lane| holds(format.value(l.a).partial_cmp(&format.value(l.b)));
                cases.push(floats.with_condition(source(float_name, 'f'), real));
                if !integer_name.is_empty() {
                    let unsigned = move |l: Lane| {
                        holds((l.a << (64 - bits)).partial_cmp(&(l.b << (64 - bits))))
                    };
                    let signed =
                        move |l: Lane| holds(signed(l.a, bits).partial_cmp(&signed(l.b, bits)));
                    cases.push(INTEGERS.with_condition(source(integer_name, 'u'), unsigned));
                    cases.push(INTEGERS.with_condition(source(integer_name, 'i'), signed));
                }
            }
            let source = format!("{prefix}_class_f{bits} s[2:3], {a}, v4");
            let shape = Shape {
                inputs: [format, Format::Integer, format],
                ..floats
            };
            cases.push(
                shape.with_condition(source, move |l| (0, l.b >> class(format, l.a) & 1 == 1)),
            );
        }
    }
}

fn class(format: Format, bits: u64) -> u32 {
    let value = format.value(bits);
    let (negative, positive) = match value.abs() {
        _ if format.is_signalling(bits) => (0, 0),
        _ if value.is_nan() => (1, 1),
        f64::INFINITY => (2, 9),
        0.0 => (5, 6),
        _ if format.value(format.flush(bits)) == 0.0 => (4, 7),
        _ => (3, 8),
    };
    if value.is_sign_negative() {
        negative
    } else {
        positive
    }
}

pub fn cases() -> Vec<Case> {
    let mut cases: Vec<_> = OTHERS
        .iter()
        .map(|&(source, expect)| INTEGERS.case(source, expect))
        .collect();
    for &(source, exact) in CARRYING {
        let bits = if source.contains("v[0:1]") { 64 } else { 32 };
        cases.push(INTEGERS.with_condition(source, move |l| {
            (exact(l) as u64, exact(l) >> bits & 1 == 1)
        }));
    }
    narrow(&mut cases);
    comparisons(&mut cases);
    cases
}

#[test]
fn integer_instructions_and_comparisons_are_exact() {
    check_all(&cases());
}
