//! `waveprobe doctor`.
//!
//! Each finding is printed as it is made, so that a library that crashes or hangs is the one after
//! the last line.

mod examine;
mod libraries;

use std::process::ExitCode;

use super::Global;
use super::setup::{adjustment_of, compiler_of};
use crate::model::doctor::{Check, Findings, Status};
use crate::report::doctor::Inventory;
use crate::rocm::install::Prefix;
use crate::rocm::platform::installation;
use crate::{ErrorKind, Result};

#[derive(Debug, clap::Args)]
pub(super) struct Args {}

/// The findings so far, and where they are printed.
struct Doctor<'a> {
    global: &'a Global,
    findings: Findings,
}

impl Doctor<'_> {
    /// Records a check's result: a value with its description, or why there is none.
    fn check<T>(&mut self, name: &str, result: Result<(T, String)>) -> Option<T> {
        let (value, status, detail) = match result {
            Ok((value, detail)) => (Some(value), Status::Pass, detail),
            Err(error) if error.kind() == ErrorKind::Unsupported => {
                (None, Status::Unsupported, error.to_string())
            }
            Err(error) => (None, Status::Fail, error.to_string()),
        };
        let name = name.into();
        let check = Check {
            name,
            status,
            detail,
        };
        self.global.print(&check);
        self.findings.checks.push(check);
        value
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
    let platform = doctor.check("platform", described);
    let root = platform.map(|platform| platform.installation().root.as_path());
    let mut stacks = Prefix::all().unwrap_or_default();
    let in_use = stacks.iter().find(|prefix| Some(prefix.root()) == root);
    if let Some(adjustment) = in_use.and_then(adjustment_of) {
        doctor.check("glibc", Ok(((), adjustment)));
    }
    if let Some(platform) = platform {
        examine::everything(&mut doctor, platform)?;
    }

    doctor.findings.dbgapi_installed = installation::dbgapi_installed();
    // The compiler of the stack in use comes first.
    stacks.sort_by_key(|prefix| Some(prefix.root()) != root);
    doctor.findings.compiler = stacks.iter().find_map(compiler_of);
    doctor.findings.cache = crate::rocm::install::cache_dir().ok();
    global.print(format_args!("\n{}", Inventory(&doctor.findings)));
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
