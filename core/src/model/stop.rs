//! One stop of one wave, and what was read from it.

use std::fmt;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::hex::Hex;
use super::value::{ScalarType, Value};
use super::variable::Change;

/// Why a wave stopped.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Reason {
    /// It reached a breakpoint.
    Breakpoint,
    /// It finished a step.
    Step,
    /// It touched watched memory.
    Watchpoint,
    /// The probe asked it to.
    Requested,
    /// It ran `__builtin_debugtrap`, and can go on.
    DebugTrap,
    /// It touched memory that is not mapped for it.
    MemoryViolation,
    /// It used an address outside every aperture.
    AddressError,
    /// It ran an instruction that does not exist.
    IllegalInstruction,
    /// It failed an `assert`, or ran `abort` or `__builtin_trap`.
    AssertTrap,
    /// It ran some other `s_trap`.
    Trap,
    /// It raised an arithmetic exception that was enabled.
    MathError,
    /// Memory was found corrupt.
    EccError,
    /// The hardware halted it, or dbgapi gave a reason that we do not know.
    FatalHalt,
}

impl Reason {
    /// Whether the wave cannot go on.
    pub fn is_fault(self) -> bool {
        use Reason::{Breakpoint, DebugTrap, Requested, Step, Watchpoint};
        !matches!(self, Breakpoint | Step | Watchpoint | Requested | DebugTrap)
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Where a wave's pc lies with respect to barriers, inferred from the code around it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Place {
    /// On `ds_gws_barrier`.
    Gws,
    /// On the wait that follows `ds_gws_barrier`.
    GwsWait,
    /// In the loop that polls a grid barrier's counter.
    GridPoll,
    /// At one of the two `s_barrier` of a grid sync, waiting for the rest of its workgroup.
    GridWorkgroupBarrier,
    /// Elsewhere inside a grid sync.
    InGridSync,
    /// At an `s_barrier` that belongs to no grid sync.
    WorkgroupBarrier,
    /// In no barrier.
    Outside,
    /// In code that we cannot read or judge.
    Unknown,
}

impl Place {
    /// Whether the wave is the one that waits for the other workgroups.
    pub fn is_grid_step(self) -> bool {
        matches!(self, Self::Gws | Self::GwsWait | Self::GridPoll)
    }

    /// Whether the wave waits for the other waves of its workgroup.
    pub fn is_workgroup_barrier(self) -> bool {
        matches!(self, Self::GridWorkgroupBarrier | Self::WorkgroupBarrier)
    }
}

/// One frame of a backtrace, inlined or called.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Frame {
    /// The demangled name.
    pub function: String,
    /// `file:line`, where there is debug information.
    pub source: Option<String>,
}

impl Frame {
    #[doc(hidden)]
    pub fn new(function: String, source: Option<String>) -> Self {
        Self { function, source }
    }
}

/// A captured register.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Register {
    /// Every lane, whatever `exec` says.
    Vector(Vec<u32>),
    /// A number for 32 bits; hexadecimal for 64, which are all masks and addresses.
    Scalar(Value),
}

/// Something for each lane of a wave; `None` for an inactive one.
pub type Lanes<T> = Vec<Option<T>>;

/// One stop of one wave. It serialises as an entry of a result's `stops`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Stop {
    #[doc(hidden)]
    pub location: Arc<str>,
    #[doc(hidden)]
    pub reason: Reason,
    #[doc(hidden)]
    pub gpu: usize,
    /// The next four are unknown for a wave that started before the probe attached.
    #[doc(hidden)]
    pub kernel: Option<Arc<str>>,
    #[doc(hidden)]
    pub dispatch: Option<u64>,
    #[doc(hidden)]
    pub workgroup: Option<[u32; 3]>,
    #[doc(hidden)]
    pub wave: Option<u32>,
    #[doc(hidden)]
    pub pc: Hex,
    #[doc(hidden)]
    pub instruction: Option<Arc<str>>,
    #[doc(hidden)]
    pub place: Place,
    #[doc(hidden)]
    pub source: Option<Arc<str>>,
    #[doc(hidden)]
    pub lanes: usize,
    #[doc(hidden)]
    pub exec: Hex,
    #[doc(hidden)]
    pub values: IndexMap<Arc<str>, Lanes<Value>>,
    /// The variables that some lane lacks, each with the reason.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    #[doc(hidden)]
    pub unavailable: IndexMap<Arc<str>, String>,
    /// The lanes that met the breakpoint's condition.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[doc(hidden)]
    pub matched: Option<Hex>,
    /// What a watchpoint saw.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[doc(hidden)]
    pub changes: Vec<Change>,
    /// The arithmetic exceptions of a `math-error`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[doc(hidden)]
    pub exceptions: Vec<String>,
    #[doc(hidden)]
    pub work_items: Arc<[Option<[u16; 3]>]>,
    /// `None` for a register that the wave was not given.
    #[doc(hidden)]
    pub registers: IndexMap<Arc<str>, Option<Register>>,
    /// The workgroup's LDS, in words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[doc(hidden)]
    pub lds: Option<Arc<[u32]>>,
    /// What the text reads the LDS as.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[doc(hidden)]
    pub lds_type: Option<ScalarType>,
    /// Whether variables were asked for, so that the text lists the stop even beside a dump.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[doc(hidden)]
    pub show_values: bool,
    /// Whether the text was asked to give the backtrace.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[doc(hidden)]
    pub show_frames: bool,
    #[doc(hidden)]
    pub frames: Arc<[Frame]>,
    /// Why the backtrace ends before the kernel.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[doc(hidden)]
    pub frames_incomplete: Option<String>,
    /// The pc and the call in each caller, as addresses in the code object.
    #[serde(skip)]
    #[doc(hidden)]
    pub calls: Arc<[u64]>,
}

