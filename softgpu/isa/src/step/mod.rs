//! The unit of lowered code, and how it runs.
//!
//! The code is threaded: each step's handler ends by calling the next one's, which the compiler
//! makes a jump. A handler that lets the address of a local escape loses that, and is then only
//! slower, as blocks are short.
//!
//! A vector instruction is a few dozen host instructions, so whatever a handler must look up or test
//! shows in its time. Steps therefore hold the addresses of their operands, which [`Steps::aim`]
//! moves from wave to wave, and EXEC travels as an argument.
#![allow(unsafe_code)]

mod scalar;
mod shortcut;
mod vector;
mod wide_add;

pub(crate) use scalar::{Bitwise, aligned};
pub(crate) use vector::{Call, MaskOut, Place, kernel_handlers};
pub(crate) use wide_add::{QUIET_WIDE_ADD, WIDE_ADD};

use crate::Simd;
use crate::cpu::{Cpu, Flow, Stop};

/// Runs the steps, starting with its own. The last argument is EXEC.
///
/// # Safety
///
/// The step must be the handler's own, in [`Steps`] that meet the terms of [`Steps::run`].
pub(crate) type Handler = unsafe fn(&mut Cpu<'_>, *const Step, u64);

#[repr(align(64))]
pub(crate) struct Step {
    /// Addresses or constants, as the handler takes them.
    operands: [u64; 4],
    /// A bit for each operand that is an address in the wave's vector registers.
    in_wave: u8,
    /// Made for `work`, whose variant it does not check.
    handler: Handler,
    work: Work,
    /// A closure, of a type that the handler knows. The first operand is its address.
    _closure: Option<Box<Box<dyn Send>>>,
}

const _: () = assert!(size_of::<Step>() == 64, "a step is one cache line");

enum Work {
    Nothing,
    Kernel(Call),
    Bitwise(scalar::Registers),
}

/// Binds what a handler's own step holds.
macro_rules! own_work {
    ($variant:ident($work:ident) = $step:expr) => {
        // SAFETY: a handler is given its own step.
        let $crate::step::Work::$variant($work) = (unsafe { &(*$step).work }) else {
            // SAFETY: a handler is made for one variant.
            unsafe { std::hint::unreachable_unchecked() }
        };
    };
}
use own_work;

/// Goes on with the step `distance` places after `step`.
///
/// # Safety
///
/// As for [`Handler`], and that step must exist. The one after any but the last does.
#[inline(always)]
unsafe fn go_on(cpu: &mut Cpu<'_>, step: *const Step, distance: usize, exec: u64) {
    // SAFETY: the caller's promise.
    unsafe {
        let next = step.add(distance);
        ((*next).handler)(cpu, next, exec);
    }
}

/// Whether the step `distance` places after `step` has the same handler, which should then loop. The
/// host predicts that branch much better than a jump with several targets.
///
/// # Safety
///
/// As for [`go_on`].
#[inline(always)]
unsafe fn repeats(step: *const Step, distance: usize) -> bool {
    // SAFETY: the caller's promise.
    unsafe { std::ptr::fn_addr_eq((*step.add(distance)).handler, (*step).handler) }
}

fn end(_: &mut Cpu<'_>, _: *const Step, _: u64) {}

impl Step {
    fn new(handler: Handler, work: Work) -> Self {
        Self {
            operands: [0; 4],
            in_wave: 0,
            handler,
            work,
            _closure: None,
        }
    }

    fn calling(handler: Handler, closure: Box<dyn Send>) -> Self {
        let closure = Box::new(closure);
        let address = std::ptr::from_ref(&**closure).expose_provenance();
        Self {
            operands: [address as u64, 0, 0, 0],
            _closure: Some(closure),
            ..Self::new(handler, Work::Nothing)
        }
    }

    /// `BRIEF` makes the closure part of the handler, which suits one without arrays or buffers.
    pub(crate) fn other<const BRIEF: bool, F>(action: F) -> Self
    where
        F: Fn(&mut Cpu<'_>) -> Flow + Send + 'static,
    {
        Self::calling(run_other::<BRIEF, F>, Box::new(action))
    }

    /// Like [`Self::other`], with a `shortcut` that is compiled for the path and tried first. That is
    /// given EXEC, must not change it, and says whether it has done the work.
    pub(crate) fn with_shortcut<S, F>(simd: Simd, shortcut: S, action: F) -> Self
    where
        S: Fn(&mut Cpu<'_>, u64) -> bool + Send + 'static,
        F: Fn(&mut Cpu<'_>) -> Flow + Send + 'static,
    {
        Self::calling(
            shortcut::handlers::<S, F>()[simd as usize],
            Box::new(shortcut::Both { action, shortcut }),
        )
    }

    /// A step that says whether it has done the work of the one after it, which must exist.
    pub(crate) fn instead<F: Fn(&mut Cpu<'_>) -> bool + Send + 'static>(action: F) -> Self {
        Self::calling(run_instead::<F>, Box::new(action))
    }
}

/// # Safety
///
/// `step` must hold an `F`.
#[inline(always)]
unsafe fn closure<'a, F>(step: *const Step) -> &'a F {
    // SAFETY: the caller's promise.
    unsafe { &*std::ptr::with_exposed_provenance((*step).operands[0] as usize) }
}

/// Keeps a closure's locals out of its handler.
#[inline(never)]
fn call_apart<T>(action: &impl Fn(&mut Cpu<'_>) -> T, cpu: &mut Cpu<'_>) -> T {
    action(cpu)
}

/// # Safety
///
/// As for [`Handler`].
unsafe fn run_other<const BRIEF: bool, F: Fn(&mut Cpu<'_>) -> Flow>(
    cpu: &mut Cpu<'_>,
    step: *const Step,
    _: u64,
) {
    // SAFETY: `Step::other` boxed an `F`.
    let action = unsafe { closure::<F>(step) };
    let flow = if BRIEF {
        action(cpu)
    } else {
        call_apart(action, cpu)
    };
    match flow {
        // SAFETY: the caller's promise.
        Ok(()) => unsafe { go_on(cpu, step, 1, cpu.wave.exec()) },
        Err(stop) => cpu.stopped = Some((stop, step.addr())),
    }
}

/// # Safety
///
/// As for [`Handler`].
unsafe fn run_instead<F: Fn(&mut Cpu<'_>) -> bool>(cpu: &mut Cpu<'_>, step: *const Step, _: u64) {
    // SAFETY: `Step::instead` boxed an `F`, and a step of the same instruction follows.
    unsafe {
        let done = call_apart(closure::<F>(step), cpu);
        go_on(cpu, step, 1 + usize::from(done), cpu.wave.exec());
    }
}

/// The steps of a block, and one that ends them.
pub(crate) struct Steps {
    steps: Box<[Step]>,
    /// The address of the vector registers that the operands are in.
    registers: u64,
    /// The steps that have a cheaper handler when all run, and the handler that is not in place.
    substitutes: Vec<(usize, Handler)>,
}

impl Steps {
    pub(crate) fn new(mut steps: Vec<Step>, substitutes: Vec<(usize, Handler)>) -> Self {
        steps.push(Step::new(end, Work::Nothing));
        let mut this = Self {
            steps: steps.into(),
            registers: 0,
            substitutes,
        };
        this.swap_substitutes();
        this
    }

    fn swap_substitutes(&mut self) {
        for (step, handler) in &mut self.substitutes {
            std::mem::swap(&mut self.steps[*step].handler, handler);
        }
    }

    /// Points the operands at the registers of `cpu`'s wave.
    #[inline(always)]
    pub(crate) fn aim(&mut self, cpu: &Cpu<'_>) {
        /// Each value of `in_wave`, as masks.
        static MOVES: [[u64; 4]; 16] = {
            let (mut moves, mut index) = ([[0; 4]; 16], 0);
            while index < 64 {
                moves[index / 4][index % 4] =
                    (((index / 4) >> (index % 4)) as u64 & 1).wrapping_neg();
                index += 1;
            }
            moves
        };
        let distance = cpu.registers().wrapping_sub(self.registers);
        if distance == 0 {
            return;
        }
        self.registers = cpu.registers();
        for step in &mut self.steps {
            let moves = MOVES[usize::from(step.in_wave % 16)];
            for (operand, moves) in step.operands.iter_mut().zip(moves) {
                *operand = operand.wrapping_add(distance & moves);
            }
        }
    }

    /// Runs the first `count` steps. If one stops the wave, gives why, and how many have started.
    ///
    /// # Safety
    ///
    /// The steps must have been lowered for `cpu`'s path, pool and allocation, and be aimed at it.
    /// `count` must end an instruction.
    #[inline(always)]
    pub(crate) unsafe fn run(&mut self, cpu: &mut Cpu<'_>, count: usize) -> Option<(Stop, usize)> {
        let is_whole = count + 1 == self.steps.len();
        let mut displaced: Handler = end;
        if !is_whole {
            self.swap_substitutes();
            std::mem::swap(&mut self.steps[count].handler, &mut displaced);
        }
        let first = self.steps.as_ptr();
        // SAFETY: the caller's promise, and `end` keeps the handlers within the steps.
        unsafe { go_on(cpu, first, 0, cpu.wave.exec()) };
        if !is_whole {
            self.steps[count].handler = displaced;
            self.swap_substitutes();
        }
        let (stop, step) = cpu.stopped.take()?;
        Some((stop, (step - first.addr()) / size_of::<Step>() + 1))
    }
}
