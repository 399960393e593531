//! Finds, changes and cancels the reservations that the scheduler asks for.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use indexmap::IndexMap;
use itertools::Itertools;
use shakedown_journal::{Cause, Event, Fault, Resource};
use shakedown_scheduler::{HoldId, HoldPart};
use shakedown_suite::{Platform, ReservationKind};
use shakedown_target::{BlockSeats, ReservationSpec, Reservations, Result};
use tokio::time::timeout;

use crate::engine::Engine;
use crate::leases::Lease;
use crate::zones::Wanted;

/// A change that takes longer counts as failed, so that it cannot hold up an extension until the end date.
const CHANGE_TIMEOUT: Duration = Duration::from_mins(5);

/// Reservations in one zone, one for each part.
pub(crate) struct Hold {
    pub region: String,
    pub seats: Seats,
    reservations: Vec<Reservation>,
    until: Duration,
}

/// What an attempt needs to know to consume its hold. It does not keep the reservations alive.
#[derive(Clone, Default)]
pub(crate) struct Seats {
    pub zone: String,
    /// By instance type, with the group's name.
    pub groups: BTreeMap<String, (String, Lease)>,
    /// By instance type.
    pub blocks: BTreeMap<String, BlockSeats>,
}

impl Seats {
    /// By instance type.
    pub fn group_names(&self) -> BTreeMap<String, String> {
        self.groups.iter().map(|(instance, (name, _))| (instance.clone(), name.clone())).collect()
    }
}

struct Reservation {
    id: String,
    /// As it was last confirmed.
    count: u32,
    /// After a change that failed, and may have had its effect all the same: the least that it can have.
    doubt: Option<u32>,
    /// None for a capacity block, which is not ours.
    lease: Option<Lease>,
}

/// A zone or region, and why it did not give what was asked.
pub(crate) type RefusedPlace = (String, Fault);

/// Explains to cells why they found no capacity. The scheduler may have sought it in several goes.
#[derive(Default)]
pub(crate) struct SearchLog {
    sought: HashMap<HoldId, Vec<HoldPart>>,
    tried: HashMap<Vec<(String, Platform)>, IndexMap<String, Fault>>,
}

impl SearchLog {
    pub fn seek(&mut self, hold: HoldId, parts: &[HoldPart]) {
        self.sought.insert(hold, parts.to_vec());
    }

    pub fn extend(&mut self, hold: HoldId, refusals: Vec<RefusedPlace>) {
        self.tried.entry(Self::instances(&self.sought[&hold])).or_default().extend(refusals);
    }

    pub fn explain(&self, hold: HoldId) -> Fault {
        let Some(parts) = self.sought.get(&hold) else {
            return Fault::new(Cause::Input, "cannot reserve: there is no region to look in");
        };
        let tried = self.tried.get(&Self::instances(parts)).into_iter().flatten();
        let has = |cause: &Cause| tried.clone().any(|(_, fault)| fault.cause == *cause);
        let cause = [Cause::Capacity, Cause::Quota].into_iter().find(has).unwrap_or(Cause::Infrastructure);
        let wanted =
            parts.iter().map(|part| format!("{} {} ({})", part.count, part.instance_type, part.platform.name()));
        let places = tried.clone().map(|(place, _)| place).join(", ");
        let detail = tried.map(|(place, fault)| format!("{place}: {fault}")).join("\n");
        Fault::new(cause, format!("cannot reserve {}: tried {places}", wanted.format(" and "))).detail(detail)
    }

    fn instances(parts: &[HoldPart]) -> Vec<(String, Platform)> {
        parts.iter().map(|part| (part.instance_type.clone(), part.platform)).collect()
    }
}

pub(crate) struct HoldRequest {
    pub hold: HoldId,
    pub parts: Vec<HoldPart>,
    /// What its cells launch besides, such as their head nodes.
    pub other_types: BTreeSet<String>,
    /// Zones.
    pub avoid: Vec<String>,
    pub until: Duration,
}

/// One search for a zone that has all the parts.
struct Search<'a> {
    engine: &'a Engine,
    request: &'a HoldRequest,
    names: usize,
    refusals: Vec<RefusedPlace>,
}

