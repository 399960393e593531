//! Runs the engine on the scenarios in `tests/project`, and checks what must hold of every run and every `clean`.

use std::collections::BTreeMap;
use std::future::pending;
use std::path::Path;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use itertools::Itertools;
use serde_json::json;
use shakedown_engine::{Job, Key, Options, Setup, TEARDOWN};
use shakedown_journal::{
    Ending, Event, Fate, Fault, Journal, Listener, Outcome, Resource, ResourceRecord, Run, RunInfo, Secrets, TargetKind,
};
use shakedown_pcluster::ParallelCluster;
use shakedown_scenario::{Project, Scenario};
use shakedown_scheduler::Limits;
use shakedown_suite::{Cell, Place, Platform, ReservationKind, ReservationPart, ReservationRequest, Test};
use shakedown_target::RunContext;
use shakedown_testkit::memory::{Cloud, MemoryTarget, START, name_of};
use tempfile::TempDir;
use tokio::time::{sleep, timeout};

use crate::commands::SimulatedProject;
use crate::disk::{Accident, Disk};

pub const REGIONS: [&str; 2] = ["us-east-1", "eu-west-1"];
/// The type of the reserved cells. The others have another, and so consume no reservation.
pub const SCARCE: &str = "c5n.18xlarge";

/// What the fake shell takes for the test `external`, which has no scenario.
const EXTERNAL: &str = r#"
command: [run, "{{ test_config.cell }}", "{{ unique }}", "{{ suffix }}", "{{ output_dir }}", "{{ stack_names.api }}"]
timeout: 2h
stacks: {api: {template: shared.yaml, share: region}}"#;

