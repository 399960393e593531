//! The variables whose value moves on from day to day.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::{Value, json};

use crate::Inputs;

/// An instance type that EC2 offers in a region.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct OfferedType {
    pub name: String,
    pub current_generation: bool,
    /// Those of NVIDIA alone.
    pub nvidia_gpus: u32,
    /// The ids of the zones that offer it.
    pub zones: Vec<String>,
}

/// Answers what EC2 offers in a region. One load asks at most once a region, and only if a variable needs it.
pub type Offerings = Arc<dyn Fn(&str) -> Result<Vec<OfferedType>, String> + Send + Sync>;

fn pick<T>(items: &[T], seed: u64, index: u32) -> Option<&T> {
    items.get((u128::from(seed) + u128::from(index)).checked_rem(items.len() as u128)? as usize)
}

/// `[POOL_]OS_X86` or `_ARM`, a list, or with `_N` one of its items.
pub(crate) fn os(name: &str, inputs: &Inputs) -> Option<Result<Value, String>> {
    let (start, rest) = name.rsplit_once("OS_")?;
    let pool = inputs.facts.os_pool(if start.is_empty() { None } else { Some(start.strip_suffix('_')?) })?;
    let (available, rest) = match rest.split_at_checked(3)? {
        ("X86", rest) => (&inputs.available_x86, rest),
        ("ARM", rest) => (&inputs.available_arm, rest),
        _ => return None,
    };
    let narrowed: Vec<_> = pool.iter().copied().filter(|os| available.iter().any(|name| name == os)).collect();
    let list = if narrowed.is_empty() { pool } else { narrowed };
    if rest.is_empty() {
        return Some(Ok(json!(list)));
    }
    let item = pick(&list, inputs.seed, rest.strip_prefix('_')?.parse().ok()?);
    Some(item.map(|os| json!(os)).ok_or_else(|| "its pool in `[facts.os_pools]` is empty".to_owned()))
}

/// `REGION_[GPU_]INSTANCE_TYPE_N[_AZ]`.
pub(crate) struct InstanceVariable {
    pub region: String,
    gpu: bool,
    index: u32,
    wants_place: bool,
}

impl InstanceVariable {
    pub fn parse(name: &str, inputs: &Inputs) -> Option<Self> {
        let (start, rest) = name.split_once("_INSTANCE_TYPE_")?;
        let (region, index) = (start.strip_suffix("_GPU").unwrap_or(start), rest.strip_suffix("_AZ").unwrap_or(rest));
        let variable = Self {
            region: region.to_ascii_lowercase().replace('_', "-"),
            gpu: region != start,
            index: index.parse().ok()?,
            wants_place: index != rest,
        };
        inputs.facts.zone_prefix(&variable.region).map(|_| variable)
    }

    pub fn without_aws(&self) -> &str {
        match (self.wants_place, self.gpu) {
            (true, _) => &self.region,
            (false, true) => "g4dn.xlarge",
            (false, false) => "c5",
        }
    }

    pub fn among<'a>(&'a self, offered: &'a [OfferedType], seed: u64) -> Result<&'a str, String> {
        let mut fitting: Vec<_> = offered.iter().filter(|it| !it.zones.is_empty() && self.fits(it)).collect();
        fitting.sort_by_key(|offered| &offered.name);
        let chosen = pick(&fitting, seed, self.index).ok_or_else(|| format!("{} offers no such type", self.region))?;
        let zones: BTreeSet<_> = chosen.zones.iter().collect();
        Ok(match (self.wants_place, zones.first()) {
            (true, Some(zone)) if zones.len() <= 2 => zone,
            (true, _) => &self.region,
            (false, _) if self.gpu => &chosen.name,
            (false, _) => chosen.name.trim_end_matches(".xlarge"),
        })
    }

    fn fits(&self, offered: &OfferedType) -> bool {
        if !self.gpu {
            return offered.current_generation && offered.name.ends_with(".xlarge");
        }
        let size = offered.name.split_once('.').and_then(|(_, size)| size.strip_suffix("xlarge")?.parse::<u32>().ok());
        match offered.nvidia_gpus {
            0 => false,
            1..4 => true,
            4.. => size.is_some_and(|size| size < 20),
        }
    }
}
