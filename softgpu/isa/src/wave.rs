//! The registers of one wave.
//!
//! A wave holds no hidden state: saving every public field and [`Wave::vector_bytes`], and loading
//! them into a new wave, loses nothing.
#![allow(unsafe_code)]

/// The most lanes in a wave. A wave of 32 uses the first half of each register.
pub const LANES: usize = 64;

/// One vector register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C, align(64))]
pub struct Lanes(pub [u32; LANES]);

impl Lanes {
    /// Zero in every lane.
    pub const ZERO: Self = Self([0; LANES]);

    /// The lanes of a wave of `W`.
    #[inline(always)]
    pub(crate) fn first<const W: usize>(&self) -> &[u32; W] {
        &self.0.as_chunks().0[0]
    }

    #[inline(always)]
    pub(crate) fn first_mut<const W: usize>(&mut self) -> &mut [u32; W] {
        &mut self.0.as_chunks_mut().0[0]
    }
}

/// The lanes whose bits are set in `mask`, in rising order.
#[inline]
pub(crate) fn lanes_of(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// The lowest lane in `mask`, or lane 0 if there is none.
#[inline]
pub(crate) fn first_lane(mask: u64) -> usize {
    mask.trailing_zeros() as usize % LANES
}

/// Indices into [`Wave::sgpr`], which are gfx10's operand encodings. On gfx9 `s101` is the last
/// plain register, and on later chips `s105`.
pub mod sreg {
    /// On gfx9, the low half of FLAT_SCRATCH, the address of the wave's scratch. A gfx90a kernel sets
    /// it itself; on gfx942 the device does, at launch.
    pub const FLAT_SCRATCH: usize = 102;
    /// On gfx9, the low half of XNACK_MASK.
    pub const XNACK_MASK: usize = 104;
    /// The low half of VCC.
    pub const VCC: usize = 106;
    /// The first of the sixteen trap temporaries.
    pub const TTMP0: usize = 108;
    /// M0.
    pub const M0: usize = 124;
    /// Takes what is written to `null`, and is never read.
    pub const NULL: usize = 125;
    /// The low half of EXEC.
    pub const EXEC: usize = 126;
}

/// Bits of [`Wave::status`].
pub mod status {
    /// The scalar condition code.
    pub const SCC: u32 = 1 << 0;
    /// In the trap handler. The device sets it on entry, and `s_rfe_b64` clears it.
    pub const PRIV: u32 = 1 << 5;
    /// A trap handler is present. The interpreter ignores it.
    pub const TRAP_EN: u32 = 1 << 6;
    /// EXEC is zero. Brought up to date at every exit.
    pub const EXECZ: u32 = 1 << 9;
    /// VCC is zero. Brought up to date at every exit.
    pub const VCCZ: u32 = 1 << 10;
    /// The workgroup has more than one wave. The device's.
    pub const IN_TG: u32 = 1 << 11;
    /// Waiting at `s_barrier`. The device's.
    pub const IN_BARRIER: u32 = 1 << 12;
    /// The wave does not run, unless [`PRIV`] is set too.
    pub const HALT: u32 = 1 << 13;
    /// The wave is valid. The device's.
    pub const VALID: u32 = 1 << 16;
    /// From gfx11, the wave has given its VGPRs back. The device's.
    pub const NO_VGPRS: u32 = 1 << 24;
}

/// Fields of [`Wave::mode`].
pub mod mode {
    /// Rounding (bits 3:0) and denormal (7:4) modes, as in bits 19:12 of COMPUTE_PGM_RSRC1.
    pub const FLOAT_MODE: u32 = 0xff;
    /// Clamping turns NaN into zero.
    pub const DX10_CLAMP: u32 = 1 << 8;
    /// Signalling NaNs are quieted and propagated.
    pub const IEEE: u32 = 1 << 9;
    /// Trap after every instruction outside the trap handler.
    pub const DEBUG_EN: u32 = 1 << 11;
    /// Bit `EXCP_EN_SHIFT + n` enables the trap for bit `n` of TRAPSTS, for `n` up to 8.
    pub const EXCP_EN_SHIFT: u32 = 12;
    /// Enables the trap for all four address watches.
    pub const EXCP_EN_ADDR_WATCH: u32 = 1 << 19;
    /// Half-precision overflow saturates.
    pub const FP16_OVFL: u32 = 1 << 23;
    /// VGPR indexing is on.
    pub const GPR_IDX_EN: u32 = 1 << 27;
    /// Vector instructions are skipped.
    pub const VSKIP: u32 = 1 << 28;
}

/// Bits of [`Wave::trapsts`]. The interpreter sets them and never clears them.
pub mod trapsts {
    /// Invalid floating-point operation.
    pub const INVALID: u32 = 1 << 0;
    /// Denormal input.
    pub const INPUT_DENORMAL: u32 = 1 << 1;
    /// Floating-point division by zero.
    pub const FLOAT_DIV0: u32 = 1 << 2;
    /// Overflow.
    pub const OVERFLOW: u32 = 1 << 3;
    /// Underflow.
    pub const UNDERFLOW: u32 = 1 << 4;
    /// Inexact result.
    pub const INEXACT: u32 = 1 << 5;
    /// Integer division by zero.
    pub const INT_DIV0: u32 = 1 << 6;
    /// The bit of each address watch.
    pub const ADDR_WATCH: [u32; 4] = [1 << 7, 1 << 12, 1 << 13, 1 << 14];
    /// Memory violation.
    pub const MEM_VIOL: u32 = 1 << 8;
    /// Illegal instruction.
    pub const ILLEGAL_INST: u32 = 1 << 11;
}

/// One wave's registers. gfx12 shows the same state in other ones: see
/// [`SplitRegister`](crate::SplitRegister).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wave {
    /// The scalar file, indexed by operand encoding: see [`sreg`].
    pub sgpr: [u32; 128],
    /// The address of the next instruction.
    pub pc: u64,
    /// STATUS: see [`status`].
    pub status: u32,
    /// MODE: see [`mode`].
    pub mode: u32,
    /// TRAPSTS: see [`trapsts`].
    pub trapsts: u32,
    /// IB_STS. Only stored.
    pub ib_sts: u32,
    /// HW_ID, which `__smid` reads. The device's.
    pub hw_id: u32,
    /// GPR_ALLOC. The device's.
    pub gpr_alloc: u32,
    /// LDS_ALLOC. The device's.
    pub lds_alloc: u32,
    /// XCC_ID, on gfx942. The device's.
    pub xcc_id: u32,
    /// From gfx10, the address of the wave's scratch. A gfx10 kernel sets it itself.
    pub scratch_base: u64,
    /// The bits of gfx12's STATE_PRIV that STATUS has no place for.
    pub state_priv: u32,
    /// A bit for each lane from 32 on that the wave has.
    upper_lanes: u32,
    /// The VGPRs, then the AGPRs.
    pub(crate) vector: Vec<Lanes>,
    pub(crate) vgpr_count: usize,
}

