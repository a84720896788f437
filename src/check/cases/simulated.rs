//! The instructions that dbgapi simulates rather than lets a wave run, against the ISA manual.

use super::prelude::*;
use crate::arch::Generation;

pub(super) const CASES: &[Case] = &[
    case(
        "step/branches",
        "Each conditional branch is taken and not taken, in place and displaced",
        branches,
    )
    .also_wave64(),
    case(
        "step/operands",
        "A jump and a call take their address from any pair of scalar registers",
        operands,
    )
    .also_wave64(),
    case(
        "step/same-as-real",
        "A simulated instruction leaves every register as a real one of the same effect does",
        same_as_real,
    ),
    case(
        "step/trap-temporary",
        "Outside the trap handler, a stepped write to a trap temporary is dropped",
        trap_temporary,
    ),
    case(
        "step/call-through-link",
        "A call whose target is in its own link register goes to that target",
        call_through_link,
    ),
    case(
        "step/fork",
        "A fork runs the smaller half of the lanes first, and stacks the other",
        fork,
    ),
    case(
        "step/join",
        "A join takes the other half of the lanes, and their pc, off the stack",
        join,
    ),
];

/// What the conditional branches test.
#[derive(Debug, Clone, Copy)]
struct Flags {
    scc: bool,
    vccz: bool,
    execz: bool,
    system: bool,
    user: bool,
}

fn branches(context: &Context) -> Outcome {
    let chip = Chip::of(context)?;
    let kernel = Trapped::launch(context, "branches", 1, 1, &[])?;
    let (rig, wave) = (&kernel.rig, kernel.waves[0]);
    let (start, top_lane) = (rig.wave_pc(wave)?, 1 << (kernel.lanes - 1));
    for bits in 0..32_u8 {
        let [vccz, execz, system, user, scc] = std::array::from_fn(|bit| bits >> bit & 1 != 0);
        if bits % 16 == 0 {
            // Round `registers/halt-write`: a real comparison sets SCC.
            rig.set_progress(Progress::NORMAL)?;
            rig.set_pc(wave, start + 44 + 4 * u64::from(scc))?;
            rig.step(wave)?;
            rig.set_progress(Progress::NO_FORWARD)?;
        }
        let flags = Flags {
            scc,
            vccz,
            execz,
            system,
            user,
        };
        rig.set(wave, "vcc", if vccz { 0 } else { top_lane })?;
        rig.set(wave, "exec", if execz { 0 } else { top_lane })?;
        if !chip.is_split() {
            // Round `registers/status-write`: a single byte spares the real HALT, and ttmp6 has
            // the program's own. COND_DBG_USER and COND_DBG_SYS are bits 20 and 21.
            let ttmp6 = rig.scalar(wave, "ttmp6")?;
            let others = rig.scalar(wave, "status")?.to_le_bytes()[2] & !0x30;
            let own = u8::from(flags.user) << 4 | u8::from(flags.system) << 5;
            rig.set_byte(wave, "status", 2, others | own)?;
            rig.set(wave, "ttmp6", ttmp6)?;
        }
        let conditions = [
            ("scc0", !flags.scc),
            ("scc1", scc),
            ("vccz", flags.vccz),
            ("vccnz", !vccz),
            ("execz", flags.execz),
            ("execnz", !execz),
            ("cdbgsys", system),
            ("cdbguser", user),
            ("cdbgsys_or_user", system || user),
            ("cdbgsys_and_user", system && user),
        ];
        let conditions = conditions
            .into_iter()
            .take(if chip.is_split() { 6 } else { 10 });
        for (pc, (name, taken)) in (start..).step_by(4).zip(conditions) {
            rig.set_pc(wave, pc)?;
            rig.step_either(wave, bits.count_ones() % 2 == 1)?;
            let what = format_args!("the pc after s_cbranch_{name} with {flags:?}");
            expect_hex(what, rig.wave_pc(wave)?, pc + 4 + u64::from(taken) * 4 * 16);
        }
    }
    rig.set_pc(wave, start + 40)?;
    rig.step(wave)?;
    expect_hex(
        "the pc after s_branch -8",
        rig.wave_pc(wave)?,
        start + 44 - 4 * 8,
    );
    let flags = chip.watch_raised.0;
    let before = rig.scalar(wave, flags)?;
    rig.set_progress(Progress::NORMAL)?;
    // The queue has run meanwhile, and the wave must have stood still.
    rig.waves()?;
    expect_hex("the pc a while later", rig.wave_pc(wave)?, start + 12);
    expect_hex(
        format_args!("{flags} a while later"),
        rig.scalar(wave, flags)?,
        before,
    );
    kernel.leave_at(context, start + 44)
}

