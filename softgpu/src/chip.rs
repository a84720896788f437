//! The facts that differ between GPU generations, one row for each.

use kfd_sys as kfd;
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
/// The LDS of one compute unit.
pub(crate) const LDS_BYTES: u32 = 64 << 10;
/// AMD's PCI vendor id.
pub(crate) const VENDOR_ID: u32 = 0x1002;

/// Debugging, four address watches and AQL doorbells. SVM is absent, so the runtime registers
/// every range that a GPU may touch.
const CAPABILITY: u32 = kfd::HSA_CAP_WATCH_POINTS_SUPPORTED
    | 2 << kfd::HSA_CAP_WATCH_POINTS_TOTALBITS_SHIFT
    | kfd::HSA_CAP_DOORBELL_TYPE_2_0 << kfd::HSA_CAP_DOORBELL_TYPE_TOTALBITS_SHIFT
    | kfd::HSA_CAP_TRAP_DEBUG_SUPPORT
    | kfd::HSA_CAP_TRAP_DEBUG_WAVE_LAUNCH_TRAP_OVERRIDE_SUPPORTED
    | kfd::HSA_CAP_TRAP_DEBUG_WAVE_LAUNCH_MODE_SUPPORTED
    | kfd::HSA_CAP_TRAP_DEBUG_FIRMWARE_SUPPORTED;

/// A kind of GPU.
#[derive(Debug, PartialEq, Eq)]
pub struct Chip {
    /// LLVM's processor name.
    pub name: &'static str,
    /// The name that libdrm gives the product.
    pub marketing_name: &'static std::ffi::CStr,
    /// The PCI device id.
    pub device_id: u32,
    /// amdgpu's family id.
    pub family_id: u32,
    /// The rate of the constant clock, in kHz. It divides 1 GHz.
    pub(crate) clock_khz: u32,
    /// The instruction set, if the interpreter has it.
    pub(crate) isa: Option<Arch>,
    pub(crate) target_version: u32,
    pub(crate) firmware_version: u32,
    pub(crate) simds_per_cu: u32,
    pub(crate) waves_per_simd: u32,
    pub(crate) lanes: u32,
    pub(crate) arrays_per_engine: u32,
    pub(crate) max_cus: u32,
    pub(crate) precise_memory: bool,
    pub(crate) sram_ecc: bool,
    /// The lowest and highest address bits that an address watch can mask.
    pub(crate) watch_bits: (u32, u32),
    /// Whether waves get their identity in the trap temporaries with no debugger present.
    pub(crate) always_sets_ttmps: bool,
    /// Whether the driver lets one process have both a GWS queue and a debugger.
    pub(crate) debugs_with_gws: bool,
}

/// How a GPU's compute units are grouped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Shape {
    pub(crate) cus: u32,
    pub(crate) xccs: u32,
    pub(crate) engines_per_xcc: u32,
}

impl Chip {
    pub(crate) const ALL: &[Self] = &[
        Self {
            name: "gfx90a",
            marketing_name: c"Software gfx90a",
            device_id: 0x740f,
            family_id: 141,
            clock_khz: 25_000,
            isa: Some(Arch::Gfx90a),
            target_version: 90010,
            firmware_version: 78,
            simds_per_cu: 4,
            waves_per_simd: 8,
            lanes: 64,
            arrays_per_engine: 1,
            // COMPUTE_TMPRING_SIZE counts scratch waves in 12 bits.
            max_cus: 120,
            precise_memory: true,
            sram_ecc: true,
            watch_bits: (6, 29),
            always_sets_ttmps: false,
            debugs_with_gws: true,
        },
        Self {
            name: "gfx942",
            marketing_name: c"Software gfx942",
            device_id: 0x74a1,
            family_id: 141,
            clock_khz: 100_000,
            isa: Some(Arch::Gfx942),
            target_version: 90402,
            firmware_version: 150,
            simds_per_cu: 4,
            waves_per_simd: 8,
            lanes: 64,
            arrays_per_engine: 1,
            max_cus: 304,
            precise_memory: true,
            sram_ecc: true,
            watch_bits: (7, 30),
            always_sets_ttmps: true,
            debugs_with_gws: true,
        },
        Self {
            name: "gfx1100",
            marketing_name: c"Software gfx1100",
            device_id: 0x744c,
            family_id: 145,
            clock_khz: 100_000,
            isa: None,
            target_version: 110_000,
            firmware_version: 2150,
            simds_per_cu: 2,
            waves_per_simd: 16,
            lanes: 32,
            arrays_per_engine: 2,
            max_cus: 96,
            precise_memory: false,
            sram_ecc: false,
            watch_bits: (7, 29),
            always_sets_ttmps: true,
            debugs_with_gws: false,
        },
    ];

    /// Groups `cus` compute units so that every field of a saved wave can name its place: a shader
    /// engine has 512 scratch slots, which is 16 CUs, and an XCC of gfx942 has four engines.
    pub(crate) fn shape(&self, cus: u32) -> Result<Shape, String> {
        let mut xccs = 1;
        if self.isa == Some(Arch::Gfx942) {
            let splits = |&xccs: &u32| cus.is_multiple_of(xccs) && cus / xccs >= 4;
            xccs = [8, 4, 2].into_iter().find(splits).unwrap_or(1);
            if cus / xccs > 64 {
                return Err(format!(
                    "`cus={cus}` does not split into 2, 4 or 8 equal XCCs of at most 64"
                ));
            }
        }
        if !cus.is_multiple_of(self.arrays_per_engine) {
            return Err(format!("`cus={cus}` must be even on {}", self.name));
        }
        Ok(Shape {
            cus,
            xccs,
            engines_per_xcc: (cus / xccs).div_ceil(16).next_power_of_two(),
        })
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
