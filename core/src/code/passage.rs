//! A kernel's barriers as its author wrote them, each with the addresses on its two sides.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::flow::{Body, Direction};
use super::isa::Op;
use super::{BarrierKind, CodeObject, Function, Kernel, Role, Site, SourceLine};
use crate::model::measure::Scope;
use crate::{Error, Result};

/// The sites that `WAVEPROBE_BARRIER` puts round its statement.
const STAMP_SITES: [&str; 2] = ["barrier-before", "barrier-after"];
/// Library functions call each other no deeper than this on the way to a barrier.
const DEEPEST_LIBRARY: usize = 16;

/// One barrier of the source. Unrolling and inlining may have given it several copies.
#[derive(Debug, Clone)]
pub struct Passage {
    pub scope: Scope,
    /// Its line, or without a line table its first address as `FUNCTION+OFFSET`.
    pub label: String,
    /// Where a wave has not yet arrived. Empty if the code does not show that.
    pub before: Vec<u64>,
    /// Where a wave has just left.
    pub after: Vec<u64>,
    /// The line of its `WAVEPROBE_BARRIER`, if it has one.
    pub stamp: Option<u32>,
    /// Every line that names it: its own, and those of the calls that were inlined round it.
    lines: Vec<SourceLine>,
}

/// One copy of a barrier, in one function.
struct Instance {
    scope: Scope,
    before: Vec<u64>,
    after: Vec<u64>,
    /// Some of its instructions, by which its lines are found.
    marks: Vec<u64>,
}

impl Passage {
    fn is_named(&self, name: &str) -> bool {
        let (file, line) = name.rsplit_once(':').unwrap_or(("", name));
        let is_it =
            |own: &SourceLine| line.parse() == Ok(own.line) && Path::new(&own.file).ends_with(file);
        self.label == name || self.lines.iter().any(is_it)
    }
}

impl CodeObject {
    /// The barrier of `kernel` that `name` gives as `LINE`, `FILE:LINE` or its label. With no name,
    /// the only one that is stamped, or else the only grid barrier, or else the only one.
    pub fn find_passage(&self, kernel: &Kernel, name: Option<&str>) -> Result<Passage> {
        let all = self.passages(kernel);
        let only = |keep: &dyn Fn(&Passage) -> bool| {
            Some(Vec::from_iter(all.iter().filter(|it| keep(it)))).filter(|kept| !kept.is_empty())
        };
        let candidates = match name {
            Some(name) => only(&|it| it.label == name).or_else(|| only(&|it| it.is_named(name))),
            None => only(&|it| it.stamp.is_some())
                .or_else(|| only(&|it| it.scope == Scope::Grid))
                .or_else(|| only(&|_| true)),
        };
        let listed = Vec::from_iter(all.iter().map(|it| format!("{} ({})", it.label, it.scope)));
        let (kernel, listed) = (&kernel.name, listed.join(", "));
        let hint = match self.has_lines() {
            true => "",
            false => "; compile with -g to choose by line",
        };
        Err(Error::input(match (candidates.as_deref(), name) {
            (Some([one]), _) => return Ok((*one).clone()),
            _ if all.is_empty() && self.architecture.is_none() => format!(
                "waveprobe cannot decode {} code, so put WAVEPROBE_BARRIER round the barrier of {kernel}",
                self.arch
            ),
            _ if all.is_empty() => format!(
                "{kernel} has no barrier. If it has one of its own making, put WAVEPROBE_BARRIER \
                 round that; `measure suspend` takes any kernel"
            ),
            (None, Some(name)) => {
                format!("{kernel} has no barrier at `{name}`; its barriers: {listed}{hint}")
            }
            _ => format!("{kernel} has several barriers; choose with --barrier: {listed}{hint}"),
        }))
    }

    pub fn has_passage(&self, kernel: &Kernel) -> bool {
        !self.passages(kernel).is_empty()
    }

    /// `address` as `--break` takes it.
    pub fn location_of(&self, address: u64) -> Option<String> {
        let function = self.function_at(address)?;
        let offset = address - function.address;
        (!function.symbol.is_empty()).then(|| format!("{}+{offset:#x}", function.symbol))
    }

