//! `--changed-since` selects a test for a change to anything that it reads.

use crate::project::{Project, Ran};

const GIT: &str = "git -c user.name=test -c user.email=test@example.invalid -c commit.gpgsign=false";
const TEMPLATE: &str = "Resources: {Queue: {Type: AWS::SQS::Queue}}\n";

fn bash(project: &Project, script: &str) {
    Ran::from(project.program("bash").args(["-ec", script]).output().unwrap()).exits(0);
}

#[test]
fn each_kind_of_input_selects_its_test_and_no_other() {
    let project = Project::new();
    let tests = ["linked", "outside", "twin", "folder", "slash", "glob", "test_external"];
    project.suite(&tests, "regions: [us-east-1]").write(".gitignore", "reports");
    project.write("shakedown.toml", "[external]\ncommand = ['true']\nfolder = 'tests'");
    for (name, keys) in [
        ("linked", ""),
        ("outside", "files: {a: ../../../../data/a.txt}"),
        ("twin", "stacks: {a: {template: queue.yaml}}"),
        ("folder", "watches: [one]"),
        ("slash", "watches: [two/]"),
        ("glob", "watches: [./three/*.py]"),
    ] {
        project.scenario(name, &format!("{keys}\nsteps: [run: 'true']"));
    }
    project.write("templates/queue.yaml", TEMPLATE).write("templates/queue.local.yaml", "outputs: {}");
    for file in ["lib/real.sh", "data/a.txt", "one/deep/a", "two/a", "three/a.py", "three/a.md", "one-more/a"] {
        project.write(file, "");
    }
    for file in ["conftest.py", "s/helpers.py", "s/test_a.py", "s/test_other.py", "README.md"] {
        project.write(&format!("tests/{file}"), "");
    }
    bash(&project, "ln -s real.sh lib/link.sh; ln -s ../../../../lib/link.sh suites/s/test_a/linked/check.sh");
    bash(&project, &format!("git init -q; git add -A; {GIT} commit -qm first"));
    for (change, selected) in [
        ("echo >> lib/real.sh", "linked"),
        ("rm lib/real.sh", "linked"),
        ("echo >> data/a.txt", "outside"),
        ("rm templates/queue.local.yaml", "twin"),
        ("echo >> one/deep/a", "folder"),
        ("echo >> two/a", "slash"),
        ("echo >> three/a.py", "glob"),
        ("echo >> tests/conftest.py", "test_external"),
        ("echo >> tests/s/helpers.py", "test_external"),
        ("echo >> tests/s/test_a.py", "test_external"),
        ("for file in three/a.md one-more/a tests/s/test_other.py tests/README.md; do echo >> $file; done", ""),
    ] {
        bash(&project, &format!("git reset -q --hard; {change}"));
        let said = project.run("plan -c suite.yaml --changed-since HEAD").stdout;
        let is_chosen =
            |test: &&str| said.lines().any(|line| line.contains(&format!("::{test}[")) && line.ends_with("changed"));
        assert_eq!(tests.into_iter().filter(is_chosen).collect::<String>(), selected, "{change}: {said}");
    }
}

#[test]
fn a_watch_that_matches_no_file_gets_a_warning() {
    let project = Project::new();
    project.write("src/a.py", "").one_cell("watches: [src, scr/*.py]\nsteps: [run: 'true']");
    let said = project.run("check -c suite.yaml").exits(0).says("`scr/*.py` in `watches` matches no file").stdout;
    assert!(!said.contains("`src` in"));
}
