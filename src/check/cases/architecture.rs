//! What dbgapi says of architectures, against LLVM's AMDGPU guide. No GPU of them is needed.

use std::collections::BTreeSet;

use super::prelude::*;
use crate::arch::Architecture;

pub(super) const CASES: &[Case] = &[
    case(
        "architecture/info",
        "Each architecture has its name, machine number and breakpoint",
        info,
    ),
    case(
        "architecture/registers",
        "Registers have their sizes, order and classes",
        registers,
    ),
    case(
        "architecture/dwarf-registers",
        "DWARF register numbers map both ways",
        dwarf_registers,
    ),
    case(
        "architecture/no-dwarf-number",
        "A register with no DWARF number says NOT_AVAILABLE",
        no_dwarf_number,
    ),
    case(
        "architecture/address-spaces",
        "Address spaces and classes have their sizes and DWARF numbers",
        address_spaces,
    ),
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
        Ok(())
    })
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
        for reserved in [2, 96, 1130, 1792, 3328, u64::MAX] {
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
