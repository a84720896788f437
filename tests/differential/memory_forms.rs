//! Memory instructions that do not take one address from each lane: LDS pairs, those that use M0,
//! and scalar ones.

use softgpu_isa::sreg;

use crate::case::Case;
use crate::machine::{DATA, active_lanes};
use crate::memory::{ATOMICS, LOADS, RESULT, SOURCE, apply, quad, range};
use crate::spaces::{self, Model, Place};

/// LDS instructions with two addresses, which are 3 and 5 strides on.
fn lds_pairs(cases: &mut Vec<Case>) {
    for (bytes, kind, stride) in [
        (4, "2", 4),
        (4, "2st64", 256),
        (8, "2", 8),
        (8, "2st64", 512),
    ] {
        let result = range('v', RESULT, 2 * bytes);
        let data = format!(
            "{}, {}",
            range('v', SOURCE, bytes),
            range('v', SOURCE + bytes / 4, bytes)
        );
        let forms = [
            (format!("read{kind}"), format!("{result}, v2")),
            (format!("write{kind}"), format!("v2, {data}")),
            (format!("wrxchg{kind}_rtn"), format!("{result}, v2, {data}")),
        ];
        for (name, operands) in forms {
            let source = format!("ds_{name}_b{} {operands} offset0:3 offset1:5", 8 * bytes);
            let (reads, writes) = (!name.starts_with("write"), !name.starts_with("read"));
            cases.push(Case::random(source, 4, move |machine| {
                let (exec, mut model) = (machine.choose_exec(), Model::of(machine));
                let start = |lane: usize| lane * 17 % 64 * 168;
                for lane in 0..64 {
                    let values = [
                        start(lane) as u64,
                        machine.random.next(),
                        machine.random.next(),
                    ];
                    [2, SOURCE, SOURCE + 2]
                        .into_iter()
                        .zip(values)
                        .for_each(|(first, value)| machine.set_pair(first, lane, value));
                }
                let mut expected = [0; 64];
                for (half, lane) in
                    (0..2).flat_map(|half| active_lanes(exec).map(move |lane| (half, lane)))
                {
                    let place = |byte| Place::Lds(start(lane) + [3, 5][half] * stride + byte);
                    expected[lane] |=
                        (u128::from(reads) * model.read(bytes, place)) << (8 * bytes * half);
                    if writes {
                        model.write(
                            bytes,
                            place,
                            quad(machine, SOURCE, lane) >> (8 * bytes * half),
                        );
                    }
                }
                machine.finish();
                assert_eq!(
                    std::array::from_fn(|lane| quad(machine, RESULT, lane)),
                    expected
                );
                model.check(machine);
            }));
        }
    }
}

/// Changes the model for a lane, given EXEC, and gives its result.
type Act = Box<dyn Fn(&mut Model, usize, u64) -> u128>;

/// Instructions whose place in LDS comes from M0.
fn lds_by_lane(cases: &mut Vec<Case>) {
    let at = |lane: usize| move |byte| Place::Lds(0x100 + 8 + 4 * lane + byte);
    let with_m0 = |source: String, act: Act| {
        Case::random(source, 4, move |machine| {
            spaces::prepare(machine);
            machine.wave.sgpr[sreg::M0] = 0x100;
            let (exec, mut model) = (machine.choose_exec(), Model::of(machine));
            machine.wave.vgprs_mut()[2].0 = std::array::from_fn(|lane| 12 * lane as u32);
            let mut expected = [0; 64];
            active_lanes(exec).for_each(|lane| expected[lane] = act(&mut model, lane, exec) as u32);
            machine.finish();
            assert_eq!(machine.wave.vgprs()[RESULT].0, expected);
            model.check(machine);
        })
    };
    cases.push(with_m0(
        "ds_read_addtid_b32 v8 offset:8".into(),
        Box::new(move |model, lane, _| model.read(4, at(lane))),
    ));
    cases.push(with_m0(
        "ds_write_addtid_b32 v2 offset:8".into(),
        Box::new(move |model, lane, _| {
            model.write(4, at(lane), 12 * lane as u128);
            0
        }),
    ));
    let global = |lane: usize| move |byte| (spaces::SHARED[0].place)(lane, 8 + 4 * lane + byte);
    cases.push(with_m0(
        "global_load_dword_addtid v8, s[4:5] offset:8".into(),
        Box::new(move |model, lane, _| model.read(4, global(lane))),
    ));
    cases.push(with_m0(
        "global_store_dword_addtid v2, s[4:5] offset:8".into(),
        Box::new(move |model, lane, _| {
            model.write(4, global(lane), 12 * lane as u128);
            0
        }),
    ));
    for (name, step) in [("ds_append", 1), ("ds_consume", -1)] {
        cases.push(with_m0(
            format!("{name} v8 offset:8"),
            Box::new(move |model, lane, exec| {
                let old = model.read(4, at(0));
                if exec >> lane == 1 {
                    model.write(
                        4,
                        at(0),
                        old.wrapping_add_signed(step * i128::from(exec.count_ones())),
                    );
                }
                old
            }),
        ));
    }
    for (_, name, bytes, merge) in &LOADS[..5] {
        let forms = [
            (
                format!(
                    "global_{} v2, s[4:5] offset:8",
                    name.replace("load", "load_lds")
                ),
                &spaces::SHARED[0],
                8,
            ),
            (
                format!("global_{name} v2, s[4:5] offset:8 lds"),
                &spaces::SHARED[0],
                8,
            ),
            (
                format!(
                    "scratch_{} v2, off offset:8",
                    name.replace("load", "load_lds")
                ),
                &spaces::OTHERS[4],
                8,
            ),
            (
                format!("buffer_{name} v2, s[8:11], s6 offen offset:8 lds"),
                &spaces::OTHERS[0],
                4,
            ),
        ];
        for (source, space, offset) in forms {
            cases.push(with_m0(
                source,
                Box::new(move |model, lane, _| {
                    let loaded = model.read(*bytes, |byte| {
                        (space.place)(lane, 12 * lane + offset + byte)
                    });
                    model.write(4, at(lane), merge(loaded, 0));
                    0
                }),
            ));
        }
    }
}

