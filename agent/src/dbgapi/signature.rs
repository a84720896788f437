//! What each parameter of each function of dbgapi is, so that any call can be put into words.

use std::collections::HashMap;
use std::sync::LazyLock;

use amd_dbgapi_sys as sys;

use super::handles::Handle;
use super::owned::Answer;
use super::*;

pub use super::queries::all as queries;

/// What every constant's name begins with.
pub const PREFIX: &str = "AMD_DBGAPI_";

/// The constants of one enumeration.
#[derive(Debug, PartialEq, Eq)]
pub struct Family {
    pub c_type: &'static str,
    pub is_bits: bool,
    pub constants: &'static [(i64, &'static str)],
}

impl Family {
    /// The constants that make up `value`, if they make up all of it.
    pub fn names(&self, value: i64) -> Option<Vec<&'static str>> {
        let is_part = |bit: i64| bit == value || (self.is_bits && bit & value != 0);
        let parts = || self.constants.iter().filter(|row| is_part(row.0));
        let whole = parts().map(|row| row.0).reduce(|a, b| a | b)?;
        (whole == value).then(|| parts().map(|row| row.1).collect())
    }
}

/// One query of a `get_info` function.
#[derive(Debug, PartialEq, Eq)]
pub struct Query {
    pub function: &'static str,
    pub number: u32,
    pub name: &'static str,
    pub answer: Kind,
}

