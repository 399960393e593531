//! The nightly run, the pull request and the rerun, by the commands in docs/ci.md and examples/workflows/.

use std::fs;
use std::path::Path;

use itertools::Itertools;
use serde_json::{Value, json};
use shakedown_journal::Cause;
use shakedown_testkit::Moto;

use crate::project::{Project, Ran, repository, serve};

const REGION: &str = "us-east-1";
const QUEUE: &str = "Resources: {Queue: {Type: AWS::SQS::Queue}}\n";
const PASSES: &str = "steps:\n  - run: 'true'\n";
/// Fails while the file that `BROKEN` names exists.
const BREAKABLE: &str = "steps:\n  - run: test ! -e \"$BROKEN\"\n";

/// The line of a page in docs/ that starts so.
pub fn documented(page: &str, start: &str) -> String {
    let text = fs::read_to_string(repository().join("docs").join(page)).unwrap();
    text.lines().find(|line| line.starts_with(start)).unwrap_or_else(|| panic!("no `{start}` in {page}")).to_owned()
}

/// The script of the step with this name.
fn step(workflow: &str, name: &str) -> String {
    let path = repository().join("examples/workflows").join(workflow);
    let workflow: Value = shakedown_input::yaml::from_str(&fs::read_to_string(&path).unwrap(), &path).unwrap();
    let mut steps = workflow["jobs"].as_object().unwrap().values().flat_map(|job| job["steps"].as_array().unwrap());
    steps.find(|step| step["name"] == name).unwrap()["run"].as_str().unwrap().to_owned()
}

/// Runs a script as a workflow does, with the binary on PATH.
pub fn shell(project: &Project, script: &str) -> Ran {
    let binaries = Path::new(env!("CARGO_BIN_EXE_shakedown")).parent().unwrap();
    let path = format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap());
    project.program("bash").args(["-e", "-c", script]).env("PATH", path).output().unwrap().into()
}

fn breakable() -> Project {
    let project = Project::new();
    let flag = project.root().join("broken").display().to_string();
    project.env([("BROKEN", flag)])
}

fn ids(project: &Project) -> Vec<String> {
    project.journal().cells.into_iter().map(|record| record.cell.id).collect()
}

fn move_suite(project: &Project, to: &str) {
    project.write(to, project.read("suite.yaml"));
    fs::remove_file(project.root().join("suite.yaml")).unwrap();
}

/// A fresh checkout, as each job of a workflow has.
fn nightly_checkout(moto: &Moto) -> Project {
    let project = breakable().env(moto.env()).env([("GITHUB_STEP_SUMMARY", "step-summary.md")]);
    let with_key = "stacks: {queue: {template: queue.yaml}}\nsteps:\n  - expect: key_name is string\n";
    project.write("templates/queue.yaml", QUEUE).scenario("test_stack", with_key).scenario("test_breaks", BREAKABLE);
    project.suite(&["test_stack", "test_breaks"], "regions: [us-east-1], oss: [{{ OS_X86_0 }}, {{ OS_X86_1 }}]");
    move_suite(&project, "configs/nightly.yaml");
    project
}

/// Plays nightly.yml with its first `shards` shards, and returns the merging job. `last_night`'s holds the cache.
fn night(moto: &Moto, number: u32, shards: u32, broken: bool, last_night: Option<&Project>) -> (Project, Ran) {
    let checkout = || {
        let job = nightly_checkout(moto).env([("GITHUB_RUN_NUMBER", number.to_string())]);
        if let Some(cache) = last_night {
            shell(cache, &format!("cp --parents reports/*.out/history.json '{}'", job.root().display())).exits(0);
        }
        job
    };
    let merge = checkout();
    for shard in 1..=shards {
        let job = checkout().env([("SHARD", format!("{shard}/3"))]);
        if broken {
            job.write("broken", "");
        }
        let ran = shell(&job, &step("nightly.yml", "Run"));
        assert!(ran.status == 0 || broken && ran.status == 1, "{ran:?}");
        shell(&job, &step("nightly.yml", "Remove what a cancelled run left")).exits(0);
        shell(&job, &step("nightly.yml", "Pack the run without its SSH key")).exits(0);
        shell(&job, &format!("cp -R shards '{}'", merge.root().display())).exits(0);
    }
    shell(&merge, "grep -r 'PRIVATE KEY' shards").exits(1);
    let ran = shell(&merge, &step("nightly.yml", "Merge"));
    shell(&merge, &step("nightly.yml", "Add tonight to the history")).exits(0);
    (merge, ran)
}

