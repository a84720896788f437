//! Writes a random C++ program from a seed. See `programs/generated.h` for its operations.

use std::fmt::Write;

use crate::random::Random;

const INTEGERS: [&str; 10] = [
    "u8", "i8", "u16", "i16", "u32", "i32", "u32", "i32", "u64", "i64",
];
const REALS: [&str; 4] = ["f16", "f32", "f32", "f64"];

/// In a template, `T` is the result's type, `#` an expression of it, `~I` and `~R` an integer
/// and a real of any type, `~B` a condition, and `~N` a small constant.
#[rustfmt::skip]
const INTEGER_FORMS: &[&str] = &[
    "# + #", "# - #", "u64(#) * u64(#)", "# * # + #", "# & #", "# | #", "# ^ #", "# & (-1 - #)", "-#", "# + # + #",
    "quotient(#, #)", "modulo(#, #)", "# / (~N + 2)", "left(#, ~I)", "right(#, ~I)", "left(#, ~N) | #", "right(#, ~N) & ~N",
    "left(#, ~N) + #", "least(#, #)", "most(#, #)", "least(most(#, #), #)", "high(#, #)", "saturating_add(#, #)",
    "saturating_sub(#, #)", "~I", "~B", "~B ? # : #", "# + ~B", "whole<T>(f32(~R))", "whole<T>(f64(~R))", "bits(~R)",
    "__builtin_popcountl(#)", "__builtin_clzg(u32(#), 32)", "__builtin_ctzg(u64(#), 64)", "__builtin_bswap32(#)",
    "__builtin_bitreverse32(#)", "__builtin_rotateleft32(#, ~I)", "__builtin_rotateright64(#, ~N)",
    "(u32(#) & 0xffffff) * (u32(#) & 0xffffff)", "in[u32(~I) % WORDS]", "((const T *)in)[u32(~I) % WORDS]",
    "local[u32(~I) % 8]", "slice[u32(~I) % 4]",
];

#[rustfmt::skip]
const REAL_FORMS: &[&str] = &[
    "# + #", "# - #", "# * #", "-#", "__builtin_elementwise_abs(#)", "lesser(#, #)", "greater(#, #)",
    "lesser(greater(#, T(0)), T(1))", "__builtin_elementwise_copysign(#, tidy(#))", "__builtin_elementwise_floor(#)",
    "__builtin_elementwise_ceil(#)", "__builtin_elementwise_trunc(#)", "__builtin_elementwise_rint(#)", "~B ? # : #",
    "f32(~R)", "i16(~I)", "u8(~I)", "from<T>(~I)",
];

/// For single and double precision only: the compilers round these twice in half precision.
#[rustfmt::skip]
const WIDE_REAL_FORMS: &[&str] = &[
    "# / #", "__builtin_elementwise_fma(#, #, #)", "__builtin_elementwise_fma(-#, #, #)", "__builtin_elementwise_sqrt(#)", "~I", "~R",
];

#[rustfmt::skip]
const CONDITIONS: &[&str] = &["# < #", "# <= #", "# > #", "# >= #", "# == #", "# != #", "!(# < #)", "# < # && ~B", "# > # || ~B"];

/// Operations on two values at once.
const PACKED: &[&str] = &["a + b", "a - b.yx", "a * b", "a.yx * b.xx"];

struct Generator {
    random: Random,
    text: String,
    /// Leaves are the same in every thread, so that the scalar unit does the work.
    uniform: bool,
    loops: u32,
}

fn is_real(ty: &str) -> bool {
    ty.starts_with('f')
}

