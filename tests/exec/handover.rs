//! Code as its author has it: `run FILE.wpc`, `run FILE.s` and plain `s_nop`s.

use std::fs;

use serde_json::{Value as Json, json};

use crate::common::{self, scale};
use crate::support::{Scratch, list, source};

const COUNT: &str = include_str!("../../examples/count.s");
const LAUNCH: &str = "--grid 2 --block 64 --arg u32[128] --arg u32:1000 --json -";

/// Takes a capture of `program`, and moves it to an empty folder.
fn handed_over(options: &str, program: &std::path::Path) -> (Scratch, Json) {
    let (first, second) = (Scratch::new(), Scratch::new());
    let options = format!("{options} --capture a.wpc --json a.json");
    common::finish(&mut first.exec(&options, program, "")).succeeds();
    fs::copy(first.path("a.wpc"), second.path("a.wpc")).unwrap();
    (second, first.json("a.json"))
}

#[test]
fn the_solver_hangs_again_with_the_same_verdict() {
    let solver = common::build_hip("examples/solver.hip", &["-O2", "-g"]);
    let expect = "--hang-after 300ms --expect not-co-resident";
    let options = format!("--gpu soft:gfx90a,cus=4,seed=5 {expect}");
    let (folder, then) = handed_over(&options, &solver);
    let now = folder
        .run(&format!("run a.wpc {expect} --json -"))
        .succeeds()
        .json();
    for key in ["kind", "summary", "workgroups"] {
        assert_eq!(now["verdict"][key], then["verdict"][key]);
    }
    assert_eq!(now["environment"]["gpu"], then["environment"]["gpu"]);
    assert_eq!(now["dispatches"][0]["lds_bytes"], 20 << 10);
    let says_so = now["warnings"]
        .to_string()
        .contains("arrived was not captured");
    assert!(says_so, "{}", now["warnings"]);
}

/// Never write the fixture again. It is `examples/solver.hip` on four compute units.
#[test]
fn a_stored_capture_with_a_launch_record_runs_again() {
    let scratch = Scratch::new();
    let stored = include_bytes!("fixtures/capture-1-launch.wpc");
    fs::write(scratch.path("a.wpc"), stored).unwrap();
    let again = scratch.run("run a.wpc --hang-after 300ms --expect not-co-resident");
    // Three times 20 KiB fit in each unit's 64 KiB of LDS.
    assert!(again.succeeds().stdout.contains("LDS allows 12"));
}

#[test]
fn captured_memory_comes_back_with_its_pointers_moved() {
    let program = common::build_hip(source("handed.hip"), &["-O1", "-g"]);
    let options = "--gpu soft:gfx90a,cus=4 --expect fault";
    let memory = "--capture-memory args --capture-memory bias";
    let (folder, _) = handed_over(&format!("{options} {memory}"), &program);
    // It traps again, having overwritten `out` with what it works out from the rest.
    let again = "run a.wpc --expect fault --capture b.wpc --capture-memory out";
    folder.run(again).succeeds();
    folder.run("show b.wpc --extract b").succeeds();
    let saved = folder.names("b").pop().unwrap();
    let expected = [30, 40, 50, 60]
        .map(|it| 3 * it + 7 + 100 + 20)
        .map(i32::to_le_bytes);
    assert_eq!(
        fs::read(folder.path(&format!("b/{saved}"))).unwrap()[..16],
        *expected.as_flattened()
    );

    // The second capture has only `out`, so the rest is zeros, and is named.
    let result = folder
        .run("run b.wpc --expect fault --json -")
        .succeeds()
        .json();
    let warnings = result["warnings"].to_string();
    assert!(
        warnings.contains("table was not captured") && warnings.contains("values: bias"),
        "{warnings}"
    );
    folder
        .run("run a.wpc --kernel other")
        .exits(2)
        .says("only of handed");
    folder.run("run a.wpc -O1").exits(2).says("do not apply");
}

fn counted() -> Json {
    json!([Vec::from_iter(
        (0..128).map(|id| id % 64 + 1000 * (id / 64 + 1))
    )])
}

