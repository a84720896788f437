//! Which plots a measurement gets.

use indexmap::{IndexMap, IndexSet};

use super::labels;
use super::plot::lines::Line;
use super::plot::{Heading, Picture, bars, lines, strips, timeline};
use crate::model::measure::metric::{self, Metric};
use crate::model::measure::timeline::Activity;
use crate::model::measure::{Experiment, Measurement, Series};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Section {
    Cost,
    Timelines,
    Distributions,
}

pub struct Figure {
    /// For a file; never taken from the result's text.
    pub name: String,
    pub picture: Picture,
    pub(super) section: Section,
}

pub fn figures(result: &Measurement) -> Vec<Figure> {
    let environment = &result.environment;
    let (kind, arch) = (labels::gpu(environment.gpu.kind), &environment.gpu.arch);
    let source = format!("{arch}, {kind} GPU, dbgapi {}", environment.dbgapi.version);
    let medians = format!(
        "{source}; medians of {} rounds, with 95% intervals",
        result.method.rounds
    );
    let plots = Plots {
        result,
        source: &source,
        medians: &medians,
    };
    let coloured = match result.experiment {
        Experiment::Suspend => "client",
        Experiment::Barrier => "how",
    };
    let (costs, distribution) = match result.experiment {
        // The user's kernel has one size.
        _ if result.subject.is_some() => (
            Vec::new(),
            plots.distribution(
                "The kernel's time in every launch",
                metric::KERNEL_TIME,
                coloured,
                None,
            ),
        ),
        Experiment::Suspend => (
            plots.of_suspend(),
            plots.distribution("Every cycle", metric::CYCLE, coloured, None),
        ),
        Experiment::Barrier => {
            let largest = result
                .series
                .iter()
                .filter_map(|it| it.params.number("waves"))
                .max();
            let title = format!("Every barrier of {} waves", largest.unwrap_or(0));
            (
                plots.of_barrier(),
                plots.distribution(&title, metric::COMPLETION, coloured, largest),
            )
        }
    };
    let figure = |section, name, picture| Figure {
        name,
        picture,
        section,
    };
    let costs = costs
        .into_iter()
        .filter_map(|(name, picture)| Some(figure(Section::Cost, name, picture?)));
    let timelines = (1..).zip(&result.timelines).map(|(number, it)| {
        figure(
            Section::Timelines,
            format!("timeline-{number}"),
            timeline::draw(&source, it),
        )
    });
    let distribution =
        distribution.map(|it| figure(Section::Distributions, "distribution".into(), it));
    let of_own = [
        (metric::CYCLE, "Every cycle"),
        (
            metric::DELAY,
            "The kernel's delay, without the breakpoint's cost",
        ),
        (
            metric::BARRIER_DELAY,
            "The barrier's delay, without the breakpoint's cost",
        ),
    ];
    let of_own = of_own.into_iter().filter(|_| result.subject.is_some());
    let of_own = of_own.filter_map(|(metric, title)| {
        let picture = plots.distribution(title, metric, coloured, None)?;
        Some(figure(
            Section::Distributions,
            metric.name.replace('_', "-"),
            picture,
        ))
    });
    costs
        .chain(timelines)
        .chain(distribution)
        .chain(of_own)
        .collect()
}

/// All figures as one picture.
pub fn stacked(figures: &[Figure]) -> Picture {
    Picture::stack(
        "waveprobe measure",
        figures.iter().map(|figure| &figure.picture),
    )
}

struct Plots<'a> {
    result: &'a Measurement,
    source: &'a str,
    medians: &'a str,
}

type Named = (String, Option<Picture>);

