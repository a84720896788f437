//! The C interface by which the agent has the preloaded library reorder the process's exit. Any
//! change to it needs a new name for the entry point.

use std::ffi::CStr;

/// The exported [`Table`].
pub const SYMBOL: &CStr = c"waveprobe_exit_v1";

/// Any thread may call these.
#[derive(Debug)]
#[repr(C)]
pub struct Table {
    /// Sets whether this thread is loading libraries whose exit handlers are to be held back, and
    /// returns the old setting. Whatever they register, then or later, runs at the very end of the
    /// exit, and never in a forked child.
    pub hold_back: extern "C" fn(on: bool) -> bool,
    /// Whether the library that has this address is one of those.
    pub is_held_back: extern "C" fn(address: usize) -> bool,
    /// Runs `handler` after every exit handler and destructor but those that are held back.
    pub at_last: extern "C" fn(handler: extern "C" fn()),
    /// Runs those two kinds of handler now, for a process that will end without an exit.
    pub run_now: extern "C" fn(),
}
