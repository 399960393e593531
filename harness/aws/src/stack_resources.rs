//! The resources of a stack.

use aws_sdk_cloudformation::types::StackResourceSummary;
use shakedown_target::{StackResource, StackResources};

use crate::api::{Api, CallError};

/// Without those of its nested stacks.
pub async fn resources_of(api: &Api, stack: &str) -> Result<Vec<StackResourceSummary>, CallError> {
    let resources = api.pages(
        "cloudformation:ListStackResources",
        |token| api.cloudformation().list_stack_resources().stack_name(stack).set_next_token(token).send(),
        |page| (page.stack_resource_summaries, page.next_token),
    );
    resources.await
}

pub async fn all_resources_of(api: &Api, stack: &str) -> Result<StackResources, CallError> {
    let mut all = StackResources::new();
    for summary in resources_of(api, stack).await? {
        let resource = StackResource {
            id: summary.physical_resource_id.filter(|id| !id.is_empty()),
            type_name: summary.resource_type.unwrap_or_default(),
            status: summary.resource_status.map(|status| status.to_string()).unwrap_or_default(),
        };
        let name = summary.logical_resource_id.unwrap_or_default();
        if let Some(nested) = resource.id.as_ref().filter(|_| resource.type_name == "AWS::CloudFormation::Stack") {
            let inner = Box::pin(all_resources_of(api, nested)).await?;
            all.extend(inner.into_iter().map(|(path, resource)| (format!("{name}/{path}"), resource)));
        }
        all.insert(name, resource);
    }
    Ok(all)
}
