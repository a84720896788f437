use super::{Fixture, Line, builds, fixture, line_of};
use crate::code::{At, CodeObject, Place, Role};
use crate::model::dispatch::Mechanism;

const FILE: &str = "barriers.hip";

fn mechanism(arch: &str) -> Mechanism {
    if matches!(arch, "gfx908" | "gfx90a" | "gfx1030") {
        Mechanism::Gws
    } else {
        Mechanism::Atomic
    }
}

/// The object as compiled, without debug information, and without symbols.
fn variants(fixture: &Fixture) -> [CodeObject; 3] {
    let whole = CodeObject::parse(fixture.object.bytes().clone()).unwrap();
    [
        whole,
        fixture.copied("--strip-debug"),
        fixture.copied("--strip-all"),
    ]
}

#[test]
fn exactly_the_kernels_that_sync_their_grid_are_found() {
    let syncing = [
        "grid",
        "multi",
        "one_wave",
        "nested<float>",
        "nested<int>",
        "indirect",
    ];
    for (arch, level) in builds() {
        for (variant, object) in variants(fixture(FILE, arch, level)).iter().enumerate() {
            assert_eq!(object.kernels().len(), 11);
            for kernel in object.kernels() {
                let expected = (
                    syncing
                        .contains(&kernel.name.as_str())
                        .then(|| mechanism(arch)),
                    kernel.name == "multi",
                );
                let found = (object.syncs_grid(kernel), object.syncs_multi_grid(kernel));
                assert_eq!(
                    found, expected,
                    "{} on {arch} at -O{level}, variant {variant}",
                    kernel.name
                );
            }
        }
    }
}

#[test]
fn each_s_barrier_has_its_role() {
    use Role::*;
    for (arch, level) in builds() {
        let fixture = fixture(FILE, arch, level);
        let expected: &[(&str, &[Role])] = match level {
            0 => &[
                ("__ockl_grid_sync", &[GridEntry, GridExit]),
                ("__ockl_multi_grid_sync", &[GridEntry, GridExit]),
                ("_ZL20__work_group_barrierj", &[Plain, Plain]),
            ],
            _ => &[
                ("plain", &[Plain]),
                ("multi", &[GridEntry, GridExit]),
                ("hand_written", &[Plain, Plain]),
                ("one_wave", &[]),
            ],
        };
        for object in variants(fixture) {
            let place = |line: &Line| object.place_of(line.address);
            for (function, roles) in expected {
                let found: Vec<_> = fixture
                    .code_of(function)
                    .filter(|line| line.is_barrier())
                    .map(place)
                    .collect();
                let expected: Vec<_> = roles
                    .iter()
                    .map(|&role| Place::WorkgroupBarrier(role, At::Instruction))
                    .collect();
                assert_eq!(found, expected, "{function} on {arch} at -O{level}");
            }
        }
    }
}

/// Block placement may put a loop's exit barrier before its entry, so go by source lines.
#[test]
fn two_inlined_syncs_are_told_apart_from_each_other_and_from_a_plain_barrier() {
    for (arch, _) in builds().filter(|build| build.1 == 3) {
        let fixture = fixture(FILE, arch, 3);
        let object = &fixture.object;
        let on_line = |mark| {
            let barriers = fixture
                .code_of("grid")
                .filter(|line| line.is_barrier())
                .map(|line| line.address);
            let here: Vec<u64> = barriers
                .filter(|&address| {
                    object.user_source_at(address).unwrap().line == line_of(FILE, mark)
                })
                .collect();
            here
        };
        let [plain] = on_line("before-grid")[..] else {
            panic!("{arch}")
        };
        assert_eq!(
            (object.place_of(plain), object.grid_sync_at(plain)),
            (Place::WorkgroupBarrier(Role::Plain, At::Instruction), None)
        );
        let syncs = ["first-grid", "second-grid"].map(|mark| {
            let [a, b] = on_line(mark)[..] else {
                panic!("{arch}: {mark}")
            };
            for role in [Role::GridEntry, Role::GridExit] {
                assert!(
                    [a, b]
                        .map(|address| object.place_of(address))
                        .contains(&Place::WorkgroupBarrier(role, At::Instruction)),
                    "{arch}: {mark}"
                );
            }
            assert_eq!(object.grid_sync_at(a), object.grid_sync_at(b));
            object.grid_sync_at(a).unwrap()
        });
        assert_ne!(syncs[0], syncs[1], "{arch}");
    }
}

