//! Random kernels that also compile for the host, where they print their variables at each mark.

use std::fmt::Write;

const SCALARS: [&str; 11] = [
    "int",
    "unsigned",
    "int",
    "long long",
    "unsigned long long",
    "short",
    "unsigned char",
    "signed char",
    "bool",
    "float",
    "double",
];

/// On the host, `SEE` prints one variable, and `MARK` ends the list for a stop, as `CALL` does for a caller.
const PRELUDE: &str = r#"#ifdef ON_HOST
extern "C" int printf(const char *, ...);
#define CALLED
#define INLINED
#define SEE(x) printf("%s %.21Lg\n", #x, (long double)(x));
#define CALL printf("call 0\n");
#define MARK printf("mark %d\n", __LINE__);
#else
#define CALLED __device__ __attribute__((noinline))
#define INLINED __device__ inline __attribute__((always_inline))
#define SEE(x)
#define CALL
#include <waveprobe.h>
#define MARK WAVEPROBE_SITE("mark");
#endif
typedef unsigned long long Wide;
struct Pair { int low; short narrow[2]; double real; unsigned bits : 5; int sign : 4; };
"#;

const ENDING: &str = r#"#ifdef ON_HOST
int main() { for (int item = 0; item < 40; item++) { printf("item %d\n", item); top(item, 12345); } }
#else
extern "C" __global__ void generated(Wide *out, int seed) {
  int item = blockIdx.x * blockDim.x + threadIdx.x;
  out[item] = top(item, seed);
}
#endif
"#;

