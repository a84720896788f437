//! The calls into dbgapi and the driver during a trial: where the time went, and their tracks.

use crate::dbgapi::journal::{self, TimedCall};
use crate::model::measure::Params;
use crate::model::measure::timeline::{Activity, Span, Timeline, Track, TrackKind};
use crate::rocm::tap::{self, Ioctl, Tap};

/// Above what the naive client asks of the driver for the largest GPU's waves.
const MOST_IOCTLS: usize = 1 << 20;
/// A longer pause between two calls ends a span.
const PAUSE_NS: u64 = 50_000;

/// Runs `job`, and returns the debug ioctls meanwhile, in order: only one thread makes them.
pub(super) fn logging<T>(tap: Tap, job: impl FnOnce() -> T) -> (T, Vec<tap::Call>) {
    tap.start_log(MOST_IOCTLS);
    let result = job();
    let mut ioctls = tap.drain_log().calls;
    tap.stop_log();
    ioctls.retain(|ioctl| ioctl.is(Ioctl::ANY_DEBUG));
    (result, ioctls)
}

pub(super) struct Calls {
    dbgapi: Vec<TimedCall>,
    ioctls: Vec<tap::Call>,
}

impl Calls {
    /// Runs `job`, which is about `waves` waves, and times each of its calls.
    pub(super) fn during<T>(tap: Tap, waves: usize, job: impl FnOnce() -> T) -> (T, Self) {
        let ((result, dbgapi), ioctls) = logging(tap, || journal::timed(16 * waves + 64, job));
        (result, Self { dbgapi, ioctls })
    }

    /// Keeps the calls that lie between two times.
    pub(super) fn within(mut self, start_ns: u64, end_ns: u64) -> Self {
        let inside = |start, end| start >= start_ns && end <= end_ns;
        self.dbgapi.retain(|it| inside(it.start_ns, it.end_ns));
        self.ioctls.retain(|it| inside(it.start_ns, it.end_ns));
        self
    }

    pub(super) fn ioctls(&self) -> &[tap::Call] {
        &self.ioctls
    }

    /// The time in all calls into dbgapi, with their ioctls.
    pub(super) fn total_ns(&self) -> u64 {
        self.dbgapi.iter().map(|it| it.end_ns - it.start_ns).sum()
    }

    /// The time in the calls of one activity, without their ioctls.
    pub(super) fn dbgapi_ns(&self, wanted: Activity) -> u64 {
        let own = |call: &TimedCall| {
            let first = self
                .ioctls
                .partition_point(|it| it.start_ns < call.start_ns);
            let inner = self.ioctls[first..]
                .iter()
                .take_while(|it| it.end_ns <= call.end_ns);
            call.end_ns - call.start_ns - inner.map(|it| it.end_ns - it.start_ns).sum::<u64>()
        };
        let calls = self.dbgapi.iter().filter(|call| activity(call) == wanted);
        calls.map(own).sum()
    }

    /// When each event was in the client's hands.
    pub(super) fn event_times(&self) -> impl DoubleEndedIterator<Item = u64> {
        let acknowledges = |it: &&TimedCall| it.call.function == "amd_dbgapi_event_processed";
        self.dbgapi
            .iter()
            .filter(acknowledges)
            .map(|it| it.start_ns)
    }

    fn dbgapi_track(&self) -> Track {
        // The agent asks each wave why it stopped between two events.
        let mut spans = merged(
            self.dbgapi
                .iter()
                .map(|it| (activity(it), it.start_ns, it.end_ns)),
        );
        if spans.len() > 64 {
            spans = coarsened(&spans);
        }
        track(TrackKind::Dbgapi, "dbgapi".into(), spans)
    }

