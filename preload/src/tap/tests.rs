//! The tap above a driver that accepts everything.

use super::*;

/// Passes an ioctl through the tap. `meanwhile` runs while the driver has it.
fn ioctl<T>(request: c_ulong, mut argument: T, meanwhile: impl Fn()) {
    let driver = |_| {
        meanwhile();
        Ok(0)
    };
    // SAFETY: each caller gives its request's own structure, with valid pointers.
    let result = unsafe { intercept(request, (&raw mut argument).cast(), &driver) };
    assert_eq!(result, Ok(0));
}

/// Suspends a queue, and returns how many save areas the tap took to be there for reading.
fn areas_of(mut queue: u32) -> u64 {
    let mut args = kfd::kfd_ioctl_dbg_trap_args {
        op: kfd::KFD_IOC_DBG_TRAP_SUSPEND_QUEUES,
        ..Default::default()
    };
    args.__bindgen_anon_1.suspend_queues = kfd::kfd_ioctl_dbg_trap_suspend_queues_args {
        queue_array_ptr: (&raw mut queue).expose_provenance() as u64,
        num_queues: 1,
        ..Default::default()
    };
    let before = counters().queues_suspended;
    ioctl(kfd::AMDKFD_IOC_DBG_TRAP, args, || ());
    counters().queues_suspended - before
}

#[test]
fn a_queue_is_forgotten_before_the_driver_destroys_it() {
    for queue_id in [1, 2] {
        let create = kfd::kfd_ioctl_create_queue_args {
            queue_id,
            ..Default::default()
        };
        ioctl(kfd::AMDKFD_IOC_CREATE_QUEUE, create, || ());
    }
    let destroy = kfd::kfd_ioctl_destroy_queue_args {
        queue_id: 1,
        ..Default::default()
    };
    // Another thread's new queue may have the id before this ioctl returns.
    ioctl(kfd::AMDKFD_IOC_DESTROY_QUEUE, destroy, || {
        assert_eq!(areas_of(1), 0)
    });
    assert_eq!(areas_of(2), 1);
}
