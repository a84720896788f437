//! Turns decoded instructions into steps.
//!
//! Modifiers, modes and operand kinds are settled here, once, so that a plain
//! instruction is a single step that tests none of them.
//!
//! Kernels run unchecked, so the builder refuses one that names a register beyond the wave's
//! allocation: [`Builder::kernel`] is the only way to add one.

mod context;
mod control;
mod cross_lane;
mod hardware;
mod matrix;
mod memory;
mod modifiers;
mod peephole;
mod precise;
mod relative;
mod scalar;
mod scaled;
mod uniform;
mod vector;

use std::collections::HashMap;

pub(crate) use self::context::Context;
use self::peephole::Peephole;
use self::uniform::{Read, Source};
use crate::cpu::{Bank, Cpu, Flow, Site, Slot, pool};
use crate::decode::Fields;
use crate::kernel::Kernel;
use crate::operand::{Operand, Ty};
use crate::step::{Call, MaskOut, Place, Step, Steps};
use crate::table::Op;
use crate::{Arch, Exit, Instruction, LANES, Lanes, Simd, Target, mode, sreg};

/// The pool starts afresh beyond this many arrays, which is 4 MB.
const POOL_LIMIT: usize = 1 << 14;

/// More than the constants of any one block.
const POOL_MARGIN: usize = 1 << 12;

/// The arrays that are in no wave: see [`pool`]. They never move, as steps hold their addresses.
pub(crate) struct Pool {
    arrays: Vec<Lanes>,
    /// Where each constant is, as a pair of arrays.
    constants: HashMap<u64, usize>,
}

impl Default for Pool {
    fn default() -> Self {
        let mut arrays = Vec::with_capacity(POOL_LIMIT + POOL_MARGIN);
        arrays.resize(pool::CONSTANTS, Lanes::ZERO);
        for lane in 0..LANES {
            let below = (1u64 << lane) - 1;
            arrays[pool::LOWER_LANES].0[lane] = below as u32;
            arrays[pool::LOWER_LANES + 1].0[lane] = (below >> 32) as u32;
            arrays[pool::LANE_NUMBERS].0[lane] = lane as u32;
        }
        Self {
            arrays,
            constants: HashMap::new(),
        }
    }
}

impl Pool {
    pub(crate) fn arrays(&mut self) -> &mut [Lanes] {
        &mut self.arrays
    }

    pub(crate) fn is_full(&self) -> bool {
        self.arrays.len() > POOL_LIMIT
    }

    fn constant(&mut self, value: u64) -> Slot {
        Slot::pool(*self.constants.entry(value).or_insert_with(|| {
            assert!(self.arrays.len() + 2 <= self.arrays.capacity());
            self.arrays
                .extend([0, 32].map(|shift| Lanes([(value >> shift) as u32; LANES])));
            self.arrays.len() - 2
        }))
    }
}

/// Why an instruction cannot run.
enum Refusal {
    Illegal,
    Unimplemented,
}

/// A set of scalar registers.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Registers(u128);

impl Registers {
    const NONE: Self = Self(0);
    const ANY: Self = Self(u128::MAX);

    /// `count` registers from `first`.
    fn range(first: u8, count: usize) -> Self {
        Self(((1u128 << count) - 1).unbounded_shl(first.into()))
    }

