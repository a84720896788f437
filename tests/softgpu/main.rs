//! Whole HIP programs on the software GPU, and AMD's dbgapi on top of it.

#[path = "../common/mod.rs"]
mod common;

mod debugger;
mod faults;
mod machines;
mod rocm7;
mod runtime;
mod schedules;
mod tap;

use common::Finished;

/// The architectures that run code.
const ARCHITECTURES: [&str; 2] = ["gfx90a", "gfx942"];

const OPTIONS: [&str; 3] = ["-O1", "--offload-arch=gfx90a", "--offload-arch=gfx942"];

fn source_of(program: &str) -> String {
    format!("tests/softgpu/programs/{program}.hip")
}

/// Runs one of `programs/` on `soft:GPU`, with `environment` added.
#[track_caller]
fn run_with(
    environment: &[(&str, &str)],
    gpu: &str,
    program: &str,
    arguments: &[&str],
) -> Finished {
    let program = common::build_hip(source_of(program), &OPTIONS);
    let mut command = common::command();
    command.args(["soft", "--gpu", &format!("soft:{gpu}"), "--"]);
    common::finish(
        command
            .arg(program)
            .args(arguments)
            .envs(environment.iter().copied()),
    )
}

#[track_caller]
fn run(gpu: &str, program: &str, arguments: &[&str]) -> Finished {
    run_with(&[], gpu, program, arguments)
}

/// Runs cases that check themselves and print nothing else.
#[track_caller]
fn passes(gpu: &str, program: &str, cases: &[&str]) {
    expect_passed(run(gpu, program, cases), gpu, cases);
}

#[track_caller]
fn expect_passed(finished: Finished, gpu: &str, cases: &[&str]) {
    let expected: String = cases.iter().map(|case| format!("ok {case}\n")).collect();
    let finished = finished.succeeds();
    assert_eq!(
        (finished.stdout, finished.stderr),
        (expected, String::new()),
        "on {gpu}"
    );
}
