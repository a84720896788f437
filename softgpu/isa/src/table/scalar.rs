//! The scalar ALU and program control.
//!
//! Functions get each source extended to 64 bits as its type says, and their result is cut to the
//! destination's width. The second source of a SOP1 row is its destination's old value. The
//! sources of a SOPK row are its register and its immediate.

use super::vector::Relative;
use super::{Meanings, Op};
use crate::operand::Ty::{self, I16, I32, I64, U16, U32, U64, Void};
use crate::sreg;
use Action::{Bitwise, Branch, Logic, Move, Plain, SaveExec, Test, WithScc, WriteExec};

pub(crate) struct Scalar {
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
    /// M0 is added to the number of the source, of the destination, or of each.
    MoveRelative(Relative),
    /// Sets four bits of MODE, from this one.
    SetMode(u8),
    /// Begins or ends a loop that runs the halves of a wave of 64 in turn.
    Subvector {
        begins: bool,
    },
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
    SignalBarrier {
        tells_first: bool,
    },
    AwaitBarrier,
    GetBarrierState,
    SetHalt,
    Sleep,
    Message {
        halt: bool,
    },
    /// A message whose answer goes to the destination.
    Ask,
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
    /// The mask that starts at this scalar register is zero.
    Zero(usize),
}

const fn row(name: &'static str, [dst, a, b]: [Ty; 3], action: Action) -> Scalar {
    Scalar {
        name,
        dst,
        src: [a, b],
        action,
    }
}

