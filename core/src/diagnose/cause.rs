//! Puts the cause of a fault into its verdict.

use crate::model::dispatch::Coordinates;
use crate::model::fault::{Access, Cause, Clue, LaneAddress};
use crate::model::outcome::Verdict;
use crate::report::units;

/// Nothing is ever mapped below this, so such an address is a null pointer and an offset.
const NULL_PAGES: u64 = 64 << 10;
/// An allocation further away than this says nothing about an address.
const NEAR: u64 = 1 << 34;
const PAGE: u64 = 4096;
/// How many pages before an address are searched for an allocation that no argument points into.
const PAGES_SEARCHED: u64 = 1024;

/// What the process knows of its addresses.
pub struct Addresses<'a> {
    /// The start and size of the runtime's allocation that holds one.
    pub allocation_at: &'a dyn Fn(u64) -> Option<(u64, u64)>,
    /// Whether the host's own code may read one. A debugger can read guard pages too.
    pub is_hosts: &'a dyn Fn(u64) -> Option<bool>,
}

pub fn explain(verdict: &mut Verdict, clue: Clue, addresses: &Addresses) {
    let (cause, text) = match clue {
        Clue::Overflow {
            function,
            recursion,
            used,
            limit,
            frame,
            workgroups,
        } => {
            let who = match workgroups.first() {
                Some(&id) if workgroups != verdict.workgroups => {
                    format!(" of workgroup {}", Coordinates(id))
                }
                _ => String::new(),
            };
            let how = match recursion {
                Some(at) => format!("the recursion of {function} at {at}"),
                None => function,
            };
            let depth = frame.map(|size| format!(", about {} calls deep", used / size.max(1)));
            verdict.workgroups = workgroups;
            let text = format!(
                "{how} overflowed the stack{who}{}: it has taken {used} bytes a lane, and the limit \
                 is {limit} (hipLimitStackSize)",
                depth.unwrap_or_default()
            );
            (Cause::StackOverflow, text)
        }
        Clue::Call {
            target,
            function,
            at,
        } => {
            let pointer = match target {
                0 => "a null pointer".to_owned(),
                _ => format!("a pointer to {target:#x}, where there is no function"),
            };
            let text = format!("{function} at {at} called through {pointer}");
            (Cause::BadCall, text)
        }
        Clue::PlainLaunch { kernel, uses_gws } => {
            verdict.workgroups.clear();
            let lack = if uses_gws { "GWS" } else { "counter" };
            let text = format!(
                "{kernel} calls grid.sync(), but a plain launch has no {lack} for the barrier; \
                 launch it with hipLaunchCooperativeKernel"
            );
            (Cause::PlainLaunch, text)
        }
        Clue::Access(access) => match describe(&access, addresses) {
            Some(text) => (Cause::BadAddress, text),
            None => return verdict.summary.extend(suspicion(&access, addresses)),
        },
    };
    verdict.cause = Some(cause);
    verdict.summary = format!("{}; {text}", verdict.summary);
}

fn action(access: &Access, lane: &LaneAddress) -> String {
    let who = lane.lane.map_or("it".into(), |lane| format!("lane {lane}"));
    format!("{who} {} {:#x}", access.verb, lane.address)
}

/// Managed memory is no allocation either, and on hardware an earlier access may have faulted.
fn suspicion(access: &Access, addresses: &Addresses) -> Option<String> {
    let is_hosts =
        |at| (addresses.allocation_at)(at).is_none() && (addresses.is_hosts)(at) == Some(true);
    let lane = access.lanes.iter().find(|it| is_hosts(it.address))?;
    Some(format!(
        "; {}, which is host memory that the runtime has neither allocated nor registered",
        action(access, lane)
    ))
}

/// `None` unless a lane's address is certainly bad.
fn describe(access: &Access, addresses: &Addresses) -> Option<String> {
    let allocation_at = addresses.allocation_at;
    let bad = access.lanes.iter().find(|it| {
        allocation_at(it.address).is_none()
            && (!it.is_readable || (addresses.is_hosts)(it.address) == Some(false))
    })?;
    let (address, start) = (bad.address, action(access, bad));
    if address < NULL_PAGES || access.base == Some(0) {
        return Some(format!("{start}, through a null pointer"));
    }
    let distance = |&(start, size): &(u64, u64)| match address.checked_sub(start) {
        Some(offset) => offset.saturating_sub(size),
        None => start - address,
    };
    let pointers = access.arguments.iter().map(|argument| argument.1);
    let others = access.lanes.iter().map(|lane| lane.address);
    let nearest = || {
        let known = pointers.chain(others).filter_map(allocation_at);
        known.min_by_key(distance).filter(|it| distance(it) < NEAR)
    };
    let before = || {
        let pages = (1..=PAGES_SEARCHED).map_while(|page| address.checked_sub(page * PAGE));
        pages.map(|at| at - at % PAGE).find_map(allocation_at)
    };
    let based = access.base.and_then(allocation_at);
    let Some(found @ (first, size)) = based.or_else(nearest).or_else(before) else {
        return Some(format!("{start}, which is in no allocation"));
    };
    let mut arguments = access.arguments.iter();
    let argument = arguments.find(|argument| argument.1.wrapping_sub(first) < size);
    let name = match (argument, based) {
        (Some((name, _)), Some(_)) => name.clone(),
        (Some((name, _)), None) => format!("the nearest buffer, {name}"),
        (None, Some(_)) => "its allocation".to_owned(),
        (None, None) => "the nearest allocation".to_owned(),
    };
    let side = match address < first {
        true => "before the start",
        false => "past the end",
    };
    Some(format!(
        "{start}, {} {side} of {name}, which has {} at {first:#x}",
        units::count(distance(&found), "byte"),
        units::count(size, "byte"),
    ))
}
