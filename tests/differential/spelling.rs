//! Cases are written in gfx90a's assembly, or in that of the first chip that has them. LLVM takes most
//! old names as aliases, and this module respells the rest.

use softgpu_isa::{Arch, Target};

/// 9, 10, 11 or 12.
pub fn generation(target: Target) -> u32 {
    let digits = &target.arch.name()[3..];
    digits[..digits.len() - 2].parse().unwrap()
}

pub fn is_rdna(target: Target) -> bool {
    generation(target) > 9
}

#[rustfmt::skip]
const RDNA: &[(&str, &str)] = &[
    ("v_add_u", "v_add_nc_u"), ("v_add_i", "v_add_nc_i"), ("v_sub_u", "v_sub_nc_u"), ("v_sub_i", "v_sub_nc_i"),
    ("v_subrev_u", "v_subrev_nc_u"), ("v_addc_co", "v_add_co_ci"), ("v_subb_co", "v_sub_co_ci"),
    ("v_subbrev_co", "v_subrev_co_ci"), ("row_newbcast", "row_share"),
];

/// In a vector ALU instruction these are masks.
const WAVE32: &[(&str, &str)] = &[
    ("s[2:3]", "s2"),
    ("s[4:5]", "s4"),
    ("s[6:7]", "s6"),
    ("vcc", "vcc_lo"),
    ("_lo_lo", "_lo"),
];

pub fn spell(target: Target, line: &str) -> String {
    let mut line = line.to_owned();
    let mut replace = |old: &str, new: &str| line = line.replace(old, new);
    if generation(target) > 10 {
        // LLVM's aliases for these lose their signs.
        let signed = [
            "v_dot4_i32_i8 v0, v2, v4, v6",
            "v_dot8_i32_i4 v0, v2, v4, v6",
        ];
        signed
            .iter()
            .for_each(|old| replace(old, &format!("{old} neg_lo:[1,1,0]")));
    }
    if is_rdna(target) {
        RDNA.iter().for_each(|(old, new)| replace(old, new));
    }
    if target.arch == Arch::Gfx1201 {
        replace(" glc", " th:TH_ATOMIC_RETURN");
    }
    if matches!(target.arch, Arch::Gfx942 | Arch::Gfx950) && !line.starts_with("s_") {
        line = line.replace(" glc", " sc0");
    }
    if is_rdna(target) && line.starts_with("v_cmpx") {
        line = line.replace(" s[2:3],", "");
    }
    if target.lanes == 32 && line.starts_with("v_") {
        line = WAVE32
            .iter()
            .fold(line, |line, (old, new)| line.replace(old, new));
    }
    line
}

/// Whether the instruction that first writes `v0` has a result of 16 bits, and no say in where it goes.
pub fn writes_low_half(source: &str) -> bool {
    let line = source
        .split(';')
        .find(|line| line.contains(" v0"))
        .unwrap_or("");
    let name = line.split_whitespace().next().unwrap_or("");
    let is_type =
        |word: &&str| word.ends_with("16") || word.ends_with("32") || word.ends_with("64");
    let result = name.split('_').find(is_type).unwrap_or("");
    let is_whole = ["pk", "sad", "mix", "sdwa", "swap"]
        .iter()
        .any(|part| name.contains(part));
    name == "v_sat_pk_u8_i16"
        || result.ends_with("16") && !is_whole && !line.contains("op_sel") && !line.contains("v0.h")
}
