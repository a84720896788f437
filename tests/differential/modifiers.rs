//! Operand kinds, SDWA, and input and output modifiers.

use rustc_apfloat::Round;

use crate::case::{Case, check_all};
use crate::format::Format::{self, F16, F32, F64};
use crate::lanewise::{INTEGERS, Lane, Shape};

/// NaN becomes zero.
fn clamp(value: f64) -> f64 {
    if value > 0.0 { value.min(1.0) } else { 0.0 }
}

fn sum(format: Format, a: f64, b: f64) -> u64 {
    format.add(
        format.nearest(a),
        format.nearest(b),
        Round::NearestTiesToEven,
    )
}

fn clamped_sum(format: Format, a: u64, b: u64) -> u64 {
    format.nearest(clamp(format.value(sum(
        format,
        format.value(a),
        format.value(b),
    ))))
}

type Row = (&'static str, Format, fn(Lane) -> u64);

#[rustfmt::skip]
const ROWS: &[Row] = &[
    ("v_mov_b32 v0, -16", Format::Integer, |_| 0xffff_fff0),
    ("v_mov_b32 v0, 0.15915494", Format::Integer, |_| 0x3e22_f983),
    ("v_mov_b32 v0, 0x12345678", Format::Integer, |_| 0x1234_5678),
    ("v_add3_u32 v0, s8, v2, s8", Format::Integer, |l| l.a.wrapping_add(l.scalar << 1)),
    ("v_xor_b32 v0, s8, v2; s_not_b32 s8, s8; v_xor_b32 v0, s8, v0", Format::Integer, |l| !l.a),
    ("v_lshlrev_b64 v[0:1], v2, s[8:9]", Format::Integer, |l| l.scalar << (l.a % 64)),
    ("v_lshrrev_b64 v[0:1], 4, -1", Format::Integer, |_| u64::MAX >> 4),
    ("v_lshlrev_b64 v[0:1], v1, v[0:1]", Format::Integer, |l| l.old << (l.old >> 32 & 63)),
    ("v_lshrrev_b64 v[0:1], 0, src_shared_base", Format::Integer, |_| crate::machine::SHARED_BASE),
    ("v_add_u16 v0, -2, v2", Format::Integer, |l| l.a.wrapping_sub(2) & 0xffff),
    ("v_pk_add_u16 v0, v2, 3 op_sel_hi:[1,0]", Format::Integer, |l| l.a.wrapping_add(3) & 0xffff | l.a.wrapping_add(3 << 16) & 0xffff_0000),
    ("v_add_i16 v0, v2, v4 op_sel:[1,0,1]", Format::Integer, |l| l.old & 0xffff | (l.a >> 16).wrapping_add(l.b) << 16),
    ("v_mad_u32_u16 v0, v2, v4, 0 op_sel:[0,1,0,0]", Format::Integer, |l| (l.a & 0xffff) * (l.b >> 16 & 0xffff)),
    ("v_cndmask_b32 v0, -v2, |v4|, s[4:5]", Format::Integer, |l| if l.carry { l.b & 0x7fff_ffff } else { l.a ^ 1 << 31 }),
    ("v_add_f16 v0, 0.5, v2", F16, |l| sum(F16, 0.5, F16.value(l.a))),
    ("v_add_f16 v0, -|v2|, v4", F16, |l| sum(F16, -F16.value(l.a).abs(), F16.value(l.b))),
    ("v_add_f16 v0, v2, v4 clamp", F16, |l| clamped_sum(F16, l.a, l.b)),
    ("v_add_f16_sdwa v0, -v2, v4 dst_sel:WORD_1 dst_unused:UNUSED_PAD src0_sel:WORD_1 src1_sel:DWORD", F16, |l| sum(F16, -F16.value(l.a >> 16), F16.value(l.b)) << 16),
    ("v_fma_f16 v0, v2, 1.0, v4 op_sel:[1,0,0,1]", F16, |l| l.old & 0xffff | sum(F16, F16.value(l.a >> 16), F16.value(l.b)) << 16),
    ("v_pk_add_f16 v0, v2, v4 op_sel:[1,0] op_sel_hi:[0,0] neg_lo:[0,1] neg_hi:[1,0]", F16, |l| sum(F16, F16.value(l.a >> 16), -F16.value(l.b)) | sum(F16, -F16.value(l.a), F16.value(l.b)) << 16),
    ("v_pk_add_f16 v0, v2, 2.0 op_sel_hi:[1,0]", F16, |l| sum(F16, F16.value(l.a), 2.0) | sum(F16, F16.value(l.a >> 16), 2.0) << 16),
    ("v_pk_add_f16 v0, v2, v4 clamp", F16, |l| clamped_sum(F16, l.a, l.b) | clamped_sum(F16, l.a >> 16, l.b >> 16) << 16),
    ("v_cvt_pkrtz_f16_f32 v0, v2, v4 clamp", F32, |l| F16.round(clamp(F32.value(l.a)), Round::TowardZero) | F16.round(clamp(F32.value(l.b)), Round::TowardZero) << 16),
    ("v_add_f32 v0, -|s8|, v4", F32, |l| sum(F32, -F32.value(l.scalar).abs(), F32.value(l.b))),
    ("v_add_f32 v0, v2, v4 clamp", F32, |l| clamped_sum(F32, l.a, l.b)),
    ("v_add_f32 v0, v2, v4 mul:2", F32, |l| sum(F32, F32.value(l.a), F32.value(l.b))),
    ("v_add_f32 v0, -v2, -|v4|", F32, |l| sum(F32, -F32.value(l.a), -F32.value(l.b).abs())),
    ("v_pk_add_f32 v[0:1], v[2:3], v[4:5] neg_lo:[0,1] neg_hi:[0,1]", F32, |l| sum(F32, F32.value(l.a), -F32.value(l.b)) | sum(F32, F32.value(l.a >> 32), -F32.value(l.b >> 32)) << 32),
    ("v_pk_add_f32 v[0:1], v[0:1], s[8:9] op_sel:[1,0] op_sel_hi:[0,1] neg_hi:[0,1]", F32, |l| sum(F32, F32.value(l.old >> 32), F32.value(l.scalar)) | sum(F32, F32.value(l.old), -F32.value(l.scalar >> 32)) << 32),
    ("v_pk_add_f32 v[0:1], v[2:3], -4.0 op_sel_hi:[1,0]", F32, |l| sum(F32, F32.value(l.a), -4.0) | sum(F32, F32.value(l.a >> 32), -4.0) << 32),
    ("v_add_f64 v[0:1], -|v[2:3]|, s[8:9]", F64, |l| sum(F64, -F64.value(l.a).abs(), F64.value(l.scalar))),
    ("v_add_f64 v[0:1], v[2:3], -0.5", F64, |l| sum(F64, F64.value(l.a), -0.5)),
    ("v_add_f64 v[0:1], v[2:3], v[4:5] clamp", F64, |l| clamped_sum(F64, l.a, l.b)),
    ("v_floor_f64 v[0:1], 0x40590fff", F64, |_| 100f64.to_bits()),
];

/// Each selection's name, offset and width.
const PARTS: [(&str, u32, u32); 7] = [
    ("BYTE_0", 0, 8),
    ("BYTE_1", 8, 8),
    ("BYTE_2", 16, 8),
    ("BYTE_3", 24, 8),
    ("WORD_0", 0, 16),
    ("WORD_1", 16, 16),
    ("DWORD", 0, 32),
];

fn extract(word: u64, (_, offset, width): (&str, u32, u32), signed: bool) -> u64 {
    let top = word << (64 - offset - width);
    if signed {
        (top as i64 >> (64 - width)) as u64
    } else {
        top >> (64 - width)
    }
}

fn sdwa() -> impl Iterator<Item = Case> {
    let choices =
        (0..7).flat_map(|index| ["PAD", "SEXT", "PRESERVE"].map(|unused| (index, unused)));
    choices.flat_map(|(index, unused)| {
        let [dst, first, second] = [0, 2, 5].map(|turn| PARTS[(index + turn) % 7]);
        let selections = format!("src0_sel:{} src1_sel:{}", first.0, second.0);
        let sources = move |l: Lane| (extract(l.a, first, true), extract(l.b, second, false));
        let subtract = format!(
            "v_sub_u32_sdwa v0, sext(v2), v4 dst_sel:{} dst_unused:UNUSED_{unused} {selections}",
            dst.0
        );
        let difference = move |l: Lane| {
            let value = sources(l).0.wrapping_sub(sources(l).1);
            let kept = if unused == "PRESERVE" {
                l.old & !(((1 << dst.2) - 1) << dst.1)
            } else {
                0
            };
            kept | extract(value, ("", 0, dst.2), unused == "SEXT") << dst.1
        };
        let compare = format!("v_cmp_lt_i32_sdwa s[2:3], sext(v2), v4 {selections}");
        let is_less = move |l: Lane| (0, (sources(l).0 as i32) < sources(l).1 as i32);
        [
            INTEGERS.case(subtract, difference),
            INTEGERS.with_condition(compare, is_less),
        ]
    })
}

/// The output modifier works only outside IEEE mode, with denormals flushed, and loses -0.
fn scaled() -> impl Iterator<Item = Case> {
    [("mul:2", 2.0), ("mul:4", 4.0), ("div:2", 0.5)]
        .into_iter()
        .map(|(modifier, factor)| {
            let shape = Shape {
                mode: 0x1c0,
                inputs: [Format::Integer; 3],
                ..Shape::of(F32)
            };
            let expect = move |l: Lane| F32.nearest(f64::from(l.a as i32 as f32) * factor);
            shape.case(format!("v_cvt_f32_i32 v0, v2 {modifier}"), expect)
        })
}

#[test]
fn operands_are_selected_and_modified() {
    let rows = ROWS
        .iter()
        .map(|&(source, format, expect)| Shape::of(format).case(source, expect));
    check_all(&rows.chain(sdwa()).chain(scaled()).collect::<Vec<_>>());
}
