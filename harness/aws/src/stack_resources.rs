//! The resources of a stack, without those of its nested stacks.

use aws_sdk_cloudformation::types::StackResourceSummary;

use crate::api::{Api, CallError};

pub async fn resources_of(api: &Api, stack: &str) -> Result<Vec<StackResourceSummary>, CallError> {
    let resources = api.pages(
        "cloudformation:ListStackResources",
        |token| api.cloudformation().list_stack_resources().stack_name(stack).set_next_token(token).send(),
        |page| (page.stack_resource_summaries, page.next_token),
    );
    resources.await
}
