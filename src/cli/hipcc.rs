//! `waveprobe hipcc`.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use super::Global;
use crate::rocm::install::{Prefix, Request};
use crate::rocm::platform::GpuSpec;
use crate::{Error, Result};

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// Sources, and options for clang
    #[arg(
        required = true,
        trailing_var_arg = true,
        allow_hyphen_values = true,
        value_name = "ARGS"
    )]
    arguments: Vec<OsString>,
}

pub(super) fn run(args: Args, global: &Global) -> Result<ExitCode> {
    global.refuse_json("hipcc")?;
    let prefix = Prefix::locate()?;
    if global.setup {
        prefix.install(&Request {
            compiler: true,
            ..Request::default()
        })?;
    }
    let bin = prefix.compiler_bin().ok_or_else(|| {
        Error::environment("the compiler is not installed; run `waveprobe setup --compiler`")
    })?;

    let mut hipcc = Command::new(bin.join("hipcc"));
    let names_arch =
        |argument: &OsString| argument.to_string_lossy().starts_with("--offload-arch=");
    if let GpuSpec::Software(gpu) = global.options().gpu_spec()?
        && !args.arguments.iter().any(names_arch)
    {
        hipcc.arg(format!("--offload-arch={}", gpu.arch));
    }
    let error = hipcc.args(args.arguments).exec();
    Err(Error::environment(format!(
        "cannot run {}/hipcc: {error}",
        bin.display()
    )))
}
