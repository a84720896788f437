//! `exec` and `soft` leave a program the ROCm that it finds, and give one to a program that finds none.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::json;

use crate::common;
use crate::support::*;

fn soft() -> Command {
    let mut command = common::command();
    command.arg("soft").args(GPU).arg("--");
    command
}

fn keeps_its_own(stack: &Stack) {
    let folder = scratch();
    for how in [Link::Rpath, Link::Runpath, Link::Bare, Link::Dlopen] {
        let program = stack.link(how, &stack.theirs, folder.path());
        let lib = stack.theirs.join("lib");
        let path = (how == Link::Bare).then_some(("LD_LIBRARY_PATH", &lib));
        let alone = common::finish(soft().arg(&program).envs(path)).succeeds();
        assert_mapped(&alone.stdout, &stack.theirs);

        let (result, probed) = observe(exec(&[]).arg(&program).envs(path), &stack.theirs);
        assert_eq!(result["environment"]["dbgapi"], stack.dbgapi, "{how:?}");
        assert_eq!(result["environment"]["rocm"]["version"], stack.name);
        assert_eq!(result["warnings"], json!([]), "{how:?}");
        let lost = &mapped(&alone.stdout) - &mapped(&probed.stderr);
        let is_library = |file: &&std::path::PathBuf| file.to_string_lossy().contains(".so");
        assert_eq!(lost.iter().find(is_library), None, "{how:?}");

        if common::scale(how == Link::Dlopen, true) {
            let mut hang = exec(&["--hang-after", "300ms"]);
            let hung = common::finish(hang.arg(&program).arg("1").envs(path));
            let verdict = &hung.exits(124).json()["verdict"];
            assert_eq!(verdict["kind"], "exited-before-barrier", "{how:?}");
            assert_eq!(verdict["workgroups"], json!([[1, 0, 0]]), "{how:?}");
        }
    }
}

#[test]
fn a_program_keeps_its_rocm_6_however_it_is_linked() {
    keeps_its_own(six());
}

#[test]
fn a_program_keeps_its_rocm_7_however_it_is_linked() {
    keeps_its_own(seven());
}

#[test]
fn a_program_that_finds_none_gets_the_stack_of_its_hip() {
    for stack in [six(), seven()] {
        let folder = scratch();
        for how in [Link::Bare, Link::BareDlopen] {
            let program = stack.link(how, &stack.theirs, folder.path());
            let (result, _) = observe(exec(&[]).arg(program), &stack.ours);
            assert_eq!(result["environment"]["dbgapi"], stack.dbgapi, "{how:?}");
        }
    }
}

#[test]
fn each_program_of_a_script_gets_what_it_would_alone() {
    let folders = [scratch(), scratch()];
    let [first, second] = folders.each_ref().map(|folder| folder.path());
    let runpath = six().link(Link::Runpath, &six().theirs, first);
    let bare = seven().link(Link::Bare, &seven().theirs, second);
    let script = r#""$0" > 1 && "$1" > 2 && LD_LIBRARY_PATH="$2/lib" "$1" > 3"#;
    let mut command = exec(&[]);
    command.args(["sh", "-c", script]).current_dir(first);
    let finished = common::finish(command.args([&runpath, &bare, &seven().theirs]));
    let result = finished.succeeds().json();
    assert_eq!(result["stops"].as_array().unwrap().len(), 3 * 3);
    for (name, root) in ["1", "2", "3"]
        .iter()
        .zip([&six().theirs, &seven().ours, &seven().theirs])
    {
        assert_mapped(&fs::read_to_string(first.join(name)).unwrap(), root);
    }
}

#[test]
fn a_program_without_rocm_gets_none_of_our_libraries() {
    let mut command = soft();
    command.args(["cat", "/proc/self/maps"]);
    let maps = common::finish(command.env("LD_PRELOAD", "libstdc++.so.6")).succeeds();
    let files = mapped(&maps.stdout);
    assert!(
        files
            .iter()
            .any(|it| it.to_string_lossy().contains("libstdc++"))
    );
    let is_ours = |file: &Path| file.starts_with(&six().ours) || file.starts_with(&seven().ours);
    assert_eq!(files.iter().find(|file| is_ours(file)), None);
}

/// jemalloc has 2,632 bytes of it.
#[test]
fn a_library_with_static_thread_storage_loads_beside_the_auditor() {
    let folder = scratch();
    let source = "__thread char room[3000]; char *own(void) { return room; }";
    fs::write(folder.path().join("a.c"), source).unwrap();
    let mut cc = Command::new("cc");
    cc.args("-shared -fPIC -ftls-model=initial-exec a.c -o a.so".split(' '));
    common::finish(cc.current_dir(&folder)).succeeds();
    let mut command = soft();
    command.args(["printenv", "LD_AUDIT"]);
    let run = common::finish(command.env("LD_PRELOAD", folder.path().join("a.so")));
    assert!(run.succeeds().stdout.contains("libwaveprobe-loader"));
}

#[test]
fn a_named_rocm_replaces_the_programs_own_if_it_can() {
    let (stack, folder) = (seven(), scratch());
    let program = stack.link(Link::Rpath, &stack.theirs, folder.path());
    observe(exec(&["--rocm", "7.2"]).arg(&program), &stack.ours);
    common::finish(exec(&["--rocm", "6.3"]).arg(&program))
        .exits(2)
        .says("needs libamdhip64.so.7")
        .says("`--rocm 7.2`");

    // This prefix has no dbgapi.
    let program = six().link(Link::Rpath, &six().ours, folder.path());
    let theirs = six().theirs.to_str().unwrap();
    observe(exec(&["--rocm", theirs]).arg(&program), &six().theirs);
}

#[test]
fn a_default_does_not_become_a_choice_in_an_inner_waveprobe() {
    let (stack, folder) = (seven(), scratch());
    let mut command = soft();
    let inner = exec(&[]);
    command.arg(inner.get_program()).args(inner.get_args());
    command.arg(stack.link(Link::Rpath, &stack.theirs, folder.path()));
    let (result, _) = observe(&mut command, &stack.theirs);
    assert_eq!(result["environment"]["dbgapi"], stack.dbgapi);
}

#[test]
fn a_rocm_that_is_passed_over_is_mentioned() {
    let (stack, folder) = (six(), scratch());
    let other = seven().theirs.display();
    let mut command = exec(&[]);
    command.arg(stack.link(Link::Rpath, &stack.theirs, folder.path()));
    let (result, _) = observe(command.env("ROCM_PATH", &seven().theirs), &stack.theirs);
    let warning = result["warnings"][0].as_str().unwrap();
    assert!(warning.contains(&format!("{other}, which ROCM_PATH names, is passed over")));

    let mut command = common::command();
    command.args(["sites", "examples/ring.hip"]).args(GPU);
    common::finish(command.env("ROCM_PATH", &seven().theirs))
        .succeeds()
        .says(&format!("the ROCm in {other} is passed over"));
}

/// Python is no need of the short tests.
#[test]
fn python_loads_a_rocm_late_and_locally() {
    for stack in common::scale(vec![], vec![six(), seven()]) {
        let folder = scratch();
        for (how, root) in [
            (Link::Dlopen, &stack.theirs),
            (Link::BareDlopen, &stack.ours),
        ] {
            let plugin = stack.link(how, &stack.theirs, folder.path());
            let script = "import ctypes, sys; sys.exit(ctypes.CDLL(sys.argv[1]).job(-1))";
            let mut command = exec(&[]);
            command.args(["python3", "-c", script]);
            observe(command.arg(plugin.with_extension("so")), root);
        }
    }
}
