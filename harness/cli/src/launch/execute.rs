//! Runs the selected cells: the run's folder, its journal, the engine, and the reports.

use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;
use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;
use shakedown_aws::{Metric, Unit};
use shakedown_engine::{Key, Options, PRIVATE_FOLDER, Setup, ShowOutput, Suspensions};
use shakedown_journal::{Event, Journal, JournalFile, Listener, Run, RunInfo, RunPolicy, Secrets};
use shakedown_report::{Console, History, MetricKind, Outlet, say};
use shakedown_target::generate_key;

use super::{Launch, Selected, kept, logs, open_aws, signals};
use crate::commands::report::publish;
use crate::refusal::{Refusal, Result, complain};
use crate::runs;

impl Launch {
    pub async fn execute(self, mut selected: Selected) -> Result {
        logs::start(&self.context);
        let mut options = self.engine_options()?;
        let partial = kept::reuse(&self, &mut selected, &mut options)?;
        let policy = self.policy(&selected, partial)?;
        let history = self.history();
        let mut jobs = self.jobs(&selected, &history);
        let report = self.check(&selected, false).await;
        let rejected = report.rejected_cells();
        if !report.findings.is_empty() {
            writeln!(Outlet::Stderr, "{}", shakedown_report::plain(report.render(&selected.cells).trim_end())).ok();
        }
        if report.refuses_run() || !jobs.is_empty() && rejected.len() == jobs.len() {
            return Err(Refusal::new("the checks failed, and nothing was created"));
        }
        rejected.into_iter().for_each(|(cell, finding)| jobs[cell].work = Err(finding.fault()));
        let scenarios = || jobs.iter().flat_map(|job| &job.work).map(|work| &work.scenario);
        if let Some(emulation) = self.target.emulation.as_ref().filter(|_| scenarios().next().is_some()) {
            emulation.prepare_emulator().await?;
        }
        if scenarios().any(|scenario| scenario.needs.cluster) {
            self.target.clusters.prepare_clusters().await?;
        }

        let shown = runs::folder(self.options.output_dir(), &self.context.id);
        let signal = signals::listen(&shown)?;
        let file = self
            .make_folder(&selected)
            .map_err(|error| Refusal::new(format!("cannot write {}: {error}", shown.display())))?;
        if options.key.is_none() && scenarios().any(|scenario| scenario.needs.key_pair) {
            options.key = Some(self.make_key().await?);
        }
        let console = Console::new(self.options.show_output);
        let printer = console.clone();
        let show = ShowOutput(Arc::new(move |source, lines| printer.print_output(source, lines)));
        options.show_output = self.options.show_output.then_some(show);
        let journal = self.start_journal(file, selected, policy, console.clone(), &shown)?;
        runs::mark_latest(&shown)
            .unwrap_or_else(|error| complain("warning", format!("cannot link the latest run: {error}")));

        let (target, context, project) = (self.target.clone(), self.context.clone(), self.project.clone());
        let setup = Setup { journal: journal.clone(), target, context, project, options };
        let reassure = async {
            loop {
                tokio::time::sleep(std::time::Duration::from_secs(1)).await;
                journal.with_run(|run| console.say_what_is_awaited(run));
            }
        };
        tokio::select! { () = shakedown_engine::run(setup, jobs, self.options.limits(&self.target), signal) => {}, () = reassure => {} }
        // A shard's report does not compare it with the other shards of its own run.
        let sharded = journal.with_run(|run| run.info.shard.is_some());
        let history = if sharded {
            History::load(self.options.output_dir(), self.target.kind, Some(&self.context.id))
        } else {
            history
        };
        Ok(self.report(journal.with_run(Run::clone), shown, &history).await)
    }

    fn engine_options(&self) -> Result<Options> {
        let options = &self.options;
        let mut key = None;
        if let Some((name, path)) = options.key_name.clone().zip(options.key_path.as_ref()) {
            std::fs::File::open(path)
                .map_err(|error| Refusal::new(format!("cannot read {}: {error}", path.display())))?;
            key = Some(Key::Given { name, path: std::path::absolute(path)? });
        }
        Ok(Options {
            key,
            existing: options.existing(),
            existing_bucket: options.bucket_name.clone(),
            existing_cluster: options.cluster().cloned(),
            unique: None,
            suffix: options.stackname_suffix.clone(),
            keep_all: options.no_delete,
            keep_failed: options.keep_failed,
            excluded_zones: self.settings.aws.excluded_zones(),
            global_build_number: options.global_build_number,
            install: options.install(),
            external_arguments: options.forwarded(),
            suspensions: Suspensions::watch(),
            show_output: None,
            quarantine_patterns: self.settings.quarantine.iter().map(|entry| entry.matching.0.clone()).collect(),
            resumption: Default::default(),
        })
    }

