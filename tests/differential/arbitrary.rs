//! Any words at all: the decoder and the interpreter must neither panic nor write out of bounds.

use std::collections::HashSet;

use softgpu_isa::{Exit, Instruction, Target, Watch, WatchMode, Wave, mode};

use crate::case::machines;
use crate::encodings;
use crate::machine::{CODE, DATA, DATA_BYTES, Machine, PRIVATE_BASE, SHARED_BASE};
use crate::random::Random;

#[test]
fn any_words_decode_or_are_refused() {
    let mut random = Random(0);
    let mut decoded = 0;
    let targets = Vec::from_iter(Target::all());
    for _ in 0..200_000 * crate::scale() {
        let (target, words) = (
            random.pick(&targets),
            [(); 3].map(|()| random.next() as u32),
        );
        let length = Instruction::word_count(target.arch, &words);
        assert!(
            Instruction::decode(target, &words[..length - 1]).is_none(),
            "{words:x?}"
        );
        let [exact, longer] = [length, 3]
            .map(|count| Instruction::decode(target, &words[..count]).map(|i| i.to_string()));
        assert_eq!(exact, longer, "{words:x?}");
        decoded += u32::from(exact.is_some());
    }
    assert!(decoded > 50_000);
}

/// Two words that are often an address at the edge of something.
fn edgy_pair(random: &mut Random) -> u64 {
    let (any, nudge) = (
        random.next(),
        u64::from(random.below(600)).wrapping_sub(300) & random.pick(&[!0, !7]),
    );
    let edges = [
        0,
        0,
        any,
        CODE,
        DATA,
        DATA + DATA_BYTES as u64,
        1 << 33,
        SHARED_BASE + 0x4000,
        0x4000,
        PRIVATE_BASE,
    ];
    random.pick(&edges).wrapping_add(nudge)
}

fn arbitrary_wave(random: &mut Random) -> Wave {
    let mut wave = Wave::new(
        random.pick(&[0, 8, 256, 256, 256]),
        random.pick(&[0, 4, 256, 256]),
    );
    (0..128)
        .step_by(2)
        .for_each(|pair| wave.set_sgpr_pair(pair, edgy_pair(random)));
    for pair in wave.vgprs_mut().chunks_exact_mut(2) {
        let (start, step) = (edgy_pair(random), random.pick(&[0, 1, 4, 8, 16, 20]));
        for lane in 0..64 {
            let value = start.wrapping_add(step * lane as u64);
            (pair[0].0[lane], pair[1].0[lane]) = (value as u32, (value >> 32) as u32);
        }
    }
    wave
}

#[test]
fn any_words_run_or_stop_the_wave() {
    for (seed, (target, paths)) in (0..).zip(machines()) {
        let mut real = encodings::candidates(target);
        real.retain(|words| Instruction::decode(target, words).is_some());
        for simd in paths {
            let mut machine = Machine::new(target, simd, 0);
            let mut random = Random(2 * seed + simd as u64);
            let mut exits = HashSet::new();
            for round in 0..20_000 * crate::scale() {
                if round % 200 == 0 {
                    machine.wave = arbitrary_wave(&mut random);
                    machine.wave.set_lanes(target.lanes);
                    machine.wave.scratch_base = edgy_pair(&mut random);
                }
                machine.code.clear();
                for _ in 0..3 {
                    let noise = random.next()
                        & random.next()
                        & random.pick(&[0, 0x0101_0101_0101_0101, !0]);
                    let words = &real[random.below(real.len() as u32) as usize];
                    machine
                        .code
                        .extend([words[0] ^ noise as u32, words[1] ^ (noise >> 32) as u32]);
                    machine.code.extend(
                        words
                            .get(2..Instruction::word_count(target.arch, words))
                            .unwrap_or_default(),
                    );
                }
                let any = random.next() as u32 & !mode::VSKIP;
                (machine.wave.pc, machine.wave.status) = (CODE, 0);
                machine.wave.mode = random.pick(&[0x3f0, 0x3f0, any]);
                machine.choose_exec();
                let watch = Watch {
                    address: DATA,
                    mask: random.next(),
                    mode: WatchMode::All,
                };
                machine.watches[0] = random.one_in(8).then_some(watch);
                exits.insert(std::mem::discriminant(&machine.run_for(20)));
            }
            machine.data.bytes();
            machine.lds.bytes();
            assert!(
                exits.contains(&std::mem::discriminant(&Exit::AluException)) && exits.len() > 10,
                "{exits:?}"
            );
        }
    }
}
