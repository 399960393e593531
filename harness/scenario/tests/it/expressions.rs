use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;
use shakedown_input::yaml;
use shakedown_journal::Secrets;
use shakedown_scenario::{Data, EvalError, Expr, Scope, Source, Text, Traced, to_value};

/// As after a command, with captures of its output.
fn scope() -> Scope {
    let mut scope = Scope::default();
    for (name, text) in [("stdout", "JobId=7 Reason=Not responding Restarts=2\n"), ("count", "3\n"), ("nan", "nan\n")] {
        scope.bind(name, Traced::new(text, Source::Output));
    }
    let parsed = json!({
        "nothing": null, "job": { "state": "RUNNING", "ids": [1, 2] }, "nodes": [{ "name": "a" }, { "name": "b" }],
        "checks": [{ "Failed": true, "ok": "false", "codes": ["0"] }], "n": 5, "m": -2,
    });
    for (name, value) in parsed.as_object().unwrap() {
        scope.bind(name, Traced::new(to_value(value), Source::Parsed));
    }
    scope.bind("exit_code", Traced::new(0, Source::Output));
    scope
}

fn judge(source: &str) -> Result<bool, EvalError> {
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
        r"stdout | find_all('(\w+)=(\d)') == [['JobId', '7'], ['Restarts', '2']]",
        r"dict(stdout | find_all('(\w+)=(\d)'), more=1) == {'JobId': '7', 'Restarts': '2', 'more': 1}",
        "not ('false' | bool) and ' True\n' | bool and not (0 | bool) and nan | float(default=1) == 1",
        "checks | selectattr('Failed') | length == 1 and checks | selectattr('failed', 'defined') | list == []",
        "nodes | map(attribute='size', default=0) | sum == 0 and ['b', 'a'] | sort | join('') == 'ab'",
        "'2027-01-02' > '2026-12-31' and [3, 10] > [3, 9] and 7 in stdout and 'a' in [1, 'a']",
        "range(*[1, 3]) | list == [1, 2] and dict(**{'a': 1}).a == 1 and (1, 2) == [1, 2] and job.ids[::-1] == [2, 1]",
        "(nothing or 'x') == 'x' and not [] and not nothing",
    ] {
        assert_eq!(judge(source), Ok(true), "{source}");
        assert_eq!(judge(&format!("not ({source})")), Ok(false), "not ({source})");
    }
}

/// Plain minijinja says `true` to most of these.
#[test]
fn a_slip_never_passes() {
    for (source, reason) in [
        ("'1' not in job.ids", "cannot compare text with a number"),
        ("nodes != 'a'", "cannot compare a list with text"),
        ("nothing < 1", "cannot compare none with a number"),
        ("job.stat != 'FAILED'", "`job.stat` is not defined"),
        ("not job.failed", "`job.failed` is not defined"),
        ("job.stat is not none", "`job.stat` is not defined"),
        ("(stdout | fields).Exit | int == 0", "`(stdout | fields).Exit` is not defined"),
        ("stdout | find_all('absent') | first != 1", "is not defined"),
        ("'x' not in nodes | map(attribute='nam')", "missing"),
        ("nodes | selectattr('stat', 'eq', 'down') | list == []", "`stat` is missing"),
        ("stdout | from_json != {}", "not JSON"),
        ("stdout[:0] | int == 0", "not a number"),
        ("nothing | int == 0", "not a number"),
        ("nan | float > 100", "not a number"),
        ("not (nan | float < 100)", "not a number"),
        ("nan | int == 0", "not a number"),
        ("[nan] | map('float') | max > 1", "not a number"),
        ("(count | trim ~ 'e999') | float > 1", "not a number"),
        ("n / 0.0 > 1", ""),
        ("checks | selectattr('failed') | list == []", "`failed` is missing"),
        ("checks | rejectattr('ok') | list == []", "would count as true"),
        ("checks | sum(attribute='errors') == 0", "`errors` is missing"),
        ("checks | unique(attribute='id') | length == 1", "`id` is missing"),
        ("checks | groupby('id') | length == 1", "`id` is missing"),
        ("checks[0].ok and true", "would count as true"),
        ("'x' not in nothing", "`in` needs text"),
        ("'x' not in n", "`in` needs text"),
        ("nodes not in stdout", "only text can be looked for"),
        ("count[:0] in stdout", "is empty"),
        ("stdout.startswith(count[:0])", "is empty"),
        ("1 not in job", "cannot compare text with a number"),
        ("checks[0].codes != [0]", "cannot compare text with a number"),
        ("checks != [{'Failed': true, 'ok': 'false', 'codes': [0]}]", "cannot compare text with a number"),
        ("[0] not in checks | map(attribute='codes')", "cannot compare text with a number"),
        ("[0] | difference(checks[0].codes) == [0]", "cannot compare text with a number"),
        ("checks[0].ok is not false", "needs a boolean"),
        ("job.state is not odd", "needs a whole number"),
        ("job.state | bool", "is not true, false"),
        ("nothing | trim != ''", "needs a value"),
        ("nothing ~ '' != ''", "`none` cannot be printed"),
        ("nodes | trim != ''", "needs text"),
        ("job.state | select('eq', 'FAILED') | list == []", "needs a list"),
        ("n", "not a boolean"),
    ] {
        let result = judge(source);
        assert!(matches!(&result, Err(EvalError::BadValue(why)) if why.contains(reason)), "{source}: {result:?}");
    }
}

