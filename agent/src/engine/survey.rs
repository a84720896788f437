//! Reading every wave for a dump, in one suspension.
//!
//! The registers of a full GPU come to tens of megabytes, so each wave's are handed on as soon as
//! they have been read.

use std::collections::HashSet;
use std::rc::Rc;
use std::sync::Arc;

use super::Engine;
use super::control::Tracked;
use super::events::fault;
use super::registers::{Layout, Slot};
use crate::Result;
use crate::code::SourceLine;
use crate::dbgapi::pages;
use crate::dbgapi::{DispatchId, WaveId};
use crate::model::dump::{self, Contents};
use crate::model::stop::{Reason, Stop};
use crate::model::survey::{Footprint, Grid, Survey};
use crate::{Show, Space};

/// Where a kernel descriptor holds `COMPUTE_PGM_RSRC1`.
const RESOURCES_FIELD: u64 = 48;
/// Where the runtime's record of a cooperative launch holds the grid's rank, and then their number.
const RANK_FIELD: u64 = 8;

/// At how many places the first wave has its variables read.
const MOST_WITH_LOCALS: usize = 64;

/// The waves whose registers and LDS are read whole.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    /// The first that has faulted at each pc.
    Faults,
    All,
}

/// One wave of a survey.
pub struct Reading {
    /// With what was asked to be shown.
    pub stop: Stop,
    pub held: bool,
    pub contents: Option<Contents>,
}

impl Engine {
    /// Stops every wave, hands each to `take` in order, and lets those that were running run on.
    /// With `depth` goes whether to work out what they wait for.
    pub(crate) fn survey(
        &mut self,
        show: &Show,
        depth: (Depth, bool),
        take: impl FnMut(Reading),
    ) -> Result<Survey> {
        let running = self.halt_all()?;
        let read = || self.read_survey(&running, show, depth, take);
        let survey = match depth.0 {
            Depth::All => pages::serving(read),
            Depth::Faults => read(),
        };
        self.carry_all_on(&running)?;
        survey
    }

    fn read_survey(
        &mut self,
        running: &[WaveId],
        show: &Show,
        (depth, rehearses): (Depth, bool),
        mut take: impl FnMut(Reading),
    ) -> Result<Survey> {
        let running: HashSet<_> = running.iter().collect();
        let stopped = self.waves.iter();
        let stopped = stopped.filter(|entry| matches!(entry.1, Tracked::Held(_)));
        let mut waves = Vec::new();
        for wave in stopped.map(|entry| *entry.0).collect::<Vec<_>>() {
            let faulted = fault(self.process.wave_stop_reason(wave)?);
            let reason = faulted.map_or(Reason::Requested, |fault| fault.0);
            let stop = self.capture(wave, self.process.wave_pc(wave)?, reason)?;
            waves.push((wave, stop));
        }
        waves.sort_by_key(|(wave, stop)| (stop.order(), *wave));

        let mut survey = Survey::default();
        let (mut faults, mut layouts, mut workgroup) = (HashSet::new(), None, None);
        let (mut spots, mut cast) = (HashSet::new(), Vec::new());
        for (wave, mut stop) in waves {
            self.add_facts(wave, &stop, &mut survey);
            let mut shown = stop.clone();
            let has_room = spots.len() < MOST_WITH_LOCALS || stop.reason.is_fault();
            if has_room && spots.insert((stop.position(), stop.reason)) {
                self.add_locals(wave, &mut stop);
            }
            let own = (stop.dispatch, stop.workgroup);
            if workgroup.replace(own) != Some(own) {
                self.caches.forget_lds();
            }
            let held = !running.contains(&wave);
            let whole = depth == Depth::All || (stop.reason.is_fault() && faults.insert(stop.pc));
            let contents = whole.then(|| self.contents(wave, &stop, &mut layouts));
            let contents = contents.transpose()?;
            if !held {
                self.add_shown(wave, &mut shown, show)?;
            }
            take(Reading {
                stop: shown,
                held,
                contents,
            });
            if rehearses && !held {
                cast.push((wave, stop.clone()));
            }
            match held {
                true => survey.sample.held.push(stop),
                false => survey.sample.running.push(stop),
            }
        }
        let stops = survey.sample.waves().map(|wave| wave.0);
        survey.sample.dispatches = self.caches.dispatches_of(stops);
        if rehearses {
            self.rehearse_all(&cast, &mut survey);
            survey.queued = self.queued(&survey.sample.dispatches);
        }
        Ok(survey)
    }

    /// `last` remembers the previous wave's layout, which is most likely this one's too.
    fn contents(
        &mut self,
        wave: WaveId,
        stop: &Stop,
        last: &mut Option<(Rc<Layout>, Arc<dump::Layout>)>,
    ) -> Result<Contents> {
        let slots = self.layout_of(wave)?;
        last.take_if(|last| !Rc::ptr_eq(&last.0, &slots));
        let (_, layout) = last.get_or_insert_with(|| {
            let sizes = slots.iter().map(|(name, slot)| (name.clone(), slot.size()));
            (Rc::clone(&slots), Arc::new(sizes.collect()))
        });
        let mut bytes = Vec::with_capacity(layout.iter().map(|register| register.1).sum());
        let append = |slot: &Slot| slot.append(&self.process, wave, &mut bytes);
        pages::by_pages(|| slots.values().try_for_each(append))?;
        Ok(Contents {
            layout: Arc::clone(layout),
            bytes,
            lds: self.lds(wave, stop)?,
        })
    }