#[test]
fn a_bare_assembly_kernel_runs_and_stops_at_its_labels() {
    let scratch = Scratch::new();
    let saved = format!("\u{feff}{}", COUNT.replace('\n', "\r\n"));
    fs::write(scratch.path("count.s"), saved).unwrap();
    let line = |text| 1 + COUNT.lines().position(|line| line.contains(text)).unwrap();
    for place in scale(&[""][..], &["", "--gpu soft:gfx942", "--rocm 7.2"]) {
        let words =
            format!("run count.s {LAUNCH} --break again --break s_nop {place} --capture c.wpc");
        let result = scratch.run(&words).succeeds().json();
        assert_eq!(result["buffers"], counted());
        let stops = |location: &str, text| {
            let source = format!("count.s:{}", line(text));
            let is_it = |stop: &&Json| stop["location"] == location && stop["source"] == source;
            list(&result["stops"]).iter().filter(is_it).count()
        };
        assert_eq!(
            (stops("again", "v_add_u32"), stops("s_nop", "s_nop")),
            (1 + 2, 2),
            "{result}"
        );
    }
    // A capture without a dump has its launch too. Nothing gives the buffer a type.
    let again = scratch.run("run c.wpc --json -").succeeds().json();
    let words: Vec<u32> = serde_json::from_value(counted()[0].take()).unwrap();
    let bytes = words.into_iter().flat_map(u32::to_le_bytes);
    assert_eq!(again["buffers"][0], json!(Vec::from_iter(bytes)));
    fs::write(scratch.path("bad.s"), "s_nop 0\nv_nothing v0\n").unwrap();
    scratch
        .run(&format!("run bad.s {LAUNCH}"))
        .exits(2)
        .says("bad.s:2");
}

#[test]
fn hipcc_assembles_and_what_a_file_has_is_kept() {
    let scratch = Scratch::new();
    let descriptor = ".rodata\n.p2align 6\n.amdhsa_kernel count\n\
        .amdhsa_user_sgpr_kernarg_segment_ptr 1\n.amdhsa_group_segment_fixed_size 512\n\
        .amdhsa_next_free_vgpr 4\n.amdhsa_next_free_sgpr 8\n.amdhsa_accum_offset 4\n\
        .end_amdhsa_kernel\n";
    let head = ".amdgcn_target \"amdgcn-amd-amdhsa--gfx90a\"\n.globl count\n.p2align 8\n";
    let text = [head, COUNT, descriptor].concat();
    fs::write(scratch.path("k.s"), &text).unwrap();
    let result = scratch.run(&format!("run k.s {LAUNCH}")).succeeds().json();
    assert_eq!(
        (&result["buffers"], &result["dispatches"][0]["lds_bytes"]),
        (&counted(), &json!(512))
    );

    let metadata = ".amdgpu_metadata\n---\namdhsa.version: [1, 2]\namdhsa.kernels:\n\
        - {.name: count, .symbol: count.kd, .kernarg_segment_size: 12, .kernarg_segment_align: 8, \
        .group_segment_fixed_size: 512, .private_segment_fixed_size: 0, .wavefront_size: 64, \
        .sgpr_count: 8, .vgpr_count: 4, .max_flat_workgroup_size: 64, .args: [\
        {.offset: 0, .size: 8, .value_kind: global_buffer, .address_space: global}, \
        {.offset: 8, .size: 4, .value_kind: by_value}]}\n...\n.end_amdgpu_metadata\n";
    fs::write(
        scratch.path("k.s"),
        text + ".type count, @function\n" + metadata,
    )
    .unwrap();
    common::compiler_bin();
    scratch.run("hipcc --genco k.s -o k.co").succeeds();
    let result = scratch.run(&format!("run k.co {LAUNCH}")).succeeds().json();
    assert_eq!(result["buffers"], counted());
    scratch
        .run("run k.s --grid 1 --block 64")
        .exits(2)
        .says("takes 2 arguments");
}

#[test]
fn without_lines_a_program_is_told_which_nops_it_might_mean() {
    let program = common::build_hip(source("nop.hip"), &["-O1"]);
    let finished = crate::support::exec("--break s_nop", &program, "").succeeds();
    finished
        .says("has no line table")
        .says("those that you mean: marked+0x");
}
