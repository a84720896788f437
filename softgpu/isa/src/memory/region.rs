//! Address arithmetic: from a lane's address register to a place in memory.

use crate::Exit;
use crate::arch::Generation;
use crate::cpu::{Cpu, Slot};

/// What a lane's 32-bit address is relative to.
#[derive(Clone, Copy)]
pub(crate) enum Region {
    Global {
        base: u64,
    },
    /// The address has a `high` half. With `apertures`, it can also reach LDS and scratch.
    Wide {
        base: u64,
        high: Slot,
        apertures: bool,
    },
    /// The wave's scratch, where the lanes' words are interleaved.
    Private {
        base: u64,
        offset: u32,
    },
    Lds {
        offset: u32,
    },
    Buffer {
        descriptor: Descriptor,
        base: u64,
        index: Option<Slot>,
        offset: u32,
    },
}

/// Where one byte is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    Device(u64),
    Lds(usize),
    /// Out of range: reads give zero, and writes are dropped.
    Nowhere,
}

impl Place {
    pub(super) fn plus(self, bytes: usize) -> Self {
        match self {
            Self::Device(address) => Self::Device(address.wrapping_add(bytes as u64)),
            Self::Lds(offset) => Self::Lds(offset + bytes),
            Self::Nowhere => Self::Nowhere,
        }
    }
}

/// The offset in the scratch of a wave of `lanes` of byte `offset` of `lane`.
#[inline(always)]
pub(super) fn swizzle(offset: u32, lane: usize, lanes: usize) -> u64 {
    u64::from(offset & !3) * lanes as u64 + 4 * lane as u64 + u64::from(offset % 4)
}

impl Region {
    /// The region of a lane whose address has this `high` half.
    #[inline(always)]
    pub(super) fn of_high_half(cpu: &Cpu<'_>, base: u64, high: u32, apertures: bool) -> Self {
        let start = u64::from(high) << 32;
        if apertures && start == cpu.shared_base {
            Self::Lds {
                offset: base as u32,
            }
        } else if apertures && start == cpu.private_base {
            Self::Private {
                base: cpu.scratch_base(),
                offset: base as u32,
            }
        } else {
            Self::Global {
                base: start.wrapping_add(base),
            }
        }
    }

    /// Where byte `byte` of the access of `lane` is, given its `address`.
    pub(super) fn place(
        &self,
        cpu: &Cpu<'_>,
        lane: usize,
        address: u32,
        byte: u32,
    ) -> Result<Place, Exit> {
        let within = |offset: u32| address.wrapping_add(offset).wrapping_add(byte);
        Ok(match *self {
            Self::Global { base } => {
                Place::Device(base.wrapping_add(u64::from(address) + u64::from(byte)))
            }
            Self::Wide {
                base,
                high,
                apertures,
            } => {
                let region = Self::of_high_half(cpu, base, cpu.lanes(high).0[lane], apertures);
                match region.place(cpu, lane, address, byte)? {
                    Place::Nowhere => {
                        let address = cpu.shared_base + u64::from(within(base as u32));
                        return Err(Exit::ApertureViolation { address });
                    }
                    place => place,
                }
            }
            Self::Private { base, offset } => {
                Place::Device(base.wrapping_add(swizzle(within(offset), lane, cpu.wave.lanes())))
            }
            Self::Lds { offset } => match within(offset) as usize {
                offset if offset < cpu.lds.len() => Place::Lds(offset),
                _ => Place::Nowhere,
            },
            Self::Buffer {
                descriptor,
                base,
                index,
                offset,
            } => {
                let index = index.map(|index| cpu.lanes(index).0[lane]);
                let offset = descriptor.offset(lane, index, within(offset), base - descriptor.base);
                offset.map_or(Place::Nowhere, |offset| {
                    Place::Device(base.wrapping_add(offset))
                })
            }
        })
    }
}

/// A buffer resource descriptor.
#[derive(Clone, Copy)]
pub(crate) struct Descriptor {
    base: u64,
    stride: u32,
    records: u32,
    /// The number of records that are interleaved word by word, if the buffer is swizzled.
    interleave: Option<u32>,
    /// The lane's number is added to the index.
    adds_lane: bool,
    /// From gfx10, OOB_SELECT: how an access is found to be out of range.
    check: Option<u32>,
    /// The bytes of a record that stay together when it is interleaved.
    element: u32,
    lanes: usize,
}

impl Descriptor {
    /// Reads the four scalar registers from `first`.
    #[inline]
    pub(crate) fn read(cpu: &Cpu<'_>, first: usize) -> Self {
        let word = |index: usize| cpu.wave.sgpr[(first + index) % 128];
        let swizzle = word(1)
            >> if cpu.generation >= Generation::Gfx11 {
                30
            } else {
                31
            };
        Self {
            base: u64::from(word(0)) | u64::from(word(1) & 0xffff) << 32,
            stride: word(1) >> 16 & 0x3fff,
            records: word(2),
            interleave: (swizzle != 0).then_some(8 << (word(3) >> 21 & 3)),
            adds_lane: word(3) >> 23 & 1 == 1,
            check: (cpu.generation != Generation::Gfx9).then_some(word(3) >> 28 & 3),
            element: 2 << swizzle,
            lanes: cpu.wave.lanes(),
        }
    }

    /// The start and size, as scalar instructions see them.
    pub(crate) fn extent(self) -> (u64, u64) {
        (
            self.base,
            u64::from(self.records) * u64::from(self.stride.max(1)),
        )
    }

    /// The region of an instruction with these operands. Its scalar offset is not swizzled.
    #[inline]
    pub(crate) fn region(self, scalar_offset: u64, index: Option<Slot>, offset: u32) -> Region {
        let base = self.base + scalar_offset;
        let is_scratch = self.interleave == Some(self.lanes as u32) && self.element == 4;
        if self.adds_lane && is_scratch && index.is_none() {
            Region::Private { base, offset }
        } else {
            Region::Buffer {
                descriptor: self,
                base,
                index,
                offset,
            }
        }
    }

    /// The distance from the base to byte `offset` of a record, if it is in range.
    fn offset(self, lane: usize, index: Option<u32>, offset: u32, scalar: u64) -> Option<u64> {
        let record = u64::from(index.unwrap_or(0)) + if self.adds_lane { lane as u64 } else { 0 };
        let (offset, stride, records) = (
            u64::from(offset),
            u64::from(self.stride),
            u64::from(self.records),
        );
        let in_range = match (self.check, index) {
            (None, None) if self.adds_lane => true,
            (None, Some(index)) if stride != 0 => index < self.records,
            (None, _) => offset < records,
            (Some(1), _) => record < records,
            (Some(2), _) => records != 0,
            (Some(3), _) if self.interleave.is_none() || stride == 0 => offset + scalar < records,
            (Some(_), _) => record < records && offset < stride,
        };
        let element = u64::from(self.element);
        in_range.then(|| match self.interleave.map(u64::from) {
            None => record * stride + offset,
            Some(group) => {
                let row = record / group * stride + offset / element * element;
                row * group + record % group * element + offset % element
            }
        })
    }
}
