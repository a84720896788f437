//! A GPU, as HIP presents it.

use std::fmt;
use std::ops::Deref;
use std::sync::{Mutex, OnceLock};

use crossbeam_channel::{Receiver, Sender};

use super::{Buffer, Memory, Module, Scalar, Source, release};
use crate::agent::changing_code;
use crate::agent::dbgapi::pci::PciAddress;
use crate::arch::{Architecture, Dispatcher};
use crate::rocm::hip::{self, Device, Hip, Properties, Stream};
use crate::rocm::platform::Platform;
use crate::{Error, Result};

/// A GPU to compile for, allocate on and launch on. Clones refer to the same one.
#[derive(Clone)]
pub struct Gpu(&'static State);

struct State {
    index: usize,
    device: Device,
    properties: Properties,
    /// Idle streams. Each launch and copy has one to itself, so none queues behind a hung kernel.
    idle: (Sender<Stream>, Receiver<Stream>),
    /// Set once HIP has built and loaded its own kernels.
    warm: OnceLock<()>,
    has_heap: OnceLock<()>,
}

/// Every GPU of the process, starting HIP if need be.
fn all() -> Result<&'static [State]> {
    static ALL: Mutex<Option<&[State]>> = Mutex::new(None);
    let mut all = ALL
        .lock()
        .unwrap_or_else(std::sync::PoisonError::into_inner);
    if let Some(all) = *all {
        return Ok(all);
    }
    let installation = Platform::current()?.installation();
    let devices = Hip::load(&installation.hip)?.devices()?;
    if !devices.is_empty() {
        hip::keep_runtime_alive(&installation.hsa)?;
        crate::agent::end::skip_rest_if(release::any_in_flight);
    }
    let states = devices.into_iter().enumerate().map(|(index, device)| {
        device.sleep_while_waiting()?;
        Ok(State {
            index,
            device,
            properties: device.properties()?,
            idle: crossbeam_channel::unbounded(),
            warm: OnceLock::new(),
            has_heap: OnceLock::new(),
        })
    });
    Ok(all.insert(states.collect::<Result<Vec<_>>>()?.leak()))
}

impl Gpu {
    /// How many GPUs this process can use. The first call starts HIP.
    pub fn count() -> Result<usize> {
        Ok(all()?.len())
    }

    /// The GPU with HIP's device number `index`. The first call starts HIP.
    pub fn open(index: usize) -> Result<Self> {
        let all = all()?;
        all.get(index).map(Self).ok_or_else(|| match all.len() {
            0 => Error::environment("HIP finds no GPU; `waveprobe doctor` may say why"),
            1 => Error::input(format!("there is no GPU {index}; the only one is 0")),
            n => Error::input(format!("there is no GPU {index}; they are 0 to {}", n - 1)),
        })
    }

    /// HIP's device number.
    pub fn index(&self) -> usize {
        self.0.index
    }

    /// The product's name.
    pub fn name(&self) -> &str {
        &self.0.properties.name
    }

    /// The architecture, such as `gfx90a`.
    pub fn arch(&self) -> &str {
        self.target().split(':').next().unwrap_or_default()
    }