pub(super) fn add_rows(meanings: &mut Meanings) {
    for row in [SOP2, SOPK, SOP1, SOPC, SOPP].into_iter().flatten() {
        meanings.add(&[row.name], Op::Scalar(row));
    }
    for name in HINTS.split_whitespace() {
        meanings.add(&[name], Op::Scalar(&HINT));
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
    row("s_add_u32", B32, WithScc(|a, b, _| carry(a + b))),
    row("s_sub_u32", B32, WithScc(|a, b, _| carry(a.wrapping_sub(b)))),
    row("s_add_i32", S32, WithScc(|a, b, _| overflow(a.wrapping_add(b)))),
    row("s_sub_i32", S32, WithScc(|a, b, _| overflow(a.wrapping_sub(b)))),
    row("s_addc_u32", B32, WithScc(|a, b, scc| carry(a + b + u64::from(scc)))),
    row("s_subb_u32", B32, WithScc(|a, b, scc| carry(a.wrapping_sub(b + u64::from(scc))))),
    row("s_min_i32", S32, WithScc(|a, b, _| choose(a, b, less(a, b)))),
    row("s_min_u32", B32, WithScc(|a, b, _| choose(a, b, a < b))),
    row("s_max_i32", S32, WithScc(|a, b, _| choose(a, b, less(b, a)))),
    row("s_max_u32", B32, WithScc(|a, b, _| choose(a, b, a > b))),
    row("s_cselect_b32", B32, WithScc(choose)),
    row("s_cselect_b64", B64, WithScc(choose)),
    row("s_and_b32", B32, Bitwise(|a, b| a & b)),
    row("s_and_b64", B64, Bitwise(|a, b| a & b)),
    row("s_or_b32", B32, Bitwise(|a, b| a | b)),
    row("s_or_b64", B64, Bitwise(|a, b| a | b)),
    row("s_xor_b32", B32, Bitwise(|a, b| a ^ b)),
    row("s_xor_b64", B64, Bitwise(|a, b| a ^ b)),
    row("s_andn2_b32", B32, Bitwise(|a, b| a & !b)),
    row("s_andn2_b64", B64, Bitwise(|a, b| a & !b)),
    row("s_orn2_b32", B32, Bitwise(|a, b| a | !b)),
    row("s_orn2_b64", B64, Bitwise(|a, b| a | !b)),
    row("s_nand_b32", B32, Bitwise(|a, b| !(a & b))),
    row("s_nand_b64", B64, Bitwise(|a, b| !(a & b))),
    row("s_nor_b32", B32, Bitwise(|a, b| !(a | b))),
    row("s_nor_b64", B64, Bitwise(|a, b| !(a | b))),
    row("s_xnor_b32", B32, Bitwise(|a, b| !(a ^ b))),
    row("s_xnor_b64", B64, Bitwise(|a, b| !(a ^ b))),
    row("s_lshl_b32", B32, Logic(|a, b| a << (b % 32))),
    row("s_lshl_b64", [U64, U64, U32], Logic(|a, b| a << (b % 64))),
    row("s_lshr_b32", B32, Logic(|a, b| a >> (b % 32))),
    row("s_lshr_b64", [U64, U64, U32], Logic(|a, b| a >> (b % 64))),
    row("s_ashr_i32", S32, Logic(|a, b| (a as i64 >> (b % 32)) as u64)),
    row("s_ashr_i64", [I64, I64, U32], Logic(|a, b| (a as i64 >> (b % 64)) as u64)),
    row("s_bfm_b32", B32, Plain(|a, b| ((1 << (a % 32)) - 1) << (b % 32))),
    row("s_bfm_b64", [U64, U32, U32], Plain(|a, b| ((1 << (a % 64)) - 1) << (b % 64))),
    row("s_mul_i32", B32, Plain(|a, b| a * b)),
    row("s_bfe_u32", B32, Logic(|a, b| field(a, b, 32, false))),
    row("s_bfe_i32", S32, Logic(|a, b| field(a, b, 32, true))),
    row("s_bfe_u64", [U64, U64, U32], Logic(|a, b| field(a, b, 64, false))),
    row("s_bfe_i64", [I64, I64, U32], Logic(|a, b| field(a, b, 64, true))),
    row("s_absdiff_i32", S32, Logic(|a, b| (a.wrapping_sub(b) as i32).unsigned_abs().into())),
    row("s_mul_hi_u32", B32, Plain(|a, b| (a * b) >> 32)),
    row("s_mul_hi_i32", S32, Plain(|a, b| a.wrapping_mul(b) >> 32)),
    row("s_lshl1_add_u32", B32, WithScc(|a, b, _| carry((a << 1) + b))),
    row("s_lshl2_add_u32", B32, WithScc(|a, b, _| carry((a << 2) + b))),
    row("s_lshl3_add_u32", B32, WithScc(|a, b, _| carry((a << 3) + b))),
    row("s_lshl4_add_u32", B32, WithScc(|a, b, _| carry((a << 4) + b))),
    row("s_pack_ll_b32_b16", B32, Plain(|a, b| a & 0xffff | b << 16)),
    row("s_pack_lh_b32_b16", B32, Plain(|a, b| a & 0xffff | b & 0xffff_0000)),
    row("s_add_nc_u64", B64, Plain(u64::wrapping_add)),
    row("s_sub_nc_u64", B64, Plain(u64::wrapping_sub)),
    row("s_mul_u64", B64, Plain(u64::wrapping_mul)),
    row("s_pack_hl_b32_b16", B32, Plain(|a, b| a >> 16 | b << 16)),
    row("s_pack_hh_b32_b16", B32, Plain(|a, b| a >> 16 | b & 0xffff_0000)),
];

#[rustfmt::skip]
static SOPK: &[Scalar] = &[
    row("s_movk_i32", [I32, Void, I16], Plain(|_, k| k)),
    row("s_cmovk_i32", [I32, I32, I16], WithScc(|old, k, scc| choose(k, old, scc))),
    row("s_cmpk_eq_i32", [Void, I32, I16], Test(|a, k| a == k)),
    row("s_cmpk_lg_i32", [Void, I32, I16], Test(|a, k| a != k)),
    row("s_cmpk_gt_i32", [Void, I32, I16], Test(|a, k| less(k, a))),
    row("s_cmpk_ge_i32", [Void, I32, I16], Test(|a, k| !less(a, k))),
    row("s_cmpk_lt_i32", [Void, I32, I16], Test(less)),
    row("s_cmpk_le_i32", [Void, I32, I16], Test(|a, k| !less(k, a))),
    row("s_cmpk_eq_u32", [Void, U32, U16], Test(|a, k| a == k)),
    row("s_cmpk_lg_u32", [Void, U32, U16], Test(|a, k| a != k)),
    row("s_cmpk_gt_u32", [Void, U32, U16], Test(|a, k| a > k)),
    row("s_cmpk_ge_u32", [Void, U32, U16], Test(|a, k| a >= k)),
    row("s_cmpk_lt_u32", [Void, U32, U16], Test(|a, k| a < k)),
    row("s_cmpk_le_u32", [Void, U32, U16], Test(|a, k| a <= k)),
    row("s_addk_i32", [I32, I32, I16], WithScc(|a, k, _| overflow(a.wrapping_add(k)))),
    row("s_mulk_i32", [I32, I32, I16], Plain(u64::wrapping_mul)),
    row("s_getreg_b32", [U32, Void, U16], Action::GetRegister),
    row("s_setreg_b32", [Void, U32, U16], Action::SetRegister),
    row("s_setreg_imm32_b32", [Void, U32, U16], Action::SetRegisterToLiteral),
    row("s_call_b64", [U64, Void, I16], Action::Call),
    row("s_subvector_loop_begin", [U32, U32, I16], Action::Subvector { begins: true }),
    row("s_subvector_loop_end", [U32, U32, I16], Action::Subvector { begins: false }),
    row("s_waitcnt_vscnt", [Void, U32, U16], Action::Nothing),
    row("s_waitcnt_vmcnt", [Void, U32, U16], Action::Nothing),
    row("s_waitcnt_expcnt", [Void, U32, U16], Action::Nothing),
    row("s_waitcnt_lgkmcnt", [Void, U32, U16], Action::Nothing),
];

const UNARY32: [Ty; 3] = [U32, U32, Void];
const UNARY64: [Ty; 3] = [U64, U64, Void];
const COUNT64: [Ty; 3] = [U32, U64, Void];

#[rustfmt::skip]
static SOP1: &[Scalar] = &[
    row("s_mov_b32", UNARY32, Move),
    row("s_mov_b64", UNARY64, Move),
    row("s_cmov_b32", B32, WithScc(choose)),
    row("s_cmov_b64", B64, WithScc(choose)),
    row("s_not_b32", UNARY32, Bitwise(|a, _| !a)),
    row("s_not_b64", UNARY64, Bitwise(|a, _| !a)),
    row("s_wqm_b32", UNARY32, Logic(|a, _| whole_quads(a))),
    row("s_wqm_b64", UNARY64, Logic(|a, _| whole_quads(a))),
    row("s_brev_b32", UNARY32, Plain(|a, _| a.reverse_bits() >> 32)),
    row("s_brev_b64", UNARY64, Plain(|a, _| a.reverse_bits())),
    row("s_bcnt0_i32_b32", UNARY32, Logic(|a, _| (a as u32).count_zeros().into())),
    row("s_bcnt0_i32_b64", COUNT64, Logic(|a, _| a.count_zeros().into())),
    row("s_bcnt1_i32_b32", UNARY32, Logic(|a, _| a.count_ones().into())),
    row("s_bcnt1_i32_b64", COUNT64, Logic(|a, _| a.count_ones().into())),
    row("s_ff0_i32_b32", UNARY32, Plain(|a, _| found(a.trailing_ones(), 32))),
    row("s_ff0_i32_b64", COUNT64, Plain(|a, _| found(a.trailing_ones(), 64))),
    row("s_ff1_i32_b32", UNARY32, Plain(|a, _| found(a.trailing_zeros(), 32))),
    row("s_ff1_i32_b64", COUNT64, Plain(|a, _| found(a.trailing_zeros(), 64))),
    row("s_flbit_i32_b32", UNARY32, Plain(|a, _| found((a as u32).leading_zeros(), 32))),
    row("s_flbit_i32_b64", COUNT64, Plain(|a, _| found(a.leading_zeros(), 64))),
    row("s_flbit_i32", [I32, I32, Void], Plain(|a, _| found(a.leading_zeros().max(a.leading_ones()) - 32, 32))),
    row("s_flbit_i32_i64", [I32, I64, Void], Plain(|a, _| found(a.leading_zeros().max(a.leading_ones()), 64))),
    row("s_sext_i32_i8", UNARY32, Plain(|a, _| a as i8 as u64)),
    row("s_sext_i32_i16", UNARY32, Plain(|a, _| a as i16 as u64)),
    row("s_bitset0_b32", B32, Plain(|bit, old| old & !(1 << (bit % 32)))),
    row("s_bitset0_b64", [U64, U32, U64], Plain(|bit, old| old & !(1 << (bit % 64)))),
    row("s_bitset1_b32", B32, Plain(|bit, old| old | 1 << (bit % 32))),
    row("s_bitset1_b64", [U64, U32, U64], Plain(|bit, old| old | 1 << (bit % 64))),
    row("s_getpc_b64", [U64, Void, Void], Action::GetPc),
    row("s_setpc_b64", [Void, U64, Void], Action::Jump),
    row("s_swappc_b64", UNARY64, Action::Jump),
    row("s_rfe_b64", [Void, U64, Void], Action::ReturnFromTrap),
    row("s_and_saveexec_b64", UNARY64, SaveExec(|a, exec| a & exec)),
    row("s_and_saveexec_b32", UNARY32, SaveExec(|a, exec| a & exec)),
    row("s_or_saveexec_b64", UNARY64, SaveExec(|a, exec| a | exec)),
    row("s_or_saveexec_b32", UNARY32, SaveExec(|a, exec| a | exec)),
    row("s_xor_saveexec_b64", UNARY64, SaveExec(|a, exec| a ^ exec)),
    row("s_xor_saveexec_b32", UNARY32, SaveExec(|a, exec| a ^ exec)),
    row("s_andn2_saveexec_b64", UNARY64, SaveExec(|a, exec| a & !exec)),
    row("s_andn2_saveexec_b32", UNARY32, SaveExec(|a, exec| a & !exec)),
    row("s_orn2_saveexec_b64", UNARY64, SaveExec(|a, exec| a | !exec)),
    row("s_orn2_saveexec_b32", UNARY32, SaveExec(|a, exec| a | !exec)),
    row("s_nand_saveexec_b64", UNARY64, SaveExec(|a, exec| !(a & exec))),
    row("s_nand_saveexec_b32", UNARY32, SaveExec(|a, exec| !(a & exec))),
    row("s_nor_saveexec_b64", UNARY64, SaveExec(|a, exec| !(a | exec))),
    row("s_nor_saveexec_b32", UNARY32, SaveExec(|a, exec| !(a | exec))),
    row("s_xnor_saveexec_b64", UNARY64, SaveExec(|a, exec| !(a ^ exec))),
    row("s_xnor_saveexec_b32", UNARY32, SaveExec(|a, exec| !(a ^ exec))),
    row("s_quadmask_b32", UNARY32, Logic(|a, _| quad_mask(a))),
    row("s_quadmask_b64", UNARY64, Logic(|a, _| quad_mask(a))),
    row("s_movrels_b32", UNARY32, Action::MoveRelative(Relative::Source)),
    row("s_movrels_b64", UNARY64, Action::MoveRelative(Relative::Source)),
    row("s_movreld_b32", UNARY32, Action::MoveRelative(Relative::Destination)),
    row("s_movreld_b64", UNARY64, Action::MoveRelative(Relative::Destination)),
    row("s_movrelsd_2_b32", UNARY32, Action::MoveRelative(Relative::Apart)),
    row("s_sendmsg_rtn_b32", [U32, Void, Void], Action::Ask),
    row("s_sendmsg_rtn_b64", [U64, Void, Void], Action::Ask),
    row("s_sleep_var", [Void, U32, Void], Action::Sleep),
    row("s_barrier_signal", [Void, I32, Void], Action::SignalBarrier { tells_first: false }),
    row("s_barrier_signal_isfirst", [Void, I32, Void], Action::SignalBarrier { tells_first: true }),
    row("s_get_barrier_state", [U32, I32, Void], Action::GetBarrierState),
    row("s_abs_i32", UNARY32, Logic(|a, _| (a as i32).unsigned_abs().into())),
    row("s_set_gpr_idx_idx", [Void, U32, Void], Action::IndexingIndex),
    row("s_andn1_saveexec_b64", UNARY64, SaveExec(|a, exec| !a & exec)),
    row("s_andn1_saveexec_b32", UNARY32, SaveExec(|a, exec| !a & exec)),
    row("s_orn1_saveexec_b64", UNARY64, SaveExec(|a, exec| !a | exec)),
    row("s_orn1_saveexec_b32", UNARY32, SaveExec(|a, exec| !a | exec)),
    row("s_andn1_wrexec_b64", UNARY64, WriteExec(|a, exec| !a & exec)),
    row("s_andn1_wrexec_b32", UNARY32, WriteExec(|a, exec| !a & exec)),
    row("s_andn2_wrexec_b64", UNARY64, WriteExec(|a, exec| a & !exec)),
    row("s_andn2_wrexec_b32", UNARY32, WriteExec(|a, exec| a & !exec)),
    row("s_bitreplicate_b64_b32", [U64, U32, Void], Plain(|a, _| double_bits(a))),
];

const SIGNED: [Ty; 3] = [Void, I32, I32];
const UNSIGNED: [Ty; 3] = [Void, U32, U32];

#[rustfmt::skip]
static SOPC: &[Scalar] = &[
    row("s_cmp_eq_i32", SIGNED, Test(|a, b| a == b)),
    row("s_cmp_lg_i32", SIGNED, Test(|a, b| a != b)),
    row("s_cmp_gt_i32", SIGNED, Test(|a, b| less(b, a))),
    row("s_cmp_ge_i32", SIGNED, Test(|a, b| !less(a, b))),
    row("s_cmp_lt_i32", SIGNED, Test(less)),
    row("s_cmp_le_i32", SIGNED, Test(|a, b| !less(b, a))),
    row("s_cmp_eq_u32", UNSIGNED, Test(|a, b| a == b)),
    row("s_cmp_lg_u32", UNSIGNED, Test(|a, b| a != b)),
    row("s_cmp_gt_u32", UNSIGNED, Test(|a, b| a > b)),
    row("s_cmp_ge_u32", UNSIGNED, Test(|a, b| a >= b)),
    row("s_cmp_lt_u32", UNSIGNED, Test(|a, b| a < b)),
    row("s_cmp_le_u32", UNSIGNED, Test(|a, b| a <= b)),
    row("s_bitcmp0_b32", UNSIGNED, Test(|a, bit| a >> (bit % 32) & 1 == 0)),
    row("s_bitcmp1_b32", UNSIGNED, Test(|a, bit| a >> (bit % 32) & 1 == 1)),
    row("s_bitcmp0_b64", [Void, U64, U32], Test(|a, bit| a >> (bit % 64) & 1 == 0)),
    row("s_bitcmp1_b64", [Void, U64, U32], Test(|a, bit| a >> (bit % 64) & 1 == 1)),
    row("s_setvskip", UNSIGNED, Action::SetVskip),
    row("s_set_gpr_idx_on", [Void, U32, Void], Action::IndexingOn),
    row("s_cmp_eq_u64", [Void, U64, U64], Test(|a, b| a == b)),
    row("s_cmp_lg_u64", [Void, U64, U64], Test(|a, b| a != b)),
];

const BARE: [Ty; 3] = [Void; 3];
const IMMEDIATE: [Ty; 3] = [Void, Void, U16];
const TARGET: [Ty; 3] = [Void, Void, I16];

/// The instructions that take an immediate, and only wait, or advise the hardware.
const HINTS: &str = "s_nop s_waitcnt s_setprio s_incperflevel s_decperflevel s_ttracedata_imm \
    s_version s_clause s_delay_alu s_inst_prefetch s_set_inst_prefetch_distance s_waitcnt_depctr \
    s_wait_alu s_wait_event s_wait_bvhcnt s_wait_dscnt s_wait_expcnt s_wait_kmcnt s_wait_loadcnt \
    s_wait_samplecnt s_wait_storecnt s_wait_loadcnt_dscnt s_wait_storecnt_dscnt";
static HINT: Scalar = row("", IMMEDIATE, Action::Nothing);

/// STATUS.COND_DBG_USER and STATUS.COND_DBG_SYS.
const DEBUG_USER: u32 = 1 << 20;
const DEBUG_SYSTEM: u32 = 1 << 21;

#[rustfmt::skip]
static SOPP: &[Scalar] = &[
    row("s_endpgm", IMMEDIATE, Action::End),
    row("s_branch", TARGET, Branch(Condition::All(0), true)),
    row("s_wakeup", BARE, Action::Nothing),
    row("s_wait_idle", BARE, Action::Nothing),
    row("s_round_mode", IMMEDIATE, Action::SetMode(0)),
    row("s_denorm_mode", IMMEDIATE, Action::SetMode(4)),
    row("s_barrier_wait", TARGET, Action::AwaitBarrier),
    row("s_cbranch_scc0", TARGET, Branch(Condition::Scc, false)),
    row("s_cbranch_scc1", TARGET, Branch(Condition::Scc, true)),
    row("s_cbranch_vccz", TARGET, Branch(Condition::Zero(sreg::VCC), true)),
    row("s_cbranch_vccnz", TARGET, Branch(Condition::Zero(sreg::VCC), false)),
    row("s_cbranch_execz", TARGET, Branch(Condition::Zero(sreg::EXEC), true)),
    row("s_cbranch_execnz", TARGET, Branch(Condition::Zero(sreg::EXEC), false)),
    row("s_barrier", BARE, Action::Barrier),
    row("s_sethalt", IMMEDIATE, Action::SetHalt),
    row("s_sleep", IMMEDIATE, Action::Sleep),
    row("s_sendmsg", IMMEDIATE, Action::Message { halt: false }),
    row("s_sendmsghalt", IMMEDIATE, Action::Message { halt: true }),
    row("s_trap", IMMEDIATE, Action::Trap),
    row("s_icache_inv", BARE, Action::InvalidateCode),
    row("s_ttracedata", BARE, Action::Nothing),
    row("s_cbranch_cdbgsys", TARGET, Branch(Condition::All(DEBUG_SYSTEM), true)),
    row("s_cbranch_cdbguser", TARGET, Branch(Condition::All(DEBUG_USER), true)),
    row("s_cbranch_cdbgsys_or_user", TARGET, Branch(Condition::None(DEBUG_SYSTEM | DEBUG_USER), false)),
    row("s_cbranch_cdbgsys_and_user", TARGET, Branch(Condition::All(DEBUG_SYSTEM | DEBUG_USER), true)),
    row("s_set_gpr_idx_off", BARE, Action::IndexingOff),
    row("s_set_gpr_idx_mode", IMMEDIATE, Action::IndexingMode),
];
