//! The wire format, against moto and the real CLIs.

use std::collections::BTreeMap;
use std::process::Command;

use aws_credential_types::Credentials;
use serde_json::json;
use shakedown_aws::{Aws, AwsSettings, Credential, Metric, Unit};
use shakedown_target::{
    Account, Catalogue, Cause, Cleanup, ClusterSpec, Clusters, HttpRequest, NodeAccess, Objects, Outputs, Removal,
    Runner, Signing,
};
use shakedown_testkit::Moto;
use tempfile::TempDir;

use crate::*;

const ROLE: &str = "arn:aws:iam::222222222222:role/tests";

pub fn aws_on(moto: &Moto, folder: &Path, settings: AwsSettings, credentials: Vec<Credential>) -> Aws {
    let endpoint = moto.endpoint.clone();
    Aws::new(context(RUN, folder), settings, credentials, None).with_loader(move || {
        let keys = Credentials::new(Moto::ACCESS_KEY, Moto::SECRET_KEY, None, None, "test");
        aws_config::from_env()
            .empty_test_environment()
            .region(REGION)
            .endpoint_url(&endpoint)
            .credentials_provider(keys)
    })
}

fn start() -> (Moto, Aws) {
    let moto = Moto::start();
    let aws = aws_on(&moto, "/nonexistent".as_ref(), AwsSettings::default(), vec![]);
    (moto, aws)
}

/// Creates a shipped template's stack, with those of `offered` that it declares as parameters.
async fn shipped(aws: &Aws, name: &str, file: &str, offered: &Outputs) -> Outputs {
    let template = std::fs::read_to_string(templates::repository().join("templates").join(file)).unwrap();
    let declarations = template.split("\nResources:").next().unwrap();
    let mut spec = spec_of(name, &template);
    spec.parameters = offered.clone();
    spec.parameters.retain(|name, _| declarations.contains(&format!("\n  {name}:")));
    create(aws, &spec).await.unwrap()
}

#[tokio::test]
async fn the_network_and_efs_templates_fit_together() {
    let (moto, aws) = start();
    let mut offered = shipped(&aws, "vpc", "vpc.yaml", &[].into()).await;
    let mut subnets = vec![];
    for (index, zone) in aws.zones(REGION).await.unwrap().into_iter().enumerate().take(2) {
        offered.extend([("Index".into(), index.to_string()), ("AvailabilityZoneId".into(), zone.id)]);
        subnets
            .push(shipped(&aws, &format!("zone-{index}"), "subnets.yaml", &offered).await["PrivateSubnetId"].clone());
    }
    let described = moto.call(REGION, "ec2", "describe_subnets", json!({"SubnetIds": subnets}));
    assert_has(described, &["10.0.128.0/20", "10.0.144.0/20", &offered["VpcId"]]);

    offered.insert("SubnetId".into(), subnets[0].clone());
    let storage = shipped(&aws, "efs", "efs.yaml", &offered).await;
    assert_eq!(storage["IamFileSystemDnsName"], format!("{}.efs.us-east-1.amazonaws.com", storage["IamFileSystemId"]));

    for name in ["efs", "zone-1", "zone-0", "vpc"] {
        assert_eq!(aws.remove(&stack(name), RUN).await, Ok(Removal::Gone));
    }
    assert_eq!(moto.stacks(REGION), [""; 0]);
}

#[tokio::test]
async fn objects_are_stored_shared_by_url_and_removed_by_prefix_or_with_their_bucket() {
    let (moto, aws) = start();
    let bucket = shipped(&aws, "files", "bucket.yaml", &[].into()).await.remove("BucketName").unwrap();
    let versioning = json!({"Bucket": bucket, "VersioningConfiguration": {"Status": "Enabled"}});
    moto.call(REGION, "s3", "put_bucket_versioning", versioning);
    for key in ["a/pre install é.sh", "ab/other"] {
        aws.put_object(REGION, &bucket, key, b"old".into()).await.unwrap();
    }
    let stored = aws.put_object(REGION, &bucket, "a/pre install é.sh", b"echo new".into()).await.unwrap();
    assert_eq!(stored.url, format!("{}/{bucket}/a/pre%20install%20%C3%A9.sh", moto.endpoint));
    assert_has(&stored.https, &["X-Amz-Expires=604800", "X-Amz-Signature="]);
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    assert_eq!(client.get(&stored.https).send().await.unwrap().text().await.unwrap(), "echo new");

    let objects =
        |prefix: &str| Resource::Objects { region: REGION.into(), bucket: bucket.clone(), prefix: prefix.into() };
    aws.remove(&objects(""), RUN).await.unwrap_err();
    aws.remove(&objects("a/"), RUN).await.unwrap();
    assert_eq!(aws.head_object(REGION, &bucket, "a/pre install é.sh", None).await.unwrap_err().cause, Cause::Input);
    aws.head_object(REGION, &bucket, "ab/other", Some(Moto::ACCOUNT)).await.unwrap();

    let anew = aws_on(&moto, "/nonexistent".as_ref(), AwsSettings::default(), vec![]);
    assert_eq!(anew.remove(&stack("files"), RUN).await, Ok(Removal::Gone));
    assert_eq!(moto.call(REGION, "s3", "list_buckets", json!({}))["Buckets"], json!([]));
    assert_eq!(anew.remove(&objects("a/"), RUN).await, Ok(Removal::Gone));
}

