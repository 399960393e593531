//! Multiplies a suite's entries out into cells.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use itertools::{Itertools, iproduct};
use serde_json::Value;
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
    let mut axis_names = HashMap::<_, IndexSet<_>>::new();
    for entry in structure.entries.iter().filter(|entry| !entry.own_axes.is_empty()) {
        axis_names.entry(&entry.test.value).or_default().extend(entry.own_axes.iter().map(|(name, _)| name));
    }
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
        let own = own_values(entry, axis_names.get(&entry.test.value));
        for (place, instance, os, scheduler, axes) in
            iproduct!(places, optional(instances), optional(oss), optional(schedulers), own)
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
                axes,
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
        let lengths = entry.axes.iter().map(|it| it.len().max(1)).chain(entry.own_axes.iter().map(|(_, it)| it.len()));
        let sum = sum.saturating_add(lengths.fold(1, usize::saturating_mul));
        if sum > MAX_CELLS {
            let fault = Diagnostic::new("this takes the suite over the limit of 1,000,000 cells");
            return Err(within(&entry.test, fault.at(&entry.axes[0][0].location)));
        }
        Ok(sum)
    })
}

/// Each combination of the entry's own axes. `names` are those of all its test's entries.
fn own_values(entry: &Entry, names: Option<&IndexSet<&String>>) -> Vec<Option<Arc<IndexMap<String, Value>>>> {
    let Some(names) = names else { return vec![None] };
    let choices = names.iter().map(|&name| {
        let own = entry.own_axes.iter().find(|(own, _)| own == name).map(|(_, values)| values.clone());
        own.unwrap_or_else(|| vec![Value::Null]).into_iter().map(move |value| (name.clone(), value))
    });
    choices.multi_cartesian_product().map(|values| Some(Arc::new(values.into_iter().collect()))).collect()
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
