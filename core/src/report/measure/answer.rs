//! What a measurement found, in a few sentences. The tables have the rest.

use indexmap::IndexMap;

use super::labels;
use crate::model::measure::metric::{self, Metric, Unit};
use crate::model::measure::stats::{median_interval, percentile, sorted};
use crate::model::measure::{Experiment, Measurement, Param, Params, Series, Subject};
use crate::report::units;

/// A larger sweep has its other points in the tables.
const MOST_SENTENCES: usize = 12;
/// Fewer rounds than this say nothing of the noise.
const FEWEST_ROUNDS: usize = 3;
/// From this many rounds on, an interval seldom excludes zero by chance.
const MANY_ROUNDS: usize = 12;

/// How much later something came, round by round.
struct Difference {
    median: f64,
    interval: [f64; 2],
    rounds: usize,
    /// How uncertain the time is that it is set against.
    noise: f64,
}

impl Difference {
    fn of(differences: &[f64], reference: Option<&Series>) -> Option<Self> {
        let sorted = Some(sorted(differences)).filter(|it| !it.is_empty())?;
        Some(Self {
            median: percentile(&sorted, 50),
            interval: median_interval(&sorted),
            rounds: sorted.len(),
            noise: reference.map_or(0.0, |it| it.ci95[1] - it.ci95[0]),
        })
    }

    fn between(series: &Series, reference: &Series) -> Option<Self> {
        let pairs = series.samples.iter().zip(&reference.samples);
        Self::of(&Vec::from_iter(pairs.map(|(a, b)| a - b)), Some(reference))
    }

    /// A few rounds may all fall on one side by chance, so then even the nearest must stand out.
    fn is_noise(&self) -> bool {
        let [low, high] = self.interval;
        let size = match self.rounds {
            ..MANY_ROUNDS => low.abs().min(high.abs()),
            _ => self.median.abs(),
        };
        self.rounds >= FEWEST_ROUNDS && ((low <= 0.0 && high >= 0.0) || size <= self.noise)
    }

    fn text(&self) -> String {
        let (median, interval) = (
            units::time(self.median),
            labels::interval(self.interval, Unit::Ns),
        );
        match self.rounds {
            ..FEWEST_ROUNDS => format!("{median} (too few rounds to tell that from noise)"),
            _ if self.is_noise() => format!("nothing measurable (within the noise: {interval})"),
            _ => format!("{median} ({interval})"),
        }
    }
}

fn find<'a>(result: &'a Measurement, metric: Metric, params: &Params) -> Option<&'a Series> {
    result.of(metric.name).find(|it| it.params == *params)
}

fn with_interval(series: &Series) -> String {
    let median = labels::value(series.median, series.unit);
    match series.samples.len() {
        1 => median,
        _ => format!("{median} ({})", labels::interval(series.ci95, series.unit)),
    }
}

pub(super) fn answer(result: &Measurement) -> Vec<String> {
    let mut lines = match result.experiment {
        Experiment::Suspend => of_suspend(result),
        Experiment::Barrier => of_barrier(result),
    };
    if lines.len() > MOST_SENTENCES {
        let more = lines.split_off(MOST_SENTENCES - 1).len();
        lines.push(format!("{more} more such figures are in the tables."));
    }
    if let Some(subject) = &result.subject {
        lines.extend(catching(result));
        lines.extend(undisturbed(result, subject));
        lines.push(output(subject));
    }
    lines
}

/// Who is held and for how long, or what else is done, as the subject of a sentence.
fn disturbance(params: &Params) -> Option<String> {
    let time = |name| labels::param(name, params.0.get(name));
    Some(match params.text("how")? {
        "wave" => {
            let who = match params.0.get("held")? {
                &Param::Number(1) => "one wave".into(),
                &Param::Number(count) => units::count(count, "wave"),
                Param::Text(text) if text == "wg" => "one workgroup".into(),
                Param::Text(text) if text == "all" => "all waves".into(),
                Param::Text(share) => format!("{share} of the waves"),
            };
            format!("Holding {who} for {}", time("hold_ns"))
        }
        "queue" => format!("Suspending the queue for {}", time("hold_ns")),
        "idle" => "A debugger that is attached and idle".into(),
        "breakpoint" => "A breakpoint at which every wave is read".into(),
        "periodic" => format!("Suspending the queue every {}", time("period_ns")),
        _ => return None,
    })
}

