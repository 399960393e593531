use std::io::Write;
use std::process::{Command, Stdio};

use indexmap::IndexMap;
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde::Deserialize;
use serde_json::{Value, json};
use shakedown_input::{Located, OneOrMany, Period, yaml};

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Step {
    run: Option<String>,
    env: IndexMap<Located<String>, Located<String>>,
    expect: OneOrMany<Located<String>>,
    timeout: Option<Period>,
    data: Value,
}

fn step(text: &str) -> Step {
    yaml::from_str(text, "s.yaml").unwrap()
}

fn fault(text: &str) -> String {
    yaml::from_str::<Step>(text, "s.yaml").unwrap_err().to_string()
}

#[test]
fn text_fields_keep_what_was_typed() {
    let env = step("env: {a: true, b: 8.10, c: 012345678901, d: no, e: null, f: 0x1F}").env;
    let values: Vec<_> = env.values().map(|value| value.as_str()).collect();
    assert_eq!(values, ["true", "8.10", "012345678901", "no", "null", "0x1F"]);
}

#[test]
fn free_values_have_only_plain_booleans_and_numbers() {
    let data = step("data: [true, no, 007, 7, -1.5, '7', 1e3, ~, 123456789012345678901234]").data;
    assert_eq!(data, json!([true, "no", "007", 7, -1.5, "7", "1e3", null, "123456789012345678901234"]));
}

#[test]
fn one_value_and_many_keep_their_places() {
    let places = |text| step(text).expect.iter().map(|it| format!("{it} {}", it.location)).collect::<Vec<_>>();
    assert_eq!(places("\nexpect: 1.10"), ["1.10 s.yaml:2"]);
    assert_eq!(places("expect:\n- a\n- b"), ["a s.yaml:2", "b s.yaml:3"]);
}

#[test]
fn an_unknown_key_is_shown_with_the_nearest() {
    assert_eq!(
        fault("run: a\nexpct: b"),
        "unknown key `expct`\n  s.yaml:2:1\n  2 | expct: b\n  help: did you mean `expect`?"
    );
}

#[test]
fn what_would_change_a_step_in_silence_is_refused() {
    for (text, message) in [
        ("run: ! grep -q x log", "as a tag"),
        ("run: !grep x", "as a tag"),
        ("expect: a\nexpect: b", "repeated\n  s.yaml:2:1"),
        ("env: {a: 1, a: 2}", "repeated"),
        ("expect: # to do", "found nothing"),
        ("run:", "found nothing"),
        ("run: a\n---\nrun: b", "second document"),
        ("run: echo a: b", "`>-`"),
        ("```yaml\nrun: a\n```", "code fence"),
        ("env:\n\ta: b", "not tabs"),
        ("run:\u{a0}a\nexpect: b", "no-break space"),
        ("run: {{ x }}", "needs quotes"),
        ("run: a\ntimeout: 10", "not a length of time such as `10s`, `13m` or `1h 30m`\n  s.yaml:2:10"),
    ] {
        assert!(fault(text).contains(message), "{text}: {}", fault(text));
    }
}

#[test]
fn alias_bombs_cycles_and_deep_nesting_are_refused() {
    let levels = (1..30).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9)));
    let bomb = format!("a0: &a0 x\n{}", levels.collect::<String>());
    let ladder: String = (1..200).map(|n| format!("a{n}: &a{n} [*a{}]\n", n - 1)).collect();
    for (text, message) in [
        (bomb, "aliases expand"),
        (format!("a0: &a0 x\n{ladder}"), "nests deeper"),
        ("&a [*a]".into(), "its own anchor"),
        ("- ".repeat(150), "nests deeper"),
        ("[".repeat(100_000), "cannot parse YAML"),
    ] {
        assert!(yaml::parse(&text, "f").unwrap_err().message.contains(message), "{message}");
    }
}

#[test]
fn a_tree_keeps_equal_keys_and_resolves_merges() {
    let root = yaml::parse("a: &x {p: 1, q: 2}\na: {<<: *x, q: 3}", "f").unwrap();
    assert_eq!(root.entries().count(), 2);
    assert_eq!(root.get("a").unwrap().to_json(), json!({"p": 1, "q": 3}));
}

