//! Numbers as people read them.

/// A time with three significant digits, or more above 999 s.
pub fn time(ns: f64) -> String {
    let units = [(1e9, "s"), (1e6, "ms"), (1e3, "µs")];
    let Some((scale, unit)) = units.into_iter().find(|unit| ns.abs() >= unit.0 * 0.9995) else {
        return format!("{ns:.0} ns");
    };
    let value = ns / scale;
    let decimals = [99.95, 9.995]
        .into_iter()
        .filter(|&limit| value.abs() < limit)
        .count();
    format!("{value:.decimals$} {unit}")
}

/// `1 wave`, `2 waves`.
pub fn count(count: impl TryInto<u64>, noun: &str) -> String {
    match count.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        count => format!("{count} {noun}s"),
    }
}

/// An extent without its trailing ones: `64`, `8x8`.
pub fn extent(size: [u32; 3]) -> String {
    let used = size.iter().rposition(|&n| n != 1).unwrap_or(0);
    size[..=used]
        .iter()
        .map(u32::to_string)
        .collect::<Vec<_>>()
        .join("x")
}

#[cfg(test)]
mod tests {
    #[test]
    fn times_keep_three_digits() {
        let times = [40.0, 1234.0, 99_960.0, 999_600.0, 20_040_000.0, -2.5e9].map(super::time);
        assert_eq!(
            times,
            [
                "40 ns", "1.23 µs", "100 µs", "1.00 ms", "20.0 ms", "-2.50 s"
            ]
        );
    }
}
