//! Decoding a DWARF location expression: the standard operations, and those of LLVM's "DWARF
//! Extensions For Heterogeneous Debugging", which gimli does not know.

use gimli::{EndianSlice, LittleEndian, Operation as Standard, Reader as _};

/// No compiler's expression comes near this many bytes.
const LONGEST: usize = 1 << 14;

/// `DW_OP_LLVM_user`, which the number of an extension follows.
const USER: u8 = 0xe9;

/// An integer type. Upstream clang converts to widths such as 1 and 24 too.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Width {
    pub bits: u32,
    pub signed: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Binary {
    And,
    Or,
    Xor,
    Plus,
    Minus,
    Times,
    Divide,
    Remainder,
    ShiftLeft,
    ShiftRight,
    ShiftRightSigned,
    /// Whether it holds for less, for equal, and for greater.
    Compare([bool; 3]),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Op {
    Nop,
    Constant(u64),
    /// An address in the code object.
    Address(u64),
    Register(u16),
    RegisterPlus(u16, i64),
    FramePlus(i64),
    Pick(u8),
    Drop,
    Swap,
    Rotate,
    Binary(Binary),
    Negate,
    Not,
    Absolute,
    Plus(u64),
    /// `None` is the generic type.
    Convert(Option<Width>),
    /// With the size in bytes, and whether an address space lies under the address.
    Load(u8, bool),
    /// To the operation of this index, always or if the top is not 0.
    Jump(usize, bool),
    StackValue,
    Bytes(Vec<u8>),
    /// Its size and offset, in bits.
    Piece(u64, u64),
    PieceEnd,
    FormAddress,
    Lane,
    /// By the top of the stack times this many bits.
    Offset(u8),
    OffsetBy(u64),
    SpaceRegisterPlus(u16, i64),
    Undefined,
    /// The bits of an element, and their number.
    Extend(u64, u64),
    Select(u64, u64),
    /// Needs what is gone, such as a register's value at the function's entry.
    Gone,
}

/// What an expression refers to in its unit.
pub(super) trait Tables {
    fn address(&self, index: usize) -> Option<u64>;
    fn width(&self, offset: usize) -> Option<Width>;
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Program {
    pub ops: Vec<Op>,
    /// Whether it uses the extensions, and so says all that it means. Upstream clang's expressions
    /// leave lanes, address spaces and widths unsaid.
    pub is_exact: bool,
    /// Whether upstream clang's mark of a generic address was taken out.
    pub was_marked: bool,
}

type Bytes<'a> = EndianSlice<'a, LittleEndian>;

impl Program {
    pub(super) fn decode(bytes: &[u8], tables: &dyn Tables) -> Result<Self, String> {
        if bytes.len() > LONGEST {
            return Err(format!("its location has more than {LONGEST} bytes"));
        }
        let mut rest = Bytes::new(bytes, LittleEndian);
        let (mut ops, mut starts, mut is_exact) = (Vec::new(), Vec::new(), false);
        while let Some(&code) = rest.first() {
            let start = bytes.len() - rest.len();
            let is_extension = (0xe1..=0xec).contains(&code);
            is_exact |= is_extension;
            let decoded = match is_extension {
                true => extension(&mut rest).map(|op| ops.push(op)),
                false => standard(&mut rest, start, tables, &mut ops),
            };
            decoded.ok_or_else(|| {
                format!("its location has an operation, {code:#x}, that cannot be followed")
            })?;
            starts.resize(ops.len(), start);
        }
        starts.push(bytes.len());
        for op in &mut ops {
            if let Op::Jump(target, _) = op {
                let index = starts.iter().position(|start| start == target);
                *target = index.ok_or("its location jumps into an operation")?;
            }
        }
        // Clang 22 ends every value with `lit1 swap xderef`, which names a space and reads nothing.
        let mut was_marked = false;
        for at in 0..ops.len() {
            if !is_exact && let [Op::Constant(1), Op::Swap, Op::Load(8, true), ..] = ops[at..] {
                ops[at..at + 3].fill(Op::Nop);
                was_marked = true;
            }
        }
        Ok(Self {
            ops,
            is_exact,
            was_marked,
        })
    }

    /// Whether upstream clang describes it piece by piece.
    pub(super) fn is_scattered(&self) -> bool {
        !self.is_exact && self.ops.iter().any(|op| matches!(op, Op::Piece(..)))
    }

    /// Whether upstream clang has left a sum of constants to us. It has then put a constant in the place
    /// of a value that it dropped, and that is often not the value.
    pub(super) fn is_unfolded(&self) -> bool {
        let is_constant = |op: &Op| matches!(op, Op::Constant(_) | Op::Nop | Op::StackValue);
        let is_sum = |op: &Op| matches!(op, Op::Binary(_) | Op::Plus(_));
        let is_pure =
            |op: &Op| is_constant(op) || is_sum(op) || matches!(op, Op::Convert(_) | Op::Not);
        !self.is_exact && self.ops.iter().all(is_pure) && self.ops.iter().any(is_sum)
    }

    /// Whether upstream clang says that it is in LDS. The address that goes with that is always 0.
    pub(super) fn is_in_lds(&self) -> bool {
        let is_mark =
            |ops: &[Op]| matches!(ops, [Op::Constant(2 | 3), Op::Swap, Op::Load(8, true)]);
        !self.is_exact && self.ops.windows(3).any(is_mark)
    }
}

/// AMD's compiler gave each extension an opcode at first, and now puts them under [`USER`].
fn extension(rest: &mut Bytes) -> Option<Op> {
    let number = match rest.read_u8().ok()? {
        USER => rest.read_uleb128().ok()?,
        code @ ..USER => u64::from(code - 0xdf),
        code => u64::from(code - 0xe0),
    };
    let mut operand = || rest.read_uleb128().ok();
    Some(match number {
        1 => Op::Nop,
        2 => Op::FormAddress,
        3 => Op::Lane,
        4 => Op::Offset(8),
        5 => Op::OffsetBy(operand()?),
        6 => Op::Offset(1),
        7 => operand().map(|_| Op::Gone)?,
        8 => Op::Undefined,
        9 => Op::SpaceRegisterPlus(operand()?.try_into().ok()?, rest.read_sleb128().ok()?),
        10 => Op::PieceEnd,
        11 => Op::Extend(operand()?, operand()?),
        12 => Op::Select(operand()?, operand()?),
        _ => return None,
    })
}

/// A jump's target is left in bytes.
fn standard(rest: &mut Bytes, start: usize, tables: &dyn Tables, ops: &mut Vec<Op>) -> Option<()> {
    const ENCODING: gimli::Encoding = gimli::Encoding {
        address_size: 8,
        format: gimli::Format::Dwarf32,
        version: 5,
    };
    let width = |ty: gimli::UnitOffset| match ty.0 {
        0 => Some(None),
        offset => tables.width(offset).map(Some),
    };
    let jump = |by: i16, tests| Some(Op::Jump((start + 3).checked_add_signed(by.into())?, tests));
    let compare = |less, equal, greater| Op::Binary(Binary::Compare([less, equal, greater]));
    let mut typed = |op, ty| {
        ops.push(op);
        width(ty).map(Op::Convert)
    };
    let op = match Standard::parse(rest, ENCODING).ok()? {
        Standard::Nop => Op::Nop,
        Standard::UnsignedConstant { value } => Op::Constant(value),
        Standard::SignedConstant { value } => Op::Constant(value.cast_unsigned()),
        Standard::TypedLiteral {
            base_type,
            mut value,
        } if (1..=8).contains(&value.len()) => {
            typed(Op::Constant(value.read_uint(value.len()).ok()?), base_type)?
        }
        Standard::Address { address } => Op::Address(address),
        Standard::AddressIndex { index } => Op::Address(tables.address(index.0)?),
        Standard::ConstantIndex { index } => Op::Constant(tables.address(index.0)?),
        Standard::Register { register } => Op::Register(register.0),
        Standard::RegisterOffset {
            register,
            offset,
            base_type,
        } => match base_type.0 {
            0 => Op::RegisterPlus(register.0, offset),
            _ => typed(Op::RegisterPlus(register.0, offset), base_type)?,
        },
        Standard::FrameOffset { offset } => Op::FramePlus(offset),
        Standard::Deref {
            base_type,
            size: size @ 1..=8,
            space,
        } => match base_type.0 {
            0 => Op::Load(size, space),
            _ => typed(Op::Load(size, space), base_type)?,
        },
        Standard::Pick { index } => Op::Pick(index),
        Standard::Drop => Op::Drop,
        Standard::Swap => Op::Swap,
        Standard::Rot => Op::Rotate,
        Standard::Abs => Op::Absolute,
        Standard::Neg => Op::Negate,
        Standard::Not => Op::Not,
        Standard::And => Op::Binary(Binary::And),
        Standard::Or => Op::Binary(Binary::Or),
        Standard::Xor => Op::Binary(Binary::Xor),
        Standard::Plus => Op::Binary(Binary::Plus),
        Standard::Minus => Op::Binary(Binary::Minus),
        Standard::Mul => Op::Binary(Binary::Times),
        Standard::Div => Op::Binary(Binary::Divide),
        Standard::Mod => Op::Binary(Binary::Remainder),
        Standard::Shl => Op::Binary(Binary::ShiftLeft),
        Standard::Shr => Op::Binary(Binary::ShiftRight),
        Standard::Shra => Op::Binary(Binary::ShiftRightSigned),
        Standard::Eq => compare(false, true, false),
        Standard::Ne => compare(true, false, true),
        Standard::Lt => compare(true, false, false),
        Standard::Le => compare(true, true, false),
        Standard::Gt => compare(false, false, true),
        Standard::Ge => compare(false, true, true),
        Standard::PlusConstant { value } => Op::Plus(value),
        Standard::Convert { base_type } | Standard::Reinterpret { base_type } => {
            Op::Convert(width(base_type)?)
        }
        Standard::Skip { target } => jump(target, false)?,
        Standard::Bra { target } => jump(target, true)?,
        Standard::StackValue => Op::StackValue,
        Standard::ImplicitValue { data } => Op::Bytes(data.to_vec()),
        Standard::Piece {
            size_in_bits,
            bit_offset,
        } => Op::Piece(size_in_bits, bit_offset.unwrap_or(0)),
        Standard::ImplicitPointer { .. } => Op::Undefined,
        Standard::EntryValue { .. } | Standard::ParameterRef { .. } => Op::Gone,
        _ => return None,
    };
    ops.push(op);
    Some(())
}