#[test]
fn cloudformation_tags_become_their_long_forms() {
    let root = yaml::parse("[!Ref 1, !GetAtt A.Outputs.B, !Join ['', [!Sub x]], !GetAZs , !!str 2]", "f").unwrap();
    let joined = json!({"Fn::Join": ["", [{"Fn::Sub": "x"}]]});
    let expected = json!([{"Ref": "1"}, {"Fn::GetAtt": ["A", "Outputs.B"]}, joined, {"Fn::GetAZs": ""}, "2"]);
    assert_eq!(root.to_json(), expected);
}

fn values() -> impl Strategy<Value = Value> {
    let text = || prop_oneof![".{0,6}", "[-:#a1 ._\n<=~]{0,4}", "no|On|Y|NULL|1_0|1:30|0o7|2020-01-01|<<|a{1100}"];
    let number = prop_oneof![any::<i64>().prop_map(Value::from), Just(json!(1e21)), Just(json!(-2.5e-9))];
    let leaf =
        prop_oneof![Just(Value::Null), any::<bool>().prop_map(Value::from), number, text().prop_map(Value::from)];
    leaf.prop_recursive(4, 30, 5, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..5).prop_map(Value::from),
            prop::collection::vec((text(), inner), 0..5).prop_map(Value::from_iter),
        ]
    })
}

#[test]
fn pyyaml_and_we_read_back_what_we_write() {
    let mut runner = TestRunner::deterministic();
    let strategy = values();
    let written: Value = (0..400).map(|_| strategy.new_tree(&mut runner).unwrap().current()).collect();
    let text = yaml::to_string(&written).unwrap();
    assert_eq!(yaml::parse(&text, "f").unwrap().to_json(), written);

    let script = "import json, sys, yaml; print(json.dumps(yaml.safe_load(sys.stdin.buffer)))";
    let mut python = Command::new("python3");
    let mut python = python.args(["-c", script]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    python.stdin.take().unwrap().write_all(text.as_bytes()).expect("python3 needs PyYAML");
    let output = python.wait_with_output().unwrap();
    assert_eq!(serde_json::from_slice::<Value>(&output.stdout).expect("python3 needs PyYAML"), written);
}

#[test]
fn no_text_makes_the_reader_panic() {
    let pieces = "(run|env|expect|[-:?,\\[\\]{}!|>'\"#é\t]|: |\n|  |&a |\\*a|<<|---){0,25}";
    let outcome = TestRunner::deterministic().run(&pieces, |text| {
        prop_assert!(yaml::from_str::<Step>(&text, "f").err().is_none_or(|fault| fault.location.is_some()));
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn an_error_never_shows_the_query_of_a_url() {
    for text in ["run: 'https://h/k?X-Amz-Signature=abc123' oops", "env: https://h/k?X-Amz-Signature=abc123"] {
        assert!(fault(text).contains("https://h/k?…") && !fault(text).contains("abc123"), "{}", fault(text));
    }
}

#[test]
fn a_comment_may_touch_a_bracket_or_a_quote_as_in_pyyaml() {
    let root = yaml::parse("é: [a]# one\nb: 'x]#y'# two\nc: d#e", "f").unwrap();
    assert_eq!(root.to_json(), json!({"é": ["a"], "b": "x]#y", "c": "d#e"}));
}

#[test]
fn a_tree_that_is_written_again_reads_as_before() {
    let outcome = TestRunner::deterministic().run(&values(), |value| {
        let text = format!("tagged: !Sub |\n  a ${{B}}\n  c\nlist: !If [a, 15.10, !Ref b]\nvalue: {value}");
        let Ok(tree) = yaml::parse(&text, "t.yaml") else { return Err(TestCaseError::reject("not YAML")) };
        prop_assert_eq!(
            yaml::parse(&yaml::tree_to_string(&tree), "t.yaml").unwrap().to_json_as_typed(),
            tree.to_json_as_typed()
        );
        Ok(())
    });
    outcome.unwrap();
}
