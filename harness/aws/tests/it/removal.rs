//! Removing stacks: all that is the run's, and nothing else.

use std::time::Duration;

use shakedown_target::{Cleanup, NodeAccess, Removal, Reservations, Resource, StackSpec, Stacks};
use tokio::time::{sleep, timeout};

use crate::fake::{Cloud, DENIAL, FileSystem, Mishap, Obstacle, Plan};
use crate::*;

const RETAINING: &str = "Resources: {Kept: {Type: 'AWS::S3::Bucket', DeletionPolicy: Retain}}";
const NESTING: &str = "Resources: {Inner: {Type: 'AWS::CloudFormation::Stack'}}";

async fn created(plan: Plan, template: &str) -> (Cloud, shakedown_aws::Aws) {
    let cloud = Cloud::new();
    cloud.plan("web", plan);
    let aws = cloud.aws();
    create(&aws, &spec_of("web", template)).await.unwrap();
    (cloud, aws)
}

async fn assert_removed(cloud: &Cloud, aws: &impl Cleanup) {
    assert_eq!(aws.remove(&stack("web"), RUN).await, Ok(Removal::Gone));
    assert_eq!(cloud.world().status("web"), "DELETE_COMPLETE");
}

#[tokio::test(start_paused = true)]
async fn a_new_process_removes_a_stack_and_may_do_so_again() {
    let (cloud, _) = created(Plan::taking(30.0), "Resources: {}").await;
    assert_removed(&cloud, &cloud.aws()).await;
    assert_removed(&cloud, &cloud.aws()).await;
    assert_eq!(cloud.world().count("DeleteStack"), 1);
}

#[tokio::test(start_paused = true)]
async fn cleaning_one_run_leaves_anothers_stack_alone() {
    let (cloud, _) = created(Plan::taking(30.0), "Resources: {}").await;
    assert_eq!(cloud.aws().remove(&stack("web"), "another-run").await, Ok(Removal::Gone));
    assert_eq!(cloud.world().status("web"), "CREATE_COMPLETE");
}

#[tokio::test(start_paused = true)]
async fn a_stack_that_was_tagged_do_not_delete_after_its_creation_stays() {
    let (cloud, aws) = created(Plan::taking(30.0), "Resources: {}").await;
    sleep(Duration::from_millis(300)).await;
    cloud.world().stack("web").tags.insert("DO-NOT-DELETE".into(), "yes".into());
    assert_eq!(aws.remove(&stack("web"), RUN).await, Ok(Removal::Protected));
    assert_eq!(cloud.world().count("DeleteStack"), 0);
}

#[tokio::test(start_paused = true)]
async fn a_stack_whose_tags_were_stripped_is_still_removed_by_the_run_that_made_it() {
    let (cloud, aws) = created(Plan::taking(30.0), "Resources: {}").await;
    sleep(Duration::from_secs(1)).await;
    cloud.world().stack("web").tags.clear();
    assert_removed(&cloud, &aws).await;
}

#[tokio::test(start_paused = true)]
async fn termination_protection_is_respected_and_reported() {
    let (cloud, _) = created(Plan::taking(30.0), "Resources: {}").await;
    cloud.world().stack("web").termination_protection = true;
    assert_has(cloud.aws().remove(&stack("web"), RUN).await.unwrap_err(), &["stack/web/", "termination protection"]);
}

#[tokio::test(start_paused = true)]
async fn a_refused_deletion_is_reported() {
    let (cloud, aws) = created(Plan::taking(30.0), "Resources: {}").await;
    cloud.world().befall("DeleteStack", [DENIAL]);
    assert_has(aws.remove(&stack("web"), RUN).await.unwrap_err(), &["stack/web/", "not authorized"]);
}

#[tokio::test(start_paused = true)]
async fn a_stack_that_is_being_created_is_deleted_at_once() {
    let cloud = Cloud::new();
    cloud.plan("web", Plan::taking(1200.0));
    let aws = cloud.aws();
    aws.submit_stack(&spec("web")).await.unwrap();
    assert_removed(&cloud, &aws).await;
    assert!(cloud.world().last("DeleteStack").at < 0.5);
}

