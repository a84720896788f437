//! Queues, dispatches, workgroups and events as they come and go, and beside each other.
#![allow(unsafe_code)]

use std::thread;

use amd_dbgapi_sys as sys;

use super::prelude::*;
use crate::agent::platform::loaded;
use crate::check::diary::{self, Deed};
use crate::rocm::hsa::Hsa;

pub(super) const CASES: &[Case] = &[
    case("process/ring", "Packet ids and packet lists stay right as the AQL ring wraps", ring).env(&[("ROC_AQL_QUEUE_SIZE", "64"), ("GPU_MAX_HW_QUEUES", "1")]),
    case("process/two-queues", "The same kernel on two queues has its own handles on each, and each is suspended alone", two_queues),
    case("process/lifetimes", "A workgroup lasts as long as its last wave, and a dispatch as its last workgroup", lifetimes),
    case("process/every-process", "PROCESS_NONE stands for every process", every_process),
    case("process/events", "An event answers the queries of its own kind, and only once it has been fetched", events),
    case("process/host-breakpoint", "The host breakpoint is on the loader, goes with the detach, and may be refused", host_breakpoint),
    case("attach/runtime-restarts", "A runtime that ends and starts again is announced each time, and gets the settings made before", runtime_restarts).alone(),
];

fn ring(context: &Context) -> Outcome {
    let (module, out) = (context.kernels()?, context.words(1)?);
    let rig = Rig::attach(context)?;
    let (mut last, mut wraps) = (None, 0);
    // Each round queues a few kernels behind one that is stopped.
    for _ in 0..24 {
        let launch = |size: u32| context.start(module.launch("count").arg(&out).lds(512 * size));
        let launches: Vec<_> = (1..=3).map(launch).collect::<Outcome<_>>()?;
        for size in 1..=3 {
            let wave = rig.trapped(1)?[0];
            let (dispatch, queue) = (rig.wave_dispatch(wave)?, rig.wave_queue(wave)?);
            rig.set_progress(Progress::NO_FORWARD)?;
            let (id, packets) = (
                rig.dispatch_os_queue_packet_id(dispatch)?,
                rig.queue_packets(queue)?,
            );
            let (ring, slots) = (rig.queue_address(queue)?, rig.queue_size(queue)? / 64);
            let right = Some(id) > last && (packets.read..packets.write).contains(&id) && slots > 0;
            if !right {
                let expected =
                    format_args!("after {last:?}, and in {}..{}", packets.read, packets.write);
                return Err(fail("the packet id", expected, id));
            }
            expect_eq(
                "the dispatch's LDS",
                rig.dispatch_group_segment_size(dispatch)?,
                512 * size,
            );
            expect_eq("the dispatches", rig.dispatches()?, vec![dispatch]);
            expect_eq(
                "the bytes of the list",
                packets.bytes.len() as u64,
                64 * (packets.write - packets.read),
            );
            for (id, packet) in (packets.read..).zip(packets.bytes.chunks(64)) {
                let in_ring = rig.load(
                    Accessor::HOST,
                    AddressSpaceId::GLOBAL,
                    ring + id % slots * 64,
                    16,
                )?;
                expect_eq(
                    format_args!("packet {id}"),
                    packet,
                    bytemuck::cast_slice(&in_ring),
                );
            }
            wraps += u32::from(packets.read / slots != (packets.write - 1) / slots);
            last = Some(id);
            rig.run(&[wave])?;
            rig.set_progress(Progress::NORMAL)?;
        }
        launches
            .iter()
            .try_for_each(|running| context.finish(running))?;
    }
    if wraps == 0 {
        return Err(Halt::Unsupported("the runtime's ring did not wrap".into()));
    }
    rig.detach()
}

