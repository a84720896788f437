//! The method that both experiments share: rounds of trials in shuffled order, and their samples.

use std::time::{Duration, Instant, SystemTime};

use indexmap::IndexMap;

use super::Interrupt;
use super::stats::{median_interval, percentile, sorted};
use crate::Result;
use crate::model::environment::GpuKind;
use crate::model::measure::metric::Metric;
use crate::model::measure::{self, Params, Series};

/// A sweep that is given no number of rounds makes this many, if they end within the time.
const DEFAULT_ROUNDS: (u32, Duration) = (20, Duration::from_secs(45));

/// How to sample.
#[derive(Debug, Clone)]
pub(crate) struct Method {
    pub(crate) rounds: Option<u32>,
    pub(crate) warmup_rounds: u32,
    pub(crate) order_seed: u32,
    /// Added while waves are stopped, and accounted to nothing: a control for the method.
    pub(crate) injected_delay: Duration,
    pub(crate) interrupt: Interrupt,
}

impl Default for Method {
    fn default() -> Self {
        Self {
            rounds: None,
            warmup_rounds: 1,
            order_seed: 1,
            injected_delay: Duration::ZERO,
            interrupt: Interrupt::default(),
        }
    }
}

/// Where a sweep is, before each trial.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Status {
    /// From 1; `None` in the warm-up.
    pub(crate) round: Option<u32>,
    pub(crate) rounds: u32,
    pub(crate) elapsed: Duration,
    /// Known once every trial has run.
    pub(crate) left: Option<Duration>,
}

/// One sample of each of some series.
#[derive(Default)]
pub(super) struct Readings(Vec<(Metric, Params, f64)>);

impl Readings {
    pub(super) fn add(&mut self, params: &Params, values: impl IntoIterator<Item = (Metric, f64)>) {
        let readings = values.into_iter();
        self.0
            .extend(readings.map(|(metric, value)| (metric, params.clone(), value)));
    }
}

pub(super) trait Trials {
    fn count(&self) -> usize;

    /// Lets an experiment group the shuffled trials of a round.
    fn arrange(&self, _round: u32, _order: &mut [usize]) {}

    fn run(&mut self, trial: usize, random: &mut fastrand::Rng) -> Result<Readings>;
}

type Table = IndexMap<(&'static str, Params), (Metric, Vec<f64>)>;

/// Every sample so far, by metric and point.
pub(super) struct Samples(Table);

impl Samples {
    pub(super) fn points(&self, metric: Metric) -> Vec<Params> {
        let keys = self.0.keys().filter(|key| key.0 == metric.name);
        keys.map(|key| key.1.clone()).collect()
    }

    pub(super) fn get(&self, metric: Metric, params: &Params) -> &[f64] {
        let found = self.0.get(&(metric.name, params.clone()));
        found.map_or(&[], |(_, samples)| samples)
    }

    /// Adds or replaces a series. One with no samples is left out of the result.
    pub(super) fn set(&mut self, metric: Metric, params: &Params, samples: Vec<f64>) {
        self.0
            .insert((metric.name, params.clone()), (metric, samples));
    }

    /// Combines the samples of each round from two series into a third, which may replace one.
    pub(super) fn pair(
        &mut self,
        [left, right]: [(Metric, &Params); 2],
        metric: Metric,
        combine: impl Fn(f64, f64) -> f64,
    ) {
        let find = |(metric, params): (Metric, &Params)| {
            let found = self.0.get(&(metric.name, params.clone()));
            found.into_iter().flat_map(|(_, samples)| samples)
        };
        let pairs = find(left).zip(find(right)).map(|(&a, &b)| combine(a, b));
        let samples = pairs.filter(|value| value.is_finite()).collect();
        self.0
            .insert((metric.name, left.1.clone()), (metric, samples));
    }

    pub(super) fn into_series(self, gpu: GpuKind) -> Vec<Series> {
        let taken = self
            .0
            .into_iter()
            .filter(|(_, (_, samples))| !samples.is_empty());
        let series = taken.map(|((_, params), (metric, samples))| {
            let sorted = sorted(&samples);
            Series {
                metric: metric.name.into(),
                params,
                unit: metric.unit,
                gpu,
                carries_over: metric.carries_over,
                samples,
                median: percentile(&sorted, 50),
                p95: percentile(&sorted, 95),
                p99: percentile(&sorted, 99),
                ci95: median_interval(&sorted),
            }
        });
        series.collect()
    }
}

/// A sweep that has begun. Its time includes compiling and setting up.
pub(super) struct Sweep<'a> {
    method: &'a Method,
    start: (Instant, SystemTime),
    rounds_done: u32,
    /// The first error. The samples before it are kept.
    pub(super) failure: Option<String>,
}

