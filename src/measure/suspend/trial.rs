//! One launch, and every sample that is taken of it.

use std::sync::Arc;

use super::clients::{Client, Cycle, Work};
use super::resident::Grids;
use crate::Probe;
use crate::Result;
use crate::measure::Method;
use crate::measure::calls::{self, Calls, span, track, workgroup_name};
use crate::measure::clock::{Bracket, Clocks};
use crate::measure::rig::{self, Rig};
use crate::measure::sweep::{Readings, between};
use crate::model::measure::Params;
use crate::model::measure::metric::{self, Metric};
use crate::model::measure::timeline::{Activity, Timeline, TrackKind};
use crate::report::units;
use crate::rocm::tap::{self, Counters, Ioctl};

const PHASES: [(Metric, Activity); 5] = [
    (metric::LIST, Activity::List),
    (metric::STOP, Activity::Stop),
    (metric::EVENTS, Activity::Events),
    (metric::READ, Activity::Read),
    (metric::RESUME, Activity::Resume),
];

/// A point of the sweep.
pub(super) struct Point {
    pub(super) params: Params,
    pub(super) grids: Arc<Grids>,
    pub(super) clients: Vec<Client>,
    /// Whether the latest cycle of each client is kept as a timeline.
    pub(super) drawn: bool,
}

pub(super) struct Bench<'a> {
    pub(super) rig: Rig,
    pub(super) probe: Probe,
    pub(super) clocks: Clocks,
    pub(super) method: &'a Method,
    pub(super) timelines: Vec<Timeline>,
}

/// A cycle, what it cost the driver, and the watchers' ticks after it.
struct Timed {
    cycle: Cycle,
    driver: Counters,
    answers: Vec<Vec<u64>>,
    /// The start of the first resume ioctl that let a stopped wave go.
    resumed_ns: u64,
}

/// What one client did in a trial.
struct Turn {
    client: Client,
    plain: Option<Timed>,
    /// Timing each call slows a cycle a little, so the phases come from one of their own.
    traced: (Timed, Calls),
}

