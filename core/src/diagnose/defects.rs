//! The verdicts on known defects of ROCm's host code. Each is given only on direct evidence.

use crate::model::outcome::{Evidence, Program, Verdict, VerdictKind};

/// The signals by which a process dies of a corrupt heap: `SIGABRT` and `SIGSEGV`.
const CRASHES: [i32; 2] = [6, 11];

fn defect(summary: String, remedy: &str) -> Verdict {
    Verdict {
        evidence: vec![Evidence::remark(remedy.into())],
        ..Verdict::new(VerdictKind::RuntimeDefect, summary, Vec::new())
    }
}

/// For a stalled grid whose barrier record lies within its own arguments.
pub(super) fn overwritten_record(kernel: &str) -> Verdict {
    let summary = format!(
        "HIP has put the arguments of {kernel} over its grid barrier's counter, a known defect of \
         ROCm 6.3"
    );
    defect(
        summary,
        "HIP does so if a cooperative launch is the first on its GPU to need the device heap, as \
         any -O0 kernel does; launch another such kernel first, or use ROCm 7.2",
    )
}

/// For a program that ended inside `hsa_shut_down` while a cooperative queue held scratch memory.
pub fn crash_in_shutdown(program: &Program) -> Option<Verdict> {
    let signal = program.signal.filter(|signal| CRASHES.contains(signal))?;
    let summary = format!(
        "the program was ended by signal {signal} while ROCr shut down, a known defect of ROCm 6.3: \
         it frees a cooperative queue's scratch memory twice. One extra call of hsa_init avoids that"
    );
    Some(Verdict::new(
        VerdictKind::RuntimeDefect,
        summary,
        Vec::new(),
    ))
}
