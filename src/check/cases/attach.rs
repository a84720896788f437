//! Attaching and detaching: early, late, twice and again.
#![allow(unsafe_code)]

use std::thread;

use super::prelude::*;
use crate::agent::platform::loaded;
use crate::launch::Gpu;
use crate::rocm::own_memory;

/// With 1, the driver records the identity of waves that start before a debugger attaches.
const ENABLE_DEBUG: &str = "HSA_ENABLE_DEBUG";
/// More than the 16 that dbgapi first makes room for.
const QUEUES: &str = "18";

pub(super) const CASES: &[Case] = &[
    case(
        "attach/before-runtime",
        "A runtime that starts later is announced, and waits for its event",
        before_runtime,
    )
    .alone(),
    case(
        "attach/runtime-too-new",
        "A runtime with an unknown r_version is a restriction",
        runtime_too_new,
    )
    .alone(),
    case(
        "attach/twice",
        "A process admits one attach, and each gets a new handle",
        twice,
    )
    .without_gpu(),
    case(
        "attach/late",
        "Waves that were running already can be stopped and read",
        late,
    )
    .env(&[(ENABLE_DEBUG, "0")]),
    case("attach/late-lds", "Their LDS can be read too", late_lds).env(&[(ENABLE_DEBUG, "0")]),
    case(
        "attach/late-identity",
        "With HSA_ENABLE_DEBUG, they know their workgroups",
        late_identity,
    )
    .env(&[(ENABLE_DEBUG, "1")]),
    case(
        "attach/again",
        "Detaching resumes stopped waves, and a new attach finds them",
        again,
    ),
    case(
        "attach/many-queues",
        "A late attach finds each of 18 queues once",
        many_queues,
    )
    .env(&[("GPU_MAX_HW_QUEUES", QUEUES)]),
    case(
        "attach/detach-mid-step",
        "Detaching undoes displaced steps, watchpoints and stopped creation",
        detach_mid_step,
    ),
    case(
        "attach/detach-while-stepping",
        "Detaching lets a wave that is in a single step run on",
        detach_while_stepping,
    ),
    case(
        "attach/detach-pending-event",
        "Detaching discards a stop that was never fetched, and resumes its wave",
        detach_pending_event,
    ),
    case(
        "attach/detach-fetched-event",
        "Detaching discards a stop that was fetched and never processed",
        detach_fetched_event,
    ),
];

fn before_runtime(context: &Context) -> Outcome {
    let rig = Rig::attach_only(context)?;
    rig.expect_quiet()?;
    expect_eq("the queues with no runtime", rig.queues()?, vec![]);
    expect_eq(
        "the loader's breakpoint with no runtime",
        rig.loader_breakpoint(),
        None,
    );
    let starting = thread::spawn(Gpu::count);
    let event = rig.fetch()?;
    expect_eq(
        "the first event",
        event.kind(),
        EventKind::Runtime(RuntimeState::LOADED_SUCCESS),
    );
    expect_eq(
        "the runtime has started before its event was processed",
        starting.is_finished(),
        false,
    );
    rig.event_processed(event)?;
    context.until("the runtime starts", || Ok(starting.is_finished()))?;

    let (module, out) = (context.kernels()?, context.words(1)?);
    let running = context.start(module.launch("count").arg(&out))?;
    rig.run(&rig.trapped(1)?)?;
    context.finish(&running)?;
    expect_counted(&out)?;
    rig.detach()
}

fn runtime_too_new(context: &Context) -> Outcome {
    context.gpu()?;
    let record = loaded::debug_record(&context.platform.installation().hsa);
    let record = record.ok_or_else(|| Halt::Unresolved("the runtime exports no r_debug".into()))?;
    own_memory::write(record.addr() as u64, &1000_i32.to_ne_bytes())
        .map_err(|error| Halt::Unresolved(error.to_string()))?;
    let rig = Rig::attach_only(context)?;
    let restricted = EventKind::Runtime(RuntimeState::LOADED_ERROR_RESTRICTION);
    expect_eq("the event for r_version 1000", rig.next()?, restricted);
    rig.detach()
}

