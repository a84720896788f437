//! `isolated`, from tests. Its documentation's example covers a `main`.

#![allow(unsafe_code)]

use std::os::unix::process::parent_id;
use std::process::{self, Command};
use std::time::Duration;
use std::{env, fs, panic, thread};

use waveprobe::{ErrorKind, Options};

use crate::common;

fn soft() -> Options {
    common::options().gpu("soft")
}

fn is_prepared() -> bool {
    fs::read_to_string("/proc/self/maps")
        .unwrap()
        .contains("libwaveprobe-")
}

#[test]
fn each_call_gets_its_own_prepared_process() {
    // The test's own process and its children agree on this name.
    let owner = if env::var_os("CALL").is_some() {
        parent_id()
    } else {
        process::id()
    };
    let log = format!("{}/isolated-{owner}", env!("CARGO_TARGET_TMPDIR"));
    for seed in 0..3 {
        let options = soft()
            .gpu(format!("soft,seed={seed}"))
            .env("CALL", seed.to_string());
        let result = options.isolated(|| {
            assert!(is_prepared());
            assert_eq!(env::var("CALL").unwrap(), seed.to_string());
            assert_eq!(
                env::var("WAVEPROBE_SOFT_GPU").unwrap(),
                format!("gfx90a,seed={seed}")
            );
            let earlier = fs::read_to_string(&log)
                .ok()
                .filter(|_| seed > 0)
                .unwrap_or_default();
            fs::write(&log, format!("{earlier}{}\n", process::id())).unwrap();
            Ok(())
        });
        result.unwrap();
    }
    let text = fs::read_to_string(&log).unwrap();
    fs::remove_file(&log).unwrap();
    let mut ids: Vec<u32> = text
        .lines()
        .map(|id| id.parse().unwrap())
        .chain([owner])
        .collect();
    ids.sort_unstable();
    ids.dedup();
    assert_eq!(ids.len(), 4, "{text}");
}

/// Later children pass the earlier assertions too, which shows that outcomes are replayed.
#[test]
fn every_way_to_fail_reaches_the_caller() {
    let nested = soft().isolated(|| soft().isolated(|| Ok(()))).unwrap_err();
    assert_eq!(nested.kind(), ErrorKind::Input);
    assert!(nested.to_string().contains("inside `isolated`"), "{nested}");

    let panicked = panic::catch_unwind(|| soft().isolated(|| panic!("lane {} is wrong", 7)));
    assert_eq!(
        *panicked.unwrap_err().downcast::<String>().unwrap(),
        "lane 7 is wrong"
    );

    let exited = soft().isolated(|| process::exit(0)).unwrap_err();
    assert!(
        exited.to_string().contains("inside the closure"),
        "{exited}"
    );

    let crashed = soft().isolated(|| process::abort()).unwrap_err();
    assert!(crashed.to_string().contains("SIGABRT"), "{crashed}");

    extern "C" fn crash() {
        process::abort();
    }
    let late = soft().isolated(|| {
        // SAFETY: `crash` takes nothing and lives for ever.
        unsafe { libc::atexit(crash) };
        Ok(())
    });
    assert!(
        late.unwrap_err()
            .to_string()
            .contains("after the closure returned")
    );

    let too_few = soft()
        .gpu("soft,count=1")
        .gpus_needed(2)
        .isolated(|| Ok(()));
    assert_eq!(too_few.unwrap_err().kind(), ErrorKind::Unsupported);

    soft().isolated(|| Ok(())).unwrap();
}

#[test]
fn a_hang_ends_at_the_deadline() {
    let hung = soft().deadline(Duration::from_millis(300)).isolated(|| {
        loop {
            thread::park();
        }
    });
    assert_eq!(hung.unwrap_err().kind(), ErrorKind::Timeout);
}

#[test]
fn a_child_that_misses_the_call_does_not_pass() {
    if env::var_os("SHIRK").is_some() {
        return;
    }
    let error = soft().env("SHIRK", "1").isolated(|| Ok(())).unwrap_err();
    assert!(
        error.to_string().contains("before it came to the closure"),
        "{error}"
    );
}

#[test]
fn a_child_does_not_run_another_closure() {
    if env::var_os("STRAY").is_some() {
        soft().isolated(|| Ok(())).unwrap();
    }
    let error = soft().env("STRAY", "1").isolated(|| Ok(())).unwrap_err();
    assert!(error.to_string().contains("took another path"), "{error}");
}

#[test]
fn a_thread_that_is_no_test_is_refused() {
    let call = || soft().isolated(|| Ok(())).unwrap_err().to_string();
    assert!(
        thread::spawn(call)
            .join()
            .unwrap()
            .contains("a test's own thread")
    );
    let named = thread::Builder::new()
        .name("worker".into())
        .spawn(call)
        .unwrap();
    assert!(
        named
            .join()
            .unwrap()
            .contains("before it came to the closure")
    );
}

#[test]
fn output_appears_once_under_any_harness_settings() {
    if env::var_os("SPEAK").is_some() {
        println!("said before");
        let result = soft().isolated(|| {
            println!("said inside");
            eprint!("said without a newline");
            Ok(())
        });
        return result.unwrap();
    }
    let name = thread::current().name().unwrap().to_owned();
    for settings in [
        ["--test-threads=1", "--nocapture"],
        ["--test-threads=2", "--show-output"],
    ] {
        let mut command = Command::new(env::current_exe().unwrap());
        let run = common::finish(command.env("SPEAK", "1").arg(&name).args(settings)).succeeds();
        let all = run.stdout + &run.stderr;
        for text in [
            "said before",
            "said inside",
            "said without a newline",
            "running 1 test",
        ] {
            assert_eq!(all.matches(text).count(), 1, "{text} in:\n{all}");
        }
    }
}
