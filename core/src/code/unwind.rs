//! Recovering a stopped wave's call frames.
//!
//! Upstream clang emits `.debug_frame` entries with no rules in them, and the device library has
//! none at all, so this reads the code instead. It takes the shortest path from the pc to a return,
//! and carries out only the instructions that move data and lane masks. That is enough, because the
//! compiler restores the return address, the stack pointer and the caller's registers with just
//! those, on every path: what another instruction computes never reaches them. A function that
//! cannot return has its prologue undone instead.
//!
//! The wave itself is only read. A return address counts only if it follows a call.

use std::collections::{HashMap, VecDeque};

use super::CodeObject;
use super::flow::Body;
use super::isa::{Alu, EXEC, Op, Operand, Slot, Vector};
use crate::Result;

/// The calling convention's registers: `s[30:31]`, `s32` and `s33`.
const RETURN_ADDRESS: u8 = 30;
const STACK_POINTER: u8 = 32;
const FRAME_POINTER: u8 = 33;
const SGPRS: u8 = 106;

const DEEPEST_STACK: usize = 256;

/// A stopped wave, as the unwinder reads it.
pub trait WaveState {
    /// 32 or 64.
    fn lanes(&self) -> u32;
    /// The loaded address of the next instruction to run. After a breakpoint's trap, its own.
    fn pc(&self) -> u64;
    /// What to add to an address in the code object to get the loaded one.
    fn load_bias(&self) -> u64;
    fn exec(&mut self) -> Result<u64>;
    fn sgpr(&mut self, number: u32) -> Result<u32>;
    fn vgpr(&mut self, number: u32, lane: u32) -> Result<u32>;
    fn agpr(&mut self, number: u32, lane: u32) -> Result<u32>;
    /// A dword of one lane's private memory, whether or not the lane is active.
    fn private(&mut self, lane: u32, address: u32) -> Result<u32>;
}

/// A wave's physical frames. [`CodeObject::frames_at`] expands each into its inlined ones.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Backtrace {
    /// The pc, then the call instruction in each caller, as addresses in the code object.
    /// A function that made a tail call has no frame.
    pub frames: Vec<u64>,
    /// Why the frames stop short of the kernel, if they do.
    pub incomplete: Option<String>,
}

impl CodeObject {
    /// Reads nothing of a wave that is in its kernel's own code.
    pub fn unwind(&self, wave: &mut dyn WaveState) -> Backtrace {
        let mut frames = vec![wave.pc().wrapping_sub(wave.load_bias())];
        let incomplete = self
            .add_callers(&mut Machine::new(wave), &mut frames, usize::MAX)
            .err();
        Backtrace { frames, incomplete }
    }

    /// The registers as they will be once `depth` calls have returned.
    pub(crate) fn restored(&self, wave: &mut dyn WaveState, depth: usize) -> Known<Restored> {
        let mut frames = vec![wave.pc().wrapping_sub(wave.load_bias())];
        let mut machine = Machine::new(wave);
        self.add_callers(&mut machine, &mut frames, depth)?;
        Ok(Restored {
            scalars: machine.scalars,
            lanes: machine.lanes,
            is_whole: !machine.has_undone,
        })
    }

    fn add_callers(&self, machine: &mut Machine, frames: &mut Vec<u64>, most: usize) -> Known<()> {
        let mut address = frames[0];
        loop {
            let function = self
                .function_at(address)
                .ok_or_else(|| format!("{address:#x} is in no function"))?;
            if frames.len() > most || self.kernel_starting_at(function.address).is_some() {
                return Ok(());
            }
            if frames.len() == DEEPEST_STACK {
                return Err(format!("there are more than {DEEPEST_STACK} frames"));
            }
            let lost = |why: &str| format!("cannot find the caller of {}: {why}", function.name());
            let (_, body, index) = self
                .instruction_at(address)
                .ok_or_else(|| lost("its code cannot be decoded"))?;
            // In a caller, the call at `index` is over, and carrying it out does nothing.
            match path_to_return(body, index) {
                Some(path) => path
                    .into_iter()
                    .for_each(|index| machine.run(body.op(index))),
                None => machine.undo_prologue(body, index),
            }
            let back = machine.pair(RETURN_ADDRESS).map_err(|why| lost(&why))?;
            address = self
                .call_before(back.wrapping_sub(machine.wave.load_bias()))
                .ok_or_else(|| {
                    lost(&format!(
                        "its return address, {back:#x}, follows no call in this code object"
                    ))
                })?;
            frames.push(address);
        }
    }

