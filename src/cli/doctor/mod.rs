//! `waveprobe doctor`.
//!
//! Each finding is printed as it is made, so that a library that crashes or hangs is the one after
//! the last line.

mod examine;
mod libraries;

use std::path::PathBuf;
use std::process::ExitCode;

use serde::Serialize;

use super::Global;
use super::setup::Compiler;
use crate::model::environment::{Dbgapi, Environment};
use crate::rocm::install::Prefix;
use crate::rocm::platform::Installation;
use crate::{ErrorKind, Result};

#[derive(Debug, clap::Args)]
pub(super) struct Args {}

#[derive(Default, Serialize)]
struct Findings {
    /// `None` if the examination did not come as far as a GPU.
    environment: Option<Environment>,
    checks: Vec<Check>,
    gpus: Vec<examine::GpuFacts>,
    libraries: Vec<libraries::Loaded>,
    r_version: Option<i32>,
    dbgapi_installed: Vec<Dbgapi>,
    compiler: Option<Compiler>,
    cache: Option<PathBuf>,
}

#[derive(Serialize)]
struct Check {
    name: &'static str,
    status: Status,
    detail: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Pass,
    Fail,
    /// A limit of the GPU, which nothing can mend.
    Unsupported,
}

/// The findings so far, and where they are printed.
struct Doctor<'a> {
    global: &'a Global,
    findings: Findings,
}

impl Doctor<'_> {
    /// Records a check's result: a value with its description, or why there is none.
    fn check<T>(&mut self, name: &'static str, result: Result<(T, String)>) -> Option<T> {
        let (value, status, detail) = match result {
            Ok((value, detail)) => (Some(value), Status::Pass, detail),
            Err(error) if error.kind() == ErrorKind::Unsupported => {
                (None, Status::Unsupported, error.to_string())
            }
            Err(error) => (None, Status::Fail, error.to_string()),
        };
        let mark = match status {
            Status::Pass => "ok",
            Status::Fail => "FAILED",
            Status::Unsupported => "no",
        };
        self.global
            .print(format_args!("{mark:<7}{name:<13}{detail}"));
        self.findings.checks.push(Check {
            name,
            status,
            detail,
        });
        value
    }

    fn print_inventory(&self) {
        let (findings, mut lines) = (&self.findings, Vec::new());
        for gpu in &findings.gpus {
            lines.push(gpu.to_string());
        }
        for library in &findings.libraries {
            lines.push(library.to_string());
        }
        let versions: Vec<&str> = findings
            .dbgapi_installed
            .iter()
            .map(|b| &*b.version)
            .collect();
        if !versions.is_empty() {
            lines.push(format!(
                "--dbgapi takes a file, or one of: {}",
                versions.join(", ")
            ));
        }
        lines.push(match &findings.compiler {
            Some(compiler) => format!("whole HIP programs: {}", compiler.hipcc.display()),
            None => "whole HIP programs: `waveprobe setup --compiler` installs a compiler".into(),
        });
        lines.extend(findings.environment.as_ref().map(ToString::to_string));
        self.global.print(format_args!("\n{}", lines.join("\n")));
    }
}

pub(super) fn run(_args: Args, global: &Global) -> Result<ExitCode> {
    let platform = match global.options().enter() {
        Err(error) if error.kind() == ErrorKind::Input => return Err(error),
        entered => entered,
    };
    let mut doctor = Doctor {
        global,
        findings: Findings::default(),
    };
    let described = platform.map(|platform| (platform, examine::describe(platform)));
    if let Some(platform) = doctor.check("platform", described) {
        examine::everything(&mut doctor, platform)?;
    }

    doctor.findings.dbgapi_installed = Installation::dbgapi_installed();
    doctor.findings.compiler = Prefix::locate().ok().as_ref().and_then(Compiler::of);
    doctor.findings.cache = crate::rocm::install::cache_dir().ok();
    doctor.print_inventory();
    global.write_json(&doctor.findings)?;
    let healthy = doctor
        .findings
        .checks
        .iter()
        .all(|check| check.status != Status::Fail);
    Ok(if healthy {
        ExitCode::SUCCESS
    } else {
        super::exit_code(ErrorKind::Environment)
    })
}
