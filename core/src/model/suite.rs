//! The results of the conformance suite, and what differs between two of them.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::environment::Environment;

/// A case's result, in DejaGnu's terms. A later one outweighs an earlier when runs are merged.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Unsupported,
    Pass,
    /// It is listed as a known failure, and passed.
    Xpass,
    /// It failed as a known failure describes.
    Xfail,
    /// It came to no verdict: it hung, or could not be set up.
    Unresolved,
    Fail,
}

impl Status {
    /// Whether dbgapi did everything that the case asks.
    pub fn passed(self) -> bool {
        matches!(self, Self::Pass | Self::Xpass)
    }

    /// Whether it fails the run.
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Fail | Self::Unresolved)
    }

    /// Whether the case went wrong, expectedly or not.
    pub fn went_wrong(self) -> bool {
        self.is_failure() || self == Self::Xfail
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// One thing that is not as it should be.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub what: String,
    pub expected: String,
    pub observed: String,
    /// The line of the suite that judged it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at: Option<String>,
    /// The wave that the last calls were about, with its pc and instruction.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wave: Option<String>,
}

impl Finding {
    pub fn new(
        what: impl fmt::Display,
        expected: impl fmt::Display,
        observed: impl fmt::Display,
    ) -> Self {
        Self {
            what: what.to_string(),
            expected: expected.to_string(),
            observed: observed.to_string(),
            at: None,
            wave: None,
        }
    }
}

/// The worst status of a case on one GPU with one schedule.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Variant {
    /// As `--gpu` takes it.
    pub gpu: String,
    pub status: Status,
}

/// Why a failure is expected.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Defect {
    pub reason: String,
    pub source: String,
}

/// What one run of a case left behind.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Evidence {
    /// Why the case is unsupported or unresolved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Finding>,
    /// The calls into dbgapi that led to the first finding, oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<String>,
    /// The last lines of dbgapi's log.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub log: Vec<String>,
    /// The last lines that the process printed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub output: Vec<String>,
}

/// All the runs of one case. The status and the evidence are those of the worst.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CaseResult {
    pub name: String,
    pub status: Status,
    #[serde(default)]
    pub duration_ns: u64,
    #[serde(default)]
    pub runs: u32,
    #[serde(default)]
    pub failed_runs: u32,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failed_seeds: Vec<String>,
    /// In the order of their names.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub variants: Vec<Variant>,
    #[serde(flatten)]
    pub evidence: Evidence,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub known: Option<Defect>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rerun: Option<String>,
}

impl CaseResult {
    /// Whether its evidence is to be kept rather than `other`'s. Of two with one status, the
    /// shorter command is the better one to rerun.
    pub fn outweighs(&self, other: &Self) -> bool {
        let key = |it: &'_ Self| {
            (
                it.status,
                Reverse(it.rerun.as_ref().map(|it| (it.len(), it.clone()))),
            )
        };
        key(self) > key(other)
    }

    /// Adds further runs of the same case.
    pub fn merge(&mut self, mut other: Self) {
        if other.outweighs(self) {
            std::mem::swap(self, &mut other);
        }
        self.variants.append(&mut other.variants);
        (self.variants).sort_by(|a, b| a.gpu.cmp(&b.gpu).then(b.status.cmp(&a.status)));
        self.variants.dedup_by(|a, b| a.gpu == b.gpu);
        self.duration_ns += other.duration_ns;
        self.runs += other.runs;
        self.failed_runs += other.failed_runs;
        self.failed_seeds.append(&mut other.failed_seeds);
        // As numbers.
        self.failed_seeds
            .sort_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
        self.failed_seeds.dedup();
    }
}

/// How often one function of the header was called.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Covered {
    pub function: String,
    pub calls: u64,
    /// The calls, by what they returned.
    pub statuses: BTreeMap<String, u64>,
    /// The errors that the header lists for it.
    pub documented: Vec<String>,
}

impl Covered {
    /// The documented errors that no call returned.
    pub fn unseen(&self) -> impl Iterator<Item = &str> {
        let documented = self.documented.iter().map(String::as_str);
        documented.filter(|status| !self.statuses.contains_key(*status))
    }
}

/// The JSON of `check`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Suite {
    pub environment: Environment,
    /// What a reader must know to judge the results.
    #[serde(default)]
    pub notes: Vec<String>,
    /// Whether a signal or `--fail-fast` ended the run before every case had had its turn.
    #[serde(default)]
    pub interrupted: bool,
    pub cases: Vec<CaseResult>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub coverage: Option<Vec<Covered>>,
    /// The same cases on the build of `--baseline`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub baseline: Option<Box<Suite>>,
    /// From the baseline to this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comparison: Option<Comparison>,
}

impl Suite {
    pub fn count(&self, status: Status) -> usize {
        let cases = self.cases.iter();
        cases.filter(|case| case.status == status).count()
    }

    pub fn case(&self, name: &str) -> Option<&CaseResult> {
        self.cases.iter().find(|case| case.name == name)
    }

    pub fn ran_nothing(&self) -> bool {
        self.count(Status::Unsupported) == self.cases.len()
    }

    /// Whether `case` makes this run fail. Against a baseline, only a regression does.
    pub fn is_failed_by(&self, case: &CaseResult) -> bool {
        match &self.comparison {
            Some(comparison) => comparison.regressions.iter().any(|it| it.name == case.name),
            None => case.status.is_failure(),
        }
    }
}

/// A case's status in two results; `None` where one lacks the case.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    pub name: String,
    pub before: Option<Status>,
    pub after: Option<Status>,
}

/// What differs between two results.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Comparison {
    /// Cases that passed, and no longer do. A list of known failures excuses none.
    pub regressions: Vec<Change>,
    pub(crate) fixes: Vec<Change>,
    /// Cases that go wrong in both.
    pub(crate) still_failing: Vec<Change>,
    /// Cases that ran on one side only, without having passed before.
    pub other: Vec<Change>,
    /// The cases that ran before, and have a result after.
    pub compared: usize,
}

impl Comparison {
    pub fn of(before: &Suite, after: &Suite) -> Self {
        let mut comparison = Self::default();
        let new = after.cases.iter();
        let new = new.filter(|case| before.case(&case.name).is_none());
        for CaseResult { name, .. } in before.cases.iter().chain(new) {
            let status = |suite: &Suite| suite.case(name).map(|case| case.status);
            let (before, after) = (status(before), status(after));
            let both = before.zip(after);
            comparison.compared += usize::from(both.is_some_and(|(a, _)| a != Status::Unsupported));
            let list = match both {
                Some((a, b)) if a.passed() && !b.passed() => &mut comparison.regressions,
                Some((a, b)) if a.went_wrong() && b.passed() => &mut comparison.fixes,
                Some((a, b)) if a.went_wrong() && b.went_wrong() => &mut comparison.still_failing,
                Some((a, b)) if a == b || a.passed() => continue,
                _ => &mut comparison.other,
            };
            list.push(Change {
                name: name.clone(),
                before,
                after,
            });
        }
        comparison
    }
}