    /// Whether the code has device variables, which keep their values from launch to launch.
    pub fn has_variables(&self) -> bool {
        let mut names = self.image.variables.iter().map(|it| &it.symbol);
        names.any(|name| !name.starts_with("__hip_cuid") && !name.ends_with(".kd"))
    }

    fn passages(&self, kernel: &Kernel) -> Vec<Passage> {
        let functions = self.reachable(kernel);
        let mut instances: Vec<_> = functions.iter().flat_map(|it| self.instances(it)).collect();
        for _ in 0..DEEPEST_LIBRARY {
            let lift = |instance| self.lifted(instance, &functions);
            instances = instances.into_iter().flat_map(lift).collect();
            // Several paths through the library lead to one call, of which the widest counts.
            instances.sort_by_key(|it| (it.marks[0], it.scope != Scope::Grid));
            instances.dedup_by_key(|it| it.marks[0]);
        }
        let mut passages = self.stamped(&functions);
        for instance in instances {
            let mark = instance.marks[0];
            let encloses = |it: &&mut Passage| {
                let mut copies = it.before.iter().zip(&it.after);
                it.stamp.is_some() && copies.any(|(&from, &to)| (from..to).contains(&mark))
            };
            if let Some(stamped) = passages.iter_mut().find(encloses) {
                stamped.scope = stamped.scope.max(instance.scope);
                continue;
            }
            let chain = self.user_lines(mark);
            let is_copy = |it: &&mut Passage| {
                let is_alike = it.stamp.is_none() && it.scope == instance.scope;
                is_alike && it.lines.starts_with(&chain)
            };
            match (passages.iter_mut().find(is_copy), chain.first()) {
                (Some(passage), Some(_)) => {
                    passage.before.extend(instance.before);
                    passage.after.extend(instance.after);
                }
                (_, outermost) => passages.push(Passage {
                    scope: instance.scope,
                    label: match outermost {
                        Some(line) => line.to_string(),
                        None => self.location_of(mark).unwrap_or(format!("{mark:#x}")),
                    },
                    lines: (instance.marks.iter())
                        .flat_map(|&mark| self.user_lines(mark))
                        .collect(),
                    before: instance.before,
                    after: instance.after,
                    stamp: None,
                }),
            }
        }
        passages
    }

    /// The user's lines at `address`, outermost first.
    fn user_lines(&self, address: u64) -> Vec<SourceLine> {
        let frames = self.frames_at(address).into_iter().rev();
        let lines = frames.filter_map(|frame| frame.source);
        lines.filter(|it| !it.is_library() && it.line > 0).collect()
    }

    fn stamped(&self, functions: &[&Function]) -> Vec<Passage> {
        let mut by_line = BTreeMap::<SourceLine, [Vec<u64>; 2]>::new();
        let is_reached = |site: &&Site| {
            let holder = self.function_at(site.address).map(|it| it.address);
            functions.iter().any(|it| Some(it.address) == holder)
        };
        for site in self.sites().iter().filter(is_reached) {
            if let Some(side) = STAMP_SITES.iter().position(|&name| site.name == name) {
                by_line.entry(site.source()).or_default()[side].push(site.address);
            }
        }
        let passage = |(line, [before, after]): (SourceLine, [Vec<u64>; 2])| Passage {
            scope: Scope::Unknown,
            label: line.to_string(),
            before,
            after,
            stamp: Some(line.line),
            lines: vec![line],
        };
        by_line.into_iter().map(passage).collect()
    }

    /// Unoptimised, a barrier is in a function of the library, and the user's is the call of that.
    fn lifted(&self, instance: Instance, functions: &[&Function]) -> Vec<Instance> {
        let is_library = |function: &&Function| {
            let name = function.name();
            let is_unlisted = self.has_lines() && self.user_source_at(function.address).is_none();
            self.kernel_starting_at(function.address).is_none()
                && (is_unlisted || name.starts_with("__") || name.contains("cooperative_groups::"))
        };
        let Some(function) = self.function_at(instance.marks[0]).filter(is_library) else {
            return vec![instance];
        };
        let at_call = |call: u64| {
            let (caller, body, index) = self.instruction_at(call)?;
            functions.iter().find(|it| it.address == caller.address)?;
            Some(Instance {
                scope: instance.scope,
                before: vec![call],
                after: vec![body.instructions[index].end()],
                marks: vec![call],
            })
        };
        let calls = self.calls_of(function).into_iter();
        calls.filter_map(at_call).collect()
    }

