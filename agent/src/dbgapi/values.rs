//! dbgapi's enumerations and bit sets, as integers that can hold values we have never seen.

use std::fmt;
use std::ops::BitOr;

use amd_dbgapi_sys as sys;

use super::signature::{Family, Kind};

macro_rules! open_integer {
    ($is_bits:literal, $name:ident($raw:ident) { $($variant:ident = $constant:ident,)* }) => {
        #[doc = concat!("`", stringify!($raw), "`.")]
        #[derive(Clone, Copy, PartialEq, Eq, Hash)]
        pub struct $name(#[doc(hidden)] pub sys::$raw);

        impl $name {
            $(
                #[doc = concat!("`", stringify!($constant), "`.")]
                pub const $variant: Self = Self(sys::$constant);
            )*

            pub(crate) const NAMES: &[(Self, &str)] = &[$((Self::$variant, stringify!($variant))),*];

            pub(super) const FAMILY: &Family = &Family {
                c_type: stringify!($raw),
                is_bits: $is_bits,
                constants: &[$((sys::$constant as i64, stringify!($constant))),*],
            };

            /// The value in C.
            pub fn number(self) -> i64 {
                self.0.into()
            }
        }

        impl super::owned::Answer for $name {
            type Raw = sys::$raw;
            const KIND: Kind = Kind::Constant(Self::FAMILY);

            fn convert(raw: sys::$raw) -> Self {
                Self(raw)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }
    };
}

macro_rules! enumerations {
    ($($name:ident($raw:ident) $body:tt)*) => {$(
        open_integer!(false, $name($raw) $body);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match Self::NAMES.iter().find(|row| row.0 == *self) {
                    Some((_, name)) => f.write_str(name),
                    None => write!(f, "{}({})", stringify!($name), self.0),
                }
            }
        }
    )*};
}

macro_rules! bit_sets {
    ($($name:ident($raw:ident) $body:tt)*) => {$(
        open_integer!(true, $name($raw) $body);

        impl $name {
            /// Whether the two sets share a bit.
            pub fn intersects(self, other: Self) -> bool {
                self.0 & other.0 != 0
            }
        }

        impl BitOr for $name {
            type Output = Self;

            fn bitor(self, other: Self) -> Self {
                Self(self.0 | other.0)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let set = Self::NAMES.iter().filter(|row| self.intersects(row.0));
                let mut names: Vec<String> = set.map(|row| row.1.to_owned()).collect();
                let unnamed = Self::NAMES.iter().fold(self.0, |rest, row| rest & !row.0.0);
                if unnamed != 0 {
                    names.push(format!("{unnamed:#x}"));
                }
                f.write_str(&if names.is_empty() { "NONE".to_owned() } else { names.join("|") })
            }
        }
    )*};
}

