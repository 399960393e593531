//! What the target in memory says, beyond what exists in it.

use std::sync::Arc;

use serde_json::json;
use shakedown_target::*;

use super::cloud::{Cloud, Seats};
use super::target::MemoryTarget;

const OUTPUTS: [&str; 7] =
    ["Id", "VpcId", "PublicRouteTableId", "PrivateRouteTableId", "PublicSubnetId", "PrivateSubnetId", "BucketName"];

#[derive(Clone, Copy, Debug)]
pub enum ClusterCall<'a> {
    Create(&'a ClusterSpec),
    Update(&'a ClusterSpec),
    Await,
    Describe,
}

/// By default, everything succeeds.
pub trait Replies: Send + Sync {
    fn zones(&self, region: &str) -> Vec<Zone> {
        [1, 2].map(|number| format!("{region}-az{number}")).map(|id| Zone { name: id.clone(), id }).into()
    }

    /// `plain` has its name and its zones.
    fn instance_type(&self, plain: InstanceType) -> Result<InstanceType> {
        Ok(plain)
    }

    /// Each output begins with its stack's name, by which the cloud knows what uses the stack.
    fn stack(&self, spec: &StackSpec) -> Result<Outputs, StackFailure> {
        // Only the subnets' stack names subnets, so that a VPC's outputs are not taken for them.
        let is_in_zone = spec.parameters.contains_key("AvailabilityZoneId");
        let keys = OUTPUTS.into_iter().filter(|key| key.contains("Subnet") == is_in_zone);
        Ok(keys.map(|key| (key.to_owned(), format!("{}/{key}", spec.name))).collect())
    }

    /// The cell that a cluster is for, and its instances, if the cloud is to check them against the seats.
    fn instances(&self, _cloud: &Cloud, _spec: &ClusterSpec) -> Option<(usize, Seats)> {
        None
    }

    fn cluster(&self, _call: ClusterCall<'_>) -> Result<ClusterAnswer> {
        Ok(ClusterAnswer::good(json!({ "clusterStatus": "CREATE_COMPLETE" })))
    }

    fn nodes(&self, cluster: &ClusterRef, role: Role) -> Result<Vec<Node>> {
        let route = Route { hops: vec![], proxy: None, key: cluster.key.clone() };
        let head = Node { name: "head".into(), id: cluster.name.clone(), queue: None, route };
        Ok(Vec::from_iter((role == Role::Head).then_some(head)))
    }

    fn object(&self, _body: &[u8]) -> Result<()> {
        Ok(())
    }

    fn removal(&self, _resource: &Resource) -> Result<()> {
        Ok(())
    }

    fn http(&self, request: &HttpRequest) -> Result<HttpResponse> {
        Err(Fault::new(Cause::Connection, format!("nothing answers at {}", request.url)))
    }

    fn shell(&self, _target: &MemoryTarget) -> Arc<dyn Shell> {
        unimplemented!("these replies are for a test that runs no command")
    }
}
