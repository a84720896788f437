//! The source's types, from DWARF.

use std::sync::{Arc, PoisonError};

use super::index::{Die, Id, Index};
use super::location::Memory;
use crate::model::value::ScalarType;

/// Bounds the walk along a chain of types, which damaged input can make circular.
const DEEPEST: u32 = 48;
/// The most members that a structure may have, with those of its bases.
const MOST_MEMBERS: usize = 4096;

/// `DW_AT_LLVM_address_space`.
const ADDRESS_SPACE: gimli::DwAt = gimli::DwAt(0x3e0e);

#[derive(Debug, Clone)]
pub(super) struct Type {
    pub name: String,
    pub size: u64,
    pub align: u64,
    pub is_const: bool,
    pub kind: Kind,
}

#[derive(Debug, Clone)]
pub(super) enum Kind {
    Scalar(ScalarType),
    Pointer(Pointee, Memory),
    Reference(Pointee),
    /// The count is `None` if it is not known.
    Array(Arc<Type>, Option<u64>),
    Record(Arc<Record>),
    /// `void`, a function, an incomplete type, or a number that is too wide.
    Opaque,
}

/// A pointer's target is looked up when it is followed, since a type may point to itself.
#[derive(Debug, Clone)]
pub(super) enum Pointee {
    Void,
    Entry(Id),
    Known(Arc<Type>),
}

#[derive(Debug, Default)]
pub(super) struct Record {
    /// With those of its bases, and of its anonymous structures and unions.
    pub members: Vec<Member>,
    /// Whether it has a base whose place is not a constant, and whose members are left out.
    pub has_virtual_base: bool,
    /// Whether copying it runs code, so that it is never passed in registers.
    pub is_by_reference: bool,
    has_address: bool,
}

#[derive(Debug, Clone)]
pub(super) struct Member {
    pub name: Arc<str>,
    pub ty: Arc<Type>,
    pub bit: u64,
    /// The width of a bit-field.
    pub bits: Option<u32>,
}

impl Type {
    pub(super) fn new(name: impl Into<String>, size: u64, kind: Kind) -> Self {
        Self {
            name: name.into(),
            size,
            align: size.clamp(1, 8),
            is_const: false,
            kind,
        }
    }

    pub(super) fn opaque(name: &str) -> Arc<Self> {
        Arc::new(Self::new(name, 0, Kind::Opaque))
    }

    pub(super) fn pointer_to(target: &Arc<Self>) -> Arc<Self> {
        let kind = Kind::Pointer(Pointee::Known(Arc::clone(target)), Memory::Generic);
        Arc::new(Self::new(format!("{}*", target.name), 8, kind))
    }

    pub(super) fn dim3() -> Arc<Self> {
        let ty = Arc::new(Self::new("unsigned int", 4, Kind::Scalar(ScalarType::U32)));
        let member = |(name, bit): (&str, u64)| Member {
            name: name.into(),
            ty: Arc::clone(&ty),
            bit,
            bits: None,
        };
        let record = Record {
            members: [("x", 0), ("y", 32), ("z", 64)].map(member).into(),
            ..Record::default()
        };
        Arc::new(Self::new("dim3", 12, Kind::Record(Arc::new(record))))
    }

    /// How its bits are read, if it is one number.
    pub(super) fn scalar(&self) -> Option<ScalarType> {
        match self.kind {
            Kind::Scalar(scalar) => Some(scalar),
            Kind::Pointer(..) | Kind::Reference(_) if self.size == 4 => Some(ScalarType::Ptr32),
            Kind::Pointer(..) | Kind::Reference(_) => Some(ScalarType::Ptr),
            _ => None,
        }
    }

    /// Whether there is a pointer or a reference in it.
    pub(super) fn has_address(&self) -> bool {
        match &self.kind {
            Kind::Pointer(..) | Kind::Reference(_) => true,
            Kind::Array(element, _) => element.has_address(),
            Kind::Record(record) => record.has_address,
            Kind::Scalar(_) | Kind::Opaque => false,
        }
    }

    /// Whether a register that stands for it holds its address, and not its value.
    pub(super) fn is_large(&self) -> bool {
        match self.kind {
            Kind::Array(..) => true,
            Kind::Record(_) => self.size > 4 || self.is_by_reference(),
            _ => false,
        }
    }

    pub(super) fn is_by_reference(&self) -> bool {
        matches!(&self.kind, Kind::Record(record) if record.is_by_reference)
    }
}

impl Index {
    pub(super) fn pointee(&self, pointee: &Pointee) -> Arc<Type> {
        match pointee {
            Pointee::Known(ty) => Arc::clone(ty),
            Pointee::Entry(id) => self
                .die(*id)
                .map_or_else(|| Type::opaque("?"), |die| read(&die, DEEPEST)),
            Pointee::Void => Type::opaque("void"),
        }
    }
}

impl Die<'_> {
    /// The type of a variable, or that which a function returns.
    pub(super) fn ty(&self) -> Arc<Type> {
        inner(self, DEEPEST)
    }
}

