//! Every function against each bad argument that the header gives an error for.
//!
//! A row of [`table`] is a valid call. A case spoils one argument at a time, expects that
//! argument's error, and checks that the results are left unaltered, as the header promises.
#![allow(unsafe_code)]

use amd_dbgapi_sys as sys;

use super::prelude::*;
use crate::dbgapi::signature::Query;

pub(super) const CASES: &[Case] = &[
    case(
        "arguments/not-initialized",
        "Every function says NOT_INITIALIZED before and after the library's life",
        not_initialized,
    )
    .without_gpu(),
    case(
        "arguments/handles",
        "Every handle that names nothing gets its own error",
        |context| {
            spoil_each(context, |arg| match arg {
                Id(_, status) => vec![(NO_HANDLE, status)],
                Lane => vec![(64, Status::INVALID_LANE_ID)],
                _ => vec![],
            })
        },
    ),
    case(
        "arguments/values",
        "Null pointers, unknown queries and wrong sizes are refused",
        |context| {
            spoil_each(context, |arg| match arg {
                In | Out | Length => vec![(0, Status::INVALID_ARGUMENT)],
                Choice(_) => vec![(0x7fff, Status::INVALID_ARGUMENT)],
                Size(size) => [0, size - 1, size + 1]
                    .map(|size| (size, Status::INVALID_ARGUMENT_COMPATIBILITY))
                    .into(),
                _ => vec![],
            })
        },
    ),
    case(
        "arguments/null-count",
        "Every function that returns a count refuses a null place for it",
        |context| {
            spoil_each(context, |arg| match arg {
                Count => vec![(0, Status::INVALID_ARGUMENT)],
                _ => vec![],
            })
        },
    ),
    case(
        "arguments/answers",
        "Every query that succeeds writes the whole of its answer, and nothing after it",
        answers,
    ),
    case(
        "arguments/foreign",
        "A register, class or address space of another architecture is refused",
        foreign,
    ),
    case(
        "arguments/no-memory",
        "Every function that allocates says CLIENT_CALLBACK when that fails",
        no_memory,
    ),
];

#[derive(Debug, Clone, Copy)]
enum Arg {
    /// A handle, and the error for one that names nothing.
    Id(u64, Status),
    Lane,
    /// A query, or a value of another enumeration.
    Choice(u32),
    /// The size of a query's answer.
    Size(u64),
    /// A pointer to an `s_nop 0`.
    In,
    /// A pointer to the number 4.
    Length,
    /// The same, where the call also reports how many elements it returns.
    Count,
    /// A place for a result.
    Out,
    /// A place for a result, which may be null or has a case of its own.
    Place,
    /// A number that is not spoiled.
    Is(u64),
}

use Arg::{Choice, Count, Id, In, Is, Lane, Length, Out, Place, Size};

/// What the valid call does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Effect {
    Answers,
    Allocates,
    /// It changes something, so it is only ever made spoiled.
    Acts,
}

struct Row {
    function: &'static str,
    effect: Effect,
    args: Vec<Arg>,
}

/// One of each thing that a function can be asked about.
#[derive(Default)]
struct Handles {
    process: u64,
    architecture: u64,
    agent: u64,
    queue: u64,
    dispatch: u64,
    workgroup: u64,
    wave: u64,
    /// A second wave, which is in the displaced step.
    stepping: u64,
    step: u64,
    code_object: u64,
    event: u64,
    breakpoint: u64,
    watchpoint: Option<u64>,
    register: u64,
    register_class: u64,
    address_class: u64,
    local: u64,
}

