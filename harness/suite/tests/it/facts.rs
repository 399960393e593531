use shakedown_suite::Facts;

#[test]
fn overrides_merge_over_the_built_in_facts() {
    let facts: Facts = toml::from_str(
        "ssh_users = { rhel10 = 'ec2-user', rocky9 = 'admin' }\n\
         os_pools.default = ['rhel10', 'alinux2023']\n\
         regions.moon-base-1 = 'mb1'",
    )
    .unwrap();
    let users = ["rhel10", "rocky9", "ubuntu2404", "beos"].map(|os| facts.ssh_user(os));
    assert_eq!(users, [Some("ec2-user"), Some("admin"), Some("ubuntu"), None]);
    assert_eq!(facts.os_pool(Some("RHEL")).unwrap(), ["rhel10"]);
    assert_eq!(facts.region_of_zone("mb1-az2").unwrap(), "moon-base-1");
    assert!(facts.is_region("moon-base-1") && facts.is_region("us-east-1"));
}

#[test]
fn a_region_newer_than_the_table_passes_by_its_form() {
    let facts = Facts::default();
    for region in ["ap-southeast-9", "nz-north-1", "us-gov-central-1"] {
        assert!(facts.is_region(region), "{region}");
    }
    for typo in ["us-eats-1", "us-east", "us-east-1a", "us-gvo-west-1", "use-east-1", "US-EAST-1", "alinux2023", ""] {
        assert!(!facts.is_region(typo), "{typo}");
    }
}

#[test]
fn a_zone_id_tells_its_region() {
    let region = |zone| Facts::default().region_of_zone(zone);
    let zones = ["usw2-az4", "cnnw1-az1", "usgw1-az2", "usw2-lax1-az1", "apse9-az1"].map(|zone| region(zone).unwrap());
    assert_eq!(zones, ["us-west-2", "cn-northwest-1", "us-gov-west-1", "us-west-2", "ap-southeast-9"]);
    assert_eq!(["usw2-az", "us-west-2", "é1-az1", "-az1"].map(region), [None, None, None, None]);
}

#[test]
fn each_region_has_its_partition() {
    let facts = Facts::default();
    let partitions = ["eu-west-1", "cn-north-1", "us-gov-east-1", "us-isob-east-1"].map(|it| facts.partition(it));
    assert_eq!(partitions, ["aws", "aws-cn", "aws-us-gov", "aws-iso-b"]);
}
