//! What a process holds: agents, queues, dispatches, workgroups, waves and code objects.
#![allow(unsafe_code)]

use super::prelude::*;
use crate::agent::dbgapi::pci::PciAddress;
use crate::launch::{Dim, Gpu};

pub(super) const CASES: &[Case] = &[
    case(
        "process/agents",
        "The agents are the GPUs that HIP sees",
        agents,
    ),
    case(
        "process/dispatch",
        "A dispatch and its queue match the launch and its packet",
        dispatch,
    ),
    case(
        "process/workgroups",
        "Each wave of a 3D grid has its own workgroup and number",
        workgroups,
    ),
    case(
        "process/code-objects",
        "Loading and unloading raise events, and change the list",
        code_objects,
    ),
    case(
        "process/changed",
        "A list says whether it has changed",
        changed,
    ),
    case(
        "process/precision",
        "Precise reporting can be set exactly where it is supported",
        precision,
    ),
];

fn agents(context: &Context) -> Outcome {
    let module = context.kernels()?;
    let (gpu, rig) = (module.gpu(), Rig::attach(context)?);
    expect_eq(
        "the process's id",
        rig.os_id()?,
        std::process::id().cast_signed(),
    );
    let (address, mut found) = (set_up(gpu.pci_address())?, 0);
    let agents = rig.agents()?;
    // Variables such as HIP_VISIBLE_DEVICES hide GPUs from HIP alone.
    expect(
        "the agents",
        agents.len() >= set_up(Gpu::count())?,
        "one for each GPU",
        &agents,
    );
    for agent in agents {
        expect_eq("an agent's process", rig.agent_process(agent)?, rig.id());
        if PciAddress::of(&rig, agent)? != address {
            continue;
        }
        found += 1;
        expect_eq("the state", rig.agent_state(agent)?, AgentState::SUPPORTED);
        expect_eq(
            "the architecture",
            rig.agent_architecture(agent)?,
            rig.architecture(module.code().elf_machine())?,
        );
        expect_eq("the vendor", rig.agent_pci_vendor_id(agent)?, 0x1002);
        // A compute unit of gfx9, and a workgroup processor later, has four SIMDs.
        expect_eq(
            "the SIMDs",
            rig.agent_execution_unit_count(agent)?,
            4 * gpu.compute_units() as usize,
        );
        let slots = rig.agent_max_waves_per_execution_unit(agent)?;
        expect(
            "the waves of a SIMD",
            (8..=20).contains(&slots),
            "8 to 20",
            slots,
        );
        let names = (
            rig.agent_name(agent)?,
            rig.agent_pci_device_id(agent)?,
            rig.agent_os_id(agent)?,
        );
        expect(
            "the name and the ids",
            !names.0.is_empty() && names.1 != 0 && names.2 != 0,
            "all set",
            names,
        );
    }
    expect_eq("the agents at the GPU's PCI address", found, 1);
    rig.detach()
}

/// `count` on a grid whose every extent tells the axes apart, with two waves in a workgroup.
fn three_dimensions(context: &Context) -> Outcome<(Trapped, Dim, Dim)> {
    let (grid, block) = (Dim([4, 3, 2]), Dim([context.lanes()? / 4, 4, 2]));
    Ok((
        Trapped::launch_as(context, "count", grid, block, &[1])?,
        grid,
        block,
    ))
}