#[test]
fn the_architecture_decides_which_grid_step_is_live() {
    for (arch, level) in builds() {
        let fixture = fixture(FILE, arch, level);
        let gws = mechanism(arch) == Mechanism::Gws;
        let functions: &[&str] = if level == 0 {
            &["__ockl_grid_sync", "__ockl_multi_grid_sync"]
        } else {
            &["grid", "multi", "one_wave", "_Z5innerPi"]
        };
        for object in variants(fixture) {
            let mut live = 0;
            for line in functions
                .iter()
                .flat_map(|function| fixture.code_of(function))
            {
                let (expected, next) = match (
                    line.mnemonic.as_str(),
                    line.words.first().map(String::as_str),
                ) {
                    ("ds_gws_barrier", _) if gws => {
                        (Place::Gws(At::Instruction), Place::Gws(At::WaitAfter))
                    }
                    ("s_sleep", Some("1")) if !gws => (Place::AtomicPoll, Place::AtomicPoll),
                    ("s_sleep", Some("2")) => (Place::MultiGridPoll, Place::MultiGridPoll),
                    ("ds_gws_barrier" | "s_sleep", _) => (Place::InGridSync, Place::InGridSync),
                    _ => continue,
                };
                let found = [line.address, line.address + line.length]
                    .map(|address| object.place_of(address));
                assert_eq!(found, [expected, next], "{arch} at -O{level}: {line:?}");
                live += usize::from(expected != Place::InGridSync);
            }
            // One step for each grid sync, and three for a multi-grid one.
            assert_eq!(
                live,
                if level == 0 { 1 + 3 } else { 4 + 3 },
                "{arch} at -O{level}"
            );
        }
    }
}

#[test]
fn the_users_own_code_is_outside_and_the_middle_of_an_instruction_is_unknown() {
    for (arch, level) in builds() {
        let fixture = fixture(FILE, arch, level);
        let object = &fixture.object;
        let stores = fixture.code_of("grid").filter(|line| {
            line.mnemonic.starts_with("global_store") || line.mnemonic.starts_with("flat_store")
        });
        let stores: Vec<_> = stores.collect();
        assert!(stores.len() >= 3);
        for line in stores {
            assert_eq!(
                object.place_of(line.address),
                Place::Outside,
                "{arch} at -O{level}: {line:?}"
            );
            assert_eq!(object.place_of(line.address + 4), Place::Unknown);
        }
        let sleep = fixture
            .code_of("hand_written")
            .find(|line| line.mnemonic == "s_sleep")
            .unwrap();
        assert_eq!(object.place_of(sleep.address), Place::Outside);
        assert_eq!(
            [0, u64::MAX].map(|address| object.place_of(address)),
            [Place::Unknown; 2]
        );
    }
}

#[test]
fn loops_that_only_wait_are_polling_and_a_sum_is_not() {
    for (arch, level) in builds() {
        let fixture = fixture(FILE, arch, level);
        for (kernel, polls) in [
            ("hand_written", true),
            ("spins", true),
            ("locks", true),
            ("sums", false),
        ] {
            let found: Vec<_> = fixture
                .code_of(kernel)
                .filter_map(|line| fixture.object.polling_loop_at(line.address))
                .collect();
            assert_eq!(!found.is_empty(), polls, "{kernel} on {arch} at -O{level}");
            if let Some(range) = found.first() {
                let closes = |line: &Line| {
                    line.mnemonic.contains("branch") && line.branch_target() == range.start
                };
                assert!(
                    fixture
                        .code_of(kernel)
                        .filter(|line| range.contains(&line.address))
                        .any(closes),
                    "{kernel} on {arch} at -O{level}"
                );
                assert_eq!(
                    fixture
                        .object
                        .polling_loop_at(fixture.object.find_kernel(kernel).unwrap().entry),
                    None
                );
            }
        }
    }
}
