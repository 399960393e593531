//! JUnit XML.

use std::io::{self, Write};
use std::time::Duration;

use indexmap::IndexMap;
use itertools::Itertools;
use quick_junit::{NonSuccessKind, Property, TestCase, TestCaseStatus, TestRerun, TestSuite};
use shakedown_journal::{Cause, Fault, Outcome, StepStatus, TargetKind};

use crate::external::{self, Case};
use crate::groups::cause_name;
use crate::report::{Entry, Report, caveat};
use crate::text::{explain, one_line, plain, span};
use crate::{commands, logs};

pub(crate) fn write_report(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let mut suites = IndexMap::<&str, Vec<TestCase>>::new();
    for entry in &report.entries {
        suites.entry(&entry.record.cell.test.suite).or_default().extend(cases(entry));
    }
    for case in run_cases(report) {
        suites.entry("shakedown").or_default().push(case);
    }
    let mut xml = quick_junit::Report::new(format!("shakedown on {}", report.target()));
    xml.timestamp = report.started().to_string().parse().ok();
    xml.set_time(report.duration());
    xml.add_test_suites(suites.into_iter().map(|(name, cases)| suite(name, report.target(), cases)));
    xml.serialize(out).map_err(io::Error::other)
}

pub(crate) fn write_cell(entry: &Entry, out: &mut dyn Write) -> io::Result<()> {
    let target = entry.run.info.target;
    let mut xml = quick_junit::Report::new(format!("shakedown on {target}"));
    xml.add_test_suite(suite(&entry.record.cell.test.suite, target, cases(entry)));
    xml.serialize(out).map_err(io::Error::other)
}

fn suite(name: &str, target: TargetKind, cases: Vec<TestCase>) -> TestSuite {
    let mut suite = TestSuite::new(one_line(name));
    suite.add_property(Property::new("target", target.to_string()));
    suite.add_properties(caveat(target).map(|caveat| ("note", caveat)));
    suite.set_time(cases.iter().filter_map(|case| case.time).fold(Duration::ZERO, Duration::saturating_add));
    suite.add_test_cases(cases);
    suite
}

fn classname(target: TargetKind, name: &str) -> String {
    if target == TargetKind::Aws { one_line(name) } else { format!("{target}.{}", one_line(name)) }
}

/// What is wrong with the run as a whole, so that a CI which reads only JUnit is not green.
fn run_cases(report: &Report) -> Vec<TestCase> {
    let case = |name: String, fault: Fault, command: Option<String>| {
        let mut case = TestCase::new(one_line(&name), status(Outcome::Error, Some(&fault), command));
        case.set_classname(classname(report.target(), "shakedown.run"));
        case
    };
    let leaks = report.leaks().map(|(resource, why, folder)| {
        let fault = Fault::new(Cause::Infrastructure, format!("{resource} was left behind: {why}"));
        case(format!("is_removed[{resource}]"), fault, Some(commands::clean(folder)))
    });
    let gap = |gap: &String| case(format!("is_complete[{gap}]"), Fault::new(Cause::Interrupted, gap), None);
    let expired = |line: &String| case(format!("is_current[{line}]"), Fault::new(Cause::Input, line), None);
    leaks.chain(report.gaps.iter().map(gap)).chain(report.expired.iter().map(expired)).collect()
}

/// An external command's cases stand for the cell only if they tell all there is to tell.
fn cases(entry: &Entry) -> Vec<TestCase> {
    let attempts = &entry.record.attempts;
    let file = attempts.last().and_then(|attempt| logs::inside(entry.folder, attempt.external_results.as_ref()?));
    let theirs = file.and_then(|file| external::read(&file).ok()).unwrap_or_default();
    let agree = || external::verdict(&theirs).map_or(Outcome::Passed, |fault| fault.outcome()) == entry.outcome;
    let suffice = !theirs.is_empty() && attempts.len() == 1 && agree();
    let own = (!suffice).then(|| own_case(entry));
    own.into_iter().chain(theirs.iter().map(|case| external_case(entry, case))).collect()
}

/// `test_x[DIMENSIONS]`.
fn name<'a>(entry: &Entry<'a>) -> &'a str {
    entry.record.cell.short_id()
}

fn labelled(entry: &Entry, name: &str, status: TestCaseStatus) -> TestCase {
    let test = &entry.record.cell.test;
    let mut case = TestCase::new(one_line(name), status);
    let holder = if test.is_plain() { test.suite.clone() } else { format!("{}.{}", test.suite, test.module()) };
    case.set_classname(classname(entry.run.info.target, &holder));
    case.add_properties(entry.dimensions().map(|(name, value)| Property::new(plain(name), plain(&value))));
    case
}

