use serde_json::json;
use shakedown_suite::{Cell, Selection, Variants};

use crate::{ids, load, strings};

fn cells() -> Vec<Cell> {
    let text = "\
storage:
  test_efs.py::test_mount:
    dimensions:
      - {regions: [us-west-2, usw2-az4, sa-east-1], oss: [rhel8]}
efa:
  test_efa.py::test_ring:
    dimensions:
      - {regions: [c5_large_CAPACITY_RESERVATION_1_INSTANCES_1_HOURS], instances: [c5.large], oss: [rhel9]}
      - {regions: [sa-east-1]}
";
    load(text).unwrap().cells
}

/// The positions of the selected cells.
fn chosen(selection: Selection) -> Vec<usize> {
    let all = cells();
    let selected = selection.apply(&all, Variants::Unknown).unwrap();
    selected.iter().map(|cell| all.iter().position(|other| other.id == cell.id).unwrap()).collect()
}

fn regions(values: &[&str]) -> Selection {
    Selection { regions: strings(values), ..Selection::default() }
}

fn pattern(text: &str) -> Selection {
    Selection { patterns: strings(&[text]), ..Selection::default() }
}

fn expression(text: &str) -> Selection {
    Selection { expression: Some(text.into()), ..Selection::default() }
}

#[test]
fn a_region_selects_its_zones_and_the_reserved_cells_that_may_land_there() {
    assert_eq!(chosen(regions(&["us-west-2"])), [0, 1, 3]);
    assert_eq!(chosen(regions(&["sa-east-1"])), [2, 4]);
    assert_eq!(chosen(regions(&["usw2-az4"])), [1]);
    assert_eq!(chosen(regions(&["reserved"])), [3]);
}

#[test]
fn reserved_cells_look_only_in_the_regions_named() {
    let candidates = |names| {
        let selected = regions(names).apply(&cells(), Variants::Unknown).unwrap();
        selected.iter().find_map(|cell| cell.place.reservation()).unwrap().regions.clone()
    };
    assert_eq!(candidates(&["us-east-1", "sa-east-1", "eu-west-1"]), ["eu-west-1", "us-east-1"]);
    assert_eq!(candidates(&["reserved"]).len(), 9);
}

#[test]
fn flags_narrow_each_other_and_features_can_exclude() {
    assert_eq!(chosen(Selection { oss: strings(&["rhel8", "rhel9"]), ..regions(&["sa-east-1"]) }), [2]);
    let features = |names| chosen(Selection { features: strings(names), ..Selection::default() });
    assert_eq!(features(&["efa"]), [3, 4]);
    assert_eq!(features(&["not efa"]), [0, 1, 2]);
    assert_eq!(features(&["efa", "efs", "not efs"]), [3, 4]);
}

#[test]
fn ids_names_and_globs_select() {
    for (text, expected) in [
        ("efa/test_efa.py::test_ring[sa-east-1-None]", &[4][..]),
        ("test_efa.py::test_ring[sa-east-1-None]", &[4]),
        ("efa/test_efa.py::test_ring", &[3, 4]),
        ("test_ring", &[3, 4]),
        ("efa/test_efa.py", &[3, 4]),
        ("storage", &[0, 1, 2]),
        ("storage/*", &[0, 1, 2]),
        ("*[us-west-2-*]", &[0, 1]),
        ("*rhel[89]*", &[0, 1, 2, 3]),
        ("*[eu*]*", &[]),
        ("test_rin", &[]),
    ] {
        assert_eq!(chosen(pattern(text)), expected, "{text}");
    }
}

#[test]
fn two_passes_find_one_variant() {
    let drain = "efa/test_efa.py::test_ring[sa-east-1-None-DRAIN]";
    let both = |selection: &Selection| {
        let first = selection.apply(&cells(), Variants::Pending).unwrap();
        let variants = |cell: &Cell| match cell.os {
            None => ["DRAIN", "STOP"].map(|value| cell.with_variant("strategy", json!(value))).to_vec(),
            Some(_) => vec![cell.clone()],
        };
        selection.apply(&first.iter().flat_map(variants).collect::<Vec<_>>(), Variants::Applied).unwrap()
    };
    for selection in
        [pattern(drain), pattern("*DRAIN*"), expression("strategy == 'DRAIN'"), expression("'DRAIN' in id")]
    {
        assert_eq!(ids(&both(&selection)), [drain], "{selection:?}");
    }
    assert_eq!(both(&pattern("efa/test_efa.py::test_ring[sa-east-1-None]")).len(), 2);
    assert_eq!(both(&pattern("efa/test_efa.py::test_ring[sa-east-1-None-NOPE]")), []);
    assert_eq!(chosen(pattern(drain)), [4]);
}

#[test]
fn an_expression_selects_and_must_be_sound() {
    assert_eq!(chosen(expression("os is not none and os.startswith('rhel') and az_id is none")), [0, 2, 3]);
    assert_eq!(chosen(expression("reservation is not none or suite == 'none'")), [3]);
    for (text, message) in [
        ("regoin == 'x'", "did you mean `region`?"),
        ("os", "not true or false"),
        ("os.startswith('r')", "`os is not none and`"),
        ("{{ os }}", "needs no `{{ }}`"),
    ] {
        let fault = expression(text).apply(&cells(), Variants::Unknown).unwrap_err().to_string();
        assert!(fault.contains(message), "{text}: {fault}");
    }
}

#[test]
fn an_empty_selection_is_explained_by_the_values_that_exist() {
    assert_eq!(
        Selection { oss: strings(&["rhle8"]), ..regions(&["sa-east-1"]) }.explain_nothing(&cells(), Variants::Unknown),
        "nothing is selected among 5 cells
  no cell matches `--oss rhle8`; did you mean `rhel8`?
  regions: reserved, sa-east-1, us-west-2, usw2-az4
  instances: c5.large
  oss: rhel8, rhel9
  features: efa, efs"
    );
}
