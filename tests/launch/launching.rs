//! Loading, buffers and launches, on the software GPU.

use std::time::Duration;

use waveprobe::ErrorKind::{Input, Timeout};
use waveprobe::Memory::{Device, Host};
use waveprobe::{Arg, Buffer, Gpu, Launch, Module, Source, Value, start_together};

use crate::assert_refused;
use crate::common::{self, DEADLINE};

fn source() -> Source {
    Source::new("kernels.hip", include_str!("kernels.hip"))
}

/// Runs `test` in a process of its own, with the test kernels loaded on GPU 0.
fn on(gpu: &str, test: impl FnOnce(&Gpu, Module)) {
    let body = || {
        let gpu = Gpu::open(0)?;
        test(&gpu, gpu.compile(&source())?);
        Ok(())
    };
    common::options().gpu(gpu).isolated(body).unwrap();
}

#[track_caller]
fn run(launch: Launch) {
    launch.start().unwrap().wait(DEADLINE).unwrap();
}

fn words(buffer: &Buffer) -> Vec<u32> {
    buffer.read().unwrap()
}

#[test]
fn arguments_and_buffers_reach_the_kernel() {
    on("soft", |gpu, module| {
        let out = gpu.buffer::<f64>(7, Device).unwrap();
        let pair = [(-3_i64).to_le_bytes(), 0.25_f64.to_le_bytes()].concat();
        let launch = module
            .launch("demo::mix")
            .arg(&out)
            .arg(-7_i8)
            .arg(1_u64 << 40);
        run(launch.arg(1.5_f32).arg(true).arg(Arg::bytes(pair)));
        let expected = [-7., 2_f64.powi(40), 1.5, 1., -3., 0.25, 0.];
        assert_eq!(out.values().unwrap(), expected.map(Value::F64));

        for memory in [Device, Host] {
            let data = gpu.buffer_from(&Vec::from_iter(0..201), memory).unwrap();
            data.write(1, &[-1, -2]).unwrap();
            run(module.launch("scale").grid(2).block(100).arg(&data));
            run(module.launch("reverse").block(3).lds(12).arg(&data));
            let tripled = (3..200).map(|i| 3 * i);
            let expected: Vec<i32> = [-6, -3, 0]
                .into_iter()
                .chain(tripled)
                .chain([200])
                .collect();
            assert_eq!(data.read::<i32>().unwrap(), expected);
            assert_eq!(gpu.buffer::<u8>(0, memory).unwrap().values().unwrap(), []);
        }

        let counter = module.global("counter").unwrap();
        assert_eq!(counter.end - counter.start, 4);
        let seen = gpu.buffer::<i32>(1, Host).unwrap();
        run(module
            .launch("copy")
            .arg(&seen)
            .arg(Arg::address(counter.start)));
        assert_eq!(seen.values().unwrap(), [Value::I32(41)]);
    });
}

#[test]
fn a_kernel_that_syncs_its_grid_is_cooperative_up_to_the_cap() {
    on("soft:gfx90a,cus=16", |gpu, module| {
        // 8 usable compute units of 32 waves each, and 4 waves in a workgroup.
        assert_eq!(
            module.max_cooperative_workgroups("rotate", 256, 0).unwrap(),
            64
        );
        // Now LDS allows only two workgroups on each.
        assert_eq!(
            module
                .max_cooperative_workgroups("rotate", 256, 30_000)
                .unwrap(),
            16
        );
        let [slots, out] = [(); 2].map(|()| gpu.buffer::<u32>(64, Host).unwrap());
        let launch = module.launch("rotate").block(256).args([&slots, &out]);
        run(launch.clone().grid(64));
        assert_eq!(words(&out), Vec::from_iter((101..164).chain([100])));
        assert_refused(
            launch.grid(65).start(),
            Input,
            &["65 workgroups", "at most 64"],
        );
    });
}

#[test]
fn mistakes_are_refused_with_their_cause() {
    on("soft:gfx90a,count=1", |gpu, module| {
        let refused = |launch: Launch, parts: &[&str]| assert_refused(launch.start(), Input, parts);
        let ints = gpu.buffer::<i32>(4, Host).unwrap();
        let floats = gpu.buffer::<f32>(4, Host).unwrap();
        let reverse = || module.launch("reverse");
        refused(
            module.launch("revers"),
            &["`revers`", "reverse", "demo::mix"],
        );
        refused(
            reverse(),
            &["takes 1 argument, not 0", "reverse(int* data)"],
        );
        refused(
            reverse().arg(5),
            &["argument 1 is i32", "a buffer of i32", "reverse(int* data)"],
        );
        refused(reverse().arg(&floats), &["argument 1 is f32[4]"]);
        let exchange = || module.launch("exchange").arg(&ints);
        refused(
            exchange().arg(1_f32),
            &["argument 2 is f32", "a scalar u32"],
        );
        refused(exchange().arg(1_u64), &["argument 2 is u64"]);
        refused(exchange().arg(&ints), &["argument 2 is i32[4]"]);

        let reverse = || reverse().arg(&ints);
        refused(reverse().block([4, 0]), &["4,0 has no work-items"]);
        refused(
            reverse().block([32, 33]),
            &["1056 work-items", "at most 1024"],
        );
        refused(reverse().block([1 << 16, 1 << 16]), &["at most 1024"]);
        refused(reverse().block(129), &["launch bounds", "at most 128"]);
        refused(
            reverse().lds(65537),
            &["65537 bytes of LDS", "at most 65536"],
        );
        refused(reverse().grid(0), &["no workgroups"]);
        refused(
            reverse().grid(1 << 25).block(128),
            &["x is at most 33554431"],
        );

        assert_refused(ints.read::<u8>(), Input, &["i32[4]", "u8"]);
        assert_refused(ints.write(3, &[1, 2]), Input, &["2 elements from index 3"]);
        for len in [1 << 40, usize::MAX] {
            assert_refused(
                gpu.buffer::<u32>(len, Device),
                Input,
                &["does not fit in GPU 0"],
            );
        }
        assert_refused(module.global("nothing"), Input, &["`nothing`"]);
        assert_refused(Gpu::open(1), Input, &["no GPU 1"]);

        let empty = Source::new("empty.hip", "__global__ void k() {}");
        let load = |arch| gpu.load(waveprobe::compile(&empty, arch).unwrap());
        assert_refused(
            load("gfx1030"),
            Input,
            &["for gfx1030", "the GPU is a gfx90a"],
        );
        assert_refused(load("gfx90a:xnack+"), Input, &["xnack-"]);
        assert_refused(gpu.load("text"), Input, &["not a code object"]);
        let whole = waveprobe::compile(&empty, "gfx90a").unwrap();
        assert_refused(gpu.load(&whole[..whole.len() / 2]), Input, &[]);
    });
}

