//! Barriers, and what a pc says about a wave's place in one.
//!
//! The device library's grid sync is an entry `s_barrier`, a grid step by one lane of each
//! workgroup, and an exit `s_barrier`. So the waves that wait for the grid are one in the step and
//! the others at the exit barrier. The step is `ds_gws_barrier`, or an atomic counter and a loop
//! that polls it with `s_sleep 1`. A multi-grid sync has two steps, with a loop between them that
//! polls with `s_sleep 2`. Optimised, all this is inlined and has no debug information of its own,
//! so it is recognised by its shape.
//!
//! From ROCm 7.2 a sync can be split, with the user's code between its arrival and its wait. That
//! uses the counter on every architecture. The arrival waits only for its own workgroup, so its
//! `s_barrier` is a plain one, and the sync is the loop with the exit barrier.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::flow::{Body, Direction};
use super::isa::{Alu, Op, Operand};
use super::{CodeObject, Function, Kernel, RecordLayout};
use crate::arch::Generation;
use crate::model::dispatch::Mechanism;

/// What an `s_barrier` is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Role {
    /// `__syncthreads` and its relatives.
    Plain,
    /// Gathers a workgroup before its grid step.
    GridEntry,
    /// Holds a workgroup's other waves during its grid step.
    GridExit,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum BarrierKind {
    Workgroup(Role),
    Gws,
    /// The loop that waits for the grid's other workgroups.
    AtomicPoll,
    /// The loop that waits for the other GPUs.
    MultiGridPoll,
}

/// An instruction, or a loop, in which waves wait.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Barrier {
    pub kind: BarrierKind,
    /// Of a loop, its `s_sleep`; on gfx12, of the `s_barrier_wait`.
    pub address: u64,
    /// The grid sync that it is part of.
    pub sync: Option<GridSync>,
}

/// One copy of a grid sync's code. At -O0 all of a program's syncs share one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct GridSync {
    /// The address of its first grid step, which tells it from other copies.
    pub address: u64,
    pub mechanism: Mechanism,
    pub multi_grid: bool,
    /// Where an atomic step finds its counter, if the code shows that.
    pub layout: Option<RecordLayout>,
}

/// Where a pc is, relative to a barrier instruction.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum At {
    Instruction,
    /// On a wait just before it, or on gfx12 from the signal on.
    WaitBefore,
    /// On a wait just after it.
    WaitAfter,
}

/// What a stopped wave's pc tells. In a loop it cannot tell one round from another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Place {
    Outside,
    Gws(At),
    /// In the loop that waits for the grid's other workgroups.
    AtomicPoll,
    /// In the loop that waits for the other GPUs.
    MultiGridPoll,
    WorkgroupBarrier(Role, At),
    /// In a grid sync, at an instruction that waits for nobody.
    InGridSync,
    /// Not the start of an instruction that we can decode.
    Unknown,
}

/// A function's barriers and polling loops, by instruction index.
#[derive(Default)]
pub(super) struct Analysis {
    barriers: Vec<Barrier>,
    /// Whatever is not listed is outside.
    places: BTreeMap<usize, Place>,
    syncs: BTreeMap<usize, GridSync>,
    polling_loops: Vec<BTreeSet<usize>>,
}

