use serde_json::json;
use shakedown_suite::{Axis, Inputs, Selection, Suite};

use crate::{ids, load, strings, with_entries};

#[test]
fn cells_are_the_product_of_each_entry_with_ids_that_leave_out_what_is_missing() {
    let suite = load(&with_entries(&[
        "{regions: [usw2-az4], instances: [c5.xlarge], oss: [rhel8, rhel9], schedulers: [slurm]}",
        "regions: [eu-west-1, {{ c5_xlarge_CAPACITY_RESERVATION_2_INSTANCES_1_HOURS }}]",
    ]));
    assert_eq!(
        ids(&suite.unwrap().cells),
        [
            "s/test_f.py::test_t[us-west-2-c5.xlarge-rhel8-slurm-usw2-az4]",
            "s/test_f.py::test_t[us-west-2-c5.xlarge-rhel9-slurm-usw2-az4]",
            "s/test_f.py::test_t[eu-west-1-None]",
            "s/test_f.py::test_t[reserved-None]",
        ]
    );
}

#[test]
fn cells_that_would_share_an_id_all_stay() {
    let cells = load(&with_entries(&["regions: [a, a]", "regions: [a]"])).unwrap().cells;
    let expected = ["None]", "None-dup2]", "None-dup3]"].map(|end| format!("s/test_f.py::test_t[a-{end}"));
    assert_eq!(ids(&cells), expected);
    let labelled = cells.iter().map(|cell| cell.with_variant("v", json!("x-1")).with_label("2").base_id().into_owned());
    assert_eq!(labelled.collect::<Vec<_>>(), expected);
}

#[test]
fn blocks_of_one_suite_merge_and_a_repeated_test_runs_the_cells_of_both_entries() {
    let text = "\
scheduler-plugins: {any: thing}
test-suites:
  a:
    f.py::one: {dimensions: [{regions: [old]}]}
    f.py::two: {dimensions: [{regions: [r]}]}
  commented-out:
  a:
    f.py::one: {dimensions: [{regions: [new]}]}
";
    let suite = load(text).unwrap();
    assert_eq!(ids(&suite.cells), ["a/f.py::one[old-None]", "a/f.py::one[new-None]", "a/f.py::two[r-None]"]);
}

#[test]
fn a_cell_that_two_entries_of_a_test_give_alike_runs_once_and_each_keeps_its_own_configuration() {
    let text = "\
a:
  f.py::t: {test-config: {x: 1, y: 2}, dimensions: [{regions: [r, s]}]}
  f.py::t: {test-config: {y: 2, x: 1}, dimensions: [{regions: [s, t]}]}
  f.py::t: {test-config: {x: 3}, dimensions: [{regions: [r]}]}
  f.py::t: {test-config: {x: 1, y: 2}, dimensions: [{regions: [r]}]}
";
    let cells = load(text).unwrap().cells;
    assert_eq!(ids(&cells), ["a/f.py::t[r-None]", "a/f.py::t[s-None]", "a/f.py::t[t-None]", "a/f.py::t[r-None-dup2]"]);
    assert!(cells.iter().map(|cell| cell.test_config.as_ref().unwrap()["x"].clone()).eq([1, 1, 1, 3]));
    assert_eq!(load(&shakedown_suite::suite_file(&cells)).unwrap().cells, cells);
}

