//! Facts about AWS and ParallelCluster that age.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const SSH_USERS: [(&str, &str); 9] = [
    ("alinux2", "ec2-user"),
    ("alinux2023", "ec2-user"),
    ("rhel8", "ec2-user"),
    ("rhel9", "ec2-user"),
    ("rocky8", "rocky"),
    ("rocky9", "rocky"),
    ("ubuntu2004", "ubuntu"),
    ("ubuntu2204", "ubuntu"),
    ("ubuntu2404", "ubuntu"),
];

const CANONICAL: &[&str] = &["099720109477", "513442679011", "837727238323"];
const RED_HAT: &[&str] = &["309956199498", "219670896067", "841258680906"];
const ROCKY: &[&str] = &["792107900819"];
/// Each OS, with who publishes its images, in all partitions, and what they are called.
const IMAGES: [(&str, &[&str], &str); 9] = [
    ("alinux2", &["amazon"], "amzn2-ami-kernel-5.10-hvm-*-gp2"),
    ("alinux2023", &["amazon"], "al2023-ami-2023.*"),
    ("rhel8", RED_HAT, "RHEL-8.*_HVM-*Hourly*"),
    ("rhel9", RED_HAT, "RHEL-9.*_HVM-*Hourly*"),
    ("rocky8", ROCKY, "Rocky-8-EC2-Base-8.*"),
    ("rocky9", ROCKY, "Rocky-9-EC2-Base-9.*"),
    ("ubuntu2004", CANONICAL, "ubuntu/images/hvm-ssd/ubuntu-focal-20.04-*-server-*"),
    ("ubuntu2204", CANONICAL, "ubuntu/images/hvm-ssd/ubuntu-jammy-22.04-*-server-*"),
    ("ubuntu2404", CANONICAL, "ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-*-server-*"),
];

const DEFAULT_POOL: &str = "default";
const CURRENT_OSES: [&str; 7] = ["alinux2023", "rhel8", "rhel9", "rocky8", "rocky9", "ubuntu2204", "ubuntu2404"];

type Belongs = fn(&str) -> bool;

/// The pools that are parts of the default one.
const POOLS: [(&str, Belongs); 6] = [
    ("BATCH", |os| os.starts_with("alinux")),
    ("DCV", |os| !matches!(os, "rhel9" | "rocky9")),
    ("LUSTRE", |_| true),
    ("NO_RHEL", |os| !os.starts_with("rhel")),
    ("NO_ROCKY", |os| !os.starts_with("rocky")),
    ("RHEL", |os| os.starts_with("rhel")),
];

/// Each region, with what its zones' ids start with.
const REGIONS: [(&str, &str); 42] = [
    ("af-south-1", "afs1"),
    ("ap-east-1", "ape1"),
    ("ap-east-2", "ape2"),
    ("ap-northeast-1", "apne1"),
    ("ap-northeast-2", "apne2"),
    ("ap-northeast-3", "apne3"),
    ("ap-south-1", "aps1"),
    ("ap-south-2", "aps2"),
    ("ap-southeast-1", "apse1"),
    ("ap-southeast-2", "apse2"),
    ("ap-southeast-3", "apse3"),
    ("ap-southeast-4", "apse4"),
    ("ap-southeast-5", "apse5"),
    ("ap-southeast-6", "apse6"),
    ("ap-southeast-7", "apse7"),
    ("ca-central-1", "cac1"),
    ("ca-west-1", "caw1"),
    ("cn-north-1", "cnn1"),
    ("cn-northwest-1", "cnnw1"),
    ("eu-central-1", "euc1"),
    ("eu-central-2", "euc2"),
    ("eu-north-1", "eun1"),
    ("eu-south-1", "eus1"),
    ("eu-south-2", "eus2"),
    ("eu-west-1", "euw1"),
    ("eu-west-2", "euw2"),
    ("eu-west-3", "euw3"),
    ("il-central-1", "ilc1"),
    ("me-central-1", "mec1"),
    ("me-south-1", "mes1"),
    ("mx-central-1", "mxc1"),
    ("sa-east-1", "sae1"),
    ("us-east-1", "use1"),
    ("us-east-2", "use2"),
    ("us-gov-east-1", "usge1"),
    ("us-gov-west-1", "usgw1"),
    ("us-iso-east-1", "usie1"),
    ("us-iso-west-1", "usiw1"),
    ("us-isob-east-1", "usibe1"),
    ("us-isob-west-1", "usibw1"),
    ("us-west-1", "usw1"),
    ("us-west-2", "usw2"),
];