/// The steps that lie between the same two barriers.
#[derive(Default)]
struct Candidate<'a> {
    entries: BTreeSet<usize>,
    exits: BTreeSet<usize>,
    /// Whether it is the wait of a split sync.
    split: bool,
    gws: Vec<usize>,
    /// Each loop with its `s_sleep`.
    grid_polls: Vec<(usize, &'a BTreeSet<usize>)>,
    multi_grid_polls: Vec<(usize, &'a BTreeSet<usize>)>,
}

impl CodeObject {
    /// Whether the kernel may sync its grid, through any chain of calls, and so needs a cooperative
    /// launch. In code that we cannot decode, any kernel may that asks for the launch's record.
    pub fn may_sync_grid(&self, kernel: &Kernel) -> bool {
        match self.architecture {
            Some(_) => self.syncs_grid(kernel).is_some(),
            None => kernel.hidden_arg("multigrid_sync_arg").is_some(),
        }
    }

    /// How the kernel syncs its grid, if it is known to.
    pub fn syncs_grid(&self, kernel: &Kernel) -> Option<Mechanism> {
        self.syncs_of(kernel)
            .map(|sync| sync.mechanism)
            .min_by_key(|&mechanism| mechanism != Mechanism::Gws)
    }

    /// Whether the kernel may sync across GPUs.
    pub fn syncs_multi_grid(&self, kernel: &Kernel) -> bool {
        self.syncs_of(kernel).any(|sync| sync.multi_grid)
    }

    /// The layout of the launch's record that the kernel's code expects, if it shows one.
    pub fn record_layout(&self, kernel: &Kernel) -> Option<RecordLayout> {
        self.syncs_of(kernel).find_map(|sync| sync.layout)
    }

    fn syncs_of(&self, kernel: &Kernel) -> impl Iterator<Item = GridSync> {
        let functions = self.reachable(kernel).into_iter();
        functions
            .flat_map(|function| &self.analysis(function).barriers)
            .filter_map(|barrier| barrier.sync)
    }

    /// Every barrier, by address, except the form of grid step that this architecture never takes.
    pub fn barriers(&self) -> &[Barrier] {
        self.barriers.get_or_init(|| {
            self.functions()
                .iter()
                .flat_map(|function| &self.analysis(function).barriers)
                .copied()
                .collect()
        })
    }

    /// Classifies a stopped wave's pc. At -O0 a grid sync calls helpers: a wave in one of those is
    /// `Outside` by its own pc, and `InGridSync` by its caller's.
    pub fn place_of(&self, address: u64) -> Place {
        match self.instruction_at(address) {
            Some((function, body, index)) => match self.analysis(function).places.get(&index) {
                Some(&place) => place,
                None if body.complete => Place::Outside,
                None => Place::Unknown,
            },
            None => Place::Unknown,
        }
    }

    /// The grid sync whose code holds `address`.
    pub fn grid_sync_at(&self, address: u64) -> Option<GridSync> {
        let (function, _, index) = self.instruction_at(address)?;
        self.analysis(function).syncs.get(&index).copied()
    }

    /// The extent of the polling loop that holds `address`, be it the library's or hand-written.
    ///
    /// Such a loop reads memory that other waves write, and either sleeps or does nothing else: no
    /// arithmetic and no stores. So one that never sleeps is missed if it counts its rounds, or at
    /// -O0 if it keeps temporaries on the stack.
    pub fn polling_loop_at(&self, address: u64) -> Option<Range<u64>> {
        let (function, body, index) = self.instruction_at(address)?;
        let members = self
            .analysis(function)
            .polling_loops
            .iter()
            .find(|members| members.contains(&index))?;
        Some(
            body.instructions[*members.first()?].address..body.instructions[*members.last()?].end(),
        )
    }

    fn analysis<'a>(&self, function: &'a Function) -> &'a Analysis {
        function.analysis.get_or_init(|| match self.body(function) {
            Some(body) => self.analyse(function, body),
            None => Analysis::default(),
        })
    }

    fn analyse(&self, function: &Function, body: &Body) -> Analysis {
        let mut loops = body.loops();
        loops.retain(|members| self.polls(body, members));
        let mut analysis = Analysis::default();
        let library = is_library_sync(&function.symbol);
        for mut candidate in candidates(body, &loops) {
            if function.symbol == LIBRARY_WAIT || self.is_split(function, body, &candidate) {
                candidate.begin_at_its_wait(body);
            } else if !library && !self.counts_like_the_library(function, body, &candidate) {
                candidate.grid_polls.clear();
            }
            if !library && candidate.entries.is_empty() && !has_constant(body, &[0x100]) {
                candidate.multi_grid_polls.clear();
            }
            if !candidate.gws.is_empty() && !candidate.grid_polls.is_empty() {
                match self.generation().map(Generation::grid_sync) {
                    Some(Mechanism::Gws) => candidate.grid_polls.clear(),
                    _ => candidate.gws.clear(),
                }
            }
            analysis.add_sync(body, &candidate, library);
        }
        for index in 0..body.instructions.len() {
            let placed = matches!(
                analysis.places.get(&index),
                Some(Place::WorkgroupBarrier(_, At::Instruction))
            );
            if body.op(index) == Op::Barrier && !placed {
                analysis.add_workgroup_barrier(body, index, Role::Plain, None);
            }
        }
        analysis.barriers.sort_by_key(|barrier| barrier.address);
        analysis.barriers.dedup_by_key(|barrier| barrier.address);
        Analysis {
            polling_loops: loops,
            ..analysis
        }
    }

    /// Tells the library's atomic step from a hand-written barrier. It finds its counter through a
    /// hidden argument, adds to it in two places, and keeps the generation above bit 16.
    fn counts_like_the_library(
        &self,
        function: &Function,
        body: &Body,
        candidate: &Candidate,
    ) -> bool {
        self.may_hold_a_step(function, body) && candidate.atomics(body) >= 2
    }

    fn may_hold_a_step(&self, function: &Function, body: &Body) -> bool {
        let kernel = self.kernel_starting_at(function.address);
        kernel.is_none_or(|kernel| kernel.hidden_arg("multigrid_sync_arg").is_some())
            && has_constant(body, &[0x1_0000, 0xffff_0000])
    }

    /// Whether the candidate polls the library's counter apart from its arrival: the additions are
    /// elsewhere, or the user has stored something since, or called the two on different lines.
    fn is_split(&self, function: &Function, body: &Body, candidate: &Candidate) -> bool {
        let Some(&(sleep, members)) = candidate.grid_polls.first() else {
            return false;
        };
        let alone = candidate.gws.is_empty() && candidate.multi_grid_polls.is_empty();
        if !alone
            || RecordLayout::polled_in(body, members).is_none()
            || !self.may_hold_a_step(function, body)
        {
            return false;
        }
        let line = |index: usize| self.user_source_at(body.instructions[index].address);
        let elsewhere = |&entry: &usize| line(entry).zip(line(sleep)).is_some_and(|(a, b)| a != b);
        let region = candidate.region(body).unwrap_or_default();
        candidate.atomics(body) < 2
            || region.iter().any(|&index| body.op(index) == Op::Store)
            || candidate.entries.iter().any(elsewhere)
    }

    fn polls(&self, body: &Body, members: &BTreeSet<usize>) -> bool {
        let (mut reads, mut sleeps, mut works) = (false, false, false);
        for &index in members {
            match body.op(index) {
                Op::Barrier | Op::Gws => return false,
                Op::Sleep(_) => sleeps = true,
                Op::Store
                | Op::Arithmetic
                | Op::Clobber {
                    arithmetic: true, ..
                }
                | Op::Scalar {
                    alu: Alu::Add | Alu::Sub,
                    ..
                } => works = true,
                Op::Call { .. } | Op::CallTo(_) if self.calls_a_read(body, index) => reads = true,
                Op::Call { .. } | Op::CallTo(_) => works = true,
                op => reads |= is_shared_read(op),
            }
        }
        reads && (sleeps || !works)
    }

    /// At -O0, `atomicAdd` and its relatives are calls.
    fn calls_a_read(&self, body: &Body, index: usize) -> bool {
        let call = body.calls.binary_search_by_key(&index, |call| call.0).ok();
        let callee = call.and_then(|call| self.body(self.callee(body.calls[call].1?)?));
        callee.is_some_and(|callee| {
            let ops = || callee.instructions.iter().map(|instruction| instruction.op);
            callee.calls.is_empty()
                && ops().any(is_shared_read)
                && !ops().any(|op| op == Op::Barrier)
        })
    }
}

