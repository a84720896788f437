//! `run --seeds`: the same command under one schedule after another, each in a process of its own.

use std::env;
use std::process::ExitCode;

use crate::agent::child::{Folder, Job, STDERR, STDOUT};
use crate::cli::Global;
use crate::output::Stream;
use crate::rocm::platform::{GpuSpec, Options, SoftGpu};
use crate::{Error, Result};

/// Marks a process that runs one of the schedules.
const ROLE: &str = "seed";

pub(super) fn is_hunted() -> bool {
    Job::of(ROLE).is_some()
}

/// Shows the first run that fails, or else the last, and ends as that did.
pub(super) fn hunt(count: u64, options: &Options, global: &Global) -> Result<ExitCode> {
    let gpu = match options.gpu_spec()? {
        GpuSpec::Software(gpu) => gpu,
        GpuSpec::Auto => SoftGpu::default(),
        GpuSpec::Hardware => {
            return Err(Error::input(
                "--seeds needs the software GPU: hardware has no seed",
            ));
        }
    };
    let first = gpu.seed.unwrap_or(1);
    let last = first.saturating_add(count - 1);
    for seed in first..=last {
        let spec = format!("soft:{}", gpu.clone().with_seed(Some(seed)));
        let mut command = options.clone().gpu(&spec).same_program()?;
        let failed = |error| Error::environment(format!("cannot run seed {seed}: {error}"));
        let folder = Folder::new().map_err(failed)?;
        command.args(env::args_os().skip(1));
        folder.ask(&mut command, ROLE, &()).map_err(failed)?;
        let status = folder.finish(&mut command, true).map_err(failed)?;
        if status.success() && seed < last {
            continue;
        }
        Stream::stderr().put(folder.read(STDERR));
        Stream::stdout().put(folder.read(STDOUT));
        let code = status.code().and_then(|code| u8::try_from(code).ok());
        match code {
            Some(0) => global.print(format_args!("seeds {first} to {last} pass")),
            // Bad input and the like, which no schedule has a part in.
            Some(2 | 77) => {}
            _ => global.print(format_args!(
                "seed {seed} fails ({status}); repeat it with --gpu {spec}"
            )),
        }
        return Ok(code.map_or(ExitCode::FAILURE, ExitCode::from));
    }
    Ok(ExitCode::SUCCESS)
}
