//! Large inputs, each beside its peer: `cargo bench --bench large`.
//!
//! Every figure is the median of a few runs, in which a command and its peer take turns.

#[path = "../tests/common/mod.rs"]
mod common;

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;
use std::{env, fs};

/// As its first argument, this makes the benchmark the peer that parses the files after it.
const PARSE: &str = "--parse";

/// Seconds, and seconds of CPU, with children; MiB of the largest process.
#[derive(Clone, Copy)]
struct Cost {
    wall: f64,
    cpu: f64,
    memory: f64,
}

#[allow(unsafe_code)]
#[allow(clippy::zombie_processes, reason = "`wait4` reaps it")]
fn cost(command: &mut Command) -> Cost {
    let start = Instant::now();
    let child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    let id = child.expect("the command starts").id().cast_signed();
    let mut status = 0;
    // SAFETY: zeros are a valid `rusage`, and both pointers are to locals.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::wait4(id, &raw mut status, 0, &raw mut usage);
        usage
    };
    assert_eq!(status, 0, "{command:?}");
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    Cost {
        wall: start.elapsed().as_secs_f64(),
        cpu: seconds(usage.ru_utime) + seconds(usage.ru_stime),
        memory: usage.ru_maxrss as f64 / 1024.0,
    }
}

fn row(name: &str, mut own: Command, mut peer: Command) {
    let runs = if cfg!(debug_assertions) { 1 } else { 3 };
    let pairs = Vec::from_iter((0..runs).map(|_| [cost(&mut own), cost(&mut peer)]));
    let [own, peer] = [0, 1].map(|side| {
        let median = |of: fn(Cost) -> f64| {
            let mut all = Vec::from_iter(pairs.iter().map(|pair| of(pair[side])));
            all.sort_by(f64::total_cmp);
            all[runs / 2]
        };
        let (wall, cpu) = (median(|it| it.wall), median(|it| it.cpu));
        let memory = median(|it| it.memory);
        format!("{wall:6.2} s, {cpu:6.2} s of CPU, {memory:5.0} MiB")
    });
    println!("{name:44}{own}  |{peer}");
}

fn main() {
    let arguments = Vec::from_iter(env::args().skip(1));
    if let Some((_, files)) = arguments.split_first().filter(|it| it.0 == PARSE) {
        for file in files {
            let parsed = serde_json::from_slice::<serde_json::Value>(&fs::read(file).unwrap());
            std::mem::forget(parsed.unwrap());
        }
        return;
    }
    // An unoptimised build only shows that the benchmark still runs.
    let shrink = if cfg!(debug_assertions) { 100 } else { 1 };
    let folder = tempfile::tempdir().unwrap();
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    fs::copy(root.join("benches/large.hip"), folder.path().join("k.hip")).unwrap();
    let with = |mut command: Command, words: &str| {
        command.current_dir(&folder).args(words.split(' '));
        command
    };
    let waveprobe = |words: &str| with(common::command(), words);
    let parse = |files: &str| {
        let own = Command::new(env::current_exe().unwrap());
        with(own, &format!("{PARSE} {files}"))
    };
    let run = |grid: u32, floats: u32, rounds: u32, more: &str| {
        let launch =
            format!("--grid {grid} --block 64 --arg f32[{floats}]=iota --arg i32:{rounds}");
        waveprobe(format!("run k.hip {launch} {more}").trim_end())
    };

    let (stops, floats) = (100_000 / shrink, 10_000_000 / shrink);
    cost(&mut run(50, 64, stops / 50, "--json stops.json"));
    cost(&mut run(1, floats, 1, "--json floats.json"));
    row(
        &format!("run with {} floats | with 64", 10 * floats),
        run(1, 10 * floats, 1, ""),
        run(1, 64, 1, ""),
    );
    row(
        &format!("show of {stops} stops | a parse"),
        waveprobe("show stops.json"),
        parse("stops.json"),
    );
    row(
        &format!("compare of {stops} stops | two parses"),
        waveprobe("compare stops.json stops.json"),
        parse("stops.json stops.json"),
    );
    row(
        &format!("show of {floats} floats | a parse"),
        waveprobe("show floats.json"),
        parse("floats.json"),
    );

    let options = ["-O1", "--offload-device-only", "--no-gpu-bundle-output"];
    let module = common::build_hip("tests/exec/programs/module.hip", &options);
    let program = common::build_hip("tests/exec/programs/modules.hip", &["-O1"]);
    let modules = (1600 / shrink).to_string();
    let [exec, soft] = ["exec --", "soft --"].map(|words| {
        let mut command = waveprobe(words);
        command.args([&program, &module]).arg(&modules);
        command
    });
    row(&format!("exec with {modules} modules | soft"), exec, soft);
}
