//! Fault injection. Each fault is reported as the driver reports the real thing.

use std::collections::BTreeSet;
use std::ffi::c_int;

use kfd_sys as kfd;

use super::{Forward, Request, pointer};
use waveprobe_abi::tap::{EVERY_QUEUE, Effect, NO_OPERATION, Rule};

const INVALID: u32 = kfd::KFD_DBG_QUEUE_INVALID_MASK;
const ERROR: u32 = kfd::KFD_DBG_QUEUE_ERROR_MASK;

#[derive(Default)]
pub(super) struct Faults {
    rules: Vec<Rule>,
    vanished: BTreeSet<u32>,
}

/// How one ioctl is to be performed.
pub(super) struct Plan {
    effect: Option<Effect>,
    vanished: BTreeSet<u32>,
}

impl Faults {
    pub(super) fn add(&mut self, rule: Rule) {
        self.rules.push(rule);
    }

    pub(super) fn clear(&mut self) -> usize {
        std::mem::take(self).rules.len()
    }

    /// Counts the ioctl against every rule that it matches. Of several that are due, the oldest
    /// fires, and the others wait for the next match.
    pub(super) fn plan(&mut self, request: Request, operation: u32) -> Plan {
        let mut effect = None;
        self.rules.retain_mut(|rule| {
            if rule.number != request.number || ![NO_OPERATION, operation].contains(&rule.operation)
            {
                return true;
            }
            let fires = rule.skip == 0 && effect.is_none();
            rule.skip = rule.skip.saturating_sub(1);
            if fires {
                effect = Some(rule.effect);
            }
            !fires
        });
        match effect {
            Some(Effect::QueueVanishes(EVERY_QUEUE)) => {
                // SAFETY: the caller's array outlives its ioctl.
                self.vanished.extend(unsafe { &*request.queue_ids() });
            }
            Some(Effect::QueueVanishes(id)) => drop(self.vanished.insert(id)),
            None if operation == kfd::KFD_IOC_DBG_TRAP_DISABLE => self.vanished.clear(),
            _ => {}
        }
        let vanished = self.vanished.clone();
        Plan { effect, vanished }
    }
}

impl Plan {
    pub(super) fn fired(&self) -> bool {
        self.effect.is_some()
    }

    pub(super) fn perform(&self, request: Request, forward: Forward<'_>) -> Result<c_int, c_int> {
        match (self.effect, request.debug()) {
            (Some(Effect::Errno(errno)), _) => Err(errno),
            (Some(Effect::SuspendFails), _) => {
                // SAFETY: the caller's array outlives its ioctl, and is the driver's to write.
                for id in unsafe { &mut *request.queue_ids() } {
                    *id |= ERROR;
                }
                Ok(0)
            }
            (_, Some(args)) if !self.vanished.is_empty() => {
                self.hide_queues(request, args, forward)
            }
            _ => forward(request.argument),
        }
    }

    fn hide_queues(
        &self,
        request: Request,
        asked: kfd::kfd_ioctl_dbg_trap_args,
        forward: Forward<'_>,
    ) -> Result<c_int, c_int> {
        let args = request.argument.cast::<kfd::kfd_ioctl_dbg_trap_args>();
        match asked.op {
            kfd::KFD_IOC_DBG_TRAP_SUSPEND_QUEUES | kfd::KFD_IOC_DBG_TRAP_RESUME_QUEUES => {
                self.with_unknown_ids(request, forward)
            }
            kfd::KFD_IOC_DBG_TRAP_GET_QUEUE_SNAPSHOT => {
                // SAFETY: this operation takes that member, and the argument is the driver's to write.
                let snapshot = unsafe { &mut (*args).__bindgen_anon_1.queue_snapshot };
                self.filter_snapshot(asked, snapshot, forward)
            }
            kfd::KFD_IOC_DBG_TRAP_QUERY_DEBUG_EVENT => loop {
                let result = forward(request.argument)?;
                // SAFETY: this operation takes that member, and the argument is the driver's to write.
                unsafe {
                    let (event, clears) = (
                        (*args).__bindgen_anon_1.query_debug_event,
                        asked.__bindgen_anon_1.query_debug_event.exception_mask,
                    );
                    // Codes up to EC_QUEUE_NEW are a queue's. An event that stays would come again.
                    let of_queue = event.exception_mask < 1 << kfd::EC_QUEUE_NEW;
                    if !(of_queue
                        && self.vanished.contains(&event.queue_id)
                        && event.exception_mask & clears != 0)
                    {
                        return Ok(result);
                    }
                    args.write(asked);
                }
            },
            _ => forward(request.argument),
        }
    }

