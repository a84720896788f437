//! A debugger written against `waveprobe::dbgapi`, which calls every method of `Process`.

use std::os::fd::AsRawFd;

use waveprobe::dbgapi::*;
use waveprobe::{Gpu, Result};

use crate::common::{DEADLINE, wait_until};
use crate::program::{kernels, options, start_gate};

/// `EF_AMDGPU_MACH_AMDGCN_GFX90A`.
const GFX90A: u32 = 0x3f;
const S_ENDPGM: [u8; 4] = 0xbf81_0000_u32.to_le_bytes();
const GLOBAL: AddressSpaceId = AddressSpaceId::GLOBAL;

/// Processes events up to the first of this kind.
fn await_event(process: &Process, kind: EventKind) {
    wait_until("dbgapi has the event", || {
        process.next_event().unwrap().is_some_and(|event| {
            assert_ne!(event.id(), EventId::NONE);
            let is_wanted = event.kind() == kind;
            process.event_processed(event).unwrap();
            is_wanted
        })
    });
}

fn status<T>(result: CallResult<T>) -> Status {
    result.map_or_else(|error| error.status(), |_| Status::SUCCESS)
}

#[test]
fn a_debugger_of_ones_own_works() -> Result<()> {
    options().dbgapi("0.77").isolated(|| {
        let gpu = Gpu::open(0)?;
        let process = Process::attach()?;
        await_event(&process, EventKind::Runtime(RuntimeState::LOADED_SUCCESS));
        let module = gpu.compile(&kernels()?)?;
        let (flags, running) = start_gate(&module)?;
        let loader = process.loader_breakpoint().unwrap();
        assert_eq!(process.host_breakpoint_process(loader)?, process.id());
        assert!(process.report_breakpoint_hit(loader)?);
        await_event(&process, EventKind::BreakpointResume(loader));

        process.set_progress(Progress::NO_FORWARD)?;
        process.set_wave_creation(WaveCreation::STOP)?;
        let waves = process.waves()?;
        assert_eq!((waves.len(), process.workgroups()?.len()), (2, 2));
        for &wave in &waves {
            process.stop(wave)?;
            await_event(&process, EventKind::WaveStop(wave));
        }
        process.freeze()?;
        assert!(!process.core_state()?.is_empty());
        process.unfreeze()?;

        let wave = waves[0];
        library(&process)?;
        architecture(&process)?;
        family(&process, wave)?;
        dispatch(&process, process.wave_dispatch(wave)?, flags.address())?;
        registers(&process, wave)?;
        memory(&process, wave, flags.address())?;
        assert_eq!(flags.read::<u32>()?[8], 0x0403_0201);
        process.set_wave_creation(WaveCreation::NORMAL)?;
        process.set_progress(Progress::NORMAL)?;
        step(&process, wave)?;

        flags.write(0, &[1_u32])?;
        for wave in waves {
            process.resume(wave, ResumeMode::NORMAL, Exceptions::NONE)?;
        }
        running.wait(DEADLINE)?;
        Ok(process.detach()?)
    })
}

fn library(p: &Process) -> CallResult {
    let version = p.version();
    assert_eq!(version.to_string(), format!("0.77.{}", version.patch));
    assert!(version.at_least(77) && !version.at_least(78));
    assert!(!p.build_name()?.is_empty());
    assert!(p.status_text(Status::INVALID_WAVE_ID)?.contains("wave"));
    assert!(p.notifier()?.as_raw_fd() > 2);
    assert_eq!(p.os_id()?.cast_unsigned(), std::process::id());
    assert_eq!(
        (p.watchpoint_count()?, p.watchpoint_sharing()?),
        (4, WatchSharing::SHARED)
    );
    assert!(p.precise_memory_supported()? && !p.precise_alu_exceptions_supported()?);
    p.set_precise_memory(true)?;
    assert_eq!(
        status(p.set_precise_alu_exceptions(true)),
        Status::NOT_SUPPORTED
    );
    let object = *p.code_objects()?.last().unwrap();
    assert_eq!(p.code_object_process(object)?, p.id());
    assert!(p.code_object_uri(object)?.contains("://"));
    assert_ne!(p.code_object_load_address(object)?, 0);
    Ok(())
}

fn architecture(p: &Process) -> CallResult {
    let arch = p.architecture(GFX90A)?;
    assert!(p.architecture_name(arch)?.ends_with("gfx90a"));
    assert_eq!(p.architecture_elf_amdgpu_machine(arch)?, GFX90A);
    assert_eq!(p.architecture_largest_instruction_size(arch)?, 8);
    assert_eq!(p.architecture_minimum_instruction_alignment(arch)?, 4);
    assert_eq!(
        (p.breakpoint_size(arch)?, p.breakpoint_pc_adjust(arch)?),
        (4, 4)
    );
    let trap = p.classify(arch, 0, &p.breakpoint_instruction(arch)?)?;
    assert_eq!((trap.kind, trap.size), (InstructionKind::TRAP, 4));
    assert_eq!(trap.information.len(), 1);
    let end = p.disassemble(arch, 0, &S_ENDPGM)?;
    assert_eq!((end.text.trim(), end.size), ("s_endpgm", 4));
    Ok(())
}

