//! The location evaluator, against Rust's arithmetic and the two specifications.

use gimli::constants::*;
use proptest::prelude::*;

use super::fuzzing::{self, BIAS, FRAME, Made, Widths, byte, word};
use super::location::{Memory, Register};
use super::program::Program;
use crate::expr::Trouble;

/// DWARF's numbers of `s33`, and of `v0` in a wave of 64.
const S33: u64 = 65;
const V0: u64 = 2560;

#[derive(Default, Clone)]
struct Code(Vec<u8>);

impl Code {
    fn op(mut self, op: gimli::DwOp, operands: &[u64]) -> Self {
        self.0.push(op.0);
        for &(mut operand) in operands {
            // Also right as a signed number, since the last byte's sign bit is clear.
            while operand >= 0x40 {
                self.0.push(operand.to_le_bytes()[0] | 0x80);
                operand >>= 7;
            }
            self.0.push(operand.to_le_bytes()[0]);
        }
        self
    }

    fn ops(self, ops: &[gimli::DwOp]) -> Self {
        ops.iter().fold(self, |code, &op| code.op(op, &[]))
    }

    fn number(mut self, value: u64) -> Self {
        self.0.push(DW_OP_const8u.0);
        self.0.extend(value.to_le_bytes());
        self
    }

    /// An extension by its number under `DW_OP_LLVM_user`, or in its first encoding.
    fn llvm(self, is_old: bool, number: u8, operands: &[u64]) -> Self {
        match (is_old, number) {
            (true, ..=9) => self.op(gimli::DwOp(0xdf + number), operands),
            (true, _) => self.op(gimli::DwOp(0xe0 + number), operands),
            _ => self.op(gimli::DwOp(0xe9), &[&[number.into()], operands].concat()),
        }
    }

    fn marked(self, is_marked: bool) -> Self {
        self.ops(if is_marked {
            &[DW_OP_lit1, DW_OP_swap, DW_OP_xderef]
        } else {
            &[]
        })
    }

    fn read(&self, lane: u32, v0: Option<u32>, bit: u32, count: u32) -> Result<u64, Trouble> {
        let mut lane = Made { lane, v0, pc: 0 };
        let program = Program::decode(&self.0, &Widths).map_err(Trouble::Wrong)?;
        program
            .locate(&mut lane, false)?
            .plus(bit.into())
            .read(count, &mut lane)
    }
}

fn code() -> Code {
    Code::default()
}

fn dword(memory: Memory, address: u64) -> u64 {
    u32::from_le_bytes([0, 1, 2, 3].map(|at| byte(memory, address + at))).into()
}

