//! The requests that asynchronous validators make. On the local target, none goes to AWS.

use std::error::Error;
use std::io;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

use reqwest::redirect::Policy;
use shakedown_target::{AccountUse, Cause, Denial, Fault, InstanceType, Target, Zone};
use url::{Host, Url};

use super::cache::{Cache, Failure, InFlightLimit};
use super::lint::Linter;

pub(crate) const TIME_OUT: Duration = Duration::from_secs(10);
/// A `credential_process` may ask the user for something.
const SIGN_IN_TIME_OUT: Duration = Duration::from_secs(120);
const MAX_REDIRECTS: usize = 10;

/// The domains of AWS's endpoints, in every partition.
const AWS_DOMAINS: [&str; 11] = [
    "adc-e.uk",
    "amazon.com",
    "amazonaws.com",
    "amazonaws.com.cn",
    "amazonaws.eu",
    "amazonwebservices.com.cn",
    "aws",
    "c2s.ic.gov",
    "cloudfront.net",
    "csp.hci.ic.gov",
    "sc2s.sgov.gov",
];

/// What became of a URL that gave no error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reached {
    Yes,
    /// It leads to AWS, and the target is local.
    NotTried,
}

pub(crate) struct Lookups<'a> {
    pub linter: Linter,
    aws: Option<&'a Target>,
    client: OnceLock<Result<reqwest::Client, Failure>>,
    pages: Cache<Url, Reached>,
    objects: Cache<[String; 3], Reached>,
    credentials: Cache<String, ()>,
    denials: Cache<(String, AccountUse), Vec<Denial>>,
    zones: Cache<String, Vec<Zone>>,
    instance_types: Cache<[String; 2], Option<InstanceType>>,
}

impl<'a> Lookups<'a> {
    pub fn new(aws: Option<&'a Target>, templates: Vec<PathBuf>) -> Self {
        let bound = InFlightLimit::default();
        Self {
            linter: Linter::new(templates),
            aws,
            client: OnceLock::new(),
            pages: Cache::new(&bound),
            objects: Cache::new(&bound),
            credentials: Cache::new(&bound),
            denials: Cache::new(&bound),
            zones: Cache::new(&bound),
            instance_types: Cache::new(&bound),
        }
    }

    /// A GET, since a presigned URL is signed for one method. The body is not read.
    pub async fn page(&self, url: &Url, limit: Duration) -> Result<Reached, Failure> {
        let local = self.aws.is_none();
        if local && is_on_aws(url) {
            return Ok(Reached::NotTried);
        }
        let client = self.client.get_or_init(|| client(local)).as_ref().map_err(Failure::clone)?;
        let request = || async {
            let response = client.get(url.clone()).send().await.map_err(unanswered)?;
            match response.status() {
                status if status.is_success() => Ok(Reached::Yes),
                status if status.is_redirection() && response.headers().contains_key("location") => {
                    Ok(Reached::NotTried)
                }
                status => Err(Failure::Refused(format!("HTTP {status}"))),
            }
        };
        self.pages.get(url.clone(), limit, request).await
    }

    pub async fn object(&self, region: &str, bucket: &str, key: &str, limit: Duration) -> Result<Reached, Failure> {
        let Some(aws) = self.aws else { return Ok(Reached::NotTried) };
        let request = || async {
            aws.objects.head_object(region, bucket, key, None).await.map(|()| Reached::Yes).map_err(failed)
        };
        self.objects.get([region, bucket, key].map(str::to_owned), limit, request).await
    }

    pub async fn cluster_tools(&self) -> Result<(), Failure> {
        self.aws()?.clusters.prepare_clusters().await.map_err(failed)
    }

    /// The target has tried more than once, so no failure is retried here.
    pub async fn credentials(&self, region: &str) -> Result<(), Failure> {
        let aws = self.aws()?;
        let request =
            || async { aws.account.account(region).await.map(drop).map_err(|it| Failure::Refused(it.summary)) };
        self.credentials.get(region.to_owned(), SIGN_IN_TIME_OUT, request).await
    }

    pub async fn denials(&self, region: &str, what: &AccountUse) -> Result<Vec<Denial>, Failure> {
        let aws = self.aws()?;
        let request = || async { aws.account.denials(region, what).await.map_err(|it| Failure::Refused(it.summary)) };
        self.denials.get((region.to_owned(), what.clone()), TIME_OUT, request).await
    }

    pub async fn zones(&self, region: &str) -> Result<Vec<Zone>, Failure> {
        let aws = self.aws()?;
        self.zones
            .get(region.to_owned(), TIME_OUT, || async { aws.catalogue.zones(region).await.map_err(failed) })
            .await
    }

    pub async fn instance_type(&self, region: &str, name: &str) -> Result<Option<InstanceType>, Failure> {
        let aws = self.aws()?;
        let request = || async { aws.catalogue.instance_type(region, name).await.map_err(failed) };
        self.instance_types.get([region, name].map(str::to_owned), TIME_OUT, request).await
    }

    fn aws(&self) -> Result<&'a Target, Failure> {
        self.aws.ok_or_else(|| Failure::Refused("the local target cannot ask AWS".into()))
    }
}

fn client(local: bool) -> Result<reqwest::Client, Failure> {
    let redirects = Policy::custom(move |attempt| match attempt.previous().len() {
        _ if local && is_on_aws(attempt.url()) => attempt.stop(),
        ..=MAX_REDIRECTS => attempt.follow(),
        _ => attempt.error("too many redirects"),
    });
    // A `Referer` would hand a signature to the next host.
    reqwest::Client::builder().redirect(redirects).referer(false).build().map_err(unanswered)
}

fn is_on_aws(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(host)) => AWS_DOMAINS.iter().any(|domain| {
            host.trim_end_matches('.').strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
        }),
        // An instance's metadata service.
        Some(Host::Ipv4(address)) => address.is_link_local(),
        Some(Host::Ipv6(address)) => address.segments()[..2] == [0xfd00, 0xec2],
        None => false,
    }
}

fn unanswered(error: reqwest::Error) -> Failure {
    let error = error.without_url();
    // `source` steps over what an `io::Error` wraps.
    let causes = std::iter::successors(Some(&error as &dyn Error), |&cause| match cause.downcast_ref::<io::Error>() {
        Some(wrapper) => wrapper.get_ref().map(|inner| inner as &dyn Error),
        None => cause.source(),
    });
    let reason = causes.clone().last().map(ToString::to_string).unwrap_or_default();
    // That is how TLS reports a certificate that it does not trust, which waiting will not cure.
    let is_tls =
        causes.filter_map(|cause| cause.downcast_ref::<io::Error>()).any(|it| it.kind() == io::ErrorKind::InvalidData);
    if (error.is_connect() || error.is_request()) && !is_tls {
        Failure::Connection(reason)
    } else {
        Failure::Refused(reason)
    }
}

fn failed(fault: Fault) -> Failure {
    if fault.cause == Cause::Connection { Failure::Connection(fault.summary) } else { Failure::Refused(fault.summary) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn aws_hosts_are_told_from_others() {
        let on_aws = |host: &str| is_on_aws(&format!("https://{host}/x").parse().unwrap());
        for host in
            ["b.s3.us-east-1.amazonaws.com", "S3.AMAZONAWS.COM.", "s3.amazonaws.com.cn", "x.on.aws", "169.254.0.1"]
        {
            assert!(on_aws(host), "{host}");
        }
        for host in ["example.com", "notamazonaws.com", "amazonaws.com.example.org", "127.0.0.1", "jaws"] {
            assert!(!on_aws(host), "{host}");
        }
    }
}
