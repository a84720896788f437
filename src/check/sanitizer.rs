//! Builds of dbgapi with AddressSanitizer or UndefinedBehaviorSanitizer.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::child::Report;
use crate::agent::child::STDERR;
use crate::agent::platform::library::Elf;
use crate::agent::platform::variable_of;
use crate::model::suite::{Finding, Status};
use crate::rocm::platform::DBGAPI_VARIABLE;
use crate::{Error, Result};

/// A sanitizer adds the process id.
const LOG: &str = "sanitizer";
const REPORT_LINES: usize = 16;

/// Each sanitizer's variable, and the options that the user's own come after. A case ends without
/// an exit, and ROCm's runtime reserves addresses in the gap, and handles some faults itself.
const OPTIONS: [(&str, &str); 2] = [
    (
        "ASAN_OPTIONS",
        "detect_leaks=0:protect_shadow_gap=0:handle_segv=0:handle_sigbus=0:alloc_dealloc_mismatch=0",
    ),
    ("UBSAN_OPTIONS", "print_stacktrace=1"),
];

/// Makes the sanitizers of `command`'s dbgapi work, and write their reports into `folder`.
pub(super) fn prepare(command: &mut Command, folder: &Path) -> Result<()> {
    for (variable, ours) in OPTIONS {
        let mut options = OsString::from(format!("{ours}:"));
        options.push(variable_of(command, variable));
        options.push(":log_path=\"");
        options.push(folder.join(LOG));
        options.push("\"");
        command.env(variable, options);
    }

    let dbgapi = PathBuf::from(variable_of(command, DBGAPI_VARIABLE));
    let Some(elf) = Elf::read(&dbgapi)
        .ok()
        .filter(|elf| elf.imports("__asan_init"))
    else {
        return Ok(());
    };
    // It replaces `malloc`, so it has to be in the process before everything else.
    let mut preloaded = variable_of(command, "LD_PRELOAD");
    if let Some(runtime) = elf.needed().into_iter().find(|name| name.contains("asan")) {
        // It looks for `__cxa_throw` only as it starts, and dbgapi throws for every error.
        preloaded = [runtime.into(), "libstdc++.so.6".into(), preloaded].join(":".as_ref());
    } else if !preloaded.to_string_lossy().contains("asan") {
        return Err(Error::input(format!(
            "{} was built with AddressSanitizer but not linked to it; link it with -shared-libasan, \
             or name that runtime in LD_PRELOAD",
            dbgapi.display()
        )));
    }
    command.env("LD_PRELOAD", preloaded);
    Ok(())
}

/// The text of a report in `folder`.
fn report_in(folder: &Path) -> Option<String> {
    let files = fs::read_dir(folder)
        .ok()?
        .flatten()
        .map(|entry| entry.path());
    // GCC's UBSan ignores its `log_path` when it is linked beside AddressSanitizer.
    let logs =
        files.filter(|file| file.file_stem() == Some(LOG.as_ref()) || file.ends_with(STDERR));
    let texts =
        logs.filter_map(|file| Some(String::from_utf8_lossy(&fs::read(file).ok()?).into_owned()));
    { texts }.find(|text| text.lines().any(is_error))
}

/// A sanitizer's warnings about itself go to the same file. And cases pass numbers that name no
/// constant on purpose, since the header says what becomes of them.
fn is_error(line: &str) -> bool {
    let is_ours = line.contains("not a valid value for type 'amd_dbgapi_");
    (line.contains("ERROR: ") && line.contains("Sanitizer"))
        || (line.contains("runtime error: ") && !is_ours)
}

/// Fails the current case of the process that has `folder`, if a sanitizer has reported.
pub(super) fn judge(folder: &Path, report: &mut Report) {
    let Some(text) = report_in(folder) else {
        return;
    };
    let lines = text.lines().skip_while(|line| !is_error(line));
    report.status = Status::Fail;
    report.evidence.reason = None;
    report.evidence.output = lines.take(REPORT_LINES).map(str::to_owned).collect();
    let first = &report.evidence.output[0];
    // AddressSanitizer begins with the process id.
    let observed = first
        .split_once("ERROR: ")
        .map_or(&**first, |(_, rest)| rest);
    let finding = Finding::new("a sanitizer's report", "none", observed);
    report.evidence.findings.insert(0, finding);
}
