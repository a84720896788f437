//! The driver and the device through their ioctls. Errors are those of Linux's `kfd_chardev.c`,
//! `kfd_debug.c` and `kfd_device_queue_manager.c`.

mod rig;

use kfd_sys as kfd;
use rig::{Queue, Rig, code, wait_until};
use softgpu::{Config, Errno};

/// Eight VGPRs, then 16 SGPRs, 16 hardware registers, 16 trap temporaries and 16 words of padding.
const WAVE_BYTES: usize = 8 * 256 + 4 * 64;

const QUEUE_NEW: u64 = 1 << (kfd::EC_QUEUE_NEW - 1);
const INVALID: u32 = kfd::KFD_DBG_QUEUE_INVALID_MASK;

fn fails(errno: i32) -> Result<i32, Errno> {
    Err(Errno(errno))
}

fn next_event(rig: &Rig) -> Result<(u64, u32), Errno> {
    let mut args = kfd::kfd_ioctl_dbg_trap_query_debug_event_args {
        exception_mask: u64::MAX,
        ..Default::default()
    };
    rig.debug(kfd::KFD_IOC_DBG_TRAP_QUERY_DEBUG_EVENT, &mut args)?;
    Ok((args.exception_mask, args.queue_id))
}

fn detach(rig: &Rig) -> Result<i32, Errno> {
    rig.debug(kfd::KFD_IOC_DBG_TRAP_DISABLE, &mut ())
}

/// A rig with a queue that its debugger may suspend at once.
fn debugged(config: &str) -> (Rig, Queue) {
    let rig = Rig::new(config);
    let queue = rig.queue();
    rig.attach(0).unwrap();
    (rig, queue)
}

#[test]
fn a_process_has_one_debugger_at_a_time() {
    let rig = Rig::new("gfx90a");
    assert_eq!(detach(&rig), fails(libc::EINVAL));
    for _ in 0..2 {
        assert_eq!(rig.attach(0), Ok(0));
        assert_eq!(rig.attach(0), fails(libc::EALREADY));
        assert_eq!(detach(&rig), Ok(0));
    }
}

#[test]
fn only_gfx1100_refuses_gws_together_with_a_debugger() {
    for (config, both) in [
        ("gfx1100", fails(libc::EBUSY)),
        ("gfx1100+gfx90a", fails(libc::EBUSY)),
        ("gfx90a+gfx1100", Ok(0)),
        ("gfx942", Ok(0)),
    ] {
        let (rig, queue) = debugged(config);
        assert_eq!(rig.allocate_gws(&queue), both, "{config}");

        let rig = Rig::new(config);
        assert_eq!(rig.allocate_gws(&rig.queue()), Ok(0), "{config}");
        assert_eq!(rig.attach(0), both, "{config}");
        assert_eq!(rig.allocate_gws(&rig.queue()), fails(libc::EBUSY));
    }
}

#[test]
fn a_queue_cannot_be_suspended_until_the_debugger_has_heard_of_it() {
    let rig = Rig::new("gfx90a");
    rig.attach(QUEUE_NEW).unwrap();
    let queue = rig.queue();
    let mut ids = [queue.id];
    assert_eq!((rig.suspend(&mut ids), ids), (0, [queue.id | INVALID]));

    assert_eq!(next_event(&rig), Ok((QUEUE_NEW, queue.id)));
    assert_eq!(next_event(&rig), Err(Errno(libc::EAGAIN)));
    let mut ids = [77, queue.id];
    assert_eq!((rig.suspend(&mut ids), ids), (1, [77 | INVALID, queue.id]));
}

