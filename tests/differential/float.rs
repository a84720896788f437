//! Floating point against APFloat and the host's libm, in every rounding and denormal mode.

use std::f64::consts::TAU;

use rustc_apfloat::Round;

use crate::case::{Case, check_all};
use crate::format::Format::{self, Bf16, F16, F32, F64, Integer};
use crate::lanewise::{Lane, Shape, operands};
use crate::machine::DEFAULT_MODE;

/// MODE. The extra ones differ between single precision and the rest, and between input and output.
#[derive(Clone, Copy)]
struct Mode(u32);

const MODES: [Mode; 5] = [
    Mode(DEFAULT_MODE),
    Mode(0x3c0),
    Mode(0x3f9),
    Mode(0x39e),
    Mode(0x367),
];
const NEAREST: Round = Round::NearestTiesToEven;

impl Mode {
    fn fields(self, format: Format) -> u32 {
        if format == F32 { self.0 } else { self.0 >> 2 }
    }

    fn round(self, format: Format) -> Round {
        [
            NEAREST,
            Round::TowardPositive,
            Round::TowardNegative,
            Round::TowardZero,
        ][self.fields(format) as usize % 4]
    }

    fn input(self, format: Format, bits: u64) -> u64 {
        if self.fields(format) & 0x10 == 0 {
            format.flush(bits)
        } else {
            bits & format.mask()
        }
    }

    fn output(self, format: Format, bits: u64) -> u64 {
        if self.fields(format) & 0x20 == 0 {
            format.flush(bits)
        } else {
            bits
        }
    }
}

/// IEEE 754-2008's minNum or maxNum, with -0 below +0.
pub fn extreme(format: Format, a: u64, b: u64, larger: bool) -> u64 {
    match (format.value(a), format.value(b)) {
        _ if format.is_signalling(a) || format.is_signalling(b) => format.nearest(f64::NAN),
        (x, _) if x.is_nan() => b,
        (_, y) if y.is_nan() => a,
        (x, y) if x.total_cmp(&y).is_gt() == larger => a,
        _ => b,
    }
}

/// IEEE 754-2019's `minimum` or `maximum`, in which a NaN wins.
pub fn strict(format: Format, a: u64, b: u64, larger: bool) -> u64 {
    match format.is_nan(a) || format.is_nan(b) {
        true => format.nearest(f64::NAN),
        false => extreme(format, a, b, larger),
    }
}

/// gfx12's `_num` instructions, for which LLVM also takes the old names, treat every NaN as quiet.
pub fn as_compared(generation: u32, format: Format, bits: u64) -> u64 {
    if generation == 12 && format.is_nan(bits) {
        format.nearest(f64::NAN)
    } else {
        bits
    }
}

fn median(format: Format, mut values: [u64; 3]) -> u64 {
    if values.iter().any(|&value| format.is_nan(value)) {
        return extreme(
            format,
            extreme(format, values[0], values[1], false),
            values[2],
            false,
        );
    }
    values.sort_by(|&a, &b| format.value(a).total_cmp(&format.value(b)));
    values[1]
}

/// Two roundings, with every denormal flushed.
fn mad(format: Format, [a, b, c]: [u64; 3], round: Round) -> u64 {
    let product = format.flush(format.mul(format.flush(a), format.flush(b), round));
    format.flush(format.add(product, format.flush(c), round))
}

fn fract(format: Format, a: u64, round: Round) -> u64 {
    let fraction = format.add(a, format.nearest(-format.value(a).floor()), round);
    if fraction == format.nearest(1.0) {
        fraction - 1
    } else {
        fraction
    }
}

fn is_zero(format: Format, a: u64) -> bool {
    format.value(a) == 0.0
}

fn legacy_fma(format: Format, [a, b, c]: [u64; 3], round: Round) -> u64 {
    match is_zero(format, a) || is_zero(format, b) {
        true => format.add(0, c, round),
        false => format.fma(a, b, c, round),
    }
}

