//! Reads the waves of a process that is gone from its core files, and writes them as a capture.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use waveprobe_core::corefile::{CoreFile, Memory, State};

use super::{Observation, snapshot};
use crate::capture::{Origin, Writer};
use crate::dbgapi::dumped::Dumped;
use crate::diagnose::barrier::Started;
use crate::diagnose::cause::{self, Addresses};
use crate::diagnose::{self, Diagnosis};
use crate::engine::{Depth, Reading, Setup};
use crate::model::dump::Trigger;
use crate::model::environment::{Gpu, GpuKind, Rocm};
use crate::model::fault::Clue;
use crate::model::outcome::{Verdict, VerdictKind};
use crate::platform::Platform;
use crate::{Agent, Error, Result, Show, output};

/// The trap handler's protocol in the first runtime that writes cores. It is the first field of
/// `r_debug`; the zeros after it say that the list of code objects is settled, and empty.
const STAND_IN: [u8; 40] = {
    let mut r_debug = [0; 40];
    r_debug[0] = 10;
    r_debug
};

/// The most files beside a core that are tried as the host's.
const MOST_TRIED: usize = 256;

/// A process's cores, which are known to hold what dbgapi needs.
pub struct Cores {
    memory: Memory,
    note: Vec<u8>,
    state: State,
}

impl Cores {
    /// With no `host`, one that lies beside `path` is used. This needs no ROCm.
    pub fn open(path: &Path, host: Option<&Path>) -> Result<Self> {
        let refuse = |why: &str| Error::input(format!("cannot read {}: {why}", path.display()));
        let mut core = CoreFile::open(path)?;
        let note = core.state.take().ok_or_else(|| match core.is_hosts {
            true => refuse("it is a host's core, without a GPU's state; give gpucore.PID instead"),
            false => refuse("it lacks the note with the GPU's state"),
        })?;
        let state = State::parse(&note).map_err(|why| refuse(&why))?;
        let host = match host.map(CoreFile::open).transpose()? {
            Some(host) if !host.belongs_to(&core, &state) => {
                let host = host.path.display();
                return Err(refuse(&format!(
                    "{host} is not the host's core of its process"
                )));
            }
            None if !core.is_hosts => neighbours(path)
                .filter_map(|path| CoreFile::open(&path).ok())
                .find(|host| host.belongs_to(&core, &state)),
            host => host,
        };
        let memory = Memory([core].into_iter().chain(host).collect());
        if !state.queues.as_flattened().iter().all(|&at| memory.has(at)) {
            return Err(refuse(match memory.0.iter().any(|core| core.is_hosts) {
                true => "the host's core lacks the queues' memory; see /proc/PID/coredump_filter",
                false => {
                    "the waves were saved in host memory, which ROCr does not dump, and no whole \
                     host core of that process lies beside it. Name one with --host-core, or run \
                     the program with HSA_USE_SVM=0 HSA_USERPTR_FOR_PAGED_MEM=0 for a dump that \
                     needs none"
                }
            }));
        }
        Ok(Self {
            memory,
            note,
            state,
        })
    }

    /// Whether the runtime's protocol is, or may be, too new for the dbgapi of ROCm 6.
    pub fn may_be_newer(&self) -> bool {
        let mut version = [0];
        self.memory.read(self.state.r_debug, &mut version) == 0 || version[0] > STAND_IN[0]
    }

    /// Writes the capture to `to`.
    pub fn capture(self, platform: &Platform, to: &Path) -> Result<()> {
        let origin = self.origin();
        let Self {
            memory,
            note,
            state,
        } = self;
        let path = memory.0[0].path.clone();
        let is_software = memory.0.iter().any(|core| core.is_of_software_gpu);
        let has_host = memory.has(state.r_debug);
        let read = move |address: u64, bytes: &mut [u8]| {
            let offset = usize::try_from(address.wrapping_sub(state.r_debug)).unwrap_or(usize::MAX);
            match STAND_IN.get(offset..).filter(|_| !has_host) {
                Some(mut rest) => std::io::Read::read(&mut rest, bytes).unwrap_or(0),
                None => memory.read(address, bytes),
            }
        };
        let agent = Agent::start(Setup {
            dbgapi: platform.installation().dbgapi.clone(),
            gpus: Vec::new(),
            dumped: Some(Dumped::new(Some(note), Box::new(read))),
        });
        let agent = agent.map_err(|error| {
            let kind = match error.kind() {
                crate::ErrorKind::Failed => crate::ErrorKind::Input,
                kind => kind,
            };
            Error::new(kind, format!("cannot open {}: {error}", path.display()))
        })?;
        let unwritten = |error| output::cannot_write(to, &error);
        let mut writer = Writer::create(Some(to), &origin).map_err(unwritten)?;
        let mut seen = Observation::default();
        let verdict = examine(&agent, has_host, &mut writer, &mut seen)?;
        for (uri, bias, code) in agent.code_objects()? {
            if !code.is_the_runtimes() {
                writer.code(&uri, bias, code.bytes()).map_err(unwritten)?;
            }
        }
        seen.warn_of(
            agent
                .rebuilt_objects()?
                .into_iter()
                .map(|uri| match has_host {
                    true => {
                        format!("{uri} is gone or has changed, so its code has no source lines")
                    }
                    false => {
                        "without the host's core, there are no source lines or host memory".into()
                    }
                }),
        );
        let (architectures, count) = agent.gpus()?;
        let mut environment = platform.environment("", 0, &agent.dbgapi_version().to_string());
        environment.rocm = Rocm::default();
        environment.gpu = Gpu {
            kind: if is_software {
                GpuKind::Software
            } else {
                GpuKind::Unknown
            },
            arch: architectures.join(","),
            count,
            spec: None,
        };
        let mut outcome = seen.outcome(environment, verdict);
        writer.finish(&mut outcome).map_err(unwritten)?;
        agent.detach()
    }

