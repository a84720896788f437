//! The C interface between the driver tap, in the preloaded library, and its reader.
//! Any change to it needs a new name for the entry point.

use std::ffi::CStr;

/// The exported [`Table`].
pub const SYMBOL: &CStr = c"waveprobe_tap_v3";

/// The `operation` of an ioctl other than DBG_TRAP. In a rule, it matches every operation.
pub const NO_OPERATION: u32 = u32::MAX;

/// The `queue` of a rule that applies to every queue of a request.
pub const EVERY_QUEUE: u32 = u32::MAX;

/// What the process has asked of the driver since it began.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Counters {
    /// KFD ioctls of every kind that have returned, failed ones included.
    pub ioctls: u64,
    /// Those that were DBG_TRAP.
    pub debug_ioctls: u64,
    /// SUSPEND_QUEUES ioctls, each of which may name several queues.
    pub suspends: u64,
    /// RESUME_QUEUES ioctls.
    pub resumes: u64,
    /// The time spent in `suspends`.
    pub suspend_ns: u64,
    /// The time spent in `resumes`.
    pub resume_ns: u64,
    /// Running queues that were suspended.
    pub queues_suspended: u64,
    /// The waves in their control stacks.
    pub waves_saved: u64,
    /// The size of their wave state and control stacks.
    pub bytes_saved: u64,
    /// Ioctls that an injected fault changed.
    pub faults_injected: u64,
    /// How often the driver has said `EBUSY` to a debugger, or to a queue that asked for GWS.
    pub debugger_refusals: u64,
}

/// One finished ioctl.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Call {
    /// When it began, on `CLOCK_MONOTONIC`.
    pub start_ns: u64,
    /// When it returned.
    pub end_ns: u64,
    /// The command's number.
    pub number: u32,
    /// The DBG_TRAP operation, or [`NO_OPERATION`].
    pub operation: u32,
    /// The start of that operation's arguments, as they were passed in.
    pub asked: [u32; 6],
    /// The kernel's id of the calling thread.
    pub thread: u32,
    /// Zero if it succeeded.
    pub errno: i32,
    /// Whether an injected fault changed it.
    pub injected: bool,
}

/// What a rule does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C, u32)]
pub enum Effect {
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
pub struct Rule {
    /// The command's number.
    pub number: u32,
    /// The DBG_TRAP operation, or [`NO_OPERATION`].
    pub operation: u32,
    /// How many matching ioctls pass first.
    pub skip: u32,
    /// What becomes of the one after them.
    pub effect: Effect,
}

/// The tap's functions. Any thread may call them.
#[derive(Debug)]
#[repr(C)]
pub struct Table {
    /// The counts so far.
    pub counters: extern "C" fn() -> Counters,
    /// Keeps the newest `capacity` calls from now on. Zero turns the log off, and empties it.
    pub set_log_capacity: extern "C" fn(capacity: usize),
    /// Moves the oldest logged call to `call`, or returns false.
    pub take_call: extern "C" fn(call: &mut Call) -> bool,
    /// How many calls the log has dropped since the last time that this was asked.
    pub take_dropped: extern "C" fn() -> u64,
    /// Adds a rule.
    pub inject: extern "C" fn(rule: Rule),
    /// Drops the rules that have not fired, and returns their number. Vanished queues come back.
    pub clear_faults: extern "C" fn() -> usize,
}

impl Counters {
    /// What has been added since `earlier`.
    pub fn since(&self, earlier: &Self) -> Self {
        macro_rules! subtract {
            ($($field:ident)*) => {
                Self { $($field: self.$field.saturating_sub(earlier.$field)),* }
            };
        }
        subtract!(ioctls debug_ioctls suspends resumes suspend_ns resume_ns queues_suspended
                  waves_saved bytes_saved faults_injected debugger_refusals)
    }
}
