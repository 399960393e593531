//! What a scenario reads from the environment is shown nowhere.

use rustix::process::Signal;

use crate::project::{Project, Ran};

const LOCAL: &str = "run -c suite.yaml --show-output";
const SECRET: &str = "Hunter&Two9 'x'";

fn project() -> Project {
    Project::new().env([("TOKEN", SECRET), ("PLAIN", "nothing-to-hide")])
}

#[track_caller]
fn shows_nothing(project: &Project, ran: &Ran) {
    for part in ["Hunter", "Two9", "HUNTER"] {
        assert!(!ran.stdout.contains(part) && !ran.stderr.contains(part), "{ran:?}");
        assert_eq!(project.files_with(part, &["."]), "");
    }
}

#[test]
fn a_value_from_the_environment_reaches_no_report() {
    let project = project();
    for (step, status) in [
        ("{expect: environ('TOKEN') == 'other'}", 1),
        ("{env: {T: \"{{ environ('TOKEN') }}\"}, run: 'echo \"$T\" ${T@Q}; jq -n env.T; false'}", 1),
        ("{run: 'echo \"$TOKEN\"'}, {expect: environ('TOKEN') == 'other'}", 1),
        ("{env: {T: \"{{ environ('TOKEN')[:6] }} {{ environ('TOKEN') | upper }}\"}, run: 'echo $T; false'}", 1),
        ("{http: {url: \"http://127.0.0.1:1/?t={{ environ('TOKEN') | urlencode }}\"}}", 3),
        ("{for_each: \"[environ('TOKEN')]\", run: 'false'}", 1),
        ("{run: 'true', timeout: \"{{ environ('TOKEN') }}\"}", 3),
    ] {
        let ran = project.one_cell(&format!("steps: [{step}]")).run(LOCAL).exits(status).says("****");
        shows_nothing(&project, &ran);
    }
    let ran = project.one_cell("peak_instances: \"{{ environ('TOKEN') }}\"").run("check -c suite.yaml").exits(2);
    shows_nothing(&project, &ran.says("****"));
    project.one_cell("steps: [expect: \"environ('PLAIN', secret=false) == ''\"]").run(LOCAL).says("nothing-to-hide");
}

#[test]
fn an_undo_gets_its_secret_by_name_and_clean_asks_for_it() {
    let project = project();
    let scenario = r#"steps:
  - env: {AUTH: "Bearer {{ environ('TOKEN') }}"}
    run: echo > "$PROJECT/begun"; sleep 60
    undo: printf %s "$AUTH" | wc -c > "$PROJECT/undone""#;
    let running = project.one_cell(scenario).start(LOCAL);
    project.await_file("begun", "\n");
    running.signal(Signal::KILL);
    shows_nothing(&project, &running.finish());

    Ran::from(project.command("clean").env_remove("TOKEN").output().unwrap()).exits(4).says("`TOKEN`");
    assert!(!project.root().join("undone").exists());
    shows_nothing(&project, &project.run("clean").exits(0));
    assert_eq!(project.read("undone").trim(), format!("Bearer {SECRET}").len().to_string());
}

#[test]
fn an_external_commands_results_and_files_lose_the_secret_and_keep_the_verdict() {
    const COMMAND: &str = r#"
import json, pathlib, sys, xml.sax.saxutils as xml
out, secret = pathlib.Path(sys.argv[1]), sys.argv[2]
(out / "logs").mkdir()
(out / "logs/calls.json").write_text(json.dumps({"token": secret}))
case = f"<testcase name='t'><failure message={xml.quoteattr(secret)}>{xml.escape(secret)}</failure></testcase>"
(out / "results.xml").write_text(f"<testsuite>{case}</testsuite>")
"#;
    let project = project().env([("WORD", "failure")]);
    let words = r#"["python3", "t.py", "{{ output_dir }}", "{{ environ('TOKEN') }}", "{{ environ('WORD') }}"]"#;
    project.write("shakedown.toml", format!("[external]\ncommand = {words}")).write("t.py", COMMAND);
    shows_nothing(&project, &project.suite(&["test_it"], "regions: [us-east-1]").run(LOCAL).exits(1));
    let attempt = project.journal().cells[0].attempt_folder(1);
    assert_eq!(
        project.read(format!("reports/latest/{}/output/logs/calls.json", attempt.display())),
        r#"{"token": "****"}"#
    );
}
