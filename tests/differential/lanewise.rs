//! Checks a vector instruction against a function of one lane.
//!
//! The result is in `v0` or `v[0:1]`, the sources start at `v2`, `v4` and `v6`, a condition goes to
//! `s[2:3]`, and `s[4:5]` and VCC hold one mask.

use softgpu_isa::sreg;

use crate::case::Case;
use crate::format::Format;
use crate::machine::{DEFAULT_MODE, Machine};
use crate::spelling::{generation, is_rdna, writes_low_half};

/// What one lane holds beforehand.
#[derive(Clone, Copy, Debug)]
pub struct Lane {
    pub number: usize,
    pub old: u64,
    pub a: u64,
    pub b: u64,
    pub c: u64,
    pub carry: bool,
    /// `s[8:9]`.
    pub scalar: u64,
    /// 9, 10, 11 or 12.
    pub generation: u32,
}

#[derive(Clone, Copy)]
pub struct Shape {
    pub output: Format,
    pub inputs: [Format; 3],
    pub mode: u32,
    /// The error allowed.
    pub ulps: u64,
}

pub const INTEGERS: Shape = Shape::of(Format::Integer);

impl Shape {
    pub const fn of(format: Format) -> Self {
        Self {
            output: format,
            inputs: [format; 3],
            mode: DEFAULT_MODE,
            ulps: 0,
        }
    }

    pub fn case(self, source: impl Into<String>, expect: impl Fn(Lane) -> u64 + 'static) -> Case {
        self.with_condition(source, move |lane| (expect(lane), false))
    }

    pub fn with_condition(
        self,
        source: impl Into<String>,
        expect: impl Fn(Lane) -> (u64, bool) + 'static,
    ) -> Case {
        let source = source.into();
        let written = match (source.contains(" v[0:1]"), source.contains(" v0")) {
            (true, _) => u64::MAX,
            (_, true) => u32::MAX.into(),
            _ => 0,
        };
        let writes_exec = source.starts_with("v_cmpx");
        let is_half = writes_low_half(&source);
        Case::random(source, 3, move |machine| {
            let (lanes, exec) = (self.fill(machine), machine.choose_exec());
            machine.finish();
            let is_rdna = is_rdna(machine.target);
            let kept = if is_half && is_rdna { 0xffff_0000 } else { 0 };
            let mut conditions = 0;
            for lane in lanes {
                let mut expected = lane.old;
                if exec >> lane.number & 1 == 1 {
                    let (value, condition) = expect(lane);
                    expected = value & written | lane.old & (!written | kept);
                    conditions |= u64::from(condition) << lane.number;
                }
                let actual = machine.pair(0, lane.number);
                assert!(
                    self.output.agree(actual, expected, self.ulps),
                    "{actual:#x}, not {expected:#x}, in mode {:#x} from {lane:x?}",
                    self.mode
                );
            }
            let differences = machine.wave.sgpr_pair(2)
                ^ if writes_exec && is_rdna {
                    0
                } else {
                    conditions
                };
            assert!(
                differences == 0,
                "wrong condition from {:x?}",
                lanes[differences.trailing_zeros() as usize % 64]
            );
            assert_eq!(
                machine.wave.exec(),
                if writes_exec { conditions } else { exec }
            );
        })
    }

    fn fill(self, machine: &mut Machine) -> [Lane; 64] {
        let (mask, scalar) = (
            machine.random.next(),
            self.inputs[0].awkward(&mut machine.random),
        );
        machine.wave.mode = self.mode;
        for (register, value) in [(4, mask), (sreg::VCC, mask), (8, scalar)] {
            machine.wave.set_sgpr_pair(register, value);
        }
        std::array::from_fn(|number| {
            let random = &mut machine.random;
            let old = self.output.awkward(random);
            let [a, b, c] = self.inputs.map(|format| format.awkward(random));
            let b = if random.one_in(8) {
                a ^ random.pick(&[0, 0, 1, 1 << 32, self.inputs[0].sign()])
            } else {
                b
            };
            for (register, value) in [(0, old), (2, a), (4, b), (6, c)] {
                machine.set_pair(register, number, value);
            }
            Lane {
                number,
                old,
                a,
                b,
                c,
                carry: mask >> number & 1 == 1,
                scalar,
                generation: generation(machine.target),
            }
        })
    }
}

/// The destination and `count` sources, of one register or two.
pub fn operands(count: usize, wide: bool) -> String {
    let register = |index: usize| match wide {
        true => format!("v[{}:{}]", 2 * index, 2 * index + 1),
        false => format!("v{}", 2 * index),
    };
    (0..=count).map(register).collect::<Vec<_>>().join(", ")
}
