//! Every type, trait and function at the crate's root. To compile is to pass.

use std::borrow::Cow;
use std::ffi::OsString;
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::ops::{Deref, Range};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use waveprobe::dbgapi::{
    CallError, Process, Version, WatchKind, WatchpointId, WaveCreation, WaveId,
};
use waveprobe::{
    Arg, Breakpoint, BreakpointId, Buffer, Dim, Error, ErrorKind, Frame, Gpu, Launch, Memory,
    Module, Options, Place, Probe, Reason, Result, Running, Scalar, ScalarType, Show, Source,
    Space, StepSize, Stop, StoppedWave, Value,
};

use crate::promise::Auto;

implements! { Breakpoint: Auto, Debug, Clone }
methods! { Breakpoint:
    fn at(location: &str) -> Result<Breakpoint>;
    fn at_every_site() -> Breakpoint;
    fn when(this: Breakpoint, condition: &str) -> Result<Breakpoint>;
    fn passing(this: Breakpoint) -> Breakpoint;
}

implements! { BreakpointId: Auto, Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash }

implements! { Probe: Send, Sync, Unpin, Debug }
methods! { Probe:
    fn attach() -> Result<Probe>;
    fn detach(this: Probe) -> Result<()>;
    fn dbgapi_version(this: &Probe) -> Version;
    fn with_dbgapi[T: Send + 'static] (this: &Probe, job: impl FnOnce(&Process) -> Result<T> + Send + 'static) -> Result<T>;
    fn show(this: &Probe, show: Show) -> Result<()>;
    fn set(this: &Probe, breakpoint: Breakpoint) -> Result<BreakpointId>;
    fn clear(this: &Probe, breakpoint: BreakpointId) -> Result<()>;
    fn watch(this: &Probe, address: u64, size: u64, kind: WatchKind) -> Result<WatchpointId>;
    fn unwatch(this: &Probe, watchpoint: WatchpointId) -> Result<()>;
    fn set_wave_creation(this: &Probe, creation: WaveCreation) -> Result<()>;
    fn wait_for(this: &mut Probe, count: usize, timeout: Duration) -> Result<Vec<StoppedWave>>;
    fn passed(this: &mut Probe) -> Result<Vec<Stop>>;
    fn stop_all(this: &Probe) -> Result<Vec<StoppedWave>>;
    fn stop_waves(this: &Probe, waves: &[WaveId]) -> Result<Vec<StoppedWave>>;
    fn snapshot(this: &Probe, show: &Show) -> Result<Vec<Stop>>;
    fn resume(this: &Probe, waves: impl IntoIterator<Item = StoppedWave>) -> Result<()>;
    fn step(this: &mut Probe, wave: StoppedWave, size: StepSize, timeout: Duration) -> Result<Option<StoppedWave>>;
}

implements! { Show: Auto, Debug, Clone, Default, PartialEq, Eq, FromStr<Err = Error> }

implements! { Space: Auto, Debug, Clone, Copy, PartialEq, Eq, Display }

implements! { StepSize: Auto, Debug, Clone, Copy, PartialEq, Eq }

implements! { StoppedWave: Auto, Deref<Target = Stop>, Debug }
methods! { StoppedWave:
    fn id(this: &StoppedWave) -> WaveId;
    fn read_register(this: &StoppedWave, name: &str) -> Result<Vec<u32>>;
    fn write_register(this: &StoppedWave, name: &str, words: &[u32]) -> Result<()>;
    fn read_memory(this: &StoppedWave, space: Space, address: u64, bytes: &mut [u8]) -> Result<()>;
    fn write_memory(this: &StoppedWave, space: Space, address: u64, bytes: &[u8]) -> Result<()>;
    fn resume(this: StoppedWave) -> Result<()>;
    fn start_step(this: StoppedWave, size: StepSize) -> Result<()>;
    fn abandon(this: StoppedWave);
}

