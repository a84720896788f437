//! What a name means in a [`View`]'s frame.

use std::rc::Rc;
use std::sync::Arc;

use super::frame::unreadable;
use super::location::Storage;
use super::object::Object;
use super::scope::{Declared, Scope};
use super::types::Type;
use super::view::{Frame, Precedence, View};
use super::{HIP_NAMES, Intrinsic};
use crate::code::{CodeObject, names};
use crate::expr::{Term, Trouble, World};
use crate::model::value::Value;

pub(super) enum Found {
    /// With the variable's position in its scope.
    Local(Frame, usize),
    AtEntry(Frame, usize),
    Global(Declared),
    Intrinsic,
}

impl View<'_> {
    fn local(&self, frame: Frame, name: &str, is_ahead: bool) -> Option<Found> {
        let mut variables = self.scope(frame).variables.iter();
        let at = variables.position(|it| it.name == name && it.is_ahead == is_ahead)?;
        Some(Found::Local(frame, at))
    }

    fn global(&self, name: &str) -> Result<Option<Found>, Trouble> {
        let Some(index) = self.code.and_then(CodeObject::index) else {
            return Ok(None);
        };
        // The function's own classes and namespaces come first, from the innermost.
        let frame = self.frames.get(self.selected);
        let function = frame.map_or("", |&it| &self.scope(it).function);
        let enclosing = function.rmatch_indices("::").map(|(at, _)| &function[..at]);
        let mut nearer = enclosing.map(|scope| index.globals(&format!("{scope}::{name}")));
        let all = match name.strip_prefix("::") {
            Some(whole) => Vec::from_iter(
                index
                    .globals(whole)
                    .into_iter()
                    .filter(|it| it.name == whole),
            ),
            None => (nearer.find(|found| !found.is_empty())).unwrap_or_else(|| index.globals(name)),
        };
        if all.iter().any(|it| it.name != all[0].name) {
            let names = names::listing(all.iter().map(|it| &it.name));
            return Err(Trouble::Wrong(format!("`{name}` could be any of {names}")));
        }
        // Several files may each have a static one.
        let unit = self
            .frames
            .get(self.selected)
            .and_then(|&frame| self.scope(frame).entry);
        let own = all.iter().find(|it| Some(it.id.0) == unit.map(|id| id.0));
        let die = own.or(all.first()).and_then(|it| index.die(it.id));
        Ok(die.map(|die| Found::Global(Declared::at(&die, None, 0))))
    }

    /// As C++ would find the name; failing that, in the callers.
    pub(super) fn find(&mut self, name: &str, quoted: bool) -> Result<Found, Trouble> {
        let is_gpus = !quoted
            && self
                .wave
                .intrinsic(name.trim_start_matches('$'), self.lane)
                .is_some();
        let is_hips = HIP_NAMES.contains(&name);
        if is_gpus && (name.starts_with('$') || (self.precedence == Precedence::Gpu && !is_hips)) {
            return Ok(Found::Intrinsic);
        }
        let outward = || self.frames.iter().copied().skip(self.selected);
        if let Some(name) = name.strip_suffix("@entry") {
            let kernel = self
                .frames
                .last()
                .and_then(|&frame| self.local(frame, name, false));
            return match kernel {
                Some(Found::Local(frame, at))
                    if self.scope(frame).variables[at].position.is_some() =>
                {
                    Ok(Found::AtEntry(frame, at))
                }
                _ => Err(Trouble::Wrong(format!(
                    "the kernel has no parameter `{name}`"
                ))),
            };
        }
        if let Some((function, name)) = name.rsplit_once("::") {
            let is_named = |frame: &Frame| {
                let whole = &self.scope(*frame).function;
                let plain = whole.split('<').next().unwrap_or(whole);
                plain
                    .strip_suffix(function)
                    .is_some_and(|it| it.is_empty() || it.ends_with("::"))
            };
            if let Some(found) = outward()
                .filter(is_named)
                .find_map(|it| self.local(it, name, false))
            {
                return Ok(found);
            }
        }
        let here = outward().next();
        if let Some(found) = here.and_then(|frame| self.local(frame, name, false)) {
            return Ok(found);
        }
        let global = if is_hips {
            Some(Found::Intrinsic)
        } else {
            self.global(name)?
        };
        let callers = || outward().filter(|&frame| !self.scope(frame).is_library);
        let found = global
            .or_else(|| here.and_then(|frame| self.local(frame, name, true)))
            .or(is_gpus.then_some(Found::Intrinsic))
            .or_else(|| callers().find_map(|frame| self.local(frame, name, false)))
            .or_else(|| callers().find_map(|frame| self.local(frame, name, true)));
        found.ok_or_else(|| {
            let has_variables = self.code.is_some_and(CodeObject::describes_variables);
            Trouble::Wrong(match has_variables {
                true => format!("no variable `{name}` is in scope"),
                false => format!(
                    "`{name}` is unknown, and the code describes no variables; compile it with -g"
                ),
            })
        })
    }

    /// A member of `this`, or something that a lambda has captured.
    fn through_this(&mut self, name: &str) -> Option<Object> {
        let found = self.local(*self.frames.get(self.selected)?, "this", false)?;
        let this = self.object(&found)?;
        self.member(&this, name).ok()
    }

    /// `None` for an intrinsic.
    pub(super) fn object(&mut self, found: &Found) -> Option<Object> {
        let index = self.code.and_then(CodeObject::index);
        let (frame, at) = match found {
            Found::Local(frame, at) | Found::AtEntry(frame, at) => (*frame, *at),
            Found::Global(variable) => {
                let location =
                    self.in_call(0, |lane| lane.locate(variable, &Scope::default(), false));
                return Some(Object::new(Arc::clone(&variable.ty), location, 0));
            }
            Found::Intrinsic => return None,
        };
        let scopes = Arc::clone(&self.calls[frame.depth].1);
        let (scope, is_outermost) = (&scopes[frame.scope], frame.scope + 1 == scopes.len());
        let variable = &scope.variables[at];
        // What a pointer or a reference leads to depends on its value.
        let is_place = self.wants_place && !variable.ty.has_address();
        Some(self.in_call(frame.depth, |lane| {
            let location = match found {
                Found::AtEntry(..) => (lane.at_entry(variable, scope))
                    .unwrap_or_else(|| unreadable("the launch's arguments are not known").into()),
                _ if is_place
                    && is_outermost
                    && let Some(slot) = lane.kernel_slot(variable) =>
                {
                    slot
                }
                _ => lane.locate(variable, scope, is_outermost),
            };
            Object::new(Arc::clone(&variable.ty), location, frame.depth).referent(index, lane)
        }))
    }
}

