//! Runs WMMA and its sparse form, in the layouts that `table::wmma` gives.
//!
//! Each sum starts from C and takes its products by rising k, rounding to single precision for each.
//! A result of 16 bits is rounded once more. Integers are summed exactly.

#![allow(unsafe_code)]

use crate::cpu::{Cpu, Slot};
use crate::operand::Ty;
use crate::simd::for_each_path;
use crate::table::float_kernels::{narrow, to_bfloat, widen};
use crate::table::matrix::Element;
use crate::table::wmma::{SIZE, Wmma};

const MAX_DEPTH: usize = 64;

pub(crate) struct Tile {
    pub(crate) row: Wmma,
    pub(crate) dst: Slot,
    /// A, B, and then C or a sparse A's indices.
    pub(crate) src: [Slot; 3],
    /// Whether C is one value for every element.
    pub(crate) is_uniform: bool,
    /// A bit for each source. It negates C and the low halves of floats, or makes integers signed.
    pub(crate) neg: u8,
    /// It negates the high halves of A and B, and takes C's absolute value.
    pub(crate) neg_hi: u8,
    /// Which set of indices is used, or whether lone results of 16 bits are high halves.
    pub(crate) choice: usize,
    /// Integers saturate.
    pub(crate) clamp: bool,
}

/// One element for each row of A, or for each column of another matrix.
type Line = [f32; SIZE];

