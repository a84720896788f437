//! What differs between two results of `run` or `exec`, captured or not.
//!
//! Waves are paired by GPU, kernel, workgroup and number, and places by `function+offset`, since
//! handles and load addresses change from run to run.

use std::collections::HashMap;
use std::fmt::{self, Display};
use std::hash::Hash;
use std::io;

use indexmap::IndexMap;
use serde::Serialize;

use super::{Bodies, pairing};
use crate::model::dispatch::Coordinates;
use crate::model::dump::Contents;
use crate::model::environment::Environment;
use crate::model::outcome::Outcome;
use crate::model::value::Value;
use crate::report::units;

/// How many differences of one kind are listed.
pub(super) const MOST_LISTED: usize = 20;
pub(super) const ABSENT: &str = "absent";

/// One of the two things compared.
#[derive(Clone, Copy)]
pub struct Side<'a> {
    pub outcome: &'a Outcome,
    pub bodies: Option<&'a Bodies>,
}

#[derive(Debug, Serialize)]
pub(super) struct Difference {
    pub(super) what: String,
    pub(super) before: String,
    pub(super) after: String,
}

#[derive(Debug, Serialize)]
pub(super) struct Section {
    pub(super) kind: &'static str,
    pub(super) count: u64,
    /// The first few.
    pub(super) listed: Vec<Difference>,
}

#[derive(Debug, Serialize)]
pub struct Comparison {
    /// The later one's. That the two differ is often the point, so it does not count.
    environment: Environment,
    baseline_environment: Environment,
    differences: Vec<Section>,
    /// Released JSON has this key.
    warnings: [(); 0],
}

type Facts = IndexMap<String, String>;

/// Numbers the keys that come more than once, as a kernel that is launched again does.
fn numbered<K: Hash + Eq + Clone, V>(pairs: impl Iterator<Item = (K, V)>) -> IndexMap<(K, u64), V> {
    let mut seen: HashMap<K, u64> = HashMap::new();
    let number = |(key, value): (K, V)| {
        let count = seen.entry(key.clone()).or_default();
        *count += 1;
        ((key, *count), value)
    };
    pairs.map(number).collect()
}

fn named<V>(pairs: impl Iterator<Item = (String, V)>) -> IndexMap<String, V> {
    let name = |((key, count), value)| match count {
        1 => (key, value),
        _ => (format!("{key} (#{count})"), value),
    };
    numbered(pairs).into_iter().map(name).collect()
}

pub(super) fn wave_name(
    gpu: usize,
    kernel: Option<&str>,
    id: Option<[u32; 3]>,
    wave: Option<u32>,
) -> String {
    match (kernel, id, wave) {
        (Some(kernel), Some(id), Some(wave)) => {
            format!(
                "{kernel} GPU {gpu} workgroup {} wave {wave}",
                Coordinates(id)
            )
        }
        _ => format!("a wave of GPU {gpu}"),
    }
}

impl Side<'_> {
    fn verdicts(self) -> Facts {
        let dump = self
            .outcome
            .dump
            .iter()
            .map(|dump| ("at the dump", &dump.verdict));
        let all = dump.chain([("at the end", &self.outcome.verdict)]);
        all.map(|(when, verdict)| (when.into(), verdict.kind.to_string()))
            .collect()
    }

    fn dispatches(self) -> Facts {
        named(self.outcome.dispatches.iter().map(|each| {
            let (grid, block) = (units::extent(each.grid), units::extent(each.block));
            (
                format!("{} GPU {}", each.kernel, each.gpu),
                format!("{grid} workgroups of {block}"),
            )
        }))
    }

    fn workgroups(self) -> Facts {
        named(self.outcome.barrier.workgroups.iter().map(|each| {
            let name = format!("GPU {} workgroup {}", each.gpu, Coordinates(each.id));
            (name, each.state.to_string())
        }))
    }

    /// Each dumped wave's index and place.
    fn waves(self) -> IndexMap<String, (usize, String)> {
        named(self.outcome.dump.iter().flat_map(|dump| {
            dump.waves.iter().enumerate().map(|(index, wave)| {
                let kernel = dump.kernel_of(wave).map(|kernel| &**kernel);
                let place = dump.spot_of(wave).map(|spot| spot.location.to_string());
                let name = wave_name(wave.gpu, kernel, wave.workgroup, wave.wave);
                (name, (index, place.unwrap_or_default()))
            })
        }))
    }

    fn contents(self, wave: usize) -> io::Result<Option<Contents>> {
        self.bodies.map_or(Ok(None), |bodies| bodies.contents(wave))
    }
}

