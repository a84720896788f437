//! Where a value is, for one lane, and reading it from there.

use std::rc::Rc;

use crate::expr::Trouble;

/// Bounds the walk through composites of composites.
const DEEPEST: u32 = 8;

/// An address space of one lane.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Memory {
    Global,
    /// Any of global, local and private memory, as the address selects.
    Generic,
    Local,
    Private,
    /// The private memory of all lanes, interleaved by dwords.
    PrivateWave,
}

impl Memory {
    /// By DWARF's numbers, from LLVM's AMDGPU guide.
    pub(super) fn numbered(number: u64) -> Result<Self, Trouble> {
        Ok(match number {
            0 => Self::Global,
            1 => Self::Generic,
            3 => Self::Local,
            5 => Self::Private,
            6 => Self::PrivateWave,
            _ => {
                return Err(Trouble::Unreadable(format!(
                    "it is in address space {number}, which is unknown"
                )));
            }
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Register {
    Scalar(u8),
    Vector(u8),
    Accumulator(u8),
    Exec,
    Vcc,
}

impl Register {
    /// By DWARF's numbers, which differ between waves of 32 and of 64 lanes.
    pub(super) fn numbered(number: u16) -> Result<Self, Trouble> {
        let low = |first: u16| (number - first).to_le_bytes()[0];
        Ok(match number {
            1 | 17 => Self::Exec,
            32..96 => Self::Scalar(low(32)),
            512 | 768 => Self::Vcc,
            1088..1130 => Self::Scalar(low(1024)),
            1536..1792 | 2560..2816 => Self::Vector(low(0)),
            2048..2304 | 3072..3328 => Self::Accumulator(low(0)),
            _ => {
                return Err(Trouble::Unreadable(format!(
                    "it is in register {number}, which is unknown"
                )));
            }
        })
    }

    pub(super) fn is_vector(self) -> bool {
        matches!(self, Self::Vector(_) | Self::Accumulator(_))
    }

    /// As dbgapi calls it.
    pub fn name(self) -> String {
        match self {
            Self::Scalar(number) => format!("s{number}"),
            Self::Vector(number) => format!("v{number}"),
            Self::Accumulator(number) => format!("a{number}"),
            Self::Exec => "exec".into(),
            Self::Vcc => "vcc".into(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Storage {
    Undefined,
    /// Out of reach, for this reason.
    Lost(Rc<str>),
    Memory(Memory, u64),
    /// All lanes of it, one after the other.
    Register(Register),
    /// A value that is stored nowhere, and how many of its bits are known.
    Number(u64, u32),
    Bytes(Rc<[u8]>),
    /// Each part with its size in bits.
    Composite(Rc<[(Location, u64)]>),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Location {
    pub storage: Storage,
    /// Bits from its start. In memory it is under 8.
    pub bit: u64,
}

impl From<Storage> for Location {
    fn from(storage: Storage) -> Self {
        Self { storage, bit: 0 }
    }
}

impl From<Trouble> for Location {
    fn from(trouble: Trouble) -> Self {
        match trouble {
            Trouble::OptimisedOut => Storage::Undefined.into(),
            Trouble::Unreadable(why) | Trouble::Wrong(why) => Storage::Lost(why.into()).into(),
        }
    }
}

/// One lane of a frame, as a location sees it.
pub(super) trait Lane {
    fn lane(&self) -> u32;
    fn lanes(&self) -> u32;
    fn load_bias(&self) -> u64;
    /// The `index`th dword of a register.
    fn word(&mut self, register: Register, index: u32) -> Result<u32, Trouble>;
    fn read(&mut self, memory: Memory, address: u64, bytes: &mut [u8]) -> Result<(), Trouble>;
    /// The generic address of the same byte.
    fn generic(&mut self, memory: Memory, address: u64) -> Result<u64, Trouble>;
    fn frame_base(&mut self) -> Result<Location, Trouble>;
}

/// The low `bits` of 64.
pub(super) fn mask(bits: u32) -> u64 {
    u64::MAX.checked_shr(64 - bits.min(64)).unwrap_or(0)
}

/// Extends the sign of a number of `bits`.
pub(super) fn signed(value: u64, bits: u32) -> i64 {
    let spare = 64 - bits.clamp(1, 64);
    (value << spare).cast_signed() >> spare
}

/// `count` bits of `bytes`, from bit `low` on, which is under 8.
fn extract(bytes: &[u8], low: u64, count: u32) -> u64 {
    let wide = bytes
        .iter()
        .take(9)
        .rev()
        .fold(0, |all, &byte| all << 8 | u128::from(byte));
    u64::try_from(wide >> low & u128::from(mask(count))).unwrap_or_default()
}

impl Location {
    /// One lane's dword of a register, and nothing beyond it.
    pub(super) fn dword(register: Register, lane: u32) -> Self {
        let lane = if register.is_vector() { lane } else { 0 };
        let part = Self::from(Storage::Register(register)).plus(i128::from(lane) * 32);
        Storage::Composite([(part, 32)].into()).into()
    }

    /// The location so many bits further on.
    #[allow(clippy::cast_possible_truncation, clippy::cast_sign_loss)] // Addresses wrap.
    pub(super) fn plus(&self, bits: i128) -> Self {
        let bit = i128::from(self.bit).saturating_add(bits);
        match self.storage {
            Storage::Memory(memory, address) => Self {
                storage: Storage::Memory(memory, address.wrapping_add((bit >> 3) as u64)),
                bit: (bit & 7) as u64,
            },
            _ => u64::try_from(bit).map_or(Storage::Undefined.into(), |bit| Self {
                storage: self.storage.clone(),
                bit,
            }),
        }
    }

    /// Hands over each stretch of `count` bits that lies in one dword of a register, or in one piece
    /// of other storage, with its size.
    pub(super) fn stretches(
        &self,
        count: u32,
        take: &mut dyn FnMut(&Self, u32) -> Result<(), Trouble>,
    ) -> Result<(), Trouble> {
        self.split(count, DEEPEST, take)
    }

    fn split(
        &self,
        mut count: u32,
        depth: u32,
        take: &mut dyn FnMut(&Self, u32) -> Result<(), Trouble>,
    ) -> Result<(), Trouble> {
        let least =
            |count: u32, room: u64| u32::try_from(room).map_or(count, |room| room.min(count));
        match &self.storage {
            Storage::Undefined => return Err(Trouble::OptimisedOut),
            Storage::Lost(why) => return Err(Trouble::Unreadable(why.to_string())),
            Storage::Composite(parts) => {
                let depth = depth.checked_sub(1).ok_or(Trouble::OptimisedOut)?;
                let mut skip = self.bit;
                for (part, size) in parts.iter() {
                    if count > 0 && skip < *size {
                        let here = least(count, size - skip);
                        part.plus(skip.into()).split(here, depth, take)?;
                        count -= here;
                    }
                    skip = skip.saturating_sub(*size);
                }
                if count > 0 {
                    return Err(Trouble::OptimisedOut);
                }
            }
            Storage::Register(_) => {
                let mut at = self.clone();
                while count > 0 {
                    let here = least(count, 32 - at.bit % 32);
                    take(&at, here)?;
                    (at, count) = (at.plus(here.into()), count - here);
                }
            }
            _ => take(self, count)?,
        }
        Ok(())
    }

    /// Reads up to 64 bits.
    pub(super) fn read(&self, count: u32, lane: &mut dyn Lane) -> Result<u64, Trouble> {
        let (mut value, mut filled) = (0, 0);
        self.stretches(count.min(64), &mut |at, count| {
            let end = at.bit.saturating_add(count.into());
            let bytes = |bits: u64| usize::try_from(bits / 8).unwrap_or(usize::MAX);
            let part = match &at.storage {
                Storage::Register(register) => {
                    let index = u32::try_from(at.bit / 32).map_err(|_| Trouble::OptimisedOut)?;
                    u64::from(lane.word(*register, index)? >> (at.bit % 32))
                }
                Storage::Memory(memory, address) => {
                    let buffer = &mut [0; 9][..bytes(end + 7)];
                    lane.read(*memory, *address, buffer)?;
                    extract(buffer, at.bit, count)
                }
                Storage::Number(number, known) if end <= u64::from(*known) => number
                    .checked_shr(at.bit.try_into().unwrap_or(64))
                    .unwrap_or(0),
                Storage::Bytes(all) if end.div_ceil(8) <= all.len() as u64 => {
                    extract(&all[bytes(at.bit)..], at.bit % 8, count)
                }
                _ => return Err(Trouble::OptimisedOut),
            };
            value |= (part & mask(count)).checked_shl(filled).unwrap_or(0);
            filled += count;
            Ok(())
        })?;
        Ok(value)
    }
}
