//! Finds, changes and cancels the reservations that the scheduler asks for.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::future::join_all;
use itertools::Itertools;
use shakedown_journal::{Cause, Event, Fault, Resource};
use shakedown_scheduler::Part;
use shakedown_suite::ReservationKind;
use shakedown_target::{ReservationSpec, Result};

use crate::engine::Engine;
use crate::ledger::Lease;

/// Reservations in one zone, one for each part.
pub(crate) struct Hold {
    pub region: String,
    pub seating: Seating,
    reservations: Vec<Reservation>,
    until: Duration,
}

/// What an attempt needs to know to consume its hold. It does not keep the reservations alive.
#[derive(Clone, Default)]
pub(crate) struct Seating {
    pub zone: String,
    /// By instance type, with the group's name.
    pub groups: BTreeMap<String, (String, Lease)>,
    /// By instance type.
    pub blocks: BTreeMap<String, String>,
}

struct Reservation {
    id: String,
    count: u32,
    /// None for a capacity block, which is not ours.
    lease: Option<Lease>,
}

impl Engine {
    /// The fault names every zone that was tried.
    pub async fn reserve(&self, parts: &[Part], regions: &[String], until: Duration) -> Result<Hold> {
        let mut refusals = vec![];
        for region in regions {
            match self.reserve_in(region, parts, until, &mut refusals).await {
                Ok(Some(hold)) => return Ok(hold),
                Ok(None) => {}
                Err(fault) if self.is_halted() => return Err(fault),
                Err(fault) => refusals.push((region.clone(), fault)),
            }
        }
        let wanted =
            parts.iter().map(|part| format!("{} {} ({})", part.count, part.instance_type, part.platform.name()));
        let tried = refusals.iter().map(|(place, _)| place).join(", ");
        let causes = refusals.iter().map(|(_, fault)| fault.cause).collect_vec();
        let cause = [Cause::Capacity, Cause::Quota].into_iter().find(|cause| causes.contains(cause));
        let summary = format!("cannot reserve {}: tried {tried}", wanted.format(" and "));
        let detail = refusals.iter().map(|(place, fault)| format!("{place}: {fault}")).join("\n");
        Err(Fault::new(cause.unwrap_or(Cause::Infrastructure), summary).detail(detail))
    }

    async fn reserve_in(
        &self,
        region: &str,
        parts: &[Part],
        until: Duration,
        refusals: &mut Vec<(String, Fault)>,
    ) -> Result<Option<Hold>> {
        let look = async {
            self.enter(region).await?;
            self.zones_offering(region, &parts.iter().map(|part| &*part.instance_type).collect_vec()).await
        };
        let zones = tokio::select! { zones = look => zones?, fault = self.halted() => return Err(fault) };
        if zones.is_empty() {
            return Err(Fault::new(Cause::Capacity, "no zone offers it"));
        }
        let mut groups = BTreeMap::new();
        for zone in zones {
            let seating = Seating { zone: zone.clone(), groups, blocks: BTreeMap::new() };
            let mut hold = Hold { region: region.to_owned(), seating, reservations: vec![], until };
            let Err(fault) = self.fill(&mut hold, parts).await else {
                self.use_zone(region, &zone);
                return Ok(Some(hold));
            };
            // A group that has held a reservation is tied to its zone.
            groups =
                if hold.reservations.is_empty() { std::mem::take(&mut hold.seating.groups) } else { BTreeMap::new() };
            hold.cancel().await;
            // A quota is the region's, so its other zones would refuse too.
            if fault.cause != Cause::Capacity {
                return Err(fault);
            }
            refusals.push((zone, fault));
        }
        Ok(None)
    }