impl Plots<'_> {
    fn of_suspend(&self) -> Vec<Named> {
        let chart = |name: &str, title, metrics: &[_]| {
            (name.to_owned(), self.against_waves(title, metrics, None))
        };
        vec![
            chart(
                "cost",
                "Stop, read and resume every wave",
                &[
                    (metric::CYCLE, ""),
                    (metric::QUEUE_CYCLE, "queue suspension alone"),
                ],
            ),
            chart(
                "discovery",
                "dbgapi's time to list the waves",
                &[
                    (metric::FIRST_DISCOVERY, "first discovery"),
                    (metric::DISCOVERY, "later discovery"),
                ],
            ),
            chart(
                "suspends",
                "Queue suspensions in one cycle",
                &[(metric::SUSPENDS, "")],
            ),
            chart(
                "first-instruction",
                "From the resume ioctl to the first instruction",
                &[(metric::FIRST_INSTRUCTION, "")],
            ),
            ("phases".into(), self.phases()),
        ]
    }

    fn of_barrier(&self) -> Vec<Named> {
        let chart = |title: &str, metric, at| self.against_waves(title, &[(metric, "")], Some(at));
        let mut charts = vec![
            (
                "completion".into(),
                chart(
                    "Barrier completion, with nobody held",
                    metric::COMPLETION,
                    "none",
                ),
            ),
            (
                "pass".into(),
                chart("One pass through a barrier in a loop", metric::PASS, "none"),
            ),
        ];
        for at in ["before", "inside", "after"] {
            let title = format!("Delay net of a hold {at} the barrier");
            charts.push((format!("delay-{at}"), chart(&title, metric::NET_DELAY, at)));
            let title = format!("From resume to release, after a hold {at} the barrier");
            charts.push((
                format!("release-{at}"),
                chart(&title, metric::RESUME_TO_RELEASE, at),
            ));
        }
        charts
    }

    /// A line for each metric, with its label, and each combination of the other parameters.
    fn against_waves(
        &self,
        title: &str,
        metrics: &[(Metric, &str)],
        at: Option<&str>,
    ) -> Option<Picture> {
        let mut families = IndexMap::<_, Vec<(f64, &Series)>>::new();
        for &(metric, label) in metrics {
            for series in self
                .result
                .of(metric.name)
                .filter(|it| it.params.text("at") == at)
            {
                let family = series
                    .params
                    .clone()
                    .without("waves")
                    .without("workgroup_waves");
                let waves = series.params.number("waves")? as f64;
                families
                    .entry((label, family))
                    .or_default()
                    .push((waves, series));
            }
        }
        families
            .values_mut()
            .for_each(|points| points.sort_by(|a, b| a.0.total_cmp(&b.0)));
        // Points off the main sweep have their rows in the tables.
        if families.values().any(|points| points.len() > 1) {
            families.retain(|_, points| points.len() > 1);
        }
        let (mut names, _) = labels::split_names(families.keys().map(|key| &key.1));
        for always in ["how", "client"] {
            if !names.contains(&always) {
                names.insert(0, always);
            }
        }
        let lines = families.iter().map(|((label, family), points)| {
            let label = format!("{label}, {}", labels::point(family, &names));
            Line {
                label: label.trim_matches([',', ' ']).into(),
                points: points.clone(),
            }
        });
        lines::draw(Heading(title, self.medians), &lines.collect::<Vec<_>>())
    }

    fn phases(&self) -> Option<Picture> {
        let phases = [
            (metric::SUSPEND_IOCTL, Activity::SuspendIoctl),
            (metric::LIST, Activity::List),
            (metric::STOP, Activity::Stop),
            (metric::EVENTS, Activity::Events),
            (metric::READ, Activity::Read),
            (metric::RESUME, Activity::Resume),
            (metric::RESUME_IOCTL, Activity::ResumeIoctl),
            (metric::OWN, Activity::Cycle),
        ];
        let cycles = || self.result.of(metric::CYCLE.name);
        let client = cycles().next()?.params.text("client")?;
        let cycles = cycles().filter(|it| it.params.text("client") == Some(client));
        let cycles: Vec<_> = cycles.collect();
        let (names, _) = labels::split_names(cycles.iter().map(|it| &it.params));
        let row = |cycle: &&Series| {
            let time = |metric: Metric| {
                self.result
                    .of(metric.name)
                    .find(|it| it.params == cycle.params)
            };
            let times = phases
                .iter()
                .map(|phase| time(phase.0).map_or(0.0, |it| it.median));
            (
                labels::point(&cycle.params, &names),
                cycle.median,
                times.collect(),
            )
        };
        let parts = phases.map(|(_, activity)| match activity {
            Activity::Cycle => ("the client's own", timeline::colour(activity)),
            _ => (activity.label(), timeline::colour(activity)),
        });
        let title = format!("Where the {client} client's cycle goes");
        let subtitle = format!(
            "{}; shares of the medians, and the whole cycle",
            self.source
        );
        Some(bars::draw(
            Heading(&title, &subtitle),
            &parts,
            &cycles.iter().map(row).collect::<Vec<_>>(),
        ))
    }

    fn distribution(
        &self,
        title: &str,
        metric: Metric,
        coloured: &str,
        waves: Option<u64>,
    ) -> Option<Picture> {
        let wanted = |it: &&Series| waves.is_none() || it.params.number("waves") == waves;
        let series: Vec<_> = self.result.of(metric.name).filter(wanted).collect();
        let (names, _) = labels::split_names(series.iter().map(|it| &it.params));
        let mut colours = IndexSet::new();
        let rows = series.iter().map(|&it| {
            let colour = colours.insert_full(it.params.text(coloured)).0;
            (labels::point(&it.params, &names), colour, it)
        });
        strips::draw(Heading(title, self.source), &rows.collect::<Vec<_>>())
    }
}
