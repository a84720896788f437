//! The scalar ALU and program control.
//!
//! Functions get each source extended to 64 bits as its type says, and their result is cut to the
//! destination's width. The second source of a SOP1 row is its destination's old value. The
//! sources of a SOPK row are its register and its immediate.

use super::{ALL, Op, Space, Table};
use crate::operand::Ty::{self, I16, I32, I64, U16, U32, U64, Void};
use crate::sreg;
use Action::{Bitwise, Branch, Logic, Move, Plain, SaveExec, Test, WithScc, WriteExec};

pub(crate) struct Scalar {
    opcode: u16,
    name: &'static str,
    pub(crate) dst: Ty,
    pub(crate) src: [Ty; 2],
    pub(crate) action: Action,
}

#[derive(Clone, Copy)]
pub(crate) enum Action {
    /// Leaves SCC alone.
    Plain(fn(u64, u64) -> u64),
    /// SCC says whether the result is not zero.
    Logic(fn(u64, u64) -> u64),
    /// The same, for a function that treats every bit alike.
    Bitwise(fn(u64, u64) -> u64),
    /// Copies the source, and leaves SCC alone.
    Move,
    /// Reads and writes SCC.
    WithScc(fn(u64, u64, bool) -> (u64, bool)),
    /// Writes only SCC.
    Test(fn(u64, u64) -> bool),
    /// A bitwise function of the source and EXEC gives EXEC; the destination gets the old EXEC.
    SaveExec(fn(u64, u64) -> u64),
    /// The same, but the destination gets the new EXEC.
    WriteExec(fn(u64, u64) -> u64),
    /// Branches if the condition has this value.
    Branch(Condition, bool),
    /// Has no effect in a model without caches, priorities or counters.
    Nothing,
    GetPc,
    /// Jumps to the source, and saves the return address if there is a destination.
    Jump,
    Call,
    ReturnFromTrap,
    MoveFromRelative,
    MoveToRelative,
    GetRegister,
    SetRegister,
    SetRegisterToLiteral,
    SetVskip,
    IndexingOn,
    IndexingOff,
    IndexingIndex,
    IndexingMode,
    InvalidateCode,
    End,
    Barrier,
    SetHalt,
    Sleep,
    Message {
        halt: bool,
    },
    Trap,
}

/// What a branch tests.
#[derive(Clone, Copy)]
pub(crate) enum Condition {
    /// SCC is set. While a wave runs, that bit is not in STATUS.
    Scc,
    /// STATUS has all of these bits.
    All(u32),
    /// STATUS has none of these bits.
    None(u32),
    /// The scalar pair is zero.
    Zero(usize),
}

const fn row(opcode: u16, name: &'static str, [dst, a, b]: [Ty; 3], action: Action) -> Scalar {
    Scalar {
        opcode,
        name,
        dst,
        src: [a, b],
        action,
    }
}

pub(super) fn add_rows(table: &mut Table) {
    use Space::{Sop1, Sop2, Sopc, Sopk, Sopp};
    for (space, rows) in [
        (Sop2, SOP2),
        (Sopk, SOPK),
        (Sop1, SOP1),
        (Sopc, SOPC),
        (Sopp, SOPP),
    ] {
        for row in rows {
            table.add(ALL, space, row.opcode, &[row.name], Op::Scalar(row));
        }
    }
}

fn carry(sum: u64) -> (u64, bool) {
    (sum, sum >> 32 != 0)
}

fn overflow(sum: u64) -> (u64, bool) {
    (sum, i64::from(sum as i32) != sum as i64)
}

fn choose(a: u64, b: u64, first: bool) -> (u64, bool) {
    (if first { a } else { b }, first)
}

fn less(a: u64, b: u64) -> bool {
    (a as i64) < b as i64
}

/// `control` has the offset in its low bits, and the width in bits 22:16.
fn field(value: u64, control: u64, bits: u64, signed: bool) -> u64 {
    let (offset, spare) = (control % bits, 64 - (control >> 16 & 0x7f).min(64));
    match (spare, signed) {
        (64, _) => 0,
        (_, true) => (value as i64 >> offset << spare >> spare) as u64,
        (_, false) => value >> offset << spare >> spare,
    }
}

