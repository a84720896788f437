//! The files that `measure` writes, and that `show` writes again.

use std::fs;
use std::path::{Path, PathBuf};

use crate::cli::global::write_report;
use crate::model::measure::Measurement;
use crate::output::{cannot_write, check_writable};
use crate::report::measure::{csv, figures, trace};
use crate::{Error, Result};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Output")]
pub(crate) struct Outputs {
    /// Write every series of a measurement as CSV
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    /// Write each plot into this folder, or all of them into one FILE.svg
    #[arg(long, value_name = "DIR|FILE.svg")]
    svg: Option<PathBuf>,
    /// Write the timelines as a trace for Perfetto
    #[arg(long, value_name = "FILE", visible_alias = "perfetto")]
    trace: Option<PathBuf>,
}

fn is_one_file(svg: &Path) -> bool {
    !svg.is_dir()
        && svg
            .extension()
            .is_some_and(|it| it.eq_ignore_ascii_case("svg"))
}

impl Outputs {
    pub(crate) fn any(&self) -> bool {
        self.csv.is_some() || self.svg.is_some() || self.trace.is_some()
    }

    /// Refuses a bad place for the plots now, rather than after the sweep.
    pub(crate) fn check(&self) -> Result<()> {
        match &self.svg {
            Some(folder) if folder.is_dir() => check_writable(&folder.join("plot.svg")),
            Some(path) if path.exists() && !is_one_file(path) => Err(Error::input(format!(
                "cannot write plots into {}: it is not a folder",
                path.display()
            ))),
            // A folder can be made wherever a file can.
            Some(path) => check_writable(&path.components().collect::<PathBuf>()),
            None => Ok(()),
        }
    }

    /// Writes all that can be written, and reports the first failure.
    pub(crate) fn write(&self, result: &Measurement) -> Result<()> {
        let csv = self
            .csv
            .iter()
            .try_for_each(|path| write_report(path, csv::Csv(result)));
        let trace = self
            .trace
            .iter()
            .try_for_each(|path| write_report(path, trace::trace(result)));
        let svg = self
            .svg
            .iter()
            .try_for_each(|path| write_plots(path, result));
        csv.and(trace).and(svg)
    }
}

fn write_plots(path: &Path, result: &Measurement) -> Result<()> {
    let figures = figures::figures(result);
    if is_one_file(path) {
        return write_report(path, figures::stacked(&figures));
    }
    fs::create_dir_all(path).map_err(|error| cannot_write(path, &error))?;
    let write = |figure: &figures::Figure| {
        write_report(&path.join(format!("{}.svg", figure.name)), &figure.picture)
    };
    figures.iter().try_for_each(write)
}