fn operands(context: &Context) -> Outcome {
    let chip = Chip::of(context)?;
    let (kernel, start) = Trapped::padded(context, &[S_NOP])?;
    let (rig, wave) = (&kernel.rig, kernel.waves[0]);
    let pairs = [(106, "vcc"), (126, "exec")];
    let named = match chip.generation {
        Generation::Gfx9 => vec![(102, "flat_scratch"), (104, "xnack_mask")],
        // From gfx940 on, only the hardware sets FLAT_SCRATCH.
        Generation::Gfx94 => vec![(104, "xnack_mask")],
        _ => vec![(104, "")],
    };
    let named = named
        .into_iter()
        .chain(pairs.into_iter().filter(|_| kernel.lanes == 64));
    let step = |word: u32, displaced| {
        rig.patch(start, &word.to_le_bytes())?;
        rig.set_pc(wave, start)?;
        rig.step_either(wave, displaced)?;
        Ok::<_, Halt>(rig.wave_pc(wave)?)
    };
    for (operand, name) in [(0, ""), (62, ""), (100, "")].into_iter().chain(named) {
        let get = || {
            if name.is_empty() {
                rig.pair(wave, operand)
            } else {
                rig.scalar(wave, name)
            }
        };
        let set = |value| {
            if name.is_empty() {
                rig.set_pair(wave, operand, value)
            } else {
                rig.set(wave, name, value)
            }
        };
        for displaced in [false, true] {
            let what = |of| format!("{of} with operand {operand}, displaced {displaced}");
            set(u64::MAX)?;
            expect_hex(
                what("the pc after s_getpc"),
                step(chip.get_pc(operand), displaced)?,
                start + 4,
            );
            expect_hex(what("the result of s_getpc"), get()?, start + 4);
            // The two low bits are ignored.
            set(start + 40 + 3)?;
            expect_hex(
                what("the pc after s_setpc"),
                step(chip.set_pc(operand), displaced)?,
                start + 40,
            );
            expect_hex(
                what("the pc after s_swappc"),
                step(chip.swap_pc(20, operand), displaced)?,
                start + 40,
            );
            expect_hex(what("the link of s_swappc"), rig.pair(wave, 20)?, start + 4);
            set(0)?;
            let call = chip.call(operand, 7);
            expect_hex(
                what("the pc after s_call"),
                step(call, displaced)?,
                start + 4 + 4 * 7,
            );
            expect_hex(what("the link of s_call"), get()?, start + 4);
        }
    }
    kernel.leave_at(context, start + PAD_END)
}

