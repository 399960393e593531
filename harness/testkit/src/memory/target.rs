//! The cloud as one process reaches it. Its calls die with the process.

use std::collections::BTreeMap;
use std::future::pending;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use serde_json::{Value, json};
use shakedown_target::*;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::cloud::{Call, Cloud, FOREIGN, Luck, Op, START, Seats, State, Thing, ThingKind, name_of};
use super::replies::{ClusterCall, Replies};

#[derive(Clone)]
pub struct MemoryTarget {
    pub cloud: Cloud,
    pub run: String,
    /// False for `clean`.
    pub live: bool,
    pub killed: CancellationToken,
    expires: Timestamp,
    replies: Arc<dyn Replies>,
}

impl MemoryTarget {
    pub fn new(cloud: &Cloud, context: &RunContext, replies: Arc<dyn Replies>) -> Self {
        let (run, expires) = (context.id.clone(), context.expires);
        Self { cloud: cloud.clone(), run, live: true, killed: CancellationToken::new(), expires, replies }
    }

    /// It goes by the name `aws`.
    pub fn into_target(self) -> Target {
        let all = Arc::new(self);
        Target::of(TargetKind::Aws, all.clone(), Some(all))
    }

    /// The effect comes at the end of the call, and also if the caller is no longer there.
    pub async fn call<T: Send + 'static>(
        &self,
        op: Op,
        what: String,
        effect: impl FnOnce(&mut State, &str) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.while_alive().await;
        let luck = {
            let state = &mut *self.cloud.state();
            let call = Call { op, what: what.clone(), at: state.elapsed() };
            state.calls.push(call.clone());
            let luck = (state.weather)(&call);
            state.change_failed |= op == Op::Modify && !matches!(luck, Luck::Usual | Luck::Slow(_));
            luck
        };
        assert!(!matches!(luck, Luck::Panic), "a bug in the target");
        let seconds = match op {
            _ if !self.cloud.state().takes_time => 0,
            Op::Await => 240,
            Op::Remove if what.starts_with("stack") || what.starts_with("cluster") => 120,
            Op::Command if what.contains("check") => 300,
            _ => 1,
        };
        let time = Duration::from_secs(seconds) + if let Luck::Slow(more) = luck { more } else { Duration::ZERO };
        if let Luck::Refused(cause) = luck {
            sleep(time).await;
            return Err(Fault::new(cause, format!("{what} was refused")));
        }
        // A command dies with its caller, so what it makes cannot appear after that.
        let before = if op == Op::Create && what.starts_with("image") { Duration::ZERO } else { time };
        let (cloud, run) = (self.cloud.clone(), self.run.clone());
        let effect = tokio::spawn(async move {
            sleep(before).await;
            let result = effect(&mut cloud.state(), &run);
            sleep(time - before).await;
            result
        });
        let result = effect.await.unwrap();
        self.outlast_the_outage().await;
        self.while_alive().await;
        match luck {
            Luck::ReplyLost => Err(Fault::cannot(format_args!("{op:?} {what}"), "the reply was lost")),
            Luck::Silence => pending().await,
            _ => result,
        }
    }

    fn rest_of_the_outage(&self) -> Option<Duration> {
        let state = self.cloud.state();
        state.outage.contains(&state.elapsed()).then(|| state.outage.end - state.elapsed())
    }

    pub async fn outlast_the_outage(&self) {
        if let Some(rest) = self.rest_of_the_outage() {
            sleep(rest).await;
        }
    }

    pub async fn while_alive(&self) {
        if self.killed.is_cancelled() {
            pending().await
        }
    }

    async fn look<T: Send + 'static>(&self, what: &str, look: impl FnOnce(&State) -> T + Send + 'static) -> Result<T> {
        self.call(Op::Look, what.into(), |state, _| Ok(look(state))).await
    }

    pub async fn create(&self, what: String, region: &str, name: &str, kind: ThingKind, uses: &str) -> Result<()> {
        self.while_alive().await;
        self.cloud.state().check_intent(&self.run, name);
        let thing = Thing { expires: self.expires, ..self.cloud.state().thing(&self.run, region, name, kind, uses) };
        let created = self.call(Op::Create, what, move |state, _| {
            state.create(Thing { created: state.elapsed(), ..thing });
            Ok(())
        });
        created.await.inspect_err(|fault| self.doubt(name, fault))
    }

    async fn come_up(&self, what: String, name: &str) -> Result<()> {
        let thing = name.to_owned();
        let up = self.call(Op::Await, what, move |state, _| {
            state.find(&thing).map(|thing| thing.ready = true).ok_or_else(|| Fault::cannot("wait", "it is gone"))
        });
        up.await.inspect_err(|fault| self.doubt(name, fault))
    }

    fn stored(&self, bucket: &str, key: &str) -> StoredObject {
        // Loopback, since a configuration that holds it may go on to the real `pcluster`.
        let (url, https_lifetime) = (format!("https://127.0.0.1:1/{bucket}/{key}"), self.cloud.state().url_lifetime);
        StoredObject {
            s3: format!("s3://{bucket}/{key}"),
            https: format!("{url}?X-Amz-Expires=1&a=b"),
            url,
            https_lifetime,
        }
    }

    fn doubt(&self, name: &str, fault: &Fault) {
        if let Some(thing) = self.cloud.state().find(name) {
            thing.doubted = fault.cause != Cause::Stack;
        }
    }

    pub async fn destroy(&self, what: String, name: &str, run: &str) -> Result<Removal> {
        self.while_alive().await;
        self.cloud.state().check_removal(run, name);
        let (name, run, live) = (name.to_owned(), run.to_owned(), self.live);
        self.call(Op::Remove, what, move |state, _| state.remove(&run, &name, live)).await
    }
}

