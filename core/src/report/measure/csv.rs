//! A measurement as CSV: one row for each series, with its samples in the last column.

use std::fmt;

use indexmap::IndexSet;

use super::labels;
use crate::model::measure::Measurement;

pub struct Csv<'a>(pub &'a Measurement);

/// Quotes as RFC 4180 does, and keeps a spreadsheet from taking the text for a formula.
fn text(text: impl fmt::Display) -> String {
    let mut text = text.to_string();
    if text.starts_with(['=', '+', '-', '@', '\t', '\r']) {
        text.insert(0, '\'');
    }
    if text.contains([',', ';', '"', '\n', '\r']) {
        text = format!("\"{}\"", text.replace('"', "\"\""));
    }
    text
}

impl fmt::Display for Csv<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Measurement {
            series,
            environment,
            ..
        } = self.0;
        let names: IndexSet<_> = series.iter().flat_map(|it| it.params.0.keys()).collect();
        write!(f, "gpu,arch,dbgapi,metric,")?;
        names
            .iter()
            .try_for_each(|name| write!(f, "{},", text(name)))?;
        writeln!(
            f,
            "unit,carries_over,n,median,ci95_low,ci95_high,p95,p99,samples"
        )?;
        for it in series {
            let (arch, dbgapi) = (
                text(&environment.gpu.arch),
                text(&environment.dbgapi.version),
            );
            write!(
                f,
                "{},{arch},{dbgapi},{},",
                labels::gpu(it.gpu),
                text(&it.metric)
            )?;
            for &name in &names {
                write!(
                    f,
                    "{},",
                    it.params.0.get(name).map(text).unwrap_or_default()
                )?;
            }
            write!(f, "{},{},{},", it.unit, it.carries_over, it.samples.len())?;
            let figures = [it.median, it.ci95[0], it.ci95[1], it.p95, it.p99];
            figures
                .iter()
                .try_for_each(|figure| write!(f, "{figure},"))?;
            // In brackets, so that a spreadsheet does not try to add up negative ones.
            let samples: Vec<_> = it.samples.iter().map(f64::to_string).collect();
            writeln!(f, "[{}]", samples.join(" "))?;
        }
        Ok(())
    }
}
