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
    pub(crate) lanes: u32,
    pub(crate) arrays_per_engine: u32,
    /// The LDS of one compute unit.
    pub(crate) lds_bytes: u32,
    pub(crate) precise_memory: bool,
    pub(crate) sram_ecc: bool,
    /// The lowest and highest address bits that an address watch can mask.
    pub(crate) watch_bits: (u32, u32),
    /// Whether waves get their identity in the trap temporaries with no debugger present.
    pub(crate) always_sets_ttmps: bool,
    /// Whether the driver lets one process have both a GWS queue and a debugger.
    pub(crate) debugs_with_gws: bool,
    /// `None` if the model cannot run its code.
    pub(crate) waves: Option<WaveRules>,
}

/// How a chip starts, traps and saves its waves.
#[derive(Debug)]
pub(crate) struct WaveRules {
    pub(crate) isa: Arch,
    /// Whether a wave is given its scratch address. Otherwise it adds an offset to a base itself.
    pub(crate) architected_scratch: bool,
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
    lds_bytes: 64 << 10,
    precise_memory: true,
    sram_ecc: true,
    watch_bits: (6, 29),
    always_sets_ttmps: false,
    debugs_with_gws: true,
    waves: Some(WaveRules {
        isa: Arch::Gfx90a,
        architected_scratch: false,
        lds_granule: 512,
        ring_slot_at: (6, 0),
        flags_ttmp: 11,
        step_status: 0,
        halts_at_end: false,
        clears_wave_id: true,
    }),
};

const GFX942: Chip = Chip {
    marketing_name: c"Software gfx942",
    device_id: 0x74a1,
    family_id: 141,
    clock_khz: 100_000,
    target_version: 90402,
    // From 177 on, the runtime would expect the firmware to give scratch back asynchronously.
    firmware_version: 150,
    simds_per_cu: 4,
    waves_per_simd: 8,
    lanes: 64,
    arrays_per_engine: 1,
    lds_bytes: 64 << 10,
    precise_memory: true,
    sram_ecc: true,
    watch_bits: (7, 30),
    always_sets_ttmps: true,
    debugs_with_gws: true,
    waves: Some(WaveRules {
        isa: Arch::Gfx942,
        architected_scratch: true,
        lds_granule: 512,
        ring_slot_at: (11, 6),
        flags_ttmp: 13,
        step_status: 1 << 25,
        halts_at_end: true,
        clears_wave_id: false,
    }),
};

const GFX950: Chip = Chip {
    marketing_name: c"Software gfx950",
    device_id: 0x75a0,
    family_id: 141,
    clock_khz: 100_000,
    target_version: 90500,
    // As for gfx942, but from 24 on.
    firmware_version: 20,
    simds_per_cu: 4,
    waves_per_simd: 8,
    lanes: 64,
    arrays_per_engine: 1,
    lds_bytes: 160 << 10,
    precise_memory: true,
    sram_ecc: true,
    watch_bits: (7, 30),
    always_sets_ttmps: true,
    debugs_with_gws: true,
    waves: Some(WaveRules {
        isa: Arch::Gfx950,
        architected_scratch: true,
        lds_granule: 1280,
        ring_slot_at: (11, 6),
        flags_ttmp: 13,
        step_status: 1 << 25,
        halts_at_end: true,
        clears_wave_id: false,
    }),
};

const GFX1100: Chip = Chip {
    marketing_name: c"Software gfx1100",
    device_id: 0x744c,
    family_id: 145,
    clock_khz: 100_000,
    target_version: 110_000,
    firmware_version: 2150,
    simds_per_cu: 2,
    waves_per_simd: 16,
    lanes: 32,
    arrays_per_engine: 2,
    lds_bytes: 64 << 10,
    precise_memory: false,
    sram_ecc: false,
    watch_bits: (7, 29),
    always_sets_ttmps: true,
    debugs_with_gws: false,
    waves: None,
};

impl Chip {
    pub(crate) const fn of(architecture: Architecture) -> &'static Self {
        match architecture {
            Architecture::Gfx90a => &GFX90A,
            Architecture::Gfx942 => &GFX942,
            Architecture::Gfx950 => &GFX950,
            Architecture::Gfx1100 => &GFX1100,
        }
    }

    /// The names of the architectures whose code the model runs.
    pub(crate) fn that_run_code() -> Vec<&'static str> {
        let all = Architecture::ALL.iter();
        let running = all.filter(|&&kind| Self::of(kind).waves.is_some());
        running.map(|kind| kind.name()).collect()
    }

    pub(crate) fn capability(&self) -> u32 {
        let precise = kfd::HSA_CAP_TRAP_DEBUG_PRECISE_MEMORY_OPERATIONS_SUPPORTED;
        CAPABILITY
            | (u32::from(self.precise_memory) * precise)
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
    /// A saved wave names one of a shader engine's 512 scratch slots, so an engine has at most 16 CUs.
    pub(crate) fn new(cus: u32, xccs: u32) -> Self {
        Self {
            cus,
            xccs,
            engines_per_xcc: (cus / xccs).div_ceil(16).next_power_of_two(),
        }
    }
}
