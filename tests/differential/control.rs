//! Branches, calls, modes, faults, and every way that a wave leaves the interpreter.

use softgpu_isa::{Access, Exit, GwsOp, Watch, WatchMode, mode, sreg, status, trapsts};

use crate::case::{Case, check_all};
use crate::machine::{
    CODE, DATA, DATA_BYTES, DEFAULT_MODE, LDS_BYTES, Machine, REALTIME, SHADER_CLOCK, SHARED_BASE,
};
use crate::spaces;
use crate::spelling::generation;

/// Runs to the end, and checks the first scalar registers.
pub fn gives(source: &str, expected: &'static [u32]) -> Case {
    Case::once(source, move |machine| {
        machine.finish();
        assert_eq!(&machine.wave.sgpr[..expected.len()], expected);
    })
}

/// The first instruction stops the wave, with the pc `advance` bytes on.
pub fn exits(source: &str, exit: Exit, advance: u64) -> Case {
    Case::once(source, move |machine| {
        machine.wave.vgprs_mut()[2].0[0] = 9;
        machine.wave.sgpr[sreg::M0] = 3 << 16;
        assert_eq!((machine.run(), machine.wave.pc), (exit, CODE + advance));
    })
}

fn branches() -> impl Iterator<Item = Case> {
    const USER: u32 = 1 << 20;
    const SYSTEM: u32 = 1 << 21;
    type Condition = (&'static str, fn(u32, u64, u64) -> bool);
    let conditions: [Condition; 11] = [
        ("s_branch", |_, _, _| true),
        ("s_cbranch_scc0", |bits, _, _| bits & status::SCC == 0),
        ("s_cbranch_scc1", |bits, _, _| bits & status::SCC != 0),
        ("s_cbranch_vccz", |_, vcc, _| vcc == 0),
        ("s_cbranch_vccnz", |_, vcc, _| vcc != 0),
        ("s_cbranch_execz", |_, _, exec| exec == 0),
        ("s_cbranch_execnz", |_, _, exec| exec != 0),
        ("s_cbranch_cdbgsys", |bits, _, _| bits & SYSTEM != 0),
        ("s_cbranch_cdbguser", |bits, _, _| bits & USER != 0),
        ("s_cbranch_cdbgsys_or_user", |bits, _, _| {
            bits & (SYSTEM | USER) != 0
        }),
        ("s_cbranch_cdbgsys_and_user", |bits, _, _| {
            bits & (SYSTEM | USER) == SYSTEM | USER
        }),
    ];
    conditions.into_iter().map(|(name, is_taken)| {
        Case::random(format!("{name} 1; s_mov_b32 s0, 1"), 24, move |machine| {
            let bits = machine.random.next() as u32 & (status::SCC | USER | SYSTEM);
            let [vcc, exec] = [(); 2].map(|()| machine.random.pick(&[0, 0, 1, 1 << 63]));
            let all = machine.wave.all_lanes();
            machine.wave.status = bits;
            machine.wave.set_sgpr_pair(sreg::VCC, vcc);
            machine.wave.set_exec(exec);
            machine.finish();
            assert_eq!(
                machine.wave.sgpr[0] == 0,
                is_taken(bits, vcc & all, exec & all)
            );
        })
    })
}

/// What has no effect without caches, counters or priorities.
const IDLE: &str = "s_nop 3|s_wakeup|s_waitcnt 0|s_setprio 1|s_incperflevel 1|s_decperflevel 1|\
    s_ttracedata|s_icache_inv|s_dcache_inv|s_dcache_wb|s_dcache_inv_vol|s_dcache_wb_vol|ds_nop|\
    buffer_wbl2|buffer_invl2|buffer_inv|buffer_wbinvl1|buffer_wbinvl1_vol|s_atc_probe 7, s[0:1], 0|\
    s_atc_probe_buffer 7, s[0:3], 0|s_dcache_discard s[0:1], 0|s_dcache_discard_x2 s[0:1], 0|\
    s_gl1_inv|buffer_gl0_inv|buffer_gl1_inv|global_inv|global_wb|global_wbinv|s_ttracedata_imm 1|\
    s_version 4|s_clause 1|s_delay_alu 1|s_inst_prefetch 1|s_waitcnt_depctr 0|s_wait_idle|\
    s_waitcnt_vscnt null, 0|s_waitcnt_vmcnt null, 0|s_waitcnt_expcnt null, 0|s_waitcnt_lgkmcnt null, 0|\
    s_wait_event 0|s_wait_bvhcnt 0|s_wait_dscnt 0|s_wait_expcnt 0|s_wait_kmcnt 0|s_wait_loadcnt 0|\
    s_wait_samplecnt 0|s_wait_storecnt 0|s_wait_loadcnt_dscnt 0|s_wait_storecnt_dscnt 0|\
    s_prefetch_inst s[0:1], 0, null, 1|s_prefetch_data s[0:1], 0, null, 1|s_prefetch_inst_pc_rel 0, null, 1|\
    s_prefetch_data_pc_rel 0, null, 1|s_buffer_prefetch_data s[0:3], 0, null, 1";

fn idle() -> impl Iterator<Item = Case> {
    IDLE.split('|').map(|source| {
        Case::once(source, |machine| {
            let mut expected = machine.wave.clone();
            machine.finish();
            (expected.pc, expected.status) = (machine.wave.pc, status::VCCZ);
            assert_eq!(machine.wave, expected);
        })
    })
}

/// Adds 10, 9, ... 1 in `s0`, in 1 + 4 * 10 instructions.
const LOOP: &str = "s_mov_b32 s1, 10; s_add_u32 s0, s0, s1; s_sub_u32 s1, s1, 1; s_cmp_lg_u32 s1, 0; s_cbranch_scc1 -4";

fn flow() -> Vec<Case> {
    const AT: u32 = CODE as u32;
    vec![
        gives("s_nop 0; s_getpc_b64 s[0:1]", &[AT + 8, 0]),
        gives(
            "s_call_b64 s[0:1], 2; s_add_u32 s2, s2, 1; s_branch 2; s_mov_b32 s2, 6; s_setpc_b64 s[0:1]",
            &[AT + 4, 0, 7],
        ),
        gives(
            "s_getpc_b64 s[0:1]; s_add_u32 s0, s0, 12; s_swappc_b64 s[0:1], s[0:1]; s_mov_b32 s2, 1",
            &[AT + 12, 0, 0],
        ),
        gives(
            "s_memrealtime s[0:1]; s_memtime s[2:3]",
            &[
                REALTIME as u32,
                (REALTIME >> 32) as u32,
                SHADER_CLOCK as u32,
                (SHADER_CLOCK >> 32) as u32,
            ],
        ),
        gives(
            "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 2), 1; s_getreg_b32 s0, hwreg(HW_REG_MODE)",
            &[DEFAULT_MODE & !0x20],
        )
        .only(|target| generation(target) < 12),
        gives(
            "s_mov_b32 s1, -1; s_setreg_b32 hwreg(HW_REG_TRAPSTS, 0, 9), s1; v_clrexcp; s_getreg_b32 s0, hwreg(HW_REG_TRAPSTS, 4, 8)",
            &[0x18],
        ),
        gives(
            "s_setvskip 2, 1; v_mov_b32 v0, 5; s_setvskip 2, 0; v_add_u32 v0, 1, v0; v_readlane_b32 s0, v0, 9",
            &[1],
        ),
        gives(
            "v_mov_b32 v5, 7; s_set_gpr_idx_on 3, gpr_idx(SRC0); v_mov_b32 v0, v2; s_set_gpr_idx_idx 8; \
             s_set_gpr_idx_mode gpr_idx(DST); v_add_u32 v1, 1, v0; s_set_gpr_idx_off; v_readlane_b32 s0, v9, 0",
            &[8],
        ),
        // The same denormal, added in two modes by one block of code.
        gives(
            "v_add_f32 v0, 1, v1; v_readlane_b32 s0, v0, 0; s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 2), 0; s_add_u32 s1, s1, 1; s_cmp_lg_u32 s0, 0; s_cbranch_scc1 -8",
            &[0, 2],
        ),
        Case::random(LOOP, 30, |machine| {
            let (budget, before) = (1 + machine.random.below(20), machine.interpreter.executed());
            loop {
                let start = machine.interpreter.executed();
                let exit = machine.run_for(budget);
                assert!((1..=budget.into()).contains(&(machine.interpreter.executed() - start)));
                if exit != Exit::Budget {
                    break assert_eq!(exit, Exit::End);
                }
            }
            assert_eq!(
                (
                    machine.wave.sgpr[0],
                    machine.interpreter.executed() - before
                ),
                (55, 42)
            );
        }),
        Case::once(LOOP, |machine| {
            machine.wave.mode |= mode::DEBUG_EN;
            let steps = std::iter::from_fn(|| {
                (machine.run() == Exit::Step).then_some(machine.wave.pc - CODE)
            });
            assert_eq!(
                steps.collect::<Vec<_>>(),
                [[4, 8, 12, 16].repeat(10), vec![20]].concat()
            );
        }),
        Case::once("s_mov_b32 s0, 1", |machine| {
            let mut run_with = |constant: u32, prepare: fn(&mut Machine)| {
                machine.code[0] = machine.code[0] & !0xff | (128 + constant);
                machine.wave.pc = CODE;
                prepare(machine);
                machine.finish();
                machine.wave.sgpr[0]
            };
            assert_eq!(run_with(2, |_| {}), 2);
            assert_eq!(run_with(3, |_| {}), 3);
            assert_eq!(
                run_with(4, |machine| machine.interpreter.keep_stale_code(true)),
                3
            );
            assert_eq!(run_with(5, |machine| machine.interpreter.flush_code()), 5);
            assert_eq!(
                run_with(6, |machine| machine.interpreter.keep_stale_code(false)),
                6
            );
        }),
    ]
}

fn leaving() -> Vec<Case> {
    let gws = |op, value| Exit::Gws {
        op,
        resource: 5,
        value,
        len: 8,
    };
    vec![
        exits("s_endpgm", Exit::End, 0),
        exits("s_barrier", Exit::Barrier { len: 4 }, 0),
        exits("s_sleep 2", Exit::Sleep { duration: 2 }, 4),
        exits("s_trap 7", Exit::Trap { id: 7 }, 0),
        exits("s_sendmsg 1", Exit::SendMsg { message: 1 }, 4),
        exits("s_sendmsghalt 1", Exit::SendMsg { message: 1 }, 4),
        exits("s_sethalt 1", Exit::Halted, 4),
        exits(
            "s_getpc_b64 s[0:1]; s_bitset1_b32 s1, 20; s_rfe_b64 s[0:1]",
            Exit::ReturnFromTrap,
            4,
        ),
        exits("ds_gws_init v2 offset:2 gds", gws(GwsOp::Init, 9), 0),
        exits("ds_gws_barrier v2 offset:2 gds", gws(GwsOp::Barrier, 9), 0),
        exits("ds_gws_sema_br v2 offset:2 gds", gws(GwsOp::SemaBr, 9), 0),
        exits("ds_gws_sema_v offset:2 gds", gws(GwsOp::SemaV, 0), 0),
        exits("ds_gws_sema_p offset:2 gds", gws(GwsOp::SemaP, 0), 0),
        exits(
            "ds_gws_sema_release_all offset:2 gds",
            gws(GwsOp::SemaReleaseAll, 0),
            0,
        ),
        exits(
            "s_nop 0; v_mov_b32 v16, 0",
            Exit::IllegalInstruction { word: 0x7e20_0280 },
            4,
        ),
        exits(
            "s_branch 100",
            Exit::MemoryFault {
                address: CODE + 404,
                access: Access::Execute,
            },
            404,
        ),
    ]
}

fn missing() -> impl Iterator<Item = Case> {
    [
        "s_endpgm_saved ",
        "image_load v0, v1, s[0:7] dmask:1",
        "buffer_load_format_x v0, off, s[0:3], 0",
        "s_getreg_b32 s0, hwreg(63)",
        "v_pk_add_u16 v0, v1, v2 neg_lo:[1,0]",
    ]
    .into_iter()
    .map(|source| {
        Case::once(source, move |machine| {
            let Exit::Unimplemented { mnemonic, pc: CODE } = machine.run() else {
                panic!("it ran")
            };
            assert!(source.contains(&format!("{mnemonic} ")), "{mnemonic}");
        })
    })
}

/// Lane 9 has `address`, and the others one that is fine.
fn faults(source: &str, address: u64, exit: Exit) -> Case {
    Case::once(source, move |machine| {
        (0..64).for_each(|lane| machine.set_pair(2, lane, if lane == 9 { address } else { DATA }));
        let before = machine.wave.vgprs().to_vec();
        assert_eq!((machine.run(), machine.wave.pc), (exit, CODE));
        assert_eq!(machine.wave.vgprs(), before);
        machine.wave.set_exec(!(1 << 9));
        machine.finish();
    })
}

fn bounds() -> Vec<Case> {
    const END: u64 = DATA + DATA_BYTES as u64;
    let unmapped = |address, access| Exit::MemoryFault { address, access };
    let beyond_lds = SHARED_BASE + LDS_BYTES as u64;
    vec![
        faults(
            "global_load_dwordx2 v[2:3], v[2:3], off",
            END - 4,
            unmapped(END, Access::Read),
        ),
        faults(
            "global_store_byte v[2:3], v0, off",
            CODE,
            unmapped(CODE, Access::Write),
        ),
        faults(
            "global_atomic_add v[2:3], v0, off",
            0,
            unmapped(0, Access::Atomic),
        ),
        faults(
            "global_atomic_add v[2:3], v0, off",
            DATA + 2,
            Exit::ApertureViolation { address: DATA + 2 },
        ),
        faults(
            "global_load_dword v0, v[2:3], off",
            1 << 47,
            Exit::ApertureViolation { address: 1 << 47 },
        ),
        faults(
            "flat_load_dword v0, v[2:3]",
            beyond_lds,
            Exit::ApertureViolation {
                address: beyond_lds,
            },
        ),
        Case::once(
            "ds_write_b32 v2, v2; ds_read_b32 v0, v2; buffer_store_dword v2, v4, s[8:11], 0 offen; buffer_load_dword v1, v4, s[8:11], 0 offen",
            |machine| {
                spaces::prepare(machine);
                let around = |end: usize| std::array::from_fn(|lane| (end - 64 + 4 * lane) as u32);
                (machine.wave.vgprs_mut()[2].0, machine.wave.vgprs_mut()[4].0) =
                    (around(LDS_BYTES), around(spaces::RECORDS));
                machine.finish();
                let expected =
                    around(LDS_BYTES).map(|at: u32| if at < LDS_BYTES as u32 { at } else { 0 });
                assert_eq!(
                    [0, 1].map(|register| machine.wave.vgprs()[register].0),
                    [expected; 2]
                );
            },
        ),
        Case::once(
            "global_load_dword v0, v[2:3], off; global_store_short v[2:3], v0, off",
            |machine| {
                (0..64).for_each(|lane| machine.set_pair(2, lane, DATA + 4 * lane as u64));
                machine.watches[1] = Some(Watch {
                    address: DATA + 41,
                    mask: u64::MAX,
                    mode: WatchMode::NonRead,
                });
                machine.wave.mode |= mode::EXCP_EN_ADDR_WATCH;
                assert_eq!(
                    (machine.run(), machine.wave.pc),
                    (Exit::Watch, CODE + 4 * (machine.code.len() as u64 - 1))
                );
                assert_eq!(machine.wave.trapsts, trapsts::ADDR_WATCH[1]);
            },
        ),
        Case::once(
            "v_mov_b32 v1, 1; ds_write_b32 v0, v1; ds_add_f32 v0, v1; ds_read_b32 v1, v0; v_readlane_b32 s0, v1, 0",
            |machine| {
                machine.wave.mode &= !0x30;
                machine.finish();
                assert_eq!(machine.wave.sgpr[0], 0);
            },
        ),
    ]
}

fn exceptions() -> impl Iterator<Item = Case> {
    [
        ("v_sqrt_f32 v0, -1.0", trapsts::INVALID),
        ("v_add_f32 v0, 1, v1", trapsts::INPUT_DENORMAL),
        ("v_rcp_f32 v0, 0", trapsts::FLOAT_DIV0),
        (
            "v_cvt_f16_f32 v0, 0x7f000000",
            trapsts::OVERFLOW | trapsts::INEXACT,
        ),
        (
            "v_cvt_f16_f32 v0, 0x01000000",
            trapsts::UNDERFLOW | trapsts::INEXACT,
        ),
        ("v_cvt_f32_u32 v0, -1", trapsts::INEXACT),
        ("v_rcp_iflag_f32 v0, 0", trapsts::INT_DIV0),
    ]
    .into_iter()
    .map(|(source, raised)| {
        Case::once(format!("v_add_f32 v0, 1.0, v1; {source}"), move |machine| {
            machine.wave.mode |= 0x7f << mode::EXCP_EN_SHIFT;
            assert_eq!(
                (machine.run(), machine.wave.trapsts),
                (Exit::AluException, raised)
            );
            machine.finish();
        })
    })
}

pub fn cases() -> Vec<Case> {
    let listed = [flow(), leaving(), bounds()].into_iter().flatten();
    listed
        .chain(branches())
        .chain(idle())
        .chain(missing())
        .chain(exceptions())
        .collect()
}

#[test]
fn waves_branch_stop_and_fault_where_they_should() {
    check_all(&cases());
}
