//! DejaGnu's `.sum`. Its lines hold names alone, so two files can be compared line by line.

use std::fmt::{self, Display, Formatter};

use crate::model::suite::{Status, Suite};

/// The totals, in DejaGnu's order and with its words and tabs.
pub(super) const ORDER: [(Status, &str); 6] = [
    (Status::Pass, "expected passes\t\t"),
    (Status::Fail, "unexpected failures\t"),
    (Status::Xpass, "unexpected successes\t"),
    (Status::Xfail, "expected failures\t\t"),
    (Status::Unresolved, "unresolved testcases\t"),
    (Status::Unsupported, "unsupported tests\t\t"),
];

pub struct Sum<'a>(pub &'a Suite);

/// Text from a saved file must not start a line of its own.
fn one_line(text: impl Display) -> String {
    text.to_string().replace(char::is_control, " ")
}

impl Display for Sum<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let suite = self.0;
        writeln!(f, "Target is {}\n", one_line(&suite.environment))?;
        writeln!(f, "\t\t=== waveprobe tests ===\n")?;
        for note in &suite.notes {
            writeln!(f, "NOTE: {}", one_line(note))?;
        }
        writeln!(
            f,
            "Running target {}",
            one_line(&suite.environment.gpu.arch)
        )?;
        for case in &suite.cases {
            let status = case.status.to_string().to_uppercase();
            writeln!(f, "{status}: {}", one_line(&case.name))?;
        }
        if suite.interrupted {
            writeln!(f, "WARNING: interrupted")?;
        }
        writeln!(f, "\n\t\t=== waveprobe Summary ===\n")?;
        for (status, label) in ORDER {
            if let count @ 1.. = suite.count(status) {
                writeln!(f, "# of {label}{count}")?;
            }
        }
        Ok(())
    }
}
