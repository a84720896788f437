//! The table of architectures: every fact in which the driver or the device differs between them.
//!
//! Other code reads these fields, and never asks which architecture it has.

use kfd_sys as kfd;
use soft_spec::Architecture;
use softgpu_isa::Arch;

/// The base of the flat aperture for LDS.
pub(crate) const LDS_BASE: u64 = 1 << 48;
/// The base of the flat aperture for scratch.
pub(crate) const SCRATCH_BASE: u64 = 2 << 48;
/// The size of each flat aperture.
pub(crate) const APERTURE_BYTES: u64 = 1 << 32;
/// The lowest global address.
pub(crate) const GPUVM_BASE: u64 = 0x1_0000;
/// The highest global address.
pub(crate) const GPUVM_LIMIT: u64 = (1 << 47) - 1;
/// The memory of one GPU.
pub(crate) const VRAM_BYTES: u64 = 4 << 30;
/// AMD's PCI vendor id.
pub(crate) const VENDOR_ID: u32 = 0x1002;

/// Debugging, four address watches, AQL doorbells and shared virtual memory.
const CAPABILITY: u32 = kfd::HSA_CAP_WATCH_POINTS_SUPPORTED
    | 2 << kfd::HSA_CAP_WATCH_POINTS_TOTALBITS_SHIFT
    | kfd::HSA_CAP_DOORBELL_TYPE_2_0 << kfd::HSA_CAP_DOORBELL_TYPE_TOTALBITS_SHIFT
    | kfd::HSA_CAP_TRAP_DEBUG_SUPPORT
    | kfd::HSA_CAP_TRAP_DEBUG_WAVE_LAUNCH_TRAP_OVERRIDE_SUPPORTED
    | kfd::HSA_CAP_TRAP_DEBUG_WAVE_LAUNCH_MODE_SUPPORTED
    | kfd::HSA_CAP_TRAP_DEBUG_FIRMWARE_SUPPORTED
    | kfd::HSA_CAP_SVMAPI_SUPPORTED;

/// A kind of GPU.
#[derive(Debug)]
pub struct Chip {
    /// The name that libdrm gives the product.
    pub marketing_name: &'static std::ffi::CStr,
    /// The PCI device id.
    pub device_id: u32,
    /// amdgpu's family id.
    pub family_id: u32,
    /// The rate of the constant clock, in kHz. It divides 1 GHz.
    pub(crate) clock_khz: u32,
    pub(crate) target_version: u32,
    pub(crate) firmware_version: u32,
    pub(crate) simds_per_cu: u32,
    pub(crate) waves_per_simd: u32,
    /// The lanes of a wave, unless its kernel asks for 64.
    pub(crate) lanes: u32,
    pub(crate) arrays_per_engine: u32,
    /// A saved wave names its shader engine's scratch slot in a few bits, so an engine has at most these.
    pub(crate) cus_per_engine: u32,
    /// Whether compute units come two to a workgroup processor.
    pub(crate) pairs_cus: bool,
    /// The vector registers of one SIMD, for waves of `lanes`, and the blocks in which they are allocated.
    pub(crate) vector_registers: (u32, u32),
    /// The LDS of one compute unit.
    pub(crate) lds_bytes: u32,
    /// The driver's flags for the kinds of precise reporting that it has.
    pub(crate) precision: u32,
    pub(crate) sram_ecc: bool,
    /// The lowest and highest address bits that an address watch can mask.
    pub(crate) watch_bits: (u32, u32),
    /// Whether a debugger can give new waves any of MODE's exceptions, and take a kernel's away.
    /// Otherwise it can only add that for address watches.
    pub(crate) overrides_exceptions: bool,
    /// Whether waves get their identity in the trap temporaries with no debugger present.
    pub(crate) always_sets_ttmps: bool,
    /// Whether the driver lets one process have both a GWS queue and a debugger.
    pub(crate) debugs_with_gws: bool,
    pub(crate) waves: WaveRules,
}

/// A way to describe kernels and to save waves. `device::generation` has each.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Family {
    Gfx9,
    Gfx10,
    Gfx12,
}

