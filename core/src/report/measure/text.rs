//! A measurement for the terminal: the answer, what to know before quoting it, and on request the
//! tables.

use std::fmt;

use super::{answer, prose, tables};
use crate::model::environment::GpuKind;
use crate::model::measure::Measurement;

/// The others are printed with the tables.
const MOST_NOTES: usize = 8;

pub struct Text<'a> {
    pub result: &'a Measurement,
    /// Whether to add the tables and the method.
    pub all: bool,
}

impl fmt::Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { result, all } = *self;
        let mut notes = prose::cautions(result);
        if !all && notes.len() > MOST_NOTES {
            let more = notes.split_off(MOST_NOTES - 1).len();
            notes.push(format!("there are {more} more notes"));
        }
        let mut source = vec![format!(
            "measure {} on {}",
            result.experiment, result.environment
        )];
        if all {
            source.push(prose::machine(result));
            source.extend(prose::method(result));
            source.extend(prose::transfer(result));
        } else {
            source.extend(prose::method(result).into_iter().take(1));
            if result.environment.gpu.kind == GpuKind::Software {
                source
                    .push("Times on the software GPU describe the model, and not hardware.".into());
            }
            source.push("--all prints the tables.".into());
        }
        let paragraphs = [
            answer::answer(result),
            prose::findings(result),
            notes.iter().map(|it| format!("note: {it}")).collect(),
            source,
        ];
        let paragraphs = paragraphs.iter().filter(|lines| !lines.is_empty());
        let paragraphs = Vec::from_iter(paragraphs.map(|lines| lines.join("\n")));
        writeln!(f, "{}", paragraphs.join("\n\n"))?;
        if all {
            let mut tables = tables::tables(result)
                .into_iter()
                .chain(prose::observations(result));
            tables.try_for_each(|table| write!(f, "\n{table}"))?;
        }
        Ok(())
    }
}