    fn call_before(&self, return_address: u64) -> Option<u64> {
        let call = return_address.checked_sub(4)?;
        let (_, body, index) = self.instruction_at(call)?;
        matches!(body.op(index), Op::Call { .. } | Op::CallTo(_)).then_some(call)
    }
}

/// The instructions from `start` to the nearest return or tail call.
fn path_to_return(body: &Body, start: usize) -> Option<Vec<usize>> {
    let mut came_from = HashMap::from([(start, start)]);
    let mut queue = VecDeque::from([start]);
    while let Some(mut index) = queue.pop_front() {
        if matches!(body.op(index), Op::SetPc { .. }) {
            let mut path = vec![index];
            while index != start {
                index = came_from[&index];
                path.push(index);
            }
            path.reverse();
            return Some(path);
        }
        for next in body.successors(index) {
            came_from.entry(next).or_insert_with(|| {
                queue.push_back(next);
                index
            });
        }
    }
    None
}

/// A value, or why it is lost.
type Known<T> = Result<T, String>;

/// A dword for each lane: a vector register, or an address in private memory.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Place {
    Register(Vector),
    Private(u32),
}

/// What a lane of a [`Place`] now holds. Moves are recorded, so only the dwords that end up in a
/// scalar register are ever read from the wave.
#[derive(Clone)]
pub(crate) enum Content {
    Value(Known<u32>),
    /// What the same lane of that place holds in the stopped wave.
    Original(Place),
}

/// The wave's state, with our changes laid over it.
struct Machine<'a> {
    wave: &'a mut dyn WaveState,
    scalars: HashMap<u8, Known<u32>>,
    lanes: HashMap<(Place, u32), Content>,
    has_undone: bool,
}

/// How a caller's registers differ from the stopped wave's.
pub(crate) struct Restored {
    pub scalars: HashMap<u8, Known<u32>>,
    pub lanes: HashMap<(Place, u32), Content>,
    /// A function that cannot return need not keep its caller's values, so past one only the stack
    /// and frame pointers are known.
    pub is_whole: bool,
}

fn computed<T>() -> Known<T> {
    Err("a register that leads to it holds a computed value".to_owned())
}

impl<'a> Machine<'a> {
    fn new(wave: &'a mut dyn WaveState) -> Self {
        Self {
            wave,
            scalars: HashMap::new(),
            lanes: HashMap::new(),
            has_undone: false,
        }
    }

    fn scalar(&mut self, register: u8) -> Known<u32> {
        if let Some(known) = self.scalars.get(&register) {
            return known.clone();
        }
        let read = match register {
            ..SGPRS => self
                .wave
                .sgpr(register.into())
                .map_err(|error| format!("s{register}: {error}")),
            _ if register & !1 == EXEC => {
                let exec = self.wave.exec().map_err(|error| format!("exec: {error}"));
                exec.map(|exec| halves(exec)[usize::from(register & 1)])
            }
            _ => computed(),
        };
        self.scalars.insert(register, read.clone());
        read
    }

    fn pair(&mut self, first: u8) -> Known<u64> {
        Ok(u64::from(self.scalar(first)?) | u64::from(self.scalar(first + 1)?) << 32)
    }

    fn operand(&mut self, operand: Operand, half: u8) -> Known<u32> {
        match operand {
            Operand::Register(register) => self.scalar(register + half),
            Operand::Constant(value) => Ok(halves(value.cast_unsigned())[usize::from(half)]),
            Operand::Other => computed(),
        }
    }

