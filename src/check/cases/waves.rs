//! Stopping and resuming waves, and holding back new ones.

use super::prelude::*;

pub(super) const CASES: &[Case] = &[
    case(
        "waves/stop-resume",
        "A stopped wave stands still while the others run, and goes on when resumed",
        stop_resume,
    ),
    case(
        "waves/states",
        "A wave's state follows its events, and each state refuses the wrong requests",
        states,
    ),
    case(
        "waves/no-forward-progress",
        "With no forward progress, stops are reported and one suspend serves all",
        no_forward,
    ),
    case(
        "waves/many-hits",
        "Hundreds of hits are each reported once, and served by one suspend",
        many_hits,
    ),
    case(
        "waves/creation",
        "A kernel launched while creation is stopped shows no wave until it is allowed",
        creation,
    ),
    case(
        "waves/spurious",
        "With creation stopped, stepping one wave moves no other and starts none",
        spurious,
    )
    .also_wave64()
    .also_unoptimised(),
    case(
        "waves/residency",
        "Of more workgroups than fit, those listed are those that run",
        residency,
    ),
];

fn stop_resume(context: &Context) -> Outcome {
    context.gpu()?;
    let rig = Rig::attach(context)?;
    let spin = Spinning::start(context)?;
    let waves = spin.halt_all(&rig)?;
    for (number, &wave) in waves.iter().enumerate() {
        let before = spin.ticks()?;
        rig.run(&[wave])?;
        spin.await_progress(context, &[number])?;
        rig.halt(wave)?;
        let mut after = spin.ticks()?;
        after[number] = before[number];
        expect_each(
            format_args!("the others' ticks while wave {number} ran"),
            &after,
            before,
        );
    }
    rig.run(&waves)?;
    spin.finish(context)?;
    rig.expect_quiet()?;
    rig.detach()
}

fn states(context: &Context) -> Outcome {
    context.gpu()?;
    let rig = Rig::attach(context)?;
    let spin = Spinning::start(context)?;
    let waves = spin.halt_all(&rig)?;
    let wave = waves[0];
    let (v47, local) = (rig.register(wave, "v47")?, rig.space(wave, "local")?);
    let resume = || rig.resume(wave, ResumeMode::NORMAL, Exceptions::NONE);
    rig.run(&waves)?;

    expect_eq(
        "the state when resumed",
        rig.wave_state(wave)?,
        WaveState::RUN,
    );
    for (what, status) in [
        ("resuming", status_of(&resume())),
        ("the pc", status_of(&rig.wave_pc(wave))),
        ("the exec mask", status_of(&rig.wave_exec_mask(wave))),
        ("the stop reason", status_of(&rig.wave_stop_reason(wave))),
        ("the watchpoints", status_of(&rig.wave_watchpoints(wave))),
        (
            "reading a register",
            status_of(&rig.read_register(wave, v47, 0, &mut [0; 4])),
        ),
        (
            "writing a register",
            status_of(&rig.write_register(wave, v47, 0, &[0; 4])),
        ),
        (
            "prefetching",
            status_of(&rig.prefetch_registers(wave, v47, 1)),
        ),
        (
            "reading memory",
            status_of(&rig.read_memory(Accessor::wave(wave), local, 0, &mut [0; 4])),
        ),
        (
            "writing memory",
            status_of(&rig.write_memory(Accessor::wave(wave), local, 0, &[0; 4])),
        ),
        (
            "a displaced step",
            status_of(&rig.start_displaced_step(wave, &[0; 4])),
        ),
    ] {
        expect_eq(
            format_args!("{what}, of a running wave"),
            status,
            Status::WAVE_NOT_STOPPED,
        );
    }

    rig.stop(wave)?;
    expect_eq(
        "the state before the event is fetched",
        rig.wave_state(wave)?,
        WaveState::RUN,
    );
    expect_status(
        "stopping twice",
        rig.stop(wave),
        Status::WAVE_OUTSTANDING_STOP,
    );
    expect_status(
        "resuming before the event is fetched",
        resume(),
        Status::WAVE_NOT_STOPPED,
    );
    let event = rig.fetch()?;
    require("the event", event.kind(), EventKind::WaveStop(wave))?;
    expect_eq(
        "the state once the event is fetched",
        rig.wave_state(wave)?,
        WaveState::STOP,
    );
    expect_status(
        "stopping a stopped wave",
        rig.stop(wave),
        Status::WAVE_STOPPED,
    );
    expect_status(
        "resuming before the event is processed",
        resume(),
        Status::WAVE_NOT_RESUMABLE,
    );
    let id = event.id();
    let process = || rig.event_info::<ProcessId>(id, amd_dbgapi_sys::AMD_DBGAPI_EVENT_INFO_PROCESS);
    expect_eq("the event's process", process()?, rig.id());
    let foreign =
        rig.event_info::<RuntimeState>(id, amd_dbgapi_sys::AMD_DBGAPI_EVENT_INFO_RUNTIME_STATE);
    expect_status(
        "a query for another kind of event",
        foreign,
        Status::INVALID_ARGUMENT,
    );
    rig.event_processed(event)?;
    expect_status("a processed event", process(), Status::INVALID_EVENT_ID);

    rig.start_step(wave)?;
    expect_eq(
        "the state during a step",
        rig.wave_state(wave)?,
        WaveState::SINGLE_STEP,
    );
    rig.await_stop(wave, StopReasons::SINGLE_STEP)?;
    resume()?;
    spin.finish(context)?;
    expect_status(
        "stopping a wave that has ended",
        rig.stop(wave),
        Status::INVALID_WAVE_ID,
    );
    rig.detach()
}

