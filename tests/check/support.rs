//! Running `check`, on the real dbgapi or on one with a fault put in.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::time::Duration;

use serde_json::Value;

use crate::common::{Finished, Running, command, finish, waveprobe};

/// The whole suite may share two cores with another run of it, and compile its kernels too.
const DEADLINE: Duration = Duration::from_secs(900);

pub fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

/// `waveprobe check` with the words of `args`, on the software GPU unless they say otherwise.
pub fn check(args: &str) -> Command {
    let mut command = command();
    command
        .env("WAVEPROBE_GPU", "soft")
        .arg("check")
        .args(args.split_whitespace());
    command
}

/// [`check`] on a dbgapi with one of the faults of `sabotage.c`.
pub fn sabotaged(fault: &str, args: &str) -> Command {
    let mut command = check(args);
    command
        .env("SABOTAGE", fault)
        .arg("--dbgapi")
        .arg(saboteur());
    command
}

/// Runs `command` with its JSON on standard output, and so its text on standard error.
pub fn run(command: &mut Command) -> Finished {
    // The long form runs the whole suite, on several chips and beside other tests.
    let deadline = DEADLINE * crate::common::scale(1, 5);
    Running::start(command.args(["--json", "-"])).finish(deadline)
}

/// The installed 0.77.
pub fn real() -> &'static Path {
    static PATH: OnceLock<PathBuf> = OnceLock::new();
    PATH.get_or_init(|| {
        let doctor = waveprobe(["doctor", "--gpu", "soft", "--json", "-"])
            .succeeds()
            .json();
        doctor["environment"]["dbgapi"]["path"]
            .as_str()
            .unwrap()
            .into()
    })
}

/// The folder of the installed header, as Debian lays it out.
pub fn headers() -> PathBuf {
    real().ancestors().nth(3).unwrap().join("include")
}

/// Its name needs quoting in a shell, and escaping in XML.
pub fn saboteur() -> &'static Path {
    static PATH: OnceLock<PathBuf> = OnceLock::new();
    PATH.get_or_init(|| {
        let library = Path::new(env!("CARGO_TARGET_TMPDIR")).join("it's <sabotaged>.so");
        build_saboteur(&library, &[]);
        library
    })
}

pub fn build_saboteur(library: &Path, options: &[&str]) {
    let mut cc = Command::new("cc");
    cc.args(options);
    cc.args(["-shared", "-fPIC", "-std=gnu11", "-Wall", "-Werror", "-I"])
        .arg(headers());
    cc.arg(source("tests/check/sabotage.c"))
        .arg("-Wl,--no-as-needed")
        .arg(real());
    cc.args(["-Xlinker", "-rpath", "-Xlinker"])
        .arg(real().parent().unwrap());
    finish(cc.arg("-o").arg(library)).succeeds();
}

pub fn cases(result: &Value) -> &[Value] {
    result["cases"].as_array().unwrap()
}

pub fn names(list: &Value) -> Vec<&str> {
    let list = list.as_array().unwrap().iter();
    list.map(|case| case["name"].as_str().unwrap()).collect()
}

/// The names of the cases with this status, sorted.
pub fn with_status<'a>(result: &'a Value, status: &str) -> Vec<&'a str> {
    let found = cases(result).iter().filter(|case| case["status"] == status);
    let mut names: Vec<_> = found.map(|case| case["name"].as_str().unwrap()).collect();
    names.sort_unstable();
    names
}
