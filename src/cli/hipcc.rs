//! `waveprobe hipcc`.

use std::ffi::OsString;
use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use super::Global;
use crate::agent::platform::places;
use crate::code::SITE_HEADER;
use crate::launch::{Source, assembly};
use crate::output::{cannot_write, write_whole};
use crate::rocm::install::{Prefix, Request, Stack, cache_dir, library, notice};
use crate::rocm::platform::{GpuSpec, SoftGpu};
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
    if let Some(mut clang) = assembler(&args.arguments, &bin, global)? {
        let error = clang.exec();
        return Err(Error::environment(format!(
            "cannot run {}/clang: {error}",
            bin.display()
        )));
    }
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

/// What makes a code object of assembly files. Asked for HIP's device code alone, clang would take
/// them for the host's, and succeed without writing anything.
fn assembler(arguments: &[OsString], bin: &Path, global: &Global) -> Result<Option<Command>> {
    const DEVICE_ONLY: [&str; 3] = ["--genco", "--offload-device-only", "--cuda-device-only"];
    let words = Vec::from_iter(arguments.iter().map(|it| it.to_string_lossy()));
    let is_input = |&index: &usize| {
        !words[index].starts_with('-')
            && (index == 0 || !["-o", "-MF", "-MT", "-include"].contains(&&*words[index - 1]))
    };
    let inputs = |endings: &[&str]| {
        let has = |&index: &usize| endings.iter().any(|it| words[index].ends_with(it));
        (0..words.len()).filter(is_input).find(has)
    };
    let is_device_only = words.iter().any(|word| DEVICE_ONLY.contains(&&**word));
    let Some(first) = inputs(&[".s", ".S"]).filter(|_| is_device_only) else {
        return Ok(None);
    };
    if inputs(&[".hip", ".cpp", ".cc", ".cxx", ".cu"]).is_some() {
        return Err(Error::input(
            "--genco takes either assembly or HIP sources, not both",
        ));
    }
    let named = words
        .iter()
        .filter_map(|it| it.strip_prefix("--offload-arch="));
    let mut targets = Vec::from_iter(named.flat_map(|it| it.split(',')).map(String::from));
    if targets.is_empty() {
        let source = Source::from_file(&arguments[first])?;
        let declared = assembly::declared_target(&source.text()).map(String::from);
        targets.extend(match (declared, global.options().gpu_spec()?) {
            (Some(target), _) => Some(target),
            (None, GpuSpec::Software(gpu)) => gpu.architectures().next().map(String::from),
            (None, _) => Some(SoftGpu::default().arch()),
        });
    }
    let [target] = &targets[..] else {
        return Err(Error::input(
            "assembly is for one architecture; give one --offload-arch",
        ));
    };
    let mut clang = Command::new(bin.join("clang"));
    clang.args([
        "--no-default-config",
        "--target=amdgcn-amd-amdhsa",
        "-nogpulib",
        "-Qunused-arguments",
    ]);
    clang.arg(format!("-mcpu={target}")).arg("-B").arg(bin);
    let is_kept = |word: &str| !DEVICE_ONLY.contains(&word) && !word.starts_with("--offload-arch=");
    clang.args(arguments.iter().filter(|it| is_kept(&it.to_string_lossy())));
    Ok(Some(clang))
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
