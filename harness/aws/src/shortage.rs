//! Tells a lack of capacity or quota from a failure. Stack events and logs have no error code, only words.

use shakedown_target::Cause;

const CAPACITY: &[&str] = &[
    "we currently do not have sufficient",
    "insufficient capacity",
    "insufficientcapacity",
    "insufficientinstancecapacity",
    "insufficienthostcapacity",
    "insufficientreservedinstancecapacity",
    "insufficientvolumecapacity",
    "reservationcapacityexceeded",
    "unfulfillablecapacity",
    "there is no spot capacity",
    "is not supported in your requested availability zone",
];
const QUOTA: &[&str] = &[
    "you have requested more vcpu capacity",
    "cannot exceed quota",
    "limitexceeded",
    "quotaexceeded",
    "maxspotinstancecountexceeded",
    "toomanybuckets",
    // A resource that CloudFormation itself could not create for throttling.
    "rate exceeded",
];

pub fn shortage(text: &str) -> Option<Cause> {
    let text = text.to_ascii_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
    let at_maximum = text.split_once("the maximum number of").is_some_and(|(_, rest)| rest.contains("been reached"));
    says(CAPACITY).then_some(Cause::Capacity).or((says(QUOTA) || at_maximum).then_some(Cause::Quota))
}
