//! Multiplies a suite's entries out into cells.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use indexmap::IndexMap;
use itertools::{Itertools, iproduct};
use shakedown_input::{Diagnostic, Located};

use crate::cell::COPY_LABEL;
use crate::structure::{Entry, Structure, within};
use crate::variables::Variables;
use crate::{Cell, Place, ReservationRequest, reservation};

const MAX_CELLS: usize = 1_000_000;

/// For each id, the index of the entry that made the cell.
pub(crate) type Owners = HashMap<Box<str>, usize>;

pub(crate) fn expand(structure: &Structure, variables: &Variables) -> Result<(Vec<Cell>, Owners), Diagnostic> {
    let count = count(&structure.entries)?;
    let (mut cells, mut owners) = (Vec::<Cell>::with_capacity(count), HashMap::with_capacity(count));
    let (mut known_places, mut copies) = (HashMap::new(), HashMap::new());
    // A test's entries follow each other. These are the cells of the times that it stood in the suite before.
    let (mut test_start, mut earlier) = (0, HashSet::new());
    for (index, entry) in structure.entries.iter().enumerate() {
        match index.checked_sub(1).map(|before| &structure.entries[before]) {
            Some(before) if before.test != entry.test => (test_start, earlier) = (cells.len(), HashSet::new()),
            Some(before) if before.occurrence != entry.occurrence => {
                earlier.extend(cells[std::mem::replace(&mut test_start, cells.len())..].iter().map(Cell::fingerprint));
            }
            _ => {}
        }
        let [regions, instances, oss, schedulers] = &entry.axes;
        let mut places = Vec::new();
        for name in regions {
            let place = known_places.entry(&name.value).or_insert_with(|| place(name, &structure.pins, variables));
            places.push(place.clone().map_err(|fault| within(&entry.test, fault))?);
        }
        let test = entry.test.to_string();
        for (place, instance, os, scheduler) in
            iproduct!(places, optional(instances), optional(oss), optional(schedulers))
        {
            let mut cell = Cell {
                id: String::new(),
                test: entry.test.value.clone(),
                place,
                instance,
                os,
                scheduler,
                test_config: entry.test_config.clone(),
                benchmarks: entry.benchmarks.clone(),
                variant: IndexMap::new(),
            };
            if !earlier.is_empty() && earlier.contains(&cell.fingerprint()) {
                continue;
            }
            cell.id = format!("{test}[{}]", cell.id_parts().join("-"));
            while owners.contains_key(cell.id.as_str()) {
                let copy = copies.entry(cell.id.clone()).or_insert(1);
                *copy += 1;
                cell = cell.with_label(&format!("{COPY_LABEL}{copy}"));
            }
            owners.insert(cell.id.as_str().into(), index);
            cells.push(cell);
        }
    }
    Ok((cells, owners))
}

fn count(entries: &[Entry]) -> Result<usize, Diagnostic> {
    entries.iter().try_fold(0, |sum: usize, entry| {
        let sum =
            sum.saturating_add(entry.axes.iter().map(|values| values.len().max(1)).fold(1, usize::saturating_mul));
        if sum > MAX_CELLS {
            let fault = Diagnostic::new("this takes the suite over the limit of 1,000,000 cells");
            return Err(within(&entry.test, fault.at(&entry.axes[0][0].location)));
        }
        Ok(sum)
    })
}

fn optional(values: &[Located<Arc<str>>]) -> impl Iterator<Item = Option<Arc<str>>> + Clone {
    values.iter().map(|name| Some(name.value.clone())).chain(values.is_empty().then_some(None))
}

/// What is neither a reservation nor a zone passes for a region: `list` shows it, and a validator judges it.
fn place(name: &Located<Arc<str>>, pins: &HashMap<String, String>, variables: &Variables) -> Result<Place, Diagnostic> {
    let inputs = &variables.inputs;
    if !reservation::is_meant(name) {
        return Ok(match inputs.facts.region_of_zone(name) {
            Some(region) => Place::Zone { region: region.into(), zone: name.value.clone() },
            None => Place::Region(name.value.clone()),
        });
    }
    let variable = name.to_string();
    let parts = variables
        .reservation(pins.get(&variable).unwrap_or(&variable))
        .map_err(|cause| Diagnostic::new(format!("cannot read `{name}`: {cause}")).at(&name.location))?;
    let regions = match inputs.reserve_in.as_slice() {
        [] => inputs.facts.candidate_regions().into_iter().map(str::to_owned).collect(),
        given => given.iter().unique().cloned().collect(),
    };
    Ok(Place::Reserved(Arc::new(ReservationRequest { variable, parts, regions })))
}
