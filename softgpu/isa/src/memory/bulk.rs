//! Loads and stores whose active lanes all lie in one span, or all in LDS, with no watch set.
//!
//! One range check then covers the wave, and consecutive addresses move as vectors.
#![allow(unsafe_code)]

use super::region::{Region, SCRATCH_ROW, swizzle};
use super::{Request, merge_loaded, store_shift};
use crate::cpu::{Cpu, Slot};
use crate::kernel::blend;
use crate::simd::for_each_path;
use crate::table::memory::{Part, Transfer};
use crate::wave::{first_lane, lanes_of};
use crate::{LANES, Lanes};

type Attempt = unsafe fn(&mut Cpu<'_>, &Request, &Region) -> Option<()>;

/// Does the access, or gives false and changes nothing.
#[inline]
pub(super) fn try_transfer(cpu: &mut Cpu<'_>, request: &Request, region: &Region) -> bool {
    const PATHS: [Attempt; 2] = for_each_path!(
        attempt,
        (cpu: &mut Cpu<'_>, request: &Request, region: &Region) -> Option<()>
    );
    // SAFETY: a `Cpu`'s path is one that the host has.
    unsafe { PATHS[cpu.simd as usize](cpu, request, region) }.is_some()
}

/// Where the lanes' data is, from a checked host address.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Layout {
    /// Each lane's bytes follow those of the lane before.
    Consecutive,
    /// Scratch at one offset: each word is a row of all the lanes.
    Rows,
    /// Each lane has its own offset, and `word_stride` bytes between its words.
    Scattered { word_stride: usize },
}

/// The lanes of `slot`, with the first active lane's value in each inactive one.
#[inline(always)]
fn active_values<'a>(
    cpu: &'a Cpu<'_>,
    slot: Slot,
    exec: u64,
    spare: &'a mut Option<Lanes>,
) -> &'a Lanes {
    let lanes = cpu.lanes(slot);
    if exec == u64::MAX {
        return lanes;
    }
    let filled = spare.insert(Lanes([lanes.0[first_lane(exec)]; LANES]));
    blend(filled, lanes, exec);
    filled
}

/// Whether each lane is `step` more than the one before, without wrapping.
#[inline(always)]
fn is_linear(lanes: &Lanes, step: u32) -> bool {
    let first = lanes.0[0];
    let mut differences = 0;
    for (lane, value) in (0..).zip(&lanes.0) {
        differences |= value ^ first.wrapping_add(lane * step);
    }
    differences == 0 && first <= lanes.0[LANES - 1]
}

#[inline(always)]
fn attempt(cpu: &mut Cpu<'_>, request: &Request, region: &Region) -> Option<()> {
    let exec = cpu.wave.exec();
    if exec == 0 {
        return Some(());
    }
    if cpu.watches.is_some() || matches!(request.transfer, Transfer::Atomic(_)) {
        return None;
    }
    let mut spare = None;
    let region = match *region {
        Region::Wide {
            base,
            high,
            apertures,
        } => {
            let high = active_values(cpu, high, exec, &mut spare);
            is_linear(high, 0).then(|| Region::of_high_half(cpu, base, high.0[0], apertures))?
        }
        region => region,
    };
    let addresses = active_values(cpu, request.address, exec, &mut spare);
    let bytes = request.transfer.bytes();
    let mut offsets = None;
    let (layout, start, len) = match region {
        Region::Private { offset, .. } => plan_scratch(addresses, offset, bytes, &mut offsets)?,
        _ => plan_linear(addresses, bytes, &mut offsets),
    };
    let writes = request.dst.is_none();
    let host = match region {
        Region::Global { base } | Region::Private { base, .. } => {
            cpu.tlb
                .find(cpu.device, base.wrapping_add(start), len, writes)?
        }
        Region::Lds { offset } => {
            let start = (start as u32).wrapping_add(offset) as usize;
            cpu.lds.get_mut(start..start + len as usize)?.as_mut_ptr()
        }
        Region::Wide { .. } | Region::Buffer { .. } => return None,
    };
    let window = Window {
        host,
        layout,
        offsets: offsets.as_ref().unwrap_or(&Lanes::ZERO),
        exec,
    };
    // SAFETY: the plan's `len` bytes from `host` hold the access of all 64 lanes, and are checked.
    unsafe {
        match (request.transfer, request.dst) {
            (
                Transfer::Load {
                    bytes: bytes @ ..4,
                    signed,
                    part,
                },
                Some(dst),
            ) => {
                window.load_narrow(cpu.lanes_mut(dst), bytes, signed, part);
            }
            (
                Transfer::Store {
                    bytes: bytes @ ..4,
                    part,
                },
                _,
            ) => {
                window.store_narrow(cpu.lanes(request.data[0]), bytes, part);
            }
            _ => match bytes {
                4 => window.move_words::<1>(cpu, request),
                8 => window.move_words::<2>(cpu, request),
                12 => window.move_words::<3>(cpu, request),
                _ => window.move_words::<4>(cpu, request),
            },
        }
    }
    Some(())
}

