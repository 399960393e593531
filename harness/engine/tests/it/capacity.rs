use std::time::Duration;

use itertools::Itertools;
use shakedown_journal::{Cause, Outcome};
use shakedown_suite::ReservationKind::{self, Grouped, OnDemand};
use shakedown_suite::{Place, Platform};
use shakedown_target::Block;
use shakedown_testkit::memory::{Cloud, Luck, Op, START, Thing, ThingKind};

use crate::field_cases::unlucky;
use crate::trial::*;

fn clusters(cloud: &Cloud) -> Vec<Thing> {
    cloud.state().things.iter().filter(|thing| matches!(thing.kind, ThingKind::Cluster { .. })).cloned().collect()
}

fn calls(cloud: &Cloud, op: Op, what: &str) -> Vec<String> {
    cloud.state().calls.iter().filter(|call| call.is(op, what)).map(|call| call.what.clone()).collect()
}

fn zones(trial: &Trial, cell: usize) -> Vec<String> {
    trial.run.cells[cell].attempts.iter().filter_map(|attempt| attempt.site.zone.clone()).collect()
}

#[tokio::test(start_paused = true)]
async fn a_test_that_outlasts_its_reservations_hours_has_the_end_date_extended() {
    let cloud = unlucky(Op::Command, "first check", 1, Luck::Slow(mins(180)));
    assert_eq!(plan([cell("cluster", variable("V", OnDemand, 3))]).run(&cloud).await.tidy_exit(), 0);
    let cluster = clusters(&cloud).remove(0);
    let state = cloud.state();
    let ThingKind::Reservation { until, .. } = state.made("seats")[0].kind else { panic!("it is no reservation") };
    let end = START + cluster.gone.unwrap();
    assert!(end > START + mins(180) && until > end && until < end + mins(60));
}

#[tokio::test(start_paused = true)]
async fn two_cells_take_turns_on_a_reservation_that_fits_one() {
    let cloud = Cloud::calm();
    assert_eq!(plan(vec![cell("cluster", variable("V", OnDemand, 3)); 2]).run(&cloud).await.tidy_exit(), 0);
    let clusters = clusters(&cloud);
    assert!(clusters[0].gone.unwrap() < clusters[1].created);
    assert_eq!(calls(&cloud, Op::Create, "reservation").len(), 1);
}

#[tokio::test(start_paused = true)]
async fn seven_cells_run_two_at_a_time_in_the_one_zone_with_capacity_and_in_its_placement_group() {
    let cloud = Cloud::new(|call| match call.is(Op::Create, "reservation") && !call.what.ends_with("eu-west-1-az2") {
        true => Luck::Refused(Cause::Capacity),
        false => Luck::Usual,
    });
    let trial = plan(vec![cell("cluster", variable("V", Grouped, 7)); 7]).run(&cloud).await;
    assert_eq!(trial.tidy_exit(), 0);
    assert!((0..7).all(|cell| zones(&trial, cell) == ["eu-west-1-az2"]));
    assert!(calls(&cloud, Op::Create, "reservation").iter().all(|call| call.contains(" of 6 ")));
    assert!(calls(&cloud, Op::Modify, "").last().unwrap().ends_with("to 3"));
    let clusters = clusters(&cloud);
    let at_once = |time| clusters.iter().filter(|it| it.created <= time && Some(time) < it.gone).count();
    assert_eq!(clusters.iter().map(|cluster| at_once(cluster.created)).max(), Some(2));
    let state = cloud.state();
    let reservation = state.things.iter().find(|thing| matches!(thing.kind, ThingKind::Reservation { .. })).unwrap();
    assert!(clusters.iter().all(|cluster| cluster.uses.contains(&reservation.uses[0])));
}

