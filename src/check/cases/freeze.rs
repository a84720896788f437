//! Freezing a process for a core dump.
#![allow(unsafe_code)]

use super::prelude::*;

pub(super) const SINCE: u32 = 76;

pub(super) const CASES: &[Case] = &[
    case(
        "freeze/protocol",
        "A frozen process can be read but not changed, and runs on afterwards",
        protocol,
    )
    .since(SINCE),
    case("freeze/twice", "A second freeze says ALREADY_FROZEN", twice).since(SINCE),
    case(
        "freeze/displaced-step",
        "A frozen process starts no displaced step",
        displaced_step,
    )
    .since(SINCE),
    case(
        "freeze/core-state-unfrozen",
        "The core state of a process that is not frozen says NOT_FROZEN",
        core_state_unfrozen,
    )
    .since(SINCE),
    case(
        "freeze/core-state-size",
        "The core state is not written to a place of another size",
        core_state_size,
    )
    .since(SINCE),
];

pub(super) fn freeze(rig: &Rig) -> Outcome {
    rig.set_progress(Progress::NO_FORWARD)?;
    rig.set_wave_creation(WaveCreation::STOP)?;
    Ok(rig.freeze()?)
}

pub(super) fn thaw(rig: &Rig) -> Outcome {
    rig.unfreeze()?;
    rig.set_wave_creation(WaveCreation::NORMAL)?;
    Ok(rig.set_progress(Progress::NORMAL)?)
}

fn protocol(context: &Context) -> Outcome {
    let rig = idle(context)?;
    let spin = Spinning::start(context)?;
    let waves = spin.halt_all(&rig)?;
    let (wave, v47, local) = (
        waves[0],
        rig.register(waves[0], "v47")?,
        rig.space(waves[0], "local")?,
    );
    let watchpoint = (rig.watchpoint_count()? > 0)
        .then(|| rig.set_watchpoint(4096, 4, WatchKind::LOAD))
        .transpose()?;
    let step = rig.start_displaced_step(waves[1], &0xbf80_0000_u32.to_le_bytes())?;
    rig.run(&waves[2..])?;

    expect_status(
        "unfreezing first",
        rig.unfreeze(),
        Status::PROCESS_NOT_FROZEN,
    );
    expect_status(
        "freezing in normal progress",
        rig.freeze(),
        Status::INCOMPATIBLE_PROCESS_STATE,
    );
    rig.set_progress(Progress::NO_FORWARD)?;
    expect_status(
        "freezing while waves are created",
        rig.freeze(),
        Status::INCOMPATIBLE_PROCESS_STATE,
    );
    freeze(&rig)?;
    let ticks = spin.ticks()?;
    let refusals = [
        (
            "normal progress",
            status_of(&rig.set_progress(Progress::NORMAL)),
        ),
        (
            "wave creation",
            status_of(&rig.set_wave_creation(WaveCreation::NORMAL)),
        ),
        (
            "resuming",
            status_of(&rig.resume(wave, ResumeMode::NORMAL, Exceptions::NONE)),
        ),
        ("stopping", status_of(&rig.stop(waves[3]))),
        (
            "writing a register",
            status_of(&rig.write_register(wave, v47, 0, &[0; 4])),
        ),
        (
            "writing memory",
            status_of(&rig.write_memory(Accessor::wave(wave), local, 0, &[0; 4])),
        ),
        (
            "setting a watchpoint",
            status_of(&rig.set_watchpoint(8192, 4, WatchKind::LOAD)),
        ),
        (
            "completing a displaced step",
            status_of(&rig.complete_displaced_step(waves[1], step)),
        ),
    ];
    let removal = watchpoint.map(|id| {
        (
            "removing a watchpoint",
            status_of(&rig.remove_watchpoint(id)),
        )
    });
    for (what, status) in refusals.into_iter().chain(removal) {
        expect_eq(
            format_args!("{what}, while frozen"),
            status,
            Status::PROCESS_FROZEN,
        );
    }
    expect_each(
        "v47, while frozen",
        &rig.read(wave, "v47")?,
        1_000_000..1_000_000 + spin.lanes,
    );
    let note = rig.core_state()?;
    expect("the core state", !note.is_empty(), "some bytes", note.len());
    expect_eq("it is big-endian", rig.core_state_is_big_endian()?.0, false);
    expect_each("the ticks, while frozen", &spin.ticks()?, ticks);

    thaw(&rig)?;
    rig.complete_displaced_step(waves[1], step)?;
    spin.await_progress(context, &[2, 3])?;
    // Detaching unfreezes, and resumes the other two.
    freeze(&rig)?;
    rig.detach()?;
    spin.finish(context)
}

fn twice(context: &Context) -> Outcome {
    let rig = idle(context)?;
    freeze(&rig)?;
    require(
        "a second freeze",
        status_of(&rig.freeze()),
        Status::PROCESS_ALREADY_FROZEN,
    )?;
    thaw(&rig)?;
    rig.detach()
}

fn displaced_step(context: &Context) -> Outcome {
    let kernel = Trapped::counting(context, 1)?;
    let (rig, wave) = (&kernel.rig, kernel.waves[0]);
    let address = rig.wave_pc(wave)?;
    let saved = rig.plant(&kernel.module, address)?;
    freeze(rig)?;
    require(
        "a displaced step, while frozen",
        status_of(&rig.start_displaced_step(wave, &saved)),
        Status::PROCESS_FROZEN,
    )?;
    thaw(rig)?;
    rig.patch(address, &saved)?;
    kernel.finish_counting(context)?;
    kernel.rig.detach()
}

fn core_state_unfrozen(context: &Context) -> Outcome {
    let rig = idle(context)?;
    require(
        "the core state, unfrozen",
        status_of(&rig.core_state()),
        Status::PROCESS_NOT_FROZEN,
    )?;
    rig.detach()
}

fn core_state_size(context: &Context) -> Outcome {
    let rig = idle(context)?;
    freeze(&rig)?;
    let query =
        amd_dbgapi_sys::AMD_DBGAPI_PROCESS_INFO_CORE_STATE - u32::from(!rig.version().at_least(77));
    let mut room = [0_u64; 8];
    let words = [rig.id().number(), query.into(), 4, word(&mut room)];
    // SAFETY: the place has room for the whole answer, whatever size is claimed.
    let status = unsafe {
        rig.library
            .call_words("amd_dbgapi_process_get_info", &words)
    };
    expect_eq(
        "the core state into 4 bytes",
        status,
        Status::INVALID_ARGUMENT_COMPATIBILITY,
    );
    thaw(&rig)?;
    rig.detach()
}