/// How a chip starts, traps and saves its waves.
#[derive(Debug)]
pub(crate) struct WaveRules {
    pub(crate) isa: Arch,
    pub(crate) family: Family,
    /// Whether a wave is given its scratch address. Otherwise it adds an offset to a base itself.
    pub(crate) architected_scratch: bool,
    /// The bytes in which COMPUTE_TMPRING_SIZE counts a wave's scratch, and the bits of that count.
    pub(crate) scratch_size: (u32, u32),
    /// Whether that register counts the waves of one shader engine, and not of an XCC.
    pub(crate) scratch_by_engine: bool,
    /// Whether the three work-item ids share v0.
    pub(crate) packs_work_items: bool,
    /// The bytes in which LDS is allocated, and in which a saved wave counts it.
    pub(crate) lds_granule: u32,
    /// The trap temporary, and the bit in it, at which a new wave has its packet's place in the ring.
    pub(crate) ring_slot_at: (usize, u32),
    /// The trap temporary in which the first-level trap handler passes its flags on.
    pub(crate) flags_ttmp: usize,
    /// The bits of TRAPSTS that say that a trap follows a single step.
    pub(crate) step_status: u32,
    /// Whether a wave that is restored at `s_endpgm` stays halted. Otherwise it ends.
    pub(crate) halts_at_end: bool,
    /// Whether a wave that gets its identity also gets zeros in ttmp4 and ttmp5.
    pub(crate) clears_wave_id: bool,
    /// Whether a message gives a wave's VGPRs back. Messages then have eight bits, and not four.
    pub(crate) releases_vgprs: bool,
}

const GFX90A: Chip = Chip {
    marketing_name: c"Software gfx90a",
    device_id: 0x740f,
    family_id: 141,
    clock_khz: 25_000,
    target_version: 90010,
    firmware_version: 78,
    simds_per_cu: 4,
    waves_per_simd: 8,
    lanes: 64,
    arrays_per_engine: 1,
    cus_per_engine: 16,
    pairs_cus: false,
    vector_registers: (512, 8),
    lds_bytes: 64 << 10,
    precision: kfd::KFD_DBG_TRAP_FLAG_SINGLE_MEM_OP,
    sram_ecc: true,
    watch_bits: (6, 29),
    overrides_exceptions: true,
    always_sets_ttmps: false,
    debugs_with_gws: true,
    waves: WaveRules {
        isa: Arch::Gfx90a,
        family: Family::Gfx9,
        architected_scratch: false,
        scratch_size: (1024, 13),
        scratch_by_engine: false,
        packs_work_items: true,
        lds_granule: 512,
        ring_slot_at: (6, 0),
        flags_ttmp: 11,
        step_status: 0,
        halts_at_end: false,
        clears_wave_id: true,
        releases_vgprs: false,
    },
};

const GFX942: Chip = Chip {
    marketing_name: c"Software gfx942",
    device_id: 0x74a1,
    clock_khz: 100_000,
    target_version: 90402,
    // From 177 on, the runtime would expect the firmware to give scratch back asynchronously.
    firmware_version: 150,
    watch_bits: (7, 30),
    always_sets_ttmps: true,
    waves: WaveRules {
        isa: Arch::Gfx942,
        architected_scratch: true,
        ring_slot_at: (11, 6),
        flags_ttmp: 13,
        step_status: 1 << 25,
        halts_at_end: true,
        clears_wave_id: false,
        ..GFX90A.waves
    },
    ..GFX90A
};

const GFX950: Chip = Chip {
    marketing_name: c"Software gfx950",
    device_id: 0x75a0,
    target_version: 90500,
    // As for gfx942, but from 24 on.
    firmware_version: 20,
    lds_bytes: 160 << 10,
    waves: WaveRules {
        isa: Arch::Gfx950,
        lds_granule: 1280,
        ..GFX942.waves
    },
    ..GFX942
};

const GFX1030: Chip = Chip {
    marketing_name: c"Software gfx1030",
    device_id: 0x73bf,
    family_id: 143,
    clock_khz: 100_000,
    target_version: 100_300,
    firmware_version: 120,
    simds_per_cu: 2,
    waves_per_simd: 16,
    lanes: 32,
    arrays_per_engine: 2,
    cus_per_engine: 20,
    pairs_cus: true,
    vector_registers: (1024, 16),
    lds_bytes: 64 << 10,
    precision: 0,
    sram_ecc: false,
    watch_bits: (7, 29),
    overrides_exceptions: false,
    always_sets_ttmps: true,
    debugs_with_gws: true,
    waves: WaveRules {
        isa: Arch::Gfx1030,
        family: Family::Gfx10,
        packs_work_items: false,
        halts_at_end: true,
        ..GFX90A.waves
    },
};

