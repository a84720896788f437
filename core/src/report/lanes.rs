//! A value for each lane, on one short line: `64..127`, `7 x64`, `7..196 by 3, - x13`.

use crate::model::value::Value;

/// How an inactive lane is shown.
const INACTIVE: &str = "-";

/// With more stretches of inactive lanes than this, the active ones are listed instead.
const MOST_GAPS: usize = 2;

/// Site values, which have none for an inactive lane.
pub fn values(lanes: &[Option<Value>]) -> String {
    let stretches = || lanes.chunk_by(|a, b| a.is_some() == b.is_some());
    if stretches().filter(|stretch| stretch[0].is_none()).count() > MOST_GAPS {
        let active: Vec<Value> = lanes.iter().flatten().copied().collect();
        let numbers = (0..)
            .zip(lanes)
            .filter(|lane| lane.1.is_some())
            .map(|lane| Value::U32(lane.0));
        return format!(
            "{} in lanes {}",
            list(&active),
            list(&numbers.collect::<Vec<_>>())
        );
    }
    let stretch =
        |stretch: &[Option<Value>]| match stretch.iter().copied().collect::<Option<Vec<_>>>() {
            Some(active) => list(&active),
            None => repeated(INACTIVE, stretch.len()),
        };
    stretches().map(stretch).collect::<Vec<_>>().join(", ")
}

/// The lanes of a mask: `lane 5`, `lanes 7..63`.
pub fn of_mask(mask: u64) -> String {
    let lanes: Vec<_> = (0..64)
        .filter(|lane| mask >> lane & 1 == 1)
        .map(Value::U32)
        .collect();
    format!(
        "lane{} {}",
        if lanes.len() == 1 { "" } else { "s" },
        list(&lanes)
    )
}

/// A vector register, with the inactive lanes in parentheses.
pub fn register(words: &[u32], exec: u64) -> String {
    let lanes: Vec<(bool, Value)> = words
        .iter()
        .enumerate()
        .map(|(lane, &word)| (lane < 64 && exec >> lane & 1 == 1, Value::U32(word)))
        .collect();
    let stretches = || lanes.chunk_by(|a, b| a.0 == b.0);
    let text =
        |stretch: &[(bool, Value)]| list(&stretch.iter().map(|lane| lane.1).collect::<Vec<_>>());
    if stretches().filter(|stretch| !stretch[0].0).count() > MOST_GAPS {
        return format!(
            "{}, of which only the lanes in exec are active",
            text(&lanes)
        );
    }
    let stretch = |stretch: &[(bool, Value)]| {
        if stretch[0].0 {
            text(stretch)
        } else {
            format!("({})", text(stretch))
        }
    };
    stretches().map(stretch).collect::<Vec<_>>().join(", ")
}

/// Values with repeats and arithmetic progressions folded. Ranges include both ends.
pub fn list(values: &[Value]) -> String {
    Vec::from_iter(parts(values.iter().copied())).join(", ")
}

/// The parts of a [`list`], each of which takes only its own values and two more.
pub fn parts<I: Iterator<Item = Value>>(values: I) -> Parts<I> {
    let mut values = values.fuse();
    Parts {
        ahead: [values.next(), values.next(), values.next()],
        values,
    }
}

pub struct Parts<I> {
    ahead: [Option<Value>; 3],
    values: std::iter::Fuse<I>,
}

impl<I: Iterator<Item = Value>> Parts<I> {
    pub fn has_more(&self) -> bool {
        self.ahead[0].is_some()
    }

    /// Takes the first value, and those after it that `belongs` accepts. Returns the last, and
    /// their number. A run may be a whole buffer, so it goes straight through the source.
    fn run(&mut self, first: Value, mut belongs: impl FnMut(Value) -> bool) -> (Value, usize) {
        let (mut last, mut count) = (first, 1);
        let mut ends_run = |&value: &Value| {
            let goes_on = belongs(value);
            if goes_on {
                (last, count) = (value, count + 1);
            }
            !goes_on
        };
        let mut known = self.ahead.into_iter().skip(1).flatten();
        let end = known
            .find(&mut ends_run)
            .or_else(|| self.values.find(ends_run));
        let mut next = || known.next().or_else(|| self.values.next());
        self.ahead = [end, next(), next()];
        (last, count)
    }
}

