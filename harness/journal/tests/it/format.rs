use serde::de::DeserializeOwned;
use serde_json::Value;
use shakedown_journal::{Cause, Ending, Event, Fate, JournalError, Line, Outcome, Resource, StepStatus, read};
use shakedown_suite::{Place, Platform, ReservationKind};

use crate::{FORMAT_1, FORMAT_2, folder_with};

#[test]
fn a_journal_of_format_1_opens_whole() {
    let run = read(folder_with(FORMAT_1).path()).unwrap();
    assert_eq!((run.ending, run.signal, run.accounts["us-east-1"].as_str()), (Ending::Ended, Some(2), "012345678901"));
    let outcomes: Vec<_> = run.cells.iter().map(|cell| cell.verdict().0).collect();
    assert_eq!(outcomes, [Outcome::Failed, Outcome::Flaky, Outcome::Passed, Outcome::Skipped, Outcome::Error]);
    assert_eq!((run.cells[0].attempts[0].steps.len(), run.cells[1].attempts.len()), (3, 11));
    assert_eq!((&run.resources[1].fate, &run.resources[1].needs[..]), (&Fate::Kept, &[0][..]));
    let leaks: Vec<_> = run.leaks().map(|(resource, why)| format!("{resource}: {why}")).collect();
    assert_eq!(
        leaks,
        [
            "stacks *k3x9q2a1 in us-east-1: the run ended before it was removed",
            "what step `copy an image` made in us-east-1: it exited 1"
        ]
    );
}

/// Whether `new` has all that `old` has. It may have gained fields.
fn keeps(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => {
            old.iter().all(|(key, old)| new.get(key).is_some_and(|new| keeps(new, old)))
        }
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| keeps(new, old))
        }
        _ => new == old,
    }
}

#[test]
fn a_journal_of_format_2_opens_whole() {
    let run = read(folder_with(FORMAT_2).path()).unwrap();
    let (_, number, attempt) = run.cells[0].kept_attempt().unwrap();
    assert_eq!((number, attempt.fault.as_ref().map(|fault| fault.transient), run.leaks().count()), (1, Some(true), 0));
}

#[test]
fn no_field_of_any_format_is_dropped_in_reading() {
    for text in FORMAT_1.lines().chain(FORMAT_2.lines()) {
        let line: Line = serde_json::from_str(text).unwrap();
        assert!(keeps(&serde_json::to_value(line).unwrap(), &serde_json::from_str(text).unwrap()), "{text}");
    }
}

/// The names of an enum's variants, from serde's complaint about another.
fn variants<T: DeserializeOwned>() -> Vec<String> {
    let complaint = serde_json::from_str::<T>("\"?\"").err().unwrap().to_string();
    let names: Vec<_> = complaint.split('`').skip(3).step_by(2).map(str::to_owned).collect();
    assert!(names.len() > 1, "{complaint}");
    names
}

#[test]
fn the_fixture_has_every_kind_of_everything() {
    let keys = [variants::<Event>(), variants::<Resource>(), variants::<Place>()].concat();
    let mut wanted: Vec<_> = keys.iter().map(|name| format!("{{\"{name}\":")).collect();
    for (field, names) in [
        ("cause", variants::<Cause>()),
        ("outcome", variants::<Outcome>()),
        ("status", variants::<StepStatus>()),
        ("kind", variants::<ReservationKind>()),
        ("platform", variants::<Platform>()),
    ] {
        wanted.extend(names.iter().map(|name| format!("\"{field}\":\"{name}\"")));
    }
    wanted.retain(|text| !FORMAT_1.contains(text) && !FORMAT_2.contains(text));
    assert!(wanted.is_empty(), "an older shakedown cannot read {wanted:?}: raise FORMAT and add a fixture");
}

#[test]
fn a_newer_format_asks_for_an_upgrade_whether_or_not_its_first_line_parses() {
    let same_shape = FORMAT_1.replacen("\"format\":1", "\"format\":99", 1);
    for journal in [same_shape.replacen("\"cells\"", "\"plan\"", 1), same_shape] {
        let error = read(folder_with(journal).path()).unwrap_err();
        assert!(matches!(error, JournalError::Newer { found: 99, .. }), "{error}");
    }
}
