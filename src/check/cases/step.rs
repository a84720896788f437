//! Single steps, in place and displaced.

use super::prelude::*;

pub(super) const CASES: &[Case] = &[
    case(
        "step/straight",
        "Each of 200 steps is one event and one instruction, and moves no other wave",
        straight,
    ),
    case(
        "step/against-suspends",
        "No step is lost or doubled when it meets a context save",
        against_suspends,
    ),
    case(
        "step/then-breakpoint",
        "After steps, a breakpoint's reason is BREAKPOINT alone",
        then_breakpoint,
    ),
    case(
        "step/jumps",
        "Steps follow branches, calls and returns, and the end terminates the command",
        jumps,
    ),
    case(
        "step/displaced-jumps",
        "The same with a breakpoint on every instruction",
        displaced_jumps,
    ),
    case(
        "step/displaced",
        "Waves step over one breakpoint together, or give up, and it stays in place",
        displaced,
    ),
    case(
        "step/displaced-each-queue",
        "Each queue has room for displaced steps",
        each_queue,
    ),
    case(
        "step/displaced-twice",
        "A second step in one displaced-stepping buffer is refused",
        displaced_twice,
    ),
    case(
        "step/cancel",
        "A cancelled step leaves a stopped wave that has run nothing",
        cancel,
    ),
    case(
        "step/cancel-event",
        "The event of a cancelled step is WAVE_STOP",
        cancel_event,
    ),
];

/// Checks a wave of `count` that has run `steps` instructions from `start`.
#[track_caller]
fn expect_stepped(kernel: &Trapped, number: u32, start: u64, steps: u32) -> Outcome {
    let (rig, wave) = (&kernel.rig, kernel.waves[number as usize]);
    let offset = u64::from(steps / 2 * 12 + steps % 2 * 4);
    require(
        format_args!("the offset after {steps} steps"),
        rig.wave_pc(wave)?.wrapping_sub(start),
        offset,
    )?;
    require(
        format_args!("s40 after {steps} steps"),
        rig.scalar(wave, "s40")?,
        steps.div_ceil(2).into(),
    )?;
    let tids = number * kernel.lanes..(number + 1) * kernel.lanes;
    expect_each(
        format_args!("v10 after {steps} steps"),
        &rig.read(wave, "v10")?,
        tids.map(|tid| counted(tid, 0, steps / 2)),
    );
    Ok(())
}

fn straight(context: &Context) -> Outcome {
    let kernel = Trapped::counting(context, 3)?;
    let (rig, wave) = (&kernel.rig, kernel.waves[1]);
    let start = rig.wave_pc(wave)?;
    for steps in 1..=200 {
        rig.step(wave)?;
        expect_stepped(&kernel, 1, start, steps)?;
    }
    rig.expect_quiet()?;
    expect_stepped(&kernel, 0, start, 0)?;
    expect_stepped(&kernel, 2, start, 0)?;
    kernel.finish_counting(context)?;
    kernel.rig.detach()
}

fn against_suspends(context: &Context) -> Outcome {
    let kernel = Trapped::counting(context, 2)?;
    let Trapped { rig, waves, .. } = &kernel;
    let start = rig.wave_pc(waves[0])?;
    for steps in 1..=60 {
        waves.iter().try_for_each(|&wave| rig.start_step(wave))?;
        // Each listing saves and restores the waves.
        for _ in 0..steps % 4 {
            rig.waves()?;
        }
        require(
            "the waves that stop",
            sorted(vec![rig.next_stop()?, rig.next_stop()?]),
            sorted(waves.clone()),
        )?;
        for (number, &wave) in (0..).zip(waves) {
            require(
                "the stop's reason",
                rig.wave_stop_reason(wave)?,
                StopReasons::SINGLE_STEP,
            )?;
            expect_stepped(&kernel, number, start, steps)?;
        }
    }
    kernel.finish_counting(context)?;
    kernel.rig.detach()
}

fn then_breakpoint(context: &Context) -> Outcome {
    let kernel = Trapped::counting(context, 1)?;
    let (rig, wave) = (&kernel.rig, kernel.waves[0]);
    let start = rig.wave_pc(wave)?;
    let saved = rig.plant(&kernel.module, start + 10 * 12)?;
    (0..3).try_for_each(|_| rig.step(wave))?;
    rig.run(&[wave])?;
    rig.await_stop(wave, StopReasons::BREAKPOINT)?;
    rig.patch(rig.rewind(wave)?, &saved)?;
    expect_stepped(&kernel, 0, start, 20)?;
    rig.step(wave)?;
    expect_stepped(&kernel, 0, start, 21)?;
    kernel.finish_counting(context)?;
    kernel.rig.detach()
}

/// The offsets that the `jumps` kernel runs through. The last is its `s_endpgm`.
const PATH: [u64; 13] = [0, 4, 8, 16, 24, 28, 40, 32, 48, 52, 44, 60, 68];