#[test]
fn the_nightly_workflow_runs_each_cell_once_and_tells_new_failures_from_known_ones() {
    let moto = Moto::start();
    let (first, ran) = night(&moto, 1, 3, false, None);
    ran.exits(0).says("4 cells (4 passed)");
    let listed = first.run("list -c configs/nightly.yaml --global-build-number 1 --format json").exits(0).stdout;
    let listed: Vec<Value> = serde_json::from_str(&listed).unwrap();
    let listed = listed.iter().map(|cell| cell["id"].as_str().unwrap()).sorted().collect_vec();
    assert_eq!(first.read("merged/collected_tests.txt").lines().sorted().collect_vec(), listed);

    let (second, ran) = night(&moto, 2, 3, true, Some(&first));
    ran.exits(1);
    assert!(second.read("step-summary.md").contains("2 cells failed (product): new"));
    let (third, ran) = night(&moto, 3, 3, true, Some(&second));
    let printed = ran.exits(1).stdout;
    assert!(third.read("step-summary.md").contains("2 cells failed (product): known"));
    third.run("history --target aws").exits(0).says("Runs on the aws target: 3");

    let query = json!({
        "Namespace": "ParallelCluster/IntegrationTests", "MetricName": "failures", "Statistics": ["Sum"],
        "Dimensions": [{"Name": "feature", "Value": "a"}], "Period": 86_400,
        "StartTime": jiff::Timestamp::now().as_second() - 3600, "EndTime": jiff::Timestamp::now().as_second() + 3600,
    });
    let points = moto.call(REGION, "cloudwatch", "get_metric_statistics", query);
    let sums = points["Datapoints"].as_array().unwrap().iter().map(|point| point["Sum"].as_f64().unwrap());
    assert_eq!(sums.sum::<f64>(), 4.0);

    // The artifact came from other machines, and the failure's command works on it.
    let command = printed.lines().find(|line| line.contains("shakedown rerun shards/")).unwrap();
    shell(&third, command).exits(0).says("1 cell (1 passed)");
    assert_eq!(third.journal().info.options.get("reports"), None);
    assert!(moto.stacks(REGION).is_empty());
}

#[test]
fn a_night_with_a_shard_missing_is_not_green() {
    let moto = Moto::start();
    let (merge, ran) = night(&moto, 1, 2, false, None);
    ran.exits(3).says("shard 3/3 is missing");
    assert!(merge.read("step-summary.md").starts_with("## ❌"));
    shell(&merge, &documented("ci.md", "shakedown run -c configs/nightly.yaml")).exits(0).says("(shard 1/3)");
    shell(&merge, &documented("ci.md", "shakedown report")).exits(3);
}

#[test]
fn the_sweep_workflow_removes_what_has_expired_and_nothing_else() {
    let moto = Moto::start();
    for (name, expires) in [("old", "2020-01-01T00:00:00Z"), ("live", "2999-01-01T00:00:00Z")] {
        let tags = json!([{"Key": "shakedown:run", "Value": name}, {"Key": "shakedown:expires", "Value": expires}]);
        moto.call(
            REGION,
            "cloudformation",
            "create_stack",
            json!({"StackName": name, "TemplateBody": QUEUE, "Tags": tags}),
        );
    }
    // moto cannot list reservations, so EC2 is one with a single region and nothing in it.
    let ec2 = serve(|request| {
        let action = request.split("Action=").nth(1).unwrap().split('&').next().unwrap();
        let regions = format!("<regionInfo><item><regionName>{REGION}</regionName></item></regionInfo>");
        (200, format!("<{action}Response>{regions}</{action}Response>"))
    });
    let project = Project::new().env(moto.env()).env([("AWS_ENDPOINT_URL_EC2", ec2)]);
    shell(&project, &step("sweep.yml", "Sweep")).exits(0);
    assert_eq!(moto.stacks(REGION), ["live"]);
}