/// How a region's name and its zones' ids spell each direction.
const DIRECTIONS: [(&str, &str); 9] = [
    ("central", "c"),
    ("east", "e"),
    ("north", "n"),
    ("northeast", "ne"),
    ("northwest", "nw"),
    ("south", "s"),
    ("southeast", "se"),
    ("southwest", "sw"),
    ("west", "w"),
];

/// The partitions other than `aws`, by what their regions' names start with.
const PARTITIONS: [(&str, &str); 7] = [
    ("cn-", "aws-cn"),
    ("eu-isoe-", "aws-iso-e"),
    ("eusc-", "aws-eusc"),
    ("us-gov-", "aws-us-gov"),
    ("us-iso-", "aws-iso"),
    ("us-isob-", "aws-iso-b"),
    ("us-isof-", "aws-iso-f"),
];

const CANDIDATE_REGIONS: [&str; 9] = [
    "ap-northeast-2",
    "ap-southeast-2",
    "ap-northeast-1",
    "eu-north-1",
    "eu-west-2",
    "eu-west-1",
    "us-east-2",
    "us-west-2",
    "us-east-1",
];

const SCHEDULERS: [&str; 2] = ["awsbatch", "slurm"];

/// Facts that age. A table adds to the built-in one, key by key; a list replaces the built-in one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Facts {
    /// The SSH user of each OS. The OSes named here are the known ones.
    ssh_users: BTreeMap<String, String>,
    /// How to find each OS's images, for `ami`.
    images: BTreeMap<String, ImageSearch>,
    /// The OSes that rotate: `default` for `OS_X86_0`, `DCV` for `DCV_OS_X86_0`, and so on.
    os_pools: BTreeMap<String, BTreeSet<String>>,
    /// Each region, with what its zones' ids start with: `us-west-2 = "usw2"`.
    regions: BTreeMap<String, String>,
    /// The partition of the regions whose names start with a key: `cn- = "aws-cn"`.
    partitions: BTreeMap<String, String>,
    /// Where to look for capacity to reserve, in order.
    #[serde(skip_serializing_if = "Option::is_none")]
    candidate_regions: Option<Vec<String>>,
    /// The known schedulers.
    #[serde(skip_serializing_if = "Option::is_none")]
    schedulers: Option<Vec<String>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ImageSearch {
    /// Accounts, `amazon` or `self`.
    pub owners: Vec<String>,
    /// With `*` for what changes. The highest numbers win.
    pub name: String,
}

/// A table's entries, the user's first.
fn merged<'a>(
    own: &'a BTreeMap<String, String>,
    built_in: &'static [(&str, &str)],
) -> impl Iterator<Item = (&'a str, &'a str)> {
    let built_in = built_in.iter().copied().filter(|(key, _)| !own.contains_key(*key));
    own.iter().map(|(key, value)| (key.as_str(), value.as_str())).chain(built_in)
}

fn replaced<'a>(own: Option<&'a [String]>, built_in: &[&'static str]) -> Vec<&'a str> {
    own.map_or_else(|| built_in.to_vec(), |own| own.iter().map(String::as_str).collect())
}

fn is_number(text: &str) -> bool {
    (1..=2).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit()) && !text.starts_with('0')
}

impl Facts {
    pub fn ssh_user(&self, os: &str) -> Option<&str> {
        merged(&self.ssh_users, &SSH_USERS).find(|(name, _)| *name == os).map(|(_, user)| user)
    }

