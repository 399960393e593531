//! The nodes, storage and scripts that a configuration describes, for a target that builds them itself.

use itertools::Itertools;
use serde_json::Value;
use shakedown_target::Role;

use crate::custom_actions::EVENTS;

pub const HEAD: &str = "head";
/// ParallelCluster's defaults.
pub(crate) const MAX_COUNT: u32 = 10;
const ROOT_VOLUME_GIB: u32 = 40;
const IDLE_MINUTES: i64 = 10;
/// More than one machine could carry, and few enough for Slurm to start quickly.
const MOST_NODES: usize = 10_000;

#[derive(Debug)]
pub enum ConfigError {
    /// `pcluster` would refuse it.
    Invalid(String),
    /// It asks for this, which the model does not have.
    Unsupported(String),
}

pub(crate) type Result<T> = std::result::Result<T, ConfigError>;

pub(crate) fn unsupported(what: impl std::fmt::Display) -> ConfigError {
    ConfigError::Unsupported(what.to_string())
}

pub struct Config {
    pub head: NodeGroup,
    pub queues: Vec<Queue>,
    pub pools: Vec<(NodeGroup, u32)>,
    pub storage: Vec<Storage>,
    /// Negative for never.
    pub idle_minutes: i64,
    pub slurm_settings: Vec<String>,
}

/// The head node, a queue or a pool of login nodes.
pub struct NodeGroup {
    pub role: Role,
    pub name: String,
    /// A queue's is its resources' own.
    pub instance_type: String,
    pub image: String,
    pub root_volume_gib: u32,
    pub subnets: Vec<String>,
    pub proxy: String,
    pub actions: Vec<CustomScript>,
}

pub struct CustomScript {
    pub event: &'static str,
    /// Its place in the event's sequence, from 1.
    pub number: usize,
    pub url: String,
    pub arguments: Vec<String>,
}

pub struct Queue {
    pub group: NodeGroup,
    pub resources: Vec<ComputeResource>,
    pub exclusive: bool,
    pub slurm_settings: Vec<String>,
}

pub struct ComputeResource {
    pub name: String,
    pub instance_type: String,
    /// Whether Slurm counts each core as one CPU.
    pub one_thread_per_core: bool,
    pub schedulable_mib: Option<u32>,
    /// The static nodes, then the dynamic ones.
    pub kinds: [NodeKind; 2],
    pub slurm_settings: Vec<String>,
}

pub struct NodeKind {
    pub is_static: bool,
    /// A node's name, but for its number.
    pub stem: String,
    pub count: u32,
    pub weight: u32,
}

pub struct Storage {
    pub mount_dir: String,
    /// The id of a file system or a volume that is not the cluster's own.
    pub existing: Option<String>,
}

/// A node that the cluster may have.
pub struct PlannedNode<'a> {
    pub name: String,
    pub group: &'a NodeGroup,
    pub instance_type: &'a str,
    pub is_dynamic: bool,
}

impl Config {
    pub fn read(config: &Value) -> Result<Self> {
        let root = Field { value: config, path: String::new() };
        let scheduling = root.get("Scheduling");
        match scheduling.get("Scheduler").text()? {
            "slurm" => {}
            other => return Err(unsupported(format_args!("the scheduler {other}"))),
        }
        let slurm = scheduling.get("SlurmSettings");
        let services = ["Database", "ExternalSlurmdbd", "CustomSlurmSettingsIncludeFile"].map(|key| slurm.get(key));
        services.iter().chain([&root.get("DirectoryService")]).try_for_each(Field::refuse)?;

        let image = root.get("Image");
        let image = image.get("CustomAmi").or(image.get("Os").text()?, Field::text)?;
        let queues = scheduling.get("SlurmQueues");
        let pool = |pool: &Field| Ok((NodeGroup::read(pool, Role::Login, image)?, pool.get("Count").count()?));
        let settings = slurm.get("CustomSlurmSettings").each(Field::settings)?;
        let config = Self {
            head: NodeGroup::read(&root.get("HeadNode"), Role::Head, image)?,
            queues: queues.each(|queue| Queue::read(queue, image))?,
            pools: root.get("LoginNodes").get("Pools").each(pool)?,
            storage: root.get("SharedStorage").each(Storage::read)?,
            idle_minutes: slurm.get("ScaledownIdletime").or(IDLE_MINUTES, Field::integer)?,
            slurm_settings: settings.iter().map(|line| line.join(" ")).collect(),
        };
        if config.queues.is_empty() {
            return Err(queues.wrong("a list of at least one queue"));
        }
        if config.nodes().nth(MOST_NODES).is_some() {
            return Err(unsupported(format_args!("room for more than {MOST_NODES} nodes")));
        }
        let names = config.nodes().map(|node| node.name);
        let queues = config.queues.iter().map(|queue| format!("the queue {}", queue.group.name));
        let twice = queues.chain(names).chain(config.storage.iter().map(|it| it.mount_dir.clone())).duplicates().next();
        match twice {
            Some(name) => Err(ConfigError::Invalid(format!("the configuration has {name} twice"))),
            None => Ok(config),
        }
    }

