//! Reading and writing registers. In the `registers` kernel, no two lanes or registers agree.

use super::prelude::*;

pub(super) const CASES: &[Case] = &[
    case(
        "registers/read",
        "Every lane of 170 registers of four waves holds what the kernel put there",
        read_all,
    )
    .also_wave64(),
    case(
        "registers/write",
        "A write changes its own bytes alone, and the kernel sees it",
        write,
    )
    .also_wave64(),
    case(
        "registers/exec-and-pc",
        "Writing exec turns lanes off, and writing pc skips instructions",
        exec_and_pc,
    )
    .also_wave64(),
    case(
        "registers/allocation",
        "A wave has the registers that it was given, and refuses others",
        allocation,
    )
    .also_wave64(),
    case(
        "registers/partial-masked-write",
        "Two bytes written to a register with read-only bits both arrive",
        partial_masked_write,
    ),
    case(
        "registers/offset-overflow",
        "An offset that wraps round is refused",
        offset_overflow,
    ),
];

/// Two workgroups of two waves, the second of which lacks its last seven lanes.
fn launch(context: &Context) -> Outcome<(Trapped, u32)> {
    let size = 2 * context.lanes()? - 7;
    Ok((
        Trapped::launch_as(context, "registers", 2.into(), size.into(), &[5])?,
        size,
    ))
}

fn has_agprs(kernel: &Trapped) -> Outcome<bool> {
    Ok(kernel.module.code().find_kernel("registers")?.agpr_count > 0)
}

/// Checks every register of the wave with this number, but for those in `except`.
fn expect_filled(kernel: &Trapped, size: u32, number: u32, except: &[&str]) -> Outcome {
    let Trapped { rig, lanes, .. } = kernel;
    let (wave, first) = (
        kernel.waves[number as usize],
        number / 2 * size + number % 2 * lanes,
    );
    let active = (size - number % 2 * lanes).min(*lanes);
    let vectors = (10..110).map(|n| (format!("v{n}"), n << 16));
    let agprs = (10..if has_agprs(kernel)? { 30 } else { 0 }).map(|n| (format!("a{n}"), n << 24));
    for (name, base) in vectors.chain(agprs).filter(|it| !except.contains(&&*it.0)) {
        let mut words = rig.read(wave, &name)?;
        require(
            format_args!("the lanes of {name}"),
            words.len(),
            *lanes as usize,
        )?;
        words.truncate(active as usize);
        expect_each(
            format_args!("{name} of wave {number}"),
            &words,
            (0..active).map(|lane| base | (first + lane)),
        );
    }
    let exec = u64::MAX >> (64 - active);
    let scalars = (40..90).map(|n: u32| (format!("s{n}"), u64::from(n << 24 | first)));
    let special = [
        ("m0", 0x1234),
        ("vcc", 0x0bad_f00d_600d_cafe & (u64::MAX >> (64 - lanes))),
        ("exec", exec),
        ("pc", rig.wave_pc(wave)?),
    ];
    for (name, value) in scalars.chain(special.map(|(name, value)| (name.into(), value))) {
        if !except.contains(&&*name) {
            expect_hex(
                format_args!("{name} of wave {number}"),
                rig.scalar(wave, &name)?,
                value,
            );
        }
    }
    expect_hex("the wave's exec mask", rig.wave_exec_mask(wave)?, exec);
    Ok(())
}

fn read_all(context: &Context) -> Outcome {
    let (kernel, size) = launch(context)?;
    let (rig, wave) = (&kernel.rig, kernel.waves[0]);
    // Half from a queue that runs between the calls, and half from one that stays suspended.
    expect_filled(&kernel, size, 0, &[])?;
    rig.prefetch_registers(kernel.waves[1], rig.register(wave, "v10")?, 1000)?;
    expect_filled(&kernel, size, 1, &[])?;
    rig.set_progress(Progress::NO_FORWARD)?;
    (2..4).try_for_each(|number| expect_filled(&kernel, size, number, &[]))?;
    rig.set_progress(Progress::NORMAL)?;

    // The top half of lane 5, all of lane 6, and a byte of lane 7.
    let mut part = [0; 7];
    rig.read_register(wave, rig.register(wave, "v33")?, 22, &mut part)?;
    expect_eq("seven bytes of v33", part, [33, 0, 6, 0, 33, 0, 7]);
    kernel.finish(context)?;
    kernel.rig.detach()
}

