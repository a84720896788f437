//! `run --seeds`: the same command under one schedule after another, each in a process of its own.

use std::env;
use std::io::{self, Write};
use std::process::{ExitCode, Output, Stdio};

use crate::cli::Global;
use crate::rocm::platform::{GpuSpec, Options, SoftGpu};
use crate::{Error, Result};

/// Marks a process that runs one of the schedules.
const HUNTED_VARIABLE: &str = "WAVEPROBE_HUNTED";

pub(super) fn is_hunted() -> bool {
    env::var_os(HUNTED_VARIABLE).is_some()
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
        let spec = format!(
            "soft:{}",
            SoftGpu {
                seed: Some(seed),
                ..gpu.clone()
            }
        );
        let mut command = options.clone().gpu(&spec).same_program()?;
        command
            .args(env::args_os().skip(1))
            .env(HUNTED_VARIABLE, "1")
            .stdin(Stdio::null());
        let Output {
            status,
            stdout,
            stderr,
        } = command
            .output()
            .map_err(|error| Error::environment(format!("cannot run seed {seed}: {error}")))?;
        if status.success() && seed < last {
            continue;
        }
        // A reader that has gone must not cost the exit code.
        let _ = (
            io::stderr().write_all(&stderr),
            io::stdout().write_all(&stdout),
        );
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
