//! gfx950's conversions with a scale or with random rounding, against the pseudocode of AMD's manual.

use rustc_apfloat::Round;
use softgpu_isa::{Arch, Lanes};

use crate::case::{Case, check_all};
use crate::float8::Byte;
use crate::format::Format;
use crate::machine::{Machine, active_lanes};
use crate::matrix::{bits_of, format_of, read, write};

/// The first registers of the result, of two sources of values, of the noise and of the scale.
const AT: [usize; 5] = [0, 32, 64, 80, 81];

#[derive(Clone, Copy)]
struct Opcode {
    name: &'static str,
    to: &'static str,
    from: &'static str,
    count: usize,
    /// Whether the values come from two sources in turn.
    alternates: bool,
    /// Which part of a register a short source or result is.
    part: usize,
}

fn value(ty: &str, bits: u64) -> f64 {
    match format_of(ty) {
        Format::Integer => Byte::of(Arch::Gfx950, ty).value(bits as u8),
        format => format.value(bits),
    }
}

/// `noise` is for random rounding.
fn code(ty: &str, value: f64, noise: Option<u32>) -> u64 {
    let is_up = |mantissa_bits: u32, gap: f64, noise: u32| {
        let dropped = 23 - mantissa_bits;
        gap + f64::from(noise >> (32 - dropped)) / f64::from(1 << dropped) >= 1.0
    };
    match (format_of(ty), noise) {
        (Format::Integer, _) => {
            let format = Byte::of(Arch::Gfx950, ty);
            let rounded = format.round(value, |below, gap| match noise {
                Some(noise) => is_up(format.mantissa_bits as u32, gap, noise),
                None => gap > 0.5 || gap == 0.5 && below % 2 == 1,
            });
            rounded.into()
        }
        (format, Some(noise)) if value.is_finite() => {
            let below = format.round(value, Round::TowardZero);
            let low = format.value(below).abs();
            let next = Some(format.value(below + 1).abs()).filter(|next| next.is_finite());
            let step = next.map_or_else(|| low - format.value(below - 1).abs(), |next| next - low);
            below
                + u64::from(is_up(
                    format.mantissa_bits(),
                    (value.abs() - low) / step,
                    noise,
                ))
        }
        (format, _) => format.nearest(value),
    }
}

impl Opcode {
    fn new(name: &'static str, part: usize) -> Self {
        let mut words = name.rsplit('_');
        let (from, to) = (words.next().unwrap(), words.next().unwrap());
        let count = match words.next().unwrap() {
            "pk" => 2,
            "pk32" | "2xpk16" => 32,
            _ => 1,
        };
        let alternates = name.contains("2xpk16") || name.contains("f32_pk_") && from == "f32";
        Self {
            name,
            to,
            from,
            count,
            alternates,
            part,
        }
    }

    /// The bits of all the values in this type.
    fn width(self, ty: &str) -> usize {
        self.count * bits_of(ty)
    }

    /// The item that comes first in the registers.
    fn first(self, ty: &str) -> usize {
        self.count * (self.part % (32 / self.width(ty)).max(1))
    }

    fn text(self) -> String {
        let range =
            |first: usize, bits: usize| format!("v[{first}:{}]", first + bits.div_ceil(32) - 1);
        let each = self.width(self.from) >> usize::from(self.alternates);
        let mut sources = vec![range(AT[1], each)];
        sources.extend(self.alternates.then(|| range(AT[2], each)));
        sources.extend(self.name.contains("_sr_").then(|| range(AT[3], 32)));
        sources.extend(self.name.contains("scale").then(|| range(AT[4], 32)));
        let [low, high] = [self.part % 2, self.part / 2];
        let mut selects = vec![0; sources.len()];
        match self.width(self.from) {
            8 => selects[..2].copy_from_slice(&[low, high]),
            16 => selects[0] = low,
            _ => {}
        }
        match self.width(self.to) {
            8 => selects = [&selects[..2], &[low, high]].concat(),
            width => selects.push(if width == 16 { low } else { 0 }),
        }
        let selects = selects.contains(&1).then(|| format!(" op_sel:{selects:?}"));
        let dst = range(AT[0], self.width(self.to));
        format!(
            "{} {dst}, {}{}",
            self.name,
            sources.join(", "),
            selects.unwrap_or_default()
        )
    }