    /// What cannot be found out is left out: the diagnosis then claims less.
    fn add_facts(&mut self, wave: WaveId, stop: &Stop, survey: &mut Survey) {
        if let Some((code, _)) = &self.spot(stop.pc.0).code {
            let entry = survey.waits.entry(stop.position());
            entry.or_insert_with(|| code.wait_at(&stop.calls));
        }
        if let Some(number) = stop.dispatch {
            let id = DispatchId::from_number(number);
            survey.grids.entry(number).or_insert_with(|| {
                let record = self.record(wave, id);
                Grid {
                    footprint: self.footprint(wave, id, stop.lanes).ok(),
                    rank: record.and_then(|record| self.rank(wave, record.0)),
                    record_is_overwritten: record.is_some_and(|record| record.1),
                }
            });
        }
    }

    pub(super) fn global<const N: usize>(
        &self,
        wave: WaveId,
        base: u64,
        offset: u64,
    ) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        self.read_memory(wave, Space::Global, base.wrapping_add(offset), &mut bytes)?;
        Ok(bytes)
    }

    fn footprint(&self, wave: WaveId, dispatch: DispatchId, lanes: usize) -> Result<Footprint> {
        let process = &self.process;
        let agent = process.dispatch_agent(dispatch)?;
        let descriptor = process.dispatch_descriptor_address(dispatch)?;
        Ok(Footprint {
            arch: self.arch_name(process.agent_architecture(agent)?)?,
            simds: process.agent_execution_unit_count(agent)? as u64,
            waves_per_simd: process.agent_max_waves_per_execution_unit(agent)? as u64,
            lanes: lanes as u64,
            resources: u32::from_le_bytes(self.global(wave, descriptor, RESOURCES_FIELD)?),
            scratch_bytes: process.dispatch_private_segment_size(dispatch)?,
        })
    }

    /// The address of a cooperative launch's record, and whether the barrier's fields in it lie
    /// within the kernel's arguments.
    pub(super) fn record(&self, wave: WaveId, dispatch: DispatchId) -> Option<(u64, bool)> {
        let entry = self.process.dispatch_entry_address(dispatch).ok()?;
        let (code, at) = self.objects.locate(entry)?;
        let kernel = code.kernel_at(at)?;
        let argument = kernel.hidden_arg("multigrid_sync_arg")?;
        let arguments = self.process.dispatch_argument_address(dispatch).ok()?;
        let record = u64::from_le_bytes(self.global(wave, arguments, argument.offset.into()).ok()?);
        let is_overwritten = code.record_layout(kernel).is_some_and(|layout| {
            let counter = record.wrapping_add(layout.counter as u64);
            counter.wrapping_sub(arguments) < kernel.kernarg_size.into()
        });
        Some((record, is_overwritten))
    }

    fn rank(&self, wave: WaveId, record: u64) -> Option<(u32, u32)> {
        let word = |offset| self.global(wave, record, offset).map(u32::from_le_bytes);
        let (rank, count) = (word(RANK_FIELD).ok()?, word(RANK_FIELD + 4).ok()?);
        // The device library counts GPUs in eight bits.
        (rank < count && count < 256).then_some((rank, count))
    }

    /// The instructions around `pc`: each one's address, text and line.
    pub(crate) fn code_around(
        &self,
        pc: u64,
        reach: usize,
    ) -> Vec<(u64, Arc<str>, Option<SourceLine>)> {
        let Some((code, at)) = self.objects.locate(pc) else {
            return Vec::new();
        };
        let instruction = |near: u64| {
            let address = pc.wrapping_sub(at).wrapping_add(near);
            let word = || {
                let word = u32::from_le_bytes(*code.read(near, 4)?.first_chunk()?);
                Some(format!(".long {word:#010x}").into())
            };
            let text = self.disassemble(code, near, address).or_else(word)?;
            Some((address, text, code.user_source_at(near)))
        };
        let near = code.instructions_around(at, reach);
        near.into_iter().filter_map(instruction).collect()
    }

    /// Where the explicit arguments of a dispatch's kernel are: their address and size.
    pub(crate) fn arguments_of(&self, dispatch: u64) -> Option<(u64, u64)> {
        let id = DispatchId::from_number(dispatch);
        let entry = self.process.dispatch_entry_address(id).ok()?;
        let (code, at) = self.objects.locate(entry)?;
        let last = code.kernel_at(at)?.explicit_args().last()?;
        let address = self.process.dispatch_argument_address(id).ok()?;
        Some((address, u64::from(last.offset) + u64::from(last.size)))
    }
}
