//! The handle that owns the agent, and receives its events.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;

use crate::dbgapi::{Process, Version, WatchKind, WatchpointId, WaveCreation, WaveId};
use crate::engine::{Engine, Notice, Setup};
use crate::model::dispatch::Dispatch;
use crate::model::sample::Sample;
use crate::model::stop::Stop;
use crate::thread::Link;
use crate::{Breakpoint, BreakpointId, Error, ErrorKind, Result, Show, StepSize, StoppedWave};

/// Something that happened on the GPU.
#[derive(Debug)]
pub enum Event {
    Held(StoppedWave),
    Passed(Stop),
    /// The wave ended in the middle of a step.
    Exited(WaveId),
    /// The first wave of this dispatch has been seen.
    Dispatch(Arc<Dispatch>),
    QueueError(String),
    DumpRequested,
}

/// The attached agent. Dropping it restores the code, resumes every wave and detaches.
pub struct Agent {
    link: Link,
    notices: Receiver<Notice>,
    /// Events that arrived while the caller waited for others.
    backlog: VecDeque<Event>,
    version: Version,
}

impl Agent {
    /// Attaches to a runtime that someone else has started. The caller reports loads and unloads.
    pub fn start(setup: Setup) -> Result<Self> {
        let (link, notices) = Link::start(setup)?;
        let version = link.call(|engine| Ok(engine.process.version()))?;
        Ok(Self {
            link,
            notices,
            backlog: VecDeque::new(),
            version,
        })
    }

    /// Detaches as dropping does, but reports a failure.
    pub fn detach(self) -> Result<()> {
        self.link.detach()
    }

    /// The version of the dbgapi in use.
    pub fn dbgapi_version(&self) -> Version {
        self.version
    }

