//! Ending a program that the probe could not let go of, and that would otherwise hang.

use std::io::{self, Write};

use waveprobe_agent::end;
use waveprobe_agent::mailbox::Mailbox;
use waveprobe_core::report::escape::Terminal;

/// Call it once the probe has tried to detach. A program that is in `exit` keeps its exit code.
pub(super) fn end_if_so() {
    let Some(reason) = waveprobe_agent::stranded::reason() else {
        return;
    };
    let summary = format!(
        "the probe ended the program, since it could not detach and waves may be left stopped: \
         {reason}"
    );
    let _ = writeln!(io::stderr(), "waveprobe: error: {}", Terminal(&summary));
    let exit_code = end::status();
    if let (Some(mailbox), None) = (Mailbox::of_parent(), exit_code) {
        mailbox.note_ended(&summary);
    }
    end::now(exit_code.unwrap_or(1))
}
