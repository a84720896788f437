//! Lane kernels: a function of one lane, applied to all 64 on the host's vector unit.
//!
//! [`kernel!`] turns a closure into one handler for each SIMD path. A kernel computes
//! every lane, and writes the active ones.
#![allow(unsafe_code)]

use crate::step::{Handler, kernel_handlers};

#[derive(Clone, Copy)]
pub(crate) struct Kernel {
    pub(crate) paths: [Handler; 2],
    /// The arrays that the destination and each source occupy.
    pub(crate) registers: [u8; 4],
    pub(crate) has_condition: bool,
    /// A source, and the handlers to use instead when it is the same in every lane.
    pub(crate) if_uniform: Option<(u8, [Handler; 2])>,
    /// A source, and handlers that negate it first.
    pub(crate) negating: Option<(u8, [Handler; 2])>,
    /// The kernel to use instead when the first two sources are the same register.
    pub(crate) if_same: Option<&'static Kernel>,
    /// Handlers to try first, whose result is a [`Shortcut`].
    pub(crate) shortcut: Option<[Handler; 2]>,
    /// Handlers that leave the condition out.
    pub(crate) quiet: Option<[Handler; 2]>,
    pub(crate) role: Role,
}

/// A kernel's part in a pair that can run as one step.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    None,
    LowHalfOfSum,
    HighHalfOfSum,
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

    /// `other` does the same with `source` negated.
    pub(crate) const fn or_negating(self, source: u8, other: Self) -> Self {
        Self {
            negating: Some((source, other.paths)),
            ..self
        }
    }

    /// `other` gives the same result, and no condition.
    pub(crate) const fn or_quietly(self, other: Self) -> Self {
        Self {
            quiet: Some(other.paths),
            ..self
        }
    }

    pub(crate) const fn playing(self, role: Role) -> Self {
        Self { role, ..self }
    }

    /// `other` needs only the first source, where the second is the same.
    pub(crate) const fn or_if_same(self, other: &'static Self) -> Self {
        Self {
            if_same: Some(other),
            ..self
        }
    }

    /// `quick` has the same operands, and gives a [`Shortcut`].
    pub(crate) const fn trying_first(self, quick: Self) -> Self {
        Self {
            shortcut: Some(quick.paths),
            ..self
        }
    }

    pub(crate) const fn of<F: LaneFn>() -> Self {
        Self {
            paths: kernel_handlers::<F, NO_SOURCE>(),
            if_uniform: None,
            has_condition: F::Out::HAS_CONDITION,
            negating: None,
            if_same: None,
            shortcut: None,
            quiet: None,
            role: Role::None,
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
