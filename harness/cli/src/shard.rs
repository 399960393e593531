//! Splits a run across jobs that agree without talking.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use itertools::Itertools;
use sha2::{Digest, Sha256};
use shakedown_journal::Shard;
use shakedown_suite::{Cell, ReservationKind};

/// Reads `K/N`.
pub fn parse(text: &str) -> Result<Shard, String> {
    let numbers = text.split_once('/').and_then(|(number, total)| Some((number.parse().ok()?, total.parse().ok()?)));
    match numbers {
        Some((number, total)) if (1..=total).contains(&number) => Ok(Shard { number, total }),
        Some(_) => Err("shards count from 1, so K in K/N must lie between 1 and N".to_owned()),
        None => Err("expected K/N, such as 2/4 for the second of four shards".to_owned()),
    }
}

/// Cells that must be in one shard, because only one scheduler can count their seats.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Unit<'a> {
    /// The variables that look for capacity blocks of one instance type may find the same block.
    Block(&'a str),
    Variable(&'a str),
    /// Sorted by region, each region's cells are dealt evenly.
    Single {
        region: Option<&'a str>,
        id: &'a str,
    },
}

fn unit(cell: &Cell) -> Unit<'_> {
    let Some(request) = cell.place.reservation() else {
        return Unit::Single { region: cell.place.region(), id: &cell.id };
    };
    let block = request.parts.iter().find(|part| part.kind == ReservationKind::Block);
    block.map_or(Unit::Variable(&request.variable), |part| Unit::Block(&part.instance_type))
}

/// The shard's cells, in their order. Which they are depends on nothing but the set of all cells.
pub fn split(cells: Vec<Cell>, shard: Shard) -> Vec<Cell> {
    let mut units = BTreeMap::<_, Vec<_>>::new();
    for (index, cell) in cells.iter().enumerate() {
        units.entry(unit(cell)).or_default().push(index);
    }
    let mut lightest: BinaryHeap<_> = (1..=shard.total).take(units.len()).map(|number| Reverse((0, number))).collect();
    let mut ours = vec![false; cells.len()];
    for members in units.into_values().sorted_by_key(|members| Reverse(members.len())) {
        if let Some(mut first) = lightest.peek_mut() {
            let Reverse((size, number)) = &mut *first;
            *size += members.len();
            members.into_iter().for_each(|index| ours[index] = *number == shard.number);
        }
    }
    cells.into_iter().zip(ours).filter_map(|(cell, ours)| ours.then_some(cell)).collect()
}

/// A digest that is equal in all shards of one run. `cells` are those before the split.
pub fn group(cells: &[Cell], build_number: u64, total: u32) -> String {
    let mut digest = Sha256::new().chain_update(build_number.to_be_bytes()).chain_update(total.to_be_bytes());
    // A reserved cell's id does not name its variable, which moves it between shards.
    let names = cells.iter().map(|cell| [&*cell.id, cell.place.reservation().map_or("", |request| &request.variable)]);
    for name in names.sorted().flatten() {
        digest.update((name.len() as u64).to_be_bytes());
        digest.update(name);
    }
    digest.finalize()[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use shakedown_suite::{Document, Inputs, Suite};

    use super::*;

    const PLACES: [&str; 6] = [
        "us-east-1",
        "eu-west-1",
        "c5_xlarge_CAPACITY_RESERVATION_4_INSTANCES_1_HOURS",
        "c5_xlarge_CAPACITY_RESERVATION_8_INSTANCES_1_HOURS",
        "p5_48xlarge_CAPACITY_BLOCK_2_INSTANCES_1_HOURS_rhel9",
        "p5_48xlarge_CAPACITY_BLOCK_4_INSTANCES_1_HOURS_rhel9",
    ];

    fn cells<'a>(places: impl IntoIterator<Item = &'a str>) -> Vec<Cell> {
        let test = |(index, place)| format!("    test_a.py::test_{index}: {{dimensions: [{{regions: [{place}]}}]}}\n");
        let text = format!("test-suites:\n  a:\n{}", places.into_iter().enumerate().map(test).join(""));
        let document = Document { name: "suite.yaml".into(), text, folder: ".".into() };
        Suite::from_document(&document, &Inputs::default()).unwrap().cells
    }

    fn shards(cells: &[Cell], total: u32) -> Vec<Vec<Cell>> {
        (1..=total).map(|number| split(cells.to_vec(), Shard { number, total })).collect()
    }

    fn ids<'a>(cells: impl IntoIterator<Item = &'a Cell>) -> Vec<&'a str> {
        cells.into_iter().map(|cell| &*cell.id).sorted().collect()
    }

    #[test]
    fn only_a_shard_that_exists_is_accepted() {
        assert_eq!(parse("2/4"), Ok(Shard { number: 2, total: 4 }));
        assert_eq!(parse("1/1"), Ok(Shard { number: 1, total: 1 }));
        for text in ["0/4", "5/4", "0/0", "1", "1/", "a/b", "-1/2", "1/2/3", "1/99999999999", ""] {
            assert!(parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn shards_are_balanced_hold_each_cell_once_keep_reservations_together_and_ignore_the_order() {
        for seed in 0..100 {
            let mut rng = Rng::with_seed(seed);
            let mut all = cells((0..rng.usize(1..40)).map(|_| PLACES[rng.usize(..6).min(rng.usize(..6))]));
            let total = rng.u32(1..8);
            let parts = shards(&all, total);
            assert_eq!(ids(parts.iter().flatten()), ids(&all), "seed {seed}");

            let mut largest = 1;
            for shared in [PLACES[2], PLACES[3], "CAPACITY_BLOCK"] {
                let shares = |cell: &&Cell| cell.place.reservation().is_some_and(|it| it.variable.contains(shared));
                assert!(parts.iter().filter(|part| part.iter().any(|cell| shares(&cell))).count() <= 1, "seed {seed}");
                largest = largest.max(all.iter().filter(shares).count());
            }
            let (least, most) = parts.iter().map(Vec::len).minmax().into_option().unwrap();
            assert!(most - least <= largest, "seed {seed}");

            let digest = group(&all, 7, total);
            rng.shuffle(&mut all);
            assert!(shards(&all, total).iter().map(ids).eq(parts.iter().map(ids)), "seed {seed}");
            assert_eq!(group(&all, 7, total), digest, "seed {seed}");
        }
    }

    #[test]
    fn each_regions_cells_are_dealt_evenly() {
        for shard in shards(&cells(PLACES[..2].iter().copied().cycle().take(8)), 2) {
            assert_eq!(shard.iter().filter(|cell| cell.place.region() == Some(PLACES[0])).count(), 2);
        }
    }

    #[test]
    fn more_shards_than_cells_leave_the_last_ones_empty() {
        let of = |number| split(cells([PLACES[0]]), Shard { number, total: u32::MAX }).len();
        assert_eq!([of(1), of(2), of(u32::MAX)], [1, 0, 0]);
    }

    #[test]
    fn the_group_tells_apart_runs_that_split_differently() {
        let (one, other, more) = (cells([PLACES[2]]), cells([PLACES[3]]), cells([PLACES[2], PLACES[0]]));
        let groups = [group(&one, 1, 2), group(&one, 2, 2), group(&one, 1, 3), group(&other, 1, 2), group(&more, 1, 2)];
        assert!(groups.iter().all_unique());
    }
}
