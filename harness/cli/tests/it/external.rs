//! Tests with no scenario, run by real pytest.

use itertools::Itertools;
use rustix::process::Signal;
use serde_json::{Value, json};
use shakedown_journal::{Cause, Outcome, StepStatus};
use shakedown_testkit::Moto;

use crate::project::{Project, await_death, repository};

const REGION: &str = "us-east-1";
const PYTEST: &str = r#"
[external]
command = [
  "env", "SUFFIX={{ suffix }}", "OS={{ os }}",
  "python3", "-m", "pytest", "tests/{{ test }}", "--junitxml={{ output_dir }}/results.xml",
]
"#;
const TESTS: &str = r#"
import os, pathlib, signal, time
import pytest

def leave_a_stack():
    import boto3
    template = '{"Resources": {"Queue": {"Type": "AWS::SQS::Queue"}}}'
    boto3.client("cloudformation").create_stack(StackName="left-" + os.environ["SUFFIX"], TemplateBody=template)

def hang():
    pathlib.Path("pid").write_text(f"{os.getpid()}\n")
    time.sleep(600)

@pytest.fixture
def tidy():
    yield
    time.sleep(1)
    pathlib.Path("tidied").write_text("yes")

def test_passes(): pass
def test_fails(): assert os.environ["OS"] != "rhel9" or pathlib.Path("mended").exists()
def test_errs(absent): pass
def test_skips(): pytest.skip("not here")
def test_dies(): print("last words", flush=True); os._exit(0)
def test_leaves(): leave_a_stack()
def test_hangs(tidy): leave_a_stack(); hang()
def test_is_deaf(): signal.signal(signal.SIGINT, signal.SIG_IGN); hang()
"#;

/// `settings` continue the `[external]` table.
fn project(tests: &[&str], settings: &str) -> Project {
    let project = Project::new().env([("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")]);
    project.write("shakedown.toml", format!("{PYTEST}{settings}")).write("tests/s/test_a.py", TESTS);
    project.suite(tests, "regions: [us-east-1], oss: [rhel9]");
    project
}

fn example(moto: &Moto) -> Project {
    let project = Project::new().env(moto.env());
    assert!(
        project
            .program("cp")
            .arg("-R")
            .arg(repository().join("examples/pytest/."))
            .arg(".")
            .status()
            .unwrap()
            .success()
    );
    project
}

fn outcomes(project: &Project) -> Vec<Outcome> {
    project.journal().cells.iter().map(|cell| cell.verdict().0).collect()
}

#[test]
fn the_example_runs_each_variant_as_a_cell_on_a_shared_vpc_and_leaves_nothing() {
    let moto = Moto::start();
    let project = example(&moto);
    let documented = crate::daily::documented("migration.md", "cd examples/pytest && ");
    crate::daily::shell(&project, documented.strip_prefix("cd examples/pytest && ").unwrap()).exits(0).says("5 passed");
    let run = project.journal();
    assert_eq!(run.cells[1].cell.id, "network/test_vpc.py::test_subnet[us-east-1-use1-az2-Private]");
    assert_eq!(run.resources.iter().filter(|record| record.resource.to_string().contains("-vpc in")).count(), 2);
    assert_eq!(project.read("reports/latest/test_report.xml").matches("<testcase ").count(), 5);
    assert_eq!([REGION, "us-west-2"].map(|region| moto.stacks(region).len()), [0, 0]);

    project.run(&format!("rerun '{}'", run.cells[1].cell.id)).exits(0).says("1 cell (1 passed)");
    assert!(project.read("reports/latest/test_report.xml").contains("test_subnet[Private]"));
    project
        .write("tests/network/test_vpc.py", "import absent")
        .run("run -c suite.yaml --target aws")
        .exits(2)
        .says("absent");
}

