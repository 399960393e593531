//! scripts/test runs this first, to have the image built and the packages installed.

use super::{REGION, Rig};

#[tokio::test(flavor = "multi_thread")]
async fn targets_that_need_the_tools_at_once_both_get_them() {
    let (rig, other) = (Rig::new(), Rig::new());
    assert_eq!(
        tokio::join!(rig.emulation().start_emulator(), other.target.clusters.prepare_clusters()),
        (Ok(()), Ok(()))
    );
    assert_eq!(rig.target.catalogue.zones(REGION).await.unwrap().len(), 6);
}