pub(crate) async fn reserve(
    engine: &Engine,
    request: &HoldRequest,
    regions: &[String],
) -> (Option<Hold>, Vec<RefusedPlace>) {
    let mut search = Search { engine, request, names: 0, refusals: vec![] };
    for region in regions.iter().take_while(|_| !engine.is_halted()) {
        match search.in_region(region).await {
            Ok(Some(hold)) => return (Some(hold), search.refusals),
            Ok(None) => {}
            Err(fault) => search.refusals.push((region.clone(), fault)),
        }
    }
    (None, search.refusals)
}

/// Returns the changes that failed.
pub(crate) async fn modify(engine: &Engine, hold: &mut Hold, counts: &[u32], until: Duration) -> Vec<RefusedPlace> {
    let (end, extends) = (end_date(engine, until), until != hold.until);
    let mut refusals = vec![];
    for (reservation, &count) in hold.reservations.iter_mut().zip(counts) {
        let changes = extends || count != reservation.count || reservation.doubt.is_some();
        let Some(lease) = reservation.lease.as_ref().filter(|_| changes) else { continue };
        // EC2 refuses to shrink one that instances fill, and an extension must not fail with that.
        let count = if extends { reservation.count } else { count };
        let change =
            async { reservations(engine)?.modify_reservation(&hold.region, &reservation.id, count, end).await };
        let late = |_| Err(Fault::new(Cause::Infrastructure, "there was no answer in time"));
        match engine.unless_halted(async { timeout(CHANGE_TIMEOUT, change).await.unwrap_or_else(late) }).await {
            Ok(()) => {
                reservation.doubt = None;
                if std::mem::replace(&mut reservation.count, count) != count {
                    engine.record(Event::Resized { id: lease.id(), count });
                }
            }
            Err(fault) => {
                // It is tried again every minute, and once is enough to say so.
                if reservation.doubt.is_none() && fault.cause != Cause::Interrupted {
                    let message = format!("cannot change {}: {fault}", lease.resource());
                    engine.record(Event::Note { cell: None, message });
                }
                reservation.doubt = Some(reservation.certain().min(count));
                refusals.push((hold.seats.zone.clone(), fault));
            }
        }
    }
    if refusals.is_empty() {
        hold.until = until;
    }
    refusals
}

fn end_date(engine: &Engine, until: Duration) -> jiff::Timestamp {
    engine.timestamp(until).min(engine.context.expires)
}

fn reservations(engine: &Engine) -> Result<Arc<dyn Reservations>> {
    engine.target.reservations.clone().ok_or_else(|| Fault::new(Cause::Lacking, "the target has no reservations"))
}

