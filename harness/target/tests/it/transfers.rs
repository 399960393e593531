//! Uploading and collecting.

use std::fs;

use shakedown_target::{Cause, Shell};

use crate::rig::Rig;

#[tokio::test]
async fn files_and_folders_are_uploaded_to_exactly_the_path_given() {
    let rig = Rig::start();
    let (file, far) = (rig.scenario.join("file"), rig.sshd.home.join("new/$(it's)"));
    fs::write(&file, "one").unwrap();
    rig.shell.upload(&rig.node, &file, far.to_str().unwrap()).await.unwrap();
    rig.shell.upload(&rig.node, &rig.scenario, "~/folder").await.unwrap();
    fs::write(&file, "two").unwrap();
    rig.shell.upload(&rig.node, &rig.scenario, "folder").await.unwrap();
    assert_eq!(fs::read_to_string(far).unwrap(), "one");
    assert_eq!(
        rig.output(Some(&rig.node), "cd; ls -A folder new; cat folder/file").await,
        "folder:\nfile\n\nnew:\n$(it's)\ntwo"
    );
}

#[tokio::test]
async fn an_upload_that_cannot_be_made_says_why() {
    let rig = Rig::start();
    let missing = rig.shell.upload(&rig.node, &rig.path("missing"), "to").await.unwrap_err();
    assert_eq!((missing.cause, missing.summary.contains("No such file")), (Cause::Input, true));
    let refused = rig.shell.upload(&rig.node, &rig.scenario, "/dev/null/to").await.unwrap_err();
    assert_eq!((refused.cause, refused.summary.contains("/dev/null")), (Cause::Step, true));
}

#[tokio::test]
async fn collecting_keeps_paths_hides_secrets_and_names_the_globs_without_a_match() {
    let rig = Rig::start();
    rig.context.secrets.add("hunter22");
    let make = "cd; mkdir -p logs/deep; echo hunter22 >'logs/a b.log'; echo 2 >logs/deep/c; ln -s logs/deep/c link";
    rig.output(Some(&rig.node), make).await;
    let absolute = format!("{}/logs/*.log", rig.sshd.home.display());
    let globs = [&absolute, "nothing*", "~/logs/deep", "link", "../home/link", "$(touch oops)"].map(String::from);
    let into = rig.path("collected/here");
    for _ in 0..2 {
        assert_eq!(rig.shell.collect(&rig.node, &globs, &into).await.unwrap(), ["nothing*", "$(touch oops)"]);
    }
    let read = |path: &str| fs::read_to_string(into.join(path)).unwrap();
    assert_eq!(read(&absolute[1..].replace('*', "a b")), "****\n");
    assert_eq!(["logs/deep/c", "link", "home/link"].map(read), ["2\n"; 3]);
    assert!(!rig.sshd.home.join("oops").exists());
    assert_eq!(rig.shell.collect(&rig.node, &globs[1..2], &into).await.unwrap(), ["nothing*"]);
}
