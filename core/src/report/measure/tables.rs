//! The tables that the terminal and the page both show.

use std::collections::HashMap;
use std::fmt;

use comfy_table::{CellAlignment, presets};

use super::labels;
use crate::model::measure::metric::*;
use crate::model::measure::{Experiment, Measurement, Series};
use crate::report::escape::{Markup, Terminal};

pub(super) struct Table {
    pub(super) title: String,
    pub(super) header: Vec<String>,
    pub(super) rows: Vec<Vec<String>>,
    /// The first columns, which name a row. The others are figures.
    pub(super) names: usize,
}

/// A title; whether the first metric is given with its distribution; and the metrics.
type Layout = (&'static str, bool, &'static [Metric]);

const SUSPEND: &[Layout] = &[
    (
        "Stop, read and resume every wave",
        true,
        &[CYCLE, VS_BARE, VS_BATCHED],
    ),
    (
        "What a cycle asks of the driver",
        false,
        &[WAVES_SEEN, SUSPENDS, IOCTLS, BYTES_SAVED],
    ),
    (
        "Where a cycle's time goes",
        false,
        &[
            SUSPEND_IOCTL,
            RESUME_IOCTL,
            DBGAPI,
            LIST,
            STOP,
            EVENTS,
            READ,
            RESUME,
            OWN,
        ],
    ),
    (
        "Latencies within a cycle",
        false,
        &[FIRST_STOP_EVENT, LAST_STOP_EVENT, FIRST_INSTRUCTION],
    ),
    (
        "Queue suspension alone, and wave discovery",
        true,
        &[QUEUE_CYCLE, FIRST_DISCOVERY, DISCOVERY],
    ),
];

const BARRIER: &[Layout] = &[
    (
        "Barrier completion",
        true,
        &[COMPLETION, ARRIVAL_SKEW, RELEASE_SKEW],
    ),
    ("Delay net of the hold", true, &[NET_DELAY, TOTAL, SUSPENDS]),
    (
        "The end of a hold",
        true,
        &[RESUME_TO_RELEASE, WAVES_HELD, RELEASED_IN_HOLD],
    ),
    (
        "A barrier in a loop",
        true,
        &[PASS, VS_NONE, SUSPENDS_PER_PASS],
    ),
];

/// For a kernel of the user's own.
const OWN_SUSPEND: &[Layout] = &[
    (
        "Stop, read and resume every wave",
        true,
        &[CYCLE, WAVES_SEEN, SUSPENDS, VS_BARE, VS_BATCHED],
    ),
    (
        "The kernel's time",
        true,
        &[KERNEL_TIME, DELAY, BREAKPOINT_COST],
    ),
];

const OWN_BARRIER: &[Layout] = &[
    (
        "The kernel's time",
        true,
        &[KERNEL_TIME, WAVES_HELD, SUSPENDS],
    ),
    (
        "The kernel's delay",
        true,
        &[DELAY, NET_DELAY, BREAKPOINT_COST],
    ),
    (
        "The stamped barrier",
        true,
        &[
            BARRIER_TIME,
            BARRIER_DELAY,
            COMPLETION,
            ARRIVAL_SKEW,
            RELEASE_SKEW,
        ],
    ),
];

/// Ends the heading of a ratio that is taken within each round.
const PAIRED: &str = " (paired)";

pub(super) fn tables(result: &Measurement) -> Vec<Table> {
    let layouts = match (result.experiment, &result.subject) {
        (Experiment::Suspend, None) => SUSPEND,
        (Experiment::Barrier, None) => BARRIER,
        (Experiment::Suspend, Some(_)) => OWN_SUSPEND,
        (Experiment::Barrier, Some(_)) => OWN_BARRIER,
    };
    let series = result.series.iter();
    let index: HashMap<_, _> = series
        .map(|it| ((it.metric.as_str(), it.params.clone()), it))
        .collect();
    let table = |&(title, spread, metrics): &Layout| {
        let leads: Vec<&Series> = result.of(metrics[0].name).collect();
        let (varying, fixed) = labels::split_names(leads.iter().map(|it| &it.params));
        let find = |metric: &Metric, lead: &Series| {
            index.get(&(metric.name, lead.params.clone())).copied()
        };
        let present = |metric: &&Metric| leads.iter().any(|lead| find(metric, lead).is_some());
        let others: Vec<_> = metrics[1..].iter().filter(present).collect();

        let mut header = vec!["GPU"];
        header.extend(varying.iter().map(|name| labels::heading(name)));
        header.push(metrics[0].name);
        header.extend(["95% CI", "p95", "p99"].into_iter().filter(|_| spread));
        let mut header: Vec<String> = header.into_iter().map(Into::into).collect();
        header.extend(others.iter().map(|metric| match metric.unit {
            Unit::Ratio => format!("{}{PAIRED}", metric.name),
            _ => metric.name.into(),
        }));
        let row = |lead: &&Series| {
            let mut row = vec![labels::gpu(lead.gpu).to_owned()];
            row.extend(
                varying
                    .iter()
                    .map(|&name| labels::param(name, lead.params.0.get(name))),
            );
            row.push(labels::value(lead.median, lead.unit));
            if spread {
                row.push(labels::interval(lead.ci95, lead.unit));
                row.extend([lead.p95, lead.p99].map(|it| labels::value(it, lead.unit)));
            }
            let median = |metric| find(metric, lead).map(|it| labels::value(it.median, it.unit));
            row.extend(
                others
                    .iter()
                    .map(|metric| median(metric).unwrap_or("-".into())),
            );
            row
        };
        let title = match labels::point(&leads.last()?.params, &fixed) {
            fixed if fixed.is_empty() => title.into(),
            fixed => format!("{title} ({fixed})"),
        };
        Some(Table {
            title,
            header,
            rows: leads.iter().map(row).collect(),
            names: 1 + varying.len(),
        })
    };
    layouts.iter().filter_map(table).collect()
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let visible = |cells: &[String]| {
            cells
                .iter()
                .map(|it| Terminal(it).to_string())
                .collect::<Vec<_>>()
        };
        let mut table = comfy_table::Table::new();
        table
            .load_style(presets::NOTHING)
            .set_header(visible(&self.header));
        table.add_rows(self.rows.iter().map(|row| visible(row)));
        for column in table.column_iter_mut().skip(self.names) {
            column.set_cell_alignment(CellAlignment::Right);
        }
        writeln!(f, "{}", self.title)?;
        table
            .lines()
            .try_for_each(|line| writeln!(f, " {}", line.trim_end()))
    }
}

impl Table {
    /// The table without its title. A metric's heading explains itself when pointed at.
    pub(super) fn write_html(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let class = |column| {
            if column < self.names {
                ""
            } else {
                " class=\"number\""
            }
        };
        write!(f, "<div class=\"scroll\"><table><thead><tr>")?;
        for (column, name) in self.header.iter().enumerate() {
            write!(f, "<th{}", class(column))?;
            if let Some(metric) = ALL
                .iter()
                .find(|it| it.name == name.trim_end_matches(PAIRED) && column >= self.names)
            {
                write!(f, " title=\"{}\"", Markup(metric.meaning))?;
            }
            write!(f, ">{}</th>", Markup(name))?;
        }
        writeln!(f, "</tr></thead><tbody>")?;
        for row in &self.rows {
            write!(f, "<tr>")?;
            for (column, cell) in row.iter().enumerate() {
                write!(f, "<td{}>{}</td>", class(column), Markup(cell))?;
            }
            writeln!(f, "</tr>")?;
        }
        writeln!(f, "</tbody></table></div>")
    }
}
