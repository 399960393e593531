//! Removes what a run left: by its journal, or by tags alone.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use itertools::Itertools;
use jiff::Timestamp;
use shakedown_journal::{Cause, Event, Fate, Fault, Journal, Resource};
use shakedown_target::{Cleanup, Removal, Result, RunContext, Tagged, Target};
use tokio::time::timeout;

use crate::leases::{Lease, missing_secret};
use crate::recorder::{Recorder, TEARDOWN};

const ANSWER_TIMEOUT: Duration = Duration::from_mins(10);

/// Removes all that the journal does not know to be gone, and records what became of it.
///
/// It refuses credentials for another account than the run's, in which everything would seem to be gone.
pub async fn clean(journal: Arc<Journal>, target: Target, context: RunContext) -> Result<()> {
    let (records, accounts) = journal.with_run(|run| (run.resources.clone(), run.accounts.clone()));
    let left = records.iter().filter(|record| !matches!(record.fate, Fate::Removed(_)));
    for region in left.map(|record| record.resource.region()).unique() {
        let Some(expected) = accounts.get(region) else { continue };
        let late = |_| Fault::cannot(format_args!("find the account in {region}"), "there was no answer in time");
        let found = timeout(ANSWER_TIMEOUT, target.account.account(region)).await.map_err(late)??.unwrap_or_default();
        if found != *expected {
            let summary = format!("the run used account {expected} in {region}, and these credentials are for {found}");
            return Err(Fault::new(Cause::Input, summary));
        }
    }
    let recorder = Recorder::new(journal, target, context, Timestamp::now(), TEARDOWN);
    // An `undo` that cannot run yet may need its stacks when it can. Needs come earlier in the list than their users.
    let mut waiting = BTreeSet::new();
    for (id, record) in records.iter().enumerate().rev() {
        let is_gone = matches!(record.fate, Fate::Removed(_));
        let reason = match &record.resource {
            _ if is_gone => None,
            Resource::Undo { secret_env, .. } => {
                secret_env.values().find_map(|pieces| recorder.context.secrets.join(pieces).err()).map(missing_secret)
            }
            _ => None,
        };
        if reason.is_some() || waiting.contains(&id) {
            waiting.extend(record.needs.iter().copied().chain([id]));
            let reason = reason.unwrap_or_else(|| "it stays for an `undo` that waits for its secret".into());
            if !is_gone {
                recorder.record(Event::Leaked { id, reason });
            }
        }
    }
    // One that is gone passes on what it needed, since its users may use that too.
    let mut leases: Vec<Vec<Lease>> = Vec::with_capacity(records.len());
    for (id, record) in records.iter().enumerate() {
        let needs = record.needs.iter().flat_map(|&need| &leases[need]).cloned().unique_by(Lease::id).collect();
        leases.push(match matches!(record.fate, Fate::Removed(_)) || waiting.contains(&id) {
            true => needs,
            false => vec![Lease::adopt(&recorder, id, record.resource.clone(), record.cell, needs)],
        });
    }
    drop(leases);
    recorder.finish(false).await;
    Ok(())
}

/// What carries our tags and is past its expiry.
pub struct Expired {
    pub removable: Vec<Tagged>,
    /// What is tagged `DO-NOT-DELETE`, and what that is built on.
    pub spared: Vec<Tagged>,
    /// One for each region that could not be searched.
    pub faults: Vec<Fault>,
}

pub async fn expired(cleanup: &dyn Cleanup, regions: &[String], now: Timestamp) -> Expired {
    let found = join_all(regions.iter().map(|region| cleanup.tagged(region))).await;
    let (found, faults): (Vec<_>, _) = found.into_iter().partition_result();
    let found = found.into_iter().flatten().filter(|tagged| tagged.expires < now);
    let (spared, removable) = found.unique_by(|tagged| tagged.resource.clone()).partition(|tagged| tagged.protected);
    Expired { removable, spared, faults }
}

/// Tags do not say what needs what, so a run's resources go in the reverse order of their creation, after those that
/// cost the most and that nothing needs.
pub async fn remove_expired(cleanup: &dyn Cleanup, found: Vec<Tagged>) -> Vec<(Tagged, Result<Removal>)> {
    let remove = async |tagged: Tagged| {
        let removal = cleanup.remove(&tagged.resource, &tagged.run).await;
        (tagged, removal)
    };
    let groups =
        found.into_iter().into_group_map_by(|tagged| (tagged.run.clone(), tagged.resource.region().to_owned()));
    let groups = groups.into_values().map(async |group| {
        let costly = |tagged: &Tagged| {
            matches!(
                tagged.resource,
                Resource::Cluster { .. } | Resource::Reservation { .. } | Resource::Suffixed { .. }
            )
        };
        let (first, rest): (Vec<_>, Vec<_>) = group.into_iter().partition(costly);
        let mut results = join_all(first.into_iter().map(remove)).await;
        // Placement groups and key pairs last, since a stack's instances may be in or use them.
        let order = |tagged: &Tagged| (matches!(tagged.resource, Resource::Stack { .. }), tagged.created);
        for tagged in rest.into_iter().sorted_by_key(order).rev() {
            results.push(remove(tagged).await);
        }
        results
    });
    join_all(groups).await.into_iter().flatten().collect()
}
