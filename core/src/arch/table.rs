//! One row for each architecture. dbgapi supports nothing before gfx9.
//!
//! Machine numbers and generic targets are those of LLVM's AMDGPU guide. The sizes are those of
//! AMD's ISA manuals, and the tests compare them with what clang makes of each architecture.

use super::CooperativeDebugging::*;
use super::Dispatcher::*;
use super::Generation::*;
use super::Preloading::*;
use super::{Architecture, ComputeUnit};

const KIB: u64 = 1024;

/// Declares compute units. A row that lacks a column does not match.
macro_rules! units {
    ($($name:ident: $simds:expr, $pairs:expr, $waves:expr, $vgprs:expr, $vgpr_granule:expr,
       $vgpr_unit:expr, $sgprs:expr, $lds:expr, $lds_granule:expr, $barriers:expr;)*) => {$(
        const $name: Option<&ComputeUnit> = Some(&ComputeUnit {
            simds: $simds,
            pairs: $pairs,
            waves_per_simd: $waves,
            vgprs: $vgprs,
            vgpr_granule: $vgpr_granule,
            vgpr_unit: $vgpr_unit,
            sgprs: $sgprs,
            lds_bytes: $lds,
            lds_granule: $lds_granule,
            barriers: $barriers,
        });
    )*};
}

// Each is named after the first design that had it: the smaller chips of gfx11 have RDNA2's sizes.
units! {
    //          SIMDs  pairs  waves  VGPRs  granule  unit  SGPRs      LDS        granule  barriers
    GCN:        4,     false, 10,    256,   4,       4,    Some(800), 64 * KIB,  512,     16;
    CDNA2:      4,     false, 8,     512,   8,       8,    Some(800), 64 * KIB,  512,     16;
    CDNA4:      4,     false, 8,     512,   8,       8,    Some(800), 160 * KIB, 1280,    16;
    RDNA1:      2,     true,  20,    1024,  8,       8,    None,      64 * KIB,  512,     16;
    RDNA2:      2,     true,  16,    1024,  16,      8,    None,      64 * KIB,  512,     16;
    RDNA3:      2,     true,  16,    1536,  24,      8,    None,      64 * KIB,  512,     16;
    GFX1250:    4,     false, 16,    1024,  16,      16,   None,      320 * KIB, 2048,    16;
}

const GENERIC_9: Option<&str> = Some("gfx9-generic");
const GENERIC_9_4: Option<&str> = Some("gfx9-4-generic");
const GENERIC_10_1: Option<&str> = Some("gfx10-1-generic");
const GENERIC_10_3: Option<&str> = Some("gfx10-3-generic");
const GENERIC_11: Option<&str> = Some("gfx11-generic");
const GENERIC_12: Option<&str> = Some("gfx12-generic");
const GENERIC_12_5: Option<&str> = Some("gfx12-5-generic");

macro_rules! rows {
    ($($($fact:expr),+;)*) => { &[$(Architecture::new($($fact),+)),*] };
}

