//! On-demand capacity reservations, and the account's capacity blocks.

use std::sync::Arc;
use std::time::Duration;

use aws_sdk_ec2::types::{
    CapacityReservation, CapacityReservationState as State, CapacityReservationType, EndDateType, Filter,
    InstanceMatchCriteria, ResourceType,
};
use aws_smithy_types::DateTime;
use backon::{BackoffBuilder, ExponentialBuilder, Retryable};
use jiff::Timestamp;
use shakedown_suite::Platform;
use shakedown_target::{Block, Fault, Phase, Problem, Removal, ReservationSpec, Resource, Result, Tagged};
use tokio::time::{Instant, sleep};

use super::placement_groups::PlacementGroupClient;
use super::{NAME_TAG, filter, tags, tags_at_creation, unsigned};
use crate::api::Api;
use crate::api::CallError;
use crate::creations::Creations;
use crate::tags::timestamp;

const PENDING_LIMIT: Duration = Duration::from_secs(5 * 60);
const NOT_FOUND: &str = "InvalidCapacityReservationId.NotFound";

pub struct ReservationClient {
    api: Arc<Api>,
    groups: Arc<PlacementGroupClient>,
    creations: Creations,
}

impl ReservationClient {
    pub fn new(api: Arc<Api>, groups: Arc<PlacementGroupClient>) -> Self {
        Self { creations: Creations::new(&api.context), api, groups }
    }

    pub async fn reserve(&self, spec: &ReservationSpec) -> Result<String> {
        let action = format!("reserve {} {} in {}", spec.count, spec.instance_type, spec.zone);
        let group = match &spec.placement_group {
            Some(name) => {
                let arn = self.groups.find_placement_group(name).await?.and_then(|group| group.group_arn);
                Some(arn.ok_or_else(|| Fault::cannot(&action, format_args!("there is no placement group {name}")))?)
            }
            None => None,
        };
        let request = (self.api.ec2().create_capacity_reservation().client_token(&spec.name))
            .instance_type(&spec.instance_type)
            .instance_platform(spec.platform.name().into())
            .availability_zone_id(&spec.zone)
            .instance_count(signed(spec.count))
            .instance_match_criteria(InstanceMatchCriteria::Open)
            .end_date_type(EndDateType::Limited)
            .end_date(DateTime::from_secs(spec.until.as_second()))
            .set_placement_group_arn(group)
            .tag_specifications(tags_at_creation(&self.api, ResourceType::CapacityReservation, &spec.name));
        tracing::info!("asking to {action}");
        let created = (|| self.api.call("ec2:CreateCapacityReservation", || request.clone().send()))
            .retry(ExponentialBuilder::new())
            .when(|error| error.is("InvalidPlacementGroup.Unknown"));
        let reply = created.await.map_err(|error| {
            self.creations.failed(&spec.name, &error);
            error.cannot(&action)
        })?;
        let reservation = reply.capacity_reservation.ok_or_else(|| Fault::cannot(&action, "EC2's reply is empty"))?;
        self.creations.made(&spec.name, id(&reservation));

        let reservation = self.decided(reservation).await?;
        match reservation.state() {
            Some(State::Active) => Ok(id(&reservation).into()),
            Some(state) if !is_held(&reservation) => {
                Err(Phase::Connecting
                    .fault(Problem::Capacity, format!("cannot {action}: the request's state is {state}")))
            }
            // It may yet become active, so this must not pass for a lack of capacity, after which nothing is held.
            _ => Err(Fault::cannot(action, format_args!("{} is still pending", id(&reservation)))),
        }
    }

    pub async fn modify_reservation(&self, id: &str, count: u32, until: Timestamp) -> Result<()> {
        let request = (self.api.ec2().modify_capacity_reservation().capacity_reservation_id(id))
            .instance_count(signed(count))
            .end_date_type(EndDateType::Limited)
            .end_date(DateTime::from_secs(until.as_second()));
        let modified = (|| self.api.call("ec2:ModifyCapacityReservation", || request.clone().send()))
            .retry(ExponentialBuilder::new())
            .when(|error| error.is(NOT_FOUND));
        modified.await.map(drop).map_err(|error| error.cannot(format_args!("change reservation {id}")))
    }

    pub async fn remove_reservation(&self, name: &str, run: &str) -> Result<Removal> {
        let look = |id: Option<String>| async move {
            let Some(id) = id else {
                let ours = |reservation: &CapacityReservation| {
                    let tags = tags(reservation.tags());
                    tags.get(NAME_TAG) == Some(name) && tags.run() == Some(run)
                };
                return Ok(self.held_reservations().await?.into_iter().find(ours));
            };
            self.reservation(&id).await
        };
        let Some(reservation) = self.creations.find(name, look).await? else {
            return Ok(Removal::Gone);
        };
        if let Some(spared) = self.creations.spared(name, &tags(reservation.tags()), run) {
            return Ok(spared);
        }
        // A pending one cannot be cancelled.
        let reservation = self.decided(reservation).await?;
        if is_held(&reservation) {
            self.cancel(id(&reservation)).await?;
        }
        self.creations.absent(name);
        Ok(Removal::Gone)
    }

