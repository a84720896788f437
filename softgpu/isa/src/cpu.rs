//! What a step of lowered code works on: one wave, its surroundings, and a pool of lane arrays.
//!
//! While a `Cpu` lives, vector registers and the pool are reached only through the pointers in
//! `banks`, or by their addresses, so that steps can name overlapping sources and destinations.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::sync::atomic::{Ordering, compiler_fence};

use crate::apply::expand;
use crate::arch::Generation;
use crate::operand::Special;
use crate::tlb::Tlb;
use crate::{Access, Device, Env, Exit, Lanes, Simd, Watch, Wave, mode, sreg, status};

/// The pool's layout: work space, two tables, a broadcast copy of each scalar register, and
/// uniform constants.
pub(crate) mod pool {
    /// Values that live within one instruction.
    pub(crate) const TEMPORARIES: usize = 0;
    /// A pair that has, in each lane, the mask of the lanes below it.
    pub(crate) const LOWER_LANES: usize = 80;
    pub(crate) const LANE_NUMBERS: usize = LOWER_LANES + 2;
    /// Each half of entry `BROADCASTS + n` holds, in every lane, what scalar register `n` once did.
    pub(crate) const BROADCASTS: usize = LANE_NUMBERS + 1;
    pub(crate) const CONSTANTS: usize = BROADCASTS + 128;
}

/// What a [`Slot`] counts from.
#[derive(Clone, Copy)]
pub(crate) enum Bank {
    Vgprs,
    Agprs,
    Pool,
    Scalars,
}

/// Names an array of lanes: a byte offset, with the bank in its low two bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Slot(u32);

impl Slot {
    const POOL: u32 = 2;

    pub(crate) const fn vgpr(index: usize) -> Self {
        Self((index * size_of::<Lanes>()) as u32)
    }

    pub(crate) const fn agpr(index: usize) -> Self {
        Self(Self::vgpr(index).0 | 1)
    }

    pub(crate) const fn pool(index: usize) -> Self {
        Self(Self::vgpr(index).0 | Self::POOL)
    }

    /// Not an array, but the scalar register or pair at `index`.
    pub(crate) const fn scalar(index: usize) -> Self {
        Self(Self::vgpr(index).0 | 3)
    }

    /// What [`Self::scalar`] was given.
    pub(crate) fn scalar_index(self) -> Option<u8> {
        matches!(self.bank(), Bank::Scalars).then_some(self.index() as u8)
    }

    /// Names [`Cpu::spare_mask`].
    pub(crate) const SPARE_MASK: Self = Self::scalar(128);

    /// The array `count` places further on.
    #[inline]
    pub(crate) const fn plus(self, count: usize) -> Self {
        Self(self.0 + Self::vgpr(count).0)
    }

    #[inline]
    pub(crate) const fn in_pool(self) -> bool {
        self.0 & 3 == Self::POOL
    }

    /// Whether every lane is sure to hold the same.
    pub(crate) const fn is_uniform(self) -> bool {
        self.in_pool() && self.index() >= pool::BROADCASTS
    }

    #[inline]
    pub(crate) const fn bank(self) -> Bank {
        match self.0 & 3 {
            0 => Bank::Vgprs,
            1 => Bank::Agprs,
            Self::POOL => Bank::Pool,
            _ => Bank::Scalars,
        }
    }

    #[inline]
    pub(crate) const fn offset(self) -> u32 {
        self.0 & !3
    }

    #[inline]
    pub(crate) const fn index(self) -> usize {
        self.0 as usize / size_of::<Lanes>()
    }
}

/// Why a block ends early.
pub(crate) enum Stop {
    /// The wave must leave the interpreter; [`Cpu::exit`] says why.
    Exit,
    /// A branch was taken, with this many of the block's instructions done.
    Branch(u8),
}

pub(crate) type Flow = Result<(), Stop>;

/// The place of an instruction.
#[derive(Clone, Copy)]
pub(crate) struct Site {
    pub(crate) pc: u64,
    pub(crate) next: u64,
}

/// The last partial EXEC, expanded.
pub(crate) struct Active {
    exec: u64,
    lanes: Lanes,
}

impl Active {
    pub(crate) const NONE: Self = Self {
        exec: 0,
        lanes: Lanes::ZERO,
    };

    #[inline(always)]
    pub(crate) fn is_for(&self, exec: u64) -> bool {
        self.exec == exec
    }

    #[inline(always)]
    pub(crate) fn lanes(&self) -> &Lanes {
        &self.lanes
    }

    /// `exec` as lanes.
    #[inline(always)]
    pub(crate) fn of(&mut self, exec: u64) -> &Lanes {
        if exec != self.exec {
            (self.exec, self.lanes) = (exec, expand(exec));
        }
        &self.lanes
    }
}

