//! What a case is, and how cases are chosen.

use std::str::FromStr;

use super::cases;
use super::context::Context;
use super::judge::Outcome;
use crate::launch::{Feature, Source};
use crate::{Error, Result};

/// One behaviour of dbgapi, and what it takes to test it.
#[derive(Debug)]
pub(super) struct Case {
    /// `group/name`. Saved results and lists of known failures refer to it, so it never changes.
    name: &'static str,
    about: &'static str,
    pub(super) body: fn(&Context) -> Outcome,
    also_unoptimised: bool,
    also_wave64: bool,
    pub(super) gpus: usize,
    /// Whether it faults a wave or leaves the driver in a bad state, which is opt-in on hardware.
    pub(super) disturbs: bool,
    /// The minor version of dbgapi that first has what it calls.
    pub(super) since: u32,
    pub(super) env: &'static [(&'static str, &'static str)],
    /// Whether it needs a process that has done nothing else, or leaves one unfit for more.
    alone: bool,
    /// Whether it starts the runtime, and so can fail differently on another GPU.
    pub(super) uses_gpu: bool,
}

pub(super) const fn case(
    name: &'static str,
    about: &'static str,
    body: fn(&Context) -> Outcome,
) -> Case {
    Case {
        name,
        about,
        body,
        also_unoptimised: false,
        also_wave64: false,
        gpus: 1,
        disturbs: false,
        since: 0,
        env: &[],
        alone: false,
        uses_gpu: true,
    }
}

impl Case {
    /// Adds a second case, `NAME-O0`, whose kernels are not optimised.
    pub(super) const fn also_unoptimised(self) -> Self {
        Self {
            also_unoptimised: true,
            ..self
        }
    }

    /// Adds a case, `NAME-wave64`, whose kernels have 64 lanes on a GPU that usually has 32.
    pub(super) const fn also_wave64(self) -> Self {
        Self {
            also_wave64: true,
            ..self
        }
    }

    pub(super) const fn gpus(self, gpus: usize) -> Self {
        Self { gpus, ..self }
    }

    pub(super) const fn disturbs(self) -> Self {
        Self {
            disturbs: true,
            ..self
        }
    }

    pub(super) const fn since(self, since: u32) -> Self {
        Self { since, ..self }
    }

    pub(super) const fn env(self, env: &'static [(&'static str, &'static str)]) -> Self {
        Self { env, ..self }
    }

    pub(super) const fn alone(self) -> Self {
        Self {
            alone: true,
            ..self
        }
    }

    /// Such a process is cheap, so the case gets its own.
    pub(super) const fn without_gpu(self) -> Self {
        Self {
            uses_gpu: false,
            ..self.alone()
        }
    }

    /// Whether it may run in a process after, and before, other cases.
    pub(super) fn shares(&self) -> bool {
        !self.alone && !self.disturbs && self.env.is_empty() && self.gpus == 1
    }
}

/// How a case's kernels are compiled.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Plain,
    Unoptimised,
    Wave64,
}

impl Form {
    pub(super) fn level(self) -> u8 {
        if self == Self::Unoptimised { 0 } else { 2 }
    }

    pub(super) fn feature(self) -> Option<Feature> {
        (self == Self::Wave64).then_some(Feature::Wave64)
    }

    pub(super) fn apply(self, source: Source) -> Source {
        (self.feature().into_iter()).fold(source.opt_level(self.level()), Source::feature)
    }
}

/// A case in one form.
#[derive(Debug, Clone)]
pub(crate) struct Test {
    pub(crate) name: String,
    pub(super) case: &'static Case,
    pub(super) form: Form,
    /// What runs in place of the case's body, under `--cases`.
    pub(super) script: Option<std::sync::Arc<super::scripts::Scripted>>,
}

impl Test {
    pub(super) fn all() -> impl Iterator<Item = Self> {
        cases::GROUPS.iter().copied().flatten().flat_map(|case| {
            let forms = [
                (true, Form::Plain, ""),
                (case.also_unoptimised, Form::Unoptimised, "-O0"),
                (case.also_wave64, Form::Wave64, "-wave64"),
            ];
            forms
                .into_iter()
                .filter(|it| it.0)
                .map(move |(_, form, suffix)| Self {
                    name: format!("{}{suffix}", case.name),
                    case,
                    form,
                    script: None,
                })
        })
    }