    fn origin(&self) -> Origin {
        let cores = &self.memory.0;
        let process = cores.iter().find_map(|core| core.process.clone());
        let (pid, command) =
            process.unwrap_or((cores[0].pid_in_name().unwrap_or(0), String::new()));
        let time = cores[0].path.metadata().and_then(|file| file.modified());
        let time = time.ok().filter(|time| *time > std::time::UNIX_EPOCH);
        Origin {
            waveprobe: env!("CARGO_PKG_VERSION").into(),
            command: command.split_whitespace().map(Into::into).collect(),
            host: String::new(),
            pid,
            time: time.map_or_else(String::new, |it| {
                humantime::format_rfc3339_seconds(it).to_string()
            }),
            dbgapi_calls: Vec::new(),
            dbgapi_log: Vec::new(),
            cores: Vec::from_iter(cores.iter().map(|core| core.path.display().to_string())),
        }
    }
}

/// The files beside `path` that have `core` in their names.
fn neighbours(path: &Path) -> impl Iterator<Item = PathBuf> {
    let folder = path.parent().filter(|it| !it.as_os_str().is_empty());
    let entries = std::fs::read_dir(folder.unwrap_or(".".as_ref()));
    let names = entries
        .into_iter()
        .flatten()
        .flatten()
        .map(|it| it.file_name());
    let names = names.filter(|name| name.to_string_lossy().contains("core"));
    names.take(MOST_TRIED).map(|name| path.with_file_name(name))
}

/// Gives every wave to `writer`, and the dump to `seen`.
fn examine(
    agent: &Agent,
    has_host: bool,
    writer: &mut Writer,
    seen: &mut Observation,
) -> Result<Verdict> {
    let (mut order, mut written) = (Vec::new(), Ok(()));
    let survey = snapshot::survey(
        agent,
        Show::default(),
        (Depth::All, false),
        |reading: Reading| {
            if let Some(contents) = reading.contents.filter(|_| written.is_ok()) {
                written = writer.wave(order.len(), &contents);
            }
            order.push(reading.held);
        },
    )?;
    written.map_err(|error| output::cannot_write(&std::env::temp_dir(), &error))?;
    let faulted = || survey.sample.held.iter().filter(|it| it.reason.is_fault());
    let mut verdict = diagnose::fault(faulted());
    if faulted().next().is_none() {
        let summary = "no wave in the core has faulted";
        verdict = Verdict::new(VerdictKind::Unknown, summary, Vec::new());
    }
    let clue = agent.examine_fault()?;
    if let Some(clue) = clue.filter(|clue| has_host || !matches!(clue, Clue::Access(_))) {
        let unknown = Addresses {
            allocation_at: &|_| None,
            is_hosts: &|_| None,
        };
        cause::explain(&mut verdict, clue, &unknown);
    }
    if survey.sample.held.iter().any(|it| it.workgroup.is_none()) {
        let advice = "the waves do not know their workgroups; run the program with \
                      HSA_ENABLE_DEBUG=1 for a core in which they do";
        seen.warn_of([advice.to_owned()]);
    }
    faulted().for_each(|stop| seen.record(stop.clone()));
    for dispatch in survey.sample.dispatches.iter().map(Arc::as_ref) {
        seen.add_dispatch(dispatch);
    }
    seen.view = Some(Diagnosis::of(&survey, &Started::default(), &Default::default()).view(false));
    seen.dump = Some(snapshot::dump(
        agent,
        &survey,
        &order,
        Trigger::Fault,
        verdict.clone(),
    )?);
    Ok(verdict)
}
