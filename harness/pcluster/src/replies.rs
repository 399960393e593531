//! The replies of the `pcluster` CLI: reading them, and writing them for a target that imitates it.

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use shakedown_target::{ClusterAnswer, ClusterStatus, Fault, Phase, Problem, Subject};

const STATUS_WORDS: [(ClusterStatus, &str); 7] = [
    (ClusterStatus::Creating, "CREATE_IN_PROGRESS"),
    (ClusterStatus::Created, "CREATE_COMPLETE"),
    (ClusterStatus::CreationFailed, "CREATE_FAILED"),
    (ClusterStatus::Updating, "UPDATE_IN_PROGRESS"),
    (ClusterStatus::Updated, "UPDATE_COMPLETE"),
    (ClusterStatus::UpdateFailed, "UPDATE_FAILED"),
    (ClusterStatus::Deleting, "DELETE_IN_PROGRESS"),
];
/// The code of a creation that failed because static nodes did.
pub const STATIC_NODE_FAILURE: &str = "StaticNodeBootstrapFailure";
pub(crate) const RUNNING: &str = "running";

pub fn status_word(status: ClusterStatus) -> &'static str {
    STATUS_WORDS.iter().find(|(known, _)| *known == status).map_or("UNKNOWN", |(_, word)| word)
}

pub fn parse_status(word: &str) -> ClusterStatus {
    STATUS_WORDS.iter().find(|(_, known)| *known == word).map_or(ClusterStatus::Other, |(status, _)| *status)
}

