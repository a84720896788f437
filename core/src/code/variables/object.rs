//! Something of the program's that has a type and a place: selecting from it, reading and writing it.

use std::sync::Arc;

use half::{bf16, f16};

use super::frame::{CallLane, Word, unreadable};
use super::index::Index;
use super::location::{Lane, Location, Memory, Storage, mask, signed};
use super::types::{Kind, Member, Pointee, Type};
use crate::expr::{Number, Trouble};
use crate::model::value::{ScalarType, Value};
use crate::model::variable::Datum;

#[derive(Debug, Clone)]
pub(crate) struct Object {
    pub(super) ty: Arc<Type>,
    pub(super) location: Location,
    /// The width of a bit-field.
    pub(super) bits: Option<u32>,
    /// How many calls out the frame is whose registers it may be in.
    pub(super) depth: usize,
}

impl From<Trouble> for Datum {
    fn from(trouble: Trouble) -> Self {
        match trouble {
            Trouble::OptimisedOut => Self::OptimisedOut,
            Trouble::Unreadable(why) | Trouble::Wrong(why) => Self::Unreadable(why),
        }
    }
}

impl Object {
    pub(super) fn new(ty: Arc<Type>, location: Location, depth: usize) -> Self {
        let bits = None;
        Self {
            ty,
            location,
            bits,
            depth,
        }
    }

    fn wrong(&self, what: &str) -> Trouble {
        Trouble::Wrong(format!("`{}` {what}", self.ty.name))
    }

    fn width(&self, scalar: ScalarType) -> u32 {
        let whole = u32::try_from(scalar.size() * 8).unwrap_or(64);
        self.bits.map_or(whole, |bits| bits.min(whole))
    }

    /// What a pointer or reference leads to. If the pointer is missing, so is that.
    fn target(
        &self,
        pointee: &Pointee,
        memory: Memory,
        index: Option<&Index>,
        lane: &mut CallLane,
    ) -> Self {
        let ty = match (pointee, index) {
            (Pointee::Known(ty), _) => Arc::clone(ty),
            (_, Some(index)) => index.pointee(pointee),
            (_, None) => Type::opaque("void"),
        };
        let address = self
            .location
            .read(if self.ty.size == 4 { 32 } else { 64 }, lane);
        let location = address.map_or_else(Location::from, |it| Storage::Memory(memory, it).into());
        Self::new(ty, location, self.depth)
    }

    /// What it refers to, if it is a reference; else itself.
    pub(super) fn referent(self, index: Option<&Index>, lane: &mut CallLane) -> Self {
        match &self.ty.kind {
            Kind::Reference(pointee) => self.target(pointee, Memory::Generic, index, lane),
            _ => self,
        }
    }

    fn part(&self, member: &Member) -> Self {
        Self {
            bits: member.bits,
            ..Self::new(
                Arc::clone(&member.ty),
                self.location.plus(member.bit.into()),
                self.depth,
            )
        }
    }

    fn nth(&self, ty: &Arc<Type>, number: i128) -> Self {
        let bits = number.saturating_mul(i128::from(ty.size) * 8);
        Self::new(Arc::clone(ty), self.location.plus(bits), self.depth)
    }

    pub(super) fn member(
        &self,
        name: &str,
        index: Option<&Index>,
        lane: &mut CallLane,
    ) -> Result<Self, Trouble> {
        let whole = match &self.ty.kind {
            Kind::Pointer(pointee, memory) => &self.target(pointee, *memory, index, lane),
            _ => self,
        };
        let Kind::Record(record) = &whole.ty.kind else {
            return Err(whole.wrong("has no members"));
        };
        let member = record
            .members
            .iter()
            .find(|member| &*member.name == name)
            .ok_or_else(|| {
                let names = crate::code::names::listing(record.members.iter().map(|it| &it.name));
                whole.wrong(&match record.has_virtual_base {
                    true => {
                        format!("has {names}, and a virtual base, whose members cannot be read")
                    }
                    false => format!("has no member `{name}`; it has {names}"),
                })
            })?;
        Ok(whole.part(member).referent(index, lane))
    }

