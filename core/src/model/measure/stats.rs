//! Order statistics. Nothing here is random, so the same samples always give the same figures.

pub fn sorted(samples: &[f64]) -> Vec<f64> {
    let mut sorted = samples.to_vec();
    sorted.sort_unstable_by(f64::total_cmp);
    sorted
}

/// Interpolates between the closest ranks, as R and NumPy do by default. `sorted` is not empty.
pub fn percentile(sorted: &[f64], percent: usize) -> f64 {
    let position = (sorted.len() - 1) * percent;
    let (low, high) = (sorted[position / 100], sorted[position.div_ceil(100)]);
    low + (high - low) * (position % 100) as f64 / 100.0
}

/// The 95% percentile-bootstrap interval of the median, as infinitely many resamples would give it.
///
/// A resample's `m`th value is at most the `k`th sample if at least `m` of its `n` draws are, and
/// that count is binomial. With an even `n`, the outer of the two middle values bounds each side.
pub fn median_interval(sorted: &[f64]) -> [f64; 2] {
    let n = sorted.len();
    let ranks: Vec<usize> = (1..n).collect();
    let low = ranks.partition_point(|&k| at_least(n.div_ceil(2), n, k as f64 / n as f64) < 0.025);
    [sorted[low], sorted[n - 1 - low]]
}

/// The chance of at least `m` successes in `n` trials, each with a chance `p` between 0 and 1.
fn at_least(m: usize, n: usize, p: f64) -> f64 {
    let mut log_mass = n as f64 * (1.0 - p).ln();
    let mut fewer = 0.0;
    for i in 0..m {
        fewer += log_mass.exp();
        log_mass += ((n - i) as f64 / (i + 1) as f64 * p / (1.0 - p)).ln();
    }
    1.0 - fewer
}

/// The one-sided p-value of the Mann-Whitney test that `high` tends to exceed `low`, both sorted.
/// A tie counts against it.
pub fn exceeds(high: &[f64], low: &[f64]) -> f64 {
    let against = |&value: &f64| low.len() - low.partition_point(|&other| other < value);
    chance_of_at_most(high.iter().map(against).sum(), high.len(), low.len())
}

/// The chance that at most `u` of the pairs from two like samples, of `n` and `m`, are in one order.
pub fn chance_of_at_most(u: usize, n: usize, m: usize) -> f64 {
    /// The counts below are exact in an `i128` up to here.
    const MOST_EXACT: usize = 120;
    if n + m > MOST_EXACT {
        let pairs = n as f64 * m as f64;
        let deviation = (pairs * (n + m + 1) as f64 / 12.0).sqrt();
        return normal_tail((pairs / 2.0 - u as f64 - 0.5) / deviation);
    }
    // The orders with each count of pairs are the coefficients of a Gaussian binomial.
    let mut orders = vec![0_i128; n * m + 1];
    orders[0] = 1;
    for i in 1..=n {
        (m + i..=n * m)
            .rev()
            .for_each(|k| orders[k] -= orders[k - m - i]);
        (i..=n * m).for_each(|k| orders[k] += orders[k - i]);
    }
    let sum = |orders: &[i128]| orders.iter().sum::<i128>() as f64;
    sum(&orders[..=u]) / sum(&orders)
}

/// The standard normal's upper tail, to within 1e-7 (Abramowitz and Stegun, 26.2.17).
fn normal_tail(z: f64) -> f64 {
    let t = 1.0 / (1.0 + 0.231_641_9 * z.abs());
    let terms = [
        1.330_274_429,
        -1.821_255_978,
        1.781_477_937,
        -0.356_563_782,
        0.319_381_530,
    ];
    let polynomial = terms.iter().fold(0.0, |sum, term| (sum + term) * t);
    let tail = polynomial * (-z * z / 2.0).exp() / std::f64::consts::TAU.sqrt();
    if z < 0.0 { 1.0 - tail } else { tail }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_interpolate() {
        let samples = sorted(&[40.0, 10.0, 30.0, 20.0]);
        let found = [0, 50, 95, 100].map(|percent| percentile(&samples, percent));
        assert_eq!(found, [10.0, 25.0, 38.5, 40.0]);
        assert_eq!(percentile(&[7.0], 99), 7.0);
    }

    #[test]
    fn the_interval_is_that_of_every_possible_resample() {
        for n in [1_usize, 3, 7] {
            let samples: Vec<f64> = (0..n).map(|i| i as f64).collect();
            let resamples = n.pow(n.try_into().unwrap());
            let mut with_median = vec![0; n];
            let mut draws = vec![0; n];
            for mut digits in 0..resamples {
                draws
                    .iter_mut()
                    .for_each(|draw| (*draw, digits) = (digits % n, digits / n));
                draws.sort_unstable();
                with_median[draws[n / 2]] += 1;
            }
            let reaches = |share: f64| {
                let up_to = |k: usize| with_median[..=k].iter().sum::<usize>() as f64;
                (0..n)
                    .find(|&k| up_to(k) >= share * resamples as f64)
                    .unwrap() as f64
            };
            assert_eq!(median_interval(&samples), [reaches(0.025), reaches(0.975)]);
        }
    }

    #[test]
    fn a_large_interval_is_the_normal_one() {
        // 1.96 standard deviations of a fair binomial count of 10,000 are 98.
        let samples: Vec<f64> = (0..10_000).map(f64::from).collect();
        let [low, high] = median_interval(&samples);
        assert!((low - 4901.5).abs() < 2.0 && (high - 5097.5).abs() < 2.0);
    }

    #[test]
    fn p_values_count_orders() {
        // Of the 20 orders of three and three, 1, 1, 2 and 3 have 0, 1, 2 and 3 pairs reversed.
        assert_eq!(exceeds(&[4.0, 5.0, 6.0], &[1.0, 2.0, 3.0]), 1.0 / 20.0);
        assert_eq!(exceeds(&[1.5, 5.0, 6.0], &[1.0, 2.0, 3.0]), 4.0 / 20.0);
        assert_eq!(chance_of_at_most(3, 3, 3), 7.0 / 20.0);
        assert_eq!(exceeds(&[1.0; 3], &[1.0; 3]), 1.0);
        // 1.96 standard deviations below the mean, on each side of the switch to the approximation.
        assert!((chance_of_at_most(1426, 60, 60) - 0.025).abs() < 1e-3);
        assert!((chance_of_at_most(4197, 100, 100) - 0.025).abs() < 1e-3);
    }
}
