//! The registers that control a wave, and those that are other names for each other.

use super::prelude::*;
use crate::arch::Generation;

pub(super) const CASES: &[Case] = &[
    case(
        "registers/zero-flags",
        "VCCZ and EXECZ follow every write to vcc and exec",
        zero_flags,
    )
    .also_wave64(),
    case(
        "registers/controls",
        "MODE, m0 and the trap temporaries hold what was put there, and keep their read-only bits",
        controls,
    ),
    case(
        "registers/slices",
        "A read of any part of any register gives those bytes of the whole, and no others",
        slices,
    ),
    case(
        "registers/aliases",
        "vcc, xnack_mask and flat_scratch are the last six SGPRs of a wave",
        aliases,
    ),
    case(
        "registers/moved",
        "Registers, LDS and private memory are found after other waves have left the save area",
        moved,
    ),
];

fn slices(context: &Context) -> Outcome {
    let kernel = Trapped::counting(context, 1)?;
    let (rig, wave) = (&kernel.rig, kernel.waves[0]);
    rig.set_progress(Progress::NO_FORWARD)?;
    for register in rig.wave_registers(wave)? {
        let name = rig.register_name(register)?;
        let mut whole = vec![0; rig.register_size(register)?];
        rig.read_register(wave, register, 0, &mut whole)?;
        let size = whole.len();
        for part in [1..2, 1..size, 2..size - 1, size - 1..size] {
            let mut bytes = vec![0xa5; part.len() + 1];
            rig.read_register(wave, register, part.start as u64, &mut bytes[..part.len()])?;
            let expected = whole[part.clone()].iter().copied().chain([0xa5]);
            expect_each(format_args!("bytes {part:?} of {name}"), &bytes, expected);
        }
    }
    rig.set_progress(Progress::NORMAL)?;
    kernel.finish_counting(context)?;
    kernel.rig.detach()
}

fn zero_flags(context: &Context) -> Outcome {
    let (kernel, start) = Trapped::padded(context, &[S_NOP])?;
    let (rig, wave, last) = (
        &kernel.rig,
        kernel.waves[0],
        u64::from(kernel.lanes / 8 - 1),
    );
    for progress in [Progress::NO_FORWARD, Progress::NORMAL] {
        rig.set_progress(progress)?;
        for (name, flag) in [("vcc", VCCZ), ("exec", EXECZ)] {
            let others = rig.scalar(wave, "status")? & !flag;
            let expect_value = |value: u64| {
                expect_hex(name, rig.scalar(wave, name)?, value);
                let expected = others | if value == 0 { flag } else { 0 };
                expect_hex(
                    format_args!("STATUS with {name} {value:#x}"),
                    rig.scalar(wave, "status")?,
                    expected,
                );
                let mut byte = [0];
                rig.read_register(wave, rig.register(wave, name)?, last, &mut byte)?;
                expect_hex(
                    format_args!("the last byte of {name}"),
                    byte[0].into(),
                    value >> (8 * last),
                );
                Ok::<_, Halt>(())
            };
            for value in [0, 1, 0, 0x80 << (8 * last)] {
                rig.set(wave, name, value)?;
                expect_value(value)?;
            }
            for (index, byte, value) in [
                (1, 2, 0x80 << (8 * last) | 0x200),
                (last, 0, 0x200),
                (1, 0, 0),
            ] {
                rig.set_byte(wave, name, index, byte)?;
                expect_value(value)?;
            }
        }
    }
    // The second byte of STATUS has both flags.
    let mut byte = [0];
    rig.read_register(wave, rig.register(wave, "status")?, 1, &mut byte)?;
    expect_hex(
        "a byte of STATUS",
        byte[0].into(),
        rig.scalar(wave, "status")? >> 8 & 0xff,
    );
    kernel.leave_at(context, start + PAD_END)
}

