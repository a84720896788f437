//! What watched memory held, and watching what only a wave can find: a kernel's argument, a part of a
//! variable, or private memory.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Engine, Standpoint};
use crate::code::variables::{Extent, Memory, View};
use crate::dbgapi::{WatchKind, WatchpointId, WaveId};
use crate::expr::Condition;
use crate::model::stop::{Lanes, Stop};
use crate::model::value::{ScalarType, Value};
use crate::model::variable::Change;
use crate::runtime::Allocations;
use crate::target::WatchTarget;
use crate::{Breakpoint, BreakpointId, Error, Result, own_memory};

/// Of a longer range, no copy is kept.
const LARGEST_COPY: u64 = 1 << 20;
/// How many elements of a change are reported.
const MOST_CHANGED: usize = 1024;
/// More dispatches than run at once.
const MOST_DISPATCHES: usize = 1024;

pub(super) struct Watched {
    pub(super) label: Arc<str>,
    /// In global memory.
    address: u64,
    /// As it was last read; empty if it was not.
    bytes: Vec<u8>,
    scalar: Option<ScalarType>,
    private: Option<Private>,
}

/// A variable on one wave's stack.
struct Private {
    wave: WaveId,
    /// The calls that lead to its frame. Without them, the memory is something else's.
    callers: Vec<u64>,
    /// Its offset in the first dword that is watched, and its size.
    bytes: (usize, usize),
    /// Whether reads stop too, so that a hit need not have changed it.
    has_reads: bool,
}

impl Watched {
    pub(super) fn new(label: Arc<str>, address: u64, size: u64) -> Self {
        let size = Some(size).filter(|&size| size <= LARGEST_COPY).unwrap_or(0);
        let mut watched = Self {
            label,
            address,
            bytes: vec![0; usize::try_from(size).unwrap_or(0)],
            scalar: None,
            private: None,
        };
        watched.read();
        watched
    }

    /// Whether a hit counts though it may have been on a neighbour.
    fn takes_every_hit(&self) -> bool {
        self.private.as_ref().is_none_or(|it| it.has_reads)
    }

    /// Reads it again, and returns what it held before.
    fn read(&mut self) -> Vec<u8> {
        let old = self.bytes.clone();
        if own_memory::read(self.address, &mut self.bytes).is_err() {
            self.bytes.clear();
        }
        old
    }

    fn changes(&mut self, stop: &Stop) -> Vec<Change> {
        let old = self.read();
        if self.bytes.is_empty() {
            return Vec::new();
        }
        let size = self
            .private
            .as_ref()
            .map_or(old.len(), |private| private.bytes.1);
        let fitting = [self.scalar, Some(ScalarType::U32)].into_iter().flatten();
        let scalar = { fitting }
            .find(|it| size.is_multiple_of(it.size()))
            .unwrap_or(ScalarType::U8);
        let (width, count) = (scalar.size(), size / scalar.size());
        let element = |bytes: &[u8], index: usize, lane: usize| {
            let place = |at: usize| match &self.private {
                // The lanes' stacks are interleaved by dwords.
                Some(private) => {
                    ((private.bytes.0 + at) / 4 * stop.lanes + lane) * 4
                        + (private.bytes.0 + at) % 4
                }
                None => at,
            };
            let own = (index * width..(index + 1) * width).rev();
            own.fold(0, |bits, at| {
                bits << 8 | u64::from(bytes.get(place(at)).copied().unwrap_or(0))
            })
        };
        let lanes = if self.private.is_some() {
            stop.lanes
        } else {
            1
        };
        let differs = |&index: &usize| {
            (0..lanes).any(|lane| element(&old, index, lane) != element(&self.bytes, index, lane))
        };
        let changed: Vec<usize> = (0..count)
            .filter(|it| count == 1 || differs(it))
            .take(MOST_CHANGED)
            .collect();
        let change = |run: &[usize]| {
            let values = |bytes: &[u8]| -> Lanes<Value> {
                let value = |index, lane| scalar.decode(element(bytes, index, lane));
                match self.private {
                    Some(_) => (0..lanes)
                        .map(|lane| (stop.exec.0 >> lane & 1 == 1).then(|| value(run[0], lane)))
                        .collect(),
                    None => run.iter().map(|&index| Some(value(index, 0))).collect(),
                }
            };
            let label = &self.label;
            let of = match run {
                _ if count == 1 => label.to_string(),
                [first, ..] if self.scalar != Some(scalar) => format!("{label}+{}", first * width),
                [first, .., last] => format!("{label}[{first}..{last}]"),
                _ => format!("{label}[{}]", run[0]),
            };
            Change {
                of,
                old: values(&old),
                new: values(&self.bytes),
            }
        };
        changed
            .chunk_by(|a, b| self.private.is_none() && a + 1 == *b)
            .map(change)
            .collect()
    }
}

