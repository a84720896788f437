//! Waves that stay resident, and say when they run.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::Result;
use crate::launch::{Launch, Module, Running, check_cooperative};
use crate::measure::rig::{Mailbox, PATIENCE, Rig, Shape, WATCHERS};

pub(in crate::measure) const KERNEL: &str = "resident";

/// The kernel with `vgprs` registers, on each GPU.
pub(in crate::measure) fn compile(
    rig: &Rig,
    workgroup_waves: u32,
    vgprs: u32,
) -> Result<Vec<Module>> {
    rig.compile(
        workgroup_waves,
        &[&format!("LAST_VGPR={}", last_vgpr(vgprs))],
    )
}

fn last_vgpr(vgprs: u32) -> String {
    format!("v{}", vgprs - 1)
}

/// A grid on each GPU, ready to start.
pub(in crate::measure) struct Grids {
    pub(in crate::measure) shape: Shape,
    /// The register that holds [`value_of`](Self::value_of).
    pub(super) register: String,
    lanes: u32,
    launches: Vec<Launch>,
    mailboxes: Vec<Mailbox>,
    /// Numbers the launches and the requests.
    started: AtomicU32,
    requests: AtomicU32,
}

impl Grids {
    pub(in crate::measure) fn new(
        modules: &[Module],
        shape: Shape,
        vgprs: u32,
        lds: u32,
    ) -> Result<Arc<Self>> {
        let (modules, lanes) = (&modules[..shape.gpus], modules[0].gpu().wave_size());
        let launch = |module: &Module| {
            // The waves never meet, so a plain launch serves where the driver debugs no other.
            let cooperative = check_cooperative(module.gpu()).is_ok();
            let launch = module.launch(KERNEL).cooperative(cooperative).lds(lds);
            launch
                .grid(shape.workgroups())
                .block(shape.workgroup_waves * lanes)
        };
        let mailboxes = modules.iter().map(|module| Mailbox::new(module.gpu()));
        Ok(Arc::new(Self {
            shape,
            register: last_vgpr(vgprs),
            lanes,
            launches: modules.iter().map(launch).collect(),
            mailboxes: mailboxes.collect::<Result<_>>()?,
            started: AtomicU32::new(0),
            requests: AtomicU32::new(0),
        }))
    }

    /// Every `stride`th workgroup watches the host.
    pub(super) fn stride(&self) -> u32 {
        self.shape.workgroups().div_ceil(WATCHERS)
    }

    /// What lane 0 of a wave holds. Each later lane holds one more, on every GPU.
    pub(super) fn value_of(&self, workgroup: u32, wave: u32) -> u32 {
        1_000_000 + (workgroup * self.shape.workgroup_waves + wave) * self.lanes
    }

    /// Returns once every wave is resident.
    pub(in crate::measure) fn start(self: &Arc<Self>) -> Result<Resident> {
        let number = self.started.fetch_add(1, Ordering::Relaxed);
        let mut resident = Resident {
            grids: Arc::clone(self),
            running: Vec::new(),
        };
        for (launch, mailbox) in self.launches.iter().zip(&self.mailboxes) {
            mailbox.clear()?;
            let launch = launch.clone().args([&mailbox.words, &mailbox.counters]);
            let launch = launch.args([number, self.value_of(0, 0), self.stride()]);
            resident.running.push(launch.start()?);
        }
        let ready = |mailbox: &Mailbox| mailbox.await_ready("every wave to become resident");
        self.mailboxes.iter().try_for_each(ready)?;
        Ok(resident)
    }

    /// Asks the watchers for the time. Stopped ones answer as soon as they run again.
    pub(super) fn ask(&self) -> Result<()> {
        let request = u64::from(self.requests.fetch_add(1, Ordering::Relaxed)) + 1;
        self.mailboxes.iter().try_for_each(|mailbox| {
            mailbox.clear_answers()?;
            mailbox.request(request)
        })
    }

    /// Waits for the watchers' answers, in ticks, on each GPU.
    pub(super) fn answers(&self) -> Result<Vec<Vec<u64>>> {
        let watchers = self.shape.workgroups().div_ceil(self.stride()) as usize;
        let answers = |mailbox: &Mailbox| mailbox.await_answers(watchers);
        self.mailboxes.iter().map(answers).collect()
    }

    fn quit(&self) -> Result<()> {
        let quit = |mailbox: &Mailbox| mailbox.request(Mailbox::QUIT);
        self.mailboxes.iter().try_for_each(quit)
    }
}

/// The grids while they run. Dropping it tells them to end.
pub(in crate::measure) struct Resident {
    pub(in crate::measure) grids: Arc<Grids>,
    running: Vec<Running>,
}

impl Resident {
    pub(in crate::measure) fn finish(self) -> Result<()> {
        self.grids.quit()?;
        self.running.iter().try_for_each(|it| it.wait(PATIENCE))
    }
}

impl Drop for Resident {
    fn drop(&mut self) {
        // Writing host memory fails only for a wrong type or index.
        let _ = self.grids.quit();
    }
}
