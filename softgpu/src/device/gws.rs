//! Global wave sync: 64 counters that the waves of one queue share, as barriers or semaphores.

use soft_spec::GwsPolicy;
use softgpu_isa::GwsOp;

/// A resource's counter has 12 bits.
const COUNTER_MASK: u32 = 0xfff;

#[derive(Clone, Copy, Debug, Default)]
struct Resource {
    /// The arrivals still missing before the last one; or a semaphore's value.
    counter: u32,
    /// How many times the waiting waves have been released.
    generation: u64,
}

/// A wave's place in the queue of a resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Ticket {
    pub(super) resource: u8,
    generation: u64,
    /// Whether the wave was counted at a barrier, and is not just waiting for a semaphore.
    counted: bool,
}

/// What an operation does to waves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Outcome {
    /// The wave goes on.
    Pass,
    /// The wave waits.
    Wait(Ticket),
    /// The wave goes on, and so does every wave that waits for the resource.
    ReleaseAll,
    /// The wave goes on, and waves that wait for the semaphore try again.
    Retry,
}

#[derive(Debug)]
pub(super) struct Gws([Resource; 64]);

impl Gws {
    pub(super) fn new() -> Self {
        Self([Resource::default(); 64])
    }

    /// Executes `op`. `kept` is the ticket that the wave has held through a context save.
    pub(super) fn execute(
        &mut self,
        op: GwsOp,
        index: u8,
        value: u32,
        kept: Option<Ticket>,
    ) -> Outcome {
        let resource = &mut self.0[usize::from(index) % 64];
        let generation = resource.generation;
        let wait = |counted| {
            Outcome::Wait(Ticket {
                resource: index,
                generation,
                counted,
            })
        };
        let kept = kept.filter(|ticket| ticket.resource == index);
        let (counter, outcome) = match (op, kept, resource.counter) {
            (GwsOp::Init, ..) => (value, Outcome::Pass),
            (GwsOp::Barrier, Some(ticket), counter) if ticket.generation != generation => {
                (counter, Outcome::Pass)
            }
            (GwsOp::Barrier, Some(_), counter) => (counter, wait(true)),
            (GwsOp::Barrier, None, 0) => (value, Outcome::ReleaseAll),
            (GwsOp::Barrier, None, counter) => (counter - 1, wait(true)),
            (GwsOp::SemaV, _, counter) => (counter + 1, Outcome::Retry),
            (GwsOp::SemaBr, _, counter) => (counter.wrapping_add(value), Outcome::Retry),
            (GwsOp::SemaP, _, 0) => (0, wait(false)),
            (GwsOp::SemaP, _, counter) => (counter - 1, Outcome::Pass),
            (GwsOp::SemaReleaseAll, _, counter) => (counter, Outcome::ReleaseAll),
        };
        resource.counter = counter & COUNTER_MASK;
        resource.generation += u64::from(outcome == Outcome::ReleaseAll);
        outcome
    }

    /// Takes a waiting wave out for a context save, and returns the ticket if the wave keeps it.
    pub(super) fn preempt(&mut self, ticket: Ticket, policy: GwsPolicy) -> Option<Ticket> {
        match policy {
            _ if !ticket.counted => None,
            GwsPolicy::Keep => Some(ticket),
            GwsPolicy::Replay => {
                self.0[usize::from(ticket.resource) % 64].counter += 1;
                None
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A barrier for two, at which one wave has arrived and then been saved.
    fn one_saved(policy: GwsPolicy) -> (Gws, Option<Ticket>) {
        let mut gws = Gws::new();
        gws.execute(GwsOp::Init, 3, 1, None);
        let Outcome::Wait(ticket) = gws.execute(GwsOp::Barrier, 3, 1, None) else {
            panic!("the first of two waves passed");
        };
        let kept = gws.preempt(ticket, policy);
        (gws, kept)
    }

    #[test]
    fn under_replay_a_saved_wave_must_arrive_again() {
        let (mut gws, kept) = one_saved(GwsPolicy::Replay);
        assert!(matches!(
            gws.execute(GwsOp::Barrier, 3, 1, None),
            Outcome::Wait(_)
        ));
        assert_eq!(gws.execute(GwsOp::Barrier, 3, 1, kept), Outcome::ReleaseAll);
    }

    #[test]
    fn under_keep_a_saved_wave_counts_once() {
        let (mut gws, kept) = one_saved(GwsPolicy::Keep);
        assert!(matches!(
            gws.execute(GwsOp::Barrier, 3, 1, kept),
            Outcome::Wait(_)
        ));
        assert_eq!(gws.execute(GwsOp::Barrier, 3, 1, None), Outcome::ReleaseAll);
        assert_eq!(gws.execute(GwsOp::Barrier, 3, 1, kept), Outcome::Pass);
        assert!(matches!(
            gws.execute(GwsOp::Barrier, 3, 1, None),
            Outcome::Wait(_)
        ));
    }

    #[test]
    fn a_semaphore_admits_as_many_as_were_posted() {
        let mut gws = Gws::new();
        assert_eq!(gws.execute(GwsOp::SemaBr, 0, 2, None), Outcome::Retry);
        assert_eq!(gws.execute(GwsOp::SemaP, 0, 0, None), Outcome::Pass);
        assert_eq!(gws.execute(GwsOp::SemaP, 0, 0, None), Outcome::Pass);
        assert!(matches!(
            gws.execute(GwsOp::SemaP, 0, 0, None),
            Outcome::Wait(_)
        ));
    }
}
