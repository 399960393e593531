//! Reservations, placement groups, key pairs and the catalogue.

use futures::future::join_all;
use shakedown_suite::Platform;
use shakedown_target::{Catalogue, Cause, Cleanup, NodeAccess, Removal, ReservationSpec, Reservations, Resource};

use crate::fake::{Cloud, Mishap, Reservation, date};
use crate::*;

pub fn request(name: &str) -> ReservationSpec {
    ReservationSpec {
        region: REGION.into(),
        name: name.into(),
        zone: "use1-az4".into(),
        instance_type: "c5.xlarge".into(),
        platform: Platform::Rhel,
        count: 6,
        until: date(7200.0),
        placement_group: None,
    }
}

pub fn reservation(name: &str) -> Resource {
    let ReservationSpec { region, name, zone, instance_type, count, .. } = request(name);
    Resource::Reservation { region, name, zone, instance_type, count }
}

fn states(cloud: &Cloud) -> Vec<&'static str> {
    let world = cloud.world();
    world.reservations.iter().map(|reservation| reservation.state(world.now)).collect()
}

#[tokio::test(start_paused = true)]
async fn a_reservation_is_open_and_ends_by_itself_and_can_be_shrunk_and_extended_at_once() {
    let cloud = Cloud::new();
    cloud.world().lag = 2.0;
    let aws = cloud.aws();
    let id = aws.reserve(&request("seats")).await.unwrap();
    let call = cloud.world().last("CreateCapacityReservation").clone();
    let sent =
        ["InstancePlatform", "InstanceMatchCriteria", "EndDateType", "EndDate", "InstanceCount"].map(|it| call.get(it));
    assert_eq!(sent, ["Red Hat Enterprise Linux", "open", "limited", &date(7200.0).to_string(), "6"]);

    aws.modify_reservation(REGION, &id, 3, date(9000.0)).await.unwrap();
    let held = cloud.world().reservations[0].clone();
    assert_eq!((held.count, held.until), (3, date(9000.0).to_string()));
}

#[tokio::test(start_paused = true)]
async fn a_zone_without_capacity_is_asked_once() {
    let cloud = Cloud::new();
    let fault =
        cloud.aws().reserve(&ReservationSpec { zone: "use1-az6".into(), ..request("seats") }).await.unwrap_err();
    assert_eq!((fault.cause, cloud.world().calls.len()), (Cause::Capacity, 1));
    assert_has(fault, &["6 c5.xlarge in use1-az6"]);
}

#[tokio::test(start_paused = true)]
async fn a_full_quota_is_told_from_throttling() {
    let cloud = Cloud::new();
    let throttled = Mishap::Refusal(503, "RequestLimitExceeded", "Request limit exceeded.");
    let full = Mishap::Refusal(400, "InstanceLimitExceeded", "Your quota allows for 0 more running instances.");
    cloud.world().befall("CreateCapacityReservation", [throttled, throttled, full]);
    let fault = cloud.aws().reserve(&request("seats")).await.unwrap_err();
    assert_eq!((fault.cause, cloud.world().calls.len()), (Cause::Quota, 3));
}

#[tokio::test(start_paused = true)]
async fn a_pending_reservation_is_waited_for_and_may_fail() {
    let cloud = Cloud::new();
    cloud.world().lag = 2.0;
    let aws = cloud.aws();
    cloud.world().after_pending = Some("active");
    aws.reserve(&request("first")).await.unwrap();
    assert_eq!(states(&cloud), ["active"]);
    cloud.world().after_pending = Some("failed");
    assert_eq!(aws.reserve(&request("second")).await.unwrap_err().cause, Cause::Capacity);
    // One that may yet be billed is not passed off as nothing held.
    cloud.world().after_pending = Some("pending");
    assert_eq!(aws.reserve(&request("third")).await.unwrap_err().cause, Cause::Infrastructure);
    assert_has(aws.remove(&reservation("third"), RUN).await.unwrap_err(), &["cancel reservation cr-2"]);
}

