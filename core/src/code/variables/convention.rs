//! Where clang's calling convention for AMD GPUs puts arguments and results.

use std::sync::Arc;

use super::location::{Location, Register, Storage};
use super::types::{Kind, Type};
use crate::expr::Trouble;

/// Structures are passed in registers until this many are taken.
const STRUCTURE_REGISTERS: usize = 16;
/// Further arguments are on the stack. `v31` holds the work-item's id.
const ARGUMENT_REGISTERS: usize = 31;

/// The stretches of a value that each take one register: their offsets and sizes, in bytes.
type Parts = Vec<(u64, u64)>;

fn dwords(start: u64, size: u64) -> impl Iterator<Item = (u64, u64)> {
    (0..size)
        .step_by(4)
        .map(move |at| (start + at, (size - at).min(4)))
}

/// `None` if it goes through memory, or its registers depend on more than DWARF tells.
fn parts(ty: &Type) -> Option<Parts> {
    if ty.is_by_reference() {
        return None;
    }
    let mut parts = Vec::new();
    match &ty.kind {
        Kind::Record(record) if record.members.is_empty() => {}
        Kind::Opaque => return None,
        // A vector of bytes takes a register for each.
        Kind::Array(element, _) if element.size == 1 => return None,
        Kind::Record(_) if ty.size > 8 => spread(ty, 0, &mut parts)?,
        _ if ty.size > 4 * STRUCTURE_REGISTERS as u64 => return None,
        _ => parts.extend(dwords(0, ty.size)),
    }
    Some(parts)
}

/// Each scalar of a large structure takes registers of its own.
fn spread(ty: &Type, start: u64, parts: &mut Parts) -> Option<()> {
    // Narrow elements of a vector share registers, which those of an array do not.
    let is_packed = |element: &Type| element.size < 4 && ty.align > element.align;
    match &ty.kind {
        Kind::Array(element, Some(count @ ..=16))
            if !is_packed(element) && element.size * count == ty.size =>
        {
            (0..*count).try_for_each(|at| spread(element, start + at * element.size, parts))?;
        }
        Kind::Record(record) if ty.size <= 256 => {
            // Unions, bit-fields and extra padding all change the members that LLVM sees.
            let mut end = 0_u64;
            for member in &record.members {
                let at = end.checked_next_multiple_of(member.ty.align)?;
                let is_plain = member.bits.is_none() && member.bit / 8 == at && at < ty.size;
                (is_plain && member.ty.size <= ty.size && !is_packed_vector(ty, &member.ty))
                    .then_some(())?;
                spread(&member.ty, start + at, parts)?;
                end = at + member.ty.size;
            }
            let natural = record.members.iter().map(|member| member.ty.align).max()?;
            (end.checked_next_multiple_of(natural)? == ty.size).then_some(())?;
        }
        Kind::Scalar(_) | Kind::Pointer(..) | Kind::Reference(_) if ty.size <= 8 => {
            parts.extend(dwords(start, ty.size));
        }
        _ => return None,
    }
    (parts.len() <= STRUCTURE_REGISTERS).then_some(())
}

fn is_packed_vector(record: &Type, member: &Type) -> bool {
    member.size < 4 && record.align > member.align && record.align == record.size
}

fn in_registers(parts: &Parts, first: usize, lane: u32) -> Location {
    let (mut pieces, mut end) = (Vec::new(), 0);
    for (number, &(start, size)) in (first..).zip(parts) {
        let register = Register::Vector(number.to_le_bytes()[0]);
        pieces.push((Storage::Undefined.into(), (start - end) * 8));
        pieces.push((Location::dword(register, lane), size * 8));
        end = start + size;
    }
    Storage::Composite(pieces.into()).into()
}

/// Where a result is, just after its function has returned.
pub(super) fn result(ty: &Type, lane: u32) -> Location {
    parts(ty).map_or_else(
        || Trouble::Unreadable("where such a result is returned is not known".into()).into(),
        |parts| in_registers(&parts, 0, lane),
    )
}

/// Where the last of `arguments` is, before the function's first instruction. `returns` is `None` for `void`.
pub(super) fn argument(
    returns: Option<&Type>,
    arguments: &[Arc<Type>],
    lane: u32,
) -> Option<Location> {
    // A result in memory has its address passed first.
    let mut first = match returns {
        Some(ty) if ty.is_by_reference() || ty.size > 256 => 1,
        Some(ty) => parts(ty).map(|_| 0)?,
        None => 0,
    };
    let mut found = None;
    for ty in arguments {
        let parts = parts(ty)?;
        let is_large = ty.size > 8;
        let room = if is_large {
            STRUCTURE_REGISTERS
        } else {
            ARGUMENT_REGISTERS
        };
        (first + parts.len() <= room).then_some(())?;
        found = Some(in_registers(&parts, first, lane));
        first += parts.len();
    }
    found
}