fn same_as_real(context: &Context) -> Outcome {
    let chip = Chip::of(context)?;
    let (kernel, start) = Trapped::padded(context, &[S_NOP])?;
    let (rig, wave) = (&kernel.rig, kernel.waves[0]);
    let after = |word: u32, displaced| {
        rig.patch(start, &word.to_le_bytes())?;
        rig.set_pair(wave, 20, start + 4)?;
        rig.set_pc(wave, start)?;
        rig.step_either(wave, displaced)?;
        let named = |id| Ok(rig.register_name(id)?);
        let names = rig.wave_registers(wave)?.into_iter().map(named);
        let read = |name: Outcome<String>| name.and_then(|it| Ok((rig.read(wave, &it)?, it)));
        names.map(read).collect::<Outcome<Vec<_>>>()
    };
    rig.set_progress(Progress::NORMAL)?;
    let real = after(S_NOP, false)?;
    // Each goes on to the next instruction, and writes to s[20:21] only what is there.
    for (name, word) in [
        ("s_branch 0", chip.branch),
        ("s_cbranch_execz 0", chip.branch_if_execz),
        ("s_getpc_b64", chip.get_pc(20)),
        ("s_setpc_b64", chip.set_pc(20)),
        ("s_call_b64", chip.call(20, 0)),
    ] {
        for displaced in [false, true] {
            let what = format_args!("the registers after {name}, displaced {displaced}");
            expect_each(what, &after(word, displaced)?, real.iter().cloned());
        }
    }
    kernel.leave_at(context, start + PAD_END)
}

fn trap_temporary(context: &Context) -> Outcome {
    let chip = Chip::of(context)?;
    let (kernel, start) = Trapped::padded(context, &[chip.get_pc(108 + 8)])?;
    let (rig, wave) = (&kernel.rig, kernel.waves[0]);
    let ttmps = || Ok::<_, Halt>([rig.scalar(wave, "ttmp8")?, rig.scalar(wave, "ttmp9")?]);
    let before = ttmps()?;
    rig.step(wave)?;
    expect_eq("ttmp8 and ttmp9 after s_getpc into them", ttmps()?, before);
    kernel.leave_at(context, start + PAD_END)
}

fn call_through_link(context: &Context) -> Outcome {
    let chip = Chip::of(context)?;
    let (kernel, start) = Trapped::padded(context, &[chip.swap_pc(30, 30)])?;
    let (rig, wave) = (&kernel.rig, kernel.waves[0]);
    rig.set_pair(wave, 30, start + 40)?;
    rig.step(wave)?;
    let offset = rig.wave_pc(wave)?.wrapping_sub(start);
    require(
        "the offset after s_swappc_b64 s[30:31], s[30:31]",
        Offset(offset),
        Offset(40),
    )?;
    kernel.leave_at(context, start + PAD_END)
}

/// Bytes from the instruction that was stepped.
#[derive(Debug, PartialEq)]
struct Offset(u64);

/// `s_cbranch_i_fork s[40:41], 9`, `s_cbranch_join s42` and `s_cbranch_g_fork s[40:41], s[44:45]`,
/// as `llvm-mc` encodes them.
const BRANCH_STACK: [u32; 3] = [0xb828_0009, 0xbe80_2e2a, 0x9480_2c28];
/// Where MODE has the branch stack's depth.
const CSP_SHIFT: u32 = 29;

fn set_depth(rig: &Rig, wave: WaveId, depth: u64) -> Outcome {
    let mode = rig.scalar(wave, "mode")?;
    rig.set(wave, "mode", mode & !(7 << CSP_SHIFT) | depth << CSP_SHIFT)
}

