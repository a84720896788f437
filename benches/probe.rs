//! The probe's hot paths, on whichever GPU `WAVEPROBE_GPU` chooses: `cargo bench --bench probe`.

use std::time::Duration;

use criterion::{BenchmarkId, Criterion, SamplingMode, Throughput};
use waveprobe::bench::{self, Timed};
use waveprobe::{Options, Result};

const MOST_WAVES: u32 = 1024;

/// Measures `operation`, which handles `elements` waves or hits, as `group/name/parameter`.
fn measure(
    criterion: &mut Criterion,
    (group, name, parameter): (&str, &str, u32),
    elements: u32,
    operation: Timed<'_>,
) {
    let mut group = criterion.benchmark_group(group);
    group
        .sampling_mode(SamplingMode::Flat)
        .throughput(Throughput::Elements(elements.into()));
    group.bench_function(BenchmarkId::new(name, parameter), |bencher| {
        bencher.iter_custom(|count| (0..count).map(|_| operation().unwrap()).sum());
    });
}

fn run() -> Result<()> {
    let criterion = &mut Criterion::default()
        .sample_size(20)
        .warm_up_time(Duration::from_millis(500))
        .measurement_time(Duration::from_secs(2))
        .configure_from_args();
    let cycles = [
        ("batched", 64),
        ("bare", 64),
        ("naive", 64),
        ("batched", MOST_WAVES),
        ("bare", MOST_WAVES),
    ];
    for (client, waves) in cycles {
        bench::cycle(client, waves, |it| {
            measure(criterion, ("cycle", client, waves), waves, it)
        })?;
    }
    for show in ["exec", "v0-v7", "all"] {
        bench::capture(&show.parse()?, 256, |it| {
            measure(criterion, ("capture", show, 256), 256, it)
        })?;
    }
    for waves in [64, MOST_WAVES] {
        bench::breakpoints(waves, 4, |it| {
            measure(criterion, ("breakpoint", "passing", waves), 4 * waves, it)
        })?;
    }
    for (name, is_bare) in [("batched", false), ("bare", true)] {
        bench::lone_hits(is_bare, 1000, |it| {
            measure(criterion, ("lone-hits", name, 1000), 1000, it)
        })?;
    }
    for (name, listed) in [("parse", false), ("list", true)] {
        bench::parsing(listed, |it| {
            measure(criterion, ("code-object", name, 1), 1, it)
        })?;
    }
    criterion.final_summary();
    Ok(())
}

fn main() -> Result<()> {
    let options = Options::default()
        .setup(true)
        .deadline(Duration::from_secs(3600));
    bench::sized(options, MOST_WAVES).isolated(run)
}