static PROJECT: LazyLock<Arc<Project>> = LazyLock::new(|| {
    let external = Some(shakedown_input::yaml::from_str(EXTERNAL, "shakedown.toml").unwrap());
    Project { external, ..Project::new(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/project"), &ParallelCluster) }
        .into()
});
static SCENARIOS: LazyLock<BTreeMap<&str, Arc<Scenario>>> = LazyLock::new(|| {
    let load = |name| (name, Scenario::load(&PROJECT, &bare_cell(name)).unwrap().into());
    ["cluster", "storage", "chain", "image", "upload", "stack", "early", "update", "hurried", "external"]
        .map(load)
        .into()
});

fn test(function: &str) -> Test {
    Test { suite: "sim".into(), file: "test_sim.py".into(), function: function.into() }
}

fn bare_cell(function: &str) -> Cell {
    serde_json::from_value(json!({ "id": "", "test": test(function), "place": region() })).unwrap()
}

pub fn mins(minutes: u64) -> Duration {
    Duration::from_mins(minutes)
}

pub fn region() -> Place {
    Place::Region(REGIONS[0].into())
}

pub fn variable(name: &str, kind: ReservationKind, count: u32) -> Place {
    let parts =
        vec![ReservationPart { kind, instance_type: SCARCE.into(), count, hours: 1, platform: Platform::Linux }];
    Place::Reserved(Arc::new(ReservationRequest {
        variable: name.into(),
        parts,
        regions: REGIONS.map(String::from).into(),
    }))
}

#[derive(Clone, Debug)]
pub struct Wish {
    pub scenario: &'static str,
    pub place: Place,
    pub seats: u32,
    pub os: &'static str,
    /// The end of its id.
    pub label: String,
}

pub fn cell(scenario: &'static str, place: Place) -> Wish {
    Wish { scenario, place, seats: 3, os: "rocky9", label: String::new() }
}

#[derive(Clone, Debug)]
pub struct Plan {
    pub id: &'static str,
    pub cells: Vec<Wish>,
    pub limits: Limits,
    pub options: Options,
    pub time_limit: Duration,
    /// When SIGINT comes.
    pub signal: Option<Duration>,
    pub accident: Option<Accident>,
}

pub fn plan(cells: impl IntoIterator<Item = Wish>) -> Plan {
    let limits = Limits::default();
    let options = Options { key: Some(Key::Own { path: "key".into(), public: "public".into() }), ..Options::default() };
    let cells = cells.into_iter().collect();
    Plan { id: "one", cells, limits, options, time_limit: Duration::from_hours(24), signal: None, accident: None }
}

/// A run that is over.
pub struct Trial {
    cloud: Cloud,
    context: RunContext,
    /// As its last process knew it, or after a crash as the disk has it.
    pub run: Run,
    _folder: TempDir,
}

impl Plan {
    /// The number of the first such line in its journal, when nothing goes wrong.
    pub async fn line_of(&self, such: impl Fn(&Event) -> bool) -> usize {
        let cloud = Cloud::calm();
        self.clone().run(&cloud).await;
        cloud.state().records[self.id].written.iter().position(|line| such(&line.event)).expect("there is such a line")
    }

    /// It crashes at the end of its first step, when all its set-up stands.
    pub async fn crashing_in_its_steps(self) -> Self {
        let line = self.line_of(|event| matches!(event, Event::StepEnded { .. })).await;
        Self { accident: Some(Accident::Crash { line, surviving: 0 }), ..self }
    }

    pub async fn run(self, cloud: &Cloud) -> Trial {
        let folder = TempDir::new().unwrap();
        let (started, limit) = (cloud.state().now(), self.time_limit + TEARDOWN);
        let (id, expires) = (self.id.to_owned(), started + limit);
        let context = RunContext {
            id: id.clone(),
            folder: folder.path().into(),
            expires,
            secrets: Secrets::default(),
            user_tags: Default::default(),
        };
        let info = RunInfo {
            id,
            target: TargetKind::Aws,
            expires,
            suite: None,
            variables: BTreeMap::new(),
            options: json!({}),
            allow_skips: false,
            shard: None,
            shard_group: None,
            rerun_of: None,
            policy: Default::default(),
        };
        let jobs = self.cells.iter().enumerate().map(job).collect_vec();
        let cells = jobs.iter().map(|job| job.cell.clone()).collect();
        let (memory, disk, listener) = process(cloud, &context, true, self.accident);
        let journal = Arc::new(Journal::start(disk, started, info, cells, Secrets::default(), listener).unwrap());
        let (target, project) = (memory.clone().into_target(), PROJECT.clone());
        let setup =
            Setup { journal: journal.clone(), target, context: context.clone(), project, options: self.options };
        let signal = async {
            match self.signal {
                Some(time) => sleep(time).await,
                None => pending().await,
            }
            2
        };
        let run = memory.killed.run_until_cancelled(shakedown_engine::run(setup, jobs, self.limits, signal));
        timeout(limit + mins(1), run).await.expect("the run outlives its expiry");
        let mut trial = Trial { cloud: cloud.clone(), context, run: journal.with_run(Run::clone), _folder: folder };
        if !trial.after(&memory).await {
            trial.check_ending();
        }
        trial.check_verdicts();
        trial
    }
}

fn job((index, wish): (usize, &Wish)) -> Job {
    let instance = if wish.place.reservation().is_some() { SCARCE } else { "c5.xlarge" };
    let cell = Cell {
        id: format!("{}[{index}{}]", test(wish.scenario), wish.label),
        test: test(wish.scenario).into(),
        place: wish.place.clone(),
        instance: Some(instance.into()),
        os: Some(wish.os.into()),
        scheduler: Some("slurm".into()),
        test_config: Some(json!({ "cell": index, "seats": wish.seats }).into()),
        benchmarks: None,
        axes: None,
        variant: Default::default(),
    };
    Job::new(&PROJECT, cell, SCENARIOS[wish.scenario].clone(), TargetKind::Aws, None)
}

fn process(
    cloud: &Cloud,
    context: &RunContext,
    live: bool,
    accident: Option<Accident>,
) -> (MemoryTarget, Box<Disk>, Listener) {
    let mut memory = MemoryTarget::new(cloud, context, Arc::new(SimulatedProject));
    memory.live = live;
    let listening = memory.clone();
    let listener: Listener = Box::new(move |_, line| {
        if !listening.killed.is_cancelled() {
            listening.cloud.state().records.get_mut(&listening.run).unwrap().known.push(line.clone());
        }
    });
    (memory.clone(), Box::new(Disk { target: memory, accident, lines: 0 }), listener)
}

impl Drop for Trial {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let state = self.cloud.state();
            let lines = state.records[&self.context.id].known.iter().skip(1);
            let lines = lines.map(|line| (line.at, format!("{:?}", line.event)));
            let calls = state.calls.iter().map(|call| (START + call.at, format!("  {:?} {}", call.op, call.what)));
            lines.chain(calls).sorted_by_key(|(at, _)| *at).for_each(|(at, text)| eprintln!("{at} {text}"));
        }
    }
}

impl Trial {
    pub async fn clean(&mut self, accident: Option<Accident>) -> Result<(), Fault> {
        let (memory, disk, listener) = process(&self.cloud, &self.context, false, accident);
        let journal = Arc::new(Journal::resume(disk, self.on_disk(), Secrets::default(), listener));
        let clean = shakedown_engine::clean(journal.clone(), memory.clone().into_target(), self.context.clone());
        let result =
            timeout(TEARDOWN + mins(30), memory.killed.run_until_cancelled(clean)).await.expect("`clean` hangs");
        self.run = journal.with_run(Run::clone);
        self.after(&memory).await;
        result.unwrap_or(Ok(()))
    }