#[tokio::test(start_paused = true)]
async fn a_running_update_is_cancelled_to_delete_its_stack() {
    let (cloud, aws) = created(Plan::taking(3600.0), "Resources: {}").await;
    let update = StackSpec { parameters: [("Size".into(), "2".into())].into(), ..spec("web") };
    timeout(Duration::from_secs(10), aws.update_stack(&update)).await.unwrap_err();
    let started = cloud.now();
    assert_removed(&cloud, &aws).await;
    assert!(cloud.now() - started < 60.0);
}

#[tokio::test(start_paused = true)]
async fn a_deletion_that_a_killed_run_began_is_waited_for() {
    let (cloud, aws) = created(Plan::taking(30.0), "Resources: {}").await;
    timeout(Duration::from_secs(2), aws.remove(&stack("web"), RUN)).await.unwrap_err();
    assert_removed(&cloud, &cloud.aws()).await;
}

#[tokio::test(start_paused = true)]
async fn a_stack_that_is_not_yet_visible_after_a_lost_reply_is_removed_all_the_same() {
    let cloud = Cloud::new();
    cloud.world().lag = 3.0;
    cloud.world().befall("CreateStack", [Mishap::LostReply]);
    timeout(Duration::from_millis(100), cloud.aws().submit_stack(&spec("web"))).await.unwrap_err();
    assert_removed(&cloud, &cloud.aws()).await;
}

#[tokio::test(start_paused = true)]
async fn a_bucket_that_gained_objects_is_emptied_of_every_version_even_in_a_nested_stack() {
    let (cloud, aws) = created(Plan::around(Plan::stuck(Obstacle::Objects("logs"))), NESTING).await;
    cloud.world().buckets.extend([("logs".into(), 2500), ("theirs".into(), 1)]);
    assert_removed(&cloud, &aws).await;
    assert_eq!(cloud.world().buckets, [("logs".into(), 0), ("theirs".into(), 1)].into());
}

#[tokio::test(start_paused = true)]
async fn mount_targets_made_outside_the_stack_are_deleted() {
    let (cloud, aws) = created(Plan::stuck(Obstacle::MountTargets("fs-0123abcd")), "Resources: {}").await;
    cloud.world().file_systems.insert("fs-0123abcd".into(), FileSystem { state: "available", ..Default::default() });
    assert_removed(&cloud, &aws).await;
    assert_eq!(cloud.world().count("DeleteStack"), 2);
}

#[tokio::test(start_paused = true)]
async fn a_deletion_that_keeps_failing_names_the_stacks_id_and_what_is_left() {
    let (cloud, aws) = created(Plan::stuck(Obstacle::Lasting), "Resources: {}").await;
    let fault = aws.remove(&stack("web"), RUN).await.unwrap_err();
    let id = cloud.world().stack("web").id.clone();
    assert_has(fault, &[&id, "DELETE_FAILED", "sg-1", "dependent object"]);
    assert_eq!(cloud.world().count("DeleteStack"), 3);
}

#[tokio::test(start_paused = true)]
async fn what_a_deleted_stack_retained_is_a_leak_and_is_not_emptied() {
    let retaining = Plan { retains: Some("archive"), ..Plan::taking(30.0) };
    for (plan, template, path) in
        [(retaining.clone(), RETAINING, "Kept"), (Plan::around(retaining), NESTING, "Inner/Kept")]
    {
        let (cloud, aws) = created(plan, template).await;
        let fault = aws.remove(&stack("web"), RUN).await.unwrap_err();
        assert_has(fault, &["stack/web/", &format!("retained {path} (AWS::S3::Bucket archive)")]);
        assert!(cloud.world().calls.iter().all(|call| call.service != "s3"));
    }
}

