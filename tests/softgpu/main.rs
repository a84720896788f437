//! Whole HIP programs on the software GPU, and AMD's dbgapi on top of it.

#[path = "../common/mod.rs"]
mod common;

mod debugger;
mod faults;
mod machines;
mod runtime;
mod schedules;
mod tap;

use common::Finished;

/// The architectures that run code.
const ARCHITECTURES: [&str; 2] = ["gfx90a", "gfx942"];

/// Runs one of `programs/` on `soft:GPU`, with `environment` added.
#[track_caller]
fn run_with(
    environment: &[(&str, &str)],
    gpu: &str,
    program: &str,
    arguments: &[&str],
) -> Finished {
    let options = ["-O1", "--offload-arch=gfx90a", "--offload-arch=gfx942"];
    let program = common::build_hip(format!("tests/softgpu/programs/{program}.hip"), &options);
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
    let expected: String = cases.iter().map(|case| format!("ok {case}\n")).collect();
    let finished = run(gpu, program, cases).succeeds();
    assert_eq!(
        (finished.stdout, finished.stderr),
        (expected, String::new()),
        "on {gpu}"
    );
}
