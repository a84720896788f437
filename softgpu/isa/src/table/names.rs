//! The names under which later architectures keep an older meaning. The memory instructions' tables
//! have both of their names.

use super::vector::flag::{HIGH_SOURCE, SCALAR};

/// A part of a newer name, and what stood in its place.
#[rustfmt::skip]
static RENAMED: &[(&str, &str)] = &[
    ("v_dual_", "v_"),
    ("_not0_", "n1_"),
    ("_not1_", "n2_"),
    ("s_ctz_i32_", "s_ff1_i32_"),
    ("s_clz_i32_u", "s_flbit_i32_b"),
    ("s_cls_i32", "s_flbit_i32"),
    ("s_add_co_ci_", "s_addc_"),
    ("s_sub_co_ci_", "s_subb_"),
    ("s_add_co_", "s_add_"),
    ("s_sub_co_", "s_sub_"),
    ("s_addk_co_", "s_addk_"),
    ("_nc_", "_"),
    ("v_add_co_ci_", "v_addc_co_"),
    ("v_sub_co_ci_", "v_subb_co_"),
    ("v_subrev_co_ci_", "v_subbrev_co_"),
    ("v_mad_co_", "v_mad_"),
    ("v_clz_i32_u32", "v_ffbh_u32"),
    ("v_cls_i32", "v_ffbh_i32"),
    ("v_ctz_i32_b32", "v_ffbl_b32"),
    ("v_cvt_floor_", "v_cvt_flr_"),
    ("v_cvt_nearest_", "v_cvt_rpi_"),
    ("v_cvt_pk_norm_", "v_cvt_pknorm_"),
    ("v_cvt_pk_rtz_", "v_cvt_pkrtz_"),
    ("v_dot2acc_", "v_dot2c_"),
    ("_dx9_zero_", "_legacy_"),
    ("_t_f", "_tru_f"),
    ("_2addr_stride64_", "2st64_"),
    ("_2addr_", "2_"),
    ("ds_load", "ds_read"),
    ("ds_storexchg", "ds_wrxchg"),
    ("ds_store", "ds_write"),
    ("ds_min_num_", "ds_min_"),
    ("ds_max_num_", "ds_max_"),
    ("atomic_min_num_", "atomic_min_"),
    ("atomic_max_num_", "atomic_max_"),
    ("atomic_sub_clamp_", "atomic_csub_"),
];

/// `name`, as one renaming after another is undone.
pub(super) fn older(name: &str) -> impl Iterator<Item = String> {
    let mut name = name.to_owned();
    RENAMED.iter().filter_map(move |(newer, older)| {
        name = name.contains(newer).then(|| name.replace(newer, older))?;
        Some(name.clone())
    })
}

/// For floating point on scalar registers, the vector instruction that computes the same, and the
/// flags that its row then takes.
pub(super) fn vector_twin(name: &str) -> Option<(String, u32)> {
    let rest = name.strip_prefix("s_").or(name.strip_prefix("v_s_"))?;
    match rest {
        "cvt_hi_f32_f16" => Some(("v_cvt_f32_f16".into(), SCALAR | HIGH_SOURCE)),
        _ if rest.contains("_f16") || rest.contains("_f32") => Some((format!("v_{rest}"), SCALAR)),
        _ => None,
    }
}
