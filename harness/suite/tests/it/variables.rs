use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};
use shakedown_suite::{Inputs, OfferedType, parse_assignment, read_instance_types_map, rotation_seed};

use crate::{load, load_with, strings, with_entries};

fn value(name: &str, inputs: &Inputs) -> Value {
    load_with(&format!("# {{{{ {name} }}}}"), inputs).unwrap().variables[name].clone()
}

fn seeded(seed: u64) -> Inputs {
    Inputs { seed, ..Inputs::default() }
}

#[test]
fn the_seed_is_the_build_number_or_else_the_day() {
    let now = "2020-01-11T23:59:59Z".parse().unwrap();
    assert_eq!((rotation_seed(0, now), rotation_seed(7, now)), (10, 7));
}

#[test]
fn oses_rotate_through_their_pools() {
    for (name, expected) in [
        ("OS_X86_0", json!("rhel8")),
        ("LUSTRE_OS_ARM_6", json!("alinux2023")),
        ("DCV_OS_X86_1", json!("rocky8")),
        ("NO_RHEL_OS_X86_0", json!("rocky8")),
        ("NO_ROCKY_OS_X86_2", json!("ubuntu2204")),
        ("BATCH_OS_X86_3", json!("alinux2023")),
        ("RHEL_OS_X86", json!(["rhel8", "rhel9"])),
    ] {
        assert_eq!(value(name, &seeded(1)), expected, "{name}");
    }
    assert_eq!(value("RHEL_OS_ARM_1", &seeded(u64::MAX)), "rhel8");
}

#[test]
fn available_amis_narrow_a_pool_unless_nothing_is_left() {
    let inputs = Inputs { available_x86: strings(&["ubuntu2404", "alinux2", "rocky8"]), ..Inputs::default() };
    assert_eq!(value("OS_X86", &inputs), json!(["rocky8", "ubuntu2404"]));
    assert_eq!(value("RHEL_OS_X86", &inputs), json!(["rhel8", "rhel9"]));
    assert_eq!(value("AVAILABLE_AMIS_OSS_X86", &inputs), json!(["alinux2", "rocky8", "ubuntu2404"]));
    assert_eq!(value("AVAILABLE_AMIS_OSS_ARM", &inputs), value("OS_ARM", &inputs));
}

#[test]
fn a_misspelt_variable_gets_the_nearest_name() {
    assert_eq!(load("{{ DCV_OS_X68_3 }}").unwrap_err().help.unwrap(), "did you mean `DCV_OS_X86_3`?");
}

#[test]
fn instance_types_stand_still_without_aws() {
    let names = ["US_EAST_1_INSTANCE_TYPE_3", "US_WEST_2_GPU_INSTANCE_TYPE_0", "US_WEST_2_INSTANCE_TYPE_0_AZ"];
    assert_eq!(names.map(|name| value(name, &seeded(5))), ["c5", "g4dn.xlarge", "us-west-2"]);
}

#[test]
fn instance_types_rotate_through_what_ec2_offers_which_is_asked_once() {
    let calls = Arc::new(AtomicUsize::new(0));
    let counter = calls.clone();
    let offerings = move |region: &str| {
        counter.fetch_add(1, Ordering::Relaxed);
        let offer = |(name, current_generation, nvidia_gpus, zones): (&str, _, _, usize)| OfferedType {
            name: name.into(),
            current_generation,
            nvidia_gpus,
            zones: (1..=zones).rev().map(|zone| format!("use1-az{zone}")).collect(),
        };
        let types = [
            ("m7i.xlarge", true, 0, 2),
            ("c5.xlarge", true, 0, 3),
            ("c3.xlarge", false, 0, 3),
            ("c5.2xlarge", true, 0, 3),
            ("g5.12xlarge", true, 4, 3),
            ("g5.48xlarge", true, 8, 3),
            ("g6.24xlarge", true, 1, 3),
        ];
        if region == "us-east-1" { Ok(types.map(offer).to_vec()) } else { Err("access is denied".to_owned()) }
    };
    let inputs = Inputs { offerings: Some(Arc::new(offerings)), ..seeded(1) };
    load_with("# {{ OS_X86_0 }}", &inputs).unwrap();
    assert_eq!(calls.load(Ordering::Relaxed), 0);

    let names = ["TYPE_0", "TYPE_0_AZ", "TYPE_1", "TYPE_1_AZ"].map(|end| format!("{{{{ US_EAST_1_INSTANCE_{end} }}}}"));
    let gpus = "{{ US_EAST_1_GPU_INSTANCE_TYPE_0 }} {{ US_EAST_1_GPU_INSTANCE_TYPE_1 }}";
    let suite = load_with(&format!("# {} {gpus}", names.join(" ")), &inputs).unwrap();
    assert_eq!(suite.text(), "# m7i use1-az1 c5 us-east-1 g6.24xlarge g5.12xlarge");
    assert_eq!(calls.load(Ordering::Relaxed), 1);

    let fault = load_with("\n# {{ US_WEST_2_INSTANCE_TYPE_0 }}", &inputs).unwrap_err().to_string();
    assert!(fault.contains("`US_WEST_2_INSTANCE_TYPE_0`: access is denied\n  s.yaml:2"), "{fault}");
}

