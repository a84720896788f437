//! An audit as text.

use std::fmt::{self, Display, Formatter};

use serde::Deserialize;

use super::{measure, suite};
use crate::model::audit::Audit;
use crate::model::doctor::Findings;

/// The steps and the assumptions; with `all`, the parts too.
pub struct Text<'a> {
    pub audit: &'a Audit,
    pub all: bool,
}

impl Display for Text<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self { audit, all } = *self;
        if all {
            for findings in audit.doctor.iter().flat_map(Findings::deserialize) {
                writeln!(f, "{findings}")?;
            }
            audit
                .check
                .iter()
                .try_for_each(|check| writeln!(f, "{}", suite::text(check, false)))?;
            for measurement in audit.suspend.iter().chain(&audit.barrier) {
                writeln!(
                    f,
                    "{}",
                    measure::text::Text {
                        result: measurement,
                        all: true
                    }
                )?;
            }
        }
        audit
            .environment
            .iter()
            .try_for_each(|label| writeln!(f, "{label}"))?;
        for step in &audit.steps {
            writeln!(f, "  waveprobe {}: {}", step.command, step.status)?;
        }
        writeln!(f, "\nthe software GPU's assumptions, against this GPU")?;
        for assumption in &audit.assumptions {
            let answer = match assumption.agrees {
                Some(true) => "agrees",
                Some(false) => "DIFFERS",
                None => "untested",
            };
            writeln!(
                f,
                "  {answer:8}  {}: {}",
                assumption.name, assumption.observed
            )?;
        }
        Ok(())
    }
}
