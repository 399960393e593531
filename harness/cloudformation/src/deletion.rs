//! Changes a template so that deleting its stack leaves no data behind.

use schemars::JsonSchema;
use serde::Deserialize;
use shakedown_input::yaml::{self, Node};

use crate::template::{literal, resource_bodies, write};

/// What becomes of the policies that would keep data after the test.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DeletionPolicies {
    /// They are deployed as `Delete`.
    #[default]
    Delete,
    AsWritten,
}

/// The services and the types, after `AWS::`, whose resources hold data. Others, such as a custom resource or a
/// function at the edge, are often retained because they cannot be deleted.
#[rustfmt::skip]
const HOLDING_DATA: &[&str] = &[
    "AmazonMQ::", "APS::Workspace", "Athena::", "Backup::", "Bedrock::KnowledgeBase", "Cassandra::",
    "CloudFormation::Stack", "CloudTrail::EventDataStore", "CodeArtifact::", "CodeCommit::", "Cognito::", "DAX::",
    "DirectoryService::", "DocDB::", "DocDBElastic::", "DSQL::", "DynamoDB::", "EC2::Instance", "EC2::Volume", "ECR::",
    "EFS::", "ElastiCache::", "Elasticsearch::", "EMR::Cluster", "Events::Archive", "FSx::", "Glue::Database",
    "Glue::Table", "Kendra::", "Kinesis::", "KinesisFirehose::", "KinesisVideo::", "KMS::", "Logs::LogGroup",
    "Logs::LogStream", "MemoryDB::", "MSK::", "Neptune::", "NeptuneGraph::", "OpenSearchServerless::",
    "OpenSearchService::", "QLDB::", "RDS::", "Redshift::", "RedshiftServerless::", "Route53::HostedZone", "S3::Bucket",
    "S3Express::", "S3Tables::", "S3Vectors::", "SDB::", "SecretsManager::", "Serverless::Application",
    "Serverless::SimpleTable", "SQS::Queue", "SSM::Parameter", "Timestream::",
];
/// These take a snapshot unless they are told otherwise.
const SNAPSHOT_BY_DEFAULT: [&str; 2] = ["AWS::RDS::DBCluster", "AWS::RDS::DBInstance"];
/// Properties that make such a resource refuse its deletion.
const PROTECTIONS: [&str; 3] = ["DeletionProtection", "DeletionProtectionEnabled", "DisableApiTermination"];

/// The text of a template, or of a part of one, with its policies changed. `None` if it is neither, or needs no change.
pub fn made_deletable(text: &str) -> Option<String> {
    let words = ["DeletionPolicy", "UpdateReplacePolicy"].iter().chain(&SNAPSHOT_BY_DEFAULT).chain(&PROTECTIONS);
    let mut root = words.into_iter().any(|word| text.contains(word)).then(|| yaml::parse(text, "").ok())??;
    make_deletable(&mut root).then(|| write(&root, text))
}

/// Says whether anything has changed.
pub(crate) fn make_deletable(root: &mut Node) -> bool {
    // What `AWS::Include` brings may be one resource's body, or several resources.
    let bodies = match (root.get("Resources").is_some(), root.get("Type").is_some()) {
        (true, _) => root.get_mut("Resources").map(resource_bodies).unwrap_or_default(),
        (_, true) => vec![root],
        _ => resource_bodies(root),
    };
    bodies.into_iter().map(mend).filter(|changed| *changed).count() > 0
}

fn mend(body: &mut Node) -> bool {
    let (kind, at) = (body.get("Type").and_then(literal).unwrap_or_default().to_owned(), body.location.clone());
    if !kind.strip_prefix("AWS::").is_some_and(|name| HOLDING_DATA.iter().any(|start| name.starts_with(start))) {
        return false;
    }
    let mut changed = false;
    for policy in ["DeletionPolicy", "UpdateReplacePolicy"] {
        if body.get(policy).map_or(SNAPSHOT_BY_DEFAULT.contains(&kind.as_str()), |it| literal(it) != Some("Delete")) {
            body.set(policy, Node::plain("Delete", &at));
            changed = true;
        }
    }
    let off = if kind == "AWS::Cognito::UserPool" { "INACTIVE" } else { "false" };
    let properties = body.get_mut("Properties").into_iter().flat_map(Node::entries_mut);
    for (_, value) in properties.filter(|(name, _)| PROTECTIONS.contains(name)) {
        // A member of a database cluster may not have the property at all, which a condition then sees to.
        if literal(value).is_some_and(|it| !it.eq_ignore_ascii_case(off)) || is_a_parameter(value) {
            *value = Node::plain(off, &at);
            changed = true;
        }
    }
    changed
}

fn is_a_parameter(value: &Node) -> bool {
    value.to_json()["Ref"].as_str().is_some_and(|name| !name.starts_with("AWS::"))
}
