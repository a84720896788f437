//! Where a kernel's `__shared__` variables lie in LDS.
//!
//! Upstream clang packs them into one structure for each kernel, and loses their addresses on the
//! way: clang 19 gives 0 for all, and clang 22 none. So this packs them again by LLVM's rule. Which
//! variables survived is not always known either. An offset counts only if every choice of them that
//! adds up to the kernel's LDS size agrees on it.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, PoisonError};

use super::index::{Die, Id, Index, Static};
use super::scope::{Declared, Home};
use crate::code::{CodeObject, Kernel};

/// Every choice among this many variables is tried.
const MOST_DOUBTFUL: usize = 12;
const MOST_VARIABLES: usize = 256;

struct Candidate {
    id: Id,
    symbol: String,
    size: u64,
    /// The type's own alignment.
    align: u64,
    /// Whether the kernel is known to have it.
    is_certain: bool,
    /// Whether code that other kernels call too may use it. It may then be in a structure of its own.
    may_be_common: bool,
}

impl Candidate {
    /// LLVM aligns a variable for the widest access that could fit it.
    fn placed_align(&self) -> u64 {
        self.align.max(self.size.clamp(1, 16).next_power_of_two())
    }
}

/// Takes next what needs the least padding; of those the most aligned, the largest, and the first by
/// name. Returns the offsets, and the end.
fn pack(mut left: Vec<&Candidate>) -> (Vec<(Id, u64)>, u64) {
    let (mut offsets, mut end) = (Vec::new(), 0_u64);
    let start = |it: &Candidate, end: u64| end.next_multiple_of(it.placed_align());
    while let Some(best) = (0..left.len()).min_by_key(|&at| {
        let it = left[at];
        (
            start(it, end),
            Reverse((it.placed_align(), it.size)),
            &it.symbol,
        )
    }) {
        let best = left.remove(best);
        offsets.push((best.id, start(best, end)));
        end = start(best, end) + best.size;
    }
    (offsets, end)
}

/// The offsets that all choices of `candidates` agree on, of those whose size `fits`; `None` if none
/// does. With `is_lenient`, a choice that lacks a variable does not speak against its offset.
fn agreed(
    candidates: &[Candidate],
    fits: &dyn Fn(u64) -> bool,
    is_lenient: bool,
) -> Option<HashMap<Id, u64>> {
    let (certain, doubtful): (Vec<_>, Vec<_>) = candidates.iter().partition(|it| it.is_certain);
    if doubtful.len() > MOST_DOUBTFUL || candidates.len() > MOST_VARIABLES {
        return None;
    }
    let mut layouts = Vec::new();
    for choice in 0..1_u32 << doubtful.len() {
        let taken = doubtful
            .iter()
            .enumerate()
            .filter(|it| choice >> it.0 & 1 == 1);
        let chosen: Vec<&Candidate> = certain
            .iter()
            .chain(taken.map(|it| it.1))
            .copied()
            .collect();
        let align = chosen.iter().map(|it| it.align).max().unwrap_or(1);
        let is_split = chosen.len() > 1 && chosen.iter().any(|it| it.may_be_common);
        let (offsets, end) = pack(chosen);
        // The end is padded for the structure's alignment, and for that of what follows it.
        if (0..5).any(|bits| fits(end.next_multiple_of(align).next_multiple_of(1 << bits))) {
            if is_split {
                return Some(HashMap::new());
            }
            layouts.push(offsets.into_iter().collect::<HashMap<_, _>>());
        }
    }
    let settled = |it: &Candidate| {
        let mut offsets = layouts
            .iter()
            .map(|layout| layout.get(&it.id))
            .filter(|it| it.is_some() || !is_lenient);
        let first = offsets.next()??;
        offsets
            .all(|offset| offset == Some(first))
            .then_some((it.id, *first))
    };
    (!layouts.is_empty()).then(|| candidates.iter().filter_map(settled).collect())
}