impl Wave {
    /// A wave of 64 lanes, with every register zero. `vgprs` is the kernel's ACCUM_OFFSET, and `agprs` the rest
    /// of its allocation.
    pub fn new(vgprs: usize, agprs: usize) -> Self {
        Self {
            sgpr: [0; 128],
            pc: 0,
            status: 0,
            mode: 0,
            trapsts: 0,
            ib_sts: 0,
            hw_id: 0,
            gpr_alloc: 0,
            lds_alloc: 0,
            xcc_id: 0,
            scratch_base: 0,
            state_priv: 0,
            upper_lanes: u32::MAX,
            vector: vec![Lanes::ZERO; vgprs + agprs],
            vgpr_count: vgprs,
        }
    }

    /// Becomes what [`Self::new`] gives, keeping its memory.
    pub fn reset(&mut self, vgprs: usize, agprs: usize) {
        let mut vector = std::mem::take(&mut self.vector);
        vector.clear();
        vector.resize(vgprs + agprs, Lanes::ZERO);
        *self = Self {
            vector,
            vgpr_count: vgprs,
            ..Self::new(0, 0)
        };
    }

    /// The number of lanes: 32 or 64.
    #[inline]
    pub fn lanes(&self) -> usize {
        32 + (self.upper_lanes & 32) as usize
    }

