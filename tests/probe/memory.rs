//! Reading and writing registers and the four kinds of memory; backtraces; watchpoints.

use waveprobe::dbgapi::WatchKind;
use waveprobe::{Breakpoint, Memory, Probe, Reason, Result, Space, StoppedWave};

use crate::common::{options, wait_until, wrapped_dbgapi};
use crate::support::{DEADLINE, RING, Ring, compile, kernel, line_of, run, stops, unsigned};

fn word(wave: &StoppedWave, space: Space, address: u64) -> Result<u32> {
    let mut bytes = [0; 4];
    wave.read_memory(space, address, &mut bytes)?;
    Ok(u32::from_le_bytes(bytes))
}

fn pointer(wave: &StoppedWave, name: &str) -> u64 {
    wave.value(name).unwrap()[0]
        .unwrap()
        .as_integer()
        .unwrap()
        .try_into()
        .unwrap()
}

#[test]
fn what_is_written_in_each_space_reaches_the_kernel() -> Result<()> {
    options().isolated(|| {
        let mut probe = Probe::attach()?;
        for level in [0, 2] {
            let module = compile("spaces.hip", level)?;
            let site = probe.set(Breakpoint::at("leaf")?)?;
            probe.show("lds".parse()?)?;
            let out = module.gpu().buffer::<u32>(64, Memory::Device)?;
            let running = module
                .launch("spaces")
                .grid(1)
                .block(64)
                .arg(&out)
                .start()?;
            let wave = probe.wait_for(1, DEADLINE)?.remove(0);

            let frames: Vec<_> = wave
                .frames()
                .iter()
                .map(|frame| (frame.function.as_str(), frame.source.clone().unwrap()))
                .collect();
            let line = |text| line_of("spaces.hip", text);
            assert_eq!(
                frames,
                [
                    ("leaf", line("\"leaf\"")),
                    ("middle", line("calls leaf")),
                    ("spaces", line("calls middle"))
                ]
            );
            assert_eq!(wave.lds(), Some(&(5000..5064).collect::<Vec<_>>()[..]));

            // The low half of a flat pointer is the address in its own segment.
            let (stack, shared) = (pointer(&wave, "stack"), pointer(&wave, "shared"));
            let (private, local) = (stack & 0xffff_ffff, shared & 0xffff_ffff);
            for lane in [0, 17, 63] {
                assert_eq!(
                    word(&wave, Space::Private { lane }, private + 4)?,
                    100 + lane
                );
                assert_eq!(word(&wave, Space::Generic { lane }, stack + 4)?, 100 + lane);
                assert_eq!(
                    word(&wave, Space::Generic { lane }, shared + 4 * u64::from(lane))?,
                    5000 + lane
                );
            }
            wave.write_memory(
                Space::Private { lane: 1 },
                private + 4,
                &900_u32.to_le_bytes(),
            )?;
            wave.write_memory(Space::Local, local + 8, &7000_u32.to_le_bytes())?;
            wave.write_memory(Space::Global, out.address() + 12, &30_000_u32.to_le_bytes())?;
            assert_eq!(word(&wave, Space::Global, out.address() + 12)?, 30_000);
            let refused = word(&wave, Space::Local, 1 << 20).unwrap_err();
            assert_eq!(refused.to_string(), "cannot read LDS at 0x100000");

            wave.resume()?;
            running.wait(DEADLINE)?;
            let mut expected: Vec<u32> = (0..64).map(|tid| 11 + 100 + tid + 5000 + tid).collect();
            (expected[1], expected[2]) = (11 + 900 + 5001, 11 + 102 + 7000);
            expected[3] += 30_000;
            assert_eq!(out.read::<u32>()?, expected, "-O{level}");
            probe.clear(site)?;
        }
        Ok(())
    })
}

#[test]
fn a_written_register_reaches_the_kernel() -> Result<()> {
    options().isolated(|| {
        let (mut probe, module) = (Probe::attach()?, compile("spaces.hip", 3)?);
        probe.set(Breakpoint::at("pinned")?)?;
        let out = module.gpu().buffer::<u32>(64, Memory::Host)?;
        let running = module
            .launch("pinned")
            .grid(1)
            .block(64)
            .arg(&out)
            .start()?;
        let wave = probe.wait_for(1, DEADLINE)?.remove(0);
        assert_eq!(wave.read_register("v9")?, (0..64).collect::<Vec<_>>());
        let squares: Vec<u32> = (0..64).map(|lane| lane * lane).collect();
        wave.write_register("v9", &squares)?;
        wave.write_register("exec", &[u32::MAX, 0])?;
        assert!(
            wave.write_register("v9", &[1])
                .unwrap_err()
                .to_string()
                .contains("64 words")
        );
        assert!(
            wave.read_register("v200")
                .unwrap_err()
                .to_string()
                .contains("not given")
        );
        wave.resume()?;
        running.wait(DEADLINE)?;
        assert_eq!(out.read::<u32>()?, [&squares[..32], &[0; 32]].concat());
        Ok(())
    })
}