impl Search<'_> {
    async fn in_region(&mut self, region: &str) -> Result<Option<Hold>> {
        let (engine, required) = (self.engine, self.request.parts.iter().map(|part| part.instance_type.clone()));
        let wanted = Wanted { required: required.collect(), others: self.request.other_types.clone() };
        engine.unless_halted(engine.enter(region)).await?;
        let mut zones = engine.unless_halted(engine.zones.offering(region, &wanted)).await?;
        zones.retain(|zone| !self.request.avoid.contains(zone));
        if zones.is_empty() {
            return Err(Fault::new(Cause::Capacity, "no zone offers it"));
        }
        let mut groups = BTreeMap::new();
        for zone in zones {
            let seats = Seats { zone: zone.clone(), groups, blocks: BTreeMap::new() };
            let mut hold = Hold { region: region.to_owned(), seats, reservations: vec![], until: self.request.until };
            let Err(fault) = self.fill(&mut hold).await else {
                engine.zones.note_use(region, &zone);
                return Ok(Some(hold));
            };
            // A group that has held a reservation is tied to its zone.
            groups =
                if hold.reservations.is_empty() { std::mem::take(&mut hold.seats.groups) } else { BTreeMap::new() };
            hold.cancel().await;
            // A quota is the region's, so its other zones would refuse too.
            if fault.cause != Cause::Capacity {
                return Err(fault);
            }
            self.refusals.push((zone, fault));
        }
        Ok(None)
    }

    async fn fill(&mut self, hold: &mut Hold) -> Result<()> {
        // Blocks first: looking for one costs nothing.
        for part in self.request.parts.iter().filter(|part| part.kind == ReservationKind::Block) {
            let block = BlockSeats { id: self.block(hold, part).await?, count: part.count };
            hold.seats.blocks.insert(part.instance_type.clone(), block);
        }
        for part in &self.request.parts {
            let (id, lease) = match part.kind {
                ReservationKind::Block => (hold.seats.blocks[&part.instance_type].id.clone(), None),
                ReservationKind::OnDemand => self.reservation(hold, part, None).await?,
                ReservationKind::Grouped => {
                    let group = match hold.seats.groups.get(&part.instance_type) {
                        Some(group) => group.clone(),
                        None => self.placement_group(&hold.region).await?,
                    };
                    hold.seats.groups.insert(part.instance_type.clone(), group.clone());
                    self.reservation(hold, part, Some(group)).await?
                }
            };
            hold.reservations.push(Reservation { id, count: part.count, doubt: None, lease });
        }
        Ok(())
    }

    async fn block(&self, hold: &Hold, part: &HoldPart) -> Result<String> {
        let (engine, until) = (self.engine, self.engine.timestamp(self.request.until));
        let blocks =
            engine.unless_halted(reservations(engine)?.capacity_blocks(&hold.region, &part.instance_type)).await?;
        let mut here =
            blocks.into_iter().filter(|block| block.zone == hold.seats.zone && block.platform == part.platform);
        let block = here.find(|block| block.available >= part.count && block.until >= until);
        let none = || Fault::new(Cause::Capacity, "no active capacity block has that many instances and hours left");
        Ok(block.ok_or_else(none)?.id)
    }

    async fn reservation(
        &mut self,
        hold: &Hold,
        part: &HoldPart,
        group: Option<(String, Lease)>,
    ) -> Result<(String, Option<Lease>)> {
        let HoldPart { instance_type, platform, count, .. } = part.clone();
        let (region, zone, name) = (hold.region.clone(), hold.seats.zone.clone(), self.name("seats"));
        let (until, (placement_group, needs)) = (end_date(self.engine, self.request.until), group.unzip());
        let spec = ReservationSpec { region, name, zone, instance_type, platform, count, until, placement_group };
        let ReservationSpec { region, name, zone, instance_type, .. } = spec.clone();
        let resource = Resource::Reservation { region, name, zone, instance_type, count };
        let lease = self.engine.intend(resource, None, needs.into_iter().collect())?;
        let target = reservations(self.engine)?;
        let id = lease.creating(async move { target.reserve(&spec).await }).await.inspect_err(|fault| {
            if matches!(fault.cause, Cause::Capacity | Cause::Quota) {
                lease.refused();
            }
        })?;
        lease.created();
        Ok((id, Some(lease)))
    }

    async fn placement_group(&mut self, region: &str) -> Result<(String, Lease)> {
        let (region, name) = (region.to_owned(), self.name("group"));
        let resource = Resource::PlacementGroup { region: region.clone(), name: name.clone() };
        let lease = self.engine.intend(resource, None, vec![])?;
        let (target, group) = (reservations(self.engine)?, name.clone());
        lease.creating(async move { target.create_placement_group(&region, &group).await }).await?;
        lease.created();
        Ok((name, lease))
    }

    /// A client token has at most 64 characters, so this name does without the run's suffix.
    fn name(&mut self, kind: &str) -> String {
        self.names += 1;
        format!("sd-{}-{kind}-{}-{}", self.engine.context.id, self.request.hold + 1, self.names)
    }
}

impl Reservation {
    fn certain(&self) -> u32 {
        self.doubt.unwrap_or(self.count)
    }
}

impl Hold {
    /// The seats that each part has for certain.
    pub fn counts(&self) -> Vec<u32> {
        self.reservations.iter().map(Reservation::certain).collect()
    }

    pub async fn cancel(self) {
        let settled =
            self.reservations.iter().flat_map(|reservation| &reservation.lease).map(Lease::settled).collect_vec();
        drop(self);
        join_all(settled).await;
    }
}
