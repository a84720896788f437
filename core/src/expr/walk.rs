//! Evaluating an expression's tree for one lane.

use std::convert::Infallible;
use std::fmt;

use super::Fault;
use super::eval::{Number, binary, unary};
use super::parse::{Kind, Node};
use crate::model::value::Value;

/// Why an expression has no value.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Trouble {
    /// The compiler kept no copy of it.
    OptimisedOut,
    /// It exists, but is out of reach.
    Unreadable(String),
    /// The expression makes no sense here.
    Wrong(String),
}

impl fmt::Display for Trouble {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OptimisedOut => f.write_str("optimised out"),
            Self::Unreadable(why) | Self::Wrong(why) => f.write_str(why),
        }
    }
}

pub(crate) enum Term<Object> {
    Number(Number),
    /// What a site recorded, or a register holds.
    Value(Value),
    /// Something of the program's, which has a type and a place, and has not been read yet.
    Object(Object),
}

/// Gives names and objects their meaning.
pub(crate) trait World {
    type Object;

    /// A value that is known by its whole path, such as `p->x`.
    fn recorded(&mut self, path: &str) -> Option<Value>;
    fn name(&mut self, name: &str, quoted: bool) -> Result<Term<Self::Object>, Trouble>;
    /// Follows a pointer first, so `.` and `->` are alike.
    fn member(&mut self, of: &Self::Object, name: &str) -> Result<Self::Object, Trouble>;
    fn element(&mut self, of: &Self::Object, index: i128) -> Result<Self::Object, Trouble>;
    fn address(&mut self, of: &Self::Object) -> Result<Self::Object, Trouble>;
    /// The size of what a pointer points to, or of an array's element.
    fn stride(&mut self, of: &Self::Object) -> Option<u64>;
    fn load(&mut self, object: &Self::Object) -> Result<Value, Trouble>;
}

/// A world of nothing but named values.
pub(super) struct Plain<'a>(pub &'a dyn Fn(&str) -> Option<Value>);

impl World for Plain<'_> {
    type Object = Infallible;

    fn recorded(&mut self, path: &str) -> Option<Value> {
        self.0(path)
    }

    fn name(&mut self, name: &str, _: bool) -> Result<Term<Infallible>, Trouble> {
        Err(Trouble::Wrong(format!(
            "`{name}` has no value at this stop"
        )))
    }

    fn member(&mut self, of: &Infallible, _: &str) -> Result<Infallible, Trouble> {
        match *of {}
    }

    fn element(&mut self, of: &Infallible, _: i128) -> Result<Infallible, Trouble> {
        match *of {}
    }

    fn address(&mut self, of: &Infallible) -> Result<Infallible, Trouble> {
        match *of {}
    }

    fn stride(&mut self, of: &Infallible) -> Option<u64> {
        match *of {}
    }

    fn load(&mut self, object: &Infallible) -> Result<Value, Trouble> {
        match *object {}
    }
}

pub(super) fn number(node: &Node, world: &mut impl World) -> Result<Number, Fault> {
    let (at, term) = (node.at, term(node, world)?);
    load(&term, world).map_err(|trouble| Fault { at, trouble })
}

fn load<W: World>(term: &Term<W::Object>, world: &mut W) -> Result<Number, Trouble> {
    match term {
        Term::Number(number) => Ok(*number),
        Term::Value(value) => Ok((*value).into()),
        Term::Object(object) => world.load(object).map(Number::from),
    }
}

fn integer(number: Number) -> Result<i128, Trouble> {
    match number {
        Number::Integer(value, _) => Ok(value),
        Number::Float(..) => Err(Trouble::Wrong("an index must be an integer".into())),
    }
}

/// A site's copy of a value has no type and no place, so this looks past it.
fn object<W: World>(node: &Node, world: &mut W) -> Result<W::Object, Fault> {
    match unrecorded(node, world)? {
        Term::Object(object) => Ok(object),
        _ => Err(Fault::new(
            node.at,
            "a plain number has no members, elements or address",
        )),
    }
}

