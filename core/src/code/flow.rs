//! A decoded function: its control flow, its loops, and the addresses that it takes.
//!
//! Instructions are named by their index. The graph is the static one: at -O0 it holds paths that
//! no wave takes, because the compiler routes control through flag registers.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::isa::{self, Alu, Instruction, Op, Operand};
use crate::arch::Generation;

/// Larger loops are not looked at; none that only waits comes near this, even at -O0.
const LARGEST_LOOP: usize = 600;

pub(super) struct Body {
    pub instructions: Vec<Instruction>,
    /// Where the graph begins. What lies before it is a preloading kernel's header.
    entry: usize,
    /// Whether decoding reached the function's end.
    pub complete: bool,
    /// Every address formed from the pc: functions, variables and slots of the GOT.
    pub references: Vec<u64>,
    /// Each call's index, with the address in `references` that it goes through, where that is plain.
    pub calls: Vec<(usize, Option<u64>)>,
    predecessors: Vec<Vec<usize>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    Forward,
    Backward,
}

/// What a walk met.
#[derive(Default)]
pub(super) struct Reach {
    /// Instructions passed.
    pub passed: BTreeSet<usize>,
    /// Instructions that stopped it.
    pub stops: BTreeSet<usize>,
    /// Whether some path left by the function's entry or one of its ends.
    pub escaped: bool,
}

impl Body {
    /// `code` lies at `address`, and is entered at `start`.
    pub(super) fn decode(generation: Generation, code: &[u8], address: u64, start: u64) -> Self {
        let mut instructions = Vec::new();
        let mut offset = 0;
        // A header is decoded apart, since its padding need not be instructions.
        let header = usize::try_from(start - address).map_or(0, |size| size.min(code.len()));
        let mut entry = 0;
        for (from, to) in [(0, header), (header, code.len())] {
            (offset, entry) = (from, instructions.len());
            while let Some(instruction) =
                isa::decode(generation, &code[offset..to], address + offset as u64)
            {
                offset += usize::from(instruction.length);
                instructions.push(instruction);
            }
        }
        let mut body = Self {
            predecessors: vec![Vec::new(); instructions.len()],
            instructions,
            entry,
            complete: offset == code.len(),
            references: Vec::new(),
            calls: Vec::new(),
        };
        body.trace_addresses();
        for index in entry..body.instructions.len() {
            for next in body.successors(index) {
                body.predecessors[next].push(index);
            }
        }
        body
    }

    pub(super) fn index_of(&self, address: u64) -> Option<usize> {
        self.instructions
            .binary_search_by_key(&address, |instruction| instruction.address)
            .ok()
    }

    pub(super) fn op(&self, index: usize) -> Op {
        self.instructions[index].op
    }

    /// A call continues at the next instruction.
    pub(super) fn successors(&self, index: usize) -> impl Iterator<Item = usize> + use<> {
        let next = Some(index + 1).filter(|&next| next < self.instructions.len());
        let both = match self.op(index) {
            Op::End | Op::SetPc { .. } => [None, None],
            Op::Jump(target) => [self.index_of(target), None],
            Op::Branch(target) => [next, self.index_of(target)],
            _ => [next, None],
        };
        both.into_iter().flatten()
    }

    pub(super) fn predecessors(&self, index: usize) -> &[usize] {
        &self.predecessors[index]
    }

    /// Whether the instruction could be a callee's first: the calling convention begins with a wait.
    pub(super) fn starts_function(&self, index: usize) -> bool {
        self.op(index) == Op::Wait
    }

    /// Walks away from `starts`, as far as the instructions for which `stop` holds.
    pub(super) fn reach(
        &self,
        starts: impl IntoIterator<Item = usize>,
        direction: Direction,
        stop: impl Fn(usize) -> bool,
    ) -> Reach {
        let mut reach = Reach::default();
        let mut pending: Vec<usize> = starts.into_iter().collect();
        while let Some(index) = pending.pop() {
            let neighbours = match direction {
                Direction::Forward => self.successors(index).collect(),
                Direction::Backward => self.predecessors[index].clone(),
            };
            reach.escaped |= match direction {
                Direction::Forward => neighbours.is_empty(),
                Direction::Backward => index == self.entry,
            };
            for next in neighbours {
                if stop(next) {
                    reach.stops.insert(next);
                } else if reach.passed.insert(next) {
                    pending.push(next);
                }
            }
        }
        reach
    }