#[test]
fn what_is_gone_or_damaged_has_no_value() {
    let gone = [
        code(),
        code()
            .op(DW_OP_entry_value, &[1])
            .ops(&[DW_OP_reg0, DW_OP_stack_value]),
        code().op(DW_OP_addrx, &[0]),
        code().llvm(false, 8, &[]),
        code()
            .op(DW_OP_piece, &[2])
            .op(DW_OP_regx, &[V0])
            .op(DW_OP_piece, &[2]),
        code().op(DW_OP_regx, &[V0]).op(DW_OP_piece, &[2]),
        // It is not said whether this compares with a sign.
        code()
            .op(DW_OP_bregx, &[V0, 0])
            .ops(&[DW_OP_lit5, DW_OP_lt, DW_OP_stack_value]),
    ];
    for (index, code) in gone.iter().enumerate() {
        assert_eq!(
            code.read(0, Some(u32::MAX), 0, 32),
            Err(Trouble::OptimisedOut),
            "{index}"
        );
    }
    let endless = Code(vec![DW_OP_skip.0, 0xfd, 0xff]);
    for code in [
        endless,
        code().ops(&[DW_OP_plus]),
        code().op(DW_OP_regx, &[999]),
    ] {
        assert!(matches!(
            code.read(0, None, 0, 32),
            Err(Trouble::Unreadable(_))
        ));
    }
    assert!(matches!(
        code().llvm(false, 60, &[]).read(0, None, 0, 32),
        Err(Trouble::Wrong(_))
    ));
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::with_cases(500) })]

    #[test]
    fn no_bytes_panic(bytes in prop::collection::vec(prop_oneof![
        4 => prop::sample::select(vec![
            0x06, 0x12, 0x16, 0x17, 0x18, 0x1b, 0x1d, 0x22, 0x24, 0x26, 0x28, 0x30, 0x31, 0x35, 0x41, 0x90, 0x91,
            0x92, 0x93, 0x94, 0x9d, 0x9f, 0xa8, 0xe1, 0xe2, 0xe3, 0xe5, 0xe9, 0xea, 0xeb, 0xec, 1, 4, 0xff,
        ]),
        1 => any::<u8>(),
    ], 0..16)) {
        fuzzing::location(&bytes);
        fuzzing::location(&[&[0x35, 0x91, 0, 0x31][..], &bytes].concat());
    }

    #[test]
    fn arithmetic_on_a_register_is_that_of_32_bits(a: i32, b in 1..32_i32, is_marked: bool) {
        let unsigned = a.cast_unsigned();
        let cases = [
            (DW_OP_plus, a.wrapping_add(b)), (DW_OP_minus, a.wrapping_sub(b)), (DW_OP_mul, a.wrapping_mul(b)),
            (DW_OP_div, a / b), (DW_OP_mod, a % b), (DW_OP_and, a & b), (DW_OP_or, a | b), (DW_OP_xor, a ^ b),
            (DW_OP_shl, a << b), (DW_OP_shra, a >> b), (DW_OP_shr, (unsigned >> b).cast_signed()),
            (DW_OP_ne, (a != b).into()),
        ];
        for (op, expected) in cases {
            // Then widened with its sign, as `(long)(a OP b)` is.
            let code = code().op(DW_OP_bregx, &[V0, 0]).number(b.cast_unsigned().into()).op(op, &[]);
            let code = code.op(DW_OP_convert, &[96]).op(DW_OP_convert, &[128]).marked(is_marked);
            let read = code.ops(&[DW_OP_stack_value]).read(9, Some(unsigned), 0, 64);
            prop_assert_eq!(read, Ok(i64::from(expected).cast_unsigned()), "{}", op);
        }
    }

    #[test]
    fn pieces_join_in_order(sizes in prop::collection::vec(1..=4_u8, 2..6), lane in 0..64_u32, skip in 0..8_u32, is_marked: bool) {
        let (mut code, mut bytes) = (code(), Vec::new());
        for (number, &size) in (0_u8..).zip(&sizes) {
            let offset = u64::from(number);
            let value;
            (code, value) = match number % 3 {
                0 if is_marked => (code.op(DW_OP_bregx, &[V0 + offset, 0]), word(Register::Vector(number), lane).into()),
                0 => (code.op(DW_OP_regx, &[V0 + offset]), word(Register::Vector(number), lane).into()),
                1 => (code.op(DW_OP_fbreg, &[offset]), dword(Memory::Private, FRAME + offset)),
                _ => (code.number(0x0102_0304 * offset), 0x0102_0304 * offset),
            };
            code = code.marked(is_marked).ops(if number % 3 == 2 { &[DW_OP_stack_value] } else { &[] });
            code = code.op(DW_OP_piece, &[size.into()]);
            bytes.extend_from_slice(&u64::to_le_bytes(value)[..size.into()]);
        }
        for (at, pair) in (0..).zip(bytes.windows(2)) {
            let expected = u16::from_le_bytes([pair[0], pair[1]]) >> skip & 0xff;
            prop_assert_eq!(code.read(lane, None, at * 8 + skip, 8), Ok(expected.into()));
        }
    }

    #[test]
    fn the_extensions_mean_the_same_in_both_encodings(is_old: bool, lane in 0..64_u32, offset in 0..4096_u64, mask: u64) {
        let llvm = |code: Code, number, operands: &[u64]| code.llvm(is_old, number, operands);
        let own = |code| llvm(llvm(code, 3, &[]).ops(&[DW_OP_lit4, DW_OP_mul]), 4, &[]);
        let vector = u64::from(word(Register::Vector(7), lane));
        prop_assert_eq!(own(code().op(DW_OP_regx, &[V0 + 7])).read(lane, None, 0, 32), Ok(vector));

        // The frame pointer, less its scaling, in private memory.
        let frame = code().op(DW_OP_regx, &[S33]).op(DW_OP_deref_size, &[4]).ops(&[DW_OP_lit6, DW_OP_shr, DW_OP_lit5]);
        let slot = llvm(llvm(frame, 2, &[]), 5, &[offset]);
        let address = u64::from(word(Register::Scalar(33), 0) >> 6) + offset;
        prop_assert_eq!(slot.read(lane, None, 0, 32), Ok(dword(Memory::Private, address)));

        // An address in LDS is not moved with the code, and one in global memory is.
        for (space, memory, bias) in [(DW_OP_lit3, Memory::Local, 0), (DW_OP_lit0, Memory::Global, BIAS)] {
            let variable = llvm(code().op(DW_OP_addrx, &[offset + 1]).ops(&[space]), 2, &[]);
            prop_assert_eq!(variable.read(lane, None, 0, 32), Ok(dword(memory, bias + offset + 1)));
        }

        // A register that is spilled in some lanes.
        let spilled = llvm(code().op(DW_OP_regx, &[V0 + 7]).number(offset).ops(&[DW_OP_lit6]), 2, &[]);
        let selected = own(llvm(spilled.number(mask), 12, &[32, 64]));
        let saved = dword(Memory::PrivateWave, offset + 4 * u64::from(lane));
        prop_assert_eq!(selected.read(lane, None, 0, 32), Ok(if mask >> lane & 1 == 1 { saved } else { vector }));

        let spread = own(llvm(code().op(DW_OP_regx, &[S33]), 11, &[32, 64]));
        prop_assert_eq!(spread.read(lane, None, 0, 32), Ok(word(Register::Scalar(33), 0).into()));
    }
}
