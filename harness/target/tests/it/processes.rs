//! Nothing outlives a command that is given up.

use std::fs;
use std::path::{Path, PathBuf};

use shakedown_target::{Command, Shell, Ssh};

use crate::rig::{Rig, another_harness, context, node, processes_with, role, unique_sleep, until};

const STUBBORN: usize = 5;

/// Starts [`STUBBORN`] processes that a signal to the script's group would not all end.
fn stubborn(sleep: &str) -> String {
    format!(
        "printf waiting\n(setsid {sleep} &)\n(env -i {sleep} &)\ntimeout 200 {sleep} &\n\
         (trap '' TERM HUP; exec {sleep}) &\nexec env -i {sleep}"
    )
}

fn sleepers(sleep: &str) -> usize {
    processes_with(sleep).iter().filter(|line| line.starts_with(sleep)).count()
}

#[tokio::test]
async fn a_dropped_command_leaves_no_process_and_spares_other_commands() {
    let rig = Rig::start();
    for node in rig.places() {
        let (sleep, bystander) = (unique_sleep(), unique_sleep());
        let pid = rig.output(node, &format!("{bystander} & echo $!")).await;
        let script = stubborn(&sleep);
        let started = || sleepers(&sleep) == STUBBORN;
        tokio::select! {
            output = rig.run(node, &script) => panic!("{output:?}"),
            () = until("all have started", started) => {}
        }
        until("all have ended", || processes_with(&sleep).is_empty()).await;
        assert!(fs::read_to_string(&rig.log).unwrap().ends_with("waiting"));
        assert_eq!(sleepers(&bystander), 1);
        rig.output(node, &format!("kill {pid}")).await;
    }
}

#[tokio::test]
async fn closing_ends_the_master_and_what_the_runner_left_in_the_background() {
    let rig = Rig::start();
    let (sleep, key) = (unique_sleep(), rig.root.path().to_str().unwrap());
    let masters = || processes_with(key).iter().filter(|line| line.contains("-MN")).count();
    rig.output(None, &format!("setsid {sleep} &")).await;
    rig.output(Some(&rig.node), "true").await;
    until("both run", || (sleepers(&sleep), masters()) == (1, 1)).await;
    rig.shell.close().await;
    assert_eq!(sleepers(&sleep), 0);
    until("the master has ended", || masters() == 0).await;
}

#[tokio::test]
async fn a_killed_harness_leaves_no_process_and_no_socket() {
    if let Some((hop, key, folder, script)) = role::<(String, PathBuf, PathBuf, String)>() {
        let node = node(&hop, key);
        let shell = Ssh::new(&folder, &context(&folder));
        let command = Command { script, env: [].into(), log: folder.join("log"), folder };
        panic!("{:?}", tokio::join!(shell.run(Some(&node), &command), shell.run(None, &command)));
    }
    let rig = Rig::start();
    let (sleep, route) = (unique_sleep(), &rig.node.route);
    let mut harness =
        another_harness(&serde_json::json!([route.hops[0].to_string(), route.key, rig.scenario, stubborn(&sleep)]));
    until("all have started", || sleepers(&sleep) == 2 * STUBBORN).await;
    let master = processes_with(rig.root.path().to_str().unwrap()).into_iter().find(|line| line.contains("-MN"));
    let socket = Path::new(master.as_ref().unwrap().split(' ').find(|word| word.ends_with("/master")).unwrap());
    let folder = socket.parent().unwrap();
    assert!(socket.exists());

    harness.kill().await.unwrap();
    until("the script's processes have ended", || processes_with(&sleep).is_empty()).await;
    until("ssh has ended", || processes_with(folder.to_str().unwrap()).is_empty()).await;
    assert!(!folder.exists());
}

#[tokio::test]
async fn no_child_is_in_the_group_that_a_terminal_interrupts() {
    let rig = Rig::start();
    let script = format!("touch {:?}; sleep 60", rig.path("started"));
    let groups = async {
        until("it has started", || rig.path("started").exists()).await;
        let me = std::process::id().to_string();
        let stats = fs::read_dir("/proc").unwrap().filter_map(|entry| {
            let stat = fs::read_to_string(entry.ok()?.path().join("stat")).ok()?;
            let (name, rest) = stat.rsplit_once(") ")?;
            let fields: Vec<_> = rest.split(' ').collect();
            (fields[1] == me && !name.ends_with("sshd")).then(|| fields[2].parse::<i32>().unwrap())
        });
        stats.collect::<Vec<_>>()
    };
    tokio::select! {
        outputs = futures::future::join_all(rig.places().map(|node| rig.run(node, &script))) => panic!("{outputs:?}"),
        groups = groups => assert!(groups.len() >= 2 && !groups.contains(&rustix::process::getpgrp().as_raw_pid())),
    }
}
