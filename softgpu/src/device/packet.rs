//! AQL packets, with the layouts of the HSA specification and of AMD's extensions.

use kfd_sys as kfd;

use super::signal::Signal;
use super::{Fields, field};
use crate::chip::Chip;
use crate::memory::{PageFault, View};

pub(super) const PACKET_BYTES: u64 = 64;

/// The type of a slot that holds no packet.
pub(super) const INVALID: u8 = 1;

const MAX_WORKGROUP_SIZE: u64 = 1024;

/// Why the packet processor stops for good.
#[derive(Debug)]
pub(super) enum QueueError {
    /// Something that hardware has, and the model does not.
    Lacking(String),
    Page(PageFault),
    /// One of the driver's exception codes, and the reason in words.
    Packet(u32, String),
}

impl From<PageFault> for QueueError {
    fn from(fault: PageFault) -> Self {
        Self::Page(fault)
    }
}

/// A kernel dispatch packet.
#[derive(Clone, Copy, Debug)]
pub(super) struct Launch {
    pub(super) group_size: [u32; 3],
    /// In work-items.
    pub(super) grid_size: [u32; 3],
    pub(super) private_bytes: u32,
    pub(super) lds_bytes: u32,
    pub(super) descriptor: u64,
    pub(super) arguments: u64,
}

/// What a packet asks for.
#[derive(Clone, Copy, Debug)]
pub(super) enum Packet {
    Launch(Launch),
    /// Waits until all of the signals are zero.
    BarrierAnd([Option<Signal>; 5]),
    /// Waits until one of the signals is zero.
    BarrierOr([Option<Signal>; 5]),
    /// Waits until a signal, masked, compares with a value.
    BarrierValue {
        signal: Option<Signal>,
        value: i64,
        mask: i64,
        holds: fn(&i64, &i64) -> bool,
    },
    /// Flushes or invalidates caches, of which the model has only one for instructions.
    CacheControl,
}

impl Packet {
    pub(super) fn completion_signal(bytes: &[u8; 64]) -> Option<Signal> {
        Signal::new(bytes.u64_at(56))
    }

    pub(super) fn parse(
        bytes: &[u8; 64],
        chip: &Chip,
        memory: View<'_>,
    ) -> Result<Self, QueueError> {
        let signals = || std::array::from_fn(|index| Signal::new(bytes.u64_at(8 + 8 * index)));
        let vendor = |what| QueueError::Packet(kfd::EC_QUEUE_PACKET_VENDOR_UNSUPPORTED, what);
        match (bytes[0], bytes[2]) {
            (2, _) => Launch::parse(bytes, chip).map(Self::Launch),
            (3, _) => Ok(Self::BarrierAnd(signals())),
            (5, _) => Ok(Self::BarrierOr(signals())),
            (0, 1) => match foreign_pm4_opcode(bytes, memory)? {
                None => Ok(Self::CacheControl),
                Some(opcode) => Err(QueueError::Lacking(format!("PM4 opcode {opcode:#x}"))),
            },
            (0, 2) => Ok(Self::BarrierValue {
                signal: Signal::new(bytes.u64_at(8)),
                value: bytes.u64_at(16).cast_signed(),
                mask: bytes.u64_at(24).cast_signed(),
                holds: match bytes.u32_at(32) {
                    0 => i64::eq,
                    1 => i64::ne,
                    2 => i64::lt,
                    3 => i64::ge,
                    other => return Err(vendor(format!("{other} is no signal condition"))),
                },
            }),
            (0, format) => Err(vendor(format!("vendor format {format} is unknown"))),
            (kind, _) => Err(QueueError::Packet(
                kfd::EC_QUEUE_PACKET_UNSUPPORTED,
                format!("packet type {kind} is not supported"),
            )),
        }
    }

    /// Whether the packet still waits for its signals.
    pub(super) fn is_blocked(&self, memory: View<'_>) -> Result<bool, PageFault> {
        let count = |signals: &[Option<Signal>; 5]| {
            let (mut zero, mut other) = (0, 0);
            for signal in signals.iter().flatten() {
                *(if signal.load(memory)? == 0 {
                    &mut zero
                } else {
                    &mut other
                }) += 1;
            }
            Ok((zero, other))
        };
        match *self {
            Self::BarrierAnd(signals) => count(&signals).map(|(_, other)| other > 0),
            Self::BarrierOr(signals) => count(&signals).map(|(zero, other)| zero == 0 && other > 0),
            Self::BarrierValue {
                signal: Some(signal),
                value,
                mask,
                holds,
            } => Ok(!holds(&(signal.load(memory)? & mask), &value)),
            _ => Ok(false),
        }
    }
}

/// The first opcode in a packet's PM4 buffer that does more than manage caches.
fn foreign_pm4_opcode(bytes: &[u8; 64], memory: View<'_>) -> Result<Option<u32>, PageFault> {
    const NOP: u32 = 0x10;
    const ACQUIRE_MEM: u32 = 0x58;
    let buffer = bytes.u64_at(8) & 0xffff_ffff_fffc;
    let mut at = 0;
    while at < field(bytes.u32_at(16), 0, 20) {
        let header = u32::from_le_bytes(memory.read(buffer + 4 * u64::from(at))?);
        match field(header, 8, 8) {
            NOP | ACQUIRE_MEM => at += field(header, 16, 14) + 2,
            opcode => return Ok(Some(opcode)),
        }
    }
    Ok(None)
}

impl Launch {
    fn parse(bytes: &[u8; 64], chip: &Chip) -> Result<Self, QueueError> {
        let launch = Self {
            group_size: [4, 6, 8].map(|offset| bytes.u16_at(offset).into()),
            grid_size: [12, 16, 20].map(|offset| bytes.u32_at(offset)),
            private_bytes: bytes.u32_at(24),
            lds_bytes: bytes.u32_at(28),
            descriptor: bytes.u64_at(32),
            arguments: bytes.u64_at(40),
        };
        let size: u64 = launch.group_size.map(u64::from).iter().product();
        let (code, reason) = if bytes[2] & 3 == 0 {
            let code = kfd::EC_QUEUE_PACKET_DISPATCH_DIM_INVALID;
            (code, "the grid has no dimensions".into())
        } else if !(1..=MAX_WORKGROUP_SIZE).contains(&size) {
            let code = kfd::EC_QUEUE_PACKET_DISPATCH_WORK_GROUP_SIZE_INVALID;
            (code, format!("a workgroup cannot have {size} work-items"))
        } else if launch.lds_bytes > chip.lds_bytes {
            let code = kfd::EC_QUEUE_PACKET_DISPATCH_GROUP_SEGMENT_SIZE_INVALID;
            (
                code,
                format!("a workgroup cannot have {} bytes of LDS", launch.lds_bytes),
            )
        } else if launch.descriptor == 0 {
            let code = kfd::EC_QUEUE_PACKET_DISPATCH_CODE_INVALID;
            (code, "the kernel object is null".into())
        } else {
            return Ok(launch);
        };
        Err(QueueError::Packet(code, reason))
    }

    /// The number of workgroups in each dimension.
    pub(super) fn groups(&self) -> [u32; 3] {
        [0, 1, 2].map(|axis| self.grid_size[axis].div_ceil(self.group_size[axis]))
    }

    /// The size of workgroup `id`, which is smaller at the far edges of the grid.
    pub(super) fn size_of(&self, id: [u32; 3]) -> [u32; 3] {
        [0, 1, 2].map(|axis| {
            let size = self.group_size[axis];
            size.min(self.grid_size[axis] - id[axis] * size)
        })
    }
}
