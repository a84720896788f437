//! dbgapi finds in the model's save areas what the waves hold, on every XCC.

use waveprobe::dbgapi::WatchKind;
use waveprobe::{
    Breakpoint, Buffer, Gpu, Memory, Module, Probe, Reason, Result, Running, Source, Space,
    StepSize,
};

use crate::common::{DEADLINE, options, wait_until};

pub const BLOCK: u32 = 128;

pub fn module() -> Result<Module> {
    let source = Source::new("debugged.hip", include_str!("programs/debugged.hip"));
    Gpu::open(0)?.compile(&source.opt_level(1))
}

/// A launch of `keep`, in which each work-item ends with `1000 + 6 * tid`.
pub struct Keep {
    running: Running,
    flags: Buffer,
    out: Buffer,
}

impl Keep {
    pub fn start(module: &Module, groups: u32) -> Result<Self> {
        let buffer = |len: u32| module.gpu().buffer::<u32>(len as usize, Memory::Host);
        let (flags, out) = (buffer(2)?, buffer(groups * BLOCK)?);
        let launch = module.launch("keep").grid(groups).block(BLOCK);
        let running = launch.arg(&flags).arg(&out).start()?;
        Ok(Self {
            running,
            flags,
            out,
        })
    }

    pub fn wait_until_all_poll(&self) {
        let polling = || self.flags.read::<u32>().unwrap()[1] as usize;
        wait_until("all poll", || polling() == self.out.len());
    }

    /// Lets the kernel end, and checks that each result is `added(tid)` more than usual.
    pub fn finish(self, added: impl Fn(u32) -> u32) -> Result<()> {
        self.flags.write(0, &[1_u32])?;
        self.running.wait(DEADLINE)?;
        for (tid, result) in (0..).zip(self.out.read::<u32>()?) {
            assert_eq!(result, 1000 + 6 * tid + added(tid), "work-item {tid}");
        }
        Ok(())
    }
}

#[test]
fn scratch_and_lds_of_every_wave_can_be_read_and_written() -> Result<()> {
    // One XCC with eight shader engines; four XCCs with one; eight XCCs with four.
    for (gpu, groups) in [
        ("soft:gfx90a,cus=104", 300),
        ("soft:gfx942", 11),
        ("soft:gfx942,cus=304", 83),
    ] {
        options().gpu(gpu).isolated(|| {
            let (mut probe, module) = (Probe::attach()?, module()?);
            probe.set(Breakpoint::at("kept")?)?;
            let keep = Keep::start(&module, groups)?;
            let waves = probe.wait_for(2 * groups as usize, DEADLINE)?;
            // Each access suspends the queue, so a sample that meets every XCC has to do.
            for wave in waves.iter().step_by(1 + waves.len() / 50 * 2) {
                let number = |name| wave.value(name).unwrap()[9].unwrap().as_integer().unwrap();
                let tid = BLOCK * wave.workgroup().unwrap()[0] + 64 * wave.wave().unwrap() + 9;
                assert_eq!(number("tid"), tid.into());
                let private = u64::try_from(number("stack") & 0xffff_ffff).unwrap() + 4;
                for (space, address, value) in [
                    (Space::Private { lane: 9 }, private, 1000 + tid),
                    (Space::Local, (4 * (tid % BLOCK)).into(), 5 * tid),
                ] {
                    let mut bytes = [0; 4];
                    wave.read_memory(space, address, &mut bytes)?;
                    assert_eq!(u32::from_le_bytes(bytes), value, "{space:?} of {tid}");
                    wave.write_memory(space, address, &(value + 1).to_le_bytes())?;
                }
            }
            let step = 1 + 2 * groups / 50 * 2;
            probe.resume(waves)?;
            keep.finish(|tid| 2 * u32::from(tid % (64 * step) == 9))
        })?;
    }
    Ok(())
}

