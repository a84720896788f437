//! The record through which a runtime tells the device library about a cooperative launch.
//!
//! Its first 32 bytes have always been the same. Device libraries after ROCm 7.2 swapped the two
//! fields that follow, and gave the counter a cache line of its own. No one record suits both, and
//! a code object names no version, so the layout is read from the instructions that use the counter.

use std::collections::BTreeSet;

use super::flow::Body;
use super::isa::Op;

/// Where `mg_info`, in the device library's `cg.cl`, keeps what the atomic grid barrier needs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct RecordLayout {
    /// The offset of the counter, which is two words that start as zeros.
    pub counter: usize,
    /// The offset of the number of workgroups.
    pub workgroups: usize,
}

impl RecordLayout {
    /// Up to ROCm 7.2.
    pub const PACKED: Self = Self {
        counter: 32,
        workgroups: 40,
    };
    pub const ALIGNED: Self = Self {
        counter: 256,
        workgroups: 32,
    };

    /// The bytes that hold both fields.
    pub fn size(self) -> usize {
        (self.counter + 8).max(self.workgroups + 4)
    }

    /// The layout whose counter the loads among `instructions` poll, if just one's is.
    pub(super) fn polled_in(body: &Body, instructions: &BTreeSet<usize>) -> Option<Self> {
        Self::used_in(body, instructions, Op::Load { coherent: true })
    }

    /// The layout whose counter the atomics among `instructions` add to, if just one's is.
    pub(super) fn counted_in(body: &Body, instructions: &BTreeSet<usize>) -> Option<Self> {
        Self::used_in(body, instructions, Op::Atomic)
    }

    fn used_in(body: &Body, instructions: &BTreeSet<usize>, op: Op) -> Option<Self> {
        let is_used = |layout: &Self| {
            let mut all = instructions.iter().map(|&index| body.instructions[index]);
            all.any(|each| each.op == op && usize::try_from(each.offset) == Ok(layout.counter))
        };
        let mut used = [Self::PACKED, Self::ALIGNED].into_iter().filter(is_used);
        used.next().filter(|_| used.next().is_none())
    }
}
