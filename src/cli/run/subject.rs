//! What `run` launches: a built-in scenario, or the user's own kernel.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::Args;
use crate::agent::NamedBuffer;
use crate::agent::plan::Plan;
use crate::launch::check_cooperative;
use crate::launch::{self, Gpu, Launch, Module, Running, Source};
use crate::model::dispatch::{Dispatch, Mechanism};
use crate::model::elements::Elements;
use crate::model::outcome::{Verdict, VerdictKind};
use crate::report::units;
use crate::rocm::platform::Platform;
use crate::scenario::{self, Job, Scenario};
use crate::{Error, Result, code};

/// What the arguments name, found before any GPU is touched.
pub(super) enum Kind {
    Scenario(&'static Scenario),
    Source(Source),
    Binary(Vec<u8>),
    Capture(Box<launch::Replay>),
}

impl Kind {
    pub(super) fn of(args: &Args) -> Result<Self> {
        let path = args.subject.as_deref().unwrap_or(Path::new(""));
        let name = path.to_string_lossy();
        let kind = match scenario::find(&name) {
            Ok(scenario) => Self::Scenario(scenario),
            Err(unknown) if !path.exists() && !name.contains(['/', '.']) => return Err(unknown),
            Err(_) => Self::of_file(path, args)?,
        };
        let launch_options = args.kernel.is_some()
            || !args.arguments.is_empty()
            || args.lds.is_some()
            || args.cooperative
            || args.no_cooperative;
        match kind {
            Self::Scenario(_) if launch_options => Err(Error::input(format!(
                "{name} is a scenario, which sets --kernel, --arg, --lds and --cooperative itself"
            ))),
            Self::Source(source) if source.is_assembly() && args.opt_level.is_some() => Err(
                Error::input(format!("{name} is assembly, so -O does not apply")),
            ),
            Self::Binary(_) | Self::Capture(_) if args.has_compiler_options() => Err(Error::input(
                format!("{name} is compiled already, so -O, -D, -I and -m do not apply"),
            )),
            kind => Ok(kind),
        }
    }

    fn of_file(path: &Path, args: &Args) -> Result<Self> {
        let unreadable = |error| Error::input(format!("cannot read {}: {error}", path.display()));
        let (mut file, mut bytes) = (File::open(path).map_err(unreadable)?, Vec::new());
        file.by_ref()
            .take(64)
            .read_to_end(&mut bytes)
            .map_err(unreadable)?;
        if bytes.starts_with(&crate::capture::MAGIC[..4]) {
            let capture = crate::capture::Capture::open(file, crate::model::stops::Excess::Count);
            let replay = launch::Replay::of(capture.map_err(unreadable)?, args.kernel.as_deref());
            return Ok(Self::Capture(replay?.into()));
        }
        if !code::is_binary(&bytes) {
            return Ok(Self::Source(
                args.with_compiler_options(Source::from_file(path)?),
            ));
        }
        file.read_to_end(&mut bytes).map_err(unreadable)?;
        Ok(Self::Binary(bytes))
    }

    pub(super) fn gpus(&self) -> usize {
        match self {
            Self::Scenario(scenario) => scenario.gpus,
            _ => 1,
        }
    }
}

/// A kernel that is loaded, has its arguments, and is known to be launchable.
pub(super) enum Subject {
    Scenario(Job),
    Own(Launch),
}

impl Subject {
    pub(super) fn prepare(args: &Args, kind: Kind, gpu: &Gpu, platform: &Platform) -> Result<Self> {
        let arguments = || {
            let each = args.arguments.iter().map(|it| it.materialise(gpu));
            each.collect::<Result<Vec<_>>>()
        };
        let bytes = match kind {
            Kind::Capture(replay) => {
                return super::replay::launch(args, *replay, gpu, platform).map(Self::Own);
            }
            Kind::Source(source) if source.is_assembly() => {
                let (rocm, kernel) = (platform.installation(), args.kernel.as_deref());
                launch::assembly::assemble(rocm, &source, gpu.target(), kernel, &arguments()?)?
            }
            Kind::Scenario(scenario) => return Self::scenario(args, scenario, gpu, platform),
            Kind::Source(source) => launch::compile(&source, gpu.target())?,
            Kind::Binary(bytes) => bytes,
        };
        let code = Module::choose(gpu, &bytes, args.kernel.as_deref())?;
        let kernels: Vec<&str> = code
            .kernels()
            .iter()
            .map(|kernel| kernel.name.as_str())
            .collect();
        let name = match (&args.kernel, &kernels[..]) {
            (Some(name), _) => name,
            (None, [only]) => *only,
            (None, []) => return Err(Error::input("the file has no kernel")),
            (None, _) => {
                return Err(Error::input(format!(
                    "choose a kernel with --kernel: {}",
                    kernels.join(", ")
                )));
            }
        };
        let (name, syncs) = (name.to_owned(), code.may_sync_grid(code.find_kernel(name)?));
        let (Some(grid), Some(block)) = (args.grid, args.block) else {
            return Err(Error::input(
                "a kernel of your own needs --grid and --block",
            ));
        };
        let cooperative = args.cooperative || (syncs && !args.no_cooperative);
        if cooperative {
            check_cooperative(gpu)?;
        }
        let module = args.with_launcher(Module::load(gpu, code)?, platform)?;
        let launch = module
            .launch(&name)
            .grid(grid)
            .block(block)
            .lds(args.lds.unwrap_or(0))
            .cooperative(cooperative);
        let launch = launch.args(arguments()?);
        launch.check()?;
        Ok(Self::Own(launch))
    }