impl Generator {
    fn any_type(&mut self) -> &'static str {
        if self.random.one_in(3) {
            self.random.pick(&REALS)
        } else {
            self.random.pick(&INTEGERS)
        }
    }

    fn variable(&mut self, ty: &str) -> String {
        format!("{ty}_{}", self.random.below(3))
    }

    fn leaf(&mut self, ty: &str) -> String {
        match self.random.below(10) {
            0 if is_real(ty) => format!(
                "{ty}({})",
                self.random
                    .pick(&["0.5", "-1.0", "2.0", "4.0", "0.15915494", "3.25", "-1000.0"])
            ),
            0 => format!("{ty}({})", i64::from(self.random.below(100)) - 20),
            1 => format!(
                "from<{ty}>({:#x}ul)",
                self.random.next() >> self.random.pick(&[0, 32, 48])
            ),
            choice if self.uniform || choice == 2 => {
                format!("from<{ty}>(common[{}])", self.random.below(64))
            }
            _ => self.variable(ty),
        }
    }

    fn expression(&mut self, ty: &'static str, depth: u32) -> String {
        if depth == 0 || self.random.one_in(8) {
            return self.leaf(ty);
        }
        let forms = match ty {
            "f32" | "f64" if self.random.one_in(3) => WIDE_REAL_FORMS,
            _ if is_real(ty) => REAL_FORMS,
            _ => INTEGER_FORMS,
        };
        let form = self.random.pick(forms);
        format!("{ty}({})", self.fill(form, ty, depth - 1))
    }

    fn condition(&mut self, depth: u32) -> String {
        let ty = self.any_type();
        let form = match depth {
            0 => self.random.pick(&CONDITIONS[..7]),
            _ if !self.random.one_in(6) => self.random.pick(CONDITIONS),
            _ if is_real(ty) => self.random.pick(&[
                "__builtin_isnan(#)",
                "__builtin_isinf(#)",
                "__builtin_isnormal(#)",
            ]),
            _ => "overflows(#, #)",
        };
        format!("({})", self.fill(form, ty, depth.saturating_sub(1)))
    }

    fn fill(&mut self, form: &str, ty: &'static str, depth: u32) -> String {
        let (mut text, mut rest) = (String::new(), form.chars());
        while let Some(symbol) = rest.next() {
            text += &match (symbol, (symbol == '~').then(|| rest.next()).flatten()) {
                ('T', _) => ty.into(),
                ('#', _) => self.expression(ty, depth),
                (_, Some('B')) => self.condition(depth),
                (_, Some('N')) => self.random.below(40).to_string(),
                (_, Some(kind)) => {
                    let ty = self
                        .random
                        .pick(if kind == 'I' { &INTEGERS[..] } else { &REALS });
                    self.expression(ty, depth)
                }
                _ => symbol.into(),
            };
        }
        text
    }

    fn line(&mut self, form: &str, ty: &'static str) {
        let line = self.fill(form, ty, 2);
        writeln!(self.text, "{line}").unwrap();
    }

    fn block(&mut self, statements: u32, depth: u32) {
        (0..statements).for_each(|_| self.statement(depth));
    }

    fn nested(&mut self, opening: &str, depth: u32) {
        self.line(opening, "u32");
        self.block(2, depth - 1);
    }

    fn statement(&mut self, depth: u32) {
        self.uniform = self.random.one_in(5);
        let ty = self.any_type();
        let (first, second) = (self.variable(ty), self.variable(ty));
        match self.random.below(if depth == 0 { 12 } else { 16 }) {
            0 => self.line("local[# % 8] = ~I;", "u32"),
            1 => self.line("slice[# % 4] = ~I;", "u32"),
            2 => self.line(
                &format!("(({ty} *)(out + 48))[u32(~I) % 16] = tidy(#);"),
                ty,
            ),
            3 if self.loops > 0 => {
                let form = self.random.pick(&["if ~B break;", "if ~B continue;"]);
                self.line(form, ty);
            }
            4 => self.line(
                &format!("{first} = from<T>(callee(#, ~I, local, sum));"),
                ty,
            ),
            5 => {
                let (ty, operation) = (
                    self.random.pick(&["f16", "f32", "u16", "i16"]),
                    self.random.pick(PACKED),
                );
                let pairs = "pair<T> a = {#, #}, b = {#, #}";
                self.line(&format!("{{ {pairs}; a = {operation}; mix(sum, bits(T(a.x)) ^ bits(T(a.y)) << 32); }}"), ty);
            }
            12 | 13 => {
                self.nested("if ~B {", depth);
                self.nested("} else {", depth);
                self.line("}", ty);
            }
            14 => {
                self.loops += 1;
                self.nested("for (u32 turns = # % 5; turns-- > 0;) {", depth);
                self.loops -= 1;
                self.line("}", ty);
            }
            15 => {
                self.nested("switch (# % 5) { case 0:", depth);
                self.nested("case 1: case 4:", depth);
                self.nested("break; default:", depth);
                self.line("}", ty);
            }
            _ => {
                let value = self.expression(ty, 3);
                writeln!(
                    self.text,
                    "{first} = {value}; mix(sum, bits({first})); {second} = {first};"
                )
                .unwrap();
                // New input keeps values from sinking to zero or NaN.
                writeln!(
                    self.text,
                    "{first} = from<{ty}>(in[{}]);",
                    self.random.below(64)
                )
                .unwrap();
            }
        }
    }
}

/// The source of `PROGRAM(program_SEED)`.
pub fn program(seed: u64) -> String {
    let mut generator = Generator {
        random: Random(seed),
        text: String::new(),
        uniform: false,
        loops: 0,
    };
    let mut types: Vec<_> = [&INTEGERS[..], &REALS].concat();
    types.sort();
    types.dedup();
    let variables = types
        .iter()
        .flat_map(|ty| (0..3).map(move |index| (ty, format!("{ty}_{index}"))));
    let (mut start, mut end) = (String::new(), String::new());
    for (word, (ty, name)) in variables.enumerate() {
        writeln!(
            start,
            "{ty} {name} = from<{ty}>(in[{}]);",
            generator.random.below(64)
        )
        .unwrap();
        writeln!(end, "out[{}] = bits({name});", word + 1).unwrap();
    }
    generator.block(14, 2);
    format!(
        "PROGRAM(program_{seed}) {{
SHARED u32 shared[4 * BLOCK];
u32 *slice = shared + 4 * (id % BLOCK), local[8];
u64 sum = 0;
for (u32 i = 0; i < 8; i++) slice[i / 2] = local[i] = u32(in[i]);
{start}{}{end}out[0] = sum;
}}
",
        generator.text
    )
}