fn of_barrier(result: &Measurement) -> Vec<String> {
    let size = |it: &Series| (it.params.number("waves"), it.params.number("gpus"));
    let largest = result.series.iter().map(size).max().unwrap_or_default();
    let at_largest = |metric: Metric| result.of(metric.name).filter(move |it| size(it) == largest);
    let baseline = |metric| at_largest(metric).find(|it| it.params.text("how") == Some("none"));

    // Each point's delay, and what is delayed.
    let mut delays = Vec::new();
    if result.subject.is_some() {
        for series in at_largest(metric::DELAY) {
            let at_barrier = find(result, metric::BARRIER_DELAY, &series.params);
            let at_barrier = at_barrier.filter(|it| it.params.text("at") != Some("none"));
            let (series, reference, what) = match at_barrier {
                Some(series) => (series, metric::BARRIER_TIME, "it"),
                None => (series, metric::KERNEL_TIME, "the kernel"),
            };
            delays.push((
                &series.params,
                Difference::of(&series.samples, baseline(reference)),
                what,
            ));
        }
    } else {
        let periodic =
            at_largest(metric::PASS).filter(|it| it.params.text("how") == Some("periodic"));
        let passes = periodic.map(|it| (it, metric::PASS, "each pass through the barrier"));
        let totals = at_largest(metric::TOTAL).map(|it| match it.params.text("at") {
            Some("none") => (it, metric::TOTAL, "the barrier"),
            _ => (it, metric::TOTAL, "it"),
        });
        for (series, metric, what) in totals.chain(passes) {
            let delay = baseline(metric).and_then(|it| Difference::between(series, it));
            delays.push((&series.params, delay, what));
        }
    }
    // The holds come first, and of those a workgroup's.
    delays.sort_by_key(|(params, ..)| {
        (
            params.text("at") == Some("none"),
            params.text("held") != Some("wg"),
        )
    });
    let mut sentences = IndexMap::<Params, String>::new();
    for (params, delay, what) in delays {
        let Some((who, delay)) = disturbance(params).zip(delay.map(|it| it.text())) else {
            continue;
        };
        let sentence = sentences.entry(params.clone().without("at")).or_default();
        *sentence += &match (params.text("at").unwrap_or("none"), sentence.is_empty()) {
            ("none", _) => format!("{who} delays {what} by {delay}"),
            (at, true) => format!("{who} {at} the barrier delays {what} by {delay}"),
            (at, false) => format!("; {at} the barrier, by {delay}"),
        };
    }
    let mut lines: Vec<_> = sentences.into_values().map(|it| it + ".").collect();
    if let Some(total) = baseline(metric::TOTAL) {
        let gpus = (largest.1 > Some(1)).then_some("gpus");
        let names = Vec::from_iter(["waves"].into_iter().chain(gpus));
        let sentence = format!(
            "These are the delays at {}, where the barrier ends after {} with no debugger.",
            labels::point(&total.params, &names),
            with_interval(total),
        );
        lines.insert(lines.len().min(MOST_SENTENCES - 2), sentence);
    }
    lines
}

fn of_suspend(result: &Measurement) -> Vec<String> {
    let mut points = IndexMap::<Params, Vec<&Series>>::new();
    for cycle in result.of(metric::CYCLE.name) {
        points
            .entry(cycle.params.clone().without("client"))
            .or_default()
            .push(cycle);
    }
    // Of each parameter but the size, a sentence names a value that is not the first point's.
    let usual = points.keys().next().cloned().unwrap_or_default();
    let unusual = |point: &Params| {
        let names = ["vgprs", "lds", "gpus"].into_iter();
        Vec::from_iter(names.filter(|&name| point.0.get(name) != usual.0.get(name)))
    };
    points.sort_by_cached_key(|point, _| {
        (
            !unusual(point).is_empty(),
            std::cmp::Reverse(point.number("waves")),
        )
    });
    let sentence = |(index, (point, cycles)): (usize, (&Params, &Vec<&Series>))| {
        let client = |it: &Series| it.params.text("client").unwrap_or_default().to_owned();
        let lead = cycles
            .iter()
            .find(|it| client(it) == "batched")
            .unwrap_or(&cycles[0]);
        let waves = match find(result, metric::WAVES_SEEN, &lead.params)
            .filter(|_| result.subject.is_some())
        {
            Some(seen) => format!("{} waves", labels::value(seen.median, Unit::Count)),
            None => labels::point(point, &[vec!["waves"], unusual(point)].concat()),
        };
        let (time, who) = (with_interval(lead), client(lead));
        let mut text = match index {
            0 => format!("Stopping, reading and resuming {waves} takes the {who} client {time}"),
            _ => format!("At {waves}, the {who} client takes {time}"),
        };
        for other in cycles.iter().filter(|it| client(it) != who) {
            let time = units::time(other.median);
            text += &format!("; the {} one {time}, ", client(other));
            text += &match Difference::between(other, lead).is_some_and(|it| it.is_noise()) {
                true => "which is the same within the noise".into(),
                false if other.median >= lead.median => {
                    format!(
                        "{} as long",
                        labels::value(other.median / lead.median, Unit::Ratio)
                    )
                }
                false => format!(
                    "{} as fast",
                    labels::value(lead.median / other.median, Unit::Ratio)
                ),
            };
        }
        let baseline = result.of(metric::KERNEL_TIME.name).next();
        let delay = find(result, metric::DELAY, &lead.params);
        if let Some(delay) = delay.and_then(|it| Difference::of(&it.samples, baseline)) {
            text += &format!(". The {who} cycle delays the kernel by {}", delay.text());
        }
        text + "."
    };
    points.iter().enumerate().map(sentence).collect()
}

