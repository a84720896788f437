//! A dump as text: the diagnosis first, and then the waves, grouped by where they stand.

use std::fmt;

use super::{stops, units, variables};
use crate::model::dispatch::Coordinates;
use crate::model::dump::{Dump, Spot, Wave};
use crate::model::outcome::Verdict;

/// How many groups are printed, and how many of those with their code, unless all are asked for.
const MOST_GROUPS: usize = 8;
const MOST_WITH_CODE: usize = 3;
/// How many stretches of workgroups are named.
const MOST_STRETCHES: usize = 6;

/// A verdict under its evidence.
pub struct Diagnosis<'a>(pub &'a Verdict, pub &'a dyn fmt::Display);

impl fmt::Display for Diagnosis<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verdict = self.0;
        let counts = verdict.evidence.iter().filter_map(|line| line.workgroups);
        let width = counts.max().unwrap_or(0).to_string().len();
        for line in &verdict.evidence {
            match line.workgroups {
                Some(count) => write!(f, "  {count:width$} {}", line.text)?,
                None => write!(f, "{}", line.text)?,
            }
            (line.detail.iter()).try_for_each(|detail| write!(f, ", {detail}"))?;
            writeln!(f)?;
        }
        writeln!(f, "{}: {}", self.1, verdict.summary)?;
        if verdict.workgroups.len() > 1 {
            writeln!(f, "to blame: {}", Stretches(&verdict.workgroups))?;
        }
        Ok(())
    }
}

/// Workgroups, with those that follow each other in x folded: `workgroups 0,0,0 to 6,0,0; 9,0,0`.
pub(super) struct Stretches<'a>(pub(super) &'a [[u32; 3]]);

impl fmt::Display for Stretches<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.0.len() == 1 {
            "workgroup"
        } else {
            "workgroups"
        })?;
        let follows =
            |a: &[u32; 3], b: &[u32; 3]| a[0].checked_add(1) == Some(b[0]) && a[1..] == b[1..];
        let mut left = self.0.len();
        for (index, stretch) in self.0.chunk_by(follows).take(MOST_STRETCHES).enumerate() {
            let separator = if index == 0 { " " } else { "; " };
            write!(f, "{separator}{}", Coordinates(stretch[0]))?;
            if let [_, .., last] = stretch {
                write!(f, " to {}", Coordinates(*last))?;
            }
            left -= stretch.len();
        }
        if left > 0 {
            write!(f, "; and {left} more")?;
        }
        Ok(())
    }
}

pub struct Text<'a> {
    pub dump: &'a Dump,
    pub warnings: &'a [String],
    pub all: bool,
}

impl fmt::Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}",
            Diagnosis(&self.dump.verdict, &self.dump.verdict.kind)
        )?;
        (self.warnings.iter()).try_for_each(|warning| writeln!(f, "warning: {warning}"))?;
        let groups = self.dump.groups();
        let shown = if self.all {
            groups.len()
        } else {
            groups.len().min(MOST_GROUPS)
        };
        for (index, (spot, waves)) in groups[..shown].iter().enumerate() {
            let with_code = self.all || index < MOST_WITH_CODE;
            write!(
                f,
                "\n{}",
                Group {
                    spot,
                    waves,
                    with_code
                }
            )?;
        }
        if let rest @ [_, ..] = &groups[shown..] {
            let waves = units::count(
                rest.iter().map(|group| group.1.len()).sum::<usize>(),
                "wave",
            );
            let places = units::count(rest.len(), "other place");
            writeln!(f, "\n... and {waves} at {places}: --all has them")?;
        }
        Ok(())
    }
}

/// The waves at one spot.
pub struct Group<'a> {
    pub spot: &'a Spot,
    pub waves: &'a [&'a Wave],
    pub(crate) with_code: bool,
}

impl fmt::Display for Group<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let spot = self.spot;
        write!(
            f,
            "{} at {}",
            units::count(self.waves.len(), "wave"),
            spot.location
        )?;
        (spot.source.iter()).try_for_each(|source| write!(f, ", {source}"))?;
        if spot.reason.is_fault() {
            write!(f, ": {}", spot.reason)?;
        }
        if !spot.exceptions.is_empty() {
            write!(f, " ({})", spot.exceptions.join(", "))?;
        }
        writeln!(f)?;
        let several = self.waves.iter().any(|wave| wave.gpu != 0);
        for waves in self
            .waves
            .chunk_by(|a, b| (a.gpu, a.dispatch) == (b.gpu, b.dispatch))
        {
            let mut ids: Vec<_> = waves.iter().filter_map(|wave| wave.workgroup).collect();
            ids.dedup();
            let gpu = several.then(|| format!(" of GPU {}", waves[0].gpu));
            if !ids.is_empty() {
                writeln!(f, "  in {}{}", Stretches(&ids), gpu.unwrap_or_default())?;
            }
        }
        if self.with_code {
            write!(f, "{}", Code(spot))?;
            let fields = variables::fields(&spot.values, &spot.unavailable);
            if let Some(first) = self.waves.first().filter(|_| !fields.is_empty()) {
                match first.workgroup.zip(first.wave) {
                    Some((id, wave)) => writeln!(
                        f,
                        "  variables of workgroup {} wave {wave}",
                        Coordinates(id)
                    )?,
                    None => writeln!(f, "  variables of the first wave")?,
                }
                fields
                    .iter()
                    .try_for_each(|field| writeln!(f, "    {field}"))?;
            }
        }
        Ok(())
    }
}

/// A spot's backtrace and the instructions around it.
pub struct Code<'a>(pub &'a Spot);

impl fmt::Display for Code<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let spot = self.0;
        stops::backtrace(f, &spot.frames, spot.frames_incomplete.as_deref())?;
        for instruction in &spot.code {
            (instruction.source.iter()).try_for_each(|source| writeln!(f, "    {source}"))?;
            let mark = if instruction.address == spot.pc {
                "=>"
            } else {
                "  "
            };
            writeln!(f, "   {mark} {}  {}", instruction.address, instruction.text)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::outcome::{Evidence, VerdictKind};

    #[test]
    fn counts_line_up_and_workgroups_fold() {
        let line = |workgroups, text: &str| Evidence {
            workgroups,
            text: text.into(),
            detail: None,
        };
        let ids = [[1, 0, 0], [2, 0, 0], [3, 0, 0], [4, 1, 0]];
        let verdict = Verdict {
            evidence: vec![line(None, "k"), line(Some(364), "a"), line(Some(52), "b")],
            ..Verdict::new(VerdictKind::Spinning, "why", ids.to_vec())
        };
        assert_eq!(
            Diagnosis(&verdict, &verdict.kind).to_string(),
            "k\n  364 a\n   52 b\nspinning: why\nto blame: workgroups 1,0,0 to 3,0,0; 4,1,0\n"
        );
    }
}
