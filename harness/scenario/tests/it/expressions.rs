use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;
use shakedown_journal::Secrets;
use shakedown_scenario::{Data, Expr, Scope, Text, Trouble, to_value};

fn scope() -> Scope {
    let mut scope = Scope::default();
    scope.extend(&to_value(json!({
        "stdout": "JobId=7 Reason=Not responding Restarts=2\n", "count": "3\n", "exit_code": 0, "nothing": null,
        "job": { "state": "RUNNING", "ids": [1, 2] }, "nodes": [{ "name": "a" }, { "name": "b" }], "n": 5, "m": -2,
    })));
    scope
}

fn judge(source: &str) -> Result<bool, Trouble> {
    Expr::try_from(source.to_owned()).unwrap_or_else(|error| panic!("{source}: {error}")).evaluate(&scope()).boolean()
}

#[test]
fn true_expressions_hold_and_their_negations_do_not() {
    for source in [
        "(stdout | fields).Restarts | int >= 1",
        "(stdout | fields).Reason == 'Not responding'",
        "count | int == 3 and count | float > 2.5 and 'x' | int(default=7) == 7",
        "1 < n <= 5",
        "'a' in nodes | map(attribute='name')",
        "'c' not in nodes | map(attribute='name') | list",
        "'state' in job and 'JobId' in stdout",
        r"stdout is matching('^JobId=\d+ ') and stdout is not matching('^Reason')",
        r"stdout | find_all('(\w+)=\d') == ['JobId', 'Restarts']",
        "job.typo is not defined and typo is undefined and job.typo | default(4) == 4",
        "nothing == none and n != none and nothing is none",
        "stdout.split()[0].startswith('JobId') and stdout[:3] == 'Job'",
        "('{\"a\": [1]}' | from_json).a[0] == 1 and ('a: {b: x}' | from_yaml).a.b == 'x'",
        "[[1], [2, 3], 4] | flatten | difference([2]) == [1, 3, 4]",
        "{'a': {'b': n}}['a'].b == (5 if exit_code == 0 else 6)",
        "job.ids | select('gt', 1) | list == [2] and range(2) | list == [0, 1]",
        "'a\\n\"b\\\\' | length == 5 and 1.5 * 2 == 3 and -n == -5",
        "stdout is startingwith('Job' ~ 'Id')",
    ] {
        assert_eq!(judge(source), Ok(true), "{source}");
        assert_eq!(judge(&format!("not ({source})")), Ok(false), "not ({source})");
    }
}

/// Plain minijinja says `true` to most of these.
#[test]
fn a_slip_never_passes() {
    for (source, reason) in [
        ("count > 100", "cannot compare text with a number"),
        ("count != 0", "cannot compare text with a number"),
        ("count is gt(100)", "cannot compare text with a number"),
        ("'1' not in job.ids", "cannot compare text with a number"),
        ("nodes != 'a'", "cannot compare a list with text"),
        ("nothing < 1", "cannot compare none with a number"),
        ("job.stat != 'FAILED'", "`job.stat` is not defined"),
        ("not job.failed", "`job.failed` is not defined"),
        ("job.stat is not none", "`job.stat` is not defined"),
        ("(stdout | fields).Exit | int == 0", "`(stdout | fields).Exit` is not defined"),
        ("[] | first != 1", "is not defined"),
        ("'x' not in nodes | map(attribute='nam')", "missing"),
        ("nodes | selectattr('stat', 'eq', 'down') | list == []", "cannot compare a missing value"),
        ("stdout | from_json != {}", "not JSON"),
        ("'' | int == 0", "not a number"),
        ("nothing | int == 0", "not a number"),
    ] {
        let result = judge(source);
        assert!(matches!(&result, Err(Trouble::Unfit(why)) if why.contains(reason)), "{source}: {result:?}");
    }
}

#[test]
fn an_undefined_name_or_a_value_that_is_no_boolean_is_the_scenarios_fault() {
    assert_eq!(judge("not typo"), Err(Trouble::Unsound("`typo` is not defined".into())));
    assert_eq!(judge("stdout"), Err(Trouble::Unsound("it yields text, not a boolean".into())));
    assert_eq!(judge("n > 1 and n"), Err(Trouble::Unsound("it yields a number, not a boolean".into())));
}