    /// Runs `job` on the agent's thread, to ask dbgapi directly. The GPU makes normal progress.
    ///
    /// Leave events, stopping and resuming to the probe. To control waves yourself, use a
    /// [`Process`] instead of a `Probe`.
    pub fn with_dbgapi<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Process) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.link.call(|engine| job(&engine.process))
    }

    /// Sets what is captured at every later stop, beside the site's values.
    pub fn show(&self, show: Show) -> Result<()> {
        self.link.call(|engine| engine.set_show(show))
    }

    /// Sets a breakpoint on every GPU, and in code that is loaded later.
    ///
    /// It is an error if no loaded code has the location. A wave with no active lane does not stop.
    pub fn set(&self, breakpoint: Breakpoint) -> Result<BreakpointId> {
        self.link.batch(|engine| engine.set_breakpoint(breakpoint))
    }

    /// Removes a breakpoint. Waves that are held at it stay held.
    pub fn clear(&self, breakpoint: BreakpointId) -> Result<()> {
        self.link
            .batch(move |engine| engine.clear_breakpoint(breakpoint))
    }

    /// Holds a wave after it accesses `size` bytes of global memory. The hardware rounds the range
    /// up to an aligned power of two, and the wave may be some instructions further on.
    pub fn watch(&self, address: u64, size: u64, kind: WatchKind) -> Result<WatchpointId> {
        self.link
            .batch(move |engine| engine.watch(address, size, kind, format!("{address:#x}").into()))
    }

    /// Removes a watchpoint.
    pub fn unwatch(&self, watchpoint: WatchpointId) -> Result<()> {
        self.link.batch(move |engine| engine.unwatch(watchpoint))
    }

    /// Stops or allows the start of new waves.
    pub fn set_wave_creation(&self, creation: WaveCreation) -> Result<()> {
        self.link
            .batch(move |engine| Ok(engine.process.set_wave_creation(creation)?))
    }

    /// Waits until `count` more waves are held, by breakpoints, watchpoints, steps or faults, and
    /// returns them by GPU, workgroup and wave. After a timeout, those that came stay held.
    pub fn wait_for(&mut self, count: usize, timeout: Duration) -> Result<Vec<StoppedWave>> {
        let deadline = Instant::now().checked_add(timeout);
        let is_held = |event: &Event| matches!(event, Event::Held(_));
        let mut held = self.backlog.iter().filter(|event| is_held(event)).count();
        while held < count {
            let event = self.receive(deadline, None)?.ok_or_else(|| {
                Error::new(
                    ErrorKind::Timeout,
                    format!("{held} of {count} waves had stopped after {timeout:?}"),
                )
            })?;
            held += usize::from(is_held(&event));
            self.keep(event)?;
        }
        let mut waves = Vec::with_capacity(count);
        for event in std::mem::take(&mut self.backlog) {
            match event {
                Event::Held(wave) if waves.len() < count => waves.push(wave),
                other => self.backlog.push_back(other),
            }
        }
        waves.sort_by_key(|wave| wave.order());
        Ok(waves)
    }

    /// The stops at [passing](Breakpoint::passing) breakpoints since the last call, oldest first.
    pub fn passed(&mut self) -> Result<Vec<Stop>> {
        self.catch_up()?;
        let mut stops = Vec::new();
        for event in std::mem::take(&mut self.backlog) {
            match event {
                Event::Passed(stop) => stops.push(stop),
                other => self.backlog.push_back(other),
            }
        }
        Ok(stops)
    }

    /// Stops and holds every wave that is running, and returns them by GPU, workgroup and wave.
    /// One that has just reached a breakpoint is left to [`wait_for`](Self::wait_for).
    pub fn stop_all(&self) -> Result<Vec<StoppedWave>> {
        self.stop(None)
    }

    /// [`stop_all`](Self::stop_all), for these waves only.
    pub fn stop_waves(&self, waves: &[WaveId]) -> Result<Vec<StoppedWave>> {
        self.stop(Some(waves.to_vec()))
    }

    fn stop(&self, waves: Option<Vec<WaveId>>) -> Result<Vec<StoppedWave>> {
        let mut stops = self.link.batch(|engine| engine.stop(waves))?;
        stops.sort_by_key(|(_, stop)| stop.order());
        Ok(stops
            .into_iter()
            .map(|(id, stop)| StoppedWave::new(&self.link, id, stop))
            .collect())
    }

    /// Stops every wave, reads it and lets it go on, all in one suspension. Held waves are read
    /// too, and stay held. The stops are by GPU, workgroup and wave.
    pub fn snapshot(&self, show: &Show) -> Result<Vec<Stop>> {
        let Sample {
            mut running, held, ..
        } = self.sample(show)?;
        running.extend(held);
        running.sort_by_key(Stop::order);
        Ok(running)
    }

    /// Resumes waves, all in one suspension.
    pub fn resume(&self, waves: impl IntoIterator<Item = StoppedWave>) -> Result<()> {
        let ids: Vec<_> = waves.into_iter().map(|wave| wave.give_up().0).collect();
        if ids.is_empty() {
            return Ok(());
        }
        self.link.call(|engine| engine.release(ids))
    }

    /// Steps a wave and waits for it; `None` if it ended. Other waves stay as they are, so to
    /// lock them, [stop them](Self::stop_all) and [their creation](Self::set_wave_creation) first.
    ///
    /// After a timeout the step goes on, and [`wait_for`](Self::wait_for) gets its end.
    pub fn step(
        &mut self,
        wave: StoppedWave,
        size: StepSize,
        timeout: Duration,
    ) -> Result<Option<StoppedWave>> {
        let (id, deadline) = (wave.id(), Instant::now().checked_add(timeout));
        wave.start_step(size)?;
        loop {
            match self.receive(deadline, None)? {
                Some(Event::Held(wave)) if wave.id() == id => return Ok(Some(wave)),
                Some(Event::Exited(wave)) if wave == id => return Ok(None),
                Some(other) => self.keep(other)?,
                None => {
                    let message = format!(
                        "the step has not ended after {timeout:?}: is the wave in a barrier?"
                    );
                    return Err(Error::new(ErrorKind::Timeout, message));
                }
            }
        }
    }

    pub fn sample(&self, show: &Show) -> Result<Sample> {
        let show = show.clone();
        self.link.batch(move |engine| engine.sample(&show))
    }

    /// The way to the engine, for what the methods here do not cover.
    pub fn link(&self) -> &Link {
        &self.link
    }

    pub fn has_event(&self) -> bool {
        !self.backlog.is_empty() || !self.notices.is_empty()
    }

    /// The next event; `None` at `deadline`, or once `done` has disconnected and none is left.
    pub fn next_event(
        &mut self,
        deadline: Option<Instant>,
        done: Option<&Receiver<Infallible>>,
    ) -> Result<Option<Event>> {
        if self.backlog.is_empty() {
            match self.receive(deadline, done)? {
                None if done.is_some_and(|done| {
                    done.try_recv().is_err_and(|error| error.is_disconnected())
                }) =>
                {
                    self.catch_up()?
                }
                event => return Ok(event),
            }
        }
        Ok(self.backlog.pop_front())
    }

    /// Moves every event so far to the backlog. A kernel can end before the batch that resumed it
    /// has sent its notices, so this waits for the agent to be between batches.
    pub fn catch_up(&mut self) -> Result<()> {
        self.link.call(|_: &mut Engine| Ok(()))?;
        while let Ok(notice) = self.notices.try_recv() {
            self.backlog.push_back(self.event(notice));
        }
        Ok(())
    }

    /// Every event so far.
    pub(crate) fn take_events(&mut self) -> Result<VecDeque<Event>> {
        self.catch_up()?;
        Ok(std::mem::take(&mut self.backlog))
    }

    /// Keeps an event for a later call of the public methods.
    fn keep(&mut self, event: Event) -> Result<()> {
        match event {
            Event::QueueError(reason) => return Err(Error::failed(reason)),
            Event::Held(_) | Event::Passed(_) => self.backlog.push_back(event),
            Event::Exited(_) | Event::Dispatch(_) | Event::DumpRequested => {}
        }
        Ok(())
    }

    fn receive(
        &self,
        deadline: Option<Instant>,
        done: Option<&Receiver<Infallible>>,
    ) -> Result<Option<Event>> {
        let timer = deadline.map_or_else(crossbeam_channel::never, crossbeam_channel::at);
        crossbeam_channel::select_biased! {
            recv(self.notices) -> notice => notice.map(|notice| Some(self.event(notice))).map_err(|_| self.link.gone()),
            recv(done.unwrap_or(&crossbeam_channel::never())) -> _ => Ok(None),
            recv(timer) -> _ => Ok(None),
        }
    }

    fn event(&self, notice: Notice) -> Event {
        match notice {
            Notice::Held(id, stop) => Event::Held(StoppedWave::new(&self.link, id, stop)),
            Notice::Passed(stop) => Event::Passed(stop),
            Notice::Exited(id) => Event::Exited(id),
            Notice::Dispatch(dispatch) => Event::Dispatch(dispatch),
            Notice::QueueError(reason) => Event::QueueError(reason),
            Notice::DumpRequested => Event::DumpRequested,
        }
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        // `detach` is there for whoever wants to know.
        let _ = self.link.detach();
    }
}