#[test]
fn a_bundle_gives_the_code_for_this_gpu() {
    let options = [
        "--cuda-device-only",
        "--offload-arch=gfx1030",
        "--offload-arch=gfx90a",
        "-O2",
    ];
    let bundle = common::build_hip("kernels/divergence.hip", &options);
    on("soft", |gpu, _| {
        let module = gpu.load(std::fs::read(bundle).unwrap()).unwrap();
        assert_eq!(Vec::from_iter(module.kernels()), ["divergence"]);
        let data = gpu.buffer_from(&[5_u32, 6], Host).unwrap();
        run(module.launch("divergence").block(2).args([&data, &data]));
        assert_eq!(words(&data), [10, 1006]);
    });
}

#[test]
fn a_kernel_that_waits_holds_nothing_else_up() {
    on("soft", |gpu, module| {
        let flags = gpu.buffer::<u32>(3, Host).unwrap();
        let waiting = module.launch("handshake").arg(&flags).start().unwrap();
        common::wait_until("the kernel has begun", || words(&flags)[0] == 1);
        assert_refused(
            waiting.wait(Duration::from_millis(1)),
            Timeout,
            &["handshake"],
        );
        assert!(!waiting.is_done());

        let other = gpu.compile(&source()).unwrap();
        let data = gpu.buffer_from(&[7], Device).unwrap();
        run(other.launch("scale").arg(&data));
        assert_eq!(data.read::<i32>().unwrap(), [21]);
        drop((other, data, module));

        flags.write(1, &[9_u32]).unwrap();
        waiting.wait(DEADLINE).unwrap();
        assert!(waiting.is_done());
        assert_eq!(words(&flags), [1, 9, 9]);
    });
}

#[test]
fn a_kernel_that_never_ends_can_be_abandoned() {
    on("soft", |gpu, module| {
        let flags = gpu.buffer::<u32>(3, Host).unwrap();
        let hung = module
            .launch("handshake")
            .cooperative(true)
            .arg(&flags)
            .start()
            .unwrap();
        common::wait_until("the kernel has begun", || words(&flags)[0] == 1);
        assert!(!hung.is_done());
    });
}

#[test]
fn a_multi_device_launch_returns_before_its_kernels_end() {
    on("soft:gfx90a,count=2", |gpu, first| {
        let second = Gpu::open(1).unwrap().compile(&source()).unwrap();
        let shared = gpu.buffer::<u32>(5, Host).unwrap();
        let exchange =
            |module: &Module, value: u32| module.launch("exchange").arg(&shared).arg(value);
        let running = start_together([exchange(&second, 10), exchange(&first, 20)]).unwrap();
        common::wait_until("rank 1 has written", || words(&shared)[2] == 20);
        assert!(!running.is_done());
        shared.write(0, &[1_u32]).unwrap();
        running.wait(DEADLINE).unwrap();
        assert_eq!(words(&shared), [1, 10, 20, 20, 10]);

        let twice = start_together([exchange(&first, 1), exchange(&first, 2)]);
        assert_refused(twice, Input, &["two grids on GPU 0"]);
        let private = gpu.buffer::<i32>(1, Device).unwrap();
        assert_refused(
            second.launch("scale").arg(private).start(),
            Input,
            &["GPU 0's memory"],
        );
    });
}

/// Left to itself, ROCr 6.3 frees these kernels' scratch twice as the process exits.
#[test]
fn a_process_ends_cleanly_after_cooperative_kernels_with_a_stack() {
    let body = || {
        for index in 0..2 {
            let gpu = Gpu::open(index)?;
            let [slots, out] = [(); 2].map(|()| gpu.buffer::<u32>(2, Host).unwrap());
            let module = gpu.compile(&source().opt_level(0))?;
            run(module.launch("rotate").grid(2).args([&slots, &out]));
            assert_eq!(words(&out), [101, 100]);
        }
        Ok(())
    };
    common::options()
        .gpu("soft:gfx90a,count=2")
        .isolated(body)
        .unwrap();
}
