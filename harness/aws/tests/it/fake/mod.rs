//! A model of AWS behind the real SDK clients, on tokio's clock: with delays, throttling, lag and lost replies.
//!
//! Its shapes, codes and messages follow the API models that the SDK crates are made from, and their documentation.

mod cloudformation;
mod ec2;
mod iam;
mod storage;
mod wire;

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, SystemTime};

use aws_credential_types::Credentials;
use aws_credential_types::credential_fn::provide_credentials_fn;
use aws_smithy_async::time::TimeSource;
use aws_smithy_runtime_api::client::http::{HttpConnector, HttpConnectorFuture, SharedHttpConnector, http_client_fn};
use aws_smithy_runtime_api::client::orchestrator::HttpRequest;
use aws_smithy_runtime_api::client::result::ConnectorError;
use jiff::Timestamp;
use serde_json::json;
use shakedown_aws::{Aws, AwsSettings, Credential};
use shakedown_target::RunContext;
use tokio::time::{Instant, sleep};

pub use self::cloudformation::{Failure, Obstacle, Plan, Stack};
pub use self::ec2::Reservation;
pub use self::iam::Rule;
pub use self::storage::FileSystem;
pub use self::wire::Call;
use self::wire::{Answer, refuse};
use crate::{RUN, context};

const LATENCY: Duration = Duration::from_millis(15);
const START: Timestamp = Timestamp::constant(1_800_000_000, 0);

#[derive(Clone, Copy, Debug)]
pub enum Mishap {
    /// The call is carried out, but its reply is lost.
    LostReply,
    LostRequest,
    Refusal(u16, &'static str, &'static str),
}

pub const THROTTLING: Mishap = Mishap::Refusal(400, "Throttling", "Rate exceeded");
pub const DENIAL: Mishap = Mishap::Refusal(403, "AccessDenied", "User is not authorized to perform this");

type Chance = Box<dyn FnMut(&Call) -> Option<Mishap> + Send>;

#[derive(Default)]
pub struct World {
    /// Seconds since the start.
    pub now: f64,
    pub calls: Vec<Call>,
    pub throttled: usize,
    /// CloudFormation's calls a second for each region and action, with a burst of twice that.
    pub rate: Option<f64>,
    /// For how many seconds reads still show the state from before a change.
    pub lag: f64,
    /// What befalls the next calls, by action.
    pub mishaps: HashMap<&'static str, VecDeque<Mishap>>,
    /// Chooses a mishap for any call.
    pub chance: Option<Chance>,
    /// The number of the caller's key that is valid, which is also what its source gives.
    pub caller_key: u32,
    /// When each of the roles' keys ends.
    pub sessions: HashMap<String, f64>,
    /// How stacks that are yet to be created will behave, by name.
    pub plans: HashMap<String, Plan>,
    pub stacks: Vec<Stack>,
    pub reservations: Vec<Reservation>,
    /// What new reservations turn into after ten seconds of `pending`.
    pub after_pending: Option<&'static str>,
    /// Each one's tags, by name.
    pub groups: BTreeMap<String, BTreeMap<String, String>>,
    pub key_pairs: BTreeMap<String, BTreeMap<String, String>>,
    /// How many versions each bucket holds.
    pub buckets: HashMap<String, usize>,
    pub file_systems: HashMap<String, FileSystem>,
    /// The region of each bucket that is not where it is asked for.
    pub bucket_regions: HashMap<String, &'static str>,
    /// What the caller's policies make of an action, where they do not simply allow it.
    pub policy: HashMap<&'static str, Rule>,
    tokens: HashMap<(String, String), (f64, f64)>,
}

impl World {
    pub fn count(&self, action: &str) -> usize {
        self.calls.iter().filter(|call| call.action == action).count()
    }

    pub fn last(&self, action: &str) -> &Call {
        self.calls.iter().rfind(|call| call.action == action).unwrap()
    }

    pub fn befall(&mut self, action: &'static str, mishaps: impl IntoIterator<Item = Mishap>) {
        self.mishaps.entry(action).or_default().extend(mishaps);
    }

    /// `None` is silence.
    fn serve(&mut self, call: &Call) -> Option<Answer> {
        self.calls.push(call.clone());
        let planned = self.mishaps.get_mut(call.action.as_str()).and_then(VecDeque::pop_front);
        match planned.or_else(|| self.chance.as_mut()?(call)) {
            Some(Mishap::LostRequest) => None,
            Some(Mishap::LostReply) => Some(self.answer(call)).filter(|_| false),
            Some(Mishap::Refusal(status, code, message)) => Some(refuse(status, code, message)),
            None => Some(self.answer(call)),
        }
    }

