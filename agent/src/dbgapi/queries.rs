//! The `get_info` queries: one row each, with the type of its answer.
//!
//! dbgapi compares the size of the answer with ours and refuses a mismatch, so a wrong row cannot
//! overrun anything.
#![allow(unsafe_code)]

use amd_dbgapi_sys as sys;

use super::handles::Handle;
use super::library::call;
use super::owned::{Allocated, Answer};
use super::signature::{Query, RawEventKind};
use super::*;

/// Asks `$function` for one answer about `$id`.
macro_rules! ask {
    ($process:expr, $function:ident, $id:expr, $query:expr) => {
        $crate::dbgapi::owned::answer(|value| {
            let (size, value) = $crate::dbgapi::queries::sized(value);
            // SAFETY: `value` is a valid place of `size` bytes.
            unsafe { call!($process.library, $function($id.raw(), $query, size, value)) }
        })
    };
}
pub(super) use ask;

/// A place as the `get_info` functions take it.
pub(super) fn sized<T>(place: *mut T) -> (usize, *mut std::ffi::c_void) {
    (size_of::<T>(), place.cast())
}

macro_rules! query {
    ($function:ident, $query:ident, $answer:ty) => {
        Query {
            function: stringify!($function),
            number: sys::$query,
            name: stringify!($query),
            answer: <$answer>::KIND,
        }
    };
}

/// The queries that have methods of their own making, further down or beside the events.
#[rustfmt::skip]
const OTHERS: &[Query] = &[
    query!(amd_dbgapi_architecture_get_info, AMD_DBGAPI_ARCHITECTURE_INFO_BREAKPOINT_INSTRUCTION, Allocated<u8>),
    query!(amd_dbgapi_event_get_info, AMD_DBGAPI_EVENT_INFO_PROCESS, ProcessId),
    query!(amd_dbgapi_event_get_info, AMD_DBGAPI_EVENT_INFO_KIND, RawEventKind),
    query!(amd_dbgapi_event_get_info, AMD_DBGAPI_EVENT_INFO_WAVE, WaveId),
    query!(amd_dbgapi_event_get_info, AMD_DBGAPI_EVENT_INFO_BREAKPOINT, HostBreakpointId),
    query!(amd_dbgapi_event_get_info, AMD_DBGAPI_EVENT_INFO_CLIENT_THREAD, u64),
    query!(amd_dbgapi_event_get_info, AMD_DBGAPI_EVENT_INFO_RUNTIME_STATE, RuntimeState),
    query!(amd_dbgapi_event_get_info, AMD_DBGAPI_EVENT_INFO_QUEUE, QueueId),
    query!(amd_dbgapi_process_get_info, AMD_DBGAPI_PROCESS_INFO_NOTIFIER, i32),
    query!(amd_dbgapi_process_get_info, AMD_DBGAPI_PROCESS_INFO_WATCHPOINT_COUNT, usize),
    query!(amd_dbgapi_process_get_info, AMD_DBGAPI_PROCESS_INFO_WATCHPOINT_SHARE, WatchSharing),
    query!(amd_dbgapi_process_get_info, AMD_DBGAPI_PROCESS_INFO_PRECISE_MEMORY_SUPPORTED, bool),
    query!(amd_dbgapi_process_get_info, AMD_DBGAPI_PROCESS_INFO_PRECISE_ALU_EXCEPTIONS_SUPPORTED, bool),
    query!(amd_dbgapi_process_get_info, AMD_DBGAPI_PROCESS_INFO_OS_ID, i32),
    query!(amd_dbgapi_process_get_info, AMD_DBGAPI_PROCESS_INFO_CORE_STATE, Vec<u8>),
];

/// Every query of 0.77.
pub fn all() -> impl Iterator<Item = &'static Query> {
    OF_HANDLES.iter().chain(OTHERS)
}

