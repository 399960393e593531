//! We read Jinja with minijinja's unstable parser, so these compare what comes of it with Python's Jinja2.

use std::io::Write;
use std::process::{Command, Stdio};

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};
use shakedown_input::jinja::{self, Document};
use shakedown_scenario::{Expr, Scope, Text, to_value};

fn names() -> Value {
    json!({ "n": 7, "m": -2, "word": "Ab c", "yes": true, "numbers": [3, 1, 2], "job": { "id": 4, "state": "RUNNING" } })
}

/// What Jinja2 renders for each template, which may import `files`.
fn by_jinja2(templates: &[String], files: &Value) -> Vec<String> {
    let script = "import jinja2, json, sys; templates, files, names = json.load(sys.stdin); \
        env = jinja2.Environment(loader=jinja2.DictLoader(files), keep_trailing_newline=False); \
        print(json.dumps([env.from_string(template).render(names) for template in templates]))";
    let mut python = Command::new("python3");
    let mut python = python.args(["-c", script]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    python.stdin.take().unwrap().write_all(json!([templates, files, names()]).to_string().as_bytes()).unwrap();
    let output = python.wait_with_output().unwrap();
    assert!(output.status.success(), "these tests need python3 with Jinja2: run scripts/test");
    serde_json::from_slice(&output.stdout).unwrap()
}

/// Fills the holes of one of the forms: `N` with a number, `T` with a text, `B` with a boolean and `L` with a list.
fn expression(kind: char, depth: u32) -> BoxedStrategy<String> {
    let (leaves, forms): (&[&str], &[&str]) = match kind {
        'N' => (
            &["n", "m", "3", "0", "job.id", "job['id']", "numbers[0]", "numbers[-1]"],
            &[
                "N + N",
                "N - N",
                "N * N",
                "N - N - N",
                "N + N * N",
                "(N + N) * N",
                "(N) // 2",
                "(N) % 3",
                "-(N)",
                "(T) | length",
                "(L) | sum",
                "(L) | length",
                "(N) | abs",
                "(N if B else N)",
                "job.get('none', N)",
                "job.none | default(N)",
            ],
        ),
        'T' => (
            &["word", "job.state", "'x'", r#""a'b""#, r"'\u00e9\t'", "''"],
            &[
                "T ~ T",
                "T ~ (N)",
                "(T) | upper",
                "(T) | trim",
                "(T)[1:]",
                "(T)[::-1]",
                "(L) | join('-')",
                "(T).lower()",
                "(T) | replace('b', T)",
                "(T if B else T)",
                "(N) | string",
                "'%s=%d' | format(T, N)",
                "{'k': T}.k",
            ],
        ),
        'B' => (
            &["yes", "true", "false", "job.none is defined"],
            &[
                "N < N",
                "N == N",
                "N <= N < N",
                "T != T",
                "T in T",
                "N not in L",
                "(L) == (L)",
                "not B",
                "B and B",
                "B or B",
                "B or B and B",
                "not B and B",
                "(N) is even",
                "(N) is not divisibleby(3)",
                "(T).startswith(T)",
            ],
        ),
        _ => (
            &["numbers", "[]", "[n, m]"],
            &[
                "[N, N]",
                "(L) | sort",
                "(L)[:2]",
                "(L) | map('abs') | list",
                "(L) | select('gt', N) | list",
                "(L) | unique | list",
                "(L) | sort(reverse=(B))",
                "(L + L)",
                "range(3) | list",
            ],
        ),
    };
    let leaf = proptest::sample::select(leaves.to_vec()).prop_map(String::from);
    if depth == 0 {
        return leaf.boxed();
    }
    let filled = proptest::sample::select(forms.to_vec()).prop_flat_map(move |form| {
        let piece = |c| if "NTBL".contains(c) { expression(c, depth - 1) } else { Just(String::from(c)).boxed() };
        form.chars().map(piece).collect::<Vec<_>>().prop_map(|pieces| pieces.concat())
    });
    prop_oneof![1 => leaf, 4 => filled].boxed()
}

#[test]
fn seeded_expressions_have_the_values_that_jinja2_gives() {
    let (mut runner, mut scope) = (TestRunner::deterministic(), Scope::default());
    scope.extend(&to_value(names()));
    let sources: Vec<_> =
        "NTBL".repeat(400).chars().map(|kind| expression(kind, 3).new_tree(&mut runner).unwrap().current()).collect();
    let templates: Vec<_> = sources.iter().map(|source| format!("{{{{ ({source}) | tojson }}}}")).collect();
    for ((source, template), theirs) in sources.iter().zip(&templates).zip(by_jinja2(&templates, &json!({}))) {
        let theirs: Value = serde_json::from_str(&theirs).unwrap();
        let expr = Expr::try_from(source.clone()).unwrap_or_else(|error| panic!("{source}: {error}"));
        let ours = match expr.evaluate(&scope).result {
            // We refuse to look for an empty text, which would always be found.
            Err(error) if error.to_string().contains("what is looked for is empty") => continue,
            ours => ours.unwrap_or_else(|error| panic!("{source}: {error}")),
        };
        assert_eq!(json!(ours.value), theirs, "{source}");
        let printed = Text::try_from(template.clone()).unwrap().render(&scope).unwrap();
        assert_eq!(serde_json::from_str::<Value>(&printed).unwrap(), theirs, "{template}");
    }
}

#[test]
fn the_statements_that_we_rewrite_render_as_in_jinja2() {
    let files = json!({
        "common": "{% set OSS = ['a'] %}{% macro add(x) %}{% set _ = OSS.append(x) %}{% endmacro %}",
        "adds": "{% import 'common' as common %}{% set _ = common.OSS.append('c') %}",
        "sets": "{% set n = 1 %}{{ n }}\n",
    });
    let templates = [
        "{% set l = [] %}{% for x in numbers %}{% set _ = l.append(x * 2) %}{% endfor %}{{ l }}",
        "{% set l = [1] %}{% set k = l %}{% set _ = k.extend([2, 3]) %}{{ l }} {{ l | length }}",
        "{% set ns = namespace(found=[]) %}{% for x in numbers if x > 1 %}{% set _ = ns.found.append(x) %}{% endfor %}{{ ns.found }}",
        "{% set ns = namespace(all=[]) %}{% set ns.all = ns.all + [n] %}{{ ns.all }}",
        "{% set by = {'x86': ['a'], 'arm': []} %}{% set _ = by.arm.append('b') %}{{ by }}",
        "{% set a, b = 1, [2] %}{{ a }} {{ b }}",
        "{% set text | indent(width=2) %}a\nb{% endset %}{{ text }}",
        "{% filter indent(4) %}a\n{% include 'sets' %}\nb{% endfilter %}",
        "{% include 'sets' %} {{ n }}",
        "{% import 'common' as common %}{{ common.add('b') }}{% include 'adds' %}{{ common.OSS }}",
        "{%- if n > 9 %}a{% elif m < 0 -%}\n b {%- else %}c{% endif %}{# {% set #}{% raw %}{% set x = [] %}{% endraw %}",
        "{{ [word, none, yes, 1.5, {'k': \"it's\"}] }} {{ none }} {{ yes }}",
    ]
    .map(String::from);
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files.as_object().unwrap() {
        std::fs::write(folder.path().join(name), text.as_str().unwrap()).unwrap();
    }
    for (text, theirs) in templates.iter().zip(by_jinja2(&templates, &files)) {
        let document = Document { name: "t".into(), text: text.clone(), folder: folder.path().into() };
        let ours = document.render(&jinja::environment(), to_value(names())).unwrap_or_else(|error| panic!("{error}"));
        assert_eq!(ours.text, theirs, "{text}");
    }
}