#[test]
fn the_examples_template_serves_any_region_and_passes_cfn_lint() {
    let moto = Moto::start();
    let project = example(&moto);
    let scenario = "stacks: {vpc: {template: runner-vpc.yaml.jinja2}}\nsteps:\n\
        - {env: {STACK: '{{ stacks.vpc.VpcId }}', ZONE: '{{ stacks.vpc.Apne1Az4PrivateSubnetId }}'}, run: 'true'}";
    project
        .write("shakedown.toml", "aws.exclude_zones = ['apne1-az4']")
        .scenario("t", scenario)
        .suite(&["t"], "regions: [ap-northeast-1]");
    project.run("run -c suite.yaml --target aws --no-delete").exits(0);
    let stack = json!({ "StackName": moto.stacks("ap-northeast-1")[0] });
    let template = moto.call("ap-northeast-1", "cloudformation", "get_template", stack)["TemplateBody"].take();
    project.write("rendered.yaml", template.as_str().unwrap());
    crate::project::Ran::from(project.program("cfn-lint").arg("rendered.yaml").output().unwrap()).exits(0);
}

#[test]
fn the_old_runner_gets_one_cell_the_shared_stacks_and_our_flags_and_its_junit_is_the_verdict() {
    let moto = Moto::start();
    let project = example(&moto);
    let role = "Resources: {Queue: {Type: AWS::SQS::Queue}}";
    project.write("shakedown.toml", format!("ssh_allowed_cidr = '192.0.2.1/32'\n{}", project.read("old-runner.toml")));
    project.write("templates/user-role.cfn.yaml", role).write("test_runner.py", include_str!("stand_in_runner.py"));
    let test =
        "import pytest\n@pytest.mark.parametrize('side', ['left', 'up'])\ndef test_fails(side): assert side == 'right'";
    // As the runner's own, which only the top one may be.
    project.write(
        "conftest.py",
        "pytest_plugins = []\ndef pytest_addoption(parser): parser.addoption('--tests-log-file')",
    );
    project.write("conftest.py", project.read("conftest.py") + "\ndef pytest_collection_finish(): pass");
    project.write("tests/s/test_a.py", test).write(
        "suite.yaml",
        "s:\n  test_a.py::test_fails:\n    test-config: {size: 2}\n    dimensions: [{regions: [use1-az4], oss: [rhel9]}]",
    );
    let credential = format!("{REGION},{},arn:aws:iam::{}:role/tester,id", moto.endpoint, Moto::ACCOUNT);
    let flags = format!(
        "--global-build-number 7 --custom-ami ami-1 --stackname-suffix mine --credential {credential} -- --ami-owner 'a b'"
    );
    project.run(&format!("run '*left*' -c suite.yaml --target aws {flags}")).exits(1).says("assert 'left' == 'right'");
    assert_eq!(project.read("reports/latest/test_report.xml").matches("<testcase ").count(), 1);

    let seen: Value = serde_json::from_str(&project.read("seen.json")).unwrap();
    let text = |name: &str| seen[name].as_str().unwrap_or_else(|| panic!("no {name} in {seen}"));
    let entry = json!({"test-config": {"size": 2}, "dimensions": [{"regions": ["use1-az4"], "oss": ["rhel9"]}]});
    assert_eq!(seen["entry"], entry);
    assert_eq!([text("custom_ami"), text("ami_owner"), text("credential")], ["ami-1", "a b", &credential]);
    assert_eq!((text("global_build_number"), &seen["bucket_name"]), ("7", &Value::Null));
    assert!(text("stackname_suffix").ends_with("-mine") && text("iam_user_role_stack_name").contains("-role"));
    assert!(text("key").contains("PRIVATE KEY") && !text("caller").contains("assumed-role"), "{seen}");
    let outputs = seen["vpc_outputs"].as_array().unwrap().iter().map(|name| name.as_str().unwrap()).collect_vec();
    // moto gives the bastion no public address, and leaves out `BastionIP`.
    let general = ["VpcId", "DefaultVpcSecurityGroupId", "PrivateIsolatedSubnetId", "BastionUser"];
    let subnets = (1..=6).flat_map(|zone| ["Public", "Private"].map(|kind| format!("Use1Az{zone}{kind}SubnetId")));
    assert_eq!(outputs, general.map(String::from).into_iter().chain(subnets).collect_vec());
    assert!(moto.stacks(REGION).is_empty());

    project.write("suite.yaml", project.read("suite.yaml").replace("test_fails", "test_fials"));
    project.run("check -c suite.yaml").exits(2).says("s/test_a.py::test_fials").says("not found");
}