const GFX1100: Chip = Chip {
    marketing_name: c"Software gfx1100",
    device_id: 0x744c,
    family_id: 145,
    target_version: 110_000,
    firmware_version: 2150,
    cus_per_engine: 16,
    vector_registers: (1536, 24),
    overrides_exceptions: true,
    debugs_with_gws: false,
    waves: WaveRules {
        isa: Arch::Gfx1100,
        architected_scratch: true,
        scratch_size: (256, 15),
        scratch_by_engine: true,
        packs_work_items: true,
        step_status: 1 << 20,
        releases_vgprs: true,
        ..GFX1030.waves
    },
    ..GFX1030
};

const GFX1101: Chip = Chip {
    marketing_name: c"Software gfx1101",
    device_id: 0x747e,
    target_version: 110_001,
    ..GFX1100
};

const GFX1151: Chip = Chip {
    marketing_name: c"Software gfx1151",
    device_id: 0x1586,
    family_id: 150,
    target_version: 110_501,
    debugs_with_gws: true,
    waves: WaveRules {
        isa: Arch::Gfx1151,
        ..GFX1100.waves
    },
    ..GFX1100
};

const GFX1201: Chip = Chip {
    marketing_name: c"Software gfx1201",
    device_id: 0x7550,
    family_id: 152,
    target_version: 120_001,
    precision: kfd::KFD_DBG_TRAP_FLAG_SINGLE_ALU_OP,
    debugs_with_gws: true,
    waves: WaveRules {
        isa: Arch::Gfx1201,
        family: Family::Gfx12,
        scratch_size: (256, 18),
        ring_slot_at: (8, 0),
        clears_wave_id: false,
        ..GFX1100.waves
    },
    ..GFX1100
};

impl Chip {
    pub(crate) const fn of(architecture: Architecture) -> &'static Self {
        match architecture {
            Architecture::Gfx90a => &GFX90A,
            Architecture::Gfx942 => &GFX942,
            Architecture::Gfx950 => &GFX950,
            Architecture::Gfx1030 => &GFX1030,
            Architecture::Gfx1100 => &GFX1100,
            Architecture::Gfx1101 => &GFX1101,
            Architecture::Gfx1151 => &GFX1151,
            Architecture::Gfx1201 => &GFX1201,
        }
    }

    pub(crate) fn capability(&self) -> u32 {
        let has = |flag| u32::from(self.precision & flag != 0);
        CAPABILITY
            | (has(kfd::KFD_DBG_TRAP_FLAG_SINGLE_MEM_OP)
                * kfd::HSA_CAP_TRAP_DEBUG_PRECISE_MEMORY_OPERATIONS_SUPPORTED)
            | (has(kfd::KFD_DBG_TRAP_FLAG_SINGLE_ALU_OP)
                * kfd::HSA_CAP_TRAP_DEBUG_PRECISE_ALU_OPERATIONS_SUPPORTED)
            | (u32::from(self.sram_ecc) * kfd::HSA_CAP_SRAM_EDCSUPPORTED)
    }

    pub(crate) fn debug_properties(&self) -> u32 {
        let (low, high) = self.watch_bits;
        let identity = u32::from(self.always_sets_ttmps) * kfd::HSA_DBG_DISPATCH_INFO_ALWAYS_VALID;
        low | high << kfd::HSA_DBG_WATCH_ADDR_MASK_HI_BIT_SHIFT | identity
    }
}

/// How a GPU's compute units are grouped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Shape {
    pub(crate) cus: u32,
    pub(crate) xccs: u32,
    pub(crate) engines_per_xcc: u32,
}

impl Shape {
    pub(crate) fn new(chip: &Chip, cus: u32, xccs: u32) -> Self {
        Self {
            cus,
            xccs,
            engines_per_xcc: (cus / xccs)
                .div_ceil(chip.cus_per_engine)
                .next_power_of_two(),
        }
    }
}
