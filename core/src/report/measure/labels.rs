//! Values and points of a sweep, as people read them.

use indexmap::IndexSet;

use crate::model::environment::GpuKind;
use crate::model::measure::metric::Unit;
use crate::model::measure::{Param, Params};
use crate::report::units;

pub(super) fn value(value: f64, unit: Unit) -> String {
    match unit {
        Unit::Ns => units::time(value),
        Unit::Bytes => bytes(value),
        Unit::Count if value.fract() == 0.0 => format!("{value:.0}"),
        Unit::Count if value < 1.0 => format!("{value:.3}"),
        Unit::Count => format!("{value:.1}"),
        Unit::Ratio if value >= 100.0 => format!("{value:.0}×"),
        Unit::Ratio if value >= 10.0 => format!("{value:.1}×"),
        Unit::Ratio => format!("{value:.2}×"),
    }
}

fn bytes(bytes: f64) -> String {
    let units = [(1 << 30, "GiB"), (1 << 20, "MiB"), (1 << 10, "KiB")];
    match units.into_iter().find(|unit| bytes >= f64::from(unit.0)) {
        Some((scale, unit)) => round(&format!("{:.1} {unit}", bytes / f64::from(scale))),
        None => format!("{bytes:.0} B"),
    }
}

/// Drops a number's trailing zeros: `2.50 ms` becomes `2.5 ms`.
pub(super) fn round(text: &str) -> String {
    let end = text.find([' ', '×', '%']).unwrap_or(text.len());
    let (number, unit) = text.split_at(end);
    match number.contains('.') {
        true => format!(
            "{}{unit}",
            number.trim_end_matches('0').trim_end_matches('.')
        ),
        false => text.into(),
    }
}

pub(super) fn interval([low, high]: [f64; 2], unit: Unit) -> String {
    let (low, high) = (value(low, unit), value(high, unit));
    match (low.split_once(' '), high.split_once(' ')) {
        (Some((number, a)), Some((_, b))) if a == b => format!("{number} to {high}"),
        _ => format!("{low} to {high}"),
    }
}

pub(super) fn gpu(kind: GpuKind) -> &'static str {
    match kind {
        GpuKind::Hardware => "hardware",
        GpuKind::Software => "software",
        GpuKind::Unknown => "unknown",
    }
}

/// A parameter's value, for a column that has its name.
pub(super) fn param(name: &str, param: Option<&Param>) -> String {
    match param {
        None => "-".into(),
        Some(Param::Text(text)) if name == "at" && text == "none" => "-".into(),
        Some(Param::Number(0)) => "0".into(),
        Some(&Param::Number(ns)) if name.ends_with("_ns") => round(&units::time(ns as f64)),
        Some(&Param::Number(size)) if name == "lds" => bytes(size as f64),
        Some(param) => param.to_string(),
    }
}

pub(super) fn heading(name: &str) -> &str {
    name.strip_suffix("_ns").unwrap_or(name)
}

/// The names that have several values among `points`, and those that have one.
pub(super) fn split_names<'a>(
    points: impl Iterator<Item = &'a Params> + Clone,
) -> (Vec<&'a str>, Vec<&'a str>) {
    let names: IndexSet<&str> = points
        .clone()
        .flat_map(|it| it.0.keys().map(String::as_str))
        .collect();
    names.into_iter().partition(|&name| {
        let mut values = points.clone().filter_map(|it| it.0.get(name));
        let first = values.next();
        values.any(|value| Some(value) != first)
    })
}

/// The parameters called `names`, in words: `64 waves, batched`. Those of no effect are left out.
pub(super) fn point(params: &Params, names: &[&str]) -> String {
    let holds = params.text("at") != Some("none");
    let phrase = |&name: &&str| {
        let value = param(name, Some(params.0.get(name)?));
        let count = |noun| units::count(params.number(name).unwrap_or(0), noun);
        Some(match (name, value.as_str()) {
            ("at" | "held" | "hold_ns", _) if !holds => return None,
            ("lds", "0") => "no LDS".into(),
            ("how" | "client", "none") => "no debugger".into(),
            ("how", "idle") => "attached and idle".into(),
            ("client" | "how" | "at", _) => value,
            ("waves", _) => count("wave"),
            ("gpus", _) => count("GPU"),
            ("workgroup_waves", _) => format!("workgroups of {}", count("wave")),
            ("vgprs", _) => format!("{value} VGPRs"),
            ("lds", _) => format!("{value} of LDS"),
            ("held", _) => format!("{value} held"),
            _ => format!("{} {value}", heading(name)),
        })
    };
    names
        .iter()
        .filter_map(phrase)
        .collect::<Vec<_>>()
        .join(", ")
}
