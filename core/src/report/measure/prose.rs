//! The sentences that the terminal and the page both show.

use super::tables::Table;
use crate::model::environment::GpuKind;
use crate::model::measure::metric::{self, Metric, Transfer, Unit};
use crate::model::measure::{Measurement, Series};
use crate::report::units;

pub(super) fn machine(result: &Measurement) -> String {
    let machine = &result.machine;
    format!(
        "{}, {} CUs ({} for a cooperative grid), {} lanes; {}, {}, Linux {}; waveprobe {}",
        machine.gpu,
        machine.compute_units,
        machine.cooperative_compute_units,
        machine.lanes,
        machine.cpu,
        units::count(machine.cores, "core"),
        machine.linux,
        machine.waveprobe,
    )
}

pub(super) fn method(result: &Measurement) -> Vec<String> {
    let method = &result.method;
    let mut lines = vec![format!(
        "{} in shuffled order after {} of warm-up, {} in all. Figures are medians, and an \
         interval is the median's 95% bootstrap interval.",
        units::count(method.rounds, "round"),
        method.warmup_rounds,
        units::time(method.elapsed_ns as f64),
    )];
    if result.series.iter().any(|it| it.unit == Unit::Ratio) {
        lines.push("A ratio in a table is paired: it is the median of each round's ratio, and not the ratio of two medians.".into());
    }
    lines.extend(result.clocks.iter().map(|clock| {
        format!(
            "GPU {}'s clock runs at {:.0} kHz ({}), and is aligned with the host's to ±{} \
             (±{} at worst).",
            clock.gpu,
            clock.khz,
            match clock.reported_khz.map(f64::from) == Some(clock.khz) {
                true => "as HIP reports",
                false => "measured",
            },
            units::time(clock.median_error_ns),
            units::time(clock.worst_error_ns),
        )
    }));
    lines
}

/// What a reader must know before quoting a figure.
pub(super) fn cautions(result: &Measurement) -> Vec<String> {
    let (method, mut lines) = (&result.method, Vec::new());
    lines.extend(
        result
            .failure
            .iter()
            .map(|it| format!("the sweep failed, and these are the samples before that: {it}")),
    );
    if method.interrupted {
        lines.push("the sweep was interrupted, and these are the samples before that".into());
    }
    if method.injected_delay_ns > 0 {
        lines.push(format!(
            "a delay of {} was injected",
            units::time(method.injected_delay_ns as f64)
        ));
    }
    if !result.machine.release_build {
        lines.push("this is a debug build of waveprobe, which is several times slower".into());
    }
    lines.extend(result.notes.iter().cloned());
    lines
}

/// Which figures hold for hardware; nothing if they are from hardware.
pub(super) fn transfer(result: &Measurement) -> Vec<String> {
    let line = |(transfer, heading): (Transfer, &str)| {
        let is = |metric: &&Metric| result.of(metric.name).any(|it| it.carries_over == transfer);
        let names: Vec<_> = metric::ALL.iter().filter(is).map(|it| it.name).collect();
        (!names.is_empty()).then(|| format!("{heading}: {}.", names.join(", ")))
    };
    let kinds = [
        (
            Transfer::Yes,
            "Counts and CPU time of AMD's stack, which carry over to hardware",
        ),
        (Transfer::Partly, "Part stack and part model"),
        (
            Transfer::No,
            "The software GPU's own, which say nothing of hardware",
        ),
    ];
    let software = result.environment.gpu.kind == GpuKind::Software;
    kinds
        .into_iter()
        .filter(|_| software)
        .filter_map(line)
        .collect()
}

pub(super) fn findings(result: &Measurement) -> Vec<String> {
    let mut lines = Vec::new();
    if let (Some(barrier), None) = (&result.barrier, &result.subject) {
        let mechanism = barrier
            .mechanism
            .map_or("unknown".into(), |it| it.to_string());
        lines.push(format!("The grid barrier's mechanism: {mechanism}."));
        lines.extend(barrier.halted_arrival.iter().map(|halted| {
            format!(
                "A wave that is halted after arriving {} the barrier{}. Its pc was {} ({}), on {}.",
                if halted.holds_barrier {
                    "still holds"
                } else {
                    "does not hold"
                },
                halted
                    .gws_policy
                    .map(|it| format!(", as under gws={it}"))
                    .unwrap_or_default(),
                halted.pc,
                halted.location,
                halted
                    .instruction
                    .as_deref()
                    .unwrap_or("an unknown instruction"),
            )
        }));
        if result.failure.is_none() {
            let launches = barrier.launches_verified;
            lines.push(format!(
                "No wave left a barrier early in {launches} launches."
            ));
        }
    }
    let refuted = result
        .observations
        .iter()
        .filter(|it| it.agrees == Some(false));
    lines.extend(refuted.map(|it| {
        format!(
            "Unlike the software GPU's default for `{}`: {}.",
            it.name, it.observed
        )
    }));
    lines.extend(discovery(result));
    lines
}

/// How discovery grows between the two largest grids of one kind.
fn discovery(result: &Measurement) -> Option<String> {
    let waves = |series: &Series| series.params.number("waves");
    let kind = |series: &Series| series.params.clone().without("waves");
    let later = || result.of(metric::DISCOVERY.name);
    let large = later().max_by_key(|it| waves(it))?;
    let smaller = |it: &&Series| waves(it) < waves(large) && kind(it) == kind(large);
    let small = later().filter(smaller).max_by_key(|it| waves(it))?;
    let extra = |later: &Series| {
        let mut first = result.of(metric::FIRST_DISCOVERY.name);
        Some(first.find(|it| it.params == later.params)?.median - later.median)
            .filter(|&it| it > 0.0)
    };
    let (from, to) = (waves(small)?, waves(large)?);
    let exponent = |ratio: f64| ratio.ln() / (to as f64 / from as f64).ln();
    Some(format!(
        "From {from} to {to} waves, dbgapi's time to list them grows as waves^{:.1}, and what a \
         dispatch's first discovery adds ({} at {to}) as waves^{:.1}.",
        exponent(large.median / small.median),
        units::time(extra(large)?),
        exponent(extra(large)? / extra(small)?),
    ))
}

pub(super) fn observations(result: &Measurement) -> Option<Table> {
    let rows = result.observations.iter().map(|it| {
        let agrees = it
            .agrees
            .map_or("unknown", |agrees| if agrees { "yes" } else { "NO" });
        vec![agrees.into(), it.assumed.clone(), it.observed.clone()]
    });
    (!result.observations.is_empty()).then(|| Table {
        title: "The software GPU's default assumptions, tested on this GPU".into(),
        header: ["true", "assumption", "observed"].map(Into::into).into(),
        rows: rows.collect(),
        names: 3,
    })
}
