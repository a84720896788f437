//! Programs written against the crate's root, which call every function in it.

use std::time::Duration;

use waveprobe::dbgapi::{CallError, Status, WatchKind, WaveCreation, WaveId};
use waveprobe::{
    Arg, Breakpoint, Buffer, Dim, ErrorKind, Gpu, Memory, Module, Options, Place, Probe, Reason,
    Result, Running, ScalarType, Show, Source, Space, StepSize, Stop, Value,
};

use crate::HERE;
use crate::common::{DEADLINE, setup, wait_until};

pub fn options() -> Options {
    Options::default().setup(true).gpu("soft:gfx90a")
}

pub fn kernels() -> Result<Source> {
    Source::from_file(format!("{HERE}/programs/kernels.hip"))
}

/// Starts two workgroups of one wave, which spin until the buffer's first word is set.
pub fn start_gate(module: &Module) -> Result<(Buffer, Running)> {
    let flags = module.gpu().buffer::<u32>(32, Memory::Host)?;
    let running = module
        .launch("gate")
        .grid(2)
        .block(64)
        .arg(&flags)
        .start()?;
    wait_until("both waves spin", || {
        flags.read::<u32>().unwrap()[1..3] == [1, 1]
    });
    Ok((flags, running))
}

#[test]
fn options_choose_the_process() -> Result<()> {
    let options = options()
        .rocm(setup()["rocm"]["path"].as_str().unwrap())
        .dbgapi("0.70")
        .device(0)
        .gpus_needed(2)
        .env("GREETING", "hello")
        .deadline(DEADLINE);
    options.isolated(|| {
        assert_eq!(std::env::var("GREETING").unwrap(), "hello");
        assert_eq!(Probe::attach()?.dbgapi_version().minor, 70);
        assert_eq!(Gpu::count()?, 2);
        let (mut launches, mut outs) = (Vec::new(), Vec::new());
        for index in 0..2 {
            let gpu = Gpu::open(index)?;
            assert!(gpu.index() == index && gpu.supports_multi_device());
            outs.push(gpu.buffer::<u32>(1, Memory::Device)?);
            launches.push(
                gpu.compile(&kernels()?)?
                    .launch("together")
                    .arg(&outs[index]),
            );
        }
        waveprobe::start_together(launches)?.wait(DEADLINE)?;
        assert_eq!([outs[0].read::<u32>()?, outs[1].read()?], [[20], [21]]);
        Ok(())
    })
}

#[test]
fn an_error_leaves_an_isolated_process() {
    setup();
    let error = waveprobe::isolated(|| "x".parse::<Dim>().map(drop)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Input, "{error}");
}

#[test]
fn a_kernel_is_compiled_and_launched() -> Result<()> {
    options().isolated(|| {
        let gpu = Gpu::open(0)?;
        assert_eq!((gpu.arch(), gpu.wave_size()), ("gfx90a", 64));
        assert!(gpu.target().starts_with("gfx90a") && !gpu.name().is_empty());
        assert!(gpu.compute_units() > 0 && gpu.supports_cooperative());
        assert_ne!(gpu.wall_clock_khz(), Some(0));

        let source = Source::new("outer.hip", "#include \"kernels.hip\"");
        let source = source.include_dir(format!("{HERE}/programs"));
        let code = waveprobe::compile(&source.define("SCALE=5").opt_level(1), gpu.arch())?;
        let module = gpu.load(code)?;
        let mut names: Vec<_> = module.kernels().collect();
        names.sort_unstable();
        assert_eq!(names, ["gate", "meet", "scale", "together"]);
        assert_eq!(module.gpu(), &gpu);
        assert_eq!(module.global("counters")?.count(), 4 * 8);
        assert!(module.max_cooperative_workgroups("meet", 64, 0)? >= 2);

        let input = gpu.buffer_from(&[1_u32, 2, 0, 0], Memory::Device)?;
        input.write(2, &[3_u32, 4])?;
        let out = gpu.buffer::<u32>(4, Memory::Host)?;
        assert_eq!((out.len(), out.is_empty()), (4, false));
        assert_eq!(out.element_type(), ScalarType::U32);
        let launch = module.launch("scale").grid([2, 1]).block(2).lds(8);
        let running = launch
            .cooperative(false)
            .arg(out.clone())
            .args([
                Arg::address(input.address()),
                Arg::bytes([10, 0, 0, 0, 20, 0, 0, 0]),
            ])
            .arg(true)
            .start()?;
        running.wait(DEADLINE)?;
        assert!(running.is_done());
        assert_eq!(running.kernel(), "scale");
        assert_eq!([running.grid(), running.block()], [Dim([2, 1, 1]); 2]);
        let expected = [0, 1, 2, 3].map(|tid| 5 * (tid + 1) + 500 + tid + 30);
        assert_eq!(out.read::<u32>()?, expected);
        assert_eq!(out.values()?, expected.map(Value::U32));
        Ok(())
    })
}

