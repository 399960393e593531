//! The static pass over `files`. One that is not there yet may be made by a step, if only later steps read it.

use std::collections::{BTreeSet, HashMap};

use shakedown_input::{Diagnostic, Located, Location};

use super::field::Field;
use super::{Pass, Purpose};
use crate::project::names_in;
use crate::{FileEntry, Needs, Scenario, Source};

/// Who reads which of the files.
#[derive(Default)]
pub(super) struct FileReaders {
    /// Read before any command has run.
    early: BTreeSet<String>,
    of_steps: HashMap<Location, BTreeSet<String>>,
}

impl FileReaders {
    /// `step` is one that follows a command. A file that is there is read again only for a stack.
    pub fn add(&mut self, scenario: &Scenario, name: &str, step: Option<&Location>, is_for_a_stack: bool) {
        match step {
            None => drop(self.early.insert(name.into())),
            Some(_) if !is_for_a_stack && is_there(scenario, &scenario.files[name]) => {}
            Some(step) => drop(self.of_steps.entry(step.clone()).or_default().insert(name.into())),
        }
    }

    pub fn finish(self, needs: &mut Needs) {
        needs.late_files = self.of_steps.values().flatten().filter(|it| !self.early.contains(*it)).cloned().collect();
        needs.files_of_step = self.of_steps;
    }
}

fn is_there(scenario: &Scenario, entry: &FileEntry) -> bool {
    entry.path.as_literal().is_some_and(|path| scenario.folder.join(path).exists())
}

/// Why set-up would not find the file.
pub(super) fn absence(scenario: &Scenario, entry: &Located<FileEntry>, path: &str) -> Option<Diagnostic> {
    let absent =
        || Diagnostic::new(format!("there is no `{path}` in {}", scenario.folder.display())).at(&entry.location);
    (!scenario.folder.join(path).exists()).then(|| absent().suggest(path, &names_in(&scenario.folder)))
}

impl Pass<'_> {
    pub(super) fn files_of_set_up(&mut self) {
        let scenario = self.scenario;
        if let Purpose::Names(names) = &mut self.purpose {
            return names.before_set_up = self.scope.clone();
        }
        let computed = scenario.files.iter().filter(|(_, entry)| entry.path.as_literal().is_none());
        for (_, entry) in computed.filter(|(name, _)| !scenario.needs.late_files.contains(*name)) {
            let path = self.value(Field::Text(&entry.path), &entry.location);
            if path.source != Source::Unknown {
                self.found.problems.extend(absence(scenario, entry, &path.value.to_string()));
            }
        }
    }
}
