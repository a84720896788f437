//! What dbgapi says of architectures, against LLVM's AMDGPU guide. No GPU of them is needed.

use std::collections::BTreeSet;

use super::prelude::*;
use crate::arch::{Architecture, Generation};

pub(super) const CASES: &[Case] = &[
    case(
        "architecture/info",
        "Each architecture has its name, machine number and breakpoint",
        info,
    )
    .without_gpu(),
    case(
        "architecture/registers",
        "Registers have their sizes, order and classes",
        registers,
    )
    .without_gpu(),
    case(
        "architecture/types",
        "The named registers have their types, fields, properties and classes",
        types,
    )
    .without_gpu(),
    case(
        "architecture/every-machine",
        "Each machine number that dbgapi knows has LLVM's name for it",
        every_machine,
    )
    .without_gpu(),
    case(
        "architecture/dwarf-registers",
        "DWARF register numbers map both ways",
        dwarf_registers,
    )
    .without_gpu(),
    case(
        "architecture/no-dwarf-number",
        "A register with no DWARF number says NOT_AVAILABLE",
        no_dwarf_number,
    )
    .without_gpu(),
    case(
        "architecture/address-spaces",
        "Address spaces and classes have their sizes and DWARF numbers",
        address_spaces,
    )
    .without_gpu(),
];

/// The architectures to ask about, each with the first minor version that knows it.
const SINCE: [(&str, u32); 9] = [
    ("gfx900", 0),
    ("gfx906", 0),
    ("gfx908", 0),
    ("gfx90a", 0),
    ("gfx942", 71),
    ("gfx1010", 0),
    ("gfx1030", 0),
    ("gfx1100", 0),
    ("gfx1201", 77),
];

fn for_each(
    context: &Context,
    check: impl Fn(&Rig, &Architecture, ArchitectureId) -> Outcome,
) -> Outcome {
    let rig = Rig::attach_only(context)?;
    for (name, since) in SINCE {
        if rig.version().at_least(since) {
            let row = known(name)?;
            let id = rig.architecture(row.machine.into())?;
            expect_eq(
                format_args!("{name}'s machine"),
                rig.architecture_elf_amdgpu_machine(id)?,
                row.machine.into(),
            );
            check(&rig, row, id)?;
        }
    }
    expect_status(
        "machine 0",
        rig.architecture(0),
        Status::INVALID_ELF_AMDGPU_MACHINE,
    );
    rig.detach()
}

fn known(name: &str) -> Outcome<&'static Architecture> {
    Architecture::named(name).ok_or_else(|| Halt::Unresolved(format!("{name} is unknown")))
}

fn info(context: &Context) -> Outcome {
    for_each(context, |rig, row, id| {
        let name = row.name;
        expect_eq("the name", &*rig.architecture_name(id)?, name);

        expect_eq(
            format_args!("{name}'s breakpoint"),
            rig.breakpoint_instruction(id)?,
            row.generation.breakpoint().to_le_bytes().to_vec(),
        );
        expect_eq(
            format_args!("{name}'s pc adjustment"),
            rig.breakpoint_pc_adjust(id)?,
            4,
        );
        expect_eq(
            format_args!("{name}'s alignment"),
            rig.architecture_minimum_instruction_alignment(id)?,
            4,
        );
        let largest = rig.architecture_largest_instruction_size(id)?;
        let least = row.generation.longest_alu_instruction();
        expect(
            format_args!("{name}'s largest instruction"),
            largest >= least,
            format_args!("{least} or more"),
            largest,
        );
        let pc = rig.architecture_pc_register(id)?;
        expect_eq(
            format_args!("{name}'s pc"),
            (rig.register_name(pc)?, rig.register_size(pc)?),
            ("pc".into(), 8),
        );
        Ok(())
    })
}

/// `v12` as `("v", 12)`.
fn numbered(name: &str) -> Option<(&str, u64)> {
    let (kind, number) = name.split_at_checked(1)?;
    Some((kind, number.parse().ok()?))
}