#[test]
fn a_number_is_written_back_as_it_was_typed() {
    let cells =
        load("a:\n  f.py::t: {test-config: [15.10, '3.10', True], dimensions: [{regions: [r]}]}").unwrap().cells;
    let written = shakedown_suite::suite_file(&cells);
    assert!(written.contains(r#"test-config: [15.10, "3.10", True]"#), "{written}");
}

#[test]
fn a_fragment_is_read_as_the_content_of_test_suites() {
    let suite =
        load("  a:\n    f.py::t:\n      test-config: {n: 1}\n      dimensions: [{regions: [r], benchmarks: [b]}]");
    let cell = &suite.unwrap().cells[0];
    assert_eq!(cell.id, "a/f.py::t[r-None]");
    assert_eq!(
        (cell.test_config.as_deref(), cell.benchmarks.as_deref()),
        (Some(&json!({"n": 1})), Some(&json!(["b"])))
    );
}

#[test]
fn common_is_imported_if_the_file_forgets_to_and_includes_keep_their_places() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name, text| std::fs::write(folder.path().join(name), text).unwrap();
    write("common.jinja2", "{%- set OSS = ['rhel8'] -%}\r\n");
    write("part.yaml", "a:\n  f.py::t:\n    dimensions: [{regions: [r], oss: {{ common.OSS }}}]\n");
    write(
        "s.yaml",
        "\u{feff}{{- common.OSS.append('rocky8') or '' -}}\ntest-suites:\n{% filter indent(2) %}\n\
         {% include 'part.yaml' %}\n{% endfilter %}\n  b:\n    f.py::t: {dimensions: [{regions: [r]}]}",
    );
    let suite = Suite::load(&folder.path().join("s.yaml"), &Inputs::default()).unwrap();
    assert_eq!(ids(&suite.cells), ["a/f.py::t[r-rhel8-None]", "a/f.py::t[r-rocky8-None]", "b/f.py::t[r-None]"]);
    let places = [1, 2].map(|index| suite.locate(&suite.cells[index], Some(Axis::Regions)).unwrap());
    let places = places.map(|at| format!("{}:{}", at.file.file_name().unwrap().display(), at.line));
    assert_eq!(places, ["part.yaml:3", "s.yaml:7"]);
}

#[test]
fn a_fault_names_the_test_and_the_line_of_the_template_and_quotes_the_output() {
    let text = format!("{{% set NONE = [] %}}{{#\n\n#}}{}", with_entries(&["regions: [r]\n        oss: {{ NONE }}"]));
    assert_eq!(
        load(&text).unwrap_err().to_string(),
        "s/test_f.py::test_t: `oss` is empty, so no cell would run\n  s.yaml:8:9\n  rendered |         oss: []"
    );
}

#[test]
fn each_kind_of_bad_structure_is_refused_with_a_place() {
    let entry = |entry| with_entries(&[entry]);
    for (text, message) in [
        (entry("regions:"), "`regions` is empty"),
        (entry("oss: [a]"), "`regions` is missing"),
        (entry("{regions: [r], os: [a]}"), "did you mean `oss`?"),
        (entry("regions: r"), "write `[r]`"),
        (entry("regions: [[r]]"), "needs no brackets"),
        (entry("regions: [~]"), "expected a name"),
        (entry("regions: [\"a\\nb\"]"), "expected a name"),
        (entry("regions: [r"), "cannot parse YAML"),
        (entry("regions: [c5_xlarge_CAPACITY_RESERVATION_2_INSTANCES]"), "does not have the form"),
        (entry("regions: [c5_xlarge_CAPACITY_RESERVATION_0_INSTANCES_1_HOURS]"), "`0` is not a number from 1"),
        (entry("regions: [{{ common.REGIONS }}]"), "`common` is not defined"),
        (with_entries(&[]), "`dimensions` is empty"),
        ("test-suite: {}".into(), "did you mean `test-suites`?"),
        ("a: {f.py::t: {dimension: []}}".into(), "did you mean `dimensions`?"),
        ("a: {f.py::t: }".into(), "`dimensions` is missing"),
        ("a: {test_t: {}}".into(), "`dimensions` is missing"),
        ("..: {f.py::t: {}}".into(), "a suite's name"),
        ("a: {f.py::../t: {}}".into(), "`FILE.py::TEST`"),
        ("just text".into(), "expected `test-suites:`"),
    ] {
        let fault = load(&text).unwrap_err();
        assert!(fault.to_string().contains(message) && fault.location.is_some(), "{text}\n{fault}");
    }
}

#[test]
fn over_a_million_cells_are_refused_before_any_is_made() {
    let list = "{{ range(50000) | list }}";
    let text = with_entries(&[&format!("{{regions: {list}, instances: {list}, oss: {list}, schedulers: {list} }}")]);
    assert!(load(&text).unwrap_err().message.contains("limit of 1,000,000 cells"));
}

#[test]
fn one_test_needs_no_suite_file() {
    let selection = Selection { regions: strings(&["use1-az6"]), oss: strings(&["{{ a }}"]), ..Selection::default() };
    let inputs = Inputs { selection, ..Inputs::default() };
    for name in ["s/test_f.py::test_t", "suites/s/test_f/test_t/", "./suites/s/test_f/test_t/scenario.yaml"] {
        let cells = Suite::of_test(name, &inputs).unwrap().cells;
        assert_eq!(ids(&cells), ["s/test_f.py::test_t[us-east-1-{{ a }}-use1-az6]"]);
    }
    assert!(Suite::of_test("test_t", &inputs).unwrap_err().message.contains("not a test's name"));
    assert!(Suite::of_test("s/f.py::t", &Inputs::default()).unwrap_err().message.contains("needs a region"));
}