/// What a call stores through a pointer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Handle(&'static str),
    Numbers {
        bytes: usize,
        count: usize,
    },
    Constant(&'static Family),
    Text,
    /// As many handles as the parameter before says.
    List(&'static str),
    /// As many bytes as the parameter before says.
    Bytes,
    /// Whatever the call's query gives.
    Answer,
    Other,
}

/// A parameter.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    Handle(&'static str),
    Number,
    Constant(&'static Family),
    Query,
    /// A pointer that dbgapi only hands back.
    Opaque,
    /// A pointer to one or more of the client's functions.
    Callbacks,
    /// A pointer to a size that is passed in and out.
    Size,
    /// A pointer to as many bytes as the parameter before says.
    Input,
    /// A pointer to the bytes under a breakpoint.
    Saved,
    Out(Kind),
}

/// `amd_dbgapi_event_kind_t`, which [`EventKind`] gives with its subject.
pub(super) struct RawEventKind;

impl Answer for RawEventKind {
    type Raw = u32;
    const KIND: Kind = {
        macro_rules! constants {
            ($($name:ident)*) => { &[$((sys::$name as i64, stringify!($name))),*] };
        }
        Kind::Constant(&Family {
            c_type: "amd_dbgapi_event_kind_t",
            is_bits: false,
            constants: constants!(AMD_DBGAPI_EVENT_KIND_NONE AMD_DBGAPI_EVENT_KIND_WAVE_STOP
                AMD_DBGAPI_EVENT_KIND_WAVE_COMMAND_TERMINATED
                AMD_DBGAPI_EVENT_KIND_CODE_OBJECT_LIST_UPDATED
                AMD_DBGAPI_EVENT_KIND_BREAKPOINT_RESUME AMD_DBGAPI_EVENT_KIND_RUNTIME
                AMD_DBGAPI_EVENT_KIND_QUEUE_ERROR),
        })
    };

    fn convert(_: u32) -> Self {
        Self
    }
}

/// The statuses, as C names them.
pub const STATUSES: &Family = Status::FAMILY;

const fn id<H: Handle>() -> Shape {
    Shape::Handle(H::LABEL)
}

const fn out<A: Answer>() -> Shape {
    Shape::Out(A::KIND)
}

const fn list<H: Handle>() -> Shape {
    Shape::Out(Kind::List(H::LABEL))
}

/// A function that a later version gave more parameters has a row for each form, oldest first.
#[rustfmt::skip]
const TABLE: &[(&str, &[Shape])] = {
    use Shape::{Callbacks, Constant, Input, Number, Opaque, Out, Saved, Size};
    const PROCESS: Shape = id::<ProcessId>();
    const ARCH: Shape = id::<ArchitectureId>();
    const WAVE: Shape = id::<WaveId>();
    const REGISTER: Shape = id::<RegisterId>();
    const SPACE: Shape = id::<AddressSpaceId>();
    const WIDE: Shape = out::<u64>();
    const FLAG: Shape = out::<bool>();
    const fn info<H: Handle>() -> [Shape; 4] {
        [id::<H>(), Shape::Query, Number, Out(Kind::Answer)]
    }
    &[
        ("address_class_get_info", &info::<AddressClassId>()),
        ("address_dependency", &[SPACE, Number, out::<AddressDependency>()]),
        ("address_dependency", &[PROCESS, WAVE, SPACE, Number, out::<AddressDependency>()]),
        ("address_is_in_address_class", &[WAVE, Number, SPACE, Number, id::<AddressClassId>(), FLAG]),
        ("address_space_get_info", &info::<AddressSpaceId>()),
        ("agent_get_info", &info::<AgentId>()),
        ("architecture_address_class_list", &[ARCH, WIDE, list::<AddressClassId>()]),
        ("architecture_address_space_list", &[ARCH, WIDE, list::<AddressSpaceId>()]),
        ("architecture_get_info", &info::<ArchitectureId>()),
        ("architecture_register_class_get_info", &info::<RegisterClassId>()),
        ("architecture_register_class_list", &[ARCH, WIDE, list::<RegisterClassId>()]),
        ("architecture_register_list", &[ARCH, WIDE, list::<RegisterId>()]),
        ("breakpoint_get_info", &info::<HostBreakpointId>()),
        ("classify_instruction", &[ARCH, Number, Size, Input, out::<InstructionKind>(), FLAG, Out(Kind::Other)]),
        ("code_object_get_info", &info::<CodeObjectId>()),
        ("convert_address_space", &[WAVE, Number, SPACE, Number, SPACE, WIDE, WIDE]),
        ("convert_address_space", &[PROCESS, WAVE, Number, SPACE, Number, SPACE, WIDE, WIDE]),
        ("disassemble_instruction", &[ARCH, Number, Size, Input, out::<String>(), Opaque, Callbacks]),
        ("dispatch_get_info", &info::<DispatchId>()),
        ("displaced_stepping_complete", &[WAVE, id::<DisplacedStepId>()]),
        ("displaced_stepping_get_info", &info::<DisplacedStepId>()),
        ("displaced_stepping_start", &[WAVE, Saved, out::<DisplacedStepId>()]),
        ("dwarf_address_class_to_address_class", &[ARCH, Number, out::<AddressClassId>()]),
        ("dwarf_address_space_to_address_space", &[ARCH, Number, out::<AddressSpaceId>()]),
        ("dwarf_register_to_register", &[ARCH, Number, out::<RegisterId>()]),
        ("event_get_info", &info::<EventId>()),
        ("event_processed", &[id::<EventId>()]),
        ("get_architecture", &[Number, out::<ArchitectureId>()]),
        ("get_status_string", &[Constant(STATUSES), out::<String>()]),
        ("initialize", &[Callbacks]),
        ("prefetch_register", &[WAVE, REGISTER, Number]),
        ("process_agent_list", &[PROCESS, WIDE, list::<AgentId>(), FLAG]),
        ("process_attach", &[Opaque, out::<ProcessId>()]),
        ("process_code_object_list", &[PROCESS, WIDE, list::<CodeObjectId>(), FLAG]),
        ("process_detach", &[PROCESS]),
        ("process_dispatch_list", &[PROCESS, WIDE, list::<DispatchId>(), FLAG]),
        ("process_freeze", &[PROCESS]),
        ("process_get_info", &info::<ProcessId>()),
        ("process_next_pending_event", &[PROCESS, out::<EventId>(), out::<RawEventKind>()]),
        ("process_queue_list", &[PROCESS, WIDE, list::<QueueId>(), FLAG]),
        ("process_set_progress", &[PROCESS, Constant(Progress::FAMILY)]),
        ("process_set_wave_creation", &[PROCESS, Constant(WaveCreation::FAMILY)]),
        ("process_unfreeze", &[PROCESS]),
        ("process_wave_list", &[PROCESS, WIDE, list::<WaveId>(), FLAG]),
        ("process_workgroup_list", &[PROCESS, WIDE, list::<WorkgroupId>(), FLAG]),
        ("queue_get_info", &info::<QueueId>()),
        ("queue_packet_list", &[id::<QueueId>(), WIDE, WIDE, WIDE, Out(Kind::Other)]),
        ("read_memory", &[PROCESS, WAVE, Number, SPACE, Number, Size, Out(Kind::Bytes)]),
        ("read_register", &[WAVE, REGISTER, Number, Number, Out(Kind::Bytes)]),
        ("register_get_info", &info::<RegisterId>()),
        ("register_is_in_register_class", &[id::<RegisterClassId>(), REGISTER, FLAG]),
        ("remove_watchpoint", &[id::<WatchpointId>()]),
        ("report_breakpoint_hit", &[id::<HostBreakpointId>(), Opaque, FLAG]),
        ("set_alu_exceptions_precision", &[PROCESS, Number]),
        ("set_log_level", &[Constant(LogLevel::FAMILY)]),
        ("set_memory_precision", &[PROCESS, Number]),
        ("set_watchpoint", &[PROCESS, Number, Number, Constant(WatchKind::FAMILY), out::<WatchpointId>()]),
        ("watchpoint_get_info", &info::<WatchpointId>()),
        ("wave_get_info", &info::<WaveId>()),
        ("wave_register_exists", &[WAVE, REGISTER, FLAG]),
        ("wave_register_list", &[WAVE, WIDE, list::<RegisterId>()]),
        ("wave_resume", &[WAVE, Constant(ResumeMode::FAMILY), Constant(Exceptions::FAMILY)]),
        ("wave_stop", &[WAVE]),
        ("workgroup_get_info", &info::<WorkgroupId>()),
        ("write_memory", &[PROCESS, WAVE, Number, SPACE, Number, Size, Input]),
        ("write_register", &[WAVE, REGISTER, Number, Number, Input]),
    ]
};

/// The parameters of `function`, in the oldest form that has at least `count`.
pub(super) fn of(function: &str, count: usize) -> &'static [Shape] {
    static FORMS: LazyLock<HashMap<&str, Vec<&[Shape]>>> = LazyLock::new(|| {
        let mut forms = HashMap::<_, Vec<_>>::new();
        for &(name, shapes) in TABLE {
            forms.entry(name).or_default().push(shapes);
        }
        forms
    });
    let forms = FORMS.get(function.trim_start_matches("amd_dbgapi_"));
    let form = forms.into_iter().flatten().find(|it| it.len() >= count);
    form.copied().unwrap_or_default()
}

/// The query of `function` with this number, if the loaded library numbers it as 0.77 does.
pub(super) fn query(function: &str, number: u64) -> Option<&'static Query> {
    let is_renumbered = function == "amd_dbgapi_process_get_info"
        && number >= sys::v70::AMD_DBGAPI_PROCESS_INFO_OS_ID.into()
        && super::library::minor_version() < 77;
    let is_it = |it: &&Query| u64::from(it.number) == number && it.function == function;
    queries().find(is_it).filter(|_| !is_renumbered)
}
