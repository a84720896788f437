//! Coverage-guided fuzzing of every parser. The corpus stays in Cargo's target folder between runs.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::Result;
use crate::workspace::{self, cargo, run};

const TRIPLE: &str = "x86_64-unknown-linux-gnu";
const INSTRUMENTED: &str = "--cfg fuzzing -Cpasses=sancov-module \
    -Cllvm-args=-sanitizer-coverage-level=4 -Cllvm-args=-sanitizer-coverage-inline-8bit-counters \
    -Cllvm-args=-sanitizer-coverage-pc-table -Cllvm-args=-sanitizer-coverage-trace-compares";

const HIPCC: &str = "hipcc --genco -O2 -gline-tables-only examples/ring.hip";
const MEASURE: &str = "measure barrier --waves 8 --how wave --held 1 --hold 0 --reps 3 --json";

/// How a target's first inputs come about.
enum Seed {
    Text(&'static str),
    /// The arguments of a `waveprobe` command, to which the file is added.
    Written(String),
}

fn targets() -> [(&'static str, Vec<Seed>); 7] {
    let written = |commands: &[&str]| {
        commands
            .iter()
            .map(|&it| Seed::Written(it.into()))
            .collect()
    };
    let hipcc = |options: [&str; 2]| {
        options
            .map(|options| Seed::Written(format!("{HIPCC} {options} -o")))
            .into()
    };
    let run = "run\nring.hip\n--arg=f32[64]=iota\n--break=ring+8\n--show=s0-s7\n--watch=out[3]\n--hold=2ms\n--gpu=soft:gfx942,seed=1";
    [
        (
            "code-object",
            hipcc([
                "--no-gpu-bundle-output",
                "--no-gpu-bundle-output --offload-arch=gfx1201",
            ]),
        ),
        (
            "bundle",
            hipcc(["--offload-compress", "--offload-arch=gfx942"]),
        ),
        (
            "expression",
            vec![Seed::Text(
                "wg.x == 1 && (`a[i]` >> 2) % 0x10 < -1.5e3 || !v0",
            )],
        ),
        (
            "options",
            vec![
                Seed::Text(run),
                Seed::Text("measure\nbarrier\n--held=50%,wg"),
                Seed::Text("check\n--shard=1/2"),
            ],
        ),
        (
            "result",
            written(&[
                "run grid-sync --block 2 --json",
                "check errors/stale-queue --json",
                MEASURE,
            ]),
        ),
        ("capture", written(&["run grid-sync --block 2 --capture"])),
        ("instruction", vec![Seed::Text("12345678")]),
    ]
}

/// Fuzzes each target for `seconds`, and fails if any finds a panic, a hang or runaway memory.
pub fn each_for(seconds: u32) -> Result {
    workspace::set_up()?;
    let folder = workspace::target_folder()?.join("fuzz");
    let mut build = cargo(&format!(
        "build --manifest-path fuzz/Cargo.toml --target {TRIPLE}"
    ));
    // The second keeps build.rs from building the preloaded library, which no parser needs.
    build.env("RUSTFLAGS", INSTRUMENTED).env("DOCS_RS", "1");
    run(build.arg("--target-dir").arg(&folder))?;

    let mut failed = Vec::new();
    for (name, seeds) in targets() {
        let corpus = folder.join("corpus").join(name);
        plant(&corpus, seeds)?;
        let mut fuzzer = Command::new(folder.join(TRIPLE).join("debug/waveprobe-fuzz"));
        fuzzer
            .current_dir(&folder)
            .env("WAVEPROBE_FUZZ", name)
            .arg(corpus);
        fuzzer.args([
            "-timeout=10",
            "-rss_limit_mb=4096",
            "-verbosity=0",
            "-print_final_stats=1",
        ]);
        fuzzer.args([
            format!("-max_total_time={seconds}"),
            format!("-artifact_prefix={name}-"),
        ]);
        eprintln!("\n== {name}");
        failed.extend(run(&mut fuzzer).err().map(|_| name));
    }
    match failed[..] {
        [] => Ok(()),
        _ => Err(format!(
            "{} failed; the inputs are in {}",
            failed.join(", "),
            folder.display()
        )
        .into()),
    }
}

fn plant(corpus: &Path, seeds: Vec<Seed>) -> Result {
    fs::create_dir_all(corpus)?;
    for (number, seed) in seeds.into_iter().enumerate() {
        let file = corpus.join(format!("seed-{number}"));
        match seed {
            Seed::Text(text) => fs::write(file, text)?,
            Seed::Written(arguments) => {
                let mut waveprobe =
                    cargo(&format!("run --quiet --package waveprobe -- {arguments}"));
                workspace::output(waveprobe.arg(file))?;
            }
        }
    }
    Ok(())
}
