//! The real `pcluster` and the real node daemons.

use shakedown_journal::Cause;

use super::{faults, leftovers};
use crate::podman::{EXAMPLE, example};
use crate::project::{Project, Ran};

const ONE_CELL: &str = "run -c configs/example.yaml -o alinux2023 --target emulated";

/// Unpacks the node package's source into `node`.
fn check_out_the_node_package(project: &Project) {
    let script = "pip download --quiet --no-deps --no-binary aws-parallelcluster-node aws-parallelcluster-node==3.16.1
                  mkdir node && tar -xzf aws*.tar.gz -C node --strip-components=1";
    Ran::from(project.program("bash").args(["-ec", script]).output().unwrap()).exits(0);
}

#[test]
fn a_shipped_scenario_passes_and_a_fault_in_the_working_trees_node_package_turns_it_red() {
    const RUN: &str = "run -c configs/pr.yaml '*test_static_node_is_replaced*' --target emulated --custom-node-url node --show-output";
    const DAEMON: &str = "node/src/slurm_plugin/clustermgtd.py";
    let project = Project::shipped();
    check_out_the_node_package(&project);
    project.run(RUN).exits(0);
    assert_eq!(leftovers(&project), "");
    assert!(!project.root().join("node/build").exists(), "the working tree was built in");

    // It leaves the instance of a node that it replaces running.
    let source = project.read(DAEMON);
    let line = "log.info(\"Terminating instances backing unhealthy static nodes\")";
    assert!(source.contains(line));
    project.write(DAEMON, source.replace(line, "raise RuntimeError(\"planted\")"));
    let scenario = "suites/scaling/test_scaling/test_static_node_is_replaced/scenario.yaml";
    project
        .write(scenario, project.read(scenario).replace("90s", "30s").replace(r#""its instance is terminated", "#, ""));
    project.run(RUN).exits(1).says("result[0].id != before[0]");
    assert_ne!(project.files_with("planted", &["reports/latest/"]), "");
}

#[test]
fn a_failed_cell_is_kept_entered_run_again_and_cleaned_and_meets_the_daemons_words_for_a_shortage() {
    let project = example();
    let config = "suites/example/test_cluster/test_job/pcluster.config.yaml";
    project.write(config, project.read(config).replace("MaxCount: 1", "MaxCount: 2"));
    let scenario = |steps: &str| format!("cluster: {{config: pcluster.config.yaml}}\nsteps:\n{steps}");
    project.write(EXAMPLE, scenario("  - run: echo first > /shared/file; false"));
    project.run(&format!("{ONE_CELL} --keep-failed")).exits(1);
    let kept = project.root().join("reports/latest").canonicalize().unwrap();
    let name = project.journal().cells[0].kept_attempt().unwrap().0.cluster.clone().unwrap();
    let entered = project.run("shell '*test_job*' --node compute -- 'hostname; cat /shared/file'");

    let again = format!("{ONE_CELL} --cluster {name}");
    let two_nodes =
        "  - {run: srun --nodes 2 cat /shared/file, expect: 'stdout | lines == [\"first\"] * 2', timeout: 2m}";
    let short = "  - capacity: {instance_type: c5.xlarge, available: false}\n  - {run: srun --nodes 2 true, timeout: 25s}\n\
                 finally: [{run: scancel --me}, {capacity: {instance_type: c5.xlarge, available: true}}]";
    project.write(EXAMPLE, scenario(short)).run(&again);
    let shortage = faults(&project);
    let passed = project.write(EXAMPLE, scenario(two_nodes)).run(&again);
    project.run(&format!("clean '{}'", kept.display())).exits(0);

    entered.exits(0).says("queue-st-compute-1\nfirst");
    assert!(
        matches!(&shortage[..], [(_, Cause::Capacity, why)] if why.contains("InsufficientInstanceCapacity")),
        "{shortage:?}"
    );
    passed.exits(0);
    std::fs::remove_file(project.root().join("reports/latest")).unwrap();
    std::os::unix::fs::symlink(kept, project.root().join("reports/latest")).unwrap();
    assert_eq!(leftovers(&project), "");
}

#[test]
fn a_package_or_a_cli_that_is_not_there_is_refused_before_anything_is_made() {
    let project = example();
    project.write("other/setup.py", "import setuptools; setuptools.setup(name='other')");
    for (package, words) in [
        ("absent", "No such file"),
        ("other", "it has no clustermgtd"),
        ("configs/example.yaml", "cannot install the node package"),
        ("s3://bucket/node.tgz", "downloads no package"),
    ] {
        project.run(&format!("{ONE_CELL} --custom-node-url {package}")).exits(2).says(words);
    }
    project
        .write("shakedown.toml", "[aws]\npcluster = 'venv/bin/pcluster'")
        .run(ONE_CELL)
        .exits(2)
        .says("venv/bin/pcluster");
    assert!(!project.root().join("reports").exists());
}

#[test]
fn a_static_node_that_cannot_be_launched_ends_a_creation_and_a_wait_for_it_as_a_lack_of_capacity() {
    let project = example();
    let config = "suites/example/test_cluster/test_job/pcluster.config.yaml";
    let text = project.read(config);
    let (head, rest) = text.split_once("Scheduling").unwrap();
    project.write(config, format!("{head}Scheduling{}", rest.replace("{{ instance }}", "c5.large")));
    let scenario = r#"
variants: {when: [before, after]}
steps:
  - {if: when == "before", capacity: {instance_type: c5.large, available: false}}
  - create_cluster: {config: pcluster.config.yaml}
  # Until clustermgtd has seen the node come up, it would take it for one that is still booting.
  - run: sudo cat /var/log/parallelcluster/clustermgtd
    expect: stdout | find_all("[Ff]ollowing nodes are currently in replacement. [(]x(.)") | last == "0"
    eventually: {within: 2m, every: 1s}
  - capacity: {instance_type: c5.large, available: false}
  - run: sudo scontrol update nodename=queue-st-compute-1 state=down reason=test
  - {run: srun true, timeout: 20s}
"#;
    // In a zone of its own, so that it is not tried again in another.
    project
        .write(EXAMPLE, scenario)
        .run("run example/test_cluster.py::test_job -r use1-az1 -i c5.xlarge -o alinux2023 -s slurm --target emulated")
        .exits(3);
    let faults = faults(&project);
    let is_short = |(_, cause, why): &(_, Cause, String)| {
        *cause == Cause::Capacity && why.contains("InsufficientInstanceCapacity")
    };
    assert!(faults.len() == 2 && faults.iter().all(is_short), "{faults:?}");
}
