//! Judges two measurements. A change must be significant, and larger than the noise.

use std::collections::HashMap;

use super::stats::{chance_of_at_most, exceeds, percentile, sorted};
use crate::model::measure::comparison::{Change, Comparison, Verdict};
use crate::model::measure::metric::HEADLINES;
use crate::model::measure::{Measurement, Series};
use crate::report::units;
use crate::{Error, Result};

/// The chance, over all series together, of calling a change that is not there.
const FALSE_ALARMS: f64 = 0.05;

/// Compares the series of `metrics`, or of the headline ones if none is named.
pub(crate) fn compare(
    before: &Measurement,
    after: &Measurement,
    threshold: f64,
    metrics: &[String],
) -> Result<Comparison> {
    if before.experiment != after.experiment {
        return Err(Error::input(format!(
            "cannot compare `measure {}` with `measure {}`",
            before.experiment, after.experiment
        )));
    }
    if let Some(absent) = metrics.iter().find(|name| before.of(name).next().is_none()) {
        return Err(Error::input(format!("A has no metric `{absent}`")));
    }
    let wanted = |series: &&Series| match metrics {
        [] => HEADLINES.iter().any(|metric| metric.name == series.metric),
        _ => metrics.contains(&series.metric),
    };
    let later = after.series.iter().filter(wanted);
    let mut later: HashMap<_, _> = later.map(|it| ((&it.metric, &it.params), it)).collect();
    let (mut pairs, mut unmatched) = (Vec::new(), 0_usize);
    for earlier in before.series.iter().filter(wanted) {
        match later.remove(&(&earlier.metric, &earlier.params)) {
            Some(later) => pairs.push((earlier, later)),
            None => unmatched += 1,
        }
    }
    if pairs.is_empty() {
        return Err(Error::input(
            "the two results have no series in common; measure both with the same sweep",
        ));
    }

    let mut warnings = differences(before, after);
    for (count, which) in [(unmatched, "A"), (later.len(), "B")] {
        if count > 0 {
            warnings.push(format!(
                "{count} series found only in {which}, and not judged"
            ));
        }
    }
    let level = FALSE_ALARMS / pairs.len() as f64;
    let change = |(a, b)| judge(a, b, threshold, level);
    Ok(Comparison {
        experiment: before.experiment,
        before: before.environment.clone(),
        after: after.environment.clone(),
        threshold,
        changes: pairs.into_iter().map(change).collect(),
        warnings,
    })
}

fn differences(a: &Measurement, b: &Measurement) -> Vec<String> {
    let gpu = |it: &Measurement| (it.environment.gpu.kind, it.environment.gpu.arch.clone());
    let host = |it: &Measurement| (it.machine.cpu.clone(), it.machine.cores);
    let work = |it: &Measurement| {
        let subject = it.subject.as_ref();
        subject.map(|it| (it.kernel.clone(), it.grid, it.block))
    };
    let mut found: Vec<String> = [
        (work(a) != work(b), "the kernels or their grids differ"),
        (gpu(a) != gpu(b), "the GPUs differ"),
        (host(a) != host(b), "the hosts differ"),
        (
            a.machine.release_build != b.machine.release_build,
            "only one comes from a release build",
        ),
    ]
    .into_iter()
    .filter(|(differs, _)| *differs)
    .map(|(_, what)| what.to_owned())
    .collect();
    for (name, it) in [("A", a), ("B", b)] {
        if it.method.injected_delay_ns > 0 {
            let delay = units::time(it.method.injected_delay_ns as f64);
            found.push(format!("{name} has an injected delay of {delay}"));
        }
        if it.method.interrupted || it.failure.is_some() {
            found.push(format!("{name} ended early"));
        }
    }
    found
}

fn judge(earlier: &Series, later: &Series, threshold: f64, level: f64) -> Change {
    let (a, b) = (sorted(&earlier.samples), sorted(&later.samples));
    let (before, after) = (percentile(&a, 50), percentile(&b, 50));
    let (high, low, direction) = if after >= before {
        (&b, &a, Verdict::Worse)
    } else {
        (&a, &b, Verdict::Better)
    };
    let allowed: Vec<f64> = low.iter().map(|it| it + it.abs() * threshold).collect();
    let allowed = sorted(&allowed);
    let p_value = exceeds(high, &allowed);
    // Where too few samples put the level out of reach, every sample must exceed every other.
    let smallest_p = chance_of_at_most(0, high.len(), low.len());
    // A run's own spread is the best guide there is to how two runs of one build differ.
    let beyond_noise = percentile(high, 25) > percentile(&allowed, 75);
    let verdict = if smallest_p > FALSE_ALARMS {
        Verdict::TooFewSamples
    } else if p_value <= level.max(smallest_p) && beyond_noise {
        direction
    } else {
        Verdict::Same
    };
    Change {
        metric: earlier.metric.clone(),
        params: earlier.params.clone(),
        unit: earlier.unit,
        before,
        after,
        change: Some((after - before) / before.abs()).filter(|it| it.is_finite()),
        p_value,
        verdict,
    }
}