fn controls(context: &Context) -> Outcome {
    let chip = Chip::of(context)?;
    let kernel = Trapped::launch_as(context, "controls", [2, 3, 4].into(), 1.into(), &[2])?;
    let (rig, wave) = (&kernel.rig, kernel.waves[23]);
    let mode = rig.scalar(wave, "mode")?;
    expect_hex("MODE's rounding", mode & 0xf, 9);
    // No trap is enabled, and the trap handler's own state must not show.
    let traps = if chip.is_split() {
        Bits("trap_ctrl", 0x3ff)
    } else {
        Bits("mode", 0xf_f800)
    };
    expect_hex("the enabled traps", traps.of(rig, wave)?, 0);
    expect_hex(
        "STATUS's PRIV, HALT and SKIP_EXPORT",
        rig.scalar(wave, "status")? & 0x4_2020,
        0,
    );
    let place: &[_] = match chip.is_split() {
        true => &[("ttmp9", 1), ("ttmp7", 3 << 16 | 2)],
        false => &[("ttmp8", 1), ("ttmp9", 2), ("ttmp10", 3)],
    };
    for &(name, expected) in place {
        expect_hex(name, rig.scalar(wave, name)?, expected);
    }

    rig.set_progress(Progress::NO_FORWARD)?;
    for &(name, unused, doubtful) in chip.controls {
        let before = rig.scalar(wave, name)?;
        let (flipped, written) = (
            before ^ (0xffff_ffff & !unused & !doubtful),
            before ^ !doubtful,
        );
        rig.set(wave, name, written)?;
        expect_hex(
            format_args!("{name} with every bit flipped"),
            rig.scalar(wave, name)?,
            flipped,
        );
        rig.set(wave, name, before)?;
        for (index, byte) in (0..4).zip(written.to_le_bytes()) {
            rig.set_byte(wave, name, index, byte)?;
        }
        expect_hex(
            format_args!("{name} with each byte flipped"),
            rig.scalar(wave, name)?,
            flipped,
        );
        rig.set(wave, name, before)?;
    }
    let pc = rig.wave_pc(wave)?;
    let mut half = [0; 4];
    rig.read_register(wave, rig.register(wave, "pc")?, 4, &mut half)?;
    expect_hex(
        "the high half of the pc",
        u32::from_le_bytes(half).into(),
        pc >> 32,
    );
    for (index, byte, expected) in [
        (0, 0xa7, pc & !0xff | 0xa4),
        (5, 0x12, pc & !0xff00_0000_00ff | 0x1200_0000_00a4),
    ] {
        rig.set_byte(wave, "pc", index, byte)?;
        expect_hex(
            format_args!("the pc after a write to byte {index}"),
            rig.wave_pc(wave)?,
            expected,
        );
    }
    rig.set_pc(wave, pc)?;
    rig.set_progress(Progress::NORMAL)?;

    rig.set(wave, "mode", mode & !0xf | 6)?;
    rig.set(wave, "m0", 0x4321)?;
    kernel.finish(context)?;
    let seen = (0..24).flat_map(|group| {
        if group == 23 {
            [6, 0x4321]
        } else {
            [9, 0x1234]
        }
    });
    expect_each("what the kernel saw", &read(&kernel.buffers[0])?, seen);
    kernel.rig.detach()
}

fn aliases(context: &Context) -> Outcome {
    Chip::among(context, ..=Generation::Gfx94, "SGPRs with two names")?;
    let kernel = Trapped::launch(context, "aliases", 1, 1, &[])?;
    let (rig, wave) = (&kernel.rig, kernel.waves[0]);
    let names = rig
        .wave_registers(wave)?
        .into_iter()
        .map(|it| rig.register_name(it));
    let names: Vec<String> = names.collect::<CallResult<_>>()?;
    let numbers = sorted(Vec::from_iter(
        names
            .iter()
            .filter_map(|it| it.strip_prefix('s')?.parse::<u32>().ok()),
    ));
    // SGPRs come in sixteens.
    let count = kernel
        .module
        .code()
        .find_kernel("aliases")?
        .sgpr_count
        .next_multiple_of(16);
    expect_each("the wave's SGPRs", &numbers, 0..count);
    expect_hex(
        "the last two SGPRs",
        rig.pair(wave, count - 2)?,
        0x0bad_f00d_600d_cafe,
    );

    let volatile = RegisterProperties::VOLATILE | RegisterProperties::INVALIDATE_VOLATILE;
    let properties =
        |name: &str| Ok::<_, Halt>(rig.register_properties(rig.register(wave, name)?)?);
    expect_eq(
        "the properties of a plain SGPR",
        properties(&format!("s{}", count - 7))?,
        RegisterProperties::NONE,
    );
    rig.set_progress(Progress::NO_FORWARD)?;
    let fixed =
        || ["m0", "mode", "trapsts", "pc", "exec", "s20"].map(|name| rig.scalar(wave, name).ok());
    let others = fixed();
    for (name, low) in [
        ("vcc", count - 2),
        ("xnack_mask", count - 4),
        ("flat_scratch", count - 6),
    ] {
        let (before, value) = (
            rig.scalar(wave, name)?,
            0x1111_2222_3333_0000 + u64::from(low),
        );
        rig.set(wave, name, value)?;
        expect_hex(
            format_args!("s{low} and the next, after writing {name}"),
            rig.pair(wave, low)?,
            value,
        );
        rig.set_pair(wave, low, !value)?;
        expect_hex(
            format_args!("{name}, after writing s{low} and the next"),
            rig.scalar(wave, name)?,
            !value,
        );
        expect_eq(
            format_args!("the other registers, after writing {name}"),
            fixed(),
            others,
        );
        rig.set(wave, name, before)?;
        for name in [name, &format!("s{low}"), &format!("s{}", low + 1)] {
            expect_eq(
                format_args!("the properties of {name}"),
                properties(name)?,
                volatile,
            );
        }
    }
    rig.set_progress(Progress::NORMAL)?;
    kernel.finish(context)?;
    kernel.rig.detach()
}

