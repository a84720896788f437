//! The probe's choice of a dbgapi for the runtime that a program has loaded.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::common;
use crate::support::*;

/// A folder of links to the user's ROCm, and to `dbgapi`.
fn with_dbgapi(stack: &Stack, dbgapi: &Value) -> TempDir {
    let root = scratch();
    let lib = root.path().join("lib");
    fs::create_dir(&lib).unwrap();
    for file in entries(&stack.theirs.join("lib")) {
        symlink(&file, lib.join(file.file_name().unwrap())).unwrap();
    }
    let file = dbgapi["path"].as_str().unwrap();
    symlink(file, lib.join("librocm-dbgapi.so.0")).unwrap();
    root
}

#[test]
fn the_one_beside_the_runtime_needs_no_set_up() {
    let (stack, cache) = (seven(), scratch());
    let root = with_dbgapi(stack, &stack.dbgapi);
    let mut command = exec(&[]);
    command.arg(stack.link(Link::Rpath, root.path(), root.path()));
    let (result, _) = observe(command.env("WAVEPROBE_CACHE", cache.path()), &stack.theirs);
    assert_eq!(result["environment"]["dbgapi"], stack.dbgapi);
}

#[test]
fn one_that_is_too_old_for_the_runtime_or_the_gpu_is_passed_over() {
    let root = with_dbgapi(seven(), &six().dbgapi);
    let program = seven().link(Link::Rpath, root.path(), root.path());
    let (result, _) = observe(exec(&[]).arg(program), &seven().theirs);
    assert_eq!(result["environment"]["dbgapi"], seven().dbgapi);
    let warning = result["warnings"][0].as_str().unwrap();
    assert!(warning.ends_with("it knows runtimes up to r_version 10"));

    // dbgapi 0.70.1 predates gfx942. The program has no code for it, and fails of that alone.
    let root = with_dbgapi(six(), &common::setup()["dbgapi_installed"][1]);
    let mut command = common::command();
    command.args(["exec", "--gpu", "soft:gfx942,cus=4", "--json", "-", "--"]);
    let result = common::finish(command.arg(six().link(Link::Rpath, root.path(), root.path())));
    let result = result.says("it does not know gfx942").json();
    assert_eq!(result["environment"]["dbgapi"], six().dbgapi);
}

#[test]
fn a_named_one_is_bound_to_the_programs_comgr_whatever_its_name() {
    // 0.70.1 asks for comgr 2, and 0.77.4 for 3.
    let folder = scratch();
    let program = six().link(Link::Rpath, &six().theirs, folder.path());
    for version in ["0.70.1", "0.77.4"] {
        common::setup_7();
        let (result, _) = observe(exec(&["--dbgapi", version]).arg(&program), &six().theirs);
        assert_eq!(result["environment"]["dbgapi"]["version"], version);
    }
}

#[test]
fn without_one_that_fits_the_package_is_named() {
    let (cache, folder) = (scratch(), scratch());
    let run = |stack: &Stack, how: Link| {
        let mut command = exec(&[]);
        command.arg(stack.link(how, &stack.theirs, folder.path()));
        common::finish(command.env("WAVEPROBE_CACHE", cache.path())).exits(3)
    };
    let finished = run(six(), Link::Rpath).says("`rocm-dbgapi`");
    assert_mapped(&finished.says("setup --stack 6.3").stderr, &six().theirs);

    let name = six().ours.file_name().unwrap();
    symlink(&six().ours, cache.path().join(name)).unwrap();
    run(seven(), Link::Rpath)
        .says("(ROCm 7.2, r_version 11, gfx90a)")
        .says("`rocm-dbgapi`")
        .says("setup --stack 7.2");
    run(seven(), Link::Bare)
        .says("needs libamdhip64.so.7")
        .says("setup --stack 7.2");
}

/// Nothing of waveprobe's is in the environment but the library and the software GPU.
#[test]
fn the_library_chooses_alike_without_exec() {
    let library = common::waveprobe(["exec", "--library"]).succeeds().stdout;
    let library = Path::new(library.trim_end());
    for stack in [six(), seven()] {
        let folder = scratch();
        let copy = folder.path().join("probe.so");
        fs::copy(library, &copy).unwrap();
        let mut command = Command::new(stack.link(Link::Dlopen, &stack.theirs, folder.path()));
        command.current_dir(&folder).envs([
            ("LD_PRELOAD", "./probe.so"),
            ("HSA_TOOLS_LIB", "./probe.so"),
            ("WAVEPROBE_SOFT_GPU", "gfx90a,cus=4"),
            ("HSA_DISABLE_IMAGE", "1"),
            (
                "WAVEPROBE_OPTIONS",
                &format!("--break {} --json out", store()),
            ),
        ]);
        assert_mapped(
            &common::finish(&mut command).succeeds().stdout,
            &stack.theirs,
        );
        let result = fs::read(folder.path().join("out")).unwrap();
        let result: Value = serde_json::from_slice(&result).unwrap();
        assert_observed(&result, &stack.theirs);
        assert_eq!(result["environment"]["dbgapi"], stack.dbgapi);
        assert_eq!(result["environment"]["gpu"]["spec"], "soft:gfx90a,cus=4");
    }
}
