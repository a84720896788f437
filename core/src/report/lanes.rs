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
pub fn list(mut values: &[Value]) -> String {
    let mut parts = Vec::new();
    while let Some(first) = values.first() {
        // By text, so that NaN repeats and 0.0 differs from -0.0.
        let text = first.to_string();
        let same = values
            .iter()
            .take_while(|value| value.to_string() == text)
            .count();
        let (part, used) = match progression(values) {
            Some((step, count)) if count >= 3 && step != 0 => {
                let by = if step == 1 {
                    String::new()
                } else {
                    format!(" by {step}")
                };
                (format!("{text}..{}{by}", values[count - 1]), count)
            }
            _ => (repeated(&text, same), same),
        };
        parts.push(part);
        values = &values[used..];
    }
    parts.join(", ")
}

/// The step between the first two values, and how many keep to it. Floats count if they are whole.
fn progression(values: &[Value]) -> Option<(i128, usize)> {
    let whole = |value: &Value| {
        value
            .as_integer()
            .or_else(|| format!("{value}").strip_suffix(".0")?.parse().ok())
    };
    let step = |pair: &[Value]| whole(&pair[1])?.checked_sub(whole(&pair[0])?);
    let first = step(values.get(..2)?)?;
    Some((
        first,
        1 + values
            .windows(2)
            .take_while(|pair| step(pair) == Some(first))
            .count(),
    ))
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
