//! Floating point on scalar registers, against APFloat and the host's libm.
//!
//! The result is in `s0` or SCC, and the sources are `s2` and `s4`. EXEC must not matter.

use rustc_apfloat::Round::{NearestTiesToEven as NEAREST, TowardZero};
use softgpu_isa::status::SCC;

use crate::case::{Case, check_all};
use crate::float::{APPROXIMATE, as_compared, expand, extreme, strict};
use crate::format::Format::{self, F16, F32, Integer};
use crate::integer::TESTS;
use crate::spelling::generation;

/// `expect` gets the sources and the old result, and gives the result, or SCC if `output` is `None`.
fn case(
    source: String,
    input: Format,
    (output, ulps): (Option<Format>, u64),
    expect: impl Fn([u64; 3]) -> u64 + 'static,
) -> Case {
    Case::random(source, 60, move |machine| {
        let generation = generation(machine.target);
        let [old, a, b] = [(); 3].map(|()| input.awkward(&mut machine.random) & 0xffff_ffff);
        let b = if machine.random.one_in(8) { a } else { b };
        [
            machine.wave.sgpr[0],
            machine.wave.sgpr[2],
            machine.wave.sgpr[4],
        ] = [old, a, b].map(|bits| bits as u32);
        let exec = machine.choose_exec() * u64::from(machine.random.below(2));
        machine.wave.set_exec(exec);
        machine.finish();
        let quiet = |bits: u64| {
            if input == Integer {
                bits
            } else {
                bits & !input.mask() | as_compared(generation, input, bits & input.mask())
            }
        };
        let (expected, wave) = (expect([a, b, old].map(quiet)), &machine.wave);
        let actual = output.map_or(wave.status & SCC, |_| wave.sgpr[0]).into();
        assert!(
            output.unwrap_or(Integer).agree(actual, expected, ulps),
            "{actual:#x}, not {expected:#x}, from {a:#x}, {b:#x} and {old:#x}"
        );
        assert_eq!(wave.exec(), exec);
    })
}

type Function = fn(Format, [u64; 3]) -> u64;

/// The names, the operands after `s0`, and the function.
#[rustfmt::skip]
const ARITHMETIC: &[(&str, &str, Function)] = &[
    ("s_add_f16 s_add_f32", "s2, s4", |f, [a, b, _]| f.add(a, b, NEAREST)),
    ("s_sub_f16 s_sub_f32", "s2, s4", |f, [a, b, _]| f.add(a, b ^ f.sign(), NEAREST)),
    ("s_mul_f16 s_mul_f32", "s2, s4", |f, [a, b, _]| f.mul(a, b, NEAREST)),
    ("s_fmac_f16 s_fmac_f32", "s2, s4", |f, [a, b, old]| f.fma(a, b, old, NEAREST)),
    ("s_fmamk_f32", "s2, 0x40490fdb, s4", |f, [a, b, _]| f.fma(a, 0x4049_0fdb, b, NEAREST)),
    ("s_fmaak_f32", "s2, s4, 0x40490fdb", |f, [a, b, _]| f.fma(a, b, 0x4049_0fdb, NEAREST)),
    ("s_add_f32", "s2, 0x40490fdb", |f, [a, ..]| f.add(a, 0x4049_0fdb, NEAREST)),
    ("s_min_f16 s_min_f32", "s2, s4", |f, [a, b, _]| extreme(f, a, b, false)),
    ("s_max_f16 s_max_f32", "s2, s4", |f, [a, b, _]| extreme(f, a, b, true)),
    ("s_minimum_f16 s_minimum_f32", "s2, s4", |f, [a, b, _]| strict(f, a, b, false)),
    ("s_maximum_f16 s_maximum_f32", "s2, s4", |f, [a, b, _]| strict(f, a, b, true)),
    ("s_ceil_f16 s_ceil_f32", "s2", |f, [a, ..]| f.nearest(f.value(a).ceil())),
    ("s_floor_f16 s_floor_f32", "s2", |f, [a, ..]| f.nearest(f.value(a).floor())),
    ("s_trunc_f16 s_trunc_f32", "s2", |f, [a, ..]| f.nearest(f.value(a).trunc())),
    ("s_rndne_f16 s_rndne_f32", "s2", |f, [a, ..]| f.nearest(f.value(a).round_ties_even())),
];

/// The source, the formats of the result and of the sources, and the function.
type Conversion = (&'static str, Format, Format, fn([u64; 3]) -> u64);

#[rustfmt::skip]
const CONVERSIONS: &[Conversion] = &[
    ("s_cvt_f32_i32 s0, s2", F32, Integer, |[a, ..]| F32.nearest((a as i32).into())),
    ("s_cvt_f32_u32 s0, s2", F32, Integer, |[a, ..]| F32.nearest((a as u32).into())),
    ("s_cvt_i32_f32 s0, s2", Integer, F32, |[a, ..]| (F32.value(a) as i32 as u32).into()),
    ("s_cvt_u32_f32 s0, s2", Integer, F32, |[a, ..]| (F32.value(a) as u32).into()),
    ("s_cvt_f16_f32 s0, s2", F16, F32, |[a, ..]| F16.nearest(F32.value(a))),
    ("s_cvt_f32_f16 s0, s2", F32, F16, |[a, ..]| F32.nearest(F16.value(a))),
    ("s_cvt_hi_f32_f16 s0, s2", F32, F16, |[a, ..]| F32.nearest(F16.value(a >> 16))),
    ("s_cvt_pk_rtz_f16_f32 s0, s2, s4", F16, F32, |[a, b, _]| F16.round(F32.value(a), TowardZero) | F16.round(F32.value(b), TowardZero) << 16),
];

pub fn cases() -> Vec<Case> {
    let conversion = |&(source, output, input, expect): &Conversion| {
        case(source.into(), input, (Some(output), 0), expect)
    };
    let mut cases: Vec<_> = CONVERSIONS.iter().map(conversion).collect();
    for &(names, operands, function) in ARITHMETIC {
        for (name, format) in expand(names) {
            let expect =
                move |values: [u64; 3]| function(format, values.map(|bits| bits & format.mask()));
            cases.push(case(
                format!("{name} s0, {operands}"),
                format,
                (Some(format), 0),
                expect,
            ));
        }
    }
    for format in [F16, F32] {
        // There is no test that is always true, or always false.
        for (_, name, orders) in &TESTS[1..15] {
            let expect = move |[a, b, _]: [u64; 3]| {
                orders
                    .contains(&format.value(a).partial_cmp(&format.value(b)))
                    .into()
            };
            cases.push(case(
                format!("s_cmp_{name}_f{} s2, s4", format.bits()),
                format,
                (None, 0),
                expect,
            ));
        }
        for (names, function) in APPROXIMATE {
            let flush = move |bits| if format == F32 { F32.flush(bits) } else { bits };
            let source = format!(
                "v_s_{}_f{} s0, s2",
                names.split('_').nth(1).unwrap(),
                format.bits()
            );
            let expect =
                move |[a, ..]: [u64; 3]| flush(format.nearest(function(format.value(flush(a)))));
            cases.push(case(source, format, (Some(format), 1), expect));
        }
    }
    cases
}

#[test]
fn scalar_floating_point_is_that_of_a_lane() {
    check_all(&cases());
}