fn registers(context: &Context) -> Outcome {
    for_each(context, |rig, row, id| {
        let arch = row.name;
        let mut classes = Vec::new();
        for class in rig.register_classes(id)? {
            expect_eq(
                "a class's architecture",
                rig.register_class_architecture(class)?,
                id,
            );
            classes.push((rig.register_class_name(class)?, class));
        }
        let is_in = |name: &str, register| match classes.iter().find(|class| class.0 == name) {
            Some((_, class)) => Ok(rig.register_is_in_class(*class, register)?),
            None => Err(fail(
                format_args!("{arch}'s register classes"),
                name,
                "no such class",
            )),
        };
        let mut general = std::collections::BTreeMap::<_, bool>::new();
        let (list, mut wide_vgprs) = (rig.registers(id)?, Vec::new());
        expect_each(
            "the register list, asked again",
            &rig.registers(id)?,
            list.clone(),
        );
        for register in list {
            let (name, size) = (rig.register_name(register)?, rig.register_size(register)?);
            let what = |of: &str| format!("the {of} of {arch}'s {name}");
            expect_eq(
                what("architecture"),
                rig.register_architecture(register)?,
                id,
            );
            let kind = numbered(&name).map_or("", |(kind, _)| kind);
            let is_vector = matches!(kind, "v" | "a");
            let membership = (is_in("scalar", register)?, is_in("vector", register)?);
            expect_eq(what("classes"), membership, (kind == "s", is_vector));
            if is_vector || matches!((kind, &*name), ("s", _) | (_, "pc" | "m0")) {
                // gfx9 lists each SGPR twice.
                *general.entry(name.clone()).or_default() |= is_in("general", register)?;
            }
            if is_vector {
                let right = size == 256 || (size == 128 && row.generation.has_wave32());
                expect(what("size"), right, "a word for each lane", size);
                expect_eq(
                    what("type"),
                    rig.register_type(register)?,
                    format!("int32_t[{}]", size / 4),
                );
            } else if kind == "s" {
                expect_eq(what("size"), size, 4);
            }
            wide_vgprs.extend(
                numbered(&name)
                    .filter(|_| kind == "v" && size == 256)
                    .map(|it| it.1),
            );
        }
        expect_each(format_args!("{arch}'s VGPRs"), &wide_vgprs, 0..256);
        general.retain(|_, is_in| !*is_in);
        let left_out = Vec::from_iter(general.into_keys());
        expect_eq(
            format_args!("what {arch}'s class `general` lacks"),
            left_out,
            vec![],
        );
        Ok(())
    })
}

/// The fields of a `flags32_t`, each with its first bit.
fn fields(text: &str) -> Vec<(&str, u32)> {
    let members = text.split(';').filter_map(|member| member.split_once(" @"));
    let field = |(before, bits): (&'_ str, &str)| {
        Some((
            before.len() - before.rsplit(' ').next()?.len(),
            bits.split('-').next()?.parse().ok()?,
        ))
    };
    members
        .filter_map(|member| field(member).map(|(start, bit)| (&member.0[start..], bit)))
        .collect()
}

