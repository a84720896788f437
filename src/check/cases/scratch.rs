//! Private memory in the scratch backing store, and conversions between every pair of spaces.
#![allow(unsafe_code)]

use super::prelude::*;

pub(super) const CASES: &[Case] = &[
    case(
        "memory/every-engine",
        "Each wave of a grid that spans the GPU finds its own private memory",
        every_engine,
    ),
    case(
        "memory/scratch",
        "A wave's and a lane's private addresses agree with each other, up to the last byte",
        scratch,
    )
    .also_wave64(),
    case(
        "memory/conversions",
        "Every pair of address spaces converts or is refused, with the right contiguous size",
        conversions,
    ),
    case(
        "memory/partial",
        "A global access stops at a hole, and sees what dbgapi has yet to write back",
        partial,
    ),
];

const GLOBAL: AddressSpaceId = AddressSpaceId::GLOBAL;
const NULL32: u64 = 0xffff_ffff;
const IMPOSSIBLE: Status = Status::INVALID_ADDRESS_SPACE_CONVERSION;

fn every_engine(context: &Context) -> Outcome {
    let groups = 2 * context.gpu()?.compute_units();
    let kernel = Trapped::launch(context, "spaces", groups, 2, &[1, 3])?;
    let (rig, last) = (&kernel.rig, kernel.lanes - 1);
    rig.set_progress(Progress::NO_FORWARD)?;
    let private = rig.space(kernel.waves[0], "private_lane")?;
    let own = u64::from(rig.read(kernel.waves[0], "v11")?[0]);
    for (number, &wave) in (0..).zip(&kernel.waves) {
        let tid = number * kernel.lanes + last;
        let word = rig.load(Accessor::lane(wave, last), private, own + 28, 1)?;
        require(
            format_args!("private memory of work-item {tid}"),
            word[0],
            tid << 8 | 7,
        )?;
    }
    rig.set_progress(Progress::NORMAL)?;
    kernel.finish(context)?;
    kernel.rig.detach()
}

/// The second wave of `spaces`, with its lane 7.
struct Spaces {
    kernel: Trapped,
    wave: WaveId,
    by: Accessor,
    /// A lane's address of the kernel's array.
    own: u64,
    lane: AddressSpaceId,
    whole: AddressSpaceId,
}

fn launch(context: &Context) -> Outcome<Spaces> {
    let kernel = Trapped::launch(context, "spaces", 1, 2, &[1, 3])?;
    let (rig, wave) = (&kernel.rig, kernel.waves[1]);
    Ok(Spaces {
        wave,
        by: Accessor::lane(wave, 7),
        own: rig.read(wave, "v11")?[0].into(),
        lane: rig.space(wave, "private_lane")?,
        whole: rig.space(wave, "private_wave")?,
        kernel,
    })
}