fn two_queues(context: &Context) -> Outcome {
    let module = context.kernels()?;
    let (rig, tap) = (Rig::attach(context)?, context.tap()?);
    let spins = [
        Spinning::launch(context, &module, 1, 2, 0)?,
        Spinning::launch(context, &module, 1, 2, 0)?,
    ];
    spins
        .iter()
        .try_for_each(|spin| spin.await_progress(context, &[0, 1]))?;
    let owners = |&wave: &WaveId| {
        Ok((
            rig.wave_queue(wave)?,
            rig.wave_dispatch(wave)?,
            rig.wave_workgroup(wave)?,
            wave,
        ))
    };
    let all = sorted(
        rig.waves()?
            .iter()
            .map(owners)
            .collect::<CallResult<Vec<_>>>()?,
    );
    require("the number of waves", all.len(), 4)?;
    let (one, other) = (all[0], all[2]);
    let pairs =
        [all[1], all[3]].map(|it| (it.0, it.1, it.2)) == [one, other].map(|it| (it.0, it.1, it.2));
    let apart = one.0 != other.0 && one.1 != other.1 && one.2 != other.2;
    expect(
        "the waves' queues, dispatches and workgroups",
        pairs && apart,
        "two of each, in pairs",
        &all,
    );
    expect_each(
        "the workgroups",
        &sorted(rig.workgroups()?),
        sorted(vec![one.2, other.2]),
    );
    expect_each(
        "the dispatches",
        &sorted(rig.dispatches()?),
        sorted(vec![one.1, other.1]),
    );

    let before = tap.counters();
    rig.halt(one.3)?;
    rig.read(one.3, "v47")?;
    rig.run(&[one.3])?;
    let cost = tap.counters().since(&before);
    expect_eq(
        "the queues that each suspend took",
        cost.queues_suspended,
        cost.suspends,
    );
    expect_eq(
        "the resumes for those suspends",
        cost.resumes,
        cost.suspends,
    );

    // Each kind of list lets the queues run again in normal progress, and only then.
    type List = fn(&Process) -> CallResult<usize>;
    let lists: [(&str, List); 3] = [
        ("waves", |it| Ok(it.waves()?.len())),
        ("workgroups", |it| Ok(it.workgroups()?.len())),
        ("dispatches", |it| Ok(it.dispatches()?.len())),
    ];
    for (name, list) in lists {
        for (progress, resumes) in [(Progress::NO_FORWARD, 0), (Progress::NORMAL, 1)] {
            rig.set_progress(progress)?;
            let before = tap.counters();
            list(&rig)?;
            let cost = tap.counters().since(&before);
            expect_eq(
                format_args!("the suspends and resumes to list {name} in {progress}"),
                (cost.suspends, cost.resumes),
                (1, resumes),
            );
        }
    }
    spins[0].finish(context)?;
    let left = (
        rig.waves()?.len(),
        rig.workgroups()?.len(),
        rig.dispatches()?.len(),
    );
    expect_eq(
        "the waves, workgroups and dispatches of the other queue",
        left,
        (2, 1, 1),
    );
    spins[1].finish(context)?;
    rig.detach()
}

fn lifetimes(context: &Context) -> Outcome {
    let kernel = Trapped::launch(context, "spaces", 2, 3, &[1, 3])?;
    let Trapped {
        rig, waves, lanes, ..
    } = &kernel;
    let (groups, dispatch) = (
        [rig.wave_workgroup(waves[0])?, rig.wave_workgroup(waves[3])?],
        rig.wave_dispatch(waves[0])?,
    );
    let local = rig.space(waves[0], "local")?;
    // The first wave of a workgroup is the one with which its LDS is saved.
    let mut left = Vec::from_iter(0..6_u32);
    for leaving in [0, 5, 2, 1, 3] {
        rig.run(&[waves[leaving as usize]])?;
        left.retain(|&number| number != leaving);
        let expected = sorted(left.iter().map(|&number| waves[number as usize]).collect());
        context.until(format_args!("wave {leaving} ends"), || {
            Ok(sorted(rig.waves()?) == expected)
        })?;
        let mut resident = Vec::from_iter(left.iter().map(|number| groups[*number as usize / 3]));
        resident.dedup();
        expect_each(
            "the workgroups",
            &sorted(rig.workgroups()?),
            sorted(resident),
        );
        expect_eq("the dispatches", rig.dispatches()?, vec![dispatch]);
        for &number in &left {
            let wave = waves[number as usize];
            let identity = (
                rig.wave_workgroup(wave)?,
                rig.wave_wave_number_in_workgroup(wave)?,
            );
            expect_eq(
                format_args!("wave {number}'s place"),
                identity,
                (groups[number as usize / 3], number % 3),
            );
            let first = rig.load(Accessor::wave(wave), local, 0, 1)?[0];
            expect_eq(
                format_args!("wave {number}'s LDS"),
                first,
                5 * (number / 3 * 3 * lanes) + 1,
            );
        }
    }
    expect_status(
        "a workgroup that has ended",
        rig.workgroup_coord(groups[0]),
        Status::INVALID_WORKGROUP_ID,
    );
    rig.run(&[waves[4]])?;
    context.finish(&kernel.running)?;
    // Each list must bring itself up to date.
    expect_eq("the workgroups at the end", rig.workgroups()?, vec![]);
    kernel.rig.detach()
}

