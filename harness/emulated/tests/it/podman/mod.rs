//! These need podman.

mod conformance;
mod image;
mod resource_types;

use jiff::{SignedDuration, Timestamp};
use shakedown_aws::AwsSettings;
use shakedown_emulated::{Emulated, EmulatedSettings};
use shakedown_target::*;
use tempfile::TempDir;

const REGION: &str = "us-east-1";

/// A target whose emulator ends with it.
struct Rig {
    target: Target,
    context: RunContext,
    folder: TempDir,
}

impl Rig {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let expires = format!("{:.0}", Timestamp::now() + SignedDuration::from_hours(1)).parse().unwrap();
        let id = format!("20270101-000000-{}", std::process::id());
        let context = RunContext {
            id,
            folder: folder.path().into(),
            expires,
            secrets: Secrets::default(),
            user_tags: Default::default(),
        };
        let target = Emulated::new(context.clone(), &EmulatedSettings::default(), &AwsSettings::default(), None, None);
        Self { target: target.into_target(), context, folder }
    }

    async fn started() -> Self {
        let rig = Self::new();
        rig.emulation().start_emulator().await.unwrap();
        rig
    }

    fn emulation(&self) -> &dyn Emulation {
        self.target.emulation.as_deref().unwrap()
    }

    async fn create(&self, name: &str, template: &str) -> (StackSpec, Outputs) {
        let template = TemplateSource::Text { path: "template.yaml".into(), body: template.into() };
        let (region, name, parameters) = (REGION.into(), name.into(), [].into());
        let spec = StackSpec {
            region,
            name,
            template,
            parameters,
            subject: Subject::Stack,
            placeholders: vec![],
            tags: Default::default(),
            role: None,
        };
        self.target.stacks.submit_stack(&spec).await.unwrap();
        let outputs = self.target.stacks.await_stack(&spec).await.unwrap();
        (spec, outputs)
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        let emulator = self.emulation().own_emulator().unwrap();
        let removal = self.target.cleanup.remove(&emulator, &self.context.id);
        tokio::task::block_in_place(|| tokio::runtime::Handle::current().block_on(removal)).unwrap();
    }
}
