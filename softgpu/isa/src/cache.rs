//! Lowered code, kept by block: a run of instructions that is entered only at its start.
//!
//! A block is right for the words that it records and the [`Context`] that it was lowered in. It
//! ends at any instruction that always jumps, or can change that context.

use std::collections::HashMap;

use crate::cpu::Site;
use crate::lower::{Builder, Context, Pool};
use crate::step::Steps;
use crate::{Arch, Instruction, Simd};

const MAX_BLOCK_INSTRUCTIONS: usize = 128;

/// Bounds the stack, should handlers call each other instead of jumping.
const MAX_BLOCK_STEPS: usize = 192;

/// The cache starts afresh beyond this many instructions, which is about 50 MB.
const MAX_CACHED_INSTRUCTIONS: usize = 1 << 19;

const RECENT_ENTRIES: usize = 4096;

/// Totals for a block up to the end of one instruction.
#[derive(Clone, Copy)]
struct Mark {
    steps: u16,
    words: u16,
}

pub(crate) struct Block {
    pub(crate) pc: u64,
    context: Context,
    pub(crate) words: Vec<u32>,
    /// The epoch in which `words` last matched memory.
    pub(crate) compared: u64,
    pub(crate) steps: Steps,
    /// One for each instruction; never empty.
    marks: Vec<Mark>,
}

impl Block {
    /// Decodes and lowers the code at `pc`. The error is an address that could not be fetched.
    pub(crate) fn build(
        arch: Arch,
        simd: Simd,
        pc: u64,
        context: Context,
        pool: &mut Pool,
        mut fetch: impl FnMut(u64) -> Option<u32>,
    ) -> Result<Self, u64> {
        let mut builder = Builder::new(arch, simd, context, pool);
        let (mut words, mut marks) = (Vec::new(), Vec::new());
        while marks.len() < MAX_BLOCK_INSTRUCTIONS
            && builder.step_count() < MAX_BLOCK_STEPS
            && !builder.ends_block()
        {
            let at = pc.wrapping_add(4 * words.len() as u64);
            let (own, count) = match fetch_instruction(arch, at, &mut fetch) {
                Ok(fetched) => fetched,
                Err(address) if marks.is_empty() => return Err(address),
                Err(_) => break,
            };
            let site = Site {
                pc: at,
                next: at.wrapping_add(4 * count as u64),
            };
            builder.lower(&own[..count], site);
            words.extend_from_slice(&own[..count]);
            marks.push(Mark {
                steps: builder.step_count() as u16,
                words: words.len() as u16,
            });
        }
        Ok(Self {
            pc,
            context,
            words,
            compared: 0,
            steps: builder.finish(),
            marks,
        })
    }

    /// The number of instructions.
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.marks.len()
    }

    /// The number of steps in the first `count` instructions, and the address that follows them.
    #[inline]
    pub(crate) fn prefix(&self, count: usize) -> (usize, u64) {
        let mark = self.marks[count - 1];
        (
            mark.steps.into(),
            self.pc.wrapping_add(4 * u64::from(mark.words)),
        )
    }

    /// How many instructions have started once `steps` steps have.
    pub(crate) fn instructions_in(&self, steps: usize) -> usize {
        self.marks
            .partition_point(|mark| usize::from(mark.steps) < steps)
            + 1
    }
}

/// The words of the instruction at `pc`, and their number.
fn fetch_instruction(
    arch: Arch,
    pc: u64,
    fetch: &mut impl FnMut(u64) -> Option<u32>,
) -> Result<([u32; Instruction::MAX_WORDS], usize), u64> {
    let (mut words, mut count) = ([0; Instruction::MAX_WORDS], 0);
    while count < Instruction::word_count(arch, &words[..count]) {
        let address = pc.wrapping_add(4 * count as u64);
        words[count] = fetch(address).ok_or(address)?;
        count += 1;
    }
    Ok((words, count))
}

pub(crate) struct Cache {
    blocks: Vec<Block>,
    index: HashMap<(u64, Context), u32>,
    /// A guess at the block for each pc, which spares most lookups the hashing.
    recent: Box<[u32; RECENT_ENTRIES]>,
    instructions: usize,
}

impl Default for Cache {
    fn default() -> Self {
        let recent = Box::new([0; RECENT_ENTRIES]);
        Self {
            blocks: Vec::new(),
            index: HashMap::new(),
            recent,
            instructions: 0,
        }
    }
}

#[inline(never)]
fn look_up(index: &HashMap<(u64, Context), u32>, pc: u64, context: Context) -> Option<u32> {
    index.get(&(pc, context)).copied()
}

impl Cache {
    /// The block that was last built for `pc` and `context`. Its words may since have changed.
    #[inline(always)]
    pub(crate) fn find(&mut self, pc: u64, context: Context) -> Option<&mut Block> {
        let guess = &mut self.recent[(pc / 4) as usize % RECENT_ENTRIES];
        let is_right = |block: &Block| block.pc == pc && block.context == context;
        if !self.blocks.get(*guess as usize).is_some_and(is_right) {
            *guess = look_up(&self.index, pc, context)?;
        }
        self.blocks.get_mut(*guess as usize)
    }

    pub(crate) fn insert(&mut self, block: Block) {
        self.instructions += block.len();
        let unused = self.blocks.len() as u32;
        let place = *self
            .index
            .entry((block.pc, block.context))
            .or_insert(unused);
        match self.blocks.get_mut(place as usize) {
            Some(stale) => self.instructions -= std::mem::replace(stale, block).len(),
            None => self.blocks.push(block),
        }
    }

    pub(crate) fn is_full(&self) -> bool {
        self.instructions > MAX_CACHED_INSTRUCTIONS
    }
}
