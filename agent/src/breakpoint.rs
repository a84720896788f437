//! A request to stop waves somewhere.

use crate::Result;
use crate::code::BreakSpec;
use crate::expr::Condition;

/// Where to stop waves, and what to do with them. Give it to [`Probe::set`](crate::Probe::set).
#[derive(Debug, Clone)]
pub struct Breakpoint {
    /// `None` is every site.
    #[doc(hidden)]
    pub location: Option<BreakSpec>,
    #[doc(hidden)]
    pub condition: Option<Condition>,
    #[doc(hidden)]
    pub holds: bool,
    /// Whether it may match nothing yet, and wait for code to be loaded.
    #[doc(hidden)]
    pub pending: bool,
    /// Whether a function's entry stands for the start of its body, as in gdb.
    pub(crate) skips_prologue: bool,
    /// In place of a location: the one wave that it is for, and a loaded address.
    pub(crate) only: Option<(crate::dbgapi::WaveId, u64)>,
}

impl Breakpoint {
    /// Holds waves at a site's name, `s_nop`, `FILE:LINE`, a function, a label or `FUNCTION+OFFSET`.
    pub fn at(location: &str) -> Result<Self> {
        Ok(Self {
            location: Some(location.parse()?),
            ..Self::at_every_site()
        })
    }

    /// Holds waves at every site, in code loaded later too.
    pub fn at_every_site() -> Self {
        Self {
            location: None,
            condition: None,
            holds: true,
            pending: false,
            skips_prologue: false,
            only: None,
        }
    }

    /// Stops only a wave with an active lane for which `condition` holds, such as
    /// `wg.x == 1 && tid > 70`.
    pub fn when(self, condition: &str) -> Result<Self> {
        Ok(Self {
            condition: Some(condition.parse()?),
            ..self
        })
    }

    /// Resumes each wave as soon as it has been read, within the same suspension. The stops are
    /// kept for [`Probe::passed`](crate::Probe::passed).
    #[must_use]
    pub fn passing(self) -> Self {
        Self {
            holds: false,
            ..self
        }
    }
}

/// A breakpoint that has been set.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BreakpointId(pub(crate) u64);
