//! Plain names, and the axes of a test's own.

use serde_json::Value;

use crate::project::Project;

fn project() -> Project {
    let project = Project::new();
    let suite = "\
test-suites:
  web:
    deploys:
      dimensions:
        - regions: [us-east-1, eu-west-1, us-west-2]
          instances: [db.t3.micro]
          axes: {engine: [15.10, 16.4]}
";
    let scenario = "variants: {tls: [on]}\nsteps:\n  - env: {E: '{{ engine }}'}\n    run: test \"$E\" != 15.10";
    project.write("suite.yaml", suite).write("suites/web/deploys/scenario.yaml", scenario);
    project
}

#[test]
fn a_plain_name_gives_plain_ids_and_an_axis_selects_by_the_text_that_was_typed() {
    let project = project();
    let ids = project.run("list -c suite.yaml --axis engine=15.10 -r us-east-1 --format ids").exits(0).stdout;
    assert_eq!(ids, "web/deploys[us-east-1-db.t3.micro-15.10-on]\n");
    project.run("list -c suite.yaml").says("engine=16.4  tls=on").says("6 cells");
    project.run("list -c suite.yaml --axis engine=15.1").exits(5).says("did you mean `engine=15.10`");
    project.run("run -c suite.yaml --axis engine=16.4 --axis tls=on").exits(0).says("3 passed");
}

#[test]
fn axes_and_variants_are_dimensions_in_every_report() {
    let project = project();
    project.run("run -c suite.yaml").exits(1).says("all 3 are engine 15.10");
    let counts: Value = serde_json::from_str(&project.read("reports/latest/test_report.json")).unwrap();
    assert_eq!(
        [&counts["engine"]["15.10"]["failures"], &counts["engine"]["16.4"]["succeeded"], &counts["tls"]["on"]["total"]],
        [3, 3, 6]
    );
    let junit = project.read("reports/latest/test_report.xml");
    for part in
        [r#"name="deploys[us-east-1-db.t3.micro-15.10-on]" classname="local.web""#, r#"name="engine" value="15.10""#]
    {
        assert!(junit.contains(part), "{part} in {junit}");
    }
    let again = project.run("list -c reports/latest/failed_tests_config.yaml --format ids").exits(0).stdout;
    assert_eq!(again, project.run("list -c suite.yaml --axis engine=15.10 --format ids").stdout);
    project.run("rerun --axis engine=15.10 -r eu-west-1").exits(1).says("1 cell (0 passed, 1 failed)");
}

#[test]
fn the_flags_of_parallelcluster_have_a_heading_of_their_own() {
    let help = Project::new().run("run --help").exits(0).stdout;
    let section = help.split("\nParallelCluster:\n").nth(1).unwrap();
    let section = section.lines().take_while(|line| line.is_empty() || line.starts_with(' ')).collect::<String>();
    assert!(
        section.contains("--custom-ami") && section.contains("--api-stack") && !section.contains("--tag"),
        "{section}"
    );
}
