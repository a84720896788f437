//! What gfx950 adds to the vector ALU and to LDS.

use softgpu_isa::{Exit, sreg};

use crate::case::{Case, check_all};
use crate::format::Format::{self, Bf16, F16, F32};
use crate::lanewise::{INTEGERS, Lane, Shape};
use crate::machine::{DATA, Machine, active_lanes};

fn by_table(table: u8, l: Lane) -> u64 {
    let row = |bit: u32| (l.a >> bit & 1) * 4 + (l.b >> bit & 1) * 2 + (l.c >> bit & 1);
    (0..32)
        .map(|bit| u64::from(table >> row(bit) & 1) << bit)
        .sum()
}

fn shifted_pair(l: Lane, least: i32, greatest: i32) -> u64 {
    let byte = |word: u64| u64::from((word as i32 >> (l.c % 32)).clamp(least, greatest) as u8);
    byte(l.a) | byte(l.b) << 8
}

/// IEEE 754-2019's `minimum` or `maximum`, of the values at `shift`.
fn extreme(format: Format, l: Lane, shift: u32, larger: bool) -> u64 {
    let mut values = [l.a, l.b, l.c].map(|bits| format.value(bits >> shift));
    values.sort_by(f64::total_cmp);
    let has_nan = values.iter().any(|value| value.is_nan());
    format.nearest(if has_nan {
        f64::NAN
    } else {
        values[2 * usize::from(larger)]
    }) << shift
}

fn dot2(l: Lane, c: u64) -> u64 {
    let product = |shift: u32| Bf16.value(l.a >> shift) * Bf16.value(l.b >> shift);
    F32.nearest(product(0) + product(16) + F32.value(c))
}

fn pair(format: Format, l: Lane) -> u64 {
    format.nearest(F32.value(l.a)) | format.nearest(-F32.value(l.b)) << 16
}

