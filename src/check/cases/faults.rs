//! Traps and faults. A faulted wave is left stopped, and ends with the process.

use super::prelude::*;

pub(super) const CASES: &[Case] = &[
    case(
        "faults/debug-trap",
        "A debug trap stops the wave, which can go on",
        debug_trap,
    ),
    case(
        "faults/traps",
        "An assert, another trap and an illegal instruction each have their reason",
        traps,
    )
    .disturbs(),
    case(
        "faults/memory-violation",
        "A stray store stops the wave that made it, just after its line",
        memory_violation,
    )
    .disturbs()
    .also_unoptimised(),
    case(
        "faults/exception-kept",
        "A wave resumed with its exception still shows it, for the core dump",
        exception_kept,
    )
    .disturbs(),
];

/// Runs a wave from its first stop into the instruction after it, and checks the stop there.
fn raise(rig: &Rig, wave: WaveId, reason: StopReasons) -> Outcome {
    let address = rig.wave_pc(wave)?;
    rig.run(&[wave])?;
    rig.await_stop(wave, reason)?;
    let offset = rig.wave_pc(wave)?.wrapping_sub(address);
    expect(
        format_args!("the pc for {reason}"),
        matches!(offset, 0 | 4),
        "on the instruction, or just after it",
        offset,
    );
    Ok(())
}

fn debug_trap(context: &Context) -> Outcome {
    let kernel = Trapped::launch(context, "debug_trap", 1, 1, &[])?;
    raise(&kernel.rig, kernel.waves[0], StopReasons::DEBUG_TRAP)?;
    kernel.finish(context)?;
    kernel.rig.detach()
}

fn traps(context: &Context) -> Outcome {
    let module = context.kernels()?;
    let rig = Rig::attach(context)?;
    for (kernel, reason) in [
        ("assert_trap", StopReasons::ASSERT_TRAP),
        ("other_trap", StopReasons::TRAP),
        ("illegal", StopReasons::ILLEGAL_INSTRUCTION),
    ] {
        context.start(module.launch(kernel))?;
        raise(&rig, rig.trapped(1)?[0], reason)?;
    }
    rig.expect_quiet()
}

fn memory_violation(context: &Context) -> Outcome {
    let job = context.job("out-of-bounds")?;
    let module = job.launches()[0].module();
    let rig = Rig::attach(context)?;
    let site = rig.site(module, "before-store")?;
    let bias = rig.code_object_load_address(rig.code_object(module)?)?;
    set_up(job.start())?;

    let wave = rig.next_stop()?;
    require(
        "the reason",
        rig.wave_stop_reason(wave)?,
        StopReasons::MEMORY_VIOLATION,
    )?;
    let last = (
        [job.grid().0[0] - 1, 0, 0],
        job.block().0[0] / context.lanes()? - 1,
    );
    expect_eq(
        "the wave",
        (
            rig.wave_workgroup_coord(wave)?,
            rig.wave_wave_number_in_workgroup(wave)?,
        ),
        last,
    );
    let pc = rig.wave_pc(wave)?;
    let function = module.code().function_at(pc.wrapping_sub(bias));
    // Unoptimised, the fence that follows the store is a call.
    let right = function.is_some_and(|it| it.name() != "out_of_bounds" || pc > site);
    expect(
        "the pc",
        right,
        format_args!("in the kernel's code, after {site:#x}"),
        format_args!("{pc:#x}"),
    );
    rig.expect_quiet()
}

fn exception_kept(context: &Context) -> Outcome {
    let Trapped {
        rig, waves, module, ..
    } = Trapped::launch(context, "illegal", 1, 1, &[])?;
    let wave = waves[0];
    let generation = set_up(module.gpu().architecture())?.generation;
    let (register, bit) = generation.illegal_instruction_flag();
    raise(&rig, wave, StopReasons::ILLEGAL_INSTRUCTION)?;
    require(
        "the exception's bit at the stop",
        rig.scalar(wave, register)? >> bit & 1,
        1,
    )?;
    crate::check::child::outlive_runtime_abort();
    // The queue stays suspended, so the runtime cannot take the wave away meanwhile.
    rig.set_progress(Progress::NO_FORWARD)?;
    rig.resume(
        wave,
        ResumeMode::NORMAL,
        Exceptions::WAVE_ILLEGAL_INSTRUCTION,
    )?;
    rig.stop(wave)?;
    rig.next()?;
    match rig.scalar(wave, register)? >> bit & 1 {
        0 => Err(fail(
            format_args!("ILLEGAL_INST in {register}, once resumed with it"),
            "set",
            "cleared",
        )),
        _ => Ok(()),
    }
}
