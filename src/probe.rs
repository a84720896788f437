//! The handle that a program holds on the agent.

use std::time::Duration;

use crate::agent::{Agent, Link, Setup};
use crate::dbgapi::{Process, Version, WatchKind, WatchpointId, WaveCreation, WaveId};
use crate::launch::Gpu;
use crate::rocm::platform::Platform;
use crate::{Breakpoint, BreakpointId, Result, Show, StepSize, Stop, StoppedWave};

/// A debugger attached to this process.
///
/// It serves dbgapi's events on a thread of its own, so the caller is free to launch and wait.
/// Each call is one batch, and costs at most one suspension however many waves it touches.
/// Dropping it restores the code, resumes every wave and detaches.
///
/// ```
/// use std::time::Duration;
/// use waveprobe::{Breakpoint, Gpu, Probe, Source, Value};
///
/// # fn main() -> waveprobe::Result<()> {
/// waveprobe::Options::default().setup(true).isolated(|| {
///     let mut probe = Probe::attach()?;
///     let module = Gpu::open(0)?.compile(&Source::new(
///         "square.hip",
///         r#"#include "waveprobe.h"
///            __global__ void square() {
///                unsigned n = threadIdx.x * threadIdx.x;
///                WAVEPROBE_SITE("squared", n);
///            }"#,
///     ))?;
///     probe.set(Breakpoint::at("squared")?)?;
///     let kernel = module.launch("square").grid(1).block(32).start()?;
///
///     let waves = probe.wait_for(1, Duration::from_secs(60))?;
///     assert_eq!(waves[0].value("n").unwrap()[5], Some(Value::U32(25)));
///     probe.resume(waves)?;
///     kernel.wait(Duration::from_secs(60))
/// })
/// # }
/// ```
pub struct Probe {
    pub(crate) agent: Agent,
}

impl Probe {
    /// Starts HIP, and attaches. The process must be [`isolated`](crate::isolated).
    pub fn attach() -> Result<Self> {
        let platform = Platform::current()?;
        let device = Gpu::open(platform.device())?.index();
        let gpus = (0..Gpu::count()?).map(|index| Gpu::open(index)?.pci_address());
        let dbgapi = platform.installation().dbgapi.clone();
        let gpus = gpus.collect::<Result<_>>()?;
        let agent = Agent::start(Setup {
            dbgapi,
            gpus,
            dumped: None,
        })?;
        agent.check_gpu(device)?;
        Ok(Self { agent })
    }

    /// Detaches as dropping does, but reports a failure.
    pub fn detach(self) -> Result<()> {
        self.agent.detach()
    }

    /// The version of the dbgapi in use.
    pub fn dbgapi_version(&self) -> Version {
        self.agent.dbgapi_version()
    }

    /// Runs `job` on the agent's thread, to ask dbgapi directly. The GPU makes normal progress.
    ///
    /// Leave events, stopping and resuming to the probe. To control waves yourself, use a
    /// [`Process`] instead of a `Probe`. Inside `job`, a call of the probe or of a [`StoppedWave`] is
    /// an error, as the thread cannot wait for itself.
    pub fn with_dbgapi<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Process) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.agent.with_dbgapi(job)
    }

    /// Sets what is captured at every later stop, beside the site's values.
    pub fn show(&self, show: Show) -> Result<()> {
        self.agent.set_show(show)
    }

    /// Sets a breakpoint on every GPU, and in code that is loaded later.
    ///
    /// It is an error if no loaded code has the location. A wave with no active lane does not stop.
    pub fn set(&self, breakpoint: Breakpoint) -> Result<BreakpointId> {
        self.agent.set_breakpoint(breakpoint)
    }

    /// Removes a breakpoint. Waves that are held at it stay held.
    pub fn clear(&self, breakpoint: BreakpointId) -> Result<()> {
        self.agent.clear_breakpoint(breakpoint)
    }

    /// Holds a wave after it accesses `size` bytes of global memory. The hardware rounds the range
    /// up to an aligned power of two, and the wave may be some instructions further on.
    pub fn watch(&self, address: u64, size: u64, kind: WatchKind) -> Result<WatchpointId> {
        self.agent
            .watch(address, size, kind, format!("{address:#x}").into())
    }

    /// Removes a watchpoint.
    pub fn unwatch(&self, watchpoint: WatchpointId) -> Result<()> {
        self.agent.unwatch(watchpoint)
    }

    /// Stops or allows the start of new waves.
    pub fn set_wave_creation(&self, creation: WaveCreation) -> Result<()> {
        self.agent.set_wave_creation(creation)
    }

    /// Waits until `count` more waves are held, by breakpoints, watchpoints, steps or faults, and
    /// returns them by GPU, workgroup and wave. After a timeout, those that came stay held.
    pub fn wait_for(&mut self, count: usize, timeout: Duration) -> Result<Vec<StoppedWave>> {
        self.agent.wait_for(count, timeout)
    }

    /// The stops at [passing](Breakpoint::passing) breakpoints since the last call, oldest first.
    pub fn passed(&mut self) -> Result<Vec<Stop>> {
        self.agent.passed()
    }

    /// Stops and holds every wave that is running, and returns them by GPU, workgroup and wave.
    /// One that has just reached a breakpoint is left to [`wait_for`](Self::wait_for).
    pub fn stop_all(&self) -> Result<Vec<StoppedWave>> {
        self.agent.stop(None)
    }

    /// [`stop_all`](Self::stop_all), for these waves only.
    pub fn stop_waves(&self, waves: &[WaveId]) -> Result<Vec<StoppedWave>> {
        self.agent.stop(Some(waves.to_vec()))
    }

    /// Stops every wave, reads it and lets it go on, all in one suspension. Held waves are read
    /// too, and stay held. The stops are by GPU, workgroup and wave.
    pub fn snapshot(&self, show: &Show) -> Result<Vec<Stop>> {
        let mut sample = self.agent.sample(show)?;
        sample.running.append(&mut sample.held);
        sample.running.sort_by_key(Stop::order);
        Ok(sample.running)
    }

    /// Resumes waves, all in one suspension.
    pub fn resume(&self, waves: impl IntoIterator<Item = StoppedWave>) -> Result<()> {
        self.agent.resume(waves)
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
        self.agent.step(wave, size, timeout)
    }

    pub(crate) fn link(&self) -> &Link {
        &self.agent
    }
}

impl std::fmt::Debug for Probe {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Probe(dbgapi {})", self.dbgapi_version())
    }
}
