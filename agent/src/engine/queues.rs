//! The packets in the process's queues: how far each queue has come, and what waits in it.
//!
//! The layouts are those of the HSA Platform System Architecture Specification, section 2.9.

use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::IndexMap;

use super::Engine;
use crate::dbgapi::{DispatchId, QueueId, QueueType};
use crate::model::dispatch::Dispatch;
use crate::model::wait::Queued;
use crate::own_memory;

const PACKET_BYTES: usize = 64;
const VENDOR: u8 = 0;
const DISPATCH: u8 = 2;
const BARRIER_AND: u8 = 3;
const BARRIER_OR: u8 = 5;
/// AMD's packet that waits for a signal to have a value.
const BARRIER_VALUE: u8 = 2;
/// A signal's handle is the address of a structure with its value here.
const SIGNAL_VALUE: u64 = 8;
/// The arguments of this many dispatches of a queue are read.
const MOST_READ: usize = 64;

/// The runtime's own kernels are in no code object.
const UNNAMED: &str = "a copy or fill of the runtime's";

struct Packet([u8; PACKET_BYTES]);

impl Packet {
    fn word(&self, index: usize) -> u64 {
        u64::from_le_bytes(self.0.as_chunks().0[index])
    }

    fn completion(&self) -> u64 {
        self.word(7)
    }

    /// A signal that a barrier packet still waits for.
    fn awaited(&self) -> Option<u64> {
        let value = |signal: u64| read_word(signal.wrapping_add(SIGNAL_VALUE));
        let mut signals = (1..=5).map(|index| self.word(index)).filter(|&it| it != 0);
        match (self.0[0], self.0[2]) {
            (BARRIER_AND, _) => signals.find(|&signal| value(signal) != Some(0)),
            (BARRIER_OR, _) if signals.clone().all(|signal| value(signal) != Some(0)) => {
                signals.next()
            }
            (VENDOR, BARRIER_VALUE) => {
                let (signal, wanted) = (self.word(1), self.word(2).cast_signed());
                let masked = (value(signal)? & self.word(3)).cast_signed();
                let is_met = [
                    masked == wanted,
                    masked != wanted,
                    masked < wanted,
                    masked >= wanted,
                ];
                (is_met.get(usize::from(self.0[32])) == Some(&false)).then_some(signal)
            }
            _ => None,
        }
    }
}

pub(super) fn read_word(address: u64) -> Option<u64> {
    let mut bytes = [0; 8];
    own_memory::read(address, &mut bytes).ok()?;
    Some(u64::from_le_bytes(bytes))
}

/// The packets of one queue that have not started, and the last of its dispatches that runs.
struct Backlog<'a> {
    running: Option<(&'a Dispatch, u64)>,
    packets: Vec<Packet>,
}

impl Engine {
    fn aql_queues(&self) -> Vec<QueueId> {
        let mut queues = self.process.queues().unwrap_or_default();
        queues.retain(|&queue| {
            self.process
                .queue_type(queue)
                .is_ok_and(|it| it == QueueType::HSA_AQL)
        });
        queues
    }

    /// The number of the next packet of each queue that has taken any.
    pub(super) fn packets_taken(&self) -> BTreeMap<u64, u64> {
        let taken =
            |queue: QueueId| Some((queue.number(), self.process.queue_packets(queue).ok()?.read));
        let all = self.aql_queues().into_iter().filter_map(taken);
        all.filter(|queue| queue.1 > 0).collect()
    }

    pub(super) fn packet_address(&self, dispatch: DispatchId) -> Option<u64> {
        let queue = self.process.dispatch_queue(dispatch).ok()?;
        let number = self.process.dispatch_os_queue_packet_id(dispatch).ok()?;
        let offset = number.wrapping_mul(PACKET_BYTES as u64);
        let offset = offset.checked_rem(self.process.queue_size(queue).ok()?)?;
        self.process.queue_address(queue).ok()?.checked_add(offset)
    }