fn scratch(context: &Context) -> Outcome {
    let Spaces {
        kernel,
        wave,
        by,
        own,
        lane,
        whole,
    } = launch(context)?;
    let (rig, lanes) = (&kernel.rig, kernel.lanes);
    let (row, all) = (4 * u64::from(lanes), Accessor::wave(wave));
    let rows = (2..4).flat_map(|index| (lanes..2 * lanes).map(move |tid| tid << 8 | index));
    expect_each(
        "two rows of the wave's memory",
        &rig.load(all, whole, (own / 4 + 2) * row, 2 * lanes)?,
        rows,
    );
    rig.store(all, whole, (own / 4 + 5) * row + 4 * 7, &[1, 2, 3, 4])?;
    expect_eq(
        "a word written for the wave",
        rig.load(by, lane, own + 20, 1)?,
        vec![0x0403_0201],
    );
    rig.store(by, lane, own + 22, &[5, 6, 7, 8, 9, 10, 11])?;
    let words = vec![0x0605_0201, 0x0a09_0807, (lanes + 7) << 8 | 11];
    expect_eq(
        "three words written in part",
        rig.load(by, lane, own + 20, 3)?,
        words,
    );

    // The wave's share is whatever can be read, and at least what the kernel asked for.
    let size = rig.read_memory(all, whole, 0, &mut vec![0; 1 << 22])?;
    let needed =
        u64::from(kernel.module.code().find_kernel("spaces")?.scratch_size) * u64::from(lanes);
    expect(
        "the wave's share",
        size >= needed && size % row == 0,
        format_args!("whole rows, and {needed} or more"),
        size,
    );
    let (base, end) = (
        rig.convert_address(all, whole, 0, GLOBAL)?.0,
        size / u64::from(lanes),
    );
    let other = rig
        .convert_address(Accessor::wave(kernel.waves[0]), whole, 0, GLOBAL)?
        .0;
    expect(
        "the distance to the other wave's share",
        other.abs_diff(base) >= size,
        "its size or more",
        other.abs_diff(base),
    );
    expect_eq(
        "a read over a lane's end",
        rig.read_memory(by, lane, end.wrapping_sub(6), &mut [0; 16])?,
        6,
    );
    let first = Accessor::lane(wave, 0);
    expect_status(
        "a read at a lane's end",
        rig.read_memory(first, lane, end, &mut [0]),
        Status::MEMORY_ACCESS,
    );

    // Byte 1 of lane 7's third word, in each of the three spaces.
    let offset = 2 * row + 4 * 7 + 1;
    let places = [
        ("private_lane", lane, 9),
        ("private_wave", whole, offset),
        ("global", GLOBAL, base + offset),
    ];
    for (from_name, from, address) in places {
        for (to_name, to, expected) in places.into_iter().filter(|it| it.1 != from) {
            let contiguous = if from == lane || to == lane {
                3
            } else {
                size - offset
            };
            let converted = rig.convert_address(by, from, address, to)?;
            expect_eq(
                format_args!("{from_name} to {to_name}"),
                converted,
                (expected, contiguous),
            );
        }
    }
    for (what, by, from, address, to, status) in [
        ("the wave's end", first, whole, size, GLOBAL, IMPOSSIBLE),
        (
            "the wave's end to a lane",
            first,
            whole,
            size,
            lane,
            IMPOSSIBLE,
        ),
        ("a lane's end", first, lane, end, GLOBAL, IMPOSSIBLE),
        (
            "the byte after the share",
            first,
            GLOBAL,
            base + size,
            whole,
            IMPOSSIBLE,
        ),
        (
            "the byte before the share",
            first,
            GLOBAL,
            base - 1,
            whole,
            IMPOSSIBLE,
        ),
        (
            "the byte after the share to a lane",
            first,
            GLOBAL,
            base + size,
            lane,
            IMPOSSIBLE,
        ),
        (
            "another lane's word",
            first,
            whole,
            offset,
            lane,
            IMPOSSIBLE,
        ),
        (
            "a lane's address with no lane",
            all,
            lane,
            0,
            GLOBAL,
            Status::INVALID_LANE_ID,
        ),
        (
            "to a lane's address with no lane",
            all,
            whole,
            0,
            lane,
            Status::INVALID_LANE_ID,
        ),
    ] {
        expect_status(
            format_args!("converting {what}"),
            rig.convert_address(by, from, address, to),
            status,
        );
    }
    expect_eq(
        "what the wave's address depends on",
        rig.address_dependency(wave, whole, 0)?,
        AddressDependency::WAVE,
    );
    kernel.finish(context)?;
    kernel.rig.detach()
}

