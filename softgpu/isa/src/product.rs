//! Runs a matrix instruction, in the register layouts of AMD's manuals.
//!
//! An input's lanes hold the rows of A, or the columns of B, then the blocks, then groups of values of
//! k; a lane's items are the values of one group. A result's lanes hold columns, and then tiles of four
//! rows, whose rows are in consecutive registers. A tile of doubles has one row.
//!
//! An input of eight registers is two of four, which hold the lower and the upper half of the values of k.
//!
//! Each sum starts from C and takes its products by rising k, rounding once for each.
#![allow(unsafe_code)]

use crate::cpu::{Cpu, Slot};
use crate::operand::Ty;
use crate::simd::for_each_path;
use crate::table::float_kernels::{flush, widen};
use crate::table::matrix::{Element, Matrix};
use crate::{LANES, Lanes, narrow};

pub(crate) struct Input {
    pub(crate) registers: Slot,
    /// The lane that each lane is read from, unless that is itself.
    pub(crate) lanes: Option<[u8; LANES]>,
    /// The register, and the bit in it, of the exponent that scales each lane's items.
    pub(crate) scale: Option<(Slot, u32)>,
}

/// Where C is.
#[derive(Clone, Copy)]
pub(crate) enum Addend {
    Registers(Slot),
    /// Every element is this one.
    Uniform(Slot),
    /// In D. A's indices start at this bit of this register.
    Sparse(Slot, u32),
}

pub(crate) struct Product {
    pub(crate) row: Matrix,
    pub(crate) inputs: [Input; 2],
    pub(crate) addend: Addend,
    pub(crate) dst: Slot,
    /// An array of the pool for each item of A, and then of B.
    pub(crate) work: Slot,
    pub(crate) flushes_inputs: bool,
    pub(crate) flushes_sums: bool,
    /// A bit for each of A, B and C, if they are doubles.
    pub(crate) negations: u8,
}

