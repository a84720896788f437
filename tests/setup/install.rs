//! `waveprobe setup`, against stand-ins for the package clients.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::common::{self, DEADLINE, Running};
use crate::machine::{MIRROR, Machine};

const BOTH: [&str; 2] = ["0.80.0", "0.9.1"];

fn versions(result: &Value) -> Vec<&str> {
    let builds = result["dbgapi_installed"].as_array().unwrap();
    builds
        .iter()
        .map(|build| build["version"].as_str().unwrap())
        .collect()
}

fn prefix(result: &Value) -> PathBuf {
    result["rocm"]["path"].as_str().unwrap().into()
}

/// The file name of the dbgapi that a program gets by default.
fn default_dbgapi(machine: &Machine) -> String {
    let run = machine
        .run(&["soft", "--setup", "printenv", "WAVEPROBE_DBGAPI"])
        .succeeds();
    let path = Path::new(run.stdout.trim_end());
    path.file_name().unwrap().to_str().unwrap().to_owned()
}

#[test]
fn installs_once_and_only_what_rocm_loads() {
    let machine = Machine::new();
    let result = machine.set_up();
    assert_eq!(versions(&result), BOTH);
    assert!(prefix(&result).starts_with(machine.path("home/.cache/waveprobe")));
    assert!(prefix(&result).join("lib/libnuma.so.1").is_file());
    assert!(!prefix(&result).join("lib/libcurl.so").exists());
    assert_eq!(default_dbgapi(&machine), "librocm-dbgapi.so.0.80.0");

    assert_eq!(machine.set_up(), result);
    assert_eq!(machine.calls("conda create"), 1);
    assert_eq!(machine.calls(&format!("apt download {MIRROR}")), 2);
}

#[test]
fn a_killed_set_up_is_finished_by_the_next() {
    for (part, fetches) in [("conda", 2), ("sid", 1), ("trixie", 1)] {
        let machine = Machine::new();
        drop(machine.set_up_until(part));
        machine.release(part);
        assert_eq!(
            default_dbgapi(&machine),
            "librocm-dbgapi.so.0.80.0",
            "{part}"
        );
        assert_eq!(versions(&machine.set_up()), BOTH, "{part}");
        assert_eq!(machine.calls("conda create"), fetches, "{part}");
        let scratch = fs::read_dir(machine.path("home/.cache/waveprobe/waveprobe-setup"));
        let left: Vec<_> = scratch
            .unwrap()
            .map(|entry| entry.unwrap().file_name())
            .collect();
        assert_eq!(left, ["lock"], "{part}");
    }
}

#[test]
fn a_second_copy_waits_and_fetches_nothing() {
    let machine = Machine::new();
    let first = machine.set_up_until("conda");
    let second = Running::start(&mut machine.command(&["setup", "--json", "-"]));
    common::wait_until("the second waits", || {
        second.stderr().contains("waiting for another")
    });
    machine.release("conda");
    first.finish(DEADLINE).succeeds();
    assert_eq!(versions(&second.finish(DEADLINE).succeeds().json()), BOTH);
    assert_eq!(machine.calls("conda create"), 1);
    assert_eq!(machine.calls("apt download"), 2);
}

#[test]
fn every_missing_client_is_named() {
    let machine = Machine::new();
    let mut command = machine.command(&["setup"]);
    let run = common::finish(command.env("PATH", machine.path("nothing")));
    run.exits(3).says("micromamba").says("apt-get");
}

#[test]
fn a_failing_client_is_quoted_and_leaves_no_prefix() {
    let machine = Machine::new();
    fs::write(machine.path("fail-conda"), "the mirror is down").unwrap();
    machine.run(&["setup"]).exits(3).says("the mirror is down");
    assert!(!machine.path("home/.cache/waveprobe/rocm-6.3.3").exists());
}

#[test]
fn trixie_stands_in_for_a_sid_that_does_not_load() {
    let machine = Machine::new();
    let too_new = "void newer_libc(void); void amd_dbgapi_initialize(void) { newer_libc(); }";
    machine.offer("sid", "0.80.0", too_new);
    let run = machine.run(&["setup"]).succeeds();
    run.says("0.80.0 does not load")
        .says("newer_libc")
        .says("going on with dbgapi 0.9.1");
    assert_eq!(default_dbgapi(&machine), "librocm-dbgapi.so.0.9.1");
    assert_eq!(
        machine.calls("apt download"),
        2,
        "--setup fetched sid again"
    );

    machine.offer("sid", "0.80.0", "void amd_dbgapi_initialize(void) {}");
    assert_eq!(versions(&machine.set_up()), BOTH);
    assert_eq!(default_dbgapi(&machine), "librocm-dbgapi.so.0.80.0");
}