fn dispatch(context: &Context) -> Outcome {
    let (kernel, grid, block) = three_dimensions(context)?;
    let Trapped {
        rig,
        module,
        waves,
        buffers,
        ..
    } = &kernel;
    let (id, queue) = (rig.wave_dispatch(waves[0])?, rig.wave_queue(waves[0])?);
    require("the dispatches", rig.dispatches()?, vec![id])?;
    let owners = (
        rig.wave_agent(waves[0])?,
        rig.id(),
        rig.architecture(module.code().elf_machine())?,
    );
    expect_eq(
        "the dispatch's owners",
        (
            rig.dispatch_agent(id)?,
            rig.dispatch_process(id)?,
            rig.dispatch_architecture(id)?,
        ),
        owners,
    );
    expect_eq(
        "the queue's owners",
        (
            rig.queue_agent(queue)?,
            rig.queue_process(queue)?,
            rig.queue_architecture(queue)?,
        ),
        owners,
    );
    expect_eq("the dispatch's queue", rig.dispatch_queue(id)?, queue);
    expect(
        "the queues",
        rig.queues()?.contains(&queue),
        "the wave's is listed",
        queue,
    );
    expect_eq(
        "the queue's type",
        rig.queue_type(queue)?,
        QueueType::HSA_AQL,
    );
    // Among the header's known limitations.
    let state = rig.queue_state(queue).map_err(|error| error.status());
    expect(
        "the queue's state",
        matches!(state, Ok(QueueState::VALID) | Err(Status::NOT_IMPLEMENTED)),
        "VALID",
        state,
    );

    expect_eq("the dimensions", rig.dispatch_grid_dimensions(id)?, 3);
    expect_eq(
        "the workgroup's size",
        rig.dispatch_workgroup_sizes(id)?.map(u32::from),
        block.0,
    );
    expect_eq(
        "the grid's size",
        rig.dispatch_grid_sizes(id)?,
        [0, 1, 2].map(|axis| grid.0[axis] * block.0[axis]),
    );
    let (metadata, bias) = (
        module.code().find_kernel("count")?,
        rig.code_object_load_address(rig.code_object(module)?)?,
    );
    expect_hex(
        "the kernel's entry",
        rig.dispatch_entry_address(id)?,
        bias + metadata.entry,
    );
    expect_hex(
        "the kernel's descriptor",
        rig.dispatch_descriptor_address(id)?,
        bias + metadata.descriptor,
    );
    let global = |address, count| rig.load(Accessor::HOST, AddressSpaceId::GLOBAL, address, count);
    let wide = |words: &[u32]| u64::from(words[0]) | u64::from(words[1]) << 32;
    expect_hex(
        "the first argument",
        wide(&global(rig.dispatch_argument_address(id)?, 2)?),
        buffers[0].address(),
    );

    // The rest is judged by the AQL packet in the ring, as HSA lays it out.
    let (packet_id, packets) = (
        rig.dispatch_os_queue_packet_id(id)?,
        rig.queue_packets(queue)?,
    );
    let packet = global(
        rig.queue_address(queue)? + packet_id * 64 % rig.queue_size(queue)?.max(1),
        16,
    )?;
    expect_eq(
        "the bytes of the packet list",
        packets.bytes.len() as u64,
        64 * packets.write.wrapping_sub(packets.read),
    );
    let listed = (packets.read..)
        .zip(packets.bytes.chunks(64))
        .find(|(id, _)| *id == packet_id);
    expect_eq(
        "the listed packet",
        listed.map(|it| it.1),
        Some(bytemuck::cast_slice(&packet)),
    );
    expect_eq(
        "the barrier bit",
        rig.dispatch_barrier(id)?,
        packet[0] >> 8 & 1 != 0,
    );
    expect_eq(
        "the acquire fence",
        rig.dispatch_acquire_fence(id)?,
        FenceScope(packet[0] >> 9 & 3),
    );
    expect_eq(
        "the release fence",
        rig.dispatch_release_fence(id)?,
        FenceScope(packet[0] >> 11 & 3),
    );
    expect_eq(
        "the private segment",
        rig.dispatch_private_segment_size(id)?,
        packet[6].into(),
    );
    expect_eq(
        "the group segment",
        rig.dispatch_group_segment_size(id)?,
        packet[7].into(),
    );
    expect_hex(
        "the packet's descriptor",
        wide(&packet[8..]),
        bias + metadata.descriptor,
    );
    expect_hex(
        "the completion signal",
        rig.dispatch_completion_address(id)?,
        wide(&packet[14..]),
    );

    kernel.finish_counting(context)?;
    expect_eq("the dispatches at the end", rig.dispatches()?, vec![]);
    expect_status(
        "a dispatch that has ended",
        rig.dispatch_queue(id),
        Status::INVALID_DISPATCH_ID,
    );
    kernel.rig.detach()
}

fn workgroups(context: &Context) -> Outcome {
    let (kernel, grid, _) = three_dimensions(context)?;
    let Trapped {
        rig, waves, lanes, ..
    } = &kernel;
    expect_each(
        "the wave list",
        &sorted(rig.waves()?),
        sorted(waves.clone()),
    );
    let mut groups = Vec::new();
    for &wave in waves {
        // The kernel has worked out its own place from what the hardware gave it.
        let number = rig.read(wave, "v10")?[0] / lanes;
        let (group, place) = (rig.wave_workgroup(wave)?, grid.coordinates(number / 2));
        expect_eq("a wave's workgroup", rig.wave_workgroup_coord(wave)?, place);
        expect_eq(
            "a wave's number",
            rig.wave_wave_number_in_workgroup(wave)?,
            number % 2,
        );
        expect_eq(
            "a workgroup's coordinates",
            rig.workgroup_coord(group)?,
            place,
        );
        expect_eq(
            "a wave's lanes",
            rig.wave_lane_count(wave)?,
            *lanes as usize,
        );
        expect_eq(
            "a workgroup's owners",
            (
                rig.workgroup_dispatch(group)?,
                rig.workgroup_queue(group)?,
                rig.workgroup_agent(group)?,
                rig.workgroup_architecture(group)?,
            ),
            (
                rig.wave_dispatch(wave)?,
                rig.wave_queue(wave)?,
                rig.wave_agent(wave)?,
                rig.wave_architecture(wave)?,
            ),
        );
        expect_eq(
            "their process",
            [rig.wave_process(wave)?, rig.workgroup_process(group)?],
            [rig.id(); 2],
        );
        groups.push(group);
    }
    groups.dedup();
    expect_eq(
        "the number of workgroups",
        groups.len() as u64,
        grid.count(),
    );
    expect_each(
        "the workgroup list",
        &sorted(rig.workgroups()?),
        sorted(groups.clone()),
    );

    kernel.finish_counting(context)?;
    expect_eq(
        "what is left at the end",
        (rig.waves()?, rig.workgroups()?),
        (vec![], vec![]),
    );
    expect_status(
        "a wave that has ended",
        rig.wave_state(waves[0]),
        Status::INVALID_WAVE_ID,
    );
    expect_status(
        "a workgroup that has ended",
        rig.workgroup_coord(groups[0]),
        Status::INVALID_WORKGROUP_ID,
    );
    kernel.rig.detach()
}