    /// A condition that we lack counts as false in every lane. Whatever the conditions are, the
    /// masks that were saved restore `exec` by the function's end.
    fn calculate(&mut self, alu: Alu, a: Operand, b: Operand, half: u8) -> Known<u32> {
        let (a, b) = (self.operand(a, half), self.operand(b, half));
        let (x, y) = (a.clone().unwrap_or(0), b.clone().unwrap_or(0));
        Ok(match alu {
            Alu::Add => a?.wrapping_add(b?),
            Alu::Sub => a?.wrapping_sub(b?),
            Alu::And => x & y,
            Alu::Or => x | y,
            Alu::Xor => x ^ y,
            Alu::AndNot => x & !y,
            Alu::OrNot => x | !y,
        })
    }

    fn slot(&mut self, slot: Slot) -> Known<Place> {
        let scale = if slot.scaled {
            self.wave.lanes().max(1)
        } else {
            1
        };
        Ok(Place::Private(
            (self.operand(slot.base, 0)? / scale).wrapping_add_signed(slot.offset),
        ))
    }

    fn content(&self, place: Place, lane: u32) -> Content {
        self.lanes
            .get(&(place, lane))
            .cloned()
            .unwrap_or(Content::Original(place))
    }

    fn read_lane(&mut self, vgpr: u8, lane: Operand) -> Known<u32> {
        let lane = self.operand(lane, 0)? % self.wave.lanes().max(1);
        match self.content(Place::Register(Vector::Vgpr(vgpr)), lane) {
            Content::Value(known) => known,
            Content::Original(Place::Register(Vector::Vgpr(n))) => self
                .wave
                .vgpr(n.into(), lane)
                .map_err(|error| format!("v{n}: {error}")),
            Content::Original(Place::Register(Vector::Agpr(n))) => self
                .wave
                .agpr(n.into(), lane)
                .map_err(|error| format!("a{n}: {error}")),
            Content::Original(Place::Private(address)) => self
                .wave
                .private(lane, address)
                .map_err(|error| format!("private address {address:#x}: {error}")),
        }
    }

    /// Moves the active lanes.
    fn copy(&mut self, dst: Known<Place>, src: Known<Place>) {
        let Ok(dst) = dst else { return };
        for lane in 0..self.wave.lanes().min(64) {
            let content = match (self.scalar(EXEC + u8::from(lane >= 32)), &src) {
                (Ok(mask), _) if mask >> (lane % 32) & 1 == 0 => continue,
                (Ok(_), Ok(src)) => self.content(*src, lane),
                (Err(why), _) => Content::Value(Err(why)),
                (_, Err(why)) => Content::Value(Err(why.clone())),
            };
            self.lanes.insert((dst, lane), content);
        }
    }

    /// Sets one scalar register or two, after all of the inputs have been read.
    fn set(&mut self, dst: u8, wide: bool, mut value: impl FnMut(&mut Self, u8) -> Known<u32>) {
        let values: Vec<_> = (0..=u8::from(wide))
            .map(|half| (dst + half, value(self, half)))
            .collect();
        self.scalars.extend(values);
    }

    fn run(&mut self, op: Op) {
        const MASK: Operand = Operand::Register(EXEC);
        match op {
            Op::Move { wide, dst, src } => {
                self.set(dst, wide, |this, half| this.operand(src, half))
            }
            Op::Scalar {
                alu: Alu::Add,
                wide: true,
                dst,
                ..
            } => self.set(dst, true, |_, _| computed()),
            Op::Scalar {
                alu,
                wide,
                dst,
                a,
                b,
            } => self.set(dst, wide, |this, half| this.calculate(alu, a, b, half)),
            Op::SaveExec {
                alu,
                wide,
                dst,
                src,
            } => {
                let old = [self.scalar(EXEC), self.scalar(EXEC + 1)];
                self.set(EXEC, wide, |this, half| {
                    this.calculate(alu, src, MASK, half)
                });
                self.set(dst, wide, |_, half| old[usize::from(half)].clone());
            }
            Op::Compare { dst } if dst != EXEC => {
                self.set(dst, self.wave.lanes() == 64, |_, _| Ok(0))
            }
            Op::Clobber { dst, .. } => self.set(dst, false, |_, _| computed()),
            Op::ReadLane { dst, vgpr, lane } => {
                self.set(dst, false, |this, _| this.read_lane(vgpr, lane))
            }
            Op::WriteLane { vgpr, src, lane } => {
                if let Ok(lane) = self.operand(lane, 0) {
                    let value = Content::Value(self.operand(src, 0));
                    self.lanes
                        .insert((Place::Register(Vector::Vgpr(vgpr)), lane), value);
                }
            }
            Op::Copy { dst, src } => self.copy(Ok(Place::Register(dst)), Ok(Place::Register(src))),
            Op::Spill { src, slot } => {
                let slot = self.slot(slot);
                self.copy(slot, Ok(Place::Register(src)));
            }
            Op::Reload { dst, slot } => {
                let slot = self.slot(slot);
                self.copy(Ok(Place::Register(dst)), slot);
            }
            _ => {}
        }
    }