fn types(context: &Context) -> Outcome {
    use RegisterProperties as Is;
    for_each(context, |rig, row, id| {
        let (arch, is_gfx12) = (row.name, row.generation >= Generation::Gfx12);
        let classes = rig.register_classes(id)?;
        let mut names = BTreeSet::new();
        for register in rig.registers(id)? {
            let (name, size) = (rig.register_name(register)?, rig.register_size(register)?);
            // One register stands for each numbered kind.
            if numbered(&name).is_some_and(|(kind, number)| kind != "m" && number != 7)
                || !names.insert((name.clone(), size))
            {
                continue;
            }
            let what = |of: &str| format!("the {of} of {arch}'s {name}");
            let (text, properties) = (
                rig.register_type(register)?,
                rig.register_properties(register)?,
            );
            let mut own = Vec::new();
            for &class in &classes {
                own.extend(
                    rig.register_is_in_class(class, register)?
                        .then_some(rig.register_class_name(class)?),
                );
            }
            let aliased = Is::VOLATILE | Is::INVALIDATE_VOLATILE;
            let bits = format!("uint{}_t", 8 * size);
            // A few fields of each register with flags, from the ISA manuals.
            let (kind, flags, expected, class): (&str, &[(&str, u32)], _, &[&str]) = match &*name {
                "s7" => ("int32_t", &[], Is::NONE, &["general", "scalar"]),
                "v7" | "a7" => ("int32_t[", &[], Is::NONE, &["general", "vector"]),
                "pc" => ("void (*)()", &[], Is::READONLY_BITS, &["general"]),
                "m0" => ("uint32_t", &[], Is::NONE, &["general"]),
                "exec" => (&bits, &[], Is::INVALIDATE_VOLATILE, &["general"]),
                "vcc" => (&bits, &[], aliased, &["general"]),
                "flat_scratch" | "scratch_base" | "xnack_mask" => {
                    (&bits, &[], aliased, &["system"])
                }
                "status" if is_gfx12 => (
                    "flags32_t",
                    &[("EXECZ", 9), ("VCCZ", 10)],
                    Is::READONLY_BITS | Is::VOLATILE,
                    &["system"],
                ),
                "status" => (
                    "flags32_t",
                    &[("SCC", 0), ("EXECZ", 9), ("VCCZ", 10), ("HALT", 13)],
                    Is::READONLY_BITS | Is::VOLATILE,
                    &["system"],
                ),
                "mode" => (
                    "flags32_t",
                    &[
                        ("FP_ROUND.32", 0),
                        ("FP_DENORM.64_16", 6),
                        ("FP16_OVFL", 23),
                    ],
                    Is::READONLY_BITS,
                    &["system"],
                ),
                "trapsts" => (
                    "flags32_t",
                    &[
                        ("EXCP.INVALID", 0),
                        ("EXCP.MEM_VIOL", 8),
                        ("ILLEGAL_INST", 11),
                    ],
                    Is::READONLY_BITS,
                    &["system"],
                ),
                _ if name.starts_with("ttmp") => ("uint32_t", &[], Is::NONE, &["trap"]),
                _ => (
                    "flags32_t",
                    &[],
                    properties | Is::READONLY_BITS,
                    &["system"],
                ),
            };
            expect(what("type"), text.starts_with(kind), kind, &text);
            let fields = fields(&text);
            expect(
                what("fields"),
                flags.iter().all(|it| fields.contains(it)),
                format_args!("{flags:?}"),
                &fields,
            );
            expect(
                what("fields"),
                fields.is_sorted_by(|a, b| a.1 < b.1),
                "in rising order",
                &fields,
            );
            if kind == "flags32_t" || kind == "uint32_t" {
                expect_eq(what("size"), size, 4);
            }
            expect_eq(what("properties"), properties, expected);
            expect_eq(
                what("classes"),
                sorted(own),
                class.iter().map(ToString::to_string).collect(),
            );
            if name == "status" {
                expect_eq(
                    what("DWARF number"),
                    (rig.register_dwarf(register)?, rig.dwarf_register(id, 128)?),
                    (128, register),
                );
            }
        }
        let has = |name: &str, size| names.contains(&(name.into(), size));
        let scratch = if is_gfx12 {
            "scratch_base"
        } else {
            "flat_scratch"
        };
        let wide = ["pc", "exec", "vcc", scratch].map(|name| has(name, 8));
        let narrow = ["m0", "mode", "status", "ttmp4", "ttmp11", "ttmp13"].map(|name| has(name, 4));
        expect_eq(
            format_args!("which of the usual registers {arch} has"),
            (wide, narrow),
            ([true; 4], [true; 6]),
        );
        let optional = [
            has("exec", 4),
            has("vcc", 4),
            has("v7", 128),
            has("trapsts", 4),
            has("xnack_mask", 8),
        ];
        let wave32 = row.generation.has_wave32();
        expect_eq(
            format_args!("which of the other registers {arch} has"),
            optional,
            [wave32, wave32, wave32, !is_gfx12, !wave32],
        );
        Ok(())
    })
}

fn every_machine(context: &Context) -> Outcome {
    let rig = Rig::attach_only(context)?;
    let mut known = Vec::new();
    for row in crate::arch::ALL {
        match rig.architecture(row.machine.into()) {
            Err(error) if error.status() == Status::INVALID_ELF_AMDGPU_MACHINE => continue,
            // Up to 0.77, a generic target has only the last word of its name.
            id => expect(
                format_args!("machine {:#x}", row.machine),
                row.name.ends_with(&rig.architecture_name(id.clone()?)?),
                row.name,
                rig.architecture_name(id?)?,
            ),
        }
        known.push(row.name);
    }
    let older = "gfx900 gfx906 gfx908 gfx90a gfx1010 gfx1011 gfx1012 gfx1030 gfx1031 gfx1032 gfx1100 gfx1101 gfx1102";
    let newer = "gfx942 gfx1200 gfx1201 gfx9-generic gfx10-1-generic gfx10-3-generic gfx11-generic gfx12-generic";
    let promised = older
        .split(' ')
        .chain(newer.split(' ').filter(|_| rig.version().at_least(77)));
    expect_eq(
        "the architectures that are missing",
        Vec::from_iter(promised.filter(|it| !known.contains(it))),
        vec![],
    );
    rig.detach()
}

/// The guide's number of the register with this name and size.
fn dwarf_number(name: &str, size: usize) -> Option<u64> {
    Some(match (numbered(name).unwrap_or((name, 0)), size) {
        (("exec", _), 4) => 1,
        (("pc", _), _) => 16,
        (("exec", _), 8) => 17,
        (("s", n @ ..64), _) => 32 + n,
        (("vcc", _), 4) => 512,
        (("vcc", _), 8) => 768,
        (("s", n), _) => 1088 + n - 64,
        (("v", n), 128) => 1536 + n,
        (("a", n), 128) => 2048 + n,
        (("v", n), 256) => 2560 + n,
        (("a", n), 256) => 3072 + n,
        _ => return None,
    })
}