    pub(super) fn named(name: &str) -> Option<Self> {
        Self::all().find(|test| test.name == name)
    }

    /// Whether it reaches code that dbgapi has once for each generation, in a way of its own.
    pub(super) fn depends_on_generation(&self) -> bool {
        let is_in = |groups: &[&str]| groups.iter().any(|group| self.name.starts_with(group));
        self.case.uses_gpu
            && !is_in(&["arguments/", "driver/", "errors/", "logging/"])
            // Those of `memory` have the stack that sets unoptimised code apart, and compile faster.
            && (self.form != Form::Unoptimised || is_in(&["memory/"]))
    }

    pub(crate) fn about(&self) -> &'static str {
        self.case.about
    }
}

/// Whether all of `name` fits `pattern`, in which `*` stands for any text.
pub(super) fn fits(pattern: &str, name: &str) -> bool {
    let mut pieces = pattern.split('*');
    let rest = name.strip_prefix(pieces.next().unwrap_or_default());
    let Some(last) = pieces.next_back() else {
        return rest == Some("");
    };
    let rest =
        rest.and_then(|rest| pieces.try_fold(rest, |rest, piece| Some(rest.split_once(piece)?.1)));
    rest.is_some_and(|rest| rest.ends_with(last))
}

/// A filter is a case's whole name, a pattern with `*`, or else any part of a name.
fn pattern(filter: &str, all: &[Test]) -> Result<String> {
    let whole = filter.contains('*') || all.iter().any(|test| test.name == filter);
    let pattern = if whole {
        filter.to_owned()
    } else {
        format!("*{filter}*")
    };
    if all.iter().any(|test| fits(&pattern, &test.name)) {
        return Ok(pattern);
    }
    Err(Error::unsupported(format!(
        "no case matches `{filter}`, so nothing ran; `waveprobe check --list` names them"
    )))
}

/// The cases that match any of `filters` (or all), and none of `skipped`, in the suite's order.
/// The user's `own` stand in for the suite.
pub(crate) fn select(
    own: Option<Vec<Test>>,
    filters: &[String],
    skipped: &[String],
    shard: Option<Shard>,
) -> Result<Vec<Test>> {
    let all = own.unwrap_or_else(|| Test::all().collect());
    let patterns = |filters: &[String]| {
        filters
            .iter()
            .map(|it| pattern(it, &all))
            .collect::<Result<Vec<_>>>()
    };
    let (wanted, skipped) = (patterns(filters)?, patterns(skipped)?);
    let any = |patterns: &[String], name: &str| patterns.iter().any(|pattern| fits(pattern, name));
    let Shard { index, count } = shard.unwrap_or(Shard { index: 1, count: 1 });
    Ok(all
        .into_iter()
        .filter(|it| (wanted.is_empty() || any(&wanted, &it.name)) && !any(&skipped, &it.name))
        .skip(index - 1)
        .step_by(count)
        .collect())
}

/// `K/N`: every Nth case, from the Kth.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Shard {
    index: usize,
    count: usize,
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers = text.split_once('/').map(|(k, n)| (k.parse(), n.parse()));
        match numbers {
            Some((Ok(index), Ok(count))) if (1..=count).contains(&index) => {
                Ok(Self { index, count })
            }
            _ => Err("a shard is K/N, with K from 1 to N"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::fits;

    #[test]
    fn a_star_stands_for_any_text() {
        for pattern in ["a/bc", "*", "a/*", "*c", "a*b*c", "**", "a/bc*"] {
            assert!(fits(pattern, "a/bc"), "{pattern}");
        }
        for pattern in ["", "a/b", "b*", "*b", "a*c*c", "a/bc*c"] {
            assert!(!fits(pattern, "a/bc"), "{pattern}");
        }
    }
}
