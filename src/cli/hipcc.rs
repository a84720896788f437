//! `waveprobe hipcc`.

use std::ffi::OsString;
use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use super::Global;
use crate::agent::platform::places;
use crate::code::SITE_HEADER;
use crate::output::{cannot_write, write_whole};
use crate::rocm::install::{Prefix, Request, Stack, cache_dir, library, notice};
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
    let bin = compiler(global)?;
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

/// The compiler of the stack that `--rocm` names or resembles, or else the first that is installed.
fn compiler(global: &Global) -> Result<PathBuf> {
    let options = global.options();
    let named = options.named_rocm();
    // A ROCm of the user's own runs what our stack of the same major version builds.
    let alike = || {
        let version = library::parse_version(&places::version_under(named?)?)?;
        Stack::of_version(&version[..1])
    };
    let wanted = options.stack().or_else(alike);
    if let Some(named) = named.filter(|named| wanted.is_none() && !named.is_dir()) {
        let stacks = Stack::ALL.map(|stack| stack.to_string()).join(" and ");
        let named = named.display();
        return Err(Error::input(format!(
            "`{named}` is no folder, and `hipcc` builds for ROCm {stacks}"
        )));
    }
    let prefix = Prefix::of(wanted.unwrap_or_default())?;
    if global.setup {
        prefix.install(&Request {
            compiler: true,
            ..Request::default()
        })?;
    }
    let mut others = Prefix::all()?;
    others.retain(|_| options.stack().is_none());
    let mut prefixes = [&prefix].into_iter().chain(&others);
    let found = prefixes.find_map(|prefix| Some((prefix, prefix.compiler_bin()?)));
    let Some((used, bin)) = found else {
        let stack = prefix.stack();
        return Err(Error::environment(format!(
            "the compiler is not installed; run `waveprobe setup --compiler --stack {stack}`"
        )));
    };
    if let Some(named) = named.filter(|_| options.stack().is_none()) {
        notice(format_args!(
            "hipcc passes over {}, and builds against waveprobe's own ROCm {}",
            named.display(),
            used.stack()
        ));
    }
    Ok(bin)
}

/// A folder that holds this version's `waveprobe.h`.
fn site_header_folder() -> Result<PathBuf> {
    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(SITE_HEADER);
    let folder = cache_dir()?.join(format!("include/{hash:016x}"));
    let header = folder.join("waveprobe.h");
    if !header.exists() {
        fs::create_dir_all(&folder).map_err(|error| cannot_write(&header, &error))?;
        write_whole(&header, |file| file.write_all(SITE_HEADER.as_bytes()))?;
    }
    Ok(folder)
}