fn dwarf_registers(context: &Context) -> Outcome {
    for_each(context, |rig, row, id| {
        let arch = row.name;
        let mut seen = BTreeSet::new();
        for register in rig.registers(id)? {
            let name = rig.register_name(register)?;
            // gfx9 lists each SGPR a second time, for when vcc or flat_scratch lies over it.
            let number = dwarf_number(&name, rig.register_size(register)?);
            if let Some(number) = number.filter(|&number| seen.insert(number)) {
                expect_eq(
                    format_args!("the number of {arch}'s {name}"),
                    rig.register_dwarf(register)?,
                    number,
                );
                expect_eq(
                    format_args!("{arch}'s register {number}"),
                    rig.dwarf_register(id, number)?,
                    register,
                );
            }
        }
        expect(
            "the registers with numbers",
            seen.len() > 256 + 100,
            "every VGPR and SGPR",
            seen.len(),
        );
        // The numbers on each side of every range that the guide assigns.
        let edges = [
            2, 15, 18, 31, 96, 127, 129, 511, 513, 767, 769, 1087, 1130, 1535,
        ];
        let vectors = [1792, 2047, 2304, 2559, 2816, 3071, 3328, u64::MAX];
        for reserved in edges.into_iter().chain(vectors) {
            let what = format_args!("{arch}'s reserved number {reserved}");
            expect_status(
                what,
                rig.dwarf_register(id, reserved),
                Status::INVALID_ARGUMENT_COMPATIBILITY,
            );
        }
        Ok(())
    })
}

fn no_dwarf_number(context: &Context) -> Outcome {
    let rig = Rig::attach_only(context)?;
    let mut asked = 0;
    for register in rig.registers(rig.architecture(GFX90A)?)? {
        let name = rig.register_name(register)?;
        if name == "m0" || name.starts_with("ttmp") {
            let status = status_of(&rig.register_dwarf(register));
            require(
                format_args!("the DWARF number of {name}"),
                status,
                Status::NOT_AVAILABLE,
            )?;
            asked += 1;
        }
    }
    expect(
        "the registers asked",
        asked > 0,
        "m0 and the trap temporaries",
        asked,
    );
    rig.detach()
}

fn address_spaces(context: &Context) -> Outcome {
    const NULL32: u64 = 0xffff_ffff;
    // Name, DWARF number, bits and null.
    const SPACES: [(&str, u64, u64, u64); 5] = [
        ("global", 0, 64, 0),
        ("generic", 1, 64, 0),
        ("local", 3, 32, NULL32),
        ("private_lane", 5, 32, NULL32),
        ("private_wave", 6, 32, NULL32),
    ];
    const CLASSES: [(&str, u64, &str); 5] = [
        ("none", 0, "generic"),
        ("global", 1, "global"),
        ("constant", 2, "global"),
        ("group", 3, "local"),
        ("private", 4, "private_lane"),
    ];
    for_each(context, |rig, row, id| {
        let arch = row.name;
        let (spaces, classes) = (rig.address_spaces(id)?, rig.address_classes(id)?);
        // The header says that a size is in bytes, but every release gives bits, as do dbgapi's own
        // tests. Either will do, if it is kept to.
        let in_bytes = rig.address_space_address_size(AddressSpaceId::GLOBAL)? == 8;
        for (name, dwarf, bits, null) in SPACES {
            let size = if in_bytes { bits / 8 } else { bits };
            let space = rig.dwarf_address_space(id, dwarf)?;
            let what = format!("{arch}'s address space {dwarf}");
            expect(&what, spaces.contains(&space), "it is listed", &spaces);
            let observed = (
                rig.address_space_name(space)?,
                rig.address_space_dwarf(space)?,
                rig.address_space_address_size(space)?,
                rig.address_space_null_address(space)?,
                rig.address_space_access(space)?,
            );
            expect_eq(
                what,
                observed,
                (name.into(), dwarf, size, null, AddressSpaceAccess::ALL),
            );
        }
        for (name, dwarf, space) in CLASSES {
            let (class, what) = (
                rig.dwarf_address_class(id, dwarf)?,
                format!("{arch}'s address class {dwarf}"),
            );
            expect(&what, classes.contains(&class), "it is listed", &classes);
            let observed = (
                rig.address_class_name(class)?,
                rig.address_class_dwarf(class)?,
                rig.address_space_name(rig.address_class_address_space(class)?)?,
            );
            expect_eq(what, observed, (name.into(), dwarf, space.into()));
        }
        let unknown = Status::INVALID_ARGUMENT_COMPATIBILITY;
        expect_status(
            "address space 0x7777",
            rig.dwarf_address_space(id, 0x7777),
            unknown,
        );
        expect_status(
            "address class 0x7777",
            rig.dwarf_address_class(id, 0x7777),
            unknown,
        );
        Ok(())
    })
}
