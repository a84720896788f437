//! The hardware: packet processors, compute units and the waves on them.
//!
//! The driver calls in with its lock held. The hardware answers only by queuing an [`Interrupt`].

mod barrier;
mod dispatch;
mod execute;
mod generation;
mod gws;
mod kernel;
mod packet;
mod placement;
mod queue;
mod save;
mod signal;
mod trap;

use std::sync::Arc;

use soft_spec::InstructionCache;
use softgpu_isa::{Interpreter, Watch, Wave};

use crate::chip::{Chip, Shape, WaveRules};
use crate::clock::Clock;
use crate::config::Config;
use crate::memory::{AddressSpace, PageFault, View};
use generation::Generation;
use placement::ComputeUnits;

pub(crate) use queue::{Queue, Ring};
pub(crate) use save::SaveArea;

/// What the hardware tells the driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Interrupt {
    /// The packet processor has changed a signal that has this event.
    Event(u32),
    /// A wave has written an event's id to its mailbox.
    Mailbox,
    /// The trap handler or the packet processor reports this mask of the driver's exception codes.
    Exception(u64),
    /// The page tables refused an access.
    PageFault(PageFault),
}

/// The registers through which the driver lets a debugger shape waves.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct DebugRegisters {
    /// The flag that the first-level trap handler passes on.
    pub(crate) attached: bool,
    /// One of the driver's wave launch modes.
    pub(crate) launch_mode: u32,
    /// Exceptions to enable in new waves, in the order of MODE.EXCP_EN.
    pub(crate) exceptions: u32,
    /// Whether `exceptions` replaces the kernel's choice, or adds to it.
    pub(crate) replace_exceptions: bool,
    pub(crate) watches: [Option<Watch>; 4],
}

/// One GPU.
pub(crate) struct Gpu {
    pub(crate) config: Arc<Config>,
    pub(crate) chip: &'static Chip,
    pub(crate) shape: Shape,
    pub(crate) index: u32,
    pub(crate) clock: Clock,
    /// The runtime's trap handler, and the memory that it is given.
    pub(crate) trap_handler: Option<(u64, u64)>,
    /// Whether the runtime has asked for wave identity in the trap temporaries.
    pub(crate) runtime_wants_ttmps: bool,
    pub(crate) debug: DebugRegisters,
    /// Raised by the queue that ran last. The driver drains it after every call.
    pub(crate) interrupts: Vec<Interrupt>,
    units: ComputeUnits,
    /// Workgroups that have ended. Their memory serves the next ones.
    spare: Vec<dispatch::Workgroup>,
    last_ended: Box<Wave>,
    interpreter: Interpreter,
    tlb_epoch: u64,
}

impl Gpu {
    pub(crate) fn new(config: Arc<Config>, index: u32) -> Result<Self, String> {
        let (chip, shape) = (config.chip(index), config.shape(index));
        let mut interpreter = Interpreter::new(chip.waves.isa)?;
        interpreter.keep_stale_code(config.asked.icache == Some(InstructionCache::Stale));
        Ok(Self {
            chip,
            shape,
            index,
            clock: config.clock(index),
            trap_handler: None,
            runtime_wants_ttmps: false,
            debug: DebugRegisters::default(),
            interrupts: Vec::new(),
            units: ComputeUnits::new(chip, shape.cus),
            spare: Vec::new(),
            last_ended: Box::new(Wave::new(0, 0)),
            interpreter,
            tlb_epoch: 0,
            config,
        })
    }

    /// This GPU's view of `space`. Waves run only under a view, so none meets a stale translation.
    pub(crate) fn view<'a>(&mut self, space: &'a AddressSpace) -> View<'a> {
        if std::mem::replace(&mut self.tlb_epoch, space.epoch()) != space.epoch() {
            self.interpreter.flush_tlb();
        }
        space.view(self.index, self.clock)
    }

    fn rules(&self) -> &'static WaveRules {
        &self.chip.waves
    }

    fn generation(&self) -> &'static dyn Generation {
        generation::of(self.rules().family)
    }

    /// Empties the instruction cache, as a context switch and the runtime's loader do.
    fn flush_code(&mut self) {
        self.interpreter.flush_code();
    }

    fn sets_ttmps(&self) -> bool {
        self.chip.always_sets_ttmps || self.runtime_wants_ttmps || self.debug.attached
    }
}

/// Bits `low` to `low + width - 1` of `word`.
const fn field(word: u32, low: u32, width: u32) -> u32 {
    (word >> low) & ((1 << width) - 1)
}

/// The low and high halves of `value`.
#[allow(clippy::cast_possible_truncation)]
const fn halves(value: u64) -> [u32; 2] {
    [value as u32, (value >> 32) as u32]
}

/// Little-endian fields of a structure that was copied out of GPU memory.
trait Fields {
    fn bytes_at<const N: usize>(&self, offset: usize) -> [u8; N];

    fn u16_at(&self, offset: usize) -> u16 {
        u16::from_le_bytes(self.bytes_at(offset))
    }

    fn u32_at(&self, offset: usize) -> u32 {
        u32::from_le_bytes(self.bytes_at(offset))
    }

    fn u64_at(&self, offset: usize) -> u64 {
        u64::from_le_bytes(self.bytes_at(offset))
    }
}

impl Fields for [u8] {
    fn bytes_at<const N: usize>(&self, offset: usize) -> [u8; N] {
        let mut bytes = [0; N];
        bytes.copy_from_slice(&self[offset..offset + N]);
        bytes
    }
}