/// Takes the wave along [`PATH`], starting each step with `begin`.
fn follow_path(
    context: &Context,
    kernel: &Trapped,
    begin: impl Fn(usize) -> Outcome<Option<DisplacedStepId>>,
) -> Outcome {
    let (rig, wave) = (&kernel.rig, kernel.waves[0]);
    let start = rig.wave_pc(wave)?;
    for (index, pair) in PATH.windows(2).enumerate() {
        let displaced = begin(index)?;
        rig.step(wave)?;
        displaced
            .map(|step| rig.complete_displaced_step(wave, step))
            .transpose()?;
        require(
            format_args!("the offset after the one at {}", pair[0]),
            rig.wave_pc(wave)?.wrapping_sub(start),
            pair[1],
        )?;
    }
    for (what, low, offset) in [
        ("s_getpc", 42, 28),
        ("s_call", 44, 32),
        ("s_swappc", 46, 44),
    ] {
        expect_hex(
            format_args!("the address that {what} saved"),
            rig.pair(wave, low)?,
            start + offset,
        );
    }
    expect_hex("the literal", rig.scalar(wave, "s40")?, 0x1234_5678);

    begin(PATH.len() - 1)?;
    rig.start_step(wave)?;
    expect_eq(
        "the event of stepping s_endpgm",
        rig.next()?,
        EventKind::WaveCommandTerminated(wave),
    );
    expect_status(
        "the wave after it",
        rig.wave_state(wave),
        Status::INVALID_WAVE_ID,
    );
    context.finish(&kernel.running)?;
    rig.expect_quiet()
}

fn jumps(context: &Context) -> Outcome {
    let kernel = Trapped::launch(context, "jumps", 1, 1, &[])?;
    follow_path(context, &kernel, |_| Ok(None))?;
    kernel.rig.detach()
}

fn displaced_jumps(context: &Context) -> Outcome {
    let kernel = Trapped::launch(context, "jumps", 1, 1, &[])?;
    let (rig, wave) = (&kernel.rig, kernel.waves[0]);
    let start = rig.wave_pc(wave)?;
    let saved = PATH
        .iter()
        .map(|offset| rig.plant(&kernel.module, start + offset));
    let saved: Vec<_> = saved.collect::<Outcome<_>>()?;
    follow_path(context, &kernel, |index| {
        rig.run(&[wave])?;
        rig.await_stop(wave, StopReasons::BREAKPOINT)?;
        expect_hex("the breakpoint", rig.rewind(wave)?, start + PATH[index]);
        Ok(Some(rig.start_displaced_step(wave, &saved[index])?))
    })?;
    kernel.rig.detach()
}

fn displaced(context: &Context) -> Outcome {
    let kernel = Trapped::counting(context, 4)?;
    let Trapped {
        rig, waves, module, ..
    } = &kernel;
    let start = rig.wave_pc(waves[0])?;
    // On an instruction that is longer than the breakpoint.
    let saved = rig.plant(module, start + 4)?;
    rig.run(&waves[..3])?;
    let mut steps = Vec::new();
    for wave in rig.trapped(3)? {
        expect_hex("the breakpoint", rig.rewind(wave)?, start + 4);
        steps.push(rig.start_displaced_step(wave, &saved)?);
    }
    let (wave, s40) = (waves[0], rig.register(waves[0], "s40")?);
    expect_eq(
        "the step's process",
        rig.displaced_step_process(steps[0])?,
        rig.id(),
    );
    expect_status(
        "a second buffer",
        rig.start_displaced_step(wave, &saved),
        Status::DISPLACED_STEPPING_ACTIVE,
    );
    expect_status(
        "writing a register",
        rig.write_register(wave, s40, 0, &[0; 4]),
        Status::DISPLACED_STEPPING_ACTIVE,
    );
    expect_status(
        "resuming normally",
        rig.resume(wave, ResumeMode::NORMAL, Exceptions::NONE),
        Status::RESUME_DISPLACED_STEPPING,
    );
    let foreign = rig.complete_displaced_step(waves[3], steps[0]);
    expect_status(
        "completing another wave's step",
        foreign,
        Status::INVALID_ARGUMENT_COMPATIBILITY,
    );

    rig.set_progress(Progress::NO_FORWARD)?;
    rig.start_step(waves[2])?;
    expect_status(
        "completing a step that is under way",
        rig.complete_displaced_step(waves[2], steps[2]),
        Status::WAVE_NOT_STOPPED,
    );
    rig.stop(waves[2])?;
    rig.next()?;
    rig.set_progress(Progress::NORMAL)?;
    rig.complete_displaced_step(waves[2], steps[2])?;
    expect_stepped(&kernel, 2, start, 1)?;
    for number in [0, 1] {
        rig.step(waves[number as usize])?;
        rig.complete_displaced_step(waves[number as usize], steps[number as usize])?;
        expect_stepped(&kernel, number, start, 2)?;
    }
    expect_status(
        "a completed step",
        rig.displaced_step_process(steps[0]),
        Status::INVALID_DISPLACED_STEPPING_ID,
    );
    expect_status(
        "stepping over garbage",
        rig.start_displaced_step(waves[2], &[0xff; 4]),
        Status::ILLEGAL_INSTRUCTION,
    );
    rig.step_displaced(waves[2], &saved)?;

    rig.run(&waves[3..])?;
    rig.await_stop(waves[3], StopReasons::BREAKPOINT)?;
    rig.patch(rig.rewind(waves[3])?, &saved)?;
    kernel.finish_counting(context)?;
    kernel.rig.detach()
}

