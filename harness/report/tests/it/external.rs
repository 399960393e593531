use std::fs;
use std::process::Command;

use shakedown_journal::{Cause, Event, Fault, Outcome};
use shakedown_report::external::{read, verdict};
use tempfile::TempDir;

use crate::junit::{cases, results};
use crate::{assert_has, ending_in, fault};

const PASSES: &str = "def test_good(record_property): record_property('nodes', 3)\n";
const FAILS: &str = "def test_bad():\n    assert 1 + 1 == 3\n";
const ERRS: &str = "def test_without_fixture(absent): pass\n";
const SKIPS: &str = "def test_elsewhere(): pytest.skip('not here')\n";

/// The JUnit that pytest writes for these tests.
fn pytest(tests: &[&str]) -> String {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("test_x.py"), format!("import pytest\n{}", tests.concat())).unwrap();
    let mut command = Command::new("python3");
    command.args(["-m", "pytest", "--junitxml=results.xml"]).env("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1");
    let output = command.current_dir(&folder).output();
    fs::read_to_string(folder.path().join("results.xml"))
        .unwrap_or_else(|_| panic!("cannot run pytest, which scripts/test installs: {output:?}"))
}

fn verdict_on(xml: &str) -> Option<Fault> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, xml).unwrap();
    read(file.path()).map_or_else(Some, |cases| verdict(&cases))
}

#[test]
fn the_worst_of_pytests_cases_is_the_verdict() {
    let failure = verdict_on(&pytest(&[PASSES, ERRS, FAILS, SKIPS])).unwrap();
    assert_eq!((failure.outcome(), failure.summary.as_str()), (Outcome::Failed, "assert (1 + 1) == 3"));
    assert_eq!(failure.location.unwrap(), "test_x.py:5");
    assert_has(&failure.detail, &["def test_bad"]);
    assert_has(&failure.more.also[0].summary, &["test_without_fixture: "]);
    assert_eq!(verdict_on(&pytest(&[PASSES, ERRS])).unwrap().outcome(), Outcome::Error);
    assert_eq!(verdict_on(&pytest(&[SKIPS, PASSES])), None);
    let skip = verdict_on(&pytest(&[SKIPS])).unwrap();
    assert_eq!((skip.cause, skip.summary.as_str()), (Cause::NotApplicable, "not here"));
}

#[test]
fn a_pytest_that_did_not_get_through_its_tests_is_an_error() {
    let interrupted = "def test_long(): raise KeyboardInterrupt\n";
    let bad_teardown = "@pytest.fixture\ndef it():\n    yield\n    raise OSError\ndef test_it(it): pass\n";
    for tests in [&[][..], &["import absent\n"], &[PASSES, interrupted], &[bad_teardown]] {
        assert_eq!(verdict_on(&pytest(tests)).map(|fault| fault.outcome()), Some(Outcome::Error), "{tests:?}");
    }
}

#[test]
fn results_that_cannot_be_believed_are_an_error() {
    for (xml, says) in [
        (" \n", "is empty"),
        ("<testsuite><testcase name='a'/>", "never closed"),
        ("<html/>", "no test case"),
        ("<testsuite errors='1'><testcase name='a'/></testsuite>", "none of its test cases"),
    ] {
        let fault = verdict_on(xml).unwrap();
        assert_eq!(fault.outcome(), Outcome::Error);
        assert_has(&fault.summary, &["cannot read the results in", says]);
    }
    assert_has(&read("absent.xml".as_ref()).unwrap_err().summary, &["absent.xml"]);
    assert_eq!(verdict(&[]).unwrap().outcome(), Outcome::Error);
}

fn merged(xml: &str, fault: Option<Fault>) -> Vec<serde_json::Value> {
    let mut story = ending_in([fault]);
    story.files.push(("theirs.xml".into(), xml.into()));
    story.tell(Event::ExternalResults { cell: 0, file: "theirs.xml".into() });
    cases(&story)
}

#[test]
fn their_cases_are_merged_with_our_dimensions_and_counted_once() {
    let xml = pytest(&[PASSES, FAILS]);
    let cases = merged(&xml, verdict_on(&xml));
    assert_eq!(results(&cases), ["Passed", "Failure"]);
    assert_eq!(cases[0]["name"], "test_good[us-east-1-c5.xlarge-os0-slurm-None]");
    assert_eq!([&cases[0]["properties"]["nodes"], &cases[0]["properties"]["os"]], ["3", "os0"]);
    assert_has(cases[1]["text"].as_str().unwrap(), &["1 + 1", "shakedown rerun"]);
}

#[test]
fn their_passing_cases_do_not_hide_our_verdict() {
    let xml = "<testsuite><testcase name='a'/></testsuite>";
    assert_eq!(results(&merged(xml, fault(Cause::Timeout))), ["Failure", "Passed"]);
    assert_eq!(results(&merged(xml, fault(Cause::Interrupted))), ["Error", "Passed"]);
    assert_eq!(results(&merged("", fault(Cause::Infrastructure))), ["Error"]);
}
