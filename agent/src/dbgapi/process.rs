//! Attaching to the calling process, and listing what it holds.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::os::fd::BorrowedFd;
use std::ptr::{NonNull, null_mut};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use super::dumped::Dumped;
use super::handles::Handle;
use super::library::call;
use super::owned::{answer, list};
use super::{
    AgentId, CallResult, CodeObjectId, DispatchId, Library, LogLevel, ProcessId, QueueId, Status,
    Version, WaveId, WorkgroupId, callbacks,
};
use crate::platform::Platform;
use crate::{Error, Result};

/// Whether a [`Process`] exists.
static CLAIMED: AtomicBool = AtomicBool::new(false);
/// The level with which the next one starts.
static LOG_LEVEL: AtomicU32 = AtomicU32::new(LogLevel::WARNING.0);

/// dbgapi, attached to the calling process. Dropping it detaches.
///
/// Attach after the runtime has started (see [`Gpu::open`](crate::Gpu::open)), and detach before
/// it shuts down: each of the two blocks until an attached debugger has processed its event.
pub struct Process {
    #[doc(hidden)]
    pub library: Library,
    pub(super) id: ProcessId,
    /// Whether we initialised the library. If another agent did, it is not ours to finalise.
    is_initialized: bool,
    /// Whether it holds [`CLAIMED`].
    is_first: bool,
    /// What stands in for the process, if it is gone.
    pub(crate) dumped: Option<Arc<Dumped>>,
    one_thread: PhantomData<*mut ()>,
}

macro_rules! lists {
    ($($method:ident -> $handle:ident = $function:ident;)*) => {$(
        #[doc = concat!("`", stringify!($function), "`, in no particular order.")]
        pub fn $method(&self) -> CallResult<Vec<$handle>> {
            // SAFETY: valid places for the count and the array; `changed` may be null.
            unsafe {
                list(|count, handles| {
                    call!(self.library, $function(self.id.raw(), count, handles, null_mut()))
                })
            }
        }
    )*};
}

impl Process {
    /// Attaches the dbgapi build that [`Options`](crate::Options) chose for this process.
    pub fn attach() -> Result<Self> {
        Self::attach_with(Library::load(&Platform::current()?.installation().dbgapi)?)
    }

    #[doc(hidden)]
    pub fn attach_with(library: Library) -> Result<Self> {
        let process = crate::refusal::explaining(|| Self::claim(library, None))?;
        crate::stranded::clear();
        Ok(process)
    }

    /// Attaches to a process that is gone. From 0.76 on.
    #[doc(hidden)]
    pub fn open(library: Library, dumped: Dumped) -> Result<Self> {
        let version = library.version();
        if !version.at_least(76) {
            return Err(Error::unsupported(format!(
                "dbgapi {version} reads no cores; 0.76 does"
            )));
        }
        Self::claim(library, Some(dumped))
    }

    /// [`open`](Self::open), as a second process of the same library. Drop it before this one.
    #[doc(hidden)]
    pub fn open_beside(&self, library: Library, dumped: Dumped) -> CallResult<Self> {
        let mut process = Self::unattached(library, Some(dumped));
        process.id = process.attached_id()?;
        Ok(process)
    }

    fn unattached(library: Library, dumped: Option<Dumped>) -> Self {
        Self {
            library,
            id: ProcessId::NONE,
            is_initialized: false,
            is_first: false,
            dumped: dumped.map(Arc::new),
            one_thread: PhantomData,
        }
    }

    fn attached_id(&self) -> CallResult<ProcessId> {
        let own = NonNull::dangling().as_ptr();
        let client = self.dumped.as_ref().map_or(own, callbacks::client_of);
        // SAFETY: the client handle is opaque to dbgapi, and our callbacks only compare it.
        answer(|id| unsafe { call!(self.library, amd_dbgapi_process_attach(client, id)) })
    }

    fn claim(library: Library, dumped: Option<Dumped>) -> Result<Self> {
        if CLAIMED.swap(true, Ordering::Acquire) {
            return Err(Error::input(
                "waveprobe is already attached to this process",
            ));
        }
        // From here on, dropping `process` undoes whatever has been done.
        let mut process = Self::unattached(library, dumped);
        process.is_first = true;
        process
            .library
            .set_log_level(LogLevel(LOG_LEVEL.load(Ordering::Relaxed)))?;
        let initialized = process.library.initialize();
        process.is_initialized = initialized.is_ok();
        let attached = initialized.and_then(|()| process.attached_id());
        process.id = attached.map_err(|error| match error.status() {
            _ if process.dumped.is_some() => Error::input(error.to_string()),
            Status::RESTRICTION | Status::FATAL | Status::ALREADY_INITIALIZED => {
                Error::environment(format!(
                    "dbgapi cannot attach: {error}. A process admits one debugger: is ROCgdb or \
                     another debug agent attached?"
                ))
            }
            _ => error.into(),
        })?;
        Ok(process)
    }

    /// Whether one exists.
    #[doc(hidden)]
    pub fn exists() -> bool {
        CLAIMED.load(Ordering::Acquire)
    }

    /// Sets the level at which later ones log, from their initialisation on.
    #[doc(hidden)]
    pub fn log_at(level: LogLevel) {
        LOG_LEVEL.store(level.0, Ordering::Relaxed);
    }

    /// Detaches. dbgapi resumes the waves that it stopped, but leaves patched code as it is.
    pub fn detach(mut self) -> CallResult {
        self.leave()
    }

    fn leave(&mut self) -> CallResult {
        match std::mem::replace(&mut self.id, ProcessId::NONE) {
            ProcessId::NONE => Ok(()),
            // SAFETY: takes a handle.
            id => unsafe { call!(self.library, amd_dbgapi_process_detach(id.raw())) }
                .inspect_err(crate::stranded::note),
        }
    }

    /// The process's own handle.
    pub fn id(&self) -> ProcessId {
        self.id
    }

    /// The library's version.
    pub fn version(&self) -> Version {
        self.library.version()
    }

    /// `amd_dbgapi_get_build_name`.
    pub fn build_name(&self) -> CallResult<String> {
        self.library.build_name()
    }

    /// `amd_dbgapi_get_status_string`.
    pub fn status_text(&self, status: Status) -> CallResult<String> {
        self.library.status_text(status)
    }

    /// A pipe that is readable when events may be pending. Read it empty before fetching them.
    pub fn notifier(&self) -> CallResult<BorrowedFd<'_>> {
        let fd: i32 = self.process_info(amd_dbgapi_sys::AMD_DBGAPI_PROCESS_INFO_NOTIFIER)?;
        // SAFETY: dbgapi keeps the descriptor open until detach, which needs `self` unborrowed.
        Ok(unsafe { BorrowedFd::borrow_raw(fd) })
    }

    lists! {
        agents -> AgentId = amd_dbgapi_process_agent_list;
        code_objects -> CodeObjectId = amd_dbgapi_process_code_object_list;
        dispatches -> DispatchId = amd_dbgapi_process_dispatch_list;
        queues -> QueueId = amd_dbgapi_process_queue_list;
        waves -> WaveId = amd_dbgapi_process_wave_list;
        workgroups -> WorkgroupId = amd_dbgapi_process_workgroup_list;
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // The journal keeps a failure, and there is nothing else to do about one.
        let _ = self.leave();
        if self.is_initialized {
            let _ = self.library.finalize();
        }
        if self.is_first {
            CLAIMED.store(false, Ordering::Release);
        }
    }
}
