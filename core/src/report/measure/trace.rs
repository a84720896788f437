//! The timelines in Chrome's trace format, which Perfetto opens: a process for each timeline, and
//! a thread for each track.

use serde_json::{Value, json};

use super::labels;
use crate::model::measure::Measurement;

pub fn trace(result: &Measurement) -> Value {
    let gpu = labels::gpu(result.environment.gpu.kind);
    let microseconds = |ns: u64| ns as f64 / 1e3;
    let (mut events, mut tid) = (Vec::new(), result.timelines.len());
    for (pid, timeline) in (1..).zip(&result.timelines) {
        let name = format!("{} ({gpu} GPU)", timeline.title);
        events.push(
            json!({ "ph": "M", "name": "process_name", "pid": pid, "args": { "name": name } }),
        );
        for track in &timeline.tracks {
            // Perfetto takes a thread whose id is a process's for its main one.
            tid += 1;
            let args = json!({ "name": track.name });
            events.push(
                json!({ "ph": "M", "name": "thread_name", "pid": pid, "tid": tid, "args": args }),
            );
            events.extend(track.spans.iter().map(|span| {
                json!({
                    "ph": "X",
                    "name": span.activity.label(),
                    "cat": track.kind,
                    "pid": pid,
                    "tid": tid,
                    "ts": microseconds(span.start_ns),
                    "dur": microseconds(span.end_ns.saturating_sub(span.start_ns)),
                    "args": match span.calls {
                        Some(calls) => json!({ "calls": calls }),
                        None => json!({ "clock_error_ns": timeline.clock_error_ns }),
                    },
                })
            }));
        }
    }
    json!({
        "traceEvents": events,
        "displayTimeUnit": "ns",
        "otherData": { "environment": result.environment.to_string() },
    })
}
