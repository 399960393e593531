//! Why a call failed, and what can be done about it.

use std::error::Error;
use std::fmt;

use aws_smithy_runtime_api::client::orchestrator::HttpResponse;
use aws_smithy_runtime_api::client::result::SdkError;
use aws_smithy_types::error::metadata::ProvideErrorMetadata;
use itertools::Itertools;
use shakedown_target::{Fault, Phase, Problem};

/// Unlike the SDK's list this lacks `LimitExceededException`, which CloudFormation says of a quota.
const THROTTLED: &[&str] = &[
    "Throttling",
    "ThrottlingException",
    "ThrottledException",
    "RequestThrottled",
    "RequestThrottledException",
    "RequestLimitExceeded",
    "TooManyRequests",
    "TooManyRequestsException",
    "SlowDown",
];
const EXPIRED: &[&str] = &[
    "ExpiredToken",
    "ExpiredTokenException",
    "RequestExpired",
    "TokenRefreshRequired",
    "InvalidClientTokenId",
    "InvalidAccessKeyId",
    "UnrecognizedClientException",
    "AuthFailure",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    Throttled,
    /// The credentials were not accepted.
    Expired,
    /// The request or its reply was lost, so it may have been carried out.
    Lost,
    /// AWS failed on its side, perhaps after carrying it out.
    Internal,
    Refused,
}

#[derive(Clone, Debug)]
pub struct CallError {
    pub kind: ErrorKind,
    /// Empty where AWS gave none.
    pub code: String,
    pub message: String,
    /// Where S3 says that the bucket is.
    pub bucket_region: Option<String>,
}

impl CallError {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, code: String::new(), message: message.into(), bucket_region: None }
    }

    pub fn is(&self, code: &str) -> bool {
        self.code == code
    }

    /// "cannot ACTION: ...", which is never the fault of the thing under test.
    pub fn cannot(&self, action: impl fmt::Display) -> Fault {
        let problem = match self.kind {
            ErrorKind::Throttled | ErrorKind::Internal => Problem::Transient,
            ErrorKind::Expired => Problem::Forbidden,
            ErrorKind::Lost | ErrorKind::Refused => Problem::in_reason(&self.to_string()),
        };
        Phase::Connecting.fault(problem, format!("cannot {action}: {self}"))
    }
}

impl<E: ProvideErrorMetadata + Error + 'static> From<SdkError<E, HttpResponse>> for CallError {
    fn from(error: SdkError<E, HttpResponse>) -> Self {
        let SdkError::ServiceError(answer) = &error else {
            let unsendable = match &error {
                SdkError::DispatchFailure(failure) => failure.is_user(),
                other => matches!(other, SdkError::ConstructionFailure(_)),
            };
            return Self::new(if unsendable { ErrorKind::Refused } else { ErrorKind::Lost }, causes(&error));
        };
        let (status, code) = (answer.raw().status().as_u16(), error.code().unwrap_or_default());
        let kind = match status {
            _ if status == 429 || THROTTLED.contains(&code) => ErrorKind::Throttled,
            _ if EXPIRED.contains(&code) => ErrorKind::Expired,
            // EC2 reports a lack of capacity as HTTP 500, and asking again in the same zone is of no use.
            500.. if !Problem::in_reason(code).is_shortage() => ErrorKind::Internal,
            // A reply of 200 that cannot be read was cut short.
            ..300 => ErrorKind::Internal,
            _ if code == "RequestTimeout" => ErrorKind::Lost,
            _ => ErrorKind::Refused,
        };
        let message = error.message().map_or_else(|| format!("HTTP status {status}"), one_line);
        let bucket_region = answer.raw().headers().get("x-amz-bucket-region").map(str::to_owned);
        Self { kind, code: code.into(), message, bucket_region }
    }
}

impl fmt::Display for CallError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.code.as_str() {
            "" => f.write_str(&self.message),
            code => write!(f, "{} ({code})", self.message),
        }
    }
}

impl Error for CallError {}

/// An error and its sources, on one line.
pub fn causes(error: &(dyn Error + 'static)) -> String {
    one_line(&std::iter::successors(Some(error), |&error| error.source()).join(": "))
}

pub fn one_line(text: &str) -> String {
    text.split_whitespace().join(" ")
}
