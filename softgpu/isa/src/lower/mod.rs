//! Turns decoded instructions into steps.
//!
//! Modifiers, modes and operand kinds are settled here, once, so that a plain
//! instruction is a single step that tests none of them.
//!
//! The builder records how many registers its kernels name, and the interpreter relies on that
//! count to run them unchecked: [`Builder::kernel`] is the only way to add one.

mod cross_lane;
mod memory;
mod precise;
mod scalar;
mod vector;

use std::collections::HashMap;

use crate::cache::Context;
use crate::cpu::{Cpu, Flow, Site, Slot, pool};
use crate::decode::Fields;
use crate::kernel::Kernel;
use crate::operand::{Operand, Ty};
use crate::step::{MaskOut, Step, refresh_broadcast};
use crate::table::Op;
use crate::{Arch, Exit, Instruction, LANES, Lanes, Simd, mode};

/// The arrays that are in no wave: see [`pool`].
pub(crate) struct Pool {
    arrays: Vec<Lanes>,
    /// Where each constant is, as a pair of arrays.
    constants: HashMap<u64, usize>,
}

impl Default for Pool {
    fn default() -> Self {
        let mut arrays = vec![Lanes::ZERO; pool::CONSTANTS];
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

    /// Whether it has grown to 16 MB.
    pub(crate) fn is_full(&self) -> bool {
        self.arrays.len() > 1 << 16
    }

    fn constant(&mut self, value: u64) -> Slot {
        Slot::pool(*self.constants.entry(value).or_insert_with(|| {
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

type Lowered = Result<(), Refusal>;

/// Lowers the instructions of one block.
pub(crate) struct Builder<'a> {
    arch: Arch,
    simd: Simd,
    context: Context,
    pool: &'a mut Pool,
    steps: Vec<Step>,
    instructions: u8,
    /// The VGPRs and AGPRs that the steps so far need.
    registers: [usize; 2],
    ends_block: bool,
    /// The current instruction.
    site: Site,
    next_temporary: usize,
    /// Scalar registers whose broadcast copies the next step must refresh.
    stale: Vec<u8>,
}

impl<'a> Builder<'a> {
    pub(crate) fn new(arch: Arch, simd: Simd, context: Context, pool: &'a mut Pool) -> Self {
        Self {
            arch,
            simd,
            context,
            pool,
            steps: Vec::new(),
            instructions: 0,
            registers: [0; 2],
            ends_block: false,
            site: Site { pc: 0, next: 0 },
            next_temporary: pool::TEMPORARIES,
            stale: Vec::new(),
        }
    }

    pub(crate) fn ends_block(&self) -> bool {
        self.ends_block
    }

    pub(crate) fn step_count(&self) -> usize {
        self.steps.len()
    }

    pub(crate) fn registers(&self) -> [usize; 2] {
        self.registers
    }

    pub(crate) fn finish(self) -> Vec<Step> {
        self.steps
    }

    /// Adds the steps of `instruction`, whose first word is `word`.
    pub(crate) fn lower(&mut self, instruction: Option<Instruction>, word: u32, site: Site) {
        (self.site, self.next_temporary) = (site, pool::TEMPORARIES);
        self.instructions += 1;
        // Any write to M0 would change the context.
        self.ends_block = self.context.mode & mode::GPR_IDX_EN != 0;
        let before = (self.steps.len(), self.registers);
        let exit = match instruction.map(|known| (known.mnemonic(), self.instruction(&known))) {
            Some((_, Ok(()))) => return,
            Some((mnemonic, Err(Refusal::Unimplemented))) => Exit::Unimplemented {
                mnemonic,
                pc: site.pc,
            },
            Some((_, Err(Refusal::Illegal))) | None => Exit::IllegalInstruction { word },
        };
        self.steps.truncate(before.0);
        self.registers = before.1;
        self.stale.clear();
        self.exit(exit, site.pc);
    }

    fn instruction(&mut self, instruction: &Instruction) -> Lowered {
        let skips_vectors = self.context.mode & mode::VSKIP != 0;
        match (instruction.row.op, &instruction.fields) {
            (Op::Scalar(row), Fields::Scalar(fields)) => self.scalar(row, fields),
            (Op::Smem(row), Fields::Smem(fields)) => self.smem(row, fields),
            (Op::Missing, _) => Err(Refusal::Unimplemented),
            _ if skips_vectors => Ok(()),
            (Op::Vector(row), Fields::Vector(fields)) => self.vector(&row, fields),
            (Op::Ds(row), Fields::Ds(fields)) => self.ds(row, fields),
            (Op::Memory(row) | Op::LoadToLds(row), Fields::Memory(fields)) => {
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
        self.push(Step::other(action));
    }

    /// Adds a step that cannot.
    fn step(&mut self, action: impl Fn(&mut Cpu<'_>) + Send + 'static) {
        self.fallible(move |cpu| {
            action(cpu);
            Ok(())
        });
    }

    #[inline(never)]
    fn push(&mut self, step: Step) {
        if let Some(register) = self.stale.pop() {
            self.step(move |cpu| refresh_broadcast(cpu, register));
        }
        self.steps.push(step);
    }

    /// Leaves the interpreter with the wave at `pc`.
    fn exit(&mut self, exit: Exit, pc: u64) {
        self.ends_block = true;
        self.fallible(move |cpu| cpu.stop(exit, pc));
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
        let step = Step::kernel(kernel, self.simd, slots, self.stale.pop(), mask_out);
        self.push(step);
    }

    /// Notes that a step uses `count` arrays from `slot`.
    fn require(&mut self, slot: Slot, count: usize) {
        match self.registers.get_mut(slot.bank() as usize) {
            _ if count == 0 => {}
            Some(needed) => *needed = (slot.index() + count).max(*needed),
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
            (Operand::Scalar(index), _) if ty == Ty::Mask => Ok(Slot::scalar(index.into())),
            _ if ty == Ty::Mask => {
                let source = scalar::Source::new(operand, ty)?;
                self.step(move |cpu| cpu.spare_mask = source.read(cpu));
                Ok(Slot::SPARE_MASK)
            }
            (_, Some(value)) => Ok(self.constant(value)),
            (Operand::Scalar(index), _) => {
                self.stale.extend(index..index + ty.registers() as u8);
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
            _ => self.register(operand, ty.registers()),
        }
    }
}