    pub(super) fn element(
        &self,
        number: i128,
        index: Option<&Index>,
        lane: &mut CallLane,
    ) -> Result<Self, Trouble> {
        match &self.ty.kind {
            Kind::Pointer(pointee, memory) => {
                let first = self.target(pointee, *memory, index, lane);
                match first.ty.size {
                    0 => Err(self.wrong("points to something of unknown size")),
                    _ => Ok(first.nth(&first.ty, number)),
                }
            }
            // An array of one at the end of a structure is often longer than it says.
            Kind::Array(_, Some(count @ 2..)) if !(0..i128::from(*count)).contains(&number) => {
                Err(self.wrong(&format!("has no element {number}")))
            }
            Kind::Array(ty, _) => Ok(self.nth(ty, number)),
            _ => Err(self.wrong("is no array and no pointer")),
        }
    }

    /// The memory that it is in, and its address there.
    pub(super) fn place(&self) -> Result<(Memory, u64), Trouble> {
        match &self.location.storage {
            Storage::Memory(memory, address) if self.bits.is_none() => Ok((*memory, *address)),
            Storage::Memory(..) => Err(unreadable("it is a bit-field, so it has no address")),
            Storage::Undefined => Err(Trouble::OptimisedOut),
            Storage::Lost(why) => Err(unreadable(why)),
            _ => Err(unreadable("it is not in memory, so it has no address")),
        }
    }

    pub(super) fn address(&self, lane: &mut CallLane) -> Result<Self, Trouble> {
        let (memory, address) = self.place()?;
        let location = Storage::Number(lane.generic(memory, address)?, 64).into();
        Ok(Self::new(Type::pointer_to(&self.ty), location, self.depth))
    }

    /// As in C, an array stands for its address.
    pub(super) fn load(&self, lane: &mut CallLane) -> Result<Value, Trouble> {
        let Some(scalar) = self.ty.scalar() else {
            return match self.ty.kind {
                Kind::Array(..) => self.address(lane)?.load(lane),
                _ => Err(self.wrong("is not a number that can be read")),
            };
        };
        let width = self.width(scalar);
        let bits = self.location.read(width, lane)?;
        Ok(scalar.decode(match scalar {
            ScalarType::I8 | ScalarType::I16 | ScalarType::I32 | ScalarType::I64 => {
                signed(bits, width).cast_unsigned()
            }
            // The compiler keeps one bit of a boolean, and does not clear the others.
            ScalarType::Bool => bits & 1,
            _ => bits,
        }))
    }

    /// Reads all of it, or as many scalars as `room` has left.
    pub(super) fn datum(&self, room: &mut usize, lane: &mut CallLane) -> Datum {
        match (&self.location.storage, &self.ty.kind) {
            (Storage::Undefined, _) => Datum::OptimisedOut,
            (Storage::Lost(why), _) => Datum::Unreadable(why.to_string()),
            (_, Kind::Array(_, None | Some(0))) => {
                Datum::Unreadable("its length is not known; name an element".into())
            }
            _ if *room == 0 => Datum::Unreadable("not listed; name it to see it".into()),
            (_, Kind::Record(record)) => {
                *room -= usize::from(record.members.is_empty());
                let member = |it: &Member| (Arc::clone(&it.name), self.part(it).datum(room, lane));
                Datum::Members(record.members.iter().map(member).collect())
            }
            (_, Kind::Array(ty, Some(count))) => {
                let mut elements = Vec::new();
                for number in 0..*count {
                    let before = *room;
                    if before == 0 {
                        let more = count - number - 1;
                        elements.push(Datum::Unreadable(format!(
                            "this and {more} more are not listed"
                        )));
                        break;
                    }
                    elements.push(self.nth(ty, number.into()).datum(room, lane));
                    *room = (*room).min(before - 1);
                }
                Datum::Elements(elements.into())
            }
            _ => {
                *room -= 1;
                self.load(lane).map_or_else(Datum::from, Datum::Scalar)
            }
        }
    }

