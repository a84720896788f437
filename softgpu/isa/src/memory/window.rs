//! Moves a wave's data to or from host memory that has been checked as a whole.
#![allow(unsafe_code)]

use super::general::update;

use super::{Request, merge_loaded, store_shift};
use crate::Lanes;
use crate::apply::write;
use crate::cpu::Cpu;
use crate::transfer::{Atomic, Part, Transfer};
use crate::wave::lanes_of;

const PAGE: usize = 4096;

/// Where the lanes' data is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Layout {
    /// Each lane's bytes follow those of the lane before.
    Consecutive,
    /// Every lane has the same address.
    Uniform,
    /// Scratch at one offset: each word is a row of all the lanes.
    Rows,
    /// Each lane has its own offset, and `word_stride` bytes between its words.
    Scattered { word_stride: usize },
}

/// Host memory that holds the access of all `W` lanes. Each `unsafe` method requires that, and the
/// right to write unless it only loads.
#[derive(Clone, Copy)]
pub(super) struct Window<'a, const W: usize> {
    pub(super) host: *mut u8,
    pub(super) layout: Layout,
    /// Zero unless the layout is scattered.
    pub(super) offsets: &'a [u32; W],
    pub(super) exec: u64,
}

impl<const W: usize> Window<'_, W> {
    /// Does the access, or gives `None` and changes nothing.
    #[inline(always)]
    pub(super) unsafe fn transfer(self, cpu: &mut Cpu<'_>, request: &Request) -> Option<()> {
        // SAFETY: the caller's promise is the same.
        unsafe {
            match (request.transfer, request.dst) {
                (Transfer::Atomic(op), _) => return self.atomic(cpu, request, op),
                (
                    Transfer::Load {
                        bytes: bytes @ ..4,
                        signed,
                        part,
                    },
                    Some(dst),
                ) => {
                    self.load_narrow(cpu.lanes_mut(dst), bytes, signed, part);
                }
                (
                    Transfer::Store {
                        bytes: bytes @ ..4,
                        part,
                    },
                    _,
                ) => {
                    self.store_narrow(cpu.lanes(request.data[0]), bytes, part);
                }
                (transfer, _) => match transfer.bytes() {
                    4 => self.move_words::<1>(cpu, request),
                    8 => self.move_words::<2>(cpu, request),
                    12 => self.move_words::<3>(cpu, request),
                    _ => self.move_words::<4>(cpu, request),
                },
            }
        }
        Some(())
    }

    /// The address of the first byte of `lane`, in an access of `bytes` bytes.
    #[inline(always)]
    fn lane(&self, lane: usize, bytes: usize) -> *mut u8 {
        let step = match self.layout {
            Layout::Consecutive => bytes,
            Layout::Rows => 4,
            Layout::Uniform | Layout::Scattered { .. } => 0,
        };
        self.host
            .wrapping_add(lane * step + self.offsets[lane % W] as usize)
    }

    #[inline(always)]
    fn word_stride(&self) -> usize {
        match self.layout {
            Layout::Rows => 4 * W,
            Layout::Scattered { word_stride } => word_stride,
            Layout::Consecutive | Layout::Uniform => 4,
        }
    }

    #[inline(never)]
    unsafe fn atomic(self, cpu: &mut Cpu<'_>, request: &Request, op: Atomic) -> Option<()> {
        let (bytes, wide) = (usize::from(op.bytes), op.bytes == 8);
        let all_bits = self.offsets.iter().fold(0, |all, offset| all | offset);
        if self.word_stride() != 4 || (self.host.addr() | all_bits as usize) & (bytes - 1) != 0 {
            return None;
        }
        for lane in lanes_of(self.exec) {
            let operand = |index: usize| cpu.lane(request.data[index], lane, wide);
            let operands = [operand(0), operand(usize::from(op.operands) - 1)];
            // SAFETY: the window holds the lane's bytes, and they are aligned.
            let old = unsafe { update(self.lane(lane, bytes), op, operands) };
            if let Some(dst) = request.dst {
                cpu.set_lane(dst, lane, wide, old);
            }
        }
        Some(())
    }

    #[inline(never)]
    unsafe fn load_narrow(self, dst: &mut Lanes, bytes: u8, signed: bool, part: Part) {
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
    unsafe fn store_narrow(self, data: &Lanes, bytes: u8, part: Part) {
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
    unsafe fn move_words<const N: usize>(self, cpu: &mut Cpu<'_>, request: &Request) {
        let (registers, active) = cpu.group_and_active::<N>(request.dst.unwrap_or(request.data[0]));
        let loads = request.dst.is_some();
        let by_rows = self.layout == Layout::Rows || self.layout == Layout::Consecutive && N == 1;
        // The host may have taken away a page in which only inactive lanes are.
        let by_rows = by_rows
            && (active.is_none()
                || self.layout == Layout::Rows
                || self.host.addr() % PAGE <= PAGE - 4 * W);
        let rows = self.host.cast::<[u32; W]>();
        // SAFETY: in each layout, the window holds `N` words for every lane.
        unsafe {
            if by_rows && loads {
                for (row, register) in registers.iter_mut().enumerate() {
                    match active {
                        None => *register.first_mut() = rows.add(row).read_unaligned(),
                        _ => write(
                            register.first_mut(),
                            &rows.add(row).read_unaligned(),
                            active,
                        ),
                    }
                }
            } else if by_rows && active.is_none() {
                for (row, register) in registers.iter().enumerate() {
                    rows.add(row).write_unaligned(*register.first());
                }
            } else if self.layout == Layout::Rows {
                // Only this wave writes its scratch, so inactive lanes' words can be written back.
                for (row, register) in registers.iter().enumerate() {
                    let mut merged = rows.add(row).read_unaligned();
                    write(&mut merged, register.first(), active);
                    rows.add(row).write_unaligned(merged);
                }
            } else if self.layout == Layout::Uniform && loads {
                for (register, word) in registers.iter_mut().zip(read_words::<N>(self.host, 4)) {
                    write(register.first_mut(), &[word; W], active);
                }
            } else if self.layout == Layout::Consecutive && active.is_none() {
                if loads {
                    split::<N, W>(registers, self.host.cast());
                } else {
                    interleave::<N, W>(registers, self.host.cast());
                }
            } else if loads && N == 1 && active.is_none() {
                for (word, &offset) in registers[0].0.iter_mut().zip(self.offsets) {
                    [*word] = read_words(self.host.add(offset as usize), 4);
                }
            } else if loads {
                self.gather(registers);
            } else {
                self.scatter(registers);
            }
        }
    }

    #[inline(never)]
    unsafe fn gather<const N: usize>(self, registers: &mut [Lanes; N]) {
        for lane in lanes_of(self.exec) {
            // SAFETY: the window holds the lane's words.
            let words = unsafe { read_words::<N>(self.lane(lane, 4 * N), self.word_stride()) };
            for (register, word) in registers.iter_mut().zip(words) {
                register.0[lane] = word;
            }
        }
    }

    #[inline(never)]
    unsafe fn scatter<const N: usize>(self, registers: &[Lanes; N]) {
        let stride = self.word_stride();
        for lane in lanes_of(self.exec) {
            let at = self.lane(lane, 4 * N);
            // SAFETY: the window holds the lane's words.
            unsafe {
                if let ([low, high], 4) = (&registers[..], stride) {
                    // In one piece, because the host may be polling a 64-bit value.
                    let pair = u64::from(low.0[lane]) | u64::from(high.0[lane]) << 32;
                    at.cast::<u64>().write_unaligned(pair);
                    continue;
                }
                for (word, register) in registers.iter().enumerate() {
                    at.add(word * stride)
                        .cast::<u32>()
                        .write_unaligned(register.0[lane]);
                }
            }
        }
    }
}

/// # Safety
///
/// `from` must be readable for `N` words that are `stride` bytes apart.
#[inline(always)]
unsafe fn read_words<const N: usize>(from: *const u8, stride: usize) -> [u32; N] {
    if N == 2 && stride == 4 {
        // SAFETY: the caller's promise. It is one load, as the host may be writing a 64-bit value.
        let pair = unsafe { from.cast::<u64>().read_unaligned() };
        return std::array::from_fn(|word| (pair >> (32 * (word % 2))) as u32);
    }
    // SAFETY: the caller's promise.
    std::array::from_fn(|word| unsafe { from.add(word * stride).cast::<u32>().read_unaligned() })
}

/// # Safety
///
/// `from` must be readable for `N` words in each lane.
#[inline(always)]
unsafe fn split<const N: usize, const W: usize>(registers: &mut [Lanes; N], from: *const u32) {
    for lane in 0..W {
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
unsafe fn interleave<const N: usize, const W: usize>(registers: &[Lanes; N], to: *mut u32) {
    for lane in 0..W {
        for (word, register) in registers.iter().enumerate() {
            // SAFETY: the caller's promise.
            unsafe { to.add(lane * N + word).write_unaligned(register.0[lane]) };
        }
    }
}
