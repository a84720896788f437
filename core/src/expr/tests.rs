use proptest::prelude::*;

use super::Condition;
use crate::ErrorKind;
use crate::model::value::Value;

fn value_of(name: &str) -> Option<Value> {
    Some(match name {
        "wg.x" => Value::U32(1),
        "tid" => Value::U32(71),
        "zero" => Value::I32(0),
        "minus" => Value::I32(-7),
        "s4" => Value::U32(u32::MAX),
        "exec" => Value::U64(u64::MAX),
        "big" => Value::U64((1 << 63) + 1),
        "tenth" => Value::F32(0.1),
        "precise" => Value::F64(0.1),
        "nan" => Value::F32(f32::NAN),
        "flag" => Value::Bool(true),
        "p" => Value::Address(0x7f00_0000_1000),
        "a[i + 1]" | "p->x" | "t % 3" | "größe" => Value::I32(2),
        _ => return None,
    })
}

fn holds(text: &str) -> crate::Result<bool> {
    text.parse::<Condition>()?.holds(&value_of)
}

#[test]
fn operators_have_the_meaning_and_precedence_of_c() {
    let truths = [
        "wg.x == 1 && tid > 70",
        "1 + 2 * 3 == 7",
        "10 - 4 - 3 == 3",
        "(1 << 2 + 1) == 8",
        "(6 & 3 == 3) == 0",
        "(1 | 2 ^ 3 & 5) == 3",
        "1 || 0 && 0",
        "minus / 2 == -3 && minus % 2 == -1 && minus >> 1 == -4",
        "(0 ? 1 : 0 ? 2 : 3) == 3",
        "!zero && !!flag && ~zero == -1 && - -1 == +1",
        "0x1F == 31 && 0b101 == 5 && 010 == 8 && 1'000 == 1_000ull && 0xe+1 == 15",
        "1e-3 < .002 && 7 / 2 == 3 && 7 / 2.0 == 3.5",
        "tid >= 71 && tid <= 71 && tid != 70 && flag == true",
        "p % 4096 == 0",
        "a[i + 1] == 2 && p->x == 2 && `t % 3` == 2 && größe == 2",
    ];
    for text in truths {
        assert!(holds(text).unwrap(), "{text}");
        assert!(!holds(&format!("!({text})")).unwrap(), "{text}");
    }
}

#[test]
fn integers_are_exact_and_equality_ignores_sign() {
    for text in [
        "big != 1 << 63",
        "big > minus",
        "tid - 72 < 0",
        "s4 == -1",
        "s4 == 0xffffffff",
        "minus == 0xfffffff9",
        "exec == ~0",
        "!~exec",
        "s4 != exec",
        "tid != 0x100000047",
    ] {
        assert!(holds(text).unwrap(), "{text}");
    }
}

#[test]
fn a_literal_takes_the_precision_of_the_other_operand() {
    for text in [
        "tenth == 0.1",
        "tenth == 0.1f",
        "precise == 0.1",
        "precise != 0.1f",
        "tenth != precise",
        "nan != nan",
        "!(nan < 0 || nan >= 0)",
    ] {
        assert!(holds(text).unwrap(), "{text}");
    }
}

#[test]
fn an_operand_that_is_not_needed_is_not_evaluated() {
    assert!(!holds("zero && 1 / zero").unwrap());
    assert!(holds("1 || absent").unwrap());
    assert!(holds("zero ? absent : 1").unwrap());
}

#[test]
fn errors_point_at_their_column() {
    let cases = [
        ("", 1, "expected a name"),
        ("tid = 3", 5, "`==`"),
        ("tid >", 6, "expected a name"),
        ("(tid > 3", 9, "expected `)`"),
        ("tid > 3)", 8, "closes nothing"),
        ("tid 3", 5, "expected an operator"),
        ("größe # 1", 7, "`#`"),
        ("1 + 12ab", 5, "not a number"),
        ("18446744073709551616", 1, "64 bits"),
        ("tid / zero", 5, "division by zero"),
        ("1 << -1", 3, "shift"),
        ("tenth & 1", 7, "integers"),
        ("1 && absent", 6, "`absent`"),
        ("exec * exec * exec", 6, "128 bits"),
    ];
    for (text, column, says) in cases {
        let error = holds(text).unwrap_err();
        let message = error.to_string();
        assert_eq!(error.kind(), ErrorKind::Input);
        assert!(
            message.contains(&format!("column {column}:")) && message.contains(says),
            "{message}"
        );
        assert_eq!(
            message.lines().last().unwrap().len(),
            2 + column,
            "{message}"
        );
    }
}

#[test]
fn names_can_be_checked_beforehand() {
    let condition: Condition = "wg.x == 1 && (tdi > 70 || wg.x < v0)".parse().unwrap();
    let message = condition
        .check_names(&|name| name != "tdi", "tid, sum")
        .unwrap_err()
        .to_string();
    assert!(
        message.contains("column 15: `tdi` is unknown; there are tid, sum"),
        "{message}"
    );
}

#[test]
fn size_is_limited_and_the_largest_condition_evaluates() {
    assert!(holds(&format!("{}1{}", "(".repeat(64), ")".repeat(64))).unwrap());
    assert!(holds(&format!("1{} == 499", "+1".repeat(498))).unwrap());
    for text in [
        "(".repeat(65) + "1",
        "!".repeat(100_000),
        "1+".repeat(100_000),
        "1?1:".repeat(100),
    ] {
        assert!(
            holds(&text)
                .unwrap_err()
                .to_string()
                .contains("the limit is")
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::with_cases(1000) })]

    #[test]
    fn no_text_panics(pieces in prop::collection::vec(prop_oneof![
        8 => prop::sample::select(vec![
            "exec", "minus", "zero", "nan", "big", "64", "0x", "1e", ".", "-", "~", "*", "/", "%", "<<", ">>", "==", "&&", "(", ")", "?", ":", "`", "[", "]", "é", " ",
        ]).prop_map(str::to_owned),
        1 => any::<char>().prop_map(String::from),
    ], 0..12)) {
        if let Err(error) = holds(&pieces.concat()) {
            prop_assert!(error.to_string().contains("column"));
        }
    }

    #[test]
    fn arithmetic_agrees_with_rust(a: i32, b: i32, c in 1..i32::MAX) {
        let (x, y, z) = (i128::from(a), i128::from(b), i128::from(c));
        let text = format!("(({a}) * ({b}) / {c} - ({a}) % {c} ^ ({b}) >> 3) == {}", (x * y / z - x % z) ^ (y >> 3));
        prop_assert!(holds(&text).unwrap(), "{}", text);
    }
}
