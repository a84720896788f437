//! What a wave does when it touches what it was not given.

use std::time::Duration;

use super::{Finding, PATIENCE, step_to, stop_within, uses_gws};
use crate::Probe;
use crate::agent::Breakpoint;
use crate::launch::{Arg, Module, gws_init_source};
use crate::model::stop::Reason;
use crate::{Error, Result};

/// Below the lowest address that Linux maps.
const NOWHERE: u64 = 0x1000;
/// How long a kernel of one instruction gets to fault or end.
const WATCHED: Duration = Duration::from_secs(5);

pub(super) fn fault_pc(probe: &mut Probe, module: &Module) -> Result<Finding> {
    probe.set(Breakpoint::at("entry")?)?;
    module
        .launch("stray_store")
        .arg(Arg::address(NOWHERE))
        .start()?;
    let wave = probe.wait_for(1, PATIENCE)?.remove(0);
    let entry = wave.pc();
    let wave = step_to(probe, wave, "_store")?;
    let store = wave.pc();
    wave.resume()?;
    let wave = probe.wait_for(1, PATIENCE)?.remove(0);
    let (reason, distance) = (wave.reason(), wave.pc().wrapping_sub(store).cast_signed());
    wave.abandon();

    let (code, kernel) = (module.code(), module.code().find_kernel("stray_store")?);
    let site = code
        .sites()
        .iter()
        .find(|site| code.kernel_at(site.address) == Some(kernel));
    let length = site.and_then(|site| code.instruction_length(site.address + (store - entry)));
    let length = length.ok_or_else(|| Error::failed("the store cannot be decoded"))?;
    let observed = format!("{reason}, {distance} bytes on from the store, which has {length}");
    Ok((
        observed,
        Some(reason.is_fault() && distance == length.cast_signed()),
    ))
}

pub(super) fn gws_without_allocation(probe: &mut Probe, module: &Module) -> Result<Finding> {
    if !uses_gws(module)? {
        return Ok(("this GPU's grid barrier does not use GWS".into(), None));
    }
    let launch = module.gpu().compile(&gws_init_source())?.launch("gws_init");
    let running = launch.cooperative(false).arg(1_u32).start()?;
    Ok(match stop_within(probe, WATCHED)? {
        Some(wave) => {
            let reason = wave.reason();
            wave.abandon();
            (
                format!("ds_gws_init raised {reason}"),
                Some(reason == Reason::AddressError),
            )
        }
        None if running.is_done() => ("ds_gws_init was let through".into(), Some(false)),
        None => (
            format!("ds_gws_init had neither ended nor faulted after {WATCHED:?}"),
            Some(false),
        ),
    })
}
