//! How long a barrier took, from the `wall_clock64` stamps of its workgroups.

/// First arrival to last release, from one GPU's entry, arrival and release readings. Work-item 0
/// takes them, after the site before the barrier and before the site after it.
pub(super) fn completion_ns(readings: &[[u64; 3]], khz: u32) -> Option<u64> {
    let first_arrival = readings.iter().map(|ticks| ticks[1]).min()?;
    let last_release = readings.iter().map(|ticks| ticks[2]).max()?;
    let ticks = u128::from(last_release.saturating_sub(first_arrival));
    (ticks * 1_000_000).checked_div(khz.into())?.try_into().ok()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_tick_at_25_mhz_is_40_ns() {
        let readings = [[102, 103, 120], [100, 110, 121]];
        assert_eq!(super::completion_ns(&readings, 25_000), Some(18 * 40));
    }
}
