//! Every type that the emulator claims to make is made, updated and removed.

use itertools::Itertools;
use shakedown_target::{Removal, Resource, command_in, process};

use super::{REGION, Rig};

const TEMPLATE: &str = include_str!("every-type.yaml");

/// How many things each service's own API lists.
const COUNT: &str = r#"
import boto3, jmespath
for line in """cloudwatch describe_alarms MetricAlarms; cloudwatch list_dashboards DashboardEntries
; dynamodb list_tables TableNames; ec2 describe_addresses Addresses; ec2 describe_internet_gateways InternetGateways
; ec2 describe_instances Reservations[].Instances[?State.Name!='terminated'][]; ec2 describe_key_pairs KeyPairs
; ec2 describe_launch_templates LaunchTemplates; ec2 describe_nat_gateways NatGateways[?State!='deleted']
; ec2 describe_network_acls NetworkAcls[?!IsDefault]; ec2 describe_network_interfaces NetworkInterfaces
; ec2 describe_route_tables RouteTables; ec2 describe_security_groups SecurityGroups; ec2 describe_subnets Subnets
; ec2 describe_volumes Volumes; ec2 describe_vpcs Vpcs; ec2 describe_vpc_endpoints VpcEndpoints[?State!='deleted']
; ecr describe_repositories repositories; efs describe_file_systems FileSystems; events list_event_buses EventBuses
; events list_rules Rules; iam list_groups Groups; iam list_instance_profiles InstanceProfiles; iam list_roles Roles
; iam list_users Users; kinesis list_streams StreamNames; kms list_aliases Aliases; logs describe_log_groups logGroups
; route53 list_hosted_zones HostedZones; s3 list_buckets Buckets; secretsmanager list_secrets SecretList
; sns list_subscriptions Subscriptions; sns list_topics Topics; sqs list_queues QueueUrls
; ssm get_parameters_by_path Parameters Path=/own""".split(";"):
    service, call, path, *arguments = line.split()
    reply = getattr(boto3.client(service), call)(**dict(pair.split("=") for pair in arguments))
    print(service, call, len(jmespath.search(path, reply) or []))
"#;

async fn counts(rig: &Rig) -> Vec<String> {
    let mut python = command_in(rig.target.sandbox.as_deref(), "python3").await.unwrap();
    python.args(["-c", COUNT]).envs(rig.target.runner.runner_env(REGION).await.unwrap());
    let output = process::capture(&mut python, None).await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().lines().map_into().collect()
}

#[test]
fn the_template_and_the_manual_have_every_type() {
    let makers = include_str!("../../../emulator/resources.py").lines();
    let types = makers.filter_map(|line| line.strip_prefix("    \"AWS::")?.split('"').next()).collect_vec();
    assert!(types.len() > 40, "{types:?}");
    let manual =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/emulated-target.md")).unwrap();
    for name in types {
        let (service, noun) = name.split_once("::").unwrap();
        assert!(TEMPLATE.contains(&format!("Type: AWS::{name}\n")), "the template lacks {name}");
        let row = manual.lines().find(|line| line.starts_with(&format!("| {service} |"))).unwrap_or_default();
        assert!(row.split([' ', ',']).contains(&noun), "the manual lacks {name}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn each_service_has_its_resources_while_the_stack_stands_and_not_after() {
    let rig = Rig::started().await;
    let before = counts(&rig).await;
    let (mut spec, outputs) = rig.create("all", TEMPLATE).await;
    let during = counts(&rig).await;
    assert_eq!(before.iter().filter(|line| during.contains(line)).collect_vec(), [""; 0]);

    spec.parameters.insert("Number".into(), "90".into());
    let updated = rig.target.stacks.update_stack(&spec).await.unwrap();
    assert_eq!(updated["Kept"], outputs["Kept"]);
    assert_ne!(updated["Replaced"], outputs["Replaced"]);
    assert_eq!(counts(&rig).await, during);

    let stack = Resource::Stack { region: REGION.into(), name: spec.name };
    assert_eq!(rig.target.cleanup.remove(&stack, &rig.context.id).await, Ok(Removal::Gone));
    assert_eq!(counts(&rig).await, before);
    assert_eq!(rig.emulation().incidents("all").await, Ok(vec![]));
}
