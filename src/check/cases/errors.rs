//! Errors that need more than one bad argument, and those that a known defect gets wrong.
#![allow(unsafe_code)]

use super::prelude::*;

pub(super) const CASES: &[Case] = &[
    case(
        "errors/other-architecture",
        "A wave refuses the registers and spaces of another architecture",
        other_architecture,
    ),
    case(
        "errors/stale-queue",
        "The packets of a queue that does not exist are INVALID_QUEUE_ID",
        stale_queue,
    )
    .without_gpu(),
    case(
        "errors/null-dependency",
        "address_dependency refuses a null result",
        null_dependency,
    )
    .without_gpu(),
    case(
        "errors/failed-list",
        "A wave list that fails for want of memory leaves the waves running",
        failed_list,
    ),
];

fn other_architecture(context: &Context) -> Outcome {
    let kernel = Trapped::counting(context, 1)?;
    let (rig, wave) = (&kernel.rig, kernel.waves[0]);
    let machine = if kernel.module.code().elf_machine() == GFX90A {
        GFX1030
    } else {
        GFX90A
    };
    let (own, other) = (rig.wave_architecture(wave)?, rig.architecture(machine)?);
    let (pc, local, by) = (
        rig.architecture_pc_register(other)?,
        rig.dwarf_address_space(other, 3)?,
        Accessor::wave(wave),
    );
    let class = rig
        .register_classes(own)?
        .first()
        .copied()
        .unwrap_or(RegisterClassId::NONE);
    for (what, status) in [
        (
            "reading its register",
            status_of(&rig.read_register(wave, pc, 0, &mut [0; 8])),
        ),
        (
            "writing its register",
            status_of(&rig.write_register(wave, pc, 0, &[0; 8])),
        ),
        (
            "prefetching its register",
            status_of(&rig.prefetch_registers(wave, pc, 1)),
        ),
        (
            "asking for its register",
            status_of(&rig.wave_has_register(wave, pc)),
        ),
        (
            "classing its register",
            status_of(&rig.register_is_in_class(class, pc)),
        ),
        (
            "reading its LDS",
            status_of(&rig.read_memory(by, local, 0, &mut [0; 4])),
        ),
        (
            "writing its LDS",
            status_of(&rig.write_memory(by, local, 0, &[0; 4])),
        ),
        (
            "converting its address",
            status_of(&rig.convert_address(by, local, 0, local)),
        ),
        (
            "classing its address",
            status_of(&rig.address_is_in_class(by, local, 0, rig.dwarf_address_class(own, 3)?)),
        ),
    ] {
        expect_eq(what, status, Status::INVALID_ARGUMENT_COMPATIBILITY);
    }
    kernel.finish_counting(context)?;
    kernel.rig.detach()
}

fn stale_queue(context: &Context) -> Outcome {
    let rig = Rig::attach_only(context)?;
    let status = status_of(&rig.queue_packets(QueueId::from_number(NO_HANDLE)));
    require(
        "queue_packet_list of a handle that names no queue",
        status,
        Status::INVALID_QUEUE_ID,
    )?;
    rig.detach()
}

fn null_dependency(context: &Context) -> Outcome {
    let rig = Rig::attach_only(context)?;
    let words = [
        rig.id().number(),
        WaveId::NONE.number(),
        AddressSpaceId::GLOBAL.number(),
        4096,
        0,
    ];
    let words = &words[if rig.version().at_least(79) { 0 } else { 2 }..];
    // SAFETY: the one pointer is null.
    let status = unsafe {
        rig.library
            .call_words("amd_dbgapi_address_dependency", words)
    };
    expect_eq("a null result", status, Status::INVALID_ARGUMENT);
    rig.detach()
}

fn failed_list(context: &Context) -> Outcome {
    context.gpu()?;
    let (rig, tap) = (Rig::attach(context)?, context.tap()?);
    let spin = Spinning::start(context)?;
    let before = tap.counters();
    expect_status(
        "a wave list with no memory",
        without_memory(|| rig.waves()),
        Status::CLIENT_CALLBACK,
    );
    let cost = tap.counters().since(&before);
    if cost.suspends > cost.resumes {
        return Err(fail(
            "the queues after it, in normal progress",
            "running",
            "left suspended",
        ));
    }
    spin.await_progress(context, &[0, 1, 2, 3])?;
    spin.finish(context)?;
    rig.detach()
}
