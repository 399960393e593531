//! Nodes, Slurm and shared folders.

use serde_json::json;
use shakedown_target::{Clusters, Role};

use crate::rig::{Rig, config, eventually, queue, set};

const SUM_OF_RANKS: &str = r#"
cat >sum.c <<'END'
#include <mpi.h>
#include <stdio.h>
int main(void) {
  int rank, sum;
  MPI_Init(0, 0);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  rank += 20;
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  printf("%d\n", sum);
  return MPI_Finalize();
}
END
mpicc -o sum sum.c
srun --nodes 2 --mpi pmix ./sum
sbatch --quiet --wait --nodes 2 --output out --wrap 'mpirun ./sum'
cat out"#;

#[tokio::test(flavor = "multi_thread")]
async fn a_cluster_has_its_nodes_and_shared_folders_and_runs_mpi_as_soon_as_it_is_complete() {
    let rig = Rig::new().await;
    let mut config = config(&[queue("q", 2, 3)]);
    config["SharedStorage"] = json!([{ "MountDir": "shared", "Name": "s", "StorageType": "Ebs" }]);
    let pool = json!({ "Name": "pool", "Count": 1, "InstanceType": "t3.micro" });
    set(&mut config, "LoginNodes.Pools", json!([pool]));
    let description = rig.create(&config).await;
    let states = ["/clusterStatus", "/computeFleetStatus", "/headNode/state", "/loginNodes/0/status"];
    assert_eq!(states.map(|at| description.pointer(at).unwrap()), ["CREATE_COMPLETE", "RUNNING", "running", "active"]);

    let sinfo = "sinfo --noheader --Node --format '%N %P %t %c'";
    assert_eq!(rig.on_head(sinfo).await, "q-dy-cr-1 q* idle~ 4\nq-st-cr-1 q* idle 4\nq-st-cr-2 q* idle 4");
    assert_eq!(rig.on_head(SUM_OF_RANKS).await, "41\n41\n41\n41");
    assert_eq!(rig.on_head("ssh q-st-cr-2 hostname").await, "q-st-cr-2");
    for role in [Role::Head, Role::Compute, Role::Login] {
        for node in rig.nodes(role).await {
            let script = "mountpoint -q /shared; hostname | tee -a /shared/seen ~/seen >/tmp/own; whoami; sudo whoami";
            assert_eq!(rig.on(&node, script).await, "rocky\nroot");
            assert_eq!(node.queue.as_deref(), (role == Role::Compute).then_some("q"));
        }
    }
    let seen = "head\nq-st-cr-1\nq-st-cr-2\nlogin-pool-1";
    assert_eq!(rig.on_head("cat /shared/seen ~/seen /tmp/own").await, format!("{seen}\n{seen}\nhead"));
    assert_eq!(rig.on(&rig.nodes(Role::Login).await[0], "srun hostname").await, "q-st-cr-1");
    assert_eq!(rig.on_head("ip route show default").await, "", "there should be no way out");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_kept_clusters_dynamic_nodes_come_and_go_under_a_later_process() {
    let mut rig = Rig::new().await;
    let mut config = config(&[queue("q", 0, 2)]);
    set(&mut config, "Scheduling.SlurmSettings.ScaledownIdletime", json!(-1));
    rig.create(&config).await;
    rig.local = rig.later();
    assert!(rig.nodes(Role::Compute).await.is_empty());
    assert_eq!(rig.on_head("srun --nodes 2 hostname | sort").await, "q-dy-cr-1\nq-dy-cr-2");
    assert_eq!(rig.inventory()[0].len(), 3, "the new nodes belong to the run that made the cluster");

    rig.on_head("sudo scontrol update NodeName=q-dy-cr-2 State=POWER_DOWN").await;
    eventually(async || if rig.inventory()[0].len() == 2 { Ok(()) } else { Err("it is still there".into()) }).await;
    assert_eq!(rig.names(Role::Compute).await, ["q-dy-cr-1"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rebooted_node_keeps_its_disk_loses_its_processes_and_mounts_again() {
    let rig = Rig::new().await;
    let mut config = config(&[queue("q", 1, 1)]);
    config["SharedStorage"] = json!([{ "MountDir": "/a/b", "Name": "s", "StorageType": "Efs" }]);
    rig.create(&config).await;
    let nodes = [rig.nodes(Role::Head).await, rig.nodes(Role::Compute).await].concat();
    for node in &nodes {
        let hook = "/var/lib/cloud/scripts/per-boot/count";
        let prepare = format!(
            "sudo touch /run/marker /var/kept; sudo umount /a/b; setsid sleep 999 &
             printf '#!/bin/sh\\necho boot >>/var/kept' | sudo install /dev/stdin {hook}"
        );
        rig.on(node, &prepare).await;
    }
    rig.try_run(Some(&nodes[0]), "sudo reboot", [].into()).await.ok();
    rig.await_output("[[ -e /run/marker ]] || echo back", "back").await;
    rig.on_head("sudo -i scontrol reboot q-st-cr-1").await;
    rig.await_output("ssh q-st-cr-1 '[[ ! -e /run/marker ]]' && sinfo --noheader --format %t", "idle").await;

    assert_eq!([rig.nodes(Role::Head).await, rig.nodes(Role::Compute).await].concat(), nodes);
    for node in &nodes {
        let script = "cat /var/kept; findmnt --noheadings --output TARGET /a/b; pgrep -cf 'sleep 999' || true";
        assert_eq!(rig.on(node, script).await, "boot\n/a/b\n0");
    }
    assert_eq!(rig.on_head("srun hostname").await, "q-st-cr-1");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_static_node_that_is_down_is_replaced_and_its_logs_are_still_exported() {
    let rig = Rig::new().await;
    rig.create(&config(&[queue("q", 1, 1)])).await;
    let old = rig.nodes(Role::Compute).await.remove(0);
    rig.on_head("sudo scontrol update NodeName=q-st-cr-1 State=DOWN Reason=test").await;
    rig.await_output("sinfo --noheader --format %t", "idle").await;
    let new = rig.nodes(Role::Compute).await.remove(0);
    assert!(new.name == old.name && new.id != old.id);
    assert_eq!(rig.on_head("srun jq -r .instanceId /etc/shakedown/node.json").await, new.id);

    rig.context.secrets.add("version");
    rig.local.export_cluster_logs(&rig.cluster).await.unwrap();
    let log = std::fs::read_to_string(rig.cluster.logs.join(format!("nodes/q-st-cr-1.{}/slurmd.log", old.id))).unwrap();
    assert!(log.contains("slurmd **** "), "{log}");
}
