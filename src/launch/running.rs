//! Kernels in flight.

use std::convert::Infallible;
use std::fmt::Display;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, TryRecvError};

use super::gpu::StreamLease;
use super::release::InFlight;
use super::{Dim, Launch};
use crate::{Error, ErrorKind, Result};

/// A kernel that has been started, or the kernels of one multi-device launch.
///
/// It keeps their code and buffers alive. Dropping it neither waits nor stops them, and a process
/// that exits meanwhile does not wait either: it skips the exit handlers that are older than HIP's
/// start-up, HIP's own among them.
#[derive(Debug, Clone)]
pub struct Running {
    launches: Vec<Launch>,
    done: Receiver<Infallible>,
    failure: Arc<OnceLock<String>>,
}

/// Stands for one grid of a [`Running`], which is done when the last of these has gone.
#[derive(Clone)]
pub(super) struct Follower {
    _pending: Sender<Infallible>,
    failure: Arc<OnceLock<String>>,
}

impl Follower {
    pub(super) fn finish(self, status: Result<(), impl Display>) {
        if let Err(error) = status {
            self.failure.get_or_init(|| error.to_string());
        }
    }
}

impl Running {
    pub(super) fn begin(launches: Vec<Launch>) -> (Self, Follower) {
        let (_pending, done) = crossbeam_channel::bounded(0);
        let follower = Follower {
            _pending,
            failure: Arc::default(),
        };
        let failure = Arc::clone(&follower.failure);
        (
            Self {
                launches,
                done,
                failure,
            },
            follower,
        )
    }

    /// Follows `launches`, each of which has just been queued on its stream.
    pub(super) fn follow(
        launches: Vec<Launch>,
        queued: Vec<(StreamLease, InFlight)>,
    ) -> Result<Self> {
        let (running, follower) = Self::begin(launches);
        let mut result = Ok(());
        for (lease, in_flight) in queued {
            let (stream, follower) = (*lease, follower.clone());
            result = result.and(stream.when_done(move |status| {
                // In this order, so that whoever wakes finds the stream free and the GPU idle.
                drop((lease, in_flight));
                follower.finish(status);
            }));
        }
        result?;
        Ok(running)
    }

    /// Waits for the end. A [`Timeout`](ErrorKind::Timeout) leaves the kernel running.
    pub fn wait(&self, timeout: Duration) -> Result<()> {
        let kernel = self.kernel();
        if self.done.recv_timeout(timeout) == Err(RecvTimeoutError::Timeout) {
            let message = format!("{kernel} has not finished after {timeout:?}");
            return Err(Error::new(ErrorKind::Timeout, message));
        }
        match self.failure.get() {
            Some(failure) => Err(Error::failed(format!("{kernel}: {failure}"))),
            None => Ok(()),
        }
    }

    /// Whether the kernel has ended, on every GPU.
    pub fn is_done(&self) -> bool {
        self.done.try_recv() == Err(TryRecvError::Disconnected)
    }

    /// A channel to select on. It carries nothing, and disconnects at the end.
    pub(crate) fn done(&self) -> &Receiver<Infallible> {
        &self.done
    }

    /// The kernel's name. Here and below, that of the first launch if there are several.
    pub fn kernel(&self) -> &str {
        &self.launches[0].kernel
    }

    /// The grid, in workgroups.
    pub fn grid(&self) -> Dim {
        self.launches[0].grid
    }

    /// A workgroup, in work-items.
    pub fn block(&self) -> Dim {
        self.launches[0].block
    }
}