    fn instances(&self, function: &Function) -> Vec<Instance> {
        let Some(body) = self.body(function) else {
            return Vec::new();
        };
        let (mut plain, mut syncs) = (BTreeSet::new(), BTreeMap::<_, Vec<_>>::new());
        let barriers = self.barriers().iter();
        for (barrier, index) in barriers.filter_map(|it| Some((it, body.index_of(it.address)?))) {
            match barrier.sync {
                Some(sync) => syncs
                    .entry(sync.address)
                    .or_default()
                    .push((barrier.kind, index)),
                None => drop(plain.insert(index)),
            }
        }
        let mut instances: Vec<_> = syncs.values().map(|it| self.sync(body, it)).collect();

        // A barrier of the user's own making is a polling loop between two workgroup barriers.
        let is_barrier = |index| body.op(index) == Op::Barrier;
        for (index, instruction) in body.instructions.iter().enumerate() {
            let polled = self.polling_loop_at(instruction.address);
            if polled.is_none_or(|range| range.start != instruction.address) {
                continue;
            }
            let [entries, exits] = [Direction::Backward, Direction::Forward]
                .map(|direction| body.reach([index], direction, is_barrier));
            let are_free = entries.stops.is_subset(&plain) && exits.stops.is_subset(&plain);
            let are_two = entries.stops.is_disjoint(&exits.stops);
            if are_free && are_two && !entries.stops.is_empty() && !exits.stops.is_empty() {
                plain = &(&plain - &entries.stops) - &exits.stops;
                let mut instance = between(body, Scope::Grid, entries.stops, exits.stops);
                instance.marks.push(instruction.address);
                instances.push(instance);
            }
        }
        let alone = |index| between(body, Scope::Workgroup, [index], [index]);
        instances.extend(plain.into_iter().map(alone));
        instances
    }

    /// A grid sync. It has no workgroup barriers if a workgroup is one wave, and no entry if it is
    /// the wait of a split one.
    fn sync(&self, body: &Body, parts: &[(BarrierKind, usize)]) -> Instance {
        let of = |kind| parts.iter().filter(move |it| it.0 == kind).map(|it| it.1);
        let [entries, exits] =
            [Role::GridEntry, Role::GridExit].map(|role| of(BarrierKind::Workgroup(role)));
        let mut instance = between(body, Scope::Grid, entries, exits);
        let address = |index: usize| body.instructions[index].address;
        instance.marks.extend(parts.iter().map(|it| address(it.1)));
        if instance.before.is_empty() {
            instance.before.extend(of(BarrierKind::Gws).map(address));
        }
        if instance.after.is_empty() {
            let is_outside = |index| self.grid_sync_at(address(index)).is_none();
            let left = body.reach(parts.iter().map(|it| it.1), Direction::Forward, is_outside);
            instance.after.extend(left.stops.into_iter().map(address));
        }
        instance
    }
}

/// What begins with the workgroup barriers `entries`, and ends with `exits`.
fn between(
    body: &Body,
    scope: Scope,
    entries: impl IntoIterator<Item = usize>,
    exits: impl IntoIterator<Item = usize>,
) -> Instance {
    let (entries, exits) = (Vec::from_iter(entries), Vec::from_iter(exits));
    // Where a barrier is a signal and a wait, a wave arrives with the signal.
    let arrival = |&index: &usize| {
        let straight = |&other: &usize| {
            body.predecessors(other + 1) == [other] && body.op(other) != Op::Barrier
        };
        let mut earlier = (0..index).rev().take_while(straight);
        let signal = earlier.find(|&other| body.op(other) == Op::BarrierSignal);
        body.instructions[signal.unwrap_or(index)].address
    };
    let instruction = |&index: &usize| body.instructions[index];
    Instance {
        scope,
        before: entries.iter().map(arrival).collect(),
        after: exits.iter().map(|it| instruction(it).end()).collect(),
        marks: (entries.iter().chain(&exits))
            .map(|it| instruction(it).address)
            .collect(),
    }
}
