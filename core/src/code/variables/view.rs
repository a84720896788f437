//! A stopped wave as its source sees it, from one of its frames.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use super::frame::{Call, CallLane, unreadable};
use super::location::{Memory, Storage};
use super::lookup::Found;
use super::object::{Object, encode};
use super::scope::{Scope, Scopes};
use super::types::{Kind, Type};
use super::{Inspected, convention};
use crate::code::CodeObject;
use crate::expr::{Condition, Term, Trouble};
use crate::model::value::{ScalarType, Value};
use crate::model::variable::{Datum, Variable};
use crate::{Error, Result};

/// How many scalars of one variable are read: if it is named, and if it is only one of the locals.
const MOST_NAMED: usize = 1024;
const MOST_LISTED: usize = 64;

/// Who has a name such as `lane` or `v0`, which both the GPU and the source may use.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Precedence {
    Source,
    Gpu,
}

/// What a function returns, noted while it is still on the stack.
#[derive(Debug, Clone)]
pub struct Returns {
    function: String,
    ty: Arc<Type>,
    /// Whether the compiler has changed how it is called.
    is_changed: bool,
}

/// The memory that an expression names.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Extent {
    pub memory: Memory,
    pub address: u64,
    pub size: u64,
    /// What it is, or is an array of.
    pub scalar: Option<ScalarType>,
    /// How many calls out it was found.
    pub depth: usize,
}

/// One function of the backtrace: how many calls out it is, and which of the scopes there.
#[derive(Clone, Copy)]
pub(super) struct Frame {
    pub depth: usize,
    pub scope: usize,
}

pub struct View<'a> {
    /// `None` if the wave is in no code that can be read.
    pub(super) code: Option<&'a CodeObject>,
    pub(super) wave: &'a mut dyn Inspected,
    /// For each call: its pc, its scopes, and its frame once that has been needed.
    pub(super) calls: Vec<(u64, Scopes, Option<Rc<Call<'a>>>)>,
    pub(super) frames: Vec<Frame>,
    /// An index into `frames`.
    pub(super) selected: usize,
    pub(super) precedence: Precedence,
    /// Whether what a site has recorded counts.
    pub(super) has_site: bool,
    /// Whether a name has not been found.
    pub(super) is_unknown: bool,
    /// Whether only an address is wanted, so that a variable need not be set yet.
    pub(super) wants_place: bool,
    exec: u64,
    pub(super) lane: u32,
    /// What each name has turned out to be: as it stands, and in backquotes.
    pub(super) found: [HashMap<String, Result<Rc<Found>, Trouble>>; 2],
    pub(super) dim3: Option<Arc<Type>>,
}

impl<'a> View<'a> {
    /// `calls` is the backtrace. It starts in the innermost frame that is the user's.
    pub fn new(
        code: Option<&'a CodeObject>,
        wave: &'a mut dyn Inspected,
        calls: &[u64],
    ) -> Result<Self> {
        let pc = wave.pc().wrapping_sub(wave.load_bias());
        let call = |(depth, &address): (usize, &u64)| {
            // After a fault the scope is the last instruction's, but the registers have moved on.
            let pc = if depth == 0 && pc.wrapping_sub(address) == 1 {
                pc
            } else {
                address
            };
            Some((pc, code?.scopes(address, pc), None))
        };
        let calls: Vec<_> = calls.iter().enumerate().filter_map(call).collect();
        let frames = calls.iter().enumerate();
        let frames = frames
            .flat_map(|(depth, call)| (0..call.1.len()).map(move |scope| Frame { depth, scope }));
        let mut view = Self {
            code,
            exec: wave.exec()?,
            wave,
            frames: frames.collect(),
            calls,
            selected: 0,
            precedence: Precedence::Source,
            has_site: true,
            is_unknown: false,
            wants_place: false,
            lane: 0,
            found: Default::default(),
            dim3: None,
        };
        let is_users = |frame: &Frame| !view.scope(*frame).is_library;
        view.selected = view.frames.iter().position(is_users).unwrap_or(0);
        Ok(view)
    }

    /// Selects a frame by its number in the backtrace.
    pub fn in_frame(mut self, number: usize) -> Result<Self> {
        let count = self.frames.len().max(1);
        if number >= count {
            return Err(Error::input(format!(
                "there is no frame {number}: the backtrace has {count}"
            )));
        }
        (self.has_site, self.selected) = (number <= self.selected, number);
        Ok(self)
    }

    /// Moves out to the first of the user's frames that has variables, if one has.
    pub fn with_locals(mut self) -> Self {
        let has_any = |&at: &usize| {
            let scope = self.scope(self.frames[at]);
            !scope.is_library && !scope.variables.is_empty()
        };
        self.selected = (self.selected..self.frames.len())
            .find(has_any)
            .unwrap_or(self.selected);
        self
    }

    pub fn with(mut self, precedence: Precedence) -> Self {
        self.precedence = precedence;
        self
    }

