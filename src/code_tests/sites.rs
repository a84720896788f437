use object::{Object, ObjectSection};

use super::{ARCHITECTURES, Fixture, compile, fixture, tool};
use crate::code::{ArgKind, CodeObject, Location, Site};
use crate::launch::Source;
use crate::model::value::{ScalarType, Value};

const FILE: &str = "values.hip";

fn named<'a>(object: &'a CodeObject, name: &'a str) -> impl Iterator<Item = &'a Site> {
    object.sites().iter().filter(move |site| site.name == name)
}

fn builds() -> impl Iterator<Item = (&'static str, u8, &'static Fixture)> {
    let levels = ARCHITECTURES
        .into_iter()
        .map(|arch| (arch, 3))
        .chain([("gfx90a", 0), ("gfx1100", 0)]);
    levels.map(|(arch, level)| (arch, level, fixture(FILE, arch, level)))
}

#[test]
fn every_scalar_type_is_recorded_with_its_register() {
    use ScalarType::*;
    let types = [
        ("bool", Bool),
        ("char", I8),
        ("schar", I8),
        ("uchar", U8),
        ("short", I16),
        ("ushort", U16),
        ("int", I32),
        ("uint", U32),
        ("long", I64),
        ("ulong", U64),
        ("llong", I64),
        ("ullong", U64),
        ("scoped", I16),
        ("plain", U8),
        ("float16", F16),
        ("bfloat16", Bf16),
        ("float", F32),
        ("double", F64),
        ("pointer", Ptr),
        ("lds_pointer", Ptr32),
    ];
    for (arch, level, fixture) in builds() {
        for (name, ty) in types {
            let name = format!("of_{name}");
            let [site] = named(&fixture.object, &name).collect::<Vec<_>>()[..] else {
                panic!("{name} on {arch}")
            };
            let [value] = &site.values[..] else {
                panic!("{site:?}")
            };
            assert_eq!(
                (value.name.as_str(), value.ty),
                ("value", ty),
                "{name} on {arch} at -O{level}"
            );
            let before = &fixture.lines[..fixture.index_of(site.address)];
            assert_eq!(before.last().unwrap().function, name);
            if level == 3 {
                // The value was loaded, and perhaps widened, just before.
                let writer = before.iter().rfind(|line| {
                    line.mnemonic.starts_with("v_")
                        || line.mnemonic.contains("_load_") && !line.mnemonic.starts_with("s_")
                });
                assert_eq!(
                    value.register().as_ref(),
                    writer.unwrap().words.first(),
                    "{name} on {arch}"
                );
            } else {
                assert!(matches!(value.location, Location::Vgpr(_)), "{site:?}");
            }
        }
    }
}

#[test]
fn a_site_is_one_s_nop_and_no_call() {
    for (arch, level, fixture) in builds() {
        assert_eq!(fixture.object.warnings(), [""; 0]);
        for site in fixture.object.sites() {
            let line = &fixture.lines[fixture.index_of(site.address)];
            assert_eq!(
                (line.mnemonic.as_str(), line.words[0].as_str()),
                ("s_nop", "0")
            );
            assert_eq!(fixture.object.site_at(site.address), Some(site));
            assert_eq!(
                fixture.object.user_source_at(site.address).unwrap().line,
                site.line,
                "{site:?}"
            );
        }
        let code: Vec<_> = fixture
            .code_of("only")
            .map(|line| line.mnemonic.as_str())
            .take_while(|&name| name != "s_endpgm")
            .collect();
        assert!(
            !code.contains(&"s_swappc_b64"),
            "{arch} at -O{level}: {code:?}"
        );
        // At -O0, hazards add others.
        assert!(
            level == 0 || code.iter().filter(|&&name| name == "s_nop").count() == 1,
            "{arch}: {code:?}"
        );
    }
}

#[test]
fn names_and_expressions_stay_as_written() {
    for (_, _, fixture) in builds() {
        let described = |name| -> Vec<_> {
            let values = &named(&fixture.object, name).next().unwrap().values;
            values
                .iter()
                .map(|value| format!("{}: {}", value.name, value.ty))
                .collect()
        };
        assert_eq!(described("bare"), [""; 0]);
        assert_eq!(
            described("100% \"odd\", {a|b}"),
            [
                "id % 3: i32",
                "larger(id, n): i32",
                "id == ',': bool",
                "threadIdx.x: u32",
                "halves[id]: f16",
                "fields[id].low: u32"
            ]
        );
        assert_eq!(described("uniform"), ["n: i32", "wide: i64"]);
        assert_eq!(described("macro"), ["value1: i32", "value2: i32"]);
    }
}

