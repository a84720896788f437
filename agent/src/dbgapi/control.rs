//! Stopping, resuming, stepping and watching.
#![allow(unsafe_code)]

use super::handles::Handle;
use super::library::call;
use super::owned::answer;
use super::{
    CallResult, DisplacedStepId, Exceptions, Process, Progress, ResumeMode, WatchKind,
    WatchpointId, WaveCreation, WaveId,
};

/// Defines methods for functions that take only handles and integers, and return only a status.
macro_rules! commands {
    ($($(#[$doc:meta])* fn $method:ident(&$this:ident $(, $name:ident: $ty:ty)*)
        = $function:ident($($argument:expr),*);)*) => {$(
        #[doc = concat!("`", stringify!($function), "`.")]
        $(#[$doc])*
        pub fn $method(&$this $(, $name: $ty)*) -> CallResult {
            // SAFETY: no pointer is passed, and dbgapi checks every value.
            unsafe { call!($this.library, $function($($argument),*)) }
        }
    )*};
}

impl Process {
    commands! {
        /// With no forward progress, a queue that a call suspends stays suspended.
        fn set_progress(&self, progress: Progress)
            = amd_dbgapi_process_set_progress(self.id.raw(), progress.0);
        fn set_wave_creation(&self, creation: WaveCreation)
            = amd_dbgapi_process_set_wave_creation(self.id.raw(), creation.0);
        fn set_precise_memory(&self, precise: bool)
            = amd_dbgapi_set_memory_precision(self.id.raw(), precise.into());
        /// From 0.77 on.
        fn set_precise_alu_exceptions(&self, precise: bool)
            = amd_dbgapi_set_alu_exceptions_precision(self.id.raw(), precise.into());
        /// From 0.76 on.
        fn freeze(&self) = amd_dbgapi_process_freeze(self.id.raw());
        /// From 0.76 on.
        fn unfreeze(&self) = amd_dbgapi_process_unfreeze(self.id.raw());
        /// The wave counts as stopped once its event has been fetched.
        fn stop(&self, wave: WaveId) = amd_dbgapi_wave_stop(wave.raw());
        fn resume(&self, wave: WaveId, mode: ResumeMode, exceptions: Exceptions)
            = amd_dbgapi_wave_resume(wave.raw(), mode.0, exceptions.0);
        fn complete_displaced_step(&self, wave: WaveId, step: DisplacedStepId)
            = amd_dbgapi_displaced_stepping_complete(wave.raw(), step.raw());
        fn remove_watchpoint(&self, watchpoint: WatchpointId)
            = amd_dbgapi_remove_watchpoint(watchpoint.raw());
    }

    /// `amd_dbgapi_displaced_stepping_start`. `saved` holds the bytes under the breakpoint.
    pub fn start_displaced_step(&self, wave: WaveId, saved: &[u8]) -> CallResult<DisplacedStepId> {
        // dbgapi reads one breakpoint's worth, which is one word on every architecture so far.
        let mut padded = [0; 64];
        padded
            .iter_mut()
            .zip(saved)
            .for_each(|(to, from)| *to = *from);
        let saved = padded.as_ptr().cast();
        // SAFETY: more readable bytes than any instruction has; a valid place for the handle.
        answer(|id| unsafe {
            call!(
                self.library,
                amd_dbgapi_displaced_stepping_start(wave.raw(), saved, id)
            )
        })
    }

    /// `amd_dbgapi_set_watchpoint`. The range really watched may differ: ask the watchpoint.
    pub fn set_watchpoint(
        &self,
        address: u64,
        size: u64,
        kind: WatchKind,
    ) -> CallResult<WatchpointId> {
        // SAFETY: a valid place for the handle.
        answer(|id| unsafe {
            call!(
                self.library,
                amd_dbgapi_set_watchpoint(self.id.raw(), address, size, kind.0, id)
            )
        })
    }
}