impl Bench<'_> {
    pub(super) fn run(&mut self, point: &Point, random: &mut fastrand::Rng) -> Result<Readings> {
        let resident = point.grids.start()?;
        let mut readings = Readings::default();
        let (_, first_discovery) = self.queue_cycle()?;
        let work = Work::new(&self.probe, &point.grids, self.method.interrupt.clone())?;
        // The agent meets the dispatch, and the save area's pages are touched.
        self.cycle(&work, Client::Batched)?;
        let work = work.delayed(self.method.injected_delay);
        let (queue_cycle, discovery) = self.queue_cycle()?;
        readings.add(
            &point.params,
            [
                (metric::QUEUE_CYCLE, queue_cycle),
                (metric::FIRST_DISCOVERY, first_discovery),
                (metric::DISCOVERY, discovery),
            ],
        );

        let mut clients = point.clients.clone();
        random.shuffle(&mut clients);
        let mut plain = Vec::new();
        for &client in &clients {
            // The naive client's calls are too slow for their timing to matter.
            let wanted = client != Client::Naive;
            plain.push(wanted.then(|| self.cycle(&work, client)).transpose()?);
        }
        let mut turns = Vec::new();
        for (client, plain) in clients.into_iter().zip(plain) {
            let traced = self.traced_cycle(&work, client, point.grids.shape.all_waves())?;
            turns.push(Turn {
                client,
                plain,
                traced,
            });
        }
        resident.finish()?;
        rig::drain(&mut self.probe)?;
        rig::forget_waves(&self.probe)?;

        let bracket = self.clocks.end_trial()?;
        turns.sort_by_key(|turn| turn.client);
        for turn in &turns {
            let params = point.params.clone().with("client", turn.client.name());
            readings.add(&params, turn.readings(&bracket));
        }
        if point.drawn && !self.method.interrupt.is_set() {
            self.timelines = turns
                .iter()
                .map(|turn| self.timeline(point, turn, &bracket))
                .collect();
        }
        Ok(readings)
    }

    /// Suspends, lists and resumes. Returns the whole time, and dbgapi's own in the listing.
    fn queue_cycle(&self) -> Result<(f64, f64)> {
        let (times, calls) = Calls::during(self.rig.tap, 0, || self.probe.link().blink());
        let (start_ns, end_ns) = times?;
        Ok((
            between(start_ns, end_ns),
            calls.dbgapi_ns(Activity::List) as f64,
        ))
    }

    fn cycle(&self, work: &Work, client: Client) -> Result<Timed> {
        let before = self.rig.tap.counters();
        let (cycle, ioctls) =
            calls::logging(self.rig.tap, || work.cycle(&self.probe, client, false));
        self.conclude(work, client, cycle?, &before, &ioctls)
    }

    fn traced_cycle(&self, work: &Work, client: Client, waves: usize) -> Result<(Timed, Calls)> {
        let before = self.rig.tap.counters();
        let (cycle, calls) = Calls::during(self.rig.tap, waves, || {
            work.cycle(&self.probe, client, true)
        });
        let cycle = cycle?;
        let calls = calls.within(cycle.start_ns, cycle.end_ns);
        Ok((
            self.conclude(work, client, cycle, &before, calls.ioctls())?,
            calls,
        ))
    }

    fn conclude(
        &self,
        work: &Work,
        client: Client,
        cycle: Cycle,
        before: &Counters,
        ioctls: &[tap::Call],
    ) -> Result<Timed> {
        let driver = self.rig.tap.counters().since(before);
        let resumes = |it: &&tap::Call| it.is(Ioctl::RESUME_QUEUES) && it.start_ns >= cycle.read_ns;
        Ok(Timed {
            answers: work.verify(client, &cycle)?,
            resumed_ns: ioctls
                .iter()
                .find(resumes)
                .map_or(cycle.end_ns, |it| it.start_ns),
            cycle,
            driver,
        })
    }

    /// Only the watchers say when they run, so only their workgroups have tracks.
    fn timeline(&self, point: &Point, turn: &Turn, bracket: &Bracket) -> Timeline {
        let ((timed, calls), shape) = (&turn.traced, point.grids.shape);
        let Cycle {
            start_ns, end_ns, ..
        } = timed.cycle;
        // The naive client stops its waves one by one between these two, which is left blank.
        let all_stopped_ns = calls.event_times().next().unwrap_or(end_ns);
        let stops = |it: &&tap::Call| it.is(Ioctl::SUSPEND_QUEUES) && it.start_ns < all_stopped_ns;
        let suspends = || calls.ioctls().iter().filter(stops).map(|it| it.start_ns);
        let [disturbed_ns, stopped_ns] =
            [suspends().min(), suspends().max()].map(|it| it.unwrap_or(start_ns));
        let (mut tracks, mut error_ns) = (Vec::new(), 0);
        for (rank, answers) in timed.answers.iter().enumerate() {
            let clock = bracket.alignment(rank, timed.resumed_ns);
            error_ns = clock.error_ns.max(error_ns);
            let ran: Vec<u64> = answers
                .iter()
                .map(|&it| clock.host_ns(it).max(stopped_ns))
                .collect();
            let last_ns = ran.iter().copied().fold(end_ns, u64::max);
            for (watcher, &ran_ns) in ran.iter().enumerate() {
                let gpu = (shape.gpus > 1).then(|| self.rig.gpus[rank].index());
                let name = workgroup_name(gpu, watcher * point.grids.stride() as usize);
                let spans = vec![
                    span(Activity::Running, start_ns, disturbed_ns),
                    span(Activity::Stopped, stopped_ns, ran_ns),
                    span(
                        Activity::Running,
                        ran_ns,
                        last_ns + (last_ns - start_ns) / 50,
                    ),
                ];
                tracks.push(track(TrackKind::Workgroup, name, spans));
            }
        }
        let (client, waves) = (turn.client.name(), units::count(shape.all_waves(), "wave"));
        let title = format!("One cycle of the {client} client over {waves}");
        let params = point.params.clone().with("client", client);
        calls.timeline(
            (title, params),
            error_ns,
            span(Activity::Cycle, start_ns, end_ns),
            tracks,
        )
    }
}

impl Turn {
    fn readings(&self, bracket: &Bracket) -> Vec<(Metric, f64)> {
        let (traced, calls) = &self.traced;
        let Timed {
            cycle,
            driver,
            answers,
            resumed_ns,
        } = self.plain.as_ref().unwrap_or(traced);
        let ran = answers.iter().enumerate().flat_map(|(rank, answers)| {
            let clock = bracket.alignment(rank, *resumed_ns);
            answers.iter().map(move |&ticks| clock.host_ns(ticks))
        });
        let phases = PHASES.map(|(metric, activity)| (metric, calls.dbgapi_ns(activity) as f64));
        let since_start = |ns| between(traced.cycle.start_ns, ns);
        let mut readings = vec![
            (metric::CYCLE, between(cycle.start_ns, cycle.end_ns)),
            (metric::SUSPENDS, driver.suspends as f64),
            (metric::IOCTLS, driver.debug_ioctls as f64),
            (metric::BYTES_SAVED, driver.bytes_saved as f64),
            (metric::WAVES_SEEN, cycle.seen.len() as f64),
            (metric::SUSPEND_IOCTL, driver.suspend_ns as f64),
            (metric::RESUME_IOCTL, driver.resume_ns as f64),
            (metric::DBGAPI, phases.iter().map(|phase| phase.1).sum()),
            (
                metric::OWN,
                since_start(traced.cycle.end_ns) - calls.total_ns() as f64,
            ),
        ];
        readings.extend(phases);
        let latencies = [
            (
                metric::FIRST_STOP_EVENT,
                calls.event_times().next().map(since_start),
            ),
            (
                metric::LAST_STOP_EVENT,
                calls.event_times().next_back().map(since_start),
            ),
            (
                metric::FIRST_INSTRUCTION,
                ran.min().map(|ns| between(*resumed_ns, ns)),
            ),
        ];
        readings.extend(
            latencies
                .into_iter()
                .filter_map(|(metric, value)| Some((metric, value?))),
        );
        readings
    }
}