enumerations! {
    Status(amd_dbgapi_status_t) {
        SUCCESS = AMD_DBGAPI_STATUS_SUCCESS,
        ERROR = AMD_DBGAPI_STATUS_ERROR,
        FATAL = AMD_DBGAPI_STATUS_FATAL,
        NOT_IMPLEMENTED = AMD_DBGAPI_STATUS_ERROR_NOT_IMPLEMENTED,
        NOT_AVAILABLE = AMD_DBGAPI_STATUS_ERROR_NOT_AVAILABLE,
        NOT_SUPPORTED = AMD_DBGAPI_STATUS_ERROR_NOT_SUPPORTED,
        INVALID_ARGUMENT = AMD_DBGAPI_STATUS_ERROR_INVALID_ARGUMENT,
        INVALID_ARGUMENT_COMPATIBILITY = AMD_DBGAPI_STATUS_ERROR_INVALID_ARGUMENT_COMPATIBILITY,
        ALREADY_INITIALIZED = AMD_DBGAPI_STATUS_ERROR_ALREADY_INITIALIZED,
        NOT_INITIALIZED = AMD_DBGAPI_STATUS_ERROR_NOT_INITIALIZED,
        RESTRICTION = AMD_DBGAPI_STATUS_ERROR_RESTRICTION,
        ALREADY_ATTACHED = AMD_DBGAPI_STATUS_ERROR_ALREADY_ATTACHED,
        INVALID_ARCHITECTURE_ID = AMD_DBGAPI_STATUS_ERROR_INVALID_ARCHITECTURE_ID,
        ILLEGAL_INSTRUCTION = AMD_DBGAPI_STATUS_ERROR_ILLEGAL_INSTRUCTION,
        INVALID_CODE_OBJECT_ID = AMD_DBGAPI_STATUS_ERROR_INVALID_CODE_OBJECT_ID,
        INVALID_ELF_AMDGPU_MACHINE = AMD_DBGAPI_STATUS_ERROR_INVALID_ELF_AMDGPU_MACHINE,
        INVALID_PROCESS_ID = AMD_DBGAPI_STATUS_ERROR_INVALID_PROCESS_ID,
        PROCESS_EXITED = AMD_DBGAPI_STATUS_ERROR_PROCESS_EXITED,
        INVALID_AGENT_ID = AMD_DBGAPI_STATUS_ERROR_INVALID_AGENT_ID,
        INVALID_QUEUE_ID = AMD_DBGAPI_STATUS_ERROR_INVALID_QUEUE_ID,
        INVALID_DISPATCH_ID = AMD_DBGAPI_STATUS_ERROR_INVALID_DISPATCH_ID,
        INVALID_WAVE_ID = AMD_DBGAPI_STATUS_ERROR_INVALID_WAVE_ID,
        WAVE_NOT_STOPPED = AMD_DBGAPI_STATUS_ERROR_WAVE_NOT_STOPPED,
        WAVE_STOPPED = AMD_DBGAPI_STATUS_ERROR_WAVE_STOPPED,
        WAVE_OUTSTANDING_STOP = AMD_DBGAPI_STATUS_ERROR_WAVE_OUTSTANDING_STOP,
        WAVE_NOT_RESUMABLE = AMD_DBGAPI_STATUS_ERROR_WAVE_NOT_RESUMABLE,
        INVALID_DISPLACED_STEPPING_ID = AMD_DBGAPI_STATUS_ERROR_INVALID_DISPLACED_STEPPING_ID,
        DISPLACED_STEPPING_BUFFER_NOT_AVAILABLE = AMD_DBGAPI_STATUS_ERROR_DISPLACED_STEPPING_BUFFER_NOT_AVAILABLE,
        DISPLACED_STEPPING_ACTIVE = AMD_DBGAPI_STATUS_ERROR_DISPLACED_STEPPING_ACTIVE,
        RESUME_DISPLACED_STEPPING = AMD_DBGAPI_STATUS_ERROR_RESUME_DISPLACED_STEPPING,
        INVALID_WATCHPOINT_ID = AMD_DBGAPI_STATUS_ERROR_INVALID_WATCHPOINT_ID,
        NO_WATCHPOINT_AVAILABLE = AMD_DBGAPI_STATUS_ERROR_NO_WATCHPOINT_AVAILABLE,
        INVALID_REGISTER_CLASS_ID = AMD_DBGAPI_STATUS_ERROR_INVALID_REGISTER_CLASS_ID,
        INVALID_REGISTER_ID = AMD_DBGAPI_STATUS_ERROR_INVALID_REGISTER_ID,
        INVALID_LANE_ID = AMD_DBGAPI_STATUS_ERROR_INVALID_LANE_ID,
        INVALID_ADDRESS_CLASS_ID = AMD_DBGAPI_STATUS_ERROR_INVALID_ADDRESS_CLASS_ID,
        INVALID_ADDRESS_SPACE_ID = AMD_DBGAPI_STATUS_ERROR_INVALID_ADDRESS_SPACE_ID,
        MEMORY_ACCESS = AMD_DBGAPI_STATUS_ERROR_MEMORY_ACCESS,
        INVALID_ADDRESS_SPACE_CONVERSION = AMD_DBGAPI_STATUS_ERROR_INVALID_ADDRESS_SPACE_CONVERSION,
        INVALID_EVENT_ID = AMD_DBGAPI_STATUS_ERROR_INVALID_EVENT_ID,
        INVALID_BREAKPOINT_ID = AMD_DBGAPI_STATUS_ERROR_INVALID_BREAKPOINT_ID,
        CLIENT_CALLBACK = AMD_DBGAPI_STATUS_ERROR_CLIENT_CALLBACK,
        INVALID_CLIENT_PROCESS_ID = AMD_DBGAPI_STATUS_ERROR_INVALID_CLIENT_PROCESS_ID,
        SYMBOL_NOT_FOUND = AMD_DBGAPI_STATUS_ERROR_SYMBOL_NOT_FOUND,
        REGISTER_NOT_AVAILABLE = AMD_DBGAPI_STATUS_ERROR_REGISTER_NOT_AVAILABLE,
        INVALID_WORKGROUP_ID = AMD_DBGAPI_STATUS_ERROR_INVALID_WORKGROUP_ID,
        INCOMPATIBLE_PROCESS_STATE = AMD_DBGAPI_STATUS_ERROR_INCOMPATIBLE_PROCESS_STATE,
        PROCESS_FROZEN = AMD_DBGAPI_STATUS_ERROR_PROCESS_FROZEN,
        PROCESS_ALREADY_FROZEN = AMD_DBGAPI_STATUS_ERROR_PROCESS_ALREADY_FROZEN,
        PROCESS_NOT_FROZEN = AMD_DBGAPI_STATUS_ERROR_PROCESS_NOT_FROZEN,
    }
    AddressDependency(amd_dbgapi_segment_address_dependency_t) {
        NONE = AMD_DBGAPI_SEGMENT_ADDRESS_DEPENDENCE_NONE,
        LANE = AMD_DBGAPI_SEGMENT_ADDRESS_DEPENDENCE_LANE,
        WAVE = AMD_DBGAPI_SEGMENT_ADDRESS_DEPENDENCE_WAVE,
        WORKGROUP = AMD_DBGAPI_SEGMENT_ADDRESS_DEPENDENCE_WORKGROUP,
        AGENT = AMD_DBGAPI_SEGMENT_ADDRESS_DEPENDENCE_AGENT,
        PROCESS = AMD_DBGAPI_SEGMENT_ADDRESS_DEPENDENCE_PROCESS,
    }
    AddressSpaceAccess(amd_dbgapi_address_space_access_t) {
        ALL = AMD_DBGAPI_ADDRESS_SPACE_ACCESS_ALL,
        PROGRAM_CONSTANT = AMD_DBGAPI_ADDRESS_SPACE_ACCESS_PROGRAM_CONSTANT,
        DISPATCH_CONSTANT = AMD_DBGAPI_ADDRESS_SPACE_ACCESS_DISPATCH_CONSTANT,
    }
    AgentState(amd_dbgapi_agent_state_t) {
        SUPPORTED = AMD_DBGAPI_AGENT_STATE_SUPPORTED,
        NOT_SUPPORTED = AMD_DBGAPI_AGENT_STATE_NOT_SUPPORTED,
    }
    FenceScope(amd_dbgapi_dispatch_fence_scope_t) {
        NONE = AMD_DBGAPI_DISPATCH_FENCE_SCOPE_NONE,
        AGENT = AMD_DBGAPI_DISPATCH_FENCE_SCOPE_AGENT,
        SYSTEM = AMD_DBGAPI_DISPATCH_FENCE_SCOPE_SYSTEM,
    }
    InstructionKind(amd_dbgapi_instruction_kind_t) {
        UNKNOWN = AMD_DBGAPI_INSTRUCTION_KIND_UNKNOWN,
        SEQUENTIAL = AMD_DBGAPI_INSTRUCTION_KIND_SEQUENTIAL,
        DIRECT_BRANCH = AMD_DBGAPI_INSTRUCTION_KIND_DIRECT_BRANCH,
        DIRECT_BRANCH_CONDITIONAL = AMD_DBGAPI_INSTRUCTION_KIND_DIRECT_BRANCH_CONDITIONAL,
        INDIRECT_BRANCH_REGISTER_PAIR = AMD_DBGAPI_INSTRUCTION_KIND_INDIRECT_BRANCH_REGISTER_PAIR,
        INDIRECT_BRANCH_CONDITIONAL_REGISTER_PAIR = AMD_DBGAPI_INSTRUCTION_KIND_INDIRECT_BRANCH_CONDITIONAL_REGISTER_PAIR,
        DIRECT_CALL_REGISTER_PAIR = AMD_DBGAPI_INSTRUCTION_KIND_DIRECT_CALL_REGISTER_PAIR,
        INDIRECT_CALL_REGISTER_PAIRS = AMD_DBGAPI_INSTRUCTION_KIND_INDIRECT_CALL_REGISTER_PAIRS,
        TERMINATE = AMD_DBGAPI_INSTRUCTION_KIND_TERMINATE,
        TRAP = AMD_DBGAPI_INSTRUCTION_KIND_TRAP,
        HALT = AMD_DBGAPI_INSTRUCTION_KIND_HALT,
        BARRIER = AMD_DBGAPI_INSTRUCTION_KIND_BARRIER,
        SLEEP = AMD_DBGAPI_INSTRUCTION_KIND_SLEEP,
        SPECIAL = AMD_DBGAPI_INSTRUCTION_KIND_SPECIAL,
    }
    LogLevel(amd_dbgapi_log_level_t) {
        NONE = AMD_DBGAPI_LOG_LEVEL_NONE,
        FATAL_ERROR = AMD_DBGAPI_LOG_LEVEL_FATAL_ERROR,
        WARNING = AMD_DBGAPI_LOG_LEVEL_WARNING,
        INFO = AMD_DBGAPI_LOG_LEVEL_INFO,
        TRACE = AMD_DBGAPI_LOG_LEVEL_TRACE,
        VERBOSE = AMD_DBGAPI_LOG_LEVEL_VERBOSE,
    }
    Progress(amd_dbgapi_progress_t) {
        NORMAL = AMD_DBGAPI_PROGRESS_NORMAL,
        NO_FORWARD = AMD_DBGAPI_PROGRESS_NO_FORWARD,
    }
    QueueState(amd_dbgapi_queue_state_t) {
        VALID = AMD_DBGAPI_QUEUE_STATE_VALID,
        ERROR = AMD_DBGAPI_QUEUE_STATE_ERROR,
    }
    QueueType(amd_dbgapi_os_queue_type_t) {
        UNKNOWN = AMD_DBGAPI_OS_QUEUE_TYPE_UNKNOWN,
        HSA_AQL = AMD_DBGAPI_OS_QUEUE_TYPE_HSA_AQL,
        AMD_PM4 = AMD_DBGAPI_OS_QUEUE_TYPE_AMD_PM4,
        AMD_SDMA = AMD_DBGAPI_OS_QUEUE_TYPE_AMD_SDMA,
        AMD_SDMA_XGMI = AMD_DBGAPI_OS_QUEUE_TYPE_AMD_SDMA_XGMI,
    }
    ResumeMode(amd_dbgapi_resume_mode_t) {
        NORMAL = AMD_DBGAPI_RESUME_MODE_NORMAL,
        SINGLE_STEP = AMD_DBGAPI_RESUME_MODE_SINGLE_STEP,
    }
    RuntimeState(amd_dbgapi_runtime_state_t) {
        LOADED_SUCCESS = AMD_DBGAPI_RUNTIME_STATE_LOADED_SUCCESS,
        UNLOADED = AMD_DBGAPI_RUNTIME_STATE_UNLOADED,
        LOADED_ERROR_RESTRICTION = AMD_DBGAPI_RUNTIME_STATE_LOADED_ERROR_RESTRICTION,
    }
    WatchKind(amd_dbgapi_watchpoint_kind_t) {
        LOAD = AMD_DBGAPI_WATCHPOINT_KIND_LOAD,
        STORE_AND_RMW = AMD_DBGAPI_WATCHPOINT_KIND_STORE_AND_RMW,
        RMW = AMD_DBGAPI_WATCHPOINT_KIND_RMW,
        ALL = AMD_DBGAPI_WATCHPOINT_KIND_ALL,
    }
    WatchSharing(amd_dbgapi_watchpoint_share_kind_t) {
        UNSUPPORTED = AMD_DBGAPI_WATCHPOINT_SHARE_KIND_UNSUPPORTED,
        UNSHARED = AMD_DBGAPI_WATCHPOINT_SHARE_KIND_UNSHARED,
        SHARED = AMD_DBGAPI_WATCHPOINT_SHARE_KIND_SHARED,
    }
    WaveCreation(amd_dbgapi_wave_creation_t) {
        NORMAL = AMD_DBGAPI_WAVE_CREATION_NORMAL,
        STOP = AMD_DBGAPI_WAVE_CREATION_STOP,
    }
    WaveState(amd_dbgapi_wave_state_t) {
        RUN = AMD_DBGAPI_WAVE_STATE_RUN,
        SINGLE_STEP = AMD_DBGAPI_WAVE_STATE_SINGLE_STEP,
        STOP = AMD_DBGAPI_WAVE_STATE_STOP,
    }
}