pub(crate) struct Cpu<'a> {
    pub(crate) wave: &'a mut Wave,
    banks: [*mut Lanes; 4],
    bank_sizes: [usize; 4],
    pool: PhantomData<&'a mut [Lanes]>,
    /// A path that the host can run.
    pub(crate) simd: Simd,
    pub(crate) device: &'a dyn Device,
    pub(crate) tlb: &'a mut Tlb,
    pub(crate) lds: &'a mut [u8],
    pub(crate) shared_base: u64,
    pub(crate) private_base: u64,
    /// `None` if no watch is set.
    pub(crate) watches: Option<&'a [Option<Watch>; 4]>,
    /// TRAPSTS bits that the current instruction has raised.
    pub(crate) raised: u32,
    /// A lane mask that is a constant operand.
    pub(crate) spare_mask: u64,
    /// EXEC, while an instruction runs on other lanes than its.
    pub(crate) saved_exec: u64,
    pub(crate) doorbell: u32,
    pub(crate) generation: Generation,
    pub(crate) active: &'a mut Active,
    pub(crate) exit: Exit,
    /// Why a step stopped its block, and that step's address.
    pub(crate) stopped: Option<(Stop, usize)>,
    /// Stands for the bit in STATUS, so that setting it reads nothing.
    pub(crate) scc: bool,
    /// The pc and the kind of the latest access to device memory.
    attempt: (u64, Access),
}

impl<'a> Cpu<'a> {
    #[inline]
    pub(crate) fn new(
        wave: &'a mut Wave,
        env: &'a mut Env<'_>,
        tlb: &'a mut Tlb,
        pool: &'a mut [Lanes],
        active: &'a mut Active,
        (generation, simd): (Generation, Simd),
    ) -> Self {
        assert!(pool.len() >= pool::CONSTANTS);
        let vgprs = wave.vector.as_mut_ptr();
        // Steps name both by address.
        vgprs.expose_provenance();
        pool.as_mut_ptr().expose_provenance();
        let agprs = vgprs.wrapping_add(wave.vgpr_count);
        Self {
            banks: [vgprs, agprs, pool.as_mut_ptr(), std::ptr::null_mut()],
            bank_sizes: [
                wave.vgpr_count,
                wave.vector.len() - wave.vgpr_count,
                pool.len(),
                0,
            ],
            pool: PhantomData,
            scc: wave.status & status::SCC != 0,
            attempt: (wave.pc, Access::Execute),
            wave,
            simd,
            device: env.device,
            tlb,
            lds: env.lds,
            shared_base: env.shared_base,
            private_base: env.private_base,
            watches: env
                .watches
                .iter()
                .any(Option::is_some)
                .then_some(env.watches),
            raised: 0,
            spare_mask: 0,
            saved_exec: 0,
            doorbell: env.doorbell,
            generation,
            active,
            exit: Exit::Budget,
            stopped: None,
        }
    }

    /// The address of the wave's vector registers.
    #[inline(always)]
    pub(crate) fn registers(&self) -> u64 {
        self.banks[Bank::Vgprs as usize].addr() as u64
    }

    /// The address of the wave's scratch.
    #[inline(always)]
    pub(crate) fn scratch_base(&self) -> u64 {
        match self.generation {
            Generation::Gfx9 => self.wave.sgpr_pair(sreg::FLAT_SCRATCH),
            _ => self.wave.scratch_base,
        }
    }

    /// STATUS, with SCC, EXECZ and VCCZ up to date.
    #[inline]
    pub(crate) fn status(&self) -> u32 {
        let bit_if_zero = |mask, bit| if mask == 0 { bit } else { 0 };
        self.wave.status & !(status::SCC | status::EXECZ | status::VCCZ)
            | u32::from(self.scc)
            | bit_if_zero(self.wave.exec(), status::EXECZ)
            | bit_if_zero(self.wave.mask(sreg::VCC), status::VCCZ)
    }

    /// Notes an access that is about to start, in case it is abandoned.
    #[inline(always)]
    pub(crate) fn attempt(&mut self, pc: u64, access: Access) {
        self.attempt = (pc, access);
        compiler_fence(Ordering::SeqCst);
    }

    /// The exit for the latest access, which the host refused at its address `host`.
    #[cold]
    pub(crate) fn refused_at(&mut self, host: usize) -> Exit {
        let (pc, access) = self.attempt;
        self.wave.pc = pc;
        let address = self.tlb.device_address(host);
        Exit::MemoryFault { address, access }
    }

    /// Where `slot` is, if it exists: this does not check.
    #[inline(always)]
    fn address(&self, slot: Slot) -> *mut Lanes {
        self.banks[slot.bank() as usize].wrapping_byte_add(slot.offset() as usize)
    }

