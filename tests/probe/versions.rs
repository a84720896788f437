//! Each version of dbgapi is called with its own signatures and query numbers.

use std::path::{Path, PathBuf};
use std::process::Command;

use waveprobe::dbgapi::{Accessor, AddressDependency};
use waveprobe::{Breakpoint, Memory, Probe, Result};

use crate::common::{finish, options, waveprobe};
use crate::support::{DEADLINE, compile, kernel, run};

/// The installed 0.77 behind the signatures of 0.`minor`.
fn newer(minor: u32) -> PathBuf {
    let library = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("libdbgapi-0.{minor}.so"));
    // The isolated process runs this function again, and must not rebuild what it is to load.
    if std::env::var_os("WAVEPROBE_PLATFORM").is_none() {
        let doctor = waveprobe(["doctor", "--json", "-"]).succeeds().json();
        let real = Path::new(doctor["environment"]["dbgapi"]["path"].as_str().unwrap());
        let mut cc = Command::new("cc");
        cc.args([
            "-shared",
            "-fPIC",
            "-std=gnu11",
            "-D_GNU_SOURCE",
            &format!("-DMINOR={minor}"),
        ]);
        cc.arg(kernel("newer_dbgapi.c"))
            .arg("-Wl,--no-as-needed")
            .arg(real);
        cc.args(["-Xlinker", "-rpath", "-Xlinker"])
            .arg(real.parent().unwrap());
        finish(cc.arg("-o").arg(&library)).succeeds();
    }
    library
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
fn a_version_with_unknown_signatures_is_refused() {
    for minor in [69, 72, 90] {
        let library = newer(minor);
        run("grid-sync", "--dbgapi", &[library.to_str().unwrap()])
            .exits(2)
            .says(&format!("version 0.{minor}.0"));
    }
}