#[test]
fn what_could_never_work_is_refused_when_it_is_read() {
    for (source, reason) in [
        ("{{ n }} == 1", "without `{{ }}`"),
        ("'{{ job }}' not in stdout", "is not filled in"),
        ("stdout | trimm == ''", "no filter `trimm`"),
        ("stdout is not matchng('a')", "no test `matchng`"),
        ("stdout is matching('(')", "bad pattern"),
        (r"stdout is not matching('\bERROR')", "word boundary"),
    ] {
        let error = Expr::try_from(source.to_owned()).unwrap_err();
        assert!(error.contains(reason), "{source}: {error}");
    }
}

#[test]
fn the_values_of_the_parts_are_shown_without_secrets() {
    let expr = Expr::try_from("(stdout | fields).Restarts | int > n".to_owned()).unwrap();
    let secrets = Secrets::default();
    secrets.add("responding");
    let values = expr.evaluate(&scope()).values(&secrets);
    assert!(values.contains("  (stdout | fields).Restarts | int = 2\n  n = 5"), "{values}");
    assert!(values.contains("Not ****") && !values.contains("responding"), "{values}");
}

#[test]
fn output_that_is_too_long_cannot_be_judged_in_any_way() {
    let mut scope = scope();
    scope.forbid("stdout", "too long".into());
    for source in ["'x' not in stdout", "stdout | default('') == ''", "stdout is defined"] {
        let result = Expr::try_from(source.to_owned()).unwrap().evaluate(&scope).boolean();
        assert!(result.as_ref().is_err_and(|why| why.to_string().contains("too long")), "{source}: {result:?}");
    }
}

#[test]
fn text_prints_booleans_as_yaml_does_and_refuses_what_has_no_value() {
    let render = |source: &str| Text::try_from(source.to_owned()).unwrap().render(&scope());
    assert_eq!(render("{{ n > 1 }} {{ job.ids }}"), Ok("true [1, 2]".into()));
    assert_eq!(render("${#x} {#"), Ok("${#x} {#".into()));
    for source in ["{{ nothing }}", "{{ typo }}", "{{ [job.typo] }}"] {
        assert!(render(source).is_err(), "{source}");
    }
}

#[test]
fn data_that_is_one_expression_keeps_its_type() {
    let data = Data::try_from(json!({ "a": "{{ job.ids }}", "b": ["{{ n }}s", 1] })).unwrap();
    assert_eq!(json!(data.evaluate(&scope()).unwrap()), json!({ "a": [1, 2], "b": ["5s", 1] }));
}

fn condition() -> impl Strategy<Value = String> {
    let leaf = prop_oneof!["[0-9]", "n|m|job\\.ids\\[[01]\\]|nodes \\| length|count \\| length"];
    let number = leaf.prop_recursive(3, 12, 2, |inner| {
        prop_oneof![
            (inner.clone(), "[-+*]", inner.clone()).prop_map(|(a, sign, b)| format!("{a} {sign} {b}")),
            inner.clone().prop_map(|a| format!("-({a})")),
            inner.prop_map(|a| format!("({a}) | abs")),
        ]
    });
    let comparison = prop_oneof![
        (number.clone(), "==|!=|<|<=|>|>=", number.clone()).prop_map(|(a, sign, b)| format!("{a} {sign} {b}")),
        (number.clone(), number.clone(), number.clone()).prop_map(|(a, b, c)| format!("{a} < {b} <= {c}")),
        (number.clone(), "(not )?in").prop_map(|(a, sign)| format!("{a} {sign} job.ids")),
        (number, "(not )?(odd|even)").prop_map(|(a, test)| format!("(({a}) is {test})")),
    ];
    comparison.prop_recursive(3, 12, 3, |inner| {
        prop_oneof![
            (inner.clone(), "and|or", inner.clone()).prop_map(|(a, word, b)| format!("{a} {word} {b}")),
            inner.clone().prop_map(|a| format!("not {a}")),
            (inner.clone(), inner.clone(), inner).prop_map(|(a, b, c)| format!("({a} if {b} else {c})")),
        ]
    })
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_sound_expression_means_what_it_does_in_jinja(source in condition()) {
        let plain = minijinja::Environment::new().compile_expression(&source).unwrap().eval(scope().to_value()).unwrap();
        prop_assert_eq!(judge(&source), Ok(plain.is_true()));
    }

    #[test]
    fn any_quoted_text_survives_the_rewriting(text in "[^{]*") {
        let scope = Scope::default().with("given", text.as_str());
        let expr = Expr::try_from(format!("given == {}", json!(text))).unwrap();
        prop_assert_eq!(expr.evaluate(&scope).boolean(), Ok(true));
    }
}
