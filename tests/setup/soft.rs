//! `waveprobe soft`, as a way to start programs.

use std::os::unix::process::ExitStatusExt;

use crate::common::{self, BINARY, waveprobe};
use crate::machine::Machine;

fn soft_gpu(options: &[&str]) -> String {
    let args = [&["soft"], options, &["printenv", "WAVEPROBE_SOFT_GPU"]].concat();
    waveprobe(args).succeeds().stdout.trim_end().to_owned()
}

#[test]
fn the_programs_status_and_arguments_pass_through() {
    let run = waveprobe([
        "soft",
        "sh",
        "-c",
        "echo \"$1\"; exit 42",
        "sh",
        "--gpu a b",
    ]);
    assert_eq!(run.exits(42).stdout, "--gpu a b\n");
    let run = waveprobe(["soft", "--", "sh", "-c", "kill -TERM $$"]);
    assert_eq!(run.status.signal(), Some(libc::SIGTERM));
    waveprobe(["soft", "--", "./absent"])
        .exits(2)
        .says("./absent");
}

#[test]
fn the_gpu_has_the_settings_and_the_size_asked_for() {
    assert_eq!(soft_gpu(&["--gpu", "auto"]), "gfx90a");
    assert_eq!(
        soft_gpu(&["--gpu", "soft,gws=keep,seed=7"]),
        "gfx90a,seed=7,gws=keep"
    );
    assert_eq!(
        soft_gpu(&["--gpu", "soft", "--device", "2"]),
        "gfx90a,count=3"
    );
    waveprobe(["soft", "--gpu", "soft,count=2", "--device", "2", "true"])
        .exits(2)
        .says("no device 2");
    waveprobe(["soft", "--gpu", "soft:gfx803", "true"])
        .exits(2)
        .says("gfx803");
    waveprobe(["soft", "--gpu", "hw", "true"])
        .exits(2)
        .says("hw");
}

#[test]
fn an_inner_waveprobe_inherits_the_choice_and_may_change_it() {
    let outer = ["--gpu", "soft,seed=3", "--", BINARY, "soft"];
    assert_eq!(soft_gpu(&outer), "gfx90a,seed=3");
    assert_eq!(
        soft_gpu(&[&outer[..], &["--gpu", "soft,cus=8"]].concat()),
        "gfx90a,cus=8"
    );
    let run = waveprobe(["soft", "--", BINARY, "soft", "printenv", "LD_PRELOAD"]).succeeds();
    assert_eq!(
        run.stdout.matches("libwaveprobe").count(),
        1,
        "{}",
        run.stdout
    );
}

#[test]
fn the_library_loads_from_a_path_with_spaces_beside_the_users_own() {
    let machine = Machine::new();
    let mut command = machine.command(&["soft", "--setup", "cat", "/proc/self/maps"]);
    command
        .env("LD_PRELOAD", "libnuma.so.1")
        .env("LD_LIBRARY_PATH", machine.path("runtime/lib"));
    let maps = common::finish(&mut command).succeeds().stdout;
    let ours = "home/.cache/waveprobe/preload/libwaveprobe-";
    for library in [ours, "runtime/lib/libnuma.so.1"] {
        let path = machine.path(library);
        assert!(
            maps.contains(path.to_str().unwrap()),
            "no {library} in:\n{maps}"
        );
    }
}

#[test]
fn a_program_that_links_to_dbgapi_gets_the_chosen_build() {
    let program = common::build_hip(
        "tests/setup/programs/dbgapi_version.cpp",
        &["-lrocm-dbgapi"],
    );
    for build in common::setup()["dbgapi_installed"].as_array().unwrap() {
        let version = build["version"].as_str().unwrap();
        let run = waveprobe(["soft", "--dbgapi", version, program.to_str().unwrap()]);
        assert_eq!(run.succeeds().stdout, format!("{version}\n"));
    }
}
