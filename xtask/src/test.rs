//! Everything that CI runs. It needs only Cargo, and the package clients that set-up needs.

use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;

use serde_json::Value;

use crate::workspace::{self, cargo, run as must_pass};
use crate::{Result, bindings};

/// Makes the tests that have a short and a long form take the long one.
const LONG: (&str, &str) = ("WAVEPROBE_LONG", "1");
const THREADS: &str = "RUST_TEST_THREADS";
const CLIPPY: &str =
    "clippy --locked --workspace --all-targets --features waveprobe-fuzz/program -- -D warnings";

/// Runs all steps that can run, so that one run shows every failure.
pub fn run(long: bool) -> Result {
    let mut steps = Steps::default();
    steps.run("format", || must_pass(&mut cargo("fmt --all --check")));
    let programs = steps.run("build", build);
    // Set-up spends much of its time waiting for downloads, so the lints run beside it.
    let prefix = std::thread::scope(|scope| {
        let set_up = (programs.as_deref()).map(|programs| scope.spawn(|| set_up(programs)));
        steps.run("clippy", || must_pass(&mut cargo(CLIPPY)));
        steps.run("check", || must_pass(&mut cargo("check --locked")));
        let set_up = set_up?;
        steps.run("the rest of set-up", || {
            Ok(set_up.join().map_err(|_| "set-up panicked")??)
        })
    });
    if let (Some(programs), Some(prefix)) = (programs, prefix) {
        run_built(&mut steps, &programs, long);
        // Last, since it sets a variable that makes Cargo rebuild bindgen.
        steps.run("bindings", || bindings::check(&prefix));
    }
    steps.finish()
}

/// The stress tests at full length, one at a time so that their figures mean something.
pub fn stress() -> Result {
    let tests = "test --locked --test stress";
    let mut command = cargo(&format!("{tests} -- --nocapture --test-threads 1"));
    must_pass(command.envs([LONG]))
}

/// Returns the prefix of the default stack.
fn set_up(programs: &[Program]) -> std::result::Result<PathBuf, String> {
    let waveprobe = programs
        .iter()
        .find(|p| p.kind == "bin" && p.name == "waveprobe");
    let waveprobe = waveprobe.ok_or("Cargo built no waveprobe")?;
    workspace::set_up_with(&mut Command::new(&waveprobe.path)).map_err(|error| error.to_string())
}

fn run_built(steps: &mut Steps, programs: &[Program], long: bool) {
    steps.run("tests", || {
        let mut tests = cargo("test --locked --workspace --no-fail-fast");
        if std::env::var_os(THREADS).is_none() {
            // Many tests spend their time waiting for a watchdog, so one more keeps the cores busy.
            let cores = std::thread::available_parallelism().map_or(1, usize::from);
            tests.env(THREADS, (cores + 1).to_string());
        }
        must_pass(tests.envs(long.then_some(LONG)))
    });
    for example in programs.iter().filter(|program| program.kind == "example") {
        steps.run(&format!("example {}", example.name), || {
            must_pass(Command::new(&example.path).current_dir(workspace::root()))
        });
    }
    if long {
        steps.run("benchmarks, once each", || {
            must_pass(&mut cargo("test --locked --workspace --bench *"))
        });
    }
}

struct Program {
    kind: String,
    name: String,
    path: PathBuf,
}

/// Builds what `cargo test` builds, and returns the programs that are not test harnesses.
fn build() -> Result<Vec<Program>> {
    let build = "test --locked --workspace --no-run --message-format json-render-diagnostics";
    let messages = workspace::output(&mut cargo(build))?;
    let program = |line: &str| {
        let message: Value = serde_json::from_str(line).ok()?;
        let program = Program {
            kind: message["target"]["kind"][0].as_str()?.into(),
            name: message["target"]["name"].as_str()?.into(),
            path: message["executable"].as_str()?.into(),
        };
        (message["profile"]["test"] == false).then_some(program)
    };
    Ok(messages.lines().filter_map(program).collect())
}

#[derive(Default)]
struct Steps {
    summary: Vec<String>,
    failed: Vec<String>,
}

impl Steps {
    fn run<T>(&mut self, name: &str, step: impl FnOnce() -> Result<T>) -> Option<T> {
        eprintln!("\n== {name}");
        let start = Instant::now();
        let result = step().inspect_err(|error| {
            eprintln!("error: {error}");
            self.failed.push(name.to_owned());
        });
        let verdict = if result.is_ok() { "ok" } else { "FAILED" };
        self.summary.push(format!(
            "{verdict:<7}{:>4} s  {name}",
            start.elapsed().as_secs()
        ));
        result.ok()
    }

    fn finish(self) -> Result {
        eprintln!("\n{}", self.summary.join("\n"));
        if self.failed.is_empty() {
            Ok(())
        } else {
            Err(format!("failed: {}", self.failed.join(", ")).into())
        }
    }
}
