//! Nightly runs that never took place. The same arguments give the same run.

pub mod story;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use shakedown_journal::{Cause, Event, Fault, Outcome, Resource, Run, StepStatus, TargetKind};
use shakedown_suite::{Cell, Place, Platform, ReservationKind, ReservationPart, ReservationRequest};

use self::story::{Story, cell};

const FEATURES: [&str; 6] = ["storage", "scaling", "fabric", "accounting", "upgrade", "login"];
const ASPECTS: [&str; 5] = ["defaults", "under_load", "after_reboot", "in_two_zones", "without_internet"];
const REGIONS: [&str; 3] = ["us-east-1", "eu-west-1", "ap-southeast-2"];
const INSTANCES: [&str; 3] = ["c5.xlarge", "m6g.xlarge", "c7i.large"];
const OSES: [&str; 7] = ["alinux2023", "rhel8", "rhel9", "rocky8", "rocky9", "ubuntu2204", "ubuntu2404"];
const STEPS: [&str; 6] = [
    "the nodes are idle",
    "mount the volume",
    "submit a job",
    "the job ends",
    "read the records",
    "the logs are clean",
];
const CELLS_IN_TEST: usize = 12;
const RESERVED_TYPE: &str = "c5n.18xlarge";

/// Saves the run of that night in `reports`. Only last night's has logs.
pub fn nightly(reports: &Path, target: TargetKind, cells: usize, nights_ago: u32) -> (PathBuf, Run) {
    let mut story = Story::new(target, nights_ago, (0..cells).map(|at| nth_cell(at, nights_ago)).collect());
    let network = |region: &str| Resource::Stack { region: region.into(), name: "sd-network".into() };
    let networks = REGIONS.map(|region| {
        story.clock = 0;
        story.create(network(region), None, 150)
    });
    let (zone, instance_type) = ("eun1-az2".into(), RESERVED_TYPE.into());
    let seats =
        Resource::Reservation { region: "eu-north-1".into(), name: "sd-r1".into(), zone, instance_type, count: 12 };
    let reservation = story.create(seats, None, 2);

    let records = Run::new(story.first_line().at, story.info.clone(), story.cells.clone()).cells;
    // When each lane is free. Reserved cells have lanes of their own.
    let mut lanes = [vec![story.clock; 20], vec![story.clock; 4]];
    for record in &records {
        let lane = lanes[usize::from(record.cell.place.reservation().is_some())].iter_mut().min().unwrap();
        story.clock = *lane;
        let trouble = trouble(&record.cell, record.index, nights_ago);
        let is_flaky = trouble.is_none() && dice((record.index, nights_ago), 70) == 0;
        if is_flaky {
            let fault = step_fault(&record.cell, 3, "state == \"COMPLETED\"", "state = \"PENDING\"");
            attempt(&mut story, record.index, Some(&fault), &record.attempt_folder(1), nights_ago == 0);
            story.tell(Event::AttemptEnded { cell: record.index, fault: Some(fault) });
        }
        let folder = record.attempt_folder(1 + usize::from(is_flaky));
        attempt(&mut story, record.index, trouble.as_ref(), &folder, nights_ago == 0);
        let passed = if is_flaky { Outcome::Flaky } else { Outcome::Passed };
        story.end(record.index, trouble.as_ref().map_or(passed, Fault::outcome), trouble);
        *lane = story.clock;
    }

    story.clock = *lanes[1].iter().min().unwrap();
    story.tell(Event::Resized { id: reservation, count: 6 });
    story.clock = *lanes[1].iter().max().unwrap();
    story.remove(reservation, 1);
    for network in networks {
        story.clock = *lanes.iter().flatten().max().unwrap();
        story.remove(network, 90);
    }
    story.tell(Event::RunEnded {});
    story.save(reports)
}

fn dice(seed: impl Hash, sides: u64) -> u64 {
    let mut hasher = DefaultHasher::new();
    seed.hash(&mut hasher);
    hasher.finish() % sides
}

pub fn reserved_place() -> Place {
    let (kind, platform) = (ReservationKind::Grouped, Platform::Linux);
    Place::Reserved(Arc::new(ReservationRequest {
        variable: "c5n_18xlarge_CAPACITY_RESERVATION_12_INSTANCES_2_HOURS".into(),
        parts: vec![ReservationPart { kind, instance_type: RESERVED_TYPE.into(), count: 12, hours: 2, platform }],
        regions: vec!["eu-north-1".into()],
    }))
}