/// Each object names the same owners.
fn family(p: &Process, wave: WaveId) -> CallResult {
    let (group, dispatch) = (p.wave_workgroup(wave)?, p.wave_dispatch(wave)?);
    let (queue, agent) = (p.wave_queue(wave)?, p.wave_agent(wave)?);
    assert_eq!(
        (p.agents()?, p.dispatches()?),
        (vec![agent], vec![dispatch])
    );
    assert!(p.queues()?.contains(&queue));
    assert_eq!(p.workgroup_dispatch(group)?, dispatch);
    assert_eq!(
        [p.workgroup_queue(group)?, p.dispatch_queue(dispatch)?],
        [queue; 2]
    );
    let agents = [
        p.workgroup_agent(group)?,
        p.dispatch_agent(dispatch)?,
        p.queue_agent(queue)?,
    ];
    assert_eq!(agents, [agent; 3]);
    let processes = [
        p.wave_process(wave)?,
        p.workgroup_process(group)?,
        p.dispatch_process(dispatch)?,
        p.queue_process(queue)?,
        p.agent_process(agent)?,
    ];
    assert_eq!(processes, [p.id(); 5]);
    let architectures = [
        p.wave_architecture(wave)?,
        p.workgroup_architecture(group)?,
        p.dispatch_architecture(dispatch)?,
        p.queue_architecture(queue)?,
        p.agent_architecture(agent)?,
    ];
    assert_eq!(architectures, [p.architecture(GFX90A)?; 5]);

    assert_eq!(
        (p.wave_state(wave)?, p.wave_stop_reason(wave)?),
        (WaveState::STOP, StopReasons::NONE)
    );
    assert_eq!(
        (p.wave_lane_count(wave)?, p.wave_exec_mask(wave)?),
        (64, u64::MAX)
    );
    assert_eq!(p.wave_workgroup_coord(wave)?, p.workgroup_coord(group)?);
    assert_eq!(p.wave_wave_number_in_workgroup(wave)?, 0);
    assert_eq!(p.wave_watchpoints(wave)?, []);

    assert_eq!(p.queue_type(queue)?, QueueType::HSA_AQL);
    // Not every build of 0.77 implements these two.
    let state = p.queue_state(queue).map_err(|error| error.status());
    assert!(matches!(
        state,
        Ok(QueueState::VALID) | Err(Status::NOT_IMPLEMENTED)
    ));
    let reason = p.queue_error_reason(queue).map_err(|error| error.status());
    assert!(matches!(
        reason,
        Ok(Exceptions::NONE) | Err(Status::NOT_IMPLEMENTED)
    ));
    assert!(p.queue_address(queue)?.is_multiple_of(64) && p.queue_size(queue)?.is_power_of_two());
    p.queue_os_id(queue)?;
    let packets = p.queue_packets(queue)?;
    assert_eq!(
        packets.bytes.len() as u64,
        64 * (packets.write - packets.read)
    );
    assert!(p.dispatch_os_queue_packet_id(dispatch)? < packets.write);

    assert_eq!(p.agent_state(agent)?, AgentState::SUPPORTED);
    assert_eq!(
        (p.agent_pci_vendor_id(agent)?, p.agent_pci_domain(agent)?),
        (0x1002, 0)
    );
    assert!(p.agent_pci_device_id(agent)? != 0 && p.agent_os_id(agent)? != 0);
    assert!(p.agent_pci_slot(agent)? != 0 && !p.agent_name(agent)?.is_empty());
    assert!(p.agent_execution_unit_count(agent)?.is_multiple_of(4));
    assert_eq!(p.agent_max_waves_per_execution_unit(agent)?, 8);
    Ok(())
}

fn read_u64(p: &Process, address: u64) -> CallResult<u64> {
    let mut bytes = [0; 8];
    assert_eq!(
        p.read_memory(Accessor::HOST, GLOBAL, address, &mut bytes)?,
        8
    );
    Ok(u64::from_le_bytes(bytes))
}

fn dispatch(p: &Process, id: DispatchId, argument: u64) -> CallResult {
    assert_eq!(p.dispatch_grid_sizes(id)?, [128, 1, 1]);
    assert_eq!(p.dispatch_workgroup_sizes(id)?, [64, 1, 1]);
    assert!((1..=3).contains(&p.dispatch_grid_dimensions(id)?));
    assert_eq!(
        [
            p.dispatch_private_segment_size(id)?,
            p.dispatch_group_segment_size(id)?
        ],
        [0; 2]
    );
    assert_eq!(read_u64(p, p.dispatch_argument_address(id)?)?, argument);
    // A kernel descriptor has the offset of the entry at byte 16.
    let descriptor = p.dispatch_descriptor_address(id)?;
    let entry = descriptor.wrapping_add(read_u64(p, descriptor + 16)?);
    assert_eq!(p.dispatch_entry_address(id)?, entry);
    // The runtime chooses these.
    p.dispatch_barrier(id)?;
    p.dispatch_completion_address(id)?;
    for fence in [p.dispatch_acquire_fence(id)?, p.dispatch_release_fence(id)?] {
        assert!([FenceScope::NONE, FenceScope::AGENT, FenceScope::SYSTEM].contains(&fence));
    }
    Ok(())
}

