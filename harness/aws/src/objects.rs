//! Objects in S3.

use std::collections::HashMap;
use std::error::Error;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use aws_sdk_s3::Client;
use aws_sdk_s3::presigning::PresigningConfig;
use aws_sdk_s3::primitives::SdkBody;
use aws_sdk_s3::types::{Delete, ObjectIdentifier};
use aws_smithy_runtime_api::client::orchestrator::HttpResponse;
use aws_smithy_runtime_api::client::result::SdkError;
use aws_smithy_types::error::metadata::ProvideErrorMetadata;
use parking_lot::Mutex;
use shakedown_target::{Cause, Fault, Phase, Problem, Removal, Result, StoredObject};

use crate::api::Api;
use crate::api::{CallError, ErrorKind, causes};

const HOUR: Duration = Duration::from_secs(3600);
const LONGEST_SIGNATURE: Duration = Duration::from_secs(7 * 24 * 3600);

pub struct ObjectClient {
    api: Arc<Api>,
    /// The regions of the buckets that turned out to be elsewhere.
    elsewhere: Mutex<HashMap<String, String>>,
}

impl ObjectClient {
    pub fn new(api: Arc<Api>) -> Self {
        Self { api, elsewhere: Mutex::default() }
    }

    pub async fn put_object(&self, bucket: &str, key: &str, body: Vec<u8>) -> Result<StoredObject> {
        let body = SdkBody::from(body);
        let send = |s3: Client| {
            let body = body.try_clone().expect("a body in memory can be sent again");
            s3.put_object().bucket(bucket).key(key).body(body.into()).send()
        };
        let put = self.call("s3:PutObject", bucket, send).await;
        put.map_err(|error| error.cannot(format_args!("write s3://{bucket}/{key}")))?;
        self.presign(bucket, key).await
    }

    pub async fn presign(&self, bucket: &str, key: &str) -> Result<StoredObject> {
        let (s3, now) = (format!("s3://{bucket}/{key}"), self.api.clock().now());
        let life = SystemTime::try_from(self.api.context.expires)
            .map_or(LONGEST_SIGNATURE, |end| end.duration_since(now).unwrap_or_default());
        let keys = self.api.keys.current().await.map_err(|error| error.cannot(format_args!("presign {s3}")))?;
        // A session's keys in the environment do not say when they end. An hour is the usual length.
        let session_left = keys.expiry().map(|end| end.duration_since(now).unwrap_or_default());
        let https_lifetime = session_left.or(keys.session_token().map(|_| HOUR / 2)).filter(|left| *left < life);

        let config = PresigningConfig::builder().start_time(now).expires_in(life.clamp(HOUR, LONGEST_SIGNATURE));
        let config = config.build().expect("its life is within the limit");
        let request = self.api.s3(&self.region_of(bucket)).get_object().bucket(bucket).key(key).presigned(config).await;
        let request = request.map_err(|error| Fault::cannot(format_args!("presign {s3}"), causes(&error)))?;
        let https = request.uri();
        let url = https.split_once('?').map_or(https, |(url, _)| url).into();
        Ok(StoredObject { s3, url, https: https.into(), https_lifetime })
    }

    /// The fault's cause is `Connection` where asking again may help, and `Input` where S3 said no.
    pub async fn head_object(&self, bucket: &str, key: &str, owner: Option<&str>) -> Result<()> {
        let send = |s3: Client| {
            s3.head_object().bucket(bucket).key(key).set_expected_bucket_owner(owner.map(Into::into)).send()
        };
        self.call("s3:GetObject", bucket, send).await.map(drop).map_err(|error| {
            let problem = if error.kind == ErrorKind::Refused { Problem::BadScenario } else { Problem::NoAnswer };
            Phase::Connecting.fault(problem, format!("cannot read s3://{bucket}/{key}: {error}"))
        })
    }

    pub async fn remove_objects(&self, bucket: &str, prefix: &str) -> Result<Removal> {
        if prefix.is_empty() {
            return Err(Fault::new(Cause::Input, format!("cannot remove all of s3://{bucket}: it is not the run's")));
        }
        self.delete_objects(bucket, prefix).await.map(|()| Removal::Gone)
    }

    /// Deletes every version and delete marker below `prefix`.
    pub async fn delete_objects(&self, bucket: &str, prefix: &str) -> Result<()> {
        let action = format!("empty s3://{bucket}/{prefix}");
        // Each round lists from the start, since the page before is gone.
        loop {
            let objects = self.first_versions(bucket, prefix).await.map_err(|error| error.cannot(&action))?;
            if objects.is_empty() {
                return Ok(());
            }
            let delete = Delete::builder().set_objects(Some(objects)).quiet(true).build().expect("it has objects");
            let send = |s3: Client| s3.delete_objects().bucket(bucket).delete(delete.clone()).send();
            let reply = self.call("s3:DeleteObject", bucket, send).await.map_err(|error| error.cannot(&action))?;
            let passing = |code| matches!(code, Some("InternalError" | "SlowDown"));
            if let Some(error) = reply.errors().iter().find(|error| !passing(error.code())) {
                let why = format!("{}: {}", error.key().unwrap_or_default(), error.message().unwrap_or_default());
                return Err(Fault::cannot(action, why));
            }
        }
    }

    /// At most 1,000, which is also the most that one request deletes.
    async fn first_versions(&self, bucket: &str, prefix: &str) -> Result<Vec<ObjectIdentifier>, CallError> {
        let send = |s3: Client| s3.list_object_versions().bucket(bucket).prefix(prefix).send();
        let page = match self.call("s3:ListBucketVersions", bucket, send).await {
            Err(error) if error.is("NoSuchBucket") => return Ok(vec![]),
            page => page?,
        };
        let versions = page.versions.into_iter().flatten().map(|version| (version.key, version.version_id));
        let markers = page.delete_markers.into_iter().flatten().map(|marker| (marker.key, marker.version_id));
        let identify = |(key, version)| ObjectIdentifier::builder().set_key(key).set_version_id(version).build().ok();
        Ok(versions.chain(markers).filter_map(identify).take(1000).collect())
    }

    /// Unlike boto3, the SDK does not follow S3 to the region of a bucket.
    async fn call<T, E, F>(
        &self,
        action: &'static str,
        bucket: &str,
        send: impl Fn(Client) -> F,
    ) -> Result<T, CallError>
    where
        F: Future<Output = Result<T, SdkError<E, HttpResponse>>>,
        E: ProvideErrorMetadata + Error + 'static,
    {
        let asked = self.region_of(bucket);
        match self.api.call(action, || send(self.api.s3(&asked))).await {
            Err(CallError { bucket_region: Some(region), .. }) if region != asked => {
                self.elsewhere.lock().insert(bucket.into(), region.clone());
                self.api.call(action, || send(self.api.s3(&region))).await
            }
            result => result,
        }
    }

    fn region_of(&self, bucket: &str) -> String {
        self.elsewhere.lock().get(bucket).unwrap_or(&self.api.region).clone()
    }
}