implements! { Error: Send, Sync, Unpin, Display, Debug, std::error::Error, From<CallError> }
methods! { Error:
    fn kind(this: &Error) -> ErrorKind;
    fn downcast_ref[T: std::error::Error + 'static] (this: &Error) -> Option<&T>;
}

implements! { ErrorKind: Auto, Debug, Clone, Copy, PartialEq, Eq, Hash }

implements! { Arg: Auto, Debug, Clone, Display, From<bool>, From<Buffer>, From<&'static Buffer> }
methods! { Arg:
    fn bytes(bytes: impl Into<Vec<u8>>) -> Arg;
    fn address(address: u64) -> Arg;
}

implements! { Buffer: Auto, Clone, Display, Debug }
methods! { Buffer:
    fn address(this: &Buffer) -> u64;
    fn len(this: &Buffer) -> usize;
    fn is_empty(this: &Buffer) -> bool;
    fn element_type(this: &Buffer) -> ScalarType;
    fn read[T: Scalar] (this: &Buffer) -> Result<Vec<T>>;
    fn values(this: &Buffer) -> Result<Vec<Value>>;
    fn write[T: Scalar] (this: &Buffer, start: usize, values: &[T]) -> Result<()>;
}

implements! {
    Dim: Auto, Debug, Clone, Copy, PartialEq, Eq, Hash, From<u32>, From<[u32; 2]>, From<[u32; 3]>,
        FromStr<Err = Error>, Display
}
methods! { Dim:
    fn count(this: Dim) -> u64;
}

implements! { Gpu: Auto, Clone, PartialEq, Eq, Debug }
methods! { Gpu:
    fn count() -> Result<usize>;
    fn open(index: usize) -> Result<Gpu>;
    fn index(this: &Gpu) -> usize;
    fn name(this: &Gpu) -> &str;
    fn arch(this: &Gpu) -> &str;
    fn target(this: &Gpu) -> &str;
    fn compute_units(this: &Gpu) -> u32;
    fn wave_size(this: &Gpu) -> u32;
    fn wall_clock_khz(this: &Gpu) -> Option<u32>;
    fn supports_cooperative(this: &Gpu) -> bool;
    fn supports_multi_device(this: &Gpu) -> bool;
    fn compile(this: &Gpu, source: &Source) -> Result<Module>;
    fn load(this: &Gpu, bytes: impl AsRef<[u8]>) -> Result<Module>;
    fn buffer[T: Scalar] (this: &Gpu, len: usize, memory: Memory) -> Result<Buffer>;
    fn buffer_from[T: Scalar] (this: &Gpu, values: &[T], memory: Memory) -> Result<Buffer>;
}

implements! { Launch: Auto, Debug, Clone }
methods! { Launch:
    fn grid(this: Launch, grid: impl Into<Dim>) -> Launch;
    fn block(this: Launch, block: impl Into<Dim>) -> Launch;
    fn lds(this: Launch, bytes: u32) -> Launch;
    fn cooperative(this: Launch, cooperative: bool) -> Launch;
    fn arg(this: Launch, arg: impl Into<Arg>) -> Launch;
    fn args(this: Launch, args: impl IntoIterator<Item = impl Into<Arg>>) -> Launch;
    fn start(this: &Launch) -> Result<Running>;
}

implements! { Memory: Auto, Debug, Clone, Copy, PartialEq, Eq, Hash }

implements! { Module: Auto, Clone, Debug }
methods! { Module:
    fn gpu(this: &Module) -> &Gpu;
    fn kernels(this: &Module) -> impl Iterator<Item = &str> + Send + Sync;
    fn launch(this: &Module, kernel: &str) -> Launch;
    fn global(this: &Module, name: &str) -> Result<Range<u64>>;
    fn max_cooperative_workgroups(this: &Module, kernel: &str, block: impl Into<Dim>, lds: u32) -> Result<u64>;
}

implements! { Running: Auto, Debug, Clone }
methods! { Running:
    fn wait(this: &Running, timeout: Duration) -> Result<()>;
    fn is_done(this: &Running) -> bool;
    fn kernel(this: &Running) -> &str;
    fn grid(this: &Running) -> Dim;
    fn block(this: &Running) -> Dim;
}

implements! { Source: Auto, Debug, Clone }
methods! { Source:
    fn new(name: impl Into<String>, text: impl Into<String>) -> Source;
    fn from_file(path: impl AsRef<Path>) -> Result<Source>;
    fn opt_level(this: Source, level: u8) -> Source;
    fn define(this: Source, definition: impl Into<String>) -> Source;
    fn include_dir(this: Source, directory: impl AsRef<Path>) -> Source;
    fn name(this: &Source) -> &Path;
    fn text(this: &Source) -> Cow<'_, str>;
}

implements! { Frame: Auto, Debug, Clone, PartialEq, Eq, Serialize, DeserializeOwned }

implements! { Place: Auto, Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, DeserializeOwned }
methods! { Place:
    fn is_grid_step(this: Place) -> bool;
    fn is_workgroup_barrier(this: Place) -> bool;
}

implements! {
    Reason: Auto, Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, DeserializeOwned, Display
}
methods! { Reason:
    fn is_fault(this: Reason) -> bool;
}

implements! { Stop: Auto, Debug, Clone, PartialEq, Serialize, DeserializeOwned }
methods! { Stop:
    fn location(this: &Stop) -> &str;
    fn reason(this: &Stop) -> Reason;
    fn gpu(this: &Stop) -> usize;
    fn kernel(this: &Stop) -> Option<&str>;
    fn workgroup(this: &Stop) -> Option<[u32; 3]>;
    fn wave(this: &Stop) -> Option<u32>;
    fn pc(this: &Stop) -> u64;
    fn instruction(this: &Stop) -> Option<&str>;
    fn place(this: &Stop) -> Place;
    fn source(this: &Stop) -> Option<&str>;
    fn lanes(this: &Stop) -> usize;
    fn exec(this: &Stop) -> u64;
    fn value['a] (this: &'a Stop, name: &str) -> Option<&'a [Option<Value>]>;
    fn work_items(this: &Stop) -> impl ExactSizeIterator<Item = Option<[u32; 3]>> + Send + Sync;
    fn vector['a] (this: &'a Stop, register: &str) -> Option<&'a [u32]>;
    fn scalar(this: &Stop, register: &str) -> Option<u64>;
    fn lds(this: &Stop) -> Option<&[u32]>;
    fn frames(this: &Stop) -> &[Frame];
    fn frames_incomplete(this: &Stop) -> Option<&str>;
}

implements! {
    ScalarType: Auto, Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, DeserializeOwned, Display,
        FromStr<Err = Error>
}
methods! { ScalarType:
    fn name(this: ScalarType) -> &'static str;
    fn size(this: ScalarType) -> usize;
}

implements! { Value: Auto, Debug, Clone, Copy, PartialEq, Display, Serialize, DeserializeOwned }
methods! { Value:
    fn as_integer(this: Value) -> Option<i128>;
    fn as_float(this: Value) -> Option<f64>;
}

implements! { Options: Auto, Debug, Clone, Default }
methods! { Options:
    fn isolated(this: &Options, body: impl FnOnce() -> Result<()>) -> Result<()>;
    fn gpu(this: Options, spec: impl Into<String>) -> Options;
    fn rocm(this: Options, prefix: impl Into<PathBuf>) -> Options;
    fn dbgapi(this: Options, library: impl Into<PathBuf>) -> Options;
    fn device(this: Options, index: usize) -> Options;
    fn gpus_needed(this: Options, count: usize) -> Options;
    fn setup(this: Options, setup: bool) -> Options;
    fn env(this: Options, name: impl Into<OsString>, value: impl Into<OsString>) -> Options;
    fn deadline(this: Options, deadline: Duration) -> Options;
}

#[allow(dead_code)]
mod free {
    use super::*;

    fn compile(source: &Source, arch: &str) -> Result<Vec<u8>> {
        waveprobe::compile(source, arch)
    }

    fn start_together(launches: impl IntoIterator<Item = Launch>) -> Result<Running> {
        waveprobe::start_together(launches)
    }

    fn isolated(body: impl FnOnce() -> Result<()>) -> Result<()> {
        waveprobe::isolated(body)
    }

    fn result<T, E>(
        results: (Result<T>, Result<T, E>),
    ) -> (std::result::Result<T, Error>, std::result::Result<T, E>) {
        results
    }

    fn scalar<T: Scalar>(value: T, buffer: &Buffer) -> (ScalarType, T, [Arg; 2]) {
        (T::TYPE, value, [value.into(), buffer.into()])
    }

    fn frame(frame: Frame) -> (String, Option<String>) {
        (frame.function, frame.source)
    }
}