impl<I: Iterator<Item = Value>> Iterator for Parts<I> {
    type Item = String;

    fn next(&mut self) -> Option<String> {
        let first = self.ahead[0]?;
        let progression = || {
            let [a, b, c] = self.ahead.map(|value| whole(value?));
            Some((a?, b? - a?)).filter(|&(_, step)| step != 0 && c == b.map(|b| b + step))
        };
        let Some((mut expected, step)) = progression() else {
            let (_, count) = self.run(first, |value| prints_alike(first, value));
            return Some(repeated(&first.to_string(), count));
        };
        let (last, _) = self.run(first, |value| {
            expected += step;
            whole(value) == Some(expected)
        });
        Some(match step {
            1 => format!("{first}..{last}"),
            _ => format!("{first}..{last} by {step}"),
        })
    }
}

/// A float counts if it is whole, and prints without an exponent.
#[inline]
#[allow(clippy::cast_possible_truncation, reason = "checked by the round trip")]
fn whole(value: Value) -> Option<i128> {
    match value.as_float() {
        Some(float) => {
            (float.abs() < 1e16 && float as i64 as f64 == float).then_some((float as i64).into())
        }
        None => value.as_integer(),
    }
}

/// So NaN repeats, and 0.0 differs from -0.0.
#[inline]
fn prints_alike(a: Value, b: Value) -> bool {
    match a.as_float().zip(b.as_float()) {
        Some((a, b)) => a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan()),
        None => a == b,
    }
}

fn repeated(text: &str, count: usize) -> String {
    if count == 1 {
        text.to_owned()
    } else {
        format!("{text} x{count}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lanes(count: u32, value: impl Fn(u32) -> Option<u32>) -> String {
        values(
            &(0..count)
                .map(|lane| value(lane).map(Value::U32))
                .collect::<Vec<_>>(),
        )
    }

    #[test]
    fn runs_fold() {
        assert_eq!(lanes(64, |lane| Some(64 + lane)), "64..127");
        assert_eq!(lanes(64, |_| Some(7)), "7 x64");
        assert_eq!(lanes(32, |lane| Some(100 - 3 * lane)), "100..7 by -3");
        assert_eq!(lanes(6, |lane| Some(lane * lane)), "0, 1, 4, 9, 16, 25");
        assert_eq!(lanes(8, |lane| Some(lane.min(4))), "0..4, 4 x3");
    }

    #[test]
    fn inactive_lanes_are_marked() {
        assert_eq!(
            lanes(64, |lane| (lane < 13).then_some(lane)),
            "0..12, - x51"
        );
        assert_eq!(
            lanes(32, |lane| (lane % 2 == 1).then_some(5)),
            "5 x16 in lanes 1..31 by 2"
        );
        assert_eq!(register(&[5, 6, 7, 8], 0b0001), "5, (6..8)");
    }

    #[test]
    fn swapped_lanes_show() {
        assert_eq!(
            lanes(8, |lane| Some(if lane / 2 == 2 { lane ^ 1 } else { lane })),
            "0..3, 5, 4, 6, 7"
        );
    }

    #[test]
    fn floats_fold_only_exactly() {
        let floats =
            |values: &[f32]| list(&values.iter().copied().map(Value::F32).collect::<Vec<_>>());
        assert_eq!(floats(&[1.0, 2.0, 3.0, 3.5]), "1.0..3.0, 3.5");
        assert_eq!(
            floats(&[f32::NAN, f32::NAN, 0.0, -0.0]),
            "NaN x2, 0.0, -0.0"
        );
    }
}
