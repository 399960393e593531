//! The key pair of a region.

use std::sync::Arc;

use shakedown_journal::Resource;
use shakedown_target::Result;

use crate::attempt::AttemptContext;
use crate::engine::Engine;
use crate::options::Key;
use crate::shared::{Identity, Made, SharedKind, SharedThing};

/// The attempt holds it until teardown.
pub(super) async fn name(attempt: &AttemptContext) -> Result<String> {
    let key = attempt.key()?;
    let name = match key {
        Key::Given { name, .. } => name.clone(),
        Key::Own { public, .. } => {
            let kind = SharedKind { thing: SharedThing::KeyPair, region: attempt.region.clone(), zone: None };
            let import = import(attempt.engine.clone(), attempt.region.clone(), public.clone());
            let making = attempt.engine.shared.lock().share(kind, Identity::default(), import);
            let made = making.await?;
            attempt.resources.hold(made.lease.as_ref());
            made.name
        }
    };
    let path = attempt.relative(key.path());
    attempt.resources.note_if_kept(|kept| (kept.key_name, kept.key_path) = (Some(name.clone()), Some(path)));
    Ok(name)
}

async fn import(engine: Arc<Engine>, region: String, public: String) -> Result<Made> {
    let (access, name) = (engine.target.access.clone(), engine.name("key"));
    let resource = Resource::KeyPair { region: region.clone(), name: name.clone() };
    let lease = engine.intend(resource, None, vec![])?;
    let name =
        lease.creating(async move { access.create_key_pair(&region, &name, &public).await.map(|()| name) }).await?;
    lease.created();
    Ok(Made { name, lease: Some(lease), ..Made::default() })
}
