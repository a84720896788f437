//! 64-bit integer arithmetic on the halves of a [`Pair`], for lane kernels.

use crate::lane::Pair;

#[inline(always)]
pub(crate) fn shift_left(a: Pair, by: u32) -> Pair {
    let (low, high) = (
        a.low << (by % 32),
        a.high << (by % 32) | a.low >> 1 >> (!by % 32),
    );
    let far = ((by << 26) as i32 >> 31) as u32;
    Pair {
        low: low & !far,
        high: high & !far | low & far,
    }
}

/// The vacated bits come from `fill`, which is all zeros or all ones.
#[inline(always)]
pub(crate) fn shift_right(a: Pair, by: u32, fill: u32) -> Pair {
    let (low, high) = (align(a.high, a.low, by), align(fill, a.high, by));
    let far = ((by << 26) as i32 >> 31) as u32;
    Pair {
        low: low & !far | high & far,
        high: high & !far | fill & far,
    }
}

/// The 32 bits of a pair from bit `by % 32`.
#[inline(always)]
pub(crate) fn align(high: u32, low: u32, by: u32) -> u32 {
    low >> (by % 32) | high << 1 << (!by % 32)
}

/// The carry out of `a + b + carry`, as 0 or 1, given that sum.
#[inline(always)]
pub(crate) fn carry(a: u32, b: u32, sum: u32) -> u32 {
    (a & b | (a | b) & !sum) >> 31
}

/// The sum, and its carry as 0 or 1.
#[inline(always)]
pub(crate) fn add(a: Pair, b: Pair) -> (Pair, u32) {
    let low = a.low.wrapping_add(b.low);
    let high = a
        .high
        .wrapping_add(b.high)
        .wrapping_add((low < a.low).into());
    (Pair { low, high }, carry(a.high, b.high, high))
}

#[inline(always)]
fn halves(bits: u64) -> Pair {
    Pair {
        low: bits as u32,
        high: (bits >> 32) as u32,
    }
}

/// `a * b + c`, and bit 64 of it.
#[inline(always)]
pub(crate) fn multiply_add(a: u32, b: u32, c: Pair) -> (Pair, bool) {
    let product = Pair {
        low: a.wrapping_mul(b),
        ..halves(u64::from(a) * u64::from(b))
    };
    let (sum, carry) = add(product, c);
    (sum, carry != 0)
}

#[inline(always)]
pub(crate) fn signed_multiply_add(a: i32, b: i32, c: Pair) -> (Pair, bool) {
    let product = Pair {
        low: a.wrapping_mul(b) as u32,
        ..halves((i64::from(a) * i64::from(b)) as u64)
    };
    let (sum, carry) = add(product, c);
    (sum, (product.high ^ c.high) >> 31 != carry)
}

#[inline(always)]
pub(crate) fn less(a: Pair, b: Pair) -> bool {
    (a.high < b.high) | (a.high == b.high) & (a.low < b.low)
}

#[inline(always)]
pub(crate) fn signed_less(a: Pair, b: Pair) -> bool {
    ((a.high as i32) < b.high as i32) | (a.high == b.high) & (a.low < b.low)
}
