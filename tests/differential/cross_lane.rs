//! DPP, permutes, swizzles, and reads and writes of one lane.

use softgpu_isa::Target;

use crate::case::{Case, check_all};
use crate::machine::{Machine, active_lanes};
use crate::spelling::generation;

/// Random values in `v0`, `v2` and `v4`, and the mask of active lanes.
pub fn fill(machine: &mut Machine) -> ([[u32; 64]; 3], u64) {
    let values = [0, 2, 4].map(|register| {
        let lanes = std::array::from_fn(|_| machine.random.next() as u32);
        machine.wave.vgprs_mut()[register].0 = lanes;
        lanes
    });
    (values, machine.choose_exec())
}

/// `expect` gives a lane's new `v0` from `v2`, `v4` and EXEC, or `None` if it keeps its value.
pub fn moving(
    source: String,
    expect: impl Fn(usize, &[[u32; 64]; 2], u64) -> Option<u32> + 'static,
) -> Case {
    Case::random(source, 4, move |machine| {
        let ([mut expected, a, b], exec) = fill(machine);
        machine.finish();
        for lane in active_lanes(exec) {
            expected[lane] = expect(lane, &[a, b], exec).unwrap_or(expected[lane]);
        }
        assert_eq!(machine.wave.vgprs()[0].0, expected, "with EXEC {exec:#x}");
        assert_eq!(machine.wave.exec(), exec);
    })
}

/// The lane `by` places on, if it is in the same row of 16.
fn in_row(lane: i32, by: i32) -> i32 {
    if (lane + by).div_euclid(16) == lane / 16 {
        lane + by
    } else {
        -1
    }
}

