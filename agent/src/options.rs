//! The options of the probe inside a program, which come to it in a variable.

use std::path::PathBuf;

use crate::Breakpoint;
use crate::observe::Plan;

/// Holds the options as a shell would split them.
pub const OPTIONS_VARIABLE: &str = "WAVEPROBE_OPTIONS";

/// What `exec` and the variable both take.
#[derive(Debug, Clone, clap::Args)]
pub struct Options {
    #[command(flatten)]
    pub plan: Plan,
    /// Stop at every site, as `run` does without --break
    #[arg(long, conflicts_with_all = ["breaks", "attach_only"])]
    pub sites: bool,
    /// Write the probe's text here rather than to standard error; %p is the process, %h the host
    #[arg(long, value_name = "FILE")]
    pub output: Option<PathBuf>,
}

impl Options {
    /// With nowhere named to stop, an option that says what to do at a stop means every site.
    pub fn breakpoints(&self) -> Vec<Breakpoint> {
        let plan = &self.plan;
        let needs_stops = plan.condition.is_some()
            || plan.hold.is_some()
            || plan.hold_workgroup.is_some()
            || plan.steps().is_some();
        let mut all = plan.breakpoints(self.sites || (needs_stops && plan.watch.is_empty()));
        all.iter_mut()
            .for_each(|breakpoint| breakpoint.pending = true);
        all
    }
}
