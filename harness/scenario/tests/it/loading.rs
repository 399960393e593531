use TargetKind::{Aws, Local};
use shakedown_journal::TargetKind;
use shakedown_scenario::Applies;

use crate::Fixture;

const TEMPLATE: &str =
    "Parameters: {In: {Type: String, Default: x}, Password: {Type: String, NoEcho: true, Default: ''}}
Resources: {Topic: {Type: 'AWS::SNS::Topic'}}
Outputs: {Arn: {Value: !Ref Topic}}";
const STEP_FILE: &str =
    "parameters: {word: , times: 1}\nsteps: [{run: echo, capture: {said: stdout}}]\nresults: {said: said}";
const FILES: [(&str, &str); 4] = [
    ("/templates/t.yaml", TEMPLATE),
    ("/suites/steps/say.yaml", STEP_FILE),
    ("loop.yaml", "steps:\n  - use: loop.yaml"),
    ("peek.yaml", "steps:\n  - expect: job == 1"),
];

#[test]
fn each_fault_is_named_with_its_line() {
    for (scenario, line, message) in [
        ("steps:\n  - run: ! grep -q x log", 2, "as a tag"),
        ("steps:\n  - run: a\n    expct: b", 3, "did you mean `expect`"),
        ("steps:\n  - run: a\n    expect:", 3, "expected text"),
        ("steps:\n  - run: a\n    expect: []", 2, "checks nothing"),
        ("steps:\n  - name: idle", 2, "neither acts nor expects"),
        ("steps:\n  - {run: a, collect: b}", 2, "one action"),
        ("steps:\n  - expect: true\n    eventually: {within: 1s}", 2, "same values"),
        ("steps:\n  - run: a\n    timeout: 10", 3, "not a length of time"),
        ("steps:\n  - run: a\n    env: {'A B': c}", 2, "not a name"),
        ("steps:\n  - run: echo {{ region }}", 2, "not filled in inside a script"),
        ("steps:\n  - run: |\n      ! grep -q ERROR log\n      echo clean", 2, "can never fail"),
        ("steps:\n  - run: test -e a\n      test -e b", 2, "joins the lines"),
        ("steps:\n  - undo: >\n      rm a\n      rm b", 3, "joins the lines"),
        ("stacks:\n  a: {template: t.yaml, expect_failure: true}", 2, "would pass on any failure"),
        ("stacks:\n  a: {template: t.yaml, expect_failure: '.*'}", 2, "matches any reason"),
        ("stacks:\n  a: {template: t.yaml, expect_failure: '.'}", 2, "matches any reason"),
        ("stacks:\n  a: {template: t.yaml, expect_failure: '('}", 2, "bad pattern"),
        (
            "stacks:\n  a: {template: t.yaml, expect_failure: true}\nsteps: [expect: failures.a is defined]",
            2,
            "any failure",
        ),
        (
            "stacks:\n  a: {template: t.yaml, expect_failure: true}\nfinally: [expect: failures.a.reason == '']",
            2,
            "any failure",
        ),
        (
            "stacks: {a: {template: t.yaml}}\nsteps:\n  - update_stack: {name: a, expect_failure: true}",
            3,
            "any failure",
        ),
        (
            "cluster:\n  config: loop.yaml\n  expect_failure: true\nsteps: [expect: cluster.version == '']",
            2,
            "any failure",
        ),
        (
            "cluster: {config: loop.yaml}\nsteps:\n  - update_cluster: {expect_failure: true}\n  - {update_cluster: {}, expect: reply is none}",
            3,
            "any failure",
        ),
        ("steps:\n  - run: a\n    expect: stdot == ''", 3, "did you mean `stdout`"),
        ("steps:\n  - expect: stdout == ''", 2, "`stdout` is not defined here"),
        ("steps:\n  - run: a\n  - collect: b\n  - expect: stdout == ''", 4, "`stdout` is not defined here"),
        ("steps:\n  - expect: later == 1\n  - capture: {later: '1'}", 2, "`later` is not defined"),
        ("steps:\n  - {for_each: '[1]', run: a}\n  - expect: item == 1", 3, "`item` is not defined"),
        ("steps:\n  - capture: {region: '1'}", 2, "`region` is taken"),
        ("steps:\n  - describe_cluster: {}", 2, "no cluster"),
        ("steps:\n  - use: sey.yaml", 2, "did you mean `say.yaml`"),
        ("steps:\n  - use: say.yaml", 2, "needs the parameter `word`"),
        ("steps:\n  - use: say.yaml\n    with: {word: a, time: 2}", 3, "did you mean `times`"),
        ("steps:\n  - use: loop.yaml", 2, "uses itself"),
        ("steps:\n  - capture: {job: '1'}\n  - use: peek.yaml", 2, "`job` is not defined"),
        ("steps:\n  - upload: {absent: /tmp/x}", 2, "there is no `absent`"),
        ("requires: network.vpc_id == ''", 1, "`network` is not defined here"),
        ("variants:\n  a: []", 2, "one or more values"),
        ("cluster:\n  config: absent.yaml", 2, "there is no `absent.yaml`"),
        ("stacks:\n  a: {template: tt.yaml}", 2, "did you mean `t.yaml`"),
        ("stacks:\n  a: {template: t.yaml}\nsteps:\n  - expect: stacks.a.Ann == ''", 4, "did you mean `Arn`"),
        ("stacks:\n  one: {template: t.yaml}\nsteps:\n  - expect: stacks.ore.Arn == ''", 4, "did you mean `one`"),
        ("stacks:\n  a: {template: t.yaml, share: zone}\nsteps:\n  - delete_stack: a", 4, "is shared"),
        ("stacks:\n  a: {template: t.yaml, parameters: {In: '{{ stacks.a.Arn }}'}}", 2, "a cycle"),
        (
            "stacks:\n  a: {template: t.yaml}\n  b: {template: t.yaml, share: region, parameters: {In: '{{ stacks.a.Arn }}'}}",
            3,
            "goes with its cell",
        ),
    ] {
        let problems = Fixture::new(scenario, &FILES).load().err().unwrap_or_else(|| panic!("accepted:\n{scenario}"));
        let found = &problems[0];
        assert!(found.to_string().contains(message), "{scenario}\n{found}");
        assert_eq!(found.location.as_ref().map(|at| at.line), Some(line), "{scenario}\n{found}");
    }
}