/// What the breakpoint costs, which no delay includes.
fn catching(result: &Measurement) -> Option<String> {
    let (mut places, baseline) = (IndexMap::new(), result.of(metric::KERNEL_TIME.name).next());
    for cost in result.of(metric::BREAKPOINT_COST.name) {
        let place = match cost.params.text("at") {
            Some(at) => format!("{at} the barrier"),
            None => "at its start".into(),
        };
        let cost = Difference::of(&cost.samples, baseline)?.text();
        places
            .entry(place.clone())
            .or_insert(format!("{cost} {place}"));
    }
    let places = Vec::from_iter(places.into_values()).join(", ");
    (!places.is_empty()).then(|| {
        format!("Apart from that, the breakpoint that finds the moment costs the kernel {places}.")
    })
}

fn undisturbed(result: &Measurement, subject: &Subject) -> Option<String> {
    let is_baseline = |it: &&Series| {
        ["how", "client"]
            .iter()
            .any(|name| it.params.text(name) == Some("none"))
    };
    let time = result.of(metric::KERNEL_TIME.name).find(is_baseline)?;
    let barrier = subject.barrier.as_ref();
    let barrier = barrier.map(|it| format!(" Its {} is at {}.", it.scope, it.source));
    Some(format!(
        "With no debugger, {} runs for {} in {} workgroups of {}.{}",
        subject.kernel,
        with_interval(time),
        units::extent(subject.grid),
        units::extent(subject.block),
        barrier.unwrap_or_default(),
    ))
}

fn output(subject: &Subject) -> String {
    let output = &subject.output;
    let first = output.first_difference.as_deref().unwrap_or_default();
    let launches = output.launches;
    let who = if subject.command.is_some() {
        "program"
    } else {
        "kernel"
    };
    match output.differing {
        _ if output.compared.is_empty() => {
            "The kernel has no buffer, so its output was not checked.".into()
        }
        _ if !output.repeatable => format!(
            "The {who} is not repeatable: its output differs between launches with no debugger, so \
             it could not be checked. The first to differ was {first}."
        ),
        0 if launches == 0 => "No launch with a debugger was completed.".into(),
        0 => format!(
            "All {launches} launches with a debugger gave the output of the undisturbed one."
        ),
        differing => format!(
            "The {who} is not repeatable under a debugger: {differing} of {launches} launches gave \
             other output than the undisturbed ones, so it depends on timing. The first to differ was {first}."
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_difference_within_the_noise_is_called_that() {
        let text = |differences: &[f64]| {
            let difference = Difference::of(differences, None).unwrap();
            Difference {
                noise: 1.5e3,
                ..difference
            }
            .text()
        };
        assert_eq!(text(&[5.4e6, 5.1e6, 5.2e6]), "5.20 ms (5.10 to 5.40 ms)");
        assert_eq!(text(&[1e6, 5e6, 20e6]), "5.00 ms (1.00 to 20.0 ms)");
        assert!(text(&[-1e4, 2e4, 3e4]).starts_with("nothing measurable"));
        // One time in four, three rounds of noise have one sign.
        assert!(text(&[1e3, 2e3, 9e3]).starts_with("nothing measurable"));
        assert!(text(&[1e3, 2e3]).contains("too few rounds"));
    }
}
