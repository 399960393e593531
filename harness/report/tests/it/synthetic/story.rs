//! A journal written line by line, on a clock of its own.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use shakedown_journal::{
    Event, FILE_NAME, FORMAT, Fault, Line, Outcome, Resource, ResourceId, Run, RunInfo, Site, Step, StepStatus,
    TargetKind,
};
use shakedown_suite::{Cell, Place, Test};

pub struct Story {
    pub info: RunInfo,
    pub cells: Vec<Cell>,
    /// Seconds since the start.
    pub clock: u64,
    pub lines: Vec<Line>,
    /// Paths below the run's folder, and their content.
    pub files: Vec<(PathBuf, String)>,
    pub started: Timestamp,
    resources: usize,
}

/// `test` is `SUITE/FILE.py::FUNCTION`.
pub fn cell(test: &str, place: Place, instance: &str, os: &str) -> Cell {
    let (suite, rest) = test.split_once('/').unwrap();
    let (file, function) = rest.split_once("::").unwrap();
    let (region, zone) = (place.region().unwrap_or("reserved"), place.zone().unwrap_or("None"));
    Cell {
        id: format!("{test}[{region}-{instance}-{os}-slurm-{zone}]"),
        test: Arc::new(Test { suite: suite.into(), file: file.into(), function: function.into() }),
        place,
        instance: Some(instance.into()),
        os: Some(os.into()),
        scheduler: Some("slurm".into()),
        test_config: None,
        benchmarks: None,
        axes: None,
        variant: Default::default(),
    }
}

impl Story {
    pub fn new(target: TargetKind, nights_ago: u32, cells: Vec<Cell>) -> Self {
        let last_night: Timestamp = "2026-12-01T01:00:00Z".parse().unwrap();
        let started = last_night - SignedDuration::from_hours(24 * i64::from(nights_ago));
        let info = RunInfo {
            id: format!("{}-{target}", started.strftime("%Y%m%d-%H%M%S")),
            target,
            expires: started + SignedDuration::from_hours(26),
            suite: Some("synthetic.yaml".into()),
            variables: Default::default(),
            options: Default::default(),
            allow_skips: false,
            shard: None,
            shard_group: None,
            rerun_of: None,
            policy: Default::default(),
        };
        Self { info, cells, clock: 0, lines: vec![], files: vec![], started, resources: 0 }
    }

    pub fn tell(&mut self, event: Event) {
        self.lines.push(Line { at: self.started + SignedDuration::from_secs(self.clock as i64), event });
    }

    /// Starts an attempt on three instances. A reserved cell lands in eu-north-1.
    pub fn start(&mut self, cell: usize) {
        let Cell { place, instance, .. } = &self.cells[cell];
        let reserved = place.reservation().is_some();
        let site = Site {
            region: place.region().unwrap_or("eu-north-1").into(),
            zone: place.zone().or(reserved.then_some("eun1-az2")).map(Into::into),
            instances: instance.iter().map(|instance| (instance.to_string(), 3)).collect(),
            reserved,
        };
        self.tell(Event::AttemptStarted { cell, site });
    }

    pub fn step(&mut self, cell: usize, name: &str, status: StepStatus, seconds: u64, log: Option<PathBuf>) {
        self.tell(Event::Doing { cell, what: name.into() });
        self.clock += seconds;
        let location = format!("suites/{}/scenario.yaml:{}", self.cells[cell].test.folder().display(), name.len());
        let step = Step {
            name: name.into(),
            location,
            depth: 0,
            status,
            millis: seconds * 1000,
            tries: 1,
            metrics: vec![],
            log,
        };
        self.tell(Event::StepEnded { cell, step });
    }

    /// Ends the attempt and, with the same fault, the cell.
    pub fn end(&mut self, cell: usize, outcome: Outcome, fault: Option<Fault>) {
        self.tell(Event::AttemptEnded { cell, fault: fault.clone() });
        self.tell(Event::CellEnded { cell, outcome, fault });
    }

    pub fn create(&mut self, resource: Resource, cell: Option<usize>, seconds: u64) -> ResourceId {
        let id = self.resources;
        self.resources += 1;
        self.tell(Event::Intent { id, resource, cell, needs: vec![] });
        self.clock += seconds;
        self.tell(Event::Created { id });
        id
    }

    pub fn remove(&mut self, id: ResourceId, seconds: u64) {
        self.tell(Event::Removing { id });
        self.clock += seconds;
        self.tell(Event::Removed { id });
    }

    pub fn first_line(&self) -> Line {
        let event = Event::RunStarted { format: FORMAT, info: Box::new(self.info.clone()), cells: self.cells.clone() };
        Line { at: self.started, event }
    }

    /// Writes the run's folder in `reports`, and reads the journal back.
    pub fn save(&self, reports: &Path) -> (PathBuf, Run) {
        let folder = reports.join(format!("{}.out", self.info.id));
        let first_line = self.first_line();
        let journal =
            [&first_line].into_iter().chain(&self.lines).map(|line| serde_json::to_string(line).unwrap() + "\n");
        for (path, content) in self.files.iter().chain([&(FILE_NAME.into(), journal.collect())]) {
            let path = folder.join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
        }
        let run = shakedown_journal::read(&folder).unwrap();
        (folder, run)
    }
}
