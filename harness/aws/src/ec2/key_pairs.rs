//! Key pairs. The private key never leaves the runner.

use aws_sdk_ec2::primitives::Blob;
use aws_sdk_ec2::types::{Filter, KeyPairInfo, ResourceType};
use shakedown_target::{RUN_TAG, Removal, Resource, Result, Tagged};
use std::sync::Arc;

use super::{filter, tags, tags_at_creation};
use crate::api::Api;
use crate::creations::Creations;

pub struct KeyPairClient {
    api: Arc<Api>,
    creations: Creations,
}

impl KeyPairClient {
    pub fn new(api: Arc<Api>) -> Self {
        Self { creations: Creations::new(&api.context), api }
    }

    pub async fn create_key_pair(&self, name: &str, public_key: &str) -> Result<()> {
        let request = (self.api.ec2().import_key_pair().key_name(name))
            .public_key_material(Blob::new(public_key))
            .tag_specifications(tags_at_creation(&self.api, ResourceType::KeyPair, name));
        let reply = self.api.call("ec2:ImportKeyPair", || request.clone().send()).await;
        let existing = async || Ok(self.find_key_pair(name).await?.map(|pair| tags(pair.tags())));
        self.creations.settle_named("key pair", name, reply.err(), "InvalidKeyPair.Duplicate", existing).await
    }

    pub async fn remove_key_pair(&self, name: &str, run: &str) -> Result<Removal> {
        let Some(pair) = self.find_key_pair(name).await? else { return Ok(Removal::Gone) };
        if let Some(spared) = self.creations.spared(name, &tags(pair.tags()), run) {
            return Ok(spared);
        }
        let deleted =
            self.api.call("ec2:DeleteKeyPair", || self.api.ec2().delete_key_pair().key_name(name).send()).await;
        deleted.map_err(|error| error.cannot(format_args!("delete key pair {name}")))?;
        self.creations.absent(name);
        Ok(Removal::Gone)
    }

    pub async fn tagged_key_pairs(&self) -> Result<Vec<Tagged>> {
        let tagged = |pair: KeyPairInfo| {
            let resource = Resource::KeyPair { region: self.api.region.clone(), name: pair.key_name()?.into() };
            tags(pair.tags()).tagged(resource, pair.create_time)
        };
        Ok(self.key_pairs(filter("tag-key", &[RUN_TAG])).await?.into_iter().filter_map(tagged).collect())
    }

    async fn find_key_pair(&self, name: &str) -> Result<Option<KeyPairInfo>> {
        let look = |_| async {
            Ok(self.key_pairs(filter("key-name", &[name])).await?.into_iter().find(|it| it.key_name() == Some(name)))
        };
        self.creations.find(name, look).await
    }

    async fn key_pairs(&self, filter: Filter) -> Result<Vec<KeyPairInfo>> {
        let send = || self.api.ec2().describe_key_pairs().filters(filter.clone()).send();
        let reply = self.api.call("ec2:DescribeKeyPairs", send).await;
        Ok(reply.map_err(|error| error.cannot("list the key pairs"))?.key_pairs.unwrap_or_default())
    }
}
