//! The library before any process: versions, initialisation and logging.
#![allow(unsafe_code)]

use std::collections::BTreeSet;

use super::prelude::*;

pub(super) const CASES: &[Case] = &[
    case(
        "library/version",
        "The version and the build's name need no initialisation",
        version,
    )
    .without_gpu(),
    case(
        "library/status-strings",
        "Each status has a text of its own, and no other number has one",
        status_strings,
    )
    .without_gpu(),
    case(
        "library/initialize",
        "Initialising and finalising alternate, and refuse missing callbacks",
        initialize,
    )
    .without_gpu(),
    case(
        "library/log-level",
        "The log level decides what is logged, and outlives finalising",
        log_level,
    )
    .without_gpu(),
];

fn version(context: &Context) -> Outcome {
    let library = context.library()?;
    let name = library.build_name()?;
    expect("the build's name", !name.is_empty(), "some text", name);
    library.initialize()?;
    expect_eq(
        "the version once initialised",
        context.library()?.version(),
        library.version(),
    );
    Ok(library.finalize()?)
}

fn status_strings(context: &Context) -> Outcome {
    let library = context.library()?;
    let last = match library.version().at_least(76) {
        true => Status::PROCESS_NOT_FROZEN,
        false => Status::INVALID_WORKGROUP_ID,
    };
    let mut texts = BTreeSet::from([String::new()]);
    for status in (last.0..=0).map(Status) {
        let text = library.status_text(status)?;
        expect(
            status,
            texts.insert(text.clone()),
            "a text of its own",
            text,
        );
    }
    expect_status(
        "an unknown status",
        library.status_text(Status(-9999)),
        Status::INVALID_ARGUMENT,
    );
    // SAFETY: the one pointer is null.
    let status = unsafe { library.call_words("amd_dbgapi_get_status_string", &[0, 0]) };
    expect_eq("no place for the text", status, Status::INVALID_ARGUMENT);
    Ok(())
}

fn initialize(context: &Context) -> Outcome {
    let library = context.library()?;
    let mut empty = [0_usize; 16];
    for (what, table) in [("no callbacks", 0), ("null callbacks", word(&mut empty))] {
        // SAFETY: null, or more zeros than any version's table has entries.
        let status = unsafe { library.call_words("amd_dbgapi_initialize", &[table]) };
        expect_eq(what, status, Status::INVALID_ARGUMENT);
    }
    let callbacks = if library.version().at_least(74) { 7 } else { 6 };
    for missing in 0..callbacks {
        extern "C" fn unused() {}
        let mut table = [unused as *const () as usize; 16];
        table[missing] = 0;
        // SAFETY: dbgapi calls nothing before a process is attached, but for a log that is off.
        let status = unsafe { library.call_words("amd_dbgapi_initialize", &[word(&mut table)]) };
        let what = format_args!("a table without callback {missing}");
        require(what, status, Status::INVALID_ARGUMENT)?;
    }
    for _ in 0..3 {
        expect_status(
            "finalising first",
            library.finalize(),
            Status::NOT_INITIALIZED,
        );
        library.initialize()?;
        expect_status(
            "initialising twice",
            library.initialize(),
            Status::ALREADY_INITIALIZED,
        );
        library.finalize()?;
    }
    Ok(())
}

fn log_level(context: &Context) -> Outcome {
    let process = Process::attach_with(context.library()?)?;
    process.library.set_log_level(LogLevel::NONE)?;
    let before = journal::recent_messages();
    process.agents()?;
    process.detach()?;
    expect_eq("the log at level NONE", journal::recent_messages(), before);

    let library = context.library()?;
    library.set_log_level(LogLevel::INFO)?;
    library.initialize()?;
    library.finalize()?;
    library.initialize()?;
    let mut id = 0_u64;
    // SAFETY: the client's handle is opaque; a valid place for the process's.
    let status = unsafe { library.call_words("amd_dbgapi_process_attach", &[1, word(&mut id)]) };
    require("attaching", status, Status::SUCCESS)?;
    let log = journal::recent_messages();
    let has = |level: &str| log.iter().any(|line| line.starts_with(level));
    let right = has("INFO") && !has("TRACE") && !has("VERBOSE");
    expect(
        "the log at level INFO",
        right,
        "lines of INFO, and none more detailed",
        &log,
    );
    Ok(library.finalize()?)
}
