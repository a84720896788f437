//! A result of `run` or `exec` as a page: the verdict, and the grid coloured by barrier state.

use std::fmt;

use indexmap::IndexMap;

use super::barrier;
use super::dump::{Diagnosis, Group};
use super::escape::Markup;
use super::page::Page;
use super::waits::Drawing;
use crate::model::barrier::WorkgroupView;
use crate::model::dispatch::Coordinates;
use crate::model::outcome::Outcome;

/// The colours are Okabe and Ito's, which stay apart under colour blindness.
const STYLE: &str = "\
.grid { display: flex; flex-wrap: wrap; gap: 3px; margin-bottom: 3px; }
.grid i, .legend i { display: inline-block; width: 16px; height: 16px; border-radius: 2px; }
.legend { display: flex; flex-wrap: wrap; gap: .3rem 1.2rem; margin: .6rem 0; }
.legend i { margin-right: .35rem; vertical-align: -3px; }
.grid-barrier { background: #0072b2; }
.workgroup-barrier { background: #56b4e9; }
.running { background: #009e73; }
.held { background: #e69f00; }
.exited { background: #d55e00; }
.not-started { background: #fff; box-shadow: inset 0 0 0 1px #5a6470; }
.unknown { background: #b8bec6; }
.blamed { outline: 2px solid #1c2128; outline-offset: -1px; }
";

/// `rest` is the text that follows the drawing.
pub fn page(outcome: &Outcome, rest: &str) -> String {
    let dumped = outcome.dump.as_ref().map(|dump| &dump.verdict);
    // A run goes on after a barrier view or a SIGQUIT, and may end with another verdict.
    let earlier = dumped.filter(|&verdict| *verdict != outcome.verdict);
    let earlier = earlier.map(|verdict| {
        let diagnosis = Markup(Diagnosis(verdict, &verdict.kind));
        format!("<h2>When the waves were read</h2>\n<pre>{diagnosis}</pre>\n")
    });
    let blamed = &dumped.unwrap_or(&outcome.verdict).workgroups;
    let page = Page {
        title: &format!("waveprobe: {}", outcome.headline()),
        subtitle: &outcome.environment.to_string(),
        style: STYLE,
        body: format_args!(
            "<pre>{}</pre>\n{}{}{}{}<h2>Result</h2>\n<pre>{}</pre>",
            Markup(Diagnosis(&outcome.verdict, &outcome.headline())),
            earlier.unwrap_or_default(),
            Drawing(dumped.unwrap_or(&outcome.verdict)),
            Grids(&outcome.barrier.workgroups, blamed),
            Groups(outcome),
            Markup(rest)
        ),
    };
    page.to_string()
}

/// The workgroups, and those to blame.
struct Grids<'a>(&'a [WorkgroupView], &'a [[u32; 3]]);

impl fmt::Display for Grids<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Each dispatch's workgroups are in order, so the next starts where the order breaks.
        let order = |workgroup: &WorkgroupView| [2, 1, 0].map(|axis| workgroup.id[axis]);
        let grids: Vec<_> = (self
            .0
            .chunk_by(|a, b| a.gpu == b.gpu && order(a) < order(b)))
        .collect();
        // A verdict does not say of which grid its workgroups are.
        let blamed = self.1.iter().filter(|_| grids.len() == 1);
        let blamed: std::collections::HashSet<_> = blamed.collect();
        for grid in grids {
            writeln!(
                f,
                "<h2>Workgroups on GPU {}</h2>\n<p class=\"legend\">",
                grid[0].gpu
            )?;
            let mut counts = IndexMap::new();
            for workgroup in grid {
                *counts.entry(workgroup.state).or_insert(0_usize) += 1;
            }
            for (state, count) in counts {
                writeln!(f, "<span><i class=\"{state}\"></i>{count} {state}</span>")?;
            }
            if !blamed.is_empty() {
                writeln!(f, "<span><i class=\"blamed\"></i>to blame</span>")?;
            }
            writeln!(f, "</p>")?;
            for row in grid.chunk_by(|a, b| a.id[1..] == b.id[1..]) {
                writeln!(f, "<div class=\"grid\">")?;
                for workgroup in row {
                    let (id, state) = (Coordinates(workgroup.id), workgroup.state);
                    let blame = if blamed.contains(&workgroup.id) {
                        " blamed"
                    } else {
                        ""
                    };
                    let waves = Markup(barrier::waves(workgroup));
                    writeln!(
                        f,
                        "<i class=\"{state}{blame}\" title=\"{id}: {state}\n{waves}\"></i>"
                    )?;
                }
                writeln!(f, "</div>")?;
            }
        }
        Ok(())
    }
}

struct Groups<'a>(&'a Outcome);

impl fmt::Display for Groups<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let groups = self.0.dump.iter().flat_map(|dump| dump.groups());
        for (index, (spot, waves)) in groups.enumerate() {
            let group = Group {
                spot,
                waves: &waves,
                with_code: true,
            };
            let text = group.to_string();
            let (heading, rest) = text.split_once('\n').unwrap_or_default();
            let start = if index == 0 {
                "<h2>Waves</h2>\n<details open>"
            } else {
                "<details>"
            };
            let (heading, rest) = (Markup(heading), Markup(rest));
            writeln!(
                f,
                "{start}<summary>{heading}</summary><pre>{rest}</pre></details>"
            )?;
        }
        Ok(())
    }
}
