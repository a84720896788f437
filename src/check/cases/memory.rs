//! Global, LDS, private and generic memory, as the `spaces` kernel fills them.

use super::prelude::*;

pub(super) const CASES: &[Case] = &[
    case(
        "memory/read",
        "Each wave and lane sees its own LDS and private memory, also by generic addresses",
        read_all,
    )
    .also_wave64()
    .also_unoptimised(),
    case(
        "memory/write",
        "Writes to each address space reach the kernel, and nothing beside",
        write,
    )
    .also_unoptimised(),
    case(
        "memory/convert",
        "Addresses convert between spaces, and know their classes and dependencies",
        convert,
    ),
    case(
        "memory/convert-null",
        "A generic null converts to the null of LDS and of private memory",
        convert_null,
    ),
    case(
        "memory/bounds",
        "An access ends at the first bad address, and needs its wave and lane",
        bounds,
    ),
];

/// The bytes of the kernel's LDS.
const TILE: u64 = 1024;

/// A wave of the kernel, with the addresses that it left in registers.
struct Places {
    wave: WaveId,
    /// The number of its first work-item in the grid.
    first: u32,
    tile: u64,
    own: u64,
    generic_tile: u64,
    generic_own: u64,
}

struct Spaces {
    kernel: Trapped,
    waves: Vec<Places>,
    local: AddressSpaceId,
    private: AddressSpaceId,
    generic: AddressSpaceId,
}

const GLOBAL: AddressSpaceId = AddressSpaceId::GLOBAL;

/// Two workgroups of two waves.
fn launch(context: &Context) -> Outcome<Spaces> {
    let kernel = Trapped::launch(context, "spaces", 2, 2, &[1, 3])?;
    let Trapped { rig, lanes, .. } = &kernel;
    let mut waves = Vec::new();
    for (number, &wave) in (0..).zip(&kernel.waves) {
        let lane0 = |name| Ok::<_, Halt>(u64::from(rig.read(wave, name)?[0]));
        waves.push(Places {
            wave,
            first: number * lanes,
            tile: lane0("v10")?,
            own: lane0("v11")?,
            generic_tile: lane0("v12")? | lane0("v13")? << 32,
            generic_own: lane0("v14")? | lane0("v15")? << 32,
        });
    }
    let space = |name| rig.space(waves[0].wave, name);
    let (local, private, generic) = (space("local")?, space("private_lane")?, space("generic")?);
    Ok(Spaces {
        kernel,
        waves,
        local,
        private,
        generic,
    })
}

fn read_all(context: &Context) -> Outcome {
    let Spaces {
        kernel,
        waves,
        local,
        private,
        generic,
    } = launch(context)?;
    let (rig, lanes, size) = (&kernel.rig, kernel.lanes, 2 * kernel.lanes);
    for it in &waves {
        let (by, base) = (Accessor::wave(it.wave), it.first / size * size);
        for (name, space, address) in [
            ("LDS", local, it.tile),
            ("generic LDS", generic, it.generic_tile),
        ] {
            let expected = (base..base + size).map(|tid| 5 * tid + 1);
            expect_each(
                format_args!("{name} of work-item {}", it.first),
                &rig.load(by, space, address, size)?,
                expected,
            );
        }
        for (lane, tid) in (0..lanes).zip(it.first..) {
            for (name, space, address) in [
                ("private", private, it.own),
                ("generic private", generic, it.generic_own),
            ] {
                let own = rig.load(Accessor::lane(it.wave, lane), space, address, 8)?;
                expect_each(
                    format_args!("{name} memory of work-item {tid}"),
                    &own,
                    (0..8).map(|i| tid << 8 | i),
                );
            }
        }
        // Across a word's end, after which the next lane's memory lies.
        let mut bytes = [0; 4];
        rig.read_memory(Accessor::lane(it.wave, 3), private, it.own + 5, &mut bytes)?;
        let [low, high, ..] = (it.first + 3).to_le_bytes();
        expect_eq("four unaligned private bytes", bytes, [low, high, 0, 2]);
    }
    for (by, space) in [
        (Accessor::HOST, GLOBAL),
        (Accessor::wave(waves[3].wave), generic),
    ] {
        let words = rig.load(by, space, kernel.buffers[0].address(), 2 * size)?;
        expect_each(
            "global memory",
            &words,
            (0..2 * size).map(|tid| 3 * tid + 7),
        );
    }
    kernel.finish(context)?;
    kernel.rig.detach()
}