pub(super) fn term<W: World>(node: &Node, world: &mut W) -> Result<Term<W::Object>, Fault> {
    match node.path.as_ref().and_then(|path| world.recorded(path)) {
        Some(value) => Ok(Term::Value(value)),
        None => unrecorded(node, world),
    }
}

fn unrecorded<W: World>(node: &Node, world: &mut W) -> Result<Term<W::Object>, Fault> {
    let result = match &node.kind {
        Kind::Binary(symbol, pair) => return operation(node.at, symbol, pair, world),
        Kind::Choice(parts) => {
            let is_true = number(&parts[0], world)?.is_true();
            return term(&parts[if is_true { 1 } else { 2 }], world);
        }
        _ => operand(node, world)?,
    };
    let at = node.at;
    result.map_err(|trouble| Fault { at, trouble })
}

/// The outer error is an operand's; the inner one is this node's own.
fn operand<W: World>(
    node: &Node,
    world: &mut W,
) -> Result<Result<Term<W::Object>, Trouble>, Fault> {
    let selected = match &node.kind {
        Kind::Number(number) => return Ok(Ok(Term::Number(*number))),
        Kind::Name(name, quoted) => return Ok(world.name(name, *quoted)),
        Kind::Member(of, name) => {
            let of = object(of, world)?;
            world.member(&of, name)
        }
        Kind::Element(pair) => {
            let (of, index) = (object(&pair[0], world)?, number(&pair[1], world)?);
            integer(index).and_then(|index| world.element(&of, index))
        }
        Kind::Unary(symbol @ ("*" | "&"), of) => match (*symbol, object(of, world)?) {
            ("*", of) => world.element(&of, 0),
            (_, of) => world.address(&of),
        },
        Kind::Unary(symbol, of) => {
            let result = unary(symbol, number(of, world)?);
            return Ok(result.map(Term::Number).map_err(Trouble::Wrong));
        }
        Kind::Binary(..) | Kind::Choice(_) => return unrecorded(node, world).map(Ok),
    };
    Ok(selected.map(Term::Object))
}

fn operation<W: World>(
    at: usize,
    symbol: &str,
    pair: &[Node; 2],
    world: &mut W,
) -> Result<Term<W::Object>, Fault> {
    if let "&&" | "||" = symbol {
        let first = number(&pair[0], world)?.is_true();
        let is_decided = first == (symbol == "||");
        let result = if is_decided {
            first
        } else {
            number(&pair[1], world)?.is_true()
        };
        return Ok(Term::Number(result.into()));
    }
    let (left, right) = (term(&pair[0], world)?, term(&pair[1], world)?);
    combine(symbol, &left, &right, world).map_err(|trouble| Fault { at, trouble })
}

/// As in C, sums and differences of pointers count in elements.
fn combine<W: World>(
    symbol: &str,
    left: &Term<W::Object>,
    right: &Term<W::Object>,
    world: &mut W,
) -> Result<Term<W::Object>, Trouble> {
    let strides = [left, right].map(|term| match term {
        Term::Object(object) if matches!(symbol, "+" | "-") => world.stride(object),
        _ => None,
    });
    if let (Term::Object(pointer), count, [Some(_), None], _)
    | (count, Term::Object(pointer), [None, Some(_)], "+") = (left, right, strides, symbol)
    {
        let count = integer(load(count, world)?)?;
        let count = if symbol == "-" {
            count.saturating_neg()
        } else {
            count
        };
        let element = world.element(pointer, count)?;
        return world.address(&element).map(Term::Object);
    }
    let mut result = binary(symbol, load(left, world)?, load(right, world)?);
    if let ([Some(stride), Some(_)], "-") = (strides, symbol) {
        result = result.and_then(|bytes| binary("/", bytes, Number::Integer(stride.into(), None)));
    }
    result.map(Term::Number).map_err(Trouble::Wrong)
}
