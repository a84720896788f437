//! Everything that the agent knows, and does with dbgapi. It lives on the agent's thread.
//!
//! All work is done in [batches](Engine::batch). Between batches the process makes normal
//! progress, so a held wave is held by itself and its queue runs on.

mod arrivals;
mod capture;
mod causes;
mod condition;
mod control;
mod dumped;
mod events;
mod inspection;
mod launched;
mod memory;
mod objects;
mod patches;
mod pending;
mod pulse;
mod queues;
mod registers;
mod rehearsal;
mod scripted;
mod strays;
mod survey;
mod symbols;
mod teardown;
mod topology;
mod variables;
mod watched;

use std::collections::{BTreeMap, VecDeque};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;

use crossbeam_channel::Sender;
use rustc_hash::{FxHashMap, FxHashSet};

use control::Goal;
pub(crate) use pending::Policy;
pub(crate) use pulse::Memory;
pub use survey::{Depth, Reading};
pub(crate) use variables::Standpoint;

use super::Show;
use crate::dbgapi::Library;
use crate::dbgapi::{Process, Progress, RuntimeState, WatchpointId, WaveId};
use crate::model::dispatch::Dispatch;
use crate::model::sample::Sample;
use crate::model::stop::Stop;
use crate::{Error, Result};

/// What the engine needs in order to attach.
pub struct Setup {
    pub dbgapi: std::path::PathBuf,
    /// The address of each GPU, in the order that results number them. If empty,
    /// the driver's order is used.
    pub gpus: Vec<crate::dbgapi::pci::PciAddress>,
    /// A process that is gone, to open in the place of this one. Its waves are only read.
    pub dumped: Option<crate::dbgapi::dumped::Dumped>,
}

/// What the engine tells its owner, once the batch in which it happened is over.
#[derive(Debug)]
#[allow(clippy::large_enum_variant, reason = "`Held` has a stop too")]
pub enum Notice<Held = (WaveId, Stop)> {
    /// The wave stays stopped until it is resumed.
    Held(Held),
    /// The wave was read, and runs on.
    Passed(Stop),
    /// The wave ended in the middle of a step.
    Exited(WaveId),
    /// The first wave of this dispatch has been seen.
    Dispatch(Arc<Dispatch>),
    /// A queue has gone into error, for this reason.
    QueueError(String),
    /// The user has asked for a dump.
    DumpRequested,
    /// A signal asks the process to end.
    Interrupted,
}

pub(crate) struct Engine {
    pub(crate) process: Process,
    notifier: OwnedFd,
    runtime: RuntimeState,
    topology: topology::Topology,
    objects: objects::Objects,
    arrivals: arrivals::Arrivals,
    patches: patches::Patches,
    pending: pending::Pending,
    caches: capture::Caches,
    /// The waves that are held or stepping. The others are dbgapi's business.
    waves: FxHashMap<WaveId, control::Tracked>,
    /// Steps that wait for a displaced-stepping buffer to come free.
    deferred: VecDeque<(WaveId, Goal)>,
    steps_in_batch: u32,
    /// The wave that the latest event was about, and how many in a row have been about it.
    streak: (WaveId, u32),
    /// Waves that are being asked to stop. One that stops for another reason is not sent on.
    halting: FxHashSet<WaveId>,
    /// Waves that have stopped at our request, and that nobody has collected yet.
    requested: Vec<WaveId>,
    watchpoints: BTreeMap<WatchpointId, watched::Watched>,
    /// Those to remove once their hits have been served.
    retired: Vec<WatchpointId>,
    /// How many waves have had their variables read because they faulted.
    faults_read: usize,
    show: Show,
    allocations: Option<crate::runtime::Allocations>,
    /// Conditions that could not be evaluated, each with the first reason.
    doubts: BTreeMap<String, String>,
    /// A GPU and a workgroup whose waves are held even by a passing breakpoint.
    pub(crate) hold_workgroup: Option<(usize, [u32; 3])>,
    /// Whether a watchpoint holds the wave that hits it.
    pub(crate) hold_at_watchpoints: bool,
    /// Whether a trap that the program itself holds does.
    hold_at_traps: bool,
    /// Whether hits and resumptions are served in normal progress, at one suspend for each call.
    pub(crate) naive: bool,
    /// Whether that is being done now.
    unbatched: bool,
    /// Waves are left at their breakpoints while the owner has more notices than this to read.
    pub(crate) most_unread: usize,
    notices: Vec<Notice>,
    outbox: Sender<Notice>,
    /// A failure after which our record of the waves cannot be trusted.
    broken: Option<(crate::ErrorKind, String)>,
}