    pub(super) fn scope(&self, frame: Frame) -> &Scope {
        &self.calls[frame.depth].1[frame.scope]
    }

    fn is_kernel(&self, frame: Frame) -> bool {
        let (pc, scopes, _) = &self.calls[frame.depth];
        frame.scope + 1 == scopes.len()
            && self.code.is_some_and(|code| code.kernel_at(*pc).is_some())
    }

    /// Whether `name` here means a parameter of the kernel.
    pub fn is_kernel_parameter(&mut self, name: &str) -> bool {
        matches!(self.find(name, false), Ok(Found::Local(frame, at))
            if self.is_kernel(frame) && self.scope(frame).variables[at].position.is_some())
    }

    fn active(&self) -> impl Iterator<Item = u32> + use<> {
        let exec = self.exec;
        (0..self.wave.lanes().min(64)).filter(move |lane| exec >> lane & 1 == 1)
    }

    /// Runs `job` on the present lane of the frame that is `depth` calls out.
    pub(super) fn in_call<T>(&mut self, depth: usize, job: impl FnOnce(&mut CallLane) -> T) -> T {
        let call = match (self.code, self.calls.get_mut(depth)) {
            (Some(code), Some((pc, _, call))) => Rc::clone(
                call.get_or_insert_with(|| Rc::new(Call::new(code, self.wave, depth, *pc))),
            ),
            _ => Rc::default(),
        };
        job(&mut CallLane {
            call: &call,
            wave: self.wave,
            lane: self.lane,
        })
    }

    /// Reads what `term_of` gives for each active lane. It fails if that makes sense in none.
    fn read(
        &mut self,
        name: &str,
        most: usize,
        term_of: impl Fn(&mut Self) -> Result<Term<Object>, Trouble>,
    ) -> Result<Variable> {
        let mut variable = Variable {
            name: name.to_owned(),
            type_name: String::new(),
            is_argument: false,
            lanes: vec![None; self.wave.lanes().min(64) as usize],
        };
        let (mut refusal, mut has_meaning) = (None, false);
        // What all lanes share is read once.
        let mut common: Option<(Object, Datum)> = None;
        for lane in self.active() {
            self.lane = lane;
            let term = term_of(self);
            match &term {
                Err(Trouble::Wrong(why)) => drop(refusal.get_or_insert_with(|| why.clone())),
                _ => has_meaning = true,
            }
            variable.lanes[lane as usize] = Some(match (term, &common) {
                (Err(trouble), _) => trouble.into(),
                (Ok(Term::Value(value)), _) => Datum::Scalar(value),
                (Ok(Term::Number(number)), _) => number.value().map_or_else(
                    || unreadable("it needs more than 64 bits").into(),
                    Datum::Scalar,
                ),
                (Ok(Term::Object(object)), Some((last, datum)))
                    if last.location == object.location && Arc::ptr_eq(&last.ty, &object.ty) =>
                {
                    datum.clone()
                }
                (Ok(Term::Object(object)), _) => {
                    if variable.type_name.is_empty() {
                        variable.type_name.clone_from(&object.ty.name);
                    }
                    let datum =
                        self.in_call(object.depth, |lane| object.datum(&mut { most }, lane));
                    if let Storage::Memory(Memory::Global | Memory::Local, _) =
                        object.location.storage
                    {
                        common = Some((object, datum.clone()));
                    }
                    datum
                }
            });
        }
        refusal
            .filter(|_| !has_meaning)
            .map_or(Ok(variable), |why| Err(Error::input(why)))
    }

    pub fn evaluate(&mut self, expression: &Condition) -> Result<Variable> {
        self.read(expression.text().trim(), MOST_NAMED, |view| {
            expression.evaluate(view)
        })
    }

    /// The lanes in which the condition holds, and what first kept it from being evaluated.
    pub fn matching(&mut self, condition: &Condition) -> (u64, Option<String>) {
        let (mut mask, mut why_not) = (0, None);
        for lane in self.active() {
            self.lane = lane;
            self.is_unknown = false;
            match condition.number(self) {
                Ok(number) => mask |= u64::from(number.is_true()) << lane,
                Err(Trouble::OptimisedOut) => {
                    let why = "a variable in it is optimised out; NAME@entry is what a kernel was launched with";
                    why_not.get_or_insert_with(|| why.to_owned());
                }
                Err(Trouble::Unreadable(why)) => why_not = why_not.or(Some(why)),
                // One condition may serve several sites, which each have names of their own.
                Err(Trouble::Wrong(_)) if self.is_unknown => {}
                Err(Trouble::Wrong(why)) => why_not = why_not.or(Some(why)),
            }
        }
        (mask, why_not)
    }

