//! A measurement as one page.

use std::fmt;

use super::figures::{Section, figures};
use super::plot::WIDE;
use super::tables::{Table, tables};
use super::{answer, prose};
use crate::model::environment::GpuKind;
use crate::model::measure::metric;
use crate::model::measure::{Experiment, Measurement};
use crate::report::escape::Markup;
use crate::report::page::Page;

const STYLE: &str = "\
.answer { font-size: 1.08rem; }
.answer li { margin: .35rem 0; }
.figures { display: flex; flex-wrap: wrap; gap: 1rem 1.5rem; }
figure { margin: 0; max-width: 100%; }
figure.wide { flex-basis: 100%; overflow-x: auto; }
figure svg { display: block; max-width: 100%; height: auto; }
figure.wide svg { min-width: 42rem; }
details { margin: .6rem 0; }
summary { font-weight: 600; }
table { margin: .5rem 0 1rem; font-size: .88rem; }
tbody tr:hover { background: var(--panel); }
.note p { margin: .3rem 0; }
";

pub fn page(result: &Measurement) -> String {
    let Measurement {
        experiment,
        environment,
        method,
        ..
    } = result;
    Page {
        title: match experiment {
            Experiment::Suspend => "What suspension costs",
            Experiment::Barrier => "What suspension does to a barrier",
        },
        subtitle: &format!(
            "waveprobe measure {experiment} on {environment}, {}",
            method.started
        ),
        style: STYLE,
        body: Body(result),
    }
    .to_string()
}

struct Body<'a>(&'a Measurement);

fn paragraphs(f: &mut fmt::Formatter<'_>, tag: &str, lines: &[String]) -> fmt::Result {
    lines
        .iter()
        .try_for_each(|line| writeln!(f, "<{tag}>{}</{tag}>", Markup(line)))
}

impl fmt::Display for Body<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let result = self.0;
        writeln!(f, "<ul class=\"answer\">")?;
        paragraphs(f, "li", &answer::answer(result))?;
        writeln!(f, "</ul>\n<ul>")?;
        paragraphs(f, "li", &prose::findings(result))?;
        writeln!(f, "</ul>")?;
        if result.environment.gpu.kind == GpuKind::Software {
            writeln!(
                f,
                "<div class=\"note\"><p><strong>These figures come from the software GPU.</strong> \
                 ROCr, HIP and dbgapi are AMD's own; the driver and the device are a model.</p>"
            )?;
            paragraphs(f, "p", &prose::transfer(result))?;
            writeln!(f, "</div>")?;
        }
        for caution in prose::cautions(result) {
            writeln!(f, "<p class=\"warn\">Note: {}.</p>", Markup(caution))?;
        }
        write_figures(f, result)?;
        if let Some(table) = prose::observations(result) {
            writeln!(f, "<h2>{}</h2>", Markup(&table.title))?;
            table.write_html(f)?;
        }
        writeln!(f, "<h2>Tables</h2>")?;
        for table in tables(result).into_iter().chain([glossary(result)]) {
            writeln!(f, "<details><summary>{}</summary>", Markup(&table.title))?;
            table.write_html(f)?;
            writeln!(f, "</details>")?;
        }
        writeln!(f, "<h2>Method</h2>")?;
        paragraphs(f, "p", &prose::method(result))?;
        paragraphs(f, "p", &[prose::machine(result)])
    }
}

fn write_figures(f: &mut fmt::Formatter<'_>, result: &Measurement) -> fmt::Result {
    let figures = figures(result);
    let mut sections = [
        (Section::Cost, "Cost against waves"),
        (Section::Timelines, "Timelines"),
        (Section::Distributions, "Distributions"),
    ];
    if result.experiment == Experiment::Barrier {
        sections.swap(0, 1);
    }
    for (section, title) in sections {
        let mut figures = figures.iter().filter(|it| it.section == section).peekable();
        if figures.peek().is_some() {
            writeln!(f, "<h2>{title}</h2>\n<div class=\"figures\">")?;
            for figure in figures {
                let class = if figure.picture.width >= WIDE {
                    " class=\"wide\""
                } else {
                    ""
                };
                writeln!(
                    f,
                    "<figure id=\"{}\"{class}>{}</figure>",
                    figure.name,
                    figure.picture.element("")
                )?;
            }
            writeln!(f, "</div>")?;
        }
    }
    Ok(())
}

fn glossary(result: &Measurement) -> Table {
    let rows = metric::ALL.iter().filter_map(|metric| {
        let carries_over = result.of(metric.name).next()?.carries_over;
        Some(vec![
            metric.name.into(),
            metric.meaning.into(),
            carries_over.to_string(),
        ])
    });
    Table {
        title: "What each metric means".into(),
        header: ["metric", "meaning", "carries over from the software GPU"]
            .map(Into::into)
            .into(),
        rows: rows.collect(),
        names: 3,
    }
}