#[test]
fn negations_and_braces_that_work_are_accepted() {
    for script in [
        "echo a\n! grep -q x log\n# the end",
        "! grep -q x log || exit 1\necho a",
        "find . \\\n  ! -name a\necho a",
        "cat > a.f90 <<END\n! a comment\nEND",
        "podman ps --format '{{.Names}} {{range .Ports}}{{end}}'",
    ] {
        let scenario = serde_json::json!({ "steps": [{ "run": script }] }).to_string();
        assert!(Fixture::new(&scenario, &[]).load().is_ok(), "{script}");
    }
}

#[test]
fn a_bare_expected_failure_is_accepted_where_a_later_expect_reads_it() {
    let files = [FILES[0], ("why.yaml", "parameters: {reason: }\nsteps: [expect: \"'x' in reason\"]")];
    for steps in [
        "[expect: \"'x' in failures.a.reason\"]",
        "[capture: {why: failures.a.reason}, expect: \"'x' in why\"]",
        "[{use: why.yaml, with: {reason: x}}, {use: why.yaml, with: {reason: '{{ failures.a.reason }}'}}]",
    ] {
        let scenario = format!("stacks: {{a: {{template: t.yaml, expect_failure: true}}}}\nsteps: {steps}");
        assert_eq!(Fixture::new(&scenario, &files).load().err(), None, "{steps}");
    }
}

#[test]
fn a_guess_at_the_instances_facts_refuses_no_cell() {
    let scenario = r#"
vars: {ami: "{{ {'arm64': 'ami-1'}[instance_facts.architecture] }}", share: "{{ {64: 1}[instance_facts.vcpus] }}"}
cluster: {config: c.yaml}
steps: [{if: instance_facts.gpus > 0, expect: test_config.gpus == 1}]"#;
    let mut fixture = Fixture::new(scenario, &[("c.yaml", "HeadNode: {Size: {{ 8 // (instance_facts.vcpus - 4) }}}")]);
    fixture.cell.instance = Some("c7g.16xlarge".into());
    assert_eq!(fixture.load().unwrap().rehearse(&fixture.project, &fixture.cell, Aws).problems, []);
}

#[test]
fn all_faults_in_names_are_reported_together() {
    let problems = Fixture::new("steps:\n  - expect: a == 1\n  - expect: b == 1", &[]).load().unwrap_err();
    assert_eq!(
        problems.iter().map(|problem| &problem.message).collect::<Vec<_>>(),
        ["`a` is not defined", "`b` is not defined"]
    );
}