/// Every architecture. Of a generic target, `cooperative_debugging` is that of its worst chip.
pub static ALL: &[Architecture] = rows! {
    // name            ELF   generic       encodings  unit     dispatcher  preloading   cooperative debugging
    "gfx900",          0x2c, GENERIC_9,    Gfx9,      GCN,     InOrder,    Absent,      NewFirmware;
    "gfx902",          0x2d, GENERIC_9,    Gfx9,      GCN,     InOrder,    Absent,      NewFirmware;
    "gfx904",          0x2e, GENERIC_9,    Gfx9,      GCN,     InOrder,    Absent,      NewFirmware;
    "gfx906",          0x2f, GENERIC_9,    Gfx9,      GCN,     InOrder,    Absent,      NewFirmware;
    "gfx908",          0x30, None,         Gfx9,      GCN,     InOrder,    Absent,      NewFirmware;
    "gfx909",          0x31, GENERIC_9,    Gfx9,      GCN,     InOrder,    Absent,      NewFirmware;
    "gfx90a",          0x3f, None,         Gfx9,      CDNA2,   Uneven,     AfterHeader, Allowed;
    "gfx90c",          0x32, GENERIC_9,    Gfx9,      GCN,     InOrder,    Absent,      Allowed;
    "gfx940",          0x40, GENERIC_9_4,  Gfx94,     CDNA2,   Xccs,       AfterHeader, Allowed;
    "gfx941",          0x4b, GENERIC_9_4,  Gfx94,     CDNA2,   Xccs,       AfterHeader, Allowed;
    "gfx942",          0x4c, GENERIC_9_4,  Gfx94,     CDNA2,   Xccs,       AfterHeader, Allowed;
    "gfx950",          0x4f, GENERIC_9_4,  Gfx94,     CDNA4,   Xccs,       AfterHeader, Allowed;
    "gfx1010",         0x33, GENERIC_10_1, Gfx10,     RDNA1,   InOrder,    Absent,      Allowed;
    "gfx1011",         0x34, GENERIC_10_1, Gfx10,     RDNA1,   InOrder,    Absent,      Allowed;
    "gfx1012",         0x35, GENERIC_10_1, Gfx10,     RDNA1,   InOrder,    Absent,      Allowed;
    "gfx1013",         0x42, GENERIC_10_1, Gfx10,     RDNA1,   InOrder,    Absent,      Allowed;
    "gfx1030",         0x36, GENERIC_10_3, Gfx10,     RDNA2,   InOrder,    Absent,      Allowed;
    "gfx1031",         0x37, GENERIC_10_3, Gfx10,     RDNA2,   InOrder,    Absent,      Allowed;
    "gfx1032",         0x38, GENERIC_10_3, Gfx10,     RDNA2,   InOrder,    Absent,      Allowed;
    "gfx1033",         0x39, GENERIC_10_3, Gfx10,     RDNA2,   InOrder,    Absent,      Allowed;
    "gfx1034",         0x3e, GENERIC_10_3, Gfx10,     RDNA2,   InOrder,    Absent,      Allowed;
    "gfx1035",         0x3d, GENERIC_10_3, Gfx10,     RDNA2,   InOrder,    Absent,      Allowed;
    "gfx1036",         0x45, GENERIC_10_3, Gfx10,     RDNA2,   InOrder,    Absent,      Allowed;
    "gfx1100",         0x41, GENERIC_11,   Gfx11,     RDNA3,   InOrder,    Absent,      Refused;
    "gfx1101",         0x46, GENERIC_11,   Gfx11,     RDNA3,   InOrder,    Absent,      Refused;
    "gfx1102",         0x47, GENERIC_11,   Gfx11,     RDNA2,   InOrder,    Absent,      Refused;
    "gfx1103",         0x44, GENERIC_11,   Gfx11,     RDNA2,   InOrder,    Absent,      Refused;
    "gfx1150",         0x43, GENERIC_11,   Gfx11,     RDNA2,   InOrder,    Absent,      NewDriver;
    "gfx1151",         0x4a, GENERIC_11,   Gfx11,     RDNA3,   InOrder,    Absent,      NewDriver;
    "gfx1152",         0x55, GENERIC_11,   Gfx11,     RDNA2,   InOrder,    Absent,      NewDriver;
    "gfx1153",         0x58, GENERIC_11,   Gfx11,     RDNA2,   InOrder,    Absent,      NewDriver;
    "gfx1200",         0x48, GENERIC_12,   Gfx12,     RDNA3,   InOrder,    Absent,      Allowed;
    "gfx1201",         0x4e, GENERIC_12,   Gfx12,     RDNA3,   InOrder,    Absent,      Allowed;
    "gfx1250",         0x49, GENERIC_12_5, Gfx125,    GFX1250, Xccs,       InPlace,     Allowed;
    "gfx1251",         0x5a, GENERIC_12_5, Gfx125,    GFX1250, Xccs,       InPlace,     Allowed;
    "gfx9-generic",    0x51, None,         Gfx9,      GCN,     InOrder,    Absent,      NewFirmware;
    "gfx9-4-generic",  0x5f, None,         Gfx94,     None,    Xccs,       AfterHeader, Allowed;
    "gfx10-1-generic", 0x52, None,         Gfx10,     RDNA1,   InOrder,    Absent,      Allowed;
    "gfx10-3-generic", 0x53, None,         Gfx10,     RDNA2,   InOrder,    Absent,      Allowed;
    "gfx11-generic",   0x54, None,         Gfx11,     None,    InOrder,    Absent,      Refused;
    "gfx12-generic",   0x59, None,         Gfx12,     RDNA3,   InOrder,    Absent,      Allowed;
    "gfx12-5-generic", 0x5b, None,         Gfx125,    GFX1250, Xccs,       InPlace,     Allowed;
};