#[tokio::test(start_paused = true)]
async fn the_parts_of_a_variable_land_in_one_zone_or_not_at_all() {
    let Place::Reserved(mut request) = variable("V", OnDemand, 3) else { unreachable!() };
    let parts = &mut std::sync::Arc::make_mut(&mut request).parts;
    parts.push(shakedown_suite::ReservationPart { instance_type: "t3.micro".into(), count: 1, ..parts[0].clone() });
    let cloud = unlucky(Op::Create, "t3.micro", 1, Luck::Refused(Cause::Capacity));
    let trial = plan([cell("cluster", Place::Reserved(request))]).run(&cloud).await;
    assert_eq!((trial.tidy_exit(), zones(&trial, 0)), (0, vec!["us-east-1-az2".into()]));
    let state = cloud.state();
    let in_zone = |zone: &str| {
        let is_there =
            |thing: &&Thing| matches!(&thing.kind, ThingKind::Reservation { seats, .. } if seats.zone == zone);
        state.things.iter().find(is_there).unwrap()
    };
    assert!(
        in_zone("us-east-1-az1").gone.unwrap() < in_zone("us-east-1-az2").created,
        "the first zone's part is held on"
    );
}

#[tokio::test(start_paused = true)]
async fn with_no_capacity_anywhere_the_cells_end_in_error_and_name_every_zone_tried() {
    // The second variable can look in the first region only once the other's cell has left it.
    let cloud = Cloud::new(|call| match call.is(Op::Create, " of 2 ") {
        true => Luck::Refused(Cause::Capacity),
        false => Luck::Usual,
    });
    let unlucky = Wish { seats: 2, ..cell("cluster", variable("W", Grouped, 2)) };
    let mut plan = plan([cell("cluster", variable("V", OnDemand, 3)), unlucky]);
    plan.limits.per_region = 1;
    let trial = plan.run(&cloud).await;
    assert_eq!((trial.outcomes(), trial.tidy_exit()), (vec![Outcome::Passed, Outcome::Error], 3));
    let fault = trial.fault(1);
    let tried = "eu-west-1-az1, eu-west-1-az2, us-east-1-az1, us-east-1-az2";
    assert_eq!(
        (fault.cause, fault.summary),
        (Cause::Capacity, format!("cannot reserve 2 {SCARCE} (Linux/UNIX): tried {tried}"))
    );
}

#[tokio::test(start_paused = true)]
async fn a_cell_that_meets_a_lack_of_capacity_is_tried_in_another_zone_unless_it_names_its_own() {
    let lacking = || unlucky(Op::Await, "cluster", 1, Luck::Refused(Cause::Capacity));
    let trial = plan([cell("cluster", region())]).run(&lacking()).await;
    assert_eq!((zones(&trial, 0), trial.tidy_exit()), (vec!["us-east-1-az1".into(), "us-east-1-az2".into()], 0));
    let zone = Place::Zone { region: REGIONS[0].into(), zone: "us-east-1-az2".into() };
    let trial = plan([cell("cluster", zone)]).run(&lacking()).await;
    assert_eq!((zones(&trial, 0).len(), trial.fault(0).cause, trial.tidy_exit()), (1, Cause::Capacity, 3));
}

/// Two cells of 2 seats, of which the first takes longer, and then one that needs all 4.
async fn shrinking_and_growing(mut modify: impl FnMut() -> Luck + Send + 'static) -> (Cloud, Trial) {
    let cloud = Cloud::new(move |call| match call.op {
        Op::Modify => modify(),
        _ if call.is(Op::Command, "first check of cell 0") => Luck::Slow(mins(10)),
        _ => Luck::Usual,
    });
    let cells = [2, 2, 4].map(|seats| Wish { seats, ..cell("cluster", variable("V", OnDemand, 4)) });
    let trial = plan(cells).run(&cloud).await;
    (cloud, trial)
}

#[tokio::test(start_paused = true)]
async fn a_shrink_whose_reply_is_lost_may_have_happened() {
    let (cloud, trial) = shrinking_and_growing(|| Luck::ReplyLost).await;
    assert_eq!((trial.tidy_exit(), calls(&cloud, Op::Create, "reservation").len()), (0, 2));
}

#[tokio::test(start_paused = true)]
async fn a_shrink_that_fails_or_gets_no_answer_is_tried_again() {
    for luck in [Luck::Refused(Cause::Infrastructure), Luck::Silence] {
        let mut first = Some(luck);
        let (cloud, trial) = shrinking_and_growing(move || first.take().unwrap_or(Luck::Usual)).await;
        let counts =
            calls(&cloud, Op::Modify, "").iter().map(|call| call.chars().last().unwrap()).take(3).collect_vec();
        assert_eq!((trial.tidy_exit(), counts), (0, vec!['2', '2', '4']));
    }
}

