//! Bad input to `waveprobe run` gets exit code 2, and a message that helps.

use crate::support::{RING, kernel, run};

fn source(text: &str) -> tempfile::NamedTempFile {
    let file = tempfile::Builder::new().suffix(".hip").tempfile().unwrap();
    std::fs::write(&file, text).unwrap();
    file
}

#[test]
fn a_compile_error_shows_the_compilers_message() {
    let file = source("__global__ void k() {\n  undeclared = 1;\n}\n");
    run(file.path().to_str().unwrap(), "--grid 1 --block 1", &[])
        .exits(2)
        .says(":2:3: error")
        .says("undeclared");
}

#[test]
fn a_whole_program_is_named_as_one() {
    let file = source("#include <cstdio>\n__global__ void k() {}\nint main() { k<<<1, 1>>>(); }\n");
    run(file.path().to_str().unwrap(), "--grid 1 --block 1", &[])
        .exits(2)
        .says("whole program");
}

#[test]
fn unknown_names_list_the_known_ones() {
    run("grid-snyc", "", &[]).exits(2).says("grid-sync");
    run("grid-sync", "--break nowhere", &[])
        .exits(2)
        .says("before-sync")
        .says("after-sync");
    run("grid-sync", "--if", &["tdi > 3"])
        .exits(2)
        .says("tdi")
        .says("tid");
    run("grid-sync", "--show s0,q7", &[]).exits(2).says("`q7`");
    run("grid-sync", "--watch slot[1]", &[])
        .exits(2)
        .says("slots");
    run(&kernel("spaces.hip"), "--kernel nope", &[])
        .exits(2)
        .says("pinned")
        .says("spaces");
    run(&kernel("spaces.hip"), "--grid 1 --block 1", &[])
        .exits(2)
        .says("--kernel")
        .says("pinned");
    run("missing.hip", "", &[]).exits(2).says("missing.hip");
}

#[test]
fn a_wrong_argument_list_shows_the_signature() {
    run(
        &kernel("ring.hip"),
        "--grid 2 --block 64 --arg u32[128]",
        &[],
    )
    .exits(2)
    .says("ring(")
    .says("out");
    run(
        &kernel("ring.hip"),
        "--grid 2 --block 64 --arg u32[128] --arg i32:5",
        &[],
    )
    .exits(2)
    .says("ring(");
}

#[test]
fn geometry_is_checked() {
    // Under the cooperative cap, 16 CUs count as 8, and each holds two workgroups of 16 waves.
    run("grid-sync", "--grid 17 --block 1024", &[])
        .exits(2)
        .says("16");
    run("grid-sync", "--hold-workgroup 2,0,0", &[])
        .exits(2)
        .says("last is 1,0,0");
    run(&kernel("ring.hip"), "--kernel ring", &[])
        .exits(2)
        .says("--grid and --block");
    run(&kernel("ring.hip"), RING, &["--watch", "out[128]"])
        .exits(2)
        .says("128 elements");
    run("grid-sync", "--hold 20", &[]).exits(2).says("20ms");
}

#[test]
fn a_wrong_dbgapi_is_named_with_the_reason() {
    run("grid-sync", "--dbgapi /nowhere/libdbgapi.so", &[])
        .exits(2)
        .says("/nowhere/libdbgapi.so");
    let text = kernel("ring.hip");
    run("grid-sync", "--dbgapi", &[&text])
        .exits(2)
        .says(&text)
        .says("ELF");
    let hip = format!(
        "{}/lib/libamdhip64.so",
        crate::common::setup()["rocm"]["path"].as_str().unwrap()
    );
    run("grid-sync", "--dbgapi", &[&hip])
        .exits(2)
        .says("libamdhip64");
}

#[test]
fn a_gpu_that_cannot_debug_cooperative_launches_is_unsupported() {
    run("grid-sync", "--gpu soft:gfx1100", &[])
        .exits(77)
        .says("gfx1100");
    run(&kernel("ring.hip"), RING, &["--gpu", "soft:gfx1100"]).exits(77);
    run("multi-grid-sync", "--gpu soft:gfx90a,count=1", &[])
        .exits(77)
        .says("2 GPUs");
}
