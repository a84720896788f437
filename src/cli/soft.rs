//! `waveprobe soft`.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::ExitCode;

use super::Global;
use crate::rocm::platform::GpuSpec;
use crate::{Error, Result};

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// The program, and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

/// Becomes the program, so its status and its signals need no passing on.
pub(super) fn run(args: Args, global: &Global) -> Result<ExitCode> {
    global.refuse_json("soft")?;
    let options = global.options();
    let options = match options.gpu_spec()? {
        GpuSpec::Software(_) => options,
        GpuSpec::Auto => options.gpu("soft"),
        GpuSpec::Hardware => {
            return Err(Error::input(
                "`soft` runs on the software GPU, but the GPU is set to `hw`",
            ));
        }
    };
    let (program, arguments) = args.command.split_first().expect("clap requires a program");
    let error = options.program(program)?.args(arguments).exec();
    Err(Error::input(format!(
        "cannot run {}: {error}",
        program.display()
    )))
}
