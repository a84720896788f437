//! Reading and setting variables through the Rust API.

use waveprobe::{Breakpoint, Datum, Memory, Probe, Result, StepSize, StoppedWave, Value, Variable};

use crate::common::{options, setup_7, wait_until};
use crate::support::{DEADLINE, compile, line_of};

const FILE: &str = "variables.hip";
/// Work-items in the workgroup.
const ITEMS: i32 = 60;

#[track_caller]
fn check(variable: &Variable, expected: impl Fn(i32) -> String) {
    for (lane, datum) in (0..).zip(&variable.lanes) {
        let wanted = (lane < ITEMS).then(|| expected(lane));
        assert_eq!(
            datum.as_ref().map(Datum::to_string),
            wanted,
            "{} in lane {lane}",
            variable.name
        );
    }
}

fn next(probe: &mut Probe) -> Result<StoppedWave> {
    Ok(probe.wait_for(1, DEADLINE)?.remove(0))
}

/// Steps until the wave is back in the kernel.
fn finish(probe: &mut Probe, mut wave: StoppedWave) -> Result<(StoppedWave, Variable)> {
    let returns = wave.returns(0)?.expect("a result");
    while wave.frames().len() > 1 {
        wave.start_step(StepSize::Instruction)?;
        wave = next(probe)?;
    }
    let result = wave.returned(&returns)?;
    Ok((wave, result))
}

fn unoptimised() -> Result<()> {
    let mut probe = Probe::attach()?;
    let module = compile(FILE, 0)?;
    let out = module.gpu().buffer::<i32>(64, Memory::Host)?;
    let stops = [
        line_of(FILE, "the bottom"),
        "small".into(),
        "wide".into(),
        line_of(FILE, "the end"),
    ];
    for location in &stops {
        probe.set(Breakpoint::at(location)?)?;
    }
    let running = module
        .launch("variables")
        .grid(1)
        .block(60)
        .arg(&out)
        .arg(7)
        .start()?;

    let wave = next(&mut probe)?;
    for frame in 0..3 {
        let depth = i32::try_from(frame).unwrap();
        check(&wave.evaluate("mine", frame)?, |lane| {
            (100 * depth + lane).to_string()
        });
        check(&wave.evaluate("depth", frame)?, |_| depth.to_string());
    }
    let names = |frame| {
        Ok::<_, waveprobe::Error>(
            wave.locals(frame)?
                .into_iter()
                .map(|it| it.name)
                .collect::<Vec<_>>()
                .join(" "),
        )
    };
    assert_eq!(names(1)?, "depth record mine");
    assert_eq!(
        names(3)?,
        "out n tile flag weights mirror tid record corner cell sum"
    );
    type Expected = fn(i32) -> String;
    let expressions: [(&str, Expected); 16] = [
        ("record.id", |lane| lane.to_string()),
        ("record.pair", |_| "{1, -2}".into()),
        ("record.bits + 1", |_| "6".into()),
        ("*record.next", |lane| ((lane % 4) * (lane % 4)).to_string()),
        ("record.next - table::squares", |lane| {
            (lane % 4).to_string()
        }),
        ("*(squares + 3) * ratio", |_| "4.5".into()),
        ("corner", |lane| {
            format!("{{x = {lane}.0, y = 1.0, z = 2.0, w = 3.0}}")
        }),
        ("tile[threadIdx.x]", |lane| (2 * lane).to_string()),
        ("mirror[tid]", |lane| (-lane).to_string()),
        ("weights", |_| "{0.5, 1.5, 2.5}".into()),
        ("flag", |_| "7".into()),
        (
            "cell == &tile[63 - tid] && &record == &variables::record",
            |_| "1".into(),
        ),
        ("blockDim", |_| "{x = 60, y = 1, z = 1}".into()),
        ("gridDim.x + blockIdx.x + n@entry", |_| "8".into()),
        ("later", |_| {
            format!(
                "<not set until line {} has run>",
                line_of(FILE, "int later").split(':').nth(1).unwrap()
            )
        }),
        ("squares[tid % 5]", |lane| match lane % 5 {
            4 => "<`int[4]` has no element 4>".into(),
            index => (index * index).to_string(),
        }),
    ];
    for (text, expected) in expressions {
        check(&wave.evaluate(text, 0)?, expected);
    }
    for (text, frame, says) in [
        ("nothing", 0, "no variable `nothing`"),
        ("record.size", 0, "it has id, scale"),
        ("*depth", 0, "`int` is no array"),
        ("mine", 4, "no frame 4"),
    ] {
        let error = wave.evaluate(text, frame).unwrap_err().to_string();
        assert!(error.contains(says), "{error}");
    }
    assert!(wave.assign("record.bits", "8", 0, 5).is_err());
    wave.assign("record.bits", "2", 0, 5)?;
    check(&wave.evaluate("record.bits", 3)?, |lane| {
        if lane == 5 { "2" } else { "5" }.into()
    });
    wave.assign("mine", "mine + 1000", 2, 5)?;
    wave.resume()?;

    let wave = next(&mut probe)?;
    let (wave, result) = finish(&mut probe, wave)?;
    check(&result, |lane| format!("{{a = {lane}, b = 2, c = 3}}"));
    wave.resume()?;
    let wave = next(&mut probe)?;
    check(&wave.evaluate("n + real", 0)?, |lane| {
        format!("{}.5", lane + 2)
    });
    let (wave, result) = finish(&mut probe, wave)?;
    check(&result, |lane| {
        format!(
            "{{tag = {lane}, real = 2.5, rest = {{{}, {}}}}}",
            lane + 1,
            lane + 2
        )
    });
    wave.resume()?;

    let wave = next(&mut probe)?;
    check(&wave.evaluate("sum", 0)?, |lane| {
        (305 + 4 * lane + if lane == 5 { 1000 } else { 0 }).to_string()
    });
    wave.assign("sum", "-5000", 0, 6)?;
    wave.resume()?;
    running.wait(DEADLINE)?;
    // With tile[57], mirror[7], the flag, and weights[1] + 1.
    assert_eq!(out.read::<i32>()?[6], -5000 + 114 - 7 + 7 + 2);
    Ok(())
}

