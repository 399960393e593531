//! One run on the local target, in a region of its own, which removes what it made however the test ends.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use shakedown_local::{Local, LocalSettings};
use shakedown_target::*;
use tempfile::TempDir;

pub struct Rig {
    pub local: Local,
    pub context: RunContext,
    pub region: String,
    pub cluster: ClusterRef,
    pub shell: Arc<dyn Shell>,
    _folder: TempDir,
}

pub fn templates() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../templates")
}

/// One compute resource, named `cr`.
pub fn queue(name: &str, min: u32, max: u32) -> Value {
    json!({
        "Name": name,
        "Networking": { "SubnetIds": ["subnet-1"] },
        "ComputeResources": [{ "Name": "cr", "InstanceType": "c5.xlarge", "MinCount": min, "MaxCount": max }],
    })
}

pub fn config(queues: &[Value]) -> Value {
    json!({
        "Image": { "Os": "ubuntu2404" },
        "HeadNode": { "InstanceType": "t3.micro", "Networking": { "SubnetId": "subnet-1" } },
        "Scheduling": { "Scheduler": "slurm", "SlurmQueues": queues },
    })
}

/// Sets a value by its dotted path, in which a number is a position in a list.
pub fn set(config: &mut Value, path: &str, value: Value) {
    *path.split('.').fold(config, |at, key| match key.parse::<usize>() {
        Ok(position) => &mut at[position],
        Err(_) => &mut at[key],
    }) = value;
}

