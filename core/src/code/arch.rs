//! GPU architectures, as an ELF header names them.

/// `EF_AMDGPU_MACH` values, from LLVM's AMDGPU usage guide. dbgapi supports nothing before gfx9.
const MACHINES: [(u8, &str); 39] = [
    (0x2c, "gfx900"),
    (0x2d, "gfx902"),
    (0x2e, "gfx904"),
    (0x2f, "gfx906"),
    (0x30, "gfx908"),
    (0x31, "gfx909"),
    (0x32, "gfx90c"),
    (0x33, "gfx1010"),
    (0x34, "gfx1011"),
    (0x35, "gfx1012"),
    (0x36, "gfx1030"),
    (0x37, "gfx1031"),
    (0x38, "gfx1032"),
    (0x39, "gfx1033"),
    (0x3d, "gfx1035"),
    (0x3e, "gfx1034"),
    (0x3f, "gfx90a"),
    (0x40, "gfx940"),
    (0x41, "gfx1100"),
    (0x42, "gfx1013"),
    (0x43, "gfx1150"),
    (0x44, "gfx1103"),
    (0x45, "gfx1036"),
    (0x46, "gfx1101"),
    (0x47, "gfx1102"),
    (0x48, "gfx1200"),
    (0x49, "gfx1250"),
    (0x4a, "gfx1151"),
    (0x4b, "gfx941"),
    (0x4c, "gfx942"),
    (0x4e, "gfx1201"),
    (0x4f, "gfx950"),
    (0x51, "gfx9-generic"),
    (0x52, "gfx10-1-generic"),
    (0x53, "gfx10-3-generic"),
    (0x54, "gfx11-generic"),
    (0x55, "gfx1152"),
    (0x59, "gfx12-generic"),
    (0x5f, "gfx9-4-generic"),
];

/// The architecture in an ELF header's flags, or failing that in the metadata's target,
/// such as `amdgcn-amd-amdhsa--gfx90a:xnack-`.
pub(super) fn name(flags: u32, target: Option<&str>) -> String {
    let machine = flags.to_le_bytes()[0];
    let listed = MACHINES
        .iter()
        .find(|row| row.0 == machine)
        .map(|row| row.1);
    listed
        .or_else(|| target?.split_once("--")?.1.split(':').next())
        .map_or_else(|| format!("unknown-{machine:#x}"), str::to_owned)
}

/// A family of architectures that share their instruction encodings.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Generation {
    Gfx9,
    /// gfx940 to gfx950.
    Gfx94,
    Gfx10,
    Gfx11,
    Gfx12,
    /// gfx1250 and its relatives.
    Gfx125,
}

impl Generation {
    pub fn of(arch: &str) -> Option<Self> {
        const PREFIXES: [(&str, Generation); 9] = [
            ("gfx94", Generation::Gfx94),
            ("gfx95", Generation::Gfx94),
            ("gfx9-4", Generation::Gfx94),
            ("gfx9", Generation::Gfx9),
            ("gfx10", Generation::Gfx10),
            ("gfx11", Generation::Gfx11),
            ("gfx125", Generation::Gfx125),
            ("gfx12-5", Generation::Gfx125),
            ("gfx12", Generation::Gfx12),
        ];
        let row = PREFIXES.iter().find(|row| arch.starts_with(row.0));
        row.map(|row| row.1)
    }

    /// Whether the device library takes the GWS branch of a grid sync that holds both forms.
    pub(super) fn prefers_gws(self) -> bool {
        matches!(self, Self::Gfx9 | Self::Gfx10)
    }
}
