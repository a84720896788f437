//! The handles, enumerations and bit sets of `waveprobe::dbgapi`. The numbers are amd-dbgapi.h's.

use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::ops::BitOr;

use waveprobe::dbgapi::*;

use crate::promise::Auto;

macro_rules! handles {
    ($($type:ident),*) => {$(
        implements! { $type: Auto, Debug, Copy, Ord, Hash }
        methods! { $type:
            const fn from_number(number: u64) -> $type;
            const fn number(this: $type) -> u64;
        }
        assert!(matches!($type::from_number(0), $type::NONE));
        assert_eq!($type::from_number(u64::MAX).number(), u64::MAX);
        assert!($type::from_number(9) < $type::from_number(10));
    )*};
}

macro_rules! enumerations {
    ($($type:ident { $($name:ident = $number:literal,)* })*) => {$(
        implements! { $type: Auto, Debug, Display, Copy, Eq, Hash }
        methods! { $type: fn number(this: $type) -> i64; }
        $(
            assert!(matches!($type::$name, $type::$name), "it can be a pattern");
            assert_eq!($type::$name.number(), $number);
            assert_eq!($type::$name.to_string(), stringify!($name));
        )*
    )*};
}

macro_rules! bit_sets {
    ($($type:ident { $($name:ident = $number:literal,)* })*) => {$(
        enumerations! { $type { $($name = $number,)* } }
        implements! { $type: BitOr<Output = $type> }
        methods! { $type: fn intersects(this: $type, other: $type) -> bool; }
        let all = $type::NONE $(| $type::$name)*;
        assert_eq!(all.number(), [$($number),*].iter().sum::<i64>());
        $(assert_eq!(all.intersects($type::$name), $type::$name != $type::NONE);)*
    )*};
}

#[test]
fn handles_are_their_numbers() {
    handles! {
        AddressClassId, AddressSpaceId, AgentId, ArchitectureId, CodeObjectId, DispatchId,
        DisplacedStepId, EventId, HostBreakpointId, ProcessId, QueueId, RegisterClassId, RegisterId,
        WatchpointId, WaveId, WorkgroupId
    }
    assert!(matches!(
        AddressSpaceId::from_number(1),
        AddressSpaceId::GLOBAL
    ));
    assert!(matches!(Accessor::wave(WaveId::NONE), Accessor::HOST));
}

