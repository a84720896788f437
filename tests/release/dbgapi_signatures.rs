//! Every type and method of `waveprobe::dbgapi`, other than the plain values. To compile is to pass.

use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::os::fd::BorrowedFd;
use std::panic::{RefUnwindSafe, UnwindSafe};

use waveprobe::Result;
use waveprobe::dbgapi::*;

use crate::promise::Auto;

implements! { Classified: Auto, Debug, Clone, PartialEq, Eq }

implements! { Instruction: Auto, Debug, Clone, PartialEq, Eq }

implements! { CallError: Auto, Debug, Clone, Display, std::error::Error }
methods! { CallError:
    fn status(this: &CallError) -> Status;
    fn function(this: &CallError) -> &'static str;
}

implements! { Event: Auto, Debug }
methods! { Event:
    fn id(this: &Event) -> EventId;
    fn kind(this: &Event) -> EventKind;
}

implements! { EventKind: Auto, Debug, Clone, Copy, PartialEq, Eq }

implements! { Version: Auto, Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Display }
methods! { Version:
    fn at_least(this: Version, minor: u32) -> bool;
}

implements! { Accessor: Auto, Debug, Clone, Copy, PartialEq, Eq }
methods! { Accessor:
    const fn wave(wave: WaveId) -> Accessor;
    const fn lane(wave: WaveId, lane: u32) -> Accessor;
}

implements! { Packets: Auto, Debug, Clone, PartialEq, Eq }

