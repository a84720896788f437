//! What a wave that makes no progress waits for, judged by its pc and the calls that led there.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::flow::{Body, Direction};
use super::isa::Op;
use super::{At, CodeObject, Place, names};
use crate::model::survey::{Wait, WaitKind};

/// A loop of more instructions than this is not looked for.
const LARGEST_LOOP: usize = 1 << 14;

impl CodeObject {
    /// The function's body, and the instruction that holds `address`, as a caller's may lie within its call.
    fn holding(&self, address: u64) -> Option<(&Body, usize)> {
        let (_, body, index) = [0, 4]
            .iter()
            .find_map(|back| self.instruction_at((address & !3).wrapping_sub(*back)))?;
        Some((body, index))
    }

    /// The addresses of the smallest loop that has all of `addresses` in it.
    pub(crate) fn loop_through(&self, addresses: &BTreeSet<u64>) -> Option<BTreeSet<u64>> {
        let body = self.holding(*addresses.first()?)?.0;
        let index = |&address: &u64| self.holding(address).filter(|it| std::ptr::eq(it.0, body));
        let wanted = addresses.iter().map(|address| Some(index(address)?.1));
        let wanted: BTreeSet<usize> = wanted.collect::<Option<_>>()?;
        let mut loops = body.loops_up_to(LARGEST_LOOP).into_iter();
        let members = loops.find(|members| members.is_superset(&wanted))?;
        Some(
            members
                .iter()
                .map(|&it| body.instructions[it].address)
                .collect(),
        )
    }

    /// The line of `address` in the innermost of the user's functions that holds the whole loop.
    pub(crate) fn line_in_loop(&self, address: u64, members: &BTreeSet<u64>) -> Option<Arc<str>> {
        let debug = self.debug()?;
        let mut frames = debug.frames(address);
        for &member in members {
            let others = debug.frames(member);
            let has_line = others.first().is_some_and(|it| it.source.is_some());
            frames.retain(|own| !has_line || others.iter().any(|it| it.instance == own.instance));
        }
        let mut lines = frames.into_iter().filter_map(|frame| frame.source);
        Some(lines.find(|line| !line.is_library())?.to_string().into())
    }

    pub(crate) fn name_of_loop(&self, addresses: &BTreeSet<u64>, callers: &[u64]) -> Arc<str> {
        let mut votes = BTreeMap::new();
        for line in addresses
            .iter()
            .filter_map(|&address| self.user_source_at(address))
        {
            *votes.entry(line).or_insert(0_usize) += 1;
        }
        // Most of a loop's instructions have the line of its condition.
        match votes.into_iter().rev().max_by_key(|vote| vote.1) {
            Some((line, _)) => line.to_string().into(),
            None => self.name_call(addresses.first().copied().unwrap_or(0), callers),
        }
    }

    /// Every instruction that a wave at `calls` can run and then come back there, in any frame.
    pub(crate) fn repeated_around(&self, calls: &[u64]) -> Vec<u64> {
        let mut addresses = Vec::new();
        for (body, index) in calls.iter().filter_map(|&address| self.holding(address)) {
            let [after, before] = [Direction::Forward, Direction::Backward]
                .map(|direction| body.reach([index], direction, |_| false).passed);
            let members = &after & &before;
            let calls = body.calls.iter().filter(|call| members.contains(&call.0));
            let callees = self.referenced_from(calls.filter_map(|call| call.1).collect());
            let called = callees
                .into_iter()
                .filter_map(|function| self.body(function));
            let own = members.iter().map(|&index| &body.instructions[index]);
            let all = own.chain(called.flat_map(|body| &body.instructions));
            addresses.extend(all.map(|instruction| instruction.address));
        }
        addresses
    }

    /// The device variable that holds `address`, and how far into it that is.
    pub fn variable_at(&self, address: u64) -> Option<(String, u64)> {
        let mut all = self.image.variables.iter();
        let variable = all.find(|it| address.wrapping_sub(it.address) < it.size)?;
        Some((names::plain(&variable.symbol), address - variable.address))
    }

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
            let addresses = members.iter().map(|&it| body.instructions[it].address);
            return wait(kind, self.name_of_loop(&addresses.collect(), callers));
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
