//! What every call puts up with.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use shakedown_target::{Account, Cause, Cleanup, NodeAccess, Removal, ReservationSpec, Reservations, Resource, Stacks};

use crate::fake::{Cloud, Mishap, THROTTLING};
use crate::reservations::{request, reservation};
use crate::*;

#[tokio::test(start_paused = true)]
async fn throttling_is_never_an_answer_however_long_it_lasts() {
    let cloud = Cloud::new();
    cloud.world().befall("CreateStack", [THROTTLING; 100]);
    cloud.aws().submit_stack(&spec("web")).await.unwrap();
    assert!(cloud.now() > 1000.0, "the calls were not slowed down");
}

#[tokio::test(start_paused = true)]
async fn an_endpoint_that_never_answered_is_given_up_in_seconds_and_an_outage_once_for_all_calls() {
    let cloud = Cloud::new();
    cloud.world().chance = Some(Box::new(|call| (!(10.0..11.0).contains(&call.at)).then_some(Mishap::LostRequest)));
    let aws = cloud.aws();
    let fault = aws.account(REGION).await.unwrap_err();
    assert!(fault.cause == Cause::Infrastructure && cloud.now() < 3.0);
    assert_has(fault, &["cannot identify the AWS account for us-east-1", "connection reset"]);

    tokio::time::sleep(std::time::Duration::from_secs_f64(10.0 - cloud.now())).await;
    aws.account(REGION).await.unwrap();
    tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    for name in ["a", "b", "c"] {
        aws.remove(&stack(name), RUN).await.unwrap_err();
    }
    assert!((300.0..400.0).contains(&cloud.now()), "{}", cloud.now());
}

async fn create_and_remove_everything(seed: u64, lag: f64, anew: bool) {
    let cloud = Cloud::new();
    let first = cloud.aws();
    first.account(REGION).await.unwrap();
    cloud.world().foreign("theirs", "CREATE_COMPLETE");
    cloud.world().lag = lag;
    let mishaps = [THROTTLING, Mishap::LostReply, Mishap::LostRequest, Mishap::Refusal(500, "InternalFailure", "Oops")];
    let mut random = fastrand::Rng::with_seed(seed);
    // A process that has had no answer yet gives up early, so the question of the account is spared.
    let choose = move |call: &fake::Call| mishaps.get(random.usize(..12)).copied().filter(|_| call.service != "sts");
    cloud.world().chance = Some(Box::new(choose));

    let (a, b) = (spec("a"), spec("b"));
    tokio::try_join!(create(&first, &a), create(&first, &b)).unwrap();
    first.create_key_pair(REGION, "key", "ssh-ed25519 AAAA").await.unwrap();
    first.create_placement_group(REGION, "near").await.unwrap();
    first.reserve(&ReservationSpec { placement_group: Some("near".into()), ..request("seats") }).await.unwrap();

    let remover = if anew { cloud.aws() } else { first };
    remover.account(REGION).await.unwrap();
    let group = Resource::PlacementGroup { region: REGION.into(), name: "near".into() };
    let key = Resource::KeyPair { region: REGION.into(), name: "key".into() };
    for resource in [reservation("seats"), group, key, stack("a"), stack("b"), stack("theirs"), stack("never")] {
        assert_eq!(remover.remove(&resource, RUN).await, Ok(Removal::Gone), "{resource}");
    }
    let world = cloud.world();
    let stacks: Vec<_> = world.stacks.iter().map(|stack| stack.status(world.now)).collect();
    assert_eq!(stacks, ["CREATE_COMPLETE", "DELETE_COMPLETE", "DELETE_COMPLETE"]);
    let reservations: Vec<_> = world.reservations.iter().map(|it| it.state(world.now)).collect();
    assert_eq!((reservations, world.groups.len(), world.key_pairs.len()), (vec!["cancelled"], 0, 0));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 0, ..Default::default()
    })]

    #[test]
    fn whatever_befalls_the_calls_each_thing_is_made_once_and_removed(seed: u64, lag in 0.0..3.0, anew: bool) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().start_paused(true).build().unwrap();
        runtime.block_on(create_and_remove_everything(seed, lag, anew));
    }
}
