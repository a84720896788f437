//! What only RDNA has: its ways between lanes and registers, halves of VGPRs, dual issue, and control.

use rustc_apfloat::Round::NearestTiesToEven as NEAREST;
use softgpu_isa::{BarrierOp, Exit, mode, sreg, status, trapsts};

use crate::case::{Case, check_all};
use crate::control::{exits, gives};
use crate::cross_lane::{fill, moving, read};
use crate::float::{as_compared, dot2, extreme};
use crate::format::Format::{Bf16, F16, F32};
use crate::integer::elements;
use crate::lanewise::{INTEGERS, Lane, Shape};
use crate::machine::{DEFAULT_MODE, DOORBELL, REALTIME, SHADER_CLOCK, active_lanes};
use crate::spelling::{generation, is_rdna};

const EIGHTS: [usize; 8] = [7, 0, 0, 3, 2, 6, 5, 1];

fn between_lanes() -> Vec<Case> {
    let mut cases = Vec::new();
    for (flag, all) in [("", 0), (" fi:1", u64::MAX)] {
        // The long encoding takes DPP from gfx11.
        for name in [
            "v_xor_b32_dpp v0, v2, v4",
            "v_xor3_b32_e64_dpp v0, v2, v4, 0",
        ] {
            cases.push(moving(
                format!("{name} dpp8:{EIGHTS:?}{flag}"),
                move |lane, [a, b], exec| {
                    Some(
                        read(a, exec | all, (lane / 8 * 8 + EIGHTS[lane % 8]) as i32).unwrap_or(0)
                            ^ b[lane],
                    )
                },
            ));
            cases.push(
                moving(
                    format!("{name} row_mirror{flag}"),
                    move |lane, [a, b], exec| {
                        Some(read(a, exec | all, lane as i32 ^ 15)? ^ b[lane])
                    },
                )
                .only(is_rdna),
            );
        }
    }
    for (name, other) in [("permlane16", 0), ("permlanex16", 16)] {
        for (inactive, zero) in [(0, 0), (1, 0), (0, 1)] {
            let fetch = move |a: &[u32; 64], exec: u64, lane: usize, place: u32| {
                let from = ((lane / 16 * 16) ^ other) as i32 + place as i32 % 16;
                read(a, if inactive == 1 { u64::MAX } else { exec }, from)
                    .or((zero == 1).then_some(0))
            };
            let modifiers = format!("op_sel:[{inactive},{zero}]");
            let source = format!(
                "s_mov_b32 s0, 0x89abcdef; v_{name}_b32 v0, v2, s0, 0x11223344 {modifiers}"
            );
            cases.push(moving(source, move |lane, [a, _], exec| {
                fetch(
                    a,
                    exec,
                    lane,
                    (0x1122_3344_89ab_cdef_u64 >> (lane % 16 * 4)) as u32 % 16,
                )
            }));
            let source = format!("v_{name}_var_b32 v0, v2, v4 {modifiers}");
            cases.push(moving(source, move |lane, [a, b], exec| {
                fetch(a, exec, lane, b[lane] % 16)
            }));
        }
    }
    let halves = "v_permlane64_b32 v0, v2";
    cases.push(
        moving(halves.into(), |lane, [a, _], _| Some(a[(lane + 32) % 64]))
            .only(|target| target.lanes == 64),
    );
    cases.push(moving(halves.into(), |_, _, _| None).only(|target| target.lanes == 32));
    cases.push(Case::random(
        "v_cmpx_lt_u32_dpp v2, v4 row_shl:1",
        4,
        |machine| {
            let ([_, a, b], exec) = fill(machine);
            machine.finish();
            let passes = |&lane: &usize| {
                lane % 16 < 15
                    && read(&a, exec, lane as i32 + 1).is_some_and(|value| value < b[lane])
            };
            assert_eq!(
                machine.wave.exec(),
                active_lanes(exec)
                    .filter(passes)
                    .map(|lane| 1 << lane)
                    .sum::<u64>()
            );
        },
    ));
    cases
}