    /// Gives the wave 32 lanes, or 64.
    pub fn set_lanes(&mut self, lanes: usize) {
        self.upper_lanes = if lanes == LANES { u32::MAX } else { 0 };
    }

    /// A bit for each lane.
    #[inline]
    pub fn all_lanes(&self) -> u64 {
        u64::from(self.upper_lanes) << 32 | u64::from(u32::MAX)
    }

    /// The architectural vector registers.
    pub fn vgprs(&self) -> &[Lanes] {
        &self.vector[..self.vgpr_count]
    }

    /// The architectural vector registers.
    pub fn vgprs_mut(&mut self) -> &mut [Lanes] {
        &mut self.vector[..self.vgpr_count]
    }

    /// The accumulation registers.
    pub fn agprs(&self) -> &[Lanes] {
        &self.vector[self.vgpr_count..]
    }

    /// The VGPRs and then the AGPRs, 256 bytes each.
    #[inline]
    pub fn vector_bytes(&self) -> &[u8] {
        let len = size_of_val(self.vector.as_slice());
        // SAFETY: `Lanes` is plain integers with no padding, and the length is the vector's own.
        unsafe { std::slice::from_raw_parts(self.vector.as_ptr().cast(), len) }
    }

    /// The same bytes as [`Self::vector_bytes`].
    #[inline]
    pub fn vector_bytes_mut(&mut self) -> &mut [u8] {
        let len = size_of_val(self.vector.as_slice());
        // SAFETY: as above, and every bit pattern is a valid `Lanes`.
        unsafe { std::slice::from_raw_parts_mut(self.vector.as_mut_ptr().cast(), len) }
    }

    /// The scalar registers `index` and `index + 1`, low half first. The last pair is EXEC.
    #[inline]
    pub fn sgpr_pair(&self, index: usize) -> u64 {
        let index = index.min(sreg::EXEC);
        u64::from(self.sgpr[index]) | u64::from(self.sgpr[index + 1]) << 32
    }

    /// Writes what [`Self::sgpr_pair`] reads.
    #[inline]
    pub fn set_sgpr_pair(&mut self, index: usize, value: u64) {
        let index = index.min(sreg::EXEC);
        // One store, so that a later load of the pair is forwarded from it.
        self.sgpr[index..index + 2].copy_from_slice(&[value as u32, (value >> 32) as u32]);
    }

    /// The mask of lanes that starts at scalar register `index`. Its halves are read apart, as a load
    /// would stall after a narrower store.
    #[inline]
    pub(crate) fn mask(&self, index: usize) -> u64 {
        let high = self.sgpr[(index + 1) % 128] & self.upper_lanes;
        u64::from(self.sgpr[index % 128]) | u64::from(high) << 32
    }

    /// The mask of active lanes.
    #[inline]
    pub fn exec(&self) -> u64 {
        self.mask(sreg::EXEC)
    }

    /// Sets the mask of active lanes. A wave of 32 leaves the high half of EXEC alone.
    #[inline]
    pub fn set_exec(&mut self, mask: u64) {
        let all = self.all_lanes();
        self.set_sgpr_pair(sreg::EXEC, mask & all | self.sgpr_pair(sreg::EXEC) & !all);
    }

    /// Whether HALT is in effect: it is set, and the wave is not in the trap handler.
    #[inline]
    pub fn is_halted(&self) -> bool {
        self.status & (status::HALT | status::PRIV) == status::HALT
    }

    /// Whether the wave traps after each instruction: DEBUG_EN is set, and the wave is not in the
    /// trap handler.
    #[inline]
    pub fn is_stepping(&self) -> bool {
        self.mode & mode::DEBUG_EN != 0 && self.status & status::PRIV == 0
    }
}
