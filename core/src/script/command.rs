//! What a line of a script can say. Expressions stay text, whose syntax has been checked.

use std::fmt;
use std::time::Duration;

use crate::code::BreakSpec;
use crate::model::dispatch::Coordinates;
use crate::model::stop::Stop;
use crate::model::value::ScalarType;

#[derive(Debug, Clone, PartialEq)]
pub enum Command {
    /// The words of `run` or `exec`, beginning with that.
    Launch(Vec<String>),
    /// The arguments of `hipcc`.
    Compile(Vec<String>),
    RequireGpus(usize),
    RequireFaults,
    /// With no location, at every site.
    Break {
        location: Option<BreakSpec>,
        condition: Option<String>,
        once: bool,
    },
    Watch(Access, String),
    /// With no number, all.
    Delete(Vec<u32>),
    Continue,
    Wait(usize),
    Resume(Option<WaveName>),
    Interrupt,
    Hold(Duration),
    Lock(bool),
    Step(Stride, u32),
    Finish,
    Wave(Option<WaveName>),
    Lane(Option<usize>),
    Frame(Option<usize>),
    /// Towards the kernel, by this many frames.
    Up(isize),
    Print(Format, String),
    Expect(String),
    /// What the last command printed holds this text.
    ExpectText(String),
    /// The target and the value.
    Set(String, String),
    Store(ScalarType, Address, String),
    Examine {
        count: usize,
        element: ScalarType,
        format: Format,
        address: Address,
    },
    /// This many instructions on each side of the pc.
    Disassemble(usize),
    Backtrace,
    /// With the names that follow the topic.
    Info(Topic, Vec<String>),
    Capture(String),
    Echo(String),
    Help(Option<String>),
    Quit,
    EveryWave(Box<Command>),
    EveryLane(Box<Command>),
}

impl Command {
    /// Whether it says how to start the work, and so is for `check` alone.
    pub fn is_header(&self) -> bool {
        use Command::{Compile, Launch, RequireFaults, RequireGpus};
        matches!(
            self,
            Launch(_) | Compile(_) | RequireGpus(_) | RequireFaults
        )
    }

    /// Whether the work starts at it, if it has not yet.
    pub fn starts_work(&self) -> bool {
        use Command::{Continue, Hold, Interrupt, Resume, Wait};
        matches!(self, Continue | Wait(_) | Resume(_) | Interrupt | Hold(_))
    }
}

/// The accesses that a watchpoint stops after.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Write,
    Read,
    Any,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stride {
    Instruction,
    /// To the next line, into calls.
    Into,
    /// To the next line of this function.
    Over,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Natural,
    Hexadecimal,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Topic {
    Waves,
    Lanes,
    Dispatches,
    Barriers,
    Registers,
    Locals,
    Args,
    Breakpoints,
}

/// An address space, as ROCgdb names it before a `#`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Segment {
    Generic,
    Global,
    Local,
    Private,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Address {
    pub segment: Segment,
    pub expression: String,
}

/// `[GPU:]X,Y,Z/N`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct WaveName {
    pub gpu: Option<usize>,
    pub workgroup: [u32; 3],
    pub number: u32,
}

impl WaveName {
    /// `None` for a wave that started before the probe attached.
    pub fn of(stop: &Stop) -> Option<Self> {
        Some(Self {
            gpu: Some(stop.gpu).filter(|&gpu| gpu > 0),
            workgroup: stop.workgroup?,
            number: stop.wave?,
        })
    }

    pub fn fits(&self, stop: &Stop) -> bool {
        self.gpu.is_none_or(|gpu| gpu == stop.gpu)
            && (stop.workgroup, stop.wave) == (Some(self.workgroup), Some(self.number))
    }
}

impl fmt::Display for WaveName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.gpu.iter().try_for_each(|gpu| write!(f, "{gpu}:"))?;
        write!(f, "{}/{}", Coordinates(self.workgroup), self.number)
    }
}
