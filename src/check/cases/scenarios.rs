//! The built-in scenarios under the agent: every lane at every site, and then the results.

use std::collections::BTreeSet;

use super::prelude::*;
use crate::launch::Dim;
use crate::model::stop::Stop;
use crate::scenario::{Job, Workgroup};
use crate::{Breakpoint, Probe};

macro_rules! scenario {
    ($name:literal, $about:literal) => {
        case(concat!("scenario/", $name), $about, |context| {
            visit(context, &[context.job($name)?])
        })
        .also_unoptimised()
    };
}

pub(super) const CASES: &[Case] = &[
    scenario!(
        "grid-sync",
        "Every lane is right before and after a grid sync"
    ),
    scenario!(
        "multi-grid-sync",
        "The same across two GPUs, with each location resolved on both"
    )
    .gpus(2),
    scenario!(
        "late-workgroup",
        "The same where the last workgroup waits for the others"
    ),
    scenario!(
        "late-workgroup-multi",
        "The same where it waits for another GPU"
    )
    .gpus(2),
    scenario!("divergence", "Each branch's site has exactly its own lanes"),
    scenario!(
        "shared-memory",
        "Values that passed through LDS are right between barriers"
    ),
    scenario!("shuffle", "Every lane of a reduction is right"),
    case(
        "scenario/spurious-waves",
        "Each wave of an overfull grid hits the site once",
        |context| visit(context, &[context.job("spurious-waves")?]),
    ),
    case(
        "scenario/syncthreads-count",
        "Votes and sums are right in workgroups of 13, 32, 64 and 513",
        |context| {
            let jobs =
                [13, 32, 64, 513].map(|size| context.job_with_block("syncthreads-count", size));
            visit(context, &jobs.into_iter().collect::<Outcome<Vec<_>>>()?)
        },
    )
    .also_unoptimised(),
];

/// The workgroup that dbgapi gives for a stop.
#[track_caller]
pub(super) fn workgroup_of(stop: &Stop) -> Outcome<Workgroup> {
    let id = stop
        .workgroup()
        .ok_or_else(|| fail("a stop's workgroup", "known", "NOT_AVAILABLE"))?;
    Ok(Workgroup {
        gpu: stop.gpu(),
        id,
    })
}

/// Checks each value of each lane of a stop at a site.
pub(super) fn expect_values(job: &Job, stop: &Stop) -> Outcome {
    let (name, group) = (stop.location(), workgroup_of(stop)?);
    let site = job.scenario().sites.iter().find(|site| site.name == name);
    let site = site.ok_or_else(|| fail("a stop's location", "a site of the kernel", name))?;
    expect_eq(
        "a stop's kernel",
        stop.kernel(),
        Some(job.scenario().kernel),
    );
    for value in site.values() {
        let expected = stop
            .work_items()
            .map(|item| job.expected(name, value, group, item?));
        let what = format_args!(
            "{value} at {name} in {group:?}, wave {}",
            stop.wave().unwrap_or(0)
        );
        expect_each(what, stop.value(value).unwrap_or_default(), expected);
    }
    Ok(())
}

fn work_items(block: Dim) -> impl Iterator<Item = [u32; 3]> {
    (0..block.0.iter().product()).map(move |flat| block.coordinates(flat))
}

fn visit(context: &Context, jobs: &[Job]) -> Outcome {
    let mut probe = Probe::attach()?;
    probe.set(Breakpoint::at_every_site().passing())?;
    for job in jobs {
        let ended = set_up(job.start())?;
        // The patience is for the next stop, not for all of them.
        let mut stops = Vec::new();
        loop {
            let over = ended.wait(context.patience).is_ok();
            let before = stops.len();
            stops.extend(probe.passed()?);
            if over || stops.len() == before {
                break;
            }
        }
        let mut seen = BTreeSet::new();
        for stop in &stops {
            expect_values(job, stop)?;
            for item in stop.work_items().flatten() {
                let visit = (stop.location(), workgroup_of(stop)?, item);
                expect(
                    "a work-item's visit to a site",
                    seen.insert(visit),
                    "reported once",
                    visit,
                );
            }
        }
        for site in job.scenario().sites {
            let value = site.values().next().unwrap_or_default();
            for group in job.workgroups() {
                let reaches = |item: &_| job.expected(site.name, value, group, *item).is_some();
                let missed = work_items(job.block())
                    .filter(reaches)
                    .find(|&item| !seen.contains(&(site.name, group, item)));
                require(
                    format_args!("a work-item of {group:?} unreported at {}", site.name),
                    missed,
                    None,
                )?;
            }
        }
        context.verify(job, &ended)?;
    }
    Ok(probe.detach()?)
}
