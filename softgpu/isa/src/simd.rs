//! The choice of host vector unit. Each path is the same source, compiled for other CPU features.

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
/// [`Simd`]. An entry may be called only if its path is available.
macro_rules! for_each_path {
    ($body:path, ($($arg:ident: $ty:ty),*) $(-> $result:ty)?) => {{
        unsafe fn baseline($($arg: $ty),*) $(-> $result)? {
            $body($($arg),*)
        }
        #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma,bmi1,bmi2"))]
        unsafe fn avx2($($arg: $ty),*) $(-> $result)? {
            $body($($arg),*)
        }
        [baseline, avx2]
    }};
}
pub(crate) use for_each_path;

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
