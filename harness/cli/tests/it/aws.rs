//! The AWS target, with moto, real sshds and a stand-in for `pcluster`.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use serde_json::json;
use shakedown_journal::{Cause, Outcome};
use shakedown_testkit::{Moto, PCLUSTER, Sshd};

use crate::project::{Project, Ran};

const REGION: &str = "us-east-1";
const CONFIG: &str = r#"
Image:
  Os: {{ image | default(os) }}
HeadNode:
  InstanceType: c5.xlarge
  Networking:
    SubnetId: subnet-0123abcd
    ElasticIp: {{ public | default(true) }}
{% if script is defined %}
  CustomActions: {OnNodeStart: {Script: "{{ script }}"}}
{% endif %}
{% if slow is defined %}
DevSettings: {Timeouts: {HeadNodeBootstrapTimeout: 60}}
{% endif %}
LoginNodes: {Pools: [{Name: pool, Count: 1, InstanceType: c5.xlarge}]}
Scheduling:
  Scheduler: slurm
  SlurmQueues:
    - Name: work
      Networking: {SubnetIds: [subnet-0123abcd]}
      ComputeResources: [{Name: small, InstanceType: c5.xlarge, MinCount: 1, MaxCount: {{ size | default(1) }}}]
"#;

/// `node` stands for every node of a cluster.
struct Site {
    project: Project,
    moto: Moto,
    bastion: Sshd,
    node: Sshd,
}

impl Site {
    fn new() -> Self {
        let (moto, bastion, node) = (Moto::start(), Sshd::start(), Sshd::start());
        let project = Project::new().env(moto.env());
        let authorized = std::env::join_paths([&bastion.authorized, &node.authorized]).unwrap().into_string().unwrap();
        let state = project.root().display().to_string();
        let project = project.env([("STAND_IN", state), ("STAND_IN_AUTHORIZED", authorized)]);
        let settings = format!(
            "target = 'aws'\nssh_allowed_cidr = '127.0.0.1/32'\nfacts.ssh_users.alinux2023 = '{}'\n\
             [aws]\npcluster = '{PCLUSTER}'\nssh_port = {}\naddress_url = 'http://127.0.0.1:1'\n",
            node.user, node.port
        );
        project.write("shakedown.toml", settings);
        std::fs::write(node.home.join(".bash_profile"), "PATH=$HOME:$PATH\n").unwrap();
        let site = Self { project, moto, bastion, node };
        site.on_node("sinfo", "case $* in *--Node*) echo work-st-small-1 127.0.0.1;; esac");
        site.on_node("sudo", "true");
        site
    }

    /// Gives the node a program.
    fn on_node(&self, name: &str, script: &str) {
        let path = self.node.home.join(name);
        std::fs::write(&path, format!("#!/bin/sh\n{script}\n")).unwrap();
        std::fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
    }

    /// Runs one cell, and makes sure that nothing is left.
    fn run(&self, scenario: &str, options: &str) -> Ran {
        let dimensions = "regions: [us-east-1], instances: [c5.xlarge], oss: [alinux2023], schedulers: [slurm]";
        self.project.scenario("test_it", scenario).suite(&["test_it"], dimensions);
        self.project.write("suites/s/test_a/test_it/cluster.yaml", CONFIG);
        let ran = self.project.run(&format!("run -c suite.yaml {options}"));
        assert_eq!(self.moto.stacks(REGION), [""; 0], "{ran:?}");
        assert_eq!(self.moto.call(REGION, "ec2", "describe_key_pairs", json!({}))["KeyPairs"], json!([]));
        ran
    }

    /// The stand-in's commands, other than those that only look.
    fn commands(&self) -> Vec<String> {
        let calls = self.project.read("calls");
        let commands = calls.lines().filter_map(|line| line.split(' ').next());
        commands.filter(|&it| !it.starts_with("describe") && it != "version").map(Into::into).collect()
    }

    fn verdict(&self) -> (Outcome, Option<Cause>) {
        let (outcome, fault) = self.project.journal().cells[0].verdict();
        (outcome, fault.map(|fault| fault.cause))
    }

    fn attempt(&self) -> PathBuf {
        PathBuf::from("reports/latest").join(self.project.journal().cells[0].attempt_folder(1))
    }
}

