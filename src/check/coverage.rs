//! Which of the header's functions and errors the cases really reached.

use std::collections::BTreeMap;

use crate::model::suite::Covered;

/// Calls, by function and status.
pub(super) type Tally = BTreeMap<String, BTreeMap<String, u64>>;

/// A line for each function of 0.77's header: its name, and the errors that it documents, bar
/// FATAL, which any may return. A test compares it with the header.
const FUNCTIONS: &str = include_str!("functions.txt");

pub(super) fn add(total: &mut Tally, more: Tally) {
    for (function, statuses) in more {
        let sums = total.entry(function).or_default();
        for (status, count) in statuses {
            *sums.entry(status).or_default() += count;
        }
    }
}

pub(super) fn of(mut tally: Tally) -> Vec<Covered> {
    let row = |line: &str| {
        let mut words = line.split_whitespace();
        let function = format!("amd_dbgapi_{}", words.next().unwrap_or_default());
        let statuses = tally.remove(&function).unwrap_or_default();
        Covered {
            function,
            calls: statuses.values().sum(),
            statuses,
            documented: words.map(str::to_owned).collect(),
        }
    };
    FUNCTIONS.lines().map(row).collect()
}
