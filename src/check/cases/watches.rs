//! Several watchpoints at once, and watchpoints across launches, steps, GPUs and a detach.

use super::prelude::*;
use super::watch::needs_watchpoints;
use crate::launch::{Buffer, Gpu, Memory, Module};

pub(super) const CASES: &[Case] = &[
    case(
        "watch/each-slot",
        "Each of the hardware's watchpoints names itself, and two on one word both do",
        each_slot,
    ),
    case(
        "watch/lifetime",
        "Waves trap from the first watchpoint to the last, whenever they were launched",
        lifetime,
    ),
    case(
        "watch/step",
        "A step over a watched access gives both reasons, also when it is displaced",
        step,
    ),
    case(
        "watch/huge",
        "A range that is too large for the hardware is watched from its start, as far as it goes",
        huge,
    ),
    case(
        "watch/two-gpus",
        "A watchpoint fires on either GPU, and each wave knows its own agent",
        two_gpus,
    )
    .gpus(2),
];

/// Runs a wave of `accesses` from its first stop to its end, and returns what fired at each stop.
fn fired(rig: &Rig, wave: WaveId) -> Outcome<Vec<Vec<WatchpointId>>> {
    let mut stops = Vec::new();
    while stops.len() < 4 {
        rig.run(&[wave])?;
        require("the wave that stops", rig.next_stop()?, wave)?;
        let (reasons, hit) = (
            rig.wave_stop_reason(wave)?,
            sorted(rig.wave_watchpoints(wave)?),
        );
        let expected = if hit.is_empty() {
            StopReasons::BREAKPOINT
        } else {
            StopReasons::WATCHPOINT
        };
        require(format_args!("the reasons with {hit:?}"), reasons, expected)?;
        if hit.is_empty() {
            break;
        }
        stops.push(hit);
    }
    rig.run(&[wave])?;
    Ok(stops)
}

/// [`fired`], for a launch of its own.
fn launch_and_fire(
    context: &Context,
    rig: &Rig,
    module: &Module,
    words: &Buffer,
) -> Outcome<Vec<Vec<WatchpointId>>> {
    let running = context.start(module.launch("accesses").arg(words))?;
    let stops = fired(rig, rig.trapped(1)?[0])?;
    context.finish(&running).map(|()| stops)
}

fn each_slot(context: &Context) -> Outcome {
    let (module, words) = (context.kernels()?, context.words(768)?);
    let rig = Rig::attach(context)?;
    needs_watchpoints(&rig, 2)?;
    let (count, first) = (rig.watchpoint_count()?, words.address());
    for aimed in (0..count)
        .map(|slot| vec![slot])
        .chain([vec![0, count - 1]])
    {
        // The others are on a word that nothing touches.
        let set = |slot| {
            rig.set_watchpoint(
                first + if aimed.contains(&slot) { 0 } else { 512 },
                4,
                WatchKind::ALL,
            )
        };
        let ids: Vec<_> = (0..count).map(set).collect::<CallResult<_>>()?;
        let expected = vec![sorted(aimed.iter().map(|&slot| ids[slot]).collect())];
        expect_eq(
            format_args!("the stops with {aimed:?} aimed"),
            launch_and_fire(context, &rig, &module, &words)?,
            expected,
        );
        ids.into_iter()
            .try_for_each(|id| rig.remove_watchpoint(id))?;
    }
    rig.detach()
}

fn lifetime(context: &Context) -> Outcome {
    let trap = Chip::of(context)?.watch_enabled;
    let kernel = Trapped::launch_as(context, "accesses", 1.into(), 1.into(), &[768])?;
    let (Trapped { rig, module, .. }, words, old) = (&kernel, &kernel.buffers[0], kernel.waves[0]);
    needs_watchpoints(rig, 2)?;
    let mode = rig.scalar(old, trap.0)?;
    let expect_trapping = |rig: &Rig, old, when: &str, traps: bool| {
        let running = context.start(module.launch("accesses").arg(words))?;
        let new = rig.trapped(1)?[0];
        let modes = [rig.scalar(old, trap.0)?, rig.scalar(new, trap.0)?];
        expect_eq(
            format_args!("{} of an old and a new wave {when}", trap.0),
            modes,
            [mode | (u64::from(traps) * trap.1); 2],
        );
        let stops = fired(rig, new)?;
        context.finish(&running).map(|()| stops)
    };
    let (tap, set) = (context.tap()?, |offset| {
        rig.set_watchpoint(words.address() + offset, 4, WatchKind::ALL)
    });
    let before = tap.counters();
    let (load, store) = (set(0)?, set(1024)?);
    let cost = tap.counters().since(&before);
    expect_eq(
        "the suspends and resumes for two watchpoints",
        (cost.suspends, cost.resumes),
        (1, 1),
    );
    expect_eq(
        "the stops with both",
        expect_trapping(rig, old, "with both", true)?,
        vec![vec![load], vec![store]],
    );
    rig.remove_watchpoint(load)?;
    expect_eq(
        "the stops with one",
        expect_trapping(rig, old, "with one", true)?,
        vec![vec![store]],
    );
    rig.remove_watchpoint(store)?;
    expect_eq(
        "the stops with none",
        expect_trapping(rig, old, "with none", false)?.len(),
        0,
    );

    // A wave that spins is there to be looked at after the detach.
    let spin = Spinning::launch(context, module, 1, 1, 0)?;
    spin.await_progress(context, &[0])?;
    fired(rig, old)?;
    context.finish(&kernel.running)?;
    set(0)?;
    kernel.rig.detach()?;
    let rig = Rig::attach(context)?;
    let waves = rig.waves()?;
    require("the waves after a detach", waves.len(), 1)?;
    rig.halt(waves[0])?;
    expect_hex("the watch trap after a detach", trap.of(&rig, waves[0])?, 0);
    rig.run(&waves)?;
    spin.finish(context)?;
    rig.detach()
}