const LIBRARY_WAIT: &str = "__ockl_grid_bar_wait";

fn is_library_sync(symbol: &str) -> bool {
    ["__ockl_grid_sync", "__ockl_multi_grid_sync", LIBRARY_WAIT].contains(&symbol)
}

fn is_shared_read(op: Op) -> bool {
    matches!(
        op,
        Op::Atomic | Op::Load { coherent: true } | Op::ScalarLoad { coherent: true, .. }
    )
}

fn has_constant(body: &Body, constants: &[u32]) -> bool {
    body.instructions.iter().any(|instruction| {
        constants.iter().any(|&constant| {
            instruction.literal == Some(constant)
                || matches!(instruction.op, Op::Move { src: Operand::Constant(moved), .. } if moved == i64::from(constant))
        })
    })
}

/// Groups everything that may be a grid step by the barriers around it. Where a workgroup is known
/// to be one wave, the compiler drops the barriers, and each step stands alone.
fn candidates<'a>(body: &Body, polling_loops: &'a [BTreeSet<usize>]) -> Vec<Candidate<'a>> {
    let mut found: BTreeMap<Option<usize>, Candidate> = BTreeMap::new();
    for (index, instruction) in body.instructions.iter().enumerate() {
        let members = match instruction.op {
            Op::Gws => None,
            Op::Sleep(1 | 2) => match polling_loops
                .iter()
                .find(|members| members.contains(&index))
            {
                Some(members) => Some(members),
                None => continue,
            },
            _ => continue,
        };
        let [before, after] = [Direction::Backward, Direction::Forward]
            .map(|direction| body.reach([index], direction, |other| body.op(other) == Op::Barrier));
        let enclosed = !before.escaped && !after.escaped;
        let candidate = found
            .entry(before.stops.first().copied().filter(|_| enclosed))
            .or_default();
        if enclosed {
            candidate.entries.extend(before.stops);
            candidate.exits.extend(after.stops);
        }
        match members {
            None => candidate.gws.push(index),
            Some(members) if instruction.op == Op::Sleep(1) => {
                candidate.grid_polls.push((index, members))
            }
            Some(members) => candidate.multi_grid_polls.push((index, members)),
        }
    }
    found.into_values().collect()
}