#[test]
fn a_cluster_is_created_reached_through_its_bastion_updated_and_deleted() {
    let site = Site::new();
    let scenario = format!(
        r#"
cluster: {{config: cluster.yaml, vars: {{public: false}}, bastion: "{}"}}
steps:
  - run: echo "$HOME"
    expect: [stdout | trim == "{}", node.id == "i-head", cluster.clusterStatus == "CREATE_COMPLETE"]
  - node: compute
    run: "true"
    expect: [node.id == "i-compute", node.name == "work-st-small-1", node.queue == "work"]
  - node: login
    run: "true"
    expect: node.id == "i-login"
  - update_cluster: {{vars: {{size: 2}}}}
    expect:
      - cluster.clusterStatus == "UPDATE_COMPLETE"
      - reply.changeSet | map(attribute="parameter") | list == ["Scheduling"]
  - update_cluster: {{vars: {{image: rhel9}}, expect_failure: true}}
    expect: reply.message == "Update failure"
"#,
        site.bastion.address(),
        site.node.home.display()
    );
    site.run(&scenario, "").exits(0).says(Moto::ACCOUNT);
    assert_eq!(site.commands(), ["create-cluster", "update-cluster", "update-cluster", "delete-cluster"]);
    assert!(site.bastion.logins() >= 3, "each of the three nodes is behind the bastion");
    let calls = site.project.read("calls");
    let config = calls.split(' ').skip_while(|word| *word != "--cluster-configuration").nth(1).unwrap();
    assert!(!PathBuf::from(config).exists());
}

#[test]
fn a_cluster_that_does_not_come_up_fails_its_cell_and_its_logs_are_saved_without_signatures() {
    let site = Site::new();
    let scenario = r#"
files: {start: start.sh}
cluster: {config: cluster.yaml, vars: {script: "{{ files.start.https }}"}}
steps: [run: "true"]
"#;
    site.project.write("suites/s/test_a/test_it/start.sh", "exit 1\n");
    site.run(scenario, "").exits(1).says("OnNodeStartExecutionFailure");
    assert_eq!(site.verdict(), (Outcome::Failed, Some(Cause::Cluster)));
    assert_eq!(site.commands(), ["create-cluster", "export-cluster-logs", "delete-cluster"]);
    let log = site.project.read(site.attempt().join("cluster-logs/logs/cfn-init"));
    assert!(log.contains("X-Amz-Signature=****"), "{log}");
    assert!(site.project.read(site.attempt().join("pcluster.log")).contains("CREATE_FAILED"));
    assert_eq!(site.moto.call(REGION, "s3", "list_buckets", json!({}))["Buckets"], json!([]));
}

#[test]
fn a_timed_out_cluster_is_an_error_only_if_its_head_node_met_a_lack_of_capacity() {
    let site = Site::new();
    let scenario = "cluster: {config: cluster.yaml, vars: {slow: true}}\nsteps: [run: 'true']";
    site.run(scenario, "").exits(1);
    // The first and the last line are those of clustermgtd.py, in aws-parallelcluster-node 3.16.1.
    let log = "Found the following unhealthy static nodes: (x1) [work-st-small-1(work-st-small-1)]
        ERROR - Failed CreateFleet request: InsufficientInstanceCapacity
        After node maintenance, following nodes are currently in replacement: (x0) []";
    site.on_node("sudo", &format!("echo '{log}'"));
    site.run(scenario, "").exits(3);
    assert_eq!(site.verdict(), (Outcome::Error, Some(Cause::Capacity)));
    // A head node with a public address needs no bastion.
    assert_eq!(site.bastion.logins(), 0);
}

#[test]
fn a_failure_is_put_down_to_a_shortage_only_if_its_step_was_waiting_for_those_nodes() {
    let site = Site::new();
    site.on_node("sinfo", "echo 'big-dy-gpu-[1-2]: (Code:VcpuLimitExceeded)Failure when resuming nodes'");
    site.on_node("squeue", "echo 17 big");
    site.on_node("srun", "sleep 60");
    for (step, cause) in [
        ("{run: 'false'}", Cause::Step),
        ("{run: 'false', env: {JOB: 16}, eventually: {within: 1s}}", Cause::Step),
        ("{run: srun -p work true, timeout: 2s}", Cause::Timeout),
        ("{run: 'false', env: {JOB: 17}, eventually: {within: 1s}}", Cause::Quota),
        ("{run: srun -p big true, timeout: 2s}", Cause::Quota),
        ("{run: 'true', node: big}", Cause::Quota),
    ] {
        site.run(&format!("cluster: {{config: cluster.yaml}}\nsteps: [{step}]"), "");
        assert_eq!(site.verdict().1, Some(cause), "{step}");
    }
}

#[test]
fn a_head_node_is_found_at_its_new_address_and_a_step_can_log_in_again() {
    let site = Site::new();
    // Nothing listens on the address that the head node has at first.
    site.project.write("address", "127.0.0.2");
    let scenario = r#"
cluster: {config: cluster.yaml}
steps:
  - {node: runner, run: rm "$STAND_IN/address"}
  - {run: 'true', timeout: 1m}
  - reconnect: {}
  - run: 'true'"#;
    site.run(scenario, "").exits(0);
    assert_eq!(site.node.logins(), 2);
}

