//! The test programs, and shorthands for running them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value as Json;
use tempfile::TempDir;

use crate::common::{self, DEADLINE, Finished, Running};

/// Few compute units make a full GPU cheap.
pub const SMALL: &str = "--gpu soft:gfx90a,cus=4";

pub fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/exec/programs")
        .join(name)
}

/// `hangs.hip` for both architectures.
pub fn hangs_built(level: &str, debug: bool) -> PathBuf {
    let debug = if debug { "-g" } else { "-g0" };
    let options = [
        level,
        debug,
        "--offload-arch=gfx90a",
        "--offload-arch=gfx942",
    ];
    common::build_hip(source("hangs.hip"), &options)
}

pub fn hangs() -> PathBuf {
    hangs_built("-O3", true)
}

/// Its own code is in a compressed bundle.
pub fn process() -> PathBuf {
    common::build_hip(source("process.hip"), &["-O1", "-g", "--offload-compress"])
}

pub fn tutorial() -> PathBuf {
    common::build_hip("tests/softgpu/programs/tutorial.hip", &["-O1", "-g"])
}

/// `file:line` of the one line of a test program that ends with the comment `mark`.
pub fn line(name: &str, mark: &str) -> String {
    let text = fs::read_to_string(source(name)).unwrap();
    let lines = (1..).zip(text.lines());
    let found: Vec<_> = lines
        .filter(|line| line.1.ends_with(&format!("// {mark}")))
        .collect();
    assert_eq!(found.len(), 1, "`{mark}` in {name}");
    format!("{}:{}", name.rsplit('/').next().unwrap(), found[0].0)
}

/// A folder to run `waveprobe` in.
pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// `waveprobe` with these words.
    pub fn command(&self, words: &str) -> Command {
        let mut command = common::command();
        command
            .current_dir(self.0.path())
            .env("GATE", self.path("gate"));
        command.args(words.split_whitespace());
        command
    }

    #[track_caller]
    pub fn run(&self, words: &str) -> Finished {
        common::finish(&mut self.command(words))
    }

    /// `waveprobe exec OPTIONS -- PROGRAM CASES`.
    pub fn exec(&self, options: &str, program: &Path, cases: &str) -> Command {
        let mut command = self.command(&format!("exec {options} --"));
        command.arg(program).args(cases.split_whitespace());
        command
    }

    pub fn open_gate(&self) {
        fs::write(self.path("gate"), "").unwrap();
    }

    #[track_caller]
    pub fn json(&self, name: &str) -> Json {
        serde_json::from_slice(&fs::read(self.path(name)).unwrap()).unwrap()
    }

    /// The names in the folder, sorted.
    pub fn names(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).unwrap();
        let mut names: Vec<_> = entries
            .map(|entry| entry.unwrap().file_name().into_string().unwrap())
            .collect();
        names.sort();
        names
    }
}

/// Runs `waveprobe exec` on a small GPU, unless `options` name another.
#[track_caller]
pub fn exec(options: &str, program: &Path, cases: &str) -> Finished {
    let gpu = if options.contains("--gpu") { "" } else { SMALL };
    common::finish(&mut Scratch::new().exec(&format!("{gpu} {options}"), program, cases))
}

/// Waits until standard error has `text` `count` times.
#[track_caller]
pub fn await_text(running: &Running, text: &str, count: usize) {
    common::wait_until(&format!("it says `{text}`"), || {
        running.stderr().matches(text).count() >= count
    });
}

/// Starts a program that waits for the test, and returns it with the id that the program says it has.
#[track_caller]
pub fn start_waiting(command: &mut Command) -> (Running, u32) {
    let running = Running::start(command);
    await_text(&running, "waiting ", 1);
    let text = running.stderr();
    let pid = text
        .lines()
        .find_map(|line| line.strip_prefix("waiting ")?.parse().ok());
    (running, pid.unwrap())
}

/// Signals a process that the test has started.
pub fn signal(name: &str, pid: u32) {
    let mut kill = Command::new("sh");
    kill.args(["-c", &format!("kill -s {name} {pid}")]);
    Running::start(&mut kill).finish(DEADLINE).succeeds();
}

pub fn list(json: &Json) -> &[Json] {
    json.as_array().unwrap()
}

/// The states in a result's barrier view.
pub fn states(result: &Json) -> Vec<&str> {
    let workgroups = list(&result["barrier"]["workgroups"]).iter();
    workgroups
        .map(|workgroup| workgroup["state"].as_str().unwrap())
        .collect()
}