/// A target that is looked up in the first wave of each dispatch that can see it.
pub(super) struct Late {
    target: WatchTarget,
    expression: Condition,
    /// Stop the waves of each kernel that may have it, by the kernel's symbol. None of them is reported.
    entries: BTreeMap<String, BreakpointId>,
    /// The dispatches that it has been found in.
    seen: BTreeSet<u64>,
    /// By GPU.
    set: BTreeMap<usize, WatchpointId>,
    why_not: String,
    /// How many bytes the GPU watches, if that takes in other things in global memory.
    covered: Option<u64>,
}

impl Late {
    pub(super) fn warning(&self) -> Option<String> {
        let never = || format!("{} was never watched: {}", self.target.text(), self.why_not);
        let wide = self
            .covered
            .map(|covered| super::pending::too_wide(self.target.text(), covered));
        self.seen.is_empty().then(never).or(wide)
    }
}

impl Engine {
    /// Completes the stop of a wave that has hit watchpoints. Returns `false` if all that it touched
    /// was private memory that has gone to something else.
    pub(super) fn explain_hit(&mut self, wave: WaveId, stop: &mut Stop) -> Result<bool> {
        let hit = self.process.wave_watchpoints(wave)?;
        let (mut label, mut is_stale) = (None, false);
        for id in hit {
            let Some(mut watched) = self.watchpoints.remove(&id) else {
                continue;
            };
            if watched.scalar.is_none() {
                watched.scalar = self.element_type(wave, stop, &watched.label);
            }
            let is_live = watched.private.as_ref().is_none_or(|private| {
                private.wave == wave
                    && stop.calls.len() > private.callers.len()
                    && stop.calls.ends_with(&private.callers)
            });
            let changes = watched.changes(stop);
            // The GPU may watch more of the stack than was asked, where every spill would stop.
            let is_exact = || {
                self.process
                    .watchpoint_size(id)
                    .is_ok_and(|size| size == watched.bytes.len() as u64)
            };
            let has_changed = changes.iter().any(|change| change.old != change.new);
            if is_live && (watched.takes_every_hit() || has_changed || is_exact()) {
                label.get_or_insert_with(|| Arc::clone(&watched.label));
                stop.changes.extend(changes);
            } else {
                is_stale = true;
            }
            self.watchpoints.insert(id, watched);
        }
        let is_news = label.is_some() || !is_stale;
        stop.location = label.unwrap_or_else(|| Arc::clone(&stop.location));
        Ok(is_news)
    }

    /// The type of the elements of the buffer or device variable that `label` starts with.
    fn element_type(&mut self, wave: WaveId, stop: &Stop, label: &str) -> Option<ScalarType> {
        let name = label
            .split(['[', '+'])
            .next()
            .filter(|name| self.is_source_name(name))?;
        let found = self.view(wave, stop, |mut view| {
            let mut extent = |text: String| view.extent(&text.parse()?, 0);
            extent(format!("{name}@entry[0]")).or_else(|_| extent(format!("`{name}`")))
        });
        found
            .ok()
            .filter(|extent| extent.memory != Memory::Private)?
            .scalar
    }

