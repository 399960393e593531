//! What the replies of `pcluster` mean. They are synthetic here, worded as in its api/controllers and models.

use serde_json::{Value, json};
use shakedown_aws::Aws;
use shakedown_target::{Cause, Clusters, Stacks};
use tempfile::TempDir;

use crate::fake::{Cloud, Plan};
use crate::*;

/// A target whose `pcluster` gives these exit codes and replies in turn.
fn scripted(cloud: &Cloud, replies: &[(i32, Value)]) -> (Aws, TempDir) {
    let folder = TempDir::new().unwrap();
    for (number, (code, reply)) in replies.iter().enumerate() {
        let script = format!("echo 'A warning {{of a library}}'\ncat <<'END'\n{reply:#}\nEND\nexit {code}");
        std::fs::write(folder.path().join(format!("reply-{}", number + 1)), script).unwrap();
    }
    let script = r#"cd "$(dirname "$0")" && echo "$1" >> calls && exec sh "reply-$(($(wc -l < calls)))""#;
    (cloud.aws_with(context(RUN, folder.path()), with_pcluster(folder.path(), script), vec![]), folder)
}

fn invalid(message: &str) -> (i32, Value) {
    let findings = [
        json!({"level": "WARNING", "message": "Mind the LimitExceeded"}),
        json!({"level": "ERROR", "message": message}),
    ];
    (1, json!({"message": "Invalid cluster configuration.", "configurationValidationErrors": findings}))
}

#[tokio::test(start_paused = true)]
async fn only_a_request_that_was_judged_and_refused_is_the_clusters_own_failure() {
    let cases = [
        (invalid("The subnet does not exist"), Ok(Cause::Cluster)),
        ((1, json!({"message": "Bad Request: No changes found in your cluster configuration."})), Ok(Cause::Cluster)),
        (invalid("You have requested more vCPU capacity than your current vCPU limit"), Ok(Cause::Quota)),
        (
            invalid("User: arn:aws:iam::1:user/u is not authorized to perform: ec2:RunInstances"),
            Ok(Cause::Infrastructure),
        ),
        ((1, json!({"message": "Unable to find node executable"})), Err(Cause::Infrastructure)),
        ((2, Value::Null), Err(Cause::Infrastructure)),
    ];
    for (reply, expected) in cases {
        let (aws, folder) = scripted(&Cloud::new(), std::slice::from_ref(&reply));
        let answer = aws.submit_cluster(&cluster_spec(folder.path())).await;
        assert_eq!(answer.map(|it| it.fault.unwrap().cause).map_err(|fault| fault.cause), expected, "{reply:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_throttled_create_is_repeated_and_finds_the_cluster_of_a_try_whose_reply_was_lost() {
    let cloud = Cloud::new();
    cloud.aws().submit_stack(&spec("hpc")).await.unwrap();
    let replies = [
        invalid("Rate exceeded"),
        // S3's `OperationAborted`, in models/cluster.py's words.
        (
            1,
            json!({"message": "Unable to initialize s3 bucket. A conflicting conditional operation is currently in progress against this resource. Please try again."}),
        ),
        (1, json!({"message": "Read timeout on endpoint URL"})),
        (1, json!({"message": "Bad Request: Cluster hpc already exists."})),
        (0, json!({"clusterStatus": "CREATE_IN_PROGRESS"})),
    ];
    let (aws, folder) = scripted(&cloud, &replies);
    let answer = aws.submit_cluster(&cluster_spec(folder.path())).await.unwrap();
    assert_eq!((answer.fault, &answer.json["cluster"]), (None, &replies[4].1));
}

#[tokio::test(start_paused = true)]
async fn a_cluster_is_waited_for_without_the_cli_and_its_failure_is_explained_from_its_stack() {
    let cases = [
        ("Failed to execute OnNodeStart script 1, return code: 1.", Cause::Cluster),
        ("We currently do not have sufficient c5.xlarge capacity", Cause::Capacity),
    ];
    for (reason, cause) in cases {
        let cloud = Cloud::new();
        cloud.plan("hpc", Plan { seconds: 500.0, ..Plan::failing("HeadNode", reason) });
        cloud.aws().submit_stack(&spec("hpc")).await.unwrap();
        let failures =
            [json!({"failureCode": "ClusterCreationFailure", "failureReason": "Failed to create the cluster."})];
        let replies =
            [(0, json!({"cluster": {}})), (0, json!({"clusterStatus": "CREATE_FAILED", "failures": failures}))];
        let (aws, folder) = scripted(&cloud, &replies);
        let spec = cluster_spec(folder.path());

        aws.submit_cluster(&spec).await.unwrap();
        let fault = aws.await_cluster(&spec.cluster).await.unwrap().fault.unwrap();

        assert_eq!(fault.cause, cause);
        assert_has(fault, &["cluster hpc is CREATE_FAILED: HeadNode", reason, "ClusterCreationFailure"]);
        assert!(cloud.now() > 500.0 && cloud.world().calls.len() < 60, "{} calls", cloud.world().calls.len());
    }
}

/// The refusal is CloudWatch Logs' `LimitExceededException`, as models/common.py hands it on.
#[tokio::test(start_paused = true)]
async fn logs_whose_export_finds_no_turn_in_the_account_are_read_stream_by_stream() {
    let busy = (1, json!({"message": "Unexpected error when starting export task: Resource limit exceeded."}));
    let events = |messages: &[&str], token| {
        (0, json!({"events": messages.iter().map(|it| json!({"message": it})).collect::<Value>(), "nextToken": token}))
    };
    let mut replies = vec![busy; 13];
    replies.push((0, json!({"logStreams": [{"logStreamName": "ip-10.i-1.clustermgtd"}]})));
    replies.extend([events(&["one", "two"], "f/1"), events(&["three"], "f/2"), events(&[], "f/2")]);
    let (aws, folder) = scripted(&Cloud::new(), &replies);
    let cluster = cluster_spec(folder.path()).cluster;
    aws.export_cluster_logs(&cluster).await.unwrap();
    let saved = std::fs::read_to_string(cluster.logs.join("cluster-logs/ip-10.i-1.clustermgtd.log"));
    assert_eq!(saved.unwrap(), "one\ntwo\nthree\n");
}
