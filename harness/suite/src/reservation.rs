//! The names of reservation variables: `TYPE_CAPACITY_RESERVATION_N_INSTANCES_H_HOURS[_YESPG|_NOPG][_OS]`.

use crate::{Platform, ReservationKind, ReservationPart};

const RESERVATION: &str = "_CAPACITY_RESERVATION_";
const BLOCK: &str = "_CAPACITY_BLOCK_";

/// Whether a name is meant as a reservation variable, well formed or not.
pub(crate) fn is_meant(name: &str) -> bool {
    name.contains(RESERVATION) || name.contains(BLOCK)
}

/// The text of a variable, if there is one of that name.
pub(crate) type Lookup<'a> = &'a dyn Fn(&str) -> Result<Option<String>, String>;

pub(crate) fn parse(name: &str, lookup: Lookup<'_>) -> Result<Vec<ReservationPart>, String> {
    name.split("__").map(|part| parse_part(part, lookup)).collect()
}

fn parse_part(part: &str, lookup: Lookup<'_>) -> Result<ReservationPart, String> {
    let form = || format!("it does not have the form TYPE{RESERVATION}N_INSTANCES_H_HOURS[_YESPG|_NOPG][_OS]");
    if !part.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
        return Err(form());
    }
    let (written_type, rest) = part.split_once(RESERVATION).or(part.split_once(BLOCK)).ok_or_else(form)?;
    let words: Vec<_> = rest.split('_').collect();
    let [count, "INSTANCES", hours, "HOURS", rest @ ..] = words.as_slice() else { return Err(form()) };
    let (kind, os) = match rest {
        ["NOPG", os @ ..] => (ReservationKind::OnDemand, os.join("_")),
        ["YESPG", os @ ..] | os => (ReservationKind::Grouped, os.join("_")),
    };
    let number = |text: &str| {
        let number = text.parse().ok().filter(|number| (1..=100_000).contains(number));
        number.ok_or_else(|| format!("`{text}` is not a number from 1 to 100000"))
    };
    Ok(ReservationPart {
        kind: if part.contains(BLOCK) { ReservationKind::Block } else { kind },
        instance_type: instance_type(written_type, lookup)?,
        count: number(count)?,
        hours: number(hours)?,
        platform: Platform::of_os(&lookup(&os)?.unwrap_or(os)),
    })
}

fn instance_type(written: &str, lookup: Lookup<'_>) -> Result<String, String> {
    if let Some(value) = lookup(written)? {
        return Ok(if value.contains('.') { value } else { format!("{value}.xlarge") });
    }
    // A size can have a dash of its own: `m7i.metal-24xl`.
    let dot = written.find("_metal").or(written.rfind('_'));
    let unknown = || format!("`{written}` is neither an instance type such as `c5_xlarge` nor a rotating variable");
    let (family, size) = dot.map(|dot| (&written[..dot], written[dot + 1..].replace('_', "-"))).ok_or_else(unknown)?;
    match lookup(family)? {
        Some(value) => Ok(format!("{}.{size}", value.split('.').next().unwrap_or_default())),
        None if family.is_empty() || size.is_empty() || family.contains("INSTANCE_TYPE") => Err(unknown()),
        None => Ok(format!("{}.{size}", family.replace('_', "-")).to_ascii_lowercase()),
    }
}

/// A name that asks for these parts whatever the day.
pub(crate) fn pinned_name(parts: &[ReservationPart]) -> String {
    let names = parts.iter().map(|ReservationPart { kind, instance_type, count, hours, platform }| {
        let (what, group) = match kind {
            ReservationKind::OnDemand => (RESERVATION, "_NOPG"),
            ReservationKind::Grouped => (RESERVATION, "_YESPG"),
            ReservationKind::Block => (BLOCK, ""),
        };
        let os = if *platform == Platform::Rhel { "rhel" } else { "OTHER" };
        format!("{}{what}{count}_INSTANCES_{hours}_HOURS{group}_{os}", instance_type.replace(['.', '-'], "_"))
    });
    names.collect::<Vec<_>>().join("__")
}