/// The face, the two coordinates and twice the major axis, from the table in OpenGL's specification.
fn cube(l: Lane, part: usize) -> u64 {
    let [x, y, z] = [l.a, l.b, l.c].map(|bits| F32.value(bits));
    let parts = match () {
        () if z.abs() >= x.abs() && z.abs() >= y.abs() && z < 0.0 => [5.0, -x, -y, 2.0 * z],
        () if z.abs() >= x.abs() && z.abs() >= y.abs() => [4.0, x, -y, 2.0 * z],
        () if y.abs() >= x.abs() && y < 0.0 => [3.0, x, -z, 2.0 * y],
        () if y.abs() >= x.abs() => [2.0, x, z, 2.0 * y],
        () if x < 0.0 => [1.0, z, -y, 2.0 * x],
        () => [0.0, -z, -y, 2.0 * x],
    };
    F32.nearest(parts[part])
}

fn short_dot2(format: Format, l: Lane) -> u64 {
    let product = |shift: u32| format.value(l.a >> shift) * format.value(l.b >> shift);
    format.nearest(product(0) + product(16) + format.value(l.c))
}

type Function = fn(Format, [u64; 3], Round) -> u64;

/// Names, with `*` for each of f16, f32 and f64, and `=` before one that leaves the other half of
/// its register alone; the number of sources; and the function. With fewer sources in the row than
/// the function uses, the last is the destination.
#[rustfmt::skip]
const ARITHMETIC: &[(&str, usize, Function)] = &[
    ("v_add_* v_pk_add_f16 v_pk_add_f32", 2, |f, [a, b, _], round| f.add(a, b, round)),
    ("v_sub_f16 v_sub_f32", 2, |f, [a, b, _], round| f.add(a, b ^ f.sign(), round)),
    ("v_subrev_f16 v_subrev_f32", 2, |f, [a, b, _], round| f.add(b, a ^ f.sign(), round)),
    ("v_mul_* v_pk_mul_f16 v_pk_mul_f32", 2, |f, [a, b, _], round| f.mul(a, b, round)),
    ("v_mul_legacy_f32", 2, |f, [a, b, _], round| if is_zero(f, a) || is_zero(f, b) { 0 } else { f.mul(a, b, round) }),
    ("=v_fma_f16 v_fma_f32 v_fma_f64 v_fma_legacy_f16 v_pk_fma_f16 v_pk_fma_f32", 3, |f, [a, b, c], round| f.fma(a, b, c, round)),
    ("v_fmac_* v_pk_fmac_f16", 2, |f, [a, b, c], round| f.fma(a, b, c, round)),
    ("=v_mad_f16 v_mad_f32 v_mad_legacy_f16", 3, mad),
    ("v_mac_f16 v_mac_f32", 2, mad),
    ("v_mad_legacy_f32", 3, |f, [a, b, c], round| mad(f, if is_zero(f, f.flush(a)) || is_zero(f, f.flush(b)) { [0, 0, c] } else { [a, b, c] }, round)),
    ("v_min_* v_pk_min_f16", 2, |f, [a, b, _], _| extreme(f, a, b, false)),
    ("v_max_* v_pk_max_f16", 2, |f, [a, b, _], _| extreme(f, a, b, true)),
    ("=v_min3_f16 v_min3_f32", 3, |f, [a, b, c], _| extreme(f, extreme(f, a, b, false), c, false)),
    ("=v_max3_f16 v_max3_f32", 3, |f, [a, b, c], _| extreme(f, extreme(f, a, b, true), c, true)),
    ("=v_med3_f16 v_med3_f32", 3, |f, values, _| median(f, values)),
    ("v_fma_legacy_f32", 3, legacy_fma),
    ("v_fmac_legacy_f32", 2, legacy_fma),
    ("v_minmax_f16 v_minmax_f32", 3, |f, [a, b, c], _| extreme(f, extreme(f, a, b, false), c, true)),
    ("v_maxmin_f16 v_maxmin_f32", 3, |f, [a, b, c], _| extreme(f, extreme(f, a, b, true), c, false)),
    ("v_minimum_* v_pk_minimum_f16", 2, |f, [a, b, _], _| strict(f, a, b, false)),
    ("v_maximum_* v_pk_maximum_f16", 2, |f, [a, b, _], _| strict(f, a, b, true)),
    ("v_minimum3_f16", 3, |f, [a, b, c], _| strict(f, strict(f, a, b, false), c, false)),
    ("v_maximum3_f16", 3, |f, [a, b, c], _| strict(f, strict(f, a, b, true), c, true)),
    ("v_minimummaximum_f16 v_minimummaximum_f32", 3, |f, [a, b, c], _| strict(f, strict(f, a, b, false), c, true)),
    ("v_maximumminimum_f16 v_maximumminimum_f32", 3, |f, [a, b, c], _| strict(f, strict(f, a, b, true), c, false)),
    ("v_mullit_f32", 3, |f, [a, b, c], round| match f.value(b) > f32::MIN.into() && f.value(c) > 0.0 { true if is_zero(f, a) || is_zero(f, b) => 0, true => f.mul(a, b, round), false => f32::MIN.to_bits().into() }),
    ("v_trunc_*", 1, |f, [a, ..], _| f.nearest(f.value(a).trunc())),
    ("v_ceil_*", 1, |f, [a, ..], _| f.nearest(f.value(a).ceil())),
    ("v_floor_*", 1, |f, [a, ..], _| f.nearest(f.value(a).floor())),
    ("v_rndne_*", 1, |f, [a, ..], _| f.nearest(f.value(a).round_ties_even())),
    ("v_fract_*", 1, |f, [a, ..], round| fract(f, a, round)),
    ("v_frexp_mant_*", 1, |f, [a, ..], _| f.split(a).0),
];