#[rustfmt::skip]
fn table(it: &Handles, version: Version) -> Vec<Row> {
    use Effect::{Acts, Allocates, Answers};
    let process = Id(it.process, Status::INVALID_PROCESS_ID);
    let architecture = Id(it.architecture, Status::INVALID_ARCHITECTURE_ID);
    let wave = Id(it.wave, Status::INVALID_WAVE_ID);
    let step = Id(it.step, Status::INVALID_DISPLACED_STEPPING_ID);
    let event = Id(it.event, Status::INVALID_EVENT_ID);
    let breakpoint = Id(it.breakpoint, Status::INVALID_BREAKPOINT_ID);
    let register = Id(it.register, Status::INVALID_REGISTER_ID);
    let class = Id(it.register_class, Status::INVALID_REGISTER_CLASS_ID);
    let address_class = Id(it.address_class, Status::INVALID_ADDRESS_CLASS_ID);
    let local = Id(it.local, Status::INVALID_ADDRESS_SPACE_ID);

    let mut rows = Vec::new();
    macro_rules! row {
        ($function:ident, $effect:expr, $args:expr) => {
            rows.push(Row { function: concat!("amd_dbgapi_", stringify!($function)), effect: $effect, args: $args.to_vec() })
        };
    }
    let info = |id, query, size| [id, Choice(query), Size(size), Out];
    row!(process_get_info, Answers, info(process, sys::AMD_DBGAPI_PROCESS_INFO_NOTIFIER, 4));
    row!(architecture_get_info, Allocates, info(architecture, sys::AMD_DBGAPI_ARCHITECTURE_INFO_NAME, 8));
    row!(agent_get_info, Allocates, info(Id(it.agent, Status::INVALID_AGENT_ID), sys::AMD_DBGAPI_AGENT_INFO_NAME, 8));
    row!(queue_get_info, Answers, info(Id(it.queue, Status::INVALID_QUEUE_ID), sys::AMD_DBGAPI_QUEUE_INFO_TYPE, 4));
    row!(dispatch_get_info, Answers,
         info(Id(it.dispatch, Status::INVALID_DISPATCH_ID), sys::AMD_DBGAPI_DISPATCH_INFO_GRID_SIZES, 12));
    row!(workgroup_get_info, Answers,
         info(Id(it.workgroup, Status::INVALID_WORKGROUP_ID), sys::AMD_DBGAPI_WORKGROUP_INFO_WORKGROUP_COORD, 12));
    row!(wave_get_info, Answers, info(wave, sys::AMD_DBGAPI_WAVE_INFO_PC, 8));
    row!(code_object_get_info, Allocates,
         info(Id(it.code_object, Status::INVALID_CODE_OBJECT_ID), sys::AMD_DBGAPI_CODE_OBJECT_INFO_URI_NAME, 8));
    row!(displaced_stepping_get_info, Answers, info(step, sys::AMD_DBGAPI_DISPLACED_STEPPING_INFO_PROCESS, 8));
    row!(event_get_info, Answers, info(event, sys::AMD_DBGAPI_EVENT_INFO_KIND, 4));
    row!(breakpoint_get_info, Answers, info(breakpoint, sys::AMD_DBGAPI_BREAKPOINT_INFO_PROCESS, 8));
    row!(register_get_info, Allocates, info(register, sys::AMD_DBGAPI_REGISTER_INFO_NAME, 8));
    row!(architecture_register_class_get_info, Allocates, info(class, sys::AMD_DBGAPI_REGISTER_CLASS_INFO_NAME, 8));
    row!(address_class_get_info, Allocates, info(address_class, sys::AMD_DBGAPI_ADDRESS_CLASS_INFO_NAME, 8));
    row!(address_space_get_info, Allocates, info(local, sys::AMD_DBGAPI_ADDRESS_SPACE_INFO_NAME, 8));

    row!(process_agent_list, Allocates, [process, Count, Out, Is(0)]);
    row!(process_queue_list, Allocates, [process, Count, Out, Is(0)]);
    row!(process_dispatch_list, Allocates, [process, Count, Out, Is(0)]);
    row!(process_workgroup_list, Allocates, [process, Count, Out, Is(0)]);
    row!(process_wave_list, Allocates, [process, Count, Out, Is(0)]);
    row!(process_code_object_list, Allocates, [process, Count, Out, Is(0)]);
    row!(architecture_register_list, Allocates, [architecture, Count, Out]);
    row!(architecture_register_class_list, Allocates, [architecture, Count, Out]);
    row!(architecture_address_class_list, Allocates, [architecture, Count, Out]);
    row!(architecture_address_space_list, Allocates, [architecture, Count, Out]);
    row!(wave_register_list, Allocates, [wave, Count, Out]);
    // A stale queue is `errors/stale-queue`.
    row!(queue_packet_list, Allocates, [Is(it.queue), Out, Out, Count, Place]);

    row!(get_architecture, Answers, [Id(GFX90A.into(), Status::INVALID_ELF_AMDGPU_MACHINE), Out]);
    row!(disassemble_instruction, Allocates, [architecture, Is(0), Length, In, Place, Is(0), Is(0)]);
    row!(classify_instruction, Answers, [architecture, Is(0), Length, In, Out, Place, Place]);
    row!(dwarf_register_to_register, Answers, [architecture, Is(16), Out]);
    row!(dwarf_address_class_to_address_class, Answers, [architecture, Is(1), Out]);
    row!(dwarf_address_space_to_address_space, Answers, [architecture, Is(3), Out]);
    row!(register_is_in_register_class, Answers, [class, register, Out]);
    row!(wave_register_exists, Answers, [wave, register, Out]);
    row!(read_register, Answers, [wave, register, Is(0), Is(4), Out]);
    row!(write_register, Acts, [wave, register, Is(0), Is(4), In]);
    row!(prefetch_register, Answers, [wave, register, Is(1)]);
    row!(read_memory, Answers, [process, wave, Lane, local, Is(0), Count, Out]);
    row!(write_memory, Acts, [process, wave, Lane, local, Is(0), Length, In]);
    row!(address_is_in_address_class, Answers, [wave, Lane, local, Is(0), address_class, Out]);
    let convert = [process, wave, Lane, local, Is(0), local, Out, Out];
    row!(convert_address_space, Answers, convert[if version.at_least(81) { 0 } else { 1 }..]);
    // A null result is `errors/null-dependency`.
    let dependency = [process, wave, local, Is(0), Place];
    row!(address_dependency, Answers, dependency[if version.at_least(79) { 0 } else { 2 }..]);

    row!(process_attach, Acts, [In, Out]);
    row!(process_detach, Acts, [process]);
    row!(process_set_progress, Acts, [process, Choice(0)]);
    row!(process_set_wave_creation, Acts, [process, Choice(0)]);
    row!(set_memory_precision, Acts, [process, Choice(0)]);
    row!(process_next_pending_event, Acts, [process, Out, Out]);
    row!(event_processed, Acts, [event]);
    row!(report_breakpoint_hit, Acts, [breakpoint, Is(1), Out]);
    row!(wave_stop, Acts, [wave]);
    row!(wave_resume, Acts, [wave, Choice(0), Choice(0)]);
    row!(displaced_stepping_start, Acts, [wave, In, Out]);
    row!(displaced_stepping_complete, Acts, [Id(it.stepping, Status::INVALID_WAVE_ID), step]);
    if let Some(watchpoint) = it.watchpoint.map(|id| Id(id, Status::INVALID_WATCHPOINT_ID)) {
        row!(watchpoint_get_info, Answers, info(watchpoint, sys::AMD_DBGAPI_WATCHPOINT_INFO_SIZE, 8));
        row!(set_watchpoint, Acts, [process, Is(4096), Is(4), Choice(sys::AMD_DBGAPI_WATCHPOINT_KIND_LOAD), Out]);
        row!(remove_watchpoint, Acts, [watchpoint]);
    }
    if version.at_least(76) {
        row!(process_freeze, Acts, [process]);
        row!(process_unfreeze, Acts, [process]);
    }
    if version.at_least(77) {
        row!(set_alu_exceptions_precision, Acts, [process, Choice(0)]);
    }
    rows
}