fn no_forward(context: &Context) -> Outcome {
    context.gpu()?;
    let (rig, tap) = (Rig::attach(context)?, context.tap()?);
    let spin = Spinning::start(context)?;
    let before = tap.counters();
    rig.set_progress(Progress::NO_FORWARD)?;
    rig.run(&spin.halt_all(&rig)?)?;
    rig.set_progress(Progress::NORMAL)?;
    let cost = tap.counters().since(&before);
    expect_eq(
        "the suspends and resumes",
        (cost.suspends, cost.resumes),
        (1, 1),
    );
    spin.await_progress(context, &[0, 1, 2, 3])?;
    spin.finish(context)?;
    rig.detach()
}

fn many_hits(context: &Context) -> Outcome {
    let (module, tap) = (context.kernels()?, context.tap()?);
    let block = 4 * context.lanes()?;
    // So many are sure to be resident together.
    let groups = set_up(module.max_cooperative_workgroups("count", block, 0))?;
    let groups = u32::try_from(groups).unwrap_or(u32::MAX).clamp(1, 64);
    let kernel = Trapped::launch(context, "count", groups, 4, &[1])?;
    let Trapped { rig, waves, .. } = &kernel;
    expect_each(
        "the waves that stopped",
        &sorted(waves.clone()),
        sorted(rig.waves()?),
    );
    rig.expect_quiet()?;

    let before = tap.counters();
    rig.set_progress(Progress::NO_FORWARD)?;
    for &wave in waves {
        rig.set_pc(wave, rig.wave_pc(wave)? + 12)?;
    }
    rig.run(waves)?;
    rig.set_progress(Progress::NORMAL)?;
    let what = format_args!("the suspends for {} pc writes and resumes", waves.len());
    expect_eq(what, tap.counters().since(&before).suspends, 1);
    context.finish(&kernel.running)?;
    let expected = (0..groups * block).map(|tid| counted(tid, 99, 99));
    expect_each(
        "the counts, with a round skipped",
        &read(&kernel.buffers[0])?,
        expected,
    );
    kernel.rig.detach()
}

fn creation(context: &Context) -> Outcome {
    let module = context.kernels()?;
    let rig = Rig::attach(context)?;
    let witness = Spinning::launch(context, &module, 1, 1, 0)?;
    witness.await_progress(context, &[0])?;
    let before = rig.waves()?;
    rig.set_wave_creation(WaveCreation::STOP)?;
    let held = Spinning::launch(context, &module, 2, 2, 0)?;
    // Nothing tells when a wave would have started, so another kernel's progress is the clock.
    for _ in 0..10 {
        witness.await_progress(context, &[0])?;
        expect_eq(
            "the waves while creation is stopped",
            &rig.waves()?,
            &before,
        );
    }
    expect_each("the new kernel's ticks", &held.ticks()?, [0; 4]);
    rig.expect_quiet()?;
    rig.set_wave_creation(WaveCreation::NORMAL)?;
    held.await_progress(context, &[0, 1, 2, 3])?;
    expect_eq("the waves once it is allowed", rig.waves()?.len(), 5);
    held.finish(context)?;
    witness.finish(context)?;
    rig.detach()
}

