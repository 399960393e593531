//! The part of slurm.conf that follows from a configuration, with nodes and partitions as ParallelCluster names them.

use crate::model::{ComputeResource, Config, NodeKind, Queue};

/// Such as `queue-st-small-[1-2]`.
pub fn range(kind: &NodeKind) -> String {
    format!("{}[1-{}]", kind.stem, kind.count)
}

pub fn kinds_of(queue: &Queue) -> impl Iterator<Item = &NodeKind> {
    queue.resources.iter().flat_map(|resource| &resource.kinds).filter(|kind| kind.count > 0)
}

/// `hardware` gives the settings of a compute resource's nodes, such as `CPUs=4`.
pub fn nodes_and_partitions(config: &Config, hardware: impl Fn(&ComputeResource) -> String) -> String {
    // With no time at all, Slurm would not power nodes up either.
    let idle_seconds =
        if config.idle_minutes < 0 { i32::MAX } else { config.idle_minutes.clamp(0, 1 << 24) as i32 * 60 };
    let mut lines = vec![format!("SuspendTime={}", idle_seconds.max(1))];
    let mut static_nodes = vec![];
    for (position, queue) in config.queues.iter().enumerate() {
        for resource in &queue.resources {
            for kind in resource.kinds.iter().filter(|kind| kind.count > 0) {
                lines.push(format!(
                    "NodeName={} State=CLOUD {} Weight={} Feature={},{},{} {}",
                    range(kind),
                    hardware(resource),
                    kind.weight,
                    if kind.is_static { "static" } else { "dynamic" },
                    resource.instance_type,
                    resource.name,
                    resource.slurm_settings.join(" "),
                ));
                static_nodes.extend(kind.is_static.then(|| range(kind)));
            }
        }
        lines.push(format!(
            "PartitionName={} Nodes={} Default={} OverSubscribe={} {}",
            queue.group.name,
            kinds_of(queue).map(range).collect::<Vec<_>>().join(","),
            if position == 0 { "YES" } else { "NO" },
            if queue.exclusive { "EXCLUSIVE" } else { "NO" },
            queue.slurm_settings.join(" "),
        ));
    }
    lines.extend((!static_nodes.is_empty()).then(|| format!("SuspendExcNodes={}", static_nodes.join(","))));
    lines.extend(config.slurm_settings.iter().cloned());
    format!("{}\n", lines.join("\n").trim_end())
}
