//! The core driver: a frozen process is opened a second time, from its saved state.

use std::fmt::Debug;

use super::freeze::{SINCE, freeze, thaw};
use super::prelude::*;
use crate::dbgapi::dumped::Dumped;
use crate::rocm::own_memory;

pub(super) const CASES: &[Case] = &[
    case(
        "core/waves",
        "Every wave of a core has the place, registers and memory of the live one",
        waves,
    )
    .since(SINCE),
    case(
        "core/running-waves",
        "Waves that were running are stopped in a core, and the live ones run on",
        running_waves,
    )
    .since(SINCE),
    case(
        "core/bad-state",
        "A state that is missing, cut, foreign or too long gives a process with nothing in it",
        bad_state,
    )
    .since(SINCE),
];

/// Opens the frozen process of `rig` from `state`. Its memory stays where it is, and is only read.
fn open(context: &Context, rig: &Rig, state: Option<Vec<u8>>, is_big_endian: bool) -> Outcome<Rig> {
    let mut dumped = Dumped::new(
        state,
        Box::new(|at, bytes| own_memory::read_some(at, bytes).unwrap_or(0)),
    );
    dumped.is_big_endian = is_big_endian;
    Ok(Rig::around(
        context,
        rig.open_beside(context.library()?, dumped)?,
    ))
}

/// Opens it, and takes the runtime's event and then one stop for each of `count` waves.
fn open_whole(context: &Context, rig: &Rig, count: usize) -> Outcome<(Rig, Vec<WaveId>)> {
    let core = open(context, rig, Some(rig.core_state()?), false)?;
    require(
        "the first event",
        core.next()?,
        EventKind::Runtime(RuntimeState::LOADED_SUCCESS),
    )?;
    let mut waves = Vec::new();
    for _ in 0..count {
        let wave = core.next_stop()?;
        waves.push((
            core.wave_workgroup_coord(wave)?,
            core.wave_wave_number_in_workgroup(wave)?,
            wave,
        ));
    }
    core.expect_quiet()?;
    expect_eq("the number of waves", core.waves()?.len(), count);
    Ok((core, sorted(waves).into_iter().map(|it| it.2).collect()))
}

/// All that does not depend on a handle's number, of a process and then of one of its waves.
fn describe(rig: &Rig, wave: WaveId) -> Outcome<Vec<String>> {
    let mut facts = Vec::new();
    let mut add = |name: &str, value: &dyn Debug| facts.push(format!("{name} {value:x?}"));
    let uri = |it| Ok((rig.code_object_uri(it)?, rig.code_object_load_address(it)?));
    add(
        "code objects",
        &sorted(
            rig.code_objects()?
                .into_iter()
                .map(uri)
                .collect::<CallResult<_>>()?,
        ),
    );
    let agent = |it| {
        Ok((
            rig.agent_os_id(it)?,
            rig.agent_name(it)?,
            rig.agent_execution_unit_count(it)?,
            rig.agent_pci_slot(it)?,
        ))
    };
    add(
        "agents",
        &sorted(
            rig.agents()?
                .into_iter()
                .map(agent)
                .collect::<CallResult<_>>()?,
        ),
    );
    let queue = |it| {
        Ok((
            rig.queue_os_id(it)?,
            rig.queue_address(it)?,
            rig.queue_size(it)?,
        ))
    };
    add(
        "queues",
        &sorted(
            rig.queues()?
                .into_iter()
                .map(queue)
                .collect::<CallResult<_>>()?,
        ),
    );

    let dispatch = rig.wave_dispatch(wave)?;
    add("packets", &rig.queue_packets(rig.wave_queue(wave)?)?);
    add(
        "dispatch",
        &(
            rig.dispatch_os_queue_packet_id(dispatch)?,
            rig.dispatch_grid_sizes(dispatch)?,
            rig.dispatch_entry_address(dispatch)?,
        ),
    );
    add(
        "pc and exec",
        &(rig.wave_pc(wave)?, rig.wave_exec_mask(wave)?),
    );
    for register in rig.wave_registers(wave)? {
        let name = rig.register_name(register)?;
        // These two hold the handle.
        if name != "ttmp4" && name != "ttmp5" {
            add(&name, &rig.read(wave, &name)?);
        }
    }
    let by = Accessor::lane(wave, 5);
    add("LDS", &rig.load(by, rig.space(wave, "local")?, 0, 128)?);
    add(
        "private memory",
        &rig.load(
            by,
            rig.space(wave, "private_lane")?,
            rig.read(wave, "v11")?[0].into(),
            8,
        )?,
    );
    Ok(facts)
}