fn write(context: &Context) -> Outcome {
    let (kernel, size) = launch(context)?;
    let Trapped {
        rig, waves, lanes, ..
    } = &kernel;
    let (wave, agprs) = (waves[2], has_agprs(&kernel)?);
    let fresh = |base: u32| (0..*lanes).map(|lane| base + 3 * lane).collect::<Vec<_>>();
    rig.write(wave, "v10", &fresh(0xa000_0000))?;
    rig.write_register(wave, rig.register(wave, "v109")?, 4 * 9 + 2, &[0xcd, 0xab])?;
    rig.write(wave, "s89", &[0xb000_0001])?;
    rig.write_register(
        wave,
        rig.register(wave, "vcc")?,
        0,
        &0xc000_0002_u32.to_le_bytes(),
    )?;
    if agprs {
        rig.write(wave, "a29", &fresh(0xd000_0000))?;
    }
    expect_each(
        "v10, read back",
        &rig.read(wave, "v10")?,
        fresh(0xa000_0000),
    );
    rig.set_progress(Progress::NO_FORWARD)?;
    expect_filled(&kernel, size, 2, &["v10", "v109", "s89", "vcc", "a29"])?;
    expect_filled(&kernel, size, 3, &[])?;
    rig.set_progress(Progress::NORMAL)?;
    kernel.finish(context)?;

    let seen = |tid: u32| {
        let lane = tid % size % lanes;
        let mut seen = [
            10 << 16 | tid,
            109 << 16 | tid,
            89 << 24 | (tid - lane),
            0x600d_cafe,
            29 << 24 | tid,
        ];
        if tid - lane == size {
            let v109 = if lane == 9 {
                0xabcd << 16 | tid
            } else {
                seen[1]
            };
            seen = [
                0xa000_0000 + 3 * lane,
                v109,
                0xb000_0001,
                0xc000_0002,
                0xd000_0000 + 3 * lane,
            ];
        }
        seen[4] *= u32::from(agprs);
        seen
    };
    expect_each(
        "what the kernel saw",
        &read(&kernel.buffers[0])?,
        (0..2 * size).flat_map(seen),
    );
    kernel.rig.detach()
}

fn exec_and_pc(context: &Context) -> Outcome {
    let kernel = Trapped::counting(context, 2)?;
    let Trapped {
        rig, waves, lanes, ..
    } = &kernel;
    let odd = vec![0xaaaa_aaaa; *lanes as usize / 32];
    rig.write(waves[0], "exec", &odd)?;
    expect_hex(
        "the exec mask",
        rig.wave_exec_mask(waves[0])?,
        0xaaaa_aaaa_aaaa_aaaa >> (64 - lanes),
    );
    // Over seven rounds and a scalar instruction.
    let target = rig.wave_pc(waves[1])? + 7 * 12 + 4;
    rig.set_pc(waves[1], target | 3)?;
    expect_hex(
        "the pc, whose two low bits are read-only",
        rig.wave_pc(waves[1])?,
        target,
    );
    let properties = rig.register_properties(rig.register(waves[1], "pc")?)?;
    expect_eq(
        "the pc's properties",
        properties,
        RegisterProperties::READONLY_BITS,
    );
    kernel.finish(context)?;
    let expected = (0..2 * lanes).map(|tid| match tid < *lanes {
        true => tid % 2 * counted(tid, 100, 100),
        false => counted(tid, 92, 93),
    });
    expect_each("the kernel's counts", &read(&kernel.buffers[0])?, expected);
    kernel.rig.detach()
}

