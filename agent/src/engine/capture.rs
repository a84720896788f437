//! Reading a stopped wave into a [`Stop`].
//!
//! Thousands of waves stop at a few addresses of one dispatch, so whatever depends only on the
//! address or the dispatch is worked out once and shared.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use super::events::arithmetic_exceptions;
use super::registers::{Catalogue, Layout};
use super::symbols::{Spot, Trace};
use super::{Engine, Notice};
use crate::code::{Location, SiteValue};
use crate::dbgapi::{CallResult, DispatchId, Status, WaveId, WorkgroupId};
use crate::model::dispatch::{Dispatch, work_items};
use crate::model::hex::Hex;
use crate::model::stop::{Lanes, Reason, Register, Stop};
use crate::model::value::Value;
use crate::{Error, Result};
use crate::{Show, Space};

/// A program may launch kernels for ever, so the caches are dropped when they reach this size.
const MOST_CACHED: usize = 4096;

/// The size of `s_trap` on every architecture.
const TRAP_BYTES: u64 = 4;

/// What all the waves of a dispatch share.
struct Shared {
    dispatch: Arc<Dispatch>,
    layout: Rc<Layout>,
    lanes: usize,
}

type WorkItems = Arc<[Option<[u16; 3]>]>;

#[derive(Default)]
pub(super) struct Caches {
    pub(super) registers: Catalogue,
    /// Those of every GPU here.
    pub(super) register_names: rustc_hash::FxHashSet<Arc<str>>,
    pub(super) spots: FxHashMap<u64, Rc<Spot>>,
    /// By pc, chain of calls, and why that is incomplete.
    pub(super) traces: FxHashMap<(u64, Vec<u64>, Option<String>), Trace>,
    dispatches: FxHashMap<DispatchId, Rc<Shared>>,
    /// By workgroup size, wave number, lane count and `exec`.
    work_items: FxHashMap<([u32; 3], u32, usize, u64), WorkItems>,
    /// The wave that was last asked about, which usually is the next one too.
    latest: Option<(WaveId, Rc<Shared>)>,
    /// Good for one batch, during which nothing runs.
    lds: FxHashMap<WorkgroupId, Arc<[u32]>>,
}

impl Caches {
    pub(super) fn forget_code(&mut self) {
        self.spots.clear();
        self.traces.clear();
    }

    pub(super) fn forget_lds(&mut self) {
        self.lds.clear();
    }

    pub(super) fn end_batch(&mut self) {
        self.latest = None;
        self.forget_lds();
        if self
            .dispatches
            .len()
            .max(self.work_items.len())
            .max(self.traces.len())
            > MOST_CACHED
        {
            self.dispatches.clear();
            self.work_items.clear();
            self.traces.clear();
        }
    }

    /// The dispatches of stops from this batch, in the order that dbgapi found them.
    pub(super) fn dispatches_of<'a>(
        &self,
        stops: impl Iterator<Item = &'a Stop>,
    ) -> Vec<Arc<Dispatch>> {
        // Collecting would first copy and sort every stop's.
        let mut ids = BTreeSet::new();
        ids.extend(stops.filter_map(|stop| stop.dispatch));
        let shared = ids
            .into_iter()
            .filter_map(|id| self.dispatches.get(&DispatchId::from_number(id)));
        shared.map(|shared| Arc::clone(&shared.dispatch)).collect()
    }
}

/// dbgapi cannot identify a wave that started before it attached, unless the runtime asked for that.
fn if_available<T>(answer: CallResult<T>) -> Result<Option<T>> {
    match answer {
        Err(error) if error.status() == Status::NOT_AVAILABLE => Ok(None),
        answer => Ok(Some(answer?)),
    }
}

