//! Lane kernels: a function of one lane, applied to all 64 on the host's vector unit.
//!
//! [`kernel!`] turns a closure into one handler for each SIMD path. The loop is plain Rust, shaped
//! so that the compiler vectorises it. A kernel computes every lane, and writes the active ones.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;

use crate::simd::sign_bits;
use crate::step::{Handler, kernel_handlers};
use crate::{LANES, Lanes, Simd};

#[derive(Clone, Copy)]
pub(crate) struct Kernel {
    pub(crate) paths: [Handler; 2],
    /// The arrays that the destination and each source occupy.
    pub(crate) registers: [u8; 4],
    /// A source, and the handlers to use instead when it is the same in every lane.
    pub(crate) if_uniform: Option<(u8, [Handler; 2])>,
}

const NO_SOURCE: u8 = 3;

impl Kernel {
    /// A kernel that is quicker when `SOURCE` is uniform, as a shift count nearly always is.
    pub(crate) const fn favouring<F: LaneFn, const SOURCE: u8>() -> Self {
        Self {
            if_uniform: Some((SOURCE, kernel_handlers::<F, SOURCE>())),
            ..Self::of::<F>()
        }
    }

    pub(crate) const fn of<F: LaneFn>() -> Self {
        Self {
            paths: kernel_handlers::<F, NO_SOURCE>(),
            if_uniform: None,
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
/// A third parameter of type `bool` is the lane's bit of a mask. A `bool` result, alone or second
/// in a pair, goes to a mask. `uniform N,` in front makes it [`Kernel::favouring`] source `N`.
macro_rules! kernel {
    (|$a:ident: $ta:ty| -> $out:ty $body:block) => {
        kernel!(|$a: $ta, _b: (), _c: ()| -> $out $body)
    };
    ($(uniform $source:literal,)? |$a:ident: $ta:ty, $b:ident: $tb:ty| -> $out:ty $body:block) => {
        kernel!($(uniform $source,)? |$a: $ta, $b: $tb, _c: ()| -> $out $body)
    };
    (@make) => { $crate::kernel::Kernel::of::<Function>() };
    (@make $source:literal) => { $crate::kernel::Kernel::favouring::<Function, $source>() };
    ($(uniform $source:literal,)? |$a:ident: $ta:ty, $b:ident: $tb:ty, $c:ident: $tc:ty| -> $out:ty $body:block) => {{
        struct Function;
        impl $crate::kernel::LaneFn for Function {
            type A = $ta;
            type B = $tb;
            type C = $tc;
            type Out = $out;
            #[inline(always)]
            fn call($a: $ta, $b: $tb, $c: $tc) -> $out $body
        }
        kernel!(@make $($source)?)
    }};
}
pub(crate) use kernel;

/// A 64-bit integer as it lies in registers. Working on the halves spares shuffling them together.
#[derive(Clone, Copy)]
pub(crate) struct Pair {
    pub(crate) low: u32,
    pub(crate) high: u32,
}

pub(crate) trait Input: Copy {
    const REGISTERS: u8;
    const IS_MASK: bool = false;
    fn from_words(low: u32, high: u32) -> Self;
}

pub(crate) trait Output: Copy {
    const REGISTERS: u8;
    const HAS_CONDITION: bool = false;
    fn words(self) -> (u32, u32);
    #[inline(always)]
    fn condition(self) -> bool {
        false
    }
}

macro_rules! lane_types {
    ($($ty:ty, $registers:literal, |$low:pat_param, $high:pat_param| $from:expr, |$value:pat_param| $to:expr;)*) => {$(
        impl Input for $ty {
            const REGISTERS: u8 = $registers;
            #[inline(always)]
            fn from_words($low: u32, $high: u32) -> Self {
                $from
            }
        }
        impl Output for $ty {
            const REGISTERS: u8 = $registers;
            #[inline(always)]
            fn words(self) -> (u32, u32) {
                let $value = self;
                $to
            }
        }
    )*};
}

lane_types! {
    (), 0, |_, _| {}, |()| (0, 0);
    u16, 1, |low, _| low as u16, |value| (value.into(), 0);
    i16, 1, |low, _| low as i16, |value| ((value as u16).into(), 0);
    u32, 1, |low, _| low, |value| (value, 0);
    i32, 1, |low, _| low as i32, |value| (value as u32, 0);
    f32, 1, |low, _| f32::from_bits(low), |value| (value.to_bits(), 0);
    Pair, 2, |low, high| Pair { low, high }, |value| (value.low, value.high);
    f64, 2,
        |low, high| f64::from_bits(u64::from(low) | u64::from(high) << 32),
        |value| (value.to_bits() as u32, (value.to_bits() >> 32) as u32);
}

impl Input for bool {
    const REGISTERS: u8 = 0;
    const IS_MASK: bool = true;
    #[inline(always)]
    fn from_words(low: u32, _: u32) -> Self {
        (low as i32) < 0
    }
}

impl Output for bool {
    const REGISTERS: u8 = 0;
    const HAS_CONDITION: bool = true;
    #[inline(always)]
    fn words(self) -> (u32, u32) {
        (0, 0)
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
    fn words(self) -> (u32, u32) {
        self.0.words()
    }
    #[inline(always)]
    fn condition(self) -> bool {
        self.1
    }
}

/// # Safety
///
/// `words` must point to `T::REGISTERS` arrays or an expanded mask, and `lane` must be a lane.
#[inline(always)]
unsafe fn read<T: Input>(words: *const u32, lane: usize) -> T {
    // SAFETY: each read is within those arrays.
    unsafe {
        let low = if T::REGISTERS > 0 || T::IS_MASK {
            *words.add(lane)
        } else {
            0
        };
        let high = if T::REGISTERS > 1 {
            *words.add(LANES + lane)
        } else {
            0
        };
        T::from_words(low, high)
    }
}

/// All ones in each lane whose bit is set, and zero in the others.
#[inline(always)]
pub(crate) fn expand(mask: u64) -> Lanes {
    static BITS: [u32; 32] = {
        let mut bits = [1; 32];
        let mut lane = 1;
        while lane < 32 {
            bits[lane] <<= lane;
            lane += 1;
        }
        bits
    };
    // If the compiler knew the constants, it would test the mask's bits one by one.
    static OPAQUE: &[u32; 32] = &BITS;
    // SAFETY: a static is always readable.
    let bits = unsafe { (&raw const OPAQUE).read_volatile() };
    let mut lanes = Lanes::ZERO;
    for (half, lanes) in lanes.0.as_chunks_mut::<32>().0.iter_mut().enumerate() {
        let word = (mask >> (32 * half)) as u32;
        for (lane, &bit) in lanes.iter_mut().zip(bits) {
            *lane = u32::from(word & bit == bit).wrapping_neg();
        }
    }
    lanes
}

/// Copies the lanes of an [`expand`]ed mask, or all lanes if there is none.
#[inline(always)]
pub(crate) fn write(to: &mut Lanes, from: &Lanes, active: Option<&Lanes>) {
    let Some(active) = active else {
        *to = *from;
        return;
    };
    for lane in 0..LANES {
        to.0[lane] ^= (to.0[lane] ^ from.0[lane]) & active.0[lane];
    }
}

/// Applies `F` to every lane, writes the `active` ones, and gives the lanes' conditions. `mask`
/// stands for a third source that is a lane mask. Only lane 0 of source `UNIFORM` is read.
///
/// # Safety
///
/// `simd` must be available, and each pointer must be valid for as many arrays as its type
/// occupies. They may overlap each other, but not `active`.
#[inline(always)]
pub(crate) unsafe fn apply<F: LaneFn, const UNIFORM: u8>(
    to: *mut Lanes,
    [a, b, mut c]: [*const Lanes; 3],
    mask: u64,
    active: Option<&Lanes>,
    simd: Simd,
) -> u64 {
    let mask_lanes;
    if F::C::IS_MASK {
        mask_lanes = expand(mask);
        c = &raw const mask_lanes;
    }
    // Every lane is read before any is written, so the loop needs no check for overlap.
    let unset = MaybeUninit::<Lanes>::uninit;
    let (mut low, mut high, mut condition) = (unset(), unset(), unset());
    for lane in 0..LANES {
        let from = |source: u8| if source == UNIFORM { 0 } else { lane };
        // SAFETY: the caller promises that the sources exist.
        let result = unsafe {
            F::call(
                read(a.cast(), from(0)),
                read(b.cast(), from(1)),
                read(c.cast(), from(2)),
            )
        };
        let put = |array: &mut MaybeUninit<Lanes>, word| {
            // SAFETY: `lane` is within the array.
            unsafe { array.as_mut_ptr().cast::<u32>().add(lane).write(word) }
        };
        put(&mut low, result.words().0);
        put(&mut high, result.words().1);
        put(&mut condition, u32::from(result.condition()).wrapping_neg());
    }
    // SAFETY: the loop has filled the arrays, and the caller promises the destination and the path.
    unsafe {
        if F::Out::REGISTERS > 0 {
            write(&mut *to, low.assume_init_ref(), active);
        }
        if F::Out::REGISTERS > 1 {
            write(&mut *to.add(1), high.assume_init_ref(), active);
        }
        if F::Out::HAS_CONDITION {
            sign_bits(condition.assume_init_ref(), simd)
        } else {
            0
        }
    }
}

/// `value as i32`, in a form that vectorises.
#[inline(always)]
pub(crate) fn truncate(value: f32) -> i32 {
    const LIMIT: f32 = 2_147_483_648.0;
    let fitting = if value.abs() < LIMIT { value } else { 0.0 };
    // SAFETY: `fitting` is a number within the range of `i32`.
    let whole: i32 = unsafe { fitting.to_int_unchecked() };
    whole | if value >= LIMIT { i32::MAX } else { 0 } | if value <= -LIMIT { i32::MIN } else { 0 }
}
