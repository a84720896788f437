//! The software GPU against the host, on the same loops from one HIP source.
//!
//! Times are CPU time, and the device's are of a whole launch through HIP. The host's code is
//! scalar, and may use every other feature of the CPU.

#[path = "../../tests/common/mod.rs"]
mod common;

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};
use std::time::Duration;

use criterion::{Criterion, SamplingMode};

const SCALAR_HOST: [&str; 6] = [
    "-Xarch_host",
    "-march=native",
    "-Xarch_host",
    "-fno-vectorize",
    "-Xarch_host",
    "-fno-slp-vectorize",
];

/// `loops.hip`, running on the software GPU.
struct Program {
    child: Child,
    answers: BufReader<ChildStdout>,
}

impl Program {
    fn start(arch: &str, level: &str) -> Self {
        let target = format!("--offload-arch={arch}");
        let options = [&[level, &target, "-ffp-contract=off"], &SCALAR_HOST[..]].concat();
        let program = common::build_hip("benches/interpreter/loops.hip", &options);
        let mut command = common::command();
        command
            .args(["soft", "--gpu", &format!("soft:{arch}"), "--"])
            .arg(program);
        let command = command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let answers = BufReader::new(child.stdout.take().unwrap());
        Self { child, answers }
    }

    fn time(&mut self, name: &str, side: &str, repeats: u64) -> Duration {
        let requests = self.child.stdin.as_mut().unwrap();
        writeln!(requests, "{name} {side} {repeats}").unwrap();
        let mut answer = String::new();
        self.answers.read_line(&mut answer).unwrap();
        Duration::from_nanos(answer.trim().parse().expect("the program failed"))
    }
}

impl Drop for Program {
    /// Waiting closes its input, which ends it.
    fn drop(&mut self) {
        self.child.wait().unwrap();
    }
}

fn compare(criterion: &mut Criterion, (arch, level): (&str, &str), groups: &[(&str, &[&str])]) {
    let mut program = None;
    for &(title, names) in groups {
        let mut group = criterion.benchmark_group(title);
        group.sampling_mode(SamplingMode::Flat);
        for name in names {
            for side in ["host", "device"] {
                group.bench_function(format!("{name}/{side}"), |bencher| {
                    let program = program.get_or_insert_with(|| Program::start(arch, level));
                    bencher.iter_custom(|repeats| program.time(name, side, repeats));
                });
            }
        }
        group.finish();
    }
}

fn main() {
    let mut criterion = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_secs(1))
        .configure_from_args();
    let optimised: [(&str, &[&str]); 3] = [
        ("integer", &["hash", "hash64", "chacha"]),
        (
            "f32",
            &[
                "polynomial",
                "mandelbrot",
                "matrix",
                "mfma",
                "mfma_one_tile",
                "gravity",
            ],
        ),
        ("copy", &["stream16", "stream4", "short_waves"]),
    ];
    compare(&mut criterion, ("gfx90a", "-O3"), &optimised);
    let all_but_mfma = optimised
        .iter()
        .flat_map(|group| group.1)
        .copied()
        .filter(|name| !name.starts_with("mfma"));
    let names = Vec::from_iter(all_but_mfma);
    for arch in ["gfx1030", "gfx1201"] {
        compare(&mut criterion, (arch, "-O3"), &[(arch, &names)]);
    }
    compare(
        &mut criterion,
        ("gfx90a", "-O0"),
        &[("unoptimised", &["hash", "mandelbrot"])],
    );
    criterion.final_summary();
}
