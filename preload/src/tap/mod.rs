//! The driver tap: counts, times and logs KFD ioctls, and injects faults into them.
//!
//! It knows only the driver's public interface, so it works alike above hardware and above the
//! software GPU. Its lock is never held across an ioctl, and its own work is outside the times
//! that it records.
#![allow(unsafe_code)]

mod faults;
mod saves;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::ffi::{c_int, c_ulong, c_void};
use std::sync::{Mutex, MutexGuard, PoisonError};

use kfd_sys as kfd;

use crate::per_process::PerProcess;
use faults::Faults;
use saves::SaveAreas;
use waveprobe_abi::tap::{Call, Counters, NO_OPERATION, Rule, Table};

/// Passes an ioctl on with the given argument, and returns its result or its `errno`.
pub(crate) type Forward<'a> = &'a dyn Fn(*mut c_void) -> Result<c_int, c_int>;

#[derive(Default)]
struct Tap {
    counters: Counters,
    log: VecDeque<Call>,
    log_capacity: usize,
    dropped: u64,
    faults: Faults,
    save_areas: SaveAreas,
}

static TAP: PerProcess<Mutex<Tap>> = PerProcess::new();

fn tap() -> MutexGuard<'static, Tap> {
    TAP.get_or_make(Mutex::default)
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
}

/// An ioctl's number and argument. Holding it is the licence to follow the argument's pointers.
#[derive(Clone, Copy)]
struct Request {
    number: u32,
    argument: *mut c_void,
}

impl Request {
    fn is(self, request: c_ulong) -> bool {
        c_ulong::from(self.number) == request & 0xff && !self.argument.is_null()
    }

    /// A copy of the argument, if this is DBG_TRAP.
    fn debug(self) -> Option<kfd::kfd_ioctl_dbg_trap_args> {
        // SAFETY: this ioctl takes that structure.
        let read = || unsafe { self.argument.cast::<kfd::kfd_ioctl_dbg_trap_args>().read() };
        self.is(kfd::AMDKFD_IOC_DBG_TRAP).then(read)
    }

    /// The queue ids that this suspends or resumes.
    fn queue_ids(self) -> *mut [u32] {
        // SAFETY: every member of the union is plain integers.
        let (address, count) = self.debug().map_or((0, 0), |args| unsafe {
            let (suspend, resume) = (
                args.__bindgen_anon_1.suspend_queues,
                args.__bindgen_anon_1.resume_queues,
            );
            match args.op {
                kfd::KFD_IOC_DBG_TRAP_SUSPEND_QUEUES => {
                    (suspend.queue_array_ptr, suspend.num_queues)
                }
                kfd::KFD_IOC_DBG_TRAP_RESUME_QUEUES => (resume.queue_array_ptr, resume.num_queues),
                _ => (0, 0),
            }
        });
        match address {
            0 => std::ptr::slice_from_raw_parts_mut(std::ptr::dangling_mut(), 0),
            _ => std::ptr::slice_from_raw_parts_mut(pointer(address), count as usize),
        }
    }
}

#[allow(
    clippy::cast_possible_truncation,
    reason = "only 64-bit hosts run ROCm"
)]
fn pointer<T>(address: u64) -> *mut T {
    std::ptr::with_exposed_provenance_mut(address as usize)
}

/// Performs a KFD ioctl through `forward`, unless a fault replaces it, and records it.
///
/// # Safety
///
/// `argument` and the pointers in it are null, or valid as `kfd_ioctl.h` describes them.
pub(crate) unsafe fn intercept(
    request: c_ulong,
    argument: *mut c_void,
    forward: Forward<'_>,
) -> Result<c_int, c_int> {
    let number = (request & 0xff) as u32;
    let request = Request { number, argument };
    let asked = request.debug();
    let operation = asked.map_or(NO_OPERATION, |args| args.op);
    let plan = tap().faults.plan(request, operation);
    tap().save_areas.anticipate(request);

    let start_ns = monotonic_ns();
    let result = plan.perform(request, forward);
    let end_ns = monotonic_ns();

    let mut tap = tap();
    if result.is_ok() {
        let Tap {
            save_areas,
            counters,
            ..
        } = &mut *tap;
        save_areas.observe(request, asked, counters);
    }
    tap.record(Call {
        start_ns,
        end_ns,
        number,
        operation,
        // SAFETY: the union is at least that long, and is plain integers.
        asked: asked.map_or([0; 6], |args| unsafe {
            std::mem::transmute_copy(&args.__bindgen_anon_1)
        }),
        thread: 0,
        errno: result.err().unwrap_or(0),
        injected: plan.fired(),
    });
    result
}

impl Tap {
    fn record(&mut self, call: Call) {
        let (counters, elapsed) = (&mut self.counters, call.end_ns - call.start_ns);
        counters.ioctls += 1;
        counters.debug_ioctls += u64::from(call.operation != NO_OPERATION);
        counters.faults_injected += u64::from(call.injected);
        let excludes = call.operation == kfd::KFD_IOC_DBG_TRAP_ENABLE
            || c_ulong::from(call.number) == kfd::AMDKFD_IOC_ALLOC_QUEUE_GWS & 0xff;
        counters.debugger_refusals += u64::from(excludes && call.errno == libc::EBUSY);
        if call.operation == kfd::KFD_IOC_DBG_TRAP_SUSPEND_QUEUES {
            counters.suspends += 1;
            counters.suspend_ns += elapsed;
        } else if call.operation == kfd::KFD_IOC_DBG_TRAP_RESUME_QUEUES {
            counters.resumes += 1;
            counters.resume_ns += elapsed;
        }
        if self.log_capacity > 0 {
            // SAFETY: `gettid` has no precondition.
            let thread = unsafe { libc::gettid() }.cast_unsigned();
            self.log.push_back(Call { thread, ..call });
            self.trim_log();
        }
    }

    fn trim_log(&mut self) {
        let excess = self.log.len().saturating_sub(self.log_capacity);
        self.log.drain(..excess);
        self.dropped += excess as u64;
    }
}

fn monotonic_ns() -> u64 {
    let mut now = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `now` is a valid place for the result.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &raw mut now) };
    now.tv_sec.cast_unsigned() * 1_000_000_000 + now.tv_nsec.cast_unsigned()
}

/// Exported under the name [`abi::SYMBOL`].
#[unsafe(export_name = "waveprobe_tap_v3")]
static TABLE: Table = Table {
    counters,
    set_log_capacity,
    take_call,
    take_dropped,
    inject,
    clear_faults,
};

extern "C" fn counters() -> Counters {
    tap().counters
}

extern "C" fn set_log_capacity(capacity: usize) {
    let mut tap = tap();
    tap.log_capacity = capacity;
    tap.trim_log();
    if capacity == 0 {
        tap.dropped = 0;
    }
}

extern "C" fn take_call(call: &mut Call) -> bool {
    tap().log.pop_front().map(|oldest| *call = oldest).is_some()
}

extern "C" fn take_dropped() -> u64 {
    std::mem::take(&mut tap().dropped)
}

extern "C" fn inject(rule: Rule) {
    tap().faults.add(rule);
}

extern "C" fn clear_faults() -> usize {
    tap().faults.clear()
}