pub struct Program {
    pub text: String,
    /// Of the variables that are in no inner block, which the compiler may drop whole.
    pub names: Vec<String>,
    state: u64,
    /// The scalars that are in scope: each one's expression and type.
    scope: Vec<(String, &'static str)>,
    /// The functions so far, with their parameters' types.
    functions: Vec<(String, [&'static str; 2])>,
    calls_left: usize,
    declared: usize,
}

impl Program {
    pub fn new(seed: u64) -> Self {
        let mut program = Self {
            text: PRELUDE.into(),
            names: Vec::new(),
            state: seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) | 1,
            scope: Vec::new(),
            functions: Vec::new(),
            calls_left: 0,
            declared: 0,
        };
        for (number, kind) in ["CALLED", "INLINED", "CALLED"].into_iter().enumerate() {
            let types = [program.scalar(), program.scalar()];
            program.function(kind, &format!("step{number}"), types);
        }
        program.function("INLINED", "top", ["int", "int"]);
        program.text += ENDING;
        program
    }

    fn below(&mut self, limit: usize) -> usize {
        self.state ^= self.state << 13;
        self.state ^= self.state >> 7;
        self.state ^= self.state << 17;
        usize::try_from(self.state >> 33).unwrap() % limit
    }

    fn scalar(&mut self) -> &'static str {
        SCALARS[self.below(SCALARS.len())]
    }

    fn line(&mut self, text: impl AsRef<str>) {
        writeln!(self.text, "{}", text.as_ref()).unwrap();
    }

    fn name(&mut self) -> String {
        self.declared += 1;
        format!("x{}", self.declared)
    }

    /// A variable as an integer. Every float here is small, so that converts exactly.
    fn operand(&mut self) -> String {
        let at = self.below(self.scope.len());
        match &self.scope[at] {
            (name, "float" | "double") => format!("(int){name}"),
            (name, _) => name.clone(),
        }
    }

    /// Nothing in it overflows or rounds.
    fn value(&mut self, ty: &str) -> String {
        let (a, b, k) = (self.operand(), self.operand(), self.below(29) + 2);
        let integer = match self.below(11) {
            0 => format!("(unsigned){a} * 2654435761u + {k}"),
            1 => format!("(Wide){a} * 0x9e3779b97f4a7c15ull + (Wide){b}"),
            2 => format!("(unsigned){a} - (unsigned){b}"),
            3 => format!("(int){a} >> {k}"),
            4 => format!("(int){a} / {k}"),
            5 => format!("(int){a} % {k}"),
            6 => format!("{a} ^ {b}"),
            7 => format!("(int){a} < {k}"),
            8 => format!("((unsigned){a} - {k}u) >> 1"),
            9 => format!("(unsigned){a} + {k}"),
            _ => a,
        };
        match ty {
            "float" | "double" => format!("({ty})(int)(({integer}) & 1023) * 0.25f"),
            "bool" => format!("(({integer}) & 2) != 0"),
            _ => format!("({ty})({integer})"),
        }
    }

    fn see(&mut self) {
        let all: Vec<_> = self
            .scope
            .iter()
            .map(|it| format!("SEE({})", it.0))
            .collect();
        self.line(all.join(" "));
    }

    fn mark(&mut self) {
        self.see();
        self.line("MARK");
    }

    /// One that may be assigned, which a loop's counter may not.
    fn target(&mut self) -> (String, &'static str) {
        loop {
            let at = self.below(self.scope.len());
            if self.scope[at].1 != "counter" {
                return self.scope[at].clone();
            }
        }
    }

    fn call(&mut self) {
        let Some((function, types)) = self
            .functions
            .last()
            .cloned()
            .filter(|_| self.calls_left > 0)
        else {
            return;
        };
        self.calls_left -= 1;
        let ([a, b], (target, ty)) = (types.map(|ty| self.value(ty)), self.target());
        self.see();
        self.line(format!(
            "CALL {target} = ({ty})({function}({a}, {b}) & 127);"
        ));
    }

    fn statement(&mut self, depth: usize) {
        match self.below(if depth < 2 { 12 } else { 9 }) {
            0..4 => {
                let ty = self.scalar();
                let (value, name) = (self.value(ty), self.name());
                self.line(format!("{ty} {name} = {value};"));
                self.scope.push((name, ty));
            }
            4 | 5 => {
                let (target, ty) = self.target();
                let value = self.value(ty);
                self.line(format!("{target} = {value};"));
            }
            6 => {
                let [a, b, c, d] = ["int", "short", "double", "unsigned"].map(|ty| self.value(ty));
                let name = self.name();
                self.line(format!(
                    "Pair {name} = {{{a}, {{{b}, 7}}, {c}, {d} & 31, -3}};"
                ));
                let members = [
                    ("low", "int"),
                    ("narrow[0]", "short"),
                    ("narrow[1]", "short"),
                    ("real", "double"),
                ];
                let fields = [("bits", "counter"), ("sign", "counter")];
                let all = members.into_iter().chain(fields);
                self.scope
                    .extend(all.map(|(member, ty)| (format!("{name}.{member}"), ty)));
            }
            7 => {
                let ty = self.scalar();
                let ([a, b, c], index, name) = (
                    [ty; 3].map(|ty| self.value(ty)),
                    self.operand(),
                    self.name(),
                );
                self.line(format!("{ty} {name}[3] = {{{a}, {b}, {c}}};"));
                if self.below(2) == 0 {
                    self.line(format!("{name}[(unsigned){index} % 3] = 1;"));
                }
                self.scope
                    .extend((0..3).map(|at| (format!("{name}[{at}]"), ty)));
            }
            8 => self.mark(),
            9 => self.call(),
            10 => {
                let test = self.operand();
                self.line(format!("if ({test} & 1) {{"));
                self.block(depth);
                self.line("} else {");
                self.block(depth);
                self.line("}");
            }
            _ => {
                let (count, name) = (self.operand(), self.name());
                let limit = self.name();
                self.line(format!("int {limit} = (unsigned){count} % 3;"));
                self.line(format!(
                    "for (int {name} = 0; {name} < {limit}; {name}++) {{"
                ));
                self.scope.extend([(limit, "counter"), (name, "counter")]);
                self.block(depth);
                self.scope.pop();
                self.line("}");
            }
        }
    }

    fn block(&mut self, depth: usize) {
        let outer = self.scope.len();
        (0..3).for_each(|_| self.statement(depth + 1));
        self.mark();
        self.scope.truncate(outer);
    }

    fn function(&mut self, kind: &str, name: &str, types: [&'static str; 2]) {
        let [a, b] = [self.name(), self.name()];
        self.line(format!(
            "{kind} Wide {name}({} {a}, {} {b}) {{",
            types[0], types[1]
        ));
        (self.scope, self.calls_left) = (vec![(a, types[0]), (b, types[1])], 2);
        (0..4).for_each(|_| self.statement(0));
        self.call();
        (0..4).for_each(|_| self.statement(0));
        self.mark();
        let whole = |it: &(String, _)| it.0.split(['.', '[']).next().unwrap().to_owned();
        self.names.extend(self.scope.iter().map(whole));
        self.names.dedup();
        // Some stay live to the end, and the others are dead at the last mark.
        let used: Vec<_> = (0..6)
            .map(|_| format!("(Wide){}", self.operand()))
            .collect();
        self.line(format!("return {};\n}}", used.join(" * 31 + ")));
        self.functions.push((name.to_owned(), types));
    }
}
