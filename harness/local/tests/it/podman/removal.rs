//! Nothing of a run's is left, and nothing else is touched.

use std::time::Duration;

use shakedown_local::{Local, LocalSettings};
use shakedown_target::{Cause, Cleanup, Clusters, Removal, Resource, Role};

use crate::rig::{Rig, config, eventually, podman, queue};

fn cluster(rig: &Rig) -> Resource {
    Resource::Cluster { region: rig.region.clone(), name: rig.cluster.name.clone() }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_later_process_finds_a_cluster_by_its_tags_and_removes_it_only_for_its_own_run() {
    let rig = Rig::new().await;
    rig.create(&config(&[queue("q", 1, 1)])).await;
    rig.stack("vpc", &[]).await;
    let head = rig.nodes(Role::Head).await.remove(0);
    rig.on(&head, "sudo touch /home/roots; mkdir -p ~/a/b; chmod 0 ~/a").await;
    let (later, before) = (rig.later(), rig.inventory());
    assert_eq!(before.each_ref().map(Vec::len), [2, 1, 2]);
    let found = later.tagged(&rig.region).await.unwrap();
    assert_eq!(found.len(), 2);
    let found = found.iter().find(|found| found.resource == cluster(&rig)).unwrap();
    assert_eq!((&found.run, found.expires), (&rig.context.id, rig.context.expires));

    assert_eq!(later.remove(&cluster(&rig), "another-run").await, Ok(Removal::Gone));
    assert!(later.submit_cluster(&rig.spec(&config(&[queue("q", 0, 1)]))).await.is_err(), "the name is taken");
    assert_eq!(rig.inventory().map(|names| names.len()), [2, 1, 2]);
    assert_eq!(rig.on_head("srun hostname").await, "q-st-cr-1");

    for _ in 0..2 {
        let (cluster, run) = (cluster(&rig), &rig.context.id);
        let both = tokio::join!(later.remove(&cluster, run), rig.local.remove(&cluster, run));
        assert_eq!(both, (Ok(Removal::Gone), Ok(Removal::Gone)));
        assert_eq!(rig.inventory().map(|names| names.len()), [0, 0, 1]);
    }
    assert_eq!(rig.local.describe_cluster(&rig.cluster).await.unwrap_err().cause, Cause::Input);
    eventually(async || {
        let lines =
            std::fs::read_dir("/proc").unwrap().filter_map(|it| std::fs::read(it.ok()?.path().join("cmdline")).ok());
        let mut lines = lines.map(|line| String::from_utf8_lossy(&line).into_owned());
        lines.find(|line| line.contains(&head.id)).map_or(Ok(()), Err)
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cluster_is_removed_at_any_point_of_its_creation() {
    let rig = Rig::new().await;
    rig.local.prepare_clusters().await.unwrap();
    let spec = rig.spec(&config(&[queue("q", 2, 2)]));
    for milliseconds in [20, 150, 400, 900, 2000] {
        let create = async {
            rig.local.submit_cluster(&spec).await.unwrap();
            std::future::pending::<()>().await;
        };
        tokio::time::timeout(Duration::from_millis(milliseconds), create).await.unwrap_err();
        // As `clean` does, wait for the podman commands that were left running.
        rig.context.creation_lock().unwrap().lock().unwrap();
        rig.later().remove(&cluster(&rig), &rig.context.id).await.unwrap();
        tokio::time::sleep(Duration::from_millis(300)).await;
        assert_eq!(rig.inventory(), <[Vec<String>; 3]>::default(), "after {milliseconds} ms");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_image_of_ones_own_must_exist_and_one_that_cannot_boot_is_no_verdict() {
    let rig = Rig::new().await;
    let image = format!("localhost/{}", rig.context.id);
    let local = Local::new(rig.context.clone(), LocalSettings { image: Some(image.clone()), max_clusters: None });
    assert!(local.prepare_clusters().await.unwrap_err().summary.starts_with(&format!("podman has no image `{image}`")));

    let archive = rig.context.folder.join("empty.tar");
    std::fs::write(&archive, [0; 1024]).unwrap();
    assert!(podman(&["import", archive.to_str().unwrap(), &image]).status.success());
    local.submit_cluster(&rig.spec(&config(&[queue("q", 0, 1)]))).await.unwrap();
    let outcome = local.await_cluster(&rig.cluster).await;
    local.remove(&cluster(&rig), &rig.context.id).await.unwrap();
    assert!(podman(&["image", "rm", &image]).status.success());
    let fault = outcome.unwrap_err();
    assert_eq!((fault.cause, fault.summary.contains("/bin/bash")), (Cause::Infrastructure, true), "{fault:?}");
}