    fn backlog<'a>(&self, queue: QueueId, running: &'a [Arc<Dispatch>]) -> Option<Backlog<'a>> {
        let process = &self.process;
        let own = running.iter().filter_map(|dispatch| {
            let id = DispatchId::from_number(dispatch.id);
            (process.dispatch_queue(id).ok()? == queue).then_some(())?;
            let completion = process.dispatch_completion_address(id).unwrap_or_default();
            Some((
                process.dispatch_os_queue_packet_id(id).ok()?,
                (&**dispatch, completion),
            ))
        });
        let last = own.max_by_key(|own| own.0);
        let packets = process.queue_packets(queue).ok()?;
        // A producer may have claimed slots that the ring does not have yet.
        if packets.bytes.len() as u64 >= process.queue_size(queue).ok()? {
            return None;
        }
        let all = (packets.read..).zip(packets.bytes.as_chunks().0);
        let waiting = all.filter(|packet| last.is_none_or(|last| packet.0 > last.0));
        Some(Backlog {
            running: last.map(|last| last.1),
            packets: waiting.map(|packet| Packet(*packet.1)).collect(),
        })
    }

    /// The dispatches that have been submitted and have no waves yet.
    pub(super) fn queued(&self, running: &[Arc<Dispatch>]) -> Vec<Queued> {
        let queues = self.aql_queues().into_iter();
        let backlogs: Vec<_> = queues
            .filter_map(|queue| self.backlog(queue, running))
            .collect();
        let mut all: IndexMap<_, Queued> = IndexMap::new();
        for backlog in &backlogs {
            let behind = holder(backlog, &backlogs, backlogs.len());
            let dispatches = backlog
                .packets
                .iter()
                .filter(|packet| packet.0[0] == DISPATCH);
            for (index, packet) in dispatches.enumerate() {
                let located = self.objects.locate(packet.word(4));
                let kernel = located
                    .and_then(|(code, at)| code.kernels().iter().find(|it| it.descriptor == at));
                let name: Arc<str> = kernel.map_or(UNNAMED, |kernel| &kernel.name).into();
                let entry = all
                    .entry((name.clone(), behind.clone()))
                    .or_insert_with(|| Queued {
                        kernel: name,
                        behind: behind.clone(),
                        count: 0,
                        pointers: Vec::new(),
                    });
                entry.count += 1;
                let arguments = kernel
                    .filter(|_| index < MOST_READ)
                    .into_iter()
                    .flat_map(|it| it.explicit_args());
                let offsets = arguments.flat_map(|it| {
                    (0..it.size / 8).map(|word| u64::from(it.offset) + 8 * u64::from(word))
                });
                let words =
                    offsets.filter_map(|offset| read_word(packet.word(5).wrapping_add(offset)));
                entry.pointers.extend(words.map(|pointer| (pointer, 1)));
            }
        }
        all.into_values().collect()
    }
}

/// What holds up a queue, followed through at most `hops` events of other queues.
fn holder(backlog: &Backlog, all: &[Backlog], hops: usize) -> Arc<str> {
    if let Some((dispatch, _)) = backlog.running {
        return dispatch.kernel.clone();
    }
    let mut before = backlog
        .packets
        .iter()
        .take_while(|packet| packet.0[0] != DISPATCH);
    let Some(signal) = before.find_map(Packet::awaited) else {
        return Queued::ROOM.into();
    };
    let sets = |other: &&Backlog| {
        other.running.is_some_and(|running| running.1 == signal)
            || other
                .packets
                .iter()
                .any(|packet| packet.completion() == signal)
    };
    match all.iter().find(sets) {
        Some(_) if hops == 0 => "events that wait for each other".into(),
        Some(other) => holder(other, all, hops - 1),
        None => "a signal that no packet sets, such as that of a host function or a copy".into(),
    }
}