    /// Runs backwards what the function's first block, up to `pc`, did to save its caller's state.
    /// The mask at entry is taken to be the present one.
    fn undo_prologue(&mut self, body: &Body, pc: usize) {
        self.has_undone = true;
        let straight = |index: &usize| {
            body.successors(*index).eq([index + 1])
                && !matches!(body.op(*index), Op::Call { .. } | Op::CallTo(_))
        };
        let length = (0..pc).take_while(straight).count();
        let entry_mask = [self.scalar(EXEC), self.scalar(EXEC + 1)];
        let mut saved = Vec::new();
        let mut undo = Vec::new();
        let mut mask: Option<Op> = None;
        for op in (0..length).map(|index| body.op(index)) {
            let register = Operand::Register;
            // Only a register's first save holds the caller's value.
            let mut first = |number: u8| {
                (RETURN_ADDRESS..SGPRS).contains(&number) && !saved.contains(&number) && {
                    saved.push(number);
                    true
                }
            };
            match op {
                Op::SaveExec {
                    src: Operand::Constant(-1),
                    ..
                } => mask = Some(op),
                Op::Move { dst: EXEC, .. } => mask = None,
                Op::WriteLane {
                    vgpr,
                    src: Operand::Register(dst),
                    lane,
                } if first(dst) => undo.push((None, Op::ReadLane { dst, vgpr, lane })),
                Op::Move {
                    dst,
                    src: Operand::Register(FRAME_POINTER),
                    wide: false,
                } if first(FRAME_POINTER) => {
                    undo.push((
                        None,
                        Op::Move {
                            wide: false,
                            dst: FRAME_POINTER,
                            src: register(dst),
                        },
                    ));
                }
                // The old frame pointer may wait in a scratch register on its way into a lane.
                Op::WriteLane {
                    vgpr,
                    src: Operand::Register(dst),
                    lane,
                } if undo
                    .iter()
                    .any(|(_, op)| matches!(op, Op::Move { src, .. } if *src == register(dst)))
                    && !saved.contains(&dst) =>
                {
                    saved.push(dst);
                    undo.push((None, Op::ReadLane { dst, vgpr, lane }));
                }
                Op::Scalar {
                    alu: Alu::Add,
                    dst: STACK_POINTER,
                    a,
                    b,
                    wide: false,
                } if a == register(STACK_POINTER) => {
                    undo.push((
                        None,
                        Op::Scalar {
                            alu: Alu::Sub,
                            wide: false,
                            dst: STACK_POINTER,
                            a,
                            b,
                        },
                    ));
                }
                Op::Spill { src, slot } if mask.is_some() => {
                    undo.push((mask, Op::Reload { dst: src, slot }))
                }
                _ => {}
            }
        }
        for (mask, op) in undo.into_iter().rev() {
            if let Some(Op::SaveExec { alu, wide, src, .. }) = mask {
                self.run(Op::Scalar {
                    alu,
                    wide,
                    dst: EXEC,
                    a: src,
                    b: Operand::Register(EXEC),
                });
            }
            self.run(op);
            self.set(EXEC, true, |_, half| entry_mask[usize::from(half)].clone());
        }
    }
}

#[allow(clippy::cast_possible_truncation)] // Splitting is the point.
fn halves(value: u64) -> [u32; 2] {
    [value as u32, (value >> 32) as u32]
}
