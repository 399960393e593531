use shakedown_check::{Level, Suppression};

use crate::{Fixture, STEPS};

/// A warning for the first cell, and an error for the next three.
fn fixture() -> Fixture {
    let reserved = "regions: [c5_large_CAPACITY_RESERVATION_1_INSTANCES_1_HOURS]";
    Fixture::new(&[reserved, "regions: [nowhere], oss: [rhel8, rhel9, rhel9]", "regions: [us-east-1]"], STEPS)
}

fn rejected(fixture: &Fixture) -> Vec<usize> {
    fixture.check().report.rejected_cells().into_keys().collect()
}

#[test]
fn a_finding_that_many_cells_share_is_reported_once_and_the_gravest_come_first() {
    let checked = fixture().check().finds(&["cells: s/test_a.py::t[nowhere-rhel8-None] and 2 more", "WARNING"]);
    let fault = checked.report.findings[0].fault();
    assert_eq!(fault.summary, "RegionValidator: `nowhere` is not a region or a zone id");
    assert!(fault.location.unwrap().ends_with("suite.yaml:5"));
}

#[test]
fn a_run_large_enough_for_several_threads_still_reports_each_finding_once() {
    let entry = "regions: [us-east-1], oss: [beos], instances: [{% for n in range(200) %}c{{ n }}.large,{% endfor %}]";
    let fixture = Fixture::new(&[entry], &format!("cluster: {{config: c.yaml}}\n{STEPS}"));
    let fixture = fixture.beside("c.yaml", "HeadNode: {CustomActions: {OnNodeStart: {Script: nowhere}}}");
    fixture.check().finds(&["c0.large-beos-None] and 199 more"; 2]);
}

#[test]
fn the_failure_level_decides_which_cells_end() {
    let mut fixture = fixture();
    assert_eq!(rejected(&fixture), [1, 2, 3]);
    fixture.options.failure_level = Level::Warning;
    assert_eq!(rejected(&fixture), [0, 1, 2, 3]);
}

#[test]
fn only_strict_or_a_finding_about_the_run_refuses_it_whole() {
    let (plain, mut strict, mut flag) = (fixture(), fixture(), fixture());
    strict.options.strict = true;
    flag.install.post_install = Some("ftp://host/script".into());
    assert_eq!([plain, strict, flag].map(|fixture| fixture.check().report.refuses_run()), [false, true, true]);
}

#[test]
fn a_suppression_matches_a_type_exactly() {
    for (text, expected) in
        [("ALL", &[][..]), ("type:RegionValidator", &["WARNING"]), ("type:Region", &["ERROR", "WARNING"])]
    {
        let mut fixture = fixture();
        fixture.options.suppress = vec![text.parse().unwrap()];
        fixture.check().finds(expected);
    }
    assert!(["all", "RegionValidator", "type:"].iter().all(|text| text.parse::<Suppression>().is_err()));
}
