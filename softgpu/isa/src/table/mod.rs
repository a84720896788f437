//! What each opcode means. A meaning is written once, under the name that LLVM gives it, and an
//! architecture's file in `opcodes/` says which names it has and what their numbers are.
//!
//! An opcode that has no meaning here still has a row, so that it fails by name.

mod atomic;
pub(crate) mod compare;
pub(crate) mod float;
pub(crate) mod float8;
pub(crate) mod float_kernels;
mod float_ops;
pub(crate) mod integer;
pub(crate) mod matrix;
pub(crate) mod memory;
mod names;
pub(crate) mod scalar;
pub(crate) mod scaled;
pub(crate) mod vector;
pub(crate) mod wmma;

use std::collections::HashMap;
use std::sync::OnceLock;

use crate::arch::{Arch, Facts};
use crate::transfer::Transfer;

/// Declares the opcode spaces, with the words for them in `opcodes/`.
macro_rules! spaces {
    ($($variant:ident $word:literal,)*) => {
        /// An opcode space.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Space {
            $($variant,)*
        }

        const SPACES: &[&str] = &[$($word),*];
    };
}

spaces! {
    Sop2 "sop2", Sopk "sopk", Sop1 "sop1", Sopc "sopc", Sopp "sopp", Smem "smem",
    Vop2 "vop2", Vop1 "vop1", Vopc "vopc", Vop3 "vop3", Vop3p "vop3p", Vopd "vopd", Scaled "scaled",
    Ds "ds", Flat "flat", Scratch "scratch", Global "global", Mubuf "mubuf", Mtbuf "mtbuf",
    Mimg "mimg", Sample "sample", Interp "interp", LdsDirect "ldsdir", Export "exp",
}

#[derive(Clone, Copy)]
pub(crate) enum Op {
    Scalar(&'static scalar::Scalar),
    Smem(memory::Smem),
    Vector(vector::Vector),
    Matrix(matrix::Matrix),
    Wmma(wmma::Wmma),
    Ds(memory::Ds),
    /// A flat, global, scratch or buffer access.
    Memory(Transfer),
    /// A global access at four bytes for each lane.
    ByLane(Transfer),
    /// A load whose result goes to LDS.
    LoadToLds(Transfer),
    /// A write-back or invalidation of a vector cache.
    Fence,
    /// It exists to raise the illegal instruction exception.
    Illegal,
    Missing,
}

pub(crate) struct Row {
    pub(crate) name: &'static str,
    pub(crate) op: Op,
}

/// The rows of one architecture.
pub(crate) struct Table {
    rows: Vec<Row>,
    /// The row of each opcode, by space.
    places: [Vec<Option<u16>>; SPACES.len()],
}

impl Table {
    pub(crate) fn of(arch: Arch) -> &'static Self {
        static TABLES: [OnceLock<Table>; Arch::ALL.len()] =
            [const { OnceLock::new() }; Arch::ALL.len()];
        TABLES[arch as usize].get_or_init(|| Self::new(arch.facts()))
    }

    fn new(facts: &'static Facts) -> Self {
        let meanings = Meanings::new(facts);
        let (mut rows, mut places) = (Vec::new(), [const { Vec::new() }; SPACES.len()]);
        for line in facts.opcodes.lines().filter(|line| !line.starts_with('#')) {
            let mut words = line.split(' ');
            let name = words.next().unwrap_or(line);
            for word in words {
                let place = word.split_once(':').and_then(|(space, opcode)| {
                    let space = SPACES.iter().position(|known| *known == space)?;
                    Some((space, opcode.parse::<usize>().ok()?))
                });
                let (space, opcode) = place.expect("`cargo xtask opcodes` writes SPACE:NUMBER");
                let space = &mut places[space];
                space.resize(space.len().max(opcode + 1), None);
                space[opcode] = Some(rows.len() as u16);
            }
            let op = meanings.find(name).unwrap_or(Op::Missing);
            rows.push(Row { name, op });
        }
        Self { rows, places }
    }

    pub(crate) fn get(&self, space: Space, opcode: u32) -> Option<&Row> {
        let row = (*self.places[space as usize].get(opcode as usize)?)?;
        self.rows.get(usize::from(row))
    }
}

impl Arch {
    /// LLVM's name for each opcode, and whether the interpreter executes it.
    pub fn opcodes(self) -> impl Iterator<Item = (&'static str, bool)> {
        let rows = Table::of(self).rows.iter();
        rows.map(|row| (row.name, !matches!(row.op, Op::Missing)))
    }
}

/// Every meaning, as it is on one architecture.
struct Meanings {
    facts: &'static Facts,
    ops: HashMap<String, Op>,
}

impl Meanings {
    fn new(facts: &'static Facts) -> Self {
        let ops = HashMap::with_capacity(2048);
        let mut meanings = Self { facts, ops };
        scalar::add_rows(&mut meanings);
        memory::add_rows(&mut meanings);
        compare::add_rows(&mut meanings);
        matrix::add_rows(&mut meanings);
        wmma::add_rows(&mut meanings);
        let bytes = float8::rows(facts.has_open_floats);
        for &(name, row) in [integer::ROWS, float::ROWS, bytes].into_iter().flatten() {
            meanings.add(&[name], Op::Vector(row));
        }
        for name in ["s_code_end", "v_illegal"] {
            meanings.add(&[name], Op::Illegal);
        }
        meanings
    }

    /// Adds the meaning of the name that is `parts`, joined.
    #[inline(never)]
    fn add(&mut self, parts: &[&str], op: Op) {
        let earlier = self.ops.insert(parts.concat(), op);
        assert!(earlier.is_none(), "{} has two meanings", parts.concat());
    }

    fn find(&self, name: &str) -> Option<Op> {
        if let Some((twin, flags)) = names::vector_twin(name) {
            let Op::Vector(row) = self.find(&twin)? else {
                return None;
            };
            return Some(Op::Vector(row.with(flags)));
        }
        let mut older = names::older(name);
        let own = self.ops.get(name);
        let listed = own.or_else(|| older.find_map(|name| self.ops.get(&name)));
        listed
            .copied()
            .or_else(|| scaled::row(name).map(Op::Vector))
    }
}