    pub async fn capacity_blocks(&self, instance_type: &str) -> Result<Vec<Block>> {
        let filters = vec![filter("state", &["active"]), filter("instance-type", &[instance_type])];
        let block = |it: CapacityReservation| {
            (it.reservation_type == Some(CapacityReservationType::CapacityBlock)).then_some(())?;
            let platform = it.instance_platform()?.as_str();
            Some(Block {
                platform: [Platform::Linux, Platform::Rhel].into_iter().find(|known| known.name() == platform)?,
                available: unsigned(it.available_instance_count),
                until: timestamp(it.end_date?)? - block_margin(instance_type),
                id: it.capacity_reservation_id?,
                zone: it.availability_zone_id?,
            })
        };
        let all = self.reservations(Some(filters), None).await;
        Ok(all.map_err(|error| error.cannot("list the capacity blocks"))?.into_iter().filter_map(block).collect())
    }

    pub async fn tagged_reservations(&self) -> Result<Vec<Tagged>> {
        let tagged = |reservation: CapacityReservation| {
            let tags = tags(reservation.tags());
            let resource = Resource::Reservation {
                region: self.api.region.clone(),
                name: tags.get(NAME_TAG)?.into(),
                zone: reservation.availability_zone_id.unwrap_or_default(),
                instance_type: reservation.instance_type.unwrap_or_default(),
                count: unsigned(reservation.total_instance_count),
            };
            tags.tagged(resource, reservation.create_date)
        };
        Ok(self.held_reservations().await?.into_iter().filter_map(tagged).collect())
    }

    async fn cancel(&self, id: &str) -> Result<()> {
        let send = || self.api.ec2().cancel_capacity_reservation().capacity_reservation_id(id).send();
        let mut pauses = ExponentialBuilder::new().with_max_times(5).build();
        while let Err(error) = self.api.call("ec2:CancelCapacityReservation", send).await {
            // It may have expired, or a try whose reply was lost may have cancelled it. Either can be slow to show.
            if self.reservation(id).await?.is_some_and(|now| !is_held(&now)) {
                break;
            }
            let pause = pauses.next().filter(|_| error.is(NOT_FOUND) || error.is("IncorrectCapacityReservationState"));
            sleep(pause.ok_or_else(|| error.cannot(format_args!("cancel reservation {id}")))?).await;
        }
        Ok(())
    }

    /// The reservation once it is no longer pending, or has been for too long.
    async fn decided(&self, mut reservation: CapacityReservation) -> Result<CapacityReservation> {
        let started = Instant::now();
        while reservation.state == Some(State::Pending) && started.elapsed() < PENDING_LIMIT {
            sleep(Duration::from_secs(1) + started.elapsed() / 10).await;
            reservation = self.reservation(id(&reservation)).await?.unwrap_or(reservation);
        }
        Ok(reservation)
    }

    async fn reservation(&self, id: &str) -> Result<Option<CapacityReservation>> {
        match self.reservations(None, Some(id)).await {
            Ok(found) => Ok(found.into_iter().next()),
            Err(error) if error.is(NOT_FOUND) => Ok(None),
            Err(error) => Err(error.cannot(format_args!("read reservation {id}"))),
        }
    }

    /// EC2 documents no filter by tag for reservations.
    async fn held_reservations(&self) -> Result<Vec<CapacityReservation>> {
        let held = self.reservations(Some(vec![filter("state", &["active", "pending"])]), None).await;
        held.map_err(|error| error.cannot("list the reservations"))
    }

    async fn reservations(
        &self,
        filters: Option<Vec<Filter>>,
        id: Option<&str>,
    ) -> Result<Vec<CapacityReservation>, CallError> {
        let request = self.api.ec2().describe_capacity_reservations().set_filters(filters);
        let request = request.set_capacity_reservation_ids(id.map(|id| vec![id.into()]));
        let all = self.api.pages(
            "ec2:DescribeCapacityReservations",
            |token| request.clone().set_next_token(token).send(),
            |page| (page.capacity_reservations, page.next_token),
        );
        all.await
    }
}

/// How long before a block's end date EC2 begins to terminate its instances. UltraServers, such as `p6e-gb200`, get longer.
fn block_margin(instance_type: &str) -> Duration {
    Duration::from_mins(if instance_type.contains("-gb") { 60 } else { 30 })
}

fn id(reservation: &CapacityReservation) -> &str {
    reservation.capacity_reservation_id().unwrap_or_default()
}

fn is_held(reservation: &CapacityReservation) -> bool {
    use State::{Cancelled, Cancelling, Expired, Failed, Unsupported};
    !matches!(reservation.state, Some(Cancelled | Cancelling | Expired | Failed | Unsupported))
}

fn signed(count: u32) -> i32 {
    count.try_into().unwrap_or(i32::MAX)
}
