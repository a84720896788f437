//! One time slice of one wave, and everything that the interpreter leaves to the device.

use softgpu_isa::{Env, Exit, GwsOp, Wave, status};

use super::dispatch::{Dispatch, State};
use super::gws::{Gws, Outcome};
use super::placement::Change;
use super::{Gpu, trap};
use crate::chip::{LDS_BASE, SCRATCH_BASE};
use crate::host_fault::while_interpreting;
use crate::memory::{PageFault, View};

/// A trap handler that needs more instructions than this would fail a preemption on hardware.
const TRAP_HANDLER_LIMIT: u32 = 1 << 24;

/// What the waves of one queue can reach.
pub(super) struct Context<'a> {
    pub(super) gpu: &'a mut Gpu,
    pub(super) memory: View<'a>,
    pub(super) gws: Option<&'a mut Gws>,
    pub(super) doorbell: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Slice {
    Worked,
    /// The wave went from one `s_sleep` to the next and came back with the same registers.
    Polled,
}

impl Dispatch {
    /// Runs a ready wave for at most `budget` instructions, and then through any trap handler.
    pub(super) fn run(
        &mut self,
        context: &mut Context<'_>,
        group: usize,
        index: usize,
        budget: u32,
    ) -> Slice {
        self.groups[group].slots[index].bring_to_life(&self.kernel, context.gpu);
        let exit = self.interpret(context, group, index, budget);
        let slot = &mut self.groups[group].slots[index];
        let (gpu, wave) = (&mut *context.gpu, &mut *slot.wave);
        match exit {
            Exit::Sleep { .. } => {
                let digest = digest(wave);
                if std::mem::replace(&mut slot.last_sleep, digest) == digest {
                    return Slice::Polled;
                }
            }
            Exit::Budget | Exit::ReturnFromTrap => {}
            Exit::Halted => slot.state = State::Halted,
            Exit::End => self.end(context, group, index),
            Exit::Barrier { .. } => self.barrier(context, group, index),
            Exit::SplitBarrier(op) => self.split_barrier(context, group, index, op),
            Exit::Gws {
                op,
                resource,
                value,
                len,
            } => self.gws(context, (group, index), (op, resource, value), len),
            Exit::SendMsg { message } => {
                let before = wave.status;
                trap::message(gpu, wave, context.doorbell, message);
                // `s_endpgm` follows a release of VGPRs. A wave that ends now never leaves the host's cache.
                if wave.status ^ before == status::NO_VGPRS && self.random.is_none() {
                    return self.run(context, group, index, 1);
                }
            }
            Exit::Trap { id } => trap::enter(gpu, wave, id),
            Exit::Step | Exit::Watch | Exit::AluException => trap::after_instruction(gpu, wave),
            Exit::MemoryFault { address, access } => {
                trap::page_fault(gpu, wave, context.memory, PageFault { address, access });
            }
            Exit::ApertureViolation { .. } => trap::violation(gpu, wave, context.memory),
            Exit::IllegalInstruction { .. } => trap::enter(gpu, wave, 0),
            Exit::Unimplemented { mnemonic, pc } => gpu.config.fail(format_args!(
                "the instruction {mnemonic} at {pc:#x} is not implemented"
            )),
        }
        self.finish_trap(context, group, index);
        Slice::Worked
    }

    fn interpret(
        &mut self,
        context: &mut Context<'_>,
        group: usize,
        index: usize,
        budget: u32,
    ) -> Exit {
        let group = &mut self.groups[group];
        let mut env = Env {
            device: &context.memory,
            lds: &mut group.lds,
            shared_base: LDS_BASE,
            private_base: SCRATCH_BASE,
            doorbell: context.doorbell,
            watches: &context.gpu.debug.watches,
        };
        let interpreter = &mut context.gpu.interpreter;
        while_interpreting(|| interpreter.run(&mut group.slots[index].wave, &mut env, budget))
    }

