//! The scenario language, without a target.

mod expressions;
mod jinja2;
mod loading;
mod scripts;

use shakedown_input::Diagnostic;
use shakedown_scenario::{Project, Scenario};
use shakedown_suite::{Cell, Place, Test};
use tempfile::TempDir;

/// A project with one test, whose folder holds `files`. A name with `/` at its start is in the project's root.
struct Fixture {
    project: Project,
    cell: Cell,
    _root: TempDir,
}

impl Fixture {
    fn new(scenario: &str, files: &[(&str, &str)]) -> Self {
        let root = tempfile::tempdir().unwrap();
        let project = Project::new(root.path(), &shakedown_pcluster::ParallelCluster);
        let test = Test { suite: "s".into(), file: "test_a.py".into(), function: "test_b".into() };
        for (name, text) in [("scenario.yaml", scenario)].iter().chain(files) {
            let own = project.suites.join(test.folder()).join(name);
            let path = name.strip_prefix('/').map_or(own, |name| root.path().join(name));
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        let cell = Cell {
            id: format!("{test}[us-east-1-c5.xlarge-rhel9-slurm-None]"),
            test: test.into(),
            place: Place::Region("us-east-1".into()),
            instance: Some("c5.xlarge".into()),
            os: Some("rhel9".into()),
            scheduler: Some("slurm".into()),
            test_config: None,
            benchmarks: None,
            axes: None,
            variant: Default::default(),
        };
        Self { project, cell, _root: root }
    }

    fn load(&self) -> Result<Scenario, Vec<Diagnostic>> {
        Scenario::load(&self.project, &self.cell)
    }
}