#[test]
fn optimised_constants_and_uniform_values_take_no_vgpr() {
    let constants = |site: &Site| -> Vec<_> {
        let constant = |location: &Location| {
            if let Location::Constant(bits) = location {
                *bits
            } else {
                panic!("{site:?}")
            }
        };
        site.values
            .iter()
            .map(|value| value.ty.decode(constant(&value.location)))
            .collect()
    };
    for (_, _, fixture) in builds().filter(|build| build.1 == 3) {
        use Value::*;
        let object = &fixture.object;
        assert_eq!(
            constants(named(object, "constants").next().unwrap()),
            [
                I32(-5),
                F64(2.5),
                U32(0xffff_fff0),
                U64(1 << 63),
                F32(1.5),
                Bool(true),
                Address(0),
                I32(-2)
            ]
        );
        assert_eq!(
            named(object, "unrolled")
                .flat_map(constants)
                .collect::<Vec<_>>(),
            [I32(0), I32(1), I32(2)]
        );
        let uniform = named(object, "uniform").next().unwrap();
        assert!(
            uniform
                .values
                .iter()
                .all(|value| matches!(value.location, Location::Sgpr(_))),
            "{uniform:?}"
        );
    }
}

#[test]
fn each_inlined_and_unrolled_copy_has_its_own_record() {
    for (_, level, fixture) in builds() {
        let types: Vec<_> = named(&fixture.object, "inlined")
            .map(|site| site.values[0].ty)
            .collect();
        assert_eq!(
            types,
            [ScalarType::I32, ScalarType::F64].repeat(if level == 0 { 1 } else { 3 })
        );
    }
}

#[test]
fn sites_can_be_turned_off_and_a_ninth_value_is_refused() {
    let source = |values| {
        Source::new(
            "k.hip",
            format!(
                "#include \"waveprobe.h\"\n__global__ void k(int a) {{ WAVEPROBE_SITE(\"s\", {values}); }}"
            ),
        )
    };
    let off = compile(
        &source("WAVEPROBE_UNIFORM(a)").define("WAVEPROBE_NO_SITES"),
        "gfx90a",
    )
    .unwrap();
    assert_eq!((off.sites().len(), off.kernels()[0].size), (0, 4));
    let error = compile(&source("a, a, a, a, a, a, a, a, a"), "gfx90a")
        .unwrap_err()
        .to_string();
    assert!(error.contains("at most eight values"), "{error}");
}

/// Tables written by hand from `docs/sites.md`, as another version of the header might.
#[test]
fn records_are_read_as_documented_and_newer_ones_cost_only_themselves() {
    let record = |version: u32, at: &str, values: &str| {
        format!(
            "1: .short {version}, 2f - 1b\n.long {at} - ., name - ., text - ., file - ., 7\n.byte 4\n{values}\n.p2align 2\n2:\n"
        )
    };
    let values = ".byte 6\n.asciz \"a3\"\n.byte 13\n.asciz \"a[4:5]\"\n.byte 99\n.asciz \"v0\"\n.byte 7\n.asciz \"vcc_lo\"\n.ascii \"later fields\"";
    let assembly = [
        ".text\nfirst: s_nop 0\nsecond: s_nop 0\nthird: s_endpgm\n.rodata\nname: .asciz \"s\"\nfile: .asciz \"k.hip\"\n",
        "text: .asciz \"\\\"s\\\", a, b, c, d\"\n.section .waveprobe.sites,\"aR\",@progbits\n.p2align 2\n",
        &record(2, "first", values),
        ".long 0\n",
        &record(1, "third", values),
        &record(1, "second", values),
    ];
    let unlinked = tool(
        "llvm-mc",
        &[
            "-triple=amdgcn-amd-amdhsa",
            "-mcpu=gfx90a",
            "-filetype=obj",
            "INPUT",
        ],
        assembly.concat().as_bytes(),
    );
    assert!(
        CodeObject::parse(unlinked.clone().into())
            .unwrap_err()
            .to_string()
            .contains("not linked")
    );
    let linked = tool(
        "ld.lld",
        &["-shared", "--gc-sections", "INPUT", "-o", "-"],
        &unlinked,
    );
    let text = object::File::parse(&*linked)
        .unwrap()
        .section_by_name(".text")
        .unwrap()
        .address();
    let object = CodeObject::parse(linked.into()).unwrap();

    let [site] = object.sites() else {
        panic!("{:?}", object.sites())
    };
    assert_eq!(
        (site.address, site.source().to_string()),
        (text + 4, "k.hip:7".to_owned())
    );
    let values: Vec<_> = site
        .values
        .iter()
        .map(|value| (value.name.as_str(), value.ty, value.location.clone()))
        .collect();
    assert_eq!(
        values,
        [
            ("a", ScalarType::I32, Location::Agpr(3)),
            ("b", ScalarType::F64, Location::Agpr(4)),
            ("d", ScalarType::U32, Location::Named("vcc_lo".to_owned()))
        ]
    );
    let warnings = object.warnings();
    assert_eq!(warnings.len(), 3);
    for (warning, says) in warnings.iter().zip(["version 2", "damaged", "`c`"]) {
        assert!(warning.contains(says), "{warning}");
    }
}