fn twice(context: &Context) -> Outcome {
    let library = context.library()?;
    library.initialize()?;
    let attach = |client: u64| {
        let mut id = 0_u64;
        // SAFETY: the client's handle is opaque; a valid place for the process's.
        let status =
            unsafe { library.call_words("amd_dbgapi_process_attach", &[client, word(&mut id)]) };
        (status, id)
    };
    // SAFETY: takes a handle.
    let detach = |id| unsafe { library.call_words("amd_dbgapi_process_detach", &[id]) };

    let (status, first) = attach(1);
    require("attaching", status, Status::SUCCESS)?;
    expect_eq(
        "attaching the same client",
        attach(1),
        (Status::ALREADY_ATTACHED, 0),
    );
    expect_eq(
        "attaching another client to the same process",
        attach(2),
        (Status::RESTRICTION, 0),
    );
    expect_eq("detaching", detach(first), Status::SUCCESS);
    let (status, second) = attach(1);
    expect_eq("attaching again", status, Status::SUCCESS);
    expect("the second handle", second != first, "a new one", second);
    expect_eq(
        "detaching by the old handle",
        detach(first),
        Status::INVALID_PROCESS_ID,
    );
    library.finalize()?;
    library.initialize()?;
    expect_eq(
        "attaching once finalising has detached",
        attach(1).0,
        Status::SUCCESS,
    );
    Ok(library.finalize()?)
}

/// Attaches to waves that are running, stops them, and gives `check` each with its number.
fn with_early_waves(context: &Context, check: impl Fn(&Rig, WaveId, u32) -> Outcome) -> Outcome {
    let spin = Spinning::start(context)?;
    let rig = Rig::attach(context)?;
    let waves = spin.halt_all(&rig)?;
    (0..)
        .zip(&waves)
        .try_for_each(|(number, &wave)| check(&rig, wave, number))?;
    rig.run(&waves)?;
    spin.finish(context)?;
    rig.detach()
}

fn late(context: &Context) -> Outcome {
    with_early_waves(context, |rig, wave, number| {
        // The header lets these be unavailable, but not wrong.
        let answers = [
            rig.wave_workgroup_coord(wave)
                .map(|id| id == [number / 2, 0, 0]),
            rig.wave_wave_number_in_workgroup(wave)
                .map(|id| id == number % 2),
            rig.wave_dispatch(wave).map(|id| id != DispatchId::NONE),
            rig.wave_workgroup(wave)
                .and_then(|id| rig.workgroup_coord(id))
                .map(|id| id == [number / 2, 0, 0]),
        ];
        let answers = answers.map(|answer| answer.map_err(|error| error.status()));
        let right = answers
            .iter()
            .all(|it| matches!(it, Ok(true) | Err(Status::NOT_AVAILABLE)));
        expect(
            format_args!("the identity of wave {number}"),
            right,
            "right, or NOT_AVAILABLE",
            answers,
        );
        Ok(())
    })
}

fn late_lds(context: &Context) -> Outcome {
    let size = 2 * context.lanes()?;
    with_early_waves(context, |rig, wave, number| {
        let tile = rig.load(Accessor::wave(wave), rig.space(wave, "local")?, 0, size)?;
        expect_each(
            "LDS",
            &tile,
            (0..size).map(|local| 5 * (number / 2 * size + local) + 1),
        );
        Ok(())
    })
}

fn expect_identity(rig: &Rig, wave: WaveId, number: u32) -> Outcome {
    let identity = (
        rig.wave_workgroup_coord(wave)?,
        rig.wave_wave_number_in_workgroup(wave)?,
    );
    expect_eq(
        "the workgroup and the wave's number",
        identity,
        ([number / 2, 0, 0], number % 2),
    );
    expect_eq(
        "the dispatches",
        rig.dispatches()?,
        vec![rig.wave_dispatch(wave)?],
    );
    Ok(())
}