/// DWARF's numbers are from LLVM's AMDGPU usage guide.
fn registers(p: &Process, wave: WaveId) -> CallResult {
    let arch = p.wave_architecture(wave)?;
    let (pc, v0) = (
        p.architecture_pc_register(arch)?,
        p.dwarf_register(arch, 2560)?,
    );
    assert_eq!((&*p.register_name(v0)?, p.register_size(v0)?), ("v0", 256));
    assert_eq!(
        (p.register_dwarf(pc)?, p.register_architecture(pc)?),
        (16, arch)
    );
    assert_eq!(p.register_type(v0)?, "int32_t[64]");
    assert_eq!(p.register_properties(v0)?, RegisterProperties::NONE);
    assert!(p.registers(arch)?.contains(&v0) && p.wave_registers(wave)?.contains(&v0));
    assert!(p.wave_has_register(wave, v0)?);
    let mut classes = Vec::new();
    for class in p.register_classes(arch)? {
        assert_eq!(p.register_class_architecture(class)?, arch);
        if p.register_is_in_class(class, v0)? {
            classes.push(p.register_class_name(class)?);
        }
    }
    assert!(classes.contains(&"vector".into()) && !classes.contains(&"scalar".into()));

    p.prefetch_registers(wave, v0, 1)?;
    let (mut old, mut new) = ([0; 8], [0; 8]);
    p.read_register(wave, pc, 0, &mut old)?;
    assert_eq!(u64::from_le_bytes(old), p.wave_pc(wave)?);
    p.read_register(wave, v0, 8, &mut old)?;
    p.write_register(wave, v0, 8, &[9; 8])?;
    p.read_register(wave, v0, 8, &mut new)?;
    assert_eq!(new, [9; 8]);
    p.write_register(wave, v0, 8, &old)
}

fn memory(p: &Process, wave: WaveId, buffer: u64) -> CallResult {
    let (arch, lane) = (p.wave_architecture(wave)?, Accessor::lane(wave, 0));
    let (generic, local) = (
        p.dwarf_address_space(arch, 1)?,
        p.dwarf_address_space(arch, 3)?,
    );
    assert!(p.address_spaces(arch)?.contains(&local));
    assert_eq!(
        (
            &*p.address_space_name(local)?,
            p.address_space_dwarf(local)?
        ),
        ("local", 3)
    );
    assert_eq!(p.address_space_null_address(local)?, 0xffff_ffff);
    assert_eq!(p.address_space_access(local)?, AddressSpaceAccess::ALL);
    assert_eq!(
        p.address_space_address_size(GLOBAL)?,
        2 * p.address_space_address_size(local)?
    );
    assert_eq!(
        p.address_dependency(wave, local, 0)?,
        AddressDependency::WORKGROUP
    );
    assert_eq!(p.convert_address(lane, generic, buffer, GLOBAL)?.0, buffer);

    let class = p.dwarf_address_class(arch, 1)?;
    assert!(p.address_classes(arch)?.contains(&class));
    assert_eq!(
        (
            &*p.address_class_name(class)?,
            p.address_class_dwarf(class)?
        ),
        ("global", 1)
    );
    assert_eq!(p.address_class_address_space(class)?, GLOBAL);
    assert!(p.address_is_in_class(lane, generic, buffer, class)?);
    assert_eq!(
        p.write_memory(Accessor::wave(wave), GLOBAL, buffer + 32, &[1, 2, 3, 4])?,
        4
    );

    let watchpoint = p.set_watchpoint(buffer + 64, 64, WatchKind::ALL)?;
    assert_eq!(p.watchpoint_process(watchpoint)?, p.id());
    let start = p.watchpoint_address(watchpoint)?;
    assert!(start <= buffer + 64 && buffer + 128 <= start + p.watchpoint_size(watchpoint)?);
    p.remove_watchpoint(watchpoint)
}

fn step(p: &Process, wave: WaveId) -> CallResult {
    let saved = read_u64(p, p.wave_pc(wave)?)?.to_le_bytes();
    let step = p.start_displaced_step(wave, &saved[..4])?;
    assert_eq!(p.displaced_step_process(step)?, p.id());
    p.resume(wave, ResumeMode::SINGLE_STEP, Exceptions::NONE)?;
    await_event(p, EventKind::WaveStop(wave));
    p.complete_displaced_step(wave, step)?;
    assert_eq!(p.wave_stop_reason(wave)?, StopReasons::SINGLE_STEP);
    Ok(())
}