const RUN: [unsafe fn(&Tile, &mut Cpu<'_>); 2] =
    for_each_path!(run, (tile: &Tile, cpu: &mut Cpu<'_>));

/// D may overlap any source, so all is read before anything is written.
#[inline(always)]
fn run(tile: &Tile, cpu: &mut Cpu<'_>) {
    let (row, lanes) = (&tile.row, cpu.wave.lanes());
    let spread = row.result_spread(lanes);
    let mut results = [[0; SIZE]; SIZE];
    let (mut a, mut b) = ([[0.0; SIZE]; MAX_DEPTH], [[0.0; SIZE]; MAX_DEPTH]);
    for group in (0..lanes).step_by(SIZE) {
        // Where the inputs are repeated, a result comes from the copy in its own lanes.
        if group == 0 || row.repeats_inputs {
            tile.unpack(cpu, 0, group, &mut a);
            tile.unpack(cpu, 1, group, &mut b);
        }
        for (i, result) in results.iter_mut().enumerate() {
            if spread.place(i).0 == group {
                *result = tile.sums(cpu, i, &a[..row.depth >> usize::from(row.sparse)], &b);
            }
        }
    }
    for (i, result) in results.iter().enumerate() {
        let (register, lane, low) = tile.result_place(i, lanes);
        let kept = if row.result.is_half() {
            0xffff_0000 >> low
        } else {
            0
        };
        let words = &mut cpu.lanes_mut(tile.dst.plus(register)).0[lane..];
        for (word, value) in words.iter_mut().zip(result) {
            *word = *word & kept | value << low;
        }
    }
}

impl Tile {
    pub(crate) fn run(&self, cpu: &mut Cpu<'_>) {
        // SAFETY: a `Cpu`'s path is one that the host has.
        unsafe { RUN[cpu.simd as usize](self, cpu) }
    }

    /// The register, the first lane and the first bit of row `i` of C and D.
    #[inline(always)]
    fn result_place(&self, i: usize, lanes: usize) -> (usize, usize, usize) {
        let (lane, item) = self.row.result_spread(lanes).place(i);
        match self.row.packs_results() {
            true => (item / 2, lane, item % 2 * 16),
            false if self.row.result.is_half() => (item, lane, 16 * self.choice),
            false => (item, lane, 0),
        }
    }

    /// The bits of row `i` of C.
    #[inline(always)]
    fn addends(&self, cpu: &Cpu<'_>, i: usize) -> [u32; SIZE] {
        if self.is_uniform {
            return [cpu.lanes(self.src[2]).0[0]; SIZE];
        }
        let (register, lane, low) = self.result_place(i, cpu.wave.lanes());
        let first = if self.row.sparse {
            self.dst
        } else {
            self.src[2]
        };
        let words = &cpu.lanes(first.plus(register)).0[lane..][..SIZE];
        std::array::from_fn(|j| words[j] >> low)
    }

    /// Gives each k that an input holds a line of its values. Small integers are exact as floats.
    #[inline(always)]
    fn unpack(&self, cpu: &Cpu<'_>, input: usize, copy: usize, lines: &mut [Line; MAX_DEPTH]) {
        let (row, lanes) = (&self.row, cpu.wave.lanes());
        let spread = row.input_spread(input, lanes);
        let is_compressed = row.sparse && input == 0;
        let step = 1 + usize::from(is_compressed);
        for (k, line) in (0..row.depth).step_by(step).zip(lines) {
            let (lane, item) = spread.place(k);
            *line = self.line(cpu, input, copy + lane, item / step);
        }
    }

    /// The k of the `nth` element that row `i` of a sparse A holds.
    #[inline(always)]
    fn partner(&self, cpu: &Cpu<'_>, i: usize, nth: usize) -> usize {
        let lanes = cpu.wave.lanes();
        let (lane, item) = self.row.input_spread(0, lanes).place(2 * nth);
        let set = 2 * self.row.items(0, lanes) * self.choice % 32;
        nth / 2 * 4 + (cpu.lanes(self.src[2]).0[lane + i] as usize >> (set + item) & 3)
    }

    /// One item of an input, in the 16 lanes from `lane`.
    #[inline(always)]
    fn line(&self, cpu: &Cpu<'_>, input: usize, lane: usize, item: usize) -> Line {
        let element = self.row.inputs[input];
        let (register, low) = (item * element.bits() / 32, item * element.bits() % 32);
        let words = &cpu.lanes(self.src[input].plus(register)).0[lane..][..SIZE];
        let words: [u32; SIZE] = std::array::from_fn(|index| words[index] >> low);
        let modifier = if low == 16 && element.bits() == 16 {
            self.neg_hi
        } else {
            self.neg
        };
        let flag = u32::from(modifier >> input & 1);
        let spare = 32 - element.bits();
        match element {
            Element::Narrow(_, values) => words.map(|word| values[usize::from(word as u8)]),
            Element::F16 => words.map(|word| widen(word ^ flag << 15)),
            Element::Bf16 => words.map(|word| f32::from_bits(word << 16 ^ flag << 31)),
            _ if flag == 1 => words.map(|word| ((word << spare) as i32 >> spare) as f32),
            _ => words.map(|word| (word << spare >> spare) as i32 as f32),
        }
    }

    /// The bits of row `i` of D.
    #[inline(always)]
    fn sums(&self, cpu: &Cpu<'_>, i: usize, a: &[Line], b: &[Line]) -> [u32; SIZE] {
        let addends = self.addends(cpu, i);
        let (abs, neg) = (u32::from(self.neg_hi >> 2), u32::from(self.neg >> 2));
        let signed = |bits: u32| f32::from_bits(bits & !(abs << 31) ^ neg << 31);
        let mut sums = match self.row.result {
            // No sum of products needs more than 24 bits.
            Ty::I32 => [0.0; SIZE],
            Ty::F16 => addends.map(|word| signed(widen(word).to_bits())),
            Ty::Bf16 => addends.map(|word| signed(word << 16)),
            _ => addends.map(signed),
        };
        for (nth, a) in a.iter().enumerate() {
            let k = if self.row.sparse {
                self.partner(cpu, i, nth)
            } else {
                nth
            };
            for (sum, &b) in sums.iter_mut().zip(&b[k]) {
                *sum = a[i % SIZE].mul_add(b, *sum);
            }
        }
        let add = if self.clamp {
            i32::saturating_add
        } else {
            i32::wrapping_add
        };
        match self.row.result {
            Ty::I32 => std::array::from_fn(|j| add(addends[j] as i32, sums[j] as i32) as u32),
            Ty::F16 => sums.map(narrow),
            Ty::Bf16 => sums.map(to_bfloat),
            _ => sums.map(f32::to_bits),
        }
    }
}
