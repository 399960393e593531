//! What the engine relies on, as checks that every target and every fake must pass. Each covers one part.

use std::time::Duration;

use jiff::Timestamp;
use shakedown_journal::Outcome;
use shakedown_suite::Platform;
use shakedown_target::*;

/// An id that no target under test has as its run's.
const OTHER_RUN: &str = "20270101-000000-others";

pub struct Conformance {
    pub target: Target,
    /// The one that the target was opened with.
    pub context: RunContext,
    pub region: String,
}

impl Conformance {
    pub async fn catalogue(&self) {
        let (catalogue, region) = (&self.target.catalogue, &self.region);
        let zones = catalogue.zones(region).await.unwrap();
        assert!(zones.len() >= 2 && zones.is_sorted_by_key(|zone| &zone.id), "{zones:?}");
        assert_eq!(catalogue.zone(region, &zones[1].id).await, Ok(Some((1, zones[1].clone()))));
        let offered = catalogue.instance_type(region, "c5.xlarge").await.unwrap().unwrap();
        assert_eq!(offered.name, "c5.xlarge");
        assert!(!offered.zones.is_empty() && offered.zones.iter().all(|id| zones.iter().any(|zone| zone.id == *id)));
        assert_eq!(self.target.account.outage(region).await, None);
    }

    /// `template` makes a stack named `good` with the output `Id`.
    pub async fn stacks(&self, template: &str) {
        let (stacks, spec) = (&self.target.stacks, self.stack("good", template));
        let exists = async || stacks.existing_stack(&self.region, "good").await;
        assert_eq!(exists().await.unwrap_err().outcome(), Outcome::Error);
        let outputs = self.create(&spec).await.unwrap();
        assert!(outputs.contains_key("Id"), "{outputs:?}");
        assert_eq!(exists().await.as_ref(), Ok(&outputs));
        match stacks.update_stack(&spec).await {
            Ok(updated) => assert_eq!(updated, outputs, "an update that changes nothing"),
            Err(failure) => assert_eq!(failure.fault.cause, Cause::Lacking, "{failure:?}"),
        }
        self.is_found_and_removed(Resource::Stack { region: self.region.clone(), name: spec.name }).await;
        assert_eq!(exists().await.unwrap_err().outcome(), Outcome::Error);
    }

    /// `template` makes a stack named `bad` that fails by its own fault.
    pub async fn failing_stacks(&self, template: &str) {
        let failure = self.create(&self.stack("bad", template)).await.unwrap_err();
        assert_eq!(failure.fault.cause, Cause::Stack, "{failure:?}");
        let reason = failure.root.expect("a stack that failed has a root cause").reason;
        assert!(!reason.is_empty() && failure.fault.summary.contains(&reason), "{reason}: {}", failure.fault);
        assert_eq!(
            self.remove(&Resource::Stack { region: self.region.clone(), name: "bad".into() }).await,
            Removal::Gone
        );
        assert_eq!(self.tagged().await, []);
    }

    /// `template` makes a stack named `files` with the output `BucketName`.
    pub async fn objects(&self, template: &str) {
        let (objects, region) = (&self.target.objects, &self.region);
        let bucket = self.create(&self.stack("files", template)).await.unwrap()["BucketName"].clone();
        let exists = async |key| objects.head_object(region, &bucket, key, None).await.is_ok();
        for key in ["a/one", "a/one", "a/deep/two", "ab/three"] {
            let stored = objects.put_object(region, &bucket, key, b"text".into()).await.unwrap();
            assert_eq!(stored.s3, format!("s3://{bucket}/{key}"));
        }
        assert_eq!([exists("a/one").await, exists("a/deep/two").await, exists("a/none").await], [true, true, false]);
        let below =
            |prefix: &str| Resource::Objects { region: region.clone(), bucket: bucket.clone(), prefix: prefix.into() };
        assert_eq!(self.remove(&below("a/")).await, Removal::Gone);
        assert_eq!([exists("a/one").await, exists("a/deep/two").await, exists("ab/three").await], [false, false, true]);
        assert_eq!(self.remove(&below("ab/")).await, Removal::Gone);
        assert_eq!(self.remove(&Resource::Stack { region: region.clone(), name: "files".into() }).await, Removal::Gone);
        assert_eq!(self.remove(&below("a/")).await, Removal::Gone, "objects whose bucket is gone");
    }