impl Engine {
    /// Reads a wave that has stopped at `pc`: who it is, where it is, and its site's values.
    pub(super) fn capture(&mut self, wave: WaveId, pc: u64, reason: Reason) -> Result<Stop> {
        let exec = self.process.wave_exec_mask(wave)?;
        let shared = self.shared_by(wave)?;
        let (gpu, layout, lanes) = match &shared {
            Some(shared) => (shared.dispatch.gpu, Rc::clone(&shared.layout), shared.lanes),
            None => (
                self.gpu_of(wave)?,
                self.layout_of(wave)?,
                self.lanes_of(wave)?,
            ),
        };
        let dispatch = shared.as_ref().map(|shared| &shared.dispatch);
        let workgroup = if_available(self.process.wave_workgroup_coord(wave))?;
        let number = if_available(self.process.wave_wave_number_in_workgroup(wave))?;
        let work_items = match (dispatch, workgroup, number) {
            (Some(dispatch), Some(workgroup), Some(number)) => {
                let block = dispatch.block_of(workgroup);
                let cached = self.caches.work_items.entry((block, number, lanes, exec));
                Arc::clone(cached.or_insert_with(|| work_items(block, number, lanes, exec)))
            }
            _ => vec![None; lanes].into(),
        };
        let past = match reason {
            Reason::Breakpoint => self.patches.known(pc).is_none(),
            Reason::Step | Reason::Requested | Reason::IllegalInstruction => false,
            _ => true,
        };
        // A trap that ends its function leaves the pc outside, so the trap itself stands for it.
        let trap = pc.wrapping_sub(TRAP_BYTES);
        let is_last = past
            && self.objects.locate(trap).is_some_and(|(code, at)| {
                code.function_at(at)
                    .is_some_and(|function| function.address + function.size == at + TRAP_BYTES)
            });
        let (here, past) = if is_last { (trap, false) } else { (pc, past) };
        let spot = self.spot(here);
        let mut values = IndexMap::new();
        if let Some(site) = spot.code.as_ref().and_then(|(code, at)| code.site_at(*at)) {
            for value in &site.values {
                values.insert(
                    value.name.as_str().into(),
                    self.site_value(wave, &layout, value, lanes, exec)?,
                );
            }
        }
        let trace = self.trace(wave, &spot, &layout, (here, lanes, exec), past);
        Ok(Stop {
            location: Arc::clone(&spot.location),
            reason,
            gpu,
            kernel: dispatch.map(|dispatch| Arc::clone(&dispatch.kernel)),
            dispatch: dispatch.map(|dispatch| dispatch.id),
            workgroup,
            wave: number,
            pc: Hex(pc),
            instruction: spot.instruction.clone(),
            place: spot.place,
            source: trace.source,
            lanes,
            exec: Hex(exec),
            values,
            unavailable: IndexMap::new(),
            matched: None,
            changes: Vec::new(),
            exceptions: match reason {
                Reason::MathError => arithmetic_exceptions(self.process.wave_stop_reason(wave)?),
                _ => Vec::new(),
            },
            work_items,
            registers: IndexMap::new(),
            lds: None,
            lds_type: None,
            show_values: false,
            show_frames: false,
            frames: trace.frames,
            frames_incomplete: trace.incomplete,
            calls: trace.calls,
        })
    }

    /// Reads a wave that is stopped wherever it happened to be.
    pub(super) fn capture_requested(&mut self, wave: WaveId, show: &Show) -> Result<Stop> {
        let mut stop = self.capture(wave, self.process.wave_pc(wave)?, Reason::Requested)?;
        self.add_shown(wave, &mut stop, show)?;
        Ok(stop)
    }

    /// Adds the registers, variables and memory that `show` names.
    pub(super) fn add_shown(&mut self, wave: WaveId, stop: &mut Stop, show: &Show) -> Result<()> {
        if show.all_registers || !show.registers.is_empty() {
            let layout = self.layout_of(wave)?;
            let all = layout.keys().filter(|_| show.all_registers);
            stop.registers
                .reserve_exact(show.registers.len() + all.clone().count());
            for name in show.registers.iter().chain(all) {
                let value = self.register_at(wave, &layout, stop, name)?;
                // Any other name is a variable's.
                if value.is_some() || self.is_register(name)? {
                    stop.registers.insert(Arc::clone(name), value);
                }
            }
        }
        if show.lds {
            (stop.lds, stop.lds_type) = (self.lds(wave, stop)?, show.lds_type);
        }
        stop.show_frames = show.frames;
        self.add_variables(wave, stop, show)
    }

    /// A register of a wave that is being reported as `stop`; `None` if the wave lacks it.
    pub(super) fn register_at(
        &self,
        wave: WaveId,
        layout: &Layout,
        stop: &Stop,
        name: &str,
    ) -> Result<Option<Register>> {
        if name == "pc" {
            // After a trap, the register itself is one instruction further on.
            return Ok(Some(Register::Scalar(Value::Address(stop.pc.0))));
        }
        layout
            .get(name)
            .map(|slot| slot.read(&self.process, wave))
            .transpose()
    }

    pub(super) fn layout_of(&mut self, wave: WaveId) -> Result<Rc<Layout>> {
        match self.shared_by(wave)? {
            Some(shared) => Ok(Rc::clone(&shared.layout)),
            None => self.caches.registers.layout(&self.process, wave),
        }
    }

    pub(crate) fn gpu_of(&self, wave: WaveId) -> Result<usize> {
        self.topology.index(self.process.wave_agent(wave)?)
    }

    fn lanes_of(&self, wave: WaveId) -> Result<usize> {
        match self.process.wave_lane_count(wave)? {
            lanes @ 1..=64 => Ok(lanes),
            lanes => Err(Error::failed(format!(
                "dbgapi gives {wave:?} {lanes} lanes, which no mask can describe"
            ))),
        }
    }

