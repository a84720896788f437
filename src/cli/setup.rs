//! `waveprobe setup`.

use std::path::PathBuf;
use std::process::ExitCode;

use serde_json::{Value, json};

use super::Global;
use crate::Result;
use crate::agent::platform::places;
use crate::model::doctor::Compiler;
use crate::rocm::install::{Prefix, Request, Stack, archive, glibc};

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// Which ROCm to install, 6.3 or 7.2; repeatable [default: 6.3]
    #[arg(long = "stack", value_name = "VERSION")]
    stacks: Vec<Stack>,
    /// Also install clang and HIP's headers, for whole HIP programs
    #[arg(long)]
    compiler: bool,
    /// The Debian mirror to fetch from [default: the one in apt's sources]
    #[arg(long, value_name = "URL")]
    debian_mirror: Option<String>,
    /// Also pack the stacks into a tar archive, compressed as its name says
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

/// What was done to the prefix's files for the sake of an old glibc, if anything.
pub(super) fn adjustment_of(prefix: &Prefix) -> Option<String> {
    let (count, version) = (prefix.adjusted().len(), glibc::version());
    (count > 0).then(|| {
        format!(
            "{count} of Debian's files were adjusted to load on an older glibc (here {version}): \
             they call the older forms of strtol, scanf and fmod"
        )
    })
}

pub(super) fn run(args: Args, global: &Global) -> Result<ExitCode> {
    let mut stacks = args.stacks;
    if stacks.is_empty() && args.from.is_none() {
        stacks.push(global.options().stack().unwrap_or_default());
    }
    stacks.sort();
    stacks.dedup();
    let request = Request {
        compiler: args.compiler,
        retry: true,
        debian_mirror: args.debian_mirror,
    };
    match &args.from {
        Some(file) => stacks = archive::import(&stacks, file, args.compiler)?,
        None => (stacks.iter()).try_for_each(|&stack| Prefix::of(stack)?.install(&request))?,
    }
    if let Some(file) = &args.export {
        archive::export(&stacks, file, args.compiler)?;
    }

    let report = |&stack: &Stack| Ok(report(&Prefix::of(stack)?, global));
    let all = stacks.iter().map(report).collect::<Result<Vec<_>>>()?;
    let first = &all[0];
    global.write_json(&json!({
        "rocm": first["rocm"],
        "dbgapi_installed": first["dbgapi_installed"],
        "compiler": first["compiler"],
        "stacks": all,
    }))?;
    Ok(ExitCode::SUCCESS)
}

/// Prints what a prefix holds, and returns the same as JSON.
fn report(prefix: &Prefix, global: &Global) -> Value {
    let (root, builds, compiler) = (prefix.root(), prefix.dbgapi_builds(), compiler_of(prefix));
    let version = places::version_under(root).unwrap_or_else(|| prefix.stack().to_string());
    global.print(format_args!("ROCm {version:<10}{}", root.display()));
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
    if let Some(adjustment) = adjustment_of(prefix) {
        global.print(format_args!("note           {adjustment}"));
    }
    json!({
        "stack": prefix.stack().to_string(),
        "rocm": { "path": root, "version": version },
        "dbgapi_installed": builds,
        "compiler": compiler,
        "adjusted": prefix.adjusted(),
    })
}
