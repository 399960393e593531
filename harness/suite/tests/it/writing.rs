use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use serde_json::json;
use shakedown_suite::{Cell, Inputs, suite_file};

use crate::{load, load_with};

const SUITE: &str = "\
a:
  f.py::one:
    test-config: {text: '{% raw %}{{{% x {# y{% endraw %}', flag: 'no', size: 8.5}
    dimensions:
      - {regions: [usw2-az4, us-east-1], oss: ['8.10', rhel9], benchmarks: [{n: [1, 2]}]}
      - regions: [{{ c7i_flex_large_CAPACITY_RESERVATION_2_INSTANCES_1_HOURS_NOPG_OS_X86_0 }}]
        instances: [c7i-flex.large]
        oss: [{{ OS_X86_0 }}]
        schedulers: [slurm]
b:
  f.py::two: {dimensions: [{regions: ['##PLACEHOLDER##', p5_48xlarge_CAPACITY_BLOCK_2_INSTANCES_5_HOURS_rhel9]}]}
";

#[test]
fn any_choice_of_cells_loads_back_the_same_on_any_day() {
    let seeded = |seed| Inputs { seed, ..Inputs::default() };
    let cases = (prop::collection::vec(any::<bool>(), 7), 0..7u64, 0..7u64);
    let outcome = TestRunner::deterministic().run(&cases, |(keep, today, later)| {
        let all = load_with(SUITE, &seeded(today)).unwrap().cells;
        let chosen: Vec<Cell> = all.into_iter().zip(keep).filter_map(|(cell, keep)| keep.then_some(cell)).collect();
        prop_assert_eq!(load_with(&suite_file(&chosen), &seeded(later)).unwrap().cells, chosen);
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn the_variants_of_a_cell_come_back_with_their_ids() {
    let cell = load(SUITE).unwrap().cells.remove(0);
    let variants = [1, 2].map(|value| cell.with_variant("n", json!(value)));
    let ids = load(&suite_file(&variants)).unwrap().cells.into_iter().map(|cell| cell.id);
    assert_eq!(ids.collect::<Vec<_>>(), variants.map(|cell| cell.id));
}
