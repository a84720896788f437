//! The fetch and execute loop.
#![allow(unsafe_code)]

use crate::cache::{Block, Cache, Context};
use crate::cpu::{Active, Cpu, Stop};
use crate::lower::Pool;
use crate::memory::Tlb;
use crate::simd::for_each_path;
use crate::step;
use crate::{Access, Arch, Env, Exit, Simd, Wave, trapsts};

/// One execution unit: a TLB and a cache of decoded code, for one address space and one thread at
/// a time. It is `Send`.
///
/// Decoded code is compared with memory when it is first entered in each run, and again after
/// `s_icache_inv`, so patched code needs no flush.
pub struct Interpreter {
    arch: Arch,
    simd: Simd,
    tlb: Tlb,
    cache: Cache,
    pool: Pool,
    active: Box<Active>,
    executed: u64,
    keeps_stale_code: bool,
}

impl Interpreter {
    /// An interpreter for `arch`, on the host's fastest SIMD path.
    ///
    /// # Errors
    ///
    /// `WAVEPROBE_SOFT_SIMD` names a SIMD path that is unknown, or that this host lacks.
    pub fn new(arch: Arch) -> Result<Self, String> {
        Self::with_simd(arch, Simd::from_environment()?)
    }

    /// An interpreter for `arch`, on the given SIMD path.
    ///
    /// # Errors
    ///
    /// This host lacks the path.
    pub fn with_simd(arch: Arch, simd: Simd) -> Result<Self, String> {
        if !Simd::available().contains(&simd) {
            return Err(format!("this host cannot run the {} path", simd.name()));
        }
        let (tlb, cache, pool) = (Tlb::default(), Cache::default(), Pool::default());
        Ok(Self {
            arch,
            simd,
            tlb,
            cache,
            pool,
            active: Box::new(Active::NONE),
            executed: 0,
            keeps_stale_code: false,
        })
    }

    /// The architecture.
    pub fn arch(&self) -> Arch {
        self.arch
    }

    /// Forgets every translation. Call it between an unmapping and the next [`Self::run`].
    pub fn flush_tlb(&mut self) {
        self.tlb.flush();
    }

    /// While `on`, decoded code is trusted from one run to the next, as an instruction cache would
    /// trust it, until [`Self::flush_code`] or `s_icache_inv`.
    pub fn keep_stale_code(&mut self, on: bool) {
        self.keeps_stale_code = on;
    }

    /// Has decoded code compared with memory when it is next entered. It takes constant time.
    pub fn flush_code(&mut self) {
        self.tlb.distrust_code();
    }

    /// The number of instructions started so far, over all waves.
    pub fn executed(&self) -> u64 {
        self.executed
    }

    /// Runs `wave` for at most `budget` instructions. It may give [`Exit::Budget`] early, at a
    /// branch, but never before the first instruction unless `budget` is 0.
    pub fn run(&mut self, wave: &mut Wave, env: &mut Env<'_>, budget: u32) -> Exit {
        let mut progress = Progress {
            budget: budget as usize,
            used: 0,
        };
        if !self.keeps_stale_code {
            self.flush_code();
        }
        let exit = loop {
            let mut cpu = Cpu::new(
                wave,
                env,
                &mut self.tlb,
                self.pool.arrays(),
                &mut self.active,
                self.simd,
            );
            // SAFETY: `with_simd` has checked that the host has the path.
            let exit =
                unsafe { RUN_CACHED[self.simd as usize](&mut cpu, &mut self.cache, &mut progress) };
            if let Some(exit) = exit {
                break exit;
            }
            if self.cache.is_full() || self.pool.is_full() {
                (self.cache, self.pool) = Default::default();
            }
            let fetch = |address| self.tlb.fetch(env.device, address);
            let context = Context::of(wave);
            match Block::build(
                self.arch,
                self.simd,
                wave.pc,
                context,
                &mut self.pool,
                fetch,
            ) {
                Ok(block) => self.cache.insert(block),
                Err(address) => break crate::memory::fault(address, Access::Execute),
            }
        };
        self.executed += progress.used as u64;
        wave.status = wave.live_status();
        if let Exit::IllegalInstruction { .. } = exit {
            wave.trapsts |= trapsts::ILLEGAL_INST;
        }
        exit
    }
}

struct Progress {
    budget: usize,
    used: usize,
}

type Run = unsafe fn(&mut Cpu<'_>, &mut Cache, &mut Progress) -> Option<Exit>;

const RUN_CACHED: [Run; 2] = for_each_path!(
    run_cached,
    (cpu: &mut Cpu<'_>, cache: &mut Cache, progress: &mut Progress) -> Option<Exit>
);

/// Runs until an exit, or gives `None` at code that must be decoded first.
#[inline(always)]
fn run_cached(cpu: &mut Cpu<'_>, cache: &mut Cache, progress: &mut Progress) -> Option<Exit> {
    loop {
        if cpu.wave.is_halted() {
            return Some(Exit::Halted);
        }
        let left = progress.budget - progress.used;
        if left == 0 {
            return Some(Exit::Budget);
        }
        cpu.wave.pc &= !3;
        let block = cache.find(cpu.wave.pc, Context::of(cpu.wave))?;
        if block.compared != cpu.tlb.epoch {
            if !cpu.tlb.holds(cpu.device, block.pc, &block.words) {
                return None;
            }
            block.compared = cpu.tlb.epoch;
        }
        // Stopping inside a block would make a second block of its tail.
        if left < block.len() && progress.used > 0 {
            return Some(Exit::Budget);
        }
        let stepping = cpu.wave.is_stepping();
        let count = block
            .runnable(cpu.allocation())
            .min(if stepping { 1 } else { left });
        if count == 0 {
            return Some(Exit::IllegalInstruction {
                word: block.words[0],
            });
        }
        let (steps, next) = block.prefix(count);
        loop {
            cpu.wave.pc = next;
            // SAFETY: the block was lowered for this interpreter's path and pool, and `runnable`
            // has left out any instruction that names a register beyond the wave's allocation.
            unsafe { step::run(cpu, steps) };
            match cpu.stopped.take() {
                None => progress.used += count,
                Some((Stop::Branch(done), _)) => {
                    progress.used += usize::from(done);
                    // Nothing before a branch changes the context, so a loop needs no lookup.
                    if cpu.wave.pc == block.pc
                        && !stepping
                        && progress.used + count <= progress.budget
                    {
                        continue;
                    }
                }
                Some((Stop::Exit, steps_left)) => {
                    progress.used += block.instructions_in(steps.len() - steps_left);
                    let is_step = stepping && matches!(cpu.exit, Exit::Sleep { .. });
                    return Some(if is_step { Exit::Step } else { cpu.exit });
                }
            }
            break;
        }
        if stepping && !cpu.wave.is_halted() {
            return Some(Exit::Step);
        }
    }
}