    fn or(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    fn overlaps(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

type Lowered = Result<(), Refusal>;

/// Lowers the instructions of one block.
pub(crate) struct Builder<'a> {
    target: Target,
    simd: Simd,
    context: Context,
    pool: &'a mut Pool,
    steps: Vec<Step>,
    peephole: Peephole,
    instructions: u8,
    /// Whether the current instruction names a register beyond the wave's allocation.
    overreaches: bool,
    ends_block: bool,
    /// The current instruction.
    site: Site,
    mnemonic: &'static str,
    next_temporary: usize,
    /// The scalar registers whose broadcast copies may be out of date after the steps so far.
    stale: Registers,
    /// A VGPR that the first half of a dual instruction has written, and a copy of what it held.
    overwritten: Option<(u8, Slot)>,
}

impl<'a> Builder<'a> {
    pub(crate) fn new(arch: Arch, simd: Simd, context: Context, pool: &'a mut Pool) -> Self {
        Self {
            target: Target {
                arch,
                lanes: context.lanes.into(),
            },
            simd,
            context: Context {
                mode: context.mode & arch.facts().mode_bits,
                ..context
            },
            pool,
            steps: Vec::new(),
            peephole: Peephole::default(),
            instructions: 0,
            overreaches: false,
            ends_block: false,
            site: Site { pc: 0, next: 0 },
            mnemonic: "",
            next_temporary: pool::TEMPORARIES,
            stale: Registers::ANY,
            overwritten: None,
        }
    }

    pub(crate) fn ends_block(&self) -> bool {
        self.ends_block
    }

    pub(crate) fn step_count(&self) -> usize {
        self.steps.len()
    }

    pub(crate) fn finish(self) -> Steps {
        Steps::new(self.steps, self.peephole.finish())
    }

    /// Adds the steps of the instruction that has these `words`.
    pub(crate) fn lower(&mut self, words: &[u32], site: Site) {
        let (instruction, word) = (Instruction::decode(self.target, words), words[0]);
        self.overwritten = None;
        (self.site, self.next_temporary) = (site, pool::TEMPORARIES);
        self.instructions += 1;
        // Any write to M0 would change the context.
        self.ends_block = self.context.mode & mode::GPR_IDX_EN != 0;
        let before = self.steps.len();
        let exit = match instruction.map(|known| self.instruction(&known)) {
            Some(Ok(())) if !self.overreaches => return,
            Some(Err(Refusal::Unimplemented)) => Exit::Unimplemented {
                mnemonic: self.mnemonic,
                pc: site.pc,
            },
            _ => Exit::IllegalInstruction { word },
        };
        self.steps.truncate(before);
        self.peephole = Peephole::default();
        self.exit(exit, site.pc);
    }

    fn instruction(&mut self, instruction: &Instruction) -> Lowered {
        self.mnemonic = instruction.mnemonic();
        let skips_vectors = self.context.mode & mode::VSKIP != 0;
        match (instruction.row.op, &instruction.fields) {
            (Op::Scalar(row), Fields::Scalar(fields)) => self.scalar(row, fields),
            (Op::Smem(row), Fields::Smem(fields)) => self.smem(row, fields),
            (Op::Missing, _) => Err(Refusal::Unimplemented),
            (Op::Illegal, _) => Err(Refusal::Illegal),
            _ if skips_vectors => Ok(()),
            (Op::Vector(row), Fields::Vector(fields)) => self.vector(&row, fields),
            (Op::Matrix(row), Fields::Matrix(fields)) => self.matrix(&row, fields),
            (Op::Vector(second), Fields::Dual(first, halves)) => match first.op {
                Op::Vector(first) => self.dual([&first, &second], halves),
                _ => Err(Refusal::Illegal),
            },
            (Op::Wmma(row), Fields::Vector(fields)) => self.wmma(&row, fields),
            (Op::Ds(row), Fields::Ds(fields)) => self.ds(row, fields),
            (Op::Memory(row) | Op::ByLane(row) | Op::LoadToLds(row), Fields::Memory(fields)) => {
                self.memory(row, fields)
            }
            (Op::Fence, _) => {
                self.fence();
                Ok(())
            }
            _ => unreachable!("the decoder gives each row its own kind of fields"),
        }
    }

    /// Adds a step that may stop the wave.
    fn fallible(&mut self, action: impl Fn(&mut Cpu<'_>) -> Flow + Send + 'static) {
        self.push(Step::other::<false, _>(action), Registers::ANY);
    }

    /// Adds a step that cannot.
    fn step(&mut self, action: impl Fn(&mut Cpu<'_>) + Send + 'static) {
        self.fallible(move |cpu| {
            action(cpu);
            Ok(())
        });
    }

    /// The same, for a few lines that write no scalar register but `writes`.
    fn brief(&mut self, writes: Registers, action: impl Fn(&mut Cpu<'_>) + Send + 'static) {
        let action = move |cpu: &mut Cpu<'_>| {
            action(cpu);
            Ok(())
        };
        self.push(Step::other::<true, _>(action), writes);
    }

    /// Adds any step but a kernel or a broadcast. It may write the scalar registers `writes`.
    #[inline(never)]
    fn push(&mut self, step: Step, writes: Registers) {
        self.peephole.note_read(Registers::ANY);
        self.stale = self.stale.or(writes);
        self.steps.push(step);
    }

    /// Brings the broadcast copy of a scalar register up to date.
    fn broadcast(&mut self, register: u8) {
        let register = register % 128;
        let only = Registers::range(register, 1);
        self.peephole.note_read(only);
        if self.stale.overlaps(only) {
            let copy = &self.pool.arrays[pool::BROADCASTS + usize::from(register)];
            let step = Step::broadcast(
                self.simd,
                self.target.lanes,
                register,
                std::ptr::from_ref(copy).addr(),
            );
            self.steps.push(step);
            self.stale = self.stale.without(only);
        }
    }

    /// Leaves the interpreter with the wave at `pc`.
    fn exit(&mut self, exit: Exit, pc: u64) {
        self.ends_block = true;
        self.fallible(move |cpu| cpu.stop(exit, pc));
    }

    /// Where the condition of an instruction with this destination goes.
    fn mask_out(&self, register: u8) -> MaskOut {
        let is_narrow = self.target.lanes < LANES || usize::from(register) == sreg::NULL;
        MaskOut {
            register,
            is_narrow,
            ..MaskOut::default()
        }
    }

    /// Adds a kernel that writes no mask.
    fn apply(&mut self, kernel: Kernel, dst: Slot, src: &[Slot]) {
        self.kernel(kernel, dst, src, MaskOut::default());
    }

    /// Adds a kernel whose result is a new temporary.
    fn compute(&mut self, kernel: Kernel, src: &[Slot]) -> Slot {
        let dst = self.temporary(kernel.registers[0].into());
        self.apply(kernel, dst, src);
        dst
    }

    #[inline(never)]
    fn kernel(&mut self, kernel: Kernel, dst: Slot, sources: &[Slot], mask_out: MaskOut) {
        let mut slots = [dst, Slot::pool(0), Slot::pool(0), Slot::pool(0)];
        slots[1..=sources.len()].copy_from_slice(sources);
        for (slot, count) in slots.into_iter().zip(kernel.registers) {
            self.require(slot, count.into());
        }
        let kernel = *kernel
            .if_same
            .filter(|_| slots[1] == slots[2])
            .unwrap_or(&kernel);
        let kernel = match kernel.quiet {
            Some(paths) if usize::from(mask_out.register) == sreg::NULL => Kernel {
                paths,
                has_condition: false,
                ..kernel
            },
            _ => kernel,
        };
        let paths = match kernel.if_uniform {
            Some((source, paths)) if slots[1 + usize::from(source)].is_uniform() => paths,
            _ => kernel.paths,
        };
        let places = slots.map(|slot| self.place(slot));
        let call = Call {
            mask_in: slots[3],
            mask_out,
        };
        if kernel.has_condition {
            let exec = Registers::range(sreg::EXEC as u8, 2);
            self.stale = self
                .stale
                .or(Registers::range(mask_out.register, 2))
                .or(exec);
        }
        for paths in kernel.shortcut.into_iter().chain([paths]) {
            self.steps
                .push(Step::kernel(paths[self.simd as usize], places, call));
        }
        let step = (self.steps.len() - 1, self.simd);
        self.peephole.note_kernel(step, &kernel, slots, mask_out);
    }

    fn place(&self, slot: Slot) -> Place {
        let vgprs = Slot::vgpr(self.context.allocation[0] as usize).offset();
        match slot.bank() {
            Bank::Vgprs => Place::Wave(slot.offset()),
            Bank::Agprs => Place::Wave(vgprs + slot.offset()),
            Bank::Pool | Bank::Scalars => {
                Place::Pool(self.pool.arrays.as_ptr().addr() + slot.offset() as usize)
            }
        }
    }

    /// Notes that a step uses `count` arrays from `slot`.
    fn require(&mut self, slot: Slot, count: usize) {
        match self.context.allocation.get(slot.bank() as usize) {
            _ if count == 0 => {}
            Some(&allocated) => self.overreaches |= slot.index() + count > allocated as usize,
            None => assert!(slot.in_pool() && slot.index() + count <= self.pool.arrays.len()),
        }
    }

    fn temporary(&mut self, count: usize) -> Slot {
        self.next_temporary += count;
        assert!(self.next_temporary <= pool::LOWER_LANES);
        Slot::pool(self.next_temporary - count)
    }

    fn constant(&mut self, value: impl Into<u64>) -> Slot {
        self.pool.constant(value.into())
    }

    fn vgpr(&mut self, index: u8, count: usize) -> Slot {
        self.require(Slot::vgpr(index.into()), count);
        Slot::vgpr(index.into())
    }

    /// `count` VGPRs or AGPRs.
    fn register(&mut self, operand: Operand, count: usize) -> Result<Slot, Refusal> {
        let slot = match operand {
            Operand::Vgpr(index) => Slot::vgpr(index.into()),
            Operand::Agpr(index) => Slot::agpr(index.into()),
            _ => return Err(Refusal::Illegal),
        };
        self.require(slot, count);
        Ok(slot)
    }

    /// Where the next step finds any source, with a value in every lane.
    fn source(&mut self, operand: Operand, ty: Ty) -> Result<Slot, Refusal> {
        match (operand, operand.constant(ty)) {
            (Operand::Scalar(index), None) if ty == Ty::Mask => Ok(Slot::scalar(index.into())),
            _ if ty == Ty::Mask => {
                let source = Source::new(operand, ty)?;
                self.step(move |cpu| cpu.spare_mask = source.read(cpu));
                Ok(Slot::SPARE_MASK)
            }
            (_, Some(value)) => Ok(self.constant(value)),
            (Operand::Scalar(index), _) => {
                (index..index + ty.registers() as u8).for_each(|each| self.broadcast(each));
                Ok(Slot::pool(pool::BROADCASTS + usize::from(index)))
            }
            (Operand::Special(special), _) => {
                let slot = self.temporary(2);
                self.step(move |cpu| {
                    let value = cpu.special(special);
                    *cpu.group_mut(slot) = [0, 32].map(|at| Lanes([(value >> at) as u32; LANES]));
                });
                Ok(slot)
            }
            _ => match self.overwritten {
                Some((index, copy)) if operand == Operand::Vgpr(index) => Ok(copy),
                _ => self.register(operand, ty.registers()),
            },
        }
    }
}