fn step(context: &Context) -> Outcome {
    let (kernel, words) = (
        Trapped::launch(context, "loads", 1, 1, &[])?,
        context.words(1)?,
    );
    let (rig, wave) = (&kernel.rig, kernel.waves[0]);
    needs_watchpoints(rig, 1)?;
    if !rig.precise_memory_supported()? {
        return Err(Halt::Unsupported(
            "it needs precise memory reporting".into(),
        ));
    }
    let flags = |precise| {
        let (set, flags) = asked("SET_FLAGS", || rig.set_precise_memory(precise));
        set.map(|()| Vec::from_iter(flags.iter().map(|it| it[0])))
    };
    expect_eq(
        "the driver's flags",
        flags(true)?,
        vec![kfd_sys::KFD_DBG_TRAP_FLAG_SINGLE_MEM_OP],
    );
    let (start, id) = (
        rig.wave_pc(wave)?,
        rig.set_watchpoint(words.address(), 4, WatchKind::LOAD)?,
    );
    for (name, half) in ["v10", "v11"]
        .into_iter()
        .zip(bytemuck::cast::<u64, [u32; 2]>(words.address()))
    {
        rig.write(wave, name, &vec![half; kernel.lanes as usize])?;
    }
    let saved = rig.load(Accessor::HOST, AddressSpaceId::GLOBAL, start, 1)?[0].to_le_bytes();
    for displaced in [false, true] {
        rig.set_pc(wave, start)?;
        let step = displaced
            .then(|| rig.start_displaced_step(wave, &saved))
            .transpose()?;
        rig.start_step(wave)?;
        rig.await_stop(wave, StopReasons::WATCHPOINT | StopReasons::SINGLE_STEP)?;
        expect_eq("the watchpoints", rig.wave_watchpoints(wave)?, vec![id]);
        step.map(|step| rig.complete_displaced_step(wave, step))
            .transpose()?;
        rig.step(wave)?;
        expect_eq(
            "the watchpoints a step later",
            rig.wave_watchpoints(wave)?,
            vec![],
        );
    }
    expect_eq("the driver's flags", flags(false)?, vec![0]);
    rig.run(&[wave])?;
    rig.await_stop(wave, StopReasons::BREAKPOINT)?;
    kernel.finish(context)?;
    kernel.rig.detach()
}

fn huge(context: &Context) -> Outcome {
    const START: u64 = 0x1234_0000_1000;
    let rig = idle(context)?;
    needs_watchpoints(&rig, 1)?;
    let id = rig.set_watchpoint(START, 1 << 44, WatchKind::LOAD)?;
    let (start, size) = (rig.watchpoint_address(id)?, rig.watchpoint_size(id)?);
    // No GPU masks fewer than 29 bits, or as many as 44.
    let right = size.is_power_of_two()
        && (1 << 29..1 << 44).contains(&size)
        && start == START & size.wrapping_neg();
    expect(
        "the range",
        right,
        "the largest aligned one with the first byte",
        format_args!("{size:#x} at {start:#x}"),
    );
    rig.detach()
}

fn two_gpus(context: &Context) -> Outcome {
    let gpus = [
        context.gpu()?,
        set_up(Gpu::open(usize::from(context.platform.device() == 0)))?,
    ];
    let (modules, words) = (
        [context.kernels_on(&gpus[0])?, context.kernels_on(&gpus[1])?],
        context.words(768)?,
    );
    let other_words = set_up(gpus[1].buffer::<u32>(768, Memory::Host))?;
    let rig = Rig::attach(context)?;
    needs_watchpoints(&rig, 1)?;
    let mut agents = Vec::new();
    for (module, words) in modules.iter().zip([&words, &other_words]) {
        let id = rig.set_watchpoint(words.address(), 4, WatchKind::LOAD)?;
        let running = context.start(module.launch("accesses").arg(words))?;
        let wave = rig.trapped(1)?[0];
        agents.push(rig.wave_agent(wave)?);
        expect_eq(
            "the queue's agent",
            Some(&rig.queue_agent(rig.wave_queue(wave)?)?),
            agents.last(),
        );
        expect_eq("the stops", fired(&rig, wave)?, vec![vec![id]]);
        context.finish(&running)?;
        rig.remove_watchpoint(id)?;
    }
    expect(
        "the two waves' agents",
        agents[0] != agents[1],
        "two",
        &agents,
    );
    rig.detach()
}