macro_rules! queries {
    ($($function:ident($handle:ident) { $($method:ident: $answer:ty = $query:ident,)* })*) => {
        impl Process {$($(
            #[doc = concat!("`", stringify!($query), "`.")]
            pub fn $method(&self, id: $handle) -> CallResult<$answer> {
                ask!(self, $function, id, sys::$query)
            }
        )*)*}

        const OF_HANDLES: &[Query] = &[$($(query!($function, $query, $answer),)*)*];
    };
}

queries! {
    amd_dbgapi_address_class_get_info(AddressClassId) {
        address_class_name: String = AMD_DBGAPI_ADDRESS_CLASS_INFO_NAME,
        address_class_address_space: AddressSpaceId = AMD_DBGAPI_ADDRESS_CLASS_INFO_ADDRESS_SPACE,
        address_class_dwarf: u64 = AMD_DBGAPI_ADDRESS_CLASS_INFO_DWARF,
    }
    amd_dbgapi_address_space_get_info(AddressSpaceId) {
        address_space_name: String = AMD_DBGAPI_ADDRESS_SPACE_INFO_NAME,
        address_space_address_size: u64 = AMD_DBGAPI_ADDRESS_SPACE_INFO_ADDRESS_SIZE,
        address_space_null_address: u64 = AMD_DBGAPI_ADDRESS_SPACE_INFO_NULL_ADDRESS,
        address_space_access: AddressSpaceAccess = AMD_DBGAPI_ADDRESS_SPACE_INFO_ACCESS,
        address_space_dwarf: u64 = AMD_DBGAPI_ADDRESS_SPACE_INFO_DWARF,
    }
    amd_dbgapi_agent_get_info(AgentId) {
        agent_process: ProcessId = AMD_DBGAPI_AGENT_INFO_PROCESS,
        agent_name: String = AMD_DBGAPI_AGENT_INFO_NAME,
        agent_architecture: ArchitectureId = AMD_DBGAPI_AGENT_INFO_ARCHITECTURE,
        agent_state: AgentState = AMD_DBGAPI_AGENT_INFO_STATE,
        agent_pci_domain: u16 = AMD_DBGAPI_AGENT_INFO_PCI_DOMAIN,
        agent_pci_slot: u16 = AMD_DBGAPI_AGENT_INFO_PCI_SLOT,
        agent_pci_vendor_id: u32 = AMD_DBGAPI_AGENT_INFO_PCI_VENDOR_ID,
        agent_pci_device_id: u32 = AMD_DBGAPI_AGENT_INFO_PCI_DEVICE_ID,
        agent_execution_unit_count: usize = AMD_DBGAPI_AGENT_INFO_EXECUTION_UNIT_COUNT,
        agent_max_waves_per_execution_unit: usize = AMD_DBGAPI_AGENT_INFO_MAX_WAVES_PER_EXECUTION_UNIT,
        agent_os_id: u64 = AMD_DBGAPI_AGENT_INFO_OS_ID,
    }
    amd_dbgapi_architecture_get_info(ArchitectureId) {
        architecture_name: String = AMD_DBGAPI_ARCHITECTURE_INFO_NAME,
        architecture_elf_amdgpu_machine: u32 = AMD_DBGAPI_ARCHITECTURE_INFO_ELF_AMDGPU_MACHINE,
        architecture_largest_instruction_size: usize = AMD_DBGAPI_ARCHITECTURE_INFO_LARGEST_INSTRUCTION_SIZE,
        architecture_minimum_instruction_alignment: usize = AMD_DBGAPI_ARCHITECTURE_INFO_MINIMUM_INSTRUCTION_ALIGNMENT,
        breakpoint_size: usize = AMD_DBGAPI_ARCHITECTURE_INFO_BREAKPOINT_INSTRUCTION_SIZE,
        breakpoint_pc_adjust: u64 = AMD_DBGAPI_ARCHITECTURE_INFO_BREAKPOINT_INSTRUCTION_PC_ADJUST,
        architecture_pc_register: RegisterId = AMD_DBGAPI_ARCHITECTURE_INFO_PC_REGISTER,
    }
    amd_dbgapi_code_object_get_info(CodeObjectId) {
        code_object_process: ProcessId = AMD_DBGAPI_CODE_OBJECT_INFO_PROCESS,
        code_object_uri: String = AMD_DBGAPI_CODE_OBJECT_INFO_URI_NAME,
        code_object_load_address: u64 = AMD_DBGAPI_CODE_OBJECT_INFO_LOAD_ADDRESS,
    }
    amd_dbgapi_dispatch_get_info(DispatchId) {
        dispatch_queue: QueueId = AMD_DBGAPI_DISPATCH_INFO_QUEUE,
        dispatch_agent: AgentId = AMD_DBGAPI_DISPATCH_INFO_AGENT,
        dispatch_process: ProcessId = AMD_DBGAPI_DISPATCH_INFO_PROCESS,
        dispatch_architecture: ArchitectureId = AMD_DBGAPI_DISPATCH_INFO_ARCHITECTURE,
        dispatch_os_queue_packet_id: u64 = AMD_DBGAPI_DISPATCH_INFO_OS_QUEUE_PACKET_ID,
        dispatch_barrier: bool = AMD_DBGAPI_DISPATCH_INFO_BARRIER,
        dispatch_acquire_fence: FenceScope = AMD_DBGAPI_DISPATCH_INFO_ACQUIRE_FENCE,
        dispatch_release_fence: FenceScope = AMD_DBGAPI_DISPATCH_INFO_RELEASE_FENCE,
        dispatch_grid_dimensions: u32 = AMD_DBGAPI_DISPATCH_INFO_GRID_DIMENSIONS,
        dispatch_workgroup_sizes: [u16; 3] = AMD_DBGAPI_DISPATCH_INFO_WORKGROUP_SIZES,
        dispatch_grid_sizes: [u32; 3] = AMD_DBGAPI_DISPATCH_INFO_GRID_SIZES,
        dispatch_private_segment_size: u64 = AMD_DBGAPI_DISPATCH_INFO_PRIVATE_SEGMENT_SIZE,
        dispatch_group_segment_size: u64 = AMD_DBGAPI_DISPATCH_INFO_GROUP_SEGMENT_SIZE,
        dispatch_argument_address: u64 = AMD_DBGAPI_DISPATCH_INFO_KERNEL_ARGUMENT_SEGMENT_ADDRESS,
        dispatch_descriptor_address: u64 = AMD_DBGAPI_DISPATCH_INFO_KERNEL_DESCRIPTOR_ADDRESS,
        dispatch_entry_address: u64 = AMD_DBGAPI_DISPATCH_INFO_KERNEL_CODE_ENTRY_ADDRESS,
        dispatch_completion_address: u64 = AMD_DBGAPI_DISPATCH_INFO_KERNEL_COMPLETION_ADDRESS,
    }
    amd_dbgapi_displaced_stepping_get_info(DisplacedStepId) {
        displaced_step_process: ProcessId = AMD_DBGAPI_DISPLACED_STEPPING_INFO_PROCESS,
    }
    amd_dbgapi_breakpoint_get_info(HostBreakpointId) {
        host_breakpoint_process: ProcessId = AMD_DBGAPI_BREAKPOINT_INFO_PROCESS,
    }
    amd_dbgapi_queue_get_info(QueueId) {
        queue_agent: AgentId = AMD_DBGAPI_QUEUE_INFO_AGENT,
        queue_process: ProcessId = AMD_DBGAPI_QUEUE_INFO_PROCESS,
        queue_architecture: ArchitectureId = AMD_DBGAPI_QUEUE_INFO_ARCHITECTURE,
        queue_type: QueueType = AMD_DBGAPI_QUEUE_INFO_TYPE,
        queue_state: QueueState = AMD_DBGAPI_QUEUE_INFO_STATE,
        queue_error_reason: Exceptions = AMD_DBGAPI_QUEUE_INFO_ERROR_REASON,
        queue_address: u64 = AMD_DBGAPI_QUEUE_INFO_ADDRESS,
        queue_size: u64 = AMD_DBGAPI_QUEUE_INFO_SIZE,
        queue_os_id: u64 = AMD_DBGAPI_QUEUE_INFO_OS_ID,
    }
    amd_dbgapi_architecture_register_class_get_info(RegisterClassId) {
        register_class_architecture: ArchitectureId = AMD_DBGAPI_REGISTER_CLASS_INFO_ARCHITECTURE,
        register_class_name: String = AMD_DBGAPI_REGISTER_CLASS_INFO_NAME,
    }
    amd_dbgapi_register_get_info(RegisterId) {
        register_architecture: ArchitectureId = AMD_DBGAPI_REGISTER_INFO_ARCHITECTURE,
        register_name: String = AMD_DBGAPI_REGISTER_INFO_NAME,
        register_size: usize = AMD_DBGAPI_REGISTER_INFO_SIZE,
        register_type: String = AMD_DBGAPI_REGISTER_INFO_TYPE,
        register_dwarf: u64 = AMD_DBGAPI_REGISTER_INFO_DWARF,
        register_properties: RegisterProperties = AMD_DBGAPI_REGISTER_INFO_PROPERTIES,
    }
    amd_dbgapi_watchpoint_get_info(WatchpointId) {
        watchpoint_process: ProcessId = AMD_DBGAPI_WATCHPOINT_INFO_PROCESS,
        watchpoint_address: u64 = AMD_DBGAPI_WATCHPOINT_INFO_ADDRESS,
        watchpoint_size: u64 = AMD_DBGAPI_WATCHPOINT_INFO_SIZE,
    }
    amd_dbgapi_wave_get_info(WaveId) {
        wave_state: WaveState = AMD_DBGAPI_WAVE_INFO_STATE,
        wave_stop_reason: StopReasons = AMD_DBGAPI_WAVE_INFO_STOP_REASON,
        wave_watchpoints: Vec<WatchpointId> = AMD_DBGAPI_WAVE_INFO_WATCHPOINTS,
        wave_workgroup: WorkgroupId = AMD_DBGAPI_WAVE_INFO_WORKGROUP,
        wave_dispatch: DispatchId = AMD_DBGAPI_WAVE_INFO_DISPATCH,
        wave_queue: QueueId = AMD_DBGAPI_WAVE_INFO_QUEUE,
        wave_agent: AgentId = AMD_DBGAPI_WAVE_INFO_AGENT,
        wave_process: ProcessId = AMD_DBGAPI_WAVE_INFO_PROCESS,
        wave_architecture: ArchitectureId = AMD_DBGAPI_WAVE_INFO_ARCHITECTURE,
        wave_pc: u64 = AMD_DBGAPI_WAVE_INFO_PC,
        wave_exec_mask: u64 = AMD_DBGAPI_WAVE_INFO_EXEC_MASK,
        wave_workgroup_coord: [u32; 3] = AMD_DBGAPI_WAVE_INFO_WORKGROUP_COORD,
        wave_wave_number_in_workgroup: u32 = AMD_DBGAPI_WAVE_INFO_WAVE_NUMBER_IN_WORKGROUP,
        wave_lane_count: usize = AMD_DBGAPI_WAVE_INFO_LANE_COUNT,
    }
    amd_dbgapi_workgroup_get_info(WorkgroupId) {
        workgroup_dispatch: DispatchId = AMD_DBGAPI_WORKGROUP_INFO_DISPATCH,
        workgroup_queue: QueueId = AMD_DBGAPI_WORKGROUP_INFO_QUEUE,
        workgroup_agent: AgentId = AMD_DBGAPI_WORKGROUP_INFO_AGENT,
        workgroup_process: ProcessId = AMD_DBGAPI_WORKGROUP_INFO_PROCESS,
        workgroup_architecture: ArchitectureId = AMD_DBGAPI_WORKGROUP_INFO_ARCHITECTURE,
        workgroup_coord: [u32; 3] = AMD_DBGAPI_WORKGROUP_INFO_WORKGROUP_COORD,
    }
}