fn every_process(context: &Context) -> Outcome {
    let kernel = Trapped::counting(context, 2)?;
    let (rig, tap) = (&kernel.rig, context.tap()?);
    let call = |function, words: &[u64]| {
        // SAFETY: each caller's pointers are valid.
        require(
            function,
            unsafe { rig.library.call_words(function, words) },
            Status::SUCCESS,
        )
    };
    for (function, own) in [
        ("amd_dbgapi_process_agent_list", rig.agents()?.len()),
        (
            "amd_dbgapi_process_code_object_list",
            rig.code_objects()?.len(),
        ),
        ("amd_dbgapi_process_queue_list", rig.queues()?.len()),
        ("amd_dbgapi_process_dispatch_list", 1),
        ("amd_dbgapi_process_workgroup_list", 1),
        ("amd_dbgapi_process_wave_list", 2),
    ] {
        let (mut count, mut list) = (0_usize, std::ptr::null_mut());
        call(function, &[0, word(&mut count), word(&mut list), 0])?;
        // SAFETY: the list is ours.
        unsafe { libc::free(list) };
        expect_eq(function, count, own);
    }
    let set_progress =
        |progress: Progress| call("amd_dbgapi_process_set_progress", &[0, progress.0.into()]);
    set_progress(Progress::NO_FORWARD)?;
    let before = tap.counters();
    rig.run(&kernel.waves[..1])?;
    rig.stop(kernel.waves[0])?;
    expect_eq(
        "the resumes with no forward progress",
        tap.counters().since(&before).resumes,
        0,
    );
    set_progress(Progress::NORMAL)?;
    for expected in [
        sys::AMD_DBGAPI_EVENT_KIND_WAVE_STOP,
        sys::AMD_DBGAPI_EVENT_KIND_NONE,
    ] {
        let (mut id, mut kind) = (NO_HANDLE, u32::MAX);
        call(
            "amd_dbgapi_process_next_pending_event",
            &[0, word(&mut id), word(&mut kind)],
        )?;
        require(
            "the event's kind, and whether it has a handle",
            (kind, id != 0),
            (expected, expected != 0),
        )?;
        if id != 0 {
            call("amd_dbgapi_event_processed", &[id])?;
        }
    }
    kernel.finish_counting(context)?;
    kernel.rig.detach()
}

/// Asks a fetched event every query, of which `own` are those of its kind.
fn expect_queries(rig: &Rig, event: &Event, kind: u32, own: &[u32]) {
    let kind_is = rig.event_info::<u32>(event.id(), sys::AMD_DBGAPI_EVENT_INFO_KIND);
    expect_eq(
        "the event's kind",
        kind_is.map_err(|it| it.status()),
        Ok(kind),
    );
    for query in sys::AMD_DBGAPI_EVENT_INFO_WAVE..=sys::AMD_DBGAPI_EVENT_INFO_QUEUE {
        let status = match query {
            sys::AMD_DBGAPI_EVENT_INFO_RUNTIME_STATE => {
                status_of(&rig.event_info::<u32>(event.id(), query))
            }
            _ => status_of(&rig.event_info::<u64>(event.id(), query)),
        };
        let expected = if own.contains(&query) {
            Status::SUCCESS
        } else {
            Status::INVALID_ARGUMENT
        };
        expect_eq(
            format_args!("query {query} of {:?}", event.kind()),
            status,
            expected,
        );
    }
}

fn events(context: &Context) -> Outcome {
    context.gpu()?;
    let rig = Rig::attach_only(context)?;
    let event = rig.fetch()?;
    expect_queries(
        &rig,
        &event,
        sys::AMD_DBGAPI_EVENT_KIND_RUNTIME,
        &[sys::AMD_DBGAPI_EVENT_INFO_RUNTIME_STATE],
    );
    let (processed, sent) = asked("SEND_RUNTIME_EVENT", || rig.event_processed(event));
    processed?;
    expect_eq("what a runtime that was not waiting is told", sent, vec![]);

    let (module, tap) = (context.kernels()?, context.tap()?);
    let spin = Spinning::launch(context, &module, 1, 1, 0)?;
    spin.await_progress(context, &[0])?;
    let loader = rig.loader_breakpoint().unwrap_or(HostBreakpointId::NONE);
    require("the thread halts", rig.report_breakpoint_hit(loader)?, true)?;
    let updated = rig.fetch()?;
    expect_queries(
        &rig,
        &updated,
        sys::AMD_DBGAPI_EVENT_KIND_CODE_OBJECT_LIST_UPDATED,
        &[],
    );
    // Of the handles round this one, the event that is to follow has one, and it is not known yet.
    for id in [updated.id().number() - 1, updated.id().number() + 1].map(EventId::from_number) {
        let asked = rig.event_info::<u32>(id, sys::AMD_DBGAPI_EVENT_INFO_KIND);
        expect_status(
            "an event that has not been fetched",
            asked,
            Status::INVALID_EVENT_ID,
        );
    }
    // Only a suspend makes the GPU see the breakpoints that a client has just written.
    let before = tap.counters();
    rig.event_processed(updated)?;
    let cost = tap.counters().since(&before);
    expect_eq(
        "the suspends and resumes once new code is known",
        (cost.suspends, cost.resumes),
        (1, 1),
    );
    let resume = rig.fetch()?;
    let own = [
        sys::AMD_DBGAPI_EVENT_INFO_BREAKPOINT,
        sys::AMD_DBGAPI_EVENT_INFO_CLIENT_THREAD,
    ];
    expect_queries(
        &rig,
        &resume,
        sys::AMD_DBGAPI_EVENT_KIND_BREAKPOINT_RESUME,
        &own,
    );
    expect_eq(
        "the thread, as the wrapper named it",
        rig.event_info::<u64>(resume.id(), own[1])?,
        1,
    );

    let wave = rig.waves()?.pop().unwrap_or(WaveId::NONE);
    rig.stop(wave)?;
    let stop = rig.fetch()?;
    expect_queries(
        &rig,
        &stop,
        sys::AMD_DBGAPI_EVENT_KIND_WAVE_STOP,
        &[sys::AMD_DBGAPI_EVENT_INFO_WAVE],
    );
    rig.event_processed(stop)?;
    // Detaching discards the one that has been fetched and not processed.
    rig.detach()?;
    spin.finish(context)
}