fn nth_cell(at: usize, nights_ago: u32) -> Cell {
    let (test, within) = (at / CELLS_IN_TEST, at % CELLS_IN_TEST);
    let (feature, nth) = (FEATURES[test % FEATURES.len()], test / FEATURES.len());
    let again = if nth < ASPECTS.len() { String::new() } else { format!("_{}", nth / ASPECTS.len()) };
    let name = format!("{feature}/test_{feature}.py::test_{feature}_{}{again}", ASPECTS[nth % ASPECTS.len()]);
    // The first seven cells of a test have one OS each. The others rotate.
    let (round, turn) = (within / OSES.len(), within % OSES.len());
    let os = OSES[(turn + round * (test + nights_ago as usize)) % OSES.len()];
    match (feature, round) {
        ("fabric", 0) if nth < 2 => cell(&name, reserved_place(), RESERVED_TYPE, os),
        _ => cell(&name, Place::Region(REGIONS[(test + within + nth) % 3].into()), INSTANCES[(test + round) % 3], os),
    }
}

fn trouble(cell: &Cell, at: usize, nights_ago: u32) -> Option<Fault> {
    let (function, os) = (cell.test.function.as_str(), cell.os.as_deref()?);
    let region = cell.place.region().unwrap_or_default();
    Some(match (cell.test.feature(), os, nights_ago) {
        ("storage", "rhel9", 0) => {
            Fault::new(Cause::Cluster, "HeadNode did not come up: the storage client does not install")
                .detail(format!("HeadNodeWaitCondition CREATE_FAILED in {region}\nNo match for argument: kmod-client"))
        }
        ("accounting", "ubuntu2204" | "ubuntu2404", 0..5) if function.ends_with("under_load") => {
            step_fault(cell, 4, "jobs | length == 200", "jobs | length = 187")
        }
        ("upgrade", "rocky8", 1..4) if function.ends_with("defaults") => {
            step_fault(cell, 5, "errors == []", "errors = [\"timed out\"]")
        }
        ("login", ..)
            if region == "ap-southeast-2" && function.ends_with("defaults") && nights_ago.is_multiple_of(9) =>
        {
            Fault::new(
                Cause::Capacity,
                format!("no capacity for {} in apse2-az{}", cell.instance.as_ref()?, at % 2 + 1),
            )
        }
        ("fabric", "rocky8", _) => Fault::new(Cause::NotApplicable, "it requires `os != \"rocky8\"`"),
        _ => return None,
    })
}

fn step_fault(cell: &Cell, step: usize, expression: &str, value: &str) -> Fault {
    Fault::new(Cause::Step, format!("step `{}`: expected {expression}", STEPS[step]))
        .detail(format!("{value}\nafter 12 tries"))
        .at(format!("suites/{}/scenario.yaml:{}", cell.test.folder().display(), STEPS[step].len()))
}

fn attempt(story: &mut Story, at: usize, fault: Option<&Fault>, folder: &Path, with_logs: bool) {
    story.start(at);
    if fault.is_some_and(|fault| fault.outcome() == Outcome::Skipped) {
        return;
    }
    let test = story.cells[at].test.clone();
    let region = story.cells[at].place.region().unwrap_or("eu-north-1").into();
    let cluster = story.create(Resource::Cluster { region, name: format!("sd-c{at}") }, Some(at), 420 + dice(at, 240));
    let steps = STEPS.iter().enumerate().take_while(|_| fault.is_none_or(|fault| fault.cause == Cause::Step));
    for (number, name) in steps {
        let log = folder.join(format!("step-{}.log", number + 1));
        let failure = fault.filter(|fault| fault.summary.contains(name));
        let status = if failure.is_some() { StepStatus::Failed } else { StepStatus::Passed };
        story.step(at, name, status, 5 + dice((&test, name), 300) + dice((at, name), 40), Some(log.clone()));
        if let Some(failure) = failure {
            story.files.extend(with_logs.then(|| (log, format!("try 12 on the head node\n{}\n", failure.detail))));
            break;
        }
    }
    story.remove(cluster, 240);
}
