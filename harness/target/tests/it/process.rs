//! Programs that the harness runs.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::time::Duration;

use shakedown_target::process::{capture, stream};
use tokio::process::Command;
use tokio_util::sync::CancellationToken;

use crate::rig::{another_harness, context, processes_with, role, unique_sleep, until};

fn bash(script: &str) -> Command {
    let mut command = Command::new("bash");
    command.args(["-c", script]);
    command
}

#[tokio::test]
async fn a_capture_ends_with_its_program_and_takes_the_children_along() {
    let sleep = unique_sleep();
    let output = capture(&mut bash(&format!("{sleep} & cat; echo out; echo err >&2; exit 3")), None).await.unwrap();
    assert_eq!((output.status.code(), &output.stdout[..], &output.stderr[..]), (Some(3), &b"out\n"[..], &b"err\n"[..]));
    until("the child has ended", || processes_with(&sleep).is_empty()).await;

    let mut command = bash(&format!("{sleep} & wait"));
    tokio::select! {
        output = capture(&mut command, None) => panic!("{output:?}"),
        () = until("both run", || processes_with(&sleep).len() == 2) => {}
    }
    until("both have ended", || processes_with(&sleep).is_empty()).await;
}

#[tokio::test]
async fn only_a_program_that_creates_outlives_a_killed_harness_and_it_holds_the_lock() {
    if let Some((folder, sleep)) = role::<(PathBuf, String)>() {
        let (context, never) = (context(&folder), CancellationToken::new());
        let mut creator =
            bash("touch started; timeout 60 sh -c 'until [ -e go ]; do sleep 0.1; done'; echo; touch made");
        let (mut reader, mut streamed, log) = (bash(&sleep), bash(&sleep), folder.join("log"));
        let ends = tokio::join!(
            capture(creator.current_dir(&folder), Some(context.creating().unwrap())),
            capture(&mut reader, None),
            stream(&mut streamed, &log, &context, &never, Duration::ZERO),
        );
        panic!("{ends:?}");
    }
    let (folder, sleep) = (tempfile::tempdir().unwrap(), unique_sleep());
    let mut harness = another_harness(&serde_json::json!([folder.path(), sleep]));
    until("all run", || folder.path().join("started").exists() && processes_with(&sleep).len() == 2).await;
    harness.kill().await.unwrap();
    until("the others have ended", || processes_with(&sleep).is_empty()).await;

    let lock = context(folder.path()).creation_lock().unwrap();
    assert!(lock.try_lock().is_err());
    fs::write(folder.path().join("go"), "").unwrap();
    until("the lock is free", || lock.try_lock().is_ok()).await;
    assert!(folder.path().join("made").exists());
}

#[tokio::test]
async fn a_cancelled_program_is_interrupted_and_killed_only_if_it_goes_on() {
    for (on_interrupt, grace, ending) in [("exit 9", 60, (Some(9), None)), ("", 2, (None, Some(9)))] {
        let folder = tempfile::tempdir().unwrap();
        let (context, log, cancel) = (context(folder.path()), folder.path().join("log"), CancellationToken::new());
        context.secrets.add("hunter22");
        let sleep = unique_sleep();
        let mut command =
            bash(&format!("trap 'printf bye >&2; {on_interrupt}' INT; {sleep} & echo hunter22; wait; wait"));
        let cancelling = async {
            until("it has printed", || fs::read(&log).is_ok_and(|text| !text.is_empty())).await;
            assert!(context.creation_lock().unwrap().try_lock().is_err());
            cancel.cancel();
        };
        let streaming = stream(&mut command, &log, &context, &cancel, Duration::from_secs(grace));
        let status = tokio::join!(streaming, cancelling).0.unwrap();
        assert_eq!((status.code(), status.signal()), ending);
        assert_eq!(fs::read_to_string(&log).unwrap(), "****\nbye");
        until("its child has ended", || processes_with(&sleep).is_empty()).await;
        until("the lock is free", || context.creation_lock().unwrap().try_lock().is_ok()).await;
    }
}