fn each_queue(context: &Context) -> Outcome {
    let module = context.kernels()?;
    let rig = Rig::attach(context)?;
    // Launches in flight together have streams of their own, and a cooperative one its own queue.
    let cooperative = crate::launch::check_cooperative(module.gpu()).is_ok();
    let (mut launches, mut queues) = (Vec::new(), Vec::new());
    for cooperative in [false, false, cooperative] {
        let out = context.words(1)?;
        let running = context.start(module.launch("count").arg(&out).cooperative(cooperative))?;
        let wave = rig.trapped(1)?[0];
        queues.push(rig.wave_queue(wave)?);
        launches.push((running, out, wave));
    }
    queues = sorted(queues);
    queues.dedup();
    expect_eq("the number of queues", queues.len(), 3);
    let start = rig.wave_pc(launches[0].2)?;
    let saved = rig.plant(&module, start)?;
    for (running, out, wave) in launches {
        rig.step_displaced(wave, &saved)?;
        expect_hex("the pc after the step", rig.wave_pc(wave)?, start + 4);
        rig.run(&[wave])?;
        context.finish(&running)?;
        expect_counted(&out)?;
    }
    rig.detach()
}

fn displaced_twice(context: &Context) -> Outcome {
    let kernel = Trapped::counting(context, 1)?;
    let (rig, wave) = (&kernel.rig, kernel.waves[0]);
    let saved = rig.plant(&kernel.module, rig.wave_pc(wave)?)?;
    let step = rig.start_displaced_step(wave, &saved)?;
    rig.step(wave)?;
    // Should it be let through, the wave must not really run what lies after the buffer.
    rig.set_progress(Progress::NO_FORWARD)?;
    let again = rig.resume(wave, ResumeMode::SINGLE_STEP, Exceptions::NONE);
    require(
        "a second step before completing",
        status_of(&again),
        Status::RESUME_DISPLACED_STEPPING,
    )?;
    rig.set_progress(Progress::NORMAL)?;
    rig.complete_displaced_step(wave, step)?;
    kernel.finish_counting(context)?;
    kernel.rig.detach()
}

/// Starts a step that cannot run, cancels it, and returns the event.
fn cancelled(context: &Context) -> Outcome<(WaveId, EventKind)> {
    let kernel = Trapped::counting(context, 1)?;
    let (rig, wave) = (&kernel.rig, kernel.waves[0]);
    let start = rig.wave_pc(wave)?;
    rig.set_progress(Progress::NO_FORWARD)?;
    rig.start_step(wave)?;
    rig.stop(wave)?;
    let is_stopped = rig.wave_state(wave)? == WaveState::STOP;
    expect_eq(
        "it is stopped before its event is fetched",
        is_stopped,
        false,
    );
    let fetched = rig.fetch()?;
    let event = fetched.kind();
    expect_status(
        "resuming before the event is processed",
        rig.resume(wave, ResumeMode::NORMAL, Exceptions::NONE),
        Status::WAVE_NOT_RESUMABLE,
    );
    rig.event_processed(fetched)?;
    rig.set_progress(Progress::NORMAL)?;
    rig.expect_quiet()?;
    expect_eq("the reason", rig.wave_stop_reason(wave)?, StopReasons::NONE);
    expect_stepped(&kernel, 0, start, 0)?;
    kernel.finish_counting(context)?;
    kernel.rig.detach()?;
    Ok((wave, event))
}

fn cancel(context: &Context) -> Outcome {
    let (wave, event) = cancelled(context)?;
    let either = [
        EventKind::WaveStop(wave),
        EventKind::WaveCommandTerminated(wave),
    ];
    expect(
        "the event",
        either.contains(&event),
        "one for this wave",
        event,
    );
    Ok(())
}

fn cancel_event(context: &Context) -> Outcome {
    let (wave, event) = cancelled(context)?;
    require(
        "the event for a wave that lives on",
        event,
        EventKind::WaveStop(wave),
    )
}
