//! Rehearsing stopped waves, and naming the words that they poll.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use indexmap::IndexMap;

use super::Engine;
use super::pulse::PRIVATE_WAVE;
use super::registers::Layout;
use crate::Space;
use crate::code::{ArgKind, CodeObject};
use crate::dbgapi::{Accessor, DispatchId, WaveId};
use crate::diagnose::Diagnosis;
use crate::model::dispatch::{Dispatch, work_items};
use crate::model::stop::{Place, Stop};
use crate::model::survey::{Survey, WaitKind};
use crate::model::wait::{Course, Name, Rehearsal, Word};
use crate::rehearse::{Launch, Script, Stage, Subject};

/// The queues are suspended meanwhile. After this long, only the first waves of each loop are
/// rehearsed, and if they agree they speak for the others.
const BUDGET: Duration = Duration::from_secs(2);
const FEWEST: usize = 8;
/// How many absent workgroups of a team are retraced.
const MOST_SUSPECTS: usize = 32;
/// The runtime's record of a cooperative launch is shorter than this.
const RECORD_BYTES: u64 = 64;
/// An address further than this past an argument is not named after it.
const FURTHEST: u64 = 16 << 20;

struct Stopped<'a> {
    engine: &'a Engine,
    wave: WaveId,
    layout: &'a Layout,
    code: &'a CodeObject,
    bias: u64,
    lanes: usize,
}

impl Subject for Stopped<'_> {
    fn disassembly(&self, address: u64) -> Option<Arc<str>> {
        (self.engine).disassemble(self.code, address, address.wrapping_add(self.bias))
    }

    fn registers(&self, take: &mut dyn FnMut(&str, &[u32])) {
        for (name, slot) in self.layout {
            if let Ok(words) = slot.words(&self.engine.process, self.wave) {
                take(name, &words);
            }
        }
    }

    fn word(&self, word: Word) -> Option<u32> {
        let (space, address) = match word {
            Word::Global(address) => (Space::Global, address),
            Word::Local(address) => (Space::Local, address),
        };
        let mut bytes = [0; 4];
        let read = self
            .engine
            .read_memory(self.wave, space, address, &mut bytes);
        read.ok().map(|()| u32::from_le_bytes(bytes))
    }

    fn stack(&self, address: u64) -> Option<Vec<u32>> {
        let process = &self.engine.process;
        let architecture = process.wave_architecture(self.wave).ok()?;
        let space = process
            .dwarf_address_space(architecture, PRIVATE_WAVE)
            .ok()?;
        let (mut words, start) = (vec![0; self.lanes], address * self.lanes as u64);
        let bytes = bytemuck::cast_slice_mut(&mut words);
        let read = process.read_memory(Accessor::wave(self.wave), space, start, bytes);
        (read.ok()? == 4 * self.lanes as u64).then_some(words)
    }

    fn apertures(&self) -> Option<[u64; 2]> {
        let engine = self.engine;
        let (by, generic) = engine.space(self.wave, Space::Generic { lane: 0 }).ok()?;
        let base = |space| {
            let own = engine.space(self.wave, space).ok()?.1;
            Some(engine.process.convert_address(by, own, 0, generic).ok()?.0)
        };
        Some([base(Space::Local)?, base(Space::Private { lane: 0 })?])
    }
}

/// What rehearsals share within one suspension, by the load address of their code.
#[derive(Default)]
pub(super) struct Scripts(HashMap<u64, Script>);

impl Engine {
    fn on_stage<T>(
        &mut self,
        (wave, stop): (WaveId, &Stop),
        scripts: &mut Scripts,
        act: impl FnOnce(&Self, &Stage) -> Option<T>,
    ) -> Option<T> {
        let layout = self.layout_of(wave).ok()?;
        let (code, at) = self.objects.locate(stop.pc.0)?;
        let (bias, lanes) = (stop.pc.0 - at, stop.lanes);
        let subject = Stopped {
            engine: self,
            wave,
            layout: &layout,
            code,
            bias,
            lanes,
        };
        let script = scripts.0.entry(bias).or_default();
        act(self, &Stage::new(&subject, script, (code, bias), lanes))
    }

    pub(super) fn rehearse(
        &mut self,
        wave: WaveId,
        stop: &Stop,
        scripts: &mut Scripts,
    ) -> Rehearsal {
        let rehearse = |_: &Self, stage: &Stage| Some(stage.rehearse(&stop.calls));
        self.on_stage((wave, stop), scripts, rehearse)
            .unwrap_or_default()
    }