#[test]
fn the_old_runner_keeps_the_stacks_of_a_failed_test_only_under_keep_failed() {
    let project = Project::new();
    project
        .write("shakedown_plugin.py", std::fs::read(repository().join("examples/pytest/shakedown_plugin.py")).unwrap());
    // The names are those of the runner's modules.
    let factory = |class, method| format!("class {class}:\n    def {method}(self): print('{method} ran')");
    project.write("clusters_factory.py", factory("ClustersFactory", "destroy_all_clusters"));
    project.write("cfn_stacks_factory.py", factory("CfnStacksFactory", "delete_stack"));
    let tests = "import pytest, clusters_factory as a, cfn_stacks_factory as b\n@pytest.fixture(autouse=True)\n\
        def made(): yield; a.ClustersFactory().destroy_all_clusters(); b.CfnStacksFactory().delete_stack()\n\
        def test_passes(): pass\ndef test_fails(): assert False";
    project.write("test_a.py", tests);
    for (test, keeps, deletions) in [("test_fails", "yes", 0), ("test_fails", "", 2), ("test_passes", "yes", 2)] {
        let mut pytest = project.program("python3");
        pytest.args(["-m", "pytest", "-s", "-p", "shakedown_plugin", "-k", test]).env("SHAKEDOWN_KEEP_FAILED", keeps);
        let ran = crate::project::Ran::from(pytest.output().unwrap());
        assert_eq!(ran.stdout.matches(" ran\n").count(), deletions, "{ran:?}");
    }
}

#[test]
fn a_long_traceback_is_cut_on_the_console_and_whole_in_junit_and_a_listing_runs_once_for_a_test() {
    let project = project(&[], "variants_command = ['sh', '-c', 'echo {{ test }} >> listed']");
    project.suite(&["test_deep"], "regions: [us-east-1], oss: [rhel9, rocky9]");
    let calls: String = (0..40).map(|depth| format!("def level_{depth}(): level_{}()\n", depth + 1)).collect();
    project.write("tests/s/test_a.py", calls + "def test_deep(): level_0()");
    let ran = project.run("run -c suite.yaml").exits(1).says("level_40");
    assert!(!ran.stdout.contains("level_1()") && project.read("reports/latest/test_report.xml").contains("level_1()"));
    assert_eq!(project.read("listed"), "s/test_a.py::test_deep\n");
}

#[test]
fn each_way_that_pytest_can_end_has_its_verdict() {
    use Outcome::{Error, Failed, Passed, Skipped};
    let tests = ["test_passes", "test_fails", "test_errs", "test_skips", "test_dies", "test_absent"];
    let project = project(&tests, "");
    project.run("run -c suite.yaml -- -s").exits(1).says("last words").says("test_absent");
    assert_eq!(outcomes(&project), [Passed, Failed, Error, Skipped, Error, Error]);
    assert_eq!(project.journal().cells[3].attempts[0].steps[0].status, StepStatus::Skipped);
    let xml = project.read("reports/latest/test_report.xml");
    assert!(
        ["<testcase ", "<failure ", "<error "].map(|tag| xml.matches(tag).count()) == [6, 1, 3]
            && xml.contains("def test_fails"),
        "{xml}"
    );
}

#[test]
fn a_command_that_cannot_be_believed_is_an_error() {
    let project = project(&["test_passes"], "");
    let passing = r#"echo '<testsuite><testcase name="a"/></testsuite>'"#;
    for (script, says) in [
        (": > results.xml".to_owned(), "the file is empty"),
        (format!("{passing} > results.xml; exit 7"), "reported no failure, but ended with"),
        (format!("mkdir a b; {passing} | tee a/results.xml b/results.xml"), "left 2 files"),
    ] {
        project.write("command.sh", format!("cd \"$1\"; {script}"));
        project.write("shakedown.toml", "[external]\ncommand = ['sh', 'command.sh', '{{ output_dir }}']");
        project.run("run -c suite.yaml").exits(3).says(says);
        assert!(project.read("reports/latest/test_report.xml").contains("<error "));
    }
    project.write("shakedown.toml", "[external]\ncommand = ['./absent']").run("run -c suite.yaml").exits(3);
}

