//! `target_has`: what a target really has, so that a step is guarded by what it needs and not by a target's name.

use serde::Serialize;
use shakedown_journal::TargetKind;

#[derive(Serialize)]
pub(crate) struct Features {
    /// `aws`, boto3 and `pcluster` work on the runner.
    aws_api: bool,
    /// clustermgtd and the other programs of the node package run, and write their logs.
    node_daemons: bool,
    /// The nodes boot ParallelCluster's own images: with Chef, cfn-init, systemd and EFS's mount helper.
    real_images: bool,
    /// EFA, GPUs and Lustre.
    real_hardware: bool,
    /// Instances reach the internet, and every service of AWS's is there.
    internet: bool,
    /// The steps `capacity` and `boot_delay` work.
    fault_injection: bool,
}

impl Features {
    pub fn of(target: TargetKind) -> Self {
        let is_aws = target == TargetKind::Aws;
        Self {
            aws_api: target != TargetKind::Local,
            node_daemons: target != TargetKind::Local,
            real_images: is_aws,
            real_hardware: is_aws,
            internet: is_aws,
            fault_injection: target == TargetKind::Emulated,
        }
    }
}
