//! Loads, stores and atomics in every address space, against a model of bytes.
//!
//! The result starts at `v8`, and the data at `v12`. Lanes that meet go in rising order.

use rustc_apfloat::Round;
use softgpu_isa::{Arch, Watch, WatchMode};

use crate::case::{Case, check_all};
use crate::format::Format::{self, Bf16, F16, F32, F64, Integer};
use crate::machine::{Machine, active_lanes};
use crate::spaces::{self, LDS, Model, Place, Space};

pub const RESULT: usize = 8;
pub const SOURCE: usize = 12;

pub fn range(file: char, first: usize, bytes: usize) -> String {
    format!("{file}[{first}:{}]", first + bytes.div_ceil(4) - 1)
}

pub fn quad(machine: &Machine, first: usize, lane: usize) -> u128 {
    u128::from(machine.pair(first, lane)) | u128::from(machine.pair(first + 2, lane)) << 64
}

/// `old`, with its low `bytes` bytes from `new`.
fn over(old: u128, new: u128, bytes: usize) -> u128 {
    let kept = u128::MAX.unbounded_shl(8 * bytes as u32);
    old & kept | new & !kept
}

/// `act` changes the model for one lane, given its offset, its data and its old result, and gives
/// its new result. `format` is that of the data and of the memory that is reached.
fn access(
    source: String,
    space: &'static Space,
    (bytes, format): (usize, Option<Format>),
    act: impl Fn(&mut Model, &dyn Fn(usize) -> Place, [u128; 2], Arch) -> u128 + 'static,
) -> Case {
    Case::random(source, 6, move |machine| {
        spaces::prepare(machine);
        let (exec, offsets) = (
            machine.choose_exec(),
            space.scatter(machine, bytes, format.is_some()),
        );
        // A watch that never matches sends every access the slow way.
        let watch = Watch {
            address: 0,
            mask: u64::MAX,
            mode: WatchMode::All,
        };
        machine.watches[0] = machine.random.one_in(4).then_some(watch);
        let mut model = Model::of(machine);
        for (lane, offset) in offsets.into_iter().enumerate() {
            let mut value = || {
                format
                    .unwrap_or(Integer)
                    .awkward_finite(&mut machine.random)
            };
            let values = [value(), value(), value(), value()];
            let in_memory = [
                values[2],
                values[2].rotate_left(32 * u32::from(bytes == 4)),
                values[3],
                value(),
            ][lane % 4];
            (RESULT..)
                .step_by(2)
                .zip(values)
                .for_each(|(first, value)| machine.set_pair(first, lane, value));
            if format.is_some() {
                model.write(
                    bytes,
                    |byte| (space.place)(lane, offset + byte),
                    in_memory.into(),
                );
            }
        }
        model.install(machine);
        let mut expected: Vec<_> = (0..64).map(|lane| quad(machine, RESULT, lane)).collect();
        for lane in active_lanes(exec) {
            let place = |byte| (space.place)(lane, offsets[lane] + byte);
            let registers = [quad(machine, SOURCE, lane), expected[lane]];
            expected[lane] = act(&mut model, &place, registers, machine.interpreter.arch());
        }
        machine.finish();
        for (lane, expected) in expected.into_iter().enumerate() {
            let actual = quad(machine, RESULT, lane);
            assert!(
                actual == expected,
                "lane {lane} has {actual:#x}, not {expected:#x}"
            );
        }
        model.check(machine);
    })
}

/// The name in LDS and elsewhere, the size, and the register from what is loaded and its old value.
type Load = (&'static str, &'static str, usize, fn(u128, u128) -> u128);