    /// Ends the process, lets the calls in flight land, and says whether it had crashed.
    async fn after(&mut self, memory: &MemoryTarget) -> bool {
        let crashed = memory.killed.is_cancelled();
        memory.killed.cancel();
        sleep(mins(10)).await;
        if crashed {
            self.run = self.on_disk();
        }
        let state = self.cloud.state();
        assert!(state.broken.is_empty(), "{:#?}", state.broken);
        for name in state.left_of(&self.context.id) {
            let record = self.run.resources.iter().find(|record| name_of(&record.resource) == name);
            assert!(record.is_some_and(|record| !matches!(record.fate, Fate::Removed(_))), "{name} is left unreported");
        }
        crashed
    }

    fn on_disk(&self) -> Run {
        let state = self.cloud.state();
        let (first, rest) = state.records[&self.context.id].written.split_first().unwrap();
        let Event::RunStarted { info, cells, .. } = first.event.clone() else { panic!("the journal has no start") };
        let mut run = Run::new(first.at, *info, cells);
        rest.iter().for_each(|line| run.apply(line.clone()).expect("the journal is damaged"));
        run
    }

    fn check_ending(&self) {
        assert_eq!(self.run.ending, Ending::Ended);
        let standing = self.run.resources.iter().find(|record| record.fate == Fate::Standing);
        assert!(standing.is_none(), "the run never tried to remove {standing:?}");
        let kept = |record: &&ResourceRecord| record.fate == Fate::Kept;
        let mut kept = self.run.resources.iter().filter(kept).map(|record| &record.resource);
        assert!(!kept.any(|resource| matches!(resource, Resource::Reservation { .. })));
        let state = self.cloud.state();
        for cluster in self.run.cells.iter().filter_map(|record| record.kept.as_ref()?.cluster.as_ref()) {
            assert!(
                state.things.iter().all(|thing| thing.name != *cluster || thing.gone.is_none()),
                "{cluster} was kept"
            );
        }
        let ended = state.records[&self.context.id].known.iter().filter_map(|line| match line.event {
            Event::CellEnded { cell, .. } => Some(cell),
            _ => None,
        });
        assert_eq!(ended.sorted().collect_vec(), (0..self.run.cells.len()).collect_vec(), "each cell has one outcome");
    }

    fn check_verdicts(&self) {
        let state = self.cloud.state();
        let ours = format!("sd-{}-", self.context.id);
        for (record, outcome) in self.run.cells.iter().zip(self.outcomes()) {
            let checks =
                state.checks.iter().filter(|(cell, attempt, _)| *cell == record.index && attempt.starts_with(&ours));
            let checks = checks.collect_vec();
            let last = checks.iter().filter(|(_, attempt, _)| *attempt == checks[checks.len() - 1].1);
            let passed = last.map(|(.., passed)| *passed).collect_vec() == [true, true];
            assert!(passed || !matches!(outcome, Outcome::Passed | Outcome::Flaky), "a false pass: {record:#?}");
            assert!(outcome != Outcome::Passed || checks.len() == 2, "a retry is hidden: {record:#?}");
            assert!(outcome != Outcome::Skipped, "nothing here is to be skipped: {record:#?}");
        }
    }

    /// The cloud as a later `clean` reaches it.
    pub fn later(&self) -> MemoryTarget {
        process(&self.cloud, &self.context, false, None).0
    }

    pub fn outcomes(&self) -> Vec<Outcome> {
        self.run.cells.iter().map(|record| record.verdict().0).collect()
    }

    pub fn faults(&self) -> Vec<Option<Fault>> {
        self.run.cells.iter().map(|record| record.verdict().1).collect()
    }

    pub fn fault(&self, cell: usize) -> Fault {
        self.run.cells[cell].verdict().1.expect("a fault")
    }

    pub fn exit(&self) -> u8 {
        shakedown_report::exit_status([&self.run])
    }

    /// The names of what exists of the run.
    pub fn left(&self) -> Vec<String> {
        self.cloud.state().left_of(&self.context.id).into_iter().map(str::to_owned).collect()
    }

    /// The exit status of a run that has left nothing.
    #[track_caller]
    pub fn tidy_exit(&self) -> u8 {
        assert_eq!(self.left(), [""; 0]);
        self.exit()
    }
}