#[test]
fn stacks_are_ordered_by_the_outputs_that_they_use() {
    let scenario = r#"stacks:
  last: {template: t.yaml, parameters: {In: '{{ stacks["the-middle"].Arn }}'}}
  the-middle: {template: t.yaml, parameters: {In: '{{ stacks.first.Arn }}'}}
  first: {template: t.yaml}"#;
    let scenario = Fixture::new(scenario, &FILES).load().unwrap();
    let after = |name: &str| Vec::from_iter(scenario.needs.stacks[name].stacks.clone());
    assert_eq!(["first", "the-middle", "last"].map(after), [vec![], vec!["first"], vec!["the-middle"]]);
}

#[test]
fn the_network_bucket_and_key_are_needed_only_by_those_who_name_them() {
    let needs = |scenario: &str| {
        let files = [
            ("own.yaml", "HeadNode: {Networking: {SubnetId: s-1}}"),
            ("silent.yaml", "# The run fills in SubnetId.\nHeadNode: {InstanceType: t3.micro}"),
            ("ours.yaml", "HeadNode: {SubnetId: {{ public_subnet_id }}}"),
        ];
        let scenario = Fixture::new(scenario, &files).load().unwrap();
        [scenario.needs.network, scenario.needs.bucket, scenario.needs.key_pair]
    };
    assert_eq!(needs("steps: [{run: echo network bucket}]"), [false, false, false]);
    assert_eq!(needs("steps: [{expect: network.vpc_id != ''}]"), [true, false, false]);
    assert_eq!(needs("files: {a: own.yaml}"), [false, true, false]);
    assert_eq!(needs("cluster: {config: own.yaml}"), [false, false, true]);
    assert_eq!(needs("cluster: {config: silent.yaml}"), [true, false, true]);
    assert_eq!(needs("cluster: {config: ours.yaml}"), [true, false, true]);
}

#[test]
fn variants_multiply_a_cell_and_extend_its_id() {
    let fixture = Fixture::new("variants: {how: [DRAIN, TERMINATE], size: [1, 2]}", &[]);
    let cells = fixture.load().unwrap().expand(&fixture.cell);
    let endings: Vec<_> = cells.iter().map(|cell| cell.id.split_once("None-").unwrap().1).collect();
    assert_eq!(endings, ["DRAIN-1]", "DRAIN-2]", "TERMINATE-1]", "TERMINATE-2]"]);
}

#[test]
fn a_skip_is_the_targets_lack_only_if_aws_would_run_the_cell() {
    let applies = |requires: &str| {
        let fixture = Fixture::new(&format!("requires: {requires}"), &[]);
        fixture.load().unwrap().applies(&fixture.project, &fixture.cell, Local).unwrap()
    };
    assert_eq!(applies("os == 'rhel9'"), Applies::Yes);
    assert!(matches!(applies("target == 'aws' and os == 'rhel9'"), Applies::NotOnThisTarget(_)));
    assert!(matches!(applies("target == 'aws' and os == 'rhel8'"), Applies::No(_)));
}

#[test]
fn peaks_are_counted_by_type() {
    let peak = |text: &str| {
        let fixture = Fixture::new(&format!("peak_instances: {text}"), &[]);
        let peak = fixture.load().unwrap().peak(&fixture.project, &fixture.cell, Aws);
        peak.map(|peak| peak.unwrap().into_iter().collect::<Vec<_>>()).map_err(|fault| fault.message)
    };
    assert_eq!(peak("3"), Ok(vec![("c5.xlarge".into(), 3)]));
    assert_eq!(
        peak("{'{{ instance }}': '{{ 1 + 1 }}', c5.xlarge: 1, t3.micro: 4}"),
        Ok(vec![("c5.xlarge".into(), 3), ("t3.micro".into(), 4)])
    );
    assert_eq!(peak("-1"), Err("bad `peak_instances`: `-1` is not a count".into()));
}

#[test]
fn a_rehearsal_finds_what_is_wrong_for_one_cell_and_no_more() {
    let problems = |scenario: &str| {
        let files = [FILES[0], ("c.yaml", "HeadNode: {Size: {{ size + 1 }}, Id: {{ stacks.a.Arn.split(':')[1] }}}")];
        let mut fixture = Fixture::new(&format!("stacks: {{a: {{template: t.yaml}}}}\n{scenario}"), &files);
        fixture.cell.test_config = Some(serde_json::json!({ "size": 1 }).into());
        let rehearsal = fixture.load().unwrap().rehearse(&fixture.project, &fixture.cell, Aws);
        rehearsal.problems.into_iter().map(|problem| problem.message).collect::<Vec<_>>().join("; ")
    };
    assert_eq!(problems("cluster: {config: c.yaml}"), "`size` is not defined");
    assert_eq!(problems("cluster: {config: c.yaml, vars: {size: 1}}"), "");
    assert!(problems("steps: [{expect: test_config.sise == 1}]").contains("`test_config.sise` is not defined"));
    assert!(problems("steps: [{expect: region}]").contains("not a boolean"));
    assert_eq!(problems("steps: [{if: os == 'rhel8', expect: test_config.sise == 1}]"), "");
    assert_eq!(problems("steps: [{run: a, expect: (stdout | from_json).a > 1}]"), "");
}

