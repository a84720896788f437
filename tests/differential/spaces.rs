//! Each way that an instruction can address memory, and where its bytes then are.

use softgpu_isa::sreg;

use crate::machine::{DATA, Machine, PRIVATE_BASE, SHARED_BASE};
use crate::spelling::generation;

/// An index into the machine's data or its LDS.
#[derive(Clone, Copy)]
pub enum Place {
    Data(usize),
    Lds(usize),
    /// A lane, and an offset in its scratch.
    Private(usize, usize),
}

/// The address is in `v[2:3]`. Each lane reaches some `offset`, of at most [`Space::extent`].
pub struct Space {
    pub prefix: &'static str,
    /// The address operand, and everything after the data.
    pub operands: [&'static str; 2],
    pub extent: usize,
    /// The value of `v[2:3]` for a lane and an offset.
    pub address: fn(usize, usize) -> u64,
    pub place: fn(usize, usize) -> Place,
}

/// Global offsets start here, so that some pass a multiple of 4 GiB.
const NEAR_BOUNDARY: usize = 0x7a00;
pub const SCRATCH: usize = 0x1000;
pub const RECORDS: usize = 0x600;

/// Sets the scalar registers that the spaces name.
pub fn prepare(machine: &mut Machine) {
    let (wave, lanes) = (&mut machine.wave, machine.target.lanes as u32);
    let generation = generation(machine.target);
    // OOB_SELECT, for a raw buffer, a structured one, and no check.
    let [raw, structured, unchecked] =
        [3, 1, 2].map(|select| u32::from(generation > 9) * (select << 28));
    let swizzled = [
        1 << if generation < 11 { 31 } else { 30 },
        u32::MAX,
        (1 + lanes / 32) << 21 | 1 << 23 | unchecked,
    ];
    wave.set_sgpr_pair(4, DATA + NEAR_BOUNDARY as u64);
    wave.sgpr[6] = 16;
    wave.sgpr[7] = 16 * lanes;
    match generation {
        9 => wave.set_sgpr_pair(sreg::FLAT_SCRATCH, DATA + SCRATCH as u64),
        _ => wave.scratch_base = DATA + SCRATCH as u64,
    }
    let descriptors = [
        (8, [0, RECORDS as u32, raw]),
        (12, [32 << 16, 50, structured]),
        (16, swizzled),
    ];
    for (first, [high, records, flags]) in descriptors {
        wave.set_sgpr_pair(first, (DATA + SCRATCH as u64) | u64::from(high) << 32);
        (wave.sgpr[first + 2], wave.sgpr[first + 3]) = (records, flags);
    }
}

fn global(_: usize, offset: usize) -> Place {
    Place::Data(NEAR_BOUNDARY + offset)
}

const fn space(
    prefix: &'static str,
    operands: [&'static str; 2],
    address: fn(usize, usize) -> u64,
    place: fn(usize, usize) -> Place,
) -> Space {
    Space {
        prefix,
        operands,
        extent: 0x800,
        address,
        place,
    }
}

const fn small(space: Space) -> Space {
    Space {
        extent: 0x100,
        ..space
    }
}

const fn fixed(space: Space) -> Space {
    Space { extent: 0, ..space }
}

const GLOBAL: u64 = DATA + NEAR_BOUNDARY as u64;

/// The spaces that have atomics.
#[rustfmt::skip]
pub static SHARED: [Space; 6] = [
    space("global", ["v[2:3]", ", off offset:-8"], |_, at| GLOBAL + at as u64 + 8, global),
    space("global", ["v2", ", s[4:5] offset:24"], |_, at| at as u64, |lane, at| global(lane, at + 24)),
    space("flat", ["v[2:3]", " offset:8"], |_, at| GLOBAL + at as u64 - 8, global),
    space("flat", ["v[2:3]", " offset:8"], |_, at| SHARED_BASE + at as u64, |_, at| Place::Lds(at + 8)),
    space("flat", ["v[2:3]", ""], |lane, at| [GLOBAL, SHARED_BASE][lane % 2] + at as u64, |lane, at| [global(lane, at), Place::Lds(at)][lane % 2]),
    space("buffer", ["v[2:3]", ", s[12:15], s6 idxen offen"], |_, at| ((at / 32) | ((at % 32) << 32)) as u64, |_, at| Place::Data(SCRATCH + 16 + at)).within(50 * 32 - 32),
];

#[rustfmt::skip]
pub static OTHERS: [Space; 7] = [
    space("buffer", ["v2", ", s[8:11], s6 offen offset:4"], |_, at| at as u64, |_, at| Place::Data(SCRATCH + 20 + at)).within(RECORDS - 48),
    small(space("buffer", ["v2", ", s[16:19], s7 offen offset:4"], |_, at| at as u64, |lane, at| Place::Private(lane, at + 20))),
    fixed(space("buffer", ["off", ", s[16:19], s7 offset:12"], |_, _| 0, |lane, at| Place::Private(lane, at + 28))),
    small(space("flat", ["v[2:3]", " offset:4"], |_, at| PRIVATE_BASE + at as u64, |lane, at| Place::Private(lane, at + 4))),
    small(space("scratch", ["v2", ", off offset:-4"], |_, at| at as u64 + 4, Place::Private)),
    small(space("scratch", ["v2", ", s6 offset:4"], |_, at| at as u64, |lane, at| Place::Private(lane, at + 20))),
    fixed(space("scratch", ["off", ", s6 offset:6"], |_, _| 0, |lane, at| Place::Private(lane, at + 22))),
];

pub static LDS: Space = space(
    "ds",
    ["v2", " offset:264"],
    |_, at| at as u64,
    |_, at| Place::Lds(at + 264),
);

impl Space {
    const fn within(self, extent: usize) -> Self {
        Self { extent, ..self }
    }

    /// An instruction with the given result and data operands.
    pub fn instruction(&self, name: &str, result: Option<&str>, data: Option<&str>) -> String {
        let [address, rest] = self.operands;
        let operands = match self.prefix {
            "buffer" => [data.or(result), Some(address), None],
            _ => [result, Some(address), data],
        };
        let operands: Vec<_> = operands.into_iter().flatten().collect();
        format!("{}_{name} {}{rest}", self.prefix, operands.join(", "))
    }

    /// Gives the lanes offsets in one of several patterns, for an access of `bytes` bytes.
    pub fn scatter(&self, machine: &mut Machine, bytes: usize, aligned: bool) -> [usize; 64] {
        let random = &mut machine.random;
        let unit = if aligned || !random.one_in(3) {
            bytes.next_power_of_two()
        } else {
            1
        };
        let pattern = random.below(4);
        let mut any = || random.next() as usize % (self.extent / unit + 1) * unit;
        let start = any();
        let offsets: [usize; 64] = std::array::from_fn(|lane| match pattern {
            0 => start,
            1 | 2 if 64 * bytes <= self.extent => {
                start.min((self.extent - 64 * bytes) / unit * unit) + lane * bytes
            }
            _ => any(),
        });
        for (lane, &offset) in offsets.iter().enumerate() {
            machine.set_pair(2, lane, (self.address)(lane, offset));
        }
        offsets
    }
}

/// A copy of the machine's memory, to which a test does what the instruction should.
pub struct Model {
    data: Vec<u8>,
    lds: Vec<u8>,
    lanes: usize,
}

impl Model {
    pub fn of(machine: &mut Machine) -> Self {
        Self {
            data: machine.data.bytes().to_vec(),
            lds: machine.lds.bytes().to_vec(),
            lanes: machine.target.lanes,
        }
    }

    fn byte(&mut self, place: Place) -> &mut u8 {
        match place {
            Place::Data(index) => &mut self.data[index],
            Place::Lds(index) => &mut self.lds[index],
            // The lanes' words are interleaved.
            Place::Private(lane, at) => {
                &mut self.data[SCRATCH + (at / 4 * self.lanes + lane) * 4 + at % 4]
            }
        }
    }

    pub fn read(&mut self, bytes: usize, place: impl Fn(usize) -> Place) -> u128 {
        (0..bytes)
            .map(|index| u128::from(*self.byte(place(index))) << (8 * index))
            .sum()
    }

    pub fn write(&mut self, bytes: usize, place: impl Fn(usize) -> Place, value: u128) {
        for (index, &new) in value.to_le_bytes()[..bytes].iter().enumerate() {
            *self.byte(place(index)) = new;
        }
    }

    /// Gives the machine this memory.
    pub fn install(&self, machine: &mut Machine) {
        machine.data.bytes().copy_from_slice(&self.data);
        machine.lds.bytes().copy_from_slice(&self.lds);
    }

    #[track_caller]
    pub fn check(&self, machine: &mut Machine) {
        assert!(machine.data.bytes() == self.data, "device memory differs");
        assert!(machine.lds.bytes() == self.lds, "LDS differs");
    }
}
