//! Launching straight through the HSA runtime, to tell a defect of HIP from one below it.
//!
//! The code is loaded again, by HSA, and the arguments, GWS and the packets are set up here. HIP
//! is left with allocating the buffers and describing the GPU.

mod arguments;

use std::sync::{Arc, OnceLock};

use self::arguments::{Hidden, SyncRecord};
use super::module::c_name;
use super::release::InFlight;
use super::running::Follower;
use super::{Dim, Gpu, Launch, Memory, Running, Source, timing};
use crate::agent::changing_code;
use crate::code::{CodeObject, Kernel, RecordLayout};
use crate::model::dispatch::Mechanism;
use crate::rocm::hsa::{Agent, Block, Executable, Hsa, Packet, Queue};
use crate::rocm::platform::Platform;
use crate::{Error, Result};

/// What HIP gives a kernel whose stack cannot be sized, unless told otherwise.
const DYNAMIC_STACK: u32 = 1024;

/// The kernel `gws_init`, which sets GWS up for the number of arrivals that it is given.
pub(crate) fn gws_init_source() -> Source {
    Source::new(
        "gws_init.hip",
        include_str!("../../../kernels/gws_init.hip"),
    )
}

/// The mistakes that a launch through HSA may make on purpose.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Mistakes {
    /// Launch a cooperative grid even if it cannot be resident at once.
    pub(crate) oversize: bool,
    /// The arrivals that open the grid barrier, in place of the number of workgroups.
    pub(crate) arrivals: Option<u32>,
}

/// A module's code as HSA has loaded it.
pub(super) struct Direct {
    pub(super) mistakes: Mistakes,
    agent: Agent,
    executable: Executable,
    /// The kernel that sets GWS up, if any of the module's kernels uses it.
    gws_init: Option<(CodeObject, Executable)>,
    /// The plain queue and the cooperative one.
    queues: [OnceLock<Queue>; 2],
}

/// A grid that is ready to be queued.
struct Prepared {
    queue: Queue,
    packets: Vec<Packet>,
    memory: Vec<Arc<Block>>,
}

impl Direct {
    pub(super) fn load(gpu: &Gpu, code: &CodeObject, mistakes: Mistakes) -> Result<Self> {
        let hsa = Hsa::start(&Platform::current()?.installation().hsa)?;
        let agent = hsa.owner_of(gpu.buffer::<u8>(1, Memory::Device)?.address())?;
        let uses_gws = |kernel| code.syncs_grid(kernel) == Some(Mechanism::Gws);
        let load_gws_init = || {
            let code = CodeObject::parse(super::compile(&gws_init_source(), gpu.target())?.into())?;
            changing_code(|| agent.load(code.bytes())).map(|executable| (code, executable))
        };
        let direct = Self {
            mistakes,
            agent,
            executable: changing_code(|| agent.load(code.bytes()))?,
            gws_init: code
                .kernels()
                .iter()
                .any(uses_gws)
                .then(load_gws_init)
                .transpose()?,
            queues: Default::default(),
        };
        Ok(direct)
    }

    pub(super) fn variable(&self, symbol: &str) -> Result<u64> {
        self.executable.variable(&c_name(symbol)?)
    }

    fn queue(&self, cooperative: bool) -> Result<Queue> {
        let slot = &self.queues[usize::from(cooperative)];
        match slot.get() {
            Some(queue) => Ok(*queue),
            None => self
                .agent
                .queue(cooperative)
                .map(|queue| *slot.get_or_init(|| queue)),
        }
    }

    /// `place` says where the grid stands among those of a multi-device launch.
    fn prepare(&self, launch: &Launch, place: SyncRecord) -> Result<Prepared> {
        let queue = self.queue(launch.is_cooperative()?)?;
        let mut prepared = Prepared {
            queue,
            packets: Vec::new(),
            memory: Vec::new(),
        };
        let mut hidden = Hidden {
            grid: launch.grid,
            block: launch.block,
            lds: launch.lds,
            queue,
            sync_record: 0,
        };
        if launch.is_cooperative()? {
            let workgroups = u32::try_from(launch.grid.count()).unwrap_or(u32::MAX);
            let arrivals = self.mistakes.arrivals.unwrap_or(workgroups);
            let layout = launch.module().code().record_layout(launch.metadata()?);
            let record = SyncRecord { arrivals, ..place };
            let record = record.bytes(layout.unwrap_or(RecordLayout::PACKED));
            hidden.sync_record = prepared.keep(self.agent.block(&record)?);
            if let Some((code, executable)) = &self.gws_init {
                let alone = Hidden {
                    grid: 1.into(),
                    block: 1.into(),
                    lds: 0,
                    ..hidden
                };
                let kernel = code.find_kernel("gws_init")?;
                prepared.add(
                    self.agent,
                    executable,
                    kernel,
                    &[&arrivals.to_le_bytes()],
                    &alone,
                )?;
            }
        }
        let explicit: Vec<_> = launch
            .arguments()
            .iter()
            .map(super::Arg::as_bytes)
            .collect();
        prepared.add(
            self.agent,
            &self.executable,
            launch.metadata()?,
            &explicit,
            &hidden,
        )?;
        Ok(prepared)
    }
}

