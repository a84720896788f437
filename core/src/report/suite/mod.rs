//! The suite's results as text, and in the formats of CI servers and of DejaGnu.

mod junit;
mod sum;

use std::fmt::{self, Display, Formatter};

pub use junit::Junit;
pub use sum::Sum;

use super::units;
use crate::model::suite::{CaseResult, Change, Comparison, Covered, Status, Suite};

/// More findings than this are mostly the first one over again.
const FINDINGS_SHOWN: usize = 4;

/// A case's one line.
pub struct Line<'a>(pub &'a CaseResult);

impl Display for Line<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let case = self.0;
        write!(f, "{:11} {}", case.status.to_string(), case.name)?;
        match (case.status, &case.known, &case.evidence.reason) {
            (Status::Xfail, Some(known), _) => write!(f, ": {}", known.reason)?,
            (Status::Xpass, Some(known), _) => write!(f, ": passed, against {}", known.source)?,
            (Status::Unsupported, _, Some(reason)) => write!(f, ": {reason}")?,
            _ => {}
        }
        if case.failed_runs > 0 && case.runs > 1 {
            write!(f, " ({} of {} runs)", case.failed_runs, case.runs)?;
        }
        Ok(())
    }
}

/// Everything that is known of a case that went wrong.
struct Details<'a> {
    case: &'a CaseResult,
    all: bool,
}

impl Display for Details<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (case, evidence) = (self.case, &self.case.evidence);
        if let Some(reason) = &evidence.reason {
            writeln!(f, "  {}", reason.replace('\n', "\n    "))?;
        }
        let shown = if self.all { usize::MAX } else { FINDINGS_SHOWN };
        for finding in evidence.findings.iter().take(shown) {
            write!(f, "  {}", finding.what)?;
            finding.at.iter().try_for_each(|at| write!(f, " ({at})"))?;
            writeln!(f, "\n    expected: {}", finding.expected)?;
            writeln!(f, "    observed: {}", finding.observed)?;
            finding
                .wave
                .iter()
                .try_for_each(|wave| writeln!(f, "    wave:     {wave}"))?;
        }
        if let Some(more @ 1..) = evidence.findings.len().checked_sub(shown) {
            writeln!(f, "  and {}", units::count(more, "more finding"))?;
        }
        for (title, lines) in [
            ("last dbgapi calls", &evidence.calls),
            ("dbgapi's log", &evidence.log),
            ("output", &evidence.output),
        ] {
            if !lines.is_empty() {
                writeln!(f, "  {title}:\n    {}", lines.join("\n    "))?;
            }
        }
        if let Some(known) = &case.known {
            writeln!(f, "  known defect: {} ({})", known.reason, known.source)?;
        }
        let (wrong, right): (Vec<_>, Vec<_>) =
            case.variants.iter().partition(|it| it.status.went_wrong());
        if !right.is_empty() {
            let names = Vec::from_iter(wrong.iter().map(|it| &*it.gpu));
            writeln!(f, "  only on: {}", names.join(" and "))?;
        }
        match case.failed_seeds.as_slice() {
            [] => {}
            [seed] => writeln!(f, "  seed: {seed}")?,
            seeds => writeln!(f, "  seeds: {}", seeds.join(", "))?,
        }
        let mut rerun = case.rerun.iter();
        rerun.try_for_each(|rerun| writeln!(f, "  rerun: {rerun}"))
    }
}

/// The environment and the notes.
pub struct Heading<'a>(pub &'a Suite);

impl Display for Heading<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.0.environment)?;
        let mut notes = self.0.notes.iter();
        notes.try_for_each(|note| writeln!(f, "note: {note}"))
    }
}

/// What follows the cases' lines: the failures in full, the coverage, the changes and the totals.
pub struct Ending<'a> {
    pub suite: &'a Suite,
    /// Whether to give known failures in full too, and every finding.
    pub all: bool,
}