    /// `None` too for a search with no owner, which would find anybody's image.
    pub fn image_search(&self, os: &str) -> Option<ImageSearch> {
        let built_in = IMAGES.iter().find(|(name, ..)| *name == os).map(|&(_, owners, name)| ImageSearch {
            owners: owners.iter().map(|&owner| owner.into()).collect(),
            name: name.into(),
        });
        self.images.get(os).cloned().or(built_in).filter(|search| !search.owners.is_empty())
    }

    pub fn oses(&self) -> Vec<&str> {
        merged(&self.ssh_users, &SSH_USERS).map(|(os, _)| os).collect()
    }

    /// The sorted OSes of the pool with this name; of the default pool, for no name.
    pub fn os_pool(&self, name: Option<&str>) -> Option<Vec<&str>> {
        if let Some(own) = self.os_pools.get(name.unwrap_or(DEFAULT_POOL)) {
            return Some(own.iter().map(String::as_str).collect());
        }
        let Some(name) = name else { return Some(CURRENT_OSES.to_vec()) };
        let (_, belongs) = POOLS.iter().find(|(pool, _)| *pool == name)?;
        Some(self.os_pool(None)?.into_iter().filter(|os| belongs(os)).collect())
    }

    pub(crate) fn os_pool_names(&self) -> impl Iterator<Item = &str> {
        let own = self.os_pools.keys().map(String::as_str).filter(|name| *name != DEFAULT_POOL);
        own.chain(POOLS.iter().map(|(name, _)| *name))
    }

    pub fn schedulers(&self) -> Vec<&str> {
        replaced(self.schedulers.as_deref(), &SCHEDULERS)
    }

    pub fn candidate_regions(&self) -> Vec<&str> {
        replaced(self.candidate_regions.as_deref(), &CANDIDATE_REGIONS)
    }

    pub fn regions(&self) -> Vec<&str> {
        merged(&self.regions, &REGIONS).map(|(region, _)| region).collect()
    }

    /// Whether this is a known region, or has the form of one that is newer than the table.
    pub fn is_region(&self, name: &str) -> bool {
        let is_word = |word: &&str| word.len() >= 2 && word.bytes().all(|byte| byte.is_ascii_lowercase());
        let has_the_form = match name.split('-').collect::<Vec<_>>().as_slice() {
            [area @ .., direction, number] => {
                matches!(area, [one] if one.len() == 2) | (area.len() == 2 && self.partition(name) != "aws")
                    && area.iter().all(is_word)
                    && DIRECTIONS.iter().any(|(word, _)| word == direction)
                    && is_number(number)
            }
            _ => false,
        };
        has_the_form || self.regions().contains(&name)
    }

    pub fn partition(&self, region: &str) -> &str {
        merged(&self.partitions, &PARTITIONS)
            .find(|(start, _)| region.starts_with(start))
            .map_or("aws", |(_, name)| name)
    }

    /// What the ids of a known region's zones start with, such as `usw2`.
    pub fn zone_prefix(&self, region: &str) -> Option<&str> {
        merged(&self.regions, &REGIONS).find(|(name, _)| *name == region).map(|(_, prefix)| prefix)
    }

    /// The region of a zone id such as `usw2-az4`. That of a region newer than the table is spelled out from the id.
    pub fn region_of_zone(&self, zone: &str) -> Option<String> {
        let (start, _) = zone.rsplit_once("-az").filter(|(_, number)| is_number(number))?;
        // A local zone has its city between the two: `usw2-lax1-az1`.
        let prefix = start.split('-').next()?;
        if let Some((region, _)) = merged(&self.regions, &REGIONS).find(|(_, known)| *known == prefix) {
            return Some(region.to_owned());
        }
        let (letters, number) = prefix.split_at(prefix.find(|c: char| c.is_ascii_digit())?);
        let (area, short) = letters.split_at_checked(2)?;
        let (direction, _) = DIRECTIONS.iter().find(|(_, known)| *known == short)?;
        // Nearly any typo spells out something, so the area at least must be a known one.
        let is_known_area = self.regions().iter().any(|region| region.split('-').next() == Some(area));
        (is_known_area && is_number(number)).then(|| format!("{area}-{direction}-{number}"))
    }
}
