//! HSA signals, as the packet processor reads and writes them (`amd_signal_t`).

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use super::{Fields, Gpu, Interrupt};
use crate::memory::{PageFault, View};

const VALUE: u64 = 8;
const MAILBOX: u64 = 16;
const START_TIME: u64 = 32;
const END_TIME: u64 = 40;

/// The address of a signal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Signal(u64);

impl Signal {
    /// A null handle names no signal.
    pub(super) fn new(handle: u64) -> Option<Self> {
        (handle != 0).then_some(Self(handle))
    }

    fn field(self, offset: u64) -> u64 {
        self.0.saturating_add(offset)
    }

    pub(super) fn load(self, memory: View<'_>) -> Result<i64, PageFault> {
        Ok(memory
            .u64_at(self.field(VALUE))?
            .load(Acquire)
            .cast_signed())
    }

    pub(super) fn store(
        self,
        gpu: &mut Gpu,
        memory: View<'_>,
        value: u64,
    ) -> Result<(), PageFault> {
        let event = self.event(memory)?;
        memory.u64_at(self.field(VALUE))?.store(value, Release);
        gpu.interrupts.extend(event);
        Ok(())
    }

    pub(super) fn decrement(self, gpu: &mut Gpu, memory: View<'_>) -> Result<(), PageFault> {
        // The host may destroy the signal as soon as its value changes, so read the event first.
        let event = self.event(memory)?;
        memory.u64_at(self.field(VALUE))?.fetch_sub(1, AcqRel);
        gpu.interrupts.extend(event);
        Ok(())
    }

    /// Records that the signal's packet began at `start`, and ends now.
    pub(super) fn stamp(self, memory: View<'_>, start: u64) -> Result<(), PageFault> {
        memory.u64_at(self.field(START_TIME))?.store(start, Relaxed);
        let end = memory.clock.realtime();
        memory.u64_at(self.field(END_TIME))?.store(end, Relaxed);
        Ok(())
    }

    fn event(self, memory: View<'_>) -> Result<Option<Interrupt>, PageFault> {
        let mailbox_and_id = memory.read::<12>(self.field(MAILBOX))?;
        let has_mailbox = mailbox_and_id.u64_at(0) != 0;
        Ok(has_mailbox.then(|| Interrupt::Event(mailbox_and_id.u32_at(8))))
    }
}
