//! The way to AWS for one region and one identity. Every call goes through [`Api::call`].

mod error;
mod keys;
mod limit;
mod sandboxed;

use std::collections::HashMap;
use std::error::Error;
use std::sync::{Arc, LazyLock, OnceLock, Weak};
use std::time::Duration;

use aws_config::identity::IdentityCache;
use aws_config::retry::RetryConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::{ConfigLoader, SdkConfig};
use aws_credential_types::provider::SharedCredentialsProvider;
use aws_smithy_async::rt::sleep::TokioSleep;
use aws_smithy_async::time::SharedTimeSource;
use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_http_client::{Connector, tls};
use aws_smithy_runtime_api::client::http::{HttpConnectorSettings, SharedHttpConnector, http_client_fn};
use aws_smithy_runtime_api::client::orchestrator::HttpResponse;
use aws_smithy_runtime_api::client::result::SdkError;
use aws_smithy_types::error::metadata::ProvideErrorMetadata;
use backon::{BackoffBuilder, ExponentialBuilder};
use parking_lot::Mutex;
use shakedown_target::RunContext;
use tokio::time::{Instant, sleep};

pub use self::error::{CallError, ErrorKind, causes, one_line};
pub use self::keys::Keys;
use self::limit::RateLimit;
pub use self::sandboxed::sandboxed_loader;

/// For how long AWS may be out of reach, once it has answered, before calls give up.
const OUTAGE: Duration = Duration::from_secs(5 * 60);
/// AWS answers nearly every request in less.
const USUAL_ANSWER: Duration = Duration::from_secs(3);
const LONGEST_PAUSE: Duration = Duration::from_secs(20);

/// Makes a fresh loader of the SDK's settings.
pub type Loader = Arc<dyn Fn() -> ConfigLoader + Send + Sync>;

/// The SDK's usual settings, with one pool of connections for all regions and services.
pub fn usual_loader() -> Loader {
    let connector = Arc::new(LazyLock::new(|| {
        let connector = Connector::builder()
            .tls_provider(tls::Provider::Rustls(tls::rustls_provider::CryptoMode::AwsLc))
            .proxy_config(ProxyConfig::from_env())
            .connector_settings(HttpConnectorSettings::builder().connect_timeout(Duration::from_millis(3100)).build())
            .sleep_impl(TokioSleep::new());
        SharedHttpConnector::new(connector.build())
    }));
    let client = http_client_fn(move |_, _| SharedHttpConnector::clone(&connector));
    Arc::new(move || aws_config::from_env().http_client(client.clone()))
}

pub struct Api {
    pub region: String,
    pub context: RunContext,
    pub config: SdkConfig,
    pub keys: Keys,
    limits: Mutex<HashMap<&'static str, Arc<RateLimit>>>,
    contact: Mutex<Contact>,
    /// Why the last call that ended had no answer, and when each call that is under way began.
    unanswered: Mutex<Option<String>>,
    under_way: Mutex<Vec<Weak<Instant>>>,
    cloudformation: OnceLock<aws_sdk_cloudformation::Client>,
    ec2: OnceLock<aws_sdk_ec2::Client>,
    efs: OnceLock<aws_sdk_efs::Client>,
    fsx: OnceLock<aws_sdk_fsx::Client>,
    s3: Mutex<HashMap<String, aws_sdk_s3::Client>>,
}

#[derive(Clone, Copy)]
enum Contact {
    /// No answer yet, so silence means a wrong setting rather than an outage.
    Never,
    Good,
    LostSince(Instant),
}