/// `count`, or -1 if the search ran through all of `bits`.
fn found(count: u32, bits: u32) -> u64 {
    if count >= bits {
        u64::MAX
    } else {
        count.into()
    }
}

/// One bit for each group of four that is not zero.
fn quad_mask(value: u64) -> u64 {
    (0..16).fold(0, |mask, quad| {
        mask | u64::from(value >> (4 * quad) & 15 != 0) << quad
    })
}

fn whole_quads(value: u64) -> u64 {
    ((value | value >> 1 | value >> 2 | value >> 3) & 0x1111_1111_1111_1111) * 15
}

fn double_bits(value: u64) -> u64 {
    (0..32).fold(0, |doubled, bit| {
        doubled | ((value >> bit & 1) * 3) << (2 * bit)
    })
}

const B32: [Ty; 3] = [U32; 3];
const S32: [Ty; 3] = [I32; 3];
const B64: [Ty; 3] = [U64; 3];

#[rustfmt::skip]
static SOP2: &[Scalar] = &[
    row(0, "s_add_u32", B32, WithScc(|a, b, _| carry(a + b))),
    row(1, "s_sub_u32", B32, WithScc(|a, b, _| carry(a.wrapping_sub(b)))),
    row(2, "s_add_i32", S32, WithScc(|a, b, _| overflow(a.wrapping_add(b)))),
    row(3, "s_sub_i32", S32, WithScc(|a, b, _| overflow(a.wrapping_sub(b)))),
    row(4, "s_addc_u32", B32, WithScc(|a, b, scc| carry(a + b + u64::from(scc)))),
    row(5, "s_subb_u32", B32, WithScc(|a, b, scc| carry(a.wrapping_sub(b + u64::from(scc))))),
    row(6, "s_min_i32", S32, WithScc(|a, b, _| choose(a, b, less(a, b)))),
    row(7, "s_min_u32", B32, WithScc(|a, b, _| choose(a, b, a < b))),
    row(8, "s_max_i32", S32, WithScc(|a, b, _| choose(a, b, less(b, a)))),
    row(9, "s_max_u32", B32, WithScc(|a, b, _| choose(a, b, a > b))),
    row(10, "s_cselect_b32", B32, WithScc(choose)),
    row(11, "s_cselect_b64", B64, WithScc(choose)),
    row(12, "s_and_b32", B32, Bitwise(|a, b| a & b)),
    row(13, "s_and_b64", B64, Bitwise(|a, b| a & b)),
    row(14, "s_or_b32", B32, Bitwise(|a, b| a | b)),
    row(15, "s_or_b64", B64, Bitwise(|a, b| a | b)),
    row(16, "s_xor_b32", B32, Bitwise(|a, b| a ^ b)),
    row(17, "s_xor_b64", B64, Bitwise(|a, b| a ^ b)),
    row(18, "s_andn2_b32", B32, Bitwise(|a, b| a & !b)),
    row(19, "s_andn2_b64", B64, Bitwise(|a, b| a & !b)),
    row(20, "s_orn2_b32", B32, Bitwise(|a, b| a | !b)),
    row(21, "s_orn2_b64", B64, Bitwise(|a, b| a | !b)),
    row(22, "s_nand_b32", B32, Bitwise(|a, b| !(a & b))),
    row(23, "s_nand_b64", B64, Bitwise(|a, b| !(a & b))),
    row(24, "s_nor_b32", B32, Bitwise(|a, b| !(a | b))),
    row(25, "s_nor_b64", B64, Bitwise(|a, b| !(a | b))),
    row(26, "s_xnor_b32", B32, Bitwise(|a, b| !(a ^ b))),
    row(27, "s_xnor_b64", B64, Bitwise(|a, b| !(a ^ b))),
    row(28, "s_lshl_b32", B32, Logic(|a, b| a << (b % 32))),
    row(29, "s_lshl_b64", [U64, U64, U32], Logic(|a, b| a << (b % 64))),
    row(30, "s_lshr_b32", B32, Logic(|a, b| a >> (b % 32))),
    row(31, "s_lshr_b64", [U64, U64, U32], Logic(|a, b| a >> (b % 64))),
    row(32, "s_ashr_i32", S32, Logic(|a, b| (a as i64 >> (b % 32)) as u64)),
    row(33, "s_ashr_i64", [I64, I64, U32], Logic(|a, b| (a as i64 >> (b % 64)) as u64)),
    row(34, "s_bfm_b32", B32, Plain(|a, b| ((1 << (a % 32)) - 1) << (b % 32))),
    row(35, "s_bfm_b64", [U64, U32, U32], Plain(|a, b| ((1 << (a % 64)) - 1) << (b % 64))),
    row(36, "s_mul_i32", B32, Plain(|a, b| a * b)),
    row(37, "s_bfe_u32", B32, Logic(|a, b| field(a, b, 32, false))),
    row(38, "s_bfe_i32", S32, Logic(|a, b| field(a, b, 32, true))),
    row(39, "s_bfe_u64", [U64, U64, U32], Logic(|a, b| field(a, b, 64, false))),
    row(40, "s_bfe_i64", [I64, I64, U32], Logic(|a, b| field(a, b, 64, true))),
    row(42, "s_absdiff_i32", S32, Logic(|a, b| (a.wrapping_sub(b) as i32).unsigned_abs().into())),
    row(44, "s_mul_hi_u32", B32, Plain(|a, b| (a * b) >> 32)),
    row(45, "s_mul_hi_i32", S32, Plain(|a, b| a.wrapping_mul(b) >> 32)),
    row(46, "s_lshl1_add_u32", B32, WithScc(|a, b, _| carry((a << 1) + b))),
    row(47, "s_lshl2_add_u32", B32, WithScc(|a, b, _| carry((a << 2) + b))),
    row(48, "s_lshl3_add_u32", B32, WithScc(|a, b, _| carry((a << 3) + b))),
    row(49, "s_lshl4_add_u32", B32, WithScc(|a, b, _| carry((a << 4) + b))),
    row(50, "s_pack_ll_b32_b16", B32, Plain(|a, b| a & 0xffff | b << 16)),
    row(51, "s_pack_lh_b32_b16", B32, Plain(|a, b| a & 0xffff | b & 0xffff_0000)),
    row(52, "s_pack_hh_b32_b16", B32, Plain(|a, b| a >> 16 | b & 0xffff_0000)),
];

