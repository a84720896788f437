//! Interrupts, and the exceptions that they become. A debugger that subscribes to an exception
//! gets it first; otherwise it goes to the runtime.

use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use kfd_sys as kfd;
use softgpu_isa::Access;

use super::{Errno, Process};
use crate::config::Config;
use crate::device::Interrupt;
use crate::memory::PageFault;

/// What a mailbox holds until a wave writes it.
pub(super) const EMPTY_MAILBOX: u64 = u64::MAX;

/// The bit of an exception code.
pub(super) const fn mask(code: u32) -> u64 {
    1 << (code - 1)
}

/// The exceptions in a queue's mask, in words.
fn names(exceptions: u64) -> String {
    let known = [
        (kfd::EC_QUEUE_WAVE_ABORT, "an abort"),
        (kfd::EC_QUEUE_WAVE_TRAP, "a trap"),
        (kfd::EC_QUEUE_WAVE_MATH_ERROR, "an arithmetic error"),
        (
            kfd::EC_QUEUE_WAVE_ILLEGAL_INSTRUCTION,
            "an illegal instruction",
        ),
        (kfd::EC_QUEUE_WAVE_MEMORY_VIOLATION, "a memory violation"),
        (
            kfd::EC_QUEUE_WAVE_APERTURE_VIOLATION,
            "an aperture violation",
        ),
    ];
    let raised = known
        .iter()
        .filter(|(code, _)| exceptions & mask(*code) != 0);
    let raised: Vec<_> = raised.map(|(_, name)| *name).collect();
    match raised[..] {
        [] => format!("exceptions {exceptions:#x}"),
        _ => raised.join(" and "),
    }
}

/// What an exception is recorded on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Source {
    /// A queue, by id.
    Queue(u32),
    /// A GPU, by index.
    Device(u32),
    Process,
}

#[derive(Debug)]
pub(super) struct Debugger {
    pub(super) notifier: OwnedFd,
    pub(super) subscribed: u64,
    pub(super) flags: u32,
}

impl Debugger {
    /// Writes a byte to the notifier. If it is full or closed, one more would tell nobody anything.
    pub(super) fn notify(&self) {
        let mut ready = libc::pollfd {
            fd: self.notifier.as_raw_fd(),
            events: libc::POLLOUT,
            revents: 0,
        };
        // SAFETY: both buffers are as long as the calls are told.
        unsafe {
            if libc::poll(&raw mut ready, 1, 0) == 1 && ready.revents == libc::POLLOUT {
                libc::write(ready.fd, c".".as_ptr().cast(), 1);
            }
        }
    }
}

/// What the driver records about one GPU.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct DeviceStatus {
    pub(super) exceptions: u64,
    /// The first page fault that the debugger has not cleared.
    pub(super) fault: Option<kfd::kfd_hsa_memory_exception_data>,
    /// Whether a page fault has reached the runtime. The process's queues never run here again.
    pub(super) evicted: bool,
}

impl Process {
    pub(super) fn status(&mut self, source: Source) -> Option<&mut u64> {
        match source {
            Source::Queue(id) => self.queues.get_mut(&id).map(|queue| &mut queue.exceptions),
            Source::Device(index) => Some(&mut self.devices[index as usize].exceptions),
            Source::Process => Some(&mut self.exceptions),
        }
    }

    /// Every source with its exceptions, in the order in which a debugger is told of them.
    pub(super) fn sources(&self) -> impl Iterator<Item = (Source, u64)> {
        let queues = self
            .queues
            .iter()
            .map(|(&id, it)| (Source::Queue(id), it.exceptions));
        let devices = (0..)
            .zip(&self.devices)
            .map(|(at, it)| (Source::Device(at), it.exceptions));
        queues
            .chain(devices)
            .chain([(Source::Process, self.exceptions)])
    }

    /// Records exceptions for the debugger, if there is one. Returns whether it subscribes to any.
    pub(super) fn raise(&mut self, source: Source, exceptions: u64) -> bool {
        let Some(debugger) = &self.debugger else {
            return false;
        };
        let subscribed = debugger.subscribed & exceptions != 0;
        if subscribed {
            debugger.notify();
        }
        if let Some(status) = self.status(source) {
            *status |= exceptions;
        }
        subscribed
    }

