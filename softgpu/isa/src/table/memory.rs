//! Scalar memory, LDS, and flat, global, scratch and buffer memory.

use super::atomic::{
    ADD, ADD_BF16X2, ADD_F16X2, ADD_F32, ADD_F32_FLUSHING, ADD_F64, AND, DEC, FCMPST, FMAX, FMIN,
    INC, OR, SMAX, SMIN, SUB, SWAP, UMAX, UMIN, XOR, atomic, both,
};
use super::{ALL, GFX90A, GFX942, GFX950, ONLY_GFX942, Op, Space, Table};
use crate::GwsOp;
use crate::arch::Set;
use crate::transfer::{AtomicFn, Part, Transfer, load, narrow_load, store, store_high};

#[derive(Clone, Copy)]
pub(crate) enum Smem {
    /// The base is a buffer descriptor if `buffer`, and otherwise an address.
    Access {
        transfer: Transfer,
        buffer: bool,
    },
    /// A write-back or invalidation of the scalar cache.
    Fence,
    ShaderClock,
    RealTime,
}

#[derive(Clone, Copy)]
pub(crate) enum Ds {
    /// `returns` is for atomics.
    Access {
        transfer: Transfer,
        returns: bool,
    },
    /// Two accesses, whose offsets count in `stride` elements.
    Pair {
        transfer: Transfer,
        stride: u8,
    },
    /// The address is M0, the offset, and four bytes for each lane.
    ByLane(Transfer),
    /// Adds `step` for each active lane to a counter, and returns its old value.
    Count {
        step: i8,
    },
    /// A load of 64 bits whose halves are then transposed between lanes.
    TransposeHalves,
    Swizzle,
    Permute,
    BackwardPermute,
    Gws {
        op: GwsOp,
        has_data: bool,
    },
    Nothing,
}

/// Name and operand count of the integer atomics outside LDS, in opcode order.
#[rustfmt::skip]
static ATOMICS: [(&str, u8, [AtomicFn; 2]); 13] = [
    ("swap", 1, SWAP),
    ("cmpswap", 2, both(|old, new, expected| if old == expected { new } else { old })),
    ("add", 1, ADD),
    ("sub", 1, SUB),
    ("smin", 1, SMIN),
    ("umin", 1, UMIN),
    ("smax", 1, SMAX),
    ("umax", 1, UMAX),
    ("and", 1, AND),
    ("or", 1, OR),
    ("xor", 1, XOR),
    ("inc", 1, INC),
    ("dec", 1, DEC),
];

/// The loads and stores that flat, global, scratch and buffer memory share, from opcode 16.
static LOADS_AND_STORES: [(&str, Transfer); 22] = [
    ("load_ubyte", load(1)),
    ("load_sbyte", narrow_load(1, true, Part::Whole)),
    ("load_ushort", load(2)),
    ("load_sshort", narrow_load(2, true, Part::Whole)),
    ("load_dword", load(4)),
    ("load_dwordx2", load(8)),
    ("load_dwordx3", load(12)),
    ("load_dwordx4", load(16)),
    ("store_byte", store(1)),
    ("store_byte_d16_hi", store_high(1)),
    ("store_short", store(2)),
    ("store_short_d16_hi", store_high(2)),
    ("store_dword", store(4)),
    ("store_dwordx2", store(8)),
    ("store_dwordx3", store(12)),
    ("store_dwordx4", store(16)),
    ("load_ubyte_d16", narrow_load(1, false, Part::Low)),
    ("load_ubyte_d16_hi", narrow_load(1, false, Part::High)),
    ("load_sbyte_d16", narrow_load(1, true, Part::Low)),
    ("load_sbyte_d16_hi", narrow_load(1, true, Part::High)),
    ("load_short_d16", narrow_load(2, false, Part::Low)),
    ("load_short_d16_hi", narrow_load(2, false, Part::High)),
];

type FloatAtomic = (Set, &'static [Space], u16, &'static str, Transfer);