/// The layout, the offset of the first byte, and the length. Fills `offsets` if it is scattered.
#[inline(always)]
fn plan_linear(addresses: &Lanes, bytes: usize, offsets: &mut Option<Lanes>) -> (Layout, u64, u64) {
    if is_linear(addresses, bytes as u32) {
        return (
            Layout::Consecutive,
            addresses.0[0].into(),
            (bytes * LANES) as u64,
        );
    }
    let (min, max) = rebase(offsets.insert(*addresses));
    (
        Layout::Scattered { word_stride: 4 },
        min.into(),
        u64::from(max - min) + bytes as u64,
    )
}

/// The same for scratch, if no lane's word is split between rows.
#[inline(always)]
fn plan_scratch(
    addresses: &Lanes,
    offset: u32,
    bytes: usize,
    offsets: &mut Option<Lanes>,
) -> Option<(Layout, u64, u64)> {
    let misalignment = bytes.min(4) as u32 - 1;
    let tail = ((bytes.div_ceil(4) - 1) * SCRATCH_ROW + bytes.min(4)) as u64;
    if is_linear(addresses, 0) {
        let at = addresses.0[0].wrapping_add(offset);
        let len = tail + SCRATCH_ROW as u64 - 4;
        return (at & misalignment == 0).then(|| (Layout::Rows, swizzle(at, 0), len));
    }
    let offsets = offsets.insert(*addresses);
    let mut all_bits = 0;
    for (lane, value) in offsets.0.iter_mut().enumerate() {
        let at = value.wrapping_add(offset);
        all_bits |= at;
        *value = swizzle(at, lane) as u32;
    }
    if all_bits & misalignment != 0 || all_bits >= 1 << 24 {
        return None;
    }
    let (min, max) = rebase(offsets);
    Some((
        Layout::Scattered {
            word_stride: SCRATCH_ROW,
        },
        min.into(),
        u64::from(max - min) + tail,
    ))
}

/// Subtracts the least value from all, and gives the least and greatest as they were.
#[inline(always)]
fn rebase(lanes: &mut Lanes) -> (u32, u32) {
    let (mut min, mut max) = (u32::MAX, 0);
    for &value in &lanes.0 {
        (min, max) = (min.min(value), max.max(value));
    }
    lanes.0.iter_mut().for_each(|value| *value -= min);
    (min, max)
}

/// Host memory that holds the access of all 64 lanes. Each `unsafe` method requires that, and the
/// right to write if it stores.
struct Window<'a> {
    host: *mut u8,
    layout: Layout,
    offsets: &'a Lanes,
    exec: u64,
}