/// The weather does not know whose a stack is.
fn failure_of(spec: &StackSpec, fault: Fault) -> StackFailure {
    match fault.cause {
        Cause::Stack => StackFailure::refused(spec.subject, &spec.name, fault.summary),
        _ => fault.into(),
    }
}

/// A refusal is an answer, and any other fault means that there was none.
fn answer(result: Result<()>, good: impl FnOnce() -> Result<ClusterAnswer>) -> Result<ClusterAnswer> {
    match result {
        Ok(()) => good(),
        Err(fault) if !matches!(fault.cause, Cause::Cluster | Cause::Capacity | Cause::Quota) => Err(fault),
        Err(fault) => Ok(ClusterAnswer { fault: Some(fault), ..ClusterAnswer::good(json!({})) }),
    }
}

fn absent(name: &str) -> Fault {
    Fault::new(Cause::Input, format!("{name} does not exist"))
}

fn prefix_of(key: &str) -> &str {
    key.split_inclusive('/').next().unwrap_or_default()
}

#[async_trait]
impl Account for MemoryTarget {
    async fn account(&self, _: &str) -> Result<Option<String>> {
        self.look("account", |state| Some(state.account.clone())).await
    }

    async fn outage(&self, _: &str) -> Option<String> {
        self.rest_of_the_outage().map(|_| "the cloud does not answer".into())
    }
}

#[async_trait]
impl Catalogue for MemoryTarget {
    async fn zones(&self, region: &str) -> Result<Vec<Zone>> {
        self.look("zones", |_| ()).await.map(|()| self.replies.zones(region))
    }

    async fn instance_type(&self, region: &str, name: &str) -> Result<Option<InstanceType>> {
        let offers = |zone: &String| !self.cloud.state().not_offered.contains(&(name.into(), zone.clone()));
        let zones = self.replies.zones(region).into_iter().map(|zone| zone.id).filter(offers).collect();
        self.replies.instance_type(InstanceType { name: name.into(), zones, ..InstanceType::default() }).map(Some)
    }
}