pub fn expand(names: &str) -> impl Iterator<Item = (String, Format)> {
    names.split(' ').flat_map(|name| {
        let formats = [("f16", F16), ("f32", F32), ("f64", F64)].into_iter();
        formats.filter_map(move |(suffix, format)| {
            Some((name.replace('*', suffix), format)).filter(|(name, _)| name.ends_with(suffix))
        })
    })
}

fn arithmetic(cases: &mut Vec<Case>, mode: Mode) {
    for &(names, count, function) in ARITHMETIC {
        for (name, format) in expand(names) {
            let (is_packed, keeps_half) = (name.starts_with("v_pk"), name.starts_with('='));
            let is_wide = format == F64 || is_packed && format == F32;
            let source = format!("{} {}", name.trim_matches('='), operands(count, is_wide));
            cases.push(
                Shape {
                    mode: mode.0,
                    ..Shape::of(format)
                }
                .case(source, move |l| {
                    let at = |shift: u32| {
                        let sources = [l.a, l.b, if count == 3 { l.c } else { l.old }];
                        let inputs = sources.map(|bits| {
                            as_compared(l.generation, format, mode.input(format, bits >> shift))
                        });
                        mode.output(format, function(format, inputs, mode.round(format))) << shift
                    };
                    match (is_packed, keeps_half) {
                        (true, _) => at(0) | at(format.bits()),
                        (_, true) => at(0) | l.old & 0xffff_0000,
                        _ => at(0),
                    }
                }),
            );
        }
    }
    for (name, format) in expand("v_ldexp_*") {
        let shape = Shape {
            mode: mode.0,
            inputs: [format, Integer, Integer],
            ..Shape::of(format)
        };
        let source = format!("{name} {}, v4", operands(1, format == F64));
        cases.push(shape.case(source, move |l| {
            let power = if format == F16 {
                (l.b as i16).into()
            } else {
                l.b as i32
            };
            mode.output(
                format,
                format.scale(mode.input(format, l.a), power, mode.round(format)),
            )
        }));
    }
}

/// One side of a conversion.
#[derive(Clone, Copy)]
enum Number {
    Real(Format),
    /// The least and the greatest.
    Whole(i64, i64),
}

