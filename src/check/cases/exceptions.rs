//! Every exception that a wave can stop for, going on after it, and handing it to the runtime.

use super::prelude::*;

pub(super) const CASES: &[Case] = &[
    case(
        "faults/arithmetic",
        "Each arithmetic exception has its reason while it is enabled, and none once it is resumed",
        arithmetic,
    ),
    case(
        "faults/addresses",
        "A page fault and an illegal address have their reasons, and the access can be made again",
        addresses,
    )
    .disturbs(),
    case(
        "faults/illegal-mended",
        "A wave goes on once its illegal instruction has been replaced",
        illegal_mended,
    )
    .disturbs(),
    case(
        "faults/each-exception",
        "Resuming with an exception halts the wave, and tells the driver of just that one",
        each_exception,
    )
    .disturbs(),
    case(
        "faults/delivered",
        "A memory violation reaches the runtime only when the wave is resumed with it",
        delivered,
    )
    .disturbs(),
    case(
        "faults/detach",
        "Detaching resumes the waves that can go on, and leaves one that has faulted",
        detach,
    )
    .disturbs(),
];

fn arithmetic(context: &Context) -> Outcome {
    use StopReasons as Reason;
    let chip = Chip::of(context)?;
    let kernel = Trapped::launch(context, "arithmetic", 1, 1, &[])?;
    let (rig, wave) = (&kernel.rig, kernel.waves[0]);
    let start = rig.wave_pc(wave)?;
    let (tiny, near_one) = (f32::MIN_POSITIVE, 1.0 + f32::EPSILON);
    // The enabled exceptions, the operation and its operands.
    let rows = [
        (
            1 << 0,
            0,
            [0.0, f32::INFINITY],
            Reason::FP_INVALID_OPERATION,
        ),
        (1 << 1, 0, [tiny / 4.0, 16.0], Reason::FP_INPUT_DENORMAL),
        (1 << 2, 1, [0.0, 0.0], Reason::FP_DIVIDE_BY_0),
        (1 << 3, 0, [f32::MAX, 4.0], Reason::FP_OVERFLOW),
        (1 << 4, 0, [tiny, tiny], Reason::FP_UNDERFLOW),
        (1 << 5, 0, [near_one, near_one], Reason::FP_INEXACT),
        (1 << 6, 2, [0.0, 0.0], Reason::INT_DIVIDE_BY_0),
        (
            0x7f,
            0,
            [f32::MAX, 4.0],
            Reason::FP_OVERFLOW | Reason::FP_INEXACT,
        ),
    ];
    let prepare = |operation: u64, enabled: u64, raised: u64, watches: u64| {
        rig.set_pc(wave, start + 64 * operation)?;
        chip.enabled.set(rig, wave, enabled)?;
        chip.raised.set(rig, wave, raised)?;
        chip.watch_raised.set(rig, wave, watches)
    };
    for (enabled, operation, operands, reasons) in rows {
        for (name, operand) in ["v10", "v11"].into_iter().zip(operands) {
            rig.write(
                wave,
                name,
                &vec![f32::to_bits(operand); kernel.lanes as usize],
            )?;
        }
        // Every other exception has been raised before, and is not enabled.
        prepare(operation, enabled, 0x7f & !enabled, u64::MAX)?;
        rig.run(&[wave])?;
        rig.await_stop(wave, reasons)?;
        rig.run(&[wave])?;
        rig.await_stop(wave, Reason::BREAKPOINT)?;
        let sticky = chip.raised.of(rig, wave)?;
        expect_hex(
            format_args!("the exceptions that stay after {reasons}"),
            sticky,
            0x7f & !enabled,
        );
    }
    prepare(0, 0, 0, 0)?;
    kernel.leave_at(context, start + 3 * 64)
}

/// Has the wave of `loads` run from `start` with this address, and expects it to stop for `reason`.
fn load(kernel: &Trapped, start: u64, address: u64, reason: StopReasons) -> Outcome {
    let (rig, wave) = (&kernel.rig, kernel.waves[0]);
    for (name, half) in ["v10", "v11"]
        .into_iter()
        .zip(bytemuck::cast::<u64, [u32; 2]>(address))
    {
        rig.write(wave, name, &vec![half; kernel.lanes as usize])?;
    }
    rig.set_pc(wave, start)?;
    rig.run(&[wave])?;
    rig.await_stop(wave, reason)
}