/// `act` gets the model, the place of each byte, and the registers from `s20`.
fn scalar_access(
    source: String,
    act: impl Fn(&mut Model, &dyn Fn(usize) -> Place, &mut [u32]) + 'static,
) -> Case {
    Case::random(source, 8, move |machine| {
        spaces::prepare(machine);
        machine.wave.set_sgpr_pair(4, DATA + spaces::SCRATCH as u64);
        machine
            .wave
            .set_sgpr_pair(2, DATA + spaces::SCRATCH as u64 - 3 * 64);
        machine.wave.sgpr[1] = 3;
        let (mut model, place) = (Model::of(machine), |byte| {
            Place::Data(spaces::SCRATCH + 24 + byte)
        });
        let mut registers: Vec<_> = (0..16)
            .map(|_| {
                machine
                    .random
                    .pick(&[0, 1, 2, u32::MAX, 1 << 31, 0x1234_5678])
            })
            .collect();
        model.write(
            8,
            place,
            machine.random.pick(&[0, 1, 2, u64::MAX, 1 << 63]).into(),
        );
        model.install(machine);
        machine.wave.sgpr[20..36].copy_from_slice(&registers);
        act(&mut model, &place, &mut registers);
        machine.finish();
        assert_eq!(machine.wave.sgpr[20..36], registers);
        model.check(machine);
    })
}

fn scalars(cases: &mut Vec<Case>) {
    let joined = |words: &[u32]| {
        words[..4]
            .iter()
            .rev()
            .fold(0, |all, &word| all << 32 | u128::from(word))
    };
    for (prefix, address) in [
        ("s", "s[4:5], s6 offset:8"),
        ("s_buffer", "s[8:11], 24"),
        ("s_scratch", "s[2:3], s1 offset:24"),
    ] {
        let is_scratch = prefix == "s_scratch";
        for (words, suffix) in [(1, ""), (2, "x2"), (4, "x4"), (8, "x8"), (16, "x16")] {
            if is_scratch && words > 4 {
                continue;
            }
            let operands = format!("dword{suffix} {}, {address}", range('s', 20, 4 * words));
            cases.push(scalar_access(
                format!("{prefix}_load_{operands}"),
                move |model, place, registers| {
                    (0..words).for_each(|word| {
                        registers[word] = model.read(4, |byte| place(4 * word + byte)) as u32
                    });
                },
            ));
            if words <= 4 {
                let source = format!("{prefix}_store_{operands}");
                cases.push(scalar_access(source, move |model, place, registers| {
                    model.write(4 * words, place, joined(registers))
                }));
            }
        }
        if is_scratch {
            continue;
        }
        for (name, bytes, signed) in [
            ("u8", 1, false),
            ("i8", 1, true),
            ("u16", 2, false),
            ("i16", 2, true),
            ("b96", 12, false),
        ] {
            let source = format!("{prefix}_load_{name} {}, {address}", range('s', 20, bytes));
            cases.push(scalar_access(source, move |model, place, registers| {
                let (value, spare) = (model.read(bytes, place), 128 - 8 * bytes);
                let value = if signed {
                    ((value << spare) as i128 >> spare) as u128
                } else {
                    value
                };
                (0..bytes.div_ceil(4))
                    .for_each(|word| registers[word] = (value >> (32 * word)) as u32);
            }));
        }
        for (_, name, operands, update) in ATOMICS.into_iter().filter(|row| !row.1.is_empty()) {
            for (bytes, suffix) in [(4, ""), (8, "_x2")] {
                let source = format!(
                    "{prefix}_atomic_{name}{suffix} {}, {address} glc",
                    range('s', 20, bytes * operands)
                );
                cases.push(scalar_access(source, move |model, place, registers| {
                    let old = model.read(bytes, place);
                    model.write(bytes, place, apply(update, bytes, old, joined(registers)));
                    (0..bytes / 4).for_each(|word| registers[word] = (old >> (32 * word)) as u32);
                }));
            }
        }
    }
}

pub fn add_cases(cases: &mut Vec<Case>) {
    lds_pairs(cases);
    lds_by_lane(cases);
    scalars(cases);
}