    /// Values near the scale's, so that few overflow or vanish.
    fn fill(self, machine: &mut Machine) {
        machine.restart(96, 0);
        let (random, file) = (&mut machine.random, machine.wave.vgprs_mut());
        for register in file.iter_mut() {
            register.0.fill_with(|| random.next() as u32);
        }
        let format = format_of(self.from);
        for lane in 0..64 {
            let exponent = if random.one_in(30) {
                random.pick(&[0, 254])
            } else {
                124 + random.below(7)
            };
            file[AT[4]].0[lane] = file[AT[4]].0[lane] & !(255 << 23) | exponent << 23;
            for item in
                (0..(32 + 16) * 32 / bits_of(self.from)).filter(|_| format != Format::Integer)
            {
                let near =
                    f64::from(random.below(1 << 24)) / f64::from(1 << (19 + random.below(8)));
                let bits = match random.below(8) {
                    0 => format.awkward_finite(random) & format.mask(),
                    1 => format.nearest((8.0 * near).round() / 16.0),
                    kind => format.nearest(if kind < 5 { near } else { -near }),
                };
                write(&mut file[AT[1]..], self.from, item, lane, bits);
            }
        }
    }

    fn results(self, file: &[Lanes], lane: usize) -> impl Iterator<Item = u64> {
        let exponent = (file[AT[4]].0[lane] >> 23 & 255) as i32 - 127;
        let power = match () {
            () if !self.name.contains("scale") => 0,
            () if bits_of(self.to) < bits_of(self.from) => -exponent,
            () => exponent,
        };
        let next = |&noise: &u32| Some(noise << 1 ^ if noise >> 31 == 1 { 197 } else { 0 });
        let noises = std::iter::successors(Some(file[AT[3]].0[lane]), next);
        (0..self.count).zip(noises).map(move |(index, noise)| {
            let (first, item) = match self.alternates {
                true => (AT[1 + index % 2], index / 2),
                false => (AT[1], self.first(self.from) + index),
            };
            let scaled =
                value(self.from, read(&file[first..], self.from, item, lane)) * 2f64.powi(power);
            code(self.to, scaled, self.name.contains("_sr_").then_some(noise))
        })
    }

    fn check(self, machine: &mut Machine) {
        self.fill(machine);
        let (before, exec) = (machine.wave.vgprs().to_vec(), machine.choose_exec());
        machine.finish();
        let mut untouched = machine.wave.vgprs().to_vec();
        for lane in active_lanes(exec) {
            for (item, expected) in (self.first(self.to)..).zip(self.results(&before, lane)) {
                let actual = read(&untouched, self.to, item, lane);
                assert!(
                    format_of(self.to).agree(actual, expected, 0),
                    "item {item} of lane {lane} is {actual:#x}, not {expected:#x}"
                );
                write(
                    &mut untouched,
                    self.to,
                    item,
                    lane,
                    read(&before, self.to, item, lane),
                );
            }
        }
        assert!(untouched == before, "more than the result was written");
    }
}

pub fn cases() -> Vec<Case> {
    let names = Arch::Gfx950.opcodes().map(|(name, _)| name);
    let names = names.filter(|name| {
        name.contains("scalef32") || name.contains("_sr_") && name.ends_with("16_f32")
    });
    let opcodes = names.flat_map(|name| [1, 2].map(|part| Opcode::new(name, part)));
    let case = |it: Opcode| Case::random(it.text(), 1, move |machine| it.check(machine));
    opcodes.map(|it| case(it).only_on(Arch::Gfx950)).collect()
}

#[test]
fn each_value_is_scaled_and_rounded() {
    check_all(&cases());
}

#[test]
fn the_reference_has_the_limits_of_the_open_compute_projects_specification() {
    for (ty, least, code, greatest) in [
        ("fp4", 0.5, 7, 6.0),
        ("fp6", 0.125, 31, 7.5),
        ("bf6", 0.0625, 31, 28.0),
    ] {
        assert_eq!((value(ty, 1), value(ty, code)), (least, greatest), "{ty}");
    }
}