impl Candidate<'_> {
    /// The instructions from the entry barriers, or a split sync's loop, to the exit barriers.
    fn region(&self, body: &Body) -> Option<BTreeSet<usize>> {
        self.exits.first()?;
        let stop = |index| body.op(index) == Op::Barrier;
        let sleeps = self.grid_polls.iter().map(|poll| poll.0);
        let starts = self.entries.iter().copied();
        let starts = starts.chain(sleeps.filter(|_| self.split));
        let after_entry = body.reach(starts, Direction::Forward, stop).passed;
        let before_exit = body
            .reach(self.exits.iter().copied(), Direction::Backward, stop)
            .passed;
        Some(&after_entry & &before_exit)
    }

    /// Its region, or the whole function if it has none.
    fn surroundings(&self, body: &Body) -> BTreeSet<usize> {
        let whole = || (0..body.instructions.len()).collect();
        self.region(body).unwrap_or_else(whole)
    }

    fn atomics(&self, body: &Body) -> usize {
        let around = self.surroundings(body).into_iter();
        around.filter(|&index| body.op(index) == Op::Atomic).count()
    }

    fn layout(&self, body: &Body) -> Option<RecordLayout> {
        let &(_, members) = self.grid_polls.first()?;
        // At -O0, only the first addition has the offset in it.
        RecordLayout::polled_in(body, members)
            .or_else(|| RecordLayout::counted_in(body, &self.surroundings(body)))
    }

    /// Makes it the wait of a split sync.
    fn begin_at_its_wait(&mut self, body: &Body) {
        let sleeps = self.grid_polls.iter().map(|poll| poll.0);
        let stop = |index| body.op(index) == Op::Barrier;
        let after = body.reach(sleeps, Direction::Forward, stop);
        self.exits = after.stops;
        self.exits.retain(|_| !after.escaped);
        self.entries.clear();
        self.split = true;
    }
}