/// Of 40 workgroups of one wave, lets the first 32 end, eight at a time, so that on every XCC another
/// wave's record takes the place of the 33rd's. `first` makes the first call that suspends after that.
fn after_each_move(
    context: &Context,
    kernel: &Trapped,
    each: usize,
    first: impl Fn(usize, WaveId) -> Outcome,
) -> Outcome {
    let (Trapped { rig, waves, .. }, out) = (kernel, &kernel.buffers[kernel.buffers.len() - 1]);
    for (round, leaving) in waves[..32].chunks(8).enumerate() {
        rig.set_progress(Progress::NO_FORWARD)?;
        rig.run(leaving)?;
        rig.set_progress(Progress::NORMAL)?;
        let words = each * kernel.lanes as usize;
        context.until("eight waves end", || {
            Ok(read(out)?
                .chunks(words)
                .take(8 * round + 8)
                .all(|it| it[0] != 0))
        })?;
        first(round, waves[32])?;
    }
    rig.run(&waves[32..])?;
    context.finish(&kernel.running)
}

fn moved(context: &Context) -> Outcome {
    let kernel = Trapped::launch(context, "registers", 40, 1, &[5])?;
    let (rig, first) = (&kernel.rig, 32 * kernel.lanes);
    rig.register(kernel.waves[32], "v10")?;
    after_each_move(context, &kernel, 5, |round, wave| {
        match round {
            0 => expect_each(
                "v50",
                &rig.read(wave, "v50")?,
                (first..first + kernel.lanes).map(|tid| 50 << 16 | tid),
            ),
            1 => expect_hex("s41", rig.scalar(wave, "s41")?, (41 << 24 | first).into()),
            2 => rig.write(wave, "v10", &vec![7; kernel.lanes as usize])?,
            _ => rig.set(wave, "s89", 8)?,
        }
        Ok(())
    })?;
    let out = read(&kernel.buffers[0])?;
    let seen = Vec::from_iter(
        out.chunks(5 * kernel.lanes as usize)
            .map(|it| [it[0], it[2]]),
    );
    let expected = (0..40).map(|group| group * kernel.lanes);
    let expected = expected.map(|tid| {
        if tid == first {
            [7, 8]
        } else {
            [10 << 16 | tid, 89 << 24 | tid]
        }
    });
    expect_each("v10 and s89 as each workgroup saw them", &seen, expected);
    kernel.rig.detach()?;

    let kernel = Trapped::launch(context, "spaces", 40, 1, &[1, 3])?;
    let (rig, wave) = (&kernel.rig, kernel.waves[32]);
    let (local, private) = (rig.space(wave, "local")?, rig.space(wave, "private_lane")?);
    let (own, by) = (rig.read(wave, "v11")?[0].into(), Accessor::lane(wave, 0));
    after_each_move(context, &kernel, 3, |round, _| {
        match round {
            0 => expect_eq("LDS", rig.load(by, local, 0, 1)?[0], 5 * first + 1),
            1 => expect_eq(
                "private memory",
                rig.load(by, private, own, 1)?[0],
                first << 8,
            ),
            2 => rig.store(by, local, 0, &9_u32.to_le_bytes())?,
            _ => rig.step_either(wave, true)?,
        }
        Ok(())
    })?;
    expect_eq(
        "LDS as the kernel saw it",
        read(&kernel.buffers[1])?[3 * first as usize],
        9,
    );
    kernel.rig.detach()
}