#[rustfmt::skip]
static FLOAT_ATOMICS: &[FloatAtomic] = {
    use Space::{Flat, Global, Mubuf};
    &[
        (GFX90A, &[Global, Mubuf], 77, "add_f32", ADD_F32_FLUSHING),
        (GFX942, &[Flat, Global, Mubuf], 77, "add_f32", ADD_F32),
        (ALL, &[Global, Mubuf], 78, "pk_add_f16", ADD_F16X2),
        (GFX942, &[Flat], 78, "pk_add_f16", ADD_F16X2),
        (ALL, &[Flat, Global, Mubuf], 79, "add_f64", ADD_F64),
        (ALL, &[Flat, Global, Mubuf], 80, "min_f64", atomic(8, 1, FMIN[1])),
        (ALL, &[Flat, Global, Mubuf], 81, "max_f64", atomic(8, 1, FMAX[1])),
        (GFX942, &[Flat, Global], 82, "pk_add_bf16", ADD_BF16X2),
        (GFX950, &[Mubuf], 82, "pk_add_bf16", ADD_BF16X2),
    ]
};

/// LDS atomics that come in four forms: the opcode's bit 5 returns the old value, and bit 6 makes
/// it 64 bits wide.
#[rustfmt::skip]
static DS_ATOMICS: &[(u16, &str, &str, u8, [AtomicFn; 2])] = &[
    (0, "add", "u", 1, ADD),
    (1, "sub", "u", 1, SUB),
    (2, "rsub", "u", 1, both(|old, x, _| x.wrapping_sub(old))),
    (3, "inc", "u", 1, INC),
    (4, "dec", "u", 1, DEC),
    (5, "min", "i", 1, SMIN),
    (6, "max", "i", 1, SMAX),
    (7, "min", "u", 1, UMIN),
    (8, "max", "u", 1, UMAX),
    (9, "and", "b", 1, AND),
    (10, "or", "b", 1, OR),
    (11, "xor", "b", 1, XOR),
    (12, "mskor", "b", 2, both(|old, mask, bits| old & !mask | bits)),
    (16, "cmpst", "b", 2, both(|old, expected, new| if old == expected { new } else { old })),
    (17, "cmpst", "f", 2, FCMPST),
    (18, "min", "f", 1, FMIN),
    (19, "max", "f", 1, FMAX),
];

const fn access(transfer: Transfer) -> Ds {
    Ds::Access {
        transfer,
        returns: false,
    }
}

const fn returning(transfer: Transfer) -> Ds {
    Ds::Access {
        transfer,
        returns: true,
    }
}

const fn pair(transfer: Transfer, stride: u8) -> Ds {
    Ds::Pair { transfer, stride }
}

const fn gws(op: GwsOp, has_data: bool) -> Ds {
    Ds::Gws { op, has_data }
}

