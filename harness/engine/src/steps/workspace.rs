//! The copy of a scenario's folder in which its commands run, and the `undo`s that run there later.

use std::collections::BTreeMap;
use std::path::PathBuf;

use shakedown_journal::{Cause, Fault, Resource};
use shakedown_scenario::Overlay;
use shakedown_target::Result;

use crate::attempt::AttemptContext;
use crate::files::{cannot_write, copy_folder};
use crate::leases::Lease;

const FILES: &str = "files";

pub(super) struct Workspace<'a> {
    attempt: &'a AttemptContext,
    folder: Option<PathBuf>,
    /// None of these runs while it is held here.
    undos: Vec<Lease>,
}

impl<'a> Workspace<'a> {
    pub fn new(attempt: &'a AttemptContext) -> Self {
        Self { attempt, folder: None, undos: vec![] }
    }

    /// Private, so that cells neither see nor leave each other's files.
    pub fn folder(&mut self) -> Result<PathBuf> {
        if let Some(folder) = &self.folder {
            return Ok(folder.clone());
        }
        let copy = self.attempt.private_folder(FILES)?;
        let kept = self.attempt.engine.options.resumption.folder.as_ref().map(|folder| folder.join(FILES));
        if let Some(kept) = kept.filter(|kept| kept.exists()) {
            copy_folder(&kept, &copy).map_err(cannot_write(&copy))?;
        }
        copy_folder(&self.attempt.scenario.folder, &copy).map_err(cannot_write(&copy))?;
        Ok(self.folder.insert(copy).clone())
    }

    /// The files as the steps so far have left them.
    pub fn overlay(&self) -> Overlay {
        Overlay(self.folder.clone().map(|copy| (self.attempt.scenario.folder.clone(), copy)))
    }

    pub fn release_undos(&mut self) {
        self.undos.clear();
    }

    pub fn declare_undo(&mut self, step: &str, command: &str, given: &BTreeMap<String, String>) -> Result<()> {
        let (attempt, secrets, folder) = (self.attempt, self.attempt.secrets(), self.folder()?);
        let (mut env, mut secret_env) = (BTreeMap::new(), BTreeMap::new());
        for (key, value) in given {
            match secrets.pieces(value) {
                _ if !secrets.are_in(value) => drop(env.insert(key.clone(), value.clone())),
                Some(pieces) => drop(secret_env.insert(key.clone(), pieces)),
                None if command.contains(key) => {
                    let fault = Fault::new(
                        Cause::Input,
                        format!("`undo` is journalled, so it cannot be given the secret in `{key}`"),
                    );
                    return Err(
                        fault.detail("help: give it a value from `environ()` as it is, whose name can be journalled")
                    );
                }
                None => {}
            }
        }
        let (region, folder, step) = (attempt.region.clone(), attempt.relative(&folder), secrets.redact(step));
        let undo = Resource::Undo { region, step, command: command.to_owned(), env, secret_env, folder };
        let mut needs = attempt.resources.leases();
        let lease = match needs.iter().find(|lease| *lease.resource() == undo) {
            Some(declared) => declared.clone(),
            None => {
                // The cluster costs too much to wait for it.
                needs.retain(|lease| !matches!(lease.resource(), Resource::Cluster { .. }));
                attempt.resources.own(undo, needs).inspect(|lease| lease.created())?
            }
        };
        self.undos.push(lease);
        Ok(())
    }
}