fn write(context: &Context) -> Outcome {
    let Spaces {
        kernel,
        waves,
        local,
        private,
        generic,
    } = launch(context)?;
    let (rig, lanes) = (&kernel.rig, kernel.lanes);
    let mut expected: Vec<[u32; 3]> = (0..4 * lanes)
        .map(|tid| [5 * tid + 1, tid << 8 | 3, 3 * tid + 7])
        .collect();
    // The third wave is the second workgroup's first.
    let (it, global) = (&waves[2], kernel.buffers[0].address());
    let item = |lane: u32| 4 * u64::from(lane);
    for (lane, column, space, address) in [
        (1, 0, local, it.tile + item(1)),
        (2, 0, generic, it.generic_tile + item(2)),
        (3, 1, private, it.own + 12),
        (4, 1, generic, it.generic_own + 12),
        (5, 2, GLOBAL, global + item(it.first + 5)),
        (6, 2, generic, global + item(it.first + 6)),
    ] {
        let (by, value) = (Accessor::lane(it.wave, lane), 0xfeed_0000 + lane);
        rig.store(by, space, address, &value.to_le_bytes())?;
        expect_eq(
            "a word, read back",
            rig.load(by, space, address, 1)?,
            vec![value],
        );
        expected[(it.first + lane) as usize][column] = value;
    }
    kernel.finish(context)?;
    expect_each(
        "what the kernel saw",
        &read(&kernel.buffers[1])?,
        expected.concat(),
    );
    kernel.rig.detach()
}

fn convert(context: &Context) -> Outcome {
    use AddressDependency as Depends;
    let Spaces {
        kernel,
        waves,
        local,
        private,
        generic,
    } = launch(context)?;
    let (rig, it, buffer) = (&kernel.rig, &waves[1], kernel.buffers[0].address());
    let (by, architecture) = (Accessor::lane(it.wave, 7), rig.wave_architecture(it.wave)?);
    // The last number is the DWARF address class.
    for (name, space, address, flat, depends, class) in [
        (
            "LDS",
            local,
            it.tile + 8,
            it.generic_tile + 8,
            Depends::WORKGROUP,
            3,
        ),
        (
            "private",
            private,
            it.own + 8,
            it.generic_own + 8,
            Depends::LANE,
            4,
        ),
        ("global", GLOBAL, buffer, buffer, Depends::PROCESS, 1),
    ] {
        expect_hex(
            format_args!("{name} to generic"),
            rig.convert_address(by, space, address, generic)?.0,
            flat,
        );
        expect_hex(
            format_args!("generic to {name}"),
            rig.convert_address(by, generic, flat, space)?.0,
            address,
        );
        let null = rig.address_space_null_address(space)?;
        expect_hex(
            format_args!("{name} null to generic"),
            rig.convert_address(by, space, null, generic)?.0,
            0,
        );
        for (space, address) in [(space, address), (generic, flat)] {
            expect_eq(
                format_args!("what a {name} address depends on"),
                rig.address_dependency(it.wave, space, address)?,
                depends,
            );
            for other in [0, 1, 3, 4] {
                let member = rig.address_is_in_class(
                    by,
                    space,
                    address,
                    rig.dwarf_address_class(architecture, other)?,
                )?;
                expect_eq(
                    format_args!("a {name} address is of class {other}"),
                    member,
                    other == class || other == 0,
                );
            }
        }
    }
    let impossible = Status::INVALID_ADDRESS_SPACE_CONVERSION;
    expect_status(
        "LDS to global",
        rig.convert_address(by, local, it.tile, GLOBAL),
        impossible,
    );
    expect_status(
        "generic LDS to private",
        rig.convert_address(by, generic, it.generic_tile, private),
        impossible,
    );

    // Scratch memory interleaves the lanes' words.
    let (backing, contiguous) = rig.convert_address(by, private, it.own + 8, GLOBAL)?;
    expect_eq("the contiguous bytes of a private word", contiguous, 4);
    let row = rig.load(
        Accessor::HOST,
        GLOBAL,
        backing.wrapping_sub(4 * 7),
        kernel.lanes,
    )?;
    expect_each(
        "the memory behind it",
        &row,
        (0..kernel.lanes).map(|lane| (it.first + lane) << 8 | 2),
    );
    expect_hex(
        "global to private",
        rig.convert_address(by, GLOBAL, backing, private)?.0,
        it.own + 8,
    );
    expect_status(
        "the next lane's word to private",
        rig.convert_address(by, GLOBAL, backing + 4, private),
        impossible,
    );
    let unswizzled = rig
        .convert_address(by, private, it.own + 8, rig.space(it.wave, "private_wave")?)?
        .0;
    expect_hex(
        "private to the wave's private",
        unswizzled,
        (it.own + 8) * u64::from(kernel.lanes) + 4 * 7,
    );
    kernel.finish(context)?;
    kernel.rig.detach()
}

