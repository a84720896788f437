//! The packet processor of one AQL queue.
//!
//! It handles one packet at a time, as if each had its barrier bit set, and leaves the read index
//! on a dispatch until its last wave ends. Doorbells are plain stores that nothing can intercept,
//! so it watches the write index and the packet's header.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use kfd_sys as kfd;

use super::dispatch::Dispatch;
use super::execute::Context;
use super::gws::Gws;
use super::kernel::{Descriptor, Kernel, Origin, Scratch};
use super::packet::{INVALID, Launch, PACKET_BYTES, Packet, QueueError};
use super::save::SaveArea;
use super::signal::Signal;
use super::{Fields, Gpu, Interrupt, field, halves};

use crate::memory::{PageFault, View};

/// Offsets in `amd_queue_t`.
mod descriptor {
    pub(super) const READ_INDEX: u64 = 128;
    pub(super) const TMPRING_SIZE: usize = 140;
    pub(super) const SCRATCH_DESCRIPTOR: usize = 144;
    pub(super) const SCRATCH_BASE: usize = 160;
    pub(super) const SCRATCH_BYTES_PER_LANE: usize = 176;
    pub(super) const PROPERTIES: u64 = 180;
    pub(super) const INACTIVE_SIGNAL: u64 = 192;
}

/// Bits of the queue's properties.
const PROFILING: u32 = 1 << 3;
const USE_SCRATCH_ONCE: u32 = 1 << 4;

/// Requests to the runtime, through the queue's inactive signal.
const NEED_SCRATCH: u64 = 1;
const FOR_WAVE32: u64 = 1024;
const RECLAIM_SCRATCH: u64 = 512;

/// A ring of packets, and the addresses of its indices.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ring {
    pub(crate) address: u64,
    pub(crate) bytes: u32,
    pub(crate) read_index: u64,
    pub(crate) write_index: u64,
}

/// The packet at the read index, once it has been picked up.
#[derive(Clone, Copy, Debug)]
struct Current {
    origin: Origin,
    completion: Option<Signal>,
    started: u64,
}

#[derive(Debug)]
enum Phase {
    Fetch,
    Wait(Current, Packet),
    AwaitScratch(Current, Launch),
    Run(Current, Box<Dispatch>),
    /// The waves have ended, and the runtime is taking back scratch that it lent for one dispatch.
    AwaitReclaim(Current),
    Failed,
}

#[derive(Debug)]
pub(crate) struct Queue {
    pub(crate) ring: Ring,
    pub(crate) save_area: SaveArea,
    pub(crate) doorbell: u32,
    /// A bit for each compute unit that later dispatches may use.
    pub(crate) cu_mask: Vec<u32>,
    gws: Option<Box<Gws>>,
    phase: Phase,
    saved: bool,
}

impl Queue {
    pub(crate) fn new(gpu: &Gpu, ring: Ring, save_area: SaveArea, doorbell: u32) -> Self {
        Self {
            ring,
            save_area,
            doorbell,
            cu_mask: vec![u32::MAX; gpu.shape.cus.div_ceil(32) as usize],
            gws: None,
            phase: Phase::Fetch,
            saved: false,
        }
    }

    pub(crate) fn has_gws(&self) -> bool {
        self.gws.is_some()
    }

    pub(crate) fn set_gws(&mut self, allocated: bool) {
        self.gws = allocated.then(|| Box::new(Gws::new()));
    }

    /// Whether the waves are in the save area.
    pub(crate) fn is_saved(&self) -> bool {
        self.saved
    }

    /// Does a little work, and lets at most `polls` waves poll. Returns false if there is no work.
    pub(crate) fn take_turn(&mut self, gpu: &mut Gpu, memory: View<'_>, polls: usize) -> bool {
        self.advance(gpu, memory, polls).unwrap_or_else(|error| {
            self.fail(gpu, error);
            true
        })
    }

    /// Runs the waves that have not run since the last restore.
    pub(crate) fn catch_up(&mut self, gpu: &mut Gpu, memory: View<'_>) {
        self.with_dispatch(gpu, memory, Dispatch::finish_owed_round);
    }

    /// Moves the waves to the save area.
    pub(crate) fn save(&mut self, gpu: &mut Gpu, memory: View<'_>) {
        self.with_dispatch(gpu, memory, Dispatch::preempt);
        self.saved = true;
        gpu.flush_code();
        let dispatch = match &mut self.phase {
            Phase::Run(_, dispatch) => Some(&mut **dispatch),
            _ => None,
        };
        if let Err(fault) = self.save_area.save(gpu, memory, dispatch) {
            self.fail(gpu, fault.into());
        }
    }

