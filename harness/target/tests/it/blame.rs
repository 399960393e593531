//! Whose fault each kind of trouble is.

use shakedown_target::{Cause, Phase, Problem, Subject, blame};

#[test]
fn each_problem_has_its_cause_in_each_phase() {
    use Cause::*;
    let [stack, cluster, shared] = [Subject::Stack, Subject::Cluster, Subject::SharedStack].map(Phase::Provisioning);
    let phases = [Phase::Connecting, stack, cluster, shared, Phase::Running, Phase::Evaluating];
    for (problem, causes) in [
        (Problem::WrongAnswer, [Infrastructure, Stack, Cluster, SharedStack, Step, Step]),
        (Problem::TimeLimit, [Connection, Timeout, Timeout, SharedStack, Timeout, Timeout]),
        (
            Problem::Forbidden,
            [Infrastructure, Infrastructure, Infrastructure, SharedStack, Infrastructure, Infrastructure],
        ),
        (Problem::Transient, [Infrastructure; 6]),
        (Problem::NoAnswer, [Connection; 6]),
        (Problem::Capacity, [Capacity; 6]),
        (Problem::Quota, [Quota; 6]),
        (Problem::BadScenario, [Input; 6]),
        (Problem::Suspended, [Interrupted; 6]),
        (Problem::NoAws, [Lacking; 6]),
    ] {
        assert_eq!(phases.map(|phase| blame(phase, problem)), causes, "{problem:?}");
    }
}

/// The codes are from the error tables in EC2's API reference, and from CloudFormation's handler error codes.
#[test]
fn trouble_of_the_accounts_or_awss_is_told_from_a_failure() {
    for (reason, problem) in [
        ("User: arn:aws:iam::1:user/u is not authorized to perform: iam:CreateRole", Problem::Forbidden),
        ("You are not authorized to perform this operation. (HandlerErrorCode: AccessDenied)", Problem::Forbidden),
        ("The security token included in the request is expired", Problem::Forbidden),
        ("In order to use this AWS Marketplace product you need to accept terms and subscribe.", Problem::Forbidden),
        ("(Service: AmazonEC2; Status Code: 400; Error Code: PendingVerification)", Problem::Transient),
        ("An internal error has occurred", Problem::Transient),
        ("Internal Failure", Problem::Transient),
        ("null (Service: Ec2, Status Code: 503, Request ID: 1)", Problem::Transient),
        ("Request limit exceeded. (Error Code: RequestLimitExceeded)", Problem::Transient),
        ("The maximum number of addresses has been reached. (AddressLimitExceeded)", Problem::Quota),
        ("Insufficient capacity. (Status Code: 500; Error Code: InsufficientInstanceCapacity)", Problem::Capacity),
        ("The internal load balancer needs two subnets (Status Code: 400)", Problem::WrongAnswer),
        ("ThrottlingBurstLimit must be at least 0", Problem::WrongAnswer),
    ] {
        assert_eq!(Problem::in_reason(reason), problem, "{reason}");
    }
}

#[test]
fn whatever_another_zone_may_cure_counts_as_a_lack_of_capacity() {
    for reason in [
        // aws-parallelcluster-node's resume.py and fleet_manager.py.
        "(Code:LimitedInstanceCapacity)Failure when resuming nodes",
        "(Code:Unsupported)Failure when resuming nodes",
        "(Code:SpotMaxPriceTooLow)Failure when resuming nodes",
        "Failed RunInstances request (1): Unsupported - The requested configuration is currently not supported.",
        // botocore's exceptions.py.
        "An error occurred (Unsupported) when calling the RunInstances operation",
        // `pcluster`'s cluster_validators.py.
        "Your requested instance type (c5.xlarge) is not supported in the Availability Zone (us-east-1e) of your",
        // EC2's and EFS's tables of errors, and FSx as users have reported it.
        "Nat Gateway is not available in this availability zone (Error Code: NotAvailableInZone)",
        "(Service: Efs, Status Code: 400) UnsupportedAvailabilityZone",
        "The requested Lustre configuration: PERSISTENT_2 is not available in this availability zone.",
    ] {
        assert_eq!(Problem::in_reason(reason), Problem::Capacity, "{reason}");
    }
    for reason in ["An error occurred (UnsupportedOperation) when calling", "Unsupported resource type"] {
        assert_eq!(Problem::in_reason(reason), Problem::WrongAnswer, "{reason}");
    }
}