#[test]
fn kernels_agree_with_llvm_readelf() {
    for (arch, level) in [("gfx90a", 0), ("gfx1100", 3)] {
        let object = &fixture("barriers.hip", arch, level).object;
        let text = String::from_utf8(tool(
            "llvm-readelf",
            &["--notes", "--dyn-syms", "INPUT"],
            object.bytes(),
        ))
        .unwrap();
        let symbol = |name: &str| {
            let words: Vec<_> = text
                .lines()
                .map(|line| line.split_whitespace().collect::<Vec<_>>())
                .find(|words| words.len() == 8 && words[7] == name)
                .unwrap();
            (
                u64::from_str_radix(words[1], 16).unwrap(),
                words[2].parse::<u64>().unwrap(),
            )
        };
        for kernel in object.kernels() {
            assert_eq!(symbol(&kernel.symbol), (kernel.entry, kernel.size));
            assert_eq!(
                symbol(&format!("{}.kd", kernel.symbol)).0,
                kernel.descriptor
            );
            let note = text
                .split("\n  - ")
                .find(|note| {
                    note.contains(&format!(" {}.kd\n", kernel.symbol)) && note.contains(".symbol:")
                })
                .unwrap();
            let all = |key: &str| -> Vec<u32> {
                note.lines()
                    .filter_map(|line| line.split_once(&format!(" .{key}:"))?.1.trim().parse().ok())
                    .collect()
            };
            let fields = [
                ("kernarg_segment_size", kernel.kernarg_size),
                ("group_segment_fixed_size", kernel.lds_size),
                ("private_segment_fixed_size", kernel.scratch_size),
                ("vgpr_count", kernel.vgpr_count),
                ("sgpr_count", kernel.sgpr_count),
                ("wavefront_size", kernel.wavefront_size),
                ("max_flat_workgroup_size", kernel.max_workgroup_size),
            ];
            for (key, value) in fields {
                assert_eq!(all(key), [value], "{key} of {}", kernel.name);
            }
            assert_eq!(
                all("offset"),
                kernel.args.iter().map(|arg| arg.offset).collect::<Vec<_>>()
            );
            assert_eq!(
                all("size"),
                kernel.args.iter().map(|arg| arg.size).collect::<Vec<_>>()
            );
        }
        let chosen = object.symbol("chosen").unwrap();
        assert_eq!((chosen.address, chosen.size), symbol("chosen"));
    }
}

#[test]
fn arguments_are_described_from_dwarf_or_else_from_the_mangled_name() {
    let fixture = fixture("barriers.hip", "gfx90a", 3);
    let kernel = fixture.object.find_kernel("nested<float>").unwrap();
    assert_eq!(
        kernel.signature(),
        "nested<float>(float* data, unsigned int const* size, unsigned long n)"
    );
    let args: Vec<_> = kernel
        .explicit_args()
        .map(|arg| (arg.kind.clone(), arg.scalar_type().unwrap()))
        .collect();
    assert_eq!(
        args,
        [
            (ArgKind::GlobalBuffer, ScalarType::F32),
            (ArgKind::GlobalBuffer, ScalarType::U32),
            (ArgKind::ByValue, ScalarType::U64)
        ]
    );

    let bare = fixture.copied("--strip-debug");
    let types: Vec<_> = bare
        .find_kernel(&kernel.symbol)
        .unwrap()
        .explicit_args()
        .map(|arg| arg.type_name.clone().unwrap())
        .collect();
    assert_eq!(types, ["float*", "unsigned int const*", "unsigned long"]);
    let refusal = |name| bare.find_kernel(name).unwrap_err().to_string();
    assert!(refusal("nested").contains(&kernel.symbol));
    assert!(refusal("gird").contains("plain, grid, multi"));
}