    pub fn groups(&self) -> impl Iterator<Item = &NodeGroup> {
        let others = self.queues.iter().map(|queue| &queue.group).chain(self.pools.iter().map(|(group, _)| group));
        [&self.head].into_iter().chain(others)
    }

    pub fn nodes(&self) -> impl Iterator<Item = PlannedNode<'_>> {
        fn fixed(name: String, group: &NodeGroup) -> PlannedNode<'_> {
            PlannedNode { name, group, instance_type: &group.instance_type, is_dynamic: false }
        }
        let compute = self.queues.iter().flat_map(|queue| {
            let kinds =
                queue.resources.iter().flat_map(|resource| resource.kinds.iter().map(move |kind| (resource, kind)));
            kinds.flat_map(|(resource, kind)| {
                (1..=kind.count).map(|number| PlannedNode {
                    name: format!("{}{number}", kind.stem),
                    group: &queue.group,
                    instance_type: &resource.instance_type,
                    is_dynamic: !kind.is_static,
                })
            })
        });
        let login = self.pools.iter().flat_map(|(pool, count)| {
            (1..=*count).map(move |number| fixed(format!("login-{}-{number}", pool.name), pool))
        });
        [fixed(HEAD.into(), &self.head)].into_iter().chain(compute).chain(login)
    }
}

impl NodeGroup {
    fn read(at: &Field, role: Role, image: &str) -> Result<Self> {
        let networking = at.get("Networking");
        let (name, instance_type, subnets, disk) = match role {
            Role::Head => (HEAD, at.get("InstanceType").word()?, vec![networking.get("SubnetId").text()?], at.clone()),
            Role::Compute | Role::Login => (
                at.get("Name").name()?,
                if role == Role::Login { at.get("InstanceType").word()? } else { "" },
                networking.get("SubnetIds").each(Field::text)?,
                at.get("ComputeSettings"),
            ),
        };
        let mut actions = vec![];
        for event in EVENTS {
            actions.extend(CustomScript::read_all(&at.get("CustomActions").get(event), event)?);
        }
        Ok(Self {
            role,
            name: name.into(),
            instance_type: instance_type.into(),
            image: at.get("Image").get("CustomAmi").or(image, Field::text)?.into(),
            root_volume_gib: disk
                .get("LocalStorage")
                .get("RootVolume")
                .get("Size")
                .or(ROOT_VOLUME_GIB, Field::count)?,
            subnets: subnets.into_iter().map(Into::into).collect(),
            proxy: networking.get("Proxy").get("HttpProxyAddress").or("", Field::line)?.into(),
            actions,
        })
    }
}

impl CustomScript {
    fn read_all(at: &Field, event: &'static str) -> Result<Vec<Self>> {
        let scripts = match (at.get("Script").value, at.get("Sequence").value) {
            _ if at.value.is_null() => vec![],
            (Value::Null, Value::Array(_)) => at.get("Sequence").each(|script| Ok(script.clone()))?,
            (_, Value::Null) => vec![at.clone()],
            _ => return Err(at.wrong("either a Script or a Sequence")),
        };
        let read = |(number, script): (usize, Field)| {
            let arguments = script.get("Args").each(|argument| argument.text().map(Into::into))?;
            Ok(Self { event, number, url: script.get("Script").text()?.into(), arguments })
        };
        (1..).zip(scripts).map(read).collect()
    }
}

impl Queue {
    fn read(at: &Field, image: &str) -> Result<Self> {
        let group = NodeGroup::read(at, Role::Compute, image)?;
        let resources = at.get("ComputeResources").each(|resource| ComputeResource::read(resource, &group.name))?;
        if resources.is_empty() {
            return Err(at.get("ComputeResources").wrong("a list of at least one compute resource"));
        }
        let exclusive = at.get("JobExclusiveAllocation").is_true();
        Ok(Self { group, resources, exclusive, slurm_settings: at.get("CustomSlurmSettings").settings()? })
    }
}

