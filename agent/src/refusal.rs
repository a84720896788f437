//! The driver's refusal to let a process have both a cooperative queue and a debugger.
//!
//! Whichever comes second gets `EBUSY`, which dbgapi turns into FATAL and HIP into a bare status.
//! On some chips it depends on the driver or the firmware, so the tap's count is the evidence.

use waveprobe_core::arch::{self, Architecture, CooperativeDebugging};

use crate::tap::Tap;
use crate::{Error, Result};

/// Whether every driver refuses on this architecture.
pub fn is_certain(arch: &str) -> bool {
    Architecture::named(arch)
        .is_some_and(|row| row.cooperative_debugging == CooperativeDebugging::Refused)
}

fn count() -> u64 {
    Tap::find().map_or(0, |tap| tap.counters().debugger_refusals)
}

/// Runs `job`, and fails with the explanation if the driver has refused meanwhile.
pub fn explaining<T>(job: impl FnOnce() -> Result<T>) -> Result<T> {
    let before = count();
    let result = job();
    match count() > before {
        true => Err(Error::unsupported(explanation())),
        false => result,
    }
}

/// The explanation, if the driver has refused this process at any time.
pub fn warning() -> Option<String> {
    (count() > 0).then(explanation)
}

fn explanation() -> String {
    let chips = |kind| {
        let rows = arch::ALL.iter().filter(|row| !row.is_generic());
        let mut rows = rows.filter(|row| row.cooperative_debugging == kind);
        let [first, last] = [rows.next(), rows.next_back()].map(|row| row.map_or("", |it| it.name));
        format!("{first} to {last}")
    };
    format!(
        "the driver has refused this process a cooperative queue together with a debugger (EBUSY). \
         It always does on {}. On {} Linux 6.12 does, and Linux 7.2 does not. On {} it does if the \
         GPU's firmware is old",
        chips(CooperativeDebugging::Refused),
        chips(CooperativeDebugging::NewDriver),
        chips(CooperativeDebugging::NewFirmware),
    )
}