fn convert_null(context: &Context) -> Outcome {
    let Spaces {
        kernel,
        waves,
        local,
        private,
        generic,
    } = launch(context)?;
    for (name, space) in [("LDS", local), ("private memory", private)] {
        let null = kernel
            .rig
            .convert_address(Accessor::lane(waves[0].wave, 0), generic, 0, space);
        let null = null
            .map(|(address, _)| address)
            .map_err(|error| error.status());
        expect_eq(
            format_args!("a generic null in {name}"),
            null,
            Ok(0xffff_ffff),
        );
    }
    kernel.finish(context)?;
    kernel.rig.detach()
}

fn bounds(context: &Context) -> Outcome {
    let Spaces {
        kernel,
        waves,
        local,
        private,
        ..
    } = launch(context)?;
    let (rig, it) = (&kernel.rig, &waves[0]);
    let (wave, lane) = (Accessor::wave(it.wave), Accessor::lane(it.wave, 0));
    let allocated = rig.read_memory(wave, local, 0, &mut vec![0; 1 << 20])?;
    // The largest unit of allocation is 1,280 bytes.
    expect(
        "the bytes of LDS",
        (TILE..TILE + 1280).contains(&allocated),
        format_args!("{TILE}, rounded up"),
        allocated,
    );
    expect_eq(
        "a read over LDS's end",
        rig.read_memory(wave, local, allocated.wrapping_sub(3), &mut [0; 8])?,
        3,
    );

    // 0.79 began to refuse an address that needs a wave before it looks for the wave.
    let no_wave = match rig.version().at_least(79) {
        true => Status::INVALID_ARGUMENT_COMPATIBILITY,
        false => Status::INVALID_WAVE_ID,
    };
    let mut word = [0; 4];
    for (what, by, space, address, status) in [
        (
            "address 8",
            Accessor::HOST,
            GLOBAL,
            8,
            Status::MEMORY_ACCESS,
        ),
        ("past LDS", wave, local, allocated, Status::MEMORY_ACCESS),
        (
            "past private memory",
            lane,
            private,
            1 << 24,
            Status::MEMORY_ACCESS,
        ),
        ("LDS with no wave", Accessor::HOST, local, 0, no_wave),
        (
            "private memory with no lane",
            wave,
            private,
            it.own,
            Status::INVALID_LANE_ID,
        ),
        (
            "the lane after the last",
            Accessor::lane(it.wave, kernel.lanes),
            private,
            it.own,
            Status::INVALID_LANE_ID,
        ),
        (
            "a lane of no wave",
            Accessor::lane(WaveId::NONE, 0),
            GLOBAL,
            8,
            Status::INVALID_LANE_ID,
        ),
    ] {
        expect_status(
            format_args!("reading {what}"),
            rig.read_memory(by, space, address, &mut word),
            status,
        );
        expect_status(
            format_args!("writing {what}"),
            rig.write_memory(by, space, address, &word),
            status,
        );
    }
    kernel.finish(context)?;
    kernel.rig.detach()
}
