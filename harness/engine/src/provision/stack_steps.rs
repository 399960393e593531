//! What steps do to stacks and files after set-up.

use shakedown_input::Location;
use shakedown_journal::{Cause, Fault};
use shakedown_scenario::{Failing, Overlay, Scope, StackUpdate, Value, to_value};
use shakedown_target::{Phase, Removal, Result, Subject};

use super::Provisioner;
use super::declared::Deployer;
use super::scenario_files::{FileUploader, locate};
use super::set_up::is_given;
use super::stack_info::{describe, save_events};
use super::stacks;
use crate::attempt::OwnStack;
use crate::coverage::Coverage;
use crate::options::StackKey;

impl Provisioner<'_> {
    /// Uploads, as they are now, the files which this step reads and an earlier one may have made.
    pub async fn supply_files(&mut self, step: &Location, scope: &Scope, overlay: &Overlay) -> Result<()> {
        let attempt = self.attempt;
        let Some(read) = attempt.scenario.needs.files_of_step.get(step) else { return Ok(()) };
        attempt.activity.enter(Phase::Connecting);
        let mut uploader = FileUploader { attempt, names: &mut self.names, signed: &mut self.made.signed };
        for name in attempt.scenario.files.keys().filter(|name| read.contains(*name)) {
            match locate(attempt, name, scope, overlay) {
                Ok(path) => drop(uploader.put(name, &path).await?),
                // It may be for a later step. One that does need it fails as it reads it.
                Err(fault) => tracing::warn!("{fault}"),
            }
        }
        Ok(())
    }

    /// It may be built on anything that the attempt has by now, so it goes before all that.
    pub async fn create_stack(
        &mut self,
        name: &str,
        scope: &Scope,
        overlay: &Overlay,
        coverage: &mut Coverage,
    ) -> Result<()> {
        let attempt = self.attempt;
        if attempt.resources.own_stack(name).is_some() {
            return Err(Fault::new(Cause::Input, format!("the stack `{name}` is there already: delete it first")));
        }
        attempt.activity.enter(Phase::Provisioning(Subject::Stack));
        let deployer = Deployer { attempt, name, scope, overlay: Some(overlay) };
        deployer.create(attempt.resources.leases(), &mut self.names).await?;
        coverage.provisioned |= !is_given(attempt, name);
        coverage.await_reason(&attempt.scenario.stacks[name].expect_failure, Failing::Stack(name.into()));
        Ok(())
    }

    pub async fn update_stack(
        &mut self,
        update: &StackUpdate,
        scope: &Scope,
        overlay: &Overlay,
        coverage: &mut Coverage,
    ) -> Result<Value> {
        let (attempt, name) = (self.attempt, update.name.as_str());
        let before = self.own_stack(name)?;
        attempt.activity.enter(Phase::Provisioning(Subject::Stack));
        let changes =
            Deployer { attempt, name, scope, overlay: Some(overlay) }.update(before, update, &mut self.names).await?;
        coverage.await_reason(&update.expect_failure, Failing::Stack(name.into()));
        Ok(changes)
    }

    /// For a stack that a step of the kept cell made, unless a later one deleted it.
    pub async fn adopt_stack(&mut self, name: &str) -> Result<()> {
        let Some(made) = stacks::existing(self.attempt, &StackKey::Declared(name.into())).await? else { return Ok(()) };
        self.names.set_key("stacks", name, to_value(&*made.outputs));
        describe(self.attempt, &mut self.names, name, &made.name).await
    }

    pub async fn delete_stack(&self, name: &str) -> Result<()> {
        let lease = self.own_stack(name)?.lease;
        self.attempt.activity.enter(Phase::Provisioning(Subject::Stack));
        match lease.remove_now().await? {
            Removal::Gone => {
                self.attempt.resources.forget_own_stack(name);
                Ok(())
            }
            Removal::Protected => Err(Fault::new(Cause::Input, format!("the stack `{name}` is tagged DO-NOT-DELETE"))),
        }
    }

    /// Saves what is to be known of the stacks whose creation or update a time limit cut short.
    pub async fn examine_busy_stacks(&mut self) -> Result<()> {
        let attempt = self.attempt;
        for name in attempt.scenario.stacks.keys() {
            if let Some(OwnStack { spec, is_busy: true, .. }) = attempt.resources.own_stack(name) {
                save_events(&attempt.engine, &spec, &attempt.folder).await?;
                describe(attempt, &mut self.names, name, &spec.name).await?;
            }
        }
        Ok(())
    }

    fn own_stack(&self, name: &str) -> Result<OwnStack> {
        let foreign =
            || Fault::new(Cause::Input, format!("the stack `{name}` is not there, or is not the cell's own to change"));
        self.attempt.resources.own_stack(name).ok_or_else(foreign)
    }
}