#[test]
fn external_cells_are_sharded_and_rerun_like_any_other() {
    let project = project(&[], "");
    project.suite(&["test_passes", "test_fails"], "regions: [us-east-1], oss: [rhel9, rocky9]");
    let shards = [1, 2].map(|shard| {
        project.run(&format!("run -c suite.yaml --shard {shard}/2 --global-build-number 1 -- --junit-prefix=p"));
        project.journal()
    });
    let folders = shards.iter().map(|run| format!("reports/{}.out", run.info.id)).collect_vec();
    project.run(&format!("report {}", folders.join(" "))).exits(1).says("4 cells (3 passed, 1 failed)");
    let failing = shards.iter().position(|run| shakedown_report::exit_status([run]) == 1).unwrap();
    project.write("mended", "").run(&format!("rerun {}", folders[failing])).exits(0).says("1 cell (1 passed)");
    let theirs = project.journal().cells[0].attempts[0].external_results.clone().unwrap();
    assert!(project.read(format!("reports/latest/{}", theirs.display())).contains(r#"classname="p."#));
}

#[test]
fn only_the_stacks_with_the_attempts_suffix_are_removed() {
    let moto = Moto::start();
    let template = r#"{"Resources": {"Queue": {"Type": "AWS::SQS::Queue"}}}"#;
    moto.call(
        REGION,
        "cloudformation",
        "create_stack",
        json!({"StackName": "left-by-others", "TemplateBody": template}),
    );
    let project = project(&["test_leaves"], "").env(moto.env());
    project.run("run -c suite.yaml --target aws").exits(0);
    assert_eq!(moto.stacks(REGION), ["left-by-others"]);

    // The local target gives the same test no way to the account.
    project.run("run -c suite.yaml").exits(3).says("the local target has no AWS");
    assert_eq!(outcomes(&project), [Outcome::Skipped]);
    assert_eq!(moto.stacks(REGION), ["left-by-others"]);
}

#[test]
fn on_sigterm_the_command_gets_sigint_and_time_to_tear_down() {
    let moto = Moto::start();
    let project = project(&["test_hangs"], "").env(moto.env());
    let running = project.start("run -c suite.yaml --target aws");
    project.await_file("pid", "\n");
    assert!(moto.stacks(REGION).iter().any(|name| name.starts_with("left-")));
    running.signal(Signal::TERM);
    running.finish().exits(143);
    assert_eq!((project.read("tidied").as_str(), outcomes(&project)), ("yes", vec![Outcome::Error]));
    assert!(moto.stacks(REGION).is_empty());
}

#[test]
fn a_command_that_ignores_sigint_is_killed_after_its_grace_and_shown_with_its_log() {
    let project = project(&["test_is_deaf"], "timeout = '15s'\ngrace = '1s'");
    project.run("run -c suite.yaml").exits(1);
    await_death(&project.root().join("pid"));
    let cell = &project.journal().cells[0];
    assert_eq!(cell.verdict().1.unwrap().cause, Cause::Timeout);
    assert!(cell.attempts[0].steps[0].log.as_ref().unwrap().ends_with("command.log"));
}

#[test]
fn after_a_crash_clean_removes_the_commands_stacks() {
    let moto = Moto::start();
    let project = project(&["test_hangs"], "").env(moto.env());
    let running = project.start("run -c suite.yaml --target aws");
    project.await_file("pid", "\n");
    running.signal(Signal::KILL);
    running.finish();
    await_death(&project.root().join("pid"));
    assert!(moto.stacks(REGION).iter().any(|name| name.starts_with("left-")));
    project.run("clean").exits(0).says("gone: stacks *");
    assert!(moto.stacks(REGION).is_empty());
}