fn late_identity(context: &Context) -> Outcome {
    with_early_waves(context, expect_identity)
}

fn again(context: &Context) -> Outcome {
    context.gpu()?;
    let mut rig = Rig::attach(context)?;
    let spin = Spinning::start(context)?;
    for _ in 0..3 {
        spin.halt_all(&rig)?;
        rig.detach()?;
        spin.await_progress(context, &[0, 1, 2, 3])?;
        rig = Rig::attach(context)?;
        rig.expect_quiet()?;
    }
    spin.finish(context)?;
    rig.detach()
}

fn many_queues(context: &Context) -> Outcome {
    let (module, count) = (context.kernels()?, QUEUES.parse().unwrap_or(0));
    // Each launch in flight has a stream of its own, and so a queue.
    let spins = (0..count).map(|_| Spinning::launch(context, &module, 1, 1, 0));
    let spins: Vec<Spinning> = spins.collect::<Outcome<_>>()?;
    spins
        .iter()
        .try_for_each(|spin| spin.await_progress(context, &[0]))?;

    let rig = Rig::attach(context)?;
    let ids = rig
        .queues()?
        .into_iter()
        .map(|queue| rig.queue_os_id(queue));
    let mut ids = sorted(ids.collect::<CallResult<_>>()?);
    let listed = ids.len();
    ids.dedup();
    expect_eq(
        "the queues listed, against the distinct ones",
        listed,
        ids.len(),
    );
    expect_eq("the number of waves", rig.waves()?.len(), count);
    spins.iter().try_for_each(|spin| spin.finish(context))?;
    rig.detach()
}

fn detach_mid_step(context: &Context) -> Outcome {
    let Trapped {
        rig,
        module,
        running,
        waves,
        buffers,
        ..
    } = Trapped::counting(context, 3)?;
    let address = rig.wave_pc(waves[0])?;
    let saved = rig.plant(&module, address)?;
    // One has yet to step, one has stepped, and one is merely stopped.
    rig.start_displaced_step(waves[0], &saved)?;
    rig.start_displaced_step(waves[1], &saved)?;
    rig.step(waves[1])?;
    rig.patch(address, &saved)?;
    if rig.watchpoint_count()? > 0 {
        rig.set_watchpoint(buffers[0].address(), 4, WatchKind::ALL)?;
    }
    rig.set_wave_creation(WaveCreation::STOP)?;
    rig.set_progress(Progress::NO_FORWARD)?;

    rig.detach()?;
    context.finish(&running)?;
    expect_counted(&buffers[0])?;
    context.finish(&context.start(module.launch("nothing"))?)
}

/// Detaches with the queue suspended, so that what `begin` does to the wave is still under way.
fn detach_after(context: &Context, begin: impl Fn(&Rig, WaveId) -> Outcome) -> Outcome {
    let kernel = Trapped::counting(context, 1)?;
    kernel.rig.set_progress(Progress::NO_FORWARD)?;
    begin(&kernel.rig, kernel.waves[0])?;
    kernel.rig.detach()?;
    context.finish(&kernel.running)?;
    expect_counted(&kernel.buffers[0])
}

fn detach_while_stepping(context: &Context) -> Outcome {
    detach_after(context, Rig::start_step)
}

fn detach_fetched_event(context: &Context) -> Outcome {
    detach_after(context, |rig, wave| {
        rig.run(&[wave])?;
        rig.stop(wave)?;
        rig.fetch().map(drop)
    })
}

fn detach_pending_event(context: &Context) -> Outcome {
    detach_after(context, |rig, wave| {
        rig.run(&[wave])?;
        Ok(rig.stop(wave)?)
    })
}
