//! A stack as CloudFormation describes it.

use aws_sdk_cloudformation::types::{self, StackStatus};
use aws_smithy_types::DateTime;
use shakedown_target::{Outputs, Result};

use crate::api::Api;
use crate::tags::Tags;

#[derive(Clone, Debug)]
pub struct Stack {
    pub id: String,
    pub name: String,
    pub status: StackStatus,
    pub reason: Option<String>,
    pub tags: Tags,
    pub parameter_values: Vec<String>,
    pub outputs: Outputs,
    pub exports: Vec<String>,
    pub created: Option<DateTime>,
    pub updated: Option<DateTime>,
    pub nested: bool,
    pub termination_protection: bool,
}

impl From<types::Stack> for Stack {
    fn from(stack: types::Stack) -> Self {
        let output = |output: types::Output| Some((output.output_key?, output.output_value.unwrap_or_default()));
        Self {
            tags: Tags::new(stack.tags().iter().map(|tag| (tag.key(), tag.value()))),
            exports: stack.outputs().iter().filter_map(|output| output.export_name.clone()).collect(),
            id: stack.stack_id.unwrap_or_default(),
            name: stack.stack_name.unwrap_or_default(),
            status: stack.stack_status.unwrap_or_else(|| "UNKNOWN".into()),
            reason: stack.stack_status_reason.filter(|reason| !reason.is_empty()),
            parameter_values: stack.parameters.into_iter().flatten().filter_map(|it| it.parameter_value).collect(),
            outputs: stack.outputs.into_iter().flatten().filter_map(output).collect(),
            created: stack.creation_time,
            updated: stack.last_updated_time,
            nested: stack.parent_id.is_some(),
            termination_protection: stack.enable_termination_protection == Some(true),
        }
    }
}

impl Stack {
    /// By its id, even a deleted stack is found.
    pub async fn describe(api: &Api, name_or_id: &str) -> Result<Option<Self>> {
        let send = || api.cloudformation().describe_stacks().stack_name(name_or_id).send();
        match api.call("cloudformation:DescribeStacks", send).await {
            Ok(reply) => Ok(reply.stacks.into_iter().flatten().next().map(Self::from)),
            Err(error) if error.is("ValidationError") && error.message.contains("does not exist") => Ok(None),
            Err(error) => Err(error.cannot(format_args!("read stack {name_or_id}"))),
        }
    }

    /// Every stack of the account that is neither deleted nor nested.
    pub async fn all(api: &Api) -> Result<Vec<Self>> {
        let stacks = api.pages(
            "cloudformation:DescribeStacks",
            |token| api.cloudformation().describe_stacks().set_next_token(token).send(),
            |page| (page.stacks, page.next_token),
        );
        let stacks = stacks.await.map_err(|error| error.cannot("list the stacks"))?;
        Ok(stacks.into_iter().map(Self::from).filter(|stack| !stack.nested && !stack.is_deleted()).collect())
    }

    /// `None` if it cannot be read.
    pub async fn template(&self, api: &Api) -> Option<String> {
        let send = || api.cloudformation().get_template().stack_name(&self.id).send();
        api.call("cloudformation:GetTemplate", send).await.ok()?.template_body
    }

    pub fn is_cluster(&self) -> bool {
        self.tags.get(shakedown_pcluster::CLUSTER_NAME_TAG) == Some(&self.name)
    }

    pub fn is_deleted(&self) -> bool {
        self.status == StackStatus::DeleteComplete
    }

    /// Whether its last creation or update went through.
    pub fn succeeded(&self) -> bool {
        matches!(self.status, StackStatus::CreateComplete | StackStatus::UpdateComplete | StackStatus::ImportComplete)
    }
}

/// A stack under review rests until somebody executes its change set.
pub fn is_busy(status: &str) -> bool {
    status.ends_with("_IN_PROGRESS") && status != "REVIEW_IN_PROGRESS"
}