impl Api {
    pub fn new(config: &SdkConfig, keys: Keys, context: &RunContext) -> Self {
        let region = config.region().map(ToString::to_string).unwrap_or_default();
        // Retries and the cache of credentials are ours: the SDK's would retry a lack of capacity and a full quota,
        // give up on throttling, and bypass the rate limits.
        let config = (config.to_builder())
            .retry_config(RetryConfig::disabled())
            .timeout_config(attempts_of(Duration::from_secs(60)))
            .identity_cache(IdentityCache::no_cache())
            .credentials_provider(SharedCredentialsProvider::new(keys.clone()));
        Self {
            region,
            context: context.clone(),
            config: config.build(),
            keys,
            limits: Mutex::default(),
            contact: Contact::Never.into(),
            unanswered: Mutex::default(),
            under_way: Mutex::default(),
            cloudformation: OnceLock::new(),
            ec2: OnceLock::new(),
            efs: OnceLock::new(),
            fsx: OnceLock::new(),
            s3: Mutex::default(),
        }
    }

    pub fn clock(&self) -> SharedTimeSource {
        self.config.time_source().unwrap_or_default()
    }

    pub fn cloudformation(&self) -> &aws_sdk_cloudformation::Client {
        self.cloudformation.get_or_init(|| aws_sdk_cloudformation::Client::new(&self.config))
    }

    pub fn ec2(&self) -> &aws_sdk_ec2::Client {
        self.ec2.get_or_init(|| aws_sdk_ec2::Client::new(&self.config))
    }

    pub fn efs(&self) -> &aws_sdk_efs::Client {
        self.efs.get_or_init(|| aws_sdk_efs::Client::new(&self.config))
    }

    pub fn fsx(&self) -> &aws_sdk_fsx::Client {
        self.fsx.get_or_init(|| aws_sdk_fsx::Client::new(&self.config))
    }

    /// For the buckets of a region, which need not be this one.
    pub fn s3(&self, region: &str) -> aws_sdk_s3::Client {
        let new = || {
            let config = aws_sdk_s3::config::Builder::from(&self.config)
                .region(aws_config::Region::new(region.to_owned()))
                // An emulator has no host name for each bucket.
                .force_path_style(self.config.endpoint_url().is_some())
                .timeout_config(attempts_of(Duration::from_secs(15 * 60)));
            aws_sdk_s3::Client::from_conf(config.build())
        };
        self.s3.lock().entry(region.to_owned()).or_insert_with(new).clone()
    }