impl Display for Ending<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self { suite, all } = *self;
        for case in &suite.cases {
            if suite.is_failed_by(case) || (all && case.status.went_wrong()) {
                write!(f, "\n{}\n{}", Line(case), Details { case, all })?;
            }
        }
        if let Some(coverage) = &suite.coverage {
            write!(f, "\n{}", Coverage(coverage))?;
        }
        write!(f, "\n{}", units::count(suite.cases.len(), "case"))?;
        let mut separator = ':';
        for status in sum::ORDER.map(|row| row.0) {
            if let count @ 1.. = suite.count(status) {
                write!(f, "{separator} {count} {status}")?;
                separator = ',';
            }
        }
        if suite.interrupted {
            f.write_str("; interrupted, so the rest did not run")?;
        } else if suite.ran_nothing() {
            f.write_str("; nothing ran")?;
        }
        writeln!(f)?;
        if let (Some(before), Some(comparison)) = (&suite.baseline, &suite.comparison) {
            let after = suite;
            write!(
                f,
                "\n{}",
                Changes {
                    before,
                    after,
                    comparison
                }
            )?;
        }
        Ok(())
    }
}

/// A whole result.
pub fn text(suite: &Suite, all: bool) -> String {
    let lines = suite.cases.iter().map(|case| format!("{}\n", Line(case)));
    let lines: String = lines.collect();
    format!("{}{lines}{}", Heading(suite), Ending { suite, all })
}

/// Two results side by side, with the regressions in full.
pub fn compared(before: &Suite, after: &Suite, comparison: &Comparison) -> String {
    let regressions = comparison.regressions.iter();
    let cases = regressions.filter_map(|change| after.case(&change.name));
    let details = cases.map(|case| format!("{}\n{}\n", Line(case), Details { case, all: false }));
    let changes = Changes {
        before,
        after,
        comparison,
    };
    format!("{}{changes}", details.collect::<String>())
}

struct Changes<'a> {
    before: &'a Suite,
    after: &'a Suite,
    comparison: &'a Comparison,
}

impl Display for Changes<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (side, suite) in [("before:", self.before), ("after: ", self.after)] {
            let environment = &suite.environment;
            let path = environment.dbgapi.path.display();
            let cut = if suite.interrupted {
                ", interrupted"
            } else {
                ""
            };
            writeln!(f, "{side} {environment} ({path}){cut}")?;
        }
        let Comparison {
            regressions,
            fixes,
            still_failing,
            other,
            compared,
        } = self.comparison;
        for (label, changes) in [
            ("regression", regressions),
            ("fixed", fixes),
            ("still failing", still_failing),
            ("not compared", other),
        ] {
            for Change {
                name,
                before,
                after,
            } in changes
            {
                let [before, after] = [before, after]
                    .map(|status| status.map_or("absent".into(), |it| it.to_string()));
                writeln!(f, "  {label:13} {name}: {before} -> {after}")?;
            }
        }
        writeln!(
            f,
            "{} compared: {}, {} fixed, {} still failing",
            units::count(*compared, "case"),
            units::count(regressions.len(), "regression"),
            fixes.len(),
            still_failing.len(),
        )
    }
}

struct Coverage<'a>(&'a [Covered]);

impl Display for Coverage<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let width = self
            .0
            .iter()
            .map(|row| row.function.len().min(80))
            .max()
            .unwrap_or(0);
        writeln!(
            f,
            "{:width$}    calls  errors  documented, but not seen",
            "function"
        )?;
        let (mut seen, mut documented) = (0, 0);
        for row in self.0 {
            let unseen: Vec<&str> = row.unseen().collect();
            let of = row.documented.len();
            let errors = format!("{}/{of}", of - unseen.len());
            let line = format!(
                "{:width$} {:8}  {errors:>6}  {}",
                row.function,
                row.calls,
                unseen.join(" ")
            );
            writeln!(f, "{}", line.trim_end())?;
            (seen, documented) = (seen + of - unseen.len(), documented + of);
        }
        let called = self.0.iter().filter(|row| row.calls > 0).count();
        writeln!(
            f,
            "coverage: {called} of {} functions called, {seen} of {documented} documented errors seen",
            self.0.len()
        )
    }
}
