//! An instruction's disassembly, taken apart. Mnemonics differ far less between generations than
//! encodings do.

use super::alu::{self, Function, Test};
use crate::arch::Generation;

pub(super) const VCC: usize = 106;
pub(super) const TTMP: usize = 108;
pub(super) const EXEC: usize = 126;
/// Accumulation registers are numbered after the vector ones.
pub(super) const AGPR: usize = 256;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Operand {
    /// The first register, and how many.
    Scalar(usize, usize),
    Vector(usize, usize),
    Constant(u64),
    LocalBase,
    PrivateBase,
    Scc,
    /// `off` or `null`.
    Nothing,
    Unknown,
}

impl Operand {
    pub(super) fn words(self) -> usize {
        match self {
            Self::Scalar(_, count) | Self::Vector(_, count) => count,
            _ => 1,
        }
    }
}

/// What is done to a source before it is used.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) struct Modifier {
    /// Sign bits to clear, and then to flip.
    pub(super) clear: u64,
    pub(super) flip: u64,
    /// The lowest bit and the width of the part that counts. A destination may have one too.
    pub(super) part: Option<(u32, u32)>,
}

/// Where a memory instruction goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Path {
    Scalar,
    Global,
    Flat,
    Scratch,
    Buffer,
    Local,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Action {
    Nothing,
    Sleep,
    Barrier,
    Clock,
    Branch,
    GetPc,
    SetPc,
    Call,
    /// The wave ends or traps.
    End,
    /// It does something that cannot be followed.
    Lost,
    Compute(Function),
    /// An addition or subtraction with a carry out, and perhaps one in.
    Carry(Function),
    SaveExec(Function),
    Compare(Test),
    Select,
    ReadLane,
    WriteLane,
    /// A lane reads another one of its group, which has at most this many.
    Permute(usize),
    PackedMove,
    Memory(Path),
    /// It writes its first operand, and what it writes is not known.
    Opaque,
}

#[derive(Debug, Clone)]
pub(super) struct Instruction {
    /// Without the suffix that names the encoding.
    pub(super) name: String,
    pub(super) action: Action,
    pub(super) operands: Vec<Operand>,
    pub(super) modifiers: Vec<Modifier>,
    /// The words after the operands, such as `glc` and `offset:8`.
    pub(super) flags: Vec<String>,
    /// The other half of a dual instruction.
    pub(super) twin: Option<Box<Instruction>>,
}

impl Instruction {
    pub(super) fn parse(text: &str) -> Self {
        if let Some((first, second)) = text.split_once(" :: ") {
            let half = |text: &str| Self::parse(&text.replace("v_dual_", "v_"));
            return Self {
                twin: Some(Box::new(half(second))),
                ..half(first)
            };
        }
        let (name, rest) = text.split_once(' ').unwrap_or((text, ""));
        let suffixes = ["_e32", "_e64", "_sdwa"].iter();
        let name = suffixes.fold(name, |name, suffix| name.trim_end_matches(suffix));
        let mut words: Vec<&str> = rest.split(", ").collect();
        let mut last = words.pop().unwrap_or_default().split_whitespace();
        words.extend(last.next());
        let mut instruction = Self {
            name: name.into(),
            action: action(name, rest),
            operands: Vec::new(),
            modifiers: Vec::new(),
            flags: last.map(Into::into).collect(),
            twin: None,
        };
        for word in &words {
            let (operand, modifier) = operand(word, name);
            instruction.operands.push(operand);
            instruction.modifiers.push(modifier);
        }
        let signs_part = |it: &Modifier| it.part.is_some() && it.clear | it.flip != 0;
        if name.starts_with("v_")
            && !matches!(instruction.action, Action::PackedMove)
            && (!instruction.select_parts()
                || rest.contains("sext(")
                || instruction.modifiers.iter().any(signs_part))
        {
            instruction.action = match name.starts_with("v_cmpx") {
                true => Action::Lost,
                false => Action::Opaque,
            };
        }
        instruction
    }

    /// Makes it an instruction of a wave of 64. From gfx10 on, dbgapi disassembles all code as if
    /// for 32 lanes, and so names only the lower half of each mask. On gfx10 and gfx11, a
    /// permutation stays within each half of the wave.
    pub(super) fn widen(&mut self, generation: Option<Generation>) {
        if let Action::Permute(_) = self.action {
            self.action = match generation {
                Some(Generation::Gfx10 | Generation::Gfx11) => Action::Permute(32),
                Some(_) => Action::Permute(64),
                None => Action::Opaque,
            };
        }
        let is = |parts: &[&str]| parts.iter().any(|part| self.name.contains(part));
        let places: &[usize] = match self.operands.len() {
            _ if !self.name.starts_with("v_") => &[],
            3 if is(&["v_cmp"]) => &[0],
            4 if is(&["v_cndmask"]) => &[3],
            _ if is(&["_co_ci_"]) => &[1, 4],
            _ if is(&["_co_", "v_div_scale", "v_mad_u64", "v_mad_i64"]) => &[1],
            _ => &[],
        };
        for &place in places {
            if let Some(Operand::Scalar(..=EXEC, count)) = self.operands.get_mut(place) {
                *count = 2;
            }
        }
    }