#[test]
fn an_error_of_ec2s_in_a_validators_finding_is_no_expected_failure() {
    let site = Site::new();
    site.project.write("finding", "An error occurred (InternalError) when calling the DescribeSubnets operation");
    site.run("cluster: {config: cluster.yaml, expect_failure: true}\nsteps: [expect: reply.message != '']", "")
        .exits(3);
    assert_eq!(site.project.journal().cells[0].attempts.len(), 2);

    site.project.write("finding", "The subnet does not exist");
    site.run("cluster: {config: cluster.yaml, expect_failure: subnet does not exist}", "").exits(0);
    site.run("cluster: {config: cluster.yaml, expect_failure: instance type}", "").exits(1).says("for another reason");
}

#[test]
fn nodes_can_be_named_from_a_stacks_outputs() {
    let site = Site::new();
    site.bastion.trust(&site.node);
    let template = json!({
        "Resources": {"Topic": {"Type": "AWS::SNS::Topic"}},
        "Outputs": {"Gate": {"Value": site.bastion.address()}, "Web": {"Value": site.node.address()}},
    });
    site.project.write("templates/web.yaml", template.to_string());
    let scenario = format!(
        r#"
stacks: {{web: {{template: web.yaml}}}}
nodes:
  gate: "{{{{ stacks.web.Gate }}}}"
  web: ["{{{{ stacks.web.Gate }}}}", "{{{{ stacks.web.Web }}}}"]
steps:
  - {{node: gate, run: echo "$HOME", expect: stdout | trim == "{}"}}
  - {{node: web, run: echo "$HOME", expect: stdout | trim == "{}"}}
"#,
        site.bastion.home.display(),
        site.node.home.display()
    );
    site.run(&scenario, &format!("--key-name mine --key-path '{}'", site.node.key.display())).exits(0);
    assert_eq!((site.bastion.logins(), site.node.logins()), (2, 1));
}

#[test]
fn the_built_in_network_gives_two_zones_their_subnets() {
    let site = Site::new();
    let scenario = r#"
second_zone: true
steps:
  - env: {VPC: "{{ network.vpc_id }}", SUBNETS: "{{ (network.public_subnet_ids + network.private_subnet_ids) | join(' ') }}"}
    run: aws ec2 describe-subnets --subnet-ids $SUBNETS --filters "Name=vpc-id,Values=$VPC" --query 'Subnets[].CidrBlock'
    expect: stdout | from_json | unique | list | length == 4
"#;
    site.run(scenario, "").exits(0);
}

#[test]
fn a_step_acts_under_its_regions_role_and_the_keys_reach_neither_the_reports_nor_the_disk() {
    let mut site = Site::new();
    let temporary = site.project.write("tmp dir/.keep", "").root().join("tmp dir");
    site.project = site.project.env([("TMPDIR", temporary.to_str().unwrap())]);
    let scenario = r#"
steps:
  - run: aws sts get-caller-identity
    expect: (stdout | from_json).Account == "222222222222"
  - env: {SEEN: "SEEN_FILE"}
    run: python3 -c 'import boto3; print(boto3.Session().get_credentials().secret_key)' | tee "$SEEN"
"#;
    let scenario = scenario.replace("SEEN_FILE", site.project.root().join("seen").to_str().unwrap());
    let role = format!("--credential {REGION},{},arn:aws:iam::222222222222:role/tests,", site.moto.endpoint);
    site.run(&scenario, &role).exits(0).says("222222222222");

    let secret = site.project.read("seen");
    assert!(secret.len() > 20 && secret.trim() != Moto::SECRET_KEY);
    let found =
        site.project.program("grep").args(["-rlF", "--", secret.trim(), "reports", "tmp dir"]).output().unwrap();
    assert_eq!((found.status.code(), String::from_utf8_lossy(&found.stdout)), (Some(1), "".into()));
}

#[test]
fn a_proxy_command_reaches_a_private_head_node_by_its_id() {
    let site = Site::new();
    let proxy = r#"echo %h >> "$PROJECT/asked"; exec bash -c "exec 3<>/dev/tcp/127.0.0.1/%p; cat <&3 & cat >&3""#;
    site.project
        .write("shakedown.toml", site.project.read("shakedown.toml") + &format!("ssh_proxy_command = '{proxy}'"));
    site.run("cluster: {config: cluster.yaml, vars: {public: false}}\nsteps: [{run: 'true'}]", "").exits(0);
    assert_eq!(site.project.read("asked").lines().next(), Some("i-head"));
}