#[rustfmt::skip]
static SOPK: &[Scalar] = &[
    row(0, "s_movk_i32", [I32, Void, I16], Plain(|_, k| k)),
    row(1, "s_cmovk_i32", [I32, I32, I16], WithScc(|old, k, scc| choose(k, old, scc))),
    row(2, "s_cmpk_eq_i32", [Void, I32, I16], Test(|a, k| a == k)),
    row(3, "s_cmpk_lg_i32", [Void, I32, I16], Test(|a, k| a != k)),
    row(4, "s_cmpk_gt_i32", [Void, I32, I16], Test(|a, k| less(k, a))),
    row(5, "s_cmpk_ge_i32", [Void, I32, I16], Test(|a, k| !less(a, k))),
    row(6, "s_cmpk_lt_i32", [Void, I32, I16], Test(less)),
    row(7, "s_cmpk_le_i32", [Void, I32, I16], Test(|a, k| !less(k, a))),
    row(8, "s_cmpk_eq_u32", [Void, U32, U16], Test(|a, k| a == k)),
    row(9, "s_cmpk_lg_u32", [Void, U32, U16], Test(|a, k| a != k)),
    row(10, "s_cmpk_gt_u32", [Void, U32, U16], Test(|a, k| a > k)),
    row(11, "s_cmpk_ge_u32", [Void, U32, U16], Test(|a, k| a >= k)),
    row(12, "s_cmpk_lt_u32", [Void, U32, U16], Test(|a, k| a < k)),
    row(13, "s_cmpk_le_u32", [Void, U32, U16], Test(|a, k| a <= k)),
    row(14, "s_addk_i32", [I32, I32, I16], WithScc(|a, k, _| overflow(a.wrapping_add(k)))),
    row(15, "s_mulk_i32", [I32, I32, I16], Plain(u64::wrapping_mul)),
    row(17, "s_getreg_b32", [U32, Void, U16], Action::GetRegister),
    row(18, "s_setreg_b32", [Void, U32, U16], Action::SetRegister),
    row(20, "s_setreg_imm32_b32", [Void, U32, U16], Action::SetRegisterToLiteral),
    row(21, "s_call_b64", [U64, Void, I16], Action::Call),
];