#[rustfmt::skip]
pub const LOADS: [Load; 14] = [
    ("read_u8", "load_ubyte", 1, |new, _| new),
    ("read_i8", "load_sbyte", 1, |new, _| new as i8 as u128),
    ("read_u16", "load_ushort", 2, |new, _| new),
    ("read_i16", "load_sshort", 2, |new, _| new as i16 as u128),
    ("read_b32", "load_dword", 4, |new, _| new),
    ("read_b64", "load_dwordx2", 8, |new, _| new),
    ("read_b96", "load_dwordx3", 12, |new, _| new),
    ("read_b128", "load_dwordx4", 16, |new, _| new),
    ("read_u8_d16", "load_ubyte_d16", 1, |new, old| over(old, new, 2)),
    ("read_i8_d16", "load_sbyte_d16", 1, |new, old| over(old, new as i8 as u128, 2)),
    ("read_u16_d16", "load_short_d16", 2, |new, old| over(old, new, 2)),
    ("read_u8_d16_hi", "load_ubyte_d16_hi", 1, |new, old| over(new << 16, old, 2)),
    ("read_i8_d16_hi", "load_sbyte_d16_hi", 1, |new, old| over((new as i8 as u128) << 16, old, 2)),
    ("read_u16_d16_hi", "load_short_d16_hi", 2, |new, old| over(new << 16, old, 2)),
];

const STORES: [(&str, &str, usize); 8] = [
    ("write_b8", "store_byte", 1),
    ("write_b16", "store_short", 2),
    ("write_b32", "store_dword", 4),
    ("write_b64", "store_dwordx2", 8),
    ("write_b96", "store_dwordx3", 12),
    ("write_b128", "store_dwordx4", 16),
    ("write_b8_d16_hi", "store_byte_d16_hi", 1),
    ("write_b16_d16_hi", "store_short_d16_hi", 2),
];

fn loads_and_stores(cases: &mut Vec<Case>, space: &'static Space) {
    let name = |in_lds, elsewhere| {
        if space.prefix == "ds" {
            in_lds
        } else {
            elsewhere
        }
    };
    for (in_lds, elsewhere, bytes, merge) in LOADS {
        let source = space.instruction(
            name(in_lds, elsewhere),
            Some(&range('v', RESULT, bytes)),
            None,
        );
        cases.push(access(
            source,
            space,
            (bytes, None),
            move |model, place, [_, old], _| {
                over(old, merge(model.read(bytes, place), old), bytes.max(4))
            },
        ));
    }
    for (in_lds, elsewhere, bytes) in STORES {
        let source = space.instruction(
            name(in_lds, elsewhere),
            None,
            Some(&range('v', SOURCE, bytes)),
        );
        cases.push(access(
            source,
            space,
            (bytes, None),
            move |model, place, [data, old], _| {
                model.write(
                    bytes,
                    place,
                    if in_lds.ends_with("hi") {
                        data >> 16
                    } else {
                        data
                    },
                );
                old
            },
        ));
    }
}

/// An atomic's operands, each in the top bits so that 64-bit arithmetic serves both sizes.
#[derive(Clone, Copy)]
pub struct Operands {
    old: u64,
    x: u64,
    y: u64,
    one: u64,
}

type Update = fn(Operands) -> u64;

/// The name in LDS and elsewhere, if it is there; the number of operands; and the new value.
#[rustfmt::skip]
pub const ATOMICS: [(&str, &str, usize, Update); 16] = [
    ("wrxchg_b", "swap", 1, |o| o.x),
    ("cmpstore_b", "cmpswap", 2, |o| if o.old == o.y { o.x } else { o.old }),
    ("cmpst_b", "", 2, |o| if o.old == o.x { o.y } else { o.old }),
    ("add_u", "add", 1, |o| o.old.wrapping_add(o.x)),
    ("sub_u", "sub", 1, |o| o.old.wrapping_sub(o.x)),
    ("rsub_u", "", 1, |o| o.x.wrapping_sub(o.old)),
    ("min_i", "smin", 1, |o| (o.old as i64).min(o.x as i64) as u64),
    ("max_i", "smax", 1, |o| (o.old as i64).max(o.x as i64) as u64),
    ("min_u", "umin", 1, |o| o.old.min(o.x)),
    ("max_u", "umax", 1, |o| o.old.max(o.x)),
    ("and_b", "and", 1, |o| o.old & o.x),
    ("or_b", "or", 1, |o| o.old | o.x),
    ("xor_b", "xor", 1, |o| o.old ^ o.x),
    ("mskor_b", "", 2, |o| o.old & !o.x | o.y),
    ("inc_u", "inc", 1, |o| if o.old < o.x { o.old + o.one } else { 0 }),
    ("dec_u", "dec", 1, |o| if (o.one..=o.x).contains(&o.old) { o.old - o.one } else { o.x }),
];