#[rustfmt::skip]
static DS: &[(Set, u16, &str, Ds)] = &[
    (ALL, 13, "ds_write_b32", access(store(4))),
    (ALL, 14, "ds_write2_b32", pair(store(4), 1)),
    (ALL, 15, "ds_write2st64_b32", pair(store(4), 64)),
    (ALL, 20, "ds_nop", Ds::Nothing),
    (ALL, 21, "ds_add_f32", access(ADD_F32)),
    (GFX942, 23, "ds_pk_add_f16", access(ADD_F16X2)),
    (GFX942, 24, "ds_pk_add_bf16", access(ADD_BF16X2)),
    (ALL, 29, "ds_write_addtid_b32", Ds::ByLane(store(4))),
    (ALL, 30, "ds_write_b8", access(store(1))),
    (ALL, 31, "ds_write_b16", access(store(2))),
    (ALL, 45, "ds_wrxchg_rtn_b32", returning(atomic(4, 1, SWAP[0]))),
    (ALL, 46, "ds_wrxchg2_rtn_b32", pair(atomic(4, 1, SWAP[0]), 1)),
    (ALL, 47, "ds_wrxchg2st64_rtn_b32", pair(atomic(4, 1, SWAP[0]), 64)),
    (ALL, 52, "ds_wrap_rtn_b32", returning(atomic(4, 2, |old, x, y| if old >= x { old - x } else { old + y }))),
    (ALL, 53, "ds_add_rtn_f32", returning(ADD_F32)),
    (ALL, 54, "ds_read_b32", access(load(4))),
    (ALL, 55, "ds_read2_b32", pair(load(4), 1)),
    (ALL, 56, "ds_read2st64_b32", pair(load(4), 64)),
    (ALL, 57, "ds_read_i8", access(narrow_load(1, true, Part::Whole))),
    (ALL, 58, "ds_read_u8", access(load(1))),
    (ALL, 59, "ds_read_i16", access(narrow_load(2, true, Part::Whole))),
    (ALL, 60, "ds_read_u16", access(load(2))),
    (ALL, 61, "ds_swizzle_b32", Ds::Swizzle),
    (ALL, 62, "ds_permute_b32", Ds::Permute),
    (ALL, 63, "ds_bpermute_b32", Ds::BackwardPermute),
    (ALL, 77, "ds_write_b64", access(store(8))),
    (ALL, 78, "ds_write2_b64", pair(store(8), 1)),
    (ALL, 79, "ds_write2st64_b64", pair(store(8), 64)),
    (ALL, 84, "ds_write_b8_d16_hi", access(store_high(1))),
    (ALL, 85, "ds_write_b16_d16_hi", access(store_high(2))),
    (ALL, 86, "ds_read_u8_d16", access(narrow_load(1, false, Part::Low))),
    (ALL, 87, "ds_read_u8_d16_hi", access(narrow_load(1, false, Part::High))),
    (ALL, 88, "ds_read_i8_d16", access(narrow_load(1, true, Part::Low))),
    (ALL, 89, "ds_read_i8_d16_hi", access(narrow_load(1, true, Part::High))),
    (ALL, 90, "ds_read_u16_d16", access(narrow_load(2, false, Part::Low))),
    (ALL, 91, "ds_read_u16_d16_hi", access(narrow_load(2, false, Part::High))),
    (ALL, 92, "ds_add_f64", access(ADD_F64)),
    (ALL, 109, "ds_wrxchg_rtn_b64", returning(atomic(8, 1, SWAP[1]))),
    (ALL, 110, "ds_wrxchg2_rtn_b64", pair(atomic(8, 1, SWAP[1]), 1)),
    (ALL, 111, "ds_wrxchg2st64_rtn_b64", pair(atomic(8, 1, SWAP[1]), 64)),
    (ALL, 118, "ds_read_b64", access(load(8))),
    (ALL, 119, "ds_read2_b64", pair(load(8), 1)),
    (ALL, 120, "ds_read2st64_b64", pair(load(8), 64)),
    (ALL, 124, "ds_add_rtn_f64", returning(ADD_F64)),
    (ALL, 152, "ds_gws_sema_release_all", gws(GwsOp::SemaReleaseAll, false)),
    (ALL, 153, "ds_gws_init", gws(GwsOp::Init, true)),
    (ALL, 154, "ds_gws_sema_v", gws(GwsOp::SemaV, false)),
    (ALL, 155, "ds_gws_sema_br", gws(GwsOp::SemaBr, true)),
    (ALL, 156, "ds_gws_sema_p", gws(GwsOp::SemaP, false)),
    (ALL, 157, "ds_gws_barrier", gws(GwsOp::Barrier, true)),
    (ALL, 182, "ds_read_addtid_b32", Ds::ByLane(load(4))),
    (GFX942, 183, "ds_pk_add_rtn_f16", returning(ADD_F16X2)),
    (GFX942, 184, "ds_pk_add_rtn_bf16", returning(ADD_BF16X2)),
    (ALL, 189, "ds_consume", Ds::Count { step: -1 }),
    (ALL, 190, "ds_append", Ds::Count { step: 1 }),
    (ALL, 222, "ds_write_b96", access(store(12))),
    (ALL, 223, "ds_write_b128", access(store(16))),
    (GFX950, 227, "ds_read_b64_tr_b16", Ds::TransposeHalves),
    (ALL, 254, "ds_read_b96", access(load(12))),
    (ALL, 255, "ds_read_b128", access(load(16))),
];

static CONTROL: &[(Set, Space, u16, &str, Op)] = &[
    (ALL, Space::Smem, 32, "s_dcache_inv", Op::Smem(Smem::Fence)),
    (ALL, Space::Smem, 33, "s_dcache_wb", Op::Smem(Smem::Fence)),
    (
        ALL,
        Space::Smem,
        34,
        "s_dcache_inv_vol",
        Op::Smem(Smem::Fence),
    ),
    (
        ALL,
        Space::Smem,
        35,
        "s_dcache_wb_vol",
        Op::Smem(Smem::Fence),
    ),
    (
        ALL,
        Space::Smem,
        36,
        "s_memtime",
        Op::Smem(Smem::ShaderClock),
    ),
    (
        ALL,
        Space::Smem,
        37,
        "s_memrealtime",
        Op::Smem(Smem::RealTime),
    ),
    (ALL, Space::Mubuf, 40, "buffer_wbl2", Op::Fence),
    (GFX90A, Space::Mubuf, 41, "buffer_invl2", Op::Fence),
    (GFX942, Space::Mubuf, 41, "buffer_inv", Op::Fence),
    (GFX90A, Space::Mubuf, 62, "buffer_wbinvl1", Op::Fence),
    (ONLY_GFX942, Space::Mubuf, 62, "buffer_wbinvl1", Op::Fence),
    (GFX90A, Space::Mubuf, 63, "buffer_wbinvl1_vol", Op::Fence),
    (
        ONLY_GFX942,
        Space::Mubuf,
        63,
        "buffer_wbinvl1_vol",
        Op::Fence,
    ),
];

