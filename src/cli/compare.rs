//! `waveprobe compare`: what changed between two saved results.

use std::path::PathBuf;
use std::process::ExitCode;

use super::saved::Saved;
use super::{Global, inspect};
use crate::model::measure::Measurement;
use crate::model::measure::comparison::Verdict;
use crate::model::stops::Excess;
use crate::{Error, Result, measure};

/// What counts as a change in a measurement, without `--fail-over`.
const THRESHOLD: f64 = 0.1;

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// The earlier result
    #[arg(value_name = "A")]
    before: PathBuf,
    /// The later result, of the same command
    #[arg(value_name = "B")]
    after: PathBuf,
    /// Exit 1 if a measurement is significantly worse in B by more than this, such as 10%
    #[arg(long, value_name = "PERCENT", value_parser = fraction)]
    fail_over: Option<f64>,
    /// The metrics to judge [default: the headline ones]
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    metric: Vec<String>,
}

pub(super) fn run(args: Args, global: &Global) -> Result<ExitCode> {
    let load = |path| Saved::load(path, Excess::Spool);
    let (before, after) = (load(&args.before)?, load(&args.after)?);
    match (&before, &after) {
        (Saved::Measure(before), Saved::Measure(after)) => {
            measurements(before, after, &args, global)
        }
        _ if args.fail_over.is_some() || !args.metric.is_empty() => Err(Error::input(
            "--fail-over and --metric are for two results of `measure`",
        )),
        (Saved::Check(before), Saved::Check(after)) => super::check::compare(before, after, global),
        _ => match inspect::side(&before).zip(inspect::side(&after)) {
            Some((before, after)) => inspect::compare(before, after, global),
            None => Err(incomparable(&args, &before, &after)),
        },
    }
}

fn measurements(
    before: &Measurement,
    after: &Measurement,
    args: &Args,
    global: &Global,
) -> Result<ExitCode> {
    let threshold = args.fail_over.unwrap_or(THRESHOLD);
    let comparison = measure::compare(before, after, threshold, &args.metric)?;
    global.print(&comparison);
    global.write_json(&comparison)?;
    match args.fail_over {
        Some(_) if comparison.count(Verdict::Worse) > 0 => Ok(ExitCode::FAILURE),
        Some(_) if comparison.count(Verdict::TooFewSamples) == comparison.changes.len() => {
            Err(Error::input(
                "there are too few samples for any change to be significant; measure with --reps 3 or more",
            ))
        }
        _ => Ok(ExitCode::SUCCESS),
    }
}

fn fraction(text: &str) -> Result<f64, &'static str> {
    let percent = text
        .strip_suffix('%')
        .and_then(|it| it.trim().parse::<f64>().ok());
    let percent = percent.filter(|it| it.is_finite() && *it >= 0.0);
    percent
        .map(|it| it / 100.0)
        .ok_or("expected a percentage with its sign, such as 10%")
}

fn incomparable(args: &Args, before: &Saved, after: &Saved) -> Error {
    let (a, b) = (before.command(), after.command());
    Error::input(if a == b {
        format!(
            "`compare` takes results of `run`, `exec`, `check` or `measure`, and these are of `{a}`"
        )
    } else {
        format!(
            "cannot compare {}, a result of `{a}`, with {}, a result of `{b}`",
            args.before.display(),
            args.after.display()
        )
    })
}