impl Row {
    /// Makes the call, with one argument replaced if `spoiled` says so.
    fn expect(
        &self,
        library: &Library,
        spoiled: Option<(usize, u64)>,
        how: &str,
        expected: Status,
    ) {
        const UNTOUCHED: u64 = 0x5a5a_5a5a_5a5a_5a5a;
        let contents = |arg: &Arg| match arg {
            In => [0xbf80_0000; 8],
            Length | Count => [4; 8],
            _ => [UNTOUCHED; 8],
        };
        let mut places: Vec<[u64; 8]> = self.args.iter().map(contents).collect();
        let words = self
            .args
            .iter()
            .zip(&mut places)
            .map(|(arg, place)| match *arg {
                Id(number, _) | Size(number) | Is(number) => number,
                Choice(number) => number.into(),
                Lane => 0,
                In | Length | Count | Out | Place => word(place),
            });
        let mut words: Vec<u64> = words.collect();
        let mut what = format!("{} {how}", self.function);
        if let Some((index, value)) = spoiled {
            words[index] = value;
            what += &format!(" {value:#x} as argument {}", index + 1);
        }
        // SAFETY: each pointer is null, or to 64 bytes, which is more than any result.
        let status = unsafe { library.call_words(self.function, &words) };
        expect_eq(&what, status, expected);
        let is_unset =
            |(arg, place): (&Arg, &[u64; 8])| matches!(arg, Out) && place[0] == UNTOUCHED;
        if status == Status::SUCCESS && self.args.iter().zip(&places).any(is_unset) {
            fail(&what, "every result is written", "one is not");
        }
        let unaltered = places.into_iter().eq(self.args.iter().map(contents));
        if status != Status::SUCCESS && !unaltered {
            fail(what, "the results are unaltered", "they have changed");
        }
    }
}

