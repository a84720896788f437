//! A comparison of two measurements, for the terminal.

use std::fmt;

use super::labels;
use super::tables::Table;
use crate::model::measure::comparison::{Change, Comparison, Verdict};

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "A: {}\nB: {}", self.before, self.after)?;
        let (names, _) = labels::split_names(self.changes.iter().map(|it| &it.params));
        let row = |it: &Change| {
            let mut row = vec![it.metric.clone()];
            row.extend(
                names
                    .iter()
                    .map(|&name| labels::param(name, it.params.0.get(name))),
            );
            row.extend([it.before, it.after].map(|median| labels::value(median, it.unit)));
            row.push(
                it.change
                    .map_or("-".into(), |it| format!("{:+.1}%", it * 100.0)),
            );
            row.push(match it.p_value {
                p if p < 0.001 => format!("{p:.0e}"),
                p => format!("{p:.3}"),
            });
            row.push(it.verdict.to_string());
            row
        };
        // Changes come last, where they stay in view.
        let mut changes: Vec<_> = self.changes.iter().collect();
        changes.sort_by_key(|it| (it.verdict == Verdict::Worse, it.verdict == Verdict::Better));
        let header = ["metric"]
            .into_iter()
            .chain(names.iter().map(|name| labels::heading(name)));
        let table = Table {
            title: format!("Medians of measure {}", self.experiment),
            header: header
                .chain(["A", "B", "change", "p", "verdict"])
                .map(Into::into)
                .collect(),
            rows: changes.into_iter().map(row).collect(),
            names: 1 + names.len(),
        };
        writeln!(f, "\n{table}")?;
        self.warnings
            .iter()
            .try_for_each(|it| writeln!(f, "warning: {it}"))?;
        write!(
            f,
            "{} worse and {} better by over {}, {} not significantly changed",
            self.count(Verdict::Worse),
            self.count(Verdict::Better),
            labels::round(&format!("{:.3}%", self.threshold * 100.0)),
            self.count(Verdict::Same),
        )?;
        match self.count(Verdict::TooFewSamples) {
            0 => writeln!(f),
            count => writeln!(f, ", {count} with too few samples to judge"),
        }
    }
}