fn conversions(context: &Context) -> Outcome {
    let Spaces {
        kernel,
        wave,
        by,
        lane,
        whole,
        ..
    } = launch(context)?;
    let rig = &kernel.rig;
    let (local, generic) = (rig.space(wave, "local")?, rig.space(wave, "generic")?);
    let aperture = |name| Ok::<_, Halt>(u64::from(rig.read(wave, name)?[0]) << 32);
    let (shared, private, buffer) = (
        aperture("v13")?,
        aperture("v15")?,
        kernel.buffers[0].address(),
    );
    let (rest, rest_of_all) = ((1 << 32) - 16, buffer.wrapping_neg());
    #[rustfmt::skip]
    let table = [
        (local, 16, local, Ok((16, rest))), (lane, 16, lane, Ok((16, rest))), (whole, 16, whole, Ok((16, rest))),
        (local, 16, generic, Ok((shared + 16, rest))), (lane, 16, generic, Ok((private + 16, rest))),
        (generic, shared + 16, local, Ok((16, rest))), (generic, private + 16, lane, Ok((16, rest))),
        (generic, shared + 16, generic, Ok((shared + 16, rest))),
        (GLOBAL, buffer, GLOBAL, Ok((buffer, rest_of_all))), (GLOBAL, buffer, generic, Ok((buffer, rest_of_all))),
        (generic, buffer, GLOBAL, Ok((buffer, rest_of_all))),
        // An address has only as many bits as its space.
        (local, 7 << 32 | 16, local, Ok((16, rest))), (lane, 7 << 32 | 16, lane, Ok((16, rest))),
        (local, NULL32, local, Ok((NULL32, 0))), (lane, NULL32, lane, Ok((NULL32, 0))),
        (whole, NULL32, whole, Ok((NULL32, 0))), (lane, NULL32, whole, Ok((NULL32, 0))),
        (whole, NULL32, lane, Ok((NULL32, 0))), (lane, NULL32, GLOBAL, Ok((0, 0))), (whole, NULL32, GLOBAL, Ok((0, 0))),
        (local, NULL32, generic, Ok((0, 0))), (GLOBAL, 0, generic, Ok((0, 0))),
        (local, 16, lane, Err(IMPOSSIBLE)), (local, 16, whole, Err(IMPOSSIBLE)), (lane, 16, local, Err(IMPOSSIBLE)),
        (whole, 16, local, Err(IMPOSSIBLE)), (whole, 16, generic, Err(IMPOSSIBLE)), (GLOBAL, buffer, local, Err(IMPOSSIBLE)),
        (local, NULL32, GLOBAL, Err(IMPOSSIBLE)), (local, NULL32, lane, Err(IMPOSSIBLE)), (local, NULL32, whole, Err(IMPOSSIBLE)),
        (lane, NULL32, local, Err(IMPOSSIBLE)),
    ];
    for (from, address, to, expected) in table {
        let what = format!(
            "{address:#x} from {} to {}",
            rig.address_space_name(from)?,
            rig.address_space_name(to)?
        );
        expect_eq(
            what,
            rig.convert_address(by, from, address, to)
                .map_err(|it| it.status()),
            expected,
        );
    }

    let architecture = rig.wave_architecture(wave)?;
    let class = |dwarf| rig.dwarf_address_class(architecture, dwarf);
    expect_eq(
        "global to global with no wave",
        rig.convert_address(Accessor::HOST, generic, buffer, GLOBAL)?
            .0,
        buffer,
    );
    for (dwarf, member) in [(0, true), (1, true), (2, true), (3, false), (4, false)] {
        let what = |space| format!("a {space} address is of class {dwarf}");
        expect_eq(
            what("global"),
            rig.address_is_in_class(Accessor::HOST, GLOBAL, buffer, class(dwarf)?)?,
            member,
        );
        expect_eq(
            what("private_wave"),
            rig.address_is_in_class(by, whole, 0, class(dwarf)?)?,
            false,
        );
    }
    let (all, nobodys) = (Accessor::wave(wave), Accessor::lane(WaveId::NONE, 0));
    expect_eq(
        "LDS is of its class, with no lane",
        rig.address_is_in_class(all, local, 0, class(3)?)?,
        true,
    );
    for (what, by, space, status) in [
        (
            "LDS with no wave",
            Accessor::HOST,
            local,
            Status::INVALID_WAVE_ID,
        ),
        (
            "a lane of no wave",
            nobodys,
            GLOBAL,
            Status::INVALID_LANE_ID,
        ),
        (
            "the lane after the last",
            Accessor::lane(wave, kernel.lanes),
            local,
            Status::INVALID_LANE_ID,
        ),
        (
            "private memory with no lane",
            all,
            lane,
            Status::INVALID_LANE_ID,
        ),
    ] {
        // From 0.79 on, an address that needs a wave is refused in other ways.
        if status == Status::INVALID_LANE_ID || !rig.version().at_least(79) {
            expect_status(
                format_args!("the class of {what}"),
                rig.address_is_in_class(by, space, 16, class(3)?),
                status,
            );
            let to = if space == lane { GLOBAL } else { generic };
            expect_status(
                format_args!("converting {what}"),
                rig.convert_address(by, space, 16, to),
                status,
            );
        }
    }
    kernel.finish(context)?;
    kernel.rig.detach()
}