    /// What we know of its architecture.
    pub(crate) fn architecture(&self) -> Result<&'static Architecture> {
        let unknown = || Error::unsupported(format!("waveprobe does not know {}", self.arch()));
        Architecture::named(self.arch()).ok_or_else(unknown)
    }

    /// The architecture with its features, such as `gfx90a:sramecc+:xnack-`.
    pub fn target(&self) -> &str {
        &self.0.properties.target
    }

    /// The number of compute units. From gfx10 on, HIP counts workgroup processors instead.
    pub fn compute_units(&self) -> u32 {
        self.0.properties.multiprocessors
    }

    /// The lanes in a wave of a kernel compiled for this GPU.
    pub fn wave_size(&self) -> u32 {
        self.0.properties.wave_size
    }

    /// The rate of a kernel's `wall_clock64()`, unless the driver does not know it.
    pub fn wall_clock_khz(&self) -> Option<u32> {
        Some(self.0.properties.wall_clock_khz).filter(|&khz| khz > 0)
    }

    pub(crate) fn pci_address(&self) -> Result<PciAddress> {
        self.0.properties.pci.parse()
    }

    /// Whether a kernel here can sync its grid.
    pub fn supports_cooperative(&self) -> bool {
        self.0.properties.cooperative
    }

    /// Whether a kernel here can sync with grids on other GPUs.
    pub fn supports_multi_device(&self) -> bool {
        self.0.properties.multi_device
    }

    /// Compiles `source` for this GPU, as [`compile`](super::compile()) does, and loads it.
    pub fn compile(&self, source: &Source) -> Result<Module> {
        self.load(super::compile(source, self.target())?)
    }

    /// Loads a code object, or this GPU's part of an offload bundle.
    pub fn load(&self, bytes: impl AsRef<[u8]>) -> Result<Module> {
        Module::load(self, Module::choose(self, bytes.as_ref(), None)?)
    }

    /// A buffer of `len` zeros.
    pub fn buffer<T: Scalar>(&self, len: usize, memory: Memory) -> Result<Buffer> {
        Buffer::filled(self, T::TYPE, len, memory, |_, _| {})
    }

    /// A buffer that holds a copy of `values`.
    pub fn buffer_from<T: Scalar>(&self, values: &[T], memory: Memory) -> Result<Buffer> {
        Buffer::filled(self, T::TYPE, values.len(), memory, |i, element| {
            values[i].put(element)
        })
    }

    /// The compute units that a cooperative grid may count on while its queue can be suspended.
    pub(crate) fn cooperative_compute_units(&self) -> u32 {
        // With this variable, ROCr has applied the cap already.
        let capped = std::env::var_os("HSA_COOP_CU_COUNT").is_some_and(|value| value == "1");
        let dispatcher = self.architecture().map(|row| row.dispatcher);
        if dispatcher.is_ok_and(|it| it == Dispatcher::Uneven) && !capped {
            cooperative_cap(self.compute_units())
        } else {
            self.compute_units()
        }
    }

    pub(crate) fn properties(&self) -> &Properties {
        &self.0.properties
    }

    pub(super) fn device(&self) -> Device {
        self.0.device
    }

    pub(super) fn set_up_heap(&self) -> Result<()> {
        if self.0.has_heap.get().is_none() {
            super::heap::set_up(self)?;
            self.0.has_heap.get_or_init(|| ());
        }
        Ok(())
    }

    /// Borrows an idle stream. The null stream is never used: it would cost a queue of its own.
    pub(super) fn stream(&self) -> Result<StreamLease> {
        let (home, idle) = &self.0.idle;
        let stream = idle.try_recv().or_else(|_| self.0.device.create_stream())?;
        // With its first stream, HIP has loaded kernels of its own.
        self.0.warm.get_or_init(|| changing_code(|| ()));
        Ok(StreamLease { stream, home })
    }
}

/// After a context save, gfx90a may not restore a full grid onto unevenly harvested shader
/// engines. This is the count that ROCr reports under `HSA_COOP_CU_COUNT=1`.
fn cooperative_cap(compute_units: u32) -> u32 {
    (compute_units / 8 * 8).saturating_sub(8)
}

impl PartialEq for Gpu {
    fn eq(&self, other: &Self) -> bool {
        self.index() == other.index()
    }
}

impl Eq for Gpu {}

impl fmt::Debug for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Gpu({}, {})", self.index(), self.target())
    }
}

/// The sole use of a stream, which is idle again when this is dropped.
pub(super) struct StreamLease {
    stream: Stream,
    home: &'static Sender<Stream>,
}

impl Deref for StreamLease {
    type Target = Stream;

    fn deref(&self) -> &Stream {
        &self.stream
    }
}

impl Drop for StreamLease {
    fn drop(&mut self) {
        // The receiver is never dropped.
        let _ = self.home.send(self.stream);
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_cap_rounds_down_to_eight_and_leaves_eight_out() {
        let caps = [1, 8, 16, 104, 110].map(super::cooperative_cap);
        assert_eq!(caps, [0, 0, 8, 96, 96]);
    }
}
