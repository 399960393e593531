//! Finds a deleted stack by its name. CloudFormation keeps it for 90 days, but describes it only by its id.

use std::collections::HashMap;

use aws_sdk_cloudformation::types::StackStatus;
use itertools::Itertools;
use shakedown_target::Result;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::Stack;
use crate::api::Api;

/// When the last listing began, and the id that each name had last.
#[derive(Default)]
pub struct Deleted(Mutex<Option<(Instant, HashMap<String, String>)>>);

impl Deleted {
    /// Callers share a listing, which can be long, as long as it began after they came.
    pub async fn find(&self, api: &Api, name: &str) -> Result<Option<Stack>> {
        let came = Instant::now();
        let mut listing = self.0.lock().await;
        if listing.as_ref().is_none_or(|(began, ids)| *began < came && !ids.contains_key(name)) {
            let began = Instant::now();
            let request = api.cloudformation().list_stacks().stack_status_filter(StackStatus::DeleteComplete);
            let rows = api.pages(
                "cloudformation:ListStacks",
                |token| request.clone().set_next_token(token).send(),
                |page| (page.stack_summaries, page.next_token),
            );
            let rows = rows.await.map_err(|error| error.cannot("list the deleted stacks"))?;
            let rows = rows.into_iter().sorted_by_key(|row| row.creation_time);
            *listing = Some((began, rows.filter_map(|row| Some((row.stack_name?, row.stack_id?))).collect()));
        }
        let id = listing.as_ref().and_then(|(_, ids)| ids.get(name)).cloned();
        drop(listing);
        match id {
            Some(id) => Stack::describe(api, &id).await,
            None => Ok(None),
        }
    }
}