    /// The reachable instructions in depth-first order, and the edges that close a cycle.
    pub(super) fn depth_first(&self) -> (Vec<usize>, Vec<(usize, usize)>) {
        let (mut order, mut back_edges) = (Vec::new(), Vec::new());
        let entry = self.entry;
        if entry == self.instructions.len() {
            return (order, back_edges);
        }
        let mut seen = vec![false; self.instructions.len()];
        let mut open = seen.clone();
        let mut stack = vec![(entry, self.successors(entry))];
        (seen[entry], open[entry]) = (true, true);
        order.push(entry);
        while let Some((index, successors)) = stack.last_mut() {
            match successors.next() {
                Some(next) if open[next] => back_edges.push((*index, next)),
                Some(next) if seen[next] => {}
                Some(next) => {
                    (seen[next], open[next]) = (true, true);
                    order.push(next);
                    stack.push((next, self.successors(next)));
                }
                None => {
                    open[*index] = false;
                    stack.pop();
                }
            }
        }
        (order, back_edges)
    }

    /// The small natural loops, smallest first.
    pub(super) fn loops(&self) -> Vec<BTreeSet<usize>> {
        self.loops_up_to(LARGEST_LOOP)
    }

    /// The natural loops of at most `largest` instructions, smallest first.
    pub(super) fn loops_up_to(&self, largest: usize) -> Vec<BTreeSet<usize>> {
        let mut latches: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        for (latch, header) in self.depth_first().1 {
            latches.entry(header).or_default().push(latch);
        }
        let natural = |(header, mut pending): (usize, Vec<usize>)| {
            let mut members = BTreeSet::from([header]);
            while let Some(index) = pending.pop() {
                if members.insert(index) {
                    (index != self.entry && members.len() <= largest).then_some(())?;
                    pending.extend(&self.predecessors[index]);
                }
            }
            Some(members)
        };
        let mut loops: Vec<_> = latches.into_iter().filter_map(natural).collect();
        loops.sort_by_key(BTreeSet::len);
        loops
    }

    /// Follows `s_getpc_b64` results through registers, in address order. That finds every
    /// reference, and the target of a long branch and of nearly every direct call.
    fn trace_addresses(&mut self) {
        #[derive(Clone, Copy)]
        enum Held {
            Pc(u64),
            Address(u64),
        }
        let mut held: HashMap<u8, Held> = HashMap::new();
        // By lane alone: at -O0 a register of spilled scalars moves between VGPRs and memory.
        let mut spilled: HashMap<i64, Held> = HashMap::new();
        for index in 0..self.instructions.len() {
            let instruction = self.instructions[index];
            let source = |operand| match operand {
                Operand::Register(register) => held.get(&register).copied(),
                _ => None,
            };
            let address = |register| match held.get(&register) {
                Some(&Held::Address(address)) => Some(address),
                _ => None,
            };
            let (dst, value) = match instruction.op {
                Op::GetPc { dst } => (dst, Some(Held::Pc(instruction.end()))),
                Op::Scalar { alu, dst, a, b, .. } => match (alu, source(a), b) {
                    (Alu::Add | Alu::Sub, Some(Held::Pc(pc)), Operand::Constant(distance)) => {
                        let distance = if alu == Alu::Add {
                            distance
                        } else {
                            distance.wrapping_neg()
                        };
                        let address = pc.wrapping_add_signed(distance);
                        self.references.push(address);
                        // Forming an address is not the arithmetic that carries a loop forward.
                        self.instructions[index].op = Op::Clobber {
                            dst,
                            arithmetic: false,
                        };
                        (dst, Some(Held::Address(address)))
                    }
                    _ => (dst, None),
                },
                Op::Move { dst, src, .. } => (dst, source(src)),
                Op::ScalarLoad { dst, base, .. } => (dst, address(base).map(Held::Address)),
                Op::ReadLane {
                    dst,
                    lane: Operand::Constant(lane),
                    ..
                } => (dst, spilled.get(&lane).copied()),
                Op::Clobber { dst, .. } | Op::Compare { dst } | Op::SaveExec { dst, .. } => {
                    (dst, None)
                }
                Op::WriteLane {
                    src,
                    lane: Operand::Constant(lane),
                    ..
                } => {
                    match source(src) {
                        Some(value) => spilled.insert(lane, value),
                        None => spilled.remove(&lane),
                    };
                    continue;
                }
                Op::Call { src } => {
                    self.calls.push((index, address(src)));
                    continue;
                }
                Op::CallTo(target) => {
                    self.references.push(target);
                    self.calls.push((index, Some(target)));
                    continue;
                }
                Op::Jump(target) if self.index_of(target).is_none() => {
                    self.references.push(target);
                    continue;
                }
                Op::SetPc { src } => {
                    match address(src) {
                        Some(target) if self.index_of(target).is_some_and(|index| index > 0) => {
                            self.instructions[index].op = Op::Jump(target);
                        }
                        Some(target) => self.calls.push((index, Some(target))), // A tail call.
                        None => {}
                    }
                    (src, None)
                }
                _ => continue,
            };
            match value {
                Some(value) => held.insert(dst, value),
                None => held.remove(&dst),
            };
        }
    }
}