impl Window<'_> {
    /// The address of the first byte of `lane`, in an access of `bytes` bytes.
    #[inline(always)]
    fn lane(&self, lane: usize, bytes: usize) -> *mut u8 {
        let step = match self.layout {
            Layout::Consecutive => bytes,
            Layout::Rows => 4,
            Layout::Scattered { .. } => 0,
        };
        self.host
            .wrapping_add(lane * step + self.offsets.0[lane % LANES] as usize)
    }

    #[inline(never)]
    unsafe fn load_narrow(&self, dst: &mut Lanes, bytes: u8, signed: bool, part: Part) {
        for lane in lanes_of(self.exec) {
            let at = self.lane(lane, bytes.into());
            // SAFETY: the window holds the lane's bytes.
            let raw = unsafe {
                if bytes == 1 {
                    at.read().into()
                } else {
                    at.cast::<u16>().read_unaligned()
                }
            };
            dst.0[lane] = merge_loaded(raw.into(), dst.0[lane], bytes, signed, part);
        }
    }

    #[inline(never)]
    unsafe fn store_narrow(&self, data: &Lanes, bytes: u8, part: Part) {
        for lane in lanes_of(self.exec) {
            let (at, value) = (
                self.lane(lane, bytes.into()),
                data.0[lane] >> store_shift(part),
            );
            // SAFETY: the window holds the lane's bytes.
            unsafe {
                if bytes == 1 {
                    at.write(value as u8)
                } else {
                    at.cast::<u16>().write_unaligned(value as u16)
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn move_words<const N: usize>(&self, cpu: &mut Cpu<'_>, request: &Request) {
        let registers = cpu.group_mut::<N>(request.dst.unwrap_or(request.data[0]));
        let loads = request.dst.is_some();
        let by_rows = self.layout == Layout::Rows || self.layout == Layout::Consecutive && N == 1;
        // SAFETY: in each layout, the window holds `N` words for every lane.
        unsafe {
            if by_rows && loads {
                for (row, register) in registers.iter_mut().enumerate() {
                    let loaded = self.host.cast::<[u32; LANES]>().add(row).read_unaligned();
                    if self.exec == u64::MAX {
                        register.0 = loaded;
                    } else {
                        blend(register, &Lanes(loaded), self.exec);
                    }
                }
            } else if self.exec != u64::MAX || matches!(self.layout, Layout::Scattered { .. }) {
                self.move_each(registers, loads);
            } else if by_rows {
                for (row, register) in registers.iter().enumerate() {
                    self.host
                        .cast::<[u32; LANES]>()
                        .add(row)
                        .write_unaligned(register.0);
                }
            } else if loads {
                split(registers, self.host.cast());
            } else {
                interleave(registers, self.host.cast());
            }
        }
    }

    #[inline(never)]
    unsafe fn move_each<const N: usize>(&self, registers: &mut [Lanes; N], loads: bool) {
        let in_rows = matches!(
            self.layout,
            Layout::Rows
                | Layout::Scattered {
                    word_stride: SCRATCH_ROW
                }
        );
        for lane in lanes_of(self.exec) {
            let at = self.lane(lane, 4 * N);
            // SAFETY: the window holds the lane's words, together or one to a row.
            unsafe {
                if N == 2 && !in_rows {
                    // In one piece, because the host may be polling or writing a 64-bit value.
                    let [low, high] = &mut registers[..] else {
                        unreachable!()
                    };
                    let (low, high) = (&mut low.0[lane], &mut high.0[lane]);
                    if loads {
                        let pair = at.cast::<u64>().read_unaligned();
                        (*low, *high) = (pair as u32, (pair >> 32) as u32);
                    } else {
                        at.cast::<u64>()
                            .write_unaligned(u64::from(*low) | u64::from(*high) << 32);
                    }
                    continue;
                }
                for (word, register) in registers.iter_mut().enumerate() {
                    let at = at
                        .add(word * if in_rows { SCRATCH_ROW } else { 4 })
                        .cast::<u32>();
                    if loads {
                        register.0[lane] = at.read_unaligned();
                    } else {
                        at.write_unaligned(register.0[lane]);
                    }
                }
            }
        }
    }
}

/// # Safety
///
/// `from` must be readable for `N` words in each lane.
#[inline(always)]
unsafe fn split<const N: usize>(registers: &mut [Lanes; N], from: *const u32) {
    for lane in 0..LANES {
        for (word, register) in registers.iter_mut().enumerate() {
            // SAFETY: the caller's promise.
            register.0[lane] = unsafe { from.add(lane * N + word).read_unaligned() };
        }
    }
}

/// # Safety
///
/// `to` must be writable for `N` words in each lane.
#[inline(always)]
unsafe fn interleave<const N: usize>(registers: &[Lanes; N], to: *mut u32) {
    for lane in 0..LANES {
        for (word, register) in registers.iter().enumerate() {
            // SAFETY: the caller's promise.
            unsafe { to.add(lane * N + word).write_unaligned(register.0[lane]) };
        }
    }
}
