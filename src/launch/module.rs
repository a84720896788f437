//! Code that is loaded on a GPU.

use std::ffi::CString;
use std::fmt;
use std::sync::{Arc, OnceLock};

use super::direct::{Direct, Mistakes};
use super::{Dim, Gpu, Launch, heap, release};
use crate::agent::changing_code;
use crate::arch::Architecture;
use crate::code::{self, CodeObject, Embedded, Kernel};
use crate::rocm::hip::{Function, LoadedModule};
use crate::{Error, Result};

/// A code object, loaded on one GPU. Clones refer to the same one.
///
/// Dropping it never waits for a kernel: the code is unloaded once none is in flight.
#[derive(Clone)]
pub struct Module(Arc<Inner>);

struct Inner {
    gpu: Gpu,
    code: Arc<CodeObject>,
    /// Set if launches go through HSA.
    direct: OnceLock<Direct>,
    /// `None` only while dropping.
    loaded: Option<LoadedModule>,
}

impl Drop for Inner {
    fn drop(&mut self) {
        let Some(loaded) = self.loaded.take() else {
            return;
        };
        release::when_idle(move || {
            // Nobody is left to hear of a failure, which costs only the memory.
            drop(changing_code(|| loaded.unload()));
        });
    }
}

impl Module {
    /// `gpu`'s code in a file's bytes. Where there are several translation units, `kernel` chooses
    /// among them.
    pub(crate) fn choose(gpu: &Gpu, bytes: &[u8], kernel: Option<&str>) -> Result<CodeObject> {
        choose(code::extract(bytes)?, gpu.target(), kernel)
    }

    pub(crate) fn load(gpu: &Gpu, code: CodeObject) -> Result<Self> {
        let code = Arc::new(code);
        if heap::is_at_risk(&code) {
            gpu.set_up_heap()?;
        }
        let loaded = changing_code(|| gpu.device().load(code.bytes())).map_err(|error| {
            Error::input(format!(
                "HIP refuses this {} code on GPU {}, a {}: {error}. It may be for other features \
                 or a newer ROCm, or use a symbol that it does not define",
                code.arch(),
                gpu.index(),
                gpu.target()
            ))
        })?;
        Ok(Self(Arc::new(Inner {
            gpu: gpu.clone(),
            code,
            direct: OnceLock::new(),
            loaded: Some(loaded),
        })))
    }

    /// Makes every later launch of this code go straight through the HSA runtime.
    pub(crate) fn through_hsa(self, mistakes: Mistakes) -> Result<Self> {
        let direct = Direct::load(self.gpu(), self.code(), mistakes)?;
        self.0.direct.get_or_init(|| direct);
        Ok(self)
    }

    /// The GPU that holds the code.
    pub fn gpu(&self) -> &Gpu {
        &self.0.gpu
    }

    /// The kernels' names, demangled.
    pub fn kernels(&self) -> impl Iterator<Item = &str> {
        self.code()
            .kernels()
            .iter()
            .map(|kernel| kernel.name.as_str())
    }

    /// Begins to describe a launch of `kernel`, whose name may be mangled or not.
    pub fn launch(&self, kernel: &str) -> Launch {
        Launch::new(self, kernel)
    }

    /// The addresses of a `__device__` or `__constant__` variable.
    pub fn global(&self, name: &str) -> Result<std::ops::Range<u64>> {
        let unknown = || Error::input(format!("no device variable is called `{name}`"));
        let symbol = self.code().symbol(name).ok_or_else(unknown)?;
        let (address, size) = self
            .loaded()
            .global(&c_name(&symbol.symbol)?)
            .map_err(|error| {
                Error::input(format!(
                    "HIP cannot find `{name}`, which may be `static`: {error}"
                ))
            })?;
        let address = match self.direct() {
            Some(direct) => direct.variable(&symbol.symbol)?,
            None => address,
        };
        Ok(address..address + size as u64)
    }

    /// The most workgroups of `block` work-items and `lds` bytes of dynamic LDS that a cooperative
    /// launch of `kernel` can have.
    ///
    /// On gfx90a this is less than HIP allows, because a grid that fills every compute unit may
    /// not fit again after a debugger has suspended it.
    pub fn max_cooperative_workgroups(
        &self,
        kernel: &str,
        block: impl Into<Dim>,
        lds: u32,
    ) -> Result<u64> {
        let each = self.occupancy(kernel, block.into(), lds)?;
        Ok(u64::from(each) * u64::from(self.gpu().cooperative_compute_units()))
    }

    /// The host addresses that it was loaded from, which dbgapi's `memory://` URI gives.
    pub(crate) fn image(&self) -> std::ops::Range<u64> {
        self.0.loaded.as_ref().map_or(0..0, LoadedModule::image)
    }