const RUN: [unsafe fn(&Product, &mut Cpu<'_>); 2] =
    for_each_path!(run, (product: &Product, cpu: &mut Cpu<'_>));

impl Product {
    pub(crate) fn run(&self, cpu: &mut Cpu<'_>) {
        // SAFETY: a `Cpu`'s path is one that the host has.
        unsafe { RUN[cpu.simd as usize](self, cpu) }
    }
}

/// D may overlap any source, so A, B and the indices are read before it is written.
#[inline(always)]
fn run(product: &Product, cpu: &mut Cpu<'_>) {
    let row = &product.row;
    if row.result() == Ty::F64 {
        return run_doubles(product, cpu);
    }
    for (input, first) in [0, row.items(0)].into_iter().enumerate() {
        let (work, items) = (product.work.plus(first), row.items(input));
        unpack(product, cpu, input, work);
        if row.input_registers(input) == 8 {
            join_halves(cpu, work, items, row.size);
        }
        if let Some(scale) = product.inputs[input].scale {
            scale_items(cpu, work, items, scale);
        }
    }
    let indices = match product.addend {
        Addend::Sparse(register, low) => Some(map(cpu.lanes(register), |word| word >> low)),
        _ => None,
    };
    start_from_addend(product, cpu);
    let (sums, items) = cpu.registers_and_pool(
        (product.dst, row.result_registers()),
        (product.work, row.items(0) + row.items(1)),
    );
    let (a, b) = items.split_at(row.items(0));
    let factors = Factors {
        a,
        b,
        blocks: row.blocks,
        indices: indices.as_ref().unwrap_or(&Lanes::ZERO),
    };
    if product.flushes_sums {
        flush_all(sums);
    }
    match row.result() {
        Ty::I32 => factors.add_to::<i32>(row, sums),
        _ => factors.add_to::<f32>(row, sums),
    }
    if product.flushes_sums {
        flush_all(sums);
    }
}

#[inline(always)]
fn map(lanes: &Lanes, function: impl Fn(u32) -> u32) -> Lanes {
    let mut mapped = *lanes;
    for word in &mut mapped.0 {
        *word = function(*word);
    }
    mapped
}

#[inline(always)]
fn flush_all(arrays: &mut [Lanes]) {
    for lanes in arrays {
        *lanes = map(lanes, |word| flush(f32::from_bits(word)).to_bits());
    }
}

/// Gives each item of an input an array of its own from `first`, in the type of the result.
#[inline(always)]
fn unpack(product: &Product, cpu: &mut Cpu<'_>, input: usize, first: Slot) {
    let (element, source) = (product.row.inputs[input], &product.inputs[input]);
    // The bits that a denormal keeps.
    let kept = if product.flushes_inputs { 0 } else { u32::MAX };
    let tame = |bits: u32, sign: u32, exponent: u32| {
        bits & if bits & exponent == 0 {
            kept | sign
        } else {
            !0
        }
    };
    for item in 0..product.row.items(input) {
        let (register, mut low) = (item * element.bits() / 32, item * element.bits() % 32);
        let (mut words, permuted) = (cpu.lanes(source.registers.plus(register)), &mut None);
        let straddling;
        if low + element.bits() > 32 {
            let next = cpu.lanes(source.registers.plus(register + 1));
            straddling = Lanes(std::array::from_fn(|lane| {
                words.0[lane] >> low | next.0[lane] << (32 - low)
            }));
            (words, low) = (&straddling, 0);
        }
        if let Some(lanes) = &source.lanes {
            words = permuted.insert(Lanes(lanes.map(|lane| words.0[usize::from(lane) % LANES])));
        }
        *cpu.lanes_mut(first.plus(item)) = match element {
            Element::I4 => unreachable!("only WMMA has these"),
            Element::I8 => map(words, |word| (word >> low) as i8 as u32),
            Element::Narrow(_, values) => map(words, |word| {
                values[usize::from((word >> low) as u8)].to_bits()
            }),
            Element::F16 => map(words, |word| {
                widen(tame(word >> low, 0x8000, 0x7c00)).to_bits()
            }),
            Element::Bf16 => map(words, |word| tame(word >> low << 16, 1 << 31, 0xff << 23)),
            Element::Xf32 => map(words, |word| match f32::from_bits(word).is_nan() {
                true => word,
                false => word & !0x1fff,
            }),
            Element::F32 | Element::F64 => map(words, |word| tame(word, 1 << 31, 0xff << 23)),
        };
    }
}

/// Rearranges unpacked items so that each lane has consecutive values of k.
#[inline(never)]
fn join_halves(cpu: &mut Cpu<'_>, first: Slot, items: usize, size: usize) {
    let before: Vec<Lanes> = (0..items)
        .map(|item| *cpu.lanes(first.plus(item)))
        .collect();
    let (run, groups) = (items / 2, LANES / size);
    for item in 0..items {
        cpu.lanes_mut(first.plus(item)).0 = std::array::from_fn(|lane| {
            let place = 2 * (lane / size) + item / run;
            before[place / groups * run + item % run].0[place % groups * size + lane % size]
        });
    }
}

#[inline(never)]
fn scale_items(cpu: &mut Cpu<'_>, first: Slot, items: usize, (register, low): (Slot, u32)) {
    let factors = cpu
        .lanes(register)
        .0
        .map(|word| narrow::scale(word >> low) as f32);
    for item in 0..items {
        for (word, factor) in cpu.lanes_mut(first.plus(item)).0.iter_mut().zip(factors) {
            *word = (f32::from_bits(*word) * factor).to_bits();
        }
    }
}

/// Copies C to D.
#[inline(always)]
fn start_from_addend(product: &Product, cpu: &mut Cpu<'_>) {
    let (count, dst) = (product.row.result_registers(), product.dst);
    let (from, period) = match product.addend {
        Addend::Registers(from) if from != dst => (from, count),
        Addend::Uniform(from) => (from, product.row.result().registers()),
        _ => return,
    };
    for step in 0..count {
        let backwards = from.index() < dst.index();
        let register = if backwards { count - 1 - step } else { step };
        // Every period is a power of two.
        *cpu.lanes_mut(dst.plus(register)) = *cpu.lanes(from.plus(register & (period - 1)));
    }
}

trait Sum: Copy {
    fn of(word: u32) -> Self;
    fn word(self) -> u32;
    fn plus_product(self, a: Self, b: Self) -> Self;
}

impl Sum for i32 {
    #[inline(always)]
    fn of(word: u32) -> Self {
        word as Self
    }
    #[inline(always)]
    fn word(self) -> u32 {
        self as u32
    }
    #[inline(always)]
    fn plus_product(self, a: Self, b: Self) -> Self {
        self.wrapping_add(a.wrapping_mul(b))
    }
}

impl Sum for f32 {
    #[inline(always)]
    fn of(word: u32) -> Self {
        Self::from_bits(word)
    }
    #[inline(always)]
    fn word(self) -> u32 {
        self.to_bits()
    }
    #[inline(always)]
    fn plus_product(self, a: Self, b: Self) -> Self {
        a.mul_add(b, self)
    }
}

/// The unpacked items of A and B.
struct Factors<'a> {
    a: &'a [Lanes],
    b: &'a [Lanes],
    blocks: usize,
    indices: &'a Lanes,
}

/// The `N` words from `lane`, which is a multiple of `N`.
#[inline(always)]
fn run_at<const N: usize>(lanes: &Lanes, lane: usize) -> &[u32; N] {
    &lanes.0.as_chunks().0[lane % LANES / N]
}

impl Factors<'_> {
    #[inline(always)]
    fn add_to<T: Sum>(&self, row: &Matrix, sums: &mut [Lanes]) {
        let is_single = self.a.len() == 1 && self.blocks == 1;
        match (row.size, row.sparse) {
            (16, false) if is_single => self.add_single::<T, 16>(sums),
            (32, false) if is_single => self.add_single::<T, 32>(sums),
            (4, _) => self.add_tiles::<T, 4, 4, false>(sums),
            (16, false) => self.add_tiles::<T, 16, 16, false>(sums),
            (16, true) => self.add_tiles::<T, 16, 16, true>(sums),
            (_, false) => self.add_tiles::<T, 32, 16, false>(sums),
            (_, true) => self.add_tiles::<T, 32, 16, true>(sums),
        }
    }

    /// For one item and one block, where all of B stays in the host's vector registers.
    #[inline(always)]
    fn add_single<T: Sum, const SIZE: usize>(&self, sums: &mut [Lanes]) {
        let (a, b) = (&self.a[0], self.b[0]);
        for (register, lanes) in sums.iter_mut().enumerate() {
            for (part, words) in lanes.0.as_chunks_mut::<SIZE>().0.iter_mut().enumerate() {
                let row = 4 * (register / 4 * (LANES / SIZE) + part) + register % 4;
                let mut sums = *words;
                for start in 0..LANES / SIZE {
                    let factor = T::of(a.0[start * SIZE + row % SIZE]);
                    for (sum, &b) in sums.iter_mut().zip(run_at::<SIZE>(&b, start * SIZE)) {
                        *sum = T::of(*sum).plus_product(factor, T::of(b)).word();
                    }
                }
                *words = sums;
            }
        }
    }

    /// Takes `WIDTH` columns of a tile at a time, which the host's vector registers can hold.
    #[inline(always)]
    fn add_tiles<T: Sum, const SIZE: usize, const WIDTH: usize, const SPARSE: bool>(
        &self,
        sums: &mut [Lanes],
    ) {
        for (group, rows) in sums.as_chunks_mut::<4>().0.iter_mut().enumerate() {
            for lane in (0..LANES / WIDTH).map(|part| part * WIDTH) {
                let first_row = 4 * (group * (LANES / SIZE) + lane / SIZE);
                let mut tile = [[T::of(0); WIDTH]; 4];
                for (sums, words) in tile.iter_mut().zip(&*rows) {
                    for (sum, &word) in sums.iter_mut().zip(run_at::<WIDTH>(words, lane)) {
                        *sum = T::of(word);
                    }
                }
                let mut start = first_row / SIZE * SIZE;
                while start < LANES {
                    let (in_a, in_b) = (start + first_row % SIZE, start + lane % SIZE);
                    self.add_items::<T, WIDTH, SPARSE>(&mut tile, in_a, in_b);
                    start += SIZE * self.blocks;
                }
                for (sums, words) in tile.iter().zip(&mut *rows) {
                    for (sum, word) in sums.iter().zip(&mut words.0[lane..][..WIDTH]) {
                        *word = sum.word();
                    }
                }
            }
        }
    }

    /// Adds the products of the items of four lanes of A and `WIDTH` lanes of B.
    #[inline(always)]
    fn add_items<T: Sum, const WIDTH: usize, const SPARSE: bool>(
        &self,
        tile: &mut [[T; WIDTH]; 4],
        in_a: usize,
        in_b: usize,
    ) {
        let indices = run_at::<4>(self.indices, in_a);
        for (item, a) in self.a.iter().enumerate() {
            for (row, &a) in run_at::<4>(a, in_a).iter().enumerate() {
                let partner = match SPARSE {
                    true => item / 2 * 4 + (indices[row] >> (2 * item) & 3) as usize,
                    false => item,
                };
                let b = run_at::<WIDTH>(&self.b[partner], in_b);
                for (sum, &b) in tile[row].iter_mut().zip(b) {
                    *sum = sum.plus_product(T::of(a), T::of(b));
                }
            }
        }
    }
}

#[inline(always)]
fn doubles(cpu: &Cpu<'_>, pair: Slot, negate: bool) -> [f64; LANES] {
    let (low, high) = (cpu.lanes(pair), cpu.lanes(pair.plus(1)));
    let mut values = [0.0; LANES];
    for (lane, value) in values.iter_mut().enumerate() {
        let bits = u64::from(low.0[lane]) | u64::from(high.0[lane]) << 32;
        *value = f64::from_bits(bits ^ u64::from(negate) << 63);
    }
    values
}

/// In both shapes, each quarter of an input's lanes has one k, and each quarter of a result's one row.
#[inline(always)]
fn run_doubles(product: &Product, cpu: &mut Cpu<'_>) {
    const QUARTER: usize = LANES / 4;
    let negates = |operand: usize| product.negations >> operand & 1 == 1;
    let a = doubles(cpu, product.inputs[0].registers, negates(0));
    let b = doubles(cpu, product.inputs[1].registers, negates(1));
    start_from_addend(product, cpu);
    for pair in 0..product.row.result_registers() / 2 {
        let dst = product.dst.plus(2 * pair);
        let mut sums = doubles(cpu, dst, negates(2));
        for (four, sums) in sums.as_chunks_mut::<4>().0.iter_mut().enumerate() {
            let (row, place) = (4 * pair + four / 4, 4 * (four % 4));
            let block = place & !(product.row.size - 1);
            for start in [0, 1, 2, 3].map(|k| k * QUARTER) {
                let factor = a[(start + block + row) % LANES];
                for (sum, b) in sums.iter_mut().zip(&b[start + place..][..4]) {
                    *sum = factor.mul_add(*b, *sum);
                }
            }
        }
        let [low, high] = cpu.group_mut(dst);
        for (lane, sum) in sums.iter().enumerate() {
            (low.0[lane], high.0[lane]) = (sum.to_bits() as u32, (sum.to_bits() >> 32) as u32);
        }
    }
}