fn waves(context: &Context) -> Outcome {
    let kernel = Trapped::launch(context, "spaces", 3, 2, &[1, 3])?;
    let Trapped { rig, waves, .. } = &kernel;
    // The runtime may have loaded kernels of its own since the attach.
    let loader = rig.loader_breakpoint().unwrap_or(HostBreakpointId::NONE);
    if rig.report_breakpoint_hit(loader)? {
        while !matches!(rig.next()?, EventKind::BreakpointResume { .. }) {}
    }
    // dbgapi has yet to write this one back when the process is frozen.
    rig.set_progress(Progress::NO_FORWARD)?;
    rig.set(waves[1], "m0", 0xc0de)?;
    freeze(rig)?;
    let (core, dumped) = open_whole(context, rig, waves.len())?;
    for (number, (&live, &dumped)) in waves.iter().zip(&dumped).enumerate() {
        expect_each(
            format_args!("what is known of wave {number}"),
            &describe(&core, dumped)?,
            describe(rig, live)?,
        );
        expect_eq(
            "the reason",
            core.wave_stop_reason(dumped)?,
            StopReasons::BREAKPOINT,
        );
        expect_eq("the wave's process", core.wave_process(dumped)?, core.id());
    }
    expect_status("the core's process id", core.os_id(), Status::NOT_AVAILABLE);
    expect_status(
        "the core's own state",
        core.core_state(),
        Status::NOT_AVAILABLE,
    );
    let foreign = core.read_memory(
        Accessor::wave(waves[0]),
        AddressSpaceId::GLOBAL,
        8,
        &mut [0],
    );
    expect_status(
        "reading for another process's wave",
        foreign,
        Status::INVALID_ARGUMENT_COMPATIBILITY,
    );
    core.detach()?;
    thaw(rig)?;
    kernel.finish(context)?;
    kernel.rig.detach()
}

fn running_waves(context: &Context) -> Outcome {
    let rig = idle(context)?;
    let spin = Spinning::start(context)?;
    freeze(&rig)?;
    let (core, waves) = open_whole(context, &rig, 4)?;
    for (first, wave) in (1_000_000..).step_by(spin.lanes as usize).zip(waves) {
        expect_eq(
            "the state and reason",
            (core.wave_state(wave)?, core.wave_stop_reason(wave)?),
            (WaveState::STOP, StopReasons::NONE),
        );
        expect_each("v47", &core.read(wave, "v47")?, first..first + spin.lanes);
    }
    core.detach()?;
    thaw(&rig)?;
    spin.await_progress(context, &[0, 1, 2, 3])?;
    spin.finish(context)?;
    rig.detach()
}

fn bad_state(context: &Context) -> Outcome {
    let rig = idle(context)?;
    freeze(&rig)?;
    let state = rig.core_state()?;
    // As ROCr writes it: the note's version, the driver's, and then sizes and counts.
    let words = Vec::from_iter(
        state
            .as_chunks()
            .0
            .iter()
            .map(|it| u32::from_le_bytes(*it) as usize),
    );
    let Some(
        &[
            version,
            0,
            major,
            _,
            runtime,
            0,
            agents,
            agent,
            queues,
            queue,
        ],
    ) = words.first_chunk()
    else {
        return Err(fail(
            "the state",
            "a header of 40 bytes",
            format_args!("{words:?}"),
        ));
    };
    let expected = (
        1,
        1,
        rig.agents()?.len(),
        rig.queues()?.len(),
        40 + runtime + agents * agent + queues * queue,
    );
    expect_eq(
        "the versions, counts and size of the state",
        (version, major, agents, queues, state.len()),
        expected,
    );

    let with = |at: usize, byte| Some([&state[..at], &[byte], &state[at + 1..]].concat());
    for (what, state, is_big_endian) in [
        ("no state", None, false),
        (
            "a state that is cut",
            Some(state[..state.len() - 8].to_vec()),
            false,
        ),
        (
            "a state with more after it",
            Some([&state[..], &[0; 8]].concat()),
            false,
        ),
        ("a state of another version", with(0, 99), false),
        ("a state of the other byte order", Some(state.clone()), true),
        (
            "misaligned information on the runtime",
            with(16, state[16] + 4),
            false,
        ),
    ] {
        let core = open(context, &rig, state, is_big_endian)?;
        let counts = [
            core.agents()?.len(),
            core.queues()?.len(),
            core.waves()?.len(),
            core.code_objects()?.len(),
            core.watchpoint_count()?,
        ];
        expect_eq(
            format_args!("the agents, queues, waves, code objects and watchpoints with {what}"),
            counts,
            [0; 5],
        );
        core.expect_quiet()?;
        expect_status(
            "a watchpoint there",
            core.set_watchpoint(4096, 4, WatchKind::LOAD),
            Status::NOT_SUPPORTED,
        );
        expect_status(
            "precise memory there",
            core.set_precise_memory(true),
            Status::NOT_SUPPORTED,
        );
        core.detach()?;
    }
    for (what, state) in [
        ("a later driver", with(8, 2)),
        ("a driver before debugging", with(12, 12)),
    ] {
        let dumped = Dumped::new(state, Box::new(|_, _| 0));
        expect_status(
            format_args!("a core of {what}"),
            rig.open_beside(context.library()?, dumped),
            Status::RESTRICTION,
        );
    }
    thaw(&rig)?;
    rig.detach()
}
