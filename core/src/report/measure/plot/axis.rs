//! Scales, and their ticks.

use std::ops::Range;

use super::{Anchor, GRID, INK, MUTED, Picture};
use crate::model::measure::metric::Unit;
use crate::report::measure::labels;

const MOST_TICKS: u32 = 12;

pub(super) struct Axis {
    logarithmic: bool,
    /// As logarithms, if the axis is one of those.
    domain: Range<f64>,
    range: Range<f64>,
    pub(super) ticks: Vec<f64>,
    unit: Unit,
}

impl Axis {
    /// Covers `values`: in logarithms if they are all positive.
    pub(super) fn covering(
        values: impl Iterator<Item = f64> + Clone,
        range: Range<f64>,
        unit: Unit,
    ) -> Self {
        let low = values.clone().reduce(f64::min).unwrap_or(1.0);
        let high = values.fold(low, f64::max);
        if low <= 0.0 {
            return Self::linear(low..high.max(0.0), range, unit);
        }
        let (low, high) = (low.log10(), high.log10());
        let pad = ((high - low) * 0.04).max((0.8 - (high - low)) / 2.0);
        let domain = low - pad..high + pad;
        let multiples: &[f64] = if domain.end - domain.start < 2.2 {
            &[1.0, 2.0, 5.0]
        } else {
            &[1.0]
        };
        let step = ((domain.end - domain.start + 1.0) / f64::from(MOST_TICKS)).ceil();
        let decades =
            (0..=MOST_TICKS).map(|n| 10_f64.powf(domain.start.floor() + f64::from(n) * step));
        let ticks = decades.flat_map(|decade| multiples.iter().map(move |it| it * decade));
        Self {
            logarithmic: true,
            ticks: ticks
                .filter(|tick| domain.contains(&tick.log10()))
                .collect(),
            domain,
            range,
            unit,
        }
    }

    pub(super) fn linear(domain: Range<f64>, range: Range<f64>, unit: Unit) -> Self {
        let domain = domain.start..domain.end.max(domain.start + 1.0);
        let rough = (domain.end - domain.start) / 10.0;
        let decade = 10_f64.powf(rough.log10().floor());
        let step = [1.0, 2.0, 5.0]
            .into_iter()
            .find(|it| it * decade >= rough)
            .unwrap_or(10.0)
            * decade;
        let ticks = (0..MOST_TICKS).map(|n| ((domain.start / step).ceil() + f64::from(n)) * step);
        Self {
            logarithmic: false,
            ticks: ticks.filter(|&tick| tick <= domain.end).collect(),
            domain,
            range,
            unit,
        }
    }

    /// A value beyond the axis is drawn at its end.
    pub(super) fn at(&self, value: f64) -> f64 {
        let value = if self.logarithmic {
            value.log10()
        } else {
            value
        };
        let share = (value - self.domain.start) / (self.domain.end - self.domain.start);
        let share = if share.is_nan() {
            0.0
        } else {
            share.clamp(0.0, 1.0)
        };
        self.range.start + share * (self.range.end - self.range.start)
    }

    fn label(&self, tick: f64) -> String {
        match tick {
            0.0 => "0".into(),
            _ => labels::round(&labels::value(tick, self.unit)),
        }
    }

    /// Draws this as the horizontal axis of a plot that spans `rows`, and returns its bottom.
    pub(super) fn draw_below(&self, picture: &mut Picture, rows: Range<f64>, name: &str) -> f64 {
        let mut free = f64::MIN;
        for &tick in &self.ticks {
            let (x, label) = (self.at(tick), self.label(tick));
            picture.line((x, rows.start), (x, rows.end + 4.0), GRID, 1.0);
            let half = super::text_width(&label) / 2.0 + 2.0;
            if x - half >= free {
                picture.text((x, rows.end + 13.0), Anchor::Middle, MUTED, &label);
                free = x + half;
            }
        }
        picture.line(
            (self.range.start, rows.end),
            (self.range.end, rows.end),
            INK,
            1.0,
        );
        let middle = self.range.start.midpoint(self.range.end);
        picture.text((middle, rows.end + 32.0), Anchor::Middle, INK, name);
        rows.end + 44.0
    }

    /// Draws this as the vertical axis of a plot that spans `columns`.
    pub(super) fn draw_beside(&self, picture: &mut Picture, columns: Range<f64>) {
        for &tick in &self.ticks {
            let y = self.at(tick);
            picture.line((columns.start, y), (columns.end, y), GRID, 1.0);
            picture.text(
                (columns.start - 6.0, y),
                Anchor::End,
                MUTED,
                &self.label(tick),
            );
        }
    }
}
