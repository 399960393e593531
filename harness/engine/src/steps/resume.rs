//! Makes up for the steps that `--from-step` leaves out. What they made is there, and only has to be known.

use futures::future::BoxFuture;
use shakedown_input::Located;
use shakedown_scenario::{Action, Step, holds};
use shakedown_target::Result;

use super::{Frame, StepRunner};

impl StepRunner<'_> {
    pub fn catch_up<'s>(&'s mut self, steps: &'s [Located<Step>], frame: &'s Frame) -> BoxFuture<'s, Result<()>> {
        Box::pin(async move {
            for step in steps {
                self.workspace.folder()?;
                let view = self.view(frame);
                // A condition on an output that is gone by now cannot be asked again.
                if step.condition.as_ref().is_some_and(|condition| matches!(holds(condition, &view), Ok(false))) {
                    continue;
                }
                let is_kept = self.attempt.engine.options.existing_cluster.is_some();
                let known = match &step.action {
                    Action::Steps(steps) => self.catch_up(steps, frame).await,
                    Action::Use { file, .. } => {
                        self.catch_up(&self.attempt.scenario.step_file(file).steps, frame).await
                    }
                    Action::CreateStack(name) => self.provisioner.adopt_stack(name).await,
                    Action::CreateCluster(cluster) if is_kept && !self.provisioner.cluster.exists() => {
                        self.provisioner.create_cluster(cluster, &view, &mut self.coverage).await
                    }
                    Action::UpdateCluster(update) if is_kept => self.provisioner.recall_update(update, &view).await,
                    _ => Ok(()),
                };
                known.map_err(|fault| fault.at(&step.location))?;
            }
            Ok(())
        })
    }
}