    fn scenario(
        args: &Args,
        scenario: &'static Scenario,
        gpu: &Gpu,
        platform: &Platform,
    ) -> Result<Self> {
        if scenario.faults && !args.may_harm(platform) {
            return Err(Error::input(format!(
                "{} faults the GPU; on hardware it needs --allow-faults",
                scenario.name
            )));
        }
        let gpus = scenario.open_gpus(gpu.index())?;
        if scenario.cooperative {
            gpus.iter().try_for_each(check_cooperative)?;
        }
        let source = args.with_compiler_options(scenario.source());
        let modules = gpus
            .iter()
            .map(|gpu| args.with_launcher(gpu.compile(&source)?, platform))
            .collect::<Result<Vec<_>>>()?;
        let block = args.block.unwrap_or(scenario.block);
        let grid = args
            .grid
            .map_or_else(|| scenario.grid(&modules[0], block), Ok)?;
        scenario.prepare(&modules, grid, block).map(Self::Scenario)
    }

    /// One for each GPU.
    pub(super) fn launches(&self) -> &[Launch] {
        match self {
            Self::Scenario(job) => job.launches(),
            Self::Own(launch) => std::slice::from_ref(launch),
        }
    }

    /// What `--watch` may name beside device variables.
    pub(super) fn named_buffers(&self) -> Result<Vec<NamedBuffer>> {
        let each: Result<Vec<_>> = self.launches().iter().map(buffers).collect();
        Ok(each?.concat())
    }

    pub(super) fn start(&self) -> Result<Running> {
        match self {
            Self::Scenario(job) => job.start(),
            Self::Own(launch) => launch.start(),
        }
    }

    fn job(&self) -> Option<&Job> {
        match self {
            Self::Scenario(job) => Some(job),
            Self::Own(_) => None,
        }
    }

    /// The job, if its kernel stamps its barrier.
    pub(super) fn timed_job(&self) -> Option<&Job> {
        self.job().filter(|job| job.scenario().hold_site.is_some())
    }

    /// The rate of each GPU's clock, if the kernel stamps its barrier. This may launch a kernel.
    pub(super) fn clock_rates(&self) -> Result<Vec<u32>> {
        let launches = self.timed_job().into_iter().flat_map(Job::launches);
        launches
            .map(|launch| crate::measure::rate_khz(launch.module().gpu()))
            .collect()
    }

    pub(super) fn default_held(&self) -> Option<[u32; 3]> {
        let job = self.job().filter(|job| job.scenario().holds_last)?;
        Some(job.grid().0.map(|extent| extent - 1))
    }

    /// The register that holds a known value inside the barrier.
    pub(super) fn pinned(&self) -> Option<String> {
        Some(format!("v{}", self.job()?.scenario().pinned?))
    }

    pub(super) fn mechanism(&self) -> Option<Mechanism> {
        describe(&self.launches()[0]).ok()?.sync
    }

    /// Adds the launches of which dbgapi was never shown a wave.
    pub(super) fn add_unseen(&self, dispatches: &mut Vec<Dispatch>) {
        for launched in self
            .launches()
            .iter()
            .filter_map(|launch| describe(launch).ok())
        {
            if !dispatches
                .iter()
                .any(|seen| (seen.gpu, &seen.kernel) == (launched.gpu, &launched.kernel))
            {
                dispatches.push(launched);
            }
        }
        dispatches.sort_by_key(|dispatch| dispatch.gpu);
    }