impl Analysis {
    fn add_sync(&mut self, body: &Body, candidate: &Candidate, whole_function: bool) {
        let (first, mechanism) = match (candidate.gws.first(), candidate.grid_polls.first()) {
            (Some(&index), _) => (index, Mechanism::Gws),
            (None, Some(&(index, _))) => (index, Mechanism::Atomic),
            (None, None) => return,
        };
        let multi_grid = !candidate.multi_grid_polls.is_empty();
        let sync = GridSync {
            address: body.instructions[first].address,
            mechanism,
            multi_grid,
            layout: candidate.layout(body),
        };
        let region = if whole_function {
            (0..body.instructions.len()).collect()
        } else {
            candidate.region(body).unwrap_or_default()
        };
        // With no barriers around them, the steps of an inlined sync cannot be told to belong together.
        let sync_of = |step: usize| match region.is_empty() && !multi_grid {
            true => Some(GridSync {
                address: body.instructions[step].address,
                ..sync
            }),
            false => Some(sync),
        };
        for &index in &region {
            self.mark(index, Place::InGridSync, Some(sync));
        }
        for &step in &candidate.gws {
            self.barriers.push(Barrier {
                kind: BarrierKind::Gws,
                address: body.instructions[step].address,
                sync: sync_of(step),
            });
            self.mark(step, Place::Gws(At::Instruction), sync_of(step));
            for index in waits_after(body, step) {
                self.mark(index, Place::Gws(At::WaitAfter), sync_of(step));
            }
        }
        let polls = [
            (
                &candidate.grid_polls,
                BarrierKind::AtomicPoll,
                Place::AtomicPoll,
            ),
            (
                &candidate.multi_grid_polls,
                BarrierKind::MultiGridPoll,
                Place::MultiGridPoll,
            ),
        ];
        for (loops, kind, place) in polls {
            for &(sleep, members) in loops {
                self.barriers.push(Barrier {
                    kind,
                    address: body.instructions[sleep].address,
                    sync: sync_of(sleep),
                });
                members
                    .iter()
                    .for_each(|&index| self.mark(index, place, sync_of(sleep)));
            }
        }
        for (barriers, role) in [
            (&candidate.entries, Role::GridEntry),
            (&candidate.exits, Role::GridExit),
        ] {
            for &index in barriers {
                self.add_workgroup_barrier(body, index, role, Some(sync));
            }
        }
    }

    fn add_workgroup_barrier(
        &mut self,
        body: &Body,
        index: usize,
        role: Role,
        sync: Option<GridSync>,
    ) {
        /// How far the scheduler may be expected to move a signal from its wait.
        const SIGNAL_DISTANCE: usize = 16;
        self.barriers.push(Barrier {
            kind: BarrierKind::Workgroup(role),
            address: body.instructions[index].address,
            sync,
        });
        // Only within the basic block: past a label, a wave may be on another path.
        let earlier = || {
            (0..index).rev().take_while(|&other| {
                body.predecessors(other + 1) == [other] && body.op(other) != Op::Barrier
            })
        };
        let signal = earlier()
            .take(SIGNAL_DISTANCE)
            .find(|&other| body.op(other) == Op::BarrierSignal)
            .unwrap_or(index);
        for other in earlier().take_while(|&other| other >= signal || body.op(other) == Op::Wait) {
            let taken = matches!(self.places.get(&other), Some(Place::Gws(_)));
            if !taken {
                self.mark(other, Place::WorkgroupBarrier(role, At::WaitBefore), sync);
            }
        }
        self.mark(index, Place::WorkgroupBarrier(role, At::Instruction), sync);
        for other in waits_after(body, index) {
            self.mark(other, Place::WorkgroupBarrier(role, At::WaitAfter), sync);
        }
    }

    fn mark(&mut self, index: usize, place: Place, sync: Option<GridSync>) {
        self.places.insert(index, place);
        match sync {
            Some(sync) => self.syncs.insert(index, sync),
            None => self.syncs.remove(&index),
        };
    }
}

/// The waits that follow an instruction, and that nothing else leads to.
fn waits_after(body: &Body, index: usize) -> impl Iterator<Item = usize> {
    (index + 1..body.instructions.len())
        .take_while(|&next| body.op(next) == Op::Wait && body.predecessors(next) == [next - 1])
}
