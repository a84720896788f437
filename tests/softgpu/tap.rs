//! The driver tap counts what really passes through it.
#![allow(unsafe_code)]

use waveprobe::{Probe, Result, Show};
use waveprobe_abi::tap as abi;

use crate::common::options;
use crate::debugger::{Keep, module};

fn table() -> &'static abi::Table {
    // SAFETY: the name is a C string, and the preloaded library exports a `Table` by it.
    unsafe {
        libc::dlsym(libc::RTLD_DEFAULT, abi::SYMBOL.as_ptr())
            .cast::<abi::Table>()
            .as_ref()
    }
    .unwrap()
}

#[test]
fn a_snapshot_saves_every_wave_once_and_the_log_agrees_with_the_counts() -> Result<()> {
    for arch in crate::ARCHITECTURES {
        options().gpu(format!("soft:{arch}")).isolated(|| {
            let (probe, module, tap) = (Probe::attach()?, module()?, table());
            let keep = Keep::start(&module, 7)?;
            keep.wait_until_all_poll();
            probe.snapshot(&Show::default())?;

            let before = (tap.counters)();
            (tap.set_log_capacity)(1000);
            assert_eq!(probe.snapshot(&Show::default())?.len(), 14);
            let after = (tap.counters)();
            assert_eq!(after.waves_saved - before.waves_saved, 14);

            let (mut call, mut suspends) = (abi::Call::default(), Vec::new());
            while (tap.take_call)(&mut call) {
                if call.operation == kfd_sys::KFD_IOC_DBG_TRAP_SUSPEND_QUEUES {
                    suspends.push(call.end_ns - call.start_ns);
                }
            }
            assert_eq!(after.suspends - before.suspends, suspends.len() as u64);
            assert_eq!(
                after.suspend_ns - before.suspend_ns,
                suspends.iter().sum::<u64>()
            );
            keep.finish(|_| 0)
        })?;
    }
    Ok(())
}
