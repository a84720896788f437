//! Fetching and acknowledging events.
#![allow(unsafe_code)]

use std::ptr::NonNull;

use amd_dbgapi_sys as sys;

use super::handles::Handle;
use super::library::call;
use super::owned::{Answer, answer};
use super::queries::ask;
use super::{
    CallResult, EventId, HostBreakpointId, Process, QueueId, RuntimeState, WaveId, callbacks,
};

/// A pending event. Hand it to [`Process::event_processed`] when done: a stopped wave cannot
/// resume before that.
#[derive(Debug)]
#[must_use]
pub struct Event {
    id: EventId,
    kind: EventKind,
}

/// What happened, and to whom.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum EventKind {
    /// The wave has stopped.
    WaveStop(WaveId),
    /// A stop or a single step will not be reported: the wave exited or the step was cancelled.
    WaveCommandTerminated(WaveId),
    /// Code objects were loaded or unloaded.
    CodeObjectListUpdated,
    /// The thread that hit the host breakpoint may go on.
    BreakpointResume(HostBreakpointId),
    /// The runtime started or ended.
    Runtime(RuntimeState),
    /// The queue is in error.
    QueueError(QueueId),
    /// A kind from a newer library.
    Unknown(u32),
}

impl Event {
    /// The event's handle.
    pub fn id(&self) -> EventId {
        self.id
    }

    /// What happened.
    pub fn kind(&self) -> EventKind {
        self.kind
    }
}

impl Process {
    /// The next event's handle and raw kind.
    fn fetch_event(&self) -> CallResult<(EventId, u32)> {
        let mut kind = sys::AMD_DBGAPI_EVENT_KIND_NONE;
        // SAFETY: valid places for the handle and the kind.
        let id: EventId = answer(|id| unsafe {
            call!(
                self.library,
                amd_dbgapi_process_next_pending_event(self.id.raw(), id, &raw mut kind)
            )
        })?;
        Ok((id, kind))
    }

    /// Acknowledges the next event without asking whom it is about. False if there was none.
    #[doc(hidden)]
    pub fn skip_event(&self) -> CallResult<bool> {
        let (id, kind) = self.fetch_event()?;
        if kind == sys::AMD_DBGAPI_EVENT_KIND_NONE {
            return Ok(false);
        }
        let kind = EventKind::Unknown(kind);
        self.event_processed(Event { id, kind }).map(|()| true)
    }

    /// `amd_dbgapi_process_next_pending_event`, with the event's subject looked up.
    pub fn next_event(&self) -> CallResult<Option<Event>> {
        let (id, kind) = self.fetch_event()?;
        let kind = match kind {
            sys::AMD_DBGAPI_EVENT_KIND_NONE => return Ok(None),
            sys::AMD_DBGAPI_EVENT_KIND_WAVE_STOP => {
                EventKind::WaveStop(self.event_info(id, sys::AMD_DBGAPI_EVENT_INFO_WAVE)?)
            }
            sys::AMD_DBGAPI_EVENT_KIND_WAVE_COMMAND_TERMINATED => EventKind::WaveCommandTerminated(
                self.event_info(id, sys::AMD_DBGAPI_EVENT_INFO_WAVE)?,
            ),
            sys::AMD_DBGAPI_EVENT_KIND_CODE_OBJECT_LIST_UPDATED => EventKind::CodeObjectListUpdated,
            sys::AMD_DBGAPI_EVENT_KIND_BREAKPOINT_RESUME => EventKind::BreakpointResume(
                self.event_info(id, sys::AMD_DBGAPI_EVENT_INFO_BREAKPOINT)?,
            ),
            sys::AMD_DBGAPI_EVENT_KIND_RUNTIME => {
                EventKind::Runtime(self.event_info(id, sys::AMD_DBGAPI_EVENT_INFO_RUNTIME_STATE)?)
            }
            sys::AMD_DBGAPI_EVENT_KIND_QUEUE_ERROR => {
                EventKind::QueueError(self.event_info(id, sys::AMD_DBGAPI_EVENT_INFO_QUEUE)?)
            }
            unknown => EventKind::Unknown(unknown),
        };
        Ok(Some(Event { id, kind }))
    }

    #[doc(hidden)]
    pub fn event_info<A: Answer>(&self, id: EventId, query: u32) -> CallResult<A> {
        ask!(self, amd_dbgapi_event_get_info, id, query)
    }

    /// `amd_dbgapi_event_processed`.
    pub fn event_processed(&self, event: Event) -> CallResult {
        // SAFETY: takes a handle.
        unsafe { call!(self.library, amd_dbgapi_event_processed(event.id.raw())) }
    }

    /// The host breakpoint that dbgapi asked for on the runtime's loader. Nothing is inserted.
    pub fn loader_breakpoint(&self) -> Option<HostBreakpointId> {
        callbacks::loader_breakpoint()
    }

    /// `amd_dbgapi_report_breakpoint_hit`. Report the [loader's](Self::loader_breakpoint) after
    /// each load or unload, or the list of code objects is stale. True means that events follow.
    pub fn report_breakpoint_hit(&self, id: HostBreakpointId) -> CallResult<bool> {
        let thread = NonNull::dangling().as_ptr();
        // SAFETY: the thread handle is opaque to dbgapi; a valid place for the action.
        let action: u32 = answer(|action| unsafe {
            call!(
                self.library,
                amd_dbgapi_report_breakpoint_hit(id.raw(), thread, action)
            )
        })?;
        Ok(action == sys::AMD_DBGAPI_BREAKPOINT_ACTION_HALT)
    }
}