    /// The frame's parameters, and then its locals by line. A kernel's parameter that is gone is
    /// followed by the value that it was launched with.
    pub fn locals(&mut self) -> Result<Vec<Variable>> {
        let Some(&frame) = self.frames.get(self.selected) else {
            return Ok(Vec::new());
        };
        let scopes = Arc::clone(&self.calls[frame.depth].1);
        let mut seen = HashSet::from([""]);
        let all = scopes[frame.scope].variables.iter().enumerate();
        let mut listed: Vec<_> = all
            .filter(|(_, it)| !it.is_ahead && seen.insert(&it.name))
            .collect();
        listed.sort_by_key(|(_, it)| (it.position.unwrap_or(usize::MAX), it.line));
        let is_kernel = self.is_kernel(frame);
        let mut variables = Vec::new();
        for (at, declared) in listed {
            let is_argument = declared.position.is_some();
            let mut read = |name: &str, found: Found| {
                let term = |view: &mut Self| {
                    view.object(&found)
                        .map(Term::Object)
                        .ok_or(Trouble::OptimisedOut)
                };
                self.read(name, MOST_LISTED, term)
                    .map(|it| Variable { is_argument, ..it })
            };
            let variable = read(&declared.name, Found::Local(frame, at))?;
            let is_gone = variable.is_optimised_out();
            variables.push(variable);
            if is_gone && is_argument && is_kernel {
                variables.push(read(
                    &format!("{}@entry", declared.name),
                    Found::AtEntry(frame, at),
                )?);
            }
        }
        Ok(variables)
    }

    /// Selects the lane, and evaluates an expression there to what it names rather than to a value.
    fn named(
        &mut self,
        expression: &Condition,
        lane: usize,
    ) -> Result<Result<Term<Object>, Trouble>> {
        let lanes = self.wave.lanes();
        let lane = u32::try_from(lane).ok().filter(|&lane| lane < lanes);
        self.lane = lane.ok_or_else(|| Error::input(format!("the wave has {lanes} lanes")))?;
        let has_site = std::mem::replace(&mut self.has_site, false);
        let term = expression.evaluate(self);
        self.has_site = has_site;
        Ok(term)
    }

    /// Sets a variable, a part of one, memory or a register, in one lane.
    pub fn assign(&mut self, target: &Condition, value: &Condition, lane: usize) -> Result<()> {
        let named = self.named(target, lane)?;
        let stored = named.and_then(|term| match (term, value.number(self)?) {
            (Term::Object(object), number) => {
                self.in_call(object.depth, |lane| object.store(number, lane))
            }
            (Term::Value(old), number) if target.root_name() == Some(target.text().trim()) => {
                let name = target.text().trim().trim_start_matches('$');
                let (scalar, width) = match (old, number) {
                    (Value::Address(_), _) => (ScalarType::U64, 64),
                    (_, crate::expr::Number::Float(..)) => (ScalarType::F32, 32),
                    _ => (ScalarType::U32, 32),
                };
                let bits = encode(number, scalar, width)
                    .ok_or_else(|| unreadable("it cannot hold that value"))?;
                self.wave
                    .set_register(name, self.lane, bits)
                    .map_err(unreadable)
            }
            _ => Err(unreadable("it is no variable and no register")),
        });
        stored.map_err(|why| Error::input(format!("cannot set {target}: {why}")))
    }

    /// The memory that an expression names in one lane.
    pub fn extent(&mut self, expression: &Condition, lane: usize) -> Result<Extent> {
        self.wants_place = true;
        let named = self.named(expression, lane);
        self.wants_place = false;
        let extent = named?.and_then(|term| {
            let Term::Object(object) = term else {
                return Err(unreadable("it is not in memory"));
            };
            let (memory, address) = object.place()?;
            let elements = std::iter::successors(Some(&object.ty), |ty| match &ty.kind {
                Kind::Array(element, _) => Some(element),
                _ => None,
            });
            Ok(Extent {
                memory,
                address,
                size: object.ty.size,
                depth: object.depth,
                scalar: elements.last().and_then(|ty| ty.scalar()),
            })
        });
        extent.map_err(|why| Error::input(why.to_string()))
    }

    /// `None` if the frame's function returns nothing, is inlined, or is not described.
    pub fn returns(&self) -> Option<Returns> {
        let scope = self.scope(*self.frames.get(self.selected)?);
        let function = self.code?.index()?.die(scope.entry?)?;
        let is_called = function.tag() == gimli::DW_TAG_subprogram;
        (is_called && function.has(gimli::DW_AT_type)).then(|| Returns {
            function: scope.function.clone(),
            ty: function.ty(),
            is_changed: function.number(gimli::DW_AT_calling_convention)
                == Some(gimli::DW_CC_nocall.0.into()),
        })
    }

    /// The result of a function from which the wave has just come back.
    pub fn returned(&mut self, returns: &Returns) -> Result<Variable> {
        let index = self.code.and_then(CodeObject::index);
        self.read(&returns.function, MOST_NAMED, |view| {
            let location = match returns.is_changed {
                true => Storage::Undefined.into(),
                false => convention::result(&returns.ty, view.lane),
            };
            let object = Object::new(Arc::clone(&returns.ty), location, 0);
            Ok(Term::Object(
                view.in_call(0, |lane| object.referent(index, lane)),
            ))
        })
    }
}