    fn answer(&mut self, call: &Call) -> Answer {
        let in_session = self.sessions.get(&call.key).is_some_and(|&ends| ends > self.now);
        if !in_session && call.key != caller_key(self.caller_key) {
            return refuse(403, "ExpiredToken", "The security token included in the request is expired");
        }
        match (call.service.as_str(), call.action.as_str()) {
            ("cloudformation", _) if !self.admit(call) => refuse(400, "Throttling", "Rate exceeded"),
            ("cloudformation", _) => self.cloudformation(call),
            ("ec2", _) => self.ec2(call),
            ("sts", "GetCallerIdentity") => {
                let (account, who) = if in_session {
                    ("222222222222", "assumed-role/tests/session")
                } else {
                    ("111111111111", "user/tester")
                };
                Ok(json!({"Account": account, "Arn": format!("arn:aws:sts::{account}:{who}")}))
            }
            ("iam", _) => self.iam(call),
            ("sts", "AssumeRole") => {
                let key = format!("ROLEKEY{:04}", self.sessions.len());
                self.sessions.insert(key.clone(), self.now + 3600.0);
                let (secret, token) = (format!("secret-of-{key}"), format!("token-of-{key}"));
                let ends = date(self.now + 3600.0);
                Ok(
                    json!({"Credentials": {"AccessKeyId": key, "SecretAccessKey": secret, "SessionToken": token, "Expiration": ends}}),
                )
            }
            _ => self.storage(call),
        }
    }

    fn admit(&mut self, call: &Call) -> bool {
        let Some(rate) = self.rate else { return true };
        let (tokens, then) = self.tokens.entry((call.region.clone(), call.action.clone())).or_insert((2.0 * rate, 0.0));
        (*tokens, *then) = ((*tokens + rate * (self.now - *then)).min(2.0 * rate), self.now);
        let admitted = *tokens >= 1.0;
        *tokens -= f64::from(admitted);
        self.throttled += usize::from(!admitted);
        admitted
    }
}

fn caller_key(number: u32) -> String {
    format!("CALLERKEY{number:04}")
}

pub fn date(seconds: f64) -> Timestamp {
    START + Duration::from_secs_f64(seconds)
}

#[derive(Clone)]
pub struct Cloud {
    world: Arc<Mutex<World>>,
    started: Instant,
}

impl Cloud {
    pub fn new() -> Self {
        Self { world: Arc::default(), started: Instant::now() }
    }

    pub fn world(&self) -> MutexGuard<'_, World> {
        let mut world = self.world.lock().unwrap();
        world.now = self.now();
        world
    }

    pub fn now(&self) -> f64 {
        self.started.elapsed().as_secs_f64()
    }

    pub fn plan(&self, name: &str, plan: Plan) {
        self.world().plans.insert(name.into(), plan);
    }

    /// The target of a new process.
    pub fn aws(&self) -> Aws {
        self.aws_for(context(RUN, "/nonexistent".as_ref()), vec![])
    }

    pub fn aws_for(&self, context: RunContext, credentials: Vec<Credential>) -> Aws {
        self.aws_with(
            context,
            AwsSettings { pcluster: Some("/nonexistent/pcluster".into()), ..Default::default() },
            credentials,
        )
    }

    pub fn aws_with(&self, context: RunContext, settings: AwsSettings, credentials: Vec<Credential>) -> Aws {
        let cloud = self.clone();
        Aws::new(context, settings, credentials, None).with_loader(move || {
            let (connector, source) = (SharedHttpConnector::new(cloud.clone()), cloud.clone());
            let keys = move || {
                let key = caller_key(source.world().caller_key);
                async move { Ok(Credentials::new(&key, format!("secret-of-{key}"), None, None, "test")) }
            };
            (aws_config::from_env().empty_test_environment().endpoint_url("http://127.0.0.1:9"))
                .http_client(http_client_fn(move |_, _| connector.clone()))
                .time_source(cloud.clone())
                .credentials_provider(provide_credentials_fn(keys))
        })
    }
}

impl HttpConnector for Cloud {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let cloud = self.clone();
        HttpConnectorFuture::new(async move {
            sleep(LATENCY).await;
            let call = Call::new(&request, cloud.now());
            let answer = cloud.world().serve(&call);
            sleep(LATENCY).await;
            let bucket_region = cloud.world().bucket_regions.get(call.bucket()).copied();
            let reply = |answer| {
                let mut reply = call.reply(answer);
                bucket_region.inspect(|region| drop(reply.headers_mut().insert("x-amz-bucket-region", *region)));
                reply
            };
            answer.map(reply).ok_or_else(|| ConnectorError::io("connection reset".into()))
        })
    }
}

impl TimeSource for Cloud {
    fn now(&self) -> SystemTime {
        date(Cloud::now(self)).try_into().unwrap()
    }
}

impl fmt::Debug for Cloud {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Cloud")
    }
}