pub(super) fn add_rows(table: &mut Table) {
    add_scalar_rows(table);
    add_vector_rows(table);
    for &(set, space, opcode, name, op) in CONTROL {
        table.add(set, space, opcode, &[name], op);
    }
    for &(set, opcode, name, ds) in DS {
        table.add(set, Space::Ds, opcode, &[name], Op::Ds(ds));
    }
    for &(opcode, name, kind, operands, apply) in DS_ATOMICS {
        for form in 0..4 {
            let (returns, wide) = (form & 1 == 1, usize::from(form / 2));
            let transfer = atomic(4 << wide, operands, apply[wide]);
            let name = [
                "ds_",
                name,
                if returns { "_rtn_" } else { "_" },
                kind,
                ["32", "64"][wide],
            ];
            let op = Op::Ds(Ds::Access { transfer, returns });
            table.add(ALL, Space::Ds, opcode + 32 * form, &name, op);
        }
    }
}

fn add_scalar_rows(table: &mut Table) {
    for (prefix, buffer, [loads, stores, atomics]) in [
        ("s_", false, [0, 16, 128]),
        ("s_buffer_", true, [8, 24, 64]),
    ] {
        let op = |transfer| Op::Smem(Smem::Access { transfer, buffer });
        for (log, suffix) in (0..).zip(["", "x2", "x4", "x8", "x16"]) {
            let name = [prefix, "load_dword", suffix];
            table.add(ALL, Space::Smem, loads + log, &name, op(load(4 << log)));
            if log <= 2 {
                let name = [prefix, "store_dword", suffix];
                table.add(ALL, Space::Smem, stores + log, &name, op(store(4 << log)));
            }
        }
        add_integer_atomics(table, Space::Smem, atomics, prefix, &op);
    }
}

fn add_vector_rows(table: &mut Table) {
    use Space::{Flat, Global, Mubuf, Scratch};
    for (opcode, words, bytes) in [(125, "x4", 16), (126, "x3", 12)] {
        let name = ["global_load_lds_dword", words];
        table.add(GFX950, Global, opcode, &name, Op::LoadToLds(load(bytes)));
    }
    for (space, prefix) in [
        (Flat, "flat_"),
        (Global, "global_"),
        (Scratch, "scratch_"),
        (Mubuf, "buffer_"),
    ] {
        for (opcode, &(name, transfer)) in (16..).zip(&LOADS_AND_STORES) {
            table.add(ALL, space, opcode, &[prefix, name], Op::Memory(transfer));
            if matches!(space, Global | Scratch) && opcode <= 20 {
                let name = [prefix, "load_lds", name.trim_start_matches("load")];
                table.add(GFX942, space, opcode + 22, &name, Op::LoadToLds(transfer));
            }
        }
        if space != Scratch {
            add_integer_atomics(table, space, 64, prefix, &Op::Memory);
        }
        for &(set, spaces, opcode, name, transfer) in FLOAT_ATOMICS {
            if spaces.contains(&space) {
                table.add(
                    set,
                    space,
                    opcode,
                    &[prefix, "atomic_", name],
                    Op::Memory(transfer),
                );
            }
        }
    }
}

fn add_integer_atomics(
    table: &mut Table,
    space: Space,
    first: u16,
    prefix: &str,
    op: &dyn Fn(Transfer) -> Op,
) {
    for (opcode, &(name, operands, [narrow, wide])) in (first..).zip(&ATOMICS) {
        let parts = [prefix, "atomic_", name, "_x2"];
        table.add(
            ALL,
            space,
            opcode,
            &parts[..3],
            op(atomic(4, operands, narrow)),
        );
        table.add(
            ALL,
            space,
            opcode + 32,
            &parts,
            op(atomic(8, operands, wide)),
        );
    }
}