impl Process {
    pub(super) fn process_info<A: Answer>(&self, query: u32) -> CallResult<A> {
        ask!(self, amd_dbgapi_process_get_info, self.id, query)
    }

    /// A process query that 0.77 renumbered or added. `old` is its number before that.
    fn renumbered_info<A: Answer>(&self, query: u32, old: u32) -> CallResult<A> {
        self.process_info(if self.version().at_least(77) {
            query
        } else {
            old
        })
    }

    /// `AMD_DBGAPI_PROCESS_INFO_WATCHPOINT_COUNT`.
    pub fn watchpoint_count(&self) -> CallResult<usize> {
        self.process_info(sys::AMD_DBGAPI_PROCESS_INFO_WATCHPOINT_COUNT)
    }

    /// `AMD_DBGAPI_PROCESS_INFO_WATCHPOINT_SHARE`.
    pub fn watchpoint_sharing(&self) -> CallResult<WatchSharing> {
        self.process_info(sys::AMD_DBGAPI_PROCESS_INFO_WATCHPOINT_SHARE)
    }

    /// `AMD_DBGAPI_PROCESS_INFO_PRECISE_MEMORY_SUPPORTED`.
    pub fn precise_memory_supported(&self) -> CallResult<bool> {
        self.process_info(sys::AMD_DBGAPI_PROCESS_INFO_PRECISE_MEMORY_SUPPORTED)
    }