const GIT: &str = "git -c user.name=test -c user.email=test@example.invalid -c commit.gpgsign=false";

/// A repository on a branch from `origin/main`, with a test for each way in which a change can reach one.
fn branch() -> Project {
    let project = Project::new().env([("GITHUB_BASE_REF", "main"), ("GITHUB_STEP_SUMMARY", "reports/step-summary.md")]);
    project
        .suite(&["test_plain", "test_steps", "test_template", "test_watches", "test_external"], "regions: [us-east-1]");
    move_suite(&project, "configs/pr.yaml");
    project.scenario("test_plain", PASSES).write("suites/s/test_a/test_plain/data.txt", "");
    project.scenario("test_steps", "steps:\n  - use: shared.yaml\n").write("suites/steps/shared.yaml", PASSES);
    project.scenario("test_template", "requires: os is string\nstacks: {queue: {template: queue.yaml}}\n");
    project.scenario("test_watches", &format!("watches: ['src/**/*.c']\n{PASSES}")).write("src/a/old.c", "");
    project
        .write("shakedown.toml", "[external]\ncommand = ['false']\nfolder = 'tests'\n")
        .write("tests/s/test_a.py", "");
    project.write("templates/queue.yaml", QUEUE).write(".gitignore", "reports\n").write("README", "");
    let setup =
        format!("git init -q && git add -A && {GIT} commit -qm start && git update-ref refs/remotes/origin/main HEAD");
    shell(&project, &setup).exits(0);
    project
}

#[test]
fn a_change_selects_the_cells_that_it_affects_and_says_why() {
    let project = branch();
    let own = "suites/s/test_a/test_plain";
    let every = ["external", "plain", "steps", "template", "watches"];
    for (change, tests, why) in [
        (format!("echo >> {own}/scenario.yaml"), &["plain"][..], "test_plain/scenario.yaml changed"),
        (format!("rm {own}/data.txt"), &["plain"], "data.txt changed"),
        (format!("touch '{own}/new é.txt'"), &["plain"], "new é.txt changed"),
        ("echo >> suites/steps/shared.yaml".into(), &["steps"], "suites/steps/shared.yaml changed"),
        ("rm suites/steps/shared.yaml".into(), &["steps"], "does not load"),
        ("echo >> templates/queue.yaml".into(), &["template"], "templates/queue.yaml changed"),
        ("git mv src/a/old.c moved".into(), &["watches"], "it watches src/**/*.c, and src/a/old.c changed"),
        ("echo >> tests/s/test_a.py".into(), &["external"], "tests/s/test_a.py changed"),
        (
            "sed -i '0,/us-east-1/s//us-east-1, eu-west-1/' configs/pr.yaml".into(),
            &["plain"],
            "[eu-west-1-None]: its entry",
        ),
        ("sed -i '/test_steps:/a\\      test-config: 1' configs/pr.yaml".into(), &["steps"], "its entry in the suite"),
        ("echo >> shakedown.toml".into(), &every, "shakedown.toml changed"),
        ("echo '# words' | tee -a README configs/pr.yaml".into(), &[], "No cell is affected"),
    ] {
        shell(&project, &change).exits(0);
        let printed = project.run("run -c configs/pr.yaml --changed-since origin/main").says(why).stdout;
        let chosen = printed.lines().filter_map(|line| line.strip_prefix("s/test_a.py::test_")?.split('[').next());
        assert_eq!(chosen.sorted().collect_vec(), tests, "{change}");
        shell(&project, "git reset -q --hard && git clean -qfd").exits(0);
    }
}

#[test]
fn the_pull_request_workflow_answers_only_for_the_branchs_own_changes() {
    let project = branch();
    let workflow = step("pull-request.yml", "Run");
    let main_moves_on = format!(
        "echo >> suites/steps/shared.yaml && {GIT} commit -qam other && git update-ref refs/remotes/origin/main HEAD \
         && git reset -q --hard HEAD~"
    );
    shell(&project, &main_moves_on).exits(0);
    shell(&project, &workflow).exits(0).says("No cell is affected");

    project.scenario("test_plain", "steps:\n  - expect: region == 'elsewhere'\n");
    shell(&project, &format!("{GIT} commit -qam mine")).exits(0);
    shell(&project, &workflow).exits(1);
    assert_eq!(ids(&project), ["s/test_a.py::test_plain[us-east-1-None]"]);
    assert!(project.read("reports/step-summary.md").contains("region == 'elsewhere'"));
    shell(&project, &documented("ci.md", "shakedown run -c configs/pr.yaml")).exits(1);
    project.run("run -c configs/pr.yaml --changed-since origin/absent").exits(2).says("origin/absent");
}

