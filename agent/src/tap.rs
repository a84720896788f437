//! Reads the preloaded library's driver tap, which sees every KFD ioctl of this process, on
//! hardware and on the software GPU alike.
//!
//! The library has statics of its own, so it is reached through the C interface in [`abi`]. There
//! is one tap in a process: its log and its faults are shared by all who hold a [`Tap`].
#![allow(unsafe_code)]

use std::ffi::c_ulong;
use std::sync::OnceLock;

use kfd_sys as kfd;

pub use waveprobe_abi::tap::Counters;
use waveprobe_abi::tap::{self as abi, EVERY_QUEUE, Effect, NO_OPERATION, Rule, Table};

macro_rules! names {
    ($prefix:literal: $($constant:ident)*) => {
        &[$((kfd::$constant, stringify!($constant).split_at($prefix.len()).1)),*]
    };
}

const IOCTLS: &[(c_ulong, &str)] = names!("AMDKFD_IOC_":
    AMDKFD_IOC_GET_VERSION AMDKFD_IOC_CREATE_QUEUE AMDKFD_IOC_DESTROY_QUEUE
    AMDKFD_IOC_SET_MEMORY_POLICY AMDKFD_IOC_GET_CLOCK_COUNTERS AMDKFD_IOC_GET_PROCESS_APERTURES
    AMDKFD_IOC_UPDATE_QUEUE AMDKFD_IOC_CREATE_EVENT AMDKFD_IOC_DESTROY_EVENT AMDKFD_IOC_SET_EVENT
    AMDKFD_IOC_RESET_EVENT AMDKFD_IOC_WAIT_EVENTS AMDKFD_IOC_SET_SCRATCH_BACKING_VA
    AMDKFD_IOC_GET_TILE_CONFIG AMDKFD_IOC_SET_TRAP_HANDLER AMDKFD_IOC_GET_PROCESS_APERTURES_NEW
    AMDKFD_IOC_ACQUIRE_VM AMDKFD_IOC_ALLOC_MEMORY_OF_GPU AMDKFD_IOC_FREE_MEMORY_OF_GPU
    AMDKFD_IOC_MAP_MEMORY_TO_GPU AMDKFD_IOC_UNMAP_MEMORY_FROM_GPU AMDKFD_IOC_SET_CU_MASK
    AMDKFD_IOC_GET_QUEUE_WAVE_STATE AMDKFD_IOC_GET_DMABUF_INFO AMDKFD_IOC_IMPORT_DMABUF
    AMDKFD_IOC_ALLOC_QUEUE_GWS AMDKFD_IOC_SMI_EVENTS AMDKFD_IOC_SVM AMDKFD_IOC_SET_XNACK_MODE
    AMDKFD_IOC_CRIU_OP AMDKFD_IOC_AVAILABLE_MEMORY AMDKFD_IOC_EXPORT_DMABUF
    AMDKFD_IOC_RUNTIME_ENABLE AMDKFD_IOC_DBG_TRAP AMDKFD_IOC_CREATE_PROCESS AMDKFD_IOC_PROFILER
);

const OPERATIONS: &[(u32, &str)] = names!("KFD_IOC_DBG_TRAP_":
    KFD_IOC_DBG_TRAP_ENABLE KFD_IOC_DBG_TRAP_DISABLE KFD_IOC_DBG_TRAP_SEND_RUNTIME_EVENT
    KFD_IOC_DBG_TRAP_SET_EXCEPTIONS_ENABLED KFD_IOC_DBG_TRAP_SET_WAVE_LAUNCH_OVERRIDE
    KFD_IOC_DBG_TRAP_SET_WAVE_LAUNCH_MODE KFD_IOC_DBG_TRAP_SUSPEND_QUEUES
    KFD_IOC_DBG_TRAP_RESUME_QUEUES KFD_IOC_DBG_TRAP_SET_NODE_ADDRESS_WATCH
    KFD_IOC_DBG_TRAP_CLEAR_NODE_ADDRESS_WATCH KFD_IOC_DBG_TRAP_SET_FLAGS
    KFD_IOC_DBG_TRAP_QUERY_DEBUG_EVENT KFD_IOC_DBG_TRAP_QUERY_EXCEPTION_INFO
    KFD_IOC_DBG_TRAP_GET_QUEUE_SNAPSHOT KFD_IOC_DBG_TRAP_GET_DEVICE_SNAPSHOT
);

const fn number(request: c_ulong) -> u32 {
    (request & 0xff) as u32
}

/// A kind of ioctl.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ioctl {
    number: u32,
    operation: u32,
}

impl Ioctl {
    /// DBG_TRAP, whatever its operation.
    pub const ANY_DEBUG: Self = Self::debug(NO_OPERATION);
    pub const SUSPEND_QUEUES: Self = Self::debug(kfd::KFD_IOC_DBG_TRAP_SUSPEND_QUEUES);
    pub const RESUME_QUEUES: Self = Self::debug(kfd::KFD_IOC_DBG_TRAP_RESUME_QUEUES);

