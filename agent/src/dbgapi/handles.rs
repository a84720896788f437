//! The opaque handles by which dbgapi names things.

use std::fmt;

use amd_dbgapi_sys as sys;

/// Converts between one of our handle types and the C structure behind it.
pub trait Handle: Copy {
    type Raw: Copy + Default;
    /// As in `amd_dbgapi_LABEL_id_t`, and in dbgapi's log.
    const LABEL: &str;

    fn raw(self) -> Self::Raw;
    fn wrap(raw: Self::Raw) -> Self;
}

macro_rules! handles {
    ($($name:ident, $raw:ident, $label:literal;)*) => {$(
        #[doc = concat!("`", stringify!($raw), "`.")]
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u64);

        impl $name {
            /// The handle that names nothing.
            pub const NONE: Self = Self(0);

            /// Any number will do: dbgapi refuses one that names nothing.
            pub const fn from_number(number: u64) -> Self {
                Self(number)
            }

            /// The number in dbgapi's log.
            pub const fn number(self) -> u64 {
                self.0
            }
        }

        impl Handle for $name {
            type Raw = sys::$raw;
            const LABEL: &str = $label;

            fn raw(self) -> sys::$raw {
                sys::$raw { handle: self.0 }
            }

            fn wrap(raw: sys::$raw) -> Self {
                Self(raw.handle)
            }
        }

        impl super::journal::Argument for sys::$raw {
            fn word(&self) -> u64 {
                self.handle
            }

            fn subject(&self) -> Option<(&'static str, u64)> {
                Some(($label, self.handle))
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}_{}", $label, self.0)
            }
        }
    )*};
}

handles! {
    AddressClassId, amd_dbgapi_address_class_id_t, "address_class";
    AddressSpaceId, amd_dbgapi_address_space_id_t, "address_space";
    AgentId, amd_dbgapi_agent_id_t, "agent";
    ArchitectureId, amd_dbgapi_architecture_id_t, "architecture";
    CodeObjectId, amd_dbgapi_code_object_id_t, "code_object";
    DispatchId, amd_dbgapi_dispatch_id_t, "dispatch";
    DisplacedStepId, amd_dbgapi_displaced_stepping_id_t, "displaced_stepping";
    EventId, amd_dbgapi_event_id_t, "event";
    HostBreakpointId, amd_dbgapi_breakpoint_id_t, "breakpoint";
    ProcessId, amd_dbgapi_process_id_t, "process";
    QueueId, amd_dbgapi_queue_id_t, "queue";
    RegisterClassId, amd_dbgapi_register_class_id_t, "register_class";
    RegisterId, amd_dbgapi_register_id_t, "register";
    WatchpointId, amd_dbgapi_watchpoint_id_t, "watchpoint";
    WaveId, amd_dbgapi_wave_id_t, "wave";
    WorkgroupId, amd_dbgapi_workgroup_id_t, "workgroup";
}

impl AddressSpaceId {
    /// The global address space, which every architecture shares.
    pub const GLOBAL: Self = Self(1);
}
