//! Describes a launch, checks it and starts it.

use super::release::InFlight;
use super::{Arg, Dim, Module, Running, arg, direct, limits};
use crate::agent::refusal;
use crate::code::Kernel;
use crate::rocm::hip::{Dispatch, Stream};
use crate::{Error, Result};

/// A kernel with its geometry and arguments, from [`Module::launch`]. It can be started many times.
///
/// The grid and the block are 1 until they are set. Mistakes are reported by [`start`](Self::start).
#[derive(Debug, Clone)]
#[must_use = "nothing runs until `start`"]
pub struct Launch {
    module: Module,
    pub(crate) kernel: String,
    pub(crate) grid: Dim,
    pub(crate) block: Dim,
    pub(crate) lds: u32,
    cooperative: Option<bool>,
    args: Vec<Arg>,
    /// Memory that the arguments point into without owning it.
    pub(super) kept: Vec<super::Buffer>,
    /// How it differs from the launch that it repeats.
    pub(crate) notes: Vec<String>,
}

impl Launch {
    pub(super) fn new(module: &Module, kernel: &str) -> Self {
        Self {
            module: module.clone(),
            kernel: kernel.to_owned(),
            grid: 1.into(),
            block: 1.into(),
            lds: 0,
            cooperative: None,
            args: Vec::new(),
            kept: Vec::new(),
            notes: Vec::new(),
        }
    }

    /// Sets the number of workgroups.
    pub fn grid(mut self, grid: impl Into<Dim>) -> Self {
        self.grid = grid.into();
        self
    }

    /// Sets the number of work-items in each workgroup.
    pub fn block(mut self, block: impl Into<Dim>) -> Self {
        self.block = block.into();
        self
    }

    /// Sets the bytes of dynamic LDS (`extern __shared__`) for each workgroup.
    pub fn lds(mut self, bytes: u32) -> Self {
        self.lds = bytes;
        self
    }

    /// Overrides the default, which is a cooperative launch if the kernel syncs its grid.
    pub fn cooperative(mut self, cooperative: bool) -> Self {
        self.cooperative = Some(cooperative);
        self
    }

    /// Appends an argument.
    pub fn arg(self, arg: impl Into<Arg>) -> Self {
        self.args([arg])
    }

    /// Appends several arguments.
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<Arg>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Checks the launch and starts it, without waiting for the kernel.
    ///
    /// A GPU's cooperative launches share one queue, so each runs after the one before has ended.
    pub fn start(&self) -> Result<Running> {
        refusal::explaining(|| self.queue())
    }

    fn queue(&self) -> Result<Running> {
        if self.module.direct().is_some() {
            self.check()?;
            return direct::start(std::slice::from_ref(self), false);
        }
        let (mut dispatch, cooperative) = (self.dispatch()?, self.is_cooperative()?);
        let (stream, in_flight) = (self.module.gpu().stream()?, InFlight::begin());
        stream.launch(&mut dispatch, cooperative)?;
        Running::follow(vec![self.clone()], vec![(stream, in_flight)])
    }

    pub(crate) fn module(&self) -> &Module {
        &self.module
    }

    /// The same launch of a fresh copy of its code, whose variables have their first values.
    pub(crate) fn reloaded(&self) -> Result<Self> {
        let code = crate::code::CodeObject::parse(self.module.code().bytes().clone())?;
        Ok(Self {
            module: Module::load(self.module.gpu(), code)?,
            ..self.clone()
        })
    }

    pub(crate) fn arguments(&self) -> &[Arg] {
        &self.args
    }

    /// The kernel's metadata.
    pub(crate) fn metadata(&self) -> Result<&Kernel> {
        self.module.code().find_kernel(&self.kernel)
    }

    pub(crate) fn is_cooperative(&self) -> Result<bool> {
        let kernel = self.metadata()?;
        Ok(self
            .cooperative
            .unwrap_or_else(|| self.module.code().may_sync_grid(kernel)))
    }

