//! The AWS target of shakedown. No other crate names the SDK's types.

mod settings;

pub use settings::{AwsSettings, Credential};
use shakedown_target::RunContext;

pub struct Aws {
    pub context: RunContext,
    pub settings: AwsSettings,
    pub credentials: Vec<Credential>,
    pub ssh_allowed_cidr: Option<String>,
}

impl Aws {
    pub fn new(
        context: RunContext,
        settings: AwsSettings,
        credentials: Vec<Credential>,
        ssh_allowed_cidr: Option<String>,
    ) -> Self {
        Self { context, settings, credentials, ssh_allowed_cidr }
    }
}
