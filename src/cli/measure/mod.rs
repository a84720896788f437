//! `waveprobe measure`.

mod args;
mod outputs;
mod progress;

use std::process::ExitCode;

pub(super) use self::args::Args;
use self::args::{Common, Experiment, Own};
pub(super) use self::outputs::Outputs;
use self::progress::Progress;
use super::global::write_report;
use super::{Global, INTERRUPTED, exec, print_error, run};
use crate::agent::end;
use crate::measure::{Interrupt, Method, Status, barrier, own, suspend};
use crate::model::measure::Measurement;
use crate::report::measure::{html, text};
use crate::rocm::platform::ProgramPlatform;
use crate::{Error, Result};

pub(super) fn run(args: Args, global: &Global) -> Result<ExitCode> {
    let status = match args.experiment {
        Experiment::Suspend(args) => {
            let (plan, common) = (args.plan(), &args.common);
            common.outputs.check()?;
            if args.own.is_given()? {
                let lds = args.dynamic_lds()?;
                of_own(&args.own, lds, &own::Plan::Suspend(plan), common, global)
            } else {
                plan.sized(global.options()).enter()?;
                sweep(common, global, |method, report| {
                    suspend::run(&plan, method, report)
                })
            }
        }
        Experiment::Barrier(args) => {
            let (plan, common) = (args.plan(), &args.common);
            common.outputs.check()?;
            if args.own.is_given()? {
                args.check_own()?;
                let plan = own::Plan::Barrier(plan, args.barrier);
                of_own(&args.own, args.lds, &plan, common, global)
            } else if args.barrier.is_some() || args.lds.is_some() {
                Err(Error::input(
                    "--barrier and --lds are for a kernel of your own: name its FILE",
                ))
            } else {
                plan.sized(global.options()).enter()?;
                sweep(common, global, |method, report| {
                    barrier::run(&plan, method, report)
                })
            }
        }
    };
    status.map(ExitCode::from)
}

fn of_own(
    own: &Own,
    lds: Option<u32>,
    plan: &own::Plan,
    common: &Common,
    global: &Global,
) -> Result<u8> {
    if let Some(path) = &own.file {
        let mut file = own::File::new(path, run::launch_of(path, &own.launch, lds, global)?)?;
        let status = sweep(common, global, |method, report| {
            own::run(&mut file, plan, method, report)
        });
        if file.is_in_flight() {
            let status = status.inspect_err(|error| print_error(error));
            end::now(
                status
                    .unwrap_or_else(|error| error.kind().exit_code())
                    .into(),
            );
        }
        return status;
    }
    if own.launch.describes_launch() || lds.is_some() {
        return Err(Error::input(
            "a program launches its kernel itself, so of the launch options only --kernel applies",
        ));
    }
    let mut command = global.options().program(&own.command[0])?;
    let platform = ProgramPlatform::of(&command)?;
    exec::load_tool(command.args(&own.command[1..]), platform.library());
    sweep(common, global, |method, report| {
        let (name, needs_barrier) = (
            own.launch.kernel.as_deref(),
            matches!(plan, own::Plan::Barrier(..)),
        );
        let mut program = own::Program::survey(command, &own.command, name, needs_barrier, method)?;
        own::run(&mut program, plan, &common.of_program(method), report)
    })
}

/// Runs `experiment`, writes every output, and returns the exit status.
fn sweep(
    common: &Common,
    global: &Global,
    experiment: impl FnOnce(&Method, &mut dyn FnMut(Status)) -> Result<Measurement>,
) -> Result<u8> {
    let method = common.method(Interrupt(end::catch_interrupts()?));
    let mut progress = Progress::new();
    let result = experiment(&method, &mut |status| progress.update(status));
    drop(progress);
    let result = match result {
        Err(error) if method.interrupt.is_set() => {
            print_error(error);
            return Ok(INTERRUPTED);
        }
        result => result?,
    };

    // The JSON comes first: everything else can be made from it again.
    let json = global.write_json(&result);
    global.print(text::Text {
        result: &result,
        all: common.all,
    });
    let html = common
        .html
        .iter()
        .try_for_each(|path| write_report(path, html::page(&result)));
    json.and(html).and(common.outputs.write(&result))?;
    let is_changed = result
        .subject
        .as_ref()
        .is_some_and(|it| it.output.was_changed());
    Ok(match &result.failure {
        Some(failure) => {
            print_error(failure);
            1
        }
        None if result.method.interrupted => INTERRUPTED,
        None if is_changed => {
            print_error("the debugger changed the output");
            1
        }
        None => 0,
    })
}