/// `stop` is of the second workgroup of 32, where each input is its index.
fn check_stop(stop: &Stop) {
    assert_eq!(
        (stop.location(), stop.reason()),
        ("scaled", Reason::Breakpoint)
    );
    assert_eq!((stop.gpu(), stop.kernel()), (0, Some("scale")));
    assert_eq!((stop.workgroup(), stop.wave()), (Some([1, 0, 0]), Some(0)));
    assert_eq!(
        (stop.instruction(), stop.place()),
        (Some("s_nop 0"), Place::Outside)
    );
    assert!(stop.source().unwrap().ends_with("kernels.hip:20"));
    assert_eq!((stop.lanes(), stop.exec()), (64, 0xffff_ffff));
    assert_eq!(stop.scalar("exec"), Some(0xffff_ffff));
    assert_eq!(
        stop.value("scaled").unwrap()[31..33],
        [Some(Value::U32(3 * 63)), None]
    );
    assert_eq!(stop.work_items().nth(5), Some(Some([5, 0, 0])));
    assert_eq!(stop.vector("v0").unwrap().len(), 64);
    assert_eq!(stop.lds().unwrap()[..2], [532, 533]);
    assert_eq!(stop.frames().last().unwrap().function, "scale");
    assert_eq!(stop.frames_incomplete(), None);
}

#[test]
fn a_wave_is_stopped_read_written_and_stepped() -> Result<()> {
    options().isolated(|| {
        let (mut probe, gpu) = (Probe::attach()?, Gpu::open(0)?);
        let module = gpu.compile(&kernels()?)?;
        let input = gpu.buffer_from(&Vec::from_iter(0..64_u32), Memory::Host)?;
        let out = gpu.buffer::<u32>(64, Memory::Host)?;
        let launch = module.launch("scale").grid(2).block(32).lds(128);
        let launch = launch
            .args([&out, &input])
            .arg(Arg::bytes([0; 8]))
            .arg(false);
        probe.show("exec,v0,lds".parse()?)?;
        let breakpoint = probe.set(Breakpoint::at("scaled")?.when("wg.x == 1")?)?;
        let running = launch.start()?;

        let wave = probe.wait_for(1, DEADLINE)?.remove(0);
        check_stop(&wave);
        check_stop(&serde_json::from_value(serde_json::json!(*wave)).unwrap());
        let (id, pc) = (wave.id(), wave.pc());
        let lanes = probe.with_dbgapi(move |process| Ok(process.wave_lane_count(id)?))?;
        assert_eq!(lanes, 64);
        let error = probe.with_dbgapi(|process| Ok(process.wave_pc(WaveId::NONE)?));
        let error = error.unwrap_err();
        let call = error.downcast_ref::<CallError>().unwrap();
        assert_eq!(call.status(), Status::INVALID_WAVE_ID);
        assert_eq!(call.function(), "amd_dbgapi_wave_get_info");

        let v0 = wave.read_register("v0")?;
        assert_eq!(Some(&v0[..]), wave.vector("v0"));
        wave.write_register("v0", &[7; 64])?;
        assert_eq!(wave.read_register("v0")?, [7; 64]);
        wave.write_register("v0", &v0)?;
        let mut word = [0; 4];
        for space in [Space::Global, Space::Generic { lane: 0 }] {
            wave.read_memory(space, input.address() + 4 * 9, &mut word)?;
            assert_eq!(u32::from_le_bytes(word), 9);
        }
        wave.write_memory(Space::Local, 0, &9000_u32.to_le_bytes())?;

        probe.clear(breakpoint)?;
        let wave = probe.step(wave, StepSize::Instruction, DEADLINE)?.unwrap();
        assert_eq!(
            (wave.id(), wave.pc(), wave.reason()),
            (id, pc + 4, Reason::Step)
        );
        wave.start_step(StepSize::Line)?;
        let wave = probe.wait_for(1, DEADLINE)?.remove(0);
        assert!(!wave.source().unwrap().ends_with(":20"));
        wave.resume()?;
        running.wait(DEADLINE)?;
        assert_eq!(out.read::<u32>()?[31..33], [3 * 31 + 531, 3 * 32 + 9000]);

        probe.set(Breakpoint::at_every_site().passing())?;
        launch.start()?.wait(DEADLINE)?;
        let passed = probe.passed()?;
        assert_eq!(
            Vec::from_iter(passed.iter().map(Stop::location)),
            ["scaled"; 2]
        );
        probe.detach()
    })
}

#[test]
fn running_waves_are_interrupted_and_watched() -> Result<()> {
    options().isolated(|| {
        let mut probe = Probe::attach()?;
        let (flags, running) = start_gate(&Gpu::open(0)?.compile(&kernels()?)?)?;
        let error = running.wait(Duration::from_millis(1)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Timeout);
        assert_eq!(probe.snapshot(&Show::default())?.len(), 2);

        probe.set_wave_creation(WaveCreation::STOP)?;
        let waves = probe.stop_all()?;
        assert_eq!(
            Vec::from_iter(waves.iter().map(|it| it.reason())),
            [Reason::Requested; 2]
        );
        let second = waves[1].id();
        probe.resume(waves)?;
        probe.set_wave_creation(WaveCreation::NORMAL)?;
        let stopped = probe.stop_waves(&[second])?;
        assert_eq!(
            Vec::from_iter(stopped.iter().map(|it| it.workgroup())),
            [Some([1, 0, 0])]
        );
        probe.resume(stopped)?;

        let watchpoint = probe.watch(flags.address() + 4 * 16, 8, WatchKind::STORE_AND_RMW)?;
        flags.write(0, &[1_u32])?;
        let waves = probe.wait_for(2, DEADLINE)?;
        assert!(waves.iter().all(|wave| wave.reason() == Reason::Watchpoint));
        probe.unwatch(watchpoint)?;
        waves.into_iter().for_each(|wave| wave.abandon());
        probe.detach()?;
        running.wait(DEADLINE)
    })
}