/// The source, the formats of the result and the sources, and the function.
type Row = (&'static str, Format, [Format; 3], fn(Lane) -> u64);

#[rustfmt::skip]
const FLOATS: &[Row] = &[
    ("v_minimum3_f32 v0, v2, v4, v6", F32, [F32; 3], |l| extreme(F32, l, 0, false)),
    ("v_maximum3_f32 v0, v2, v4, v6", F32, [F32; 3], |l| extreme(F32, l, 0, true)),
    ("v_pk_minimum3_f16 v0, v2, v4, v6", F16, [F16; 3], |l| extreme(F16, l, 0, false) | extreme(F16, l, 16, false)),
    ("v_pk_maximum3_f16 v0, v2, v4, v6", F16, [F16; 3], |l| extreme(F16, l, 0, true) | extreme(F16, l, 16, true)),
    ("v_dot2_f32_bf16 v0, v2, v4, v6", F32, [Bf16, Bf16, F32], |l| dot2(l, l.c)),
    ("v_dot2c_f32_bf16 v0, v2, v4", F32, [Bf16; 3], |l| dot2(l, l.old)),
    ("v_cvt_f32_bf16 v0, v2", F32, [Bf16; 3], |l| F32.nearest(Bf16.value(l.a))),
    ("v_cvt_f32_bf16_sdwa v0, -v2 src0_sel:WORD_1", F32, [Bf16; 3], |l| F32.nearest(-Bf16.value(l.a >> 16))),
    ("v_cvt_pk_f16_f32 v0, v2, -v4", F16, [F32; 3], |l| pair(F16, l)),
    ("v_cvt_pk_bf16_f32 v0, v2, -v4", Bf16, [F32; 3], |l| pair(Bf16, l)),
];

/// Gives `v0` and `v2` their lanes' numbers, plus 100 and plus 200.
fn number_lanes(machine: &mut Machine) {
    for (register, first) in [(0, 100), (2, 200)] {
        machine.wave.vgprs_mut()[register].0 = std::array::from_fn(|lane| first + lane as u32);
    }
}

/// `rows` has the first number in each row of 16 lanes afterwards, for `v0` and for `v2`.
fn swapping(source: &'static str, rows: [[u32; 4]; 2]) -> Case {
    Case::once(source, move |machine| {
        number_lanes(machine);
        machine.wave.set_exec(1);
        assert!(matches!(machine.run(), Exit::Unimplemented { .. }));
        machine.wave.set_exec(u64::MAX);
        machine.finish();
        let expected =
            rows.map(|rows| std::array::from_fn(|lane| rows[lane / 16] + lane as u32 % 16));
        assert_eq!(
            [0, 2].map(|register| machine.wave.vgprs()[register].0),
            expected
        );
    })
}

/// Four lanes read each row of a matrix that is 16 halves wide, and every lane gets a column.
fn transposing(machine: &mut Machine) {
    const PITCH: usize = 200;
    let start_of_row = |row: usize| PITCH * row + 8;
    machine.wave.vgprs_mut()[0].0 =
        std::array::from_fn(|lane| (PITCH * (lane / 4) + 8 * (lane % 4)) as u32);
    machine.finish();
    let lds = machine.lds.bytes().to_vec();
    for lane in 0..64 {
        let half = |row| &lds[start_of_row(lane / 16 * 4 + row) + 2 * (lane % 16)..][..2];
        assert_eq!(
            machine.pair(0, lane).to_le_bytes()[..],
            [0, 1, 2, 3].map(half).concat()
        );
    }
}

/// Each lane's `bytes` go to 16 bytes of its own.
fn loading_to_lds(source: &'static str, bytes: usize) -> Case {
    Case::random(source, 4, move |machine| {
        machine.wave.sgpr[sreg::M0] = 0x100;
        machine.wave.set_sgpr_pair(4, DATA);
        machine.wave.sgpr[6] = u32::MAX;
        machine.wave.vgprs_mut()[2].0 = std::array::from_fn(|lane| 24 * lane as u32);
        machine.lds.bytes().fill(0);
        let mut expected = machine.lds.bytes().to_vec();
        for lane in active_lanes(machine.choose_exec()) {
            let loaded = &machine.data.bytes()[8 + 24 * lane..][..bytes];
            expected[0x108 + 16 * lane..][..bytes].copy_from_slice(loaded);
        }
        machine.finish();
        assert!(machine.lds.bytes() == expected);
    })
}

pub fn cases() -> Vec<Case> {
    let mut cases = vec![
        INTEGERS.case("v_prng_b32 v0, v2", |l| {
            (l.a << 1) ^ if l.a as i32 >= 0 { 0 } else { 197 }
        }),
        INTEGERS.case("v_ashr_pk_i8_i32 v0, v2, v4, v6", |l| {
            l.old & !0xffff | shifted_pair(l, -128, 127)
        }),
        INTEGERS.case("v_ashr_pk_u8_i32 v0, v2, v4, v6 op_sel:[0,0,0,1]", |l| {
            l.old & 0xffff | shifted_pair(l, 0, 255) << 16
        }),
        INTEGERS.case(
            "v_bitop3_b16 v0, v2, v4, v6 bitop3:0x6c op_sel:[1,0,0,1]",
            |l| l.old & 0xffff | by_table(0x6c, Lane { a: l.a >> 16, ..l }) << 16,
        ),
        INTEGERS.case("v_bitop3_b32 v0, v2, v4, v0 bitop3:0xe8", |l| {
            by_table(0xe8, Lane { c: l.old, ..l })
        }),
        swapping(
            "v_permlane16_swap_b32 v0, v2",
            [[100, 200, 132, 232], [116, 216, 148, 248]],
        ),
        swapping(
            "v_permlane32_swap_b32 v0, v2",
            [[100, 116, 200, 216], [132, 148, 232, 248]],
        ),
        Case::once("ds_read_b64_tr_b16 v[0:1], v0 offset:8", transposing),
        loading_to_lds("global_load_lds_dwordx3 v2, s[4:5] offset:8", 12),
        loading_to_lds("global_load_lds_dwordx4 v2, s[4:5] offset:8", 16),
        loading_to_lds("buffer_load_dwordx4 v2, s[4:7], 0 offen offset:8 lds", 16),
    ];
    for table in 0..=u8::MAX {
        let source = format!("v_bitop3_b32 v0, v2, v4, v6 bitop3:{table}");
        cases.push(INTEGERS.case(source, move |l| by_table(table, l)));
    }
    for &(source, output, inputs, expect) in FLOATS {
        cases.push(
            Shape {
                inputs,
                ..Shape::of(output)
            }
            .case(source, expect),
        );
    }
    cases
}

#[test]
fn each_addition_does_what_the_manual_says() {
    check_all(&cases());
}
