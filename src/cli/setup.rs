//! `waveprobe setup`.

use std::path::PathBuf;
use std::process::ExitCode;

use serde_json::json;

use super::Global;
use crate::Result;
use crate::model::doctor::Compiler;
use crate::output::check_writable;
use crate::rocm::install::{Prefix, Request};

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// Also install clang and HIP's headers, for whole HIP programs
    #[arg(long)]
    compiler: bool,
    /// The Debian mirror to fetch from [default: the one in apt's sources]
    #[arg(long, value_name = "URL")]
    debian_mirror: Option<String>,
    /// Also pack the prefix into a tar archive, compressed as its name says
    #[arg(long, value_name = "FILE")]
    export: Option<PathBuf>,
    /// Install from an archive of `--export`, with no network
    #[arg(long, value_name = "FILE", conflicts_with_all = ["export", "debian_mirror"])]
    from: Option<PathBuf>,
}

pub(super) fn compiler_of(prefix: &Prefix) -> Option<Compiler> {
    let bin = prefix.compiler_bin()?;
    let hipcc = bin.join("hipcc");
    Some(Compiler { hipcc, bin })
}

pub(super) fn run(args: Args, global: &Global) -> Result<ExitCode> {
    let prefix = Prefix::locate()?;
    args.export.as_deref().map(check_writable).transpose()?;
    match &args.from {
        Some(archive) => prefix.import(archive, args.compiler)?,
        None => prefix.install(&Request {
            compiler: args.compiler,
            retry: true,
            debian_mirror: args.debian_mirror,
        })?,
    }
    if let Some(archive) = &args.export {
        prefix.export(archive, args.compiler)?;
    }

    let (builds, compiler) = (prefix.dbgapi_builds(), compiler_of(&prefix));
    global.print(format_args!("ROCm           {}", prefix.root().display()));
    for build in &builds {
        global.print(format_args!(
            "dbgapi {:<8}{}",
            build.version,
            build.path.display()
        ));
    }
    if let Some(compiler) = &compiler {
        global.print(format_args!("compiler       {}", compiler.hipcc.display()));
    }
    global.write_json(&json!({
        "rocm": { "path": prefix.root() },
        "dbgapi_installed": builds,
        "compiler": compiler,
    }))?;
    Ok(ExitCode::SUCCESS)
}
