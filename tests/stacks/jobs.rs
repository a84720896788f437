//! waveprobe's own jobs on the 7.2 stack.

use std::path::Path;

use serde_json::{Value, json};

use crate::common::{self, DEADLINE, Running};
use crate::support::*;

const GPUS: [&str; 2] = ["soft:gfx90a", "soft:gfx942"];

#[track_caller]
fn on_7(words: &str) -> Value {
    common::setup_7();
    let mut command = common::command();
    command.env("WAVEPROBE_ROCM", "7.2").args(words.split(' '));
    let running = Running::start(command.args(["--json", "-"]));
    let result = running.finish(DEADLINE * 5).succeeds().json();
    let environment = &result["environment"];
    assert_eq!(
        environment["rocm"]["version"],
        common::setup_7()["rocm"]["version"]
    );
    assert_eq!(
        environment["dbgapi"],
        common::setup_7()["dbgapi_installed"][0]
    );
    result
}

#[test]
fn the_main_job_runs() {
    for gpu in GPUS {
        let result = on_7(&format!("run grid-sync --hold 5ms --gpu {gpu}"));
        assert_eq!(result["verdict"]["kind"], "completed", "{gpu}");
        let stops = result["stops"].as_array().unwrap();
        let is_first = |stop: &&Value| stop["workgroup"] == json!([0, 0, 0]);
        let tid = &stops.iter().find(is_first).unwrap()["values"]["tid"];
        assert_eq!(*tid, json!((0..64).collect::<Vec<_>>()), "{gpu}");
        assert_eq!(result["barrier"]["workgroups"][0]["state"], "grid-barrier");
    }
}

#[test]
fn check_has_no_failure() {
    let cases = common::scale(" instructions/* memory/* barrier/*", "");
    for gpu in GPUS {
        let result = on_7(&format!("check{cases} --gpu {gpu}"));
        for case in result["cases"].as_array().unwrap() {
            let status = case["status"].as_str().unwrap();
            assert!(!["fail", "unresolved", "xpass"].contains(&status), "{case}");
            if case["name"] == "instructions/illegal" {
                assert!(case["known"]["reason"].as_str().unwrap().contains("comgr"));
            }
        }
    }
}

#[test]
fn an_instruction_that_is_cut_off_is_refused_without_a_crash() {
    use waveprobe::dbgapi::{Process, Status};
    common::options()
        .gpu("soft")
        .rocm("7.2")
        .isolated(|| {
            let process = Process::attach()?;
            // gfx90a's `s_mov_b32 s1, LITERAL`.
            let (gfx90a, code) = (
                process.architecture(0x3f)?,
                [0xff, 0, 0x81, 0xbe, 0x78, 0x56, 0x34, 0x12],
            );
            for length in 1..code.len() {
                let text = process.disassemble(gfx90a, 0, &code[..length]);
                let kind = process.classify(gfx90a, 0, &code[..length]);
                for error in [text.unwrap_err(), kind.unwrap_err()] {
                    assert_eq!(error.status(), Status::ILLEGAL_INSTRUCTION);
                }
            }
            let whole = process.disassemble(gfx90a, 0, &code)?;
            assert_eq!(whole.text.trim(), "s_mov_b32 s1, 0x12345678");
            Ok(())
        })
        .unwrap();
}

#[test]
fn doctor_tells_of_the_files_that_set_up_adjusted() {
    let checks = on_7("doctor --gpu soft")["checks"].clone();
    let mut checks = checks.as_array().unwrap().iter();
    let adjusted = common::setup_7()["stacks"][0]["adjusted"]
        .as_array()
        .unwrap();
    let glibc = common::finish(std::process::Command::new("getconf").arg("GNU_LIBC_VERSION"));
    let minor: u32 = glibc
        .stdout
        .trim()
        .split('.')
        .nth(1)
        .unwrap()
        .parse()
        .unwrap();
    // Debian builds ROCm 7.2 for glibc 2.38.
    assert_eq!(!adjusted.is_empty(), minor < 38);
    assert_eq!(checks.any(|check| check["name"] == "glibc"), minor < 38);
}

#[test]
fn hipcc_follows_the_version_and_its_program_needs_no_option() {
    let (folder, root) = (scratch(), &seven().ours);
    let program = folder.path().join("sum");
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/setup/programs/sum.hip");
    let mut hipcc = common::command();
    hipcc.args(["hipcc", "--rocm", "7.2", "-O1"]).arg(source);
    assert_eq!(
        common::finish(hipcc.arg("-o").arg(&program))
            .succeeds()
            .stderr,
        ""
    );

    let mut exec = common::command();
    exec.arg("exec").args(GPU).args(["--json", "-", "--"]);
    let run = common::finish(exec.arg(&program)).succeeds();
    let result = run.says(&format!("{}\n", 99 * 100 / 2)).json();
    let hip = result["environment"]["rocm"]["hip"].as_str().unwrap();
    assert_eq!(Path::new(hip), runtime_under(root)[1]);
}

#[test]
fn an_archive_carries_the_stacks_that_were_named() {
    common::setup_7();
    let folder = scratch();
    let (archive, cache) = (folder.path().join("rocm.tar"), folder.path().join("cache"));
    let archive = archive.to_str().unwrap();
    common::waveprobe(["setup", "--stack", "7.2", "--export", archive]).succeeds();
    let elsewhere = |words: &[&str]| {
        let mut command = common::command();
        common::finish(command.env("WAVEPROBE_CACHE", &cache).args(words))
    };
    elsewhere(&["doctor", "--rocm", "7.2"]).exits(3);
    elsewhere(&["setup", "--from", archive, "--stack", "6.3"])
        .exits(2)
        .says("holds no ROCm 6.3");
    elsewhere(&["setup", "--from", archive]).succeeds();
    // As the only stack, it is the default.
    let result = elsewhere(&["doctor", "--gpu", "soft", "--json", "-"])
        .succeeds()
        .json();
    let hsa = result["environment"]["rocm"]["hsa"].as_str().unwrap();
    assert!(Path::new(hsa).starts_with(cache.canonicalize().unwrap()));
    elsewhere(&["run", "grid-sync", "--rocm", "5.7"])
        .exits(2)
        .says("ROCm 5.7 is not installed; there is 7.2");
}