/// Adds `function`, and what is inlined in it, as the entries that own their static variables.
fn add_owners(function: &Die, owners: &mut HashSet<Id>) {
    let mut pending = vec![function.clone()];
    while let Some(die) = pending.pop() {
        owners.insert(die.id());
        owners.extend(die.origin().map(|origin| origin.id()));
        let is_block = |die: &Die| {
            matches!(
                die.tag(),
                gimli::DW_TAG_lexical_block | gimli::DW_TAG_inlined_subroutine
            )
        };
        pending.extend(die.children().into_iter().filter(is_block));
    }
}

/// The name that LLVM sorts a variable by.
fn symbol(variable: &Static, die: &Die) -> String {
    let counted = |name: String| format!("{}{name}", name.len());
    let Some(owner) = variable.owner.and_then(|owner| die.index.die(owner)) else {
        return die
            .text(gimli::DW_AT_linkage_name)
            .unwrap_or_else(|| variable.name.clone());
    };
    let mangled = owner.text(gimli::DW_AT_linkage_name);
    let function = mangled.and_then(|it| Some(it.strip_prefix("_Z")?.to_owned()));
    let function = function
        .or_else(|| owner.name().map(counted))
        .unwrap_or_default();
    format!("_ZZ{function}E{}", counted(variable.name.clone()))
}

impl CodeObject {
    pub(super) fn shared_offset(&self, kernel: &Kernel, variable: Id) -> Option<u64> {
        let index = self.index()?;
        let mut layouts = index.layouts.lock().unwrap_or_else(PoisonError::into_inner);
        let layout = layouts.entry(kernel.entry).or_insert_with(|| {
            let (candidates, size) = (self.candidates(index, kernel), u64::from(kernel.lds_size));
            // Without optimisation only a variable that nothing uses is left out, and that has no value.
            let is_plain = index
                .function_at(kernel.entry)
                .is_some_and(|it| !it.has(gimli::DW_AT_call_all_calls));
            // With it, private arrays may follow, with a copy for each work-item.
            let items = kernel.max_workgroup_size.into();
            let leaves_room = |end| {
                !is_plain
                    && size
                        .checked_sub(end)
                        .is_some_and(|rest: u64| rest.is_multiple_of(items))
            };
            let exact = agreed(&candidates, &|end| end == size, is_plain);
            Arc::new(
                exact
                    .or_else(|| agreed(&candidates, &leaves_room, false))
                    .unwrap_or_default(),
            )
        });
        layout.get(&variable).copied()
    }

    fn candidates(&self, index: &Index, kernel: &Kernel) -> Vec<Candidate> {
        let (mut own, mut called) = (HashSet::new(), HashSet::new());
        let (mut pending, mut seen) = (vec![kernel.entry], HashSet::new());
        let mut calls_user_code = false;
        while let Some(address) = pending.pop() {
            let Some(function) = self
                .function_at(address)
                .filter(|it| seen.insert(it.address))
            else {
                continue;
            };
            let is_kernel = function.address == kernel.entry;
            calls_user_code |= !is_kernel && !self.is_library_function(function);
            if let Some(die) = index.function_at(address) {
                add_owners(&die, if is_kernel { &mut own } else { &mut called });
            }
            pending.extend(self.body(function).iter().flat_map(|body| &body.references));
        }
        let has_others = self.kernels.iter().filter(|it| it.lds_size > 0).count() > 1;
        let candidate = |variable: &Static| {
            let is_called = variable
                .owner
                .map_or(calls_user_code, |owner| called.contains(&owner));
            (is_called || variable.owner.is_none_or(|owner| own.contains(&owner))).then_some(())?;
            let die = index.die(variable.id)?;
            let Declared {
                ty,
                home: Home::Shared { is_certain },
                ..
            } = Declared::at(&die, None, 0)
            else {
                return None;
            };
            let align = ty
                .align
                .max(die.number(gimli::DW_AT_alignment).unwrap_or(1));
            // Nothing can be stored in a constant, so one without a location is not in LDS.
            let fits = (1..=kernel.lds_size.into()).contains(&ty.size) && align <= 1 << 16;
            (fits && !ty.is_const).then(|| Candidate {
                id: variable.id,
                symbol: symbol(variable, &die),
                size: ty.size,
                align,
                is_certain: is_certain && (!has_others || variable.owner.is_some()),
                may_be_common: is_called && has_others,
            })
        };
        index.statics.iter().filter_map(candidate).collect()
    }
}
