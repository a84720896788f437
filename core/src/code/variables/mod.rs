//! Source variables: what the debug information says of them, and their values in a stopped wave.
//!
//! A [`View`] is the way in. It finds a name among the [`scope`]s of the wave's frames, runs its
//! location's [`program`] on the [`machine`] for each lane, and reads what is there by its type.
//! What cannot be established is reported as missing, with the reason.

mod convention;
mod frame;
#[doc(hidden)]
pub mod fuzzing;
mod index;
mod location;
mod lookup;
mod machine;
mod object;
mod program;
mod scope;
mod shared;
#[cfg(test)]
mod tests;
mod types;
mod view;

pub(super) use self::index::Index;
pub use self::location::{Memory, Register};
pub use self::view::{Extent, Precedence, Returns, View};
use super::{CodeObject, WaveState};
use crate::Result;
use crate::model::value::Value;

/// The names that HIP gives every kernel.
pub const HIP_NAMES: [&str; 5] = ["threadIdx", "blockIdx", "blockDim", "gridDim", "warpSize"];

/// What a name means to the GPU rather than to the source.
pub enum Intrinsic {
    Value(Value),
    Triple([u32; 3]),
}

/// A stopped wave, as its variables are read from it.
pub trait Inspected: WaveState {
    /// The `index`th dword of a register.
    fn word(&mut self, register: Register, index: u32) -> Result<u32>;
    /// Sets one lane of a vector register, or the whole of a scalar one.
    fn set_register(&mut self, name: &str, lane: u32, bits: u64) -> Result<()>;
    fn read(&mut self, memory: Memory, lane: u32, address: u64, bytes: &mut [u8]) -> Result<()>;
    fn write(&mut self, memory: Memory, lane: u32, address: u64, bytes: &[u8]) -> Result<()>;
    /// The generic address of the same byte.
    fn generic(&mut self, memory: Memory, lane: u32, address: u64) -> Result<u64>;
    /// The entry of its kernel, as an address in the code object.
    fn kernel(&mut self) -> Option<u64>;
    /// The address of its kernel's arguments.
    fn arguments(&mut self) -> Option<u64>;
    /// What the site at its pc has recorded under this name.
    fn recorded(&mut self, name: &str, lane: u32) -> Option<Value>;
    /// One of [`HIP_NAMES`], a name of the probe's such as `wg`, or a register.
    fn intrinsic(&mut self, name: &str, lane: u32) -> Option<Result<Intrinsic>>;
}

/// `n` for `f::n@entry`.
fn bare(name: &str) -> &str {
    let name = name.strip_suffix("@entry").unwrap_or(name);
    name.rsplit("::").next().unwrap_or(name)
}

impl CodeObject {
    /// Whether the debug information has a variable or parameter of this name, anywhere.
    pub fn has_variable(&self, name: &str) -> bool {
        self.index()
            .is_some_and(|index| index.names.contains(bare(name)))
    }

    /// Line tables alone describe none.
    pub fn describes_variables(&self) -> bool {
        self.index().is_some_and(|index| !index.names.is_empty())
    }

    /// The variables of the user's functions at `address`, inlined ones included.
    pub fn variables_at(&self, address: u64) -> Vec<String> {
        let scopes = self.scopes(address, address);
        let variables = scopes
            .iter()
            .filter(|it| !it.is_library)
            .flat_map(|it| &it.variables);
        variables
            .map(|it| it.name.clone())
            .filter(|name| !name.is_empty())
            .collect()
    }

    /// Whether a wave at `address` may find a variable of this name. Its callers are not known yet.
    pub fn may_see(&self, address: u64, name: &str) -> bool {
        let is_global = || {
            self.index()
                .is_some_and(|index| !index.globals(name).is_empty())
        };
        let scopes = self.scopes(address, address);
        scopes
            .iter()
            .flat_map(|it| &it.variables)
            .any(|it| it.name == bare(name))
            || is_global()
            || (self.kernel_at(address).is_none() && self.has_variable(name))
    }
}