    /// What may go wrong although the launch is allowed.
    pub(crate) fn warning(&self) -> Option<String> {
        let (kernel, _) = self.metadata().ok().zip(self.module.direct())?;
        direct::warning(self.module.code(), kernel).map(Into::into)
    }

    /// Reports what [`start`](Self::start) would refuse.
    pub(crate) fn check(&self) -> Result<()> {
        arg::check(self.module.gpu(), self.metadata()?, &self.args)?;
        self.check_geometry()
    }

    /// [`check`](Self::check), leaving out the arguments.
    pub(crate) fn check_geometry(&self) -> Result<()> {
        let (gpu, kernel) = (self.module.gpu(), self.metadata()?);
        limits::check_workgroup(gpu, kernel, self.block, self.lds)?;
        limits::check_grid(self.grid, self.block)?;
        if !self.is_cooperative()? {
            return Ok(());
        }
        if !gpu.supports_cooperative() {
            let (index, arch) = (gpu.index(), gpu.arch());
            return Err(Error::unsupported(format!(
                "GPU {index}, a {arch}, has no cooperative launch"
            )));
        }
        if self
            .module
            .direct()
            .is_some_and(|direct| direct.mistakes.oversize)
        {
            return Ok(());
        }
        let each = self
            .module
            .occupancy(&kernel.symbol, self.block, self.lds)?;
        let units = gpu.cooperative_compute_units();
        limits::check_residency(gpu, kernel, [self.grid, self.block], each, units)
    }

    fn dispatch(&self) -> Result<Dispatch<'_>> {
        self.check()?;
        let kernel = self.metadata()?;
        let args: Vec<&[u8]> = self.args.iter().map(Arg::as_bytes).collect();
        let function = self.module.function(kernel)?;
        Ok(Dispatch::new(
            function,
            kernel
                .explicit_args()
                .map(|argument| argument.size as usize),
            [self.grid.0, self.block.0],
            self.lds,
            &args,
        ))
    }
}

/// Starts one cooperative launch on each of several GPUs, as a multi-grid that `this_multi_grid()`
/// can sync. The grids' ranks follow the order given. This does not wait for the kernels.
pub fn start_together(launches: impl IntoIterator<Item = Launch>) -> Result<Running> {
    let launches: Vec<Launch> = launches
        .into_iter()
        .map(|launch| launch.cooperative(true))
        .collect();
    refusal::explaining(|| queue_together(launches))
}

fn queue_together(launches: Vec<Launch>) -> Result<Running> {
    if launches.is_empty() {
        return Err(Error::input(
            "a multi-device launch needs at least one launch",
        ));
    }
    let gpus: Vec<_> = launches.iter().map(|launch| launch.module.gpu()).collect();
    for (rank, gpu) in gpus.iter().enumerate() {
        let index = gpu.index();
        if gpus[..rank].contains(gpu) {
            return Err(Error::input(format!(
                "a multi-device launch has two grids on GPU {index}"
            )));
        }
        if !gpu.supports_multi_device() {
            return Err(Error::unsupported(format!(
                "GPU {index} has no multi-device launch"
            )));
        }
    }
    // Everything is checked first: HIP would start the early grids, and leave them waiting for ever.
    let dispatches = launches
        .iter()
        .map(Launch::dispatch)
        .collect::<Result<Vec<_>>>()?;
    if launches
        .iter()
        .any(|launch| launch.module.direct().is_some())
    {
        return direct::start(&launches, true);
    }
    let leases = gpus
        .iter()
        .map(|gpu| Ok((gpu.stream()?, InFlight::begin())));
    let leases = leases.collect::<Result<Vec<_>>>()?;
    let mut grids: Vec<_> = leases
        .iter()
        .map(|(stream, _)| **stream)
        .zip(dispatches)
        .collect();
    let launched = Stream::launch_together(&mut grids);
    // Even after a failure, a stream is busy until whatever did start has ended.
    let running = Running::follow(launches.clone(), leases);
    launched?;
    running
}
