//! How soon the end of a stack is noticed, and at what cost in calls. All times are simulated.

use futures::future::join_all;
use shakedown_aws::Aws;
use shakedown_target::{Cleanup, Removal, Resource, StackSpec, Stacks};

use crate::fake::{Cloud, DENIAL, Mishap, Plan};
use crate::*;

async fn create_and_delete(aws: &Aws, spec: StackSpec) {
    create(aws, &spec).await.unwrap();
    let stack = Resource::Stack { region: spec.region, name: spec.name };
    assert_eq!(aws.remove(&stack, RUN).await, Ok(Removal::Gone));
}

/// Runs stacks of these durations side by side, and returns the mean time from ready to being deleted.
async fn side_by_side(cloud: &Cloud, regions: &[&str], seconds: impl Iterator<Item = u32>) -> f64 {
    let mut specs = vec![];
    for (index, seconds) in seconds.enumerate() {
        let name = format!("ours-{index}");
        cloud.plan(&name, Plan::taking(seconds.into()));
        specs.extend(regions.iter().map(|&region| StackSpec { region: region.into(), ..spec(&name) }));
    }
    let (aws, count) = (cloud.aws(), specs.len());
    join_all(specs.into_iter().map(|spec| create_and_delete(&aws, spec))).await;
    let world = cloud.world();
    let ours = || world.stacks.iter().filter(|stack| stack.name.starts_with("ours"));
    assert_eq!(ours().filter(|stack| stack.status(world.now) == "DELETE_COMPLETE").count(), count);
    let idle = ours().map(|it| it.entered("DELETE_IN_PROGRESS").unwrap() - it.entered("CREATE_COMPLETE").unwrap());
    idle.sum::<f64>() / count as f64
}

fn crowd(cloud: &Cloud) {
    (0..2000).for_each(|n| _ = cloud.world().foreign(&format!("old-{n}"), "DELETE_COMPLETE"));
    (0..500).for_each(|n| _ = cloud.world().foreign(&format!("theirs-{n}"), "CREATE_COMPLETE"));
}

#[tokio::test(start_paused = true)]
async fn a_hundred_short_stacks_are_noticed_at_once_for_six_calls_each() {
    let cloud = Cloud::new();
    cloud.world().rate = Some(5.0);
    let regions = ["us-east-1", "us-east-2", "us-west-2", "eu-west-1"];
    let idle = side_by_side(&cloud, &regions, (0..25).map(|n| 20 + n * 7 % 41)).await;
    let world = cloud.world();
    assert!(idle < 1.0 && world.now < 68.0 + 5.0, "{idle} s idle, {} s in all", world.now);
    assert!(
        world.calls.len() < 590 && world.throttled == 0,
        "{} calls, {} throttled",
        world.calls.len(),
        world.throttled
    );
}

#[tokio::test(start_paused = true)]
async fn long_stacks_are_polled_sparingly_among_hundreds_of_other_peoples() {
    let cloud = Cloud::new();
    crowd(&cloud);
    let idle = side_by_side(&cloud, &[REGION], [1200; 8].into_iter()).await;
    let calls = cloud.world().calls.len();
    assert!(idle < 21.0 && calls < 200, "{idle} s idle, {calls} calls");
}

#[tokio::test(start_paused = true)]
async fn a_stack_like_an_earlier_one_is_left_alone_at_first_and_watched_closely_near_its_end() {
    let cloud = Cloud::new();
    let aws = cloud.aws();
    let mut costs = vec![];
    for name in ["first", "second"] {
        cloud.plan(name, Plan::taking(600.0));
        let (started, calls) = (cloud.now(), cloud.world().calls.len());
        create(&aws, &spec(name)).await.unwrap();
        costs.push((cloud.now() - started - 600.0, cloud.world().calls.len() - calls));
    }
    assert!(costs[1].0 < 5.0 && costs[1].1 < costs[0].1 / 2, "(seconds late, calls): {costs:?}");
    let world = cloud.world();
    let last: Vec<_> = world.calls.iter().rev().take(2).map(|call| call.at).collect();
    assert!(last[0] - last[1] < 6.0, "{last:?}");
}

#[tokio::test(start_paused = true)]
async fn a_tighter_rate_limit_than_expected_slows_the_calls_and_ends_no_stack() {
    let cloud = Cloud::new();
    crowd(&cloud);
    cloud.world().rate = Some(1.5);
    side_by_side(&cloud, &[REGION], (0..250).map(|n| 200 + n % 50)).await;
    let world = cloud.world();
    assert!((1..250).contains(&world.throttled), "{} of {} calls were throttled", world.throttled, world.calls.len());
    assert!(world.calls.iter().any(|call| call.action == "ListStacks" && !call.get("NextToken").is_empty()));
}

#[tokio::test(start_paused = true)]
async fn stacks_are_watched_even_where_listing_is_denied() {
    let cloud = Cloud::new();
    cloud.world().chance = Some(Box::new(|call| (call.action == "ListStacks").then_some(DENIAL)));
    assert!(side_by_side(&cloud, &[REGION], [20, 30, 40].into_iter()).await < 3.0);
}

#[tokio::test(start_paused = true)]
async fn an_outage_of_minutes_during_the_wait_is_no_verdict() {
    let cloud = Cloud::new();
    cloud.world().chance = Some(Box::new(|call| (20.0..200.0).contains(&call.at).then_some(Mishap::LostRequest)));
    assert!(side_by_side(&cloud, &[REGION], [100, 100].into_iter()).await > 90.0);
}

#[tokio::test(start_paused = true)]
async fn polling_stops_when_nobody_waits() {
    let cloud = Cloud::new();
    let (aws, spec) = (cloud.aws(), spec("web"));
    tokio::time::timeout(std::time::Duration::from_secs(5), create(&aws, &spec)).await.unwrap_err();
    let calls = cloud.world().calls.len();
    tokio::time::sleep(std::time::Duration::from_secs(60)).await;
    assert_eq!(cloud.world().calls.len(), calls);
    aws.await_stack(&spec).await.unwrap();
}
