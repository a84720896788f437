//! Functions of one lane, and the values that they take and give.
#![allow(unsafe_code)]

/// A function of one lane.
pub(crate) trait LaneFn {
    type A: Input;
    type B: Input;
    type C: Input;
    type Out: Output;
    fn call(a: Self::A, b: Self::B, c: Self::C) -> Self::Out;
}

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
    const IS_SHORTCUT: bool = false;
    fn words(self) -> (u32, u32);
    #[inline(always)]
    fn falls_short(self) -> bool {
        false
    }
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

/// A result that is right only for ordinary operands. One lane without them voids all.
#[derive(Clone, Copy)]
pub(crate) struct Shortcut<T> {
    pub(crate) result: T,
    pub(crate) is_ordinary: bool,
}

impl<T: Output> Output for Shortcut<T> {
    const REGISTERS: u8 = T::REGISTERS;
    const HAS_CONDITION: bool = T::HAS_CONDITION;
    const IS_SHORTCUT: bool = true;
    #[inline(always)]
    fn words(self) -> (u32, u32) {
        self.result.words()
    }
    #[inline(always)]
    fn falls_short(self) -> bool {
        !self.is_ordinary
    }
    #[inline(always)]
    fn condition(self) -> bool {
        self.result.condition()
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
