//! Coverage-guided fuzzing of every parser. The corpus stays in Cargo's target folder between runs.

use std::fs;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::process::Command;

use self::Seed::{Bytes, Stored, Written};
use crate::Result;
use crate::workspace::{self, cargo, root, run};

const TRIPLE: &str = "x86_64-unknown-linux-gnu";
const INSTRUMENTED: &str = "-Cpasses=sancov-module \
    -Cllvm-args=-sanitizer-coverage-level=4 -Cllvm-args=-sanitizer-coverage-inline-8bit-counters \
    -Cllvm-args=-sanitizer-coverage-pc-table -Cllvm-args=-sanitizer-coverage-trace-compares";

/// How one of a target's first inputs comes about.
enum Seed {
    Bytes(&'static [u8]),
    /// A file of the repository.
    Stored(&'static str),
    /// The arguments of a `waveprobe` command, to which the file is added.
    Written(&'static str),
}

#[rustfmt::skip]
const TARGETS: [(&str, &[Seed]); 9] = [
    ("code-object", &[
        Written("hipcc examples/ring.hip --genco --no-gpu-bundle-output -O2 -g -gz -o"),
        Written("hipcc examples/ring.hip --genco --no-gpu-bundle-output -O2 -gline-tables-only --offload-arch=gfx1201 -o"),
        Written("hipcc tests/sites/calls.hip --genco --no-gpu-bundle-output -O1 -g --offload-arch=gfx942 -o"),
        Written("hipcc tests/sites/calls.hip --genco --no-gpu-bundle-output -O1 -Xoffload-linker -s --offload-arch=gfx1030 -o"),
    ]),
    ("bundle", &[
        Written("hipcc tests/sites/second.hip --genco -o"),
        Written("hipcc tests/sites/second.hip --genco --offload-compress -o"),
        Written("hipcc tests/sites/second.hip -c -O2 --offload-compress -o"),
    ]),
    ("expression", &[Bytes(b"wg.x == 1 && (`a[i]` >> 2) % 0x10 < -1.5e3 || !v0 ? p->x : ~010u")]),
    ("location", &[
        Bytes(b"\x91\x48\x31\x16\x18"),
        Bytes(b"\x90\x88\x14\x93\x04\x93\x04\x92\x89\x14\x00\xa8\x20\xa8\x08\x9f\x93\x04"),
        Bytes(b"\x90\x41\x94\x04\x36\x25\x35\xe9\x02\x34\xe9\x04\x90\x88\x14\x16\x33\xec\x20\x40"),
    ]),
    ("script", &[
        Stored("examples/scripts/grid-sync.wp"),
        Bytes(b"tbreak k.hip:3 if $a.b[1] > 2 # c\nx/4dw local#8\nset {u32}private#4 = $\nwave 1:0,1/2\nhold 2ms\ni r v0"),
    ]),
    ("options", &[
        Bytes(b"run\nring.hip\n--arg=f32[64]=iota\n--arg=i32:-5\n--grid=2,1\n--break=ring+8\n--if=tid>1"),
        Bytes(b"exec\n--show=s0-s7,lds\n--watch=0x1000+8\n--hold=2ms\n--hold-workgroup=1,0,0\na.out"),
        Bytes(b"measure\nbarrier\n--held=50%,wg\n--hold=0,1ms\n--gpu=soft:gfx942,seed=1,cus=8"),
        Bytes(b"measure\nsuspend\n--lds=16K"),
        Bytes(b"check\n--shard=1/2\n--timeout=1m"),
        Bytes(b"compare\na\nb\n--fail-over=10%"),
    ]),
    ("result", &[
        Written("doctor --json"),
        Written("check errors/stale-queue --coverage --baseline 0.70 --json"),
        Stored("tests/manual/fixtures/audit.json"),
        Stored("tests/manual/fixtures/exec.json"),
        Stored("tests/manual/fixtures/run.json"),
        Stored("tests/manual/fixtures/sites.json"),
        Stored("tests/measure/fixtures/barrier.json"),
        Stored("tests/measure/fixtures/suspend.json"),
    ]),
    ("capture", &[
        Written("run shared-memory --hold-workgroup 0 --capture"),
        Stored("tests/exec/fixtures/capture-1.wpc"),
    ]),
    // `s_mov_b32 s1, 0x12345678` and `global_load_dword v1, v0, s[0:1]`.
    ("instruction", &[Bytes(b"\xff\x00\x81\xbe\x78\x56\x34\x12"), Bytes(b"\x00\x80\x50\xdc\x00\x00\x00\x01")]),
];

/// Fuzzes the targets called `names`, or all, for `seconds` each. Fails if any finds a panic, a
/// hang or runaway memory.
pub fn each_for(seconds: &str, names: &[&str]) -> Result {
    // To libFuzzer, 0 means for ever.
    let seconds: NonZeroU32 = seconds
        .parse()
        .map_err(|_| format!("`{seconds}` is not a number of seconds from 1"))?;
    let known = TARGETS.map(|target| target.0);
    if let Some(name) = names.iter().find(|name| !known.contains(name)) {
        return Err(format!("no target `{name}`; there are {}", known.join(", ")).into());
    }
    workspace::set_up()?;
    let folder = workspace::target_folder()?.join("fuzz");
    build(&folder)?;

    let mut failed = Vec::new();
    for (name, seeds) in TARGETS {
        if names.is_empty() || names.contains(&name) {
            let summary = fuzz(&folder, name, seeds, seconds).inspect_err(|_| failed.push(name));
            let summary = summary.unwrap_or_else(|error| format!("FAILED: {error}"));
            eprintln!("{name:12} {summary}");
        }
    }
    match failed[..] {
        [] => Ok(()),
        _ => Err(format!("failed: {}", failed.join(", ")).into()),
    }
}

/// Returns a line that says how far it got.
fn fuzz(folder: &Path, name: &str, seeds: &[Seed], seconds: NonZeroU32) -> Result<String> {
    let (corpus, log) = (
        folder.join("corpus").join(name),
        folder.join(format!("{name}.log")),
    );
    let fuzzer = || {
        let mut fuzzer = Command::new(folder.join(TRIPLE).join("fuzz/waveprobe-fuzz"));
        fuzzer.current_dir(folder).env("WAVEPROBE_FUZZ", name);
        fuzzer.args(["-timeout=10", "-rss_limit_mb=4096", "-print_funcs=0"]);
        fuzzer.arg(format!("-artifact_prefix={name}-"));
        fuzzer
    };
    let logged = |fuzzer: &mut Command| -> Result {
        match fuzzer.stderr(fs::File::create(&log)?).status()?.success() {
            true => Ok(()),
            false => {
                Err(format!("{} ends with the cause and the input's file", log.display()).into())
            }
        }
    };
    let seeds = plant(&corpus, seeds)?;
    logged(fuzzer().env("WAVEPROBE_SEEDS", "1").args(seeds))?;
    logged(
        fuzzer()
            .arg(format!("-max_total_time={seconds}"))
            .arg(corpus),
    )?;

    let log = String::from_utf8_lossy(&fs::read(log)?).into_owned();
    // As in `#1234 DONE cov: 567 ft: ...`.
    let progress = |event| {
        log.lines().find_map(
            |line| match line.split_whitespace().collect::<Vec<_>>()[..] {
                [inputs, found, "cov:", edges, ..] if found == event => {
                    Some((inputs.trim_start_matches('#'), edges))
                }
                _ => None,
            },
        )
    };
    let ends = progress("INITED").zip(progress("DONE"));
    let ((_, first), (inputs, last)) = ends.ok_or("libFuzzer reported no coverage")?;
    Ok(format!(
        "{inputs} inputs; edges covered: {first} at first, {last} at the end"
    ))
}

fn build(folder: &Path) -> Result {
    let mut build = cargo(&format!(
        "build --locked --package waveprobe-fuzz --features link --profile fuzz --target {TRIPLE}"
    ));
    // The second keeps build.rs from building the preloaded library, which no parser needs.
    build.env("RUSTFLAGS", INSTRUMENTED).env("DOCS_RS", "1");
    run(build.arg("--target-dir").arg(folder))
}

/// Writes the seeds into `corpus`, and returns their files.
fn plant(corpus: &Path, seeds: &[Seed]) -> Result<Vec<PathBuf>> {
    fs::create_dir_all(corpus)?;
    let write = |(number, seed): (usize, &Seed)| {
        let file = corpus.join(format!("seed-{number}"));
        match seed {
            Bytes(bytes) => fs::write(&file, bytes)?,
            Stored(path) => fs::write(&file, fs::read(root().join(path))?)?,
            Written(arguments) => {
                let waveprobe = format!("run --quiet --package waveprobe -- {arguments}");
                workspace::output(cargo(&waveprobe).arg(&file))?;
            }
        }
        Ok(file)
    };
    seeds.iter().enumerate().map(write).collect()
}