    pub(crate) fn watch_in_frame(
        &mut self,
        at: Standpoint,
        expression: Condition,
        (frame, lane): (usize, usize),
        kind: WatchKind,
    ) -> Result<WatchpointId> {
        let (wave, stop) = self.read_again(&at)?;
        let extent = self.view(wave, &stop, |view| {
            view.in_frame(frame)?.extent(&expression, lane)
        });
        let extent =
            extent.map_err(|why| Error::input(format!("cannot watch {expression}: {why}")))?;
        self.watch_extent((wave, &stop), extent, kind, expression.text().into())
    }

    fn watch_extent(
        &mut self,
        (wave, stop): (WaveId, &Stop),
        extent: Extent,
        kind: WatchKind,
        label: Arc<str>,
    ) -> Result<WatchpointId> {
        let Extent { address, size, .. } = extent;
        let lanes = stop.lanes as u64;
        let memory = match extent.memory {
            Memory::Generic => self.aperture(wave, address),
            memory => memory,
        };
        let refuse = |why| Err(Error::input(format!("cannot watch {label}: {why}")));
        let low = address & u64::from(u32::MAX);
        let own = match memory {
            _ if size == 0 => return refuse("its size is not known"),
            Memory::Local => {
                return refuse("it is in LDS, which the GPU's watchpoints do not cover");
            }
            Memory::Private => Some(low),
            Memory::PrivateWave => Some(low / 4 / lanes * 4 + low % 4),
            Memory::Global | Memory::Generic => None,
        };
        let (start, length) = match own {
            Some(own) => (
                self.convert(wave, 0, (Memory::Private, own / 4 * 4), Memory::Global)?,
                (own % 4)
                    .saturating_add(size)
                    .div_ceil(4)
                    .saturating_mul(4 * lanes),
            ),
            None => (address, size),
        };
        let id = self.watch(start, length, kind, label)?;
        if let Some(watched) = self.watchpoints.get_mut(&id) {
            let narrow = |number: u64| usize::try_from(number).unwrap_or(0);
            watched.scalar = extent.scalar;
            watched.private = own.map(|own| Private {
                wave,
                callers: stop.calls.iter().skip(extent.depth + 1).copied().collect(),
                bytes: (narrow(own % 4), narrow(size)),
                has_reads: kind == WatchKind::LOAD || kind == WatchKind::ALL,
            });
        }
        Ok(id)
    }

    /// How many bytes the GPU watches, if hits on other things among them are reported too.
    fn excess_of(&self, id: WatchpointId) -> Option<u64> {
        let watched = self
            .watchpoints
            .get(&id)
            .filter(|it| it.takes_every_hit())?;
        let asked = Some(watched.bytes.len() as u64).filter(|&size| size > 0)?;
        let covered = self.process.watchpoint_size(id).ok()?;
        (covered > asked).then_some(covered)
    }

    /// What a user must know of a watchpoint that is wider than its target.
    pub(crate) fn watch_caveat(&mut self, id: WatchpointId) -> Result<Option<String>> {
        let both = self.watchpoints.get(&id).zip(self.excess_of(id));
        Ok(both.map(|(watched, covered)| super::pending::too_wide(&watched.label, covered)))
    }

    /// Removes the watchpoints that others have replaced. No event may be pending.
    pub(super) fn remove_retired(&mut self) -> Result<()> {
        for id in std::mem::take(&mut self.retired) {
            if self.watchpoints.remove(&id).is_some() {
                self.process.remove_watchpoint(id)?;
            }
        }
        Ok(())
    }

    /// `None` unless the loaded code describes the variable that `target` starts from.
    pub(super) fn late_watch(&self, target: &WatchTarget) -> Option<Late> {
        let expression = target.expression()?;
        let mut code = self.objects().filter_map(|object| object.code());
        code.any(|code| {
            expression
                .root_name()
                .is_some_and(|name| code.has_variable(name))
        })
        .then(|| Late {
            target: target.clone(),
            expression,
            entries: BTreeMap::new(),
            seen: BTreeSet::new(),
            covered: None,
            set: BTreeMap::new(),
            why_not: "no wave stopped where it is in scope; add a --break there".into(),
        })
    }