pub fn apply(update: Update, bytes: usize, old: u128, data: u128) -> u128 {
    let spare = 64 - 8 * bytes;
    let [old, x, y, one] = [old, data, data >> (8 * bytes), 1].map(|value| (value as u64) << spare);
    (update(Operands { old, x, y, one }) >> spare).into()
}

/// Adds the forms of an atomic that return the old value and that do not. `update` gets the old
/// value and the data.
fn atomic(
    cases: &mut Vec<Case>,
    space: &'static Space,
    name: &str,
    (bytes, operands, format): (usize, usize, Format),
    update: impl Fn(u128, u128, Arch) -> u128 + Copy + 'static,
) {
    let (result, data) = (
        range('v', RESULT, bytes),
        range('v', SOURCE, bytes * operands),
    );
    let mut forms = Vec::new();
    if space.prefix == "ds" {
        let data: Vec<_> = (0..operands)
            .map(|index| range('v', SOURCE + index * bytes / 4, bytes))
            .collect();
        let (data, (stem, suffix)) = (data.join(", "), name.rsplit_once('_').unwrap());
        forms.push((
            space.instruction(&format!("{stem}_rtn_{suffix}"), Some(&result), Some(&data)),
            true,
        ));
        if !name.starts_with("wr") && !name.starts_with("condx") {
            forms.push((space.instruction(name, None, Some(&data)), false));
        }
    } else {
        let name = format!("atomic_{name}");
        forms.push((space.instruction(&name, None, Some(&data)), false));
        let mut source = format!(
            "{} glc",
            space.instruction(&name, Some(&result), Some(&data))
        );
        if space.prefix == "buffer" {
            (0..bytes / 4).for_each(|word| {
                source += &format!("; v_mov_b32 v{}, v{}", RESULT + word, SOURCE + word)
            });
        }
        forms.push((source, true));
    }
    for (source, returns) in forms {
        cases.push(access(
            source,
            space,
            (bytes, Some(format)),
            move |model, place, [data, result], arch| {
                let old = model.read(bytes, place);
                model.write(bytes, place, update(old, data, arch));
                if returns {
                    over(result, old, bytes)
                } else {
                    result
                }
            },
        ));
    }
}

fn integer_atomics(cases: &mut Vec<Case>, space: &'static Space) {
    for (in_lds, elsewhere, operands, update) in ATOMICS {
        for (bytes, suffix) in [(4, ""), (8, "_x2")] {
            let name = match (space.prefix, in_lds, elsewhere) {
                ("ds", "", _) => continue,
                ("ds", ..) => format!("{in_lds}{}", 8 * bytes),
                (_, _, "") => continue,
                _ => format!("{elsewhere}{suffix}"),
            };
            atomic(
                cases,
                space,
                &name,
                (bytes, operands, Integer),
                move |old, data, _| apply(update, bytes, old, data),
            );
        }
    }
}

/// Adds the elements of `bytes` bytes.
fn add(format: Format, bytes: usize, old: u128, data: u128) -> u128 {
    let element = |shift: usize| {
        let [a, b] = [old, data].map(|value| (value >> shift) as u64 & format.mask());
        u128::from(format.add(a, b, Round::NearestTiesToEven)) << shift
    };
    (0..8 * bytes)
        .step_by(format.bits() as usize)
        .map(element)
        .sum()
}