#[async_trait]
impl Stacks for MemoryTarget {
    async fn submit_stack(&self, spec: &StackSpec) -> Result<(), StackFailure> {
        let StackSpec { region, name, template, parameters, subject, .. } = spec;
        let source = match template {
            TemplateSource::Text { path, .. } => path.display().to_string(),
            TemplateSource::Url(url) => url.clone(),
        };
        let identity = (*subject == Subject::SharedStack).then(|| format!("{region} {source} {parameters:?}"));
        let kind = ThingKind::Stack { identity, zone: parameters.get("AvailabilityZoneId").cloned() };
        let created = self.create(format!("stack {name}"), region, name, kind, &format!("{parameters:?}")).await;
        created.map_err(|fault| failure_of(spec, fault))
    }

    async fn await_stack(&self, spec: &StackSpec) -> Result<Outputs, StackFailure> {
        self.come_up(format!("stack {}", spec.name), &spec.name).await.map_err(|fault| failure_of(spec, fault))?;
        let outputs = self.replies.stack(spec)?;
        self.cloud.state().find(&spec.name).into_iter().for_each(|stack| stack.contents.clone_from(&outputs));
        Ok(outputs)
    }

    async fn update_stack(&self, spec: &StackSpec) -> Result<Outputs, StackFailure> {
        self.await_stack(spec).await
    }

    async fn stack_resources(&self, _: &str, _: &str) -> Result<StackResources> {
        Ok(Default::default())
    }

    async fn existing_stack(&self, _: &str, name: &str) -> Result<Outputs> {
        self.cloud.state().find(name).map(|stack| stack.contents.clone()).ok_or_else(|| absent(name))
    }
}

#[async_trait]
impl Clusters for MemoryTarget {
    async fn prepare_clusters(&self) -> Result<()> {
        Ok(())
    }

    async fn submit_cluster(&self, spec: &ClusterSpec) -> Result<ClusterAnswer> {
        let (ClusterRef { region, name, .. }, instances) = (&spec.cluster, self.replies.instances(&self.cloud, spec));
        let what = format!("cluster {name} in {}", instances.as_ref().map_or(region, |(_, seats)| &seats.zone));
        let created = self.create(what, region, name, ThingKind::Cluster(instances), &spec.config.to_string()).await;
        answer(created, || self.replies.cluster(ClusterCall::Create(spec)))
    }

    async fn submit_cluster_update(&self, spec: &ClusterSpec) -> Result<ClusterAnswer> {
        let name = spec.cluster.name.clone();
        let update = self.call(Op::Create, format!("cluster update of {name}"), move |state, _| {
            let exists = state.find(&name).is_some();
            state.promise(exists, || format!("the removal of {name} overtook its update"));
            Ok(())
        });
        answer(update.await, || self.replies.cluster(ClusterCall::Update(spec)))
    }

    async fn await_cluster(&self, cluster: &ClusterRef) -> Result<ClusterAnswer> {
        let up = self.come_up(format!("cluster {}", cluster.name), &cluster.name).await;
        answer(up, || self.replies.cluster(ClusterCall::Await))
    }

    async fn describe_cluster(&self, cluster: &ClusterRef) -> Result<Value> {
        self.cloud.state().find(&cluster.name).ok_or_else(|| absent(&cluster.name))?;
        Ok(self.replies.cluster(ClusterCall::Describe)?.json)
    }

    async fn nodes(&self, cluster: &ClusterRef, role: Role) -> Result<Vec<Node>> {
        self.look("nodes", |_| ()).await?;
        self.replies.nodes(cluster, role)
    }

    async fn export_cluster_logs(&self, _: &ClusterRef) -> Result<()> {
        self.look("logs", |_| ()).await
    }
}

#[async_trait]
impl Objects for MemoryTarget {
    async fn put_object(&self, region: &str, bucket: &str, key: &str, body: Vec<u8>) -> Result<StoredObject> {
        self.replies.object(&body)?;
        if self.cloud.state().find(prefix_of(key)).is_none() {
            self.create(format!("object {key}"), region, prefix_of(key), ThingKind::Objects, bucket).await?;
        }
        self.cloud.state().find(prefix_of(key)).and_then(|objects| objects.contents.insert(key.into(), String::new()));
        Ok(self.stored(bucket, key))
    }

    async fn presign(&self, _: &str, bucket: &str, key: &str) -> Result<StoredObject> {
        self.look("signature", |_| ()).await.map(|()| self.stored(bucket, key))
    }