#[test]
fn every_kind_of_variable_reads_right_in_every_frame() -> Result<()> {
    options().isolated(unoptimised)
}

#[test]
fn so_it_does_from_clang_22_with_a_flat_stack() -> Result<()> {
    setup_7();
    options()
        .rocm("7.2")
        .gpu("soft:gfx942")
        .isolated(unoptimised)
}

#[test]
fn optimised_code_says_what_is_gone() -> Result<()> {
    options().isolated(|| {
        let mut probe = Probe::attach()?;
        let module = compile(FILE, 2)?;
        let out = module.gpu().buffer::<i32>(64, Memory::Host)?;
        let id = probe.set(Breakpoint::at("variables")?)?;
        let running = module
            .launch("variables")
            .grid(1)
            .block(60)
            .arg(&out)
            .arg(7)
            .start()?;
        let wave = next(&mut probe)?;
        check(&wave.evaluate("n", 0)?, |_| "7".into());
        probe.clear(id)?;
        let id = probe.set(Breakpoint::at(&line_of(FILE, "the end"))?)?;
        wave.resume()?;
        let wave = next(&mut probe)?;
        probe.clear(id)?;
        check(
            &wave.evaluate("tile[tid] + mirror[tid] + n@entry", 0)?,
            |lane| (lane + 7).to_string(),
        );
        assert!(wave.evaluate("corner", 0)?.is_optimised_out());
        let error = wave.assign("corner.x", "1", 0, 0).unwrap_err().to_string();
        assert!(error.contains("optimised out"), "{error}");
        wave.resume()?;
        running.wait(DEADLINE)
    })
}

#[test]
fn ten_variables_of_1024_waves_cost_one_suspend() -> Result<()> {
    options().gpu("soft:gfx90a,cus=104").isolated(|| {
        let probe = Probe::attach()?;
        let module = compile(FILE, 0)?;
        let flags = module.gpu().buffer::<i32>(2, Memory::Host)?;
        let running = module
            .launch("ten")
            .grid(256)
            .block(256)
            .arg(&flags)
            .start()?;
        wait_until("every wave to have started", || {
            flags.read::<i32>().unwrap()[0] == 1024
        });
        let show = "a,b,c,d,e,f,g,h,i,j".parse()?;
        let before = suspends();
        let stops = probe.snapshot(&show)?;
        assert_eq!((suspends() - before, stops.len()), (1, 1024));
        for (number, stop) in (0..).zip(&stops) {
            for (add, name) in (0..).zip(["a", "b", "c", "d", "e", "f", "g", "h", "i", "j"]) {
                for (lane, value) in (0..).zip(stop.value(name).unwrap()) {
                    let is_active = stop.exec() >> lane & 1 == 1;
                    assert_eq!(
                        *value,
                        is_active.then_some(Value::I32(64 * number + lane + add))
                    );
                }
            }
        }
        flags.write(1, &[1])?;
        running.wait(DEADLINE)
    })
}

fn suspends() -> u64 {
    waveprobe_agent::tap::Tap::find()
        .unwrap()
        .counters()
        .suspends
}
