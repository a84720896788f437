//! Displaced steps that meet each other, and steps that meet another reason to stop.

use super::prelude::*;

pub(super) const CASES: &[Case] = &[
    case(
        "step/buffers",
        "Waves step over different instructions at once, and the buffers are used again",
        buffers,
    ),
    case(
        "step/two-queues",
        "Two queues step over one breakpoint at once, each in a buffer of its own",
        two_queues,
    ),
    case(
        "step/into-trap",
        "A step into a trap gives both reasons, in place and displaced",
        into_trap,
    ),
    case(
        "step/at-end",
        "A wave can stay stopped at its last instruction, however it came there",
        at_end,
    ),
];

/// `s_add_u32 s40, s40, LITERAL`, in every generation.
const ADD_LITERAL: u32 = 0x8028_ff28;

fn buffers(context: &Context) -> Outcome {
    // More than a queue has room for, unless each is given back.
    const ROUNDS: u32 = 300;
    let kernel = Trapped::launch(context, "pad", 1, 4, &[])?;
    let Trapped { rig, waves, .. } = &kernel;
    let start = rig.wave_pc(waves[0])?;
    let code = Vec::from_iter((0..8).flat_map(|n| [ADD_LITERAL, 1000 << n]));
    rig.patch(start, bytemuck::cast_slice(&code))?;
    for round in 0..ROUNDS {
        rig.set_progress(Progress::NO_FORWARD)?;
        let (mut steps, stepping) = (Vec::new(), &waves[..1 + round as usize % 4]);
        for (number, &wave) in (round..).zip(stepping) {
            let place = u64::from(number % 8);
            rig.set_pc(wave, start + 8 * place)?;
            rig.set(wave, "s40", round.into())?;
            let step = rig.start_displaced_step(wave, &ADD_LITERAL.to_le_bytes())?;
            steps.push((wave, step, place));
        }
        // Most rounds give up, which is quicker.
        let runs = round % 25 == 3 || round < 4;
        for &(wave, ..) in steps.iter().filter(|_| runs) {
            rig.set_progress(Progress::NORMAL)?;
            rig.step(wave)?;
        }
        for (wave, step, place) in steps {
            rig.complete_displaced_step(wave, step)?;
            let ran = u64::from(runs);
            let expected = (8 * (place + ran), u64::from(round) + ran * (1000 << place));
            let observed = (
                rig.wave_pc(wave)?.wrapping_sub(start),
                rig.scalar(wave, "s40")?,
            );
            require(
                format_args!("the offset and s40 in round {round}"),
                observed,
                expected,
            )?;
        }
    }
    rig.set_progress(Progress::NORMAL)?;
    kernel.leave_at(context, start + PAD_END)
}

fn two_queues(context: &Context) -> Outcome {
    let first = Trapped::counting(context, 1)?;
    let Trapped { rig, module, .. } = &first;
    let out = context.words(1)?;
    let running = context.start(module.launch("count").arg(&out))?;
    let waves = [first.waves[0], rig.trapped(1)?[0]];
    let start = rig.wave_pc(waves[0])?;
    let saved = rig.plant(module, start)?;
    let steps = [
        rig.start_displaced_step(waves[0], &saved)?,
        rig.start_displaced_step(waves[1], &saved)?,
    ];
    if rig.wave_queue(waves[0])? != rig.wave_queue(waves[1])? {
        expect(
            "the steps of two queues",
            steps[0] != steps[1],
            "two handles",
            steps,
        );
    }
    for (wave, step) in waves.into_iter().zip(steps) {
        rig.step(wave)?;
        rig.complete_displaced_step(wave, step)?;
        expect_hex("the pc after the step", rig.wave_pc(wave)?, start + 4);
    }
    rig.run(&waves[1..])?;
    context.finish(&running)?;
    expect_counted(&out)?;
    first.finish_counting(context)?;
    first.rig.detach()
}

fn into_trap(context: &Context) -> Outcome {
    let chip = Chip::of(context)?;
    let trap = chip.trap | 3;
    let (kernel, start) = Trapped::padded(context, &[trap, chip.branch | 1])?;
    let (rig, wave) = (&kernel.rig, kernel.waves[0]);
    for displaced in [false, true] {
        rig.set_pc(wave, start)?;
        let step = displaced
            .then(|| rig.start_displaced_step(wave, &trap.to_le_bytes()))
            .transpose()?;
        rig.start_step(wave)?;
        require("the wave that stops", rig.next_stop()?, wave)?;
        let reasons = rig.wave_stop_reason(wave)?;
        let right = reasons | StopReasons::SINGLE_STEP
            == StopReasons::DEBUG_TRAP | StopReasons::SINGLE_STEP;
        expect(
            "the reasons",
            right,
            "DEBUG_TRAP, and nothing else but SINGLE_STEP",
            reasons,
        );
        step.map(|step| rig.complete_displaced_step(wave, step))
            .transpose()?;
        expect_hex("the pc after the trap", rig.wave_pc(wave)?, start + 4);
        // Neither a simulated step nor a real one may show the trap again.
        rig.step(wave)?;
        rig.step(wave)?;
        expect_hex(
            "the pc after a branch and one more",
            rig.wave_pc(wave)?,
            start + 16,
        );
    }
    kernel.leave_at(context, start + PAD_END)
}

fn at_end(context: &Context) -> Outcome {
    let chip = Chip::of(context)?;
    let kernel = Trapped::launch(context, "pad", 1, 4, &[])?;
    let Trapped { rig, waves, .. } = &kernel;
    let start = rig.wave_pc(waves[0])?;
    rig.patch(
        start,
        bytemuck::cast_slice(&[chip.branch | 1, S_NOP, chip.end]),
    )?;
    // By a simulated step, a real one, a write to the pc, and a stop before it could run.
    rig.step(waves[0])?;
    rig.set_pc(waves[1], start + 4)?;
    rig.step(waves[1])?;
    rig.set_pc(waves[2], start + 8)?;
    rig.set_progress(Progress::NO_FORWARD)?;
    rig.set_pc(waves[3], start + 8)?;
    rig.run(&waves[3..])?;
    rig.halt(waves[3])?;
    rig.set_progress(Progress::NORMAL)?;
    for _ in 0..3 {
        expect_each("the waves", &sorted(rig.waves()?), sorted(waves.clone()));
    }
    for &wave in waves {
        expect_hex("the pc", rig.wave_pc(wave)?, start + 8);
    }
    // A wave that has been stepped over its end is gone at once, though it has yet to run.
    rig.set_progress(Progress::NO_FORWARD)?;
    rig.start_step(waves[0])?;
    expect_eq(
        "the event",
        rig.next()?,
        EventKind::WaveCommandTerminated(waves[0]),
    );
    expect_each(
        "the waves that are left",
        &sorted(rig.waves()?),
        sorted(waves[1..].to_vec()),
    );
    rig.set_progress(Progress::NORMAL)?;
    rig.run(&waves[1..])?;
    context.finish(&kernel.running)?;
    rig.expect_quiet()?;
    kernel.rig.detach()
}
