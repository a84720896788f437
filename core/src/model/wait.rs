//! What waves wait for, and what work waits behind them.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::hex::Hex;

/// An address in memory that several waves can reach.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Word {
    Global(u64),
    /// In the workgroup's LDS.
    Local(u64),
}

impl Word {
    pub(crate) fn plus(self, bytes: u64) -> Self {
        match self {
            Self::Global(address) => Self::Global(address.wrapping_add(bytes)),
            Self::Local(address) => Self::Local(address.wrapping_add(bytes)),
        }
    }
}

impl fmt::Display for Word {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Global(address) => write!(f, "{address:#x}"),
            Self::Local(address) => write!(f, "LDS+{address}"),
        }
    }
}

/// What the program calls an address.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Name {
    /// `status+20`.
    pub symbol: String,
    /// What kind of thing that is, where the symbol does not say: `argument 1`.
    pub origin: Option<String>,
}

/// A word as people read it: `status+20 (argument 1)`, or else its address.
pub(crate) fn label(word: Word, name: Option<&Name>) -> String {
    match name.map(|name| (&name.symbol, &name.origin)) {
        Some((symbol, Some(origin))) => format!("{symbol} ({origin})"),
        Some((symbol, None)) => symbol.clone(),
        None => word.to_string(),
    }
}

/// The values of a polled word that let a wave out of its loop.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Until {
    Is(u64),
    IsNot(u64),
    AtLeast(u64),
    AtMost(u64),
    BitsChange { mask: u64, from: u64 },
}

impl Until {
    pub(crate) fn admits(self, value: u64) -> bool {
        match self {
            Self::Is(wanted) => value == wanted,
            Self::IsNot(unwanted) => value != unwanted,
            Self::AtLeast(least) => value >= least,
            Self::AtMost(most) => value <= most,
            Self::BitsChange { mask, from } => value & mask != from,
        }
    }
}

/// It completes "until it is".
impl fmt::Display for Until {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Is(value) => write!(f, "{}", Number(value)),
            Self::IsNot(value) => write!(f, "not {}", Number(value)),
            Self::AtLeast(value) => write!(f, "at least {}", Number(value)),
            Self::AtMost(value) => write!(f, "at most {}", Number(value)),
            Self::BitsChange { mask, from: 0 } => write!(f, "set in a bit of {mask:#x}"),
            Self::BitsChange { mask, .. } => write!(f, "changed in a bit of {mask:#x}"),
        }
    }
}

/// A count in decimal, and what is more likely a pattern of bits in hexadecimal.
pub(crate) struct Number(pub(crate) u64);

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            ..0x1000_0000 => write!(f, "{}", self.0),
            bits => write!(f, "{bits:#x}"),
        }
    }
}

/// A word that a loop reads again and again.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Poll {
    pub word: Word,
    pub name: Option<Name>,
    pub value: u64,
    pub until: Option<Until>,
    /// Whether each attempt tries to swap a value in.
    pub is_lock: bool,
    /// Whether the load is neither atomic nor volatile.
    pub is_plain: bool,
}

impl Poll {
    pub(crate) fn label(&self) -> String {
        label(self.word, self.name.as_ref())
    }
}

impl fmt::Display for Poll {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, which holds {}", self.label(), Number(self.value))?;
        (self.until.iter()).try_for_each(|until| write!(f, ", until it is {until}"))
    }
}

/// A word that a wave added to before it began to wait.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Counter {
    pub word: Word,
    pub name: Option<Name>,
    pub value: u64,
    /// What the wave adds.
    pub step: i64,
    /// The instruction that adds, and a checksum of the calls that lead to it.
    pub site: (u64, u64),
    /// The value on finding which an arrival goes on to write the polled word.
    pub opens_at: Option<u64>,
}

/// Where a wave is heading, if nobody else writes memory.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Course {
    /// Round and round a loop, with nothing in sight that ends it.
    Stays,
    /// The same, but it stores or computes as it goes.
    Works,
    /// Round a loop until a count runs out.
    Counted,
    /// Round a loop until a deadline.
    Timed,
    /// Out of any loop that it is in.
    Leaves,
    /// Its code could not be followed.
    #[default]
    Unread,
}

/// What running a copy of a wave ahead has shown.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Rehearsal {
    pub course: Course,
    /// The loop's line.
    pub at: Option<Arc<str>>,
    /// Any of them can end the loop.
    pub polls: Vec<Poll>,
    /// The lanes that are still in the loop; 0 if that is not known.
    pub lanes: u64,
    /// The lanes that have left the loop with a lock or a polled word to write, and wait for the others.
    pub parked: u64,
    /// Other than its own stack.
    pub reads_memory: bool,
    pub reads_clock: bool,
    pub changes_memory: bool,
    /// Whether the loop has a workgroup barrier in it.
    pub meets: bool,
    pub sleeps: bool,
    /// Whether a comparison that could end the loop has a NaN in it.
    pub compares_nan: bool,
    /// Whether the word that it loads is one that it stores too.
    pub feeds_itself: bool,
    /// What the wave added to on its way here, if that is known.
    pub counters: Option<Vec<Counter>>,
    /// Whether it has the shape of the library's grid sync, and polls something else.
    pub is_impostor: bool,
}

/// An entry of `verdict.waits`: workgroups that wait in one place for one thing.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Waiters {
    pub kernel: Arc<str>,
    /// The user's line, or else `function+offset`.
    pub source: Arc<str>,
    pub workgroups: Vec<[u32; 3]>,
    pub address: Option<Hex>,
    pub symbol: Option<String>,
    pub value: Option<u64>,
    pub until: Option<String>,
    /// The lanes of the first such wave that are still in the loop.
    #[serde(default)]
    pub lanes: Option<Hex>,
    /// Whether they are known to wait in a barrier.
    #[serde(default)]
    pub barrier: bool,
}

/// An entry of `verdict.queued`: dispatches that were submitted and have not started.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Queued {
    pub kernel: Arc<str>,
    /// The kernel that holds them up, or else a few words on what does.
    pub behind: Arc<str>,
    pub count: u64,
    /// The addresses among their arguments.
    #[serde(skip)]
    pub pointers: Vec<(u64, u64)>,
}

impl Queued {
    /// What holds up a dispatch that is first in its queue.
    pub const ROOM: &str = "the work that occupies the GPU";
}
