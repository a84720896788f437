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
}

#[derive(Debug, Clone)]
pub(super) enum Kind {
    Number(Number),
    /// An index into the condition's names.
    Name(usize),
    Unary(&'static str, Box<Node>),
    Binary(&'static str, Box<[Node; 2]>),
    Choice(Box<[Node; 3]>),
}

/// Returns the tree, and each name with its first position.
pub(super) fn parse(tokens: &[(usize, Token)]) -> Result<(Node, Vec<(String, usize)>), Fault> {
    let mut parser = Parser {
        tokens,
        names: Vec::new(),
        depth: 0,
    };
    let root = parser.choice()?;
    match parser.peek() {
        (_, Token::End) => Ok((root, parser.names)),
        (at, Token::Symbol(")")) => Err(Fault::new(at, "this `)` closes nothing")),
        (at, _) => Err(Fault::new(at, "expected an operator, such as `==` or `&&`")),
    }
}

struct Parser<'a> {
    /// What remains. The final [`Token::End`] is never taken.
    tokens: &'a [(usize, Token<'a>)],
    names: Vec<(String, usize)>,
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
            return Err(Fault::new(
                self.peek().0,
                format!("it nests too deeply; the limit is {DEEPEST_NESTING} levels"),
            ));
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
        Ok(Node {
            at,
            kind: Kind::Choice(Box::new([test, yes, no])),
        })
    }

    fn binary(&mut self, loosest: usize) -> Result<Node, Fault> {
        let mut left = self.operand()?;
        while let (at, Token::Symbol(symbol)) = self.peek()
            && let Some(level) =
                (loosest..LEVELS.len()).find(|&level| LEVELS[level].contains(&symbol))
        {
            self.advance();
            let right = self.binary(level + 1)?;
            left = Node {
                at,
                kind: Kind::Binary(symbol, Box::new([left, right])),
            };
        }
        Ok(left)
    }

    fn operand(&mut self) -> Result<Node, Fault> {
        let (at, token) = self.peek();
        if !matches!(token, Token::End) {
            self.advance();
        }
        let kind = match token {
            Token::Number(number) => Kind::Number(number),
            Token::Name(name) => Kind::Name(
                self.names
                    .iter()
                    .position(|known| known.0 == name)
                    .unwrap_or_else(|| {
                        self.names.push((name.to_owned(), at));
                        self.names.len() - 1
                    }),
            ),
            Token::Symbol(symbol @ ("!" | "~" | "-" | "+")) => {
                Kind::Unary(symbol, Box::new(self.nested(Self::operand)?))
            }
            Token::Symbol("(") => {
                let inner = self.nested(Self::choice)?;
                self.expect(")")?;
                return Ok(inner);
            }
            Token::Symbol(_) | Token::End => {
                return Err(Fault::new(at, "expected a name, a number or `(`"));
            }
        };
        Ok(Node { at, kind })
    }
}