fn partial(context: &Context) -> Outcome {
    const PAGE: usize = 4096;
    let kernel = Trapped::launch(context, "spaces", 1, 1, &[1, 3])?;
    let (rig, wave) = (&kernel.rig, kernel.waves[0]);
    // A file of one page, mapped as two: nothing can be read from the second, or be mapped there.
    let file = tempfile::tempfile().and_then(|file| file.set_len(PAGE as u64).map(|()| file));
    let file = file.map_err(|error| Halt::Unresolved(error.to_string()))?;
    let (protection, fd) = (
        libc::PROT_READ | libc::PROT_WRITE,
        std::os::fd::AsRawFd::as_raw_fd(&file),
    );
    // SAFETY: the kernel chooses the address, and only dbgapi uses it.
    let start = unsafe {
        libc::mmap(
            std::ptr::null_mut(),
            2 * PAGE,
            protection,
            libc::MAP_SHARED,
            fd,
            0,
        )
    };
    let hole = start.addr().wrapping_add(PAGE) as u64;
    expect_eq(
        "a write up to a hole",
        rig.write_memory(Accessor::HOST, GLOBAL, hole - 5, &[9; 16])?,
        5,
    );
    let mut bytes = [0; 16];
    expect_eq(
        "a read up to a hole",
        rig.read_memory(Accessor::HOST, GLOBAL, hole - 7, &mut bytes)?,
        7,
    );
    expect_eq("its bytes", &bytes[..7], &[0, 0, 9, 9, 9, 9, 9]);
    let mut size = 4_u64;
    let words = [
        rig.id().number(),
        0,
        u32::MAX.into(),
        GLOBAL.number(),
        hole,
        word(&mut size),
        word(&mut bytes),
    ];
    // SAFETY: both pointers are valid.
    let status = unsafe { rig.library.call_words("amd_dbgapi_read_memory", &words) };
    expect_eq(
        "a read in the hole, and its size",
        (status, size),
        (Status::MEMORY_ACCESS, 0),
    );

    // LDS lies right after the trap temporaries, which dbgapi keeps in a cache.
    let (local, by) = (rig.space(wave, "local")?, Accessor::wave(wave));
    let pattern = Vec::from_iter((1..=200).map(|n: u8| n));
    rig.set_progress(Progress::NO_FORWARD)?;
    rig.store(by, local, 2, &pattern)?;
    for progress in [Progress::NO_FORWARD, Progress::NORMAL] {
        rig.set_progress(progress)?;
        let mut bytes = vec![0; 200];
        rig.read_memory(by, local, 2, &mut bytes)?;
        expect_each(
            format_args!("LDS in {progress}"),
            &bytes,
            pattern.iter().copied(),
        );
    }
    kernel.finish(context)?;
    expect_hex(
        "LDS as the kernel saw it",
        read(&kernel.buffers[1])?[3].into(),
        0x0605_0403,
    );
    kernel.rig.detach()
}
