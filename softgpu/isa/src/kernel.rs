//! Lane kernels: a function of one lane, applied to all 64 on the host's vector unit.
//!
//! [`kernel!`] turns a closure into one function for each SIMD path. The loop is plain Rust, shaped
//! so that the compiler vectorises it. A kernel computes every lane, and writes the active ones.
#![allow(unsafe_code)]

use crate::cpu::{Cpu, Slot, pool};
use crate::simd::for_each_path;
use crate::{LANES, Lanes, Simd};

/// Lanes that are read together before any of them is written, so operands may overlap.
const CHUNK: usize = 8;

/// A scalar register that does not exist, so its broadcast copy never goes stale.
pub(crate) const NO_BROADCAST: u8 = 125;

/// Where a kernel's condition result goes.
#[derive(Clone, Copy, Default)]
pub(crate) struct MaskOut {
    /// The scalar pair.
    pub(crate) register: u8,
    pub(crate) invert: bool,
    pub(crate) also_exec: bool,
}

impl MaskOut {
    /// Writes the condition, with zero for inactive lanes.
    #[inline]
    pub(crate) fn write(self, cpu: &mut Cpu<'_>, bits: u64) {
        let bits = if self.invert { !bits } else { bits } & cpu.wave.exec();
        cpu.wave.set_sgpr_pair(self.register.into(), bits);
        if self.also_exec {
            cpu.wave.set_exec(bits);
        }
    }
}

/// The operands of one use of a kernel.
#[derive(Clone, Copy)]
pub(crate) struct Operands {
    pub(crate) dst: Slot,
    pub(crate) src: [Slot; 3],
    /// Scalar registers whose broadcast copies are brought up to date first. The second counts
    /// only for a kernel that has a 64-bit source.
    pub(crate) broadcast: [u8; 2],
    pub(crate) mask_out: MaskOut,
}

