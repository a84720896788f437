//! `waveprobe hipcc`.

use std::ffi::OsString;
use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use super::Global;
use crate::code::SITE_HEADER;
use crate::output::{cannot_write, write_whole};
use crate::rocm::install::{Prefix, Request, cache_dir};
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
        hipcc.args(
            gpu.architectures()
                .map(|arch| format!("--offload-arch={arch}")),
        );
    }
    hipcc.arg("-idirafter").arg(site_header_folder()?);
    let error = hipcc.args(args.arguments).exec();
    Err(Error::environment(format!(
        "cannot run {}/hipcc: {error}",
        bin.display()
    )))
}

/// A folder that holds this version's `waveprobe.h`.
fn site_header_folder() -> Result<PathBuf> {
    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(SITE_HEADER);
    let folder = cache_dir()?.join(format!("include/{hash:016x}"));
    let header = folder.join("waveprobe.h");
    if !header.exists() {
        fs::create_dir_all(&folder)
            .and_then(|()| write_whole(&header, |file| file.write_all(SITE_HEADER.as_bytes())))
            .map_err(|error| cannot_write(&header, &error))?;
    }
    Ok(folder)
}
