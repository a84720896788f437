//! The fetch and execute loop.
#![allow(unsafe_code)]

use crate::cache::{Block, Cache};
use crate::cpu::{Active, Cpu, Stop};
use crate::guard::guarded;
use crate::lower::{Context, Pool};
use crate::simd::for_each_path;
use crate::tlb::Tlb;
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
                (self.arch.facts().generation, self.simd),
            );
            let (run, cache) = (RUN_CACHED[self.simd as usize], &mut self.cache);
            // SAFETY: `with_simd` has checked that the host has the path, and steps own nothing.
            let exit = unsafe { guarded(|| run(&mut cpu, cache, &mut progress)) };
            let exit = exit.unwrap_or_else(|host| {
                // A block may have been left cut short.
                *cache = Cache::default();
                Some(cpu.refused_at(host))
            });
            wave.status = cpu.status();
            if let Some(exit) = exit {
                break exit;
            }
            if self.cache.is_full() || self.pool.is_full() {
                (self.cache, self.pool) = Default::default();
            }
            // SAFETY: a fetch owns nothing.
            let fetch =
                |address| unsafe { guarded(|| self.tlb.fetch(env.device, address)) }.ok()?;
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
            cpu.attempt(block.pc, Access::Execute);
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
        let count = block.len().min(if stepping { 1 } else { left });
        let (steps, next) = block.prefix(count);
        block.steps.aim(cpu);
        loop {
            cpu.wave.pc = next;
            // SAFETY: the block was lowered for this interpreter's path and pool, and its context
            // has the wave's allocation.
            match unsafe { block.steps.run(cpu, steps) } {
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
                Some((Stop::Exit, started)) => {
                    progress.used += block.instructions_in(started);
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
