//! What the program's own threads are doing, for a dump.
//!
//! Linux tells where a sleeping thread is, so that one is left alone. HIP waits by spinning, though,
//! and only a signal finds a running thread. That is SIGURG, which is ignored by default, and it is
//! sent only while the program has left it so.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI32, AtomicU8, AtomicU64};
use std::time::{Duration, Instant};

use indexmap::IndexMap;

use crate::code::host::{Modules, Sampled};
use crate::model::outcome::Evidence;
use crate::own_memory;

const STACK_BYTES: usize = 64 << 10;
const MOST_THREADS: usize = 256;
const MOST_LINES: usize = 8;
/// A thread that is runnable may have to wait for a core. All together get this long to answer.
const PATIENCE: Duration = Duration::from_secs(1);

/// The thread that is to answer, which sets this to 0 as it begins and to -1 when it has.
static ASKED: AtomicI32 = AtomicI32::new(-1);
static MEMORY: AtomicI32 = AtomicI32::new(-1);
static REGISTERS: [AtomicU64; 3] = [const { AtomicU64::new(0) }; 3];
static STACK: [AtomicU8; STACK_BYTES] = [const { AtomicU8::new(0) }; STACK_BYTES];

/// A line for each place where threads of the program's are.
pub(super) fn evidence() -> Vec<Evidence> {
    let read = |path: String| fs::read_to_string(path).unwrap_or_default();
    let mut modules = Modules::new(&read("/proc/self/maps".into()));
    let tasks = fs::read_dir("/proc/self/task")
        .into_iter()
        .flatten()
        .flatten();
    let mut ids: Vec<i32> = tasks
        .filter_map(|it| it.file_name().to_str()?.parse().ok())
        .collect();
    ids.sort_unstable();
    let deadline = Instant::now() + PATIENCE;
    let mut places: IndexMap<String, Vec<i32>> = IndexMap::new();
    for id in ids.into_iter().take(MOST_THREADS) {
        let about = |name| read(format!("/proc/self/task/{id}/{name}"));
        if id == own_id()
            || about("comm").starts_with("waveprobe") && id.cast_unsigned() != std::process::id()
        {
            continue;
        }
        let call = about("syscall");
        let (state, thread) = match call.starts_with("running") {
            true => ("busy", interrupt(id, deadline)),
            false => ("blocked", asleep(&call)),
        };
        if let Some(call) = thread.and_then(|thread| modules.own_call(&thread)) {
            let callee = call.callee.map(|callee| format!(" in {callee}, called"));
            let place = match call.awaits_gpu {
                true => format!("waiting for the GPU at {}", call.from),
                false => format!("{state}{} at {}", callee.unwrap_or_default(), call.from),
            };
            places.entry(place).or_default().push(id);
        }
    }
    let line = |(place, ids): (String, Vec<i32>)| {
        Evidence::remark(match ids[..] {
            [id] if id.cast_unsigned() == std::process::id() => {
                format!("the main thread is {place}")
            }
            [id] => format!("host thread {id} is {place}"),
            _ => format!("{} host threads are {place}", ids.len()),
        })
    };
    places.into_iter().take(MOST_LINES).map(line).collect()
}

/// From the text of `/proc/PID/syscall`, which ends with the stack pointer and the pc.
fn asleep(call: &str) -> Option<Sampled> {
    let mut words = call.split_whitespace().rev();
    let mut number = || u64::from_str_radix(words.next()?.strip_prefix("0x")?, 16).ok();
    let (pc, sp) = (number()?, number()?);
    let mut stack = vec![0; STACK_BYTES];
    let length = own_memory::read_some(sp, &mut stack).ok()?;
    stack.truncate(length);
    Some(Sampled {
        pc,
        sp,
        frame: None,
        stack,
    })
}

fn own_id() -> i32 {
    // SAFETY: it has no preconditions, and may be called in a handler.
    unsafe { libc::gettid() }
}

extern "C" fn answer(_: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
    let own = own_id();
    if ASKED.compare_exchange(own, 0, SeqCst, SeqCst).is_err() {
        return;
    }
    // SAFETY: with SA_SIGINFO the third argument is the thread's context. The buffer is that long,
    // and is read only once `ASKED` says so. `pread` may be called in a handler, and errno is restored.
    unsafe {
        let all = &(*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs;
        let wanted = [libc::REG_RIP, libc::REG_RSP, libc::REG_RBP].map(|it| all[it as usize]);
        (REGISTERS.iter().zip(wanted))
            .for_each(|(slot, it)| slot.store(it.cast_unsigned(), SeqCst));
        let errno = *libc::__errno_location();
        libc::pread(
            MEMORY.load(SeqCst),
            STACK.as_ptr().cast_mut().cast(),
            STACK_BYTES,
            wanted[1],
        );
        *libc::__errno_location() = errno;
    }
    ASKED.store(-1, SeqCst);
}

/// Has a running thread copy its own stack.
fn interrupt(id: i32, deadline: Instant) -> Option<Sampled> {
    let memory = File::open("/proc/self/mem").ok()?;
    MEMORY.store(memory.as_raw_fd(), SeqCst);
    // SAFETY: plain data, and valid pointers to it. The handler has the type that SA_SIGINFO calls for.
    let previous = unsafe {
        let (mut previous, mut ours): (libc::sigaction, libc::sigaction) = std::mem::zeroed();
        libc::sigaction(libc::SIGURG, std::ptr::null(), &raw mut previous);
        if previous.sa_sigaction != libc::SIG_DFL || Instant::now() > deadline {
            return None;
        }
        ours.sa_sigaction = answer as *const () as usize;
        ours.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
        libc::sigaction(libc::SIGURG, &raw const ours, std::ptr::null_mut());
        ASKED.store(id, SeqCst);
        libc::syscall(libc::SYS_tgkill, std::process::id(), id, libc::SIGURG);
        previous
    };
    let has_answered = loop {
        if ASKED.load(SeqCst) == -1 {
            break true;
        }
        if Instant::now() > deadline && ASKED.compare_exchange(id, -1, SeqCst, SeqCst).is_ok() {
            break false;
        }
        std::thread::sleep(Duration::from_millis(1));
    };
    // SAFETY: it is the action that was there. Under it, a signal that is still on its way is dropped.
    unsafe { libc::sigaction(libc::SIGURG, &raw const previous, std::ptr::null_mut()) };
    let [pc, sp, frame] = REGISTERS.each_ref().map(|slot| slot.load(SeqCst));
    has_answered.then(|| Sampled {
        pc,
        sp,
        frame: Some(frame),
        stack: STACK.iter().map(|byte| byte.load(SeqCst)).collect(),
    })
}