#[test]
fn a_reservation_variable_says_what_it_asks_for() {
    for (name, expected) in [
        ("c7i_flex_large_CAPACITY_RESERVATION_2_INSTANCES_3_HOURS", "Grouped c7i-flex.large 2 3 Linux"),
        ("m7i_metal_24xl_CAPACITY_RESERVATION_1_INSTANCES_1_HOURS_RHEL9", "Grouped m7i.metal-24xl 1 1 Rhel"),
        ("c5_large_CAPACITY_RESERVATION_1_INSTANCES_1_HOURS_NOPG_OS_X86_0", "OnDemand c5.large 1 1 Rhel"),
        ("c5_large_CAPACITY_RESERVATION_1_INSTANCES_1_HOURS_YESPG_NO_RHEL_OS_X86_0", "Grouped c5.large 1 1 Linux"),
        ("US_EAST_1_INSTANCE_TYPE_0_2xlarge_CAPACITY_RESERVATION_8_INSTANCES_2_HOURS", "Grouped c5.2xlarge 8 2 Linux"),
        ("US_EAST_1_INSTANCE_TYPE_0_CAPACITY_RESERVATION_8_INSTANCES_2_HOURS", "Grouped c5.xlarge 8 2 Linux"),
        (
            "p6_b200_48xlarge_CAPACITY_BLOCK_2_INSTANCES_5_HOURS_OTHER\
             __US_WEST_2_GPU_INSTANCE_TYPE_0_CAPACITY_RESERVATION_3_INSTANCES_1_HOURS_NOPG_rhel",
            "Block p6-b200.48xlarge 2 5 Linux, OnDemand g4dn.xlarge 3 1 Rhel",
        ),
    ] {
        let suite = load_with(&with_entries(&[&format!("regions: [{{{{ {name} }}}}]")]), &seeded(1)).unwrap();
        let request = suite.cells[0].place.reservation().unwrap();
        let parts = request.parts.iter();
        let parts =
            parts.map(|it| format!("{:?} {} {} {} {:?}", it.kind, it.instance_type, it.count, it.hours, it.platform));
        assert_eq!(parts.collect::<Vec<_>>().join(", "), expected);
        assert_eq!((request.variable.as_str(), request.regions[0].as_str()), (name, "ap-northeast-2"));
    }
}

#[test]
fn a_reservation_variable_in_a_comment_reserves_nothing() {
    let suite = load(&with_entries(&["regions: [r] # {{ c5_large_CAPACITY_RESERVATION_1_INSTANCES_1_HOURS }}"]));
    assert!(suite.unwrap().cells[0].place.reservation().is_none());
}

#[test]
fn assignments_override_variables_and_the_recorded_values_give_the_same_cells_on_another_day() {
    let reserved = "c5_large_CAPACITY_RESERVATION_1_INSTANCES_1_HOURS";
    let text = with_entries(&[&format!(
        "{{regions: [{{{{ {reserved} }}}}, {{{{ {reserved}_OS_X86_0 }}}}], oss: {{{{ MINE + [OS_ARM_1] }}}} }}"
    )]);
    let assignments = [&format!("{reserved}=use1-az4"), "MINE=[8.10a]"];
    let overrides = assignments.into_iter().map(|text| parse_assignment(text).unwrap()).collect();
    let first = load_with(&text, &Inputs { overrides, ..seeded(1) }).unwrap();
    assert_eq!(first.cells[0].id, "s/test_f.py::test_t[us-east-1-8.10a-use1-az4]");
    let again = load_with(&text, &Inputs { overrides: first.variables.clone(), ..seeded(4) }).unwrap();
    assert_eq!(again.cells, first.cells);
}

#[test]
fn an_assignment_keeps_its_text_unless_it_is_plainly_something_else() {
    let values = ["A=8.10", "A=007", "A=a=b", "A=", "A=3", "A=false"].map(|text| parse_assignment(text).unwrap().1);
    assert_eq!(json!(values), json!(["8.10", "007", "a=b", "", 3, false]));
    assert!(["A", "=a", "A B=c", "A=[x"].iter().all(|text| parse_assignment(text).is_err()));
}

#[test]
fn logical_instance_names_come_from_either_form_of_file() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for text in
        [r#"{"big": "p5.48xlarge"}"#, r#"{"instance_types_data": {}, "instance_types_map": {"big": "p5.48xlarge"}}"#]
    {
        std::fs::write(&file, text).unwrap();
        let inputs = Inputs { instance_types_map: read_instance_types_map(file.path()).unwrap(), ..Inputs::default() };
        let text =
            "{% macro m(k) %}{{ additional_instance_types_map.get(k, k) }}{% endmacro %}# {{ m('big') }} {{ m('x') }}";
        assert_eq!(load_with(text, &inputs).unwrap().text(), "# p5.48xlarge x");
    }
}
