//! Credentials that are renewed before they expire, and when AWS refuses them.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use aws_credential_types::Credentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_credential_types::provider::{ProvideCredentials, future};
use aws_smithy_async::time::SharedTimeSource;
use futures::FutureExt;
use futures::future::BoxFuture;
use shakedown_target::{RunContext, Secrets};
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::error::causes;
use super::{Api, CallError, ErrorKind, Loader};
use crate::settings::Credential;

/// How long keys with no stated end are used, before their source is read again.
const UNDATED_KEYS_LIFETIME: Duration = Duration::from_secs(15 * 60);
/// Emulators take a word such as `test` for a key, and hiding that would garble every log.
const SHORTEST_KEY: usize = 8;

type Fetch = Box<dyn Fn() -> BoxFuture<'static, Result<Credentials, CallError>> + Send + Sync>;

#[derive(Clone)]
pub struct Keys(Arc<Inner>);

struct Inner {
    fetch: Fetch,
    secrets: Secrets,
    clock: SharedTimeSource,
    held: Mutex<Option<Held>>,
}

struct Held {
    keys: Credentials,
    renew: Instant,
}

impl Keys {
    /// Whatever the SDK's usual settings give.
    pub fn caller(loader: Loader, region: &str, clock: SharedTimeSource, secrets: Secrets) -> Self {
        let region = aws_config::Region::new(region.to_owned());
        let fetch = move || {
            // A chain reads the profile files only once, so only a new one sees keys that another program renewed.
            let loading = loader().region(region.clone()).load();
            async {
                let none =
                    || CallError::new(ErrorKind::Refused, "there are no AWS credentials: set AWS_PROFILE or keys");
                let chain = loading.await.credentials_provider().ok_or_else(none)?;
                chain.provide_credentials().await.map_err(|error| match error {
                    CredentialsError::CredentialsNotLoaded(_) => none(),
                    _ => CallError::new(ErrorKind::Lost, format!("cannot load AWS credentials: {}", causes(&error))),
                })
            }
            .boxed()
        };
        Self(Inner { fetch: Box::new(fetch), secrets, clock, held: None.into() }.into())
    }

    /// A role's, assumed with the keys of `caller`.
    pub fn role(caller: Arc<Api>, role: &Credential, context: &RunContext) -> Self {
        let mut config = aws_sdk_sts::config::Builder::from(&caller.config);
        if let Some(endpoint) = &role.sts_endpoint {
            config = config.endpoint_url(endpoint).region(aws_config::Region::new(role.sts_region()));
        }
        let request = (aws_sdk_sts::Client::from_conf(config.build()).assume_role())
            .role_arn(&role.role)
            .set_external_id(role.external_id.clone())
            .role_session_name(format!("shakedown-{}", context.id));
        let (clock, arn) = (caller.clock(), role.role.clone());
        let fetch = move || {
            let (caller, request, arn) = (caller.clone(), request.clone(), arn.clone());
            async move {
                // The call has had its retries, and its code must not be taken for the code of the call that needs it.
                let refused = |why: &dyn fmt::Display| CallError::new(ErrorKind::Refused, format!("as {arn}: {why}"));
                let reply = caller.call("sts:AssumeRole", || request.clone().send()).await.map_err(|e| refused(&e))?;
                let keys = reply.credentials.ok_or_else(|| refused(&"STS gave no keys"))?;
                let ends = SystemTime::try_from(keys.expiration).ok();
                Ok(Credentials::new(keys.access_key_id, keys.secret_access_key, Some(keys.session_token), ends, "role"))
            }
            .boxed()
        };
        Self(Inner { fetch: Box::new(fetch), secrets: context.secrets.clone(), clock, held: None.into() }.into())
    }

    /// Keys that have at least half of their life before them, unless their source is failing.
    pub async fn current(&self) -> Result<Credentials, CallError> {
        let mut held = self.0.held.lock().await;
        if let Some(held) = held.as_ref().filter(|held| held.renew > Instant::now()) {
            return Ok(held.keys.clone());
        }
        let keys = match ((self.0.fetch)().await, held.as_ref()) {
            (Ok(keys), _) => keys,
            (Err(error), Some(old)) if !self.life(&old.keys).is_zero() => {
                tracing::warn!("cannot renew the AWS credentials yet: {error}");
                old.keys.clone()
            }
            (Err(error), _) => return Err(error),
        };
        let parts = [keys.access_key_id(), keys.secret_access_key(), keys.session_token().unwrap_or_default()];
        parts.into_iter().filter(|part| part.len() >= SHORTEST_KEY).for_each(|part| self.0.secrets.add(part));
        let renew = Instant::now() + Duration::from_secs(1).max(self.life(&keys) / 2);
        Ok(held.insert(Held { keys, renew }).keys.clone())
    }

    /// Has `refused` replaced at its next use, unless another call has seen to that.
    pub async fn forget(&self, refused: &Credentials) {
        self.0.held.lock().await.take_if(|held| held.keys == *refused);
    }

    fn life(&self, keys: &Credentials) -> Duration {
        keys.expiry()
            .map_or(2 * UNDATED_KEYS_LIFETIME, |end| end.duration_since(self.0.clock.now()).unwrap_or_default())
    }
}

impl ProvideCredentials for Keys {
    fn provide_credentials<'a>(&'a self) -> future::ProvideCredentials<'a>
    where
        Self: 'a,
    {
        future::ProvideCredentials::new(async { self.current().await.map_err(CredentialsError::provider_error) })
    }
}

impl fmt::Debug for Keys {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Keys")
    }
}