    /// Applies the flags of a vector instruction, and returns whether all are understood.
    fn select_parts(&mut self) -> bool {
        let first = self.modifiers.len().saturating_sub(2).max(1);
        self.flags.iter().all(|flag| {
            let (source, part) = match flag.split_once(':') {
                Some(("dst_sel", "DWORD") | ("dst_unused", _)) => return true,
                Some(("src0_sel", part)) => (first, part),
                Some(("src1_sel", part)) => (first + 1, part),
                _ => return false,
            };
            let part = part.split_once('_').and_then(|(unit, index)| {
                let width = if unit == "BYTE" { 8 } else { 16 };
                Some((index.parse::<u32>().ok().filter(|&n| n < 4)? * width, width))
            });
            let modifier = self.modifiers.get_mut(source);
            modifier.map(|modifier| modifier.part = part).is_some()
        })
    }

    pub(super) fn operand(&self, index: usize) -> Operand {
        *self.operands.get(index).unwrap_or(&Operand::Nothing)
    }

    pub(super) fn has(&self, flag: &str) -> bool {
        self.flags.iter().any(|own| own == flag)
    }

    /// The number after `key`, as in `offset:8`, or 0.
    pub(super) fn number(&self, key: &str) -> u64 {
        let value = |flag: &String| integer(flag.strip_prefix(key)?);
        self.flags.iter().find_map(value).unwrap_or(0)
    }
}

fn action(name: &str, operands: &str) -> Action {
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    let (unit, stem) = name.split_once('_').unwrap_or_default();
    let known = |function: Option<Function>, action: fn(Function) -> Action, otherwise| {
        function.map_or(otherwise, action)
    };
    let is_clock = operands.contains("REALTIME") || operands.contains("SHADER_CYCLES");
    match unit {
        _ if is_clock || starts(&["s_memtime", "s_memrealtime", "s_get_shader_cycles"]) => {
            Action::Clock
        }
        _ if starts(&["s_sleep"]) => Action::Sleep,
        _ if starts(&["s_barrier"]) => Action::Barrier,
        _ if starts(&["s_branch", "s_cbranch"]) => Action::Branch,
        _ if starts(&["s_getpc", "s_get_pc"]) => Action::GetPc,
        _ if starts(&["s_setpc", "s_set_pc"]) => Action::SetPc,
        _ if starts(&["s_swappc", "s_swap_pc", "s_call"]) => Action::Call,
        _ if starts(&["s_endpgm", "s_trap"]) => Action::End,
        _ if starts(LOST) => Action::Lost,
        _ if starts(IDLE) || (name == "s_sendmsg") => Action::Nothing,
        _ if starts(&["s_load", "s_atomic", "s_store"]) => Action::Memory(Path::Scalar),
        _ if starts(&["v_readlane", "v_readfirstlane"]) => Action::ReadLane,
        _ if starts(&["v_writelane"]) => Action::WriteLane,
        _ if starts(&["v_cndmask_b", "s_cselect"]) => Action::Select,
        _ if name == "v_pk_mov_b32" => Action::PackedMove,
        _ if name == "ds_bpermute_b32" => Action::Permute(64),
        _ if starts(&["ds_swizzle", "ds_permute"]) => Action::Opaque,
        "global" => Action::Memory(Path::Global),
        "flat" => Action::Memory(Path::Flat),
        "scratch" => Action::Memory(Path::Scratch),
        "buffer" => Action::Memory(Path::Buffer),
        "ds" => Action::Memory(Path::Local),
        _ if starts(&["v_cmp", "s_cmp", "s_bitcmp"]) => match Test::named(stem) {
            Some(test) => Action::Compare(test),
            None if starts(&["v_cmpx"]) => Action::Lost,
            None => Action::Opaque,
        },
        "s" if stem.contains("_saveexec") => {
            let function = alu::scalar(&stem.replace("_saveexec", ""));
            known(function, Action::SaveExec, Action::Lost)
        }
        "s" | "v" => match (alu::carrying(name), unit) {
            (Some(function), _) => Action::Carry(function),
            (None, "s") => known(alu::scalar(stem), Action::Compute, Action::Opaque),
            (None, _) => known(alu::vector(stem), Action::Compute, Action::Opaque),
        },
        _ => Action::Lost,
    }
}

