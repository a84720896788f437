//! The step that tries a closure for the common case, inlined in its handler, before the general one.
#![allow(unsafe_code)]

use super::{Handler, Step, closure, go_on, run_other};
use crate::cpu::{Cpu, Flow};

/// The action is first, so that this is also what [`run_other`] expects.
#[repr(C)]
pub(super) struct Both<S, F> {
    pub(super) action: F,
    pub(super) shortcut: S,
}

/// By SIMD path.
pub(super) fn handlers<S, F>() -> [Handler; 2]
where
    S: Fn(&mut Cpu<'_>, u64) -> bool,
    F: Fn(&mut Cpu<'_>) -> Flow,
{
    #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma,bmi1,bmi2"))]
    unsafe fn avx2<S, F>(cpu: &mut Cpu<'_>, step: *const Step, exec: u64)
    where
        S: Fn(&mut Cpu<'_>, u64) -> bool,
        F: Fn(&mut Cpu<'_>) -> Flow,
    {
        // SAFETY: the caller's promise is the same.
        unsafe { run::<S, F>(cpu, step, exec) }
    }
    [run::<S, F>, avx2::<S, F>]
}

/// # Safety
///
/// As for [`Handler`].
#[inline(always)]
unsafe fn run<S, F>(cpu: &mut Cpu<'_>, step: *const Step, exec: u64)
where
    S: Fn(&mut Cpu<'_>, u64) -> bool,
    F: Fn(&mut Cpu<'_>) -> Flow,
{
    // SAFETY: `Step::with_shortcut` boxed `Both`, which starts with an `F`.
    unsafe {
        match (closure::<Both<S, F>>(step).shortcut)(cpu, exec) {
            true => go_on(cpu, step, 1, exec),
            false => run_other::<false, F>(cpu, step, exec),
        }
    }
}