#[test]
fn no_dbgapi_at_all_is_a_failure() {
    let machine = Machine::new();
    for suite in ["sid", "trixie"] {
        fs::write(
            machine.path(&format!("fail-{suite}")),
            "the repository is not signed",
        )
        .unwrap();
    }
    machine
        .run(&["setup"])
        .exits(3)
        .says("debian-archive-keyring");
}

#[test]
fn a_machine_without_debian_sources_needs_a_mirror() {
    let machine = Machine::new();
    fs::write(machine.path("sources"), "file:/mirror/ubuntu/ noble main\n").unwrap();
    let refused = machine.run(&["setup"]).exits(3).says("--debian-mirror");
    refused
        .says("`debian-archive-keyring`")
        .says("`hip-runtime-amd` and `rocm-dbgapi`");
    machine
        .run(&["setup", "--debian-mirror", "file:/a sid main\ndeb"])
        .exits(2)
        .says("not a URL");
    machine
        .run(&["setup", "--debian-mirror", "file:/named"])
        .succeeds();
    assert_eq!(machine.calls("apt download file:/named"), 2);
}

#[test]
fn a_machine_without_apt_is_told_its_packages_and_then_uses_them() {
    let machine = Machine::new();
    let run = |args: &[&str]| {
        let mut command = machine.command(args);
        command.env("PATH", machine.path("nothing"));
        common::finish(command.env("ROCM_PATH", machine.path("usr")))
    };
    let job = |dbgapi: &[&str]| {
        let program = ["--", "/usr/bin/printenv", "WAVEPROBE_ROCM"];
        run(&[&["soft", "--setup"], dbgapi, &program].concat())
    };
    let packages = "Fedora, install the packages `rocm-hip`, `rocm-runtime` and `rocdbgapi`";
    run(&["setup", "--debian-mirror", "file:/named"])
        .exits(3)
        .says(packages);
    job(&["--dbgapi", "0.80"]).exits(3).says(packages);

    let lib = machine.path("usr/lib64");
    fs::create_dir(machine.path("usr")).unwrap();
    fs::rename(machine.path("runtime/lib"), &lib).unwrap();
    let dbgapi = lib.join("librocm-dbgapi.so.0.80.0");
    crate::machine::library(&dbgapi, "void amd_dbgapi_initialize(void) {}", &[]);
    for dbgapi in [&[][..], &["--dbgapi", "0.80"]] {
        let used = job(dbgapi).succeeds().says("set-up failed").stdout;
        assert_eq!(Path::new(used.trim_end()), machine.path("usr"));
    }
}

#[test]
fn an_archive_carries_the_prefix_without_any_client() {
    let (online, offline) = (Machine::new(), Machine::new());
    online
        .run(&["setup", "--export", "node:rocm.tar.gz"])
        .succeeds();
    let archive = offline.path("rocm.tar.gz");
    fs::rename(online.path("node:rocm.tar.gz"), &archive).unwrap();
    drop(online);

    let whole = fs::read(&archive).unwrap();
    assert_eq!(whole[..2], [0x1f, 0x8b], "not gzip");
    fs::write(offline.path("cut.tar.gz"), &whole[..whole.len() / 2]).unwrap();
    offline
        .run(&["setup", "--from", "cut.tar.gz"])
        .exits(2)
        .says("cut.tar.gz");
    offline
        .run(&["setup", "--from", "rocm.tar.gz", "--compiler"])
        .exits(2)
        .says("no compiler");
    assert!(!offline.path("home/.cache/waveprobe/rocm-6.3.3").exists());

    let run = offline.run(&["setup", "--from", "rocm.tar.gz", "--json", "-"]);
    assert_eq!(versions(&run.succeeds().json()), BOTH);
    assert_eq!(default_dbgapi(&offline), "librocm-dbgapi.so.0.80.0");
    assert_eq!(offline.calls(""), 0);
}