#[tokio::test(start_paused = true)]
async fn what_a_stack_retained_after_its_run_was_killed_is_still_named() {
    let (cloud, aws) = created(Plan { retains: Some("archive"), ..Plan::taking(30.0) }, RETAINING).await;
    timeout(Duration::from_secs(2), aws.remove(&stack("web"), RUN)).await.unwrap_err();
    sleep(Duration::from_secs(60)).await;
    assert_has(cloud.aws().remove(&stack("web"), RUN).await.unwrap_err(), &["retained", "archive"]);
}

#[tokio::test(start_paused = true)]
async fn a_cluster_is_removed_even_without_the_cli() {
    let (cloud, _) = created(Plan::taking(30.0), "Resources: {}").await;
    cloud.world().stack("web").tags.insert("parallelcluster:cluster-name".into(), "web".into());
    assert_removed(&cloud, &cloud.aws()).await;
}

#[tokio::test(start_paused = true)]
async fn suffixed_stacks_go_in_whatever_order_works_and_no_others() {
    let cloud = Cloud::new();
    cloud.world().foreign("user-x7k2", "CREATE_COMPLETE");
    sleep(Duration::from_secs(1)).await;
    cloud.world().foreign("vpc-x7k2", "CREATE_COMPLETE").plan.obstacle = Some(Obstacle::UsedBy("user-x7k2"));
    cloud.world().foreign("kept-x7k2", "CREATE_COMPLETE").tags.insert("DO-NOT-DELETE".into(), "1".into());
    cloud.world().foreign("other-x7k2", "CREATE_COMPLETE").tags.insert("shakedown:run".into(), "another".into());
    (0..150).for_each(|n| _ = cloud.world().foreign(&format!("x7k2-{n}"), "CREATE_COMPLETE"));
    let suffixed = |suffix: &str| Resource::Suffixed { region: REGION.into(), suffix: suffix.into() };

    assert_has(cloud.aws().remove(&suffixed(""), RUN).await.unwrap_err(), &["empty suffix"]);
    assert_eq!(cloud.aws().remove(&suffixed("x7k2"), RUN).await, Ok(Removal::Protected));

    let deleted = |cloud: &Cloud| {
        let world = cloud.world();
        let deleted = world.stacks.iter().filter(|stack| stack.status(world.now) == "DELETE_COMPLETE");
        deleted.map(|stack| stack.name.clone()).collect::<Vec<_>>()
    };
    assert_eq!(deleted(&cloud), ["user-x7k2", "vpc-x7k2"]);

    cloud.world().foreign("stuck-x7k2", "CREATE_COMPLETE").plan.obstacle = Some(Obstacle::Lasting);
    assert_has(cloud.aws().remove(&suffixed("x7k2"), RUN).await.unwrap_err(), &["stack/stuck-x7k2/", "sg-1"]);
}

#[tokio::test(start_paused = true)]
async fn tags_alone_find_what_a_run_made_itself() {
    let (cloud, aws) = created(Plan::around(Plan::taking(30.0)), NESTING).await;
    create(&aws, &spec("hpc")).await.unwrap();
    cloud.world().stack("hpc").tags.insert("parallelcluster:cluster-name".into(), "hpc".into());
    aws.create_key_pair(REGION, "key", "ssh-ed25519 AAAA").await.unwrap();
    for group in ["group", "of-a-stack"] {
        aws.create_placement_group(REGION, group).await.unwrap();
    }
    cloud.world().groups.get_mut("of-a-stack").unwrap().insert("aws:cloudformation:stack-id".into(), "arn".into());
    aws.reserve(&reservations::request("seats")).await.unwrap();
    (0..150).for_each(|n| _ = cloud.world().foreign(&format!("theirs-{n}"), "CREATE_COMPLETE"));

    let tagged = cloud.aws().tagged(REGION).await.unwrap();

    let found: Vec<_> = tagged.iter().map(|it| it.resource.to_string().replace(" in us-east-1", "")).collect();
    let reservation = "reservation seats of c5.xlarge at use1-az4";
    assert_eq!(found, ["cluster hpc", "stack web", reservation, "placement group group", "key pair key"]);
    assert!(tagged.iter().all(|it| it.run == RUN && it.expires.to_string() == EXPIRES));
    assert!(tagged[0].created > tagged[1].created);
}
