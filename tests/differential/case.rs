//! Runs short pieces of assembly on each architecture that has them, and on each SIMD path.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};

use softgpu_isa::{Arch, Instruction, Simd, Target};

use crate::machine::Machine;
use crate::spelling::spell;
use crate::{
    common, control, cross_lane, float, gfx950, integer, llvm, matrix, memory, rdna, scalar,
    scalar_float, scaled,
};

pub struct Case {
    /// Instructions, separated by `;`.
    source: String,
    rounds: u32,
    /// What it is for, where others accept the same text and differ.
    suits: Box<dyn Fn(Target) -> bool>,
    check: Box<dyn Fn(&mut Machine)>,
}

impl Case {
    /// `check` gets a new wave at the start of the code, in each of several rounds.
    pub fn random(
        source: impl Into<String>,
        rounds: u32,
        check: impl Fn(&mut Machine) + 'static,
    ) -> Self {
        Self {
            source: source.into(),
            rounds: rounds * crate::scale(),
            suits: Box::new(|_| true),
            check: Box::new(check),
        }
    }

    pub fn once(source: impl Into<String>, check: impl Fn(&mut Machine) + 'static) -> Self {
        Self {
            rounds: 1,
            ..Self::random(source, 1, check)
        }
    }

    pub fn only(self, suits: impl Fn(Target) -> bool + 'static) -> Self {
        Self {
            suits: Box::new(suits),
            ..self
        }
    }

    pub fn only_on(self, arch: Arch) -> Self {
        self.only(move |target| target.arch == arch)
    }

    fn lines(&self) -> impl Iterator<Item = &str> {
        self.source.split(';').map(str::trim)
    }
}

/// The words of each line of each case that suits `target`, and that LLVM accepts for it.
fn assemble(target: Target, cases: &[Case]) -> Vec<(&Case, Vec<Vec<u32>>)> {
    let cases: Vec<_> = cases.iter().filter(|case| (case.suits)(target)).collect();
    let lines = cases.iter().flat_map(|case| case.lines());
    let lines: Vec<_> = lines.map(|line| spell(target, line)).collect();
    let mut words = llvm::assemble_each(target, &lines).into_iter();
    let mut own = |case: &Case| {
        let own: Vec<_> = words.by_ref().take(case.lines().count()).collect();
        own.into_iter().collect::<Option<Vec<_>>>()
    };
    cases
        .into_iter()
        .filter_map(|case| Some((case, own(case)?)))
        .collect()
}

/// Each target with each SIMD path. The short form gives the targets the paths in turn.
pub fn machines() -> impl Iterator<Item = (Target, Vec<Simd>)> {
    Target::all().enumerate().map(|(index, target)| {
        let paths = Simd::available()
            .into_iter()
            .rev()
            .cycle()
            .skip(index % 3 / 2);
        (
            target,
            paths
                .take(common::scale(1, Simd::available().len()))
                .collect(),
        )
    })
}

pub fn check_all(cases: &[Case]) {
    let mut failed = BTreeSet::new();
    let mut unassembled: BTreeSet<_> = cases.iter().map(|case| &case.source).collect();
    for (seed, (target, paths)) in (0..).zip(machines()) {
        let assembled = assemble(target, cases);
        for simd in paths {
            let mut machine = Machine::new(target, simd, 2 * seed + simd as u64);
            for (case, words) in &assembled {
                unassembled.remove(&case.source);
                let all_rounds = || {
                    for _ in 0..case.rounds {
                        machine.load(&words.concat());
                        (case.check)(&mut machine);
                    }
                };
                if catch_unwind(AssertUnwindSafe(all_rounds)).is_err() {
                    eprintln!("that was `{}` on {target:?}, {simd:?}", case.source);
                    failed.insert(&case.source);
                }
            }
        }
    }
    assert!(
        failed.is_empty() && unassembled.is_empty(),
        "wrong: {failed:#?}\nLLVM rejects: {unassembled:#?}"
    );
}

#[test]
fn every_implemented_opcode_has_a_case() {
    let tables = [
        control::cases,
        cross_lane::cases,
        float::cases,
        gfx950::cases,
        integer::cases,
        matrix::cases,
        memory::cases,
        rdna::cases,
        scalar::cases,
        scalar_float::cases,
        scaled::cases,
    ];
    let cases: Vec<_> = tables.into_iter().flat_map(|table| table()).collect();
    let mut untested = BTreeSet::new();
    for arch in Arch::ALL {
        let implemented = arch.opcodes().filter(|&(_, runs)| runs);
        untested.extend(implemented.map(|(name, _)| (arch.name(), name)));
    }
    for target in Target::all() {
        for words in assemble(target, &cases).iter().flat_map(|(_, lines)| lines) {
            let name = Instruction::decode(target, words).map_or("", |known| known.mnemonic());
            untested.remove(&(target.arch.name(), name));
        }
    }
    assert!(untested.is_empty(), "{untested:?}");
}