    pub(super) fn serve(&mut self, interrupt: Interrupt, gpu: u32, queue: u32) {
        match interrupt {
            // An event that has been destroyed has no waiter to wake.
            Interrupt::Event(id) => drop(self.events.set(id)),
            Interrupt::Mailbox => self.empty_mailboxes(),
            Interrupt::Exception(exceptions) => {
                if !self.raise(Source::Queue(queue), exceptions)
                    && self.send_to_runtime(queue, exceptions).is_err()
                {
                    self.config.fail(format_args!(
                        "queue {queue} raised {}, and has no error signal",
                        names(exceptions)
                    ));
                }
            }
            Interrupt::PageFault(fault) => self.page_fault(gpu, fault),
        }
    }

    fn empty_mailboxes(&self) {
        let page = self.mailboxes.and_then(|handle| self.memory.words(handle));
        for (id, mailbox) in (0..kfd::KFD_SIGNAL_EVENT_LIMIT).zip(page.unwrap_or_default()) {
            if mailbox.load(Acquire) != EMPTY_MAILBOX {
                mailbox.store(EMPTY_MAILBOX, Relaxed);
                let _ = self.events.set(id);
            }
        }
    }

    fn page_fault(&mut self, gpu: u32, PageFault { address, access }: PageFault) {
        let memory = self.gpus[gpu as usize].view(&self.memory);
        let present = memory.can_read(address);
        let data = kfd::kfd_hsa_memory_exception_data {
            failure: kfd::kfd_memory_exception_failure {
                NotPresent: (!present).into(),
                ReadOnly: (present && access != Access::Execute).into(),
                NoExecute: (present && access == Access::Execute).into(),
                imprecise: 0,
            },
            // Hardware reports only the page.
            va: address & !(crate::memory::PAGE - 1),
            gpu_id: Config::gpu_id(gpu),
            ErrorType: kfd::KFD_MEM_ERR_NO_RAS,
        };
        let subscribed = self.raise(Source::Device(gpu), mask(kfd::EC_DEVICE_MEMORY_VIOLATION));
        let device = &mut self.devices[gpu as usize];
        if self.debugger.is_some() {
            device.fault.get_or_insert(data);
        }
        if !subscribed && !device.evicted {
            let access = match access {
                Access::Read => "read",
                Access::Write => "write",
                Access::Atomic => "atomic operation",
                Access::Execute => "instruction fetch",
            };
            self.config.warn(format_args!(
                "page fault on GPU {gpu}: {access} at {address:#x}"
            ));
            self.reported = true;
            self.evict(gpu, data);
        }
    }

    /// Stops the process's queues on `gpu`, and tells the runtime of the fault.
    pub(super) fn evict(&mut self, gpu: u32, fault: kfd::kfd_hsa_memory_exception_data) {
        self.devices[gpu as usize].evicted = true;
        self.events.report_fault(fault);
    }

    /// Stores `exceptions` in the error signal that the queue's save area names, and sets its event.
    pub(super) fn send_to_runtime(&mut self, id: u32, exceptions: u64) -> Result<(), Errno> {
        type Header = kfd::kfd_context_save_area_header;
        let queue = self.queues.get(&id).ok_or(Errno(libc::EINVAL))?;
        let memory = self.gpus[queue.gpu as usize].view(&self.memory);
        let field = |offset: usize| queue.hardware.save_area.address + offset as u64;
        // The runtime ends the process, with a message that cannot name the seed.
        if self.config.asked.seed.is_some() && !std::mem::replace(&mut self.reported, true) {
            self.config
                .warn(format_args!("queue {id} raised {}", names(exceptions)));
        }
        let deliver = || {
            let payload = memory.read(field(std::mem::offset_of!(Header, err_payload_addr)))?;
            let event = memory.read(field(std::mem::offset_of!(Header, err_event_id)))?;
            let payload = memory.u64_at(u64::from_le_bytes(payload))?;
            payload.store(exceptions, Release);
            Ok(u32::from_le_bytes(event))
        };
        let event = deliver().map_err(|_: PageFault| Errno(libc::EFAULT))?;
        // A runtime that polls its signals gives no event.
        let _ = self.events.set(event);
        Ok(())
    }
}
