//! The choice of host vector unit. Each path is the same source, compiled for other CPU features.
#![allow(unsafe_code)]

use crate::LANES;

/// The variable that forces a path.
const VARIABLE: &str = "WAVEPROBE_SOFT_SIMD";

/// A way to run lanes on the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Simd {
    /// What every CPU of the build target has: SSE2 on x86-64, NEON on AArch64.
    Baseline,
    /// AVX2 with FMA and BMI.
    Avx2,
}

impl Simd {
    /// The paths that this host can run, slowest first.
    pub fn available() -> Vec<Self> {
        let mut paths = vec![Self::Baseline];
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("fma")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("bmi2")
        {
            paths.push(Self::Avx2);
        }
        paths
    }

    /// The value of `WAVEPROBE_SOFT_SIMD` that forces this path.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Baseline => "baseline",
            Self::Avx2 => "avx2",
        }
    }

    /// The path that the environment forces, or else the fastest.
    pub(crate) fn from_environment() -> Result<Self, String> {
        let forced = std::env::var_os(VARIABLE).unwrap_or_default();
        Self::choose(&forced.to_string_lossy(), &Self::available())
    }

    fn choose(forced: &str, available: &[Self]) -> Result<Self, String> {
        let mut fastest_first = available.iter().copied().rev();
        fastest_first
            .find(|path| forced.is_empty() || path.name() == forced)
            .ok_or_else(|| {
                let names: Vec<_> = available.iter().map(|path| path.name()).collect();
                format!(
                    "{VARIABLE} is `{forced}`, but this host has only: {}",
                    names.join(", ")
                )
            })
    }
}

/// Compiles an `#[inline(always)]` function once for each path, giving an array indexed by
/// [`Simd`]. An entry may be called only if its path is available. `with path` passes that path as
/// the last argument.
macro_rules! for_each_path {
    ($body:path, ($($arg:ident: $ty:ty),*), with path) => {
        for_each_path!(@both ($($arg: $ty),*), $body($($arg,)* Simd::Baseline), $body($($arg,)* Simd::Avx2))
    };
    ($body:path, ($($arg:ident: $ty:ty),*) $(-> $result:ty)?) => {
        for_each_path!(@both ($($arg: $ty),*) $(-> $result)?, $body($($arg),*), $body($($arg),*))
    };
    (@both ($($arg:ident: $ty:ty),*) $(-> $result:ty)?, $baseline:expr, $avx2:expr) => {{
        // The caller also promises whatever the body requires.
        #[allow(unsafe_op_in_unsafe_fn)]
        #[inline(never)]
        unsafe fn baseline($($arg: $ty),*) $(-> $result)? {
            $baseline
        }
        #[allow(unsafe_op_in_unsafe_fn)]
        #[inline(never)]
        #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma,bmi1,bmi2"))]
        unsafe fn avx2($($arg: $ty),*) $(-> $result)? {
            $avx2
        }
        [baseline, avx2]
    }};
}
pub(crate) use for_each_path;

/// The lanes in half a wave.
pub(crate) const HALF: usize = LANES / 2;

/// The top bit of each word. Compilers do not find the instruction that gathers them.
///
/// # Safety
///
/// `simd` must be available.
#[inline(always)]
pub(crate) unsafe fn sign_bits(words: [u32; HALF], simd: Simd) -> u32 {
    #[cfg(target_arch = "x86_64")]
    if simd == Simd::Avx2 {
        use std::arch::x86_64::*;
        // SAFETY: the path has AVX2, and any bits are valid vectors.
        return unsafe {
            let [a, b, c, d] = std::mem::transmute::<[u32; HALF], [__m256i; 4]>(words);
            // Packing keeps signs, but interleaves the vectors in groups of four lanes.
            let bytes = _mm256_packs_epi16(_mm256_packs_epi32(a, b), _mm256_packs_epi32(c, d));
            let order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
            _mm256_movemask_epi8(_mm256_permutevar8x32_epi32(bytes, order)) as u32
        };
    }
    let _ = simd;
    let backwards = words.iter().rev();
    backwards.fold(0, |bits, word| bits << 1 | word >> 31)
}

/// Asks for the cache line at `address`, which need not be mapped.
#[inline(always)]
pub(crate) fn prefetch(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has the instruction, and it never faults.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
    let _ = address;
}

#[cfg(test)]
mod tests {
    use super::Simd::{self, Avx2, Baseline};

    #[test]
    fn the_fastest_path_is_the_default_and_any_can_be_forced() {
        assert_eq!(Simd::choose("", &[Baseline, Avx2]), Ok(Avx2));
        assert_eq!(Simd::choose("baseline", &[Baseline, Avx2]), Ok(Baseline));
    }

    #[test]
    fn a_path_that_the_host_lacks_is_refused() {
        assert_eq!(
            Simd::choose("avx2", &[Baseline]).unwrap_err(),
            "WAVEPROBE_SOFT_SIMD is `avx2`, but this host has only: baseline"
        );
    }
}