bit_sets! {
    Exceptions(amd_dbgapi_exceptions_t) {
        NONE = AMD_DBGAPI_EXCEPTION_NONE,
        WAVE_ABORT = AMD_DBGAPI_EXCEPTION_WAVE_ABORT,
        WAVE_TRAP = AMD_DBGAPI_EXCEPTION_WAVE_TRAP,
        WAVE_MATH_ERROR = AMD_DBGAPI_EXCEPTION_WAVE_MATH_ERROR,
        WAVE_ILLEGAL_INSTRUCTION = AMD_DBGAPI_EXCEPTION_WAVE_ILLEGAL_INSTRUCTION,
        WAVE_MEMORY_VIOLATION = AMD_DBGAPI_EXCEPTION_WAVE_MEMORY_VIOLATION,
        WAVE_ADDRESS_ERROR = AMD_DBGAPI_EXCEPTION_WAVE_ADDRESS_ERROR,
        PACKET_DISPATCH_DIM_INVALID = AMD_DBGAPI_EXCEPTION_PACKET_DISPATCH_DIM_INVALID,
        PACKET_DISPATCH_GROUP_SEGMENT_SIZE_INVALID = AMD_DBGAPI_EXCEPTION_PACKET_DISPATCH_GROUP_SEGMENT_SIZE_INVALID,
        PACKET_DISPATCH_CODE_INVALID = AMD_DBGAPI_EXCEPTION_PACKET_DISPATCH_CODE_INVALID,
        PACKET_UNSUPPORTED = AMD_DBGAPI_EXCEPTION_PACKET_UNSUPPORTED,
        PACKET_DISPATCH_WORKGROUP_SIZE_INVALID = AMD_DBGAPI_EXCEPTION_PACKET_DISPATCH_WORKGROUP_SIZE_INVALID,
        PACKET_DISPATCH_REGISTER_COUNT_TOO_LARGE = AMD_DBGAPI_EXCEPTION_PACKET_DISPATCH_REGISTER_COUNT_TOO_LARGE,
        PACKET_VENDOR_UNSUPPORTED = AMD_DBGAPI_EXCEPTION_PACKET_VENDOR_UNSUPPORTED,
        QUEUE_PREEMPTION_ERROR = AMD_DBGAPI_EXCEPTION_QUEUE_PREEMPTION_ERROR,
    }
    RegisterProperties(amd_dbgapi_register_properties_t) {
        NONE = AMD_DBGAPI_REGISTER_PROPERTY_NONE,
        READONLY_BITS = AMD_DBGAPI_REGISTER_PROPERTY_READONLY_BITS,
        VOLATILE = AMD_DBGAPI_REGISTER_PROPERTY_VOLATILE,
        INVALIDATE_VOLATILE = AMD_DBGAPI_REGISTER_PROPERTY_INVALIDATE_VOLATILE,
    }
    StopReasons(amd_dbgapi_wave_stop_reasons_t) {
        NONE = AMD_DBGAPI_WAVE_STOP_REASON_NONE,
        BREAKPOINT = AMD_DBGAPI_WAVE_STOP_REASON_BREAKPOINT,
        WATCHPOINT = AMD_DBGAPI_WAVE_STOP_REASON_WATCHPOINT,
        SINGLE_STEP = AMD_DBGAPI_WAVE_STOP_REASON_SINGLE_STEP,
        FP_INPUT_DENORMAL = AMD_DBGAPI_WAVE_STOP_REASON_FP_INPUT_DENORMAL,
        FP_DIVIDE_BY_0 = AMD_DBGAPI_WAVE_STOP_REASON_FP_DIVIDE_BY_0,
        FP_OVERFLOW = AMD_DBGAPI_WAVE_STOP_REASON_FP_OVERFLOW,
        FP_UNDERFLOW = AMD_DBGAPI_WAVE_STOP_REASON_FP_UNDERFLOW,
        FP_INEXACT = AMD_DBGAPI_WAVE_STOP_REASON_FP_INEXACT,
        FP_INVALID_OPERATION = AMD_DBGAPI_WAVE_STOP_REASON_FP_INVALID_OPERATION,
        INT_DIVIDE_BY_0 = AMD_DBGAPI_WAVE_STOP_REASON_INT_DIVIDE_BY_0,
        DEBUG_TRAP = AMD_DBGAPI_WAVE_STOP_REASON_DEBUG_TRAP,
        ASSERT_TRAP = AMD_DBGAPI_WAVE_STOP_REASON_ASSERT_TRAP,
        TRAP = AMD_DBGAPI_WAVE_STOP_REASON_TRAP,
        MEMORY_VIOLATION = AMD_DBGAPI_WAVE_STOP_REASON_MEMORY_VIOLATION,
        ADDRESS_ERROR = AMD_DBGAPI_WAVE_STOP_REASON_ADDRESS_ERROR,
        ILLEGAL_INSTRUCTION = AMD_DBGAPI_WAVE_STOP_REASON_ILLEGAL_INSTRUCTION,
        ECC_ERROR = AMD_DBGAPI_WAVE_STOP_REASON_ECC_ERROR,
        FATAL_HALT = AMD_DBGAPI_WAVE_STOP_REASON_FATAL_HALT,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_from_a_newer_library_print_as_numbers() {
        assert_eq!(Status(-21).to_string(), "INVALID_WAVE_ID");
        assert_eq!(Status(-77).to_string(), "Status(-77)");
        assert_eq!(
            StopReasons(1 | 4 | 1 << 30).to_string(),
            "BREAKPOINT|SINGLE_STEP|0x40000000"
        );
        assert_eq!(StopReasons(0).to_string(), "NONE");
    }
}
