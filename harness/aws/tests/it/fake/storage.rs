//! The fake's buckets, and its EFS and FSx file systems.

use serde_json::{Value, json};

use super::World;
use super::wire::{Answer, Call, refuse};

#[derive(Clone, Default)]
pub struct FileSystem {
    pub lustre: bool,
    /// When it, or on EFS its mount target, stops being created, and the state that it has from then on.
    pub ready: f64,
    pub state: &'static str,
    pub targets_go: Option<f64>,
}

impl World {
    pub(super) fn storage(&mut self, call: &Call) -> Answer {
        let now = self.now;
        if call.service == "s3" {
            if self.bucket_regions.get(call.bucket()).is_some_and(|region| *region != call.region) {
                return refuse(301, "PermanentRedirect", "The bucket must be addressed using the specified endpoint.");
            }
            let versions = self.buckets.get_mut(call.bucket()).unwrap();
            if ["PUT", "HEAD"].contains(&call.action.as_str()) {
                *versions += usize::from(call.action == "PUT");
                return Ok(json!({}));
            }
            if call.action == "POST" {
                *versions -= call.body.matches("<VersionId>").count();
                return Ok(json!({"DeleteResult": {}}));
            }
            let page: Vec<_> = (0..1000.min(*versions)).map(|n| json!({"Key": "log", "VersionId": n})).collect();
            let (markers, versions) = page.split_at(page.len() / 2);
            return Ok(json!({"ListVersionsResult": {"Version": versions, "DeleteMarker": markers}}));
        }
        let named = |id: &String| call.url.as_str().contains(&id[3..]) || call.body.contains(id);
        let found = self.file_systems.iter_mut().find(|(id, it)| named(id) && it.lustre == (call.service == "fsx"));
        let Some((id, system)) = found else { return refuse(404, "FileSystemNotFound", "It does not exist.") };
        if system.lustre {
            let lustre = json!({"MountName": "abcdefgh", "EfaEnabled": true});
            return Ok(json!({"FileSystems": [{
                "Lifecycle": if now < system.ready { "CREATING" } else { system.state },
                "FailureDetails": {"Message": "Its security group blocks port 988"},
                "DNSName": format!("{id}.fsx.example"), "LustreConfiguration": lustre,
            }]}));
        }
        if call.action == "DELETE" {
            system.targets_go.get_or_insert(now + 40.0);
            return Ok(json!({}));
        }
        if call.url.path().ends_with("file-systems") {
            return Ok(json!({"FileSystems": [{"LifeCycleState": "available"}]}));
        }
        let state = match system.targets_go {
            Some(at) => (now < at).then_some("deleting"),
            None => Some(if now < system.ready { "creating" } else { system.state }),
        };
        let target = |state| json!({"MountTargetId": id.replace("fs-", "fsmt-"), "LifeCycleState": state});
        Ok(json!({"MountTargets": state.into_iter().map(target).collect::<Value>()}))
    }
}