#[test]
fn a_watchpoint_stops_the_wave_that_loads_across_the_barrier() -> Result<()> {
    options().isolated(|| {
        let (mut probe, module) = (Probe::attach()?, compile("ring.hip", 3)?);
        let buffers = Ring::buffers(&module, 192)?;
        probe.watch(buffers[0].address() + 4 * 100, 4, WatchKind::ALL)?;
        probe.set(Breakpoint::at("after")?.passing())?;
        let ring = Ring::start_with(&module, 3, 64, buffers)?;
        // Work-item 100 stores the slot, and after the barrier work-item 36 loads it.
        for workgroup in [1, 0] {
            let wave = probe.wait_for(1, DEADLINE)?.remove(0);
            assert_eq!(
                (wave.reason(), wave.workgroup()),
                (Reason::Watchpoint, Some([workgroup, 0, 0]))
            );
            wave.resume()?;
        }
        ring.finish()?;
        let mut firsts: Vec<_> = probe
            .passed()?
            .iter()
            .map(|stop| unsigned(stop, "tid", 0))
            .collect();
        firsts.sort_unstable();
        assert_eq!(firsts, [0, 64, 128]);
        Ok(())
    })
}

#[test]
fn run_watches_an_element_and_a_device_variable() {
    let result = run(
        &kernel("ring.hip"),
        RING,
        &["--watch", "out[70]", "--watch", "arg0[3]"],
    )
    .succeeds()
    .json();
    let hits = stops(&result, "reason", "watchpoint");
    let hits: Vec<_> = hits
        .iter()
        .map(|stop| {
            (
                stop["location"].as_str().unwrap(),
                stop["workgroup"][0].as_u64().unwrap(),
            )
        })
        .collect();
    assert_eq!(hits, [("arg0[3]", 0), ("out[70]", 1)]);

    let options = "--kernel spaces --grid 1 --block 64 --arg u32[64] --watch total";
    let result = run(&kernel("spaces.hip"), options, &[]).succeeds().json();
    assert_eq!(stops(&result, "location", "total").len(), 1);
}

#[test]
fn a_watchpoint_that_comes_with_a_breakpoint_is_reported_first() {
    use amd_dbgapi_sys as sys;
    let macros = [
        ("STOP_REASON", sys::AMD_DBGAPI_WAVE_INFO_STOP_REASON),
        ("BREAKPOINT", sys::AMD_DBGAPI_WAVE_STOP_REASON_BREAKPOINT),
        ("WATCHPOINT", sys::AMD_DBGAPI_WAVE_STOP_REASON_WATCHPOINT),
    ];
    let library = wrapped_dbgapi(kernel("late_watch_dbgapi.c"), &macros);
    let options = "--kernel pinned --grid 1 --block 4 --arg u32[4] --break pinned+0 --dbgapi";
    let finished = run(&kernel("spaces.hip"), options, &[library.to_str().unwrap()]);
    let result = finished.succeeds().json();
    let [first, second] = &result["stops"].as_array().unwrap()[..] else {
        panic!("{result:#}")
    };
    assert_eq!(
        [&first["reason"], &second["reason"]],
        ["watchpoint", "breakpoint"]
    );
    assert_eq!(first["pc"], second["pc"]);
    assert_eq!(result["buffers"], serde_json::json!([[0, 1, 2, 3]]));
}

#[test]
fn a_hit_that_is_pending_survives_the_removal_of_its_watchpoint() -> Result<()> {
    options().isolated(|| {
        let (mut probe, module) = (Probe::attach()?, compile("spaces.hip", 3)?);
        let out = module.gpu().buffer::<u32>(64, Memory::Host)?;
        let launch = module.launch("pinned").block(64).arg(&out);
        // A GPU's first launch needs the agent, which the second finds busy.
        launch.start()?.wait(DEADLINE)?;
        out.write(5, &[0_u32])?;
        let address = out.address() + 4 * 5;
        let watchpoint = probe.watch(address, 4, WatchKind::STORE_AND_RMW)?;

        let (busy, is_busy) = std::sync::mpsc::channel();
        let until_hit = move |_: &_| {
            busy.send(()).unwrap();
            let running = launch.start()?;
            wait_until("it has stored", || out.read::<u32>().unwrap()[5] == 5);
            Ok(running)
        };
        let running = std::thread::scope(|scope| {
            let running = scope.spawn(|| probe.with_dbgapi(until_hit));
            is_busy.recv_timeout(DEADLINE).unwrap();
            probe.unwatch(watchpoint).and(running.join().unwrap())
        })?;
        let wave = probe.wait_for(1, DEADLINE)?.remove(0);
        assert_eq!(
            (wave.reason(), wave.location()),
            (Reason::Watchpoint, &*format!("{address:#x}"))
        );
        wave.resume()?;
        running.wait(DEADLINE)
    })
}