fn not_initialized(context: &Context) -> Outcome {
    let library = context.library()?;
    let handles = Handles {
        watchpoint: Some(0),
        ..Handles::default()
    };
    for when in ["before initialising", "after finalising"] {
        for row in table(&handles, library.version()) {
            row.expect(&library, None, when, Status::NOT_INITIALIZED);
        }
        library.initialize()?;
        library.finalize()?;
    }
    Ok(())
}

/// Gives `check` each row, with live handles. Afterwards, the kernel must be none the worse.
fn with_rows(context: &Context, check: impl Fn(&Rig, &Row) -> Outcome) -> Outcome {
    let kernel = Trapped::launch(context, "spaces", 1, 3, &[1, 3])?;
    let Trapped {
        rig, waves, module, ..
    } = &kernel;
    let (wave, architecture) = (waves[0], rig.wave_architecture(waves[0])?);
    rig.start_step(waves[2])?;
    let event = rig.fetch()?;
    let step = rig.start_displaced_step(waves[1], &0xbf80_0000_u32.to_le_bytes())?;
    let watchpoint =
        (rig.watchpoint_count()? > 0).then(|| rig.set_watchpoint(4096, 4, WatchKind::LOAD));
    let handles = Handles {
        process: rig.id().number(),
        architecture: architecture.number(),
        agent: rig.wave_agent(wave)?.number(),
        queue: rig.wave_queue(wave)?.number(),
        dispatch: rig.wave_dispatch(wave)?.number(),
        workgroup: rig.wave_workgroup(wave)?.number(),
        wave: wave.number(),
        stepping: waves[1].number(),
        step: step.number(),
        code_object: rig.code_object(module)?.number(),
        event: event.id().number(),
        breakpoint: rig.loader_breakpoint().map_or(0, HostBreakpointId::number),
        watchpoint: watchpoint.transpose()?.map(WatchpointId::number),
        register: rig.register(wave, "v10")?.number(),
        register_class: rig
            .register_classes(architecture)?
            .first()
            .map_or(0, |class| class.number()),
        address_class: rig.dwarf_address_class(architecture, 3)?.number(),
        local: rig.space(wave, "local")?.number(),
    };
    // What a failed call does to a running queue is `errors/failed-list`.
    rig.set_progress(Progress::NO_FORWARD)?;
    for row in table(&handles, rig.version()) {
        check(rig, &row)?;
        if row.effect != Effect::Acts {
            row.expect(&rig.library, None, "with valid arguments", Status::SUCCESS);
        }
    }
    rig.set_progress(Progress::NORMAL)?;
    rig.complete_displaced_step(waves[1], step)?;
    rig.event_processed(event)?;
    kernel.finish(context)?;
    let expected = (0..3 * kernel.lanes).flat_map(|tid| [5 * tid + 1, tid << 8 | 3, 3 * tid + 7]);
    expect_each("the kernel's results", &read(&kernel.buffers[1])?, expected);
    kernel.rig.detach()
}