impl<'a> Sweep<'a> {
    pub(super) fn begin(method: &'a Method) -> Self {
        Self {
            method,
            start: (Instant::now(), SystemTime::now()),
            rounds_done: 0,
            failure: None,
        }
    }

    /// Runs `step` unless the sweep is over, and gives its result unless that ended it.
    pub(super) fn attempt<T>(&mut self, step: impl FnOnce() -> Result<T>) -> Option<T> {
        if self.failure.is_some() || self.method.interrupt.is_set() {
            return None;
        }
        let result = step().map_err(|error| self.failure = Some(error.to_string()));
        result.ok().filter(|_| !self.method.interrupt.is_set())
    }

    pub(super) fn run(
        &mut self,
        trials: &mut dyn Trials,
        report: &mut dyn FnMut(Status),
    ) -> Samples {
        let warmup = self.method.warmup_rounds;
        let mut rounds = self.method.rounds.unwrap_or(DEFAULT_ROUNDS.0);
        let mut random = fastrand::Rng::with_seed(self.method.order_seed.into());
        let mut tables = vec![Table::new(); trials.count()];
        let mut costs = vec![Duration::ZERO; trials.count()];
        let mut order: Vec<usize> = (0..trials.count()).collect();
        'sweep: for index in 0..=u32::MAX {
            let round_cost: Duration = costs.iter().sum();
            if self.method.rounds.is_none() && index > 0 {
                let time = DEFAULT_ROUNDS.1.saturating_sub(self.start.0.elapsed());
                let fits = |&more: &u32| round_cost * more <= time;
                let more = (1..=DEFAULT_ROUNDS.0).take_while(fits).last().unwrap_or(0);
                rounds = (self.rounds_done + more).clamp(1, DEFAULT_ROUNDS.0);
            }
            if self.rounds_done >= rounds {
                break;
            }
            let later_rounds =
                (rounds - self.rounds_done - 1).saturating_add(warmup.saturating_sub(index));
            random.shuffle(&mut order);
            trials.arrange(index, &mut order);
            for (position, &trial) in order.iter().enumerate() {
                let rest: Duration = order[position..].iter().map(|&it| costs[it]).sum();
                report(Status {
                    round: (index >= warmup).then_some(self.rounds_done + 1),
                    rounds,
                    elapsed: self.start.0.elapsed(),
                    left: (index > 0).then(|| rest + round_cost.saturating_mul(later_rounds)),
                });
                let start = Instant::now();
                let Some(readings) = self.attempt(|| trials.run(trial, &mut random)) else {
                    break 'sweep;
                };
                costs[trial] = start.elapsed();
                for (metric, params, value) in readings.0.into_iter().filter(|_| index >= warmup) {
                    let series = tables[trial].entry((metric.name, params));
                    series.or_insert((metric, Vec::new())).1.push(value);
                }
            }
            self.rounds_done += u32::from(index >= warmup);
        }
        Samples(tables.into_iter().flatten().collect())
    }

    pub(super) fn describe(&self) -> measure::Method {
        measure::Method {
            started: humantime::format_rfc3339_seconds(self.start.1).to_string(),
            elapsed_ns: nanoseconds(self.start.0.elapsed()),
            warmup_rounds: self.method.warmup_rounds,
            rounds: self.rounds_done,
            order_seed: self.method.order_seed,
            injected_delay_ns: nanoseconds(self.method.injected_delay),
            interrupted: self.method.interrupt.is_set(),
        }
    }
}

pub(super) fn nanoseconds(time: Duration) -> u64 {
    time.as_nanos().try_into().unwrap_or(u64::MAX)
}

/// The time from one reading of the host's clock to another, which may be the earlier.
pub(super) fn between(from_ns: u64, to_ns: u64) -> f64 {
    to_ns.wrapping_sub(from_ns).cast_signed() as f64
}

/// `values` without repeats, in their order.
pub(super) fn distinct<T: PartialEq>(values: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut kept = Vec::new();
    for value in values {
        if !kept.contains(&value) {
            kept.push(value);
        }
    }
    kept
}