fn spurious(context: &Context) -> Outcome {
    let job = context.job("spurious-waves")?;
    let module = job.launches()[0].module();
    let total = job.grid().count() * job.block().count().div_ceil(context.lanes()?.into());
    let rig = Rig::attach(context)?;
    let site = rig.site(module, "after-sleep")?;
    rig.plant(module, site)?;
    let running = set_up(job.start())?;

    // Every wave that exists when creation stops comes to the site by itself.
    let mut waves = vec![rig.next_stop()?];
    rig.set_wave_creation(WaveCreation::STOP)?;
    let listed = sorted(rig.waves()?);
    while waves.len() < listed.len() {
        waves.push(rig.next_stop()?);
    }
    require(
        "the waves that stopped",
        sorted(waves.clone()) == listed,
        true,
    )?;
    expect(
        "the waves that fit",
        (listed.len() as u64) < total,
        "fewer than were launched",
        listed.len(),
    );
    let first = waves[0];
    let (own, mut others) = (rig.wave_workgroup(first)?, Vec::new());
    let (bias, mut pc) = (
        rig.code_object_load_address(rig.code_object(module)?)?,
        site + 4,
    );
    for _ in 0..5 {
        pc += module.code().instruction_length(pc - bias).unwrap_or(0);
        rig.step(first)?;
        expect_hex("the stepped wave's pc", rig.wave_pc(first)?, pc);
    }
    // Ending its workgroup makes room for another.
    rig.set_progress(Progress::NO_FORWARD)?;
    for &wave in &listed {
        if rig.wave_workgroup(wave)? == own {
            rig.run(&[wave])?;
        } else {
            others.push(wave);
        }
    }
    rig.set_progress(Progress::NORMAL)?;
    context.until("one workgroup ends, and none starts", || {
        Ok(sorted(rig.waves()?) == others)
    })?;
    rig.expect_quiet()?;
    let pcs = others.iter().map(|&wave| rig.wave_pc(wave));
    expect_each(
        "the other waves' pcs",
        &pcs.collect::<CallResult<Vec<_>>>()?,
        others.iter().map(|_| site + 4),
    );

    let mut hits = listed.len() as u64;
    rig.set_wave_creation(WaveCreation::NORMAL)?;
    loop {
        rig.set_progress(Progress::NO_FORWARD)?;
        while let Some(event) = rig.next_event()? {
            if let EventKind::WaveStop(wave) = event.kind() {
                others.push(wave);
                hits += 1;
            }
            rig.event_processed(event)?;
        }
        rig.run(&others)?;
        rig.set_progress(Progress::NORMAL)?;
        if hits >= total {
            break;
        }
        others = vec![rig.next_stop()?];
        hits += 1;
    }
    expect_eq("the hits", hits, total);
    context.verify(&job, &running)?;
    rig.detach()
}

fn residency(context: &Context) -> Outcome {
    /// With the kernel's own LDS, more than half of what a workgroup may have.
    const LDS: u32 = 32 << 10;
    let module = context.kernels()?;
    let (gpu, rig) = (module.gpu(), Rig::attach(context)?);
    let each = set_up(module.occupancy("spin", context.lanes()?.into(), LDS))?;
    let promised = set_up(module.max_cooperative_workgroups("spin", context.lanes()?, LDS))?.max(1);
    // HIP counts 64 KiB for a workgroup processor that has 128.
    let requested = 4 * each * gpu.compute_units();
    let spin = Spinning::launch(context, &module, requested, 1, LDS)?;

    let mut resident = 0;
    let expected =
        format!("of {requested} workgroups, {promised} or more run, and exactly those are listed");
    context.until(expected, || {
        let groups = rig.workgroups()?.into_iter();
        let listed = groups.map(|group| rig.workgroup_coord(group).map(|id| id[0]));
        let listed = sorted(listed.collect::<CallResult<_>>()?);
        let ticking = (0..).zip(spin.ticks()?).filter(|(_, ticks)| *ticks > 0);
        resident = listed.len();
        Ok(resident as u64 >= promised && ticking.map(|it| it.0).eq(listed))
    })?;
    expect(
        "the resident workgroups",
        resident < requested as usize,
        format_args!("fewer than {requested}"),
        resident,
    );
    for dispatch in rig.dispatches()? {
        expect_eq(
            "the requested work-items",
            rig.dispatch_grid_sizes(dispatch)?,
            [requested * spin.lanes, 1, 1],
        );
        expect_eq(
            "the group segment",
            rig.dispatch_group_segment_size(dispatch)?,
            u64::from(LDS) + 1024,
        );
    }
    spin.finish(context)?;
    rig.detach()
}
