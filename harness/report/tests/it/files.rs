use std::fs;

use serde_json::{Value, json};
use shakedown_journal::{Cause, TargetKind};
use shakedown_report::{History, metrics, write_all};
use shakedown_suite::{Inputs, Suite};
use tempfile::TempDir;

use crate::junit::{parsed, results};
use crate::status::shard;
use crate::synthetic::nightly;
use crate::{Reported, Story, assert_has, ending_in, fault, folded, night, on};

fn one_of_each() -> Story {
    let faults = [None, fault(Cause::Step), fault(Cause::Quota), fault(Cause::NotApplicable)];
    night(0, ["a", "b", "c", "d"].map(on).into_iter().zip(faults))
}

#[test]
fn the_json_report_counts_cells_by_each_property() {
    let json: Value = serde_json::from_str(&Reported::of(&one_of_each()).read("test_report.json")).unwrap();
    let all = json!({"total": 4, "skipped": 1, "failures": 1, "errors": 1, "succeeded": 1});
    for place in
        ["/all", "/region/us-east-1", "/instance/c5.xlarge", "/scheduler/slurm", "/feature/mount", "/target/aws"]
    {
        assert_eq!(json.pointer(place), Some(&all), "{place}");
    }
    assert_eq!(json["os"]["b"], json!({"total": 1, "skipped": 0, "failures": 1, "errors": 0, "succeeded": 0}));
}

#[test]
fn metrics_have_the_counts_and_the_failure_rate_for_each_property() {
    let metrics = metrics([&folded(&one_of_each())]);
    let find = |name, os: Option<&str>| {
        let dimension = os.map(|os| ("os", os.to_owned()));
        metrics
            .iter()
            .find(|it| it.name == name && it.dimension == dimension)
            .map(|it| (it.value, it.kind == shakedown_report::MetricKind::Percent))
    };
    assert_eq!(find("failures_errors", None), Some((2.0, false)));
    assert_eq!(find("failure_rate", None), Some((50.0, true)));
    assert_eq!(find("failure_rate", Some("c")), Some((100.0, true)));
    assert_eq!(metrics.len(), 7 * (1 + 4 + 4));
    assert!(shakedown_report::metrics([&folded(&ending_in([]))]).iter().all(|metric| metric.value == 0.0));
}

#[test]
fn the_failed_tests_config_loads_to_exactly_the_failed_and_erred_cells() {
    let reported = Reported::of(&one_of_each());
    let suite = Suite::load(&reported.folder.join("failed_tests_config.yaml"), &Inputs::default()).unwrap();
    assert_eq!(suite.cells, [on("b"), on("c")]);
    assert_eq!(reported.read("collected_tests.txt"), ["a", "b", "c", "d"].map(|os| on(os).id + "\n").concat());
}

#[test]
fn one_report_that_cannot_be_written_stops_no_other_and_leaves_no_draft() {
    let reports = TempDir::new().unwrap();
    let runs = [one_of_each().save(reports.path())];
    let folder = &runs[0].0;
    fs::create_dir(folder.join("test_report.xml")).unwrap();
    fs::write(folder.join("cells"), "").unwrap();
    let errors = write_all(&runs, folder, &History::default());
    assert_eq!(errors.len(), 2, "{errors:?}");
    assert_has(&errors[1].to_string(), &["cannot write ", "test_report.xml: "]);
    let mut names: Vec<_> = fs::read_dir(folder).unwrap().map(|file| file.unwrap().file_name()).collect();
    names.sort();
    assert_eq!(
        names.join(" ".as_ref()),
        "cells collected_tests.txt failed_tests_config.yaml history.json journal.jsonl report.html summary.md \
         test_report.json test_report.xml"
    );
}

#[test]
fn a_missing_shard_is_an_error_in_a_merge_and_not_in_a_shards_own_folder() {
    let reported = Reported::of(&shard(1, 2, 1));
    assert_eq!(results(&parsed(&reported.folder.join("test_report.xml"))), ["Passed"]);
    let into = TempDir::new().unwrap();
    assert!(write_all(&[(reported.folder.clone(), reported.run.clone())], into.path(), &History::default()).is_empty());
    let cases = parsed(&into.path().join("test_report.xml"));
    assert_eq!((results(&cases), &cases[1]["message"]), (vec!["Passed", "Error"], &json!("shard 2/2 is missing")));
    assert_has(&fs::read_to_string(into.path().join("summary.md")).unwrap(), &["❌", "shard 2/2 is missing"]);
}

#[test]
fn all_reports_on_a_nightly_run_agree() {
    let reported = Reported::of_saved(|reports| nightly(reports, TargetKind::Aws, 170, 0));
    let json: Value = serde_json::from_str(&reported.read("test_report.json")).unwrap();
    let cases = parsed(&reported.folder.join("test_report.xml"));
    for (key, result) in [("succeeded", "Passed"), ("failures", "Failure"), ("errors", "Error"), ("skipped", "Skipped")]
    {
        let number = results(&cases).iter().filter(|&&it| it == result).count();
        assert!(number > 0 && json["all"][key] == number, "{key}");
    }
    assert_has(
        &reported.read("summary.md"),
        &[&format!("{} failed, {} in error", json["all"]["failures"], json["all"]["errors"])],
    );
}
