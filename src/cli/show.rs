//! `waveprobe show`: render a saved result again.

use std::path::PathBuf;
use std::process::ExitCode;

use super::Global;
use super::global::write_report;
use super::inspect::{self, Selection};
use super::measure::Outputs;
use super::saved::Saved;
use crate::report::escape::Markup;
use crate::report::page::Page;
use crate::report::{audit, measure, suite};
use crate::{Error, Result};

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// A saved result, a capture, or ROCr's gpucore.PID; `-` is standard input
    file: PathBuf,
    /// The host's core that goes with a gpucore.PID [default: the one beside it]
    #[arg(long, value_name = "FILE")]
    host_core: Option<PathBuf>,
    /// Print everything, however long
    #[arg(long)]
    all: bool,
    /// Write one self-contained page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    measured: Outputs,
    #[command(flatten)]
    checked: super::check::Reports,
    #[command(flatten)]
    selection: Selection,
}

/// Exits 0 whatever the result says: showing it has succeeded.
pub(super) fn run(args: Args, global: &Global) -> Result<ExitCode> {
    args.measured.check()?;
    let excess = args.selection.excess(args.all, global);
    let saved = super::corefile::load(&args.file, args.host_core.as_deref(), excess, global)?;
    match &saved {
        Saved::Measure(result) => args.measured.write(result)?,
        other if args.measured.any() => {
            return Err(Error::input(format!(
                "--csv, --svg and --trace need a result of `measure`, and this is one of `{}`",
                other.command()
            )));
        }
        _ => {}
    }
    args.checked.write_saved(&saved)?;
    let is_whole = !args.selection.apply(&saved, args.all, global)?;
    if is_whole {
        global.print(text(&saved, args.all));
        inspect::print_registers(&saved, args.all, global)?;
        global.write_json(&saved)?;
    }
    if let Some(path) = &args.html {
        write_report(path, html(&saved, args.all))?;
    }
    Ok(ExitCode::SUCCESS)
}

pub(super) fn text(saved: &Saved, all: bool) -> String {
    match saved {
        Saved::Measure(result) => measure::text::Text { result, all }.to_string(),
        Saved::Run(outcome) => inspect::text(outcome, None, all),
        Saved::Capture(capture) => inspect::text(&capture.outcome, Some(capture), all),
        Saved::Sites(listing) => listing.to_string(),
        Saved::Doctor(findings) => findings.to_string(),
        Saved::Check(result) => suite::text(result, all),
        Saved::Audit(audit) => audit::Text { audit, all }.to_string(),
    }
}

pub(super) fn html(saved: &Saved, all: bool) -> String {
    match saved {
        Saved::Measure(result) => measure::html::page(result),
        Saved::Run(outcome) => inspect::html(outcome, None, all),
        Saved::Capture(capture) => inspect::html(&capture.outcome, Some(capture), all),
        Saved::Sites(_) | Saved::Check(_) | Saved::Audit(_) | Saved::Doctor(_) => Page {
            title: &format!("waveprobe {}", saved.command()),
            subtitle: "",
            style: "",
            body: format_args!("<pre>{}</pre>", Markup(text(saved, true))),
        }
        .to_string(),
    }
}