/// An address that no process maps, and one outside every aperture.
const UNMAPPED: u64 = 0x2_0000;
const ILLEGAL: u64 = 0xf0 << 48;

fn addresses(context: &Context) -> Outcome {
    let (kernel, good) = (
        Trapped::launch(context, "loads", 1, 1, &[])?,
        context.words(1)?,
    );
    let start = kernel.rig.wave_pc(kernel.waves[0])?;
    for (address, reason) in [
        (ILLEGAL, StopReasons::ADDRESS_ERROR),
        (UNMAPPED, StopReasons::MEMORY_VIOLATION),
    ] {
        let (stopped, sent) = asked("SEND_RUNTIME_EVENT", || {
            load(&kernel, start, address, reason)?;
            load(&kernel, start, good.address(), StopReasons::BREAKPOINT)?;
            kernel.rig.expect_quiet()
        });
        stopped?;
        expect_eq(
            format_args!("what the runtime was told of {reason}"),
            sent,
            vec![],
        );
    }
    kernel.finish(context)?;
    kernel.rig.detach()
}

fn illegal_mended(context: &Context) -> Outcome {
    let (kernel, start) = Trapped::padded(context, &[u32::MAX])?;
    let (rig, wave) = (&kernel.rig, kernel.waves[0]);
    rig.run(&[wave])?;
    rig.await_stop(wave, StopReasons::ILLEGAL_INSTRUCTION)?;
    rig.patch(start, &S_NOP.to_le_bytes())?;
    rig.set_pc(wave, start)?;
    rig.run(&[wave])?;
    rig.await_stop(wave, StopReasons::BREAKPOINT)?;
    kernel.finish(context)?;
    kernel.rig.detach()
}

fn each_exception(context: &Context) -> Outcome {
    use kfd_sys as kfd;
    let chip = Chip::of(context)?;
    // Neither a branch nor the end may be simulated for a wave that is given an exception.
    let kernel = Trapped::launch(context, "pad", 2, 4, &[])?;
    let Trapped { rig, waves, .. } = &kernel;
    let start = rig.wave_pc(waves[0])?;
    rig.patch(start, bytemuck::cast_slice(&[chip.branch | 1, chip.end]))?;
    let rows: [(Exceptions, &[u32]); 7] = [
        (Exceptions::WAVE_ABORT, &[kfd::EC_QUEUE_WAVE_ABORT]),
        (Exceptions::WAVE_TRAP, &[kfd::EC_QUEUE_WAVE_TRAP]),
        (
            Exceptions::WAVE_MATH_ERROR,
            &[kfd::EC_QUEUE_WAVE_MATH_ERROR],
        ),
        (
            Exceptions::WAVE_ILLEGAL_INSTRUCTION,
            &[kfd::EC_QUEUE_WAVE_ILLEGAL_INSTRUCTION],
        ),
        (
            Exceptions::WAVE_MEMORY_VIOLATION,
            &[kfd::EC_QUEUE_WAVE_MEMORY_VIOLATION],
        ),
        (
            Exceptions::WAVE_ADDRESS_ERROR,
            &[kfd::EC_QUEUE_WAVE_APERTURE_VIOLATION],
        ),
        (
            Exceptions::WAVE_TRAP | Exceptions::WAVE_MATH_ERROR,
            &[kfd::EC_QUEUE_WAVE_TRAP, kfd::EC_QUEUE_WAVE_MATH_ERROR],
        ),
    ];
    let ids = [
        rig.agent_os_id(rig.wave_agent(waves[0])?)?,
        rig.queue_os_id(rig.wave_queue(waves[0])?)?,
    ];
    rig.set_progress(Progress::NO_FORWARD)?;
    for ((round, &wave), (exceptions, codes)) in (0..).zip(waves).zip(rows) {
        let (pc, mode) = (
            start + 4 * (round % 2),
            [ResumeMode::SINGLE_STEP, ResumeMode::NORMAL][usize::from(round > 3)],
        );
        rig.set_pc(wave, pc)?;
        // The runtime would abort. dbgapi takes this error for a process that has exited.
        context.inject("SEND_RUNTIME_EVENT", libc::ESRCH)?;
        let (resumed, sent) = asked("SEND_RUNTIME_EVENT", || rig.resume(wave, mode, exceptions));
        resumed?;
        let sent = Vec::from_iter(sent.iter().map(|it| (it[0], [it[2], it[3]].map(u64::from))));
        let mask = codes.iter().map(|code| 1 << (code - 1)).sum();
        expect_eq(
            format_args!("the mask, GPU and queue sent for {exceptions}"),
            sent,
            vec![(mask, ids)],
        );
        rig.expect_quiet()?;
        rig.stop(wave)?;
        rig.next()?;
        let state = (chip.halt.of(rig, wave)? != 0, rig.wave_pc(wave)?);
        expect_eq(
            format_args!("HALT and the pc after {exceptions}"),
            state,
            (true, pc),
        );
    }
    let packet = rig.resume(waves[7], ResumeMode::NORMAL, Exceptions::PACKET_UNSUPPORTED);
    expect_status(
        "resuming with a packet's exception",
        packet,
        Status::INVALID_ARGUMENT,
    );
    Ok(())
}

