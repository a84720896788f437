//! JUnit XML. A case is red here exactly if it makes the run fail.

use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use super::{Details, Line};
use crate::model::suite::{CaseResult, Status, Suite};
use crate::report::escape::Markup;

pub struct Junit<'a>(pub &'a Suite);

impl Junit<'_> {
    /// The element inside the case's, if it did not pass.
    fn element(&self, case: &CaseResult) -> Option<&'static str> {
        match (self.0.is_failed_by(case), case.status) {
            (true, Status::Unresolved) => Some("error"),
            (true, _) => Some("failure"),
            (false, status) => (!status.passed()).then_some("skipped"),
        }
    }

    fn case(&self, f: &mut Formatter<'_>, case: &CaseResult) -> fmt::Result {
        let group = case.name.split('/').next().unwrap_or_default();
        write!(
            f,
            r#"    <testcase name="{}" classname="waveprobe.{}" time="{:.3}""#,
            Markup(&case.name),
            Markup(group),
            Duration::from_nanos(case.duration_ns).as_secs_f64(),
        )?;
        let inner = match self.element(case) {
            None if case.status == Status::Pass => return writeln!(f, "/>"),
            None => format!("<system-out>{}</system-out>", Markup(Line(case))),
            Some(element) => format!(
                r#"<{element} message="{}: {}">{}</{element}>"#,
                case.status,
                Markup(message(case)),
                Markup(Details { case, all: true }),
            ),
        };
        writeln!(f, ">\n      {inner}\n    </testcase>")
    }
}

fn message(case: &CaseResult) -> String {
    match case.evidence.findings.first() {
        Some(it) => format!(
            "{}: expected {}, observed {}",
            it.what, it.expected, it.observed
        ),
        None => case.evidence.reason.clone().unwrap_or_default(),
    }
}

impl Display for Junit<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Suite {
            cases,
            environment,
            notes,
            interrupted,
            ..
        } = self.0;
        let count = |element| {
            cases
                .iter()
                .filter(|case| self.element(case) == Some(element))
                .count()
        };
        let time: Duration = cases
            .iter()
            .map(|case| Duration::from_nanos(case.duration_ns))
            .sum();
        let totals = format!(
            r#"name="waveprobe" tests="{}" failures="{}" errors="{}" skipped="{}" time="{:.3}""#,
            cases.len(),
            count("failure"),
            count("error"),
            count("skipped"),
            time.as_secs_f64(),
        );
        writeln!(f, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
        writeln!(
            f,
            "<testsuites {totals}>\n  <testsuite {totals}>\n    <properties>"
        )?;
        let properties = [
            ("environment", environment.to_string()),
            ("dbgapi", environment.dbgapi.path.display().to_string()),
            ("interrupted", interrupted.to_string()),
        ];
        let notes = notes.iter().map(|note| ("note", note.clone()));
        for (name, value) in properties.into_iter().chain(notes) {
            writeln!(
                f,
                r#"      <property name="{name}" value="{}"/>"#,
                Markup(value)
            )?;
        }
        writeln!(f, "    </properties>")?;
        cases.iter().try_for_each(|case| self.case(f, case))?;
        writeln!(f, "  </testsuite>\n</testsuites>")
    }
}
