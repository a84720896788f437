//! Each version of dbgapi is called with its own signatures and query numbers, and its word is
//! taken for the number of lanes.

use std::path::PathBuf;

use waveprobe::dbgapi::{Accessor, AddressDependency};
use waveprobe::{Breakpoint, Memory, Probe, Result};

use crate::common::{options, wrapped_dbgapi};
use crate::support::{DEADLINE, compile, kernel, run, stops};

/// The installed 0.77 behind the signatures of 0.`minor`.
fn newer(minor: u32) -> PathBuf {
    wrapped_dbgapi(kernel("newer_dbgapi.c"), &[("MINOR", minor)])
}

#[test]
fn the_changed_functions_work_on_every_version() -> Result<()> {
    for minor in [70, 77, 79, 81, 84] {
        let dbgapi = if minor <= 77 {
            format!("0.{minor}").into()
        } else {
            newer(minor)
        };
        options().dbgapi(dbgapi).isolated(|| {
            let (mut probe, module) = (Probe::attach()?, compile("spaces.hip", 2)?);
            assert_eq!(probe.dbgapi_version().minor, minor);
            probe.set(Breakpoint::at("leaf")?)?;
            let out = module.gpu().buffer::<u32>(64, Memory::Host)?;
            let running = module
                .launch("spaces")
                .grid(1)
                .block(64)
                .arg(&out)
                .start()?;
            let wave = probe.wait_for(1, DEADLINE)?.remove(0);
            let flat = u64::try_from(
                wave.value("shared").unwrap()[0]
                    .unwrap()
                    .as_integer()
                    .unwrap(),
            )
            .unwrap();

            let id = wave.id();
            let (pid, dependency, converted) = probe.with_dbgapi(move |process| {
                let architecture = process.wave_architecture(id)?;
                // DWARF's numbers for the generic and the local address space.
                let [generic, local] =
                    [1, 3].map(|dwarf| process.dwarf_address_space(architecture, dwarf).unwrap());
                let converted = process
                    .convert_address(Accessor::lane(id, 5), local, 8, generic)?
                    .0;
                Ok((
                    process.os_id()?,
                    process.address_dependency(id, local, 8)?,
                    converted,
                ))
            })?;
            assert_eq!(pid.cast_unsigned(), std::process::id());
            assert_eq!(
                (dependency, converted),
                (AddressDependency::WORKGROUP, flat + 8)
            );
            wave.resume()?;
            running.wait(DEADLINE)
        })?;
    }
    Ok(())
}

#[test]
fn the_suite_passes_a_newer_version_that_keeps_to_its_header() {
    let macros = [("MINOR", 80), ("SIZES_IN_BYTES", 1)];
    let library = wrapped_dbgapi(kernel("newer_dbgapi.c"), &macros);
    let mut check = crate::common::command();
    check.args(["check", "memory/bounds", "architecture/address-spaces"]);
    check.args(["--gpu", "soft:gfx90a", "--json", "-", "--dbgapi"]);
    let result = crate::common::finish(check.arg(library)).succeeds().json();
    let statuses = [0, 1].map(|case| &result["cases"][case]["status"]);
    assert_eq!(statuses, ["pass"; 2]);
}

#[test]
fn a_version_whose_header_is_unknown_is_served_with_a_warning() {
    for (minor, warnings) in [(83, 0), (85, 1)] {
        let library = newer(minor);
        let result = run("divergence", "--dbgapi", &[library.to_str().unwrap()]);
        let result = result.succeeds().json();
        let given = result["warnings"].as_array().unwrap().iter();
        let given = given.filter(|text| text.as_str().unwrap().contains("newer than any"));
        assert_eq!(given.count(), warnings, "0.{minor}");
    }
}

#[test]
fn a_version_with_unknown_signatures_is_refused() {
    for minor in [69, 72, 90] {
        let library = newer(minor);
        run("grid-sync", "--dbgapi", &[library.to_str().unwrap()])
            .exits(2)
            .says(&format!("version 0.{minor}.0"));
    }
}

#[test]
fn a_wave_may_have_32_lanes() {
    let queries = [
        (
            "LANE_COUNT",
            amd_dbgapi_sys::AMD_DBGAPI_WAVE_INFO_LANE_COUNT,
        ),
        (
            "REGISTER_SIZE",
            amd_dbgapi_sys::AMD_DBGAPI_REGISTER_INFO_SIZE,
        ),
    ];
    let library = wrapped_dbgapi(kernel("wave32_dbgapi.c"), &queries);
    let options = "--grid 2 --block 5,4 --show v47 --if lane==19 --dbgapi";
    let finished = run("grid-sync", options, &[library.to_str().unwrap()]).succeeds();
    let result = finished.json();
    let stop = stops(&result, "location", "after-sync")
        .into_iter()
        .find(|stop| stop["workgroup"][0] == 1)
        .unwrap();
    let each = |lane: fn(u32) -> serde_json::Value| {
        serde_json::Value::from_iter((0..32).map(|n| (n < 20).then(|| lane(n))))
    };
    assert_eq!(stop["values"]["tid"], each(|lane| (20 + lane).into()));
    assert_eq!(
        stop["work_items"],
        each(|lane| [lane % 5, lane / 5, 0].into())
    );
    assert_eq!(stop["registers"]["v47"].as_array().unwrap().len(), 32);
    finished.says("tid = 20..39, - x12");
}
