//! `waveprobe measure`.

mod args;
mod outputs;
mod progress;

use std::process::ExitCode;

pub(super) use self::args::Args;
use self::args::{Common, Experiment};
pub(super) use self::outputs::Outputs;
use self::progress::Progress;
use super::global::write_report;
use super::{Global, INTERRUPTED, print_error};
use crate::Result;
use crate::agent::end;
use crate::measure::{Interrupt, Method, Status, barrier, suspend};
use crate::model::measure::Measurement;
use crate::report::measure::{html, text};
use crate::rocm::platform::Options;

pub(super) fn run(args: Args, global: &Global) -> Result<ExitCode> {
    match args.experiment {
        Experiment::Suspend(args) => {
            let plan = args.plan();
            sweep(
                &args.common,
                global,
                plan.sized(global.options()),
                |method, report| suspend::run(&plan, method, report),
            )
        }
        Experiment::Barrier(args) => {
            let plan = args.plan();
            sweep(
                &args.common,
                global,
                plan.sized(global.options()),
                |method, report| barrier::run(&plan, method, report),
            )
        }
    }
}

fn sweep(
    common: &Common,
    global: &Global,
    options: Options,
    experiment: impl FnOnce(&Method, &mut dyn FnMut(Status)) -> Result<Measurement>,
) -> Result<ExitCode> {
    common.outputs.check()?;
    options.enter()?;
    let method = common.method(Interrupt(end::catch_interrupts()?));
    let mut progress = Progress::new();
    let result = experiment(&method, &mut |status| progress.update(status))?;
    drop(progress);

    // The JSON comes first: everything else can be made from it again.
    let json = global.write_json(&result);
    global.print(text::Text(&result));
    let html = common
        .html
        .iter()
        .try_for_each(|path| write_report(path, html::page(&result)));
    json.and(html).and(common.outputs.write(&result))?;
    Ok(match &result.failure {
        Some(failure) => {
            print_error(failure);
            ExitCode::FAILURE
        }
        None if result.method.interrupted => INTERRUPTED.into(),
        None => ExitCode::SUCCESS,
    })
}