fn fork(context: &Context) -> Outcome {
    const EXEC: u64 = 0xf000_0000_0000_00ff;
    Chip::among(context, ..=Generation::Gfx94, "branch stack")?;
    let (kernel, start) = Trapped::padded(context, &BRANCH_STACK)?;
    let (rig, wave) = (&kernel.rig, kernel.waves[0]);
    let (next, target) = (start + 4, start + 40);
    for (round, mask) in (0..).zip([
        u64::MAX,
        !EXEC,
        0xf << 60,
        0xff,
        0x3f,
        0x3000_0000_0000_007f,
    ]) {
        let (pass, fail, depth) = (mask & EXEC, !mask & EXEC, round % 3);
        let (expected, stacked) = match (pass, fail) {
            (_, 0) => ((target, EXEC, depth), None),
            (0, _) => ((next, EXEC, depth), None),
            _ if fail.count_ones() < pass.count_ones() => {
                ((next, fail, depth + 1), Some((pass, target)))
            }
            _ => ((target, pass, depth + 1), Some((fail, next))),
        };
        rig.set_pc(wave, start)?;
        rig.set(wave, "exec", EXEC)?;
        rig.set_pair(wave, 40, mask)?;
        set_depth(rig, wave, depth)?;
        let rest = rig.scalar(wave, "mode")? & 0x7ff;
        rig.step_either(wave, round % 2 == 1)?;
        let mode = rig.scalar(wave, "mode")?;
        let observed = (
            rig.wave_pc(wave)?,
            rig.wave_exec_mask(wave)?,
            mode >> CSP_SHIFT,
        );
        expect_eq(
            format_args!("the pc, exec and depth after a fork on {mask:#x}"),
            observed,
            expected,
        );
        expect_hex("the rest of MODE", mode & 0x7ff, rest);
        if let Some(stacked) = stacked {
            let first = 4 * u32::try_from(depth).unwrap_or(0);
            expect_eq(
                "the stacked mask and pc",
                (rig.pair(wave, first)?, rig.pair(wave, first + 2)?),
                stacked,
            );
        }
    }

    // At the depth that it names, a join has nothing to take.
    rig.set_pc(wave, start + 4)?;
    rig.set(wave, "s42", 2)?;
    set_depth(rig, wave, 2)?;
    rig.step(wave)?;
    expect_hex("the pc after the last join", rig.wave_pc(wave)?, start + 8);
    // The header lets dbgapi refuse what it can neither move nor simulate, but not move it.
    let started = status_of(&rig.start_displaced_step(wave, &BRANCH_STACK[2].to_le_bytes()));
    expect_eq(
        "a displaced s_cbranch_g_fork",
        started,
        Status::ILLEGAL_INSTRUCTION,
    );

    // Two levels above its own, it takes one. Round `step/join`: the top two have the same pc.
    expect_eq(
        "the offset, exec and the depth after a join",
        joined(rig, wave, start, 3, 2)?,
        (Offset(36), 0xa5 << 32 | 0x5a, 2),
    );
    set_depth(rig, wave, 0)?;
    kernel.leave_at(context, start + PAD_END)
}

/// Steps a join down to depth 1, with `depth` entries on the stack, of which the top `near` have one pc.
fn joined(
    rig: &Rig,
    wave: WaveId,
    start: u64,
    depth: u32,
    near: u32,
) -> Outcome<(Offset, u64, u64)> {
    rig.set_pc(wave, start + 4)?;
    rig.set(wave, "s42", 1)?;
    set_depth(rig, wave, depth.into())?;
    for level in 0..depth {
        rig.set_pair(
            wave,
            4 * level,
            if level + 1 == depth {
                0xa5 << 32 | 0x5a
            } else {
                1
            },
        )?;
        rig.set_pair(
            wave,
            4 * level + 2,
            start + if level + near >= depth { 40 } else { 80 },
        )?;
    }
    rig.step(wave)?;
    let offset = Offset(rig.wave_pc(wave)?.wrapping_sub(start + 4));
    Ok((
        offset,
        rig.wave_exec_mask(wave)?,
        rig.scalar(wave, "mode")? >> CSP_SHIFT,
    ))
}

fn join(context: &Context) -> Outcome {
    Chip::among(context, ..=Generation::Gfx94, "branch stack")?;
    let (kernel, start) = Trapped::padded(context, &BRANCH_STACK)?;
    let (rig, wave) = (&kernel.rig, kernel.waves[0]);
    for depth in [2, 3] {
        let what = format_args!("the offset after a join at depth {depth}");
        require(what, joined(rig, wave, start, depth, 1)?.0, Offset(36))?;
    }
    set_depth(rig, wave, 0)?;
    kernel.leave_at(context, start + PAD_END)
}
