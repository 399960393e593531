//! The fake's reservations, placement groups, key pairs and zones.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::wire::{Answer, Call, refuse};
use super::{World, date};

const TAGS: &str = "TagSpecification.1.Tag";

#[derive(Clone, Default)]
pub struct Reservation {
    pub id: String,
    pub tags: BTreeMap<String, String>,
    pub count: u32,
    pub until: String,
    pub block: bool,
    /// Each state, and when it begins.
    pub states: Vec<(f64, &'static str)>,
    pub token: String,
    pub group: String,
}

impl Reservation {
    /// Empty before it exists.
    pub fn state(&self, at: f64) -> &'static str {
        self.states.iter().rfind(|(since, _)| *since <= at).map_or("", |(_, state)| state)
    }

    fn description(&self, at: f64) -> Value {
        json!({
            "capacityReservationId": self.id, "state": self.state(at), "tagSet": tag_set(&self.tags),
            "instanceType": "c5.xlarge", "instancePlatform": "Linux/UNIX", "availabilityZoneId": "use1-az4",
            "totalInstanceCount": self.count, "availableInstanceCount": self.count, "endDate": self.until,
            "createDate": date(self.states[0].0), "reservationType": if self.block { "capacity-block" } else { "default" },
        })
    }
}

fn tag_set(tags: &BTreeMap<String, String>) -> Value {
    json!({"item": tags.iter().map(|(key, value)| json!({"key": key, "value": value})).collect::<Value>()})
}

impl World {
    pub(super) fn ec2(&mut self, call: &Call) -> Answer {
        let (now, seen, done) = (self.now, (self.now - self.lag).max(0.0), Ok(json!({"return": true})));
        let id = [call.get("CapacityReservationId"), call.get("CapacityReservationId.1")].concat();
        let found = self.reservations.iter().position(|it| it.id == id && !it.state(seen).is_empty());
        if !id.is_empty() && found.is_none() {
            return refuse(400, "InvalidCapacityReservationId.NotFound", "The reservation was not found");
        }
        let (group, key) = (call.get("GroupName"), call.get("KeyName"));
        let passes = |name: &str, tags: &BTreeMap<String, String>| match call.get("Filter.1.Name") {
            "tag-key" => tags.contains_key(call.get("Filter.1.Value.1")),
            _ => name == call.get("Filter.1.Value.1"),
        };
        match (call.action.as_str(), found) {
            ("CreateCapacityReservation", _) => self.reserve(call),
            ("DescribeCapacityReservations", _) => {
                let states = call.list("Filter.1.Value");
                let listed = self.reservations.iter().filter(|it| it.id == id || states.contains(&it.state(seen)));
                let (page, next) = call.page(listed.map(|reservation| reservation.description(seen)), 2);
                Ok(json!({"capacityReservationSet": {"item": page}, "nextToken": next}))
            }
            (_, Some(index)) if self.reservations[index].state(now) != "active" => {
                refuse(400, "IncorrectCapacityReservationState", "The reservation is not active")
            }
            ("ModifyCapacityReservation", Some(index)) => {
                self.reservations[index].count = call.get("InstanceCount").parse().unwrap();
                self.reservations[index].until = call.get("EndDate").into();
                done
            }
            ("CancelCapacityReservation", Some(index)) => {
                self.reservations[index].states.push((now, "cancelled"));
                done
            }
            ("CreatePlacementGroup", _) if self.groups.contains_key(group) => {
                refuse(400, "InvalidPlacementGroup.Duplicate", "The placement group already exists.")
            }
            ("CreatePlacementGroup", _) => {
                self.groups.insert(group.into(), call.pairs(TAGS, "Key", "Value"));
                done
            }
            ("DescribePlacementGroups", _) => {
                let item = |(name, tags)| json!({"groupName": name, "groupArn": format!("arn:{name}"), "tagSet": tag_set(tags)});
                let items: Value = self.groups.iter().filter(|(name, tags)| passes(name, tags)).map(item).collect();
                Ok(json!({"placementGroupSet": {"item": items}}))
            }
            ("DeletePlacementGroup", _) => {
                let inside =
                    |it: &Reservation| it.group == format!("arn:{group}") && it.state(now - 8.0) != "cancelled";
                if self.reservations.iter().any(inside) {
                    return refuse(400, "InvalidPlacementGroup.InUse", "The placement group is in use.");
                }
                self.groups
                    .remove(group)
                    .map_or(refuse(400, "InvalidPlacementGroup.Unknown", "It is unknown."), |_| done)
            }
            ("ImportKeyPair", _) if self.key_pairs.contains_key(key) => {
                refuse(400, "InvalidKeyPair.Duplicate", "The keypair already exists")
            }
            ("ImportKeyPair", _) => {
                self.key_pairs.insert(key.into(), call.pairs(TAGS, "Key", "Value"));
                done
            }
            ("DescribeKeyPairs", _) => {
                let item = |(name, tags)| json!({"keyName": name, "tagSet": tag_set(tags)});
                let items: Value = self.key_pairs.iter().filter(|(name, tags)| passes(name, tags)).map(item).collect();
                Ok(json!({"keySet": {"item": items}}))
            }
            ("DeleteKeyPair", _) => {
                self.key_pairs.remove(key);
                done
            }
            ("DescribeAvailabilityZones", _) => {
                let zone = |(id, kind, state)| json!({"zoneId": id, "zoneName": format!("name-of-{id}"), "zoneType": kind, "zoneState": state});
                Ok(json!({"availabilityZoneInfo": {"item": ZONES.map(zone)}}))
            }
            ("DescribeInstanceTypeOfferings", _) => {
                let offering = |(id, _, _)| json!({"instanceType": "c5.xlarge", "location": id});
                Ok(json!({"instanceTypeOfferingSet": {"item": ZONES.map(offering)}}))
            }
            ("DescribeInstanceTypes", _) => Ok(json!({"instanceTypeSet": {"item": {"instanceType": "c5.xlarge"}}})),
            (action, _) => panic!("the fake lacks {action}"),
        }
    }

    /// Only `use1-az4` has capacity.
    fn reserve(&mut self, call: &Call) -> Answer {
        if call.get("AvailabilityZoneId") != "use1-az4" {
            return refuse(500, "InsufficientInstanceCapacity", "Insufficient capacity.");
        }
        let (token, now) = (call.get("ClientToken"), self.now);
        let index =
            self.reservations.iter().position(|it| !token.is_empty() && it.token == token).unwrap_or_else(|| {
                self.reservations.push(Reservation {
                    id: format!("cr-{}", self.reservations.len()),
                    tags: call.pairs("TagSpecifications.1.Tag", "Key", "Value"),
                    count: call.get("InstanceCount").parse().unwrap(),
                    until: call.get("EndDate").into(),
                    block: false,
                    states: self
                        .after_pending
                        .map_or(vec![(now, "active")], |end| vec![(now, "pending"), (now + 10.0, end)]),
                    token: token.into(),
                    group: call.get("PlacementGroupArn").into(),
                });
                self.reservations.len() - 1
            });
        Ok(json!({"capacityReservation": self.reservations[index].description(now)}))
    }
}

const ZONES: [(&str, &str, &str); 5] = [
    ("use1-az6", "availability-zone", "available"),
    ("use1-az4", "availability-zone", "available"),
    ("use1-az3", "availability-zone", "impaired"),
    ("use1-bos1-az1", "local-zone", "available"),
    ("use1-wl1-bos-wlz1", "wavelength-zone", "available"),
];