fn code_objects(context: &Context) -> Outcome {
    context.gpu()?;
    let rig = Rig::attach(context)?;
    let loader = rig
        .loader_breakpoint()
        .ok_or_else(|| fail("the loader's breakpoint", "inserted", "none"))?;
    expect_eq(
        "the breakpoint's process",
        rig.host_breakpoint_process(loader)?,
        rig.id(),
    );
    let hit = || -> Outcome {
        require(
            "the thread halts after a change",
            rig.report_breakpoint_hit(loader)?,
            true,
        )?;
        let updated = rig.fetch()?;
        expect_eq(
            "the event of a change",
            updated.kind(),
            EventKind::CodeObjectListUpdated,
        );
        rig.expect_quiet()?;
        rig.event_processed(updated)?;
        expect_eq(
            "the event after it",
            rig.next()?,
            EventKind::BreakpointResume(loader),
        );
        expect_eq(
            "the thread halts after no change",
            rig.report_breakpoint_hit(loader)?,
            false,
        );
        rig.expect_quiet()
    };

    let module = context.kernels()?;
    hit()?;
    let object = rig.code_object(&module)?;
    expect_eq(
        "the object's process",
        rig.code_object_process(object)?,
        rig.id(),
    );
    let landmark = set_up(module.global("landmark"))?.start;
    let in_file = module
        .code()
        .symbol("landmark")
        .map_or(0, |symbol| symbol.address);
    expect_hex(
        "the load address",
        rig.code_object_load_address(object)?,
        landmark - in_file,
    );
    expect_eq(
        "a variable",
        rig.load(Accessor::HOST, AddressSpaceId::GLOBAL, landmark, 1)?,
        vec![0x51de_0001],
    );

    drop(module);
    hit()?;
    expect_eq(
        "an unloaded object is listed",
        rig.code_objects()?.contains(&object),
        false,
    );
    expect_status(
        "an unloaded object",
        rig.code_object_uri(object),
        Status::INVALID_CODE_OBJECT_ID,
    );
    rig.detach()
}

fn changed(context: &Context) -> Outcome {
    const LISTS: [&str; 6] = [
        "amd_dbgapi_process_wave_list",
        "amd_dbgapi_process_workgroup_list",
        "amd_dbgapi_process_dispatch_list",
        "amd_dbgapi_process_queue_list",
        "amd_dbgapi_process_agent_list",
        "amd_dbgapi_process_code_object_list",
    ];
    let kernel = Trapped::counting(context, 2)?;
    // Whether the list has changed, and whether it has entries.
    let ask = |list, process: ProcessId| {
        let (mut count, mut handles, mut changed) = (0_usize, 0_usize, u32::MAX);
        let words = [
            process.number(),
            word(&mut count),
            word(&mut handles),
            word(&mut changed),
        ];
        // SAFETY: three valid places.
        let status = unsafe { kernel.rig.library.call_words(list, &words) };
        (status, changed, count > 0)
    };
    for list in LISTS {
        expect_eq(
            format_args!("{list} for every process"),
            ask(list, ProcessId::NONE),
            (Status::SUCCESS, 1, true),
        );
        expect_eq(
            format_args!("{list} again"),
            ask(list, kernel.rig.id()),
            (Status::SUCCESS, 0, false),
        );
    }
    kernel.finish_counting(context)?;
    for list in &LISTS[..3] {
        expect_eq(
            format_args!("{list} at the end"),
            ask(list, kernel.rig.id()),
            (Status::SUCCESS, 1, false),
        );
    }
    kernel.rig.detach()
}

fn precision(context: &Context) -> Outcome {
    let kernel = Trapped::counting(context, 1)?;
    let rig = &kernel.rig;
    let status = |supported| {
        if supported {
            Status::SUCCESS
        } else {
            Status::NOT_SUPPORTED
        }
    };
    expect_status(
        "precise memory",
        rig.set_precise_memory(true),
        status(rig.precise_memory_supported()?),
    );
    if rig.version().at_least(77) {
        let supported = rig.precise_alu_exceptions_supported()?;
        expect_status(
            "precise ALU exceptions",
            rig.set_precise_alu_exceptions(true),
            status(supported),
        );
        rig.set_precise_alu_exceptions(false)?;
    }
    rig.step(kernel.waves[0])?;
    kernel.finish_counting(context)?;
    rig.set_precise_memory(false)?;
    kernel.rig.detach()
}
