//! What each atomic operation does to a value in memory.

use std::cmp::Ordering;

use crate::softfloat::Format;
use crate::transfer::{Atomic, AtomicFn, Transfer};

pub(super) const fn atomic(bytes: u8, operands: u8, apply: AtomicFn) -> Transfer {
    Transfer::Atomic(Atomic {
        bytes,
        operands,
        apply,
        flushing: apply,
    })
}

pub(super) const fn both(apply: AtomicFn) -> [AtomicFn; 2] {
    [apply; 2]
}

fn single(bits: u64) -> f32 {
    f32::from_bits(bits as u32)
}

fn double(bits: u64) -> f64 {
    f64::from_bits(bits)
}

/// Adds each half. The sum of two 16-bit floats rounds the same way through `f64` as directly.
fn add_halves(format: Format, old: u64, x: u64) -> u64 {
    let half = |shift: u32| format.nearest(format.widen(old >> shift) + format.widen(x >> shift));
    half(0) | half(16) << 16
}

/// `x` if it compares with `old` as `wanted`. A NaN loses, and -0 is less than +0.
fn extreme(format: Format, old: u64, x: u64, wanted: Ordering) -> u64 {
    let (kept, offered) = (format.widen(old), format.widen(x));
    let wins = !offered.is_nan() && (kept.is_nan() || offered.total_cmp(&kept) == wanted);
    if wins { x } else { old }
}

fn add_flushing(old: u64, x: u64, _: u64) -> u64 {
    let flush = |value: f32| Format::F32.flush(value.into()) as f32;
    flush(flush(single(old)) + flush(single(x)))
        .to_bits()
        .into()
}

// The 32-bit and 64-bit form of each operation.
pub(super) const SWAP: [AtomicFn; 2] = both(|_, x, _| x);
pub(super) const ADD: [AtomicFn; 2] = both(|old, x, _| old.wrapping_add(x));
pub(super) const SUB: [AtomicFn; 2] = both(|old, x, _| old.wrapping_sub(x));
pub(super) const UMIN: [AtomicFn; 2] = both(|old, x, _| old.min(x));
pub(super) const UMAX: [AtomicFn; 2] = both(|old, x, _| old.max(x));
pub(super) const AND: [AtomicFn; 2] = both(|old, x, _| old & x);
pub(super) const OR: [AtomicFn; 2] = both(|old, x, _| old | x);
pub(super) const XOR: [AtomicFn; 2] = both(|old, x, _| old ^ x);
pub(super) const INC: [AtomicFn; 2] = both(|old, x, _| if old >= x { 0 } else { old + 1 });
pub(super) const DEC: [AtomicFn; 2] =
    both(|old, x, _| if old == 0 || old > x { x } else { old - 1 });
pub(super) const SUB_CLAMP: Transfer = atomic(4, 1, |old, x, _| old.saturating_sub(x));
pub(super) const COND_SUB: Transfer = atomic(4, 1, |old, x, _| old.checked_sub(x).unwrap_or(old));
/// Each word is replaced by the rest of the operand's, if that has its top bit set.
pub(super) const COND_SWAP: Transfer = atomic(8, 1, |old, x, _| {
    let chosen = (x >> 31 & 0x1_0000_0001) * 0xffff_ffff;
    old & !chosen | x & chosen & 0x7fff_ffff_7fff_ffff
});
pub(super) const CMPSWAP: [AtomicFn; 2] =
    both(|old, new, expected| if old == expected { new } else { old });
pub(super) const FCMPSWAP: [AtomicFn; 2] = [
    |old, new, expected| FCMPST[0](old, expected, new),
    |old, new, expected| FCMPST[1](old, expected, new),
];
pub(super) const SMIN: [AtomicFn; 2] = [
    |old, x, _| (old as i32).min(x as i32) as u64,
    |old, x, _| (old as i64).min(x as i64) as u64,
];
pub(super) const SMAX: [AtomicFn; 2] = [
    |old, x, _| (old as i32).max(x as i32) as u64,
    |old, x, _| (old as i64).max(x as i64) as u64,
];
pub(super) const FMIN: [AtomicFn; 2] = [
    |old, x, _| extreme(Format::F32, old, x, Ordering::Less),
    |old, x, _| extreme(Format::F64, old, x, Ordering::Less),
];
pub(super) const FMAX: [AtomicFn; 2] = [
    |old, x, _| extreme(Format::F32, old, x, Ordering::Greater),
    |old, x, _| extreme(Format::F64, old, x, Ordering::Greater),
];
pub(super) const FCMPST: [AtomicFn; 2] = [
    |old, expected, new| {
        if single(old) == single(expected) {
            new
        } else {
            old
        }
    },
    |old, expected, new| {
        if double(old) == double(expected) {
            new
        } else {
            old
        }
    },
];

pub(super) const ADD_F32: Transfer = Transfer::Atomic(Atomic {
    bytes: 4,
    operands: 1,
    apply: |old, x, _| (single(old) + single(x)).to_bits().into(),
    flushing: add_flushing,
});
pub(super) const ADD_F64: Transfer = atomic(8, 1, |old, x, _| (double(old) + double(x)).to_bits());
pub(super) const ADD_F16X2: Transfer = atomic(4, 1, |old, x, _| add_halves(Format::F16, old, x));
pub(super) const ADD_BF16X2: Transfer = atomic(4, 1, |old, x, _| add_halves(Format::BF16, old, x));

/// gfx90a's memory system flushes single-precision denormals, whatever MODE says.
pub(super) const ADD_F32_FLUSHING: Transfer = atomic(4, 1, add_flushing);