#[test]
fn what_no_answer_could_make_valid_is_the_scenarios_fault() {
    for (source, reason) in [
        ("count > 100", "cannot compare text with a number"),
        ("count != 0", "cannot compare text with a number"),
        ("count is gt(100)", "cannot compare text with a number"),
        ("count.split() != [3]", "cannot compare text with a number"),
        ("job.state | trim > 1", "cannot compare text with a number"),
        ("['0'] != [0]", "cannot compare text with a number"),
        ("count > '10'", "cannot order numbers that are text"),
        ("'3.9.1' > '3.10.0'", "cannot order numbers that are text"),
        ("count.split() | max == '3'", "cannot order numbers that are text"),
        ("dict(stdout) == {}", "`dict` needs a map or a list of pairs"),
        ("dict(stdout | lines) == {}", "`dict` needs pairs"),
        ("stdout.splitt() == []", "splitt"),
        ("stdout | trim(1, 2, 3) == ''", "too many arguments"),
        ("count + 1 == 4", ""),
        ("'x' not in exit_code", "`in` needs text"),
        ("[] | first != 1", "is not defined"),
        ("'' | int == 0", "not a number"),
    ] {
        let result = judge(source);
        assert!(matches!(&result, Err(EvalError::BadScenario(why)) if why.contains(reason)), "{source}: {result:?}");
    }
}

#[test]
fn a_value_prints_as_it_was_typed_and_still_counts_as_what_it_is() {
    let vars = "{engine: 15.10, flag: True, off: FALSE, all: [1.50, 2.0, 1.0e-3], deep: {version: 3.10}}";
    let mut scope = Scope::default();
    scope.define(&yaml::from_str(vars, "vars").unwrap()).unwrap();
    let text = "{{ engine }} {{ flag }} {{ 'v' ~ deep.version ~ off }} {{ all | join(',') }} {{ [flag] | tojson }}";
    assert_eq!(
        Text::try_from(text.to_owned()).unwrap().render(&scope),
        Ok("15.10 True v3.10FALSE 1.50,2.0,1.0e-3 [true]".into())
    );
    for source in [
        "engine == 15.10 and engine == '15.10' and engine > 15",
        "all[0] * 2 == 3",
        "flag and not off",
        "flag == true",
        "flag",
    ] {
        assert_eq!(Expr::try_from(source.to_owned()).unwrap().evaluate(&scope).boolean(), Ok(true), "{source}");
    }
}

#[test]
fn what_only_a_run_can_know_is_never_judged_and_spreads() {
    let mut scope = Scope::default().with("n", 1);
    scope.bind("later", Traced::new("stand-in", Source::Unknown));
    let decide = |source: &str| Expr::try_from(source.to_owned()).unwrap().evaluate(&scope).decision();
    for source in ["later > 1", "(later | from_json).a[0] == n", "later == 'x' or n.typo", "n == 1 and later | int > 0"]
    {
        assert_eq!(decide(source), Ok(None), "{source}");
    }
    assert_eq!(decide("later == 'x' and n == 2"), Ok(Some(false)));
    assert_eq!(decide("later == 'x' or n == 1"), Ok(Some(true)));
    assert!(decide("n.typo == later").is_err());
}

#[test]
fn an_undefined_name_or_a_value_that_is_no_boolean_is_the_scenarios_fault() {
    assert_eq!(judge("not typo"), Err(EvalError::BadScenario("`typo` is not defined".into())));
    assert_eq!(judge("stdout"), Err(EvalError::BadScenario("it yields text, not a boolean".into())));
    assert_eq!(judge("n > 1 and exit_code"), Err(EvalError::BadScenario("it yields a number, not a boolean".into())));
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
    let data = Data::try_from(yaml::AsTyped(json!({ "a": "{{ job.ids }}", "b": ["{{ n }}s", 1] }))).unwrap();
    assert_eq!(json!(data.evaluate(&scope()).unwrap().value), json!({ "a": [1, 2], "b": ["5s", 1] }));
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
        let plain = minijinja::Environment::new().compile_expression(&source).unwrap().eval(scope().to_map().value).unwrap();
        prop_assert_eq!(judge(&source), Ok(plain.is_true()));
    }

    #[test]
    fn text_and_a_number_are_never_compared_at_any_depth(
        around in prop::collection::vec(prop::sample::select(&["[@]", "[1, @]", "{'k': @}", "(@, 'a')"][..]), 0..5),
        comparison in prop::sample::select(&["A == B", "A != B", "A not in [B]", "[A] | reject('eq', B) | list == []"][..]),
    ) {
        let nested = |leaf: &str| around.iter().fold(leaf.to_owned(), |inner, outer| outer.replace('@', &inner));
        let source = comparison.replace('A', &nested("'0'")).replace('B', &nested("0"));
        prop_assert!(judge(&source).is_err(), "{source}");
    }

    #[test]
    fn any_quoted_text_means_itself(text in "[^{]*") {
        let scope = Scope::default().with("given", text.as_str());
        let expr = Expr::try_from(format!("given == {}", json!(text))).unwrap();
        prop_assert_eq!(expr.evaluate(&scope).boolean(), Ok(true));
    }
}