impl Rig {
    pub async fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let id = format!("test-{:012x}", fastrand::u64(..1 << 48));
        let expires = (jiff::Timestamp::now() + Duration::from_secs(3600)).round(jiff::Unit::Second).unwrap();
        let context = RunContext {
            id: id.clone(),
            folder: folder.path().into(),
            expires,
            secrets: Secrets::default(),
            user_tags: Default::default(),
        };
        let (key, logs) = (folder.path().join("key"), folder.path().join("logs"));
        let local = Local::new(context.clone(), LocalSettings::default());
        local.create_key_pair(&id, "key", &generate_key(&key).await.unwrap()).await.unwrap();
        fs::create_dir(folder.path().join("scenario")).unwrap();
        let cluster =
            ClusterRef { region: id.clone(), name: "c".into(), user: "rocky".into(), key, bastion: None, logs };
        Self { shell: local.shell(folder.path()), local, context, region: id, cluster, _folder: folder }
    }

    /// The target of a later process, which knows nothing of this one's.
    pub fn later(&self) -> Local {
        Local::new(RunContext { id: "later".into(), ..self.context.clone() }, LocalSettings::default())
    }

    pub fn spec(&self, config: &Value) -> ClusterSpec {
        let (cluster, config) = (self.cluster.clone(), config.clone());
        ClusterSpec { cluster, config, suppress_validators: vec![], rollback: false, force: false }
    }

    pub async fn try_create(&self, spec: &ClusterSpec) -> ClusterAnswer {
        assert_eq!(self.local.submit_cluster(spec).await.unwrap().fault, None);
        self.local.await_cluster(&spec.cluster).await.unwrap()
    }

    pub async fn create(&self, config: &Value) -> Value {
        let answer = self.try_create(&self.spec(config)).await;
        assert_eq!(answer.fault, None);
        answer.json
    }

    pub async fn update(&self, config: &Value) {
        assert_eq!(self.local.submit_cluster_update(&self.spec(config)).await.unwrap().fault, None);
        let answer = self.local.await_cluster(&self.cluster).await.unwrap();
        assert_eq!((answer.fault, &answer.json["clusterStatus"]), (None, &json!("UPDATE_COMPLETE")));
    }

    pub fn stack_spec(&self, name: &str, twin: &str, parameters: &[(&str, &str)]) -> StackSpec {
        StackSpec {
            region: self.region.clone(),
            name: name.into(),
            template: TemplateSource::Text { path: "twin.local.yaml".into(), body: twin.into() },
            parameters: parameters.iter().map(|&(name, value)| (name.into(), value.into())).collect(),
            subject: shakedown_target::Subject::Stack,
            placeholders: vec![],
            tags: Default::default(),
            role: None,
        }
    }

    /// A stack of the shipped twin that has this name.
    pub async fn stack(&self, name: &str, parameters: &[(&str, &str)]) -> Outputs {
        let twin = fs::read_to_string(templates().join(format!("{name}.local.yaml"))).unwrap();
        let spec = self.stack_spec(name, &twin, parameters);
        self.local.submit_stack(&spec).await.unwrap();
        self.local.await_stack(&spec).await.unwrap()
    }

    /// Puts bash scripts in a new bucket.
    pub async fn scripts<const N: usize>(&self, scripts: [&str; N]) -> [StoredObject; N] {
        let bucket = &self.stack("bucket", &[]).await["BucketName"];
        let mut objects = vec![];
        for (number, script) in scripts.iter().enumerate() {
            let (key, body) = (format!("../a b+c=&?/{number}"), format!("#!/bin/bash\n{script}"));
            objects.push(self.local.put_object(&self.region, bucket, &key, body.into()).await.unwrap());
        }
        objects.try_into().unwrap()
    }

    pub async fn nodes(&self, role: Role) -> Vec<Node> {
        self.local.nodes(&self.cluster, role).await.unwrap()
    }

    pub async fn names(&self, role: Role) -> Vec<String> {
        self.nodes(role).await.into_iter().map(|node| node.name).collect()
    }

    pub async fn try_run(&self, node: Option<&Node>, script: &str, env: BTreeMap<String, String>) -> Result<Output> {
        let (folder, log) = (self.context.folder.join("scenario"), self.context.folder.join("step.log"));
        let command = Command { script: script.into(), env, folder, log };
        tokio::time::timeout(Duration::from_secs(120), self.shell.run(node, &command)).await.expect(script)
    }

    /// The trimmed standard output of a script that must succeed.
    pub async fn on(&self, node: &Node, script: &str) -> String {
        let output = self.try_run(Some(node), script, [].into()).await.unwrap();
        assert_eq!(output.exit_code, 0, "{script}: {output:?}");
        output.stdout.shown().trim().into()
    }

    pub async fn on_head(&self, script: &str) -> String {
        self.on(&self.nodes(Role::Head).await[0], script).await
    }

    /// Runs a script on the head node until it prints `expected`.
    pub async fn await_output(&self, script: &str, expected: &str) {
        eventually(async || {
            let output = self.try_run(Some(&self.nodes(Role::Head).await[0]), script, [].into()).await;
            let printed = output.as_ref().is_ok_and(|output| output.stdout.shown().trim() == expected);
            if printed { Ok(()) } else { Err(format!("`{script}` should print `{expected}`: {output:?}")) }
        })
        .await;
    }

    /// The containers, networks and volumes that carry the run's tag.
    pub fn inventory(&self) -> [Vec<String>; 3] {
        let filter = format!("label={RUN_TAG}={}", self.context.id);
        [["ps", "--all", "{{.Names}}"], ["network", "ls", "{{.Name}}"], ["volume", "ls", "{{.Name}}"]].map(
            |[a, b, format]| {
                // A listing fails when another test removes an entry under it.
                let mut tries = (0..10).map(|_| podman(&[a, b, "--format", format, "--filter", &filter]));
                let listing = tries.find(|output| output.status.success()).unwrap().stdout;
                String::from_utf8(listing).unwrap().lines().map(Into::into).collect()
            },
        )
    }
}

pub fn podman(arguments: &[&str]) -> std::process::Output {
    std::process::Command::new("podman").args(arguments).output().expect("these tests need podman: run scripts/test")
}

pub async fn eventually<T>(check: impl AsyncFn() -> Result<T, String>) -> T {
    let deadline = std::time::Instant::now() + Duration::from_secs(120);
    loop {
        match check().await {
            Ok(value) => return value,
            Err(reason) => assert!(std::time::Instant::now() < deadline, "{reason}"),
        }
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        if !self.context.folder.join(".creating").exists() {
            return;
        }
        let (later, region, run) = (self.later(), self.region.clone(), self.context.id.clone());
        let clean = async move {
            let mut left = later.tagged(&region).await?;
            left.sort_by_key(|found| std::cmp::Reverse(found.created));
            for found in left {
                later.remove(&found.resource, &run).await?;
            }
            Ok::<_, Fault>(())
        };
        let cleaned = std::thread::spawn(|| tokio::runtime::Runtime::new().unwrap().block_on(clean)).join().unwrap();
        if !std::thread::panicking() {
            assert_eq!((cleaned, self.inventory()), (Ok(()), Default::default()));
        }
    }
}
