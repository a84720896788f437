//! One trial: what the probe, dbgapi, the driver and each workgroup did, against time.

use std::collections::BTreeSet;

use super::axis::Axis;
use super::{Anchor, Heading, INK, MUTED, Picture, WIDE, ink_on, left_of, text_width};
use crate::model::measure::metric::Unit;
use crate::model::measure::timeline::{Activity, Timeline, Track, TrackKind};
use crate::report::units;

const HOST_ROW: f64 = 22.0;
/// The workgroups share this height, up to a row's limit.
const WORKGROUPS: (f64, f64) = (256.0, 10.0);
/// Beyond this, every nth workgroup is drawn.
const MOST_WORKGROUPS: usize = 128;

pub(in crate::report::measure) fn colour(activity: Activity) -> &'static str {
    match activity {
        Activity::Running => "#009e73",
        Activity::InBarrier => "#a9d3ee",
        Activity::Stopped => "#d55e00",
        Activity::Hold | Activity::Cycle => "#f6d3b8",
        Activity::List => "#0072b2",
        Activity::Stop => "#cc79a7",
        Activity::Events => "#f0e442",
        Activity::Read => "#e69f00",
        Activity::Resume => "#6a51a3",
        Activity::SuspendIoctl => "#222222",
        Activity::Suspended => "#d9dde1",
        Activity::ResumeIoctl => "#6e7781",
        Activity::OtherIoctl => "#b0a38f",
    }
}

fn draw_track(picture: &mut Picture, x: &Axis, track: &Track, (top, height): (f64, f64)) {
    for span in &track.spans {
        let (left, right) = (x.at(span.start_ns as f64), x.at(span.end_ns as f64));
        let (label, colour) = (span.activity.label(), colour(span.activity));
        let text = format!(
            "{label}, {}",
            units::time(span.end_ns.saturating_sub(span.start_ns) as f64)
        );
        let tip = format!("{}: {text}", track.name);
        picture.rectangle([left, top, (right - left).max(0.6), height], colour, &tip);
        if track.kind != TrackKind::Workgroup && right - left > text_width(&text) + 6.0 {
            picture.text(
                (left.midpoint(right), top + height / 2.0),
                Anchor::Middle,
                ink_on(colour),
                &text,
            );
        }
    }
}

pub(in crate::report::measure) fn draw(source: &str, timeline: &Timeline) -> Picture {
    let (workgroups, host): (Vec<_>, Vec<_>) = timeline
        .tracks
        .iter()
        .partition(|it| it.kind == TrackKind::Workgroup);
    let step = workgroups.len().div_ceil(MOST_WORKGROUPS).max(1);
    let workgroups: Vec<_> = workgroups.into_iter().step_by(step).collect();
    let spans = || timeline.tracks.iter().flat_map(|track| &track.spans);
    let end = spans().map(|span| span.end_ns).max().unwrap_or(0);
    let left = left_of(timeline.tracks.iter().map(|track| track.name.as_str()));
    let x = Axis::linear(0.0..end as f64, left..WIDE - 24.0, Unit::Ns);

    let error = units::time(timeline.clock_error_ns as f64);
    let (subtitle, clock) = match host.is_empty() {
        true => (
            format!("{source}; from the waves' own stamps"),
            "time on the GPU's clock",
        ),
        false => (
            format!("{source}; clocks aligned to ±{error}"),
            "time on the host's clock",
        ),
    };
    let mut picture = Picture::new(Heading(&timeline.title, &subtitle), WIDE);
    let row = (WORKGROUPS.0 / workgroups.len().max(1) as f64)
        .min(WORKGROUPS.1)
        .floor();
    let first = Picture::TOP + HOST_ROW * host.len() as f64 + 8.0;
    let bottom = first + row * workgroups.len() as f64 + 4.0;
    let below = x.draw_below(&mut picture, Picture::TOP..bottom, clock);

    for (index, track) in host.into_iter().enumerate() {
        let top = Picture::TOP + HOST_ROW * index as f64;
        picture.text((left - 10.0, top + 9.0), Anchor::End, INK, &track.name);
        draw_track(&mut picture, &x, track, (top, HOST_ROW - 4.0));
    }
    let mut free = f64::MIN;
    for (index, track) in workgroups.into_iter().enumerate() {
        let top = first + row * index as f64;
        if top >= free {
            picture.text(
                (left - 10.0, top + row / 2.0),
                Anchor::End,
                MUTED,
                &track.name,
            );
            free = top + 32.0;
        }
        draw_track(
            &mut picture,
            &x,
            track,
            (top, if row > 3.0 { row - 1.0 } else { row }),
        );
    }
    let activities: BTreeSet<_> = spans().map(|span| span.activity).collect();
    let entries: Vec<_> = activities
        .into_iter()
        .map(|it| (it.label(), colour(it)))
        .collect();
    picture.height = 10.0 + picture.swatches(below, &entries);
    picture
}
