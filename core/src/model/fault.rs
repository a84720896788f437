//! Why a wave faulted.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    StackOverflow,
    BadCall,
    PlainLaunch,
    BadAddress,
}

/// What the stopped waves show of a fault's cause.
#[derive(Debug, Clone)]
pub enum Clue {
    Overflow {
        function: String,
        /// Where it calls itself, or a function that leads back to it.
        recursion: Option<Arc<str>>,
        /// Bytes for each lane: how far the stack pointer has gone, and how far it may.
        used: u64,
        limit: u64,
        /// The size of a frame, if the function calls nothing else that leads back to it.
        frame: Option<u64>,
        /// Those whose stacks have overflowed, which need not be those that faulted.
        workgroups: Vec<[u32; 3]>,
    },
    Call {
        target: u64,
        /// The caller's name, and its line or offset.
        function: String,
        at: String,
    },
    PlainLaunch {
        kernel: Arc<str>,
        uses_gws: bool,
    },
    Access(Access),
}

/// The memory access that a wave made just before it stopped.
#[derive(Debug, Clone)]
pub struct Access {
    /// `reads`, `writes` or `updates`.
    pub verb: &'static str,
    /// The scalar address that each lane's offset is added to, if there is one.
    pub base: Option<u64>,
    /// Of the active lanes whose registers still tell.
    pub lanes: Vec<LaneAddress>,
    /// The kernel's pointers, each with its name.
    pub arguments: Vec<(String, u64)>,
}

#[derive(Debug, Clone, Copy)]
pub struct LaneAddress {
    /// `None` for a scalar access.
    pub lane: Option<usize>,
    pub address: u64,
    pub is_readable: bool,
}
