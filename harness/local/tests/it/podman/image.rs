//! scripts/test runs this first, to have the image built.

use shakedown_target::{Clusters, Stacks};

use crate::rig::Rig;

#[tokio::test(flavor = "multi_thread")]
async fn targets_that_need_the_image_at_once_all_get_one_with_slurm_and_no_keys() {
    let rig = Rig::new().await;
    let later = rig.later();
    assert_eq!(tokio::join!(rig.local.prepare_clusters(), later.prepare_clusters()), (Ok(()), Ok(())));
    let twin = "containers: {c: {run: 'slurmd -V; [[ ! -e /etc/munge/munge.key && ! -e /etc/ssh/ssh_host_rsa_key ]]'}}";
    let spec = rig.stack_spec("s", twin, &[]);
    rig.local.submit_stack(&spec).await.unwrap();
    rig.local.await_stack(&spec).await.unwrap();
}
