//! Medians against the number of waves, each in its interval.

use super::axis::Axis;
use super::{Heading, PALETTE, Picture};
use crate::model::measure::Series;
use crate::model::measure::metric::Unit;
use crate::report::escape::Markup;
use crate::report::measure::labels;

const WIDTH: f64 = 560.0;
const COLUMNS: std::ops::Range<f64> = 68.0..WIDTH - 20.0;
const BOTTOM: f64 = Picture::TOP + 270.0;
/// Shapes and dashes keep lines apart in print, and where one covers another.
const MARKERS: [&str; 4] = [
    "m-3.8 0a3.8 3.8 0 1 0 7.6 0a3.8 3.8 0 1 0-7.6 0",
    "m-2.2-2.2h4.4v4.4h-4.4z",
    "m0-4.2l4 7h-8z",
    "m0-4.2l4.2 4.2-4.2 4.2-4.2-4.2z",
];
const DASHES: [&str; 3] = ["none", "5 4", "none"];

pub(in crate::report::measure) struct Line<'a> {
    pub(in crate::report::measure) label: String,
    /// By rising number of waves.
    pub(in crate::report::measure) points: Vec<(f64, &'a Series)>,
}

fn stroke(picture: &mut Picture, index: usize, path: &str) {
    let (colour, dashes) = (PALETTE[index % PALETTE.len()], DASHES[index % DASHES.len()]);
    picture.add(format_args!(
        r#"<path d="M{path}" fill="none" stroke="{colour}" stroke-width="1.8" stroke-dasharray="{dashes}"/>"#
    ));
}

fn mark(picture: &mut Picture, index: usize, (x, y): (f64, f64), tip: &str) {
    let (colour, shape) = (
        PALETTE[index % PALETTE.len()],
        MARKERS[index % MARKERS.len()],
    );
    picture.add(format_args!(
        r#"<path d="M{x:.1} {y:.1}{shape}" fill="{colour}"><title>{}</title></path>"#,
        Markup(tip)
    ));
}

pub(in crate::report::measure) fn draw(
    heading: Heading<'_>,
    lines: &[Line<'_>],
) -> Option<Picture> {
    let points = || lines.iter().flat_map(|line| &line.points);
    let unit = points().next()?.1.unit;
    let mut x = Axis::covering(points().map(|it| it.0), COLUMNS, Unit::Count);
    x.ticks = points().map(|it| it.0).collect();
    x.ticks.sort_by(f64::total_cmp);
    x.ticks.dedup();
    // An interval that reaches below zero is cut off, rather than losing the logarithmic scale.
    let bounds = points()
        .flat_map(|it| it.1.ci95)
        .filter(|&bound| bound > 0.0);
    let y = Axis::covering(
        points().map(|it| it.1.median).chain(bounds),
        BOTTOM..Picture::TOP,
        unit,
    );

    let mut picture = Picture::new(heading, WIDTH);
    y.draw_beside(&mut picture, COLUMNS);
    let bottom = x.draw_below(
        &mut picture,
        Picture::TOP..BOTTOM,
        "resident waves on each GPU",
    );
    for (index, line) in lines.iter().enumerate() {
        let path = |value: fn(&Series) -> f64| {
            let points = line.points.iter();
            let point = |&(waves, it): &(f64, &Series)| {
                format!("{:.1} {:.1}", x.at(waves), y.at(value(it)))
            };
            points.map(point).collect::<Vec<_>>()
        };
        let mut band = path(|it| it.ci95[0]);
        band.extend(path(|it| it.ci95[1]).into_iter().rev());
        let colour = PALETTE[index % PALETTE.len()];
        picture.add(format_args!(
            r#"<path d="M{}z" fill="{colour}" stroke="{colour}" opacity=".2"/>"#,
            band.join("L")
        ));
        stroke(&mut picture, index, &path(|it| it.median).join("L"));
        for &(waves, it) in &line.points {
            let (median, interval) = (
                labels::value(it.median, unit),
                labels::interval(it.ci95, unit),
            );
            let tip = format!("{}, {waves} waves: {median} ({interval})", line.label);
            mark(&mut picture, index, (x.at(waves), y.at(it.median)), &tip);
        }
    }
    let names = lines.iter().map(|line| line.label.as_str());
    picture.height = 10.0
        + picture.legend(bottom, names, |picture, index, (x, y)| {
            stroke(picture, index, &format!("{x:.1} {y:.1}h22"));
            mark(picture, index, (x + 11.0, y), &lines[index].label);
        });
    Some(picture)
}