impl Prepared {
    fn keep(&mut self, block: Block) -> u64 {
        let address = block.address();
        self.memory.push(block.into());
        address
    }

    fn add(
        &mut self,
        agent: Agent,
        executable: &Executable,
        kernel: &Kernel,
        explicit: &[&[u8]],
        hidden: &Hidden,
    ) -> Result<()> {
        let Hidden {
            grid: Dim(grid),
            block: Dim(block),
            lds,
            ..
        } = *hidden;
        let least_stack = if kernel.dynamic_stack {
            DYNAMIC_STACK
        } else {
            0
        };
        let packet = Packet {
            kernel: executable.kernel(&c_name(&format!("{}.kd", kernel.symbol))?)?,
            arguments: self.keep(agent.block(&arguments::segment(kernel, explicit, hidden)?)?),
            // The launch's check has made sure that these fit.
            work_items: std::array::from_fn(|axis| grid[axis] * block[axis]),
            block: block.map(|extent| extent.try_into().unwrap_or(u16::MAX)),
            lds_bytes: kernel.lds_size + lds,
            private_bytes: kernel.scratch_size.max(least_stack),
        };
        self.packets.push(packet);
        Ok(())
    }
}

/// What may go wrong with a kernel here that would not under HIP.
pub(super) fn warning(code: &CodeObject, kernel: &Kernel) -> Option<&'static str> {
    let counts = code.syncs_grid(kernel) == Some(Mechanism::Atomic);
    if may_call_host(code, kernel) {
        Some(
            "only HIP serves printf, assert and malloc: through HSA, a wave that reaches one faults",
        )
    } else if counts && code.record_layout(kernel).is_none() {
        Some("the code does not show where its grid barrier counts, so ROCm 7.2's place is assumed")
    } else {
        None
    }
}

/// Whether a kernel may call on the host, as `printf`, `assert` and `malloc` do. Only HIP answers.
fn may_call_host(code: &CodeObject, kernel: &Kernel) -> bool {
    // Unoptimised code asks for every hidden argument, but has the function only if it is called.
    let asks_for_all = kernel.hidden_arg("completion_action").is_some();
    let is_call = |symbol: &str| symbol.starts_with("__ockl_hostcall");
    let has_call = || {
        code.functions()
            .iter()
            .any(|function| is_call(&function.symbol))
    };
    kernel.hidden_arg("hostcall_buffer").is_some() && (!asks_for_all || has_call())
}

/// Starts checked launches: one alone, or those of a multi-grid.
pub(super) fn start(launches: &[Launch], together: bool) -> Result<Running> {
    let directs = launches
        .iter()
        .map(|launch| launch.module().direct())
        .collect::<Option<Vec<_>>>();
    let directs = directs
        .ok_or_else(|| Error::input("the grids of a multi-device launch need one launcher"))?;
    let work_items = |launch: &Launch| launch.grid.count() * launch.block.count();
    let counter = together
        .then(|| directs[0].agent.block(&[0; 8]).map(Arc::new))
        .transpose()?;
    let mut place = SyncRecord::default();
    if let Some(counter) = &counter {
        place.multi_grid_counter = counter.address();
        place.grids = launches.len().try_into().unwrap_or(u32::MAX);
        place.all_work_items = launches.iter().map(work_items).sum();
    }
    // Everything is prepared first, so that no grid is left waiting for one that failed.
    let mut grids = Vec::new();
    for (launch, direct) in launches.iter().zip(directs) {
        let mut prepared = direct.prepare(launch, place)?;
        prepared.memory.extend(counter.clone());
        let timed = (launch.metadata()?.symbol.clone(), timing::place(launch));
        grids.push((prepared, direct.agent.signal()?, timed));
        place.rank += 1;
        place.earlier_work_items += work_items(launch);
    }

    let (running, follower) = Running::begin(launches.to_vec());
    for (
        Prepared {
            queue,
            packets,
            memory,
        },
        done,
        (symbol, gpu),
    ) in grids
    {
        // Forgotten if anything fails from here on, since a kernel may be using it.
        let memory = std::mem::ManuallyDrop::new(memory);
        let (follower, in_flight) = (Follower::clone(&follower), InFlight::begin());
        for (index, packet) in packets.iter().enumerate() {
            queue.dispatch(packet, (index + 1 == packets.len()).then_some(&done))?;
        }
        let wait = move || {
            let note =
                |ns: Option<u64>| ns.into_iter().for_each(|ns| timing::note(&symbol, gpu, ns));
            let status = done.wait().map(note);
            drop((std::mem::ManuallyDrop::into_inner(memory), in_flight));
            follower.finish(status);
        };
        let waiter = std::thread::Builder::new()
            .name("hsa-launch".into())
            .spawn(wait);
        waiter.map_err(|error| Error::environment(format!("cannot start a thread: {error}")))?;
    }
    Ok(running)
}
