//! Building a condition's tree, by precedence climbing.

use super::Fault;
use super::eval::Number;
use super::lex::Token;

const DEEPEST_NESTING: usize = 64;

/// C's binary operators, from the loosest to the tightest.
const LEVELS: [&[&str]; 10] = [
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    &["<", "<=", ">", ">="],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];

#[derive(Debug, Clone)]
pub(super) struct Node {
    /// The byte offset of the operator, name or number.
    pub at: usize,
    pub kind: Kind,
    /// A name with its members and subscripts, as written. A site records `p->x` under that.
    pub path: Option<String>,
}

impl Node {
    fn new(at: usize, kind: Kind) -> Self {
        let path = None;
        Self { at, kind, path }
    }
}

#[derive(Debug, Clone)]
pub(super) enum Kind {
    Number(Number),
    /// With whether it stood in backquotes.
    Name(String, bool),
    Member(Box<Node>, String),
    Element(Box<[Node; 2]>),
    Unary(&'static str, Box<Node>),
    Binary(&'static str, Box<[Node; 2]>),
    Choice(Box<[Node; 3]>),
}

pub(super) fn parse(text: &str, tokens: &[(usize, Token)]) -> Result<Node, Fault> {
    let mut parser = Parser {
        text,
        tokens,
        depth: 0,
    };
    let root = parser.choice()?;
    match parser.peek() {
        (_, Token::End) => Ok(root),
        (at, Token::Symbol(")")) => Err(Fault::new(at, "this `)` closes nothing")),
        (at, _) => Err(Fault::new(at, "expected an operator, such as `==` or `&&`")),
    }
}

struct Parser<'a> {
    /// What remains. The final [`Token::End`] is never taken.
    tokens: &'a [(usize, Token<'a>)],
    text: &'a str,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn peek(&self) -> (usize, Token<'a>) {
        self.tokens[0]
    }

    fn advance(&mut self) {
        self.tokens = &self.tokens[1..];
    }

    fn expect(&mut self, wanted: &str) -> Result<(), Fault> {
        match self.peek() {
            (_, Token::Symbol(symbol)) if symbol == wanted => {
                self.advance();
                Ok(())
            }
            (at, _) => Err(Fault::new(at, format!("expected `{wanted}`"))),
        }
    }

    fn nested(&mut self, rule: fn(&mut Self) -> Result<Node, Fault>) -> Result<Node, Fault> {
        if self.depth == DEEPEST_NESTING {
            return Err(too_deep(self.peek().0));
        }
        self.depth += 1;
        let node = rule(self);
        self.depth -= 1;
        node
    }

    fn choice(&mut self) -> Result<Node, Fault> {
        let test = self.binary(0)?;
        let (at, Token::Symbol("?")) = self.peek() else {
            return Ok(test);
        };
        self.advance();
        let yes = self.nested(Self::choice)?;
        self.expect(":")?;
        let no = self.nested(Self::choice)?;
        Ok(Node::new(at, Kind::Choice(Box::new([test, yes, no]))))
    }

    fn binary(&mut self, loosest: usize) -> Result<Node, Fault> {
        let mut left = self.operand()?;
        while let (at, Token::Symbol(symbol)) = self.peek()
            && let Some(level) =
                (loosest..LEVELS.len()).find(|&level| LEVELS[level].contains(&symbol))
        {
            self.advance();
            let right = self.binary(level + 1)?;
            left = Node::new(at, Kind::Binary(symbol, Box::new([left, right])));
        }
        Ok(left)
    }

    fn operand(&mut self) -> Result<Node, Fault> {
        let (at, token) = self.peek();
        if !matches!(token, Token::End) {
            self.advance();
        }
        let node = match token {
            Token::Number(number) => return Ok(Node::new(at, Kind::Number(number))),
            Token::Name(name) | Token::Quoted(name) => Node {
                at,
                kind: Kind::Name(name.to_owned(), matches!(token, Token::Quoted(_))),
                path: Some(name.to_owned()),
            },
            Token::Symbol(symbol @ ("!" | "~" | "-" | "+" | "*" | "&")) => {
                let operand = Box::new(self.nested(Self::operand)?);
                return Ok(Node::new(at, Kind::Unary(symbol, operand)));
            }
            Token::Symbol("(") => {
                let inner = self.nested(Self::choice)?;
                self.expect(")")?;
                inner
            }
            Token::Symbol(_) | Token::End => {
                return Err(Fault::new(at, "expected a name, a number or `(`"));
            }
        };
        self.selections(at, node)
    }

    /// Adds the members and subscripts that follow `node`, which starts `at`.
    fn selections(&mut self, at: usize, mut node: Node) -> Result<Node, Fault> {
        let mut count = 0;
        while let (joint, Token::Symbol(symbol @ ("." | "->" | "["))) = self.peek() {
            count += 1;
            if self.depth + count > DEEPEST_NESTING {
                return Err(too_deep(joint));
            }
            self.advance();
            let is_path = node.path.is_some();
            let kind = match (symbol, self.peek()) {
                ("[", _) => {
                    let index = self.nested(Self::choice)?;
                    self.expect("]")?;
                    Kind::Element(Box::new([node, index]))
                }
                (_, (_, Token::Name(member))) => {
                    self.advance();
                    Kind::Member(Box::new(node), member.to_owned())
                }
                (_, (at, _)) => return Err(Fault::new(at, "expected a member's name")),
            };
            let path = is_path.then(|| self.text[at..self.peek().0].trim_end().to_owned());
            node = Node { at, kind, path };
        }
        Ok(node)
    }
}

fn too_deep(at: usize) -> Fault {
    let message = format!("it nests too deeply; the limit is {DEEPEST_NESTING} levels");
    Fault::new(at, message)
}
