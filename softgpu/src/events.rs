//! The driver's events, on which host threads sleep.
//!
//! They have a lock of their own, so that a waiter never delays the GPUs. It may be taken with the
//! driver's lock held, never the other way round.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use kfd_sys as kfd;

use crate::errno::Errno;

/// Ids of other kinds of event start here. A signal event's id is its slot in the mailbox page.
const FIRST_OTHER_ID: u32 = 1 << 30;

#[derive(Debug)]
struct Event {
    kind: u32,
    auto_reset: bool,
    signaled: bool,
    /// One more than the number of times it was set.
    age: u64,
    waiters: u32,
    /// Tells it from a later event with the same id.
    serial: u64,
    fault: kfd::kfd_hsa_memory_exception_data,
}

impl Event {
    fn set(&mut self) {
        self.signaled = !self.auto_reset || self.waiters == 0;
        self.age += 1;
    }
}

#[derive(Debug, Default)]
struct Table {
    events: BTreeMap<u32, Event>,
    created: u64,
}

/// One event within one wait.
struct Waiter {
    id: u32,
    serial: u64,
    /// The age at which the wait began, unless the event had already happened.
    waiting_since: Option<u64>,
    wants_age: bool,
}

impl Table {
    fn get(&mut self, waiter: &Waiter) -> Option<&mut Event> {
        let event = self.events.get_mut(&waiter.id);
        event.filter(|event| event.serial == waiter.serial)
    }

    /// Whether the event has happened, or `None` if it has been destroyed.
    fn happened(&mut self, waiter: &Waiter) -> Option<bool> {
        Some(waiter.waiting_since != Some(self.get(waiter)?.age))
    }
}

#[derive(Debug, Default)]
pub(crate) struct Events {
    table: Mutex<Table>,
    changed: Condvar,
}

impl Events {
    fn lock(&self) -> MutexGuard<'_, Table> {
        self.table.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether events of this kind have a mailbox slot.
    pub(crate) fn is_signal(kind: u32) -> bool {
        matches!(
            kind,
            kfd::KFD_IOC_EVENT_SIGNAL | kfd::KFD_IOC_EVENT_DEBUG_EVENT
        )
    }

    pub(crate) fn create(&self, kind: u32, auto_reset: bool) -> Result<u32, Errno> {
        let mut table = self.lock();
        let mut ids = if Self::is_signal(kind) {
            1..kfd::KFD_SIGNAL_EVENT_LIMIT
        } else {
            FIRST_OTHER_ID..u32::MAX
        };
        let id = ids.find(|id| !table.events.contains_key(id));
        let id = id.ok_or(Errno(libc::ENOSPC))?;
        table.created += 1;
        let event = Event {
            kind,
            auto_reset,
            signaled: false,
            age: 1,
            waiters: 0,
            serial: table.created,
            fault: kfd::kfd_hsa_memory_exception_data::default(),
        };
        table.events.insert(id, event);
        Ok(id)
    }

    pub(crate) fn destroy(&self, id: u32) -> Result<(), Errno> {
        self.lock().events.remove(&id).ok_or(Errno(libc::EINVAL))?;
        self.changed.notify_all();
        Ok(())
    }

    pub(crate) fn set(&self, id: u32) -> Result<(), Errno> {
        let awaited = self.with_signal(id, |event| {
            event.set();
            event.waiters > 0
        })?;
        if awaited {
            self.changed.notify_all();
        }
        Ok(())
    }

    pub(crate) fn reset(&self, id: u32) -> Result<(), Errno> {
        self.with_signal(id, |event| event.signaled = false)
    }

    fn with_signal<T>(&self, id: u32, action: impl FnOnce(&mut Event) -> T) -> Result<T, Errno> {
        let mut table = self.lock();
        let event = table.events.get_mut(&id);
        let event = event.filter(|event| event.kind == kfd::KFD_IOC_EVENT_SIGNAL);
        event.map(action).ok_or(Errno(libc::EINVAL))
    }

    /// Sets every memory event.
    pub(crate) fn report_fault(&self, fault: kfd::kfd_hsa_memory_exception_data) {
        for event in self.lock().events.values_mut() {
            if event.kind == kfd::KFD_IOC_EVENT_MEMORY {
                event.fault = fault;
                event.set();
            }
        }
        self.changed.notify_all();
    }

    /// Waits for any or all of `list`, and fills in the entries of those that happened. Returns
    /// false if the time ran out.
    pub(crate) fn wait(
        &self,
        list: &mut [kfd::kfd_event_data],
        all: bool,
        timeout: Option<Duration>,
    ) -> Result<bool, Errno> {
        let deadline = timeout.map(|timeout| Instant::now() + timeout);
        let mut table = self.lock();
        if !list
            .iter()
            .all(|it| table.events.contains_key(&it.event_id))
        {
            return Err(Errno(libc::EINVAL));
        }
        let waiters: Vec<_> = list
            .iter()
            .filter_map(|it| enlist(&mut table, it))
            .collect();

        let outcome = loop {
            let count = |count, waiter| Some(count + usize::from(table.happened(waiter)?));
            match waiters.iter().try_fold(0, count) {
                None => break Err(Errno(libc::EIO)),
                Some(count) if count == waiters.len() || (count > 0 && !all) => break Ok(true),
                Some(_) => {}
            }
            let left = deadline.map_or(Duration::MAX, |deadline| deadline - Instant::now());
            if left.is_zero() {
                break Ok(false);
            }
            let woken = self.changed.wait_timeout(table, left);
            table = woken.unwrap_or_else(PoisonError::into_inner).0;
        };

        for (waiter, entry) in waiters.iter().zip(list) {
            let report = outcome == Ok(true) && table.happened(waiter) == Some(true);
            let Some(event) = table.get(waiter) else {
                continue;
            };
            event.waiters -= u32::from(waiter.waiting_since.is_some());
            if report && event.kind == kfd::KFD_IOC_EVENT_MEMORY {
                entry.__bindgen_anon_1.memory_exception_data = event.fault;
            } else if report && waiter.wants_age {
                entry.__bindgen_anon_1.signal_event_data.last_event_age = event.age;
            }
        }
        outcome
    }
}

/// Begins a wait. A caller that gives the age it last saw has missed an event if the age has moved.
fn enlist(table: &mut Table, entry: &kfd::kfd_event_data) -> Option<Waiter> {
    let event = table.events.get_mut(&entry.event_id)?;
    // SAFETY: every member of the union is plain integers.
    let last_age = unsafe { entry.__bindgen_anon_1.signal_event_data.last_event_age };
    let wants_age = event.kind == kfd::KFD_IOC_EVENT_SIGNAL && last_age != 0;
    let happened = event.signaled || (wants_age && last_age != event.age);
    event.signaled &= !event.auto_reset;
    event.waiters += u32::from(!happened);
    Some(Waiter {
        id: entry.event_id,
        serial: event.serial,
        waiting_since: (!happened).then_some(event.age),
        wants_age,
    })
}
