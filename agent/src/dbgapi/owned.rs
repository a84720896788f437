//! Taking over what dbgapi returns: plain values, and memory that it got from our `malloc`.
#![allow(unsafe_code)]

use std::ffi::c_char;

use amd_dbgapi_sys as sys;

use super::handles::Handle;
use super::library::borrowed_text;
use super::signature::Kind;
use super::{CallResult, WatchpointId};

/// Memory from the `allocate_memory` callback, freed on drop. Only dbgapi makes it non-null.
#[repr(transparent)]
pub struct Allocated<T>(*mut T);

impl<T> Default for Allocated<T> {
    fn default() -> Self {
        Self(std::ptr::null_mut())
    }
}

impl<T: Copy> Allocated<T> {
    /// The place that dbgapi writes the pointer to.
    pub fn place(&mut self) -> *mut *mut T {
        &raw mut self.0
    }

    /// # Safety
    /// dbgapi has reported `count` elements here.
    pub unsafe fn elements(&self, count: usize) -> &[T] {
        if self.0.is_null() {
            return &[];
        }
        // SAFETY: the caller's promise; `malloc` aligns for any type.
        unsafe { std::slice::from_raw_parts(self.0, count) }
    }
}

impl<T> Drop for Allocated<T> {
    fn drop(&mut self) {
        // SAFETY: null, or from `malloc` and ours alone.
        unsafe { libc::free(self.0.cast()) };
    }
}

/// The result of a `get_info` query. `Raw` is its C type, for which any bits dbgapi writes are valid.
pub trait Answer {
    type Raw: Default;
    const KIND: Kind = Kind::Other;

    fn convert(raw: Self::Raw) -> Self;
}

macro_rules! plain_answers {
    ($($plain:ty: $element:ty),*) => {$(
        impl Answer for $plain {
            type Raw = Self;
            const KIND: Kind = Kind::Numbers {
                bytes: size_of::<$element>(),
                count: size_of::<Self>() / size_of::<$element>(),
            };

            fn convert(raw: Self) -> Self {
                raw
            }
        }
    )*};
}

plain_answers!(u16: u16, i32: i32, u32: u32, u64: u64, usize: usize, [u16; 3]: u16, [u32; 3]: u32);

impl<H: Handle> Answer for H {
    type Raw = H::Raw;
    const KIND: Kind = Kind::Handle(H::LABEL);

    fn convert(raw: H::Raw) -> Self {
        H::wrap(raw)
    }
}

/// A two-valued C enumeration whose zero means no.
impl Answer for bool {
    type Raw = u32;
    const KIND: Kind = u32::KIND;

    fn convert(raw: u32) -> Self {
        raw != 0
    }
}

impl Answer for String {
    type Raw = Allocated<c_char>;
    const KIND: Kind = Kind::Text;

    fn convert(raw: Self::Raw) -> Self {
        // SAFETY: null, or the C string that dbgapi allocated.
        unsafe { borrowed_text(raw.0) }
    }
}

impl<T> Answer for Allocated<T> {
    type Raw = Self;

    fn convert(raw: Self) -> Self {
        raw
    }
}

impl Answer for Vec<WatchpointId> {
    type Raw = sys::amd_dbgapi_watchpoint_list_t;

    fn convert(raw: Self::Raw) -> Self {
        let ids = Allocated(raw.watchpoint_ids);
        // SAFETY: the list's own count.
        unsafe { ids.elements(raw.count) }
            .iter()
            .copied()
            .map(Handle::wrap)
            .collect()
    }
}

/// The bytes of a core note.
impl Answer for Vec<u8> {
    type Raw = sys::amd_dbgapi_core_state_data_t;

    fn convert(raw: Self::Raw) -> Self {
        let bytes = Allocated(raw.data.cast_mut().cast::<u8>());
        // SAFETY: the note's own size.
        unsafe { bytes.elements(raw.size) }.to_vec()
    }
}

/// Whether a core note is in big-endian order.
pub struct IsBigEndian(pub bool);

impl Answer for IsBigEndian {
    type Raw = sys::amd_dbgapi_core_state_data_t;

    fn convert(raw: Self::Raw) -> Self {
        drop(Allocated(raw.data.cast_mut().cast::<u8>()));
        Self(raw.endianness == sys::AMD_DBGAPI_ENDIAN_BIG)
    }
}

/// Runs a function that fills in one value, given its place.
pub fn answer<A: Answer>(call: impl FnOnce(*mut A::Raw) -> CallResult) -> CallResult<A> {
    let mut raw = A::Raw::default();
    call(&raw mut raw)?;
    Ok(A::convert(raw))
}

/// Runs a function that returns a count and an array of handles.
///
/// # Safety
/// On success, `call` has stored a count and an allocated array of that length.
pub unsafe fn list<H: Handle>(
    call: impl FnOnce(*mut usize, *mut *mut H::Raw) -> CallResult,
) -> CallResult<Vec<H>> {
    let (mut count, mut handles) = (0, Allocated::default());
    call(&raw mut count, handles.place())?;
    // SAFETY: the caller's promise.
    Ok(unsafe { handles.elements(count) }
        .iter()
        .copied()
        .map(H::wrap)
        .collect())
}
