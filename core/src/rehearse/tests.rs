//! Reading disassembly. Whole rehearsals are tested on real waves, in `tests/exec/waits.rs`.

use super::alu::{self, Test};
use super::parse::{Action, Instruction, Operand, Path};
use crate::arch::Generation;

#[test]
fn operands_and_flags_are_told_apart() {
    let load = Instruction::parse("global_load_dwordx2 v[2:3], v0, s[4:5] offset:-16 sc0 sc1");
    assert!(matches!(load.action, Action::Memory(Path::Global)));
    let expected = [
        Operand::Vector(2, 2),
        Operand::Vector(0, 1),
        Operand::Scalar(4, 2),
    ];
    assert_eq!(load.operands, expected);
    assert_eq!(load.number("offset:").cast_signed(), -16);
    assert!(load.has("sc1"));

    let byte =
        Instruction::parse("v_cmp_eq_u16_sdwa s[0:1], v1, v2 src0_sel:BYTE_1 src1_sel:DWORD");
    let parts: Vec<_> = byte.modifiers.iter().map(|it| it.part).collect();
    assert_eq!(parts, [None, Some((8, 8)), None]);

    let double = Instruction::parse("v_add_f64 v[0:1], -|v[2:3]|, 0x40080000");
    assert_eq!(double.operands[2], Operand::Constant(3.0_f64.to_bits()));
    assert_eq!(
        (double.modifiers[1].clear, double.modifiers[1].flip),
        (1 << 63, 1 << 63)
    );
}

#[test]
fn halves_marked_literals_and_the_masks_of_a_wide_wave_are_read() {
    let halves = Instruction::parse("v_add_nc_u16 v0.h, v1.l, lit(0x3)");
    let parts: Vec<_> = halves.modifiers.iter().map(|it| it.part).collect();
    assert_eq!(parts, [Some((16, 16)), Some((0, 16)), None]);
    assert_eq!(halves.operands[2], Operand::Constant(3));

    let mut sum = Instruction::parse("v_add_co_ci_u32_e64 v1, s4, s7, v1, vcc_lo");
    sum.widen(Some(Generation::Gfx10));
    let words: Vec<_> = sum.operands.iter().map(|it| it.words()).collect();
    assert_eq!(words, [1, 2, 1, 1, 2]);
}

#[test]
fn a_wide_wave_permutes_within_its_halves_on_gfx10_and_gfx11() {
    use Generation::{Gfx10, Gfx11, Gfx12, Gfx94};
    for (generation, lanes) in [(Gfx94, 64), (Gfx10, 32), (Gfx11, 32), (Gfx12, 64)] {
        let mut permute = Instruction::parse("ds_bpermute_b32 v0, v1, v2");
        permute.widen(Some(generation));
        assert!(matches!(permute.action, Action::Permute(group) if group == lanes));
    }
}

#[test]
fn what_is_not_understood_gives_no_value() {
    for text in [
        "v_add_u32_dpp v0, v1, v2 row_shr:1 row_mask:0xf bank_mask:0xf",
        "v_add_u32_e64 v0, v1, v2 clamp",
        "v_cndmask_b16 v0.l, -v1.l, |v2.l|, s0",
        "v_mfma_f32_4x4x1f32 a[0:3], v0, v1, a[0:3]",
    ] {
        assert!(
            matches!(Instruction::parse(text).action, Action::Opaque),
            "{text}"
        );
    }
    assert!(matches!(
        Instruction::parse("ds_gws_barrier v0 gds").action,
        Action::Lost
    ));
}

#[test]
fn every_generations_clock_is_one() {
    for text in [
        "s_memtime s[0:1]",
        "s_memrealtime s[0:1]",
        "s_sendmsg_rtn_b64 s[0:1], sendmsg(MSG_RTN_GET_REALTIME)",
        "s_getreg_b32 s0, hwreg(HW_REG_SHADER_CYCLES, 0, 20)",
    ] {
        assert!(
            matches!(Instruction::parse(text).action, Action::Clock),
            "{text}"
        );
    }
}

#[test]
fn comparisons_follow_their_types() {
    let holds = |stem, a: u64, b: u64| {
        let test = Test::named(stem).unwrap();
        test.holds(test.operands(a, b))
    };
    assert!(holds("cmp_lt_i32", 0xffff_ffff, 0) && !holds("cmp_lt_u32", 0xffff_ffff, 0));
    assert!(holds("cmpk_eq_i32", 0xffff_fffe, 0xfffe) && holds("bitcmp1_b32", 8, 3));
    let nan = f32::NAN.to_bits().into();
    assert!(holds("cmp_ngt_f32", nan, 0) && !holds("cmp_le_f32", nan, 0));
    let borrow = alu::carrying("s_subb_u32").unwrap()(5, 5, 1);
    assert_eq!(alu::field(borrow, 33), (1 << 33) - 1);
}
