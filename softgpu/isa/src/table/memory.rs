//! Scalar memory, LDS, and flat, global, scratch and buffer memory.

use super::atomic::{
    ADD, ADD_BF16X2, ADD_F16X2, ADD_F32, ADD_F32_FLUSHING, ADD_F64, AND, CMPSWAP, COND_SUB,
    COND_SWAP, DEC, FCMPST, FCMPSWAP, FMAX, FMIN, INC, OR, SMAX, SMIN, SUB, SUB_CLAMP, SWAP, UMAX,
    UMIN, XOR, atomic, both,
};
use super::{Meanings, Op};
use crate::GwsOp;
use crate::transfer::{AtomicFn, Part, Transfer, load, narrow_load, store, store_high};

/// What a scalar access is relative to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Base {
    Address,
    Descriptor,
    /// An address, from which the scalar offset counts 64 bytes at a time.
    Scratch,
    /// Nothing that the instruction names.
    Pc,
}

impl Base {
    pub(crate) fn registers(self) -> usize {
        match self {
            Self::Pc => 0,
            Self::Address | Self::Scratch => 2,
            Self::Descriptor => 4,
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Smem {
    Access {
        transfer: Transfer,
        base: Base,
    },
    /// Advice to a cache or the TLB. They differ only in their operands.
    Probe(Base),
    Prefetch(Base),
    Discard,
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
    /// Inactive lanes are read as zero, unless `reads_inactive`.
    BackwardPermute {
        reads_inactive: bool,
    },
    Gws {
        op: GwsOp,
        has_data: bool,
    },
    Nothing,
}

/// The atomics outside LDS that come in two widths: the name before gfx11, the name since then
/// without the width, and the operand count.
#[rustfmt::skip]
static ATOMICS: &[(&str, &str, u8, [AtomicFn; 2])] = &[
    ("swap", "swap_b", 1, SWAP),
    ("cmpswap", "cmpswap_b", 2, CMPSWAP),
    ("add", "add_u", 1, ADD),
    ("sub", "sub_u", 1, SUB),
    ("smin", "min_i", 1, SMIN),
    ("umin", "min_u", 1, UMIN),
    ("smax", "max_i", 1, SMAX),
    ("umax", "max_u", 1, UMAX),
    ("and", "and_b", 1, AND),
    ("or", "or_b", 1, OR),
    ("xor", "xor_b", 1, XOR),
    ("inc", "inc_u", 1, INC),
    ("dec", "dec_u", 1, DEC),
    ("fcmpswap", "cmpswap_f", 2, FCMPSWAP),
    ("fmin", "min_f", 1, FMIN),
    ("fmax", "max_f", 1, FMAX),
];

/// The other accesses that scalar, flat, global, scratch and buffer memory share, with each of their names.
#[rustfmt::skip]
static ACCESSES: &[(&str, Transfer)] = &[
    ("load_ubyte load_u8", load(1)),
    ("load_sbyte load_i8", narrow_load(1, true, Part::Whole)),
    ("load_ushort load_u16", load(2)),
    ("load_sshort load_i16", narrow_load(2, true, Part::Whole)),
    ("load_dword load_b32", load(4)),
    ("load_dwordx2 load_b64", load(8)),
    ("load_dwordx3 load_b96", load(12)),
    ("load_dwordx4 load_b128", load(16)),
    ("load_dwordx8 load_b256", load(32)),
    ("load_dwordx16 load_b512", load(64)),
    ("store_byte store_b8", store(1)),
    ("store_byte_d16_hi store_d16_hi_b8", store_high(1)),
    ("store_short store_b16", store(2)),
    ("store_short_d16_hi store_d16_hi_b16", store_high(2)),
    ("store_dword store_b32", store(4)),
    ("store_dwordx2 store_b64", store(8)),
    ("store_dwordx3 store_b96", store(12)),
    ("store_dwordx4 store_b128", store(16)),
    ("load_ubyte_d16 load_d16_u8", narrow_load(1, false, Part::Low)),
    ("load_ubyte_d16_hi load_d16_hi_u8", narrow_load(1, false, Part::High)),
    ("load_sbyte_d16 load_d16_i8", narrow_load(1, true, Part::Low)),
    ("load_sbyte_d16_hi load_d16_hi_i8", narrow_load(1, true, Part::High)),
    ("load_short_d16 load_d16_b16", narrow_load(2, false, Part::Low)),
    ("load_short_d16_hi load_d16_hi_b16", narrow_load(2, false, Part::High)),
    ("atomic_csub atomic_csub_u32", SUB_CLAMP),
    ("atomic_cond_sub_u32", COND_SUB),
    ("atomic_pk_add_f16", ADD_F16X2),
    ("atomic_pk_add_bf16", ADD_BF16X2),
    ("atomic_add_f64", ADD_F64),
];

/// LDS atomics that come in two widths, with and without a result.
#[rustfmt::skip]
static DS_ATOMICS: &[(&str, &str, u8, [AtomicFn; 2])] = &[
    ("add", "u", 1, ADD),
    ("sub", "u", 1, SUB),
    ("rsub", "u", 1, both(|old, x, _| x.wrapping_sub(old))),
    ("inc", "u", 1, INC),
    ("dec", "u", 1, DEC),
    ("min", "i", 1, SMIN),
    ("max", "i", 1, SMAX),
    ("min", "u", 1, UMIN),
    ("max", "u", 1, UMAX),
    ("and", "b", 1, AND),
    ("or", "b", 1, OR),
    ("xor", "b", 1, XOR),
    ("mskor", "b", 2, both(|old, mask, bits| old & !mask | bits)),
    ("cmpst", "b", 2, both(|old, expected, new| if old == expected { new } else { old })),
    ("cmpst", "f", 2, FCMPST),
    ("cmpstore", "b", 2, CMPSWAP),
    ("cmpstore", "f", 2, FCMPSWAP),
    ("min", "f", 1, FMIN),
    ("max", "f", 1, FMAX),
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
static DS: &[(&str, Ds)] = &[
    ("ds_write_b32", access(store(4))),
    ("ds_write2_b32", pair(store(4), 1)),
    ("ds_write2st64_b32", pair(store(4), 64)),
    ("ds_nop", Ds::Nothing),
    ("ds_add_f32", access(ADD_F32)),
    ("ds_pk_add_f16", access(ADD_F16X2)),
    ("ds_pk_add_bf16", access(ADD_BF16X2)),
    ("ds_write_addtid_b32", Ds::ByLane(store(4))),
    ("ds_write_b8", access(store(1))),
    ("ds_write_b16", access(store(2))),
    ("ds_wrxchg_rtn_b32", returning(atomic(4, 1, SWAP[0]))),
    ("ds_wrxchg2_rtn_b32", pair(atomic(4, 1, SWAP[0]), 1)),
    ("ds_wrxchg2st64_rtn_b32", pair(atomic(4, 1, SWAP[0]), 64)),
    ("ds_wrap_rtn_b32", returning(atomic(4, 2, |old, x, y| if old >= x { old - x } else { old + y }))),
    ("ds_add_rtn_f32", returning(ADD_F32)),
    ("ds_read_b32", access(load(4))),
    ("ds_read2_b32", pair(load(4), 1)),
    ("ds_read2st64_b32", pair(load(4), 64)),
    ("ds_read_i8", access(narrow_load(1, true, Part::Whole))),
    ("ds_read_u8", access(load(1))),
    ("ds_read_i16", access(narrow_load(2, true, Part::Whole))),
    ("ds_read_u16", access(load(2))),
    ("ds_swizzle_b32", Ds::Swizzle),
    ("ds_permute_b32", Ds::Permute),
    ("ds_bpermute_b32", Ds::BackwardPermute { reads_inactive: false }),
    ("ds_bpermute_fi_b32", Ds::BackwardPermute { reads_inactive: true }),
    ("ds_condxchg32_rtn_b64", returning(COND_SWAP)),
    ("ds_cond_sub_u32", access(COND_SUB)),
    ("ds_cond_sub_rtn_u32", returning(COND_SUB)),
    ("ds_sub_clamp_u32", access(SUB_CLAMP)),
    ("ds_sub_clamp_rtn_u32", returning(SUB_CLAMP)),
    ("ds_write_b64", access(store(8))),
    ("ds_write2_b64", pair(store(8), 1)),
    ("ds_write2st64_b64", pair(store(8), 64)),
    ("ds_write_b8_d16_hi", access(store_high(1))),
    ("ds_write_b16_d16_hi", access(store_high(2))),
    ("ds_read_u8_d16", access(narrow_load(1, false, Part::Low))),
    ("ds_read_u8_d16_hi", access(narrow_load(1, false, Part::High))),
    ("ds_read_i8_d16", access(narrow_load(1, true, Part::Low))),
    ("ds_read_i8_d16_hi", access(narrow_load(1, true, Part::High))),
    ("ds_read_u16_d16", access(narrow_load(2, false, Part::Low))),
    ("ds_read_u16_d16_hi", access(narrow_load(2, false, Part::High))),
    ("ds_add_f64", access(ADD_F64)),
    ("ds_wrxchg_rtn_b64", returning(atomic(8, 1, SWAP[1]))),
    ("ds_wrxchg2_rtn_b64", pair(atomic(8, 1, SWAP[1]), 1)),
    ("ds_wrxchg2st64_rtn_b64", pair(atomic(8, 1, SWAP[1]), 64)),
    ("ds_read_b64", access(load(8))),
    ("ds_read2_b64", pair(load(8), 1)),
    ("ds_read2st64_b64", pair(load(8), 64)),
    ("ds_add_rtn_f64", returning(ADD_F64)),
    ("ds_gws_sema_release_all", gws(GwsOp::SemaReleaseAll, false)),
    ("ds_gws_init", gws(GwsOp::Init, true)),
    ("ds_gws_sema_v", gws(GwsOp::SemaV, false)),
    ("ds_gws_sema_br", gws(GwsOp::SemaBr, true)),
    ("ds_gws_sema_p", gws(GwsOp::SemaP, false)),
    ("ds_gws_barrier", gws(GwsOp::Barrier, true)),
    ("ds_read_addtid_b32", Ds::ByLane(load(4))),
    ("ds_pk_add_rtn_f16", returning(ADD_F16X2)),
    ("ds_pk_add_rtn_bf16", returning(ADD_BF16X2)),
    ("ds_consume", Ds::Count { step: -1 }),
    ("ds_append", Ds::Count { step: 1 }),
    ("ds_write_b96", access(store(12))),
    ("ds_write_b128", access(store(16))),
    ("ds_read_b64_tr_b16", Ds::TransposeHalves),
    ("ds_read_b96", access(load(12))),
    ("ds_read_b128", access(load(16))),
];

/// The instructions that move no data, with each of their names.
#[rustfmt::skip]
static CONTROL: &[(&str, Op)] = &[
    ("s_dcache_inv s_dcache_wb s_dcache_inv_vol s_dcache_wb_vol s_gl1_inv", Op::Smem(Smem::Fence)),
    ("s_memtime", Op::Smem(Smem::ShaderClock)),
    ("s_memrealtime", Op::Smem(Smem::RealTime)),
    ("s_atc_probe", Op::Smem(Smem::Probe(Base::Address))),
    ("s_atc_probe_buffer", Op::Smem(Smem::Probe(Base::Descriptor))),
    ("s_dcache_discard s_dcache_discard_x2", Op::Smem(Smem::Discard)),
    ("s_prefetch_inst s_prefetch_data", Op::Smem(Smem::Prefetch(Base::Address))),
    ("s_prefetch_inst_pc_rel s_prefetch_data_pc_rel", Op::Smem(Smem::Prefetch(Base::Pc))),
    ("s_buffer_prefetch_data", Op::Smem(Smem::Prefetch(Base::Descriptor))),
    ("buffer_wbl2 buffer_invl2 buffer_inv buffer_wbinvl1 buffer_wbinvl1_vol", Op::Fence),
    ("buffer_gl0_inv buffer_gl1_inv global_inv global_wb global_wbinv", Op::Fence),
];

static BY_LANE: &[(&str, Op)] = &[
    (
        "global_load_dword_addtid global_load_addtid_b32",
        Op::ByLane(load(4)),
    ),
    (
        "global_store_dword_addtid global_store_addtid_b32",
        Op::ByLane(store(4)),
    ),
];

pub(super) fn add_rows(meanings: &mut Meanings) {
    for (prefix, base) in [
        ("s_", Base::Address),
        ("s_buffer_", Base::Descriptor),
        ("s_scratch_", Base::Scratch),
    ] {
        add_accesses(meanings, prefix, &|transfer| {
            Op::Smem(Smem::Access { transfer, base })
        });
    }
    for prefix in ["flat_", "global_", "scratch_", "buffer_"] {
        add_accesses(meanings, prefix, &Op::Memory);
        let add = if meanings.facts.flushes_atomics {
            ADD_F32_FLUSHING
        } else {
            ADD_F32
        };
        meanings.add(&[prefix, "atomic_add_f32"], Op::Memory(add));
    }
    for &(names, transfer) in ACCESSES {
        let size = names.split(' ').find_map(|name| name.strip_prefix("load_"));
        for (prefix, size) in ["global_", "scratch_"]
            .into_iter()
            .zip(size.into_iter().cycle())
        {
            meanings.add(&[prefix, "load_lds_", size], Op::LoadToLds(transfer));
        }
    }
    for &(names, op) in CONTROL.iter().chain(BY_LANE) {
        names.split(' ').for_each(|name| meanings.add(&[name], op));
    }
    for &(name, ds) in DS {
        meanings.add(&[name], Op::Ds(ds));
    }
    for &(name, kind, operands, apply) in DS_ATOMICS {
        for (wide, bits) in ["32", "64"].into_iter().enumerate() {
            for (returns, joint) in [(false, "_"), (true, "_rtn_")] {
                let transfer = atomic(4 << wide, operands, apply[wide]);
                meanings.add(
                    &["ds_", name, joint, kind, bits],
                    Op::Ds(Ds::Access { transfer, returns }),
                );
            }
        }
    }
}

fn add_accesses(meanings: &mut Meanings, prefix: &str, op: &dyn Fn(Transfer) -> Op) {
    for &(names, transfer) in ACCESSES {
        names
            .split(' ')
            .for_each(|name| meanings.add(&[prefix, name], op(transfer)));
    }
    for &(older, newer, operands, apply) in ATOMICS {
        for (wide, (pair, bits)) in [("", "32"), ("_x2", "64")].into_iter().enumerate() {
            let op = op(atomic(4 << wide, operands, apply[wide]));
            meanings.add(&[prefix, "atomic_", older, pair], op);
            meanings.add(&[prefix, "atomic_", newer, bits], op);
        }
    }
}
