//! Plays one case through the real engine, against a stand-in, in virtual time.

use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;
use jiff::SignedDuration;
use shakedown_engine::{Job, Key, Options, Setup};
use shakedown_journal::{Journal, JournalFile, Run, RunInfo, Secrets, TargetKind};
use shakedown_scenario::Scenario;
use shakedown_scheduler::Limits;
use shakedown_suite::{Inputs, Suite};
use shakedown_target::RunContext;
use shakedown_testkit::memory::{MemoryTarget, START};

use super::edit;
use super::script::{Case, Script};
use super::stand_in::{Record, StandIn};
use crate::project::Project;

pub fn play(script: &Script, case: &Case) -> (Run, Record) {
    let (script, copy) = (script.with(case), Project::shipped());
    let value =
        |value: &String| if value.contains("_CAPACITY_") { format!("{{{{ {value} }}}}") } else { value.clone() };
    let dimensions = script.cell.iter().map(|(axis, one)| format!("{axis}: [{}]", value(one))).join(", ");
    let (suite, test) = script.test.split_once('/').unwrap();
    copy.write("suite.yaml", format!("{suite}:\n  {test}:\n    dimensions:\n      - {{ {dimensions} }}\n"));
    let suite = Suite::load(&copy.root().join("suite.yaml"), &Inputs::default());
    let cell = suite.unwrap_or_else(|error| panic!("{error}")).cells.remove(0);
    for change in &case.edits {
        edit(&copy, Path::new("suites").join(cell.test.folder()).join(&change.file), &change.from, &change.to);
    }

    let project = Arc::new(shakedown_scenario::Project::new(copy.root(), &shakedown_pcluster::ParallelCluster));
    let scenario = Scenario::load(&project, &cell).unwrap_or_else(|all| panic!("{}", all.iter().join("\n")));
    let cells = scenario.expand(&cell).into_iter().filter(|cell| cell.id.ends_with(&format!("{}]", case.variant)));
    let cell = cells.exactly_one().unwrap_or_else(|_| panic!("the case `{}` must name one variant", case.name));
    let job = Job::new(&project, cell.clone(), scenario.into(), TargetKind::Aws, None);

    let (now, folder, secrets) = (START, copy.root().join("run"), Secrets::default());
    let (id, expires) = ("20270101-000000-script".to_owned(), now + SignedDuration::from_hours(24));
    let info = RunInfo {
        id: id.clone(),
        target: TargetKind::Aws,
        expires,
        suite: None,
        variables: Default::default(),
        options: Default::default(),
        allow_skips: false,
        shard: None,
        shard_group: None,
        rerun_of: None,
        policy: Default::default(),
    };
    std::fs::create_dir(&folder).unwrap();
    let file = Box::new(JournalFile::create(&folder).unwrap());
    let journal = Journal::start(file, now, info, vec![cell.clone()], secrets.clone(), Box::new(|_, _| {})).unwrap();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    let _paused_clock = runtime.enter();
    let stand_in = StandIn::new(script, cell);
    let context = RunContext { id, folder: folder.clone(), expires, secrets, user_tags: Default::default() };
    let setup = Setup {
        journal: journal.into(),
        target: MemoryTarget::new(&stand_in.cloud, &context, Arc::new(stand_in.clone())).into_target(),
        context,
        project,
        options: Options { key: Some(Key::Given { name: "key".into(), path: "key".into() }), ..Options::default() },
    };
    let limits = Limits::default();
    runtime.block_on(shakedown_engine::run(setup, vec![job], limits, std::future::pending()));
    let record = std::mem::take(&mut *stand_in.record.lock().unwrap());
    (shakedown_journal::read(&folder).unwrap(), record)
}
