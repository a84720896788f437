//! Who waits for what, drawn: waiters on the left, and an arrow to what each of them waits for.

use std::fmt;

use indexmap::IndexSet;

use super::dump::Stretches;
use super::escape::Markup;
use crate::model::outcome::Verdict;
use crate::model::wait::{Number, Waiters};

const STYLE: &str = "\
.waits { max-width: 100%; height: auto; font-size: 13px; }
.waits rect { fill: #f5f7f9; stroke: #5a6470; rx: 4px; }
.waits .waiter rect { stroke: #0072b2; }
.waits .culprit rect { stroke: #d55e00; stroke-width: 2; }
.waits path { fill: none; stroke: #5a6470; }
";

const MOST_ARROWS: usize = 24;
/// In pixels: a box, the distance between rows, and where the second column starts.
const WIDTH: usize = 380;
const HEIGHT: usize = 44;
const PITCH: usize = 56;
const RIGHT: usize = 600;
/// What fits in a box, in characters. A box's title has all of it.
const LONGEST: usize = 54;

/// A box's two lines.
type Lines = [String; 2];

struct Arrow {
    from: Lines,
    label: String,
    to: Lines,
    is_blamed: bool,
}

pub(super) struct Drawing<'a>(pub(super) &'a Verdict);

impl Drawing<'_> {
    fn arrow(&self, wait: &Waiters) -> Arrow {
        let word = (wait.symbol.clone()).or(wait.address.map(|address| address.to_string()));
        let holds = wait.value.map(|value| format!("holds {}", Number(value)));
        let unnamed = if wait.barrier {
            "the grid barrier"
        } else {
            "no word that is known"
        };
        Arrow {
            from: [
                format!("{} at {}", wait.kernel, wait.source),
                Stretches(&wait.workgroups).to_string(),
            ],
            label: (wait
                .until
                .iter()
                .map(|until| format!("until it is {until}")))
            .collect(),
            to: [
                word.unwrap_or_else(|| unnamed.into()),
                holds.unwrap_or_default(),
            ],
            is_blamed: wait
                .workgroups
                .first()
                .is_some_and(|id| self.0.workgroups.contains(id)),
        }
    }
}

fn draw_box(
    f: &mut fmt::Formatter<'_>,
    (x, row): (usize, usize),
    class: &str,
    lines: &Lines,
) -> fmt::Result {
    let (y, title) = (row * PITCH + 2, Markup(lines.join("\n")));
    write!(f, r#"<g class="{class}"><title>{title}</title>"#)?;
    write!(
        f,
        r#"<rect x="{x}" y="{y}" width="{WIDTH}" height="{HEIGHT}"/>"#
    )?;
    for (down, line) in [18, 36].into_iter().zip(lines) {
        let mut text: String = line.chars().take(LONGEST).collect();
        text.extend((text.len() < line.len()).then_some('…'));
        write!(
            f,
            r#"<text x="{}" y="{}">{}</text>"#,
            x + 10,
            y + down,
            Markup(text)
        )?;
    }
    writeln!(f, "</g>")
}

impl fmt::Display for Drawing<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Verdict { waits, queued, .. } = self.0;
        let behind = queued.iter().map(|queued| Arrow {
            from: [
                queued.kernel.to_string(),
                format!("{} not started", queued.count),
            ],
            label: "queued behind".into(),
            to: [queued.behind.to_string(), String::new()],
            is_blamed: false,
        });
        let arrows = waits.iter().map(|wait| self.arrow(wait)).chain(behind);
        let arrows: Vec<_> = arrows.take(MOST_ARROWS).collect();
        if arrows.is_empty() {
            return Ok(());
        }
        let (width, height) = (RIGHT + WIDTH + 2, arrows.len() * PITCH);
        writeln!(
            f,
            r#"<h2>Who waits for what</h2>
<style>{STYLE}</style>
<svg class="waits" role="img" width="{width}" viewBox="0 0 {width} {height}">"#
        )?;
        let mut targets = IndexSet::new();
        for (row, arrow) in arrows.iter().enumerate() {
            let (target, is_new) = targets.insert_full(&arrow.to);
            draw_box(
                f,
                (2, row),
                if arrow.is_blamed { "culprit" } else { "waiter" },
                &arrow.from,
            )?;
            if is_new {
                draw_box(f, (RIGHT, target), "awaited", &arrow.to)?;
            }
            let [from, to] = [row, target].map(|row| row * PITCH + 2 + HEIGHT / 2);
            let (start, bend) = (WIDTH + 2, RIGHT - 40);
            writeln!(
                f,
                r#"<path d="M{start} {from}H{bend}L{} {to}H{RIGHT}m-7 -4l7 4l-7 4"/><text x="{}" y="{}">{}</text>"#,
                RIGHT - 14,
                start + 8,
                from - 6,
                Markup(&arrow.label)
            )?;
        }
        writeln!(f, "</svg>")?;
        match waits.len() + queued.len() - arrows.len() {
            0 => Ok(()),
            more => writeln!(f, "<p>The JSON has {more} more.</p>"),
        }
    }
}