fn own_case(entry: &Entry) -> TestCase {
    let mut status = status(entry.outcome, entry.fault.as_ref(), entry.is_red().then(|| entry.rerun()));
    let attempts = &entry.record.attempts;
    let decisive = attempts.iter().position(|attempt| entry.is_red() && attempt.fault == entry.fault);
    for (index, attempt) in attempts.iter().enumerate() {
        // A single attempt is no rerun, even if the verdict words its fault differently.
        let Some(fault) = attempt.fault.as_ref().filter(|_| Some(index) != decisive && attempts.len() > 1) else {
            continue;
        };
        status.add_rerun(rerun(fault, entry.duration_of(attempt)));
    }
    let elsewhere = entry.others.iter().filter(|other| other.is_red() && entry.outcome == Outcome::Flaky);
    for (other, fault) in elsewhere.filter_map(|other| Some((other, other.fault.as_ref()?))) {
        status.add_rerun(rerun(fault, other.duration()));
    }
    let mut case = labelled(entry, name(entry), status);
    case.set_time(entry.duration());
    case.add_properties((entry.outcome == Outcome::Flaky).then_some(("flaky", "true")));
    case.add_properties(entry.is_partial().then_some(("partial", "true")));
    case.add_properties(entry.ticket().map(|ticket| Property::new("quarantine", plain(ticket))));
    case.add_properties(entry.record.owner.iter().map(|owner| Property::new("owner", plain(owner))));
    for metric in entry.metrics() {
        let property =
            |part: &str, value: &str| Property::new(one_line(&format!("metric.{}{part}", metric.name)), plain(value));
        let baseline =
            metric.baseline.map(|it| it.to_string()).or(metric.lacks_a_baseline().then(|| "no baseline".into()));
        case.add_property(property("", &metric.value.to_string()));
        case.add_properties((!metric.unit.is_empty()).then(|| property(".unit", &metric.unit)));
        case.add_properties(baseline.map(|baseline| property(".baseline", &baseline)));
    }
    let skipped_steps = entry.skipped_steps();
    case.add_properties((skipped_steps > 0).then(|| Property::new("skipped_steps", skipped_steps.to_string())));
    case.system_out = Some(steps(entry)).filter(|text| !text.is_empty()).map(|text| plain(&text).into());
    case
}

fn rerun(fault: &Fault, time: Duration) -> TestRerun {
    let mut rerun = TestRerun::new(kind(fault.cause.outcome()));
    rerun.set_message(one_line(&fault.summary)).set_type(cause_name(fault.cause));
    rerun.set_description(plain(&explain(fault))).set_time(time);
    rerun
}

fn external_case(entry: &Entry, theirs: &Case) -> TestCase {
    let outcome = match external::outcome(theirs) {
        Outcome::Failed if entry.outcome == Outcome::Quarantined => Outcome::Quarantined,
        outcome => outcome,
    };
    let command = matches!(outcome, Outcome::Failed | Outcome::Error).then(|| entry.rerun());
    // A name without the cell's dimensions would be the same in every cell of the test.
    let dimensions = name(entry).find('[').filter(|_| !theirs.name.contains(entry.region()));
    let name = format!("{}{}", theirs.name, dimensions.map_or("", |at| &name(entry)[at..]));
    let mut case = labelled(entry, &name, status(outcome, theirs.fault.as_ref(), command));
    let unknown = theirs.properties.iter().filter(|(name, _)| !entry.dimensions().any(|(ours, _)| ours == name));
    case.add_properties(unknown.map(|(name, value)| (plain(name), plain(value))));
    case.time = theirs.time;
    case.system_out = (!theirs.output.is_empty()).then(|| plain(&theirs.output).into());
    case
}

fn kind(outcome: Outcome) -> NonSuccessKind {
    if outcome == Outcome::Failed { NonSuccessKind::Failure } else { NonSuccessKind::Error }
}

fn status(outcome: Outcome, fault: Option<&Fault>, command: Option<String>) -> TestCaseStatus {
    let mut status = match outcome {
        Outcome::Passed | Outcome::Flaky => return TestCaseStatus::success(),
        Outcome::Failed | Outcome::Error => TestCaseStatus::non_success(kind(outcome)),
        Outcome::Skipped | Outcome::Quarantined | Outcome::Running => TestCaseStatus::skipped(),
    };
    if outcome == Outcome::Running {
        status.set_message("it is still running");
    }
    if let Some(fault) = fault {
        let excuse = fault.more.ticket.as_ref().map_or(String::new(), |ticket| format!("quarantined ({ticket}): "));
        status.set_message(one_line(&(excuse + &fault.summary))).set_type(cause_name(fault.cause));
    }
    status.set_description(plain(&fault.map(explain).into_iter().chain(command).join("\n\n")));
    status
}

/// The steps of the last attempt, and the cell's notes.
fn steps(entry: &Entry) -> String {
    let steps = entry.record.attempts.last().into_iter().flat_map(|attempt| &attempt.steps).map(|step| {
        let (name, depth) = (&step.name, 2 * usize::from(step.depth));
        let time = span(Duration::from_millis(step.millis));
        match step.status {
            StepStatus::Passed => format!("passed  {:depth$}{name} ({time})", ""),
            StepStatus::Failed => format!("FAILED  {:depth$}{name} ({time}) at {}", "", step.location),
            StepStatus::Skipped => format!("skipped {:depth$}{name}", ""),
        }
    });
    steps.chain(entry.record.notes.iter().map(|note| format!("note: {note}"))).join("\n")
}
