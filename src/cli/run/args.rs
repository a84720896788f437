//! The arguments of `waveprobe run`.

use std::path::PathBuf;

use crate::agent::options::ProbeOptions;
use crate::launch::{ArgSpec, Dim, Feature, Mistakes, Module, Source};
use crate::rocm::platform::Platform;
use crate::{Error, Result};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// A built-in scenario, a .hip or .s file, a code object or a capture
    #[arg(value_name = "SCENARIO|FILE", required_unless_present = "list")]
    pub(super) subject: Option<PathBuf>,
    /// Name the built-in scenarios
    #[arg(long, conflicts_with = "subject")]
    pub(super) list: bool,
    #[command(flatten)]
    pub(super) launch: LaunchOptions,
    /// Dynamic LDS for each workgroup
    #[arg(long, value_name = "BYTES")]
    pub(super) lds: Option<u32>,
    /// Launch through HIP, or straight through the HSA runtime, which also takes a cooperative grid that does not fit
    #[arg(long, value_enum, default_value_t = Launcher::Hip)]
    pub(super) launcher: Launcher,
    /// With --launcher hsa: make the grid barrier wait for N arrivals, whatever the grid's size
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=4096))]
    pub(super) gws_count: Option<u32>,
    /// Run under N schedules of the software GPU, from its seed or 1, until one fails
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    pub(super) seeds: Option<u64>,
    /// On hardware too, run what is meant to fault or hang, which may disturb the GPU's other users
    #[arg(long)]
    pub(super) allow_faults: bool,
    #[command(flatten)]
    pub(super) probe: ProbeOptions,
    #[command(flatten)]
    pub(super) script: crate::cli::script::Args,
    /// Hold no workgroup, even in a scenario that does by default
    #[arg(long, conflicts_with = "hold_workgroup")]
    pub(super) no_hold_workgroup: bool,
}

/// How to compile and launch a kernel, which `measure` takes too.
#[derive(Debug, Clone, clap::Args)]
pub(crate) struct LaunchOptions {
    /// The kernel of FILE to launch, if it has several
    #[arg(long, value_name = "NAME")]
    pub(crate) kernel: Option<String>,
    /// The grid, in workgroups
    #[arg(long, value_name = "X[,Y,Z]")]
    pub(super) grid: Option<Dim>,
    /// Each workgroup, in work-items
    #[arg(long, value_name = "X[,Y,Z]")]
    pub(super) block: Option<Dim>,
    /// The kernel's next argument: i32:5, u32[128], f32[64]=iota or u8[]=@FILE; repeatable
    #[arg(long = "arg", value_name = "ARG")]
    pub(super) arguments: Vec<ArgSpec>,
    /// Launch cooperatively [default: if the kernel syncs its grid]
    #[arg(long, overrides_with = "no_cooperative")]
    pub(super) cooperative: bool,
    /// Do not launch cooperatively
    #[arg(long)]
    pub(super) no_cooperative: bool,
    /// The optimisation level [default: 3]
    #[arg(short = 'O', value_name = "LEVEL", value_parser = clap::value_parser!(u8).range(0..=3))]
    pub(super) opt_level: Option<u8>,
    /// Define a macro; repeatable
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    pub(super) defines: Vec<String>,
    /// Look for headers here too; repeatable
    #[arg(short = 'I', value_name = "DIR")]
    pub(super) include_dirs: Vec<PathBuf>,
    /// Compile with clang's -mFEATURE; repeatable
    #[arg(short = 'm', value_name = "FEATURE", value_enum)]
    pub(super) features: Vec<Feature>,
}

impl std::ops::Deref for Args {
    type Target = LaunchOptions;

    fn deref(&self) -> &LaunchOptions {
        &self.launch
    }
}

impl LaunchOptions {
    /// Whether any is given that only a launch of waveprobe's own can follow.
    pub(crate) fn describes_launch(&self) -> bool {
        let has_shape = self.grid.is_some() || self.block.is_some() || !self.arguments.is_empty();
        has_shape || self.cooperative || self.no_cooperative || self.has_compiler_options()
    }

    pub(super) fn has_compiler_options(&self) -> bool {
        self.opt_level.is_some()
            || !self.defines.is_empty()
            || !self.include_dirs.is_empty()
            || !self.features.is_empty()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Launcher {
    Hip,
    Hsa,
}

impl Args {
    /// Has `module` launched as `--launcher` says.
    pub(super) fn with_launcher(&self, module: Module, platform: &Platform) -> Result<Module> {
        let may_hang = self.may_harm(platform);
        match (self.launcher, self.gws_count) {
            (Launcher::Hip, None) => Ok(module),
            (Launcher::Hip, Some(_)) => Err(Error::input("--gws-count needs --launcher hsa")),
            (Launcher::Hsa, Some(_)) if !may_hang => Err(Error::input(
                "--gws-count can hang the GPU; on hardware it needs --allow-faults",
            )),
            (Launcher::Hsa, arrivals) => module.through_hsa(Mistakes {
                oversize: may_hang,
                arrivals,
            }),
        }
    }

    /// Whether the GPU may be made to fault or hang on purpose.
    pub(super) fn may_harm(&self, platform: &Platform) -> bool {
        self.allow_faults || platform.is_software()
    }

    pub(super) fn with_compiler_options(&self, source: Source) -> Source {
        let source = self.opt_level.into_iter().fold(source, Source::opt_level);
        let source = self.features.iter().copied().fold(source, Source::feature);
        let source = self.defines.iter().fold(source, Source::define);
        self.include_dirs.iter().fold(source, Source::include_dir)
    }
}
