//! Shares of a whole, a bar for each row.

use super::{Anchor, Heading, INK, Picture, WIDE, ink_on, left_of};
use crate::report::units;

const ROW: f64 = 24.0;

/// A label, the whole's time, and the time of each part.
pub(in crate::report::measure) type Row = (String, f64, Vec<f64>);

/// `parts` are labels and colours.
pub(in crate::report::measure) fn draw(
    heading: Heading<'_>,
    parts: &[(&str, &str)],
    rows: &[Row],
) -> Picture {
    let (left, right) = (left_of(rows.iter().map(|row| row.0.as_str())), WIDE - 80.0);
    let mut picture = Picture::new(heading, WIDE);
    let mut y = Picture::TOP;
    for (label, whole, times) in rows {
        let middle = y + ROW / 2.0 - 2.0;
        picture.text((left - 10.0, middle), Anchor::End, INK, label);
        picture.text(
            (WIDE - 20.0, middle),
            Anchor::End,
            INK,
            &units::time(*whole),
        );
        let (sum, mut x) = (times.iter().map(|time| time.max(0.0)).sum::<f64>(), left);
        for (&(name, colour), &time) in parts.iter().zip(times).filter(|part| *part.1 > 0.0) {
            let (share, tip) = (time / sum, format!("{name}: {}", units::time(time)));
            let width = share * (right - left);
            picture.rectangle([x, y, width, ROW - 4.0], colour, &tip);
            if width > 26.0 {
                let percent = format!("{:.0}%", share * 100.0);
                picture.text(
                    (x + width / 2.0, middle),
                    Anchor::Middle,
                    ink_on(colour),
                    &percent,
                );
            }
            x += width;
        }
        y += ROW;
    }
    picture.height = 10.0 + picture.swatches(y + 6.0, parts);
    picture
}