impl Stop {
    /// Sorts waves by GPU, dispatch, workgroup (x fastest) and number.
    #[doc(hidden)]
    pub fn order(&self) -> impl Ord + use<> {
        let workgroup = self.workgroup.map(|[x, y, z]| [z, y, x]);
        (self.gpu, self.dispatch, workgroup, self.wave)
    }

    #[doc(hidden)]
    pub fn position(&self) -> super::survey::Position {
        (self.pc.0, Arc::clone(&self.calls))
    }

    /// The breakpoint or watchpoint as it was named, or else the site or `function+offset`.
    pub fn location(&self) -> &str {
        &self.location
    }

    /// Why the wave stopped.
    pub fn reason(&self) -> Reason {
        self.reason
    }

    /// The GPU's index.
    pub fn gpu(&self) -> usize {
        self.gpu
    }

    /// The kernel's name. Like [`workgroup`](Self::workgroup) and [`wave`](Self::wave), it is
    /// unknown for a wave that started before the probe attached, unless `HSA_ENABLE_DEBUG=1`.
    pub fn kernel(&self) -> Option<&str> {
        self.kernel.as_deref()
    }

    /// The workgroup's coordinates in the grid.
    pub fn workgroup(&self) -> Option<[u32; 3]> {
        self.workgroup
    }

    /// The wave's number in its workgroup.
    pub fn wave(&self) -> Option<u32> {
        self.wave
    }

    /// The address of the next instruction; at a breakpoint, the breakpoint's own.
    pub fn pc(&self) -> u64 {
        self.pc.0
    }

    /// The instruction at the pc, as it was before any patching.
    pub fn instruction(&self) -> Option<&str> {
        self.instruction.as_deref()
    }

    /// Whether the pc is in a barrier.
    pub fn place(&self) -> Place {
        self.place
    }

    /// `file:line` of the innermost frame that is in the user's code.
    pub fn source(&self) -> Option<&str> {
        self.source.as_deref()
    }

    /// How many lanes the wave has, active or not.
    pub fn lanes(&self) -> usize {
        self.lanes
    }

    /// The mask of active lanes.
    pub fn exec(&self) -> u64 {
        self.exec.0
    }

    /// The mask of lanes that met the breakpoint's condition, if it has one.
    pub fn matched(&self) -> Option<u64> {
        self.matched.map(|mask| mask.0)
    }

    /// Why a variable that was to be shown has no [value](Self::value), such as `optimised out`.
    pub fn unavailable(&self, name: &str) -> Option<&str> {
        self.unavailable.get(name).map(String::as_str)
    }

    /// A variable of the site, or one that was to be shown, for each lane; `None` for an inactive
    /// lane. A member or an element has its own name, such as `p.a[1]`.
    pub fn value(&self, name: &str) -> Option<&[Option<Value>]> {
        self.values.get(name).map(Vec::as_slice)
    }

    /// Each lane's work-item id in its workgroup; `None` for an inactive lane.
    pub fn work_items(&self) -> impl ExactSizeIterator<Item = Option<[u32; 3]>> {
        self.work_items
            .iter()
            .map(|item| item.map(|item| item.map(u32::from)))
    }

    /// Every lane of a vector register that was captured (see [`Show`](crate::Show)).
    pub fn vector(&self, register: &str) -> Option<&[u32]> {
        match self.registers.get(register)? {
            Some(Register::Vector(lanes)) => Some(lanes),
            _ => None,
        }
    }

    /// A scalar register that was captured.
    pub fn scalar(&self, register: &str) -> Option<u64> {
        match self.registers.get(register)? {
            Some(Register::Scalar(value)) => value.as_integer()?.try_into().ok(),
            _ => None,
        }
    }

    /// The workgroup's LDS in words, if it was captured.
    pub fn lds(&self) -> Option<&[u32]> {
        self.lds.as_deref()
    }

    /// The backtrace, innermost first.
    pub fn frames(&self) -> &[Frame] {
        &self.frames
    }

    /// Why the backtrace ends before the kernel, if it does.
    pub fn frames_incomplete(&self) -> Option<&str> {
        self.frames_incomplete.as_deref()
    }
}