    fn shared_by(&mut self, wave: WaveId) -> Result<Option<Rc<Shared>>> {
        if let Some((_, shared)) = self.caches.latest.as_ref().filter(|it| it.0 == wave) {
            return Ok(Some(Rc::clone(shared)));
        }
        let Some(id) = if_available(self.process.wave_dispatch(wave))? else {
            return Ok(None);
        };
        if let Some(shared) = self.caches.dispatches.get(&id) {
            self.caches.latest = Some((wave, Rc::clone(shared)));
            return Ok(Some(Rc::clone(shared)));
        }
        let shared = Rc::new(Shared {
            dispatch: Arc::new(self.describe(id, self.gpu_of(wave)?)?),
            layout: self.caches.registers.layout(&self.process, wave)?,
            lanes: self.lanes_of(wave)?,
        });
        self.notices
            .push(Notice::Dispatch(Arc::clone(&shared.dispatch)));
        self.caches.dispatches.insert(id, Rc::clone(&shared));
        Ok(Some(shared))
    }

    fn describe(&self, id: DispatchId, gpu: usize) -> Result<Dispatch> {
        let entry = self.process.dispatch_entry_address(id)?;
        let located = self.objects.locate(entry);
        let kernel = located.and_then(|(code, at)| Some((code, code.kernel_at(at)?)));
        let block = self.process.dispatch_workgroup_sizes(id)?.map(u32::from);
        let work_items = self.process.dispatch_grid_sizes(id)?;
        let lds_bytes = self.process.dispatch_group_segment_size(id)?;
        Ok(Dispatch {
            id: id.number(),
            gpu,
            kernel: kernel
                .map_or_else(|| format!("{entry:#x}"), |(_, kernel)| kernel.name.clone())
                .into(),
            grid: std::array::from_fn(|axis| work_items[axis].div_ceil(block[axis].max(1))),
            block,
            work_items,
            lds_bytes,
            dynamic_lds_bytes: kernel.map_or(0, |(_, kernel)| {
                lds_bytes.saturating_sub(kernel.lds_size.into())
            }),
            sync: kernel.and_then(|(code, kernel)| code.syncs_grid(kernel)),
            duration_ns: None,
        })
    }

    fn site_value(
        &self,
        wave: WaveId,
        layout: &Layout,
        value: &SiteValue,
        lanes: usize,
        exec: u64,
    ) -> Result<Lanes<Value>> {
        let read = |name: &str| match layout.get(name) {
            Some(slot) => slot.words(&self.process, wave),
            None => Err(Error::input(format!(
                "a site has `{}` in {name}, which the wave lacks",
                value.name
            ))),
        };
        let wide = value.ty.size() > 4;
        let pair = |kind: char, number: u32| {
            let high = wide.then(|| read(&format!("{kind}{}", number.saturating_add(1))));
            Ok::<_, Error>((
                read(&format!("{kind}{number}"))?,
                high.transpose()?.unwrap_or_default(),
            ))
        };
        let halves = |mut words: Vec<u32>| {
            let high = words.split_off(words.len().min(1));
            (words, high)
        };
        // Each half has a word for every lane, or one for all of them.
        let (low, high) = match &value.location {
            Location::Vgpr(number) => pair('v', *number)?,
            Location::Agpr(number) => pair('a', *number)?,
            Location::Sgpr(number) => pair('s', *number)?,
            Location::Constant(bits) => halves(bytemuck::cast_slice(&[*bits]).to_vec()),
            Location::Named(name) => match name
                .strip_suffix("_lo")
                .zip(Some(0))
                .or(name.strip_suffix("_hi").zip(Some(1)))
            {
                Some((whole, half)) if !layout.contains_key(name.as_str()) => {
                    halves(read(whole)?.into_iter().skip(half).collect())
                }
                _ => halves(read(name)?),
            },
        };
        let word = |half: &[u32], lane: usize| {
            u64::from(half.get(lane).or(half.first()).copied().unwrap_or(0))
        };
        let lane = |lane| {
            (exec >> lane & 1 == 1)
                .then(|| value.ty.decode(word(&high, lane) << 32 | word(&low, lane)))
        };
        Ok((0..lanes).map(lane).collect())
    }

    /// `None` for a wave whose dispatch, and so the size of whose LDS, is unknown.
    pub(super) fn lds(&mut self, wave: WaveId, stop: &Stop) -> Result<Option<Arc<[u32]>>> {
        let shared = stop
            .dispatch
            .and_then(|id| self.caches.dispatches.get(&DispatchId::from_number(id)));
        let Some(words) =
            shared.and_then(|shared| usize::try_from(shared.dispatch.lds_bytes.div_ceil(4)).ok())
        else {
            return Ok(None);
        };
        let workgroup = self.process.wave_workgroup(wave)?;
        if !self.caches.lds.contains_key(&workgroup) {
            let mut lds = vec![0_u32; words];
            if words > 0 {
                self.read_memory(wave, Space::Local, 0, bytemuck::cast_slice_mut(&mut lds))?;
            }
            self.caches.lds.insert(workgroup, lds.into());
        }
        Ok(self.caches.lds.get(&workgroup).cloned())
    }
}
