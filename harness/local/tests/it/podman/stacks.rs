//! Twins at work.

use serde_json::json;
use shakedown_target::{Cause, Cleanup, Clusters, Node, Objects, Role, Route, Stacks};

use crate::rig::{Rig, config, queue, set};

#[tokio::test(flavor = "multi_thread")]
async fn a_storage_twins_folders_reach_the_nodes_and_outlive_the_cluster() {
    let rig = Rig::new().await;
    let efs = rig.stack("efs", &[("VpcId", "vpc-1"), ("SubnetId", "subnet-1"), ("Marker", "planted")]).await;
    assert_eq!(rig.later().existing_stack(&rig.region, "efs").await.unwrap(), efs);
    let storage = |dir: &str, output: &str| json!({ "MountDir": dir, "Name": dir, "StorageType": "Efs", "EfsSettings": { "FileSystemId": efs[output] } });
    let mut config = config(&[queue("q", 1, 1)]);
    config["SharedStorage"] = json!([storage("plain", "PlainFileSystemId"), storage("tls", "TlsFileSystemId")]);
    rig.create(&config).await;
    assert_eq!(
        rig.on_head("srun touch /tls/job; cat /plain/planted; echo /plain/* /tls/*").await,
        "planted\n/plain/planted /tls/job /tls/planted"
    );

    let [stack, cluster] = ["efs", "c"].map(async |name| {
        let tagged = rig.local.tagged(&rig.region).await.unwrap();
        tagged.into_iter().find(|found| found.resource.to_string().contains(&format!(" {name} "))).unwrap().resource
    });
    let in_use = rig.local.remove(&stack.await, &rig.context.id).await.unwrap_err();
    assert!(in_use.summary.starts_with("cannot remove volume shakedown-fs-"), "{in_use}");
    rig.local.remove(&cluster.await, &rig.context.id).await.unwrap();
    assert!(rig.inventory()[2].contains(&format!("shakedown-{}", efs["TlsFileSystemId"])));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_proxy_is_the_only_way_out_and_the_bastion_a_way_in() {
    let mut rig = Rig::new().await;
    let proxy = rig.stack("proxy", &[("AvailabilityZoneId", "az"), ("KeyName", "key"), ("SshAllowedCidr", "")]).await;
    let mut config = config(&[queue("q", 1, 1)]);
    let through = json!({ "HttpProxyAddress": proxy["ProxyAddress"] });
    set(&mut config, "HeadNode.Networking", json!({ "SubnetId": proxy["PrivateSubnet"], "Proxy": through }));
    set(&mut config, "Scheduling.SlurmQueues.0.Networking.SubnetIds", json!([proxy["PrivateSubnet"]]));
    rig.cluster.bastion = Some(proxy["Bastion"].parse().unwrap());
    rig.create(&config).await;

    let curl = format!("curl --silent --fail --write-out '%{{remote_port}}' {} || echo \" $?\"", proxy["OutsideUrl"]);
    assert_eq!(rig.on_head(&curl).await, "outside\n8888");
    assert!(rig.on(&rig.nodes(Role::Compute).await[0], &curl).await.ends_with(" 7"), "its queue has no proxy");
    let client = rig.on_head("echo \"${SSH_CLIENT%% *}\"").await;
    assert_eq!(format!("http://{client}:8888"), proxy["ProxyAddress"]);

    let route = Route { hops: vec![proxy["Bastion"].parse().unwrap()], proxy: None, key: rig.cluster.key.clone() };
    let named = Node { name: "named".into(), id: "named".into(), queue: None, route };
    assert_eq!(rig.on(&named, "sudo hostname 2>/dev/null").await, "proxy");

    rig.cluster.bastion = Some("ubuntu@elsewhere".parse().unwrap());
    assert_eq!(rig.local.nodes(&rig.cluster, Role::Head).await.unwrap_err().cause, Cause::Lacking);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_container_whose_script_fails_fails_its_stack() {
    let rig = Rig::new().await;
    let twin = r#"
parameters: [Text]
networks: [n]
containers:
  left-out: {if: Text == "", run: exit 1}
  first: {networks: [n], run: "true"}
  second:
    networks: [n]
    env: {TEXT: "{{ Text }}", FIRST: "{{ containers.first.addresses.n }}"}
    run: '[[ $(getent hosts first) == "$FIRST "* ]]; echo "$TEXT"; (exit 5) | cat; echo on'
"#;
    let spec = rig.stack_spec("s", twin, &[("Text", "$(it's) {{ text }}")]);
    rig.local.submit_stack(&spec).await.unwrap();
    let failure = rig.local.await_stack(&spec).await.unwrap_err();
    assert_eq!((failure.fault.cause, &failure.fault.detail[..]), (Cause::Stack, "$(it's) {{ text }}"));
    let root = failure.root.unwrap();
    assert_eq!((&root.resource[..], &root.reason[..]), ("second", "its script exited with 5: $(it's) {{ text }}"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_name_that_a_twin_lacks_is_an_error_at_its_line() {
    let rig = Rig::new().await;
    for (name, twin, summary) in [
        ("a", "outputs:\n  A: '{{ Missing }}'", "`Missing` is not defined"),
        ("b", "containers:\n  c: {if: region, run: 'true'}", "`if` must yield a boolean"),
    ] {
        let fault = rig.local.submit_stack(&rig.stack_spec(name, twin, &[])).await.unwrap_err().fault;
        assert_eq!(
            (fault.cause, &fault.summary[..], fault.location.as_deref()),
            (Cause::Input, summary, Some("twin.local.yaml:2"))
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn storage_and_scripts_that_no_twin_made_are_lacking_and_nothing_is_created() {
    let rig = Rig::new().await;
    let storage = json!([{ "MountDir": "/a", "StorageType": "Efs", "EfsSettings": { "FileSystemId": "fs-0123" } }]);
    for (path, value) in [
        ("SharedStorage", storage),
        ("HeadNode.CustomActions.OnNodeStart.Script", json!("s3://bucket-of-others/key")),
        ("HeadNode.CustomActions.OnNodeStart.Script", json!("https://elsewhere.invalid/key")),
    ] {
        let mut config = config(&[queue("q", 0, 1)]);
        set(&mut config, path, value);
        assert_eq!(rig.local.submit_cluster(&rig.spec(&config)).await.unwrap_err().cause, Cause::Lacking);
    }
    assert_eq!(rig.local.put_object(&rig.region, "bucket(", "key", vec![]).await.unwrap_err().cause, Cause::Lacking);
    assert_eq!(rig.local.tagged(&rig.region).await.unwrap(), []);
}
