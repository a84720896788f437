//! The findings of `doctor` as text.

use std::fmt::{self, Display, Formatter};

use crate::model::doctor::{Check, Findings, GpuFacts, Loaded, Status};

impl Display for Findings {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut checks = self.checks.iter();
        checks.try_for_each(|check| writeln!(f, "{check}"))?;
        write!(f, "\n{}", Inventory(self))
    }
}

impl Display for Check {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mark = match self.status {
            Status::Pass => "ok",
            Status::Fail => "FAILED",
            Status::Unsupported => "no",
        };
        write!(f, "{mark:<7}{:<13}{}", self.name, self.detail)
    }
}

/// What follows the checks.
pub struct Inventory<'a>(pub &'a Findings);

impl Display for Inventory<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let findings = self.0;
        (findings.gpus.iter()).try_for_each(|gpu| writeln!(f, "{gpu}"))?;
        (findings.libraries.iter()).try_for_each(|library| writeln!(f, "{library}"))?;
        let builds = findings.dbgapi_installed.iter();
        let versions: Vec<&str> = builds.map(|build| &*build.version).collect();
        if !versions.is_empty() {
            let versions = versions.join(", ");
            writeln!(f, "--dbgapi takes a file, or one of: {versions}")?;
        }
        f.write_str("whole HIP programs: ")?;
        match &findings.compiler {
            Some(compiler) => writeln!(f, "{}", compiler.hipcc.display())?,
            None => writeln!(f, "`waveprobe setup --compiler` installs a compiler")?,
        }
        (findings.environment.iter()).try_for_each(|label| writeln!(f, "{label}"))
    }
}

impl Display for GpuFacts {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "GPU {:<3}{}, {}, {} compute units, {} lanes",
            self.index, self.name, self.target, self.compute_units, self.wave_size
        )
    }
}

impl Display for Loaded {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let version = self.version.as_deref().unwrap_or("of unknown version");
        write!(f, "{:<7}{version}", self.name)?;
        match &self.build_id {
            Some(id) => write!(f, ", build id {id}")?,
            None => write!(f, ", no build id")?,
        }
        write!(f, "\n       {}", self.path.display())
    }
}
