//! A site's values: every scalar type, inlined and unrolled, optimised and not.

use waveprobe::{Breakpoint, Memory, Probe, Result, Stop, Value};

use crate::common::options;
use crate::support::{DEADLINE, compile};

#[track_caller]
fn check(stop: &Stop, name: &str, expected: impl Fn(i32) -> Value) {
    let lanes: Vec<_> = (0..64)
        .map(|lane| (lane < 60).then(|| expected(lane)))
        .collect();
    assert_eq!(
        stop.value(name),
        Some(&lanes[..]),
        "{name} at {}",
        stop.location()
    );
}

#[test]
fn every_type_reads_right_in_every_lane() -> Result<()> {
    options().isolated(|| {
        let mut probe = Probe::attach()?;
        probe.set(Breakpoint::at_every_site().passing())?;
        for level in [0, 3] {
            let module = compile("types.hip", level)?;
            let base = module.gpu().buffer::<i32>(64, Memory::Host)?;
            let uniform = -0x1234_5678_9abc_i64;
            module
                .launch("types")
                .grid(1)
                .block(60)
                .arg(&base)
                .arg(uniform)
                .start()?
                .wait(DEADLINE)?;

            let stops = probe.passed()?;
            let order: Vec<_> = stops.iter().map(Stop::location).collect();
            let sites = "narrow wide scalar inlined inlined unrolled unrolled unrolled odd";
            assert_eq!(order.join(" "), sites, "-O{level}");

            let unsigned = |n: i32| n.cast_unsigned();
            check(&stops[0], "b", |n| Value::Bool(n % 3 == 0));
            check(&stops[0], "c", |n| Value::I32(65 + n));
            check(&stops[0], "i8", |n| Value::I32(-2 * n));
            check(&stops[0], "u8", |n| Value::U32(255 - unsigned(n)));
            check(&stops[0], "i16", |n| Value::I32(-500 * n));
            check(&stops[0], "u16", |n| Value::U32(65535 - unsigned(n)));
            check(&stops[0], "i32", |n| Value::I32(-100_000 * n));
            check(&stops[0], "u32", |n| Value::U32(u32::MAX - unsigned(n)));

            check(&stops[1], "i64", |n| {
                Value::I64(-(1 << 40) * i64::from(n) - 1)
            });
            check(&stops[1], "u64", |n| {
                Value::U64(u64::MAX - u64::from(unsigned(n)))
            });
            check(&stops[1], "f16", |n| Value::F32(n as f32 / 4.0));
            check(&stops[1], "f32", |n| Value::F32(n as f32 * -1.5));
            check(&stops[1], "f64", |n| Value::F64(1e300 / 2_f64.powi(n)));
            check(&stops[1], "pointer", |n| {
                Value::Address(base.address() + 4 * u64::from(unsigned(n)))
            });
            check(&stops[1], "colour", |n| {
                Value::I32(if n % 2 == 1 { 300 } else { -2 })
            });
            check(&stops[1], "uniform", |_| Value::I64(uniform));
            check(&stops[2], "uniform", |_| Value::I64(uniform));
            check(&stops[2], "constant", |_| Value::I32(-7));

            check(&stops[3], "which", Value::I32);
            check(&stops[4], "which", |n| Value::I32(-n));
            let frames: Vec<_> = stops[3]
                .frames()
                .iter()
                .map(|frame| &frame.function)
                .collect();
            assert_eq!(frames, ["inlined", "types"]);
            for (round, stop) in (0..).zip(&stops[5..8]) {
                check(stop, "scaled", |n| Value::I32(round * n));
            }
            let odd: Vec<_> = (0..64)
                .map(|n| (n % 2 == 1 && n < 60).then_some(Value::I32(n)))
                .collect();
            assert_eq!(stops[8].value("n"), Some(&odd[..]));
        }
        Ok(())
    })
}
