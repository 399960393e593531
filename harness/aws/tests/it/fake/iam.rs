//! The fake's policy simulation.

use serde_json::{Value, json};

use super::World;
use super::wire::{Answer, Call};

#[derive(Clone, Copy)]
pub enum Rule {
    Denied,
    /// Allowed on the resources whose ARNs hold this.
    OnlyOn(&'static str),
    /// Allowed under a condition on this key.
    OnlyIf(&'static str),
}

impl World {
    pub(super) fn iam(&self, call: &Call) -> Answer {
        if call.action == "GetRole" {
            return Ok(
                json!({"Role": {"Arn": format!("arn:aws:iam::222222222222:role/team/{}", call.get("RoleName"))}}),
            );
        }
        let result = |action: &&str| {
            let (is_allowed, missing) = match self.policy.get(action) {
                None => (true, None),
                Some(Rule::Denied) => (false, None),
                Some(Rule::OnlyOn(part)) => (call.get("ResourceArns.member.1").contains(part), None),
                Some(Rule::OnlyIf(key)) => (false, Some(key)),
            };
            let decision = if is_allowed { "allowed" } else { "implicitDeny" };
            json!({"EvalActionName": action, "EvalDecision": decision, "MissingContextValues": {"member": missing}})
        };
        Ok(
            json!({"EvaluationResults": {"member": call.list("ActionNames.member").iter().map(result).collect::<Value>()}}),
        )
    }
}