fn delivered(context: &Context) -> Outcome {
    let kernel = Trapped::launch(context, "loads", 1, 1, &[])?;
    let (rig, wave) = (&kernel.rig, kernel.waves[0]);
    let has_aborted = crate::check::child::outlive_runtime_abort();
    let has_aborted = || has_aborted.load(std::sync::atomic::Ordering::SeqCst);
    load(
        &kernel,
        rig.wave_pc(wave)?,
        UNMAPPED,
        StopReasons::MEMORY_VIOLATION,
    )?;
    (0..3).try_for_each(|_| rig.expect_quiet())?;
    expect_eq(
        "the runtime has aborted while the wave is stopped",
        has_aborted(),
        false,
    );
    let (resumed, sent) = asked("SEND_RUNTIME_EVENT", || {
        rig.resume(wave, ResumeMode::NORMAL, Exceptions::WAVE_MEMORY_VIOLATION)
    });
    resumed?;
    let codes = [
        kfd_sys::EC_QUEUE_WAVE_MEMORY_VIOLATION,
        kfd_sys::EC_DEVICE_MEMORY_VIOLATION,
    ];
    let masks = Vec::from_iter(
        sent.iter()
            .map(|it| u64::from(it[1]) << 32 | u64::from(it[0])),
    );
    expect_eq(
        "the exceptions sent",
        masks,
        vec![codes.iter().map(|code| 1 << (code - 1)).sum()],
    );
    // What the runtime makes of it is its own affair: ROCm 6 aborts, and ROCm 7 does not.
    Ok(())
}

fn detach(context: &Context) -> Outcome {
    let chip = Chip::of(context)?;
    let kernel = Trapped::launch(context, "pad", 1, 4, &[])?;
    let Trapped { rig, waves, .. } = kernel;
    let start = rig.wave_pc(waves[0])?;
    // `s_trap` with each number, and then `s_endpgm`.
    let stops = [
        (2, StopReasons::ASSERT_TRAP),
        (3, StopReasons::DEBUG_TRAP),
        (9, StopReasons::TRAP),
    ];
    for ((place, &wave), (number, reason)) in (start..).step_by(8).zip(&waves).zip(stops) {
        rig.patch(place, bytemuck::cast_slice(&[chip.trap | number, chip.end]))?;
        rig.set_pc(wave, place)?;
        rig.run(&[wave])?;
        rig.await_stop(wave, reason)?;
    }
    rig.set_pc(waves[3], start + 4)?;
    let pc = rig.wave_pc(waves[0])?;
    rig.detach()?;

    let rig = Rig::attach_only(context)?;
    context.until("three waves end", || Ok(rig.waves()?.len() == 1))?;
    rig.next()?;
    let wave = rig.waves()?[0];
    rig.await_stop(wave, StopReasons::ASSERT_TRAP)?;
    expect_hex("the pc of the wave that is left", rig.wave_pc(wave)?, pc);
    Ok(())
}
