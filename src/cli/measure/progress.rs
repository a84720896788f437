//! A sweep's progress on standard error: a bar on a terminal, and a few lines elsewhere.

use std::io::{self, Write};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use crate::measure::Status;

const STEPS: u32 = 1000;
/// The least time between two lines, after those of the first two rounds.
const QUIET: Duration = Duration::from_secs(5);

pub(crate) struct Progress {
    bar: ProgressBar,
    /// The round of the last line, and when it was printed.
    printed: Option<(Option<u32>, Duration)>,
}

impl Progress {
    pub(crate) fn new() -> Self {
        let style = ProgressStyle::with_template("{bar:32} {msg}");
        let bar = ProgressBar::new(STEPS.into()).with_style(style.expect("the template is valid"));
        bar.set_message("setting up");
        Self { bar, printed: None }
    }

    pub(crate) fn update(&mut self, status: Status) {
        let Status {
            round,
            rounds,
            elapsed,
            left,
        } = status;
        let mut message = round.map_or("warming up".into(), |round| {
            format!("round {round} of {rounds}")
        });
        if let Some(left) = left {
            let seconds = Duration::from_secs(left.as_secs().saturating_add(1));
            message += &format!(", about {} left", humantime::format_duration(seconds));
            let step = (elapsed.saturating_add(left) / STEPS).as_nanos().max(1);
            self.bar
                .set_position((elapsed.as_nanos() / step).try_into().unwrap_or(0));
        }
        let due = |(last, at)| last != round && (round <= Some(2) || elapsed >= at + QUIET);
        if self.bar.is_hidden() && self.printed.is_none_or(due) {
            // Nobody may be reading.
            let _ = writeln!(io::stderr(), "{message}");
            self.printed = Some((round, elapsed));
        }
        self.bar.set_message(message);
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