implements! { Process: Unpin, UnwindSafe, RefUnwindSafe }
methods! { Process:
    fn address_classes(this: &Process, id: ArchitectureId) -> CallResult<Vec<AddressClassId>>;
    fn address_spaces(this: &Process, id: ArchitectureId) -> CallResult<Vec<AddressSpaceId>>;
    fn register_classes(this: &Process, id: ArchitectureId) -> CallResult<Vec<RegisterClassId>>;
    fn registers(this: &Process, id: ArchitectureId) -> CallResult<Vec<RegisterId>>;
    fn wave_registers(this: &Process, id: WaveId) -> CallResult<Vec<RegisterId>>;
    fn architecture(this: &Process, elf_machine: u32) -> CallResult<ArchitectureId>;
    fn dwarf_address_class(this: &Process, id: ArchitectureId, dwarf: u64) -> CallResult<AddressClassId>;
    fn dwarf_address_space(this: &Process, id: ArchitectureId, dwarf: u64) -> CallResult<AddressSpaceId>;
    fn dwarf_register(this: &Process, id: ArchitectureId, dwarf: u64) -> CallResult<RegisterId>;
    fn register_is_in_class(this: &Process, class: RegisterClassId, register: RegisterId) -> CallResult<bool>;
    fn wave_has_register(this: &Process, wave: WaveId, register: RegisterId) -> CallResult<bool>;
    fn disassemble(this: &Process, id: ArchitectureId, address: u64, code: &[u8]) -> CallResult<Instruction>;
    fn classify(this: &Process, id: ArchitectureId, address: u64, code: &[u8]) -> CallResult<Classified>;
    fn set_progress(this: &Process, progress: Progress) -> CallResult;
    fn set_wave_creation(this: &Process, creation: WaveCreation) -> CallResult;
    fn set_precise_memory(this: &Process, precise: bool) -> CallResult;
    fn set_precise_alu_exceptions(this: &Process, precise: bool) -> CallResult;
    fn freeze(this: &Process) -> CallResult;
    fn unfreeze(this: &Process) -> CallResult;
    fn stop(this: &Process, wave: WaveId) -> CallResult;
    fn resume(this: &Process, wave: WaveId, mode: ResumeMode, exceptions: Exceptions) -> CallResult;
    fn complete_displaced_step(this: &Process, wave: WaveId, step: DisplacedStepId) -> CallResult;
    fn remove_watchpoint(this: &Process, watchpoint: WatchpointId) -> CallResult;
    fn start_displaced_step(this: &Process, wave: WaveId, saved: &[u8]) -> CallResult<DisplacedStepId>;
    fn set_watchpoint(this: &Process, address: u64, size: u64, kind: WatchKind) -> CallResult<WatchpointId>;
    fn next_event(this: &Process) -> CallResult<Option<Event>>;
    fn event_processed(this: &Process, event: Event) -> CallResult;
    fn loader_breakpoint(this: &Process) -> Option<HostBreakpointId>;
    fn report_breakpoint_hit(this: &Process, id: HostBreakpointId) -> CallResult<bool>;
    fn read_register(this: &Process, wave: WaveId, register: RegisterId, offset: u64, value: &mut [u8]) -> CallResult;
    fn write_register(this: &Process, wave: WaveId, register: RegisterId, offset: u64, value: &[u8]) -> CallResult;
    fn prefetch_registers(this: &Process, wave: WaveId, first: RegisterId, count: u64) -> CallResult;
    fn read_memory(this: &Process, by: Accessor, space: AddressSpaceId, address: u64, bytes: &mut [u8]) -> CallResult<u64>;
    fn write_memory(this: &Process, by: Accessor, space: AddressSpaceId, address: u64, bytes: &[u8]) -> CallResult<u64>;
    fn convert_address(this: &Process, by: Accessor, from: AddressSpaceId, address: u64, to: AddressSpaceId) -> CallResult<(u64, u64)>;
    fn address_dependency(this: &Process, wave: WaveId, space: AddressSpaceId, address: u64) -> CallResult<AddressDependency>;
    fn address_is_in_class(this: &Process, by: Accessor, space: AddressSpaceId, address: u64, class: AddressClassId) -> CallResult<bool>;
    fn queue_packets(this: &Process, queue: QueueId) -> CallResult<Packets>;
    fn attach() -> Result<Process>;
    fn detach(this: Process) -> CallResult;
    fn id(this: &Process) -> ProcessId;
    fn version(this: &Process) -> Version;
    fn build_name(this: &Process) -> CallResult<String>;
    fn status_text(this: &Process, status: Status) -> CallResult<String>;
    fn notifier(this: &Process) -> CallResult<BorrowedFd<'_>>;
    fn agents(this: &Process) -> CallResult<Vec<AgentId>>;
    fn code_objects(this: &Process) -> CallResult<Vec<CodeObjectId>>;
    fn dispatches(this: &Process) -> CallResult<Vec<DispatchId>>;
    fn queues(this: &Process) -> CallResult<Vec<QueueId>>;
    fn waves(this: &Process) -> CallResult<Vec<WaveId>>;
    fn workgroups(this: &Process) -> CallResult<Vec<WorkgroupId>>;
    fn address_class_name(this: &Process, id: AddressClassId) -> CallResult<String>;
    fn address_class_address_space(this: &Process, id: AddressClassId) -> CallResult<AddressSpaceId>;
    fn address_class_dwarf(this: &Process, id: AddressClassId) -> CallResult<u64>;
    fn address_space_name(this: &Process, id: AddressSpaceId) -> CallResult<String>;
    fn address_space_address_size(this: &Process, id: AddressSpaceId) -> CallResult<u64>;
    fn address_space_null_address(this: &Process, id: AddressSpaceId) -> CallResult<u64>;
    fn address_space_access(this: &Process, id: AddressSpaceId) -> CallResult<AddressSpaceAccess>;
    fn address_space_dwarf(this: &Process, id: AddressSpaceId) -> CallResult<u64>;
    fn agent_process(this: &Process, id: AgentId) -> CallResult<ProcessId>;
    fn agent_name(this: &Process, id: AgentId) -> CallResult<String>;
    fn agent_architecture(this: &Process, id: AgentId) -> CallResult<ArchitectureId>;
    fn agent_state(this: &Process, id: AgentId) -> CallResult<AgentState>;
    fn agent_pci_domain(this: &Process, id: AgentId) -> CallResult<u16>;
    fn agent_pci_slot(this: &Process, id: AgentId) -> CallResult<u16>;
    fn agent_pci_vendor_id(this: &Process, id: AgentId) -> CallResult<u32>;
    fn agent_pci_device_id(this: &Process, id: AgentId) -> CallResult<u32>;
    fn agent_execution_unit_count(this: &Process, id: AgentId) -> CallResult<usize>;
    fn agent_max_waves_per_execution_unit(this: &Process, id: AgentId) -> CallResult<usize>;
    fn agent_os_id(this: &Process, id: AgentId) -> CallResult<u64>;
    fn architecture_name(this: &Process, id: ArchitectureId) -> CallResult<String>;
    fn architecture_elf_amdgpu_machine(this: &Process, id: ArchitectureId) -> CallResult<u32>;
    fn architecture_largest_instruction_size(this: &Process, id: ArchitectureId) -> CallResult<usize>;
    fn architecture_minimum_instruction_alignment(this: &Process, id: ArchitectureId) -> CallResult<usize>;
    fn breakpoint_size(this: &Process, id: ArchitectureId) -> CallResult<usize>;
    fn breakpoint_pc_adjust(this: &Process, id: ArchitectureId) -> CallResult<u64>;
    fn architecture_pc_register(this: &Process, id: ArchitectureId) -> CallResult<RegisterId>;
    fn code_object_process(this: &Process, id: CodeObjectId) -> CallResult<ProcessId>;
    fn code_object_uri(this: &Process, id: CodeObjectId) -> CallResult<String>;
    fn code_object_load_address(this: &Process, id: CodeObjectId) -> CallResult<u64>;
    fn dispatch_queue(this: &Process, id: DispatchId) -> CallResult<QueueId>;
    fn dispatch_agent(this: &Process, id: DispatchId) -> CallResult<AgentId>;
    fn dispatch_process(this: &Process, id: DispatchId) -> CallResult<ProcessId>;
    fn dispatch_architecture(this: &Process, id: DispatchId) -> CallResult<ArchitectureId>;
    fn dispatch_os_queue_packet_id(this: &Process, id: DispatchId) -> CallResult<u64>;
    fn dispatch_barrier(this: &Process, id: DispatchId) -> CallResult<bool>;
    fn dispatch_acquire_fence(this: &Process, id: DispatchId) -> CallResult<FenceScope>;
    fn dispatch_release_fence(this: &Process, id: DispatchId) -> CallResult<FenceScope>;
    fn dispatch_grid_dimensions(this: &Process, id: DispatchId) -> CallResult<u32>;
    fn dispatch_workgroup_sizes(this: &Process, id: DispatchId) -> CallResult<[u16; 3]>;
    fn dispatch_grid_sizes(this: &Process, id: DispatchId) -> CallResult<[u32; 3]>;
    fn dispatch_private_segment_size(this: &Process, id: DispatchId) -> CallResult<u64>;
    fn dispatch_group_segment_size(this: &Process, id: DispatchId) -> CallResult<u64>;
    fn dispatch_argument_address(this: &Process, id: DispatchId) -> CallResult<u64>;
    fn dispatch_descriptor_address(this: &Process, id: DispatchId) -> CallResult<u64>;
    fn dispatch_entry_address(this: &Process, id: DispatchId) -> CallResult<u64>;
    fn dispatch_completion_address(this: &Process, id: DispatchId) -> CallResult<u64>;
    fn displaced_step_process(this: &Process, id: DisplacedStepId) -> CallResult<ProcessId>;
    fn host_breakpoint_process(this: &Process, id: HostBreakpointId) -> CallResult<ProcessId>;
    fn queue_agent(this: &Process, id: QueueId) -> CallResult<AgentId>;
    fn queue_process(this: &Process, id: QueueId) -> CallResult<ProcessId>;
    fn queue_architecture(this: &Process, id: QueueId) -> CallResult<ArchitectureId>;
    fn queue_type(this: &Process, id: QueueId) -> CallResult<QueueType>;
    fn queue_state(this: &Process, id: QueueId) -> CallResult<QueueState>;
    fn queue_error_reason(this: &Process, id: QueueId) -> CallResult<Exceptions>;
    fn queue_address(this: &Process, id: QueueId) -> CallResult<u64>;
    fn queue_size(this: &Process, id: QueueId) -> CallResult<u64>;
    fn queue_os_id(this: &Process, id: QueueId) -> CallResult<u64>;
    fn register_class_architecture(this: &Process, id: RegisterClassId) -> CallResult<ArchitectureId>;
    fn register_class_name(this: &Process, id: RegisterClassId) -> CallResult<String>;
    fn register_architecture(this: &Process, id: RegisterId) -> CallResult<ArchitectureId>;
    fn register_name(this: &Process, id: RegisterId) -> CallResult<String>;
    fn register_size(this: &Process, id: RegisterId) -> CallResult<usize>;
    fn register_type(this: &Process, id: RegisterId) -> CallResult<String>;
    fn register_dwarf(this: &Process, id: RegisterId) -> CallResult<u64>;
    fn register_properties(this: &Process, id: RegisterId) -> CallResult<RegisterProperties>;
    fn watchpoint_process(this: &Process, id: WatchpointId) -> CallResult<ProcessId>;
    fn watchpoint_address(this: &Process, id: WatchpointId) -> CallResult<u64>;
    fn watchpoint_size(this: &Process, id: WatchpointId) -> CallResult<u64>;
    fn wave_state(this: &Process, id: WaveId) -> CallResult<WaveState>;
    fn wave_stop_reason(this: &Process, id: WaveId) -> CallResult<StopReasons>;
    fn wave_watchpoints(this: &Process, id: WaveId) -> CallResult<Vec<WatchpointId>>;
    fn wave_workgroup(this: &Process, id: WaveId) -> CallResult<WorkgroupId>;
    fn wave_dispatch(this: &Process, id: WaveId) -> CallResult<DispatchId>;
    fn wave_queue(this: &Process, id: WaveId) -> CallResult<QueueId>;
    fn wave_agent(this: &Process, id: WaveId) -> CallResult<AgentId>;
    fn wave_process(this: &Process, id: WaveId) -> CallResult<ProcessId>;
    fn wave_architecture(this: &Process, id: WaveId) -> CallResult<ArchitectureId>;
    fn wave_pc(this: &Process, id: WaveId) -> CallResult<u64>;
    fn wave_exec_mask(this: &Process, id: WaveId) -> CallResult<u64>;
    fn wave_workgroup_coord(this: &Process, id: WaveId) -> CallResult<[u32; 3]>;
    fn wave_wave_number_in_workgroup(this: &Process, id: WaveId) -> CallResult<u32>;
    fn wave_lane_count(this: &Process, id: WaveId) -> CallResult<usize>;
    fn workgroup_dispatch(this: &Process, id: WorkgroupId) -> CallResult<DispatchId>;
    fn workgroup_queue(this: &Process, id: WorkgroupId) -> CallResult<QueueId>;
    fn workgroup_agent(this: &Process, id: WorkgroupId) -> CallResult<AgentId>;
    fn workgroup_process(this: &Process, id: WorkgroupId) -> CallResult<ProcessId>;
    fn workgroup_architecture(this: &Process, id: WorkgroupId) -> CallResult<ArchitectureId>;
    fn workgroup_coord(this: &Process, id: WorkgroupId) -> CallResult<[u32; 3]>;
    fn watchpoint_count(this: &Process) -> CallResult<usize>;
    fn watchpoint_sharing(this: &Process) -> CallResult<WatchSharing>;
    fn precise_memory_supported(this: &Process) -> CallResult<bool>;
    fn precise_alu_exceptions_supported(this: &Process) -> CallResult<bool>;
    fn os_id(this: &Process) -> CallResult<i32>;
    fn core_state(this: &Process) -> CallResult<Vec<u8>>;
    fn breakpoint_instruction(this: &Process, id: ArchitectureId) -> CallResult<Vec<u8>>;
}

#[allow(dead_code)]
mod fields {
    use super::*;

    fn classified(it: Classified) -> (InstructionKind, u64, Vec<u64>) {
        (it.kind, it.size, it.information)
    }

    fn instruction(it: Instruction) -> (String, u64) {
        (it.text, it.size)
    }

    fn version(it: Version) -> [u32; 3] {
        [it.major, it.minor, it.patch]
    }

    fn packets(it: Packets) -> (u64, u64, Vec<u8>) {
        (it.read, it.write, it.bytes)
    }

    fn result<T>(it: (CallResult, CallResult<T>)) -> (Result<(), CallError>, Result<T, CallError>) {
        it
    }

    const EVENT_KINDS: [EventKind; 7] = [
        EventKind::WaveStop(WaveId::NONE),
        EventKind::WaveCommandTerminated(WaveId::NONE),
        EventKind::CodeObjectListUpdated,
        EventKind::BreakpointResume(HostBreakpointId::NONE),
        EventKind::Runtime(RuntimeState::UNLOADED),
        EventKind::QueueError(QueueId::NONE),
        EventKind::Unknown(0_u32),
    ];
}
