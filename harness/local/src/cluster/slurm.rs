//! A cluster's slurm.conf, with nodes and partitions as ParallelCluster names them.

use crate::labels::vcpus;
use shakedown_pcluster::model::{Config, NodeKind};

pub(super) fn slurm_conf(config: &Config) -> String {
    let range = |kind: &NodeKind| format!("{}[1-{}]", kind.stem, kind.count);
    // With no time at all, Slurm would not power nodes up either.
    let idle_seconds =
        if config.idle_minutes < 0 { i32::MAX } else { config.idle_minutes.clamp(0, 1 << 24) as i32 * 60 };
    let mut lines = vec![format!("SuspendTime={}", idle_seconds.max(1))];
    let mut static_nodes = vec![];
    for (position, queue) in config.queues.iter().enumerate() {
        let mut nodes = vec![];
        for resource in &queue.resources {
            for kind in resource.kinds.iter().filter(|kind| kind.count > 0) {
                lines.push(format!(
                    "NodeName={} State=CLOUD CPUs={} Weight={} Feature={},{},{} {}",
                    range(kind),
                    vcpus(&resource.instance_type),
                    kind.weight,
                    if kind.is_static { "static" } else { "dynamic" },
                    resource.instance_type,
                    resource.name,
                    resource.slurm_settings.join(" "),
                ));
                nodes.push(range(kind));
                static_nodes.extend(kind.is_static.then(|| range(kind)));
            }
        }
        lines.push(format!(
            "PartitionName={} Nodes={} Default={} OverSubscribe={} {}",
            queue.group.name,
            nodes.join(","),
            if position == 0 { "YES" } else { "NO" },
            if queue.exclusive { "EXCLUSIVE" } else { "NO" },
            queue.slurm_settings.join(" "),
        ));
    }
    lines.extend((!static_nodes.is_empty()).then(|| format!("SuspendExcNodes={}", static_nodes.join(","))));
    lines.extend(config.slurm_settings.iter().cloned());
    format!("{}{}\n", include_str!("../../node/slurm.conf"), lines.join("\n").trim_end())
}
