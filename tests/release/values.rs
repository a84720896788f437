//! The variants of each enum, and what the plain types do without a GPU.

use serde_json::json;
use waveprobe::{
    Arg, Breakpoint, Dim, ErrorKind, Frame, Memory, Place, Reason, Scalar, ScalarType, Show,
    Source, Space, StepSize, Value,
};

/// Each variant is there, and casts to its place in the list. In JSON it is the given text.
macro_rules! variants {
    ($type:ident: $($variant:ident $($text:literal)?),*) => {
        let casts = [$($type::$variant as usize),*];
        assert_eq!(casts[..], (0..casts.len()).collect::<Vec<_>>(), stringify!($type));
        $($(
            assert_eq!(json!($type::$variant), $text);
            assert_eq!(serde_json::from_value::<$type>(json!($text)).unwrap(), $type::$variant);
        )?)*
    };
}

#[test]
fn enums_keep_their_variants() {
    variants! { ErrorKind: Failed, Input, Environment, Unsupported, Timeout }
    variants! { Memory: Device, Host }
    variants! { StepSize: Instruction, Line }
    variants! { Place:
        Gws "gws", GwsWait "gws-wait", GridPoll "grid-poll",
        GridWorkgroupBarrier "grid-workgroup-barrier", InGridSync "in-grid-sync",
        WorkgroupBarrier "workgroup-barrier", Outside "outside", Unknown "unknown"
    }
    variants! { Reason:
        Breakpoint "breakpoint", Step "step", Watchpoint "watchpoint", Requested "requested",
        DebugTrap "debug-trap", MemoryViolation "memory-violation", AddressError "address-error",
        IllegalInstruction "illegal-instruction", AssertTrap "assert-trap", Trap "trap",
        MathError "math-error", EccError "ecc-error", FatalHalt "fatal-halt"
    }
    variants! { ScalarType:
        Bool "bool", I8 "i8", U8 "u8", I16 "i16", U16 "u16", I32 "i32", U32 "u32", I64 "i64",
        U64 "u64", F16 "f16", Bf16 "bf16", F32 "f32", F64 "f64", Ptr "ptr", Ptr32 "ptr32"
    }
    assert_eq!(Reason::DebugTrap.to_string(), "debug-trap");
    assert!(Reason::AssertTrap.is_fault() && !Reason::DebugTrap.is_fault());
    assert!(Place::GridPoll.is_grid_step() && !Place::GridPoll.is_workgroup_barrier());
    assert!(Place::WorkgroupBarrier.is_workgroup_barrier() && !Place::Outside.is_grid_step());
    assert_ne!(
        Space::Private { lane: 1_u32 },
        Space::Generic { lane: 1_u32 }
    );
    assert_ne!(Space::Global, Space::Local);
}

#[test]
fn rust_numbers_are_scalars() {
    fn is<T: Scalar + Default>(name: &str) {
        assert_eq!((T::TYPE.name(), T::TYPE.size()), (name, size_of::<T>()));
        assert_eq!(name.parse::<ScalarType>().unwrap(), T::TYPE);
        assert_eq!(T::TYPE.to_string(), name);
        assert_eq!(Arg::from(T::default()).to_string(), name);
    }
    macro_rules! scalars {
        ($($type:ty),*) => { $(is::<$type>(stringify!($type));)* };
    }
    scalars!(i8, u8, i16, u16, i32, u32, i64, u64, f32, f64);
}

#[test]
fn values_convert_and_serialise() {
    for (value, integer, float, json) in [
        (Value::Bool(true), Some(1), None, json!(true)),
        (Value::I32(-1_i32), Some(-1), None, json!(-1)),
        (Value::U32(2_u32), Some(2), None, json!(2)),
        (Value::I64(-3_i64), Some(-3), None, json!("-3")),
        (Value::U64(4_u64), Some(4), None, json!("4")),
        (Value::F32(0.5_f32), None, Some(0.5), json!(0.5)),
        (Value::F64(1.5_f64), None, Some(1.5), json!(1.5)),
        (Value::Address(16_u64), Some(16), None, json!("0x10")),
    ] {
        assert_eq!((value.as_integer(), value.as_float()), (integer, float));
        assert_eq!(json!(value), json);
        assert_eq!(value.to_string(), json.to_string().trim_matches('"'));
        let read: Value = serde_json::from_value(json).unwrap();
        assert_eq!((read.as_integer(), read.as_float()), (integer, float));
    }
    let frame = json!({ "function": "leaf", "source": "a.hip:3" });
    let Frame {
        function, source, ..
    } = serde_json::from_value(frame).unwrap();
    assert_eq!((&*function, source.as_deref()), ("leaf", Some("a.hip:3")));
}

#[test]
fn descriptions_are_built_and_parsed() {
    let Dim(extents) = Dim::from([2, 3]);
    assert_eq!(extents, [2_u32, 3, 1]);
    assert_eq!(Dim::from(7), Dim([7, 1, 1]));
    assert_eq!("2,3,4".parse::<Dim>().unwrap(), [2, 3, 4].into());
    assert_eq!(
        (Dim(extents).count(), &*Dim(extents).to_string()),
        (6, "2,3")
    );

    let source = Source::new("a.hip", "text");
    assert_eq!(
        (source.name().to_str(), &*source.text()),
        (Some("a.hip"), "text")
    );
    assert_eq!("s0-s1".parse::<Show>().unwrap(), "s0,s1".parse().unwrap());
    assert_ne!("all".parse::<Show>().unwrap(), Show::default());

    for error in [
        "x".parse::<Dim>().unwrap_err(),
        "s7-s0".parse::<Show>().unwrap_err(),
        "u7".parse::<ScalarType>().unwrap_err(),
        Breakpoint::at_every_site().when("1 +").unwrap_err(),
        Source::from_file("no/such.hip").unwrap_err(),
    ] {
        assert_eq!(error.kind(), ErrorKind::Input, "{error}");
    }
}
