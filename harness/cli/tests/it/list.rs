use std::fs::File;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::project::{Project, Ran};

const SUITE: &str = "\
test-suites:
  storage:
    test_efs.py::test_mount:
      dimensions:
        - regions: [us-west-2, use1-az6]
          instances: [c5.xlarge]
          oss: [{{ OS_X86_0 }}, ubuntu2404]
          schedulers: [slurm]
  efa:
    test_efa.py::test_ring:
      dimensions:
        - regions: [{{ c5n_18xlarge_CAPACITY_RESERVATION_2_INSTANCES_1_HOURS }}]
";

fn project() -> Project {
    let project = Project::new();
    project.write("my configs/é.yaml", SUITE);
    project
}

fn list(project: &Project, flags: &str) -> Ran {
    project.run(&format!("list -c 'my configs/é.yaml' --global-build-number 1 {flags}"))
}

#[test]
fn the_table_folds_the_cells_of_a_test_and_ends_in_totals() {
    assert_eq!(
        list(&project(), "").exits(0).stdout,
        "  CELLS  INSTANCE   SCHEDULER  OS                REGION
storage/test_efs.py::test_mount
      4  c5.xlarge  slurm      rhel8 ubuntu2404  us-west-2 use1-az6
efa/test_efa.py::test_ring
      1  -          -          -                 reserved(2 c5n.18xlarge)

5 cells, 2 tests, 2 regions, 1 reservation
"
    );
}

#[test]
fn json_has_null_for_what_does_not_apply() {
    let cells: Value = serde_json::from_str(&list(&project(), "--format json").exits(0).stdout).unwrap();
    let in_a_zone = json!({
        "id": "storage/test_efs.py::test_mount[us-east-1-c5.xlarge-rhel8-slurm-use1-az6]",
        "test": "storage/test_efs.py::test_mount", "region": "us-east-1", "az_id": "use1-az6", "reservation": null,
        "instance": "c5.xlarge", "os": "rhel8", "scheduler": "slurm",
    });
    let reserved = json!({
        "id": "efa/test_efa.py::test_ring[reserved-None]", "test": "efa/test_efa.py::test_ring",
        "region": null, "az_id": null, "reservation": "c5n_18xlarge_CAPACITY_RESERVATION_2_INSTANCES_1_HOURS",
        "instance": null, "os": null, "scheduler": null,
    });
    assert_eq!((&cells[2], &cells[4]), (&in_a_zone, &reserved));
}

#[test]
fn each_flag_has_its_effect() {
    let project = project();
    let (mount, ring) = ("storage/test_efs.py::test_mount[us-west-2-c5.xlarge", "efa/test_efa.py::test_ring[");
    for (flags, expected) in [
        ("-r us-west-2 sa-east-1 -o rhel8 -i c5.xlarge -s slurm", format!("{mount}-rhel8-slurm-None]")),
        ("--regions us-west-2 --oss rocky9 --available-amis-oss-x86 rocky9", format!("{mount}-rocky9-slurm-None]")),
        ("'*west*mine*' --var OS_X86_0=mine", format!("{mount}-mine-slurm-None]")),
        ("-f 'not efs'", format!("{ring}reserved-None]")),
        ("-r ca-west-1 --reserve-in ca-west-1", format!("{ring}reserved-None]")),
        ("-E 'os is none'", format!("{ring}reserved-None]")),
    ] {
        assert_eq!(list(&project, &format!("--format ids {flags}")).exits(0).stdout.trim(), expected, "{flags}");
    }
}

#[test]
fn a_suite_comes_from_standard_input_or_from_the_command_line() {
    let project = project();
    project.write("common.jinja2", "{% set OSS = ['rhel9'] %}");
    project.write("piped", "a: {f.py::t: {dimensions: [{regions: [{{ REGIONS }}], oss: {{ common.OSS }} }]}}");
    let input = File::open(project.root().join("piped")).unwrap();
    let piped = project.command("list -c - -r eu-west-1 --format ids").stdin(input).output().unwrap();
    let named = project.run("list a/f.py::t -r eu-west-1 -o rhel9 --format ids");
    assert_eq!([Ran::from(piped).exits(0).stdout, named.exits(0).stdout], ["a/f.py::t[eu-west-1-rhel9-None]\n"; 2]);
}

#[test]
fn selecting_nothing_exits_5_with_the_values_that_exist() {
    list(&project(), "-o rhel7").exits(5).says("did you mean `rhel8`?").says("oss: rhel8, ubuntu2404");
}

#[test]
fn a_value_or_a_variable_that_has_no_effect_is_warned_of() {
    let ran = list(&project(), "-o rhel8 ubuntu2044 --var OS_X68_0=a").exits(0);
    ran.says("no cell matches `--oss ubuntu2044`").says("`--var OS_X68_0` changes nothing");
}

#[test]
fn bad_input_exits_2_with_its_place() {
    let project = project();
    project.write("bad.yaml", SUITE.replace("OS_X86_0", "OS_X68_0"));
    assert_eq!(
        project.run("list -c bad.yaml").exits(2).stderr,
        "error: `OS_X68_0` is not defined
  bad.yaml:7:20
  7 |           oss: [{{ OS_X68_0 }}, ubuntu2404]
  help: did you mean `OS_X86_0`?
"
    );
    project.run("list -c gone.yaml").exits(2).says("cannot read gone.yaml");
    project.run("list").exits(2).says("-c FILE");
}

#[test]
fn the_settings_override_the_facts() {
    let project = project();
    project.write("shakedown.toml", "[facts.os_pools]\ndefault = ['rhel10']");
    list(&project, "-o rhel10").exits(0).says("2 cells");
}

#[test]
fn a_reader_that_stops_early_is_no_error() {
    let project = Project::new();
    project.suite(&["test_t"], "regions: {{ range(20000) | list }}");
    let mut child = project.command("list -c suite.yaml --format ids").stdout(Stdio::piped()).spawn().unwrap();
    let first = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    assert_eq!((first.as_str(), child.wait().unwrap().code()), ("s/test_a.py::test_t[0-None]", Some(0)));
}