#[tokio::test]
async fn ec2_tells_regions_and_instance_types_and_takes_key_pairs() {
    let (moto, aws) = start();
    assert_eq!(aws.account(REGION).await.unwrap().unwrap(), Moto::ACCOUNT);
    assert!(aws.regions().await.unwrap().contains(&"eu-west-1".into()));

    let gpu = aws.instance_type(REGION, "p4d.24xlarge").await.unwrap().unwrap();
    let facts =
        (&*gpu.architecture, gpu.vcpus, gpu.gpus, gpu.gpu_manufacturer.as_deref(), gpu.efa_devices, gpu.network_cards);
    assert_eq!(facts, ("x86_64", 96, 8, Some("NVIDIA"), 4, 4));
    assert!(!gpu.zones.is_empty() && gpu.zones.iter().all(|zone| zone.starts_with("use1-az")));
    assert_eq!(aws.instance_type(REGION, "c5.huge").await, Ok(None));
    let all = aws.instance_types(REGION).await.unwrap();
    let facts = |name| all.iter().find(|it| it.name == name).map(|it| (&*it.architecture, it.gpus, it.efa_devices));
    assert_eq!([facts("m6g.xlarge"), facts("t2.micro")], [Some(("arm64", 0, 0)), Some(("x86_64", 0, 0))]);

    let folder = TempDir::new().unwrap();
    let public = shakedown_target::generate_key(&folder.path().join("key")).await.unwrap();
    aws.create_key_pair(REGION, "key", &public).await.unwrap();
    let key_pairs = || moto.call(REGION, "ec2", "describe_key_pairs", json!({}))["KeyPairs"].to_string();
    assert_has(key_pairs(), &[RUN, EXPIRES]);
    aws.remove(&Resource::KeyPair { region: REGION.into(), name: "key".into() }, RUN).await.unwrap();
    assert_eq!(key_pairs(), "[]");
}

#[tokio::test]
async fn metrics_reach_cloudwatch_however_many_they_are() {
    let (moto, aws) = start();
    let metric = |n: u32| Metric {
        name: "total".into(),
        value: n.into(),
        unit: Unit::Count,
        dimension: Some(("os".into(), format!("os{n}"))),
    };
    let at: jiff::Timestamp = "2027-01-02T00:00:00Z".parse().unwrap();
    aws.put_metrics(REGION, "Tests", at, &(0..=1000).map(metric).collect::<Vec<_>>()).await.unwrap();
    let query = json!({
        "Namespace": "Tests", "MetricName": "total", "Dimensions": [{"Name": "os", "Value": "os1000"}], "Unit": "Count",
        "StartTime": at, "EndTime": "2027-01-02T00:01:00Z", "Period": 60, "Statistics": ["Sum"],
    });
    assert_eq!(moto.call(REGION, "cloudwatch", "get_metric_statistics", query)["Datapoints"][0]["Sum"], 1000.0);
}

#[tokio::test]
async fn the_aws_cli_on_the_runner_acts_under_the_regions_role_whatever_keys_it_inherits() {
    let moto = Moto::start();
    let credential = format!("eu-west-1,{},{ROLE},", moto.endpoint).parse().unwrap();
    let aws = aws_on(&moto, "/nonexistent".as_ref(), AwsSettings::default(), vec![credential]);
    for (region, account) in [("eu-west-1", "222222222222"), ("us-west-2", Moto::ACCOUNT)] {
        let mut cli = Command::new("aws");
        cli.args(["sns", "create-topic", "--name", "t"]).envs(moto.env()).envs(aws.runner_env(region).await.unwrap());
        let output = cli.output().expect("this test needs the aws CLI, which scripts/test installs");
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_has(printed, &[&format!("arn:aws:sns:{region}:{account}:t")]);
    }
}