    async fn fill(&self, hold: &mut Hold, parts: &[Part]) -> Result<()> {
        let (region, zone) = (hold.region.clone(), hold.seating.zone.clone());
        let until = self.timestamp(hold.until);
        // Blocks first: looking for one costs nothing.
        for part in parts.iter().filter(|part| part.kind == ReservationKind::Block) {
            let blocks = self.target.capacity_blocks(&region, &part.instance_type).await?;
            let mut fitting = blocks.into_iter().filter(|block| block.zone == zone && block.platform == part.platform);
            let block = fitting.find(|block| block.available >= part.count && block.until >= until);
            let none =
                || Fault::new(Cause::Capacity, "no active capacity block has that many instances and hours left");
            hold.seating.blocks.insert(part.instance_type.clone(), block.ok_or_else(none)?.id);
        }
        for Part { kind, instance_type, platform, count } in parts.iter().cloned() {
            if kind == ReservationKind::Block {
                hold.reservations.push(Reservation {
                    id: hold.seating.blocks[&instance_type].clone(),
                    count,
                    lease: None,
                });
                continue;
            }
            if kind == ReservationKind::Grouped && !hold.seating.groups.contains_key(&instance_type) {
                hold.seating.groups.insert(instance_type.clone(), self.placement_group(&region).await?);
            }
            let group = hold.seating.groups.get(&instance_type).filter(|_| kind == ReservationKind::Grouped).cloned();
            let (placement_group, needs) = group.unzip();
            let (region, zone) = (region.clone(), zone.clone());
            // A client token has at most 64 characters, so this name does without the run's suffix.
            let name = format!("sd-{}-{}", self.context.id, self.journal.with_run(|run| run.resources.len()));
            let until = until.min(self.context.expires);
            let spec = ReservationSpec { region, name, zone, instance_type, platform, count, until, placement_group };
            let ReservationSpec { region, name, zone, instance_type, .. } = spec.clone();
            let resource = Resource::Reservation { region, name, zone, instance_type, count };
            let lease = self.intend(resource, None, needs.into_iter().collect())?;
            let target = self.target.clone();
            let reserved = lease.creating(async move { target.reserve(&spec).await }).await;
            let id = reserved.inspect_err(|fault| {
                if matches!(fault.cause, Cause::Capacity | Cause::Quota) {
                    lease.refused();
                }
            })?;
            lease.created();
            hold.reservations.push(Reservation { id, count, lease: Some(lease) });
        }
        Ok(())
    }

    async fn placement_group(&self, region: &str) -> Result<(String, Lease)> {
        let name = format!("sd-{}-{}", self.context.id, self.journal.with_run(|run| run.resources.len()));
        let lease =
            self.intend(Resource::PlacementGroup { region: region.to_owned(), name: name.clone() }, None, vec![])?;
        let (target, region, group) = (self.target.clone(), region.to_owned(), name.clone());
        lease.creating(async move { target.create_placement_group(&region, &group).await }).await?;
        lease.created();
        Ok((name, lease))
    }

    /// Returns the counts that the hold has afterwards, and whether it now lasts `until`.
    pub async fn modify(&self, hold: &mut Hold, counts: &[u32], until: Duration) -> (Vec<u32>, bool) {
        let end = self.timestamp(until).min(self.context.expires);
        let mut extended = true;
        for (reservation, &count) in hold.reservations.iter_mut().zip(counts) {
            let Some(lease) = reservation.lease.as_ref().filter(|_| count != reservation.count || until != hold.until)
            else {
                continue;
            };
            let modified = match count {
                // EC2 has no reservation of none.
                0 => lease.remove_now().await.map(drop),
                _ => tokio::select! {
                    modified = self.target.modify_reservation(&hold.region, &reservation.id, count, end) => modified,
                    fault = self.halted() => Err(fault),
                },
            };
            match modified {
                Ok(()) if count == reservation.count => {}
                Ok(()) => {
                    reservation.count = count;
                    self.record(Event::Resized { id: lease.id(), count });
                }
                Err(fault) => {
                    extended = false;
                    self.record(Event::Note {
                        cell: None,
                        message: format!("cannot change {}: {fault}", lease.resource()),
                    });
                }
            }
        }
        if extended {
            hold.until = until;
        }
        (hold.reservations.iter().map(|reservation| reservation.count).collect(), extended)
    }
}

impl Hold {
    pub async fn cancel(self) {
        let settled =
            self.reservations.iter().flat_map(|reservation| &reservation.lease).map(Lease::settled).collect_vec();
        drop(self);
        join_all(settled).await;
    }
}