    /// Sends a request within the rate limit of `action`, which is spelt as in IAM, until it has a lasting answer.
    /// The request must be harmless to repeat.
    pub async fn call<T, E, F>(&self, action: &'static str, send: impl Fn() -> F) -> Result<T, CallError>
    where
        F: Future<Output = Result<T, SdkError<E, HttpResponse>>>,
        E: ProvideErrorMetadata + Error + 'static,
    {
        let limit = self.limit(action);
        let pauses = ExponentialBuilder::new().with_min_delay(Duration::from_millis(200)).with_max_delay(LONGEST_PAUSE);
        let mut pauses = pauses.with_jitter().without_max_times().build();
        let (started, mut failures) = (Instant::now(), 0);
        loop {
            limit.admit().await;
            // Boxed, so that a thousand waiting callers do not each hold room for a request.
            let error = match Box::pin(self.attempt(&send)).await {
                Ok(reply) => {
                    limit.succeeded();
                    return Ok(reply);
                }
                Err(error) => error,
            };
            failures += usize::from(error.kind != ErrorKind::Throttled);
            let again = match error.kind {
                ErrorKind::Throttled => {
                    limit.throttled();
                    true
                }
                ErrorKind::Expired => failures < 3,
                ErrorKind::Lost => failures < 3 || self.is_worth_waiting(started),
                ErrorKind::Internal => failures < 10,
                ErrorKind::Refused => false,
            };
            if !again {
                return Err(error);
            }
            tracing::debug!("{action} will be tried again: {error}");
            sleep(pauses.next().unwrap_or(LONGEST_PAUSE)).await;
        }
    }

    /// For an answer that a run can do without. Only throttling is waited out, and a failure is not taken for an outage.
    pub async fn call_once<T, E, F>(&self, action: &'static str, send: impl Fn() -> F) -> Result<T, CallError>
    where
        F: Future<Output = Result<T, SdkError<E, HttpResponse>>>,
        E: ProvideErrorMetadata + Error + 'static,
    {
        let limit = self.limit(action);
        loop {
            limit.admit().await;
            match Box::pin(send()).await.map_err(CallError::from) {
                Err(error) if error.kind == ErrorKind::Throttled => limit.throttled(),
                result => return result,
            }
        }
    }

    fn limit(&self, action: &'static str) -> Arc<RateLimit> {
        self.limits.lock().entry(action).or_insert_with(|| RateLimit::of(action).into()).clone()
    }

    /// The items on every page. `split` gives a page's items and its token.
    pub async fn pages<T, Page, E, F>(
        &self,
        action: &'static str,
        send: impl Fn(Option<String>) -> F,
        split: impl Fn(Page) -> (Option<Vec<T>>, Option<String>),
    ) -> Result<Vec<T>, CallError>
    where
        F: Future<Output = Result<Page, SdkError<E, HttpResponse>>>,
        E: ProvideErrorMetadata + Error + 'static,
    {
        self.pages_until(action, send, split, |_, _| false).await
    }

    /// Stops early once `enough` says so of the items, and of the number of pages, read so far.
    pub async fn pages_until<T, Page, E, F>(
        &self,
        action: &'static str,
        send: impl Fn(Option<String>) -> F,
        split: impl Fn(Page) -> (Option<Vec<T>>, Option<String>),
        enough: impl Fn(&[T], usize) -> bool,
    ) -> Result<Vec<T>, CallError>
    where
        F: Future<Output = Result<Page, SdkError<E, HttpResponse>>>,
        E: ProvideErrorMetadata + Error + 'static,
    {
        let (mut items, mut token, mut pages) = (vec![], None, 0);
        while !enough(&items, pages) {
            let (page, next) = split(self.call(action, || send(token.clone())).await?);
            items.extend(page.into_iter().flatten());
            (token, pages) = (next.filter(|next| !next.is_empty()), pages + 1);
            if token.is_none() {
                break;
            }
        }
        Ok(items)
    }

    async fn attempt<T, E, F>(&self, send: &impl Fn() -> F) -> Result<T, CallError>
    where
        F: Future<Output = Result<T, SdkError<E, HttpResponse>>>,
        E: ProvideErrorMetadata + Error + 'static,
    {
        let began = Arc::new(Instant::now());
        {
            let mut under_way = self.under_way.lock();
            under_way.retain(|call| call.strong_count() > 0);
            under_way.push(Arc::downgrade(&began));
        }
        let keys = self.keys.current().await.inspect_err(|error| *self.unanswered.lock() = Some(error.to_string()))?;
        let result = send().await.map_err(CallError::from);
        let unanswered = result.as_ref().err().filter(|error| error.kind != ErrorKind::Refused);
        *self.unanswered.lock() = unanswered.map(ToString::to_string);
        match result.as_ref().map_err(|error| error.kind) {
            Err(ErrorKind::Lost) => {}
            Err(ErrorKind::Expired) => self.keys.forget(&keys).await,
            _ => *self.contact.lock() = Contact::Good,
        }
        result
    }

    /// Why AWS does not answer just now, if it does not.
    pub fn outage(&self) -> Option<String> {
        let is_overdue = |call: &Weak<Instant>| call.upgrade().is_some_and(|began| began.elapsed() > USUAL_ANSWER);
        let overdue = self.under_way.lock().iter().any(is_overdue);
        self.unanswered.lock().clone().or(overdue.then(|| "a request has had no answer".into()))
    }

    /// An outage's patience is shared, so that teardown does not wait it out once for each call.
    fn is_worth_waiting(&self, started: Instant) -> bool {
        let mut contact = self.contact.lock();
        let since = match *contact {
            Contact::Never => return false,
            Contact::Good => Instant::now(),
            Contact::LostSince(since) => since,
        };
        *contact = Contact::LostSince(since);
        since.min(started).elapsed() < OUTAGE
    }
}

fn attempts_of(limit: Duration) -> TimeoutConfig {
    TimeoutConfig::builder().operation_attempt_timeout(limit).build()
}