    /// Gives the first dispatch of each launch its time.
    pub(super) fn add_durations(&self, durations_ns: &[u64], dispatches: &mut [Dispatch]) {
        for (launch, &duration_ns) in self.launches().iter().zip(durations_ns) {
            let own = describe(launch).ok().map(|it| (it.gpu, it.kernel));
            let is_it = |seen: &&mut Dispatch| own == Some((seen.gpu, seen.kernel.clone()));
            if let Some(dispatch) = dispatches.iter_mut().find(is_it) {
                dispatch.duration_ns = Some(duration_ns);
            }
        }
    }

    pub(super) fn warnings(&self, plan: &Plan, has_script: bool) -> Vec<String> {
        let code = self.launches()[0].module().code();
        let mut warnings = code.warnings();
        warnings.extend(self.launches()[0].warning());
        warnings.extend(self.launches()[0].notes.iter().cloned());
        if code.sites().is_empty()
            && plan.breaks.is_empty()
            && plan.watch.is_empty()
            && !plan.attach_only
            && !has_script
        {
            let remedy = match code.nops().written.len() {
                0 => "add a WAVEPROBE_SITE, or give --break",
                _ => "give --break s_nop to stop at each s_nop that the source wrote",
            };
            warnings.push(format!(
                "the code has no sites, so nothing stopped: {remedy}"
            ));
        }
        warnings
    }

    /// The verdict on a kernel that has ended.
    pub(super) fn verify(&self) -> Result<Verdict> {
        let completed = |summary: &str| Verdict::new(VerdictKind::Completed, summary, Vec::new());
        let Some(job) = self.job() else {
            return Ok(completed("the kernel ran to its end"));
        };
        let wrong = job.verify()?;
        let Some(first) = wrong.first() else {
            return Ok(completed("every element of the result is right"));
        };
        let mut workgroups: Vec<_> = wrong.iter().map(|mismatch| mismatch.workgroup.id).collect();
        workgroups.sort_unstable_by_key(|&[x, y, z]| [z, y, x]);
        workgroups.dedup();
        let summary = format!("{}; {first}", units::count(wrong.len(), "wrong element"));
        Ok(Verdict::new(VerdictKind::WrongResult, summary, workgroups))
    }

    /// The buffer arguments of the user's kernel; unless they are wanted whole, only a line of each.
    pub(super) fn buffers(&self, is_whole: bool) -> Result<Vec<Elements>> {
        let Self::Own(launch) = self else {
            return Ok(Vec::new());
        };
        launch
            .arguments()
            .iter()
            .filter_map(|argument| argument.buffer())
            .map(|buffer| buffer.elements(is_whole))
            .collect()
    }
}

/// A launch as dbgapi would describe it, but with no id.
fn describe(launch: &Launch) -> Result<Dispatch> {
    let code = launch.module().code();
    let kernel = code.find_kernel(&launch.kernel)?;
    let (grid, block) = (launch.grid.0, launch.block.0);
    Ok(Dispatch {
        id: 0,
        gpu: launch.module().gpu().index(),
        kernel: kernel.name.as_str().into(),
        grid,
        block,
        work_items: std::array::from_fn(|axis| grid[axis].saturating_mul(block[axis])),
        lds_bytes: u64::from(kernel.lds_size) + u64::from(launch.lds),
        dynamic_lds_bytes: launch.lds.into(),
        sync: code.syncs_grid(kernel),
        duration_ns: None,
    })
}

/// The buffer arguments of a launch, by their names and as `arg0`, `arg1`...
fn buffers(launch: &Launch) -> Result<Vec<NamedBuffer>> {
    let kernel = launch.module().code().find_kernel(&launch.kernel)?;
    let mut buffers = Vec::new();
    for (position, (parameter, argument)) in
        kernel.explicit_args().zip(launch.arguments()).enumerate()
    {
        if let Some(buffer) = argument.buffer() {
            let array = (
                buffer.address(),
                buffer.element_type().size() as u64,
                buffer.len() as u64,
            );
            let names = parameter
                .name
                .iter()
                .cloned()
                .chain([format!("arg{position}")]);
            buffers.extend(names.map(|name| (name, array)));
        }
    }
    Ok(buffers)
}