#[test]
fn a_gpu_has_four_watches() {
    let (rig, _) = debugged("gfx90a,count=2");
    let watch = |gpu| {
        let mut args = kfd::kfd_ioctl_dbg_trap_set_node_address_watch_args {
            gpu_id: Config::gpu_id(gpu),
            ..Default::default()
        };
        let result = rig.debug(kfd::KFD_IOC_DBG_TRAP_SET_NODE_ADDRESS_WATCH, &mut args);
        result.map(|_| args.id).map_err(|errno| errno.0)
    };
    let expected = [
        Ok(0),
        Ok(1),
        Ok(2),
        Ok(3),
        Err(libc::ENOMEM),
        Ok(0),
        Err(libc::ENODEV),
    ];
    assert_eq!([0, 0, 0, 0, 0, 1, 2].map(watch), expected);
    detach(&rig).unwrap();
    rig.attach(0).unwrap();
    assert_eq!(watch(0), Ok(0));
}

#[test]
fn each_xcc_saves_its_own_workgroups() {
    // Ten workgroups go round four XCCs.
    for (config, groups) in [("gfx90a", [10, 0, 0, 0]), ("gfx942", [3, 3, 2, 2])] {
        let (rig, queue) = debugged(config);
        rig.start(&queue, code::HALT, 10, 3);
        rig.suspend(&mut [queue.id]);
        assert_eq!(
            queue.saved_bytes()[..4],
            groups.map(|groups| groups * 3 * WAVE_BYTES)
        );
    }
}

#[test]
fn a_suspended_queue_stands_still_while_others_run_and_a_detach_resumes_it() {
    let rig = Rig::new("gfx942");
    let (queue, other) = (rig.queue(), rig.queue());
    rig.attach(0).unwrap();
    let data = rig.start(&queue, code::POLL, 5, 2);
    rig.suspend(&mut [queue.id]);
    data.put(0, &[7]);
    rig.start(&other, &[], 3000, 1);
    assert_eq!(data.get(2), 0);
    detach(&rig).unwrap();
    wait_until("the kernel ends", || queue.is_idle());
    assert_eq!(data.get(2), 7);
}

#[test]
fn waves_that_poll_starve_nobody_and_all_get_their_turn() {
    for config in ["gfx942", "gfx942,seed=1"] {
        let rig = Rig::new(config);
        let (queue, other) = (rig.queue(), rig.queue());
        // They leave one of each XCC's 128 wave slots free.
        let data = rig.start(&queue, code::POLL, 508, 1);
        rig.start(&other, &[], 50, 1);
        data.put(0, &[1]);
        wait_until("the pollers end", || queue.is_idle());
    }
}

#[test]
fn a_deadlock_stays_a_deadlock() {
    for config in ["gfx90a,gws=replay", "gfx90a,gws=keep"] {
        let (rig, queue) = debugged(config);
        rig.allocate_gws(&queue).unwrap();
        rig.start(&queue, code::GWS_INIT, 1, 1);
        let data = rig.words(4);
        queue.dispatch(rig.kernel(code::GWS_BARRIER), data, 600, 1);
        wait_until("the GPU is full", || data.get(1) == 512 * 64);
        // Every wave runs between a resume and the next suspend, and must count only once.
        for _ in 0..16 {
            rig.suspend(&mut [queue.id]);
            assert_eq!(queue.saved_bytes()[0], 512 * WAVE_BYTES);
            rig.resume();
        }
        assert_eq!((data.get(1), queue.is_idle()), (512 * 64, false));
    }
}

#[test]
fn a_stale_cache_hides_a_patch_until_a_suspend() {
    // The second instruction moves 1 to v1, which each work-item adds to the count.
    const MOVE_TWO: u32 = 0x7e02_0282;
    for (config, after_patch) in [("gfx90a", 2), ("gfx90a,icache=stale", 1)] {
        let (rig, queue) = debugged(config);
        let kernel = rig.kernel(&[]);
        let addend = |data: rig::Words| {
            queue.dispatch(kernel, data, 1, 1);
            wait_until("the kernel ends", || queue.is_idle());
            data.get(1) / 64
        };
        let [first, second, third] = [0; 3].map(|_| rig.words(4));
        assert_eq!(addend(first), 1);
        kernel.put(64 + 1, &[MOVE_TWO]);
        assert_eq!(addend(second), after_patch, "{config}");
        rig.suspend(&mut [queue.id]);
        rig.resume();
        assert_eq!(addend(third), 2, "{config}");
    }
}
