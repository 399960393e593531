//! The validators on the local target. Those that need a server are tested through the binary.

mod boot_order;
mod cells;
mod framework;
mod templates;
mod urls;

use std::path::Path;

use shakedown_check::{Options, Report, Request, Scenarios, check};
use shakedown_scenario::Project;
use shakedown_suite::{Cell, Inputs, Suite};
use shakedown_target::InstallOptions;

const STEPS: &str = "steps: [{run: 'true'}]\n";

/// A project whose one test is `s/test_a.py::t`, unless its suite says more.
#[derive(Default)]
struct Fixture {
    files: Vec<(String, String)>,
    options: Options,
    install: InstallOptions,
    inputs: Inputs,
}

struct Checked {
    report: Report,
    cells: Vec<Cell>,
    /// With paths relative to the project, and the scenario's folder left out.
    text: String,
}

impl Fixture {
    /// The entries are on the lines from 4 on.
    fn new(entries: &[&str], scenario: &str) -> Self {
        let entries: String = entries.iter().map(|entry| format!("      - {{ {entry} }}\n")).collect();
        let suite = format!("s:\n  test_a.py::t:\n    dimensions:\n{entries}");
        Self::default().file("suite.yaml", &suite).beside("scenario.yaml", scenario)
    }

    fn file(mut self, path: &str, text: &str) -> Self {
        self.files.push((path.into(), text.into()));
        self
    }

    fn beside(self, name: &str, text: &str) -> Self {
        self.file(&format!("suites/s/test_a/t/{name}"), text)
    }

    fn check(&self) -> Checked {
        let folder = tempfile::tempdir().unwrap();
        for (path, text) in &self.files {
            let path = folder.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap_or(Path::new(""))).unwrap();
            std::fs::write(path, text).unwrap();
        }
        let project = Project::new(folder.path(), &shakedown_pcluster::ParallelCluster);
        let suite = Suite::load(&folder.path().join("suite.yaml"), &self.inputs).unwrap();
        let (cells, scenarios) = Scenarios::select(&project, &suite.cells, &self.inputs.selection).unwrap();
        let request = Request {
            project: &project,
            suite: Some(&suite),
            cells: &cells,
            scenarios: &scenarios,
            target: None,
            install: &self.install,
            options: &self.options,
        };
        let report = tokio::runtime::Runtime::new().unwrap().block_on(check(&request));
        let text = report.render(&cells).replace(&format!("{}/", folder.path().display()), "");
        Checked { text: text.replace("suites/s/test_a/t/", ""), report, cells }
    }
}

impl Checked {
    /// Asserts one finding for each text, in order, each holding its text.
    #[track_caller]
    fn finds(self, texts: &[&str]) -> Self {
        let found: Vec<_> = self.text.split_terminator("\n\n").collect();
        let agree = found.len() == texts.len() && found.iter().zip(texts).all(|(found, text)| found.contains(text));
        assert!(agree, "expected {texts:#?}, found:\n{}", self.text);
        self
    }
}
