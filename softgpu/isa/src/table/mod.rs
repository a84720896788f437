//! One row for each opcode that LLVM knows: its name, its operands and what it does.
//!
//! An opcode that the interpreter lacks has a row too, so that it fails by name.

mod atomic;
pub(crate) mod compare;
pub(crate) mod float;
mod float8;
pub(crate) mod float_kernels;
mod float_ops;
pub(crate) mod integer;
pub(crate) mod matrix;
pub(crate) mod memory;
mod missing;
pub(crate) mod scalar;
pub(crate) mod vector;

use std::sync::OnceLock;

use crate::arch::{Arch, Set};
use crate::transfer::Transfer;

/// An opcode space. Every vector ALU opcode but the packed ones is filed under its VOP3 number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Space {
    Sop2,
    Sopk,
    Sop1,
    Sopc,
    Sopp,
    Smem,
    Vop3,
    Vop3p,
    Ds,
    Flat,
    Scratch,
    Global,
    Mubuf,
    Mtbuf,
    Mimg,
}

/// The VOP3 number of VOP2 opcode 0.
pub(crate) const VOP2: u16 = 256;
/// The VOP3 number of VOP1 opcode 0.
pub(crate) const VOP1: u16 = 320;

#[derive(Clone, Copy)]
pub(crate) enum Op {
    Scalar(&'static scalar::Scalar),
    Smem(memory::Smem),
    Vector(vector::Vector),
    Matrix(matrix::Matrix),
    Ds(memory::Ds),
    /// A flat, global, scratch or buffer access.
    Memory(Transfer),
    /// A load whose result goes to LDS.
    LoadToLds(Transfer),
    /// A write-back or invalidation of a vector cache.
    Fence,
    Missing,
}

pub(crate) struct Row {
    pub(crate) name: String,
    pub(crate) op: Op,
}

/// The rows of one architecture.
pub(crate) struct Table {
    arch: Arch,
    /// Indexed by space, then opcode.
    rows: [Vec<Option<Row>>; Space::Mimg as usize + 1],
}

impl Table {
    pub(crate) fn of(arch: Arch) -> &'static Self {
        static TABLES: [OnceLock<Table>; Arch::ALL.len()] =
            [const { OnceLock::new() }; Arch::ALL.len()];
        TABLES[arch as usize].get_or_init(|| {
            let mut table = Self {
                arch,
                rows: Default::default(),
            };
            scalar::add_rows(&mut table);
            memory::add_rows(&mut table);
            compare::add_rows(&mut table);
            add_vector_rows(&mut table);
            matrix::add_rows(&mut table);
            missing::add_rows(&mut table);
            table
        })
    }

    pub(crate) fn get(&self, space: Space, opcode: u32) -> Option<&Row> {
        self.rows[space as usize].get(opcode as usize)?.as_ref()
    }

    /// Adds a row, if the architecture has its `set`. The name is `parts`, joined.
    #[inline(never)]
    fn add(&mut self, set: Set, space: Space, opcode: u16, parts: &[&str], op: Op) {
        if !self.arch.facts().sets.contains(&set) {
            return;
        }
        let (rows, opcode) = (&mut self.rows[space as usize], usize::from(opcode));
        rows.resize_with(rows.len().max(opcode + 1), || None);
        let earlier = rows[opcode].replace(Row {
            name: parts.concat(),
            op,
        });
        assert!(earlier.is_none(), "{space:?} {opcode} has two rows");
    }
}

fn add_vector_rows(table: &mut Table) {
    for (space, entries) in [
        (Space::Vop3, integer::ROWS),
        (Space::Vop3, float::ROWS),
        (Space::Vop3, float8::ROWS),
        (Space::Vop3p, integer::PACKED_ROWS),
        (Space::Vop3p, float::PACKED_ROWS),
    ] {
        for &(set, opcode, name, vector) in entries {
            table.add(set, space, opcode, &[name], Op::Vector(vector));
        }
    }
}

const ALL: Set = Set::Common;
const GFX90A: Set = Set::Gfx90a;
const GFX942: Set = Set::Gfx942;
const ONLY_GFX942: Set = Set::OnlyGfx942;
const GFX950: Set = Set::Gfx950;