    /// Moves the waves back from the save area.
    pub(crate) fn restore(&mut self, gpu: &mut Gpu, memory: View<'_>) {
        gpu.flush_code();
        if let Phase::Run(_, dispatch) = &mut self.phase {
            match self.save_area.restore(gpu, memory, dispatch) {
                Ok(()) => dispatch.resume(gpu),
                Err(fault) => self.fail(gpu, fault.into()),
            }
        }
        self.saved = false;
    }

    /// Kills the waves, and processes no further packet.
    pub(crate) fn stop(&mut self, gpu: &mut Gpu) {
        if let Phase::Run(_, mut dispatch) = std::mem::replace(&mut self.phase, Phase::Failed) {
            dispatch.vacate(gpu);
        }
    }

    fn fail(&mut self, gpu: &mut Gpu, error: QueueError) {
        self.stop(gpu);
        gpu.interrupts.push(match error {
            QueueError::Lacking(what) => gpu.config.fail(format_args!(
                "{what}, in the ring at {:#x}, is not implemented",
                self.ring.address
            )),
            QueueError::Page(fault) => Interrupt::PageFault(fault),
            QueueError::Packet(code, reason) => {
                let ring = self.ring.address;
                gpu.config.warn(format_args!(
                    "bad packet in the ring at {ring:#x}: {reason}"
                ));
                Interrupt::Exception(1 << (code - 1))
            }
        });
    }