#[test]
fn a_rerun_has_the_cells_that_went_wrong_however_the_rotation_has_moved() {
    let project = breakable();
    project.scenario("test_passes", PASSES).scenario("test_breaks", BREAKABLE).write("broken", "");
    project.scenario("test_skips", &format!("requires: os == 'none'\n{PASSES}"));
    project.suite(
        &["test_passes", "test_skips", "test_breaks"],
        "regions: [us-east-1], oss: [{{ OS_X86_0 }}, {{ OS_X86_1 }}]",
    );
    project.run("run -c suite.yaml --global-build-number 1 --retry-on-failures").exits(1);
    let (first, failed) = (project.journal(), ids(&project).split_off(4));
    assert_eq!(failed, ["rhel8", "rhel9"].map(|os| format!("s/test_a.py::test_breaks[us-east-1-{os}-None]")));

    fs::remove_file(project.root().join("suite.yaml")).unwrap();
    shell(&project, &documented("ci.md", "shakedown rerun")).exits(1);
    let again = project.journal();
    assert_eq!((ids(&project), again.cells[0].attempts.len()), (failed.clone(), 2));
    assert_eq!((again.info.variables, again.info.rerun_of), (first.info.variables, Some(first.info.id.clone())));

    fs::remove_file(project.root().join("broken")).unwrap();
    shell(&project, &documented("ci.md", "shakedown rerun reports/latest")).exits(0);
    assert_eq!(ids(&project), failed[1..]);
    project.run("rerun").exits(5);
    project.run(&format!("rerun {} -o rocky9", first.info.id)).exits(5).says("rhel8");
    project.run(&format!("rerun {} '{}'", first.info.id, first.cells[0].cell.id)).exits(0).says("test_passes");
}

#[test]
fn a_rerun_includes_the_cells_of_a_failed_shared_stack_and_those_that_never_started() {
    let moto = Moto::start();
    let project = Project::new().env(moto.env());
    project
        .write("templates/queue.yaml", QUEUE)
        .suite(&["test_a"], "regions: [us-east-1], oss: [rhel8, rhel9, rocky9]");
    project.scenario("test_a", &format!("stacks: {{queue: {{template: queue.yaml, share: region}}}}\n{PASSES}"));
    project.run("run -c suite.yaml --target aws --stack queue=theirs --sequential --max-failures 1").exits(3);
    let first = project.journal();
    let causes = first.cells.iter().map(|cell| cell.verdict().1.unwrap().cause).collect_vec();
    assert_eq!(causes, [Cause::SharedStack, Cause::Interrupted, Cause::Interrupted]);
    moto.call(REGION, "cloudformation", "create_stack", json!({"StackName": "theirs", "TemplateBody": QUEUE}));
    project.run("rerun").exits(0).says("3 cells (3 passed)").says("on the aws target");
}

#[test]
fn one_cell_needs_no_suite_and_repeat_hunts_a_flake() {
    let command = documented("ci.md", "shakedown run smoke/");
    let folder = format!("suites/{}", command.split(' ').nth(2).unwrap().replace(".py::", "/"));
    assert!(repository().join(&folder).is_dir());
    let project = breakable();
    let fails_once = "steps:\n  - run: if mkdir \"$BROKEN\"; then exit 1; fi\n";
    project.write(&format!("{folder}/scenario.yaml"), fails_once);
    let printed = shell(&project, &command).exits(1).says("5 cells (4 passed, 1 failed)").stdout;
    let repeat = printed.lines().find(|line| line.contains("shakedown rerun")).unwrap();
    shell(&project, repeat).exits(0).says("1 cell (1 passed)");
}
