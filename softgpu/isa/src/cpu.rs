//! What a step of lowered code works on: one wave, its surroundings, and a pool of lane arrays.
//!
//! Vector registers and the pool are reached only through the pointers in `banks` while a `Cpu`
//! lives, so that steps can name overlapping sources and destinations.
#![allow(unsafe_code)]

use std::marker::PhantomData;

use crate::memory::Tlb;
use crate::operand::Special;
use crate::{Device, Env, Exit, Lanes, Simd, Watch, Wave, mode, sreg, status};

/// The pool's layout: work space, then a broadcast copy of each scalar register, then constants.
pub(crate) mod pool {
    /// Two arrays for a result that awaits masking.
    pub(crate) const RESULT: usize = 0;
    /// One array for a condition that awaits packing into a mask.
    pub(crate) const CONDITION: usize = 2;
    /// Values that live within one instruction.
    pub(crate) const TEMPORARIES: usize = 3;
    /// Every lane of entry `BROADCASTS + n` holds what scalar register `n` once did.
    pub(crate) const BROADCASTS: usize = 48;
    pub(crate) const CONSTANTS: usize = BROADCASTS + 128;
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

    /// Not an array but a lane mask: the scalar pair at `index`, or [`Self::SPARE_MASK`].
    pub(crate) const fn mask(index: usize) -> Self {
        Self(Self::vgpr(index).0 | 3)
    }

    /// Names [`Cpu::spare_mask`].
    pub(crate) const SPARE_MASK: Self = Self::mask(128);

    /// The array `count` places further on.
    #[inline]
    pub(crate) const fn plus(self, count: usize) -> Self {
        Self(self.0 + Self::vgpr(count).0)
    }

    #[inline]
    pub(crate) const fn in_pool(self) -> bool {
        self.0 & 3 == Self::POOL
    }

    #[inline]
    pub(crate) const fn bank(self) -> usize {
        (self.0 & 3) as usize
    }

    #[inline]
    pub(crate) const fn index(self) -> usize {
        self.0 as usize / size_of::<Lanes>()
    }
}

/// The wave must leave the interpreter; [`Cpu::exit`] says why.
pub(crate) struct Stop;

pub(crate) type Flow = Result<(), Stop>;

/// The place of an instruction.
#[derive(Clone, Copy)]
pub(crate) struct Site {
    pub(crate) pc: u64,
    pub(crate) next: u64,
}

pub(crate) struct Cpu<'a> {
    pub(crate) wave: &'a mut Wave,
    /// Each bank's address, less its number, so that adding a whole [`Slot`] gives the array.
    banks: [*mut u8; 4],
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
    /// A lane mask that is in no register: a constant operand, or EXEC during a DPP instruction.
    pub(crate) spare_mask: u64,
    pub(crate) exit: Exit,
}

impl<'a> Cpu<'a> {
    pub(crate) fn new(
        wave: &'a mut Wave,
        env: &'a mut Env<'_>,
        tlb: &'a mut Tlb,
        pool: &'a mut [Lanes],
        simd: Simd,
    ) -> Self {
        assert!(pool.len() >= pool::CONSTANTS);
        let vgprs = wave.vector.as_mut_ptr();
        let agprs = vgprs.wrapping_add(wave.vgpr_count);
        let starts = [vgprs, agprs, pool.as_mut_ptr(), std::ptr::null_mut()];
        Self {
            banks: std::array::from_fn(|bank| starts[bank].cast::<u8>().wrapping_sub(bank)),
            bank_sizes: [
                wave.vgpr_count,
                wave.vector.len() - wave.vgpr_count,
                pool.len(),
                0,
            ],
            pool: PhantomData,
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
            exit: Exit::Budget,
        }
    }

    /// The wave's numbers of VGPRs and AGPRs.
    #[inline]
    pub(crate) fn allocation(&self) -> [usize; 2] {
        [self.bank_sizes[0], self.bank_sizes[1]]
    }

    /// Where `slot` is, if it exists: this does not check.
    #[inline(always)]
    pub(crate) fn address(&self, slot: Slot) -> *mut Lanes {
        self.banks[slot.bank()].wrapping_add(slot.0 as usize).cast()
    }

    #[inline]
    pub(crate) fn lanes(&self, slot: Slot) -> &Lanes {
        assert!(slot.index() < self.bank_sizes[slot.bank()]);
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
        assert!(slot.index() + N <= self.bank_sizes[slot.bank()]);
        // SAFETY: the arrays are in their bank, which `self` borrows exclusively.
        unsafe { &mut *self.address(slot).cast() }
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

    /// The value of a slot made by [`Slot::mask`].
    #[inline]
    pub(crate) fn mask(&self, slot: Slot) -> u64 {
        if slot == Slot::SPARE_MASK {
            self.spare_mask
        } else {
            self.wave.sgpr_pair(slot.index())
        }
    }

    pub(crate) fn special(&self, special: Special) -> u64 {
        match special {
            Special::SharedBase => self.shared_base,
            Special::SharedLimit => self.shared_base | 0xffff_ffff,
            Special::PrivateBase => self.private_base,
            Special::PrivateLimit => self.private_base | 0xffff_ffff,
            Special::Vccz => (self.wave.sgpr_pair(sreg::VCC) == 0).into(),
            Special::Execz => (self.wave.exec() == 0).into(),
            Special::Scc => self.wave.scc().into(),
        }
    }

    /// Leaves the interpreter with the wave at `pc`.
    #[cold]
    pub(crate) fn stop(&mut self, exit: Exit, pc: u64) -> Flow {
        self.exit = exit;
        self.wave.pc = pc;
        Err(Stop)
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
