//! The steps that only AWS can run, against synthetic replies: healthy, and broken in each way that they should catch.

use itertools::Itertools;
use shakedown_journal::{Fate, Outcome};

use super::play::play;
use super::script::{Case, Script};
use super::{failed, verdict};

fn judge(script: &Script, case: &Case) -> Result<(), String> {
    let (run, record) = play(script, case);
    let cell = &run.cells[0];
    if let Some(mistake) = record.mistakes.first() {
        return Err(mistake.clone());
    }
    match (&case.fails, cell.verdict().0) {
        (Some(failure), _) => failed(cell, failure.step.as_deref(), &failure.saying)?,
        (None, Outcome::Passed) if !case.skips && cell.notes.is_empty() => {}
        (None, Outcome::Skipped) if case.skips && run.resources.is_empty() => {}
        _ => return Err(format!("{} {:?}", verdict(cell), cell.notes)),
    }

    let last = |part: &str| record.calls.iter().rposition(|call| call.contains(part));
    if let Some(part) = case.calls.iter().find(|part| last(part).is_none()) {
        return Err(format!("no call holds {part:?}"));
    }
    if let Some(at) = case.never_calls.iter().find_map(|part| last(part)) {
        return Err(format!("this call was not to be made: {}", record.calls[at]));
    }
    if let Some((made, undone)) = script.undoes.iter().find(|(made, undone)| last(made) > last(undone)) {
        return Err(format!("{made:?} was not followed by {undone:?}"));
    }
    let removal_fails = case.replies.iter().any(|reply| reply.to.starts_with("remove"));
    match run.resources.iter().find(|resource| !matches!(resource.fate, Fate::Removed(_))) {
        Some(left) if !removal_fails => Err(format!("{} was left: {:?}", left.resource, left.fate)),
        _ => Ok(()),
    }
}

fn ends_as_scripted(name: &str) {
    let script = Script::read(name);
    assert!(script.cases[0].fails.is_none() && script.cases.iter().any(|case| case.fails.is_some()));
    let wrong =
        script.cases.iter().filter_map(|case| Some(format!("* {}: {}", case.name, judge(&script, case).err()?)));
    let wrong = wrong.format("\n\n").to_string();
    assert!(wrong.is_empty(), "{wrong}");
}

macro_rules! scripts {
    ($($name:ident),*) => {
        pub const SCRIPTS: &[&str] = &[$(stringify!($name)),*];

        mod passes_when_healthy_and_fails_where_broken {
            $(#[test]
            fn $name() {
                super::ends_as_scripted(stringify!($name));
            })*
        }
    };
}

scripts!(
    api_awsbatch,
    api_infrastructure,
    api_slurm,
    efa,
    gpu_health_checks,
    multiple_efs,
    no_internet,
    patching,
    problematic_preinstall
);

#[test]
fn a_command_with_no_scripted_reply_fails_its_case() {
    let mut script = Script::read("efa");
    script.replies.retain(|reply| reply.to != "mpicc");
    let mistake = judge(&script, &script.cases[0]).unwrap_err();
    assert!(mistake.contains("there is no scripted reply") && mistake.contains("mpicc"), "{mistake}");
}
