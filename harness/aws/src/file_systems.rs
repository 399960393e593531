//! Waits for the EFS and FSx file systems that a stack names, and adds their facts to its outputs.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use aws_sdk_efs::types::{LifeCycleState, MountTargetDescription};
use aws_sdk_fsx::types::FileSystemLifecycle;
use futures::future::try_join_all;
use shakedown_target::{Fault, Outputs, Phase, Result, Subject};
use tokio::time::{Instant, sleep};

use crate::api::Api;
use crate::api::CallError;
use crate::stack_resources::resources_of;

const EVERY: Duration = Duration::from_secs(5);
/// How long EFS's user guide says to wait after a mount target is created, until its name is in DNS.
const NAME_DELAY: Duration = Duration::from_secs(90);
const MOUNT_TARGETS_GO_WITHIN: Duration = Duration::from_secs(10 * 60);

type Facts = Vec<(&'static str, String)>;

enum State {
    /// Not one of this service's, or of this account's.
    Unknown,
    Changing,
    Usable(Facts),
    Broken(String),
}

pub struct FileSystemClient {
    api: Arc<Api>,
    is_emulated: bool,
}

impl FileSystemClient {
    pub fn new(api: Arc<Api>, is_emulated: bool) -> Self {
        Self { api, is_emulated }
    }

    /// A scenario can use only a file system whose id is an output or a parameter, so other stacks cost no call.
    pub async fn add_facts(
        &self,
        stack_id: &str,
        declared: Outputs,
        parameters: &[String],
        subject: Subject,
    ) -> Result<Outputs> {
        let values = declared.values().chain(parameters).flat_map(|value| value.split(','));
        let ids: BTreeSet<_> = values.map(str::trim).filter(|value| is_file_system_id(value)).collect();
        let facts = try_join_all(ids.iter().map(|id| self.await_file_system(id, stack_id, subject))).await?;
        let mut outputs = Outputs::new();
        for (id, facts) in ids.into_iter().zip(facts) {
            for (name, _) in declared.iter().filter(|(_, value)| *value == id) {
                let stem = name.strip_suffix("Id").unwrap_or(name);
                outputs.extend(facts.iter().map(|(fact, value)| (format!("{stem}{fact}"), value.clone())));
            }
        }
        outputs.extend(declared);
        Ok(outputs)
    }

    /// Deletes those that were made outside the file system's stack, which would keep it for ever.
    pub async fn delete_mount_targets(&self, id: &str) -> Result<()> {
        let action = format!("delete the mount targets of {id}");
        let started = Instant::now();
        while started.elapsed() < MOUNT_TARGETS_GO_WITHIN {
            let mut targets = self.mount_targets(id).await.map_err(|error| error.cannot(&action))?;
            targets.retain(|target| target.life_cycle_state != LifeCycleState::Deleted);
            if targets.is_empty() {
                return Ok(());
            }
            for target in targets.iter().filter(|target| !is_changing(&target.life_cycle_state)) {
                let send = || self.api.efs().delete_mount_target().mount_target_id(&target.mount_target_id).send();
                match self.api.call("elasticfilesystem:DeleteMountTarget", send).await {
                    Err(error) if !error.is("MountTargetNotFound") => return Err(error.cannot(action)),
                    _ => {}
                }
            }
            sleep(EVERY).await;
        }
        Err(Fault::cannot(action, "they are still there after 10 minutes"))
    }

    async fn await_file_system(&self, id: &str, stack_id: &str, subject: Subject) -> Result<Facts> {
        let cannot = |error: CallError| error.cannot(format_args!("read file system {id}"));
        let mut has_waited = false;
        loop {
            // The two services' ids look alike.
            let (state, is_efs) = match self.efs_state(id, stack_id).await {
                Ok(State::Unknown) => (self.fsx_state(id).await.map_err(cannot)?, false),
                state => (state.map_err(cannot)?, true),
            };
            match state {
                State::Unknown => return Ok(vec![]),
                State::Usable(facts) => {
                    if is_efs && !self.is_emulated {
                        let age = if has_waited { Duration::ZERO } else { self.newest_mount_target(stack_id).await };
                        sleep(NAME_DELAY.saturating_sub(age)).await;
                    }
                    return Ok(facts);
                }
                State::Broken(why) => {
                    return Err(Phase::Provisioning(subject).refusal(format_args!("cannot use {id}"), &why));
                }
                State::Changing => sleep(EVERY).await,
            }
            has_waited = true;
        }
    }

    /// For how long the stack's mount targets have all been there. EFS does not date them, but CloudFormation does.
    async fn newest_mount_target(&self, stack_id: &str) -> Duration {
        let Ok(resources) = resources_of(&self.api, stack_id).await else { return Duration::ZERO };
        let may_be_one = |kind| matches!(kind, Some("AWS::EFS::MountTarget" | "AWS::CloudFormation::Stack"));
        let made =
            resources.iter().filter(|it| may_be_one(it.resource_type())).filter_map(|it| it.last_updated_timestamp);
        let age = |made| self.api.clock().now().duration_since(SystemTime::try_from(made).ok()?).ok();
        made.map(|made| age(made).unwrap_or_default()).min().unwrap_or(Duration::MAX)
    }

    async fn efs_state(&self, id: &str, stack_id: &str) -> Result<State, CallError> {
        let send = || self.api.efs().describe_file_systems().file_system_id(id).send();
        let systems = match self.api.call("elasticfilesystem:DescribeFileSystems", send).await {
            Err(error) if error.is("FileSystemNotFound") => None,
            reply => reply?.file_systems,
        };
        let Some(system) = systems.into_iter().flatten().next() else { return Ok(State::Unknown) };
        match system.life_cycle_state {
            LifeCycleState::Available => {}
            LifeCycleState::Creating | LifeCycleState::Updating => return Ok(State::Changing),
            state => return Ok(State::Broken(format!("its state is {state}"))),
        }
        let targets = self.mount_targets(id).await?;
        Ok(match targets.iter().find(|target| target.life_cycle_state == LifeCycleState::Error) {
            Some(target) => State::Broken(format!("its mount target {} is in error", target.mount_target_id)),
            None if targets.iter().any(|target| is_changing(&target.life_cycle_state)) => State::Changing,
            None => State::Usable(vec![("DnsName", format!("{id}.efs.{}.{}", self.api.region, domain(stack_id)))]),
        })
    }

    async fn fsx_state(&self, id: &str) -> Result<State, CallError> {
        let send = || self.api.fsx().describe_file_systems().file_system_ids(id).send();
        let systems = match self.api.call("fsx:DescribeFileSystems", send).await {
            Err(error) if error.is("FileSystemNotFound") => None,
            reply => reply?.file_systems,
        };
        let Some(system) = systems.into_iter().flatten().next() else { return Ok(State::Unknown) };
        Ok(match system.lifecycle() {
            Some(FileSystemLifecycle::Creating) => State::Changing,
            // It can be mounted during an update.
            Some(FileSystemLifecycle::Available | FileSystemLifecycle::Updating) | None => {
                let lustre = system.lustre_configuration();
                let facts = [
                    ("DnsName", system.dns_name.clone()),
                    ("MountName", lustre.and_then(|lustre| lustre.mount_name.clone())),
                    ("EfaEnabled", lustre.map(|lustre| lustre.efa_enabled.unwrap_or(false).to_string())),
                ];
                State::Usable(facts.into_iter().filter_map(|(name, value)| Some((name, value?))).collect())
            }
            Some(state) => {
                let why = system.failure_details().and_then(|details| details.message());
                State::Broken(format!("it is {state}: {}", why.unwrap_or("FSx gave no reason")))
            }
        })
    }

    async fn mount_targets(&self, id: &str) -> Result<Vec<MountTargetDescription>, CallError> {
        let targets = self.api.pages(
            "elasticfilesystem:DescribeMountTargets",
            |marker| self.api.efs().describe_mount_targets().file_system_id(id).set_marker(marker).send(),
            |page| (page.mount_targets, page.next_marker),
        );
        targets.await
    }
}

fn is_changing(state: &LifeCycleState) -> bool {
    matches!(state, LifeCycleState::Creating | LifeCycleState::Updating | LifeCycleState::Deleting)
}

fn is_file_system_id(text: &str) -> bool {
    let digits = text.strip_prefix("fs-").unwrap_or_default();
    matches!(digits.len(), 8 | 17) && digits.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f'))
}

/// The domain of the partition in an ARN. EFS does not tell a file system's name.
fn domain(arn: &str) -> &'static str {
    match arn.split(':').nth(1) {
        Some("aws-cn") => "amazonaws.com.cn",
        Some("aws-eusc") => "amazonaws.eu",
        Some("aws-iso") => "c2s.ic.gov",
        Some("aws-iso-b") => "sc2s.sgov.gov",
        Some("aws-iso-e") => "cloud.adc-e.uk",
        Some("aws-iso-f") => "csp.hci.ic.gov",
        _ => "amazonaws.com",
    }
}
