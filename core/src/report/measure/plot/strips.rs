//! Distributions: every sample as a dot, a row for each series.

use super::axis::Axis;
use super::{Anchor, Heading, INK, PALETTE, Picture, WIDE, left_of};
use crate::model::measure::Series;

const ROW: f64 = 19.0;
/// More dots than this hide each other.
const MOST_DOTS: usize = 300;

/// A label, the number of a colour, and the series.
pub(in crate::report::measure) type Row<'a> = (String, usize, &'a Series);

pub(in crate::report::measure) fn draw(heading: Heading<'_>, rows: &[Row<'_>]) -> Option<Picture> {
    let lead = rows.first()?.2;
    let left = left_of(rows.iter().map(|row| row.0.as_str()));
    let samples = rows.iter().flat_map(|row| &row.2.samples).copied();
    let x = Axis::covering(samples, left..WIDE - 24.0, lead.unit);
    let mut picture = Picture::new(heading, WIDE);
    let bottom = Picture::TOP + ROW * rows.len() as f64 + 4.0;
    let name = format!(
        "{}: a dot is a sample, the bar is the median, and the line reaches p95",
        lead.metric
    );
    picture.height = 4.0 + x.draw_below(&mut picture, Picture::TOP..bottom, &name);
    for (index, (label, colour, series)) in rows.iter().enumerate() {
        let (y, colour) = (
            Picture::TOP + ROW * (index as f64 + 0.5),
            PALETTE[colour % PALETTE.len()],
        );
        picture.text((left - 10.0, y), Anchor::End, INK, label);
        let dots = series
            .samples
            .iter()
            .step_by(series.samples.len().div_ceil(MOST_DOTS));
        let dots = dots.enumerate().map(|(number, &sample)| {
            // Multiples of the golden ratio spread evenly, whatever their number.
            let jitter = ((number as f64 * 0.618_034).fract() - 0.5) * (ROW - 9.0);
            format!(
                r#"<circle cx="{:.1}" cy="{:.1}" r="2.2"/>"#,
                x.at(sample),
                y + jitter
            )
        });
        picture.add(format_args!(
            r#"<g fill="{colour}" fill-opacity=".55">{}</g>"#,
            dots.collect::<String>()
        ));
        let median = x.at(series.median);
        picture.line((median, y), (x.at(series.p95), y), INK, 0.8);
        picture.line((median, y - 7.0), (median, y + 7.0), INK, 1.6);
    }
    Some(picture)
}
