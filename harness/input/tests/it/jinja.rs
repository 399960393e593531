use minijinja::context;
use shakedown_input::Diagnostic;
use shakedown_input::jinja::{self, Document, Rendered};

/// Renders the first file. Locations come back relative to the folder.
fn render(files: &[(&str, &str)]) -> Result<Rendered, String> {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let relative = |fault: Diagnostic| fault.to_string().replace(&format!("{}/", folder.path().display()), "");
    let document = Document::read(folder.path().join(files[0].0)).unwrap();
    document.render(&jinja::environment(), context! { OS_X86_0 => "rhel8" }).map_err(relative)
}

fn text(template: &str) -> String {
    render(&[("t", template)]).unwrap().text
}

#[test]
fn printing_an_undefined_name_shows_its_place_and_the_nearest() {
    assert_eq!(
        render(&[("t", "{% set a = 1 %}\n  oss: [{{ OS_X68_0 }}]\n")]).unwrap_err(),
        "`OS_X68_0` is not defined\n  t:2:12\n  2 |   oss: [{{ OS_X68_0 }}]\n  help: did you mean `OS_X86_0`?"
    );
}

#[test]
fn an_undefined_name_cannot_hide_in_a_collection() {
    for template in [
        "{{ [NOPE] }}",
        "{{ {'a': [1, NOPE]} }}",
        "{{ [NOPE] | join(',') }}",
        "{{ [NOPE] | tojson }}",
        "{{ [NOPE] | string }}",
        "{{ 'a' ~ NOPE }}",
        "{% set l = [] %}{{ l.append(NOPE) or '' }}{{ l }}",
        "{% set l = [] %}{{ l.extend(NOPE) or '' }}",
        "{% for x in NOPE %}{% endfor %}",
    ] {
        let fault = render(&[("t", template)]).unwrap_err();
        assert!(fault.starts_with("`NOPE` is not defined\n  t:1"), "{template}: {fault}");
    }
}

#[test]
fn an_undefined_name_is_false_and_has_a_default() {
    assert_eq!(text("{% if NOPE %}a{% endif %}{{ NOPE | default('b') }}{{ 'c' if NOPE }}\n"), "b\n");
}

#[test]
fn a_fault_in_an_included_file_is_placed_there() {
    let files =
        [("t", "{% include 'i' %}"), ("i", "{% import 'c' as c %}\n{{ c.OSS_AL }}"), ("c", "{% set OSS_ALL = 1 %}")];
    assert_eq!(
        render(&files).unwrap_err(),
        "`c.OSS_AL` is not defined\n  i:2:4\n  2 | {{ c.OSS_AL }}\n  help: did you mean `OSS_ALL`?"
    );
    let missing = render(&[("t", "\n{% include 'gone' %}")]).unwrap_err();
    assert!(missing.contains("gone") && missing.contains("\n  t:2"), "{missing}");
    assert!(render(&[("t", "{% include 'i' %}"), ("i", "\n\n{% if %}")]).unwrap_err().contains("\n  i:3"));
}

#[test]
fn lists_change_as_in_python() {
    let template = "{% set a = ['x'] %}{% set b = a + ['y'] %}{% set ns = namespace(l=[]) %}\
        {% set _ = a.extend([1, 2]) %}{% set _ = a.remove(1) %}{% set _ = a.insert(0, a.pop()) %}\
        {{ ns.l.append(a.index('x')) or '' }}{{ a }} {{ b }} {{ ns.l }} {{ a[-1] }} {{ a == [2, 'x'] }} {{ a | join('+') }}";
    assert_eq!(text(template), "[2, 'x'] ['x', 'y'] [1] x True 2+x");
}

#[test]
fn all_who_import_a_module_see_a_change_to_its_list() {
    let main = "{%- import 'c' as c -%}\n{{ c.L.append('b') or '' }}{% include 'i' %}";
    let files = [("t", main), ("i", "{% import 'c' as d %}{{ d.L }}"), ("c", "{%- set L = ['a'] -%}")];
    assert_eq!(render(&files).unwrap().text, "['a', 'b']");
}

