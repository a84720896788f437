//! What a wave that makes no progress waits for, judged by its pc and the calls that led there.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::flow::{Body, Direction};
use super::isa::Op;
use super::{At, CodeObject, Place};
use crate::model::survey::{Wait, WaitKind};

impl CodeObject {
    /// `calls` holds the pc, and then the call in each caller.
    pub fn wait_at(&self, calls: &[u64]) -> Wait {
        let wait = |kind, at| Wait { kind, at };
        for (depth, &address) in calls.iter().enumerate() {
            let kind = match self.place_of(address) {
                Place::Outside | Place::Unknown => continue,
                Place::MultiGridPoll => WaitKind::MultiGridSync,
                Place::AtomicPoll | Place::Gws(At::Instruction | At::WaitAfter) => {
                    WaitKind::GridSync
                }
                Place::WorkgroupBarrier(..) => WaitKind::WorkgroupBarrier,
                Place::Gws(At::WaitBefore) | Place::InGridSync => WaitKind::Other,
            };
            let step = self.grid_sync_at(address).map(|sync| sync.address);
            let own = step.unwrap_or(address);
            return wait(kind, self.name_call(own, &calls[depth + 1..]));
        }
        for (depth, &address) in calls.iter().enumerate() {
            let Some((_, body, index)) = self.instruction_at(address) else {
                continue;
            };
            let mut loops = body.loops().into_iter();
            let Some(members) = loops.find(|members| members.contains(&index)) else {
                continue;
            };
            let callers = &calls[depth + 1..];
            let arrives = self.atomic_precedes(body, &members)
                || callers.iter().any(|&call| {
                    self.instruction_at(call)
                        .is_some_and(|(_, body, call)| self.atomic_precedes(body, &[call].into()))
                });
            let kind = if arrives {
                WaitKind::Arrival
            } else {
                WaitKind::Loop
            };
            return wait(kind, self.name_loop(body, &members, callers));
        }
        let (&pc, callers) = calls.split_first().unwrap_or((&0, &[]));
        wait(WaitKind::Other, self.name_call(pc, callers))
    }

    /// The user's line for `address` or one of its callers, or else the first that is their code.
    fn name_call(&self, address: u64, callers: &[u64]) -> Arc<str> {
        let chain = || std::iter::once(&address).chain(callers).copied();
        if let Some(line) = chain().find_map(|address| self.user_source_at(address)) {
            return line.to_string().into();
        }
        let own = chain().find_map(|address| {
            let function = self.function_at(address)?;
            let offset = address - function.address;
            (!self.is_library_function(function))
                .then(|| format!("{}+{offset:#x}", function.name()))
        });
        own.unwrap_or_else(|| format!("{address:#x}")).into()
    }

    /// The line that most of a loop's instructions have, which is that of its condition.
    fn name_loop(&self, body: &Body, members: &BTreeSet<usize>, callers: &[u64]) -> Arc<str> {
        let addresses = || {
            members
                .iter()
                .map(|&index| body.instructions[index].address)
        };
        let mut votes = BTreeMap::new();
        for line in addresses().filter_map(|address| self.user_source_at(address)) {
            *votes.entry(line).or_insert(0_usize) += 1;
        }
        match votes.into_iter().rev().max_by_key(|vote| vote.1) {
            Some((line, _)) => line.to_string().into(),
            None => self.name_call(addresses().next().unwrap_or(0), callers),
        }
    }

    /// Whether a path to `members` runs an atomic operation outside them.
    fn atomic_precedes(&self, body: &Body, members: &BTreeSet<usize>) -> bool {
        let inside = |index| members.contains(&index);
        let before = body.reach(members.iter().copied(), Direction::Backward, inside);
        let has_atomic = |body: &Body| body.instructions.iter().any(|each| each.op == Op::Atomic);
        // At -O0, `atomicAdd` and its relatives are calls.
        let calls = body.calls.iter();
        let callees = calls.filter_map(|call| call.1.filter(|_| before.passed.contains(&call.0)));
        let mut bodies = (self.referenced_from(callees.collect()).into_iter())
            .filter(|function| !function.symbol.starts_with("__ockl_"))
            .filter_map(|function| self.body(function));
        let mut passed = before.passed.iter();
        passed.any(|&index| body.op(index) == Op::Atomic) || bodies.any(has_atomic)
    }

    /// The addresses of up to `reach` instructions on each side of the one at `address`, and its own.
    pub fn instructions_around(&self, address: u64, reach: usize) -> Vec<u64> {
        let Some((_, body, index)) = self.instruction_at(address) else {
            // It may be just past a trap that ends its function.
            let last = address.wrapping_sub(4);
            let before = self
                .instruction_at(last)
                .map(|_| self.instructions_around(last, reach));
            return before.into_iter().flatten().chain([address]).collect();
        };
        let near = body.instructions.iter().take(index + reach + 1);
        near.skip(index.saturating_sub(reach))
            .map(|instruction| instruction.address)
            .collect()
    }
}