#[tokio::test(start_paused = true)]
async fn a_new_process_cancels_only_its_runs_reservation_even_if_that_is_pending_and_not_yet_visible() {
    let cloud = Cloud::new();
    let theirs = cloud.aws_for(context("another-run", "/nonexistent".as_ref()), vec![]);
    for name in ["a", "b", "c"] {
        theirs.reserve(&request(name)).await.unwrap();
    }
    cloud.world().reservations[0].tags.insert("Name".into(), "seats".into());
    cloud.world().lag = 3.0;
    cloud.world().after_pending = Some("active");
    tokio::time::timeout(std::time::Duration::from_millis(100), cloud.aws().reserve(&request("seats")))
        .await
        .unwrap_err();

    for _ in 0..2 {
        assert_eq!(cloud.aws().remove(&reservation("seats"), RUN).await, Ok(Removal::Gone));
        assert_eq!(states(&cloud), ["active", "active", "active", "cancelled"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_placement_group_is_deleted_once_its_cancelled_reservation_has_left_it() {
    let cloud = Cloud::new();
    let aws = cloud.aws();
    aws.create_placement_group(REGION, "near").await.unwrap();
    aws.reserve(&ReservationSpec { placement_group: Some("near".into()), ..request("seats") }).await.unwrap();
    assert_eq!(cloud.world().reservations[0].group, "arn:near");
    aws.remove(&reservation("seats"), RUN).await.unwrap();

    let group = Resource::PlacementGroup { region: REGION.into(), name: "near".into() };
    assert_eq!(aws.remove(&group, RUN).await, Ok(Removal::Gone));
    let world = cloud.world();
    assert!(world.groups.is_empty() && world.count("DeletePlacementGroup") > 1);
}

#[tokio::test(start_paused = true)]
async fn somebody_elses_placement_group_or_key_pair_is_neither_adopted_nor_deleted() {
    let cloud = Cloud::new();
    cloud.world().groups.insert("taken".into(), [].into());
    cloud.world().key_pairs.insert("taken".into(), [].into());
    let (aws, region, name) = (cloud.aws(), || REGION.to_owned(), || "taken".to_owned());
    assert_has(aws.create_placement_group(REGION, "taken").await.unwrap_err(), &["already exists"]);
    assert_has(aws.create_key_pair(REGION, "taken", "key").await.unwrap_err(), &["already exists"]);
    aws.remove(&Resource::PlacementGroup { region: region(), name: name() }, RUN).await.unwrap();
    aws.remove(&Resource::KeyPair { region: region(), name: name() }, RUN).await.unwrap();
    let world = cloud.world();
    assert_eq!((world.groups.len(), world.key_pairs.len()), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn only_active_capacity_blocks_are_offered_and_each_until_its_instances_are_ended() {
    let cloud = Cloud::new();
    for (id, block, state) in [("cr-a", false, "active"), ("cr-b", true, "scheduled"), ("cr-c", true, "active")] {
        let (id, until, states) = (id.into(), date(9000.0).to_string(), vec![(0.0, state)]);
        cloud.world().reservations.push(Reservation { id, block, until, states, count: 2, ..Default::default() });
    }
    let blocks = cloud.aws().capacity_blocks(REGION, "c5.xlarge").await.unwrap();
    let found: Vec<_> = blocks.iter().map(|it| (&*it.id, &*it.zone, it.available, it.until)).collect();
    assert_eq!(found, [("cr-c", "use1-az4", 2, date(9000.0 - 1800.0))]);
}

#[tokio::test(start_paused = true)]
async fn only_working_ordinary_zones_count_and_equal_questions_are_asked_once() {
    let cloud = Cloud::new();
    let aws = cloud.aws();
    for found in join_all((0..50).map(|_| aws.instance_type(REGION, "c5.xlarge"))).await {
        assert_eq!(found.unwrap().unwrap().zones, ["use1-az4", "use1-az6"]);
    }
    let zones: Vec<_> = aws.zones(REGION).await.unwrap().into_iter().map(|zone| zone.name).collect();
    assert_eq!(zones, ["name-of-use1-az4", "name-of-use1-az6"]);
    assert_eq!(cloud.world().calls.len(), 3);
}