    pub(super) fn store(&self, number: Number, lane: &mut CallLane) -> Result<(), Trouble> {
        let scalar = self
            .ty
            .scalar()
            .ok_or_else(|| self.wrong("cannot be assigned; name a member or an element"))?;
        let width = self.width(scalar);
        let mut bits = encode(number, scalar, width).ok_or_else(|| match self.bits {
            Some(_) => self.wrong(&format!("cannot hold that value in {width} bits")),
            None => self.wrong("cannot hold that value"),
        })?;
        // Every part is checked before any is written.
        let mut parts = Vec::new();
        self.location.stretches(width, &mut |at, count| {
            let index = u32::try_from(at.bit / 32).unwrap_or(u32::MAX);
            let at = match at.storage {
                Storage::Memory(..) => at.clone(),
                Storage::Register(register) if !register.is_vector() => {
                    return Err(unreadable(format!(
                        "all lanes share it, in {}; set that register",
                        register.name()
                    )));
                }
                Storage::Register(register) => match lane.find(register, index)? {
                    Word::Register(now) => {
                        Location::from(Storage::Register(now)).plus(at.bit.into())
                    }
                    Word::Saved(address) => {
                        Location::from(Storage::Memory(Memory::Private, address.into()))
                            .plus((at.bit % 32).into())
                    }
                    Word::Known(_) => return Err(Trouble::OptimisedOut),
                },
                _ => return Err(unreadable("the compiler computes it and stores it nowhere")),
            };
            parts.push((at, count));
            Ok(())
        })?;
        for (at, count) in parts {
            write(&at, count, bits & mask(count), lane).map_err(unreadable)?;
            bits = bits.checked_shr(count).unwrap_or(0);
        }
        Ok(())
    }
}

/// Writes `count` bits, in one dword of the wave's own register or in memory.
fn write(at: &Location, count: u32, bits: u64, lane: &mut CallLane) -> crate::Result<()> {
    let merge = |old: u128, low: u64| {
        (old & !(u128::from(mask(count)) << low) | u128::from(bits) << low).to_le_bytes()
    };
    match at.storage {
        Storage::Register(register) => {
            let index = u32::try_from(at.bit / 32).unwrap_or(u32::MAX);
            let [a, b, c, d, ..] = merge(lane.wave.word(register, index)?.into(), at.bit % 32);
            lane.wave.set_register(
                &register.name(),
                index,
                u32::from_le_bytes([a, b, c, d]).into(),
            )
        }
        Storage::Memory(memory, address) => {
            let size = usize::try_from((at.bit + u64::from(count)).div_ceil(8)).unwrap_or_default();
            let mut old = [0; 16];
            lane.wave
                .read(memory, lane.lane, address, &mut old[..size])?;
            let new = merge(u128::from_le_bytes(old), at.bit);
            lane.wave.write(memory, lane.lane, address, &new[..size])
        }
        _ => Ok(()),
    }
}

/// `None` if it does not fit in `width` bits, with or without a sign.
#[allow(clippy::cast_possible_truncation, clippy::cast_sign_loss)] // As C converts.
pub(super) fn encode(number: Number, scalar: ScalarType, width: u32) -> Option<u64> {
    let (integer, float) = match number {
        Number::Integer(value, _) => (Some(value), value as f64),
        Number::Float(value, _) => (value.is_finite().then_some(value as i128), value),
    };
    Some(match scalar {
        ScalarType::Bool => number.is_true().into(),
        ScalarType::F16 => f16::from_f64(float).to_bits().into(),
        ScalarType::Bf16 => bf16::from_f64(float).to_bits().into(),
        ScalarType::F32 => (float as f32).to_bits().into(),
        ScalarType::F64 => float.to_bits(),
        _ => {
            integer.filter(|it| (-(1 << width) / 2..1 << width).contains(it))? as u64 & mask(width)
        }
    })
}