impl Number {
    fn named(name: &str) -> Self {
        match name {
            "f16" => Self::Real(F16),
            "f32" => Self::Real(F32),
            "f64" => Self::Real(F64),
            "i16" => Self::Whole(i16::MIN.into(), i16::MAX.into()),
            "u16" => Self::Whole(0, u16::MAX.into()),
            "i32" => Self::Whole(i32::MIN.into(), i32::MAX.into()),
            _ => Self::Whole(0, u32::MAX.into()),
        }
    }

    fn format(self) -> Format {
        if let Self::Real(format) = self {
            format
        } else {
            Integer
        }
    }

    fn read(self, bits: u64, mode: Mode) -> f64 {
        match self {
            Self::Real(format) => format.value(mode.input(format, bits)),
            Self::Whole(min, max) => (((bits as i64).wrapping_sub(min) & (max - min)) + min) as f64,
        }
    }

    fn write(self, value: f64, mode: Mode) -> u64 {
        match self {
            Self::Real(format) => mode.output(format, format.round(value, mode.round(format))),
            Self::Whole(min, max) => ((value as i64).clamp(min, max) & (max - min)) as u64,
        }
    }
}

fn conversions(cases: &mut Vec<Case>, mode: Mode) {
    const PAIRS: &str = "f16_f32 f32_f16 f32_f64 f64_f32 f32_i32 f32_u32 i32_f32 u32_f32 \
                         f64_i32 f64_u32 i32_f64 u32_f64 f16_i16 f16_u16 i16_f16 u16_f16";
    for pair in PAIRS.split(' ') {
        let (to, from) = (Number::named(&pair[..3]), Number::named(&pair[4..]));
        let dst = if to.format() == F64 { "v[0:1]" } else { "v0" };
        let src = if from.format() == F64 { "v[2:3]" } else { "v2" };
        let shape = Shape {
            output: to.format(),
            mode: mode.0,
            ..Shape::of(from.format())
        };
        cases.push(shape.case(format!("v_cvt_{pair} {dst}, {src}"), move |l| {
            to.write(from.read(l.a, mode), mode)
        }));
    }
}

/// The angle of `turns`, less whole turns.
fn radians(turns: f64) -> f64 {
    turns % 1.0 * TAU
}