    const fn debug(operation: u32) -> Self {
        Self {
            number: number(kfd::AMDKFD_IOC_DBG_TRAP),
            operation,
        }
    }

    /// An ioctl or a debug operation, by its name in `kfd_ioctl.h` without the prefix:
    /// `CREATE_QUEUE`, `DBG_TRAP`, `QUERY_DEBUG_EVENT`.
    pub fn named(name: &str) -> Option<Self> {
        let ioctl = IOCTLS.iter().find(|row| row.1 == name).map(|row| Self {
            number: number(row.0),
            operation: NO_OPERATION,
        });
        ioctl.or_else(|| operation_named(name).map(Self::debug))
    }
}

/// The number of a debug operation, by its name without the prefix.
pub fn operation_named(name: &str) -> Option<u32> {
    Some(OPERATIONS.iter().find(|row| row.1 == name)?.0)
}

/// What goes wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The ioctl fails with this `errno`, such as `libc::EINTR`, and never reaches the driver.
    Errno(Ioctl, i32),
    /// A suspend reports a hardware error for each of its queues, and leaves them running.
    SuspendFails,
    /// A suspend reports a queue as invalid, and from then on the queue is missing from snapshots
    /// and events, until the debugger detaches. It is named by the driver's id (dbgapi's OS id);
    /// `None` means every queue of that suspend. Its waves run on.
    QueueVanishes(Option<u32>),
}

/// The calls that were logged, oldest first by the time of their return.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Log {
    pub calls: Vec<Call>,
    /// Older calls that did not fit.
    pub dropped: u64,
}

/// The driver tap of this process.
#[derive(Clone, Copy, Debug)]
pub struct Tap(&'static Table);

impl Tap {
    /// The tap, if the library was preloaded.
    pub fn find() -> Option<Self> {
        // SAFETY: the name is a C string. Whatever exports it exports a `Table`, and a preloaded
        // library is never unloaded.
        let find = || unsafe {
            let table = libc::dlsym(libc::RTLD_DEFAULT, abi::SYMBOL.as_ptr());
            table.cast::<Table>().as_ref().map(Self)
        };
        // Only once, since it takes the loader's lock.
        static FOUND: OnceLock<Option<Tap>> = OnceLock::new();
        *FOUND.get_or_init(find)
    }

    pub fn counters(self) -> Counters {
        (self.0.counters)()
    }

    /// Logs every ioctl from now on, keeping the newest `capacity`.
    pub fn start_log(self, capacity: usize) {
        (self.0.set_log_capacity)(capacity);
    }

    /// Stops logging, and discards what has not been drained.
    pub fn stop_log(self) {
        (self.0.set_log_capacity)(0);
    }

    /// Takes what has been logged. Logging goes on.
    pub fn drain_log(self) -> Log {
        let take = || {
            let mut call = abi::Call::default();
            (self.0.take_call)(&mut call).then_some(Call(call))
        };
        Log {
            calls: std::iter::from_fn(take).collect(),
            dropped: (self.0.take_dropped)(),
        }
    }

    /// Injects `fault` once, into the `nth` ioctl of its kind from now. The next one is number 1.
    pub fn inject(self, fault: Fault, nth: u32) {
        let (ioctl, effect) = match fault {
            Fault::Errno(ioctl, errno) => (ioctl, Effect::Errno(errno)),
            Fault::SuspendFails => (Ioctl::SUSPEND_QUEUES, Effect::SuspendFails),
            Fault::QueueVanishes(queue) => (
                Ioctl::SUSPEND_QUEUES,
                Effect::QueueVanishes(queue.unwrap_or(EVERY_QUEUE)),
            ),
        };
        (self.0.inject)(Rule {
            number: ioctl.number,
            operation: ioctl.operation,
            skip: nth.saturating_sub(1),
            effect,
        });
    }

    /// Ends all injection. Returns how many faults never fired.
    pub fn clear_faults(self) -> usize {
        (self.0.clear_faults)()
    }
}

/// One finished ioctl.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Call(abi::Call);

impl std::ops::Deref for Call {
    type Target = abi::Call;

    fn deref(&self) -> &abi::Call {
        &self.0
    }
}

impl Call {
    /// The ioctl's name without its prefix, such as `DBG_TRAP`.
    pub fn name(&self) -> &'static str {
        let row = IOCTLS.iter().find(|row| number(row.0) == self.number);
        row.map_or("UNKNOWN", |row| row.1)
    }

    /// The name of a DBG_TRAP's operation, such as `SUSPEND_QUEUES`.
    pub fn debug_operation(&self) -> Option<&'static str> {
        let row = OPERATIONS.iter().find(|row| row.0 == self.operation);
        (self.operation != NO_OPERATION).then(|| row.map_or("UNKNOWN", |row| row.1))
    }

    /// Whether it is an ioctl of this kind.
    pub fn is(&self, kind: Ioctl) -> bool {
        self.number == kind.number && [NO_OPERATION, self.operation].contains(&kind.operation)
    }
}