    /// Gives the driver an id that no queue has in place of each vanished one.
    fn with_unknown_ids(&self, request: Request, forward: Forward<'_>) -> Result<c_int, c_int> {
        const UNKNOWN: u32 = ERROR - 1;
        // SAFETY: the caller's array outlives its ioctl, and is the driver's to write.
        let ids = || unsafe { &mut *request.queue_ids() };
        let hidden = ids()
            .iter_mut()
            .enumerate()
            .filter(|(_, id)| self.vanished.contains(id));
        let hidden: Vec<_> = hidden
            .map(|(at, id)| (at, std::mem::replace(id, UNKNOWN)))
            .collect();
        let result = forward(request.argument);
        for (at, id) in hidden {
            ids()[at] = id | if result.is_ok() { INVALID } else { 0 };
        }
        result
    }

    /// Takes the whole snapshot, and gives the caller as much of the rest as it has room for.
    fn filter_snapshot(
        &self,
        mut own: kfd::kfd_ioctl_dbg_trap_args,
        theirs: &mut kfd::kfd_ioctl_dbg_trap_queue_snapshot_args,
        forward: Forward<'_>,
    ) -> Result<c_int, c_int> {
        type Entry = kfd::kfd_queue_snapshot_entry;
        const MAX_QUEUES: u32 = 1024;
        const ENTRY_BYTES: u32 = 64;
        const _: () = assert!(size_of::<Entry>() == ENTRY_BYTES as usize);

        let mut entries = vec![Entry::default(); MAX_QUEUES as usize];
        // The driver clears exceptions only in the entries that it returns.
        let mut take = |count, exception_mask| {
            own.__bindgen_anon_1.queue_snapshot = kfd::kfd_ioctl_dbg_trap_queue_snapshot_args {
                exception_mask,
                snapshot_buf_ptr: entries.as_mut_ptr().expose_provenance() as u64,
                num_queues: count,
                entry_size: ENTRY_BYTES,
            };
            forward((&raw mut own).cast())?;
            // SAFETY: that member was just written.
            let total = unsafe { own.__bindgen_anon_1.queue_snapshot.num_queues };
            let indexed = (1..)
                .zip(entries.iter().copied())
                .take(total.min(count) as usize);
            Ok::<Vec<(u32, Entry)>, c_int>(
                indexed
                    .filter(|(_, it)| !self.vanished.contains(&it.queue_id))
                    .collect(),
            )
        };
        let (all, room) = (take(MAX_QUEUES, 0)?, theirs.num_queues as usize);
        let through = all
            .iter()
            .take(room)
            .next_back()
            .map_or(0, |(count, _)| *count);
        let (stride, bytes) = (
            u64::from(theirs.entry_size),
            theirs.entry_size.min(ENTRY_BYTES),
        );
        for (index, (_, entry)) in
            (0..).zip(take(through, theirs.exception_mask)?.iter().take(room))
        {
            let to = pointer::<u8>(theirs.snapshot_buf_ptr + index * stride);
            // SAFETY: the caller has room for this many entries of at least this size.
            unsafe { to.copy_from(std::ptr::from_ref(entry).cast(), bytes as usize) };
        }
        theirs.num_queues = u32::try_from(all.len()).unwrap_or(MAX_QUEUES);
        theirs.entry_size = bytes;
        Ok(0)
    }
}