    async fn head_object(&self, _: &str, _: &str, key: &str, _: Option<&str>) -> Result<()> {
        let exists = self.cloud.state().find(prefix_of(key)).is_some_and(|objects| objects.contents.contains_key(key));
        exists.then_some(()).ok_or_else(|| absent(key))
    }
}

#[async_trait]
impl NodeAccess for MemoryTarget {
    fn shell(&self, _: &Path) -> Arc<dyn Shell> {
        self.replies.shell(self)
    }

    async fn create_key_pair(&self, region: &str, name: &str, _: &str) -> Result<()> {
        self.create(format!("key pair {name}"), region, name, ThingKind::Key, "").await
    }

    async fn ssh_allowed_cidr(&self) -> Result<String> {
        Ok("192.0.2.1/32".into())
    }
}

#[async_trait]
impl Runner for MemoryTarget {
    async fn runner_env(&self, _: &str) -> Result<BTreeMap<String, String>> {
        Ok(BTreeMap::new())
    }

    async fn http(&self, request: &HttpRequest) -> Result<HttpResponse> {
        self.replies.http(request)
    }
}

#[async_trait]
impl Reservations for MemoryTarget {
    async fn create_placement_group(&self, region: &str, name: &str) -> Result<()> {
        self.create(format!("placement group {name}"), region, name, ThingKind::Group, "").await
    }

    async fn reserve(&self, spec: &ReservationSpec) -> Result<String> {
        let ReservationSpec { region, name, zone, instance_type, platform, count, until, placement_group } =
            spec.clone();
        let what = format!("reservation {name} of {count} {instance_type} in {zone}");
        let kind = ThingKind::Reservation {
            seats: Seats { zone, class: Seats::class(&instance_type, platform), count },
            until,
        };
        self.create(what, &region, &name, kind, &placement_group.unwrap_or_default()).await.map(|()| name)
    }

    async fn modify_reservation(&self, _: &str, id: &str, count: u32, until: Timestamp) -> Result<()> {
        let name = id.to_owned();
        self.call(Op::Modify, format!("{id} to {count}"), move |state, run| state.modify(run, &name, count, until))
            .await
    }

    async fn capacity_blocks(&self, _: &str, _: &str) -> Result<Vec<Block>> {
        self.look("blocks", |state| {
            let free = |block: &Block| Block {
                available: block.available.saturating_sub(state.inside(block)),
                ..block.clone()
            };
            state.blocks.iter().map(free).collect()
        })
        .await
    }
}

#[async_trait]
impl Cleanup for MemoryTarget {
    async fn remove(&self, resource: &Resource, run: &str) -> Result<Removal> {
        self.replies.removal(resource)?;
        self.destroy(resource.to_string(), name_of(resource), run).await
    }

    fn finds_suffixed_stacks(&self) -> bool {
        true
    }

    async fn tagged(&self, region: &str) -> Result<Vec<Tagged>> {
        let state = self.cloud.state();
        let tagged = |thing: &Thing| {
            let (region, name) = (thing.region.clone(), thing.name.clone());
            let resource = match thing.kind.clone() {
                ThingKind::Stack { .. } => Resource::Stack { region, name },
                ThingKind::Cluster(_) => Resource::Cluster { region, name },
                ThingKind::Reservation { seats: Seats { zone, class, count }, .. } => {
                    let instance_type = class.split(' ').next()?.to_owned();
                    Resource::Reservation { region, name, zone, instance_type, count }
                }
                ThingKind::Group => Resource::PlacementGroup { region, name },
                ThingKind::Key => Resource::KeyPair { region, name },
                ThingKind::Objects | ThingKind::Image => return None,
            };
            Some(Tagged {
                resource,
                run: thing.owner.clone(),
                expires: thing.expires,
                created: START + thing.created,
                protected: thing.protected,
            })
        };
        let here = state.things.iter().filter(|thing| thing.region == region && thing.gone.is_none());
        Ok(here.filter(|thing| thing.owner != FOREIGN).filter_map(tagged).collect())
    }
}
