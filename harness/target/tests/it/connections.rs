//! Getting to a node, and losing it.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use futures::future::join_all;
use shakedown_target::{Cause, Node, Shell, Ssh, generate_key, interactive, public_key};
use shakedown_testkit::Sshd;

use crate::rig::{Rig, node};

#[tokio::test]
async fn many_commands_at_once_share_one_connection() {
    let rig = Rig::start();
    let scripts: Vec<_> = (0..25).map(|number| format!("sleep 0.1; printf {number}")).collect();
    let outputs = join_all(scripts.iter().map(|script| rig.output(Some(&rig.node), script))).await;
    assert_eq!(outputs, (0..25).map(|number| number.to_string()).collect::<Vec<_>>());
    assert_eq!(rig.sshd.logins(), 1);
    rig.shell.disconnect(&rig.node).await;
    rig.output(Some(&rig.node), "true").await;
    assert_eq!(rig.sshd.logins(), 2);
}

#[tokio::test]
async fn a_node_that_does_not_know_the_key_yet_is_waited_for() {
    let rig = Rig::start();
    let aside = rig.sshd.authorized.with_extension("later");
    fs::rename(&rig.sshd.authorized, &aside).unwrap();
    let late = async {
        tokio::time::sleep(Duration::from_secs(1)).await;
        fs::rename(&aside, &rig.sshd.authorized).unwrap();
    };
    assert_eq!(tokio::join!(rig.output(Some(&rig.node), "echo up"), late).0, "up\n");
}

#[tokio::test]
async fn a_node_that_never_lets_us_in_is_a_connection_fault_with_the_reason() {
    let rig = Rig::start();
    fs::remove_file(&rig.sshd.authorized).unwrap();
    let shell = Ssh::new(&rig.scenario, &rig.context).patience(Duration::from_millis(200));
    let fault = shell.run(Some(&rig.node), &rig.command("true")).await.unwrap_err();
    assert_eq!(fault.cause, Cause::Connection);
    assert!(fault.summary.starts_with("cannot connect to head: ") && fault.summary.contains("denied"), "{fault}");
}

#[tokio::test]
async fn a_connection_lost_in_a_command_is_a_fault_and_the_next_command_reconnects() {
    let rig = Rig::start();
    let own_sshd = "p=$$; until [[ $(</proc/$p/comm) == sshd* ]]; do p=$(cut -d' ' -f4 /proc/$p/stat); done";
    let command = rig.command(&format!("{own_sshd}; kill -KILL $p; sleep 60"));
    let fault = rig.shell.run(Some(&rig.node), &command).await.unwrap_err();
    assert_eq!((fault.cause, fault.summary.starts_with("lost the connection to head")), (Cause::Connection, true));
    assert_eq!(rig.output(Some(&rig.node), "echo again").await, "again\n");
}

#[tokio::test]
async fn a_changed_host_key_is_refused_unless_the_node_is_another() {
    let (rig, other) = (Rig::start(), Sshd::start());
    rig.output(Some(&rig.node), "true").await;
    assert!(fs::read_to_string(rig.context.folder.join("known_hosts")).unwrap().starts_with("i-1 ssh-ed25519 "));

    rig.shell.disconnect(&rig.node).await;
    let node = node(&other.address(), other.key.clone());
    let fault = rig.shell.run(Some(&node), &rig.command("true")).await.unwrap_err();
    assert!(fault.summary.contains("IDENTIFICATION HAS CHANGED"), "{fault:?}");
    assert_eq!(rig.output(Some(&Node { id: "i-2".into(), ..node }), "echo new").await, "new\n");
}

#[tokio::test]
async fn a_proxy_and_bastions_are_passed_with_our_key_by_commands_and_by_people() {
    let (rig, bastion) = (Rig::start(), Sshd::start());
    bastion.trust(&rig.sshd);
    let mut node = rig.node.clone();
    node.route.hops.splice(..0, [bastion.address().parse().unwrap(), bastion.address().parse().unwrap()]);
    let relay = format!("echo 100% >>\"$0\"; exec 3<>/dev/tcp/127.0.0.1/{}; cat <&3 & cat >&3", bastion.port);
    node.route.proxy = Some(["bash", "-c", &relay, rig.path("relayed").to_str().unwrap()].map(Into::into).into());
    assert_eq!(rig.output(Some(&node), "echo through").await, "through\n");
    assert_eq!((bastion.logins(), rig.sshd.logins()), (2, 1));
    assert_eq!(fs::read_to_string(rig.path("relayed")).unwrap(), "100%\n");

    let output = interactive(&node, &rig.context.folder, &["echo by hand; exit 7".into()]).output().unwrap();
    assert_eq!((output.status.code(), &output.stdout[..]), (Some(7), &b"by hand\n"[..]));
}

#[tokio::test]
async fn a_key_is_private_and_is_never_overwritten() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("key");
    let public = generate_key(&path).await.unwrap();
    assert!(public.starts_with("ssh-ed25519 "));
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
    assert!(generate_key(&path).await.unwrap_err().summary.contains("already exists"));
    assert_eq!(public_key(&path).await.unwrap(), public);
}