    fn with_dispatch<T>(
        &mut self,
        gpu: &mut Gpu,
        memory: View<'_>,
        action: impl FnOnce(&mut Dispatch, &mut Context<'_>) -> T,
    ) -> Option<T> {
        let Phase::Run(_, dispatch) = &mut self.phase else {
            return None;
        };
        let mut context = Context {
            gpu,
            memory,
            gws: self.gws.as_deref_mut(),
            doorbell: self.doorbell,
        };
        Some(action(dispatch, &mut context))
    }

    fn advance(
        &mut self,
        gpu: &mut Gpu,
        memory: View<'_>,
        polls: usize,
    ) -> Result<bool, QueueError> {
        self.phase = match self.phase {
            Phase::Fetch => match self.fetch(gpu, memory)? {
                Some((current, packet)) => Phase::Wait(current, packet),
                None => return Ok(false),
            },
            Phase::Wait(current, Packet::Launch(launch)) => {
                self.launch(gpu, memory, current, launch)?
            }
            Phase::Wait(current, Packet::CacheControl) => {
                gpu.flush_code();
                self.complete(gpu, memory, current)?
            }
            Phase::Wait(_, packet) if packet.is_blocked(memory)? => return Ok(false),
            Phase::Wait(current, _) => self.complete(gpu, memory, current)?,
            Phase::AwaitScratch(..) if self.inactive_signal(memory)?.load(memory)? != 0 => {
                return Ok(false);
            }
            Phase::AwaitScratch(current, launch) => self.launch(gpu, memory, current, launch)?,
            Phase::Run(current, ref dispatch) if dispatch.is_finished() => {
                if dispatch.kernel.scratch.is_some() && self.uses_scratch_once(memory)? {
                    self.inactive_signal(memory)?
                        .store(gpu, memory, RECLAIM_SCRATCH)?;
                    Phase::AwaitReclaim(current)
                } else {
                    self.complete(gpu, memory, current)?
                }
            }
            Phase::Run(..) => {
                let worked = self.with_dispatch(gpu, memory, |dispatch, context| {
                    dispatch.take_turn(context, polls) || dispatch.is_finished()
                });
                return Ok(worked == Some(true));
            }
            Phase::AwaitReclaim(current) if !self.uses_scratch_once(memory)? => {
                self.complete(gpu, memory, current)?
            }
            Phase::AwaitReclaim(_) | Phase::Failed => return Ok(false),
        };
        Ok(true)
    }

    fn fetch(&self, gpu: &Gpu, memory: View<'_>) -> Result<Option<(Current, Packet)>, QueueError> {
        let id = memory.u64_at(self.ring.read_index)?.load(Relaxed);
        if id >= memory.u64_at(self.ring.write_index)?.load(Acquire) {
            return Ok(None);
        }
        let slot = id % (u64::from(self.ring.bytes) / PACKET_BYTES);
        let address = self.ring.address + slot * PACKET_BYTES;
        if memory.u16_at(address)?.load(Acquire).to_le_bytes()[0] == INVALID {
            return Ok(None);
        }
        let bytes = memory.read(address)?;
        let current = Current {
            origin: Origin {
                queue: self.descriptor(),
                packet: address,
                id,
                ring_slot: halves(slot)[0],
            },
            completion: Packet::completion_signal(&bytes),
            started: memory.clock.realtime(),
        };
        Ok(Some((current, Packet::parse(&bytes, gpu.chip, memory)?)))
    }

    /// Starts a dispatch, or first asks the runtime for enough scratch.
    fn launch(
        &self,
        gpu: &mut Gpu,
        memory: View<'_>,
        current: Current,
        launch: Launch,
    ) -> Result<Phase, QueueError> {
        // The host may have unmapped a user pointer since the last dispatch, which no ioctl tells.
        gpu.interpreter.flush_tlb();
        let kernel = Descriptor::read(gpu, launch.descriptor, memory)?;
        let (lanes, bytes) = (
            kernel.registers.lanes,
            memory.read::<192>(self.descriptor())?,
        );
        // The runtime counts for a wave of 64.
        let room = u64::from(bytes.u32_at(descriptor::SCRATCH_BYTES_PER_LANE)) * 64;
        if u64::from(launch.private_bytes) * u64::from(lanes) > room {
            let request = NEED_SCRATCH | (u64::from(lanes == 32) * FOR_WAVE32);
            self.inactive_signal(memory)?.store(gpu, memory, request)?;
            return Ok(Phase::AwaitScratch(current, launch));
        }
        let tmpring = bytes.u32_at(descriptor::TMPRING_SIZE);
        let (rules, engines) = (gpu.rules(), gpu.shape.engines_per_xcc);
        let scratch = Scratch {
            descriptor: [0, 4, 8, 12].map(|at| bytes.u32_at(descriptor::SCRATCH_DESCRIPTOR + at)),
            base: bytes.u64_at(descriptor::SCRATCH_BASE),
            slots_per_xcc: field(tmpring, 0, 12)
                * if rules.scratch_by_engine { engines } else { 1 },
            bytes_per_wave: field(tmpring, 12, rules.scratch_size.1) * rules.scratch_size.0,
        };
        let waves = kernel.registers.waves_in(launch.group_size);
        if launch.private_bytes > 0 && scratch.slots_per_xcc < waves {
            return Err(QueueError::Packet(
                kfd::EC_QUEUE_PACKET_DISPATCH_WORK_GROUP_SIZE_INVALID,
                format!("the queue's scratch does not hold a workgroup of {waves} waves"),
            ));
        }
        let kernel = Kernel::load(gpu, (launch, kernel), current.origin, scratch, memory)?;
        let dispatch = Dispatch::new(kernel, gpu, &self.cu_mask);
        let started = memory.clock.realtime();
        Ok(Phase::Run(
            Current { started, ..current },
            Box::new(dispatch),
        ))
    }

    fn complete(
        &self,
        gpu: &mut Gpu,
        memory: View<'_>,
        current: Current,
    ) -> Result<Phase, PageFault> {
        memory
            .u16_at(current.origin.packet)?
            .store(INVALID.into(), Relaxed);
        memory
            .u64_at(self.ring.read_index)?
            .store(current.origin.id + 1, Release);
        if let Some(signal) = current.completion {
            if self.properties(memory)? & PROFILING != 0 {
                signal.stamp(memory, current.started)?;
            }
            signal.decrement(gpu, memory)?;
        }
        Ok(Phase::Fetch)
    }

    fn uses_scratch_once(&self, memory: View<'_>) -> Result<bool, PageFault> {
        Ok(self.properties(memory)? & USE_SCRATCH_ONCE != 0)
    }

    /// The address of the runtime's `amd_queue_t`, which holds the read index.
    fn descriptor(&self) -> u64 {
        self.ring.read_index.saturating_sub(descriptor::READ_INDEX)
    }

    fn properties(&self, memory: View<'_>) -> Result<u32, PageFault> {
        Ok(memory
            .u32_at(self.descriptor() + descriptor::PROPERTIES)?
            .load(Acquire))
    }

    fn inactive_signal(&self, memory: View<'_>) -> Result<Signal, QueueError> {
        let handle = memory.read(self.descriptor() + descriptor::INACTIVE_SIGNAL)?;
        Signal::new(u64::from_le_bytes(handle)).ok_or_else(|| {
            let reason = "the kernel needs scratch, and the queue has no signal to ask for it";
            QueueError::Packet(kfd::EC_QUEUE_PACKET_UNSUPPORTED, reason.into())
        })
    }
}