type Approximation = (&'static str, fn(f64) -> f64);

/// What AMD documents to 1 ulp. In single precision these flush denormals.
pub const APPROXIMATE: [Approximation; 5] = [
    ("v_rcp_* v_rcp_iflag_f32", f64::recip),
    ("v_sqrt_*", f64::sqrt),
    ("v_rsq_*", |a| a.sqrt().recip()),
    ("v_exp_f16 v_exp_f32", f64::exp2),
    ("v_log_f16 v_log_f32", f64::log2),
];

fn approximations(cases: &mut Vec<Case>) {
    for (names, function) in APPROXIMATE {
        for (name, format) in expand(names) {
            let flush = move |bits| if format == F32 { F32.flush(bits) } else { bits };
            let source = format!("{name} {}", operands(1, format == F64));
            let expect = move |l: Lane| flush(format.nearest(function(format.value(flush(l.a)))));
            cases.push(
                Shape {
                    ulps: 1,
                    ..Shape::of(format)
                }
                .case(source, expect),
            );
        }
    }
    // Adding 4 makes the error absolute, which is how it is documented.
    for (names, function) in [
        ("v_sin_f16 v_sin_f32", f64::sin as fn(f64) -> f64),
        ("v_cos_f16 v_cos_f32", f64::cos),
    ] {
        for (name, format) in expand(names) {
            let source = format!("{name} v0, v2; v_add_f{} v0, 4.0, v0", format.bits());
            let expect = move |l: Lane| format.nearest(4.0 + function(radians(format.value(l.a))));
            cases.push(
                Shape {
                    ulps: 1,
                    ..Shape::of(format)
                }
                .case(source, expect),
            );
        }
    }
}

/// Division as LLVM expands it, which must round correctly.
pub fn division(format: Format) -> String {
    let steps = "v_div_scale_* {8}, s[6:7], {4}, {4}, {2}; v_rcp_* {10}, {8};
        v_div_scale_* {6}, vcc, {2}, {4}, {2}; v_fma_* {12}, -{8}, {10}, 1.0; v_fma_* {10}, {12}, {10}, {10};";
    let rest = match format {
        F32 => {
            "v_mul_* {14}, {6}, {10}; v_fma_* {12}, -{8}, {14}, {6}; v_fma_* {14}, {12}, {10}, {14};"
        }
        _ => {
            "v_fma_* {12}, -{8}, {10}, 1.0; v_fma_* {10}, {12}, {10}, {10}; v_mul_* {14}, {6}, {10};"
        }
    };
    let end = "v_fma_* {12}, -{8}, {14}, {6}; v_div_fmas_* {12}, {12}, {10}, {14}; v_div_fixup_* {0}, {12}, {4}, {2}";
    let source = [steps, rest, end]
        .concat()
        .replace('*', &format!("f{}", format.bits()));
    (0..16).fold(source, |source, n| {
        let register = if format == F64 {
            format!("v[{n}:{}]", n + 1)
        } else {
            format!("v{n}")
        };
        source.replace(&format!("{{{n}}}"), &register)
    })
}

fn divisions(cases: &mut Vec<Case>) {
    // FP16_OVFL changes nothing here, but is a mode that lane kernels do not serve.
    for mode in [DEFAULT_MODE, DEFAULT_MODE | softgpu_isa::mode::FP16_OVFL].repeat(4) {
        for format in [F32, F64] {
            let expect = move |l: Lane| format.nearest(format.value(l.a) / format.value(l.b));
            cases.push(
                Shape {
                    mode,
                    ..Shape::of(format)
                }
                .case(division(format), expect),
            );
        }
    }
    for name in ["v_div_fixup_f16", "v_div_fixup_legacy_f16"] {
        let source = format!(
            "v_cvt_f32_f16 v8, v4; v_cvt_f32_f16 v9, v2; v_cvt_f64_f32 v[10:11], v8; v_cvt_f64_f32 v[12:13], v9;
             v_rcp_f64 v[10:11], v[10:11]; v_mul_f64 v[10:11], v[10:11], v[12:13]; v_cvt_f32_f64 v8, v[10:11];
             v_cvt_f16_f32 v0, v8; {name} v0, v0, v4, v2"
        );
        cases.push(Shape::of(F16).case(source, |l| F16.nearest(F16.value(l.a) / F16.value(l.b))));
    }
}

fn normalised(value: f64, least: f64, scale: f64) -> u64 {
    (value.clamp(least, 1.0) * scale).round_ties_even() as i64 as u64 & 0xffff
}

pub fn with_byte(word: u64, place: u64, byte: u8) -> u64 {
    word & !(0xff << (place % 4 * 8)) | u64::from(byte) << (place % 4 * 8)
}

pub fn dot2(l: Lane, c: u64) -> u64 {
    let product = |shift: u32| F16.value(l.a >> shift) * F16.value(l.b >> shift);
    F32.nearest(product(0) + product(16) + F32.value(c))
}

fn mixed(l: Lane) -> u64 {
    F32.fma(
        F32.nearest(F16.value(l.a >> 16)),
        F32.nearest(-F16.value(l.b).abs()),
        l.c & F32.mask(),
        NEAREST,
    )
}

/// The source, the formats of the result and the sources, and the function.
type Other = (&'static str, Format, [Format; 3], fn(Lane) -> u64);

#[rustfmt::skip]
const OTHERS: &[Other] = &[
    ("v_fmamk_f32 v0, v2, 0x40490fdb, v4", F32, [F32; 3], |l| F32.fma(l.a & F32.mask(), 0x4049_0fdb, l.b & F32.mask(), NEAREST)),
    ("v_fmaak_f32 v0, v2, v4, 0x40490fdb", F32, [F32; 3], |l| F32.fma(l.a & F32.mask(), l.b & F32.mask(), 0x4049_0fdb, NEAREST)),
    ("v_cubeid_f32 v0, v2, v4, v6", F32, [F32; 3], |l| cube(l, 0)),
    ("v_cubesc_f32 v0, v2, v4, v6", F32, [F32; 3], |l| cube(l, 1)),
    ("v_cubetc_f32 v0, v2, v4, v6", F32, [F32; 3], |l| cube(l, 2)),
    ("v_cubema_f32 v0, v2, v4, v6", F32, [F32; 3], |l| cube(l, 3)),
    ("v_fmamk_f16 v0, v2, 0x4248, v4", F16, [F16; 3], |l| F16.fma(l.a & F16.mask(), 0x4248, l.b & F16.mask(), NEAREST)),
    ("v_fmaak_f16 v0, v2, v4, 0x4248", F16, [F16; 3], |l| F16.fma(l.a & F16.mask(), l.b & F16.mask(), 0x4248, NEAREST)),
    ("v_dot2_f16_f16 v0, v2, v4, v6", F16, [F16; 3], |l| short_dot2(F16, l)),
    ("v_dot2_bf16_bf16 v0, v2, v4, v6", Bf16, [Bf16; 3], |l| short_dot2(Bf16, l)),
    ("v_cvt_pk_i16_f32 v0, v2, v4", Integer, [F32; 3], |l| u64::from(F32.value(l.a) as i16 as u16) | u64::from(F32.value(l.b) as i16 as u16) << 16),
    ("v_cvt_pk_u16_f32 v0, v2, v4", Integer, [F32; 3], |l| u64::from(F32.value(l.a) as u16) | u64::from(F32.value(l.b) as u16) << 16),
    ("v_madmk_f32 v0, v2, 0x40490fdb, v4", F32, [F32; 3], |l| mad(F32, [l.a, 0x4049_0fdb, l.b], NEAREST)),
    ("v_madak_f32 v0, v2, v4, 0x40490fdb", F32, [F32; 3], |l| mad(F32, [l.a, l.b, 0x4049_0fdb], NEAREST)),
    ("v_madmk_f16 v0, v2, 0x4248, v4", F16, [F16; 3], |l| mad(F16, [l.a, 0x4248, l.b], NEAREST)),
    ("v_madak_f16 v0, v2, v4, 0x4248", F16, [F16; 3], |l| mad(F16, [l.a, l.b, 0x4248], NEAREST)),
    ("v_fma_mix_f32 v0, v2, -|v4|, v6 op_sel:[1,0,0] op_sel_hi:[1,1,0]", F32, [F16, F16, F32], mixed),
    ("v_fma_mixlo_f16 v0, v2, -|v4|, v6 op_sel:[1,0,0] op_sel_hi:[1,1,0]", F16, [F16, F16, F32], |l| l.old & !0xffff | F16.nearest(F32.value(mixed(l)))),
    ("v_fma_mixhi_f16 v0, v2, -|v4|, v6 op_sel:[1,0,0] op_sel_hi:[1,1,0]", F16, [F16, F16, F32], |l| l.old & 0xffff | F16.nearest(F32.value(mixed(l))) << 16),
    ("v_dot2_f32_f16 v0, v2, v4, v6", F32, [F16, F16, F32], |l| dot2(l, l.c)),
    ("v_dot2c_f32_f16 v0, v2, v4", F32, [F16; 3], |l| dot2(l, l.old)),
    ("v_frexp_exp_i16_f16 v0, v2", Integer, [F16; 3], |l| F16.split(l.a & F16.mask()).1 as u64 & 0xffff),
    ("v_frexp_exp_i32_f32 v0, v2", Integer, [F32; 3], |l| F32.split(l.a & F32.mask()).1 as u64),
    ("v_frexp_exp_i32_f64 v0, v[2:3]", Integer, [F64; 3], |l| F64.split(l.a).1 as u64),
    ("v_cvt_rpi_i32_f32 v0, v2", Integer, [F32; 3], |l| (F32.value(l.a) + 0.5).floor() as i32 as u64),
    ("v_cvt_flr_i32_f32 v0, v2", Integer, [F32; 3], |l| F32.value(l.a).floor() as i32 as u64),
    ("v_cvt_off_f32_i4 v0, v2", F32, [Integer; 3], |l| F32.nearest(((l.a & 7) as f64 - (l.a & 8) as f64) / 16.0)),
    ("v_cvt_f32_ubyte0 v0, v2", F32, [Integer; 3], |l| F32.nearest(l.a.to_le_bytes()[0].into())),
    ("v_cvt_f32_ubyte1 v0, v2", F32, [Integer; 3], |l| F32.nearest(l.a.to_le_bytes()[1].into())),
    ("v_cvt_f32_ubyte2 v0, v2", F32, [Integer; 3], |l| F32.nearest(l.a.to_le_bytes()[2].into())),
    ("v_cvt_f32_ubyte3 v0, v2", F32, [Integer; 3], |l| F32.nearest(l.a.to_le_bytes()[3].into())),
    ("v_cvt_pk_u8_f32 v0, v2, v4, v6", Integer, [F32, Integer, Integer], |l| with_byte(l.c, l.b, F32.value(l.a).round_ties_even() as u8)),
    ("v_cvt_pkaccum_u8_f32 v0, v2, v4", Integer, [F32, Integer, Integer], |l| with_byte(l.old, l.b, F32.value(l.a).round_ties_even() as u8)),
    ("v_cvt_pkrtz_f16_f32 v0, v2, v4", F16, [F32; 3], |l| F16.round(F32.value(l.a), Round::TowardZero) | F16.round(F32.value(l.b), Round::TowardZero) << 16),
    ("v_cvt_norm_i16_f16 v0, v2", Integer, [F16; 3], |l| normalised(F16.value(l.a), -1.0, 32767.0)),
    ("v_cvt_norm_u16_f16 v0, v2", Integer, [F16; 3], |l| normalised(F16.value(l.a), 0.0, 65535.0)),
    ("v_cvt_pknorm_i16_f16 v0, v2, v4", Integer, [F16; 3], |l| normalised(F16.value(l.a), -1.0, 32767.0) | normalised(F16.value(l.b), -1.0, 32767.0) << 16),
    ("v_cvt_pknorm_u16_f16 v0, v2, v4", Integer, [F16; 3], |l| normalised(F16.value(l.a), 0.0, 65535.0) | normalised(F16.value(l.b), 0.0, 65535.0) << 16),
    ("v_cvt_pknorm_i16_f32 v0, v2, v4", Integer, [F32; 3], |l| normalised(F32.value(l.a), -1.0, 32767.0) | normalised(F32.value(l.b), -1.0, 32767.0) << 16),
    ("v_cvt_pknorm_u16_f32 v0, v2, v4", Integer, [F32; 3], |l| normalised(F32.value(l.a), 0.0, 65535.0) | normalised(F32.value(l.b), 0.0, 65535.0) << 16),
    // The first 53 bits of 2/π, which the nearest double exceeds. The maths programs use the rest.
    ("v_trig_preop_f64 v[0:1], 1.0, 0", F64, [F64; 3], |_| std::f64::consts::FRAC_2_PI.to_bits() - 1),
];

pub fn cases() -> Vec<Case> {
    let other = |&(source, output, inputs, expect): &Other| {
        Shape {
            inputs,
            ..Shape::of(output)
        }
        .case(source, expect)
    };
    let mut cases: Vec<_> = OTHERS.iter().map(other).collect();
    for mode in MODES {
        arithmetic(&mut cases, mode);
        conversions(&mut cases, mode);
    }
    approximations(&mut cases);
    divisions(&mut cases);
    crate::float8::add_cases(&mut cases);
    cases
}

#[test]
fn floating_point_rounds_and_flushes_as_the_mode_says() {
    check_all(&cases());
}