fn float_atomics(cases: &mut Vec<Case>, space: &'static Space) {
    let in_lds = space.prefix == "ds";
    for (name, format, bytes) in [
        ("add_f32", F32, 4),
        ("add_f64", F64, 8),
        ("pk_add_f16", F16, 4),
        ("pk_add_bf16", Bf16, 4),
    ] {
        atomic(
            cases,
            space,
            name,
            (bytes, 1, format),
            move |old, data, arch| {
                let flushes = format == F32 && arch == Arch::Gfx90a && !in_lds;
                let flush = |value: u128| {
                    if flushes {
                        F32.flush(value as u64).into()
                    } else {
                        value
                    }
                };
                flush(add(format, bytes, flush(old), flush(data)))
            },
        );
    }
    for format in &[F32, F64] {
        let wide = if *format == F64 { "_x2" } else { "" };
        let (bytes, value) = (format.bits() as usize / 8, |bits: u128| {
            format.value(bits as u64)
        });
        let names = [("min", false), ("max", true)]
            .into_iter()
            .flat_map(|(name, larger)| {
                let older = (!in_lds).then(|| format!("f{name}{wide}"));
                older
                    .into_iter()
                    .chain([format!("{name}_f{}", format.bits())])
                    .map(move |name| (name, larger))
            });
        for (name, larger) in names {
            atomic(
                cases,
                space,
                &name,
                (bytes, 1, *format),
                move |old, data, _| {
                    if value(data).total_cmp(&value(old)).is_gt() == larger {
                        data
                    } else {
                        old
                    }
                },
            );
        }
        let name = if in_lds {
            format!("cmpstore_f{}", 8 * bytes)
        } else {
            format!("fcmpswap{wide}")
        };
        atomic(
            cases,
            space,
            &name,
            (bytes, 2, *format),
            move |old, data, _| {
                if value(old) == value(data >> (8 * bytes)) {
                    data
                } else {
                    old
                }
            },
        );
        if in_lds {
            atomic(
                cases,
                space,
                &format!("cmpst_f{}", 8 * bytes),
                (bytes, 2, *format),
                move |old, data, _| {
                    if value(old) == value(data) {
                        data >> (8 * bytes)
                    } else {
                        old
                    }
                },
            );
        }
    }
}

fn subtractions(cases: &mut Vec<Case>, space: &'static Space) {
    let rows: [(&str, Update); 3] = [
        ("sub_clamp_u32", |o| o.old.max(o.x) - o.x),
        ("csub", |o| o.old.max(o.x) - o.x),
        ("cond_sub_u32", |o| {
            if o.old >= o.x { o.old - o.x } else { o.old }
        }),
    ];
    // LDS and flat memory never had the older name.
    for (name, update) in rows
        .into_iter()
        .filter(|row| row.0 != "csub" || matches!(space.prefix, "global" | "buffer"))
    {
        atomic(cases, space, name, (4, 1, Integer), move |old, data, _| {
            apply(update, 4, old, data)
        });
    }
}

pub fn cases() -> Vec<Case> {
    let mut cases = Vec::new();
    for space in spaces::SHARED.iter().chain([&LDS]) {
        loads_and_stores(&mut cases, space);
        integer_atomics(&mut cases, space);
        float_atomics(&mut cases, space);
        subtractions(&mut cases, space);
    }
    spaces::OTHERS
        .iter()
        .for_each(|space| loads_and_stores(&mut cases, space));
    let wrap: Update = |o| o.old.checked_sub(o.x).unwrap_or(o.old.wrapping_add(o.y));
    atomic(
        &mut cases,
        &LDS,
        "wrap_b32",
        (4, 2, Integer),
        move |old, data, _| apply(wrap, 4, old, data),
    );
    atomic(
        &mut cases,
        &LDS,
        "condxchg32_b64",
        (8, 1, Integer),
        |old, data, _| {
            let word = |at: u32| {
                if data >> (at + 31) & 1 == 1 {
                    data >> at & 0x7fff_ffff
                } else {
                    old >> at & 0xffff_ffff
                }
            };
            word(0) | word(32) << 32
        },
    );
    crate::memory_forms::add_cases(&mut cases);
    cases
}

#[test]
fn memory_instructions_move_the_right_bytes() {
    check_all(&cases());
}
