//! The cost of a context save and restore, of starting waves, and of waiting.
#![allow(missing_docs, reason = "criterion's macros define public functions")]

#[path = "../tests/driver/rig.rs"]
mod rig;

use std::hint::black_box;
use std::time::Duration;

use criterion::{Bencher, Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use rig::{Queue, Rig, code, wait_until};

/// 96 compute units, each with 32 waves.
const GROUPS: u32 = 768;
const WAVES_PER_GROUP: u32 = 4;

/// A GPU with 3,072 waves in `body`, or with none.
fn filled(arch: &str, body: Option<&[u32]>, vgprs: u32) -> (Rig, Queue) {
    let rig = Rig::new(&format!("{arch},cus=96"));
    let queue = rig.queue();
    rig.allocate_gws(&queue).unwrap();
    rig.attach(0).unwrap();
    rig.start(&queue, code::GWS_INIT, 1, 1);
    wait_until("the GPU is idle", || queue.is_idle());
    if let Some(body) = body {
        let kernel = rig.kernel(body);
        // COMPUTE_PGM_RSRC3 and COMPUTE_PGM_RSRC1.
        kernel.put(11, &[vgprs / 4 - 1, vgprs / 8 - 1]);
        rig.launch(&queue, kernel, GROUPS, WAVES_PER_GROUP);
    }
    (rig, queue)
}

/// A resume and a suspend, against copying the same bytes in and out. A full GPU's waves have from 8
/// to 64 VGPRs each.
fn context(criterion: &mut Criterion) {
    for vgprs in [8, 64] {
        let mut group = criterion.benchmark_group(format!("context/{vgprs}-vgprs"));
        let mut bytes = 0;
        for (name, arch, body) in [
            ("halted", "gfx90a", code::HALT),
            ("halted-on-8-xccs", "gfx942", code::HALT),
            ("in-gws-barrier", "gfx90a", code::GWS_BARRIER),
        ] {
            let (rig, queue) = filled(arch, Some(body), vgprs);
            rig.suspend(&mut [queue.id]);
            bytes = queue.saved_bytes().iter().sum();
            group.throughput(Throughput::Bytes(2 * bytes as u64));
            group.bench_function(name, |bencher| {
                on_cpu(bencher, || {
                    rig.resume();
                    rig.suspend(&mut [queue.id]);
                });
            });
        }
        let (mut live, mut saved) = (vec![1_u8; bytes], vec![2_u8; bytes]);
        group.bench_function("memcpy", |bencher| {
            on_cpu(bencher, || {
                black_box(&mut saved).copy_from_slice(&live);
                black_box(&mut live).copy_from_slice(&saved);
            });
        });
    }
}

#[allow(unsafe_code)]
fn cpu_time() -> Duration {
    let mut now = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `now` is a valid place for the result.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &raw mut now) };
    Duration::new(now.tv_sec.cast_unsigned(), now.tv_nsec.try_into().unwrap())
}

/// Measures the CPU time of the whole process, so that the GPU's own thread counts too.
fn on_cpu(bencher: &mut Bencher<'_>, mut action: impl FnMut()) {
    bencher.iter_custom(|count| {
        let before = cpu_time();
        (0..count).for_each(|_| action());
        cpu_time() - before
    });
}

/// Starting and ending waves that do nothing.
fn launch(criterion: &mut Criterion) {
    const GROUPS: u32 = 16_384;
    let rig = Rig::new("gfx90a");
    let (queue, kernel, data) = (rig.queue(), rig.kernel(&[]), rig.words(4));
    kernel.put(64, code::END);
    let mut group = criterion.benchmark_group("launch");
    group.throughput(Throughput::Elements((GROUPS * WAVES_PER_GROUP).into()));
    group.bench_function("65536-waves", |bencher| {
        on_cpu(bencher, || {
            queue.dispatch(kernel, data, GROUPS, WAVES_PER_GROUP);
            wait_until("the kernel ends", || queue.is_idle());
        });
    });
}

/// The CPU time in 100 ms, so that 1 ms is 1% of a core.
fn waiting(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("cpu-per-100ms");
    group.sampling_mode(SamplingMode::Flat).sample_size(10);
    for (name, arch, body) in [
        ("idle", "gfx90a", None),
        ("in-gws-barrier", "gfx90a", Some(code::GWS_BARRIER)),
        ("polling", "gfx942", Some(code::POLL)),
        ("polling/seeded", "gfx942,seed=1", Some(code::POLL)),
    ] {
        let _gpu = filled(arch, body, 8);
        group.bench_function(name, |bencher| {
            on_cpu(bencher, || std::thread::sleep(Duration::from_millis(100)));
        });
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default()
        .sample_size(30)
        .nresamples(2000)
        .warm_up_time(Duration::from_secs(1))
        .measurement_time(Duration::from_secs(2));
    targets = context, launch, waiting
}
criterion_main!(benches);
