//! Tells the `s_nop`s that a source wrote from those that the compiler added.
//!
//! The compiler gives a hazard's `s_nop` the place of the instruction that it protects, so the two
//! share a row of the line table. Inline assembly has the place of its statement, or of the macro
//! that holds it. So the source at that line and column decides, and where it cannot be read or
//! leaves both open, the instruction is only a candidate.

mod text;

pub use text::remember_source;

use std::collections::HashSet;

use self::text::{Statement, Texts};
use super::debug::Spot;
use super::isa::{Instruction, Op};
use super::{CodeObject, SourceLine, names};
use crate::arch::Generation;
use crate::{Error, Result};

/// The upper half of `s_nop N`, on every architecture.
const OPCODE: [u8; 2] = [0x80, 0xbf];

/// From gfx10 on, the compiler pads with `s_nop 0` so that a loop starts at a multiple of this.
const LOOP_ALIGNMENT: u64 = 64;

/// The `s_nop`s of a code object that are not sites, and not known to be the compiler's.
#[derive(Debug, Default)]
pub struct Nops {
    /// By address.
    pub written: Vec<u64>,
    /// By address, each with why it is not known who wrote it.
    pub candidates: Vec<(u64, String)>,
}

enum Author {
    Source,
    Compiler,
    Unknown(String),
}

/// Where an `s_nop` stands among the instructions that share its line and column.
struct Standing {
    count: u16,
    /// Whether another kind of instruction comes before it, and whether one comes after.
    has_before: bool,
    has_after: bool,
    /// How many `s_nop`s stand together, itself included.
    run: usize,
    /// How many of those come before it.
    place: usize,
    starts_row: bool,
    /// Whether they end where padding would: at the aligned start of a loop.
    may_pad: bool,
}

impl CodeObject {
    /// The first call reads the source files that the line table names.
    pub fn nops(&self) -> &Nops {
        self.nops.get_or_init(|| self.find_nops())
    }

    /// What `--break s_nop` means.
    pub(super) fn resolve_nops(&self) -> Result<Vec<u64>> {
        match (&self.nops().written[..], self.doubt_about_nops()) {
            ([], Some(doubt)) => Err(Error::input(doubt)),
            ([], None) => Err(Error::input("the source has no s_nop in inline assembly")),
            (written, _) => Ok(written.to_vec()),
        }
    }

    /// The `s_nop`s that `--break s_nop` passes over although the source may have written them.
    pub fn doubt_about_nops(&self) -> Option<String> {
        let candidates = &self.nops().candidates;
        let places = candidates.iter().filter_map(|&(address, _)| {
            let function = self.function_at(address)?;
            let line = self.user_source_at(address);
            Some(format!(
                "{}+{:#x}{}",
                function.name(),
                address - function.address,
                line.map(|line| format!(" ({line})")).unwrap_or_default()
            ))
        });
        (!candidates.is_empty()).then(|| {
            format!(
                "cannot tell whether the source or the compiler wrote some s_nop instructions: \
                 {}; give --break those that you mean: {}",
                names::listing(candidates.iter().map(|candidate| &candidate.1)),
                names::listing(places)
            )
        })
    }

    fn nop_count(&self, instruction: &Instruction) -> Option<u16> {
        let (count, opcode) = self.read(instruction.address, 4)?.split_first_chunk()?;
        (opcode == OPCODE).then(|| u16::from_le_bytes(*count))
    }

    fn find_nops(&self) -> Nops {
        let mut nops = Nops::default();
        if self.is_the_runtimes() && !self.kernels.is_empty() {
            return nops;
        }
        let mut texts = Texts::new(self.debug().map(|it| it.files()).unwrap_or_default());
        for function in self.functions() {
            let all = self.body(function).map_or(&[][..], |it| &it.instructions);
            let start = self.start_of(function);
            let code = &all[all.partition_point(|it| it.address < start)..];
            // A function without a size takes in the padding that follows it.
            let last = code.iter().rposition(|it| self.nop_count(it).is_none());
            let code = &code[..last.map_or(0, |last| last + 1)];
            let is_library = ["__ockl_", "__ocml_"].map(|it| function.symbol.starts_with(it));
            if is_library.contains(&true) || code.iter().all(|it| self.nop_count(it).is_none()) {
                continue;
            }
            let spot = |it: &Instruction| self.debug()?.spot(it.address);
            let placed = Vec::from_iter(code.iter().map(|it| (it, spot(it))));
            let aligned = self.aligned_targets(code.iter());
            for row in placed.chunk_by(|a, b| a.1 == b.1) {
                self.judge_row(row, &aligned, &mut texts, &mut nops);
            }
        }
        nops
    }

