//! Everything that can be asked of the engine. Each operation is one command, and costs at most
//! one suspension however many waves it touches.

use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::Sender;

use super::Link;
use crate::code::variables::View;
use crate::code::{CodeObject, SourceLine};
use crate::dbgapi::{Process, Version, WatchKind, WatchpointId, WaveCreation, WaveId, journal};
use crate::diagnose::progress::Finding;
use crate::engine::{Depth, Engine, Memory, Notice, Policy, Reading, Standpoint};
use crate::expr::Condition;
use crate::model::sample::Sample;
use crate::model::stop::Stop;
use crate::model::survey::Survey;
use crate::target::WatchTarget;
use crate::{Breakpoint, BreakpointId, Result, Show, Space, StepSize, StoppedWave};

/// Forwards each to the [`Engine`]'s method of that name, by [`Link::call`], [`Link::batch`] or
/// [`Link::patch`].
macro_rules! forward {
    ($($how:ident: $visibility:vis fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {
        impl Link {$(
            $visibility fn $name(&self, $($argument: $type),*) -> Result<$result> {
                self.$how(move |engine| engine.$name($($argument),*))
            }
        )*}
    };
}

forward! {
    call: pub fn gpus() -> (Vec<String>, usize);
    call: pub fn check_gpu(index: usize) -> ();
    call: pub fn set_show(show: Show) -> ();
    call: pub fn release(waves: Vec<WaveId>) -> ();
    call: pub(crate) fn rebuilt_objects() -> Vec<String>;
    call: pub(crate) fn launched(dispatch: u64) -> Option<crate::model::launched::Launched>;
    call: pub(crate) fn disturb() -> ();
    patch: pub(crate) fn arm(policy: Policy) -> Option<String>;
    patch: pub fn disarm() -> ();
    patch: pub fn set_breakpoint(breakpoint: Breakpoint) -> BreakpointId;
    patch: pub fn clear_breakpoint(id: BreakpointId) -> ();
    batch: pub fn watch(address: u64, size: u64, kind: WatchKind, label: Arc<str>) -> WatchpointId;
    batch: pub(crate) fn watch_in_frame(at: Standpoint, expression: Condition, place: (usize, usize), kind: WatchKind) -> WatchpointId;
    batch: pub fn unwatch(id: WatchpointId) -> ();
    batch: pub(crate) fn examine_fault() -> Option<crate::model::fault::Clue>;
    batch: pub(crate) fn step(wave: WaveId, size: StepSize) -> ();
}

// For scripts.
forward! {
    call: pub(crate) fn hold_every_stop() -> ();
    call: pub(crate) fn has_register(name: String) -> bool;
    call: pub(crate) fn watch_caveat(id: WatchpointId) -> Option<String>;
    call: pub(crate) fn check_breakpoint_of(breakpoint: Breakpoint) -> ();
    call: pub(crate) fn has_lines_at(pc: u64) -> bool;
    call: pub(crate) fn body_after(pc: u64) -> Option<u64>;
    call: pub(crate) fn inlined_at(pc: u64) -> usize;
    call: pub(crate) fn hits(waves: Vec<WaveId>) -> Vec<Vec<BreakpointId>>;
    batch: pub(crate) fn reread(wave: WaveId, show: Show) -> Stop;
    patch: pub(crate) fn add_breakpoint(breakpoint: Breakpoint) -> (BreakpointId, Option<String>);
    patch: pub(crate) fn remove_breakpoint(id: BreakpointId) -> ();
    patch: pub(crate) fn break_on_return(wave: WaveId) -> BreakpointId;
    patch: pub(crate) fn add_watch(target: WatchTarget, may_wait: bool) -> ();
    patch: pub(crate) fn remove_watch(target: WatchTarget) -> ();
}

/// What a wave is chosen by: its GPU, its workgroup, and its number in that.
pub type Identity = (usize, [u32; 3], u32);

impl Link {
    /// Runs `job` between batches, and returns what it does.
    fn tell<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Engine) -> T + Send + 'static,
    ) -> Result<T> {
        self.call(|engine| Ok(job(engine)))
    }

    pub(crate) fn version(&self) -> Result<Version> {
        self.tell(|engine| engine.process.version())
    }

    /// Returns once every batch before it is over, and has sent its notices.
    pub(crate) fn flush(&self) -> Result<()> {
        self.tell(|_| ())
    }

    /// Wakes the owner, who may be waiting for notices.
    pub(crate) fn notify(&self, notice: Notice) -> Result<()> {
        self.tell(|engine| engine.notify(notice))
    }

    /// Leaves waves at their breakpoints while the owner has more than `most` notices to read.
    pub(crate) fn set_most_unread(&self, most: usize) -> Result<()> {
        self.tell(move |engine| engine.most_unread = most)
    }

    /// Holds the waves of this workgroup of this GPU even at a passing breakpoint.
    pub(crate) fn hold_workgroup(&self, workgroup: Option<(usize, [u32; 3])>) -> Result<()> {
        self.tell(move |engine| engine.hold_workgroup = workgroup)
    }

    /// What of the [`Policy`] has found no code, or watches more than was asked.
    pub(crate) fn unsettled(&self) -> Result<Vec<String>> {
        self.tell(|engine| engine.unsettled())
    }

    /// The address and size of each copy of `target`.
    pub(crate) fn ranges(&self, target: WatchTarget) -> Result<Vec<(u64, u64)>> {
        self.call(move |engine| engine.ranges(&target))
    }

    /// The address and size of a dispatch's arguments.
    pub(crate) fn arguments_of(&self, dispatch: u64) -> Result<Option<(u64, u64)>> {
        self.tell(move |engine| engine.arguments_of(dispatch))
    }

    /// Each loaded code object that can be read, with its URI and load bias.
    pub fn code_objects(&self) -> Result<Vec<(String, u64, Arc<CodeObject>)>> {
        self.tell(|engine| {
            let readable = engine.objects().filter_map(|object| {
                Some((object.uri.clone(), object.bias, object.code()?.clone()))
            });
            readable.collect()
        })
    }

    /// The instructions within `reach` of each of `pcs`.
    pub(crate) fn code_around(&self, pcs: Vec<u64>, reach: usize) -> Result<Vec<Listing>> {
        self.tell(move |engine| {
            pcs.iter()
                .map(|&pc| engine.code_around(pc, reach))
                .collect()
        })
    }

    pub fn set_wave_creation(&self, creation: WaveCreation) -> Result<()> {
        self.batch(move |engine| Ok(engine.process.set_wave_creation(creation)?))
    }

    /// Stops and holds `waves`, or else every wave that is running, and returns them in order.
    pub fn stop(&self, waves: Option<Vec<WaveId>>) -> Result<Vec<StoppedWave>> {
        let mut stops = self.batch(|engine| engine.stop(waves))?;
        stops.sort_by_key(|(_, stop)| stop.order());
        let hold = |(id, stop)| StoppedWave::new(self, id, stop);
        Ok(stops.into_iter().map(hold).collect())
    }

    /// Stops the waves that are `wanted`, and calls `then` before the queues resume. The caller
    /// must [release](Self::release) them.
    pub fn stop_where<T: Send + 'static>(
        &self,
        wanted: impl Fn(Identity) -> bool + Send + 'static,
        then: impl FnOnce(Vec<(WaveId, Stop)>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.batch(move |engine| {
            let mut chosen = Vec::new();
            for wave in engine.suspend_all()? {
                let workgroup = engine.process.wave_workgroup_coord(wave)?;
                let number = engine.process.wave_wave_number_in_workgroup(wave)?;
                chosen.extend(wanted((engine.gpu_of(wave)?, workgroup, number)).then_some(wave));
            }
            then(engine.stop(Some(chosen))?)
        })
    }

    /// Resumes waves, all in one suspension.
    pub fn resume(&self, waves: impl IntoIterator<Item = StoppedWave>) -> Result<()> {
        let ids: Vec<_> = waves.into_iter().map(|wave| wave.give_up().0).collect();
        if ids.is_empty() {
            return Ok(());
        }
        self.release(ids)
    }

    /// Leaves a faulted wave halted for good, and the runtime unaware of its fault.
    pub(crate) fn abandon(&self, wave: WaveId) -> Result<()> {
        self.tell(move |engine| engine.abandon(wave))
    }

    /// Stops every wave, reads it, and lets those that were running run on.
    pub fn sample(&self, show: &Show) -> Result<Sample> {
        self.sample_then(show.clone(), Ok)
    }

    /// [`sample`](Self::sample), and calls `then` before the queues resume.
    pub fn sample_then<T: Send + 'static>(
        &self,
        show: Show,
        then: impl FnOnce(Sample) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.batch(move |engine| then(engine.sample(&show)?))
    }

    /// Reads every wave to `depth`, and sends each on as it goes.
    pub(crate) fn survey(
        &self,
        show: Show,
        depth: (Depth, bool),
        to: Sender<Reading>,
    ) -> Result<Survey> {
        // If the receiver has gone, the waves must still be resumed.
        self.batch(move |engine| engine.survey(&show, depth, |reading| drop(to.send(reading))))
    }

    /// Samples the waves for signs of progress. Also returns whether any wave is held.
    pub(crate) fn look(
        &self,
        mut memory: Memory,
        now: Duration,
        narrow: bool,
    ) -> Result<(Finding, bool, Memory)> {
        self.batch(move |engine| {
            let finding = engine.look(&mut memory, now, narrow)?;
            Ok((finding, engine.holds_any(), memory))
        })
    }

    /// Suspends every queue, gives `meanwhile` the waves, and resumes the queues.
    pub fn suspend<T: Send + 'static>(
        &self,
        meanwhile: impl FnOnce(&Process, Vec<WaveId>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.batch(|engine| {
            let waves = engine.suspend_all()?;
            meanwhile(&engine.process, waves)
        })
    }

    /// Suspends and resumes every queue. Returns when that began and ended on the agent's thread.
    pub fn blink(&self) -> Result<(u64, u64)> {
        self.call(|engine| {
            let start_ns = journal::now_ns();
            engine.batch(Engine::suspend_all)?;
            Ok((start_ns, journal::now_ns()))
        })
    }

    /// Lets `job` ask dbgapi directly, with the GPU making normal progress.
    pub fn with_dbgapi<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Process) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.call(|engine| job(&engine.process))
    }

    /// Lets `job` stop and resume waves behind the engine's back. If it fails the agent detaches,
    /// which resumes them.
    pub fn as_bare_client<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Process) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.call(|engine| engine.vital(|engine| job(&engine.process)))
    }

    /// Runs `job` on the variables of a held wave's frame.
    pub(crate) fn view<T: Send + 'static>(
        &self,
        at: Standpoint,
        frame: usize,
        job: impl FnOnce(View) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.batch(move |engine| engine.view_frame(&at, frame, job))
    }

    pub(crate) fn read_register(&self, wave: WaveId, name: String) -> Result<Vec<u32>> {
        self.batch(move |engine| engine.read_register(wave, &name))
    }

    pub(crate) fn write_register(&self, wave: WaveId, name: String, words: Vec<u32>) -> Result<()> {
        self.batch(move |engine| engine.write_register(wave, &name, &words))
    }

    pub(crate) fn read_memory(
        &self,
        wave: WaveId,
        at: (Space, u64),
        size: usize,
    ) -> Result<Vec<u8>> {
        let mut bytes = vec![0; size];
        self.batch(move |engine| {
            engine
                .read_memory(wave, at.0, at.1, &mut bytes)
                .map(|()| bytes)
        })
    }

    pub(crate) fn write_memory(
        &self,
        wave: WaveId,
        at: (Space, u64),
        bytes: Vec<u8>,
    ) -> Result<()> {
        self.batch(move |engine| engine.write_memory(wave, at.0, at.1, &bytes))
    }
}

/// Instructions, each with its address, its text and its line.
type Listing = Vec<(u64, Arc<str>, Option<SourceLine>)>;
