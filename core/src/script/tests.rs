use std::time::Duration;

use proptest::prelude::*;

use super::references::{Part, Reference, replace};
use super::*;
use crate::model::value::ScalarType;

fn command(text: &str) -> Command {
    Line::parse(1, text).unwrap().unwrap().command
}

fn any_expression() -> impl Strategy<Value = String> {
    let leaf = prop_oneof![
        "[a-z]_[a-z0-9]{0,4}(\\.x|\\[[0-9]\\])?",
        "\\$([a-z]{1,5})?",
        any::<u32>().prop_map(|number| number.to_string()),
    ];
    leaf.prop_recursive(3, 12, 2, |inner| {
        (inner.clone(), "==|!=|<=|>=|\\+|&&|<<", inner)
            .prop_map(|(left, operator, right)| format!("({left} {operator} {right})"))
    })
}

/// A line, and what it means.
fn any_command() -> impl Strategy<Value = (String, Command)> {
    let breakpoint = ("[a-z]{3,8}\\.hip:[1-9]", any_expression(), any::<bool>());
    prop_oneof![
        breakpoint.prop_map(|(at, test, once)| (
            format!("{}break {at} if {test}", if once { "t" } else { "" }),
            Command::Break {
                location: at.parse().ok(),
                condition: Some(test),
                once
            }
        )),
        any_expression().prop_map(|it| (format!("expect {it}"), Command::Expect(it))),
        "[ -\\[\\]-~é]*".prop_map(|it| (
            format!("expect {}", serde_json::json!(it)),
            Command::ExpectText(it)
        )),
        (any_expression(), any_expression())
            .prop_map(|(to, it)| (format!("set var {to} = {it}"), Command::Set(to, it))),
        (1..1000_u32).prop_map(|n| (format!("si {n}"), Command::Step(Stride::Instruction, n))),
        (0..9999_u64).prop_map(|n| (
            format!("hold {n}ms"),
            Command::Hold(Duration::from_millis(n))
        )),
        (prop::option::of(0..8_usize), any::<[u32; 3]>(), 0..16_u32).prop_map(
            |(gpu, workgroup, number)| {
                let name = WaveName {
                    gpu,
                    workgroup,
                    number,
                };
                (format!("wave {name}"), Command::Wave(Some(name)))
            }
        ),
        (1..999_usize, any_expression()).prop_map(|(count, expression)| (
            format!("x/{count}dh local#{expression}"),
            Command::Examine {
                count,
                element: ScalarType::I16,
                format: Format::Natural,
                address: Address {
                    segment: Segment::Local,
                    expression
                }
            }
        )),
    ]
}

proptest! {
    #[test]
    fn layout_and_comments_change_no_meaning(
        lines in prop::collection::vec((any_command(), "[ \t]{0,3}", "([ \t]#[ -~]*)?"), 0..8),
        ending in "\n|\r\n|\r",
    ) {
        let line = |((text, _), indent, comment): &((String, _), _, _)| {
            format!("{indent}{text}{comment}{ending}")
        };
        let script = Script::parse("s", &String::from_iter(lines.iter().map(line))).unwrap();
        let read = script.body.into_iter().map(|line| (line.number, (line.text, line.command)));
        let written = (1..).zip(lines.into_iter().map(|line| line.0));
        prop_assert_eq!(Vec::from_iter(read), Vec::from_iter(written));
    }

    #[test]
    fn a_stray_character_is_found_at_its_line_and_column(
        before in prop::collection::vec(any_command(), 0..5),
        (indent, value) in ("[ \u{a0}]{0,4}", any_expression()),
    ) {
        let start = format!("{indent}print {value} + ");
        let text: String = before.iter().map(|line| format!("{}\n", line.0)).collect();
        let error = Script::parse("s", &format!("{text}{start}§ 1\n")).unwrap_err().to_string();
        let place = format!("s:{}:{}: ", before.len() + 1, start.chars().count() + 1);
        prop_assert!(error.starts_with(&place), "{} in {}", place, error);
    }

    #[test]
    fn any_argument_is_read_or_refused_within_the_line(
        word in prop::sample::select(Vec::from_iter(words::WORDS.iter().map(|it| it.name))),
        rest in "( |/|#|\\$|\"|'|=|\\{|\\}|\\[|\\]|if|apply all |lane |[0-9]|\\PC){0,12}",
    ) {
        let text = format!("{word} {rest}");
        let column = match Line::parse(1, &text) {
            Ok(line) => line.unwrap().column,
            Err(mistake) => mistake.column,
        };
        prop_assert!((1..=text.chars().count() + 1).contains(&column));
        let (start, choices) = completions(&text, &[]);
        prop_assert!(choices.iter().all(|choice| choice.starts_with(&text[start..])));
    }
}

#[test]
fn gdbs_short_forms_mean_the_same() {
    for (short, long) in [
        ("b k if(a)", "break k if (a)"),
        ("cont", "continue"),
        ("run", "continue"),
        ("fin", "finish"),
        ("i r $v0, exec", "info registers v0 exec"),
        ("thread apply all bt", "wave apply all backtrace"),
        ("p/x a", "print /x a"),
        ("wave 1/0", "wave 1,0,0/0"),
        ("set {int} local#4=1", "set {i32}local#4 = 1"),
    ] {
        assert_eq!(command(short), command(long));
    }
}

#[test]
fn mistakes_name_their_cause() {
    let nested = "lane apply all ".repeat(1000) + "bt";
    for (text, expected) in [
        ("brake x", "s:1:1: `brake` is no command"),
        ("st", "s:1:1: `st` could be stepi or step"),
        ("lane 64", "s:1:6: expected a number from 0 to 63"),
        ("wait", "s:1:5: the form is `wait N`"),
        ("x/4q 0", "s:1:4: the formats are"),
        ("break k if", "s:1:11: expected a name"),
        ("wave 1,2,3,4/0", "s:1:10: expected a number"),
        ("wave apply all next", "s:1:16: `apply all` repeats"),
        (&nested, "`apply all` repeats"),
        ("bt\nrun k.hip", "s:2:1: `require`, `hipcc` and then"),
        (&"#".repeat(LONGEST_LINE + 1), "s:1:1: a line may have"),
    ] {
        let error = Script::parse("s", text).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn the_header_is_kept_apart() {
    let text = "# Why.\n# More.\nrequire gpus 2\nexec --if 'a # b' ./a.out # no\nbt";
    let script = Script::parse("s", text).unwrap();
    assert_eq!(
        script.launch().unwrap(),
        ["exec", "--if", "a # b", "./a.out"]
    );
    assert_eq!((&*script.about, script.body.len()), ("Why.", 1));
}

#[test]
fn a_reference_takes_its_members_and_constant_subscripts() {
    let parts = Reference::whole("$.a[2]").unwrap().parts;
    assert_eq!(parts, [Part::Member("a"), Part::Element(2)]);
    let marked = replace("$a[i]+$.b", |it| Ok::<_, ()>(format!("<{}>", it.text)));
    assert_eq!(marked.unwrap(), "<$a>[i]+<$.b>");
}

#[test]
fn completion_follows_the_command() {
    let names = ["total".to_owned(), "i".to_owned()];
    assert_eq!(completions("disa", &names), (0, vec!["disassemble".into()]));
    assert_eq!(completions("i ba", &names), (2, vec!["barriers".into()]));
    assert_eq!(completions("p 1+t", &names), (4, vec!["total".into()]));
}
