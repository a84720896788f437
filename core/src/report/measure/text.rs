//! A measurement for the terminal. What matters most comes last, where it stays in view.

use std::fmt;

use super::{prose, tables};
use crate::model::measure::Measurement;

pub struct Text<'a>(pub &'a Measurement);

impl fmt::Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let result = self.0;
        writeln!(f, "measure {} on {}", result.experiment, result.environment)?;
        writeln!(f, "{}", prose::machine(result))?;
        for table in tables::tables(result)
            .into_iter()
            .chain(prose::observations(result))
        {
            write!(f, "\n{table}")?;
        }
        let cautions = prose::cautions(result).into_iter();
        let paragraphs = [
            prose::method(result),
            prose::transfer(result),
            prose::findings(result),
            cautions.map(|it| format!("note: {it}")).collect(),
        ];
        let mut paragraphs = paragraphs.iter().filter(|lines| !lines.is_empty());
        paragraphs.try_for_each(|lines| writeln!(f, "\n{}", lines.join("\n")))
    }
}
