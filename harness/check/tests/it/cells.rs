use crate::{Fixture, STEPS};

#[test]
fn known_names_and_a_region_newer_than_the_table_pass() {
    let entry =
        "regions: [usw2-az4, ap-southeast-9], instances: [c7i-flex.large], oss: [alinux2], schedulers: [awsbatch]";
    Fixture::new(&[entry], STEPS).check().finds(&[]);
}

#[test]
fn each_unknown_name_is_found_with_its_line_and_the_nearest() {
    let entries = [
        "regions: [us-eats-1, alinux2023, us-east-1a, uws2-az4]",
        "regions: [us-east-1], instances: ['##PLACEHOLDER##'], oss: [ubuntu2044], schedulers: [slrum]",
    ];
    Fixture::new(&entries, STEPS).check().finds(&[
        "ERROR RegionValidator: `us-eats-1` is not a region or a zone id\n  suite.yaml:4:21\n  help: did you mean `us-east-1`?",
        "belongs under `oss`",
        "such as `use1-az1`",
        "did you mean `usw2-az4`?",
        "ERROR InstanceTypeValidator: `##PLACEHOLDER##` is not an instance type\n  suite.yaml:5",
        "ERROR OsValidator: `ubuntu2044` is not a known OS\n  suite.yaml:5",
        "did you mean `slurm`?",
    ]);
}

#[test]
fn a_misspelt_region_to_reserve_in_is_found() {
    let mut fixture = Fixture::new(
        &["regions: [c5_large_CAPACITY_RESERVATION_1_INSTANCES_1_HOURS]"],
        "peak_instances: 1\nsteps: [{run: 'true'}]",
    );
    fixture.inputs.reserve_in = vec!["eu-wset-1".into()];
    fixture.check().finds(&["did you mean `eu-west-1`?"]);
}

#[test]
fn a_test_without_a_scenario_and_a_key_that_stands_twice_are_found() {
    let entry = "{dimensions: [{regions: [us-east-1]}]}";
    let twice = "{dimensions: [{regions: [eu-west-1], regions: [us-east-2]}]}";
    let suite = format!("s:\n  test_a.py::t: {entry}\n  test_a.py::gone: {entry}\n  test_a.py::t: {twice}");
    Fixture::new(&[], STEPS).file("suite.yaml", &suite).check().finds(&[
        "ERROR ScenarioValidator: s/test_a.py::gone has no scenario: there is no suites/s/test_a/gone/scenario.yaml\n  suite.yaml:3",
        "WARNING RepeatedKeyValidator: `regions` stands again further down, so this value is not used\n  suite.yaml:4",
    ]);
}

#[test]
fn a_scenario_that_is_unsound_for_some_cells_ends_only_those() {
    let scenario = format!("variants: {{v: [a, b]}}\nvars: {{user: \"{{{{ {{'rhel8': 1}}[os] + 1 }}}}\"}}\n{STEPS}");
    let checked =
        Fixture::new(&["regions: [us-east-1], oss: [rhel8, rhel9]"], &scenario).check().finds(&["scenario.yaml:2"]);
    let rejected: Vec<_> = checked.report.rejected_cells().into_keys().map(|cell| &checked.cells[cell].id).collect();
    assert_eq!(rejected, ["s/test_a.py::t[us-east-1-rhel9-None-a]", "s/test_a.py::t[us-east-1-rhel9-None-b]"]);
}

#[test]
fn a_broken_scenario_is_told_even_if_one_of_its_variants_is_selected() {
    let mut fixture = Fixture::new(&["regions: [us-east-1]"], "variants: {v: [a]}\nstep: []");
    fixture.inputs.selection.patterns = vec!["s/test_a.py::t[us-east-1-None-a]".into()];
    fixture.check().finds(&["did you mean `steps`?"]);
}

#[test]
fn cells_that_only_aws_would_run_are_looked_into_on_request() {
    let scenario = format!("requires: target == 'aws'\nvars: {{n: '{{{{ 1 + os }}}}'}}\n{STEPS}");
    let mut fixture = Fixture::new(&["regions: [us-east-1], oss: [rhel8]"], &scenario);
    fixture.check().finds(&[]);
    fixture.options.every_cell = true;
    fixture.check().finds(&["scenario.yaml:2"]);
}

#[test]
fn a_reservation_must_fit_its_cells_in_type_platform_and_size() {
    let part = |count, os| format!("c5_xlarge_CAPACITY_RESERVATION_{count}_INSTANCES_1_HOURS_{os}");
    let both = format!("{}__{}", part(3, "OTHER"), part(2, "rhel"));
    let burstable = "t3_micro_CAPACITY_RESERVATION_3_INSTANCES_1_HOURS".to_owned();
    for (variable, instance, os, peak, expected) in [
        (&part(3, "alinux2023"), "c5.xlarge", "ubuntu2404", "peak_instances: 3", &[][..]),
        (&both, "c5.xlarge", "rhel9", "peak_instances: {c5.xlarge: 2, t3.micro: 9}", &[]),
        (&both, "c5.xlarge", "rhel9", "peak_instances: 3", &["reserves 2 of c5.xlarge, but s/test_a.py::t needs 3"]),
        (&part(3, "OTHER"), "c5.large", "rocky8", "peak_instances: 3", &["the cell's instance type is c5.large"]),
        (&part(3, "OTHER"), "c5.xlarge", "rhel8", "peak_instances: 3", &["rhel8 needs Red Hat Enterprise Linux"]),
        (&part(3, "OTHER"), "c5.xlarge", "rocky8", "", &["set `peak_instances`"]),
        (&part(3, "OTHER"), "c5.large", "rhel8", "requires: os != 'rhel8'", &[]),
        (&burstable, "t3.micro", "rocky8", "peak_instances: 3", &["add `_NOPG`"]),
    ] {
        let entry = format!("regions: [{variable}], instances: [{instance}], oss: [{os}]");
        let checked = Fixture::new(&[&entry], &format!("{peak}\n{STEPS}")).check().finds(expected);
        assert_eq!(checked.report.failing().count(), 0);
    }
}
