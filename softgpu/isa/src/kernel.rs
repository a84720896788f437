//! Lane kernels: a function of one lane, applied to a whole wave on the host's vector unit.
//!
//! [`kernel!`] turns a closure into one handler for each SIMD path. A kernel computes
//! every lane, but for an upper half that is idle, and writes the active ones.

use crate::lane::{Input, LaneFn, Output};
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
    /// Handlers to try first, whose result is a [`Shortcut`](crate::lane::Shortcut).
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

    /// `quick` has the same operands, and gives a [`Shortcut`](crate::lane::Shortcut).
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
        impl $crate::lane::LaneFn for Function {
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