fn spoil_each(context: &Context, spoil: fn(Arg) -> Vec<(u64, Status)>) -> Outcome {
    with_rows(context, |rig, row| {
        for (index, &arg) in row.args.iter().enumerate() {
            for (value, status) in spoil(arg) {
                row.expect(&rig.library, Some((index, value)), "with", status);
            }
        }
        Ok(())
    })
}

fn no_memory(context: &Context) -> Outcome {
    with_rows(context, |rig, row| {
        if row.effect == Effect::Allocates {
            without_memory(|| {
                row.expect(
                    &rig.library,
                    None,
                    "with no memory",
                    Status::CLIENT_CALLBACK,
                )
            });
        }
        Ok(())
    })
}

/// An answer of zero would look right in a place that was zeroed, so each is asked for twice.
fn answers(context: &Context) -> Outcome {
    with_rows(context, |rig, row| {
        let [Id(handle, _), Choice(_), Size(_), Out] = row.args[..] else {
            return Ok(());
        };
        // The core state has cases of its own, and its number in one version is another's OS_ID.
        let is_safe = |query: &&Query| {
            row.function != "amd_dbgapi_process_get_info"
                || query.number <= sys::v70::AMD_DBGAPI_PROCESS_INFO_OS_ID
        };
        let queries = signature::queries().filter(|it| it.function == row.function);
        for query in queries.filter(is_safe) {
            for size in [2, 4, 6, 8, 12, 16] {
                let [zeros, ones] = [0, 0xff].map(|fill| {
                    let mut place = [u64::from_le_bytes([fill; 8]); 4];
                    let words = [handle, query.number.into(), size, word(&mut place)];
                    // SAFETY: the place is larger than `size`.
                    let status = unsafe { rig.library.call_words(row.function, &words) };
                    (status == Status::SUCCESS).then(|| bytemuck::cast::<_, [u8; 32]>(place))
                });
                if let Some((zeros, ones)) = zeros.zip(ones) {
                    let written = (0..)
                        .zip(zeros.into_iter().zip(ones))
                        .filter(|it| it.1 != (0, 0xff));
                    let what = format_args!("the bytes that {} writes", query.name);
                    expect_each(what, &Vec::from_iter(written.map(|it| it.0)), 0..size);
                }
            }
        }
        Ok(())
    })
}

fn foreign(context: &Context) -> Outcome {
    with_rows(context, |rig, row| {
        let other = rig.architecture(GFX900)?;
        let foreign = |arg: &Arg| {
            Ok::<_, Halt>(match *arg {
                Id(_, Status::INVALID_REGISTER_ID) => {
                    Some(rig.architecture_pc_register(other)?.number())
                }
                Id(_, Status::INVALID_REGISTER_CLASS_ID) => {
                    rig.register_classes(other)?.first().map(|it| it.number())
                }
                Id(_, Status::INVALID_ADDRESS_CLASS_ID) => {
                    Some(rig.dwarf_address_class(other, 3)?.number())
                }
                Id(_, Status::INVALID_ADDRESS_SPACE_ID) => {
                    Some(rig.dwarf_address_space(other, 3)?.number())
                }
                _ => None,
            })
        };
        // It takes two handles to disagree.
        let has_wave = row
            .args
            .iter()
            .any(|it| matches!(it, Id(_, Status::INVALID_WAVE_ID)));
        if has_wave || row.function.ends_with("_in_register_class") {
            for (index, arg) in row.args.iter().enumerate() {
                if let Some(handle) = foreign(arg)? {
                    let expected = Status::INVALID_ARGUMENT_COMPATIBILITY;
                    row.expect(
                        &rig.library,
                        Some((index, handle)),
                        "with gfx900's",
                        expected,
                    );
                }
            }
        }
        Ok(())
    })
}
