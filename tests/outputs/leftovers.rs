//! However a command is ended, none of its processes and none of its temporary files stay.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::Desk;
use crate::common::{DEADLINE, Running, finish, wait_until};

/// The command lines of the processes that work in `desk`, as all that a command starts there do.
fn processes(desk: &Desk) -> Vec<String> {
    let top = desk.path("").canonicalize().unwrap();
    let all = fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .map(|entry| entry.path());
    let ours =
        all.filter(|it| fs::read_link(it.join("cwd")).is_ok_and(|cwd| cwd.starts_with(&top)));
    let words = ours.filter_map(|it| fs::read_to_string(it.join("cmdline")).ok());
    words.map(|words| words.replace('\0', " ")).collect()
}

fn names(desk: &Desk) -> String {
    let list = "find . ! -path './cache/*' ! -name 'mark*' -o -name 'setup-*' | sort";
    finish(&mut desk.command(list)).succeeds().stdout
}

/// Starts `line`, and signals the process alone once `is_busy`.
#[track_caller]
fn assert_nothing_stays(desk: &Desk, line: &str, is_busy: impl Fn() -> bool) {
    let before = names(desk);
    for signal in crate::common::scale(&["KILL"][..], &["KILL", "TERM", "INT", "HUP"]) {
        let _ = fs::remove_file(desk.path("mark"));
        let running = Running::start(&mut desk.command(line));
        wait_until("it is busy", &is_busy);
        let kill = format!("kill -s {signal} {}", running.id());
        finish(Command::new("sh").args(["-c", &kill])).succeeds();
        assert!(!running.finish(DEADLINE).status.success());
        wait_until("its processes have ended", || processes(desk).is_empty());
        assert_eq!(names(desk), before, "after SIG{signal}");
    }
}

fn has_traced(desk: &Desk, call: &str) -> bool {
    fs::read_to_string(desk.path("mark")).is_ok_and(|trace| trace.contains(call))
}

#[test]
fn a_seed_does_not_outlive_its_parent() {
    let desk = Desk::new();
    let line =
        "exec \"$W\" run grid-sync --seeds 3 --hold 1h --trace mark --json new --capture new.wpc";
    assert_nothing_stays(&desk, line, || has_traced(&desk, "read_register"));
}

#[test]
fn the_compiler_does_not_outlive_its_parent() {
    let desk = Desk::new();
    // It waits for ever on a header that is a pipe.
    fs::write(desk.path("waits.hip"), "#include \"pipe.h\"").unwrap();
    finish(&mut desk.command("mkfifo pipe.h")).succeeds();
    let comgr_is_at_work = || {
        let found = finish(&mut desk.command("find tmp -name 'comgr*'"));
        !found.stdout.is_empty()
    };
    assert_nothing_stays(&desk, "exec \"$W\" sites waits.hip", comgr_is_at_work);
}

#[test]
fn a_package_client_and_its_children_do_not_outlive_set_up() {
    let desk = Desk::new();
    fs::create_dir(desk.path("cache")).unwrap();
    let client = "#!/bin/sh\nmktemp\nsleep 600 &\n: >mark\nwait\n";
    for name in ["micromamba", "apt-get", "dpkg-deb"] {
        fs::write(desk.path(name), client).unwrap();
        fs::set_permissions(desk.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }
    let line = "PATH=$PWD:$PATH WAVEPROBE_CACHE=cache exec \"$W\" setup --debian-mirror file:/none";
    assert_nothing_stays(&desk, line, || desk.path("mark").exists());
}

#[test]
fn the_cases_of_an_audit_do_not_outlive_it() {
    let desk = Desk::new();
    let has_a_case = || {
        processes(&desk)
            .iter()
            .any(|words| words.ends_with(" check "))
    };
    assert_nothing_stays(&desk, "exec \"$W\" audit run.json", has_a_case);
}
