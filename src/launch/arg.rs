//! Kernel arguments, and their check against a kernel's parameters.

use std::fmt;

use super::{Buffer, Gpu, Scalar};
use crate::code::{ArgKind, Kernel, KernelArg};
use crate::model::value::ScalarType;
use crate::{Error, Result};

/// A kernel argument. It converts from a number, a `bool` and a [`Buffer`].
#[derive(Debug, Clone)]
pub struct Arg {
    /// What goes into the kernarg segment.
    bytes: Vec<u8>,
    kind: Kind,
}

#[derive(Debug, Clone)]
enum Kind {
    Scalar(ScalarType),
    Bytes,
    Buffer(Buffer),
}

impl Arg {
    /// The bytes of a structure that the kernel takes by value, padding included.
    pub fn bytes(bytes: impl Into<Vec<u8>>) -> Self {
        Self {
            bytes: bytes.into(),
            kind: Kind::Bytes,
        }
    }

    /// A raw address, for a parameter that is a pointer.
    pub fn address(address: u64) -> Self {
        Self::scalar(ScalarType::Ptr, address.to_le_bytes().into())
    }

    pub(super) fn scalar(kind: ScalarType, bytes: Vec<u8>) -> Self {
        Self {
            bytes,
            kind: Kind::Scalar(kind),
        }
    }

    /// The buffer, if this is one.
    pub(crate) fn buffer(&self) -> Option<&Buffer> {
        match &self.kind {
            Kind::Buffer(buffer) => Some(buffer),
            _ => None,
        }
    }

    pub(super) fn is_pointer(&self) -> bool {
        matches!(self.kind, Kind::Buffer(_) | Kind::Scalar(ScalarType::Ptr))
    }

    pub(super) fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// What `parameter` takes instead, if this cannot be passed for it.
    fn misfit(&self, parameter: &KernelArg) -> Option<String> {
        use ScalarType::{I8, Ptr, U8, U64};
        let (declared, same_size) = (
            parameter.scalar_type(),
            self.bytes.len() == parameter.size as usize,
        );
        let fits = match (&parameter.kind, &self.kind) {
            (ArgKind::GlobalBuffer, Kind::Buffer(buffer)) => {
                // Bytes stand for anything, on either side.
                let given = buffer.element_type();
                given == U8
                    || declared.is_none_or(|own| matches!(own, I8 | U8) || alike(own, given))
            }
            (ArgKind::GlobalBuffer, Kind::Scalar(given)) => *given == Ptr,
            (ArgKind::GlobalBuffer | ArgKind::ByValue, Kind::Bytes) => true,
            (ArgKind::ByValue, Kind::Scalar(given)) => {
                declared.is_none_or(|own| alike(own, *given))
            }
            (ArgKind::ByValue, Kind::Buffer(_)) => declared.is_none_or(|own| own == U64),
            _ => false,
        };
        (!fits || !same_size).then(|| match (&parameter.kind, declared) {
            (ArgKind::GlobalBuffer, Some(element)) => format!("a buffer of {element}"),
            (ArgKind::GlobalBuffer, None) => "a buffer".to_owned(),
            (ArgKind::Other(kind), _) => format!("a `{kind}`, which HIP cannot pass"),
            (_, Some(scalar)) => format!("a scalar {scalar}"),
            (_, None) => format!("a value of {} bytes", parameter.size),
        })
    }
}

/// Whether two types differ at most in signedness.
fn alike(a: ScalarType, b: ScalarType) -> bool {
    let is_integer = |kind: ScalarType| kind.decode(0).as_integer().is_some();
    a == b || (is_integer(a) && is_integer(b) && a.size() == b.size())
}

/// Checks that `args` are what `kernel` takes on `gpu`.
pub(super) fn check(gpu: &Gpu, kernel: &Kernel, args: &[Arg]) -> Result<()> {
    let wrong = |problem: String| {
        let signature = kernel.signature();
        Err(Error::input(format!(
            "{problem}; the kernel is {signature}"
        )))
    };
    let (name, wanted) = (&kernel.name, kernel.explicit_args().count());
    if args.len() != wanted {
        let plural = if wanted == 1 { "" } else { "s" };
        return wrong(format!(
            "{name} takes {wanted} argument{plural}, not {}",
            args.len()
        ));
    }
    for (position, (arg, parameter)) in (1..).zip(args.iter().zip(kernel.explicit_args())) {
        if let Some(wanted) = arg.misfit(parameter) {
            return wrong(format!(
                "argument {position} is {arg}, but must be {wanted}"
            ));
        }
        if let Some(owner) = arg
            .buffer()
            .and_then(Buffer::owner)
            .filter(|owner| *owner != gpu)
        {
            return Err(Error::input(format!(
                "argument {position} is in GPU {}'s memory, but {name} runs on GPU {}; GPUs share \
                 only host memory",
                owner.index(),
                gpu.index()
            )));
        }
    }
    Ok(())
}

/// The argument's type: `i32`, `u32[128]` or `12 bytes`.
impl fmt::Display for Arg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.kind {
            Kind::Scalar(kind) => kind.fmt(f),
            Kind::Bytes => write!(f, "{} bytes", self.bytes.len()),
            Kind::Buffer(buffer) => buffer.fmt(f),
        }
    }
}

impl<T: Scalar> From<T> for Arg {
    fn from(value: T) -> Self {
        let mut bytes = vec![0; size_of::<T>()];
        value.put(&mut bytes);
        Self::scalar(T::TYPE, bytes)
    }
}

impl From<bool> for Arg {
    fn from(value: bool) -> Self {
        Self::scalar(ScalarType::Bool, vec![value.into()])
    }
}

impl From<Buffer> for Arg {
    fn from(buffer: Buffer) -> Self {
        Self {
            bytes: buffer.address().to_le_bytes().into(),
            kind: Kind::Buffer(buffer),
        }
    }
}

impl From<&Buffer> for Arg {
    fn from(buffer: &Buffer) -> Self {
        buffer.clone().into()
    }
}