type Row = (&'static str, fn(Lane) -> u64);

#[rustfmt::skip]
const REGISTERS: &[Row] = &[
    ("s_mov_b32 m0, 3; v_movrels_b32 v0, v1", |l| l.b),
    ("s_mov_b32 m0, 99; v_movrels_b32 v8, v1; v_not_b32 v0, v8", |l| !l.old),
    ("s_mov_b32 m0, 3; v_movreld_b32 v1, v2; v_mov_b32 v0, v4", |l| l.a),
    ("s_mov_b32 m0, 99; v_movreld_b32 v0, v2", |l| l.old),
    ("s_mov_b32 m0, 2; v_movrelsd_b32 v4, v0; v_mov_b32 v0, v6", |l| l.a),
    ("s_mov_b32 m0, 0x50001; v_movrelsd_2_b32 v1, v3; v_mov_b32 v0, v6", |l| l.b),
    ("s_mov_b32 m0, 0x10002; v_swaprel_b32 v1, v2; v_sub_u32 v0, v2, v4", |l| l.b.wrapping_sub(l.a)),
    ("v_xor3_b32 v0, v2, 0x12345678, null", |l| l.a ^ 0x1234_5678),
    ("v_add_co_u32 v8, vcc, v2, v4; v_add_co_ci_u32 v0, null, 0, 0, vcc", |l| ((l.a & 0xffff_ffff) + (l.b & 0xffff_ffff)) >> 32),
    ("v_not_b16 v0.h, v2.l", |l| l.old & 0xffff | !l.a << 16),
    ("v_mov_b16 v0.l, v2.h", |l| l.a >> 16 & 0xffff),
    ("v_and_b16 v0.h, v2.h, v4.l", |l| l.old & 0xffff | l.a & l.b << 16),
    ("v_swap_b16 v0.l, v2.h; v_swap_b16 v0.h, v2.h", |l| l.a >> 16 & 0xffff | l.old << 16),
];

fn mixed_dots() -> impl Iterator<Item = Case> {
    let choices = [4, 8]
        .into_iter()
        .flat_map(|bits| (0..4).map(move |signs| (bits, signs)));
    choices.map(|(bits, signs): (u32, u32)| {
        let source = format!(
            "v_dot{}_i32_iu{bits} v0, v2, v4, v6 neg_lo:[{},{},0]",
            32 / bits,
            signs % 2,
            signs / 2
        );
        INTEGERS.case(source, move |l| {
            let pairs = elements(l.a as u32, bits, signs % 2 == 1).zip(elements(
                l.b as u32,
                bits,
                signs / 2 == 1,
            ));
            l.c.wrapping_add_signed(pairs.map(|(a, b)| a * b).sum())
        })
    })
}

fn single(l: Lane) -> [u64; 3] {
    [l.a, l.b, l.old].map(|bits| as_compared(l.generation, F32, bits & F32.mask()))
}

/// The second half of a dual instruction.
#[rustfmt::skip]
const DUAL: &[Row] = &[
    ("fmac_f32 v0, v2, v4", |l| F32.fma(single(l)[0], single(l)[1], single(l)[2], NEAREST)),
    ("fmaak_f32 v0, v2, v4, 0x40490fdb", |l| F32.fma(single(l)[0], single(l)[1], 0x4049_0fdb, NEAREST)),
    ("fmamk_f32 v0, v2, 0x40490fdb, v4", |l| F32.fma(single(l)[0], 0x4049_0fdb, single(l)[1], NEAREST)),
    ("mul_f32 v0, v2, v4", |l| F32.mul(single(l)[0], single(l)[1], NEAREST)),
    ("add_f32 v0, v2, v4", |l| F32.add(single(l)[0], single(l)[1], NEAREST)),
    ("sub_f32 v0, v2, v4", |l| F32.add(single(l)[0], single(l)[1] ^ F32.sign(), NEAREST)),
    ("subrev_f32 v0, v2, v4", |l| F32.add(single(l)[1], single(l)[0] ^ F32.sign(), NEAREST)),
    ("mul_dx9_zero_f32 v0, v2, v4", |l| if F32.value(l.a) == 0.0 || F32.value(l.b) == 0.0 { 0 } else { F32.mul(single(l)[0], single(l)[1], NEAREST) }),
    ("max_f32 v0, v2, v4", |l| extreme(F32, single(l)[0], single(l)[1], true)),
    ("min_f32 v0, v2, v4", |l| extreme(F32, single(l)[0], single(l)[1], false)),
    ("mov_b32 v0, v2", |l| l.a),
    ("cndmask_b32 v0, v2, v4", |l| if l.carry { l.b } else { l.a }),
    ("add_nc_u32 v0, v2, v4", |l| l.a.wrapping_add(l.b)),
    ("lshlrev_b32 v0, v2, v4", |l| l.b << (l.a % 32)),
    ("and_b32 v0, v2, v4", |l| l.a & l.b),
];

fn dual() -> Vec<Case> {
    let second = |text: &str| format!("v_dual_mov_b32 v9, v3 :: v_dual_{text}");
    let mut cases = Vec::new();
    for &(text, expect) in DUAL {
        cases.push(Shape::of(F32).case(second(text), expect));
        if let Some(operands) = text
            .strip_prefix("max_f32")
            .or(text.strip_prefix("min_f32"))
        {
            cases.push(
                Shape::of(F32).case(second(&format!("{}_num_f32{operands}", &text[..3])), expect),
            );
        }
    }
    let pairs = |format| Shape {
        inputs: [format; 3],
        ..Shape::of(F32)
    };
    let product = |l: Lane, at: u32| Bf16.value(l.a >> at) * Bf16.value(l.b >> at);
    cases.extend([
        pairs(F16).case(second("dot2acc_f32_f16 v0, v2, v4"), |l| dot2(l, l.old)),
        pairs(Bf16).case(second("dot2acc_f32_bf16 v0, v2, v4"), move |l| {
            F32.nearest(product(l, 0) + product(l, 16) + F32.value(l.old))
        }),
        Shape::of(F32).case(
            "v_dual_add_f32 v0, v2, v4 :: v_dual_mov_b32 v9, v3",
            DUAL[4].1,
        ),
        // Each half reads what the other writes.
        INTEGERS.case(
            "v_dual_mov_b32 v0, v3 :: v_dual_mov_b32 v3, v0; v_sub_u32 v0, v0, v3",
            |l| (l.a >> 32).wrapping_sub(l.old),
        ),
    ]);
    cases
}

/// Counts its passes in `s0`, and adds up their low halves of EXEC in `s2`.
const SUBVECTOR: &str = "s_subvector_loop_begin s4, 3; s_add_u32 s0, s0, 1; s_add_u32 s2, s2, exec_lo; \
    s_subvector_loop_end s4, -3";

fn control() -> Vec<Case> {
    let split = Exit::SplitBarrier;
    let is_gfx12 = |target| generation(target) == 12;
    vec![
exits("s_barrier_signal -1", split(BarrierOp::Signal), 0),
exits("s_barrier_signal_isfirst -1", split(BarrierOp::SignalIsFirst), 0),
exits("s_barrier_wait -1", split(BarrierOp::Wait), 0),
exits("s_get_barrier_state s5, -1", split(BarrierOp::GetState(5)), 0),
exits("s_sleep_var 3", Exit::Sleep { duration: 3 }, 4),
exits("s_code_end", Exit::IllegalInstruction { word: 0xbf9f_0000 }, 0),
exits("v_illegal", Exit::IllegalInstruction { word: 0 }, 0).only(is_rdna),
gives("s_sendmsg_rtn_b64 s[0:1], sendmsg(MSG_RTN_GET_REALTIME); s_sendmsg_rtn_b32 s2, sendmsg(MSG_RTN_GET_DOORBELL)", &[REALTIME as u32, (REALTIME >> 32) as u32, DOORBELL]),
gives("s_mov_b32 s1, 9; s_setreg_b32 hwreg(HW_REG_MODE, 0, 4), s1; s_getreg_b32 s0, hwreg(HW_REG_MODE, 0, 8)", &[0xf9]),
gives("s_round_mode 9; s_denorm_mode 6; s_getreg_b32 s0, hwreg(HW_REG_MODE, 0, 8)", &[0x69]),
gives("s_getreg_b32 s0, hwreg(HW_REG_SHADER_CYCLES)", &[SHADER_CLOCK as u32 & 0xf_ffff]),
gives("s_getreg_b32 s0, hwreg(HW_REG_SHADER_CYCLES_LO); s_getreg_b32 s1, hwreg(HW_REG_SHADER_CYCLES_HI)", &[SHADER_CLOCK as u32, (SHADER_CLOCK >> 32) as u32]),
Case::once("s_setreg_imm32_b32 hwreg(HW_REG_FLAT_SCR_LO), 5; s_setreg_imm32_b32 hwreg(HW_REG_FLAT_SCR_HI), 6", |machine| {
machine.finish();
assert_eq!(machine.wave.scratch_base, 6 << 32 | 5);
}).only(|target| generation(target) == 10),
// The bits are those that amd-dbgapi gives for each register.
Case::once("s_getreg_b32 s0, hwreg(HW_REG_STATE_PRIV); s_getreg_b32 s1, hwreg(HW_REG_EXCP_FLAG_PRIV); \
             s_getreg_b32 s2, hwreg(HW_REG_EXCP_FLAG_USER); s_getreg_b32 s3, hwreg(HW_REG_TRAP_CTRL); \
             s_getreg_b32 s4, hwreg(HW_REG_MODE)", |machine| {
machine.wave.status = status::SCC | status::HALT | status::PRIV;
machine.wave.trapsts = trapsts::ADDR_WATCH[2] | trapsts::ILLEGAL_INST | trapsts::OVERFLOW;
machine.wave.mode = DEFAULT_MODE | mode::DEBUG_EN | mode::EXCP_EN_ADDR_WATCH;
machine.finish();
assert_eq!(machine.wave.sgpr[..5], [1 << 9 | 1 << 14, 1 << 2 | 1 << 6, 1 << 3, 1 << 7 | 1 << 9, 0xf0]);
}).only(is_gfx12),
Case::random(SUBVECTOR, 12, |machine| {
let halves = [(); 2].map(|()| machine.random.pick(&[0, 5, 0x70]));
machine.wave.sgpr[sreg::EXEC..].copy_from_slice(&halves);
machine.finish();
let passes = halves.iter().filter(|&&half| half != 0).count() as u32;
assert_eq!([machine.wave.sgpr[0], machine.wave.sgpr[2]], [passes, halves[0]]);
assert_eq!(machine.wave.sgpr[sreg::EXEC..], halves);
}).only(|target| target.lanes == 64),
// The high halves of VCC and EXEC are ordinary registers to a wave of 32.
Case::once("s_mov_b32 vcc_hi, 7; s_mov_b32 exec_hi, 9; v_cmp_eq_u32 vcc, 0, v0; v_cmpx_eq_u32 s[2:3], 0, v0; v_mov_b32 v0, 1", |machine| {
assert_eq!(machine.run_for(5), Exit::Budget);
assert_eq!([sreg::VCC, sreg::EXEC].map(|at| machine.wave.sgpr_pair(at)), [7 << 32 | 0xffff_ffff, 9 << 32 | 0xffff_ffff]);
assert_eq!(machine.wave.vgprs()[0].0, std::array::from_fn(|lane| u32::from(lane < 32)));

}).only(|target| target.lanes == 32),
]
}

pub fn cases() -> Vec<Case> {
    let registers = REGISTERS
        .iter()
        .map(|&(source, expect)| INTEGERS.case(source, expect).only(is_rdna));
    let listed = [between_lanes(), dual(), control()].into_iter().flatten();
    listed.chain(registers).chain(mixed_dots()).collect()
}

#[test]
fn rdnas_own_instructions_do_what_its_manuals_say() {
    check_all(&cases());
}
