//! The C interface between the driver tap, in the preloaded library, and its reader. Both compile
//! this file. Any change to it needs a new name for the entry point.

use std::ffi::CStr;

/// The exported [`Table`].
pub(crate) const SYMBOL: &CStr = c"waveprobe_tap_v1";

/// The `operation` of an ioctl other than DBG_TRAP. In a rule, it matches every operation.
pub(crate) const NO_OPERATION: u32 = u32::MAX;

/// The `queue` of a rule that applies to every queue of a request.
pub(crate) const EVERY_QUEUE: u32 = u32::MAX;

/// What the process has asked of the driver since it began.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub(crate) struct Counters {
    /// KFD ioctls of every kind that have returned, failed ones included.
    pub(crate) ioctls: u64,
    /// Those that were DBG_TRAP.
    pub(crate) debug_ioctls: u64,
    /// SUSPEND_QUEUES ioctls, each of which may name several queues.
    pub(crate) suspends: u64,
    /// RESUME_QUEUES ioctls.
    pub(crate) resumes: u64,
    /// The time spent in `suspends`.
    pub(crate) suspend_ns: u64,
    /// The time spent in `resumes`.
    pub(crate) resume_ns: u64,
    /// Running queues that were suspended.
    pub(crate) queues_suspended: u64,
    /// The waves in their control stacks.
    pub(crate) waves_saved: u64,
    /// The size of their wave state and control stacks.
    pub(crate) bytes_saved: u64,
    /// Ioctls that an injected fault changed.
    pub(crate) faults_injected: u64,
}

/// One finished ioctl.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub(crate) struct Call {
    /// When it began, on `CLOCK_MONOTONIC`.
    pub(crate) start_ns: u64,
    /// When it returned.
    pub(crate) end_ns: u64,
    /// The command's number.
    pub(crate) number: u32,
    /// The DBG_TRAP operation, or [`NO_OPERATION`].
    pub(crate) operation: u32,
    /// The kernel's id of the calling thread.
    pub(crate) thread: u32,
    /// Zero if it succeeded.
    pub(crate) errno: i32,
    /// Whether an injected fault changed it.
    pub(crate) injected: bool,
}

/// What a rule does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C, u32)]
pub(crate) enum Effect {
    /// The ioctl fails with this `errno`, and never reaches the driver.
    Errno(i32),
    /// A suspend flags its queues with the driver's error bit, and leaves them running.
    SuspendFails,
    /// From this suspend on, the queue with this id, or [`EVERY_QUEUE`] of the request, is reported
    /// invalid and is missing from snapshots and events, as if it had been destroyed.
    QueueVanishes(u32),
}

/// A fault to inject once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub(crate) struct Rule {
    /// The command's number.
    pub(crate) number: u32,
    /// The DBG_TRAP operation, or [`NO_OPERATION`].
    pub(crate) operation: u32,
    /// How many matching ioctls pass first.
    pub(crate) skip: u32,
    pub(crate) effect: Effect,
}

/// The tap's functions. Any thread may call them.
#[derive(Debug)]
#[repr(C)]
pub(crate) struct Table {
    pub(crate) counters: extern "C" fn() -> Counters,
    /// Keeps the newest `capacity` calls from now on. Zero turns the log off, and empties it.
    pub(crate) set_log_capacity: extern "C" fn(capacity: usize),
    /// Moves the oldest logged call to `call`, or returns false.
    pub(crate) take_call: extern "C" fn(call: &mut Call) -> bool,
    /// How many calls the log has dropped since the last time that this was asked.
    pub(crate) take_dropped: extern "C" fn() -> u64,
    pub(crate) inject: extern "C" fn(rule: Rule),
    /// Drops the rules that have not fired, and returns their number. Vanished queues come back.
    pub(crate) clear_faults: extern "C" fn() -> usize,
}
