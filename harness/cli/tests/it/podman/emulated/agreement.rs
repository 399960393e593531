//! What the local target imitates of `pcluster` is what the real one answers.

use itertools::Itertools;
use serde_json::Value;

use super::run;
use crate::project::Project;

/// Each `change` has something for every rule. The head node's type cannot change, so no update is ever carried out.
const CONFIG: &str = r#"
Image: {Os: alinux2023}
HeadNode:
  InstanceType: {{ "c5.large" if change else "c5.xlarge" }}
  Ssh: {AllowedIps: {{ "10.0.0.0/8" if change == "add" else "10.0.0.0/16" }} }
Tags: [{Key: team, Value: "{{ 'b' if change == 'add' else 'a' }}"}]
Scheduling:
  Scheduler: slurm
  ScalingStrategy: {{ "best-effort" if change == "add" else "all-or-nothing" }}
  SlurmSettings:
    QueueUpdateStrategy: {{ strategy }}
    ScaledownIdletime: {{ 5 if change == "take" else 10 }}
  SlurmQueues:
    - Name: one
      JobExclusiveAllocation: {{ (change == "add") | tojson }}
      ComputeSettings: {LocalStorage: {RootVolume: {Size: {{ 60 if change == "take" else 50 }} } } }
      ComputeResources:
        - Name: grows
          InstanceType: c5.xlarge
          MinCount: {{ {"add": 1, "take": 2}.get(change, 0) }}
          MaxCount: {{ 4 if change else 3 }}
          DynamicNodePriority: {{ 5 if change == "add" else 9 }}
        - Name: shrinks
          InstanceType: {{ "m5.xlarge" if change == "add" else "m5.large" }}
          DisableSimultaneousMultithreading: {{ (change == "add") | tojson }}
          MaxCount: {{ 2 if change == "take" else 3 }}
{% for name in {"add": ["two", "three"], "take": []}.get(change, ["two"]) %}
    - {Name: {{ name }}, ComputeResources: [{Name: only, InstanceType: c5.xlarge}]}
{% endfor %}
"#;

const SCENARIO: &str = r#"
cluster:
  config: pcluster.config.yaml
  vars: {change: "", strategy: COMPUTE_FLEET_STOP}
steps:
  - {node: runner, env: {JSON: "{{ cluster | tojson }}"}, run: 'echo "$JSON" > "$PROJECT/replies"'}
  - for_each: '[["", "COMPUTE_FLEET_STOP"], ["add", "COMPUTE_FLEET_STOP"], ["take", "COMPUTE_FLEET_STOP"],
      ["take", "DRAIN"], ["take", "TERMINATE"]]'
    steps:
      - update_cluster:
          vars: {change: "{{ item[0] }}", strategy: "{{ item[1] }}"}
          expect_failure: No changes found|not currently supported
      - {node: runner, env: {JSON: "{{ reply | tojson }}"}, run: 'echo "$JSON" >> "$PROJECT/replies"'}
"#;

/// The paths to its values, each with the value's type.
fn shape(value: &Value, path: &str) -> Vec<String> {
    match value {
        Value::Object(map) => map.iter().flat_map(|(key, item)| shape(item, &format!("{path}.{key}"))).collect(),
        Value::Array(items) => items.iter().flat_map(|item| shape(item, &format!("{path}[]"))).collect(),
        other => vec![format!("{path}: {:?}", std::mem::discriminant(other))],
    }
}

/// The real one goes on to say what to do.
fn refusals(reply: &Value) -> Vec<String> {
    let errors = reply["updateValidationErrors"].as_array().into_iter().flatten();
    let first_sentence = |error: &Value| error["message"].as_str().unwrap().split(". ").next().unwrap().to_owned();
    errors.map(|error| format!("{}: {}", error["parameter"], first_sentence(error))).sorted().collect()
}

#[test]
fn the_local_target_describes_a_cluster_and_refuses_updates_as_pcluster_does() {
    let project = Project::new();
    project.scenario("test_it", SCENARIO).write("suites/s/test_a/test_it/pcluster.config.yaml", CONFIG);
    project.suite(&["test_it"], "regions: [us-east-1], oss: [alinux2023]");
    let replies =
        || project.read("replies").lines().map(|line| serde_json::from_str(line).unwrap()).collect::<Vec<Value>>();
    project.run("run -c suite.yaml").exits(0);
    let local = replies();
    run(&project).exits(0);
    let real = replies();

    assert_eq!((local.len(), real.len()), (6, 6));
    let changed = |reply: &Value| {
        let changes = reply["changeSet"].as_array().into_iter().flatten();
        changes.map(|change| change["parameter"].to_string()).sorted().collect_vec()
    };
    for (local, real) in local.iter().zip(&real) {
        let known = shape(real, "");
        let invented = shape(local, "").into_iter().filter(|path| !known.contains(path)).collect_vec();
        assert_eq!(invented, [""; 0], "{real:#}");
        assert_eq!((&local["message"], &local["clusterStatus"]), (&real["message"], &real["clusterStatus"]));
        assert_eq!(refusals(local), refusals(real));
        assert_eq!(changed(local), changed(real));
    }
}
