//! One wave and some memory, with no driver or runtime.
#![allow(unsafe_code)]

use softgpu_isa::{Device, Env, Exit, Interpreter, Simd, Span, Target, Watch, Wave};

use crate::random::Random;
use crate::spelling::generation;

pub const CODE: u64 = 0x1000;
/// The data straddles a multiple of 4 GiB, so that addresses differ in their high halves.
pub const DATA: u64 = (1 << 33) - 0x8000;
pub const DATA_BYTES: usize = 0x1_0000;
pub const LDS_BYTES: usize = 0x4000;
pub const SHARED_BASE: u64 = 1 << 48;
pub const PRIVATE_BASE: u64 = 2 << 48;
pub const REALTIME: u64 = 0x1111_2222_3333;
pub const SHADER_CLOCK: u64 = 0x4444_5555_6666;

/// MODE as HIP sets it: nearest, with denormals, IEEE and DX10_CLAMP.
pub const DEFAULT_MODE: u32 = 0x3f0;

pub const DOORBELL: u32 = 77;

/// Bytes on each side of memory that nothing may write.
const MARGIN: usize = 1024;

struct Spans([Span; 2]);

// SAFETY: `Machine::run_for` makes the spans from vectors that it borrows for the whole run, and
// flushes the TLB first.
unsafe impl Device for Spans {
    fn translate(&self, address: u64) -> Option<Span> {
        self.0
            .into_iter()
            .find(|span| address.wrapping_sub(span.start) < span.len)
    }

    fn realtime(&self) -> u64 {
        REALTIME
    }

    fn shader_clock(&self) -> u64 {
        SHADER_CLOCK
    }
}

/// Random bytes between two margins.
pub struct Memory(Vec<u64>);

impl Memory {
    fn new(bytes: usize, random: &mut Random) -> Self {
        let margin = || std::iter::repeat_n(0, MARGIN / 8);
        Self(
            margin()
                .chain((0..bytes / 8).map(|_| random.next()))
                .chain(margin())
                .collect(),
        )
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        let all: &mut [u8] = bytemuck::cast_slice_mut(&mut self.0);
        let end = all.len() - MARGIN;
        let is_clear = |margin: &[u8]| margin == [0; MARGIN];
        assert!(
            is_clear(&all[..MARGIN]) && is_clear(&all[end..]),
            "a write went astray"
        );
        &mut all[MARGIN..end]
    }
}

pub struct Machine {
    pub target: Target,
    pub interpreter: Interpreter,
    pub wave: Wave,
    pub code: Vec<u32>,
    pub data: Memory,
    pub lds: Memory,
    pub watches: [Option<Watch>; 4],
    pub random: Random,
}

impl Machine {
    pub fn new(target: Target, simd: Simd, seed: u64) -> Self {
        let mut random = Random(seed);
        Self {
            target,
            interpreter: Interpreter::with_simd(target.arch, simd).unwrap(),
            wave: Wave::new(0, 0),
            code: Vec::new(),
            data: Memory::new(DATA_BYTES, &mut random),
            lds: Memory::new(LDS_BYTES, &mut random),
            watches: [None; 4],
            random,
        }
    }

    /// Puts a new wave, with every lane active, at the start of `code`.
    pub fn load(&mut self, code: &[u32]) {
        let s_endpgm = if generation(self.target) < 11 {
            0xbf81_0000
        } else {
            0xbfb0_0000
        };
        self.code = [code, &[s_endpgm]].concat();
        self.restart(16, 8);
        self.watches = [None; 4];
    }

    /// Starts the code again, on a new wave that has so many registers.
    pub fn restart(&mut self, vgprs: usize, agprs: usize) {
        self.wave = Wave::new(vgprs, agprs);
        self.wave.set_lanes(self.target.lanes);
        (self.wave.pc, self.wave.mode) = (CODE, DEFAULT_MODE);
        self.wave.set_exec(u64::MAX);
    }

    pub fn run_for(&mut self, budget: u32) -> Exit {
        let code = Span {
            start: CODE,
            len: 4 * self.code.len() as u64,
            host: self.code.as_mut_ptr().cast(),
            writable: false,
        };
        let host = self.data.bytes().as_mut_ptr();
        let data = Span {
            start: DATA,
            len: DATA_BYTES as u64,
            host,
            writable: true,
        };
        let mut env = Env {
            device: &Spans([code, data]),
            lds: self.lds.bytes(),
            shared_base: SHARED_BASE,
            private_base: PRIVATE_BASE,
            doorbell: DOORBELL,
            watches: &self.watches,
        };
        self.interpreter.flush_tlb();
        self.interpreter.run(&mut self.wave, &mut env, budget)
    }

    pub fn run(&mut self) -> Exit {
        self.run_for(10_000)
    }

    /// Runs to the end of the code.
    #[track_caller]
    pub fn finish(&mut self) {
        assert_eq!(self.run(), Exit::End);
        assert_eq!(self.wave.pc, CODE + 4 * (self.code.len() as u64 - 1));
    }

    /// Activates all lanes, some, a few, or one, and gives the mask.
    pub fn choose_exec(&mut self) -> u64 {
        let (some, others) = (self.random.next(), self.random.next());
        let (all, lane) = (self.wave.all_lanes(), some % self.target.lanes as u64);
        self.wave.set_exec(self.random.pick(&[
            all,
            all,
            some,
            some | others,
            all >> lane,
            1 << lane,
        ]));
        self.wave.exec()
    }

    pub fn pair(&self, register: usize, lane: usize) -> u64 {
        let word = |register: usize| u64::from(self.wave.vgprs()[register].0[lane]);
        word(register) | word(register + 1) << 32
    }

    pub fn set_pair(&mut self, register: usize, lane: usize, value: u64) {
        let vgprs = self.wave.vgprs_mut();
        (vgprs[register].0[lane], vgprs[register + 1].0[lane]) =
            (value as u32, (value >> 32) as u32);
    }
}

pub fn active_lanes(exec: u64) -> impl Iterator<Item = usize> {
    (0..64).filter(move |lane| exec >> lane & 1 == 1)
}