    /// The targets of branches that the compiler may have aligned.
    fn aligned_targets<'a>(&self, code: impl Iterator<Item = &'a Instruction>) -> HashSet<u64> {
        let aligns = (self.architecture()).is_some_and(|it| it.generation >= Generation::Gfx10);
        let target = |it: &Instruction| match it.op {
            Op::Jump(to) | Op::Branch(to) if aligns && to % LOOP_ALIGNMENT == 0 => Some(to),
            _ => None,
        };
        code.filter_map(target).collect()
    }

    fn judge_row(
        &self,
        row: &[(&Instruction, Option<Spot>)],
        aligned: &HashSet<u64>,
        texts: &mut Texts,
        nops: &mut Nops,
    ) {
        let counts = Vec::from_iter(row.iter().map(|it| self.nop_count(it.0)));
        let mut start = 0;
        for run in counts.chunk_by(|a, b| a.is_some() == b.is_some()) {
            for (index, &count) in (start..).zip(run.iter().flatten()) {
                let (address, spot) = (row[index].0.address, row[index].1.as_ref());
                let standing = Standing {
                    count,
                    has_before: start > 0,
                    has_after: start + run.len() < row.len(),
                    run: run.len(),
                    place: index - start,
                    may_pad: count == 0 && aligned.contains(&row[start + run.len() - 1].0.end()),
                    starts_row: self.is_statement_start(address),
                };
                match author(spot, &standing, texts) {
                    _ if self.site_at(address).is_some() => {}
                    Author::Source => nops.written.push(address),
                    Author::Unknown(why) => nops.candidates.push((address, why)),
                    Author::Compiler => {}
                }
            }
            start += run.len();
        }
    }
}

fn author(spot: Option<&Spot>, nop: &Standing, texts: &mut Texts) -> Author {
    let Some(spot) = spot else {
        return Author::Unknown("the code has no line table (compile it with -g)".into());
    };
    let line = SourceLine {
        file: spot.file.clone(),
        line: spot.line,
    };
    if [".s", ".S", ".asm"]
        .iter()
        .any(|it| spot.file.ends_with(it))
    {
        // Each instruction has a row of its own, which the padding of `.p2align` continues.
        return match nop.starts_row {
            true => Author::Source,
            false => Author::Compiler,
        };
    }
    if line.is_library() || (spot.line == 0 && (nop.has_after || nop.may_pad)) {
        return Author::Compiler;
    }
    if spot.line == 0 {
        return Author::Unknown("the compiler merged several lines".into());
    }
    let mixed = || Author::Unknown(format!("{line} has both inline assembly and other code"));
    match texts.statement(spot) {
        Err(why) => Author::Unknown(why),
        Ok(Statement::Assembly(written) | Statement::Beside(written))
            if nop.may_pad && nop.place >= written.counts.len() =>
        {
            Author::Unknown(format!(
                "what follows {line} may be the padding before a loop"
            ))
        }
        Ok(Statement::Opaque) if !nop.has_after && !nop.may_pad => Author::Unknown(format!(
            "{line} uses a macro whose definition was not found"
        )),
        Ok(Statement::Opaque | Statement::Plain) => Author::Compiler,
        Ok(Statement::Assembly(written)) if !written.may_have(nop.count) => Author::Compiler,
        // The compiler can put one before a statement, for its operands, but none inside it.
        Ok(Statement::Assembly(written)) if written.is_alone => {
            if nop.has_before || !written.has_operands || nop.run == written.leading {
                Author::Source
            } else if written.leading == 0 {
                Author::Compiler
            } else {
                Author::Unknown(format!("the operands at {line} may need an s_nop too"))
            }
        }
        Ok(Statement::Beside(written)) if nop.has_after || !written.may_have(nop.count) => {
            Author::Compiler
        }
        Ok(Statement::Assembly(written) | Statement::Beside(written)) => {
            match !nop.has_after && nop.run <= written.counts.len() {
                true => Author::Source,
                false => mixed(),
            }
        }
    }
}