#[test]
fn a_template_without_end_is_refused() {
    for template in [
        "{% for a in range(9999) %}{% for b in range(9999) %}{% for c in range(9999) %}{% endfor %}{% endfor %}{% endfor %}",
        "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}",
        "{% include 't' %}",
        "{% import 't' as t %}",
        "{% set n = namespace(s='x') %}{% for a in range(99) %}{% set n.s = n.s ~ n.s %}{% endfor %}",
        "{% set n = namespace(s=1) %}{% for a in range(99999) %}{% set n.s = [n.s] %}{% endfor %}",
        "{% set l = [] %}{{ l.append([l]) }}",
        "{% set n = namespace() %}{% set n.n = n %}{{ n ~ '' }}",
        "{% set n = namespace(l=[]) %}{% for a in range(9999) %}{% set c = [] %}{{ n.l.append(c) }}{% set n.l = c %}{% endfor %}",
        "{{ 'x' * 10**8 }}",
        &format!("{{{{ 1{} }}}}", "+1".repeat(9999)),
        &format!("{{{{ a{} }}}}", "(1, 2)".repeat(9999)),
        &format!("{{% if 0 %}}{}{{% endif %}}", "{% elif 0 %}".repeat(9999)),
    ] {
        assert!(render(&[("t", template)]).unwrap_err().contains("\n  t:1"), "{template}");
    }
}

#[test]
fn a_place_in_the_output_is_traced_to_the_template_that_wrote_it() {
    let main = "{% set n = 3 %}\n{% for i in range(n) %}\nk{{ i }}: 1\n{% endfor %}\n{% include 'i' %}";
    let rendered = render(&[("t", main), ("i", "# é\n{% set x = [] %}last: [é, {{ n }}]")]).unwrap();
    let root = rendered.parse_yaml().unwrap();
    let origin = |node: &shakedown_input::yaml::Node| {
        let at = rendered.origin(&node.location);
        format!("{}:{}:{}", at.file.file_name().unwrap().display(), at.line, at.column)
    };
    assert_eq!(origin(root.get("k2").unwrap()), "t:3:11");
    assert_eq!(root.get("last").unwrap().items().iter().map(origin).collect::<Vec<_>>(), ["i:2:24", "i:2:30"]);
}

#[test]
fn what_an_included_file_sets_stays_there() {
    let main = "{% set a = 1 %}{% for b in [2] %} {%- include 'i' -%} {% endfor %}{% include 'j' %}{{ a }}";
    let files = [("t", main), ("i", "{{ a }}{{ b }}\n"), ("j", "{% set a = 3 %}{{ a }}")];
    assert_eq!(render(&files).unwrap().text, "1231");
}

#[test]
fn lists_inside_a_map_change_too() {
    let template =
        "{% set d = {'k': ['b', 'c'][:2], 'j': ['b', 'c', 'a']} %}{{ d.j.sort() or d.j }}{{ d.j.reverse() or d.j }}";
    assert_eq!(text(template), "['a', 'b', 'c']['c', 'b', 'a']");
}

#[test]
fn filters_keep_their_options_and_indent_keeps_the_last_line_end() {
    assert_eq!(
        text("{% filter indent(width=2) %}a\nb\n{% endfilter %}c {{ [1] | tojson(indent=1) }}"),
        "a\n  b\nc [\n 1\n]"
    );
    for template in ["{{ 'a\nb' | indent(width=10**12) }}", "{{ range(99999) | join('x' * 10**7) }}"] {
        assert!(render(&[("t", template)]).unwrap_err().contains("too much work"), "{template}");
    }
}

#[test]
fn a_name_that_lacks_its_module_is_told_so() {
    let files = [("t", "{% import 'common.j2' as common %}{{ OSS }}"), ("common.j2", "{% set OSS = 1 %}")];
    assert!(render(&files).unwrap_err().ends_with("common.j2 sets it: did you mean `common.OSS`?"));
}

#[test]
fn long_lists_and_many_short_ifs_are_no_chains() {
    let list = format!("{{{{ [{}] | length }}}}", "'a' ~ 1, ".repeat(3000));
    assert_eq!(text(&(list + &"{% if 0 %}{% elif 0 %}{% endif %}".repeat(3000))), "3000");
}
