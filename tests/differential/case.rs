//! Runs short pieces of assembly on each architecture that has them, and on each SIMD path.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};

use softgpu_isa::{Arch, Simd};

use crate::machine::Machine;
use crate::{control, cross_lane, decoding, float, gfx950, integer, llvm, matrix, memory, scalar};

pub struct Case {
    /// Instructions, separated by `;`.
    source: String,
    rounds: u32,
    /// The one architecture that it is for, if others accept the same text and differ.
    only: Option<Arch>,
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
            only: None,
            check: Box::new(check),
        }
    }

    pub fn once(source: impl Into<String>, check: impl Fn(&mut Machine) + 'static) -> Self {
        Self {
            rounds: 1,
            ..Self::random(source, 1, check)
        }
    }

    pub fn only_on(self, arch: Arch) -> Self {
        Self {
            only: Some(arch),
            ..self
        }
    }

    fn lines(&self) -> impl Iterator<Item = &str> {
        self.source.split(';').map(str::trim)
    }
}

/// The words of each case that LLVM accepts for `arch`.
fn assemble(arch: Arch, cases: &[Case]) -> Vec<Option<Vec<u32>>> {
    let spell = |line: &str| match arch {
        Arch::Gfx942 | Arch::Gfx950 if !line.starts_with("s_") => line.replace(" glc", " sc0"),
        _ => line.to_owned(),
    };
    let lines: Vec<_> = cases.iter().flat_map(Case::lines).map(spell).collect();
    let mut words = llvm::assemble_each(arch, &lines).into_iter();
    let join = |case: &Case| {
        let own: Vec<_> = words.by_ref().take(case.lines().count()).collect();
        let own = own.into_iter().collect::<Option<Vec<_>>>()?;
        case.only
            .is_none_or(|only| only == arch)
            .then(|| own.concat())
    };
    cases.iter().map(join).collect()
}

pub fn check_all(cases: &[Case]) {
    let mut failed = BTreeSet::new();
    let mut unassembled: BTreeSet<_> = cases.iter().map(|case| &case.source).collect();
    for arch in Arch::ALL {
        let assembled = assemble(arch, cases);
        for simd in Simd::available() {
            let mut machine = Machine::new(arch, simd, 2 * arch as u64 + simd as u64);
            for (case, words) in cases.iter().zip(&assembled) {
                let Some(words) = words else { continue };
                unassembled.remove(&case.source);
                let all_rounds = || {
                    for _ in 0..case.rounds {
                        machine.load(words);
                        (case.check)(&mut machine);
                    }
                };
                if catch_unwind(AssertUnwindSafe(all_rounds)).is_err() {
                    eprintln!("that was `{}` on {arch:?}, {simd:?}", case.source);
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
        scalar::cases,
    ];
    let cases: Vec<_> = tables.into_iter().flat_map(|table| table()).collect();
    for arch in Arch::ALL {
        let mut untested = decoding::implemented(arch);
        for (case, _) in cases
            .iter()
            .zip(assemble(arch, &cases))
            .filter(|(_, words)| words.is_some())
        {
            for line in case.lines() {
                untested.remove(llvm::mnemonic(line));
            }
        }
        assert!(untested.is_empty(), "{arch:?}: {untested:?}");
    }
}
