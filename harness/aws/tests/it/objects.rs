//! Objects in buckets, and their URLs.

use shakedown_target::{Cleanup, Objects, Resource};

use crate::credentials::under_role;
use crate::fake::Cloud;
use crate::*;

#[tokio::test(start_paused = true)]
async fn a_bucket_in_another_region_is_followed_there_once() {
    let cloud = Cloud::new();
    cloud.world().buckets.insert("far".into(), 0);
    cloud.world().bucket_regions.insert("far".into(), "eu-west-1");
    cloud.aws().head_object(REGION, "far", "key", None).await.unwrap();

    let aws = cloud.aws();
    let stored = aws.put_object(REGION, "far", "run/key", vec![1]).await.unwrap();
    assert_has(stored.https, &["%2Feu-west-1%2Fs3%2F"]);
    aws.remove(&Resource::Objects { region: REGION.into(), bucket: "far".into(), prefix: "run/".into() }, RUN)
        .await
        .unwrap();
    let world = cloud.world();
    assert_eq!((world.buckets["far"], world.calls.iter().filter(|call| call.region == REGION).count()), (0, 2));
}

#[tokio::test(start_paused = true)]
async fn a_url_that_a_role_signed_says_when_it_ends_and_can_be_signed_anew() {
    let cloud = Cloud::new();
    cloud.world().buckets.insert("near".into(), 0);
    assert_eq!(cloud.aws().put_object(REGION, "near", "key", vec![]).await.unwrap().https_lifetime, None);

    let (aws, _) = under_role(&cloud);
    let first = aws.put_object(REGION, "near", "key", vec![]).await.unwrap();
    assert_eq!(first.https_lifetime.unwrap().as_secs() / 60, 59);
    tokio::time::sleep(first.https_lifetime.unwrap()).await;
    let second = aws.presign(REGION, "near", "key").await.unwrap();
    assert_has(second.https, &["ROLEKEY0001"]);
}