fn allocation(context: &Context) -> Outcome {
    let kernel = Trapped::counting(context, 1)?;
    let (rig, wave) = (&kernel.rig, kernel.waves[0]);
    let (own, all) = (
        rig.wave_registers(wave)?,
        rig.registers(rig.wave_architecture(wave)?)?,
    );
    rig.set_progress(Progress::NO_FORWARD)?;
    let (mut present, mut vgprs) = (Vec::new(), 0);
    for &register in &all {
        let name = rig.register_name(register)?;
        let mut value = vec![0; rig.register_size(register)?];
        let status = status_of(&rig.read_register(wave, register, 0, &mut value));
        if rig.wave_has_register(wave, register)? {
            present.push(register);
            vgprs += u32::from(name.starts_with('v') && name != "vcc");
            expect_eq(format_args!("reading {name}"), status, Status::SUCCESS);
        } else if name == "v255" {
            let refusals = [
                status,
                status_of(&rig.write_register(wave, register, 0, &value)),
                status_of(&rig.prefetch_registers(wave, register, 1)),
            ];
            expect_eq(
                "reading, writing and prefetching v255",
                refusals,
                [Status::REGISTER_NOT_AVAILABLE; 3],
            );
        }
    }
    rig.set_progress(Progress::NORMAL)?;
    expect_each(
        "the wave's list, against the registers that exist",
        &own,
        present,
    );
    // The hardware allocates in blocks of at most 24.
    let used = kernel.module.code().find_kernel("count")?.vgpr_count;
    expect(
        "the wave's VGPRs",
        (used..used + 24).contains(&vgprs),
        format_args!("{used}, rounded up"),
        vgprs,
    );

    let (s40, mismatch) = (
        rig.register(wave, "s40")?,
        Status::INVALID_ARGUMENT_COMPATIBILITY,
    );
    expect_status(
        "reading past the end",
        rig.read_register(wave, s40, 1, &mut [0; 4]),
        mismatch,
    );
    expect_status(
        "writing past the end",
        rig.write_register(wave, s40, 0, &[0; 5]),
        mismatch,
    );
    expect_status(
        "reading nothing",
        rig.read_register(wave, s40, 0, &mut []),
        Status::INVALID_ARGUMENT,
    );
    expect_status(
        "writing nothing",
        rig.write_register(wave, s40, 0, &[]),
        Status::INVALID_ARGUMENT,
    );
    kernel.finish_counting(context)?;
    kernel.rig.detach()
}

fn partial_masked_write(context: &Context) -> Outcome {
    let kernel = Trapped::counting(context, 1)?;
    let (rig, wave) = (&kernel.rig, kernel.waves[0]);
    let mode = rig.register(wave, "mode")?;
    let mut bytes = [0; 2];
    rig.read_register(wave, mode, 0, &mut bytes)?;
    // Only the rounding mode changes, and the kernel has no floating point.
    let written = [bytes[0] ^ 1, bytes[1]];
    rig.write_register(wave, mode, 0, &written)?;
    rig.read_register(wave, mode, 0, &mut bytes)?;
    let observed = if bytes == [written[0]; 2] {
        "the first byte twice".into()
    } else {
        format!("{bytes:?}")
    };
    if bytes != written {
        return Err(fail(
            "the low half of mode",
            format_args!("{written:?}"),
            observed,
        ));
    }
    kernel.finish_counting(context)?;
    kernel.rig.detach()
}

fn offset_overflow(context: &Context) -> Outcome {
    let kernel = Trapped::counting(context, 1)?;
    let (rig, wave) = (&kernel.rig, kernel.waves[0]);
    let read = rig.read_register(wave, rig.register(wave, "s40")?, u64::MAX - 3, &mut [0; 4]);
    expect_status(
        "reading 4 bytes at offset 2^64 - 4",
        read,
        Status::INVALID_ARGUMENT_COMPATIBILITY,
    );
    kernel.finish_counting(context)?;
    kernel.rig.detach()
}