#[tokio::test(start_paused = true)]
async fn cells_whose_new_reservation_cannot_grow_past_kept_instances_say_so() {
    let cloud = Cloud::new(|call| match call.op {
        Op::Modify => Luck::Refused(Cause::Capacity),
        Op::Create if call.what.starts_with("reservation") && !call.what.ends_with("us-east-1-az1") => {
            Luck::Refused(Cause::Capacity)
        }
        _ => Luck::Usual,
    });
    let mut plan = plan(vec![cell("cluster", variable("V", OnDemand, 3)); 2]);
    plan.options.keep_all = true;
    let fault = plan.run(&cloud).await.fault(1);
    assert!(fault.cause == Cause::Capacity && fault.detail.contains("to 6 was refused"), "{fault:?}");
}

#[tokio::test(start_paused = true)]
async fn two_variables_share_a_block_without_overrunning_it_and_without_one_they_end_in_error() {
    let cells = ["V", "W"].map(|name| cell("cluster", variable(name, ReservationKind::Block, 3)));
    for (hours_left, exit) in [(10, 0), (1, 3)] {
        let cloud = Cloud::calm();
        let until = START + Duration::from_hours(hours_left) - mins(1);
        let block =
            Block { id: "block".into(), zone: "eu-west-1-az2".into(), platform: Platform::Linux, available: 4, until };
        cloud.state().blocks.push(block);
        assert_eq!(plan(cells.clone()).run(&cloud).await.tidy_exit(), exit);
        assert!(calls(&cloud, Op::Create, "reservation").is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn a_reserved_cell_whose_zone_refuses_its_stack_is_tried_on_seats_in_another() {
    let cloud = unlucky(Op::Await, "store", 1, Luck::Refused(Cause::Capacity));
    let trial = plan([cell("storage", variable("V", OnDemand, 3))]).run(&cloud).await;
    assert_eq!((zones(&trial, 0), trial.tidy_exit()), (vec!["us-east-1-az1".into(), "us-east-1-az2".into()], 0));
}

#[tokio::test(start_paused = true)]
async fn a_zone_must_offer_the_head_nodes_type_too_unless_none_does() {
    for place in [region(), variable("V", OnDemand, 3)] {
        for (lacking, zone) in
            [(&["us-east-1-az1"][..], "us-east-1-az2"), (&["us-east-1-az1", "us-east-1-az2"], "us-east-1-az1")]
        {
            let cloud = Cloud::calm();
            cloud.state().not_offered = lacking.iter().map(|zone| ("t3.micro".into(), zone.to_string())).collect();
            assert_eq!(zones(&plan([cell("cluster", place.clone())]).run(&cloud).await, 0), [zone]);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_excluded_zone_is_used_only_by_a_cell_that_names_it() {
    let named = Place::Zone { region: REGIONS[0].into(), zone: "us-east-1-az1".into() };
    let mut plan = plan([named, region(), variable("V", OnDemand, 3)].map(|place| cell("cluster", place)));
    plan.options.excluded_zones = vec!["us-east-1-az1".into()];
    let trial = plan.run(&Cloud::calm()).await;
    assert_eq!([0, 1, 2].map(|cell| zones(&trial, cell).concat()), ["us-east-1-az1", "us-east-1-az2", "us-east-1-az2"]);
}

#[tokio::test(start_paused = true)]
async fn a_nat_gateway_that_its_zone_refuses_goes_to_another_once_for_all_cells() {
    let cloud = unlucky(Op::Await, "vpc", 1, Luck::Refused(Cause::Capacity));
    let trial = plan(vec![cell("cluster", region()); 3]).run(&cloud).await;
    assert_eq!((trial.outcomes(), trial.tidy_exit()), (vec![Outcome::Passed; 3], 0));
    assert_eq!(calls(&cloud, Op::Create, "vpc").len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_step_gets_a_new_url_for_a_file_once_half_of_the_old_ones_life_is_over() {
    for (lifetime, signings) in [(None, 0), (Some(mins(60)), 0), (Some(mins(6)), 2)] {
        let cloud = Cloud::calm();
        cloud.state().url_lifetime = lifetime;
        assert_eq!(plan([cell("upload", region())]).run(&cloud).await.tidy_exit(), 0);
        assert_eq!(calls(&cloud, Op::Look, "signature").len(), signings, "{lifetime:?}");
    }
}
