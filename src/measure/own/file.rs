//! A kernel that waveprobe launches, in this process.

use std::mem::ManuallyDrop;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::RecvTimeoutError;

use super::{Launched, Launcher, digest};
use crate::agent::experiment::{Action, GpuFacts, Order, Report, stamps};
use crate::code::CodeObject;
use crate::launch::{Buffer, Gpu, Launch, Stopwatch};
use crate::measure::rig::{self, PATIENCE};
use crate::measure::{Interrupt, Method, rate_khz};
use crate::model::environment::Environment;
use crate::rocm::platform::Platform;
use crate::{Error, ErrorKind, Probe, Result};

pub(crate) struct File {
    path: String,
    launch: Launch,
    /// The launch before, whose code stays loaded for one more. HIP may still hold it just after its
    /// end, and would then unload it later, without the probe's knowing.
    previous: Option<Launch>,
    symbol: String,
    /// Each buffer, with what it holds before a launch.
    buffers: Vec<(Buffer, Vec<u8>)>,
    probe: Option<Probe>,
    dbgapi_version: String,
    /// Whether a launch was left unfinished.
    is_in_flight: bool,
}

impl File {
    pub(crate) fn new(path: &Path, launch: Launch) -> Result<Self> {
        let buffers = launch.arguments().iter().filter_map(|it| it.buffer());
        let with_contents = |buffer: &Buffer| Ok((buffer.clone(), buffer.bytes()?));
        Ok(Self {
            path: path.display().to_string(),
            symbol: launch.metadata()?.symbol.clone(),
            buffers: buffers.map(with_contents).collect::<Result<_>>()?,
            launch,
            previous: None,
            probe: None,
            dbgapi_version: String::new(),
            is_in_flight: false,
        })
    }

    /// If so, the process must end without its exit handlers: once the probe has detached, a wave
    /// that faults has the runtime abort.
    pub(crate) fn is_in_flight(&self) -> bool {
        self.is_in_flight
    }

    fn reset(&mut self, is_attached: bool) -> Result<()> {
        if !is_attached {
            self.finish()?;
        } else if self.probe.is_none() {
            let probe = self.probe.insert(Probe::attach()?);
            self.dbgapi_version = probe.dbgapi_version().to_string();
        }
        if self.launch.module().code().has_variables() {
            let fresh = self.launch.reloaded()?;
            self.previous = Some(std::mem::replace(&mut self.launch, fresh));
        }
        for (buffer, contents) in self.buffers.iter().filter(|it| !it.1.is_empty()) {
            buffer.write_bytes(0, contents)?;
        }
        self.probe.iter().try_for_each(rig::forget_waves)
    }
}

impl Drop for File {
    fn drop(&mut self) {
        if self.is_in_flight {
            let _ = ManuallyDrop::new(self.probe.take());
        }
    }
}

impl Launcher for File {
    fn kernel(&self) -> (Arc<CodeObject>, String) {
        (Arc::clone(self.launch.module().code()), self.symbol.clone())
    }

    fn origin(&self) -> (Option<String>, Option<Vec<String>>) {
        (Some(self.path.clone()), None)
    }

    fn launch(&mut self, order: &Order, method: &Method) -> Result<Option<Launched>> {
        self.reset(order.action != Action::Nothing)?;
        let armed = self
            .probe
            .as_ref()
            .map(|it| order.arm(it.link()))
            .transpose()?;
        let stopwatch = Stopwatch::start()?;
        let running = self.launch.start()?;
        self.is_in_flight = true;

        // Whoever waits for the kernel gives up when the user does, or when it has hung.
        let (give_up, done) = (Interrupt::default(), running.done());
        let deadline = PATIENCE + 8 * order.patience + order.pauses();
        let watch = || {
            let start = std::time::Instant::now();
            while done.recv_timeout(Interrupt::SLICE) == Err(RecvTimeoutError::Timeout)
                && !give_up.is_set()
            {
                if method.interrupt.is_set() || start.elapsed() > deadline {
                    give_up.set();
                }
            }
        };
        let report = match armed.zip(self.probe.as_mut()) {
            Some((armed, probe)) => std::thread::scope(|scope| {
                scope.spawn(watch);
                let report = armed.carry_out(&mut probe.agent, done, &give_up);
                report.inspect_err(|_| give_up.set())
            })?,
            None => {
                watch();
                Report::default()
            }
        };
        if give_up.is_set() && method.interrupt.is_set() {
            return Ok(None);
        } else if !running.is_done() {
            let message = format!(
                "{} has not finished after {deadline:.0?}; `run` says why a kernel hangs",
                running.kernel()
            );
            return Err(Error::new(ErrorKind::Timeout, message));
        }
        running.wait(Duration::ZERO)?;
        self.is_in_flight = false;

        let durations = stopwatch.read(std::slice::from_ref(&self.launch));
        let durations =
            durations.ok_or_else(|| Error::failed("HIP gave no time for the dispatch"))?;
        let part = |(index, (buffer, _)): (usize, &(Buffer, _))| {
            Ok((format!("buffer {index}"), digest(&buffer.bytes()?)))
        };
        let variable = self.launch.module().global(stamps::SYMBOL).ok();
        Ok(Some(Launched {
            duration_ns: durations[0],
            report,
            output: self
                .buffers
                .iter()
                .enumerate()
                .map(part)
                .collect::<Result<_>>()?,
            stamps: variable.map(stamps::read).transpose()?.unwrap_or_default(),
        }))
    }

    fn platform(&mut self, is_stamped: bool) -> Result<(Environment, GpuFacts)> {
        let gpu = self.launch.module().gpu();
        let khz = is_stamped.then(|| rate_khz(gpu)).transpose()?;
        let facts = GpuFacts {
            clock_hz: 1000 * u64::from(khz.unwrap_or(0)),
            ..rig::facts(gpu)
        };
        let environment =
            Platform::current()?.environment(gpu.arch(), Gpu::count()?, &self.dbgapi_version);
        Ok((environment, facts))
    }

    fn finish(&mut self) -> Result<()> {
        self.probe.take().map_or(Ok(()), Probe::detach)
    }
}