impl ComputeResource {
    fn read(at: &Field, queue: &str) -> Result<Self> {
        if at.get("Efa").get("Enabled").is_true() {
            return Err(unsupported("EFA"));
        }
        let name = at.get("Name").name()?;
        let types = at.get("Instances").each(|instance| instance.get("InstanceType").word())?;
        let instance_type = types.first().map_or_else(|| at.get("InstanceType").word(), |first| Ok(first))?;
        let (min, max) = (at.get("MinCount").or(0, Field::count)?, at.get("MaxCount").or(MAX_COUNT, Field::count)?);
        if max < min.max(1) {
            return Err(at.get("MaxCount").wrong("at least 1, and at least MinCount"));
        }
        let kind = |is_static, infix, count, priority, weight| {
            let weight = at.get(priority).or(weight, Field::count)?;
            Ok::<_, ConfigError>(NodeKind { is_static, stem: format!("{queue}-{infix}-{name}-"), count, weight })
        };
        Ok(Self {
            name: name.into(),
            instance_type: instance_type.into(),
            one_thread_per_core: at.get("DisableSimultaneousMultithreading").is_true(),
            schedulable_mib: at.get("SchedulableMemory").or(None, |mib| mib.count().map(Some))?,
            kinds: [
                kind(true, "st", min, "StaticNodePriority", 1)?,
                kind(false, "dy", max - min, "DynamicNodePriority", 1000)?,
            ],
            slurm_settings: at.get("CustomSlurmSettings").settings()?,
        })
    }
}

impl Storage {
    fn read(at: &Field) -> Result<Self> {
        let id = match at.get("StorageType").text()? {
            "Ebs" => at.get("EbsSettings").get("VolumeId"),
            "Efs" => at.get("EfsSettings").get("FileSystemId"),
            other => return Err(unsupported(format_args!("{other} storage"))),
        };
        let dir = at.get("MountDir");
        let parts: Vec<_> = dir.text()?.split('/').filter(|part| !part.is_empty()).collect();
        if parts.is_empty() || !parts.iter().all(|part| is_word(part) && !part.starts_with('.')) {
            return Err(dir.wrong("a path of letters, digits and `._-`"));
        }
        let existing = id.or(None, |id| id.text().map(|id| Some(id.into())))?;
        Ok(Self { mount_dir: format!("/{}", parts.join("/")), existing })
    }
}

/// `pcluster` takes a number in quotes too.
pub(crate) fn integer(value: &Value) -> Option<i64> {
    value.as_i64().or_else(|| value.as_str()?.parse().ok())
}

fn is_word(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}

/// A value, which is null if it is absent, and its place.
#[derive(Clone)]
struct Field<'a> {
    value: &'a Value,
    path: String,
}

impl<'a> Field<'a> {
    fn get(&self, key: &str) -> Self {
        Self { value: &self.value[key], path: format!("{}.{key}", self.path) }
    }

    fn wrong(&self, expected: &str) -> ConfigError {
        ConfigError::Invalid(format!("{} must be {expected}", self.path.trim_start_matches('.')))
    }

    fn refuse(&self) -> Result<()> {
        if self.value.is_null() { Ok(()) } else { Err(unsupported(self.path.trim_start_matches('.'))) }
    }

    fn or<T>(&self, default: T, read: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        if self.value.is_null() { Ok(default) } else { read(self) }
    }

    fn each<T>(&self, read: impl Fn(&Self) -> Result<T>) -> Result<Vec<T>> {
        self.or(vec![], |at| {
            let items = at.value.as_array().ok_or_else(|| at.wrong("a list"))?.iter().enumerate();
            items.map(|(index, value)| read(&Self { value, path: format!("{}[{index}]", at.path) })).collect()
        })
    }

    fn text_that(&self, expected: &str, fits: impl Fn(&str) -> bool) -> Result<&'a str> {
        self.value.as_str().filter(|text| !text.contains('\0') && fits(text)).ok_or_else(|| self.wrong(expected))
    }

    fn text(&self) -> Result<&'a str> {
        self.text_that("text", |_| true)
    }

    fn line(&self) -> Result<&'a str> {
        self.text_that("one line of text", |text| !text.contains('\n'))
    }

    fn word(&self) -> Result<&'a str> {
        self.text_that("a word of letters, digits and `._-`", is_word)
    }

    /// Nodes are told apart by `-st-` and `-dy-`, which is why ParallelCluster keeps them out of names too.
    fn name(&self) -> Result<&'a str> {
        self.text_that("at most 25 of a-z, digits and hyphens, a letter first, without `-st-` or `-dy-`", |name| {
            name.len() <= 25
                && name.starts_with(|c: char| c.is_ascii_lowercase())
                && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-')
                && !["-st-", "-dy-"].iter().any(|infix| name.contains(infix))
        })
    }

    fn integer(&self) -> Result<i64> {
        integer(self.value).ok_or_else(|| self.wrong("a whole number"))
    }

    fn count(&self) -> Result<u32> {
        self.integer()?.try_into().map_err(|_| self.wrong("a count"))
    }

    fn is_true(&self) -> bool {
        self.value == true || self.value.as_str().is_some_and(|text| text.eq_ignore_ascii_case("true"))
    }

    /// A map, as the `Key=Value` words of slurm.conf.
    fn settings(&self) -> Result<Vec<String>> {
        self.or(vec![], |at| {
            let pairs = at.value.as_object().ok_or_else(|| at.wrong("a map"))?.iter();
            Ok(pairs
                .map(|(key, value)| format!("{key}={}", value.as_str().map_or(value.to_string(), Into::into)))
                .collect())
        })
    }
}
