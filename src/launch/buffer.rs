//! Typed arrays that kernels can reach.

use std::fmt;
use std::sync::Arc;

use super::Gpu;
use super::release::{self, InFlight};
use crate::model::elements::Elements;
use crate::model::value::{ScalarType, Value};
use crate::rocm::hip::Allocation;
use crate::{Error, Result};

/// How many bytes go through the host at once, where it need not have them all.
const PIECE: usize = 1 << 22;

mod sealed {
    pub trait Element: Copy {
        /// Writes the value to exactly its size of bytes.
        fn put(self, bytes: &mut [u8]);
        /// Reads the value from exactly its size of bytes.
        fn get(bytes: &[u8]) -> Self;
    }
}

/// A Rust number that a kernel can take, or a buffer hold.
pub trait Scalar: sealed::Element {
    /// The type's name on the GPU's side.
    const TYPE: ScalarType;
}

macro_rules! scalars {
    ($($rust:ty => $name:ident),*) => {$(
        impl Scalar for $rust {
            const TYPE: ScalarType = ScalarType::$name;
        }

        impl sealed::Element for $rust {
            fn put(self, bytes: &mut [u8]) {
                bytes.copy_from_slice(&self.to_le_bytes());
            }

            fn get(bytes: &[u8]) -> Self {
                let mut own = [0; size_of::<Self>()];
                own.copy_from_slice(bytes);
                Self::from_le_bytes(own)
            }
        }
    )*};
}
scalars!(i8 => I8, u8 => U8, i16 => I16, u16 => U16, i32 => I32, u32 => U32, i64 => I64, u64 => U64, f32 => F32, f64 => F64);

/// Where a [`Buffer`] lives.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Memory {
    /// The GPU's own memory. The host's reads and writes are copies through a queue, and can wait
    /// for a kernel that is hung or stopped.
    Device,
    /// Coherent host memory, which every GPU can reach. The host reads and writes it directly,
    /// even while a kernel runs or its waves are stopped.
    Host,
}

/// An array that kernels can reach. Clones refer to the same memory.
///
/// Dropping it never waits for a kernel: the memory is freed once none is in flight.
#[derive(Clone)]
pub struct Buffer(Arc<Inner>);

struct Inner {
    gpu: Gpu,
    element: ScalarType,
    len: usize,
    /// `None` only while dropping.
    allocation: Option<Allocation>,
}

impl Drop for Inner {
    fn drop(&mut self) {
        if let Some(allocation) = self.allocation.take() {
            // Nobody is left to hear of a failure, which costs only the memory.
            release::when_idle(move || drop(allocation.free()));
        }
    }
}

fn fill_each<const SIZE: usize>(
    bytes: &mut [u8],
    first: usize,
    fill: &mut impl FnMut(usize, &mut [u8]),
) {
    for (index, slot) in (first..).zip(bytes.as_chunks_mut::<SIZE>().0) {
        *slot = [0; SIZE];
        fill(index, slot);
    }
}

impl Buffer {
    /// Allocates a buffer, and has `fill` set each element's bytes, which start as zeros.
    pub(super) fn filled(
        gpu: &Gpu,
        element: ScalarType,
        len: usize,
        memory: Memory,
        mut fill: impl FnMut(usize, &mut [u8]),
    ) -> Result<Self> {
        let too_large = || {
            let place = match memory {
                Memory::Device => format!("GPU {}'s memory", gpu.index()),
                Memory::Host => "the host's memory".to_owned(),
            };
            Error::input(format!(
                "a buffer of {len} {element} does not fit in {place}"
            ))
        };
        let size = len
            .checked_mul(element.size())
            .filter(|&size| size < 1 << 47);
        let size = size.ok_or_else(too_large)?;
        let allocation = match gpu.device().allocate(size, memory == Memory::Host) {
            Err(error) if error.is_out_of_memory() => return Err(too_large()),
            result => Some(result?),
        };
        let buffer = Self(Arc::new(Inner {
            gpu: gpu.clone(),
            element,
            len,
            allocation,
        }));

        // In pieces, so that the host never needs as much memory as the buffer.
        let mut piece = vec![0; PIECE.min(size)];
        for offset in (0..size).step_by(PIECE) {
            let (bytes, first) = (
                &mut piece[..PIECE.min(size - offset)],
                offset / element.size(),
            );
            // With a length that the compiler knows, filling an element is one store and not a call.
            match element.size() {
                1 => fill_each::<1>(bytes, first, &mut fill),
                2 => fill_each::<2>(bytes, first, &mut fill),
                4 => fill_each::<4>(bytes, first, &mut fill),
                _ => fill_each::<8>(bytes, first, &mut fill),
            }
            buffer.write_bytes(offset, bytes)?;
        }
        Ok(buffer)
    }