#[rustfmt::skip]
const IDLE: &[&str] = &[
    "s_wait", "s_nop", "v_nop", "s_delay", "s_clause", "s_setprio", "s_setreg", "s_dcache",
    "s_icache", "s_inst_prefetch", "s_set_inst_prefetch", "s_round_mode", "s_denorm_mode",
    "s_wakeup", "buffer_wb", "buffer_inv", "buffer_gl", "global_wb", "global_inv",
];
/// Waits that others end, and writes to registers that no operand names.
#[rustfmt::skip]
const LOST: &[&str] = &[
    "ds_gws", "s_sethalt", "s_set_gpr_idx", "s_movrel", "v_movrel", "v_swap", "s_andn1_wrexec",
    "s_andn2_wrexec", "s_set_vgpr_msb", "s_add_pc", "v_permlane16_swap", "v_permlane32_swap",
];

fn integer(text: &str) -> Option<u64> {
    let (digits, is_negative) = text
        .strip_prefix('-')
        .map_or((text, false), |it| (it, true));
    let magnitude = match digits.strip_prefix("0x") {
        Some(hex) => u64::from_str_radix(hex, 16).ok()?,
        None => digits.parse().ok()?,
    };
    Some(if is_negative {
        magnitude.wrapping_neg()
    } else {
        magnitude
    })
}

#[allow(clippy::cast_possible_truncation)]
fn operand(word: &str, name: &str) -> (Operand, Modifier) {
    // LLVM 22 marks a literal that could have been an inline constant.
    let literal = word.strip_prefix("lit(").or(word.strip_prefix("lit64("));
    let word = literal.map_or(word, |rest| rest.trim_end_matches(')'));
    let is_double = name.ends_with("f64");
    let constant = match (integer(word), word.parse::<f64>()) {
        // A literal is the upper half of a double.
        (Some(bits), _) if is_double && word.starts_with("0x") && bits >> 32 == 0 => {
            Some(bits << 32)
        }
        (Some(bits), _) if name.ends_with("i64") && bits >> 32 == 0 => Some(bits as i32 as u64),
        (Some(bits), _) => Some(bits),
        (_, Ok(real)) if name.ends_with("64") => Some(real.to_bits()),
        (_, Ok(real)) => Some((real as f32).to_bits().into()),
        _ => None,
    };
    if let Some(bits) = constant {
        return (Operand::Constant(bits), Modifier::default());
    }
    let sign = |is_set: bool| u64::from(is_set) << if is_double { 63 } else { 31 };
    let bare = word.trim_matches(['-', '|']);
    let modifier = Modifier {
        clear: sign(word.contains('|')),
        flip: sign(word.starts_with('-')),
        part: [(".l", 0), (".h", 16)]
            .into_iter()
            .find(|half| bare.ends_with(half.0))
            .map(|half| (half.1, 16)),
    };
    (register(bare.split('.').next().unwrap_or(bare)), modifier)
}

/// A register or a range of them, as the disassembler and dbgapi name it.
pub(super) fn register(name: &str) -> Operand {
    let range = |prefix: &str, limit: usize| {
        let numbers = name.strip_prefix(prefix)?.trim_matches(['[', ']']);
        let (first, last) = numbers.split_once(':').unwrap_or((numbers, numbers));
        let (first, last): (usize, usize) = (first.parse().ok()?, last.parse().ok()?);
        (first <= last && last < limit).then(|| (first, last - first + 1))
    };
    match name {
        "vcc" => Operand::Scalar(VCC, 2),
        "vcc_lo" => Operand::Scalar(VCC, 1),
        "vcc_hi" => Operand::Scalar(VCC + 1, 1),
        "exec" => Operand::Scalar(EXEC, 2),
        "exec_lo" => Operand::Scalar(EXEC, 1),
        "exec_hi" => Operand::Scalar(EXEC + 1, 1),
        "m0" => Operand::Scalar(124, 1),
        "scc" | "src_scc" => Operand::Scc,
        "src_shared_base" => Operand::LocalBase,
        "src_private_base" => Operand::PrivateBase,
        "off" | "null" => Operand::Nothing,
        _ => (range("s", VCC).map(|(first, count)| Operand::Scalar(first, count)))
            .or_else(|| range("ttmp", 16).map(|(first, n)| Operand::Scalar(TTMP + first, n)))
            .or_else(|| range("v", AGPR).map(|(first, count)| Operand::Vector(first, count)))
            .or_else(|| range("a", AGPR).map(|(first, n)| Operand::Vector(AGPR + first, n)))
            .unwrap_or(Operand::Unknown),
    }
}
