//! `shakedown list`.

use std::borrow::Cow;
use std::collections::HashSet;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use itertools::Itertools;
use serde::Serialize;
use shakedown_check::Scenarios;
use shakedown_journal::TargetKind;
use shakedown_suite::{Cell, Place, Variants};

use crate::refusal::{Refusal, Result, complain};
use crate::settings::Settings;
use crate::suite_args::SuiteArgs;

/// A longer value pushes its own row to the right, and not the whole table.
const WIDEST_COLUMN: usize = 34;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    suite: SuiteArgs,
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// What the suite sees as `TARGET` [default: local, or `target` in shakedown.toml]
    #[arg(long)]
    target: Option<TargetKind>,
    /// Where the scenarios are, which give the variants [default: suites]
    #[arg(long, value_name = "DIR")]
    tests_root_dir: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// A table, with totals
    Text,
    /// One id a line
    Ids,
    /// An array with one object a cell
    Json,
}

pub fn run(args: Args) -> Result {
    let settings = Settings::load()?;
    let inputs = args.suite.inputs(&settings.facts, args.target.unwrap_or(settings.target), None)?;
    let mut all = args.suite.load(&inputs)?.cells;
    // A suite from elsewhere may only share its tests' names with the scenarios here.
    let is_foreign = |file: &PathBuf| Some(!file.canonicalize().ok()?.starts_with(Path::new(".").canonicalize().ok()?));
    if args.tests_root_dir.is_some() || args.suite.tests_config.as_ref().and_then(is_foreign) != Some(true) {
        all = Scenarios::with_known_variants(&settings.project(args.tests_root_dir)?, all)?;
    }
    let cells = inputs.selection.apply(&all, Variants::Unknown)?;
    if cells.is_empty() {
        return Err(Refusal::nothing_selected(inputs.selection.explain_nothing(&all, Variants::Unknown)));
    }
    for line in inputs.selection.unmatched(&all, Variants::Unknown) {
        complain("warning", line);
    }

    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    let written = match args.format {
        Format::Text => table(&mut out, &cells),
        Format::Ids => cells.iter().try_for_each(|cell| writeln!(out, "{}", cell.id)),
        Format::Json => json(&mut out, &cells),
    };
    match written.and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Refusal::new(format!("cannot print the cells: {error}")))
        }
        _ => Ok(0),
    }
}

#[derive(Serialize)]
struct Listed<'a> {
    id: &'a str,
    test: String,
    region: Option<&'a str>,
    az_id: Option<&'a str>,
    reservation: Option<&'a str>,
    instance: Option<&'a str>,
    os: Option<&'a str>,
    scheduler: Option<&'a str>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    axes: IndexMap<&'a str, Cow<'a, str>>,
}

fn json(out: &mut impl Write, cells: &[Cell]) -> io::Result<()> {
    for (index, cell) in cells.iter().enumerate() {
        let listed = Listed {
            id: &cell.id,
            test: cell.test.to_string(),
            region: cell.place.region(),
            az_id: cell.place.zone(),
            reservation: cell.place.reservation().map(|request| request.variable.as_str()),
            instance: cell.instance.as_deref(),
            os: cell.os.as_deref(),
            scheduler: cell.scheduler.as_deref(),
            axes: cell.own_labels().collect(),
        };
        out.write_all(if index == 0 { b"[\n" } else { b",\n" })?;
        serde_json::to_writer(&mut *out, &listed)?;
    }
    out.write_all(b"\n]\n")
}

fn table(out: &mut impl Write, cells: &[Cell]) -> io::Result<()> {
    let tests =
        cells.chunk_by(|one, next| one.test == next.test).map(|cells| (&cells[0].test, rows(cells))).collect_vec();
    let header = ["CELLS", "INSTANCE", "SCHEDULER", "OS", "REGION"].map(str::to_owned);
    let widths: [usize; 4] = std::array::from_fn(|column| {
        let widths = tests.iter().flat_map(|(_, rows)| rows).chain([&header]).map(|row| row[column].chars().count());
        widths.filter(|width| *width <= WIDEST_COLUMN).max().unwrap_or(0)
    });
    let line = |[count, instance, scheduler, oses, places]: &[String; 5]| {
        let [a, b, c, d] = widths;
        format!("  {count:>a$}  {instance:b$}  {scheduler:c$}  {oses:d$}  {places}")
    };
    writeln!(out, "{}", line(&header))?;
    for (test, rows) in &tests {
        writeln!(out, "{test}")?;
        rows.iter().try_for_each(|row| writeln!(out, "{}", line(row)))?;
    }

    let regions: HashSet<_> = cells.iter().filter_map(|cell| cell.place.region()).collect();
    let reservations: HashSet<_> =
        cells.iter().filter_map(|cell| cell.place.reservation()).map(|it| &it.variable).collect();
    let totals =
        [(cells.len(), "cell"), (tests.len(), "test"), (regions.len(), "region"), (reservations.len(), "reservation")];
    let totals = totals.into_iter().filter(|(count, _)| *count > 0);
    let mut totals = totals.map(|(count, what)| format!("{count} {what}{}", if count == 1 { "" } else { "s" }));
    writeln!(out, "\n{}", totals.join(", "))
}

/// The cells of one test. Each row stands for every pair of its OSes and its places.
fn rows(cells: &[Cell]) -> Vec<[String; 5]> {
    let mut oses = IndexMap::<_, (&Place, Vec<&str>)>::new();
    for cell in cells {
        let [instance, os, scheduler] =
            [&cell.instance, &cell.os, &cell.scheduler].map(|it| it.as_deref().unwrap_or("-"));
        let own: String = cell.own_labels().map(|(name, value)| format!("  {name}={value}")).collect();
        oses.entry(((instance, scheduler, own), cell.place.name())).or_insert((&cell.place, vec![])).1.push(os);
    }
    let mut places = IndexMap::<_, Vec<&Place>>::new();
    for ((common, _), (place, oses)) in oses {
        places.entry((common, oses)).or_default().push(place);
    }
    let rows = places.into_iter().map(|(((instance, scheduler, own), oses), places)| {
        let count = (oses.len() * places.len()).to_string();
        [count, instance.into(), scheduler.into(), oses.join(" "), places.into_iter().map(describe).join(" ") + &own]
    });
    rows.collect()
}

fn describe(place: &Place) -> String {
    let Some(request) = place.reservation() else { return place.name().to_owned() };
    format!(
        "reserved({})",
        request.parts.iter().map(|part| format!("{} {}", part.count, part.instance_type)).join(" + ")
    )
}