/// The reply of `describe-cluster`, as far as shakedown reads or writes it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Description {
    pub cluster_name: String,
    pub region: String,
    pub cluster_status: String,
    pub scheduler: Value,
    pub cloud_formation_stack_status: String,
    pub creation_time: String,
    pub tags: Vec<Tag>,
    pub compute_fleet_status: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub head_node: Option<Instance>,
    #[serde(skip_deserializing, skip_serializing_if = "Vec::is_empty")]
    pub login_nodes: Vec<LoginPool>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failures: Vec<Failure>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tag {
    pub key: Value,
    pub value: Value,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Instance {
    pub state: String,
    pub private_ip_address: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub public_ip_address: Option<String>,
    pub instance_id: String,
    pub instance_type: String,
    pub launch_time: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queue_name: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct LoginPool {
    pool_name: String,
    status: &'static str,
    healthy_nodes: usize,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Failure {
    pub failure_code: String,
    pub failure_reason: String,
}

impl Description {
    /// One that cannot be read has no status.
    pub fn read(json: &Value) -> Self {
        Self::deserialize(json).unwrap_or_default()
    }

    /// Of a Slurm cluster with this configuration, and as yet no nodes.
    pub fn new(name: &str, region: &str, config: &Value, status: ClusterStatus) -> Self {
        let tags = config["Tags"].as_array().into_iter().flatten();
        let has_fleet = !matches!(status, ClusterStatus::Creating | ClusterStatus::CreationFailed);
        Self {
            cluster_name: name.into(),
            region: region.into(),
            cluster_status: status_word(status).into(),
            scheduler: json!({ "type": "slurm" }),
            cloud_formation_stack_status: status_word(status).into(),
            tags: tags.map(|tag| Tag { key: tag["Key"].clone(), value: tag["Value"].clone() }).collect(),
            compute_fleet_status: if has_fleet { "RUNNING" } else { "UNKNOWN" }.into(),
            ..Self::default()
        }
    }

    pub fn status(&self) -> ClusterStatus {
        parse_status(&self.cluster_status)
    }

    pub fn mark_rolled_back(&mut self) {
        if self.status() == ClusterStatus::CreationFailed {
            self.cloud_formation_stack_status = "ROLLBACK_COMPLETE".into();
        }
    }

    pub fn mark_protected(&mut self) {
        if self.compute_fleet_status == "RUNNING" {
            self.compute_fleet_status = "PROTECTED".into();
        }
    }

    /// The reply of a `create-cluster` that was accepted, or with its changes of an `update-cluster`.
    pub fn accepted(&self, change_set: Option<Value>) -> ClusterAnswer {
        let Self { cluster_name: name, region, cluster_status: status, scheduler, .. } = self;
        let mut reply = json!({ "cluster": { "clusterName": name, "region": region, "clusterStatus": status, "scheduler": scheduler } });
        change_set.into_iter().for_each(|changes| reply["changeSet"] = changes);
        ClusterAnswer::good(reply)
    }

    /// A line for each of its failures.
    pub fn failure_lines(&self) -> String {
        self.failures.iter().map(|it| format!("\n[{}: {}]", it.failure_code, it.failure_reason)).collect()
    }
}

impl Instance {
    pub fn running(instance_id: String, instance_type: String, launch_time: String, address: Option<String>) -> Self {
        Self {
            state: RUNNING.into(),
            private_ip_address: address,
            instance_id,
            instance_type,
            launch_time,
            ..Self::default()
        }
    }
}

impl LoginPool {
    pub fn new(name: &str, healthy_nodes: usize, wanted: usize) -> Self {
        Self {
            pool_name: name.into(),
            status: if healthy_nodes == wanted { "active" } else { "pending" },
            healthy_nodes,
        }
    }
}

impl Failure {
    pub fn new(code: &str, reason: &str) -> Self {
        Self { failure_code: code.into(), failure_reason: reason.into() }
    }

    pub fn of_static_nodes() -> Self {
        let reason = "Cluster has been set to PROTECTED mode due to failures detected in static node provisioning.";
        Self::new(STATIC_NODE_FAILURE, reason)
    }

    pub fn unexplained() -> Self {
        Self::new("ClusterCreationFailure", "Failed to create the cluster.")
    }
}

/// Why the CLI refuses a request.
pub enum Rejection {
    InvalidConfiguration(String),
    Busy(ClusterStatus),
    NoChanges,
    UpdateNotAllowed { errors: Vec<Value>, change_set: Value },
}

impl Rejection {
    pub fn answer(self) -> ClusterAnswer {
        let json = match self {
            Self::InvalidConfiguration(message) => json!({
                "message": "Invalid cluster configuration.",
                "configurationValidationErrors": [{ "level": "ERROR", "type": "ConfigSchemaValidator", "message": message }],
            }),
            Self::Busy(status) => {
                json!({ "message": format!("Cannot execute update while stack is in {} status.", status_word(status)) })
            }
            Self::NoChanges => json!({ "message": "Bad Request: No changes found in your cluster configuration." }),
            Self::UpdateNotAllowed { errors, change_set } => {
                json!({ "message": "Update failure", "updateValidationErrors": errors, "changeSet": change_set })
            }
        };
        let errors = ["configurationValidationErrors", "updateValidationErrors"].map(|key| json[key].as_array());
        let reason =
            |error: &Value| [&error["parameter"], &error["message"]].iter().filter_map(|it| it.as_str()).join(": ");
        let reasons: Vec<_> = errors.into_iter().flatten().flatten().map(reason).collect();
        let summary = format!("the configuration was refused: {}", reasons.first().unwrap_or(&reason(&json)));
        let fault = Phase::Provisioning(Subject::Cluster).fault(Problem::WrongAnswer, summary);
        let reason = [reason(&json)].iter().chain(&reasons).join("\n");
        ClusterAnswer { fault: Some(fault.detail(reasons.iter().skip(1).join("\n"))), json, reason }
    }
}

/// What one run of the CLI printed.
pub struct Reply {
    /// Null if it printed none.
    pub json: Value,
    pub succeeded: bool,
    /// An earlier try ended in passing trouble, and may have been carried out all the same.
    pub repeated: bool,
    pub(crate) stderr: String,
}

impl Reply {
    /// The CLI's message and its errors, on one line.
    pub(crate) fn complaint(&self) -> String {
        let list = |key| self.json[key].as_array().into_iter().flatten();
        let errors = list("configurationValidationErrors").filter(|finding| finding["level"] == "ERROR");
        let all = [&self.json].into_iter().chain(errors).chain(list("updateValidationErrors"));
        let messages: Vec<_> = all.filter_map(|it| it["message"].as_str()).collect();
        match messages[..] {
            [] => self.stderr.lines().rfind(|line| !line.trim().is_empty()).unwrap_or("it printed no reason").into(),
            _ => messages.join(" ").split_whitespace().join(" "),
        }
    }

    /// Whether the CLI judged the request and refused it, so that it has created nothing.
    pub fn is_refusal(&self) -> bool {
        let message = self.json["message"].as_str().unwrap_or_default();
        ["configurationValidationErrors", "updateValidationErrors"].iter().any(|it| self.json[it].is_array())
            || ["Bad Request", "Invalid cluster configuration"].iter().any(|start| message.starts_with(start))
    }

    /// Its complaint, and the validators that made it.
    fn reason(&self) -> String {
        let findings = self.json["configurationValidationErrors"].as_array().into_iter().flatten();
        let validators = findings.filter(|finding| finding["level"] == "ERROR").filter_map(|it| it["type"].as_str());
        validators.fold(self.complaint(), |reason, validator| format!("{reason}\n({validator})"))
    }

    fn detail(&self) -> String {
        let json = if self.json.is_null() { String::new() } else { format!("{:#}\n", self.json) };
        (json + &self.stderr).trim_end().into()
    }

    pub(crate) fn fault(&self, action: impl std::fmt::Display) -> Fault {
        Phase::Connecting.refusal(format_args!("cannot {action}"), &self.complaint()).detail(self.detail())
    }

    /// Only a request that was judged and refused is an answer, which a scenario may expect.
    pub fn into_answer(self, action: impl std::fmt::Display) -> Result<ClusterAnswer, Fault> {
        if self.succeeded {
            Ok(ClusterAnswer::good(self.json))
        } else if self.is_refusal() || Problem::in_reason(&self.complaint()).is_shortage() {
            let (reason, detail) = (self.reason(), self.detail());
            Ok(ClusterAnswer::failed(self.json, format_args!("cannot {action}"), reason, &detail))
        } else {
            Err(self.fault(action))
        }
    }

    /// The reply of a request that took effect, although its own reply was lost.
    pub fn recovered(description: Value) -> ClusterAnswer {
        ClusterAnswer::good(json!({ "cluster": description }))
    }
}