#[test]
fn enumerations_keep_their_names_and_numbers() {
    enumerations! {
        Status {
            SUCCESS = 0, ERROR = -1, FATAL = -2, NOT_IMPLEMENTED = -3, NOT_AVAILABLE = -4,
            NOT_SUPPORTED = -5, INVALID_ARGUMENT = -6, INVALID_ARGUMENT_COMPATIBILITY = -7,
            ALREADY_INITIALIZED = -8, NOT_INITIALIZED = -9, RESTRICTION = -10,
            ALREADY_ATTACHED = -11, INVALID_ARCHITECTURE_ID = -12, ILLEGAL_INSTRUCTION = -13,
            INVALID_CODE_OBJECT_ID = -14, INVALID_ELF_AMDGPU_MACHINE = -15,
            INVALID_PROCESS_ID = -16, PROCESS_EXITED = -17, INVALID_AGENT_ID = -18,
            INVALID_QUEUE_ID = -19, INVALID_DISPATCH_ID = -20, INVALID_WAVE_ID = -21,
            WAVE_NOT_STOPPED = -22, WAVE_STOPPED = -23, WAVE_OUTSTANDING_STOP = -24,
            WAVE_NOT_RESUMABLE = -25, INVALID_DISPLACED_STEPPING_ID = -26,
            DISPLACED_STEPPING_BUFFER_NOT_AVAILABLE = -27, DISPLACED_STEPPING_ACTIVE = -28,
            RESUME_DISPLACED_STEPPING = -29, INVALID_WATCHPOINT_ID = -30,
            NO_WATCHPOINT_AVAILABLE = -31, INVALID_REGISTER_CLASS_ID = -32,
            INVALID_REGISTER_ID = -33, INVALID_LANE_ID = -34, INVALID_ADDRESS_CLASS_ID = -35,
            INVALID_ADDRESS_SPACE_ID = -36, MEMORY_ACCESS = -37,
            INVALID_ADDRESS_SPACE_CONVERSION = -38, INVALID_EVENT_ID = -39,
            INVALID_BREAKPOINT_ID = -40, CLIENT_CALLBACK = -41, INVALID_CLIENT_PROCESS_ID = -42,
            SYMBOL_NOT_FOUND = -43, REGISTER_NOT_AVAILABLE = -44, INVALID_WORKGROUP_ID = -45,
            INCOMPATIBLE_PROCESS_STATE = -46, PROCESS_FROZEN = -47, PROCESS_ALREADY_FROZEN = -48,
            PROCESS_NOT_FROZEN = -49,
        }
        AddressDependency {
            NONE = 0, LANE = 1, WAVE = 2, WORKGROUP = 3, AGENT = 4, PROCESS = 5,
        }
        AddressSpaceAccess {
            ALL = 1, PROGRAM_CONSTANT = 2, DISPATCH_CONSTANT = 3,
        }
        AgentState {
            SUPPORTED = 1, NOT_SUPPORTED = 2,
        }
        FenceScope {
            NONE = 0, AGENT = 1, SYSTEM = 2,
        }
        InstructionKind {
            UNKNOWN = 0, SEQUENTIAL = 1, DIRECT_BRANCH = 2, DIRECT_BRANCH_CONDITIONAL = 3,
            INDIRECT_BRANCH_REGISTER_PAIR = 4, INDIRECT_BRANCH_CONDITIONAL_REGISTER_PAIR = 5,
            DIRECT_CALL_REGISTER_PAIR = 6, INDIRECT_CALL_REGISTER_PAIRS = 7, TERMINATE = 8,
            TRAP = 9, HALT = 10, BARRIER = 11, SLEEP = 12, SPECIAL = 13,
        }
        LogLevel {
            NONE = 0, FATAL_ERROR = 1, WARNING = 2, INFO = 3, TRACE = 4, VERBOSE = 5,
        }
        Progress {
            NORMAL = 0, NO_FORWARD = 1,
        }
        QueueState {
            VALID = 1, ERROR = 2,
        }
        QueueType {
            UNKNOWN = 0, HSA_AQL = 1, AMD_PM4 = 257, AMD_SDMA = 513, AMD_SDMA_XGMI = 514,
        }
        ResumeMode {
            NORMAL = 0, SINGLE_STEP = 1,
        }
        RuntimeState {
            LOADED_SUCCESS = 1, UNLOADED = 2, LOADED_ERROR_RESTRICTION = 3,
        }
        WatchKind {
            LOAD = 1, STORE_AND_RMW = 2, RMW = 3, ALL = 4,
        }
        WatchSharing {
            UNSUPPORTED = 0, UNSHARED = 1, SHARED = 2,
        }
        WaveCreation {
            NORMAL = 0, STOP = 1,
        }
        WaveState {
            RUN = 1, SINGLE_STEP = 2, STOP = 3,
        }
    }
}

#[test]
fn bit_sets_keep_their_names_and_numbers() {
    bit_sets! {
        Exceptions {
            NONE = 0, WAVE_ABORT = 1, WAVE_TRAP = 2, WAVE_MATH_ERROR = 4,
            WAVE_ILLEGAL_INSTRUCTION = 8, WAVE_MEMORY_VIOLATION = 16, WAVE_ADDRESS_ERROR = 32,
            PACKET_DISPATCH_DIM_INVALID = 65536,
            PACKET_DISPATCH_GROUP_SEGMENT_SIZE_INVALID = 131072,
            PACKET_DISPATCH_CODE_INVALID = 262144, PACKET_UNSUPPORTED = 1048576,
            PACKET_DISPATCH_WORKGROUP_SIZE_INVALID = 2097152,
            PACKET_DISPATCH_REGISTER_COUNT_TOO_LARGE = 4194304, PACKET_VENDOR_UNSUPPORTED = 8388608,
            QUEUE_PREEMPTION_ERROR = -2147483648,
        }
        RegisterProperties {
            NONE = 0, READONLY_BITS = 1, VOLATILE = 2, INVALIDATE_VOLATILE = 4,
        }
        StopReasons {
            NONE = 0, BREAKPOINT = 1, WATCHPOINT = 2, SINGLE_STEP = 4, FP_INPUT_DENORMAL = 8,
            FP_DIVIDE_BY_0 = 16, FP_OVERFLOW = 32, FP_UNDERFLOW = 64, FP_INEXACT = 128,
            FP_INVALID_OPERATION = 256, INT_DIVIDE_BY_0 = 512, DEBUG_TRAP = 1024,
            ASSERT_TRAP = 2048, TRAP = 4096, MEMORY_VIOLATION = 8192, ADDRESS_ERROR = 16384,
            ILLEGAL_INSTRUCTION = 32768, ECC_ERROR = 65536, FATAL_HALT = 131072,
        }
    }
}