    /// How many such workgroups are resident on one compute unit.
    pub(crate) fn occupancy(&self, kernel: &str, block: Dim, lds: u32) -> Result<u32> {
        let kernel = self.code().find_kernel(kernel)?;
        let size = super::limits::check_workgroup(self.gpu(), kernel, block, lds)?;
        Ok(self.function(kernel)?.occupancy(size, lds)?)
    }

    pub(crate) fn code(&self) -> &Arc<CodeObject> {
        &self.0.code
    }

    pub(super) fn direct(&self) -> Option<&Direct> {
        self.0.direct.get()
    }

    pub(super) fn function(&self, kernel: &Kernel) -> Result<Function<'_>> {
        Ok(self.loaded().function(&c_name(&kernel.symbol)?)?)
    }

    fn loaded(&self) -> &LoadedModule {
        self.0.loaded.as_ref().expect("taken only by `Drop`")
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Module({:?} on {:?})", self.code(), self.gpu())
    }
}

pub(super) fn c_name(symbol: &str) -> Result<CString> {
    CString::new(symbol).map_err(|_| Error::input(format!("the symbol {symbol:?} is damaged")))
}

/// The one code object of a file to load on a GPU of `target`.
fn choose(found: Vec<Embedded>, target: &str, kernel: Option<&str>) -> Result<CodeObject> {
    let fits = |embedded: &Embedded| fit(&embedded.target, target);
    let Some(best) = found.iter().filter_map(fits).max() else {
        let mut targets: Vec<_> = found
            .iter()
            .map(|embedded| embedded.target.as_str())
            .collect();
        targets.sort_unstable();
        targets.dedup();
        return Err(Error::input(format!(
            "the code is for {}, but the GPU is a {target}; build it with --offload-arch={target}",
            targets.join(", ")
        )));
    };
    let units = found.iter().filter(|embedded| fits(embedded) == Some(best));
    let units = units.map(|embedded| CodeObject::parse(Arc::clone(&embedded.bytes)));
    let mut units = units.collect::<Result<Vec<_>>>()?;
    if units.len() == 1 {
        return Ok(units.remove(0));
    }
    let names = units.iter().flat_map(|unit| unit.kernels());
    let names = names
        .map(|kernel| kernel.name.as_str())
        .collect::<Vec<_>>()
        .join(", ");
    units.retain(|unit| match kernel {
        Some(kernel) => unit.find_kernel(kernel).is_ok(),
        None => !unit.kernels().is_empty(),
    });
    match (units.len(), kernel) {
        (0, Some(kernel)) => Err(Error::input(format!(
            "no one kernel is called `{kernel}`; kernels: {names}"
        ))),
        (1, _) | (_, Some(_)) => Ok(units.remove(0)),
        (count, None) => Err(Error::input(format!(
            "the file has kernels in {count} translation units, and a module is one; kernels: {names}"
        ))),
    }
}

/// How well code for the target id `code` suits a GPU with the id `gpu`: more is better.
fn fit(code: &str, gpu: &str) -> Option<usize> {
    let (mut wanted, mut offered) = (code.split(':'), gpu.split(':'));
    let (arch, own) = (wanted.next()?, offered.next()?);
    let offered: Vec<&str> = offered.collect();
    let features = wanted.try_fold(0, |n, feature| offered.contains(&feature).then_some(n + 1))?;
    if arch == own {
        return Some(100 + features);
    }
    let generic = Architecture::named(arch).filter(|row| row.is_generic())?;
    // Of a chip that we do not know, HIP is the judge.
    (Architecture::named(own).is_none_or(|chip| generic.covers(chip))).then_some(features)
}

#[cfg(test)]
mod tests {
    use super::fit;

    #[test]
    fn code_fits_if_each_feature_that_it_names_agrees() {
        let gpu = "gfx90a:sramecc+:xnack-";
        assert!(fit("gfx90a:xnack-", gpu) > fit("gfx90a", gpu));
        assert!(fit("gfx90a", gpu).is_some());
        assert_eq!(fit("gfx90a:xnack+", gpu), None);
        assert_eq!(fit("gfx908", gpu), None);
        assert_eq!(fit("gfx11-generic", gpu), None);
        assert_eq!(fit("gfx9-generic", gpu), None);
        assert_eq!(fit("gfx12-generic", "gfx1250"), None);
        assert!(fit("gfx9-4-generic", "gfx950").is_some());
        assert!(fit("gfx10-3-generic", "gfx1030").is_some());
        assert!(fit("gfx10-3-generic", "gfx1030") < fit("gfx1030", "gfx1030"));
    }
}
