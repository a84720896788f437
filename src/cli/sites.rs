//! `waveprobe sites`: the sites and barriers in a file. Only a source file needs ROCm.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::Global;
use crate::code::{self, CodeObject, Embedded};
use crate::launch::{self, Feature, Source};
use crate::model::sites::Listing;
use crate::rocm::platform::{GpuSpec, SoftGpu, installation};
use crate::{Error, Result};

const LARGEST_FILE: u64 = 8 << 30;

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// HIP source, a code object, an offload bundle, an executable or a shared library
    file: PathBuf,
    /// Compile a source for this architecture [default: gfx90a], or list only its code in a binary
    #[arg(long, value_name = "ARCH", value_delimiter = ',')]
    arch: Vec<String>,
    /// A source's optimisation level, 0 to 3 [default: 2]
    #[arg(short = 'O', value_name = "LEVEL")]
    opt_level: Option<u8>,
    /// Define a macro in a source
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    defines: Vec<String>,
    /// Look for a source's headers here too
    #[arg(short = 'I', value_name = "DIR")]
    include_dirs: Vec<PathBuf>,
    /// Compile a source with clang's -mFEATURE
    #[arg(short = 'm', value_name = "FEATURE", value_enum)]
    features: Vec<Feature>,
}

pub(super) fn run(args: Args, global: &Global) -> Result<ExitCode> {
    let in_file =
        |error: Error| Error::new(error.kind(), format!("{}: {error}", args.file.display()));
    let embedded = match read_binary(&args.file)? {
        Some(bytes) => select(&args, &bytes).map_err(in_file)?,
        None => compile(&args, global)?,
    };
    let list = |code: Embedded| Ok(CodeObject::parse(code.bytes)?.listing(code.target));
    let listing = Listing {
        environment: (),
        file: args.file.display().to_string(),
        code_objects: embedded
            .into_iter()
            .map(list)
            .collect::<Result<_>>()
            .map_err(in_file)?,
    };
    global.print(&listing);
    global.write_json(&listing)?;
    Ok(ExitCode::SUCCESS)
}

/// The file's contents, or `None` if it does not start like a binary.
fn read_binary(path: &Path) -> Result<Option<Vec<u8>>> {
    let refuse = |why: &dyn std::fmt::Display| {
        Error::input(format!("cannot read {}: {why}", path.display()))
    };
    let metadata = path.metadata().map_err(|error| refuse(&error))?;
    if !metadata.is_file() {
        return Err(refuse(&"it is not a regular file"));
    }
    if metadata.len() > LARGEST_FILE {
        return Err(refuse(&format!(
            "it is over {} GiB, which is the limit",
            LARGEST_FILE >> 30
        )));
    }
    let file = File::open(path).map_err(|error| refuse(&error))?;
    let mut bytes = Vec::new();
    (&file)
        .take(64)
        .read_to_end(&mut bytes)
        .map_err(|error| refuse(&error))?;
    if !code::is_binary(&bytes) {
        return Ok(None);
    }
    (&file)
        .read_to_end(&mut bytes)
        .map_err(|error| refuse(&error))?;
    Ok(Some(bytes))
}

fn select(args: &Args, bytes: &[u8]) -> Result<Vec<Embedded>> {
    if args.opt_level.is_some()
        || !args.defines.is_empty()
        || !args.include_dirs.is_empty()
        || !args.features.is_empty()
    {
        return Err(Error::input(
            "it is compiled already; -O, -D, -I and -m apply to source files",
        ));
    }
    let mut embedded = code::extract(bytes)?;
    let matches = |code: &Embedded, arch: &String| code.arch() == arch || code.target == *arch;
    if let Some(absent) = args
        .arch
        .iter()
        .find(|arch| !embedded.iter().any(|code| matches(code, arch)))
    {
        let present: std::collections::BTreeSet<&str> =
            embedded.iter().map(|code| code.target.as_str()).collect();
        return Err(Error::input(format!(
            "it has no code for {absent}, only for {}",
            Vec::from_iter(present).join(", ")
        )));
    }
    embedded
        .retain(|code| args.arch.is_empty() || args.arch.iter().any(|arch| matches(code, arch)));
    Ok(embedded)
}

fn compile(args: &Args, global: &Global) -> Result<Vec<Embedded>> {
    let mut source = Source::from_file(&args.file)?;
    source = args.opt_level.into_iter().fold(source, Source::opt_level);
    source = args.defines.iter().fold(source, Source::define);
    source = args.include_dirs.iter().fold(source, Source::include_dir);
    source = args.features.iter().copied().fold(source, Source::feature);
    let options = global.options();
    let targets = match options.gpu_spec()? {
        _ if !args.arch.is_empty() => args.arch.clone(),
        GpuSpec::Software(gpu) => gpu.architectures().map(String::from).collect(),
        GpuSpec::Auto | GpuSpec::Hardware => vec![SoftGpu::default().arch()],
    };
    let installation = installation::find(&options)?;
    let build = |target: String| {
        Ok(Embedded {
            bytes: launch::compile_with(&installation, &source, &target)?.into(),
            target,
        })
    };
    targets.into_iter().map(build).collect()
}