impl Engine {
    pub(super) fn attach(setup: Setup, outbox: Sender<Notice>) -> Result<Self> {
        let library = Library::load(&setup.dbgapi)?;
        let process = match setup.dumped {
            Some(dumped) => Process::open(library, dumped)?,
            None => Process::attach_with(library)?,
        };
        let notifier = process.notifier()?.try_clone_to_owned();
        let mut engine = Self {
            notifier: notifier
                .map_err(|error| Error::environment(format!("dbgapi's notifier: {error}")))?,
            runtime: RuntimeState::UNLOADED,
            topology: topology::Topology::new(&process, &setup.gpus)?,
            objects: objects::Objects::default(),
            arrivals: arrivals::Arrivals::default(),
            patches: patches::Patches::default(),
            pending: pending::Pending::default(),
            caches: capture::Caches::default(),
            waves: FxHashMap::default(),
            deferred: VecDeque::new(),
            steps_in_batch: 0,
            streak: (WaveId::NONE, 0),
            halting: FxHashSet::default(),
            requested: Vec::new(),
            watchpoints: BTreeMap::new(),
            retired: Vec::new(),
            faults_read: 0,
            show: Show::default(),
            allocations: None,
            doubts: BTreeMap::new(),
            hold_workgroup: None,
            hold_at_watchpoints: true,
            hold_at_traps: false,
            naive: false,
            unbatched: false,
            most_unread: usize::MAX,
            notices: Vec::new(),
            outbox,
            broken: None,
            process,
        };
        engine.batch(Self::refresh_objects)?;
        if engine.runtime != RuntimeState::LOADED_SUCCESS {
            engine.topology.check_any_supported(&engine.process)?;
            return Err(Error::environment(format!(
                "dbgapi {} cannot debug this runtime (state {}): {}",
                engine.process.version(),
                engine.runtime,
                crate::dbgapi::journal::recent_messages().join("; "),
            )));
        }
        Ok(engine)
    }

    /// Runs `job`, and serves the pending events, with no forward progress.
    ///
    /// A queue is suspended by the first call that needs it, and all are resumed together at the
    /// end: a batch costs one suspend however many waves it stops, reads and resumes.
    pub(crate) fn batch<T>(&mut self, job: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.health()?;
        if self.process.dumped.is_some() {
            return job(self);
        }
        self.vital(|engine| Ok(engine.process.set_progress(Progress::NO_FORWARD)?))?;
        let result = job(self);
        let served = self.serve_events();
        let resumed = self.vital(|engine| Ok(engine.process.set_progress(Progress::NORMAL)?));
        self.caches.end_batch();
        self.steps_in_batch = 0;
        self.send_notices();
        result.and_then(|value| served.and(resumed).map(|()| value))
    }

    /// Runs `job` and serves the pending events: as a batch, or as a naive client would.
    pub(super) fn as_client(&mut self, job: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        if !self.naive {
            return self.batch(job);
        }
        self.health()?;
        self.unbatched = true;
        let result = job(self).and(self.serve_events());
        self.unbatched = false;
        self.caches.end_batch();
        self.steps_in_batch = 0;
        self.send_notices();
        result
    }

    fn send_notices(&mut self) {
        for notice in self.notices.drain(..) {
            // With no receiver left, the owner is about to detach.
            let _ = self.outbox.send(notice);
        }
    }

    /// Sends a notice now, outside any batch.
    pub(crate) fn notify(&mut self, notice: Notice) {
        self.notices.push(notice);
        self.send_notices();
    }

    pub(super) fn is_owner_behind(&self) -> bool {
        self.outbox.len() > self.most_unread
    }

    /// Such as `gfx90a`.
    fn arch_name(&self, architecture: crate::dbgapi::ArchitectureId) -> Result<String> {
        let triple = self.process.architecture_name(architecture)?;
        let name = triple.split_once("--").map_or(&*triple, |parts| parts.1);
        Ok(name.to_owned())
    }

    /// The architectures of the GPUs that can be debugged, and the number of GPUs.
    pub(crate) fn gpus(&self) -> Result<(Vec<String>, usize)> {
        let architectures = self.topology.architectures().iter();
        let names = architectures.map(|&architecture| self.arch_name(architecture));
        Ok((names.collect::<Result<_>>()?, self.process.agents()?.len()))
    }

    /// Runs a step whose failure could leave a wave in a state that we do not know. The thread
    /// then detaches, which is the one way to be sure that nothing stays stopped.
    pub(crate) fn vital<T>(&mut self, step: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        step(self).inspect_err(|error| {
            self.broken
                .get_or_insert_with(|| (error.kind(), error.to_string()));
        })
    }

    /// Fails if the engine must detach.
    pub(super) fn health(&self) -> Result<()> {
        self.broken
            .clone()
            .map_or(Ok(()), |(kind, reason)| Err(Error::new(kind, reason)))
    }

    pub(super) fn notifier(&self) -> BorrowedFd<'_> {
        self.notifier.as_fd()
    }

    /// Refuses a GPU that this dbgapi cannot debug.
    pub(crate) fn check_gpu(&self, index: usize) -> Result<()> {
        self.topology.check_supported(&self.process, index)
    }

    /// Sets what every later stop captures.
    pub(crate) fn set_show(&mut self, show: Show) -> Result<()> {
        self.check_show(&show, !self.has_user_code())?;
        self.show = show;
        Ok(())
    }

    /// Stops every wave, reads it, and lets those that were running run on.
    pub(crate) fn sample(&mut self, show: &Show) -> Result<Sample> {
        let running = self.halt_all()?;
        let sample = self.read_sample(&running, show);
        self.carry_all_on(&running)?;
        sample
    }

    /// Reads `running`, which have just been halted, and the waves that were held before.
    fn read_sample(&mut self, running: &[WaveId], show: &Show) -> Result<Sample> {
        let mut sample = Sample::default();
        sample.running.reserve_exact(running.len());
        for &wave in running {
            sample.running.push(self.capture_requested(wave, show)?);
        }
        if self.waves.len() > running.len() {
            let halted: std::collections::HashSet<_> = running.iter().collect();
            let held: Vec<_> = self
                .waves
                .keys()
                .filter(|wave| !halted.contains(wave))
                .copied()
                .collect();
            for wave in held {
                sample.held.push(self.capture_requested(wave, show)?);
            }
        }
        sample.dispatches = self
            .caches
            .dispatches_of(sample.running.iter().chain(&sample.held));
        Ok(sample)
    }
}