impl Comparison {
    pub fn of(a: Side, b: Side) -> io::Result<Self> {
        let mut comparison = Self {
            environment: b.outcome.environment.clone(),
            baseline_environment: a.outcome.environment.clone(),
            differences: Vec::new(),
            warnings: [],
        };
        comparison.facts("verdict", &a.verdicts(), &b.verdicts());
        comparison.facts("dispatches", &a.dispatches(), &b.dispatches());
        comparison.facts("workgroups", &a.workgroups(), &b.workgroups());
        let waves = [a.waves(), b.waves()];
        let [before, after] = waves.each_ref().map(|waves| {
            let places = waves
                .iter()
                .map(|(name, wave)| (name.clone(), wave.1.clone()));
            places.collect::<Facts>()
        });
        comparison.facts("waves", &before, &after);
        for (name, (index, _)) in &waves[0] {
            let other = waves[1].get(name).map(|other| b.contents(other.0));
            if let (Some(before), Some(after)) = (a.contents(*index)?, other.transpose()?.flatten())
            {
                comparison.contents(name, &before, &after);
            }
        }
        let stops = pairing::differences(&a.outcome.stops, &b.outcome.stops)?;
        (comparison.differences).extend((stops.count > 0).then_some(stops));
        comparison.buffers(a, b);
        Ok(comparison)
    }

    pub fn is_same(&self) -> bool {
        self.differences.is_empty()
    }

    fn note<T: PartialEq + Display>(&mut self, kind: &'static str, what: impl Display, a: T, b: T) {
        if a == b {
            return;
        }
        let known = self
            .differences
            .iter()
            .position(|section| section.kind == kind);
        let index = known.unwrap_or(self.differences.len());
        self.differences.extend(known.is_none().then(|| Section {
            kind,
            count: 0,
            listed: Vec::new(),
        }));
        let section = &mut self.differences[index];
        section.count += 1;
        if section.listed.len() < MOST_LISTED {
            section.listed.push(Difference {
                what: what.to_string(),
                before: a.to_string(),
                after: b.to_string(),
            });
        }
    }

    fn facts(&mut self, kind: &'static str, before: &Facts, after: &Facts) {
        for (what, was) in before {
            self.note(kind, what, &**was, after.get(what).map_or(ABSENT, |is| is));
        }
        for (what, is) in after.iter().filter(|fact| !before.contains_key(fact.0)) {
            self.note(kind, what, ABSENT, is);
        }
    }

    /// Each register's first word that differs. The pc and the debugger's own always would.
    fn contents(&mut self, wave: &str, before: &Contents, after: &Contents) {
        let others = numbered(after.registers());
        let counts = |name: &str| name != "pc" && !name.starts_with("ttmp") && name != "wave_id";
        for (key @ (name, _), was) in numbered(before.registers()) {
            if let Some(is) = others.get(&key).filter(|is| counts(name) && **is != was) {
                self.words("registers", format_args!("{wave} {name}"), was, is);
            }
        }
        if let (Some(was), Some(is)) = (&before.lds, &after.lds) {
            let [was, is] = [was, is].map(|words| bytemuck::cast_slice(words));
            self.words("lds", format_args!("{wave} lds"), was, is);
        }
    }

    fn words(&mut self, kind: &'static str, what: fmt::Arguments, was: &[u8], is: &[u8]) {
        let word = |bytes: &[u8; 4]| Value::Address(u32::from_le_bytes(*bytes).into());
        let pairs = was.as_chunks().0.iter().zip(is.as_chunks().0);
        match pairs.enumerate().find(|(_, (was, is))| was != is) {
            Some((_, (a, b))) if was.len() == 4 => self.note(kind, what, word(a), word(b)),
            Some((at, (a, b))) => self.note(kind, format_args!("{what}[{at}]"), word(a), word(b)),
            None => self.note(kind, format_args!("{what} bytes"), was.len(), is.len()),
        }
    }

    /// A capture holds no buffers, so they are compared only where both sides have them.
    fn buffers(&mut self, a: Side, b: Side) {
        let [before, after] = [a, b].map(|side| side.outcome.buffers.len());
        if before > 0 && after > 0 {
            self.note("buffers", "their number", before, after);
        }
        for (index, (was, is)) in a.outcome.buffers.iter().zip(&b.outcome.buffers).enumerate() {
            self.note(
                "buffers",
                format_args!("buffer {index} length"),
                was.count(),
                is.count(),
            );
            let pairs = was.iter().zip(is.iter()).enumerate();
            for (at, (was, is)) in pairs.filter(|(_, (a, b))| a.number() != b.number()) {
                self.note("buffers", format_args!("buffer {index}[{at}]"), was, is);
            }
        }
    }
}

impl Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (before, after) = (&self.baseline_environment, &self.environment);
        writeln!(f, "A: {before}\nB: {after}")?;
        for Section {
            kind,
            count,
            listed,
        } in &self.differences
        {
            writeln!(f, "\n{kind}: {}", units::count(*count, "difference"))?;
            for Difference {
                what,
                before,
                after,
            } in listed
            {
                writeln!(f, "  {what}: {before} -> {after}")?;
            }
            if let more @ 1.. = count - listed.len() as u64 {
                writeln!(f, "  ... and {more} more")?;
            }
        }
        if self.is_same() {
            writeln!(f, "no differences")?;
        }
        Ok(())
    }
}