    #[inline]
    pub(crate) fn lanes(&self, slot: Slot) -> &Lanes {
        assert!(slot.index() < self.bank_sizes[slot.bank() as usize]);
        // SAFETY: the array is in its bank, which `self` borrows.
        unsafe { &*self.address(slot) }
    }

    #[inline]
    pub(crate) fn lanes_mut(&mut self, slot: Slot) -> &mut Lanes {
        &mut self.group_mut::<1>(slot)[0]
    }

    /// `N` consecutive arrays.
    #[inline]
    pub(crate) fn group_mut<const N: usize>(&mut self, slot: Slot) -> &mut [Lanes; N] {
        assert!(slot.index() + N <= self.bank_sizes[slot.bank() as usize]);
        // SAFETY: the arrays are in their bank, which `self` borrows exclusively.
        unsafe { &mut *self.address(slot).cast() }
    }

    /// The same, with the lanes to write, unless that is all.
    #[inline(always)]
    pub(crate) fn group_and_active<const N: usize>(
        &mut self,
        slot: Slot,
    ) -> (&mut [Lanes; N], Option<&Lanes>) {
        let group = std::ptr::from_mut(self.group_mut(slot));
        let exec = self.wave.exec();
        let active = (exec != self.wave.all_lanes()).then(|| self.active.of(exec));
        // SAFETY: `self` stays borrowed, and `active` is in no bank.
        (unsafe { &mut *group }, active)
    }

    /// Runs of registers and of the pool's arrays, each given by its start and its length.
    #[inline]
    pub(crate) fn registers_and_pool(
        &mut self,
        registers: (Slot, usize),
        pool: (Slot, usize),
    ) -> (&mut [Lanes], &[Lanes]) {
        assert!(!registers.0.in_pool() && pool.0.in_pool());
        for (slot, count) in [registers, pool] {
            assert!(slot.index() + count <= self.bank_sizes[slot.bank() as usize]);
        }
        // SAFETY: the runs are in different banks, which `self` borrows exclusively.
        unsafe {
            (
                std::slice::from_raw_parts_mut(self.address(registers.0), registers.1),
                std::slice::from_raw_parts(self.address(pool.0), pool.1),
            )
        }
    }

    /// One lane of a register, or of a pair if `wide`.
    #[inline]
    pub(crate) fn lane(&self, slot: Slot, lane: usize, wide: bool) -> u64 {
        let high = if wide {
            self.lanes(slot.plus(1)).0[lane]
        } else {
            0
        };
        u64::from(self.lanes(slot).0[lane]) | u64::from(high) << 32
    }

    #[inline]
    pub(crate) fn set_lane(&mut self, slot: Slot, lane: usize, wide: bool, value: u64) {
        self.lanes_mut(slot).0[lane] = value as u32;
        if wide {
            self.lanes_mut(slot.plus(1)).0[lane] = (value >> 32) as u32;
        }
    }

    /// The value of a slot that names a mask, or [`Slot::SPARE_MASK`].
    #[inline]
    pub(crate) fn mask(&self, slot: Slot) -> u64 {
        if slot == Slot::SPARE_MASK {
            self.spare_mask
        } else {
            self.wave.mask(slot.index())
        }
    }

    #[cold]
    #[inline(never)]
    pub(crate) fn special(&self, special: Special) -> u64 {
        match special {
            Special::SharedBase => self.shared_base,
            Special::SharedLimit => self.shared_base | 0xffff_ffff,
            Special::PrivateBase => self.private_base,
            Special::PrivateLimit => self.private_base | 0xffff_ffff,
            Special::Vccz => (self.wave.mask(sreg::VCC) == 0).into(),
            Special::Execz => (self.wave.exec() == 0).into(),
            Special::Scc => self.scc.into(),
        }
    }

    /// Leaves the interpreter with the wave at `pc`.
    #[cold]
    pub(crate) fn stop(&mut self, exit: Exit, pc: u64) -> Flow {
        self.exit = exit;
        self.wave.pc = pc;
        Err(Stop::Exit)
    }

    /// Ends an instruction that may have raised arithmetic exceptions or matched a watch.
    #[inline]
    pub(crate) fn report_raised(&mut self, site: Site) -> Flow {
        const ARITHMETIC: u32 = 0x7f;
        let raised = std::mem::take(&mut self.raised);
        if raised == 0 {
            return Ok(());
        }
        self.wave.trapsts |= raised;
        if self.wave.status & status::PRIV != 0 {
            Ok(())
        } else if raised & self.wave.mode >> mode::EXCP_EN_SHIFT & ARITHMETIC != 0 {
            self.stop(Exit::AluException, site.next)
        } else if raised & !ARITHMETIC != 0 && self.wave.mode & mode::EXCP_EN_ADDR_WATCH != 0 {
            self.stop(Exit::Watch, site.next)
        } else {
            Ok(())
        }
    }
}
