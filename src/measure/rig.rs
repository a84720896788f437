//! What both experiments need of the GPUs: kernels, the words that they share with the host, and
//! waiting for them.

use std::fs;
use std::time::{Duration, Instant};

use crate::Probe;
use crate::agent::experiment::GpuFacts;
use crate::launch::check_cooperative;
use crate::launch::{Buffer, Gpu, Memory, Module, Source};
use crate::model::environment::Environment;
use crate::model::measure::Machine;
use crate::rocm::platform::Platform;
use crate::rocm::tap::Tap;
use crate::{Error, ErrorKind, Result};

/// Nothing that is awaited takes this long unless it has hung.
pub(super) const PATIENCE: Duration = Duration::from_secs(120);

/// `WATCHERS` in the kernels.
pub(super) const WATCHERS: u32 = 16;

/// The kernels, for workgroups of up to `items` work-items.
pub(super) fn source(items: u32) -> Source {
    Source::new("measure.hip", include_str!("../../kernels/measure.hip"))
        .define(format!("MOST_ITEMS={}", items.max(256)))
}

/// The GPUs of a sweep, all alike, from the chosen one on.
pub(super) struct Rig {
    pub(super) gpus: Vec<Gpu>,
    pub(super) tap: Tap,
}

impl Rig {
    pub(super) fn open(count: usize) -> Result<Self> {
        let (first, present) = (Platform::current()?.device(), Gpu::count()?);
        let gpu = Gpu::open(first)?;
        let others = (1..present).map(|step| Gpu::open((first + step) % present));
        let mut gpus = vec![gpu.clone()];
        gpus.extend(others.flatten().filter(|other| other.arch() == gpu.arch()));
        if gpus.len() < count {
            return Err(Error::unsupported(format!(
                "the sweep needs {count} GPUs of one architecture, and there are {} of {}",
                gpus.len(),
                gpu.arch()
            )));
        }
        gpus.truncate(count);
        let tap = Tap::find().ok_or_else(|| Error::environment("the driver tap is not loaded"))?;
        Ok(Self { gpus, tap })
    }

    /// Refuses GPUs on which a grid barrier cannot be debugged.
    pub(super) fn for_barriers(self) -> Result<Self> {
        self.gpus
            .iter()
            .try_for_each(check_cooperative)
            .map(|()| self)
    }

    pub(super) fn lanes(&self) -> u32 {
        self.gpus[0].wave_size()
    }

    /// The kernels, for workgroups of up to `waves`, on each GPU.
    pub(super) fn compile(&self, waves: u32, defines: &[&str]) -> Result<Vec<Module>> {
        let (items, most) = (
            waves * self.lanes(),
            self.gpus[0].properties().max_workgroup_size,
        );
        if items > most {
            return Err(Error::input(format!(
                "a workgroup of {waves} waves has {items} work-items, and {} allows at most {most}",
                self.gpus[0].arch()
            )));
        }
        let source = defines.iter().copied().fold(source(items), Source::define);
        self.gpus.iter().map(|gpu| gpu.compile(&source)).collect()
    }

    pub(super) fn environment(&self, probe: &Probe) -> Result<Environment> {
        let dbgapi = probe.dbgapi_version().to_string();
        Ok(Platform::current()?.environment(self.gpus[0].arch(), Gpu::count()?, &dbgapi))
    }

    pub(super) fn machine(&self) -> Machine {
        machine(facts(&self.gpus[0]))
    }
}

/// All but the clock's rate, which may take a kernel to find.
pub(super) fn facts(gpu: &Gpu) -> GpuFacts {
    GpuFacts {
        name: gpu.name().into(),
        compute_units: gpu.compute_units(),
        cooperative_compute_units: gpu.cooperative_compute_units(),
        lanes: gpu.wave_size(),
        clock_hz: 0,
    }
}

/// This host, with `gpu`.
pub(super) fn machine(gpu: GpuFacts) -> Machine {
    let read = |path| fs::read_to_string(path).unwrap_or_default();
    let cpus = read("/proc/cpuinfo");
    let model = cpus.lines().find(|line| line.starts_with("model name"));
    let model = model.and_then(|line| line.split_once(':'));
    Machine {
        gpu: gpu.name,
        compute_units: gpu.compute_units,
        cooperative_compute_units: gpu.cooperative_compute_units,
        lanes: gpu.lanes,
        cpu: model.map_or("unknown CPU", |(_, name)| name.trim()).into(),
        cores: std::thread::available_parallelism().map_or(1, usize::from),
        linux: read("/proc/sys/kernel/osrelease").trim().into(),
        waveprobe: env!("CARGO_PKG_VERSION").into(),
        release_build: !cfg!(debug_assertions),
    }
}

/// A grid on each of some GPUs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Shape {
    /// On each GPU.
    pub(super) waves: u32,
    pub(super) workgroup_waves: u32,
    pub(super) gpus: usize,
}