#[test]
fn gfx942_names_the_workgroups_of_waves_that_are_older_than_the_debugger() -> Result<()> {
    options().gpu("soft:gfx942,seed=1").isolated(|| {
        let module = module()?;
        let keep = Keep::start(&module, 6)?;
        keep.wait_until_all_poll();
        for _ in 0..3 {
            let probe = Probe::attach()?;
            let waves = probe.stop_all()?;
            let places: Vec<_> = waves.iter().map(|it| (it.workgroup(), it.wave())).collect();
            let expected = (0..12).map(|wave| (Some([wave / 2, 0, 0]), Some(wave % 2)));
            assert_eq!(places, expected.collect::<Vec<_>>());
            probe.detach()?;
        }
        keep.finish(|_| 0)
    })
}

#[test]
fn gfx942_steps_and_watches_with_a_stale_instruction_cache() -> Result<()> {
    options().gpu("soft:gfx942,icache=stale").isolated(|| {
        let (mut probe, module) = (Probe::attach()?, module()?);
        // The code is in the cache before it is patched.
        Keep::start(&module, 3)?.finish(|_| 0)?;
        let entry = probe.set(Breakpoint::at("keep")?.when("wg.x == 2")?)?;
        let keep = Keep::start(&module, 3)?;
        for mut wave in probe.wait_for(2, DEADLINE)? {
            for _ in 0..6 {
                let before = wave.pc();
                wave = probe.step(wave, StepSize::Instruction, DEADLINE)?.unwrap();
                assert_eq!(wave.reason(), Reason::Step);
                assert!([4, 8].contains(&(wave.pc() - before)));
            }
        }
        probe.clear(entry)?;

        probe.watch(keep.out.address() + 4 * 200, 4, WatchKind::STORE_AND_RMW)?;
        keep.flags.write(0, &[1_u32])?;
        let wave = probe.wait_for(1, DEADLINE)?.remove(0);
        assert_eq!(wave.reason(), Reason::Watchpoint);
        assert_eq!((wave.workgroup(), wave.wave()), (Some([1, 0, 0]), Some(1)));
        wave.resume()?;
        keep.finish(|_| 0)
    })
}

#[allow(unsafe_code)]
extern "C" fn exit_as_expected(_: libc::c_int) {
    // SAFETY: `_exit` has no precondition.
    unsafe { libc::_exit(42) }
}

#[test]
#[allow(unsafe_code)]
fn a_debugger_gets_a_fault_first_and_can_pass_it_to_the_runtime() {
    for (arch, how, address, reason) in [
        ("gfx90a", 0_u32, 0x2_0000_u64, Reason::MemoryViolation),
        ("gfx90a", 0, 0x1234 << 48, Reason::AddressError),
        ("gfx942", 0, 0x2_0000, Reason::MemoryViolation),
        ("gfx942", 0, 0x1234 << 48, Reason::AddressError),
        ("gfx942", 1, 0, Reason::AssertTrap),
        ("gfx942", 2, 0, Reason::IllegalInstruction),
    ] {
        let ended = options().gpu(format!("soft:{arch}")).isolated(|| {
            let (mut probe, module) = (Probe::attach()?, module()?);
            let launch = module.launch("go_wrong").grid(4).block(64);
            let running = launch.arg(how).arg(address).start()?;
            let wave = probe.wait_for(1, DEADLINE)?.remove(0);
            assert_eq!((wave.reason(), wave.workgroup()), (reason, Some([2, 0, 0])));
            // The runtime's abort would look the same before the stop, so only now is it expected.
            // SAFETY: the handler only ends the process.
            unsafe { libc::signal(libc::SIGABRT, exit_as_expected as *const () as usize) };
            wave.resume()?;
            running.wait(DEADLINE)
        });
        let message = ended.unwrap_err().to_string();
        assert!(
            message.contains("exit status: 42"),
            "{arch}, {reason:?}: {message}"
        );
    }
}