    /// The address of the first element, as kernels see it.
    pub fn address(&self) -> u64 {
        self.allocation().address()
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.0.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.0.len == 0
    }

    /// The elements' type.
    pub fn element_type(&self) -> ScalarType {
        self.0.element
    }

    /// Every element. `T` must be the buffer's type.
    pub fn read<T: Scalar>(&self) -> Result<Vec<T>> {
        self.expect_type(T::TYPE)?;
        Ok(self
            .bytes()?
            .chunks_exact(size_of::<T>())
            .map(T::get)
            .collect())
    }

    /// Every element, whatever its type.
    pub fn values(&self) -> Result<Vec<Value>> {
        Ok(self.0.element.decode_all(&self.bytes()?).collect())
    }

    /// Overwrites the elements from index `start` on. `T` must be the buffer's type.
    pub fn write<T: Scalar>(&self, start: usize, values: &[T]) -> Result<()> {
        self.expect_type(T::TYPE)?;
        if start > self.len() || values.len() > self.len() - start {
            let count = values.len();
            return Err(Error::input(format!(
                "{count} elements from index {start} do not fit in {self}"
            )));
        }
        let mut bytes = vec![0; size_of_val(values)];
        for (value, slot) in values.iter().zip(bytes.chunks_exact_mut(size_of::<T>())) {
            value.put(slot);
        }
        self.write_bytes(start * size_of::<T>(), &bytes)
    }

    /// The GPU that alone is sure to reach the buffer, unless it is host memory.
    pub(super) fn owner(&self) -> Option<&Gpu> {
        (!self.allocation().is_on_host()).then_some(&self.0.gpu)
    }

    fn expect_type(&self, wanted: ScalarType) -> Result<()> {
        if wanted == self.0.element {
            return Ok(());
        }
        Err(Error::input(format!(
            "the buffer is {self}, not an array of {wanted}"
        )))
    }

    fn allocation(&self) -> &Allocation {
        self.0.allocation.as_ref().expect("taken only by `Drop`")
    }

    pub(crate) fn bytes(&self) -> Result<Vec<u8>> {
        let Some(gpu) = self.owner() else {
            return Ok(self.allocation().load());
        };
        // A copy is a kernel too, and a debugger can hold it up.
        let _copy = InFlight::begin();
        let mut bytes = vec![0; self.len() * self.0.element.size()];
        self.allocation().download(&*gpu.stream()?, 0, &mut bytes)?;
        Ok(bytes)
    }

    /// Every element if `is_whole`, and otherwise the line that a report prints.
    pub(crate) fn elements(&self, is_whole: bool) -> Result<Elements> {
        let (element, mut failure) = (self.0.element, None);
        let Some(gpu) = self.owner().filter(|_| !is_whole) else {
            return Ok(Elements::Packed(element, self.bytes()?));
        };
        let (size, stream, _copy) = (
            self.len() * element.size(),
            gpu.stream()?,
            InFlight::begin(),
        );
        let mut bytes = vec![0; PIECE.min(size)];
        let piece = |offset: usize| {
            let bytes = &mut bytes[..PIECE.min(size - offset)];
            failure = self.allocation().download(&stream, offset, bytes).err();
            failure
                .is_none()
                .then(|| Vec::from_iter(element.decode_all(bytes)))
        };
        let values = (0..size).step_by(PIECE).map_while(piece).flatten();
        let abridged = Elements::abridged(values, self.len());
        failure.map_or(Ok(abridged), |error| Err(error.into()))
    }

    pub(crate) fn write_bytes(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        let Some(gpu) = self.owner() else {
            self.allocation().store(offset, bytes);
            return Ok(());
        };
        let _copy = InFlight::begin();
        Ok(self.allocation().upload(&*gpu.stream()?, offset, bytes)?)
    }
}

/// The type and length, as in `u32[128]`.
impl fmt::Display for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}[{}]", self.0.element, self.0.len)
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer({self} at {:#x})", self.address())
    }
}
