//! The handle that owns the agent, and receives its events.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::ops::Deref;
use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;

use crate::dbgapi::Version;
use crate::engine::{Notice, Setup};
use crate::link::Link;
use crate::model::stop::Stop;
use crate::{Error, ErrorKind, Result, StepSize, StoppedWave};

/// What the agent tells its owner. A wave that it holds comes as the means to resume it.
pub type Event = Notice<StoppedWave>;

/// The attached agent. Dropping it restores the code, resumes every wave and detaches.
pub struct Agent {
    link: Link,
    notices: Receiver<Notice>,
    /// Events that arrived while the caller waited for others.
    backlog: VecDeque<Event>,
    version: Version,
}

impl Agent {
    /// Attaches to a runtime that someone else has started. Loads and unloads must go through
    /// [`changing_code`](crate::changing_code).
    pub fn start(setup: Setup) -> Result<Self> {
        let (link, notices) = Link::start(setup)?;
        let version = link.version()?;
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

    /// Waits until `count` more waves are held, and returns them in order.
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

    /// The stops at passing breakpoints since the last call, oldest first.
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

    /// Steps a wave and waits for it; `None` if it ended.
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

    /// Ready when there is an event beyond the backlog.
    pub(crate) fn notices(&self) -> &Receiver<Notice> {
        &self.notices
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
        self.link.flush()?;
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
            Event::Exited(_) | Event::Dispatch(_) | Event::DumpRequested | Event::Interrupted => {}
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
            Notice::Held((id, stop)) => Event::Held(StoppedWave::new(&self.link, id, stop)),
            Notice::Passed(stop) => Event::Passed(stop),
            Notice::Exited(id) => Event::Exited(id),
            Notice::Dispatch(dispatch) => Event::Dispatch(dispatch),
            Notice::QueueError(reason) => Event::QueueError(reason),
            Notice::DumpRequested => Event::DumpRequested,
            Notice::Interrupted => Event::Interrupted,
        }
    }
}

impl Deref for Agent {
    type Target = Link;

    fn deref(&self) -> &Link {
        &self.link
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        // `detach` is there for whoever wants to know.
        let _ = self.link.detach();
    }
}
