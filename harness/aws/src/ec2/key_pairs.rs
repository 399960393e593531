//! Key pairs. The private key never leaves the runner.

use aws_sdk_ec2::primitives::Blob;
use aws_sdk_ec2::types::{Filter, KeyPairInfo, ResourceType};
use shakedown_target::{RUN_TAG, Removal, Resource, Result, Tagged};

use super::{filter, tags};
use crate::ledger::Kind;
use crate::region::Region;

impl Region {
    pub async fn create_key_pair(&self, name: &str, public_key: &str) -> Result<()> {
        let request = (self.api.ec2().import_key_pair().key_name(name))
            .public_key_material(Blob::new(public_key))
            .tag_specifications(self.ec2_tags(ResourceType::KeyPair, name));
        if let Err(error) = self.api.call("ec2:ImportKeyPair", || request.clone().send()).await {
            // The reply to an earlier try may have been lost.
            let existing = if error.is("InvalidKeyPair.Duplicate") { self.find_key_pair(name).await? } else { None };
            if existing.is_none_or(|pair| tags(pair.tags()).run() != Some(&self.context.id)) {
                self.ledger.failed(Kind::KeyPair, name, &error);
                return Err(error.cannot(format_args!("create key pair {name}")));
            }
        }
        self.ledger.made(Kind::KeyPair, name, name);
        Ok(())
    }

    pub async fn remove_key_pair(&self, name: &str, run: &str) -> Result<Removal> {
        let Some(pair) = self.find_key_pair(name).await? else { return Ok(Removal::Gone) };
        if let Some(spared) = self.spared(Kind::KeyPair, name, &tags(pair.tags()), run) {
            return Ok(spared);
        }
        let deleted =
            self.api.call("ec2:DeleteKeyPair", || self.api.ec2().delete_key_pair().key_name(name).send()).await;
        deleted.map_err(|error| error.cannot(format_args!("delete key pair {name}")))?;
        self.ledger.absent(Kind::KeyPair, name);
        Ok(Removal::Gone)
    }

    pub async fn tagged_key_pairs(&self) -> Result<Vec<Tagged>> {
        let tagged = |pair: KeyPairInfo| {
            let resource = Resource::KeyPair { region: self.name.clone(), name: pair.key_name()?.into() };
            tags(pair.tags()).tagged(resource, pair.create_time)
        };
        Ok(self.key_pairs(filter("tag-key", &[RUN_TAG])).await?.into_iter().filter_map(tagged).collect())
    }

    async fn find_key_pair(&self, name: &str) -> Result<Option<KeyPairInfo>> {
        let look = |_| async {
            Ok(self.key_pairs(filter("key-name", &[name])).await?.into_iter().find(|it| it.key_name() == Some(name)))
        };
        self.ledger.find(Kind::KeyPair, name, look).await
    }

    async fn key_pairs(&self, filter: Filter) -> Result<Vec<KeyPairInfo>> {
        let send = || self.api.ec2().describe_key_pairs().filters(filter.clone()).send();
        let reply = self.api.call("ec2:DescribeKeyPairs", send).await;
        Ok(reply.map_err(|error| error.cannot("list the key pairs"))?.key_pairs.unwrap_or_default())
    }
}