impl World for View<'_> {
    type Object = Object;

    fn recorded(&mut self, path: &str) -> Option<Value> {
        self.wave
            .recorded(path, self.lane)
            .filter(|_| self.has_site)
    }

    fn name(&mut self, name: &str, quoted: bool) -> Result<Term<Object>, Trouble> {
        let found = self.found[usize::from(quoted)]
            .get(name)
            .cloned()
            .unwrap_or_else(|| {
                let found = self.find(name, quoted).map(Rc::new);
                self.found[usize::from(quoted)].insert(name.to_owned(), found.clone());
                found
            });
        let here = self
            .frames
            .get(self.selected)
            .map(|frame| (frame.depth, frame.scope));
        let is_nearer = found.as_deref().is_ok_and(|found| match found {
            Found::Local(frame, _) => Some((frame.depth, frame.scope)) == here,
            Found::Global(_) => false,
            Found::AtEntry(..) | Found::Intrinsic => true,
        });
        if !is_nearer && let Some(member) = self.through_this(name) {
            return Ok(Term::Object(member));
        }
        self.is_unknown |= found.is_err();
        if let Some(object) = self.object(&*found?) {
            return Ok(Term::Object(object));
        }
        let intrinsic = self.wave.intrinsic(name.trim_start_matches('$'), self.lane);
        Ok(
            match intrinsic
                .ok_or(Trouble::OptimisedOut)?
                .map_err(unreadable)?
            {
                Intrinsic::Value(value) => Term::Value(value),
                Intrinsic::Triple(all) => {
                    let bytes = Storage::Bytes(all.map(u32::to_le_bytes).as_flattened().into());
                    let ty = Arc::clone(self.dim3.get_or_insert_with(Type::dim3));
                    Term::Object(Object::new(ty, bytes.into(), 0))
                }
            },
        )
    }

    fn member(&mut self, of: &Object, name: &str) -> Result<Object, Trouble> {
        let index = self.code.and_then(CodeObject::index);
        self.in_call(of.depth, |lane| of.member(name, index, lane))
    }

    fn element(&mut self, of: &Object, number: i128) -> Result<Object, Trouble> {
        let index = self.code.and_then(CodeObject::index);
        self.in_call(of.depth, |lane| of.element(number, index, lane))
    }

    fn address(&mut self, of: &Object) -> Result<Object, Trouble> {
        self.in_call(of.depth, |lane| of.address(lane))
    }

    fn stride(&mut self, of: &Object) -> Option<u64> {
        self.element(of, 0).ok().map(|first| first.ty.size)
    }

    fn load(&mut self, object: &Object) -> Result<Value, Trouble> {
        self.in_call(object.depth, |lane| object.load(lane))
    }
}