fn debug_record(context: &Context) -> Outcome<u64> {
    let record = loaded::debug_record(&context.platform.installation().hsa);
    Ok(record
        .ok_or_else(|| Halt::Unresolved("the runtime exports no r_debug".into()))?
        .addr() as u64)
}

fn host_breakpoint(context: &Context) -> Outcome {
    // Where glibc's `struct r_debug` has `r_brk`.
    const R_BRK: u64 = 16;
    let rig = idle(context)?;
    let words = rig.load(
        Accessor::HOST,
        AddressSpaceId::GLOBAL,
        debug_record(context)? + R_BRK,
        2,
    )?;
    expect_hex(
        "the breakpoint's address",
        loader_address(),
        u64::from(words[1]) << 32 | u64::from(words[0]),
    );
    rig.detach()?;

    let (rig, calls) = transcript::during(|| without_breakpoints(|| Rig::attach_only(context)));
    let rig = rig?;
    expect_eq(
        "a breakpoint that is left, or was refused",
        rig.loader_breakpoint(),
        None,
    );
    let warns = calls
        .iter()
        .flat_map(|call| &call.log)
        .any(|line| line.starts_with("WARNING"));
    expect(
        "the log of a refused breakpoint",
        warns,
        "a warning",
        journal::recent_messages(),
    );
    expect_eq(
        "the queues of a runtime that cannot be followed",
        rig.queues()?,
        vec![],
    );
    rig.detach()
}

fn runtime_restarts(context: &Context) -> Outcome {
    diary::note(Deed::Other("the runtime starts under the debugger"));
    let (rig, path) = (
        Rig::attach_only(context)?,
        &context.platform.installation().hsa,
    );
    let precise = rig.precise_memory_supported()?;
    rig.set_wave_creation(WaveCreation::STOP)?;
    rig.set_precise_memory(precise)?;
    for _ in 0..2 {
        let starting = thread::spawn(move || Hsa::start(path));
        let ((event, modes), flags) =
            asked("SET_FLAGS", || asked("SET_WAVE_LAUNCH_MODE", || rig.next()));
        require(
            "the event of a start",
            event?,
            EventKind::Runtime(RuntimeState::LOADED_SUCCESS),
        )?;
        let firsts = |asked: Vec<[u32; 6]>| Vec::from_iter(asked.iter().map(|it| it[0]));
        expect_eq(
            "the launch mode",
            firsts(modes),
            vec![kfd_sys::KFD_DBG_TRAP_WAVE_LAUNCH_MODE_HALT],
        );
        expect_eq(
            "the flags",
            firsts(flags),
            Vec::from_iter(precise.then_some(kfd_sys::KFD_DBG_TRAP_FLAG_SINGLE_MEM_OP)),
        );
        context.until("the runtime starts", || Ok(starting.is_finished()))?;
        expect_eq(
            "there is a loader's breakpoint",
            rig.loader_breakpoint().is_some(),
            true,
        );

        let hsa = set_up(
            starting
                .join()
                .map_err(|_| Halt::Unresolved("a thread panicked".into()))?,
        )?;
        let ending = thread::spawn(move || hsa.shut_down());
        require(
            "the event of an end",
            rig.next()?,
            EventKind::Runtime(RuntimeState::UNLOADED),
        )?;
        context.until("the runtime ends", || Ok(ending.is_finished()))?;
        expect_eq(
            "the breakpoint and the code objects",
            (rig.loader_breakpoint(), rig.code_objects()?),
            (None, vec![]),
        );
    }
    rig.detach()
}