    fn driver_track(&self) -> Track {
        let kind = |ioctl: &tap::Call| match ioctl {
            _ if ioctl.is(Ioctl::SUSPEND_QUEUES) => Activity::SuspendIoctl,
            _ if ioctl.is(Ioctl::RESUME_QUEUES) => Activity::ResumeIoctl,
            _ => Activity::OtherIoctl,
        };
        let (mut spans, mut suspended) = (Vec::<Span>::new(), false);
        for call in merged(
            self.ioctls
                .iter()
                .map(|it| (kind(it), it.start_ns, it.end_ns)),
        ) {
            if let (true, Some(last)) = (suspended, spans.last()) {
                spans.push(span(Activity::Suspended, last.end_ns, call.start_ns));
            }
            suspended = match call.activity {
                Activity::SuspendIoctl => true,
                Activity::ResumeIoctl => false,
                _ => suspended,
            };
            spans.push(call);
        }
        track(TrackKind::Driver, "driver".into(), spans)
    }

    /// Puts the probe's spans, the calls and the workgroups on one axis that starts at zero.
    pub(super) fn timeline(
        &self,
        (title, params): (String, Params),
        clock_error_ns: u64,
        probe: Span,
        workgroups: Vec<Track>,
    ) -> Timeline {
        let probe = track(TrackKind::Probe, "probe".into(), vec![probe]);
        let mut tracks = vec![probe, self.dbgapi_track(), self.driver_track()];
        tracks.extend(workgroups);
        let starts = tracks.iter().flat_map(|it| &it.spans).map(|it| it.start_ns);
        let origin = starts.min().unwrap_or(0);
        for span in tracks.iter_mut().flat_map(|it| &mut it.spans) {
            (span.start_ns, span.end_ns) = (span.start_ns - origin, span.end_ns - origin);
        }
        Timeline {
            title,
            params,
            clock_error_ns,
            tracks,
        }
    }
}

fn activity(call: &TimedCall) -> Activity {
    match call.call.function.trim_start_matches("amd_dbgapi_") {
        "process_wave_list" => Activity::List,
        "wave_stop" => Activity::Stop,
        "process_next_pending_event" | "event_get_info" | "event_processed" => Activity::Events,
        // Going back to normal progress is what writes the save areas and resumes the queues.
        "wave_resume" | "process_set_progress" => Activity::Resume,
        _ => Activity::Read,
    }
}

/// One span for each run of calls of one activity.
fn merged(calls: impl Iterator<Item = (Activity, u64, u64)>) -> Vec<Span> {
    let mut spans = Vec::<Span>::new();
    for (activity, start_ns, end_ns) in calls {
        match spans.last_mut() {
            Some(last) if last.activity == activity && start_ns < last.end_ns + PAUSE_NS => {
                (last.end_ns, last.calls) = (end_ns, last.calls.map(|calls| calls + 1));
            }
            _ => spans.push(Span {
                calls: Some(1),
                ..span(activity, start_ns, end_ns)
            }),
        }
    }
    spans
}

/// Joins each stretch in which events alternate with work on their waves into one span of events.
fn coarsened(spans: &[Span]) -> Vec<Span> {
    let mut joined = Vec::<Span>::new();
    for &span in spans {
        let follows = |last: &Span| {
            last.activity == Activity::Events
                && span.start_ns - last.end_ns < PAUSE_NS
                && span.end_ns - span.start_ns < PAUSE_NS
        };
        match joined.last_mut() {
            Some(last) if follows(last) => {
                last.end_ns = span.end_ns;
                last.calls = last.calls.zip(span.calls).map(|(a, b)| a + b);
            }
            _ => joined.push(span),
        }
    }
    joined
}

pub(super) fn span(activity: Activity, start_ns: u64, end_ns: u64) -> Span {
    Span {
        activity,
        start_ns,
        end_ns,
        calls: None,
    }
}

pub(super) fn track(kind: TrackKind, name: String, mut spans: Vec<Span>) -> Track {
    spans.retain(|span| span.end_ns > span.start_ns);
    Track { kind, name, spans }
}

/// The name of a workgroup's track.
pub(super) fn workgroup_name(gpu: Option<usize>, workgroup: usize) -> String {
    match gpu {
        Some(gpu) => format!("GPU {gpu} workgroup {workgroup}"),
        None => format!("workgroup {workgroup}"),
    }
}
