//! Decides whose fault something is. A call says what it was doing and what went wrong, and gets the cause here.

use std::fmt::Display;

use crate::{Cause, Fault};

/// What the local target gives AWS clients as their endpoint. It is no URL, so they stop and show it as the reason.
pub const NO_AWS: &str = "the local target has no AWS";
/// The access key and the secret that a target with no AWS gives to AWS's clients.
pub const DUMMY_KEY: &str = "shakedown-dummy";
/// How the emulator begins the reason for what it has not got, and for an exception of its own.
pub const EMULATOR_LACKS: &str = "the emulated target lacks";
const EMULATOR_FAILED: &str = "the emulator failed";
/// How a step's bash ends the line about a program that the runner lacks, in any locale.
pub(crate) const NOT_ON_THE_RUNNER: &str = "command not found on the runner";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Asking the target about something, or reaching a node or an endpoint.
    Connecting,
    Provisioning(Subject),
    /// A command that has started.
    Running,
    Evaluating,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Subject {
    /// One of the cell's own.
    #[default]
    Stack,
    Cluster,
    /// A stack that is not the cell's own, and so says nothing about the thing under test.
    SharedStack,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Problem {
    /// A bad exit status, a false expectation, or a refusal or failure for no reason that is listed here.
    WrongAnswer,
    /// No answer could have made the expression valid, or the runner lacks a program.
    BadScenario,
    NoAnswer,
    TimeLimit,
    /// A time limit passed while the harness was suspended.
    Suspended,
    /// Credentials or permissions.
    Forbidden,
    /// Throttling, or an error on AWS's side.
    Transient,
    Capacity,
    Quota,
    /// It needed AWS, or a part of AWS, that the target has not got.
    NoAws,
    /// An exception of the emulator's own.
    Emulator,
}

pub fn blame(phase: Phase, problem: Problem) -> Cause {
    match (problem, phase) {
        (Problem::BadScenario, _) => Cause::Input,
        (Problem::Suspended, _) => Cause::Interrupted,
        (Problem::NoAws, _) => Cause::Lacking,
        (Problem::Capacity, _) => Cause::Capacity,
        (Problem::Quota, _) => Cause::Quota,
        (Problem::Transient | Problem::Emulator, _) => Cause::Infrastructure,
        (Problem::NoAnswer, _) | (Problem::TimeLimit, Phase::Connecting) => Cause::Connection,
        (_, Phase::Provisioning(Subject::SharedStack)) => Cause::SharedStack,
        (Problem::Forbidden, _) | (Problem::WrongAnswer, Phase::Connecting) => Cause::Infrastructure,
        (Problem::TimeLimit, _) => Cause::Timeout,
        (Problem::WrongAnswer, Phase::Provisioning(Subject::Stack)) => Cause::Stack,
        (Problem::WrongAnswer, Phase::Provisioning(Subject::Cluster)) => Cause::Cluster,
        (Problem::WrongAnswer, Phase::Running | Phase::Evaluating) => Cause::Step,
    }
}

impl Phase {
    pub fn fault(self, problem: Problem, summary: impl Into<String>) -> Fault {
        Fault { transient: problem == Problem::Transient, ..Fault::new(blame(self, problem), summary) }
    }

    /// "WHAT: REASON", for a reason in AWS's words.
    pub fn refusal(self, what: impl Display, reason: &str) -> Fault {
        self.fault(Problem::in_reason(reason), format!("{what}: {reason}"))
    }
}

// Stack events, logs and `pcluster` have no error code, only words. These are from the error tables in the API
// references of EC2, EFS, S3, STS and CloudFormation's resource handlers, and from botocore's exceptions.py.
const CAPACITY: &[&str] = &[
    "we currently do not have sufficient",
    "insufficient capacity",
    "insufficientcapacity",
    "insufficientinstancecapacity",
    "insufficienthostcapacity",
    "insufficientreservedinstancecapacity",
    "insufficientvolumecapacity",
    "reservationcapacityexceeded",
    "unfulfillablecapacity",
    "there is no spot capacity",
    "spotmaxpricetoolow",
    "is lower than the minimum required spot request",
    // ParallelCluster's node package, in instance_manager.py, for a launch that got only some of its instances.
    "limitedinstancecapacity",
];
/// A zone that lacks a type or a service altogether. Another zone cures that too.
const NOT_IN_THIS_ZONE: &[&str] = &[
    "is not supported in your requested availability zone",
    // EC2's code `Unsupported`, as botocore, a resource handler, a Slurm node's reason and fleet_manager.py give it.
    "(unsupported)",
    "code: unsupported;",
    "(code:unsupported)",
    "): unsupported - ",
    // `pcluster`, in validators/cluster_validators.py.
    "is not supported in the availability zone",
    // A NAT gateway, FSx and EFS.
    "notavailableinzone",
    "not available in this availability zone",
    "not supported in this availability zone",
    "unsupportedavailabilityzone",
];
const THROTTLED: &[&str] = &[
    "rate exceeded",
    "request limit exceeded",
    "requestlimitexceeded",
    "throttlingexception",
    "(throttling)",
    "code: throttling",
    "toomanyrequests",
    "please reduce your request rate",
];
const QUOTA: &[&str] = &[
    "you have requested more vcpu capacity",
    "reached the limit on the number of instances",
    "cannot exceed quota",
    "limitexceeded",
    "quotaexceeded",
    "maxspotinstancecountexceeded",
    "toomanybuckets",
];
const TRANSIENT: &[&str] = &[
    "internalerror",
    "internal error",
    "internalfailure",
    "internal failure",
    "internalservererror",
    "internalserviceerror",
    "serviceunavailable",
    "service unavailable",
    "service is unavailable",
    "server is overloaded",
    "status code: 500",
    "status code: 502",
    "status code: 503",
    "status code: 504",
    "code: networkfailure",
    "conflicting conditional operation is currently in progress",
    "pendingverification",
    "is being validated, and you will not be able to launch",
    "account is currently being verified",
    "could not connect to the endpoint",
    "timeout on endpoint",
    "connection was closed before we received",
];
const FORBIDDEN: &[&str] = &[
    "not authorized",
    "unauthorizedoperation",
    "accessdenied",
    "access denied",
    "explicit deny",
    "authfailure",
    "unable to locate credentials",
    "security token included in the request is",
    "expiredtoken",
    "invalidclienttokenid",
    "code: invalidcredentials",
    "optinrequired",
    "subscriptionrequired",
    "you need to accept terms and subscribe",
    "account is currently blocked",
];
/// How botocore, and so `aws` and `pcluster`, begins an error.
const BOTOCORE: &[&str] = &[
    "An error occurred (",
    "Unable to locate credentials",
    "Could not connect to the endpoint",
    "timeout on endpoint",
];

impl Problem {
    /// What AWS's words say. No list of them is complete, so no pass may depend on this.
    pub fn in_reason(reason: &str) -> Self {
        let reason = reason.to_ascii_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| reason.contains(phrase));
        let at_maximum =
            reason.split_once("the maximum number of").is_some_and(|(_, rest)| rest.contains("been reached"));
        match () {
            () if says(&[EMULATOR_LACKS]) => Self::NoAws,
            () if says(&[EMULATOR_FAILED]) => Self::Emulator,
            () if says(CAPACITY) || says(NOT_IN_THIS_ZONE) => Self::Capacity,
            () if says(THROTTLED) => Self::Transient,
            () if says(QUOTA) || at_maximum => Self::Quota,
            () if says(TRANSIENT) => Self::Transient,
            () if says(FORBIDDEN) => Self::Forbidden,
            () => Self::WrongAnswer,
        }
    }

    pub fn is_shortage(self) -> bool {
        matches!(self, Self::Capacity | Self::Quota)
    }

    /// What a line that a command printed on the runner says of the runner or of the account, if anything.
    pub fn in_runner_output(line: &str) -> Option<Self> {
        match () {
            // A listing of the environment has these words too.
            () if line.contains(NO_AWS) && !line.contains("AWS_ENDPOINT_URL") => Some(Self::NoAws),
            () if line.ends_with(NOT_ON_THE_RUNNER) => Some(Self::BadScenario),
            () if [EMULATOR_LACKS, EMULATOR_FAILED].iter().chain(BOTOCORE).any(|start| line.contains(start)) => {
                Some(Self::in_reason(line)).filter(|problem| *problem != Self::WrongAnswer)
            }
            () => None,
        }
    }
}