    /// Makes the waves of every kernel that may see the target stop as they start.
    pub(super) fn await_kernels(&mut self, late: &mut Late) -> Result<()> {
        let name = late.expression.root_name().unwrap_or_default();
        let mut symbols = Vec::new();
        for code in self
            .objects()
            .filter_map(|object| object.code())
            .filter(|code| code.has_variable(name))
        {
            let kernels = code
                .kernels()
                .iter()
                .filter(|kernel| code.may_see(kernel.start, name));
            symbols.extend(kernels.map(|kernel| kernel.symbol.clone()));
        }
        symbols.retain(|symbol| !late.entries.contains_key(symbol));
        for symbol in symbols {
            let never = Breakpoint::at(&symbol)?.when("false")?.passing();
            late.entries.insert(symbol, self.set_breakpoint(never)?);
        }
        Ok(())
    }

    /// Looks for the late targets in a wave that has stopped at a breakpoint.
    pub(super) fn settle_late(&mut self, wave: WaveId, stop: &Stop) {
        let Some(dispatch) = stop.dispatch else {
            return;
        };
        let (mut all, allocations) = (std::mem::take(&mut self.pending.late), self.allocations);
        for late in all.iter_mut().filter(|late| !late.seen.contains(&dispatch)) {
            let lane = stop.exec.0.trailing_zeros() as usize;
            let found = self
                .view(wave, stop, |view| find(view, late, lane, allocations))
                .and_then(|extent| {
                    if let Some(&id) = late.set.get(&stop.gpu)
                        && let Some(watched) = self.watchpoints.get_mut(&id)
                        && watched.private.is_none()
                        && watched.address == extent.address
                    {
                        // The host may have written to it since the last dispatch.
                        watched.read();
                        return Ok(id);
                    }
                    // dbgapi would look a hit that is still to be served up in a watchpoint that it has freed.
                    self.retired.extend(late.set.remove(&stop.gpu));
                    self.watch_extent(
                        (wave, stop),
                        extent,
                        WatchKind::STORE_AND_RMW,
                        late.target.text().into(),
                    )
                });
            match found {
                Ok(id) => {
                    late.set.insert(stop.gpu, id);
                    late.covered = self.excess_of(id);
                    late.seen.insert(dispatch);
                    if late.seen.len() > MOST_DISPATCHES {
                        late.seen.pop_first();
                    }
                }
                Err(error) => late.why_not = error.to_string(),
            }
        }
        self.pending.late = all;
    }
}

/// A kernel's pointer parameter stands for its buffer, as it does in a launch of our own.
fn find(
    mut view: View,
    late: &Late,
    lane: usize,
    allocations: Option<Allocations>,
) -> Result<Extent> {
    let expression = &late.expression;
    let is_name = expression.root_name() == Some(expression.text());
    let pointer =
        (is_name && view.is_kernel_parameter(expression.text())).then(|| view.evaluate(expression));
    let pointer = pointer
        .transpose()?
        .and_then(|it| it.lanes.into_iter().flatten().next()?.value());
    let whole = match pointer {
        Some(Value::Address(address)) => {
            let (start, size) = allocations.and_then(|all| all.at(address)).ok_or_else(|| {
                Error::input("it points to no allocation of the runtime's; name an element")
            })?;
            Extent {
                memory: Memory::Global,
                address,
                size: (start + size).saturating_sub(address),
                scalar: view
                    .extent(&format!("*{expression}").parse()?, lane)
                    .ok()
                    .and_then(|it| it.scalar),
                depth: 0,
            }
        }
        _ => view.extent(expression, lane)?,
    };
    match late.target.offset() {
        Some(offset) if offset >= whole.size => Err(Error::input(format!(
            "`{expression}` has {} bytes",
            whole.size
        ))),
        Some(offset) => Ok(Extent {
            address: whole.address.wrapping_add(offset),
            size: (whole.size - offset).min(4),
            ..whole
        }),
        None => Ok(whole),
    }
}