impl Shape {
    /// The largest workgroups of at most `workgroup_waves` that make up exactly `waves`.
    pub(super) fn new(waves: u32, workgroup_waves: u32, gpus: usize) -> Self {
        let divisor = (1..=workgroup_waves).rfind(|&size| waves.is_multiple_of(size));
        Self {
            waves,
            workgroup_waves: divisor.unwrap_or(1),
            gpus,
        }
    }

    pub(super) fn workgroups(self) -> u32 {
        self.waves / self.workgroup_waves
    }

    pub(super) fn all_waves(self) -> usize {
        self.waves as usize * self.gpus
    }

    /// The most waves in workgroups like these that stay resident on every GPU through a suspend.
    pub(super) fn capacity(self, modules: &[Module], kernel: &str, lds: u32) -> Result<u32> {
        modules[..self.gpus]
            .iter()
            .try_fold(u32::MAX, |most, module| {
                let block = self.workgroup_waves * module.gpu().wave_size();
                let workgroups = module.max_cooperative_workgroups(kernel, block, lds)?;
                let waves = workgroups * u64::from(self.workgroup_waves);
                Ok(most.min(waves.try_into().unwrap_or(u32::MAX)))
            })
    }

    /// The compute units of a gfx9 that hold this, with the eight that gfx90a keeps back. Only the
    /// software GPU is sized by this estimate; what fits is always asked of HIP.
    pub(super) fn compute_units(self, vgprs: u32, lds: u32) -> usize {
        let by_registers = 4 * (512 / vgprs.next_multiple_of(8)).min(8) / self.workgroup_waves;
        let each = by_registers.min((64 << 10) / lds.next_multiple_of(512).max(1));
        self.workgroups().div_ceil(each.max(1)) as usize + 8
    }
}

/// `Mailbox` and `Counters` of the kernels, on one GPU.
pub(super) struct Mailbox {
    pub(super) words: Buffer,
    pub(super) counters: Buffer,
}

impl Mailbox {
    const REQUEST: usize = 0;
    const READY: usize = 1;
    const ANSWERS: usize = 2;
    const WORDS: usize = Self::ANSWERS + WATCHERS as usize;
    /// Ends a kernel that echoes, and opens a gate.
    pub(super) const QUIT: u64 = u64::MAX;

    pub(super) fn new(gpu: &Gpu) -> Result<Self> {
        Ok(Self {
            words: gpu.buffer::<u64>(Self::WORDS, Memory::Host)?,
            counters: gpu.buffer::<u32>(8, Memory::Device)?,
        })
    }

    pub(super) fn clear(&self) -> Result<()> {
        self.words.write(0, &[0_u64; Self::WORDS])
    }

    pub(super) fn request(&self, request: u64) -> Result<()> {
        self.words.write(Self::REQUEST, &[request])
    }

    pub(super) fn clear_answers(&self) -> Result<()> {
        self.words.write(Self::ANSWERS, &[0_u64; WATCHERS as usize])
    }

    pub(super) fn await_ready(&self, what: &str) -> Result<()> {
        wait_for(what, || {
            Ok((self.words.read::<u64>()?[Self::READY] != 0).then_some(()))
        })
    }

    /// The times at which the first `watchers` saw the latest request.
    pub(super) fn await_answers(&self, watchers: usize) -> Result<Vec<u64>> {
        wait_for("the waves to run", || {
            let words = self.words.read::<u64>()?;
            let answers = &words[Self::ANSWERS..][..watchers];
            Ok((!answers.contains(&0)).then(|| answers.to_vec()))
        })
    }
}

/// Polls: without a pause at first, so that a prompt answer is timed closely.
fn wait_for<T>(what: &str, mut attempt: impl FnMut() -> Result<Option<T>>) -> Result<T> {
    const EAGER: Duration = Duration::from_micros(100);
    let start = Instant::now();
    loop {
        if let Some(value) = attempt()? {
            return Ok(value);
        }
        match start.elapsed() {
            waited if waited < EAGER => std::hint::spin_loop(),
            waited if waited < PATIENCE => std::thread::sleep(Duration::from_micros(20)),
            _ => {
                let message = format!("gave up waiting for {what} after {PATIENCE:?}");
                return Err(Error::new(ErrorKind::Timeout, message));
            }
        }
    }
}

/// Drops what the probe has heard, which a sweep would otherwise pile up. Returns how many waves
/// had passed a breakpoint.
pub(super) fn drain(probe: &mut Probe) -> Result<usize> {
    let passed = probe.passed()?.len();
    while probe.agent.has_event() {
        probe.agent.next_event(Some(Instant::now()), None)?;
    }
    Ok(passed)
}

/// Has dbgapi drop the waves of a launch that has ended. It does that at its next suspend, which
/// would otherwise bill the next trial.
pub(super) fn forget_waves(probe: &Probe) -> Result<()> {
    probe.link().blink().map(drop)
}
