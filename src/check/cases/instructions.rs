//! Disassembling and classifying instructions, whose encodings are `llvm-mc`'s.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char};

use super::prelude::*;

pub(super) const CASES: &[Case] = &[
    case(
        "instructions/decode",
        "Instructions of four generations get their text, kind and operands",
        decode,
    )
    .without_gpu(),
    case(
        "instructions/illegal",
        "Illegal, cut and misaligned instructions are refused",
        illegal,
    )
    .without_gpu(),
    case(
        "instructions/symbolizer",
        "A branch target goes through the client's symbolizer",
        symbolizer,
    )
    .without_gpu(),
];

const AT: u64 = 0x1000;

/// What `instruction_information` holds.
#[derive(Clone, Copy)]
enum Fact {
    Number(u64),
    Register(&'static str),
}

use Fact::{Number, Register};
use InstructionKind as Kind;

/// Text, kind, facts, and the first word on gfx90a, gfx1030, gfx1100 and gfx1201, or 0 if it has none.
#[rustfmt::skip]
const TABLE: &[(&str, Kind, &[Fact], [u32; 4])] = &[
    ("s_nop 0", Kind::SEQUENTIAL, &[], [0xbf80_0000; 4]),
    ("v_mov_b32_e32 v1, v2", Kind::SEQUENTIAL, &[], [0x7e02_0302; 4]),
    ("s_mov_b32 s1, 0x12345678", Kind::SEQUENTIAL, &[], [0xbe81_00ff, 0xbe81_03ff, 0xbe81_00ff, 0xbe81_00ff]),
    ("s_endpgm", Kind::TERMINATE, &[], [0xbf81_0000, 0xbf81_0000, 0xbfb0_0000, 0xbfb0_0000]),
    ("s_branch 3", Kind::DIRECT_BRANCH, &[Number(AT + 16)], [0xbf82_0003, 0xbf82_0003, 0xbfa0_0003, 0xbfa0_0003]),
    ("s_branch 65534", Kind::DIRECT_BRANCH, &[Number(AT - 4)], [0xbf82_fffe, 0xbf82_fffe, 0xbfa0_fffe, 0xbfa0_fffe]),
    ("s_cbranch_scc0 3", Kind::DIRECT_BRANCH_CONDITIONAL, &[Number(AT + 16)], [0xbf84_0003, 0xbf84_0003, 0xbfa1_0003, 0xbfa1_0003]),
    ("s_setpc_b64 s[4:5]", Kind::INDIRECT_BRANCH_REGISTER_PAIR, &[Register("s4"), Register("s5")],
     [0xbe80_1d04, 0xbe80_2004, 0xbe80_4804, 0xbe80_4804]),
    ("s_call_b64 s[6:7], 3", Kind::DIRECT_CALL_REGISTER_PAIR, &[Number(AT + 16), Register("s6"), Register("s7")],
     [0xba86_0003, 0xbb06_0003, 0xba06_0003, 0xba06_0003]),
    ("s_swappc_b64 s[6:7], s[4:5]", Kind::INDIRECT_CALL_REGISTER_PAIRS,
     &[Register("s4"), Register("s5"), Register("s6"), Register("s7")], [0xbe86_1e04, 0xbe86_2104, 0xbe86_4904, 0xbe86_4904]),
    ("s_trap 3", Kind::TRAP, &[Number(3)], [0xbf92_0003, 0xbf92_0003, 0xbf90_0003, 0xbf90_0003]),
    ("s_sethalt 1", Kind::HALT, &[], [0xbf8d_0001, 0xbf8d_0001, 0xbf82_0001, 0xbf82_0001]),
    ("s_barrier", Kind::BARRIER, &[], [0xbf8a_0000, 0xbf8a_0000, 0xbfbd_0000, 0]),
    ("s_sleep 1", Kind::SLEEP, &[], [0xbf8e_0001, 0xbf8e_0001, 0xbf83_0001, 0xbf83_0001]),
    ("s_cbranch_scc1 3", Kind::DIRECT_BRANCH_CONDITIONAL, &[Number(AT + 16)], [0xbf85_0003, 0xbf85_0003, 0xbfa2_0003, 0xbfa2_0003]),
    ("s_cbranch_vccz 3", Kind::DIRECT_BRANCH_CONDITIONAL, &[Number(AT + 16)], [0xbf86_0003, 0xbf86_0003, 0xbfa3_0003, 0xbfa3_0003]),
    ("s_cbranch_vccnz 3", Kind::DIRECT_BRANCH_CONDITIONAL, &[Number(AT + 16)], [0xbf87_0003, 0xbf87_0003, 0xbfa4_0003, 0xbfa4_0003]),
    ("s_cbranch_execz 3", Kind::DIRECT_BRANCH_CONDITIONAL, &[Number(AT + 16)], [0xbf88_0003, 0xbf88_0003, 0xbfa5_0003, 0xbfa5_0003]),
    ("s_cbranch_execnz 3", Kind::DIRECT_BRANCH_CONDITIONAL, &[Number(AT + 16)], [0xbf89_0003, 0xbf89_0003, 0xbfa6_0003, 0xbfa6_0003]),
    ("s_cbranch_cdbgsys 3", Kind::DIRECT_BRANCH_CONDITIONAL, &[Number(AT + 16)], [0xbf97_0003, 0xbf97_0003, 0xbfa7_0003, 0]),
    ("s_cbranch_cdbguser 3", Kind::DIRECT_BRANCH_CONDITIONAL, &[Number(AT + 16)], [0xbf98_0003, 0xbf98_0003, 0xbfa8_0003, 0]),
    ("s_cbranch_cdbgsys_or_user 3", Kind::DIRECT_BRANCH_CONDITIONAL, &[Number(AT + 16)], [0xbf99_0003, 0xbf99_0003, 0xbfa9_0003, 0]),
    ("s_cbranch_cdbgsys_and_user 3", Kind::DIRECT_BRANCH_CONDITIONAL, &[Number(AT + 16)], [0xbf9a_0003, 0xbf9a_0003, 0xbfaa_0003, 0]),
    ("s_cbranch_i_fork s[4:5], 3", Kind::DIRECT_BRANCH_CONDITIONAL, &[Number(AT + 16)], [0xb804_0003, 0, 0, 0]),
    ("s_cbranch_g_fork s[4:5], s[6:7]", Kind::INDIRECT_BRANCH_CONDITIONAL_REGISTER_PAIR, &[Register("s6"), Register("s7")], [0x9480_0604, 0, 0, 0]),
    ("s_cbranch_join s4", Kind::SPECIAL, &[], [0xbe80_2e04, 0, 0, 0]),
    ("s_subvector_loop_begin s4, 3", Kind::DIRECT_BRANCH_CONDITIONAL, &[Number(AT + 16)], [0, 0xbd84_0003, 0xbb04_0003, 0]),
    ("s_subvector_loop_end s4, 3", Kind::DIRECT_BRANCH_CONDITIONAL, &[Number(AT + 16)], [0, 0xbe04_0003, 0xbb84_0003, 0]),
    ("s_sethalt 0", Kind::SEQUENTIAL, &[], [0xbf8d_0000, 0xbf8d_0000, 0xbf82_0000, 0xbf82_0000]),
    ("s_getpc_b64 s[4:5]", Kind::SEQUENTIAL, &[], [0xbe84_1c00, 0xbe84_1f00, 0xbe84_4700, 0xbe84_4700]),
    ("s_setpc_b64 s[100:101]", Kind::INDIRECT_BRANCH_REGISTER_PAIR, &[Register("s100"), Register("s101")], [0xbe80_1d64, 0xbe80_2064, 0xbe80_4864, 0xbe80_4864]),
    ("s_trap 0xc8", Kind::TRAP, &[Number(200)], [0xbf92_00c8, 0xbf92_00c8, 0xbf90_00c8, 0xbf90_00c8]),
    ("s_code_end", Kind::UNKNOWN, &[], [0, 0xbf9f_0000, 0xbf9f_0000, 0xbf9f_0000]),
    ("s_barrier_wait 1", Kind::BARRIER, &[], [0, 0, 0, 0xbf94_0001]),
];

fn decode(context: &Context) -> Outcome {
    let rig = Rig::attach_only(context)?;
    for (column, (arch, machine)) in [
        ("gfx90a", GFX90A),
        ("gfx1030", GFX1030),
        ("gfx1100", GFX1100),
        ("gfx1201", GFX1201),
    ]
    .into_iter()
    .take(if rig.version().at_least(77) { 4 } else { 3 })
    .enumerate()
    {
        let id = rig.architecture(machine)?;
        for &(text, kind, facts, words) in TABLE.iter().filter(|row| row.3[column] != 0) {
            // The second word is a literal, or else must be left alone.
            let code = [words[column], 0x1234_5678].map(u32::to_le_bytes).concat();
            let size = if text.ends_with("0x12345678") { 8 } else { 4 };
            let what = format!("`{text}` on {arch}");

            let disassembled = rig.disassemble(id, AT, &code)?;
            let before_comment = disassembled.text.split(" #").next().unwrap_or_default();
            expect_eq(
                &what,
                (before_comment.trim(), disassembled.size),
                (text, size),
            );

            let classified = rig.classify(id, AT, &code)?;
            expect_eq(&what, (classified.kind, classified.size), (kind, size));
            expect_eq(
                format_args!("the words of information on {what}"),
                classified.information.len(),
                facts.len(),
            );
            for (fact, observed) in facts.iter().zip(classified.information) {
                match *fact {
                    Number(number) => expect_hex(&what, observed, number),
                    Register(name) => expect_eq(
                        &what,
                        &*rig.register_name(RegisterId::from_number(observed))?,
                        name,
                    ),
                }
            }
        }
    }
    // Without a place for the text, only the size is given; the properties are optional too.
    let (id, mut code) = (
        rig.architecture(GFX90A)?.number(),
        [0xbe81_00ff_u32, 0x1234_5678, S_NOP],
    );
    let (mut sizes, mut kind, mut properties, mut information) =
        ([12_u64; 2], u32::MAX, u32::MAX, NO_HANDLE);
    let places = [
        word(&mut kind),
        word(&mut properties),
        word(&mut information),
    ];
    // SAFETY: every pointer is valid or null.
    let statuses = unsafe {
        [
            (rig.library).call_words(
                "amd_dbgapi_disassemble_instruction",
                &[id, AT, word(&mut sizes[0]), word(&mut code)],
            ),
            (rig.library).call_words(
                "amd_dbgapi_classify_instruction",
                &[&[id, AT, word(&mut sizes[1]), word(&mut code)], &places[..]].concat(),
            ),
        ]
    };
    let expected = ([Status::SUCCESS; 2], [8; 2], Kind::SEQUENTIAL.0, 0, 0);
    expect_eq(
        "the sizes, kind, properties and information of a move",
        (statuses, sizes, kind, properties, information),
        expected,
    );
    rig.detach()
}

fn illegal(context: &Context) -> Outcome {
    let rig = Rig::attach_only(context)?;
    let (id, nop) = (rig.architecture(GFX90A)?, 0xbf80_0000_u32.to_le_bytes());
    let cut = 0xbe81_00ff_u32.to_le_bytes();
    for (what, address, code, status) in [
        ("all ones", AT, &[0xff; 8][..], Status::ILLEGAL_INSTRUCTION),
        ("half a word", AT, &nop[..2], Status::ILLEGAL_INSTRUCTION),
        ("no bytes", AT, &[], Status::INVALID_ARGUMENT),
        (
            "a misaligned address",
            AT + 2,
            &nop,
            Status::INVALID_ARGUMENT,
        ),
        ("a missing literal", AT, &cut, Status::ILLEGAL_INSTRUCTION),
    ] {
        // The wrappers would pad the code, and so hide what the library makes of it.
        for (doing, function, is_answered) in [
            ("disassembling", "amd_dbgapi_disassemble_instruction", true),
            ("measuring", "amd_dbgapi_disassemble_instruction", false),
            ("classifying", "amd_dbgapi_classify_instruction", true),
        ] {
            let (mut size, mut answer) = (code.len() as u64, 0_u64);
            let mut bytes = code.to_vec();
            let (size, bytes) = (word(&mut size), word(&mut *bytes));
            let answer = if is_answered { word(&mut answer) } else { 0 };
            let words = [id.number(), address, size, bytes, answer];
            // SAFETY: the pointers are valid, and the parameters after them may be null.
            let observed = unsafe { rig.library.call_words(function, &words) };
            expect_eq(format_args!("{doing} {what}"), observed, status);
        }
    }
    rig.detach()
}

/// The client's id is what this answers with.
struct Answer(Status, Option<&'static CStr>, u64);

unsafe extern "C" fn symbolize(answer: *mut Answer, address: u64, text: *mut *mut c_char) -> i32 {
    // SAFETY: dbgapi passes the id back, with a place for a text that it will `free`.
    unsafe {
        (*answer).2 = address;
        *text = (*answer)
            .1
            .map_or(std::ptr::null_mut(), |name| libc::strdup(name.as_ptr()));
        (*answer).0.0
    }
}

fn symbolizer(context: &Context) -> Outcome {
    let rig = Rig::attach_only(context)?;
    let id = rig.architecture(GFX90A)?.number();
    for (given, name, expected, ending) in [
        (
            Status::SUCCESS,
            Some(c"<target>"),
            Status::SUCCESS,
            "<target>",
        ),
        (Status::SYMBOL_NOT_FOUND, None, Status::SUCCESS, "0x1010"),
        (Status::SUCCESS, None, Status::ERROR, ""),
        (Status::SUCCESS, Some(c""), Status::ERROR, ""),
        (Status::ERROR, None, Status::CLIENT_CALLBACK, ""),
    ] {
        let (mut answer, mut branch, mut size) = (Answer(given, name, 0), 0xbf82_0003_u32, 4_u64);
        let mut text = c"".as_ptr();
        let callback = symbolize as *const () as u64;
        let words = [
            id,
            AT,
            word(&mut size),
            word(&mut branch),
            word(&mut text),
            word(&mut answer),
            callback,
        ];
        // SAFETY: every pointer is valid, and `text` stays a C string.
        let (status, text) = unsafe {
            let status = rig
                .library
                .call_words("amd_dbgapi_disassemble_instruction", &words);
            (status, CStr::from_ptr(text).to_string_lossy())
        };
        let what = format!("a symbolizer that returns {given} and {name:?}");
        expect_eq(&what, status, expected);
        expect_hex("the address to symbolize", answer.2, AT + 16);
        expect(
            what,
            text.ends_with(ending),
            format_args!("text that ends with {ending}"),
            text,
        );
    }
    rig.detach()
}