    pub async fn key_pairs(&self, public_key: &str) {
        self.target.access.create_key_pair(&self.region, "pair", public_key).await.unwrap();
        let pair = Resource::KeyPair { region: self.region.clone(), name: "pair".into() };
        assert_eq!([self.remove(&pair).await, self.remove(&pair).await], [Removal::Gone; 2]);
        assert_eq!(self.tagged().await, []);
    }

    /// `now` is the target's own time.
    pub async fn reservations(&self, zone: &str, now: Timestamp) {
        let (reservations, region) = (self.target.reservations.as_ref().unwrap(), &self.region);
        reservations.create_placement_group(region, "group").await.unwrap();
        let (name, zone, instance_type) = ("seats".to_owned(), zone.to_owned(), "c5.xlarge".to_owned());
        let spec = ReservationSpec {
            region: region.clone(),
            name: name.clone(),
            zone: zone.clone(),
            instance_type: instance_type.clone(),
            platform: Platform::Linux,
            count: 2,
            until: now + Duration::from_hours(1),
            placement_group: Some("group".into()),
        };
        let id = reservations.reserve(&spec).await.unwrap();
        reservations.modify_reservation(region, &id, 3, now + Duration::from_hours(2)).await.unwrap();
        let grown = Resource::Reservation { region: region.clone(), name, zone, instance_type, count: 3 };
        self.is_found_and_removed(grown).await;
        reservations.modify_reservation(region, &id, 1, spec.until).await.expect_err("it is cancelled");
        self.is_found_and_removed(Resource::PlacementGroup { region: region.clone(), name: "group".into() }).await;
    }

    /// `spec` has the run's tags, and no login nodes.
    pub async fn clusters(&self, spec: &ClusterSpec, format: &dyn ClusterFormat) {
        let (clusters, cluster) = (&self.target.clusters, &spec.cluster);
        clusters.describe_cluster(cluster).await.expect_err("it does not exist yet");
        assert_eq!(clusters.submit_cluster(spec).await.unwrap().fault, None);
        let answer = clusters.await_cluster(cluster).await.unwrap();
        assert_eq!((answer.fault, format.status(&answer.json)), (None, ClusterStatus::Created));
        assert_eq!(format.status(&clusters.describe_cluster(cluster).await.unwrap()), ClusterStatus::Created);
        let heads = clusters.nodes(cluster, Role::Head).await.unwrap();
        assert!(matches!(&heads[..], [head] if head.route.key == cluster.key && head.queue.is_none()), "{heads:?}");
        assert_eq!(clusters.nodes(cluster, Role::Login).await.unwrap(), []);
        self.is_found_and_removed(Resource::Cluster { region: cluster.region.clone(), name: cluster.name.clone() })
            .await;
        clusters.describe_cluster(cluster).await.expect_err("it is gone");
    }

    /// Its tags lead to it, another run cannot remove it, and its own can, any number of times.
    async fn is_found_and_removed(&self, resource: Resource) {
        assert_eq!(self.target.cleanup.remove(&resource, OTHER_RUN).await, Ok(Removal::Gone));
        let all = self.target.cleanup.tagged(&self.region).await.unwrap();
        let found = all.iter().find(|tagged| tagged.resource == resource);
        let tags = found.map(|tagged| (&tagged.run, tagged.expires, tagged.protected));
        assert_eq!(tags, Some((&self.context.id, self.context.expires, false)), "{resource} in {all:?}");
        assert_eq!([self.remove(&resource).await, self.remove(&resource).await], [Removal::Gone; 2]);
        assert!(!self.tagged().await.contains(&resource), "{resource} is still there");
    }

    fn stack(&self, name: &str, template: &str) -> StackSpec {
        let template = TemplateSource::Text { path: "template.yaml".into(), body: template.into() };
        StackSpec {
            region: self.region.clone(),
            name: name.into(),
            template,
            parameters: [].into(),
            subject: Subject::Stack,
            placeholders: vec![],
            tags: Default::default(),
            role: None,
        }
    }

    async fn create(&self, spec: &StackSpec) -> Result<Outputs, StackFailure> {
        self.target.stacks.submit_stack(spec).await?;
        self.target.stacks.await_stack(spec).await
    }

    async fn remove(&self, resource: &Resource) -> Removal {
        self.target.cleanup.remove(resource, &self.context.id).await.unwrap()
    }

    async fn tagged(&self) -> Vec<Resource> {
        self.target.cleanup.tagged(&self.region).await.unwrap().into_iter().map(|tagged| tagged.resource).collect()
    }
}