    fn make_folder(&self, selected: &Selected) -> std::result::Result<JournalFile, Box<dyn std::error::Error>> {
        let folder = &self.context.folder;
        std::fs::create_dir_all(self.options.output_dir())?;
        std::fs::create_dir(folder)?;
        let rendered = selected.suite.as_ref().map(|suite| suite.text().to_owned());
        std::fs::write(
            folder.join("tests_config.yaml"),
            Secrets::default().redact(&rendered.unwrap_or_else(|| shakedown_suite::suite_file(&selected.cells))),
        )?;
        Ok(JournalFile::create(folder)?)
    }

    async fn make_key(&self) -> Result<Key> {
        let private = self.context.folder.join(PRIVATE_FOLDER);
        std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&private)?;
        let path = private.join("key");
        Ok(Key::Own { public: generate_key(&path).await?, path })
    }

    fn start_journal(
        &self,
        file: JournalFile,
        Selected { cells, origin, .. }: Selected,
        policy: RunPolicy,
        console: Console,
        shown: &Path,
    ) -> Result<Arc<Journal>> {
        let cells = unsigned(cells)?;
        let (shard, shard_group) = origin.shard.unzip();
        let info = RunInfo {
            id: self.context.id.clone(),
            target: self.target.kind,
            expires: self.context.expires,
            suite: origin.suite,
            variables: unsigned(origin.variables)?,
            options: unsigned(self.options.given().into())?,
            allow_skips: self.options.allow_skips,
            shard,
            shard_group,
            rerun_of: origin.rerun_of,
            policy,
        };
        let (mut console, folder) = (console.into_listener(), shown.to_owned());
        let listener: Listener = Box::new(move |run, line| {
            console(run, line);
            if let Event::CellEnded { cell, .. } = line.event {
                // One that is missing is tried again, and reported, with the other reports.
                shakedown_report::write_cell(run, cell, &folder).ok();
            }
        });
        Ok(Journal::start(Box::new(file), Timestamp::now(), info, cells, self.context.secrets.clone(), listener)?
            .into())
    }

    async fn report(&self, run: Run, folder: PathBuf, history: &History) -> u8 {
        let runs = [(folder, run)];
        let (folder, run) = &runs[0];
        let status = publish(&runs, folder, history, shakedown_report::exit_status([run]));
        say!("{}", shakedown_report::summary(run, folder, history));
        if self.options.wants_metrics() {
            self.send_metrics(run).await.unwrap_or_else(|refusal| complain("warning", refusal.message));
        }
        status
    }

    async fn send_metrics(&self, run: &Run) -> Result<()> {
        let options = &self.options;
        let metrics = shakedown_report::metrics([run]).into_iter().map(|metric| Metric {
            name: metric.name,
            value: metric.value,
            unit: match metric.kind {
                MetricKind::Count => Unit::Count,
                MetricKind::Percent => Unit::Percent,
                MetricKind::Measured => Unit::None,
            },
            dimension: metric.dimension.map(|(name, value)| (name.into(), value)),
        });
        let mut at = Timestamp::now();
        if options.cw_timestamp_day_start {
            at = Timestamp::from_second(at.as_second() / 86_400 * 86_400)?;
        }
        let namespace = options.cw_namespace.as_deref().unwrap_or("ParallelCluster/IntegrationTests");
        Ok(open_aws(&self.settings, options, &self.context)
            .put_metrics(options.metrics_region(), namespace, at, &metrics.collect_vec())
            .await?)
    }
}

/// The value without the signatures of presigned URLs, which a flag or a `test-config` may hold.
fn unsigned<T: Serialize + DeserializeOwned>(value: T) -> Result<T> {
    let json = serde_json::to_string(&value)?;
    let redacted = Secrets::default().redact(&json);
    Ok(if redacted == json { value } else { serde_json::from_str(&redacted)? })
}