fn inner(die: &Die, depth: u32) -> Arc<Type> {
    match (die.follow(gimli::DW_AT_type), depth.checked_sub(1)) {
        (Some(ty), Some(depth)) => read(&ty, depth),
        (Some(_), None) => Type::opaque("?"),
        (None, _) => Type::opaque("void"),
    }
}

fn read(die: &Die, depth: u32) -> Arc<Type> {
    let cache = || {
        die.index
            .types
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    };
    if let Some(known) = cache().get(&die.id()) {
        return Arc::clone(known);
    }
    let mut ty = build(die, depth);
    ty.align = ty
        .align
        .max(die.number(gimli::DW_AT_alignment).unwrap_or(1));
    Arc::clone(cache().entry(die.id()).or_insert(Arc::new(ty)))
}

fn build(die: &Die, depth: u32) -> Type {
    let size = die.number(gimli::DW_AT_byte_size);
    let name = spell(die, 8);
    let kind = match die.tag() {
        gimli::DW_TAG_typedef
        | gimli::DW_TAG_const_type
        | gimli::DW_TAG_volatile_type
        | gimli::DW_TAG_restrict_type
        | gimli::DW_TAG_atomic_type => {
            let inner = Type::clone(&inner(die, depth));
            let is_const = inner.is_const || die.tag() == gimli::DW_TAG_const_type;
            let name = if name.contains('?') {
                inner.name.clone()
            } else {
                name
            };
            return Type {
                name,
                is_const,
                ..inner
            };
        }
        gimli::DW_TAG_enumeration_type if die.has(gimli::DW_AT_type) => {
            return Type {
                name,
                ..Type::clone(&inner(die, depth))
            };
        }
        gimli::DW_TAG_enumeration_type => base(gimli::DW_ATE_signed, size, &name),
        gimli::DW_TAG_base_type => {
            let encoding = die
                .number(gimli::DW_AT_encoding)
                .and_then(|it| it.try_into().ok());
            base(gimli::DwAte(encoding.unwrap_or(0)), size, &name)
        }
        gimli::DW_TAG_pointer_type => {
            let memory = memory_of(die);
            let usual = if memory == Memory::Generic { 8 } else { 4 };
            return Type::new(
                name,
                size.unwrap_or(usual),
                Kind::Pointer(pointee(die), memory),
            );
        }
        gimli::DW_TAG_reference_type | gimli::DW_TAG_rvalue_reference_type => {
            return Type::new(name, 8, Kind::Reference(pointee(die)));
        }
        gimli::DW_TAG_array_type => return array(die, depth),
        gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type | gimli::DW_TAG_union_type => {
            match (name.as_str(), size) {
                ("__half", Some(2)) => Kind::Scalar(ScalarType::F16),
                ("__hip_bfloat16" | "hip_bfloat16", Some(2)) => Kind::Scalar(ScalarType::Bf16),
                (_, Some(size)) => return record(die, name, size, depth),
                (_, None) => Kind::Opaque,
            }
        }
        _ => Kind::Opaque,
    };
    Type::new(name, size.unwrap_or(0), kind)
}

fn pointee(die: &Die) -> Pointee {
    die.follow(gimli::DW_AT_type)
        .map_or(Pointee::Void, |target| Pointee::Entry(target.id()))
}

/// Clang 19 numbers the address spaces otherwise than later ones, and than AMD's compiler.
fn memory_of(pointer: &Die) -> Memory {
    let is_old = || {
        pointer
            .producer()
            .is_some_and(|it| it.contains("clang version 1") && !it.contains("AMD"))
    };
    match pointer
        .number(ADDRESS_SPACE)
        .or_else(|| pointer.number(gimli::DW_AT_address_class))
    {
        Some(2 | 3) => Memory::Local,
        Some(5) => Memory::Private,
        Some(1) if is_old() => Memory::Private,
        _ => Memory::Generic,
    }
}

fn base(encoding: gimli::DwAte, size: Option<u64>, name: &str) -> Kind {
    use ScalarType::*;
    let by_size = match encoding {
        gimli::DW_ATE_boolean => [Some(Bool), None, None, None],
        gimli::DW_ATE_float if name == "__bf16" => [None, Some(Bf16), None, None],
        gimli::DW_ATE_float => [None, Some(F16), Some(F32), Some(F64)],
        gimli::DW_ATE_signed | gimli::DW_ATE_signed_char => [I8, I16, I32, I64].map(Some),
        gimli::DW_ATE_unsigned | gimli::DW_ATE_unsigned_char | gimli::DW_ATE_UTF => {
            [U8, U16, U32, U64].map(Some)
        }
        _ => [None; 4],
    };
    let mut fitting = by_size.into_iter().flatten();
    fitting
        .find(|scalar| Some(scalar.size() as u64) == size)
        .map_or(Kind::Opaque, Kind::Scalar)
}