#[test]
fn a_secret_parameter_may_not_come_from_the_cell_which_reports_show() {
    let scenario = "stacks: {a: {template: t.yaml, parameters: {Password: '{{ test_config.password }}'}}}";
    let mut fixture = Fixture::new(scenario, &FILES);
    fixture.cell.test_config = Some(serde_json::json!({ "password": "hunter22" }).into());
    let problems = fixture.load().unwrap().rehearse(&fixture.project, &fixture.cell, Aws).problems;
    assert!(problems[0].message.contains("`NoEcho` parameter `Password`"), "{problems:?}");
}

/// The messages of what is found for the fixture's cell.
fn rehearsed(scenario: &str, files: &[(&str, &str)]) -> Vec<String> {
    let fixture = Fixture::new(scenario, files);
    let problems = fixture.load().unwrap().rehearse(&fixture.project, &fixture.cell, TargetKind::Aws).problems;
    problems.into_iter().map(|problem| problem.message).collect()
}

#[test]
fn a_step_file_is_rehearsed_with_the_values_that_it_is_given() {
    let file = [("f.yaml", "parameters: {size: 1}\nsteps: [{run: 'true', env: {N: '{{ size + 1 }}'}}]")];
    assert_eq!(
        rehearsed("steps: [{use: f.yaml}, {use: f.yaml, with: {size: '{{ cluster_size | default(2) }}'}}]", &file),
        [""; 0]
    );
    let found = rehearsed("steps: [{use: f.yaml}, {use: f.yaml, with: {size: '{{ os }}'}}]", &file);
    assert!(matches!(&found[..], [only] if only.contains("size + 1")), "{found:?}");
    let unsure = "steps: [{run: 'true'}, {if: stdout == 'x', use: f.yaml, with: {size: '{{ os }}'}}]";
    assert_eq!(rehearsed(unsure, &file), [""; 0]);
}

#[test]
fn a_rendered_template_is_rehearsed_and_no_stand_in_is_held_against_it() {
    let render = |text| rehearsed("steps: [{render: {template: t.j2}}]", &[("t.j2", text)]);
    assert_eq!(render("{{ unique }} {{ regoin }}"), ["`regoin` is not defined"]);
    assert_eq!(render("{{ ssh_allowed_cidr.split('/')[1] | int }}"), [""; 0]);
}

#[test]
fn step_files_that_multiply_are_rehearsed_in_bounded_time() {
    let level =
        |n: usize| (format!("{n}.yaml"), format!("steps: [{}]", format!("{{use: {}.yaml}}, ", n + 1).repeat(10)));
    let mut files: Vec<_> = (0..14).map(level).collect();
    files.push(("14.yaml".into(), "steps: [{expect: os + 1 == 2}]".into()));
    let files: Vec<_> = files.iter().map(|(name, text)| (&**name, &**text)).collect();
    assert_eq!(rehearsed("steps: [{use: 0.yaml}]", &files).len(), 1);
}

#[test]
fn a_second_cluster_is_refused_unless_the_first_may_not_be_there() {
    let refused = |scenario: &str| {
        let problems = Fixture::new(scenario, &[("c.yaml", "Image: {}")]).load().err().unwrap_or_default();
        problems.iter().any(|problem| problem.message.contains("already has a cluster"))
    };
    let create = "create_cluster: {config: c.yaml}";
    assert!(refused(&format!("cluster: {{config: c.yaml}}\nsteps: [{{{create}}}]")));
    assert!(refused(&format!("steps: [{{{create}}}, {{{create}}}]")));
    assert!(!refused(&format!("cluster: {{config: c.yaml, expect_failure: is invalid}}\nsteps: [{{{create}}}]")));
    assert!(!refused(&format!("steps: [{{if: os == 'a', {create}}}, {{if: os != 'a', {create}}}]")));
}
