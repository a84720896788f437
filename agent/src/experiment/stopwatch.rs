//! Each dispatch's own timestamps, from the interface that HIP offers to tracers.
//!
//! With a tracer registered, HIP gives every dispatch a signal in which the GPU notes its start and
//! end, and hands those over once it sees that the dispatch has ended. No debugger is involved.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;

use crate::platform::library::HIP;
use crate::platform::loaded;
use crate::{Error, Result};

/// `ACTIVITY_DOMAIN_HIP_OPS` and `OP_ID_DISPATCH`.
const DISPATCHES: (u32, u32) = (2, 0);
/// Data below this is a question or a notice, and not a record's address.
const FIRST_ADDRESS: usize = 4096;

/// `activity_record_t`, as it is for a dispatch.
#[repr(C)]
struct Record {
    _domain_kind_operation: [u32; 3],
    _correlation: u64,
    begin_ns: u64,
    end_ns: u64,
    node: c_int,
    _queue: u64,
    kernel: *const c_char,
}

/// A dispatch that has ended.
pub struct Timed<'a> {
    pub symbol: &'a str,
    /// The driver's number for its GPU.
    pub node: i32,
    pub duration_ns: u64,
}

type Listener = Box<dyn Fn(Timed<'_>) + Send + Sync>;
type Callback = unsafe extern "C" fn(u32, u32, *mut c_void) -> c_int;

static LISTENER: OnceLock<Listener> = OnceLock::new();

/// Has `listener` hear of every later dispatch, on a thread of HIP's. It must not call HIP. A
/// process keeps its first listener.
pub fn listen(listener: impl Fn(Timed<'_>) + Send + Sync + 'static) -> Result<()> {
    let hip = loaded::find(HIP).and_then(|file| loaded::handle(&file));
    let hip =
        hip.ok_or_else(|| Error::unsupported("only a kernel that HIP launches can be timed"))?;
    LISTENER.get_or_init(|| Box::new(listener));
    // SAFETY: this is the function's signature since ROCm 5.3. It only stores the callback, whose
    // library stays loaded.
    unsafe {
        let register = hip.get::<unsafe extern "C" fn(Callback)>("hipRegisterTracerCallback");
        register.map_err(|_| Error::unsupported("this HIP does not report its dispatches"))?(hear);
    }
    Ok(())
}

/// Returns 0 for what we want to hear of.
unsafe extern "C" fn hear(domain: u32, operation: u32, data: *mut c_void) -> c_int {
    if (domain, operation) != DISPATCHES {
        return -1;
    }
    if let Some(listener) = LISTENER.get().filter(|_| data.addr() >= FIRST_ADDRESS) {
        // SAFETY: for a dispatch HIP passes such a record, with a name that outlives the call.
        let (record, symbol) = unsafe {
            let record = &*data.cast::<Record>();
            let named = !record.kernel.is_null();
            (record, named.then(|| CStr::from_ptr(record.kernel)))
        };
        if let Some(symbol) = symbol.and_then(|symbol| symbol.to_str().ok()) {
            let timed = Timed {
                symbol,
                node: record.node,
                duration_ns: record.end_ns.saturating_sub(record.begin_ns),
            };
            // A panic has been printed already, and must not unwind into HIP.
            let _ = catch_unwind(AssertUnwindSafe(|| listener(timed)));
        }
    }
    0
}