/// # Safety
///
/// The function's SIMD path must be available, and every operand must exist in `Cpu`, with as many
/// registers as [`Kernel::registers`] gives.
pub(crate) type KernelFn = unsafe fn(&mut Cpu<'_>, &Operands);

#[derive(Clone, Copy)]
pub(crate) struct Kernel {
    pub(crate) paths: [KernelFn; 2],
    /// The arrays that the destination and each source occupy.
    pub(crate) registers: [u8; 4],
}

impl Kernel {
    pub(crate) const fn of<F: LaneFn>() -> Self {
        unsafe fn baseline<F: LaneFn>(cpu: &mut Cpu<'_>, operands: &Operands) {
            // SAFETY: the caller's promise is the same.
            unsafe { apply::<F>(cpu, operands, Simd::Baseline) }
        }
        #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma,bmi1,bmi2"))]
        unsafe fn avx2<F: LaneFn>(cpu: &mut Cpu<'_>, operands: &Operands) {
            // SAFETY: the caller's promise is the same.
            unsafe { apply::<F>(cpu, operands, Simd::Avx2) }
        }
        Self {
            paths: [baseline::<F>, avx2::<F>],
            registers: [
                F::Out::REGISTERS,
                F::A::REGISTERS,
                F::B::REGISTERS,
                F::C::REGISTERS,
            ],
        }
    }
}

/// A function of one lane.
pub(crate) trait LaneFn {
    type A: Input;
    type B: Input;
    type C: Input;
    type Out: Output;
    fn call(a: Self::A, b: Self::B, c: Self::C) -> Self::Out;
}

/// Makes a [`Kernel`] from `|a: A, b: B, c: C| -> Out { .. }`, with one to three parameters.
///
/// A `bool` parameter is the lane's bit of a mask. A `bool` result, alone or second in a pair, goes
/// to a mask.
macro_rules! kernel {
    (|$a:ident: $ta:ty| -> $out:ty $body:block) => {
        kernel!(|$a: $ta, _b: (), _c: ()| -> $out $body)
    };
    (|$a:ident: $ta:ty, $b:ident: $tb:ty| -> $out:ty $body:block) => {
        kernel!(|$a: $ta, $b: $tb, _c: ()| -> $out $body)
    };
    (|$a:ident: $ta:ty, $b:ident: $tb:ty, $c:ident: $tc:ty| -> $out:ty $body:block) => {{
        struct Function;
        impl $crate::kernel::LaneFn for Function {
            type A = $ta;
            type B = $tb;
            type C = $tc;
            type Out = $out;
            #[inline(always)]
            fn call($a: $ta, $b: $tb, $c: $tc) -> $out $body
        }
        $crate::kernel::Kernel::of::<Function>()
    }};
}
pub(crate) use kernel;

/// A source operand, located once for all lanes.
#[derive(Clone, Copy)]
pub(crate) struct Located {
    words: *const u32,
    mask: u64,
}

pub(crate) trait Input: Copy {
    const REGISTERS: u8;
    const IS_MASK: bool = false;
    fn from_words(low: u32, high: u32) -> Self;
}

pub(crate) trait Output: Copy {
    const REGISTERS: u8;
    const HAS_CONDITION: bool = false;
    fn bits(self) -> u64;
    #[inline(always)]
    fn condition(self) -> bool {
        false
    }
}

macro_rules! lane_types {
    ($($ty:ty, $registers:literal, $from:expr, $to:expr;)*) => {$(
        impl Input for $ty {
            const REGISTERS: u8 = $registers;
            #[inline(always)]
            fn from_words(low: u32, high: u32) -> Self {
                $from(u64::from(low) | u64::from(high) << 32)
            }
        }
        impl Output for $ty {
            const REGISTERS: u8 = $registers;
            #[inline(always)]
            fn bits(self) -> u64 {
                $to(self)
            }
        }
    )*};
}

lane_types! {
    (), 0, |_| (), |()| 0;
    u16, 1, |bits| bits as u16, u64::from;
    i16, 1, |bits| bits as i16, |value| u64::from(value as u16);
    u32, 1, |bits| bits as u32, u64::from;
    i32, 1, |bits| bits as i32, |value| u64::from(value as u32);
    f32, 1, |bits| f32::from_bits(bits as u32), |value| u64::from(f32::to_bits(value));
    u64, 2, |bits| bits, |value| value;
    i64, 2, |bits| bits as i64, |value| value as u64;
    f64, 2, f64::from_bits, f64::to_bits;
}

impl Input for bool {
    const REGISTERS: u8 = 0;
    const IS_MASK: bool = true;
    #[inline(always)]
    fn from_words(low: u32, _: u32) -> Self {
        low != 0
    }
}

impl Output for bool {
    const REGISTERS: u8 = 0;
    const HAS_CONDITION: bool = true;
    #[inline(always)]
    fn bits(self) -> u64 {
        0
    }
    #[inline(always)]
    fn condition(self) -> bool {
        self
    }
}

impl<T: Output> Output for (T, bool) {
    const REGISTERS: u8 = T::REGISTERS;
    const HAS_CONDITION: bool = true;
    #[inline(always)]
    fn bits(self) -> u64 {
        self.0.bits()
    }
    #[inline(always)]
    fn condition(self) -> bool {
        self.1
    }
}

#[inline(always)]
fn locate<T: Input>(cpu: &Cpu<'_>, slot: Slot) -> Located {
    let mask = if T::IS_MASK { cpu.mask(slot) } else { 0 };
    Located {
        words: cpu.address(slot).cast(),
        mask,
    }
}

/// # Safety
///
/// `source` must point to `T::REGISTERS` arrays, and `start + offset` must be a lane.
#[inline(always)]
unsafe fn read<T: Input>(source: Located, start: usize, offset: usize) -> T {
    if T::IS_MASK {
        return T::from_words((source.mask >> start) as u32 & 1 << offset, 0);
    }
    // SAFETY: each read is within the first `T::REGISTERS` arrays.
    unsafe {
        let low = if T::REGISTERS > 0 {
            *source.words.add(start + offset)
        } else {
            0
        };
        let high = if T::REGISTERS > 1 {
            *source.words.add(LANES + start + offset)
        } else {
            0
        };
        T::from_words(low, high)
    }
}

/// Brings the broadcast copy of a scalar register up to date.
#[inline(always)]
pub(crate) fn refresh_broadcast(cpu: &mut Cpu<'_>, register: u8) {
    let register = usize::from(register % 128);
    let value = cpu.wave.sgpr[register];
    // SAFETY: every pool has all 128 copies, and `cpu` is borrowed exclusively.
    let copy = unsafe { &mut *cpu.address(Slot::pool(pool::BROADCASTS + register)) };
    if copy.0[0] != value {
        copy.0 = [value; LANES];
    }
}

/// # Safety
///
/// As for [`KernelFn`], with `simd` as the path.
#[inline(always)]
unsafe fn apply<F: LaneFn>(cpu: &mut Cpu<'_>, operands: &Operands, simd: Simd) {
    refresh_broadcast(cpu, operands.broadcast[0]);
    if F::A::REGISTERS == 2 || F::B::REGISTERS == 2 || F::C::REGISTERS == 2 {
        refresh_broadcast(cpu, operands.broadcast[1]);
    }
    let a = locate::<F::A>(cpu, operands.src[0]);
    let b = locate::<F::B>(cpu, operands.src[1]);
    let c = locate::<F::C>(cpu, operands.src[2]);
    let registers = F::Out::REGISTERS;
    let masked = registers > 0 && cpu.wave.exec() != u64::MAX && !operands.dst.in_pool();
    let out = cpu.address(if masked {
        Slot::pool(pool::RESULT)
    } else {
        operands.dst
    });
    let out = out.cast::<[u32; CHUNK]>();
    let conditions = cpu
        .address(Slot::pool(pool::CONDITION))
        .cast::<[u32; CHUNK]>();
    for chunk in 0..LANES / CHUNK {
        let [mut low, mut high, mut condition] = [[0; CHUNK]; 3];
        let start = chunk * CHUNK;
        for i in 0..CHUNK {
            // SAFETY: the caller promises that the sources exist.
            let result =
                unsafe { F::call(read(a, start, i), read(b, start, i), read(c, start, i)) };
            low[i] = result.bits() as u32;
            high[i] = (result.bits() >> 32) as u32;
            condition[i] = u32::from(result.condition()).wrapping_neg();
        }
        // SAFETY: the caller promises that the destination exists, and every pool has work space.
        unsafe {
            if registers > 0 {
                *out.add(chunk) = low;
            }
            if registers > 1 {
                *out.add(LANES / CHUNK + chunk) = high;
            }
            if F::Out::HAS_CONDITION {
                *conditions.add(chunk) = condition;
            }
        }
    }
    // SAFETY: the caller promises that the path is available.
    unsafe {
        if masked {
            COMMIT[simd as usize](cpu, operands.dst, registers);
        }
        if F::Out::HAS_CONDITION {
            PACK[simd as usize](cpu, operands);
        }
    }
}

/// The bit of each lane in its half of a mask.
const LANE_BITS: [u32; 32] = {
    let mut bits = [0; 32];
    let mut lane = 0;
    while lane < 32 {
        bits[lane] = 1 << lane;
        lane += 1;
    }
    bits
};

/// Copies the lanes in `mask`.
#[inline(always)]
pub(crate) fn blend(to: &mut Lanes, from: &Lanes, mask: u64) {
    for half in 0..2 {
        let bits = (mask >> (32 * half)) as u32;
        for (i, bit) in LANE_BITS.iter().enumerate() {
            let lane = 32 * half + i;
            let take = u32::from(bits & bit != 0).wrapping_neg();
            to.0[lane] ^= (to.0[lane] ^ from.0[lane]) & take;
        }
    }
}

const COMMIT: [unsafe fn(&mut Cpu<'_>, Slot, u8); 2] =
    for_each_path!(commit, (cpu: &mut Cpu<'_>, dst: Slot, registers: u8));

/// Moves the active lanes of a waiting result to the register `dst`.
#[inline(always)]
fn commit(cpu: &mut Cpu<'_>, dst: Slot, registers: u8) {
    assert!(!dst.in_pool());
    let exec = cpu.wave.exec();
    for register in 0..usize::from(registers.min(2)) {
        // SAFETY: every pool has the two result arrays, and `dst` is in another bank.
        let result = unsafe { &*cpu.address(Slot::pool(pool::RESULT + register)) };
        blend(cpu.lanes_mut(dst.plus(register)), result, exec);
    }
}

const PACK: [KernelFn; 2] = for_each_path!(pack, (cpu: &mut Cpu<'_>, operands: &Operands));

/// Turns the waiting condition into a mask.
#[inline(always)]
fn pack(cpu: &mut Cpu<'_>, operands: &Operands) {
    let conditions = &cpu.lanes(Slot::pool(pool::CONDITION)).0;
    let (mut low, mut high) = (0, 0);
    for (lane, bit) in LANE_BITS.iter().enumerate() {
        low |= conditions[lane] & bit;
        high |= conditions[32 + lane] & bit;
    }
    operands
        .mask_out
        .write(cpu, u64::from(low) | u64::from(high) << 32);
}