/// A pattern, and the lane that each lane reads. One outside the wave means none.
type Pattern = (&'static str, fn(i32) -> i32);

#[rustfmt::skip]
const DPP: &[Pattern] = &[
    ("quad_perm:[2,0,3,3]", |lane| lane / 4 * 4 + [2, 0, 3, 3][lane as usize % 4]),
    ("row_shl:1", |lane| in_row(lane, 1)),
    ("row_shl:15", |lane| in_row(lane, 15)),
    ("row_shr:1", |lane| in_row(lane, -1)),
    ("row_shr:8", |lane| in_row(lane, -8)),
    ("row_ror:3", |lane| lane / 16 * 16 + (lane - 3).rem_euclid(16)),
    ("wave_shl:1", |lane| lane + 1),
    ("wave_shr:1", |lane| lane - 1),
    ("wave_rol:1", |lane| (lane + 1) % 64),
    ("wave_ror:1", |lane| (lane + 63) % 64),
    ("row_mirror", |lane| lane / 16 * 16 + 15 - lane % 16),
    ("row_half_mirror", |lane| lane / 8 * 8 + 7 - lane % 8),
    ("row_bcast:15", |lane| lane / 16 * 16 - 1),
    ("row_bcast:31", |lane| if lane >= 32 { 31 } else { -1 }),
    ("row_newbcast:5", |lane| lane / 16 * 16 + 5),
    ("row_xmask:9", |lane| lane ^ 9),
];

/// The last three are rotations left and right, and the FFT pattern of AMD's manual.
#[rustfmt::skip]
const SWIZZLES: [Pattern; 7] = [
    ("swizzle(QUAD_PERM,1,3,0,0)", |lane| lane / 4 * 4 + [1, 3, 0, 0][lane as usize % 4]),
    ("swizzle(SWAP,4)", |lane| lane ^ 4),
    ("swizzle(REVERSE,32)", |lane| lane / 32 * 32 + 31 - lane % 32),
    ("swizzle(BROADCAST,8,3)", |lane| lane / 8 * 8 + 3),
    ("0xc020", |lane| lane / 32 * 32 + (lane + 1) % 32),
    ("0xc420", |lane| lane / 32 * 32 + (lane + 31) % 32),
    ("0xe010", |lane| lane / 16 * 16 + [0, 8, 4, 12, 2, 10, 6, 14, 1, 9, 5, 13, 3, 11, 7, 15][lane as usize % 16]),
];

pub fn read(values: &[u32; 64], exec: u64, lane: i32) -> Option<u32> {
    ((0..64).contains(&lane) && exec >> lane & 1 == 1).then(|| values[lane as usize])
}

/// The sum of the lanes up to each one, as LLVM scans a wave for an atomic.
const SCAN: &str = "v_mov_b32 v0, v2;
    v_add_u32_dpp v0, v0, v0 row_shr:1 bound_ctrl:1; v_add_u32_dpp v0, v0, v0 row_shr:2 bound_ctrl:1;
    v_add_u32_dpp v0, v0, v0 row_shr:4 bound_ctrl:1; v_add_u32_dpp v0, v0, v0 row_shr:8 bound_ctrl:1;
    v_add_u32_dpp v0, v0, v0 row_bcast:15 row_mask:0xa; v_add_u32_dpp v0, v0, v0 row_bcast:31 row_mask:0xc";

pub fn cases() -> Vec<Case> {
    let mut cases = Vec::new();
    for &(pattern, from) in DPP {
        for (rows, banks, bound) in [
            (15, 15, ""),
            (15, 15, "bound_ctrl:1"),
            (6, 11, "bound_ctrl:1"),
        ] {
            let source = format!(
                "v_sub_u32_dpp v0, v2, v4 {pattern} row_mask:{rows} bank_mask:{banks} {bound}"
            );
            cases.push(moving(source, move |lane, [a, b], exec| {
                let value = read(a, exec, from(lane as i32)).or((!bound.is_empty()).then_some(0))?;
                let is_enabled = rows >> (lane / 16) & 1 == 1 && banks >> (lane % 16 / 4) & 1 == 1;
                is_enabled.then(|| value.wrapping_sub(b[lane]))
            }));
        }
    }
    for (pattern, from) in SWIZZLES {
        let expect =
            move |lane, [a, _]: &[_; 2], exec| read(a, exec, from(lane as i32)).or(Some(0));
        cases.push(moving(
            format!("ds_swizzle_b32 v0, v2 offset:{pattern}"),
            expect,
        ));
    }
    // gfx10 and gfx11 keep to each half of the wave.
    for span in [32, 64] {
        let named =
            move |lane: usize, address: u32| lane / span * span + (address / 4 + 2) as usize % span;
        let permutes = [
            moving(
                "ds_bpermute_b32 v0, v2, v4 offset:8".into(),
                move |lane, [a, b], exec| read(b, exec, named(lane, a[lane]) as i32).or(Some(0)),
            ),
            moving(
                "ds_bpermute_fi_b32 v0, v2, v4 offset:8".into(),
                move |lane, [a, b], _| Some(b[named(lane, a[lane])]),
            ),
            moving(
                "ds_permute_b32 v0, v2, v4 offset:8".into(),
                move |lane, [a, b], exec| {
                    let sender = active_lanes(exec)
                        .filter(|&sender| named(sender, a[sender]) == lane)
                        .last();
                    Some(sender.map_or(0, |sender| b[sender]))
                },
            ),
        ];
        let is_halved =
            |target: Target| target.lanes == 32 || matches!(generation(target), 10 | 11);
        cases.extend(
            permutes.map(|case| case.only(move |target| is_halved(target) == (span == 32))),
        );
    }
    cases.extend([
moving(
            "v_cvt_f64_u32 v[8:9], v2; v_floor_f64_dpp v[10:11], v[8:9] row_newbcast:1 bound_ctrl:1; v_cvt_u32_f64 v0, v[10:11]".into(),
            |lane, [a, _], exec| read(a, exec, lane as i32 / 16 * 16 + 1).or(Some(0)),
        ),
        Case::random(SCAN, 1, |machine| {
            let ([_, mut sums, _], _) = fill(machine);
            machine.wave.set_exec(u64::MAX);
            machine.finish();
            (1..64).for_each(|lane| sums[lane] = sums[lane].wrapping_add(sums[lane - 1]));
            assert_eq!(machine.wave.vgprs()[0].0, sums);
        }),
        Case::random("v_readfirstlane_b32 s0, v2; v_readlane_b32 s1, v2, s8; v_writelane_b32 v0, 7, s8", 8, |machine| {
            let ([mut expected, a, _], exec) = fill(machine);
            let select = machine.random.below(200);
            machine.wave.sgpr[8] = select;
            machine.finish();
            let lane = select as usize % machine.target.lanes;
            assert_eq!(machine.wave.sgpr[..2], [a[exec.trailing_zeros() as usize], a[lane]]);
            expected[lane] = 7;
            assert_eq!(machine.wave.vgprs()[0].0, expected);
        }),
    ]);
    cases
}

#[test]
fn values_move_between_the_right_lanes() {
    check_all(&cases());
}
