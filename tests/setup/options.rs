//! The options of every command.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use crate::common::{self, BINARY, waveprobe};
use crate::machine::{Machine, library};

#[test]
fn a_bad_dbgapi_is_named_with_the_reason() {
    let machine = Machine::new();
    machine.set_up();
    for (dbgapi, reason) in [
        ("absent.so", "No such file"),
        ("runtime", "not a file"),
        ("sources", "not a complete 64-bit ELF file"),
        (
            "runtime/lib/libcurl.so",
            "does not define amd_dbgapi_initialize",
        ),
        ("0.8", "0.80.0, "),
    ] {
        let run = machine.run(&["soft", "--dbgapi", dbgapi, "true"]);
        run.exits(2).says(dbgapi).says(reason);
    }
}

#[test]
fn a_version_chooses_among_the_installed_builds() {
    let machine = Machine::new();
    let args = [
        "soft",
        "--setup",
        "--dbgapi",
        "0.9",
        "printenv",
        "WAVEPROBE_DBGAPI",
    ];
    assert!(
        machine
            .run(&args)
            .succeeds()
            .stdout
            .ends_with("librocm-dbgapi.so.0.9.1\n")
    );
}

#[test]
fn a_dbgapi_loads_whichever_comgr_it_was_linked_to() {
    let machine = Machine::new();
    machine.set_up();
    for major in [2, 3] {
        let comgr = machine.path(&format!("elsewhere/libamd_comgr.so.{major}"));
        library(&comgr, "", &[]);
        library(
            &machine.path("mine.so"),
            "void amd_dbgapi_initialize(void) {}",
            &[&comgr],
        );
        let program = "env LD_PRELOAD=librocm-dbgapi.so.0 cat /proc/self/maps".split(' ');
        let words = Vec::from_iter(["soft", "--dbgapi", "mine.so"].into_iter().chain(program));
        let run = machine.run(&words).succeeds();
        let found = machine.path("home/.cache/waveprobe/rocm-6.3.3/lib/libamd_comgr.so");
        let found = found.display().to_string();
        assert!(run.stdout.contains(&found), "{}", run.stdout);
    }
}

#[test]
fn a_named_rocm_is_never_passed_over() {
    let machine = Machine::new();
    machine.set_up();
    machine
        .run(&["soft", "--rocm", "absent", "true"])
        .exits(2)
        .says("no such folder");
    machine
        .run(&["soft", "--rocm", "runtime", "true"])
        .exits(2)
        .says("no librocm-dbgapi");
    let args = [
        "soft",
        "--rocm",
        "runtime",
        "--dbgapi",
        "0.9",
        "printenv",
        "WAVEPROBE_ROCM",
    ];
    let run = machine.run(&args).succeeds();
    assert_eq!(
        run.stdout,
        format!("{}\n", machine.path("runtime").display())
    );
}

#[test]
fn the_cache_follows_its_variables() {
    let machine = Machine::new();
    for (variable, folder) in [("XDG_CACHE_HOME", "xdg"), ("WAVEPROBE_CACHE", "own")] {
        let mut command = machine.command(&["setup", "--json", "-"]);
        let run = common::finish(command.env(variable, machine.path(folder))).succeeds();
        let prefix = run.json()["rocm"]["path"].as_str().unwrap().to_owned();
        assert!(
            prefix.starts_with(machine.path(folder).to_str().unwrap()),
            "{prefix}"
        );
    }
    for (cache, reason) in [
        ("a:b", "LD_LIBRARY_PATH"),
        ("sources/below", "cannot write"),
    ] {
        let mut command = machine.command(&["setup"]);
        common::finish(command.env("WAVEPROBE_CACHE", cache))
            .exits(3)
            .says(reason);
    }
}

#[test]
fn a_json_file_is_checked_before_any_work() {
    let machine = Machine::new();
    for path in ["absent/result.json", "runtime", "new/"] {
        machine.run(&["setup", "--json", path]).exits(2).says(path);
    }
    assert_eq!(machine.calls(""), 0);
}

#[test]
fn a_json_file_is_replaced_only_by_a_result() {
    let machine = Machine::new();
    fs::write(machine.path("old.json"), "old").unwrap();
    symlink("old.json", machine.path("link.json")).unwrap();
    fs::write(machine.path("fail-conda"), "").unwrap();
    machine.run(&["setup", "--json", "link.json"]).exits(3);
    assert_eq!(fs::read_to_string(machine.path("old.json")).unwrap(), "old");

    fs::remove_file(machine.path("fail-conda")).unwrap();
    machine.run(&["setup", "--json", "link.json"]).succeeds();
    let text = fs::read_to_string(machine.path("old.json")).unwrap();
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(&text).unwrap()["schema"],
        1
    );
}

#[test]
fn a_closed_pipe_is_no_failure_but_a_full_disk_is() {
    common::setup();
    for args in [&["setup"][..], &["setup", "--json", "-"]] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = Command::new(BINARY);
        command
            .args(args)
            .stdout(writer.try_clone().unwrap())
            .stderr(writer);
        assert_eq!(command.status().unwrap().code(), Some(0), "{args:?}");
    }
    waveprobe(["setup", "--json", "/dev/full"])
        .exits(3)
        .says("No space left");
}
