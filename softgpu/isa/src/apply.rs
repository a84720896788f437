//! The loops that take a function of one lane over a wave, shaped so that the compiler vectorises
//! them. Small changes here can double a kernel's time: run the benchmarks.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;

use crate::lane::{Input, Output};
use crate::simd::{HALF, sign_bits};
use crate::{LANES, Lanes, Simd};

/// # Safety
///
/// `words` must point to `T::REGISTERS` arrays or an expanded mask, and `lane` must be a lane.
#[inline(always)]
pub(crate) unsafe fn read<T: Input>(words: *const u32, lane: usize) -> T {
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

/// The sign of each word, of half a wave or a whole one.
///
/// # Safety
///
/// `simd` must be available.
#[inline(always)]
unsafe fn bits_of<const N: usize>(words: &[u32; N], simd: Simd) -> u64 {
    let mut bits = 0;
    for (half, &words) in words.as_chunks().0.iter().enumerate() {
        // SAFETY: the caller's promise.
        bits |= u64::from(unsafe { sign_bits(words, simd) }) << (HALF * half);
    }
    bits
}

/// A selection would be compiled to a masked store, which is several times slower on AMD's CPUs.
#[inline(always)]
fn blend(old: u32, new: u32, mask: u32) -> u32 {
    old ^ (old ^ new) & mask
}

/// Copies the lanes of an [`expand`]ed mask, or all lanes if there is none.
#[inline(always)]
pub(crate) fn write<const W: usize>(to: &mut [u32; W], from: &[u32; W], active: Option<&Lanes>) {
    let Some(active) = active else {
        *to = *from;
        return;
    };
    for lane in 0..W {
        to[lane] = blend(to[lane], from[lane], active.0[lane]);
    }
}

/// Whether a kernel must mask what it writes. It leaves the upper half alone if no lane of it is
/// active, so a full wave of 32 needs no mask either.
#[inline(always)]
pub(crate) fn is_partial(exec: u64) -> bool {
    exec.wrapping_add(1) & !(1 << HALF) != 0
}

/// A result with other words.
#[derive(Clone, Copy)]
struct Rewritten<T>(T, (u32, u32));

impl<T: Output> Output for Rewritten<T> {
    const REGISTERS: u8 = T::REGISTERS;
    const HAS_CONDITION: bool = T::HAS_CONDITION;
    #[inline(always)]
    fn words(self) -> (u32, u32) {
        self.1
    }
    #[inline(always)]
    fn condition(self) -> bool {
        self.0.condition()
    }
}

/// Where a function's results go.
#[derive(Clone, Copy)]
pub(crate) struct Target<'a> {
    /// The arrays of the low and the high words.
    pub(crate) arrays: [*mut Lanes; 2],
    /// The lanes to write, unless that is all.
    pub(crate) active: Option<&'a Lanes>,
    /// Whether any lane from 32 on is active.
    pub(crate) has_upper: bool,
}

impl Target<'_> {
    /// Applies `function` to the `N` lanes from `first`, and gives their conditions. A shortcut
    /// that falls short writes nothing, and gives `None`.
    ///
    /// Every lane is read before any is written, so the compiler need not check for overlap. It keeps
    /// the results in the host's registers, if `N` is small enough for them to fit.
    ///
    /// # Safety
    ///
    /// `simd` must be available. As many arrays as `T` occupies must be valid, and not be `active`.
    #[inline(always)]
    pub(crate) unsafe fn fill<T: Output, const N: usize>(
        self,
        first: usize,
        simd: Simd,
        function: impl Fn(usize) -> T,
    ) -> Option<u64> {
        let unset = MaybeUninit::<[u32; N]>::uninit;
        let (mut low, mut high, mut conditions, mut shortfalls) =
            (unset(), unset(), unset(), unset());
        for index in 0..N {
            let result = function(first + index);
            let put = |array: &mut MaybeUninit<[u32; N]>, word| {
                // SAFETY: `index` is within the array.
                unsafe { array.as_mut_ptr().cast::<u32>().add(index).write(word) }
            };
            put(&mut low, result.words().0);
            put(&mut high, result.words().1);
            put(
                &mut conditions,
                u32::from(result.condition()).wrapping_neg(),
            );
            put(
                &mut shortfalls,
                u32::from(result.falls_short()).wrapping_neg(),
            );
        }
        // SAFETY: the loop has filled the arrays, and the caller promises the rest.
        unsafe {
            if T::IS_SHORTCUT && bits_of(shortfalls.assume_init_ref(), simd) != 0 {
                return None;
            }
            if T::REGISTERS > 0 {
                self.write(0, first, low.assume_init_mut());
            }
            if T::REGISTERS > 1 {
                self.write(1, first, high.assume_init_mut());
            }
            Some(match T::HAS_CONDITION {
                true => bits_of(conditions.assume_init_ref(), simd) << first,
                false => 0,
            })
        }
    }

    /// [`Self::fill`] for each half of the wave that is needed.
    ///
    /// # Safety
    ///
    /// The same. `T` must not be a shortcut.
    #[inline(always)]
    pub(crate) unsafe fn fill_needed<T: Output>(
        self,
        simd: Simd,
        function: impl Fn(usize) -> T + Copy,
    ) -> Option<u64> {
        // SAFETY: the caller's promise.
        unsafe {
            let low = self.fill::<T, HALF>(0, simd, function)?;
            match self.has_upper {
                true => Some(low | self.fill::<T, HALF>(HALF, simd, function)?),
                false => Some(low),
            }
        }
    }

    /// [`Self::fill_needed`] in the form that suits a function with several results.
    ///
    /// # Safety
    ///
    /// The same. `T` must have a register, and not be a shortcut.
    #[inline(always)]
    pub(crate) unsafe fn fill_halves<T: Output>(
        self,
        simd: Simd,
        function: impl Fn(usize) -> T + Copy,
    ) -> Option<u64> {
        // Blending afterwards would be unrolled, and the compiler would lose sight of the arrays.
        let all = Self {
            active: None,
            ..self
        };
        // SAFETY: the caller's promise.
        unsafe {
            let Some(active) = self.active else {
                return all.fill_needed(simd, function);
            };
            let [low, high] = self.arrays;
            let blended = std::convert::identity(
                #[inline(always)]
                move |lane: usize| {
                    let result = function(lane);
                    let old = |array: *mut Lanes| read::<u32>(array.cast(), lane);
                    let old_high = if T::REGISTERS > 1 { old(high) } else { 0 };
                    let (mask, (new_low, new_high)) = (active.0[lane], result.words());
                    Rewritten(
                        result,
                        (
                            blend(old(low), new_low, mask),
                            blend(old_high, new_high, mask),
                        ),
                    )
                },
            );
            all.fill_needed(simd, blended)
        }
    }

    /// # Safety
    ///
    /// The array must be valid, and have `N` lanes from `first`.
    #[inline(always)]
    unsafe fn write<const N: usize>(self, array: usize, first: usize, words: &mut [u32; N]) {
        // SAFETY: the caller's promise.
        let to = unsafe {
            &mut *self.arrays[array]
                .cast::<u32>()
                .add(first)
                .cast::<[u32; N]>()
        };
        // Blending in the array itself would have the compiler check it for overlap with `active`.
        if let Some(active) = self.active {
            for index in 0..N {
                words[index] = blend(to[index], words[index], active.0[first + index]);
            }
        }
        *to = *words;
    }
}
