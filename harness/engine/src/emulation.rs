//! What an attempt can ask of a target that emulates AWS. Other cells share the emulator, and are not touched.

use std::time::Duration;

use shakedown_journal::{Cause, Fault};
use shakedown_target::{Emulation, Phase, Problem, Result};

use crate::attempt::AttemptContext;

pub(crate) async fn set_capacity(attempt: &AttemptContext, instance_type: &str, is_available: bool) -> Result<()> {
    let emulation = emulation(attempt)?;
    for owner in owners(attempt) {
        emulation.set_capacity(&owner, instance_type, is_available).await?;
    }
    Ok(())
}

pub(crate) async fn set_boot_delay(attempt: &AttemptContext, delay: Duration) -> Result<()> {
    let emulation = emulation(attempt)?;
    for owner in owners(attempt) {
        emulation.set_boot_delay(&owner, delay).await?;
    }
    Ok(())
}

/// Fails if the emulator fell short for the attempt. Neither a pass nor a failure then says anything of the product.
pub(crate) async fn refuse_incidents(attempt: &AttemptContext) -> Result<()> {
    let Some(emulation) = &attempt.target().emulation else { return Ok(()) };
    for owner in owners(attempt).into_iter().chain(attempt.resources.stack_names()) {
        if let Some(words) = emulation.incidents(&owner).await?.first() {
            return Err(Phase::Running.fault(Problem::in_reason(words), words));
        }
    }
    Ok(())
}

fn emulation(attempt: &AttemptContext) -> Result<&dyn Emulation> {
    let lacking = || Fault::new(Cause::Lacking, "only the emulated target can take capacity away or slow a boot");
    attempt.target().emulation.as_deref().ok_or_else(lacking)
}

/// Its cluster, which may be yet to come, and its own stacks.
fn owners(attempt: &AttemptContext) -> Vec<String> {
    let own_stacks =
        attempt.scenario.stacks.keys().filter_map(|name| Some(attempt.resources.own_stack(name)?.spec.name));
    own_stacks.chain([attempt.cluster_name()]).collect()
}