const UNARY32: [Ty; 3] = [U32, U32, Void];
const UNARY64: [Ty; 3] = [U64, U64, Void];
const COUNT64: [Ty; 3] = [U32, U64, Void];

#[rustfmt::skip]
static SOP1: &[Scalar] = &[
    row(0, "s_mov_b32", UNARY32, Move),
    row(1, "s_mov_b64", UNARY64, Move),
    row(2, "s_cmov_b32", B32, WithScc(choose)),
    row(3, "s_cmov_b64", B64, WithScc(choose)),
    row(4, "s_not_b32", UNARY32, Bitwise(|a, _| !a)),
    row(5, "s_not_b64", UNARY64, Bitwise(|a, _| !a)),
    row(6, "s_wqm_b32", UNARY32, Logic(|a, _| whole_quads(a))),
    row(7, "s_wqm_b64", UNARY64, Logic(|a, _| whole_quads(a))),
    row(8, "s_brev_b32", UNARY32, Plain(|a, _| a.reverse_bits() >> 32)),
    row(9, "s_brev_b64", UNARY64, Plain(|a, _| a.reverse_bits())),
    row(10, "s_bcnt0_i32_b32", UNARY32, Logic(|a, _| (a as u32).count_zeros().into())),
    row(11, "s_bcnt0_i32_b64", COUNT64, Logic(|a, _| a.count_zeros().into())),
    row(12, "s_bcnt1_i32_b32", UNARY32, Logic(|a, _| a.count_ones().into())),
    row(13, "s_bcnt1_i32_b64", COUNT64, Logic(|a, _| a.count_ones().into())),
    row(14, "s_ff0_i32_b32", UNARY32, Plain(|a, _| found(a.trailing_ones(), 32))),
    row(15, "s_ff0_i32_b64", COUNT64, Plain(|a, _| found(a.trailing_ones(), 64))),
    row(16, "s_ff1_i32_b32", UNARY32, Plain(|a, _| found(a.trailing_zeros(), 32))),
    row(17, "s_ff1_i32_b64", COUNT64, Plain(|a, _| found(a.trailing_zeros(), 64))),
    row(18, "s_flbit_i32_b32", UNARY32, Plain(|a, _| found((a as u32).leading_zeros(), 32))),
    row(19, "s_flbit_i32_b64", COUNT64, Plain(|a, _| found(a.leading_zeros(), 64))),
    row(20, "s_flbit_i32", [I32, I32, Void], Plain(|a, _| found(a.leading_zeros().max(a.leading_ones()) - 32, 32))),
    row(21, "s_flbit_i32_i64", [I32, I64, Void], Plain(|a, _| found(a.leading_zeros().max(a.leading_ones()), 64))),
    row(22, "s_sext_i32_i8", UNARY32, Plain(|a, _| a as i8 as u64)),
    row(23, "s_sext_i32_i16", UNARY32, Plain(|a, _| a as i16 as u64)),
    row(24, "s_bitset0_b32", B32, Plain(|bit, old| old & !(1 << (bit % 32)))),
    row(25, "s_bitset0_b64", [U64, U32, U64], Plain(|bit, old| old & !(1 << (bit % 64)))),
    row(26, "s_bitset1_b32", B32, Plain(|bit, old| old | 1 << (bit % 32))),
    row(27, "s_bitset1_b64", [U64, U32, U64], Plain(|bit, old| old | 1 << (bit % 64))),
    row(28, "s_getpc_b64", [U64, Void, Void], Action::GetPc),
    row(29, "s_setpc_b64", [Void, U64, Void], Action::Jump),
    row(30, "s_swappc_b64", UNARY64, Action::Jump),
    row(31, "s_rfe_b64", [Void, U64, Void], Action::ReturnFromTrap),
    row(32, "s_and_saveexec_b64", UNARY64, SaveExec(|a, exec| a & exec)),
    row(33, "s_or_saveexec_b64", UNARY64, SaveExec(|a, exec| a | exec)),
    row(34, "s_xor_saveexec_b64", UNARY64, SaveExec(|a, exec| a ^ exec)),
    row(35, "s_andn2_saveexec_b64", UNARY64, SaveExec(|a, exec| a & !exec)),
    row(36, "s_orn2_saveexec_b64", UNARY64, SaveExec(|a, exec| a | !exec)),
    row(37, "s_nand_saveexec_b64", UNARY64, SaveExec(|a, exec| !(a & exec))),
    row(38, "s_nor_saveexec_b64", UNARY64, SaveExec(|a, exec| !(a | exec))),
    row(39, "s_xnor_saveexec_b64", UNARY64, SaveExec(|a, exec| !(a ^ exec))),
    row(40, "s_quadmask_b32", UNARY32, Logic(|a, _| quad_mask(a))),
    row(41, "s_quadmask_b64", UNARY64, Logic(|a, _| quad_mask(a))),
    row(42, "s_movrels_b32", UNARY32, Action::MoveFromRelative),
    row(43, "s_movrels_b64", UNARY64, Action::MoveFromRelative),
    row(44, "s_movreld_b32", UNARY32, Action::MoveToRelative),
    row(45, "s_movreld_b64", UNARY64, Action::MoveToRelative),
    row(48, "s_abs_i32", UNARY32, Logic(|a, _| (a as i32).unsigned_abs().into())),
    row(50, "s_set_gpr_idx_idx", [Void, U32, Void], Action::IndexingIndex),
    row(51, "s_andn1_saveexec_b64", UNARY64, SaveExec(|a, exec| !a & exec)),
    row(52, "s_orn1_saveexec_b64", UNARY64, SaveExec(|a, exec| !a | exec)),
    row(53, "s_andn1_wrexec_b64", UNARY64, WriteExec(|a, exec| !a & exec)),
    row(54, "s_andn2_wrexec_b64", UNARY64, WriteExec(|a, exec| a & !exec)),
    row(55, "s_bitreplicate_b64_b32", [U64, U32, Void], Plain(|a, _| double_bits(a))),
];