    /// Adds to a survey what each of its running `waves` waits for.
    pub(super) fn rehearse_all(&mut self, waves: &[(WaveId, Stop)], survey: &mut Survey) {
        let (scripts, deadline) = (&mut Scripts::default(), Instant::now() + BUDGET);
        let gathers = |stop: &Stop| stop.place.is_workgroup_barrier();
        self.rehearse_some(
            waves.iter().filter(|it| !gathers(&it.1)),
            survey,
            scripts,
            deadline,
        );
        // A wave at `s_barrier` moves only if the others of its workgroup come by there.
        let mut blocked = HashMap::new();
        for (_, stop) in waves.iter().filter(|it| !gathers(&it.1)) {
            let meets = survey.rehearsal_of(stop).is_some_and(|round| round.meets);
            *blocked
                .entry((stop.dispatch, stop.workgroup))
                .or_insert(false) |= !meets;
        }
        let is_free = |stop: &Stop| blocked.get(&(stop.dispatch, stop.workgroup)) != Some(&true);
        let free = waves.iter().filter(|it| gathers(&it.1) && is_free(&it.1));
        self.rehearse_some(free, survey, scripts, deadline);
        self.find_counters(waves, survey, scripts);
        self.check_suspects(waves, survey, scripts);
    }

    fn rehearse_some<'a>(
        &mut self,
        waves: impl Iterator<Item = &'a (WaveId, Stop)>,
        survey: &mut Survey,
        scripts: &mut Scripts,
        deadline: Instant,
    ) {
        let mut loops: IndexMap<_, Vec<_>> = IndexMap::new();
        for (wave, stop) in waves {
            let key = (stop.dispatch, survey.wait_of(stop).cloned());
            loops.entry(key).or_default().push((*wave, stop));
        }
        let mut names = HashMap::new();
        for ((dispatch, wait), mut waves) in loops {
            // Those that are read first are spread over the grid.
            let mut index = 0_usize..;
            waves.sort_by_cached_key(|_| index.next().map(usize::reverse_bits));
            let mut read: Vec<Rehearsal> = Vec::new();
            let mut rest = None;
            for (wave, stop) in waves {
                if read.len() >= FEWEST && rest.is_none() && Instant::now() > deadline {
                    rest = Some(common(&read));
                }
                let round = rest.clone().unwrap_or_else(|| {
                    let mut round = self.rehearse(wave, stop, scripts);
                    for poll in &mut round.polls {
                        let name = names.entry((dispatch, poll.word));
                        poll.name = name.or_insert_with(|| self.name(wave, poll.word)).clone();
                    }
                    // A loop of the program's can have the shape of the library's.
                    let is_library = wait
                        .as_ref()
                        .is_some_and(|it| it.kind == WaitKind::GridSync);
                    round.is_impostor = is_library && !self.may_poll_record(wave, stop, &round);
                    read.push(round.clone());
                    round
                });
                survey.rehearsals.insert(stop.identity(), round);
            }
        }
    }

    fn may_poll_record(&self, wave: WaveId, stop: &Stop, round: &Rehearsal) -> bool {
        let record = stop
            .dispatch
            .and_then(|id| self.record(wave, DispatchId::from_number(id)));
        match (
            stop.place,
            record,
            round.polls.first().map(|poll| poll.word),
        ) {
            (Place::GridPoll, Some((record, _)), Some(Word::Global(address))) => {
                address.wrapping_sub(record) < RECORD_BYTES
            }
            _ => true,
        }
    }

    /// Retraces the first wave that polls each word in each loop. It speaks for the others.
    fn find_counters(
        &mut self,
        waves: &[(WaveId, Stop)],
        survey: &mut Survey,
        scripts: &mut Scripts,
    ) {
        let deadline = Instant::now() + BUDGET;
        let mut known = HashMap::new();
        for (wave, stop) in waves {
            let (Some(dispatch), Some(round)) = (
                dispatch_of(survey, stop),
                survey.rehearsals.get_mut(&stop.identity()),
            ) else {
                continue;
            };
            let is_own = stop.place != Place::GridPoll || round.is_impostor;
            let polls = round.polls.iter().filter(|poll| is_own && !poll.is_lock);
            let words: Vec<Word> = polls.map(|poll| poll.word).collect();
            if words.is_empty() || round.course == Course::Leaves {
                continue;
            }
            let retrace = || {
                (Instant::now() < deadline).then_some(())?;
                let launch = self.launch(&dispatch, stop.workgroup?, stop.wave?, stop.lanes)?;
                self.on_stage((*wave, stop), scripts, |engine, stage| {
                    let mut all = stage.counters(&launch, &words)?;
                    (all.iter_mut()).for_each(|it| it.name = engine.name(*wave, it.word));
                    Some(all)
                })
            };
            let key = (dispatch.id, round.at.clone(), words.clone(), stop.wave);
            round.counters = known.entry(key).or_insert_with(retrace).clone();
        }
    }

    /// Clears those accused of missing a team's barrier whose own way leads to another team's.
    fn check_suspects(
        &mut self,
        waves: &[(WaveId, Stop)],
        survey: &mut Survey,
        scripts: &mut Scripts,
    ) {
        for (dispatch, word, suspect) in Diagnosis::suspects(survey).into_iter().take(MOST_SUSPECTS)
        {
            let adds = |stop: &Stop| {
                let counters = survey.rehearsal_of(stop)?.counters.as_ref()?;
                Some(counters.iter().find(|counter| counter.word == word)?.site)
            };
            let mut goes_elsewhere = || {
                let mut own = waves.iter().filter(|it| it.1.dispatch == Some(dispatch.id));
                let (wave, stop, site) =
                    own.find_map(|(wave, stop)| Some((*wave, stop, adds(stop)?)))?;
                let launch = self.launch(&dispatch, suspect, stop.wave?, stop.lanes)?;
                let all = self.on_stage((wave, stop), scripts, |_, stage| {
                    stage.counters(&launch, &[word])
                })?;
                Some(all.iter().any(|it| it.site == site) && all.iter().all(|it| it.word != word))
            };
            if goes_elsewhere() == Some(true) {
                survey
                    .cleared
                    .insert((dispatch.id, dispatch.place_of(suspect)));
            }
        }
    }

    fn launch(
        &self,
        dispatch: &Dispatch,
        workgroup: [u32; 3],
        wave: u32,
        lanes: usize,
    ) -> Option<Launch> {
        let (process, id) = (&self.process, DispatchId::from_number(dispatch.id));
        let (code, entry) = self
            .objects
            .locate(process.dispatch_entry_address(id).ok()?)?;
        Some(Launch {
            start: code.kernel_at(entry)?.start,
            descriptor: process.dispatch_descriptor_address(id).ok()?,
            packet: self.packet_address(id)?,
            arguments: process.dispatch_argument_address(id).ok()?,
            workgroup,
            work_items: work_items(dispatch.block_of(workgroup), wave, lanes, u64::MAX).to_vec(),
        })
    }

    /// A device variable that holds the word, or else the argument that points nearest below it.
    fn name(&self, wave: WaveId, word: Word) -> Option<Name> {
        let Word::Global(address) = word else {
            return None;
        };
        let plus = |base: &str, offset| match offset {
            0 => base.to_owned(),
            _ => format!("{base}+{offset}"),
        };
        let variable = self
            .objects()
            .filter(|it| it.bias <= address)
            .max_by_key(|it| it.bias);
        let variable = variable.and_then(|it| it.code()?.variable_at(address - it.bias));
        if let Some((name, offset)) = variable {
            return Some(Name {
                symbol: plus(&name, offset),
                origin: None,
            });
        }
        let id = self.process.wave_dispatch(wave).ok()?;
        let (code, entry) = self
            .objects
            .locate(self.process.dispatch_entry_address(id).ok()?)?;
        let arguments = self.process.dispatch_argument_address(id).ok()?;
        let mut found = Vec::new();
        for (index, argument) in code.kernel_at(entry)?.explicit_args().enumerate() {
            let number = format!("argument {index}");
            for within in (0..argument.size / 8).map(|word| 8 * word) {
                let at = u64::from(argument.offset) + u64::from(within);
                let pointer = u64::from_le_bytes(self.global(wave, arguments, at).ok()?);
                let offset = address.wrapping_sub(pointer);
                let base = argument.name.as_ref().unwrap_or(&number);
                let base = match argument.kind {
                    ArgKind::GlobalBuffer => base.clone(),
                    _ => format!("*({base}+{within})"),
                };
                let origin = argument.name.as_ref().map(|_| number.clone());
                found.push((
                    offset,
                    Name {
                        symbol: plus(&base, offset),
                        origin,
                    },
                ));
            }
        }
        let nearest = found.into_iter().min_by_key(|found| found.0)?;
        (nearest.0 < FURTHEST).then_some(nearest.1)
    }
}

fn dispatch_of(survey: &Survey, stop: &Stop) -> Option<Arc<Dispatch>> {
    let mut all = survey.sample.dispatches.iter();
    all.find(|dispatch| Some(dispatch.id) == stop.dispatch)
        .cloned()
}

/// What can be said of the waves of a loop that were not rehearsed, from those that were.
fn common(read: &[Rehearsal]) -> Rehearsal {
    let mut shared = read[0].clone();
    for round in read {
        if round.course != shared.course {
            shared.course = Course::Unread;
        }
        if round.polls != shared.polls {
            shared.polls.clear();
        }
        shared.reads_clock |= round.reads_clock;
    }
    Rehearsal {
        lanes: 0,
        parked: 0,
        ..shared
    }
}
