//! A workgroup's barrier. Each wave signals it, and then waits until all that have not ended have
//! signalled. `s_barrier` does both, and gfx12 has an instruction for each.

use softgpu_isa::{BarrierOp, SplitRegister, status};

use super::dispatch::{Dispatch, Slot, State, Workgroup};
use super::execute::Context;

/// The length of every barrier instruction.
const BYTES: u8 = 4;

/// Whether a wave has signalled the barrier since it last opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Signal {
    None,
    /// By `s_barrier`. A context save withdraws it, and the wave executes the instruction again.
    UntilSaved,
    Kept,
}

impl Workgroup {
    /// What `s_get_barrier_state` gives: the signals, the members, and that there is a barrier.
    pub(super) fn barrier_state(&self) -> u32 {
        let count = |slot: &Slot| u32::from(slot.signal != Signal::None) << 16 | 1 << 4;
        match self.slots.len() {
            1 => 0,
            _ => self.live().map(count).sum::<u32>() | 1,
        }
    }
}

impl Dispatch {
    pub(super) fn barrier(&mut self, context: &mut Context<'_>, group: usize, index: usize) {
        let slot = &mut self.groups[group].slots[index];
        (slot.signal, slot.state) = (Signal::UntilSaved, State::AtBarrier);
        self.release_barrier(context, group);
    }

    /// A workgroup of one wave has no barrier, and these do nothing there.
    pub(super) fn split_barrier(
        &mut self,
        context: &mut Context<'_>,
        group: usize,
        index: usize,
        op: BarrierOp,
    ) {
        let state = self.groups[group].barrier_state();
        let slot = &mut self.groups[group].slots[index];
        let wave = &mut slot.wave;
        match op {
            BarrierOp::GetState(register) => wave.sgpr[usize::from(register)] = state,
            BarrierOp::Wait
                if state != 0 && wave.state_priv & SplitRegister::BARRIER_COMPLETE == 0 =>
            {
                slot.state = State::AtBarrier;
                return;
            }
            BarrierOp::Wait => wave.state_priv &= !SplitRegister::BARRIER_COMPLETE,
            BarrierOp::Signal | BarrierOp::SignalIsFirst => {
                if op == BarrierOp::SignalIsFirst {
                    let is_first = state != 0 && state >> 16 == 0;
                    wave.status = wave.status & !status::SCC | (u32::from(is_first) * status::SCC);
                }
                if state != 0 {
                    slot.signal = Signal::Kept;
                    self.release_barrier(context, group);
                }
            }
        }
        self.pass(context, group, index, BYTES);
    }

    /// Opens the barrier if every wave that has not ended has signalled it.
    pub(super) fn release_barrier(&mut self, context: &mut Context<'_>, group: usize) {
        if self.groups[group]
            .live()
            .any(|slot| slot.signal == Signal::None)
        {
            return;
        }
        // A wave that passes may trap and end, which comes back here.
        for slot in &mut self.groups[group].slots {
            let signal = std::mem::replace(&mut slot.signal, Signal::None);
            if signal == Signal::Kept && !matches!(slot.state, State::AtBarrier | State::Ended) {
                slot.wave.state_priv |= SplitRegister::BARRIER_COMPLETE;
            }
        }
        for index in 0..self.groups[group].slots.len() {
            if self.groups[group].slots[index].state == State::AtBarrier {
                self.pass(context, group, index, BYTES);
            }
        }
    }
}