const SIGNED: [Ty; 3] = [Void, I32, I32];
const UNSIGNED: [Ty; 3] = [Void, U32, U32];

#[rustfmt::skip]
static SOPC: &[Scalar] = &[
    row(0, "s_cmp_eq_i32", SIGNED, Test(|a, b| a == b)),
    row(1, "s_cmp_lg_i32", SIGNED, Test(|a, b| a != b)),
    row(2, "s_cmp_gt_i32", SIGNED, Test(|a, b| less(b, a))),
    row(3, "s_cmp_ge_i32", SIGNED, Test(|a, b| !less(a, b))),
    row(4, "s_cmp_lt_i32", SIGNED, Test(less)),
    row(5, "s_cmp_le_i32", SIGNED, Test(|a, b| !less(b, a))),
    row(6, "s_cmp_eq_u32", UNSIGNED, Test(|a, b| a == b)),
    row(7, "s_cmp_lg_u32", UNSIGNED, Test(|a, b| a != b)),
    row(8, "s_cmp_gt_u32", UNSIGNED, Test(|a, b| a > b)),
    row(9, "s_cmp_ge_u32", UNSIGNED, Test(|a, b| a >= b)),
    row(10, "s_cmp_lt_u32", UNSIGNED, Test(|a, b| a < b)),
    row(11, "s_cmp_le_u32", UNSIGNED, Test(|a, b| a <= b)),
    row(12, "s_bitcmp0_b32", UNSIGNED, Test(|a, bit| a >> (bit % 32) & 1 == 0)),
    row(13, "s_bitcmp1_b32", UNSIGNED, Test(|a, bit| a >> (bit % 32) & 1 == 1)),
    row(14, "s_bitcmp0_b64", [Void, U64, U32], Test(|a, bit| a >> (bit % 64) & 1 == 0)),
    row(15, "s_bitcmp1_b64", [Void, U64, U32], Test(|a, bit| a >> (bit % 64) & 1 == 1)),
    row(16, "s_setvskip", UNSIGNED, Action::SetVskip),
    row(17, "s_set_gpr_idx_on", [Void, U32, Void], Action::IndexingOn),
    row(18, "s_cmp_eq_u64", [Void, U64, U64], Test(|a, b| a == b)),
    row(19, "s_cmp_lg_u64", [Void, U64, U64], Test(|a, b| a != b)),
];