fn array(die: &Die, depth: u32) -> Type {
    let mut ty = Type::clone(&inner(die, depth));
    let (element, mut extents) = (ty.name.clone(), String::new());
    for range in die.children().iter().take(16).rev() {
        let last = || range.number(gimli::DW_AT_upper_bound)?.checked_add(1);
        let count = range.number(gimli::DW_AT_count).or_else(last);
        extents = format!(
            "[{}]{extents}",
            count.map(|it| it.to_string()).unwrap_or_default()
        );
        ty = Type {
            name: format!("{element}{extents}"),
            size: ty.size.saturating_mul(count.unwrap_or(0)),
            align: ty.align,
            is_const: ty.is_const,
            kind: Kind::Array(Arc::new(ty), count),
        };
    }
    if die.has(gimli::DW_AT_GNU_vector) {
        ty.size = die.number(gimli::DW_AT_byte_size).unwrap_or(ty.size);
        ty.align = ty.size.max(1);
    }
    ty
}

fn record(die: &Die, name: String, size: u64, depth: u32) -> Type {
    let (mut members, mut align) = (Vec::<Member>::new(), 1);
    // For each member, the base that it comes from.
    let (mut bases, mut has_virtual_base) = (Vec::new(), false);
    for child in die.children() {
        let is_data = matches!(
            child.tag(),
            gimli::DW_TAG_member | gimli::DW_TAG_inheritance
        );
        has_virtual_base |= is_data && child.has(gimli::DW_AT_virtuality);
        // A static member takes no room.
        if !is_data || child.has(gimli::DW_AT_declaration) || child.has(gimli::DW_AT_virtuality) {
            continue;
        }
        let ty = inner(&child, depth);
        align = ty
            .align
            .max(align)
            .max(child.number(gimli::DW_AT_alignment).unwrap_or(1));
        let bits = child
            .number(gimli::DW_AT_bit_size)
            .and_then(|bits| u32::try_from(bits).ok());
        let start = child
            .number(gimli::DW_AT_data_member_location)
            .unwrap_or(0)
            .saturating_mul(8);
        // Before DWARF 5, a bit-field is placed from the top of its unit.
        let from_top = || {
            let above = child
                .number(gimli::DW_AT_bit_offset)?
                .checked_add(bits?.into())?;
            start
                .checked_add(ty.size.checked_mul(8)?)?
                .checked_sub(above)
        };
        let bit = child
            .number(gimli::DW_AT_data_bit_offset)
            .or_else(from_top)
            .unwrap_or(start);
        let base = (child.tag() == gimli::DW_TAG_inheritance).then(|| Arc::clone(&ty));
        match (child.name(), &ty.kind) {
            (Some(name), _) => members.push(Member {
                name: name.into(),
                ty,
                bit,
                bits,
            }),
            (None, Kind::Record(inner)) => {
                has_virtual_base |= inner.has_virtual_base;
                members.extend(inner.members.iter().map(|member| Member {
                    bit: member.bit.saturating_add(bit),
                    ..member.clone()
                }))
            }
            (None, _) => {}
        }
        members.truncate(MOST_MEMBERS);
        bases.resize(members.len(), base);
    }
    // As in C++, a member that is hidden or ambiguous needs its class's name.
    let mut uses = std::collections::HashMap::<_, u32>::new();
    for member in &members {
        *uses.entry(member.name.clone()).or_default() += 1;
    }
    for (member, base) in members.iter_mut().zip(bases) {
        if let Some(base) = base.filter(|_| uses[&member.name] > 1) {
            member.name = format!("{}::{}", base.name, member.name).into();
        }
    }
    // `float4` and its kin have each element twice.
    if name.starts_with("HIP_vector_") && members.iter().any(|member| &*member.name == "x") {
        members.retain(|member| &*member.name != "data");
    }
    let convention = die.number(gimli::DW_AT_calling_convention);
    let is_by_reference = convention == Some(gimli::DW_CC_pass_by_reference.0.into());
    let has_address = members.iter().any(|member| member.ty.has_address());
    let kind = Kind::Record(Arc::new(Record {
        members,
        has_virtual_base,
        is_by_reference,
        has_address,
    }));
    Type {
        align,
        ..Type::new(name, size, kind)
    }
}

/// A type's name, with `?` for a part that has none.
fn spell(die: &Die, depth: u32) -> String {
    let inner = || match (die.follow(gimli::DW_AT_type), depth.checked_sub(1)) {
        (Some(ty), Some(depth)) => spell(&ty, depth),
        (Some(_), None) => "?".into(),
        (None, _) => "void".into(),
    };
    let qualified = |word| match inner() {
        pointer if pointer.ends_with('*') => format!("{pointer} {word}"),
        other => format!("{word} {other}"),
    };
    match die.tag() {
        gimli::DW_TAG_pointer_type => inner() + "*",
        gimli::DW_TAG_reference_type => inner() + "&",
        gimli::DW_TAG_rvalue_reference_type => inner() + "&&",
        gimli::DW_TAG_const_type => qualified("const"),
        gimli::DW_TAG_volatile_type => qualified("volatile"),
        gimli::DW_TAG_restrict_type | gimli::DW_TAG_atomic_type => inner(),
        _ => die.name().unwrap_or_else(|| "?".into()),
    }
}