    /// `AMD_DBGAPI_PROCESS_INFO_PRECISE_ALU_EXCEPTIONS_SUPPORTED`; false before 0.77.
    pub fn precise_alu_exceptions_supported(&self) -> CallResult<bool> {
        Ok(self.version().at_least(77)
            && self.process_info(sys::AMD_DBGAPI_PROCESS_INFO_PRECISE_ALU_EXCEPTIONS_SUPPORTED)?)
    }

    /// `AMD_DBGAPI_PROCESS_INFO_OS_ID`.
    pub fn os_id(&self) -> CallResult<i32> {
        self.renumbered_info(
            sys::AMD_DBGAPI_PROCESS_INFO_OS_ID,
            sys::v70::AMD_DBGAPI_PROCESS_INFO_OS_ID,
        )
    }

    /// `AMD_DBGAPI_PROCESS_INFO_CORE_STATE`, from 0.74 on. The process must be frozen.
    pub fn core_state(&self) -> CallResult<Vec<u8>> {
        self.renumbered_info(
            sys::AMD_DBGAPI_PROCESS_INFO_CORE_STATE,
            sys::v70::AMD_DBGAPI_PROCESS_INFO_OS_ID + 1,
        )
    }

    /// The byte order of [`core_state`](Self::core_state).
    pub fn core_state_is_big_endian(&self) -> CallResult<super::owned::IsBigEndian> {
        self.renumbered_info(
            sys::AMD_DBGAPI_PROCESS_INFO_CORE_STATE,
            sys::v70::AMD_DBGAPI_PROCESS_INFO_OS_ID + 1,
        )
    }

    /// `AMD_DBGAPI_ARCHITECTURE_INFO_BREAKPOINT_INSTRUCTION`.
    pub fn breakpoint_instruction(&self, id: ArchitectureId) -> CallResult<Vec<u8>> {
        let size = self.breakpoint_size(id)?;
        let query = sys::AMD_DBGAPI_ARCHITECTURE_INFO_BREAKPOINT_INSTRUCTION;
        let bytes: Allocated<u8> = ask!(self, amd_dbgapi_architecture_get_info, id, query)?;
        // SAFETY: dbgapi has just given the instruction's size.
        Ok(unsafe { bytes.elements(size) }.to_vec())
    }
}