const BARE: [Ty; 3] = [Void; 3];
const IMMEDIATE: [Ty; 3] = [Void, Void, U16];
const TARGET: [Ty; 3] = [Void, Void, I16];

/// STATUS.COND_DBG_USER and STATUS.COND_DBG_SYS.
const DEBUG_USER: u32 = 1 << 20;
const DEBUG_SYSTEM: u32 = 1 << 21;

#[rustfmt::skip]
static SOPP: &[Scalar] = &[
    row(0, "s_nop", IMMEDIATE, Action::Nothing),
    row(1, "s_endpgm", IMMEDIATE, Action::End),
    row(2, "s_branch", TARGET, Branch(Condition::All(0), true)),
    row(3, "s_wakeup", BARE, Action::Nothing),
    row(4, "s_cbranch_scc0", TARGET, Branch(Condition::Scc, false)),
    row(5, "s_cbranch_scc1", TARGET, Branch(Condition::Scc, true)),
    row(6, "s_cbranch_vccz", TARGET, Branch(Condition::Zero(sreg::VCC), true)),
    row(7, "s_cbranch_vccnz", TARGET, Branch(Condition::Zero(sreg::VCC), false)),
    row(8, "s_cbranch_execz", TARGET, Branch(Condition::Zero(sreg::EXEC), true)),
    row(9, "s_cbranch_execnz", TARGET, Branch(Condition::Zero(sreg::EXEC), false)),
    row(10, "s_barrier", BARE, Action::Barrier),
    row(12, "s_waitcnt", IMMEDIATE, Action::Nothing),
    row(13, "s_sethalt", IMMEDIATE, Action::SetHalt),
    row(14, "s_sleep", IMMEDIATE, Action::Sleep),
    row(15, "s_setprio", IMMEDIATE, Action::Nothing),
    row(16, "s_sendmsg", IMMEDIATE, Action::Message { halt: false }),
    row(17, "s_sendmsghalt", IMMEDIATE, Action::Message { halt: true }),
    row(18, "s_trap", IMMEDIATE, Action::Trap),
    row(19, "s_icache_inv", BARE, Action::InvalidateCode),
    row(20, "s_incperflevel", IMMEDIATE, Action::Nothing),
    row(21, "s_decperflevel", IMMEDIATE, Action::Nothing),
    row(22, "s_ttracedata", BARE, Action::Nothing),
    row(23, "s_cbranch_cdbgsys", TARGET, Branch(Condition::All(DEBUG_SYSTEM), true)),
    row(24, "s_cbranch_cdbguser", TARGET, Branch(Condition::All(DEBUG_USER), true)),
    row(25, "s_cbranch_cdbgsys_or_user", TARGET, Branch(Condition::None(DEBUG_SYSTEM | DEBUG_USER), false)),
    row(26, "s_cbranch_cdbgsys_and_user", TARGET, Branch(Condition::All(DEBUG_SYSTEM | DEBUG_USER), true)),
    row(28, "s_set_gpr_idx_off", BARE, Action::IndexingOff),
    row(29, "s_set_gpr_idx_mode", IMMEDIATE, Action::IndexingMode),
];