    /// Runs a wave out of the trap handler, if it is in it. No wave is ever saved there.
    fn finish_trap(&mut self, context: &mut Context<'_>, group: usize, index: usize) {
        const STEP: u32 = 1024;
        for _ in 0..TRAP_HANDLER_LIMIT / STEP {
            let slot = &mut self.groups[group].slots[index];
            if slot.state == State::Ended || slot.wave.status & status::PRIV == 0 {
                if slot.state == State::Ready && slot.wave.is_halted() {
                    slot.state = State::Halted;
                }
                return;
            }
            let exit = self.interpret(context, group, index, STEP);
            let wave = &mut self.groups[group].slots[index].wave;
            match exit {
                Exit::Budget | Exit::Sleep { .. } | Exit::ReturnFromTrap => {}
                Exit::SendMsg { message } => {
                    trap::message(context.gpu, wave, context.doorbell, message);
                }
                Exit::End => self.end(context, group, index),
                other => context.gpu.config.fail(format_args!(
                    "the trap handler stopped at {:#x}: {other:x?}",
                    wave.pc
                )),
            }
        }
        context.gpu.config.fail("the trap handler does not return");
    }

    pub(super) fn end(&mut self, context: &mut Context<'_>, group_index: usize, index: usize) {
        let (group, needs) = (&mut self.groups[group_index], self.kernel.needs);
        let slot = &mut group.slots[index];
        slot.state = State::Ended;
        std::mem::swap(&mut slot.wave, &mut context.gpu.last_ended);
        if self.kernel.scratch.is_some() {
            self.free_scratch[group.xcc as usize].push(slot.scratch_slot);
        }
        let units = &mut context.gpu.units;
        units.change_wave(Change::Release, slot.simd, needs);
        if group.live().next().is_none() {
            units.change_group(Change::Release, group.cu, needs, group.slots.len());
        }
        self.release_barrier(context, group_index);
    }

    pub(super) fn pass(&mut self, context: &mut Context<'_>, group: usize, index: usize, len: u8) {
        let slot = &mut self.groups[group].slots[index];
        slot.state = State::Ready;
        trap::pass(context.gpu, &mut slot.wave, len);
        self.finish_trap(context, group, index);
    }

    fn gws(
        &mut self,
        context: &mut Context<'_>,
        (group, index): (usize, usize),
        (op, resource, value): (GwsOp, u8, u32),
        len: u8,
    ) {
        let slot = &mut self.groups[group].slots[index];
        let Some(gws) = &mut context.gws else {
            context.gpu.config.warn(format_args!(
                "a GWS instruction at {:#x} ran on a queue without GWS; a grid barrier needs a \
                 cooperative launch",
                slot.wave.pc
            ));
            return trap::violation(context.gpu, &mut slot.wave, context.memory);
        };
        let outcome = gws.execute(op, resource, value, slot.kept.take());
        if let Outcome::Wait(ticket) = outcome {
            slot.state = State::AtGws(ticket, len);
            return;
        }
        self.pass(context, group, index, len);
        if outcome == Outcome::Pass {
            return;
        }
        for group in 0..self.groups.len() {
            for index in 0..self.groups[group].slots.len() {
                let state = &mut self.groups[group].slots[index].state;
                match *state {
                    State::AtGws(ticket, _) if ticket.resource != resource => {}
                    State::AtGws(..) if outcome == Outcome::Retry => *state = State::Ready,
                    State::AtGws(_, len) => self.pass(context, group, index, len),
                    _ => {}
                }
            }
        }
    }
}

/// A cheap digest of a wave's registers. A collision only makes a working wave look as if it were
/// polling, which slows it and changes nothing else.
fn digest(wave: &Wave) -> u64 {
    let sum = |words: &[u32]| {
        words
            .iter()
            .fold(0, |sum: u32, word| sum.wrapping_add(*word))
    };
    let vectors = wave.vgprs().iter().map(|register| sum(&register.0));
    let words = wave.sgpr.iter().copied().chain(vectors);
    words.fold(wave.pc, |digest, word| {
        digest.rotate_left(7) ^ u64::from(word)
    })
}
