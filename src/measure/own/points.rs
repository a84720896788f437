//! The launches that make up one round.

use std::time::Duration;

use crate::agent::experiment::{Action, Choice};
use crate::measure::barrier::condition::{Condition, Hold, name};
use crate::measure::barrier::{self, At, Held, How};
use crate::measure::rig::Shape;
use crate::measure::suspend::{self, Client};
use crate::measure::sweep::distinct;
use crate::model::measure::{Param, Params, Scope};
use crate::{Error, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// The first point, with no debugger.
    Baseline,
    Control,
    /// With its control's place among the points.
    Disturbance {
        control: Option<usize>,
    },
}

#[derive(Clone)]
pub(super) struct Point {
    pub(super) params: Params,
    pub(super) role: Role,
    pub(super) action: Action,
    pub(super) locations: Vec<String>,
    /// The disturbance, in words that follow a noun.
    pub(super) what: String,
    pub(super) hold: Option<(How, Hold)>,
}

/// Adds `point`, and its control unless another has the same.
fn add_controlled(points: &mut Vec<Point>, mut point: Point, action: Action) {
    let is_it = |it: &Point| {
        it.role == Role::Control && it.action == action && it.locations == point.locations
    };
    let control = points.iter().position(is_it).unwrap_or_else(|| {
        points.push(Point {
            params: Params::default().with("control", Param::Number(points.len() as u64)),
            role: Role::Control,
            action,
            hold: None,
            ..point.clone()
        });
        points.len() - 1
    });
    point.role = Role::Disturbance {
        control: Some(control),
    };
    points.push(point);
}

fn nothing_left(notes: &[String]) -> Error {
    Error::input(format!(
        "nothing is left to measure: {}",
        distinct(notes.to_vec()).join("; ")
    ))
}

pub(super) fn of_barrier(
    plan: &barrier::Plan,
    shape: Shape,
    scope: Scope,
    [before, after]: [&[String]; 2],
    notes: &mut Vec<String>,
) -> Result<Vec<Point>> {
    let conditions = plan.conditions(&[Held::Workgroup], &[Held::Workgroup]);
    let (mut points, waves) = (Vec::new(), shape.all_waves());
    let is_alone = match scope {
        Scope::Workgroup => shape.workgroup_waves == 1,
        _ => waves == 1,
    };
    for &condition in &conditions {
        let Condition { how, hold } = condition;
        let locations = match (how, hold.map(|it| it.at)) {
            (_, Some(At::After)) => Some(after),
            (How::Breakpoint, _) | (_, Some(_)) => Some(before),
            _ => None,
        };
        let left_out = match hold {
            _ if locations.is_some_and(<[_]>::is_empty) => Some(
                "the code does not show both ends of this barrier, so some places are left out; \
                 WAVEPROBE_BARRIER marks them"
                    .into(),
            ),
            Some(Hold { held, .. }) if held.count(shape) > waves => Some(format!(
                "{held} waves cannot be held where the grid has {waves}"
            )),
            Some(Hold { at: At::Inside, .. }) if is_alone => {
                Some("a barrier's only wave never waits inside it".into())
            }
            _ => None,
        };
        if let Some(why) = left_out {
            notes.push(why);
            continue;
        }
        let holding = |Hold { held, at, .. }, whole_queue, time| Action::Hold {
            choice: match held {
                Held::Workgroup => Choice::Workgroup,
                Held::All => Choice::All,
                _ => Choice::Waves(held.count(shape)),
            },
            inside: (at == At::Inside).then_some(scope),
            whole_queue,
            time,
        };
        let point = Point {
            params: condition.params(shape, plan.period),
            role: match how {
                How::None => Role::Baseline,
                _ => Role::Disturbance { control: None },
            },
            action: match (how, hold) {
                (_, Some(hold)) => holding(hold, how == How::Queue, hold.time),
                (How::None, _) => Action::Nothing,
                (How::Breakpoint, _) => Action::Pass,
                (How::Periodic, _) => Action::Periodic(plan.period),
                _ => Action::Idle,
            },
            locations: locations.unwrap_or_default().into(),
            what: match hold {
                Some(hold) => format!("with --how {} --at {}", name(&how), name(&hold.at)),
                None => format!("with --how {}", name(&how)),
            },
            hold: hold.map(|hold| (how, hold)),
        };
        match hold {
            Some(hold) => add_controlled(&mut points, point, holding(hold, false, Duration::ZERO)),
            None => points.push(point),
        }
    }
    if conditions.len() > 1 && points.len() == 1 {
        return Err(nothing_left(notes));
    }
    Ok(points)
}

pub(super) fn of_suspend(
    plan: &suspend::Plan,
    shape: Shape,
    start: &[String],
    notes: &mut Vec<String>,
) -> Result<Vec<Point>> {
    let baseline = Point {
        params: Params::default()
            .with("waves", shape.waves)
            .with("workgroup_waves", shape.workgroup_waves)
            .with("client", "none"),
        role: Role::Baseline,
        action: Action::Nothing,
        locations: Vec::new(),
        what: "with no debugger".into(),
        hold: None,
    };
    let mut points = vec![baseline.clone()];
    let all = [Client::Batched, Client::Bare, Client::Naive];
    for client in distinct(crate::measure::or(&plan.clients, &all).iter().copied()) {
        if client == Client::Naive && shape.all_waves() > plan.naive_limit {
            notes.push(format!(
                "the naive client is left out at {} waves, because its cycle is quadratic; \
                 --naive-limit is {}",
                shape.waves, plan.naive_limit
            ));
            continue;
        }
        let point = Point {
            params: baseline.params.clone().with("client", client.name()),
            action: Action::Cycle(Some(client)),
            locations: start.into(),
            what: format!("with --client {}", client.name()),
            ..baseline.clone()
        };
        add_controlled(&mut points, point, Action::Cycle(None));
    }
    if points.len() == 1 {
        return Err(nothing_left(notes));
    }
    Ok(points)
}