#[tokio::test]
async fn a_request_is_signed_as_botocore_signs_it_or_under_a_role() {
    let (moto, aws) = start();
    let request = |url: String, body: &str| HttpRequest {
        method: "POST".into(),
        url,
        headers: [("content-type".into(), "application/x-www-form-urlencoded".into())].into(),
        body: body.into(),
        signing: None,
    };
    let signing = |service: &str, role: Option<&str>| Signing {
        region: REGION.into(),
        service: service.into(),
        role: role.map(Into::into),
    };

    let url = "https://api.example/prod/v3/a%20b?z=1&a=x%2Fy";
    let headers: BTreeMap<_, _> = aws.sign(&request(url.into(), "{}"), &signing("execute-api", None)).await.unwrap();
    let script = "import sys; from botocore import auth, awsrequest, credentials\n\
        url, key, secret, date = sys.argv[1:]\n\
        headers = {'content-type': 'application/x-www-form-urlencoded', 'x-amz-date': date}\n\
        request = awsrequest.AWSRequest('POST', url, headers, b'{}'); request.context['timestamp'] = date\n\
        signer = auth.SigV4Auth(credentials.Credentials(key, secret), 'execute-api', 'us-east-1')\n\
        print(signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request))";
    let arguments = ["-c", script, url, Moto::ACCESS_KEY, Moto::SECRET_KEY, &headers["x-amz-date"]];
    let signature = String::from_utf8(Command::new("python3").args(arguments).output().unwrap().stdout).unwrap();
    assert_eq!(headers["authorization"].split_once("Signature=").unwrap().1, signature.trim());

    let who = request(moto.endpoint.clone(), "Action=GetCallerIdentity&Version=2011-06-15");
    let reply = aws.http(&HttpRequest { signing: Some(signing("sts", Some(ROLE))), ..who }).await.unwrap();
    assert_has(reply.body, &[&format!("assumed-role/tests/shakedown-{RUN}")]);
    for url in ["not a url", "mailto:x"] {
        assert_eq!(aws.sign(&request(url.into(), ""), &signing("sts", None)).await.unwrap_err().cause, Cause::Input);
    }
}

#[tokio::test]
async fn the_real_pcluster_understands_our_commands_and_we_its_refusals() {
    let (moto, folder) = (Moto::start(), TempDir::new().unwrap());
    let with = |settings| aws_on(&moto, folder.path(), settings, vec![]);
    let missing = AwsSettings { pcluster: Some("/nonexistent/pcluster".into()), ..Default::default() };
    assert_has(with(missing).prepare_clusters().await.unwrap_err(), &["pip install"]);
    let env: String = moto.env().iter().map(|(name, value)| format!("{name}='{value}' ")).collect();
    let aws = with(with_pcluster(folder.path(), &format!("unset AWS_PROFILE; {env} exec pcluster \"$@\"")));
    aws.prepare_clusters().await.unwrap();

    let suppress_validators = vec!["type:UrlValidator".into(), "type:KeyPairValidator".into()];
    let spec = ClusterSpec { suppress_validators, force: true, ..cluster_spec(folder.path()) };
    let cluster = spec.cluster.clone();
    let fault = aws.submit_cluster(&spec).await.unwrap().fault.unwrap();
    assert_eq!(fault.cause, Cause::Cluster);
    assert_has(fault, &["Invalid cluster configuration", "Typo"]);
    assert_has(std::fs::read_to_string(cluster.logs.join("pcluster.log")).unwrap(), &["create-cluster"]);

    assert_has(aws.describe_cluster(&cluster).await.unwrap_err(), &["Cluster 'hpc' does not exist"]);
    assert_has(aws.export_cluster_logs(&cluster).await.unwrap_err(), &["does not exist"]);
    create(&aws, &crate::spec("hpc")).await.unwrap();
    assert_has(aws.submit_cluster_update(&spec).await.unwrap().fault.unwrap(), &["same ParallelCluster version"]);
}
